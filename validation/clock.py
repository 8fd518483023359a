"""Sharpen a photograph that a moving camera blurred: scikit-image's `clock`, by Stefan van der Walt (public domain).

The blur's length is read from the photograph itself, and the default rule chooses λ. A uniform streak is only near
the camera's true path, which leaves echoes of the rim beside the clock.
"""

import matplotlib.pyplot as plt
import numpy as np
from reporting import conclude, save
from skimage import data

import spectral_ip as sip


def blur_length(image):
    """A streak of length L puts evenly spaced zeros in the rows' spectrum, and so a dip at L in the cepstrum."""
    slopes = np.diff(image, axis=1) * np.hanning(image.shape[1] - 1)
    cepstrum = np.fft.irfft(np.log((np.abs(np.fft.rfft(slopes, 1024)) ** 2).mean(axis=0)))
    return 5 + int(cepstrum[5:100].argmin())


def sharpened(image, length, boundary):
    solution = sip.solve(sip.Convolution(np.ones((1, length)) / length, image.shape, boundary), image)
    print(f"{boundary}: {solution}")
    return solution.x


def sharpened_with_margins(image, length):
    """Assume nothing of the edges: the scene beside the frame, which the streak swept into it, is unknown too."""
    (height, width), margin = image.shape, length // 2
    blur = sip.Convolution(np.ones(length) / length, width + 2 * margin)
    frame = sip.asoperator(np.eye(width, width + 2 * margin, margin))
    A = sip.kron(sip.Identity(sip.Euclidean(height)), frame @ blur)
    solution = sip.solve(A, image, prior=np.pad(image, ((0, 0), (margin, margin)), "edge"))
    print(f"margins: {solution}")
    return solution.x[:, margin:-margin]


def ringing(x, image):
    """The RMS, in grey levels, of stripes along the left and right edges. Column means remove the noise."""
    return 255 * (x - image).mean(axis=0)[np.r_[:40, -40:0]].std()


def rim(x):
    """The steepest slope across the middle of the clock, in grey levels a pixel."""
    return 255 * np.abs(np.diff(x[145:165].mean(axis=0)[100:320])).max()


photograph = data.clock() / 255
length = blur_length(photograph)
print(f"a streak of {length} pixels")
sharp = sharpened_with_margins(photograph, length)
mirrored, wrapped = (sharpened(photograph, length, boundary) for boundary in ("reflect", "periodic"))
panels = {"Photograph": photograph, "Unknown margins": sharp, "Reflecting edges": mirrored, "Periodic edges": wrapped}

figure, axes = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
for ax, (title, image) in zip(axes.flat, panels.items(), strict=True):
    print(f"{title}: rim {rim(image):.1f} grey levels a pixel, stripes at the edges {ringing(image, photograph):.2f}")
    ax.imshow(image, cmap="gray", vmin=0.3, vmax=1)
    ax.set(title=title, xticks=[], yticks=[])
save(figure, "clock")
conclude(
    {
        "the clock's rim is at least three times as steep": rim(sharp) > 3 * rim(photograph),
        "stripes at the edges stay under one grey level": ringing(sharp, photograph) < 1,
        "periodic edges ring three times as much as reflecting ones": ringing(wrapped, photograph)
        > 3 * ringing(mirrored, photograph),
    }
)

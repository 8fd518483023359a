"""Sharpen a photograph that a moving camera blurred: scikit-image's `clock`, by Stefan van der Walt (public domain).

The blur's length is read from the photograph itself, and the default rule chooses λ. A uniform streak is only near
the camera's true path, which leaves faint echoes of the rim beside the clock.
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
    A = sip.Convolution(np.ones((1, length)) / length, image.shape, boundary)
    return sip.solve(A, image)


def ringing(x, image):
    """The RMS, in grey levels, of stripes along the left and right edges. Column means remove the noise."""
    return 255 * (x - image).mean(axis=0)[np.r_[:40, -40:0]].std()


def rim(x):
    """The steepest slope across the middle of the clock, in grey levels a pixel."""
    return 255 * np.abs(np.diff(x[145:165].mean(axis=0)[100:320])).max()


photograph = data.clock() / 255
length = blur_length(photograph)
solution, wrapped = (sharpened(photograph, length, boundary) for boundary in ("reflect", "periodic"))
print(f"streak of {length} pixels: {solution}")
print(f"stripes at the edges: {ringing(solution.x, photograph):.2f} grey levels")
print(f"the same with periodic boundaries: {ringing(wrapped.x, photograph):.2f}")
print(f"slope of the rim: {rim(photograph):.1f} before, {rim(solution.x):.1f} after")

figure, axes = plt.subplots(1, 3, figsize=(13, 3.7), layout="constrained")
panels = {"Photograph": photograph, "Reflecting boundaries": solution.x, "Periodic boundaries": wrapped.x}
for ax, (title, image) in zip(axes, panels.items(), strict=True):
    ax.imshow(image, cmap="gray", vmin=0.3, vmax=1)
    ax.set(title=title, xticks=[], yticks=[])
save(figure, "clock")
conclude(
    {
        "the clock's rim is at least three times as steep": rim(solution.x) > 3 * rim(photograph),
        "stripes at the edges stay under one grey level": ringing(solution.x, photograph) < 1,
        "periodic boundaries would ring three times as much": ringing(wrapped.x, photograph)
        > 3 * ringing(solution.x, photograph),
    }
)

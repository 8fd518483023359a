"""Solve a problem built with PyLops, a blurred photograph with half its pixels missing, and check it with PyLops."""

import matplotlib.pyplot as plt
import numpy as np
import pylops
from reporting import conclude, save
from skimage import data, transform

import spectral_ip as sip

rng = np.random.default_rng(0)
truth = transform.resize(data.camera() / 255, (128, 128))
seen = np.sort(rng.choice(truth.size, truth.size // 2, replace=False))
blur = pylops.signalprocessing.Convolve2D(truth.shape, sip.problems.gaussian_psf(1), offset=(4, 4))
A, L = pylops.Restriction(truth.size, seen) @ blur, pylops.Gradient(truth.shape, kind="forward")
y = A @ truth.ravel() + 0.02 * rng.standard_normal(len(seen))


def by_pylops(lam):
    options = {"atol": 1e-10, "btol": 1e-10, "iter_lim": 2000}
    return pylops.optimization.leastsquares.regularized_inversion(A, y, [L], epsRs=[np.sqrt(lam)], **options)[0]


def distance(x, reference):
    return np.linalg.norm(x.ravel() - reference.ravel()) / np.linalg.norm(reference)


solution = sip.solve(A, y, penalty=L)
gap = distance(solution.x, by_pylops(solution.parameter))
error, best = distance(solution.x, truth), min(distance(by_pylops(lam), truth) for lam in np.logspace(-3, 0, 10))
print(solution)
print(f"distance from PyLops's solution at the same λ: {gap:.1e}")
print(f"error {error:.4f}; the best of ten λ with PyLops: {best:.4f}")

observed = np.full(truth.size, np.nan)
observed[seen] = y
figure, axes = plt.subplots(1, 3, figsize=(10, 3.7), layout="constrained")
for ax, (title, image) in zip(axes, {"Truth": truth, "Data": observed, "Solution": solution.x}.items(), strict=True):
    ax.imshow(image.reshape(truth.shape), cmap="gray", vmin=0, vmax=1)
    ax.set(title=title, xticks=[], yticks=[])
save(figure, "with_pylops")
conclude({"PyLops's solution to 1e-5": gap < 1e-5, "an error within 1.1 times the best λ's": error < 1.1 * best})

"""Test problems in two dimensions: deblurring and parallel-beam tomography."""

from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.experiments.problem import TestProblem
from spectral_ip.linalg.arrays import Array, as_array, as_count, as_positive
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators import Convolution, MatrixOperator, Operator
from spectral_ip.spaces import Euclidean

# Each row: density, the two semi-axes, the centre, and the tilt in degrees.
_HEAD = (
    (1.0, 0.69, 0.92, 0.0, 0.0, 0),
    (-0.8, 0.6624, 0.874, 0.0, -0.0184, 0),
    (-0.2, 0.11, 0.31, 0.22, 0.0, -18),
    (-0.2, 0.16, 0.41, -0.22, 0.0, 18),
    (0.1, 0.21, 0.25, 0.0, 0.35, 0),
    (0.1, 0.046, 0.046, 0.0, 0.1, 0),
    (0.1, 0.046, 0.046, 0.0, -0.1, 0),
    (0.1, 0.046, 0.023, -0.08, -0.605, 0),
    (0.1, 0.023, 0.023, 0.0, -0.606, 0),
    (0.1, 0.023, 0.046, 0.06, -0.605, 0),
)


def phantom(n: int = 128) -> Array:
    """Return the Shepp–Logan head, in its high-contrast form, as an n × n image with values from 0 to 1.

    Parameters
    ----------
    n : int

    Returns
    -------
    array
    """
    n = as_count(n, "n", least=2)
    centres, image = (2 * np.arange(n) + 1) / n - 1, np.zeros((n, n))
    for density, a, b, x0, y0, tilt in _HEAD:
        x, y, cos, sin = centres - x0, -centres[:, None] - y0, np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
        image[((x * cos + y * sin) / a) ** 2 + ((y * cos - x * sin) / b) ** 2 <= 1] += density
    return image.round(12) + 0.0


def gaussian_psf(sigma: float) -> Array:
    """Return a Gaussian of standard deviation `sigma` pixels, cut off at 4σ and with sum 1.

    Parameters
    ----------
    sigma : float

    Returns
    -------
    array
        Square, of odd side.
    """
    radius = np.ceil(4 * as_positive(sigma, "sigma"))
    profile = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    psf: Array = np.outer(profile, profile) / profile.sum() ** 2
    return psf


def deblur(n: int = 128, psf: Any = 2.0, boundary: str = "reflect", image: Any = None) -> TestProblem:
    """Return the problem of sharpening an image.

    Parameters
    ----------
    n : int
        The side of the default image, `phantom(n)`.
    psf : float or array
        The point spread function, or the standard deviation in pixels of a Gaussian one.
    boundary : {"reflect", "periodic", "zero"}
    image : array, optional
        Another sharp image, of any size, and with or without a last axis of colours.

    Returns
    -------
    TestProblem
    """
    sharp = phantom(n) if image is None else as_array(image, "image")
    A = Convolution(gaussian_psf(psf) if np.ndim(psf) == 0 else psf, sharp.shape, boundary)
    return TestProblem(A, sharp, name="deblur")


def parallel_beam(
    n: int, angles: Any, *, rays: int | None = None, pitch: float = 1.0, centre: float | None = None
) -> Operator:
    """Return the X-ray transform of an n × n image, as a sparse matrix of the length of each ray in each pixel.

    The sinogram has one row for each angle θ. Its column j is the ray x·cos θ + y·sin θ = (j − centre)·pitch, where x
    points right and y up from the middle of the image. Lengths are in pixels.

    Parameters
    ----------
    n : int
    angles : int or array
        The angles in degrees, or how many to spread evenly over 180°.
    rays : int, optional
        The detector's columns. By default there are enough to cover the image's diagonal.
    pitch : float
        The distance between them.
    centre : float, optional
        The column, counted from 0, on which the axis of rotation falls. By default it is the middle one.

    Returns
    -------
    Operator
        From images to sinograms.
    """
    n, pitch = as_count(n, "n", least=1), as_positive(pitch, "pitch")
    if np.ndim(angles) == 0:
        angles = np.linspace(0, 180, as_count(angles, "angles", least=1), endpoint=False)
    theta = np.radians(as_array(angles, "angles", real=True).ravel())
    if len(theta) == 0:
        raise ValueError("angles is empty")
    # With as many more rays on each side, those along the axes pass through the pixels' centres.
    covering = int(np.ceil((n + 2 * np.ceil(n * (np.sqrt(2) - 1) / 2)) / pitch))
    rays = covering if rays is None else as_count(rays, "rays", least=1)
    axis = (rays - 1) / 2 if centre is None else as_array(centre, "centre", real=True).item()
    reach = int(np.ceil(np.sqrt(0.5) / pitch))
    require_memory(8 * reach * n * n * len(theta), f"the matrix of {len(theta):,} views of {n:,}² pixels", "take fewer")
    centres, views = np.arange(n) - (n - 1) / 2, []
    for cos, sin in zip(np.cos(theta), np.sin(theta), strict=True):
        t = ((centres * cos - centres[:, None] * sin).ravel() / pitch + axis).clip(-2 * reach, rays + 2 * reach)
        nearest = (np.floor(t) + np.arange(1 - reach, 1 + reach)[:, None]).astype(np.int32)
        short, long = sorted([abs(cos), abs(sin)])
        # The length of a square's chord is a trapezium in the ray's distance from the centre. Its flanks are kept wider
        # than rounding error, so that a ray along an edge is shared by the pixels on both sides.
        lengths = (0.5 + (long / 2 - np.abs(nearest - t) * pitch) / max(short, 1e-6)).clip(0, 1) / long
        hit = (lengths > 1e-9) & (nearest >= 0) & (nearest < rays)
        pixels = np.nonzero(hit)[1].astype(np.int32)
        views.append(sparse.csr_array((lengths[hit], (nearest[hit], pixels)), shape=(rays, n * n)))
    return MatrixOperator.sharing(sparse.vstack(views, "csr"), Euclidean((n, n)), Euclidean((len(theta), rays)))


def tomography(n: int = 64, angles: Any = None, image: Any = None) -> TestProblem:
    """Return the problem of parallel-beam tomography, with the operator of `parallel_beam`.

    Parameters
    ----------
    n : int
        The side of the default image, `phantom(n)`.
    angles : int or array, optional
        As for `parallel_beam`; by default as many as the image has rows.
    image : array, optional
        Another square image.

    Returns
    -------
    TestProblem
    """
    body = phantom(n) if image is None else as_array(image, "image")
    if body.ndim != 2 or body.shape[0] != body.shape[1]:
        raise ValueError(f"image must be square, but has shape {body.shape}")
    return TestProblem(parallel_beam(len(body), len(body) if angles is None else angles), body, name="tomography")

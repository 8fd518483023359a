"""The point spread function of a transfer function."""

from typing import Any

import numpy as np
from scipy import fft

from spectral_ip.linalg.arrays import EPS, Array, as_array
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.transforms import mirrored
from spectral_ip.operators.harmonic import spacings
from spectral_ip.spaces import CoordinateSpace


def response_of(transfer: Any, space: CoordinateSpace, periodic: bool) -> Array:
    """Return the centred point spread function of a function of frequency, or of its values in the FFT's order."""
    if callable(transfer):
        # Without wrapping round, displacements reach a whole length either way.
        values, opposite = _sampled(transfer, space, [n if periodic else 2 * n for n in space.shape])
    else:
        values = as_array(transfer, "transfer")
        if not values.ndim or values.shape != space.shape[: values.ndim]:
            raise ValueError(
                f"transfer has shape {values.shape}, but it needs a value for each frequency of numpy.fft.fftn on "
                f"shape {space.shape}, not the half that rfftn keeps"
            )
        opposite = mirrored(values, tuple(range(values.ndim)))
    psf: Array = fft.fftshift(fft.ifftn(values))
    if np.abs(opposite - values.conj()).max() <= 64 * EPS * np.abs(values).max():
        psf = psf.real
    for axis in np.flatnonzero(np.array(psf.shape) % 2 == 0):
        # Half a period lies as far before the centre as after it. Shared by both, it keeps a symmetric blur so.
        psf = np.moveaxis(psf, axis, 0)
        psf = np.moveaxis(np.concatenate([psf[:1] / 2, psf[1:], psf[:1] / 2]), 0, axis)
    return psf


def _sampled(transfer: Any, space: CoordinateSpace, lengths: list[int]) -> list[Array]:
    """Return the function at the frequencies of an FFT of these lengths, and at their opposites."""
    if (steps := spacings(space)) is None:
        raise ValueError(f"a function of frequency needs a uniform grid, not {space}")
    lines = [fft.fftfreq(n, step) for n, step in zip(lengths, steps, strict=True)]
    f = lines[0] if len(lines) == 1 else np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, len(lines))
    return [tabulate(transfer, "transfer", (len(f),), sign * f).reshape(lengths) for sign in (1, -1)]

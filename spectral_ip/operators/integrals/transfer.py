"""The point spread function of a transfer function."""

import math
from typing import Any

import numpy as np
from scipy import fft

from spectral_ip.linalg.arrays import EPS, Array, as_array
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.transforms import mirrored
from spectral_ip.operators.harmonic import spacings
from spectral_ip.spaces import CoordinateSpace

_SETTLED, _UNSETTLED, _MOST_FREQUENCIES = 1e-6, 0.1, 2**20


def response_of(transfer: Any, space: CoordinateSpace, boundary: str) -> Array:
    """Return the centred point spread function of a function of frequency, or of its values in the FFT's order."""
    if callable(transfer) and boundary == "zero":
        return _without_wrapping(transfer, space)
    if callable(transfer):
        # With its mirror image, x has twice the period.
        values, opposite = _sampled(transfer, space, [n if boundary == "periodic" else 2 * n for n in space.shape])
    else:
        values = as_array(transfer, "transfer")
        if not values.ndim or values.shape != space.shape[: values.ndim]:
            raise ValueError(
                f"transfer has shape {values.shape}, but it needs a value for each frequency of numpy.fft.fftn on "
                f"shape {space.shape}, not the half that rfftn keeps"
            )
        opposite = mirrored(values, tuple(range(values.ndim)))
    psf: Array = fft.fftshift(_periodic_response(values, opposite))
    for axis in np.flatnonzero(np.array(psf.shape) % 2 == 0):
        # Half a period lies as far before the centre as after it. Shared by both, it keeps a symmetric blur so.
        psf = np.moveaxis(psf, axis, 0)
        psf = np.moveaxis(np.concatenate([psf[:1] / 2, psf[1:], psf[:1] / 2]), 0, axis)
    return psf


def _periodic_response(values: Array, opposite: Array) -> Array:
    """Return the inverse transform, which is real if H(−f) = conj H(f)."""
    psf: Array = fft.ifftn(values)
    return psf.real if np.abs(opposite - values.conj()).max() <= 64 * EPS * np.abs(values).max() else psf


def _without_wrapping(transfer: Any, space: CoordinateSpace) -> Array:
    """Return the response at displacements under a whole length, doubling the period until its tail stays out."""

    def response(lengths: list[int]) -> Array:
        near = np.ix_(*(np.arange(1 - n, n) for n in space.shape))
        return _periodic_response(*_sampled(transfer, space, lengths))[near]

    lengths = [2 * n for n in space.shape]
    psf, changes = response(lengths), np.full(len(lengths), np.inf)
    peak = np.abs(psf).max()
    # On a large image doubling is dear, so it is skipped along an axis on which the response has died out.
    for axis, n in enumerate(space.shape):
        if math.prod(lengths) > _MOST_FREQUENCIES and np.abs(psf.take([0, n // 4, -1], axis)).max() <= _SETTLED * peak:
            changes[axis] = 0
    while changes.max() > _SETTLED and (math.prod(lengths) <= _MOST_FREQUENCIES or np.isinf(changes).any()):
        axis = int(changes.argmax())
        lengths[axis] *= 2
        previous, psf = psf, response(lengths)
        peak = max(peak, np.abs(psf).max()) or 1.0
        changes[axis] = np.linalg.norm((psf - previous) / peak) / np.linalg.norm(psf / peak).clip(_SETTLED)
    if changes.max() > _UNSETTLED:
        raise ValueError(
            "the response to this transfer function lasts too long to be found from its values; "
            "give the response itself to Convolution or Convolution.causal"
        )
    return psf


def _sampled(transfer: Any, space: CoordinateSpace, lengths: list[int]) -> list[Array]:
    """Return the function at the frequencies of an FFT of these lengths, and at their opposites."""
    if (steps := spacings(space)) is None:
        raise ValueError(f"a function of frequency needs a uniform grid, not {space}")
    lines = [fft.fftfreq(n, step) for n, step in zip(lengths, steps, strict=True)]
    f = lines[0] if len(lines) == 1 else np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, len(lines))
    return [tabulate(transfer, "transfer", (len(f),), sign * f).reshape(lengths) for sign in (1, -1)]

"""The normalised cumulative periodogram."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy.fft

from spectral_ip.linalg.arrays import Array, column_norms, squared
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.spaces import coordinates

_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True)
class NCP(Rule):
    """Make the residual as white as can be: minimise the distance from its cumulative periodogram to the diagonal.

    The data must be in their natural order. On an image the frequencies are taken by increasing radius.

    References
    ----------
    Hansen, Kilmer and Kjeldsen (2006).
    """

    needs: ClassVar[frozenset[str]] = frozenset({"vectors"})

    def criterion(self, c: Candidates) -> Array:
        expansion = c.family.vectors
        Y, U = coordinates(expansion.form.operator.codomain, self.name), expansion.system.left
        beta, (rank, k) = expansion.coefficients / c.spectrum.scale, expansion.coefficients.shape
        # Where nothing lies outside the range, this difference would be rounding error, and swamp small residuals.
        outside = (
            (expansion.data.reduced / c.spectrum.scale - U.matmat(beta))[:, None] if c.spectrum.outside.any() else 0
        )
        distances, rows = [], max(_BLOCK_ENTRIES // (Y.dim * k), 1)
        for start in range(0, len(c.p), rows):
            left = np.moveaxis(c.r[start : start + rows, :, :rank], 2, 0) * beta[:, None]
            residuals = U.matmat(left.reshape(rank, -1)).reshape(Y.dim, -1, k) + outside
            distances.append(_distance_from_white(Y.factor(residuals.reshape(Y.dim, -1)).reshape(*Y.shape, -1)))
        return np.where(c.exhausted, np.inf, np.concatenate(distances).reshape(-1, k))


def _distance_from_white(residuals: Array) -> Array:
    shape, count = residuals.shape[:-1], residuals.shape[-1]
    parts = (residuals.real, residuals.imag) if np.iscomplexobj(residuals) else (residuals,)
    power = functools.reduce(np.add, (squared(scipy.fft.rfftn(part, axes=range(len(shape)))) for part in parts))
    cumulative = power.reshape(-1, count)[_by_frequency(shape)].cumsum(axis=0)
    if len(cumulative) == 0:
        return np.zeros(count)
    return column_norms(cumulative / cumulative[-1] - np.linspace(0, 1, len(cumulative) + 1)[1:, None])


@functools.lru_cache(maxsize=2)
def _by_frequency(shape: tuple[int, ...]) -> Array:
    """Return the order of a real transform's entries by the size of their frequency, without the mean."""
    squares = [np.fft.fftfreq(n) ** 2 for n in shape[:-1]] + [np.fft.rfftfreq(shape[-1]) ** 2]
    return np.argsort(functools.reduce(np.add.outer, squares), axis=None, kind="stable")[1:]

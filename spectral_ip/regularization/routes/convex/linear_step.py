"""The linear system of a splitting step: Σ weightᵢ·KᵢᴴKᵢ·u = r."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy.linalg
from scipy import fft

from spectral_ip.linalg.arrays import Array, squared
from spectral_ip.linalg.boxed import damped_cholesky
from spectral_ip.linalg.probes import random_signs
from spectral_ip.linalg.transforms import Symbol, transform, workers

_FACTORISED_UP_TO = 1200
_REDUCTION, _MOST_STEPS = 0.5, 20
_TINY = 1e-200


class Factor(Protocol):
    """K, on rows."""

    def apply(self, rows: Array) -> Array: ...

    def transpose(self, z: Array, /) -> Array: ...


class LinearStep:
    """Solves by one fast transform if that diagonalises every KᴴK, and by Cholesky's factor if there are few unknowns.

    Otherwise it improves the last u by a few conjugate gradients, with the transform as their preconditioner.

    Parameters
    ----------
    factors : dict
        Each K, with the symbol of KᴴK or None, and whether that is exact.
    """

    def __init__(
        self, factors: dict[str, tuple[Factor, Symbol | None, bool]], shape: tuple[int, ...], real: bool
    ) -> None:
        self._factors, self._shape, self._real = {name: K for name, (K, _, _) in factors.items()}, shape, real
        kinds = [symbol.kind for _, symbol, _ in factors.values() if symbol is not None and symbol.axes]
        self._kind = (kinds[0] if kinds else None) or "cosine"
        self._symbols = {
            name: symbol.values
            for name, (_, symbol, _) in factors.items()
            if symbol is not None and (not symbol.axes or symbol.kind == self._kind)
        }
        self.diagonal = len(self._symbols) == len(factors) and all(exact for _, _, exact in factors.values())
        self._dense = not self.diagonal and np.prod(shape) <= _FACTORISED_UP_TO
        self._weights: dict[str, float] = {}
        self._product: tuple[Array, Array] | None = None

    def weigh(self, weights: dict[str, float]) -> None:
        """Set the weight of each factor."""
        if weights == self._weights:
            return
        self._weights, self._product = weights, None
        if self._dense:
            self._inverse = damped_cholesky(np.sum([w * self._matrices[name] for name, w in weights.items()], axis=0))
            return
        total = sum((weight * self._eigenvalues[name] for name, weight in weights.items()), np.zeros(()))
        self._axes = tuple(1 + axis for axis, n in enumerate(total.shape) if n > 1)
        self._inverse = np.divide(1, total, out=np.zeros(total.shape), where=total > 0)
        if self._kind == "fourier" and self._real and self._axes:
            self._inverse = self._inverse.take(range(total.shape[self._axes[-1] - 1] // 2 + 1), self._axes[-1] - 1)

    def solve(self, right: Array, u: Array) -> tuple[Array, Array]:
        """Return the next u, and the residual of the last one if the system is not solved exactly."""
        if self.diagonal:
            return self._divided(right), np.zeros((1, 1))
        if self._dense:
            return scipy.linalg.cho_solve((self._inverse, False), right.T, check_finite=False).T, np.zeros((1, 1))
        # Other rows may differ very little from the first, and it is their differences that must converge.
        residual = right - (self._product[1] if self._product and self._product[0] is u else self._times(u))
        left = residual.copy()
        left[1:] -= left[:1]
        change = self._reduce(left)
        change[1:] += change[:1]
        left[1:] += left[:1]
        self._product = u + change, right - left
        return self._product[0], residual

    def _reduce(self, residual: Array) -> Array:
        """Return the steps of conjugate gradients for each row, and leave in `residual` what they do not remove.

        That spares the next solve a product, out of the two or three that it takes.
        """
        change, direction, last = np.zeros_like(residual), np.zeros_like(residual), np.ones((len(residual), 1))
        enough = _REDUCTION**2 * _inner(residual, residual) + _TINY
        for _ in range(_MOST_STEPS):
            going = np.flatnonzero(_inner(residual, residual) > enough)
            if not len(going):
                break
            rows = slice(None) if len(going) == len(residual) else going
            gradient = self._divided(residual[rows])
            size = _inner(residual[rows], gradient)
            direction[rows] = along = gradient + direction[rows] * (size / last[rows])
            image, last[rows] = self._times(along), size
            length = size / _inner(along, image)
            change[rows] += length * along
            residual[rows] -= length * image
        return change

    def _times(self, u: Array) -> Array:
        total = np.zeros_like(u)
        for name, K in self._factors.items():
            total += self._weights[name] * K.transpose(K.apply(u))
        return total

    def _divided(self, rows: Array) -> Array:
        x = rows.reshape(len(rows), *self._shape)
        if self._kind == "fourier" and self._real and self._axes:
            options: dict[str, Any] = {"axes": self._axes, "workers": workers(x)}
            spectrum = fft.rfftn(x, **options)
            spectrum *= self._inverse
            x = fft.irfftn(spectrum, [x.shape[axis] for axis in self._axes], overwrite_x=True, **options)
        else:
            x = transform(transform(x, self._kind, self._axes) * self._inverse, self._kind, self._axes, inverse=True)
        return x.reshape(rows.shape)

    @cached_property
    def _matrices(self) -> dict[str, Array]:
        units = np.array_split(np.eye(int(np.prod(self._shape)), dtype=float if self._real else complex), 8)
        return {
            name: np.vstack([K.transpose(K.apply(rows)) for rows in units if len(rows)]).T
            for name, K in self._factors.items()
        }

    @cached_property
    def _eigenvalues(self) -> dict[str, Array]:
        return {
            name: self._symbols[name] if name in self._symbols else self._estimated(K)
            for name, K in self._factors.items()
        }

    def _estimated(self, K: Factor) -> Array:
        """Return the diagonal of KᴴK in the transform's basis, averaged over shells of frequency, from probes."""
        n, axes = int(np.prod(self._shape)), tuple(range(1, len(self._shape) + 1))
        probes = random_signs(0, 1 + 3 * (n < 2**16), *K.apply(np.zeros((1, n))).shape[1:])
        power = squared(transform(K.transpose(probes).reshape(-1, *self._shape), self._kind, axes)).mean(axis=0)
        lines = [np.abs(2 * fft.fftfreq(k)) if self._kind == "fourier" else np.arange(k) / k for k in self._shape]
        radius = np.sqrt(sum(line**2 for line in np.ix_(*lines))) * max(self._shape)
        shells = np.round(4 * np.log2(1 + radius)).astype(int)
        means: Array = (np.bincount(shells.ravel(), power.ravel()) / np.bincount(shells.ravel()).clip(1))[shells]
        return means


def _inner(a: Array, b: Array) -> Array:
    products: Array = np.vecdot(a, b).real[:, None]
    return products

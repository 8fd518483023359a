"""CGLS as a family of solutions: its polynomials depend on the data measure alone, so it runs on the spectrum."""

from collections.abc import Iterator

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.linalg.memory import require_memory
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.spectrum import Spectrum

_FIRST_DEPTH = 32


class KrylovFamily(Family):
    """Conjugate gradients on diag(σ), reorthogonalised, for all right-hand sides at once and only as far as asked.

    Where the data have almost no weight the true polynomial swings wildly, so degrees of freedom are counted with
    its envelope: r up to its first zero, and 0 beyond.
    """

    depends_on_data = True

    def __init__(self, filter: Filter, spectrum: Spectrum) -> None:
        super().__init__(filter, spectrum)
        self._sigma, self._data = np.sqrt(spectrum.s), np.sqrt(spectrum.data.T)
        k, n = self._data.shape
        self._fitted, self._envelope = np.zeros((1, k, n)), np.ones((1, k, n))
        self._basis = np.empty((k, 0, n))
        self._direction, self._envelope_direction = np.zeros((2, k, n))
        self._last_size = np.full((k, 1), np.inf)
        self._active, self._steps = np.ones((k, 1), bool), np.zeros(k)

    def factors(self, p: Array) -> Array:
        at = self._index(p)
        seen = self._data > 0
        return np.where(seen, self._fitted[at] / np.where(seen, self._data, 1), 1 - self._envelope[at])

    def residuals(self, p: Array) -> Array:
        return 1 - self.factors(p)

    def trace_residuals(self, p: Array) -> Array:
        at = self._index(p)
        return self._envelope[at]

    def grid(self, density: int) -> Array:
        return list(self.grids(density))[-1][0]

    def grids(self, density: int) -> Iterator[tuple[Array, float]]:
        depth, last = _FIRST_DEPTH, len(self._sigma)
        while depth < last:
            self._run(depth)
            if len(self._fitted) <= depth:
                break
            yield np.arange(depth + 1.0), depth / 2
            depth *= 2
        self._run(last)
        yield np.arange(float(len(self._fitted))), np.inf

    def last(self) -> Array:
        return np.where(self._active[:, 0], np.inf, self._steps)

    def textbook(self, p: Array) -> Array:
        return p >= 1

    def gain_at(self, s: float, p: Array) -> Array:
        return np.zeros(p.shape)

    def _index(self, p: Array) -> tuple[Array, Array]:
        self._run(int(p.max(initial=0)))
        return p.clip(max=len(self._fitted) - 1).astype(int), np.arange(len(self._data))

    def _run(self, depth: int) -> None:
        done, (k, n) = len(self._fitted) - 1, self._data.shape
        depth = min(depth, n)
        if depth <= done or not self._active.any():
            return
        require_memory(5 * depth * k * n, f"{depth:,} CGLS iterations on {n:,} singular values", "use another filter")
        self._basis = np.concatenate([self._basis, np.zeros((k, depth - done, n))], axis=1)
        fitted, envelope = [self._fitted[-1]], [self._envelope[-1]]
        for step in range(done, depth):
            if not self._step(step, fitted, envelope):
                break
        self._fitted = np.concatenate([self._fitted[:-1], fitted])
        self._envelope = np.concatenate([self._envelope[:-1], envelope])

    def _step(self, step: int, fitted: list[Array], envelope: list[Array]) -> bool:
        residual, earlier = self._data - fitted[-1], self._basis[:, :step]
        gradient = self._sigma * residual
        before = _dot(gradient, gradient)
        for _ in range(2):
            gradient = gradient - (np.swapaxes(earlier @ gradient[..., None], 1, 2) @ earlier)[:, 0]
        size = _dot(gradient, gradient)
        self._active &= (
            (size > (16 * EPS) ** 2 * before) & (_dot(residual, residual) > (4 * EPS) ** 2) & (size > 1e-140)
        )
        if not self._active.any():
            return False
        self._steps += self._active[:, 0]
        size, gradient = np.where(self._active, size, np.inf), gradient * self._active
        self._basis[:, step] = gradient / np.sqrt(size)
        momentum = np.where(self._active, size, 0) / self._last_size
        self._last_size = size
        self._direction = gradient + momentum * self._direction
        image = self._sigma * self._direction
        length = np.where(self._active, size, 0) / np.where(self._active, _dot(image, image), 1)
        fitted.append(fitted[-1] + length * image)
        self._envelope_direction = (envelope[-1] + momentum * self._envelope_direction) * (envelope[-1] > 0)
        envelope.append((envelope[-1] - length * self.spectrum.s * self._envelope_direction).clip(0))
        return True


def _dot(a: Array, b: Array) -> Array:
    products: Array = np.einsum("kn,kn->k", a, b)[:, None]
    return products

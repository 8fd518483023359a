"""CGLS as a family of solutions: its polynomials depend on the data measure alone, so it runs on the spectrum."""

from collections.abc import Callable, Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.linalg.memory import require_memory
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.spectral import SpectralFamily
from spectral_ip.regularization.families.spectrum import Spectrum

_FIRST_DEPTH = 32
_GRID_WORK = 2**27
_FIGURES = ("misfit", "size", "residual_dof", "change")


class CGLSFamily(SpectralFamily):
    """Conjugate gradients on diag(σ), reorthogonalised, for all right-hand sides at once and only as far as asked.

    Where the data have almost no weight the true polynomial swings wildly, so degrees of freedom are counted with
    its envelope: r up to its first zero, and 0 beyond.
    """

    depends_on_data = True

    def __init__(self, filter: Filter, source: Spectrum | Expansion) -> None:
        super().__init__(filter, source)
        spectrum = self.spectrum
        self._sigma, self._data = np.sqrt(spectrum.s), np.sqrt(spectrum.data.T, order="C")
        k, n = self._data.shape
        self._unseen = np.nonzero(self._data == 0)
        self._reciprocal = 1 / np.where(self._data > 0, self._data, 1)
        self._f, self._envelope, self._basis = np.zeros((1, k, n)), np.ones((1, k, n)), np.empty((k, 0, n))
        self._figures = np.zeros((1, len(_FIGURES), k))
        self._figures[0, 0], self._figures[0, 2] = spectrum.data.sum(axis=0), spectrum.trace.sum()
        self._fitted, self._direction, self._envelope_direction = np.zeros((3, k, n))
        self._residual, self._last_size = self._data.copy(), np.full(k, np.inf)
        self._active, self._steps, self._done = np.ones(k, bool), np.zeros(k), 0

    def factors(self, p: Array) -> Array:
        at = self._index(p)
        return self._f[at]

    def at(self, p: Array) -> Candidates:
        return _Iterates(self, p)

    def envelope(self, p: Array) -> Array:
        """Return the r that counts degrees of freedom."""
        at = self._index(p)
        return self._envelope[at]

    def figure(self, name: str, p: Array) -> Array:
        """Return one of the sums over the atoms that each step records; "change" is the square of ‖xₖ − xₖ₋₁‖."""
        at = self._index(p)
        return self._figures[:, _FIGURES.index(name)][at]

    def grid(self, density: int) -> Array:
        """Return every count up to convergence, or as many as are quick: k steps cost k² operations for each atom."""
        self._run(min(len(self._sigma), max(int(np.sqrt(_GRID_WORK / max(len(self._sigma), 1))), _FIRST_DEPTH)))
        return np.arange(self._done + 1.0)

    def grids(self, density: int) -> Iterator[tuple[Array, float]]:
        depth, last = _FIRST_DEPTH, len(self._sigma)
        while depth < last:
            self._run(depth)
            if self._done < depth:
                break
            yield np.arange(depth + 1.0), depth / 2
            depth *= 2
        self._run(last)
        yield np.arange(self._done + 1.0), np.inf

    def last(self) -> Array:
        return np.where(self._active, np.inf, self._steps)

    def textbook(self, p: Array) -> Array:
        return p >= 1

    def _index(self, p: Array) -> tuple[Array, Array] | slice:
        self._run(int(min(p.max(initial=0), len(self._sigma))))
        rows = p.clip(max=self._done).astype(int)
        if rows.shape[1] == 1 and len(rows) > 1 and (np.diff(rows[:, 0]) == 1).all():
            return slice(rows[0, 0], rows[-1, 0] + 1)
        return rows, np.arange(len(self._data))

    def _run(self, depth: int) -> None:
        k, n = self._data.shape
        if depth <= self._done or not self._active.any():
            return
        require_memory(5 * depth * k * n, f"{depth:,} CGLS iterations on {n:,} singular values", "use another filter")
        self._f, self._envelope, self._figures = (
            _lengthened(table, depth + 1) for table in (self._f, self._envelope, self._figures)
        )
        self._basis, earlier = np.empty((k, depth, n)), self._basis
        self._basis[:, : self._done] = earlier[:, : self._done]
        while self._done < depth and self._step():
            self._done += 1

    def _step(self) -> bool:
        gradient, size = self._gradient()
        if not self._active.any():
            return False
        # A right-hand side that has converged takes steps of length 0 from here on.
        self._steps += self._active
        momentum, self._last_size = (size / self._last_size)[:, None], np.where(self._active, size, np.inf)
        np.multiply(gradient, self._last_size[:, None] ** -0.5, out=self._basis[:, self._done])
        self._direction *= momentum
        self._direction += gradient
        image = self._sigma * self._direction
        length = (size / np.where(self._active, np.vecdot(image, image), 1))[:, None]
        image *= length
        self._fitted += image
        np.subtract(self._data, self._fitted, out=self._residual)

        before, envelope, f = self._envelope[self._done], self._envelope[self._done + 1], self._f[self._done + 1]
        self._envelope_direction *= momentum
        self._envelope_direction += before
        np.multiply(self._envelope_direction, self.spectrum.s, out=envelope)
        envelope *= -length
        envelope += before
        np.maximum(envelope, 0, out=envelope)
        self._envelope_direction *= envelope > 0

        np.multiply(self._fitted, self._reciprocal, out=f)
        f[self._unseen] = 1 - envelope[self._unseen]
        x = np.divide(self._fitted, self._sigma, out=image)
        self._figures[self._done + 1] = (
            np.vecdot(self._residual, self._residual),
            np.vecdot(x, x),
            envelope @ self.spectrum.trace,
            (length[:, 0] * np.sqrt(np.vecdot(self._direction, self._direction))) ** 2,
        )
        return True

    @cached_property
    def _ties(self) -> sparse.csr_array | None:
        """The data's direction within each group of equal singular values, if any, as orthonormal columns."""
        distinct, _, level = self.spectrum.levels
        if len(distinct) == len(level):
            return None
        group = (level + len(distinct) * np.arange(len(self._data))[:, None]).ravel()
        lengths = np.sqrt(np.bincount(group, self._data.ravel() ** 2))[group]
        return sparse.csr_array((self._data.ravel() / lengths.clip(1e-300), group, np.arange(len(group) + 1)))

    def _gradient(self) -> tuple[Array, Array]:
        """Return the gradient, orthogonal to all earlier ones, and its square; that is 0 once there is nothing left."""
        gradient, earlier = self._sigma * self._residual, self._basis[:, : self._done]
        if self._ties is not None:
            # In exact arithmetic, equal singular values get equal factors. Rounding would drive them apart.
            gradient = (self._ties @ (self._ties.T @ gradient.ravel())).reshape(gradient.shape)
        size = before = np.vecdot(gradient, gradient)
        again = self._active
        for _ in range(2):
            gradient -= (((earlier @ gradient[..., None])[..., 0] * again[:, None])[:, None] @ earlier)[:, 0]
            size = np.vecdot(gradient, gradient)
            # One pass leaves it orthogonal to rounding level, unless that pass took most of it away.
            if not (again := again & (size < before / 2)).any():
                break
        unfitted = self._figures[self._done, 0] > (4 * EPS) ** 2
        self._active = self._active & (size > (16 * EPS) ** 2 * before) & unfitted & (size > 1e-140)
        return gradient, size * self._active


class _Iterates(Candidates):
    family: CGLSFamily

    @cached_property
    def misfit(self) -> Array:
        misfit: Array = self.family.figure("misfit", self.p) + self.spectrum.outside
        return misfit

    @cached_property
    def size(self) -> Array:
        return self.family.figure("size", self.p)

    @cached_property
    def residual_dof(self) -> Array:
        return self.family.figure("residual_dof", self.p) + self.spectrum.missing

    @property
    def change(self) -> Array:
        return self.family.figure("change", self.p)

    @property
    def exhausted(self) -> Array:
        return self.residual_dof < 0.5

    @property
    def unfitted(self) -> Array:
        return self.family.envelope(self.p)

    def trace(self, formula: Callable[[Any], Any]) -> Array:
        r = self.unfitted
        return self.integrate(formula(SimpleNamespace(r=r, f=1 - r)), self.spectrum.trace[:, None])


def _lengthened(table: Array, length: int) -> Array:
    longer = np.empty((length, *table.shape[1:]))
    longer[: len(table)] = table
    return longer

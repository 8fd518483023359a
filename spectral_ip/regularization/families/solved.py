"""A family in which each position costs a solve, started from the nearest one known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.model.model import Data
from spectral_ip.spaces import Block

STEP = np.sqrt(10)
MOST_STEPS = 24


@dataclass(frozen=True, eq=False)
class Solved:
    """The minimiser at one λ. `count_dof(n)` is Tr(I − (I − H)ⁿ), for the influence matrix H there."""

    x: Array
    residual_norm: float
    solution_norm: float
    method: str
    count_dof: Callable[[int], float]

    @cached_property
    def dof(self) -> float:
        """The degrees of freedom, which can cost more than x did."""
        return self.count_dof(1)


class Minimiser(Protocol):
    """The solver of one model, for one column of the standard form's codomain."""

    def __call__(self, y: Array, lam: float, start: Array | None) -> Solved:
        """Return the minimiser, or raise `ConvergenceError`."""

    def misfit(self, x: Array, y: Array) -> float:
        """Return the norm of the residual that the nuisance terms leave."""


class SolvedFamily(Family):
    """The minimisers for one right-hand side, at λ = unit/p.

    `relaxed()` returns the default fit without the terms that are not quadratic. The grid starts near its λ, and grows
    only while the optimum lies within a decade of its end.
    """

    discrete, costly, parameter_name, resolution = False, True, "lam", 0.3

    def __init__(self, filter: Filter, data: Data, minimise: Minimiser, relaxed: Callable[[], Fit]) -> None:
        self.filter, self._data, self.minimise, self._relaxed = filter, data, minimise, relaxed
        self.y: Array = data.model.embed(data.y)[:, 0]
        self._known: dict[float, Solved] = {}

    @cached_property
    def relaxed(self) -> Fit:
        return self._relaxed()

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"solutions"})

    @property
    def spectrum(self) -> Spectrum:
        return self.relaxed.family.spectrum

    @property
    def data(self) -> Data:
        return self._data

    @property
    def count(self) -> int:
        return 1

    def solved(self, p: float) -> Solved:
        """Return the minimiser at this position."""

        def distance(q: float) -> float:
            return float(abs(np.log1p(min(q, 1e300)) - np.log1p(min(p, 1e300))))

        if p not in self._known:
            start = self._known[min(self._known, key=distance)].x if self._known else None
            self._known[p] = self.minimise(self.y, float(self.parameters(np.array(p))), start)
        return self._known[p]

    def at(self, p: Array) -> Candidates:
        return _Solutions(self, p)

    def grid(self, density: int) -> Array:
        anchor = np.clip(self.relaxed.choice.p[0], 1, 10 / self.spectrum.s.min(initial=1))
        return np.append(0, anchor * STEP ** np.arange(-6, MOST_STEPS))

    def grids(self, density: int) -> Iterator[tuple[Array, float]]:
        grid = self.grid(density)
        for end in range(10, len(grid)):
            yield grid[:end], grid[end - 3]
        yield grid, np.inf

    def textbook(self, p: Array) -> Array:
        return p > 0

    def across(self) -> Array:
        return self.grid(2)[1:14]

    def position(self, filter: Filter) -> float:
        return 1.0 if filter is self.filter else self.relaxed.family.position(filter)

    def parameters(self, p: Array) -> Array:
        if self.filter.parameter is None:
            return self.relaxed.family.parameters(p)
        # A given λ is at position 1, which spares the relaxed fit.
        with np.errstate(divide="ignore", invalid="ignore"):
            lam: Array = self.filter.parameter / p
        return lam


class _Solutions(Candidates):
    family: SolvedFamily

    def _each(self, figure: Callable[[Solved], float]) -> Array:
        return np.array([[figure(self.family.solved(p))] for p in self.p[:, 0]])

    @property
    def residual_norm(self) -> Array:
        return self._each(lambda solved: solved.residual_norm)

    @property
    def solution_norm(self) -> Array:
        return self._each(lambda solved: solved.solution_norm)

    @cached_property
    def dof(self) -> Array:
        return self._each(lambda solved: solved.dof)

    @cached_property
    def misfit(self) -> Array:
        return np.square(self.residual_norm / self.spectrum.scale)

    @cached_property
    def size(self) -> Array:
        return np.square(self.solution_norm / (self.spectrum.scale / self.spectrum.norm))

    @cached_property
    def residual_dof(self) -> Array:
        return self.m - self.dof

    @property
    def unknown_norm(self) -> Array:
        return self.family.data.model.operator.domain.norms(self.solutions()[0])[:, None]

    def leftover(self, passes: int) -> tuple[float, float]:
        return (len(self.family.y) - self.family.solved(self.p.item()).count_dof(2 * passes),) * 2

    def solutions(self) -> tuple[Block, Array | None]:
        x = np.column_stack([self.family.solved(p).x for p in self.p[:, 0]])
        return x, self.family.data.model.form.fit_terms(x, self.family.y[:, None])

    @property
    def method(self) -> str:
        return self.family.solved(self.p[0, 0]).method

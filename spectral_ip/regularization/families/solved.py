"""A family in which each position costs a solve."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.model.model import Data
from spectral_ip.spaces import Block

_RUNGS_ABOVE = 6
_ROUGH_WIDTH = 0.01
"""Rough solutions are not told apart within this width in log λ."""


class Response(NamedTuple):
    """How a solution follows the noise, to first order. H is the derivative of the fitted data by the data.

    Attributes
    ----------
    dof : float
        Tr H.
    share : float
        The mean of H's diagonal, weighted by the variance of each datum: dof/m, unless the data are counts.
    scatter : float
        About the expected norm of the change in x that noise of norm 1 makes. It is never 0.
    unfitted : callable
        n ↦ Tr (I − H)ⁿ, for even n and without the nuisance terms.
    """

    dof: float
    share: float
    scatter: float
    unfitted: Callable[[int], float]


@dataclass(frozen=True, eq=False)
class Solved:
    """The solution at one parameter. `gap` is `residual_norm`; but for counts, whose is √deviance, it is ‖μ − y‖."""

    x: Array
    residual_norm: float
    solution_norm: float
    gap: float
    response: Response
    method: str


class Solves(Protocol):
    """The solver of one model for one column of data. Its parameter is worth changing by factors of `step`."""

    step: float

    @property
    def exact(self) -> bool:
        """Whether rough solutions are accurate."""

    def rough(self, lam: float) -> Solved:
        """Return a solution that is good enough for choosing among parameters."""

    def final(self, lam: float, rough: Solved) -> Solved:
        """Return the solution to report, or raise `ConvergenceError` with it."""

    def near(self, guide: Callable[[], Fit]) -> float:
        """Return a parameter at which to begin a search."""


class SolvedFamily(Family):
    """The minimisers for one right-hand side, at λ = σ₁²/p.

    `relaxed` is the default fit of the model's quadratic stand-in. `guide` is a cheaper one, loosely converged and
    without the weights of counts. A search begins near it, and climbs the `ladder` only as far as it needs to.
    """

    discrete, costly, parameter_name, resolution = False, True, "lam", 0.3
    rungs = 30

    def __init__(
        self, filter: Filter, data: Data, solver: Solves, guide: Callable[[], Fit], relaxed: Callable[[], Fit]
    ) -> None:
        self.filter, self._data, self.solver, self._guide, self._relaxed = filter, data, solver, guide, relaxed
        self._rough: dict[float, Solved] = {}
        self._final: dict[float, Solved] = {}

    @cached_property
    def guide(self) -> Fit:
        return self._guide()

    @cached_property
    def relaxed(self) -> Fit:
        return self._relaxed()

    @property
    def offers(self) -> frozenset[str]:
        return frozenset({"solutions"})

    @cached_property
    def spectrum(self) -> Spectrum:
        return replace(self.guide.family.spectrum, noise=self.data.model.noise)

    @property
    def data(self) -> Data:
        return self._data

    @property
    def count(self) -> int:
        return 1

    def is_idle(self) -> bool:
        """Return whether the data have nothing in the operator's range, so that they cannot choose."""
        return not self.spectrum.data.any()

    def solved(self, p: float) -> Solved:
        """Return the solution at this position, well enough to choose by."""
        if not self.solver.exact:
            p = next((q for q in self._rough if 0 < q < np.inf and abs(p / q - 1) < _ROUGH_WIDTH), p)
        if p not in self._rough:
            self._rough[p] = self.solver.rough(float(self.parameters(np.array(p))))
        return self._rough[p]

    def held(self, p: float) -> float:
        """Return the share of the entries of x that are at a bound."""
        x, box = self.solved(p).x, self.data.model.box
        return 0.0 if box is None else float(np.mean((x == box[0]) | (x == box[1])))

    def finished(self, p: float) -> Solved:
        """Return the solution at this position, to its full tolerance."""
        if p not in self._final:
            self._final[p] = self.solver.final(float(self.parameters(np.array(p))), self.solved(p))
        return self._final[p]

    def settle(self, p: float) -> str:
        """Finish the solution at this position. If it does not settle, keep the last iterate and return why."""
        try:
            self.finished(p)
        except ConvergenceError as error:
            if not isinstance(error.solution, Solved):
                raise
            self._final[p] = error.solution
            return str(error)
        return ""

    def at(self, p: Array) -> Candidates:
        return _Solutions(self, p, self.solved)

    def reported(self, p: Array) -> Candidates:
        return _Solutions(self, p, self.finished)

    def ladder(self, rungs: Array | float) -> Array:
        """Return the positions so many steps on from the guide's."""
        positions: Array = self._anchor * self.solver.step ** np.asarray(rungs, float)
        return positions

    def grid(self, density: int) -> Array:
        return np.unique(np.append(0, self.ladder(np.arange(-_RUNGS_ABOVE, self.rungs))))

    def grids(self, density: int) -> Iterator[tuple[Array, float]]:
        grid = self.grid(density)
        for end in range(10, len(grid)):
            yield grid[:end], grid[:end][grid[:end] <= grid[end - 1] / 7.9][-1]
        yield grid, np.inf

    def textbook(self, p: Array) -> Array:
        return p > 0

    def across(self) -> Array:
        return self.grid(2)[1:12]

    def position(self, filter: Filter) -> float:
        if filter is self.filter:
            return 1.0
        return self._unit / float(filter.parameter) if filter.parameter else np.inf

    def parameters(self, p: Array) -> Array:
        # A given λ is at position 1, which spares the guide.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            lam: Array = (self._unit if self.filter.parameter is None else self.filter.parameter) / p
        return lam

    @cached_property
    def _unit(self) -> float:
        return float(self.spectrum.norm**2) or 1.0

    @cached_property
    def _anchor(self) -> float:
        return self._unit / self.solver.near(lambda: self.guide)


class SteppedFamily(SolvedFamily):
    """The iterates of one right-hand side, at p steps."""

    discrete, parameter_name, rungs = True, "iterations", 25
    position, parameters = Family.position, Family.parameters

    def ladder(self, rungs: Array | float) -> Array:
        return np.round(super().ladder(rungs)).clip(1)

    def across(self) -> Array:
        return self.grid(2)[1:18]

    @cached_property
    def _anchor(self) -> float:
        return self.solver.near(lambda: self.guide)


class _Solutions(Candidates):
    family: SolvedFamily

    def __init__(self, family: SolvedFamily, p: Array, solve: Callable[[float], Solved]) -> None:
        super().__init__(family, p)
        self._solve = solve

    @cached_property
    def solved(self) -> list[Solved]:
        return [self._solve(p) for p in self.p[:, 0]]

    @property
    def residual_norm(self) -> Array:
        return np.array([[one.residual_norm] for one in self.solved])

    @property
    def solution_norm(self) -> Array:
        return np.array([[one.solution_norm] for one in self.solved])

    @cached_property
    def dof(self) -> Array:
        return np.array([[one.response.dof] for one in self.solved])

    @cached_property
    def misfit(self) -> Array:
        return np.square(self.residual_norm / self.spectrum.scale)

    @cached_property
    def size(self) -> Array:
        return np.square(self.solution_norm / (self.spectrum.scale / self.spectrum.norm))

    @cached_property
    def residual_dof(self) -> Array:
        # A solution that interpolates leaves only the rounding error of this difference.
        return np.where(self.m - self.dof > 1e-6, self.m - self.dof, 0)

    @property
    def unknown_norm(self) -> Array:
        return self.family.data.model.operator.domain.norms(self.solutions()[0])[:, None]

    def leftover(self, passes: int) -> tuple[float, float]:
        return (self.solved[0].response.unfitted(2 * passes) - self.family.data.model.form.terms.shape[1],) * 2

    def solutions(self) -> tuple[Block, Array | None]:
        x, data = np.column_stack([one.x for one in self.solved]), self.family.data
        return x, data.model.form.fit_terms(x, data.model.embed(data.y))

    @property
    def method(self) -> str:
        return self.solved[0].method

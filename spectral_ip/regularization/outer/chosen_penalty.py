"""A problem whose penalty is chosen anew for each right-hand side."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from spectral_ip.filters import Filter, as_filter
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.iterations import Iterate
from spectral_ip.regularization.model.penalties import Penalties
from spectral_ip.regularization.outer.penalties import likeliest_weights
from spectral_ip.regularization.outer.smoothness import likeliest_smoothness
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.problem import FilterLike, Problem, RuleLike
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.solution import Solution

Choose: TypeAlias = Callable[[Problem, Any], Any]
"""Returns the penalty for a problem without one, and one right-hand side."""


def chooser_of(penalty: Any) -> Choose | None:
    """Return what chooses this penalty, or None if it is given in full."""
    if isinstance(penalty, Penalties) and penalty.weights is None:
        return partial(likeliest_weights, penalty)
    return likeliest_smoothness if isinstance(penalty, str) and penalty == "auto" else None


class ChosenPenalty(Problem):
    """The problem `plain`, with the penalty that `choose` finds. That depends on the data, but on no filter or rule."""

    def __init__(self, plain: Problem, choose: Choose) -> None:
        super().__init__(plain.model, plain.settings)
        self._plain, self._choose = plain, choose

    def solve(self, y: Any, filter: FilterLike = "tikhonov", rule: RuleLike = None) -> Solution:
        block, single = self.operator.codomain.block(y, "y")
        each = [problem.solve(column, filter, rule) for problem, column in self._each(y)]
        if single:
            return each[0]
        joined = Solution.of(self, block * 1, False, [one.fits[0] for one in each], each[0].rule)
        return replace(joined, filter=as_filter(filter))

    def path(self, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None) -> Path:
        return self._only(y, "path").path(y, filter, parameters)

    def iterate(self, y: Any, filter: FilterLike = "landweber") -> Iterator[Iterate]:
        return self._only(y, "iterate").iterate(y, filter)

    def fits(self, y: Any, filter: Filter, rule: Rule | None = None) -> Iterator[Fit]:
        return (fit for problem, column in self._each(y) for fit in problem.fits(column, filter, rule))

    def is_direct(self, filter: Filter, rule: Rule | None, columns: int) -> bool:
        return False

    def column(self, j: int) -> Problem:
        return ChosenPenalty(self._plain.column(j), self._choose)

    def with_noise(self, delta: float) -> Problem:
        return ChosenPenalty(self._plain.with_noise(delta), self._choose)

    def with_penalty(self, penalty: Any) -> Problem:
        return self._plain.with_penalty(penalty)

    def _each(self, y: Any) -> Iterator[tuple[Problem, Any]]:
        Y = self.operator.codomain
        data = self._data(y)[0]
        for j in range(data.count):
            plain, column = self._plain.column(j), Y.element(data.y[:, [j]], True)
            yield plain.with_penalty(self._choose(plain, column)), column

    def _only(self, y: Any, call: str) -> Problem:
        if self._data(y)[0].count > 1:
            raise ValueError(f"with a penalty that is chosen, {call} takes one right-hand side at a time")
        return next(self._each(y))[0]

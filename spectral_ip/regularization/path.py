"""What `path` returns."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.expansion import Fit
from spectral_ip.regularization.search import Choice
from spectral_ip.regularization.solution import Solution, brief
from spectral_ip.spaces import Block

if TYPE_CHECKING:
    from spectral_ip.regularization.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """The solutions of one right-hand side over the parameter. `path[i]` is the i-th `Solution`."""

    problem: Problem
    _y: Block
    _fit: Fit
    candidates: Candidates

    @property
    def parameters(self) -> Array:
        return self.candidates.parameter[:, 0]

    @property
    def residual_norms(self) -> Array:
        return self.candidates.residual_norm[:, 0]

    @property
    def solution_norms(self) -> Array:
        return self.candidates.solution_norm[:, 0]

    @property
    def dof(self) -> Array:
        return self.candidates.dof[:, 0]

    @cached_property
    def x(self) -> Any:
        """All the solutions, along a trailing axis."""
        x, _ = self.problem.form.restore(self._fit.expansion.solutions(self.candidates), self._y)
        return self.problem.operator.domain.element(x, False)

    def __len__(self) -> int:
        return len(self.candidates.p)

    def __getitem__(self, i: int) -> Solution:
        p, family = self.candidates.p[operator.index(i)], self._fit.family
        fixed = self._fit.expansion.family(family.filter_at(p.item()))
        return Solution.of(self.problem, self._y, True, [Fit(self._fit.expansion, fixed, Choice(p, [None]))], None)

    def __repr__(self) -> str:
        family, ends = self._fit.family, " to ".join(map(brief, self.parameters[[0, -1]]))
        return f"Path({type(family.filter).__name__}, {len(self)} values of {family.parameter_name} from {ends})"

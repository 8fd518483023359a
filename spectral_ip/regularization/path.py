"""What `path` returns."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.families.fit import Choice, Fit
from spectral_ip.regularization.solution import Prepared, Solution, brief


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """The solutions of one right-hand side over the parameter. `path[i]` is the i-th `Solution`.

    Attributes
    ----------
    parameters, residual_norms, solution_norms, dof : arrays
        One entry for each solution.
    """

    problem: Prepared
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
        return self.problem.operator.domain.element(self.candidates.solutions()[0], False)

    def __len__(self) -> int:
        return len(self.candidates.p)

    def __getitem__(self, i: int) -> Solution:
        fit = replace(self._fit, choice=Choice(self.candidates.p[operator.index(i)], [None]))
        return Solution.of(self.problem, fit.family.data.y, True, [fit], None)

    def __repr__(self) -> str:
        family, ends = self._fit.family, " to ".join(map(brief, self.parameters[[0, -1]]))
        return f"Path({type(family.filter).__name__}, {len(self)} values of {family.parameter_name} from {ends})"

"""What `solve` and `path` return."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.expansion import Fit
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.search import Choice
from spectral_ip.spaces import Block

if TYPE_CHECKING:
    from spectral_ip.regularization.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A regularised solution. With several right-hand sides, each figure is an array with one entry for each.

    Attributes
    ----------
    x : element of the domain
        On a function space, `solution(t)` evaluates it.
    parameter
        λ, a rank or a number of iterations. λ = ∞ stands for x = x₀.
    residual_norm, solution_norm
        ‖Ax − y‖, with the noise weights if there are any, and ‖L(x − x₀)‖.
    dof
        The effective number of fitted parameters.
    nuisance
        The coefficients of the nuisance terms, or None.
    filter : Filter
        With one right-hand side, its parameter is set.
    rule : Rule or None
    curve : Curve, a tuple of them, or None
        The rule's criterion.
    method : str
        The route taken.
    problem, y
        What was solved.
    """

    x: Any
    parameter: Any
    residual_norm: Any
    solution_norm: Any
    dof: Any
    nuisance: Array | None
    filter: Filter
    rule: Rule | None
    curve: Any
    method: str
    problem: Problem
    y: Any
    fits: tuple[Fit, ...] = field(default=())

    @classmethod
    def of(cls, problem: Problem, y: Block, single: bool, fits: list[Fit], rule: Rule | None) -> Solution:
        """Assemble the solution from fits that cover the columns of y."""
        form, A, first = problem.form, problem.operator, fits[0]
        x, terms = form.restore(form.operator.domain.join([fit.z for fit in fits]), y)

        def figure(name: str) -> Any:
            values = np.concatenate([getattr(fit.chosen, name)[0] for fit in fits])
            return values.item() if single else values

        filter, parameter = first.family.filter, figure("parameter")
        if rule is None and first.family.parameter_name != "rank":
            parameter = filter.parameter if single else np.full(len(parameter), filter.parameter)
        elif single:
            filter = first.family.filter_at(first.choice.p[0])
            parameter = filter.parameter
        curves = tuple(curve for fit in fits for curve in fit.choice.curves)
        return cls(
            x=A.domain.element(x, single),
            parameter=parameter,
            residual_norm=figure("residual_norm"),
            solution_norm=figure("solution_norm"),
            dof=figure("dof"),
            nuisance=terms[:, 0] if single and terms is not None else terms,
            filter=filter,
            rule=rule,
            curve=None if rule is None else curves[0] if single else curves,
            method=" and ".join(dict.fromkeys(fit.expansion.system.method for fit in fits)),
            problem=problem,
            y=A.codomain.element(y, single),
            fits=tuple(fits),
        )

    def __call__(self, t: Any) -> Any:
        """Return x at the points t."""
        return self.problem.operator.domain.evaluate(self.x, t)

    def __repr__(self) -> str:
        figures = {
            self.fits[0].family.parameter_name: self.parameter,
            "residual_norm": self.residual_norm,
            "dof": self.dof,
        }
        shown = ", ".join(f"{name}={_brief(value)}" for name, value in figures.items())
        rule = "" if self.rule is None else f" by {self.rule.name}"
        return f"Solution({type(self.filter).__name__}{rule}, {shown}, method={self.method!r})"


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
        p, family = self.candidates.p[i], self._fit.family
        fixed = self._fit.expansion.family(family.filter_at(p.item()))
        return Solution.of(self.problem, self._y, True, [Fit(self._fit.expansion, fixed, Choice(p, [None]))], None)

    def __repr__(self) -> str:
        family, ends = self._fit.family, " to ".join(map(_brief, self.parameters[[0, -1]]))
        return f"Path({type(family.filter).__name__}, {len(self)} values of {family.parameter_name} from {ends})"


def _brief(value: Any) -> str:
    formats: Any = {"all": lambda v: f"{v:.4g}"}
    return np.array2string(np.asarray(value, float), threshold=4, edgeitems=2, formatter=formats)

"""Which parameter each Gauss–Newton step takes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.regularization.outer.newton.restraint import Bold, Held, Restrained, gain
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.solution import Solution

_FIRST_LIMIT, NO_LIMIT = 1.0, 1e32
"""Of σ₁²/λ."""
_BOLD_STEPS = _MOST_CHOICES = 8
_STRAIGHT = 0.05
_STEADY = 0.1
"""The relative change of the degrees of freedom at which a rule's choice counts as made."""


@dataclass
class Schedule:
    """First a falling limit, then the rule's choice, and once that stays put, the same."""

    filter: Filter
    rule: Rule | None
    limit: float = _FIRST_LIMIT
    provisional: bool = True
    frozen: Solution | None = None
    _norm: float = np.inf
    _reached: float = 0.0
    _choices: int = 0
    _bold_steps: int = _BOLD_STEPS
    _chosen: list[Solution] = field(default_factory=list)

    @property
    def fixed(self) -> bool:
        """Whether the parameter has stopped changing."""
        return self.frozen is not None or (self.rule is None and not self.provisional)

    def solve(self, problem: Problem, y: Any) -> Solution:
        """Return the solution of one linearisation."""
        if self.limit >= NO_LIMIT or (self.frozen and self._choices >= _MOST_CHOICES):
            self.provisional, filter = False, self.frozen.filter if self.frozen else self.filter
            return self._labelled(problem.solve(y, filter, None if self.frozen else self.rule))
        bold = self.rule is not None and self._bold_steps > 0
        wanted = self.frozen.filter if self.frozen else self.rule or self.filter
        restrained = Restrained(
            wanted, np.inf if self.frozen and not bold else self.limit, bold, self._norm, self._reached
        )
        solution = problem.solve(y, self.filter.at(None), restrained)
        family = solution.fits[0].family
        self.limit, self._norm = replace(restrained, limit=self.limit).limit_in(family), family.spectrum.norm
        self.provisional = isinstance(solution.fits[0].choice, Held | Bold)
        self._reached = gain(family, solution.fits[0].choice.p[0]) if self.provisional else 0.0
        if self.provisional:
            self.frozen, self._chosen = None, self._chosen[-1:] if self._choices > 2 else []
        if self.rule is None and not self.provisional:
            self.limit = NO_LIMIT
            return problem.solve(y, self.filter)
        return self._labelled(solution)

    def afresh(self) -> Schedule:
        """Return the schedule for another prior, which keeps the limit but none of the choices."""
        return Schedule(self.filter, self.rule, self.limit, _norm=self._norm)

    def _labelled(self, solution: Solution) -> Solution:
        return replace(solution, rule=self.rule, curve=self.rule and (self.frozen or solution).curve)

    def note(self, solution: Solution, length: float, bend: float) -> None:
        """Take in how the step went: the share of it taken, and how far F departed from its tangent on the way."""
        if self.provisional:
            fit = solution.fits[0]
            if isinstance(fit.choice, Bold):
                # If F was as good as linear all the way, the rule had nothing to be misled by.
                self._bold_steps = self._bold_steps - (1 if bend > _STRAIGHT else 4)
            else:
                self.limit *= np.clip(2 / max(bend, 1e-8), 10, 1000) if length == 1 else 3
        elif self.rule is not None and self.frozen is None:
            self._chosen, self._choices = [*self._chosen[-1:], solution], self._choices + 1
            if len(self._chosen) < 2:
                return
            before, now = (each.dof for each in self._chosen)
            steady = abs(now - before) <= _STEADY * now and length == 1
            if steady or self._choices >= _MOST_CHOICES:
                # The rule and the linearisation may chase one another. Then the more careful choice stays.
                self.frozen = solution if steady else min(self._chosen, key=lambda each: each.dof)

"""One piece of a comparison on a nonlinear problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.experiments.problem import TestProblem
from spectral_ip.experiments.trial import Outcome
from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.outer.newton.gauss_newton import gauss_newton
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import Oracle, Rule
from spectral_ip.regularization.solve import prepare


@dataclass(frozen=True, eq=False)
class NonlinearTrial:
    """A `Trial` in which each draw and rule takes a Gauss–Newton iteration of its own; so does the oracle."""

    test: TestProblem
    delta: float
    data: Array
    filter: Filter
    rules: tuple[Rule | None, ...]
    oracle: Oracle

    def __call__(self) -> list[Outcome]:
        best = self._outcome(self.filter.at(None), self.oracle)
        return [best, *(best if rule is self.oracle else self._outcome(self.filter, rule) for rule in self.rules)]

    def _outcome(self, filter: Filter, rule: Rule | None) -> Outcome:
        return Outcome.joined([self._solved(y, filter, rule) for y in np.moveaxis(self.data, -1, 0)])

    def _solved(self, y: Array, filter: Filter, rule: Rule | None) -> Outcome:
        try:
            solution = gauss_newton(self.test.operator, y, filter, rule, self._prepare, **self.test.options)
        except (ParameterChoiceError, ConvergenceError, MemoryError) as error:
            return Outcome.failed(1, str(error))
        errors = self.oracle.errors(solution.problem.model, solution.x.reshape(-1, 1))
        return Outcome(errors, np.array([solution.parameter], float), {})

    def _prepare(self, jacobian: Any, **options: Any) -> Problem:
        return prepare(jacobian, **options).with_noise(self.delta)

"""Quadratic stand-ins for a problem, from which an outer loop makes its choices."""

from dataclasses import replace
from typing import Any

from spectral_ip.filters import Tikhonov
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.model.counts import LEAST_VARIANCE
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.routes.base import first_settled_or_not
from spectral_ip.regularization.rules import Rule

_LEAST_VARIANCE = 0.05


def with_variances(problem: Problem, means: Array) -> Problem:
    """Return the problem with a squared misfit, whose variances are these means of counts."""
    model = replace(problem.model.with_variances(means.clip(_LEAST_VARIANCE)), background=None)
    return Problem(model, problem.settings)


def quadratic_fit(problem: Problem, y: Any, rule: Rule) -> Fit:
    """Return Tikhonov's fit of one right-hand side without bounds, settled or not. Counts get their variances."""
    model, Y = problem.model, problem.operator.codomain
    if model.background is not None:
        counts = Y.block(y, "y")[0]
        model, y = model.with_variances(counts + LEAST_VARIANCE), Y.element(counts - model.background, True)
    return first_settled_or_not(type(problem)(model.relaxed(), problem.settings).fits(y, Tikhonov(), rule))

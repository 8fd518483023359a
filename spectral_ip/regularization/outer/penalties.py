"""Several penalties, with weights that are chosen together."""

from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from spectral_ip.linalg.progress import with_progress
from spectral_ip.operators.checks import rough_norm
from spectral_ip.regularization.model.penalties import Penalties
from spectral_ip.regularization.outer.quadratic import quadratic_fit
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import MarginalLikelihood

_DECADES = np.arange(-12.0, 13, 3)
"""The first trials for the log₁₀ of a weight, with each penalty scaled to norm 1."""


def likeliest_weights(penalties: Penalties, problem: Problem, y: Any) -> Penalties:
    """Return the penalties with the weights of greatest marginal likelihood. The first is 1, as λ multiplies all."""
    norms = np.array([rough_norm(L) or 1.0 for L in penalties.on(problem.operator.domain)])

    def weighted(decades: tuple[float, ...]) -> Penalties:
        return Penalties(*penalties.parts, weights=10.0 ** np.array([0, *decades]) * (norms[0] / norms) ** 2)

    @cache
    def surprise(decades: tuple[float, ...]) -> float:
        rule = MarginalLikelihood()
        fit = quadratic_fit(problem.with_penalty(weighted(decades)), y, rule)
        if fit.model.form.free != free:
            # Rounding has lost the weaker penalty, so this is the likelihood of fewer data.
            return np.inf
        return float(np.log(rule.criterion(fit.chosen).item() + 1e-300))

    best = (0.0,) * (len(norms) - 1)
    free = problem.with_penalty(weighted(best)).model.form.free
    for i in with_progress(list(range(len(best))) * min(len(best), 2), "weights"):

        def along(value: float, others: tuple[float, ...] = best, i: int = i) -> float:
            return surprise((*others[:i], float(value), *others[i + 1 :]))

        start = min(sorted(_DECADES, key=abs), key=along)
        near = minimize_scalar(lambda v: min(along(v), 1e3), bounds=(start - 3, start + 3), options={"xatol": 0.15}).x
        best = (*best[:i], float(min(start, near, key=along)), *best[i + 1 :])
    return weighted(best)

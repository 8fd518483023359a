"""Rates of convergence: measured, and in theory."""

import numpy as np
from scipy import special

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.rules import Discrepancy, Rule


def fit_exponent(levels: Array, errors: Array, confidence: float) -> tuple[float, float, float]:
    """Return the least-squares slope of log error on log δ, and Student's interval for it.

    Each level has its own draws, so the scatter about the line holds both their randomness and any lack of fit. All
    three are NaN if a level has no finite, positive error.
    """
    x, y = np.log(levels[levels > 0]), errors[levels > 0]
    if not (np.isfinite(y) & (y > 0)).all():
        return np.nan, np.nan, np.nan
    (slope, _), covariance = np.polyfit(x, np.log(y), 1, cov=True)
    margin = special.stdtrit(len(x) - 2, (1 + confidence) / 2) * np.sqrt(covariance[0, 0])
    return float(slope), float(slope - margin), float(slope + margin)


def worst_case_exponent(smoothness: float | None, filter: Filter, rule: Rule | None, error: str) -> float:
    """Return the exponent of δ that is the best guaranteed for x = (A*A)^μ w, or NaN if it is not known.

    It is 2μ/(2μ + 1), with μ capped at the filter's qualification, or at ½ less under the discrepancy principle.
    The residual converges like δ.
    """
    if rule is None or smoothness is None or filter.qualification is None:
        return np.nan
    if error == "residual":
        return 1.0
    mu = max(min(smoothness, float(filter.qualification) - 0.5 * isinstance(rule, Discrepancy)), 0)
    return 2 * mu / (2 * mu + 1)

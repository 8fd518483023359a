"""Rates of convergence: measured, and in theory."""

import numpy as np
from scipy import special

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.rules import APriori, Discrepancy, Ivanov, Lepskii, Rule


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


def _tuned_for(rule: Rule, smoothness: float, qualification: float, error: str) -> float | None:
    """Return the ν for which the rule's λ falls like δ^(2/(2ν + 1)), or None if that is not known."""
    if getattr(rule, "delta", None) is not None:
        # Told one δ for all levels, the rule does not follow the noise.
        return None
    if isinstance(rule, APriori):
        return rule.smoothness
    by_residual = max(min(smoothness, qualification - 0.5), 0)
    if isinstance(rule, Ivanov):
        # The noise moves ‖x‖ by δ, which hides any bias below √δ.
        return min(by_residual, 0.5)
    if isinstance(rule, Discrepancy) or (error == "residual" and not isinstance(rule, Lepskii)):
        return by_residual
    return min(smoothness, qualification)


def worst_case_exponent(smoothness: float | None, filter: Filter, rule: Rule | None, error: str) -> float:
    """Return the exponent of δ that is the best guaranteed for x = (A*A)^μ w, or NaN if it is not known.

    For a filter of qualification q the error is λ^min(μ, q) + δ/√λ, and the residual is λ^min(μ + ½, q) + δ. The rule
    sets how fast λ falls with δ, and the slower term gives the rate.
    """
    if rule is None or smoothness is None or filter.qualification is None:
        return np.nan
    qualification = float(filter.qualification)
    if (nu := _tuned_for(rule, smoothness, qualification, error)) is None:
        return np.nan
    # Applying A to the error gains half a power of λ in both terms.
    gain = 0.5 * (error == "residual")
    return min(smoothness + gain, qualification, nu + gain) / (nu + 0.5)

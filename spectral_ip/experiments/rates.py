"""Rates of convergence: measured, and in theory."""

import weakref
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from spectral_ip.experiments.problem import TestProblem
from spectral_ip.filters import Filter
from spectral_ip.filters.index import Smoothness, profile
from spectral_ip.filters.orders import observed_orders
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.rules.base import Tuning

_PROVED: dict[int, float] = {}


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


class Theory(ABC):
    """What theory expects of an error, as a function of the noise level or the sample size."""

    @abstractmethod
    def exponents(self, levels: Array) -> Array:
        """Return d log error/d log level at these positive levels, or NaN where it is not known."""

    @abstractmethod
    def curve(self, levels: Array, errors: Array) -> Array:
        """Return the error at these increasing levels. The measured `errors` supply any constant that is unknown."""

    def exponent(self, levels: Array) -> float:
        """Return the exponent that a fit to the curve at these increasing levels gives."""
        local = self.exponents(levels)
        if not np.ptp(local) > 0:
            return float(local.mean() if np.isnan(local).any() else local[0])
        return fit_exponent(levels, self.curve(levels, np.ones(len(levels))), 0.5)[0]


@dataclass(frozen=True, eq=False)
class Guarantee(Theory):
    """The worst-case error of one filter under one rule, as a function of the noise level. It is worked out when asked.

    For x = (A*A)^μ w and a filter of qualification q, the error in the norm ‖(A*A)ᵃx‖ is λ^min(μ + a, q) + δ·λ^(a − ½).
    The rule sets how fast λ falls with δ, and the slower term gives the rate. An index function φ acts at each λ as the
    power μ = d log φ/d log λ does.

    Attributes
    ----------
    problem, filter
    tuning : Tuning or None
        The rule's.
    power : float or None
        a.
    """

    problem: TestProblem
    filter: Filter
    tuning: Tuning | None
    power: float | None

    def exponents(self, levels: Array) -> Array:
        smoothness, tuning, power = self.problem.smoothness, self.tuning, self.power
        if smoothness is None or tuning is None or power is None or power > 0.5:
            return np.full(len(levels), np.nan)
        assumed, radius = tuning.told or (smoothness, self.problem.radius)
        norm = self.problem.weighted.norm() if callable(smoothness) or callable(assumed) else 1.0
        logs, values = profile(assumed, norm)
        mu, nu = _powers(smoothness, norm, logs), _powers(assumed, norm, logs)
        if tuning.told is None:
            lag = power if tuning.lag is None else tuning.lag
            nu = (self._order(mu + lag) - lag).clip(0, tuning.limit)
        local = np.minimum(self._order(mu + power), nu + power) / (nu + 0.5)
        # At each λ, the log δ for which the rule chooses it.
        chosen = np.log(radius * norm) + values[-1] + _antiderivative(nu + 0.5, logs)
        found = np.interp(np.log(levels * self.problem.delta(1.0)), chosen, local)
        return np.where(found >= 0, found, np.nan)

    def curve(self, levels: Array, errors: Array) -> Array:
        logs = np.linspace(np.log(levels[0]), np.log(levels[-1]), 400)
        shape = np.interp(np.log(levels), logs, _antiderivative(self.exponents(np.exp(logs)), logs))
        return np.exp(shape + np.mean(np.log(errors) - shape))

    def _order(self, mu: Array) -> Array:
        if np.isnan(qualification := qualification_of(self.filter)):
            return observed_orders(self.filter, mu)
        orders: Array = self.filter.bias_order(mu, qualification)
        return orders


def _antiderivative(slopes: Array, x: Array) -> Array:
    """Return the one that ends at 0."""
    from scipy.integrate import cumulative_trapezoid

    values: Array = cumulative_trapezoid(slopes[::-1], x[::-1], initial=0)[::-1]
    return values


def _powers(smoothness: Smoothness, norm: float, logs: Array) -> Array:
    """Return d log φ/d log s at these log s."""
    if not callable(smoothness):
        return np.full(len(logs), float(smoothness))
    own, values = profile(smoothness, norm)
    powers: Array = np.interp(logs, own, np.gradient(values, own))
    return powers


def qualification_of(filter: Filter) -> float:
    """Return the qualification that the filter states, or else the one that `symbolic.theory` proves, or else NaN."""
    if filter.qualification is not None:
        return float(filter.qualification)
    # A filter need not be hashable, so it is known by its identity for as long as it lives.
    if id(filter) not in _PROVED:
        _PROVED[id(filter)] = _proved_qualification(filter)
        weakref.finalize(filter, _PROVED.pop, id(filter))
    return _PROVED[id(filter)]


def _proved_qualification(filter: Filter) -> float:
    from spectral_ip.symbolic import theory

    try:
        proved = theory(filter).qualification
    except (TypeError, ValueError):
        # Its formulas do not run on symbols.
        return np.nan
    return np.nan if proved is None else float(proved)

"""Counts as data: the Poisson misfit, and the iteration that goes with it."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, kl_div

from spectral_ip.filters import ARRAYS, Filter, Namespace
from spectral_ip.linalg.arrays import Array, as_array, as_count
from spectral_ip.operators import Operator
from spectral_ip.spaces import CoordinateSpace

LEAST_VARIANCE = 0.5
"""What is added to a count to give its variance, so that an empty channel does not pass for exact."""
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Poisson:
    """The misfit of counts y with means μ = Ax + b: the deviance 2·Σ(μ − y + y·log(y/μ)), with x ≥ 0.

    It takes the place of ‖Ax − y‖², which it resembles with weights 1/μ. Channels with no counts are ordinary data.
    `misfit="poisson"` is `Poisson()`.

    Parameters
    ----------
    background : float or element of the codomain
        b, the known mean count in each channel that does not come from x.

    Raises
    ------
    ValueError
        From `solve`, if a count or the background is negative.

    Examples
    --------
    >>> sip.solve(np.ones((4, 1)), [0, 3, 5, 4], sip.Tikhonov(0), misfit=sip.Poisson(background=1)).x.round(3)
    array([2.])
    """

    background: Any = 0.0

    def on(self, Y: CoordinateSpace) -> Array:
        """Return the background as a column."""
        given = (
            Y.block(self.background, "background")[0].reshape(Y.shape) if callable(self.background) else self.background
        )
        values = as_array(given, "background", real=True, own=True)
        values = values[..., 0] if values.shape == (*Y.shape, 1) else values
        if (values < 0).any():
            raise ValueError(
                f"background is a mean count and cannot be negative, but its least value is {values.min():g}"
            )
        try:
            return np.broadcast_to(values, Y.shape).reshape(-1, 1)
        except ValueError:
            raise ValueError(f"background has shape {values.shape}, but the counts have shape {Y.shape}") from None


def require_counts(y: Array) -> None:
    """Refuse data that cannot be counts."""
    if np.iscomplexobj(y):
        raise ValueError("y is complex, but the Poisson misfit takes counts")
    if (negative := np.count_nonzero(y < 0)) > 0:
        raise ValueError(
            f"y has {negative} negative counts, the least being {y.min():g}. Pass the counts as they were measured, "
            "and give a background as Poisson(background=b) in place of subtracting it"
        )


def with_stray_counts(background: Array, A: Operator, y: Array) -> Array:
    """Return the background, taking in any counts in channels that no x reaches. Their deviance would be infinite."""
    stray = (background == 0) & y.any(axis=1, keepdims=True)
    if stray.any():
        images = np.abs(A.matmat(np.random.default_rng(0).uniform(1, 2, (A.shape[1], 1))))
        stray &= images <= _ROUNDING * images.max()
    return np.where(stray, y.mean(axis=1, keepdims=True), background) if stray.any() else background


def deviance(y: Array, means: Array) -> float:
    """Return 2·Σ(μ − y + y·log(y/μ)). A mean that rounding took to 0 or below counts as tiny."""
    return max(2 * float(kl_div(y, np.maximum(means, 1e-16 * y)).sum()), 0.0)


def expected_deviance(means: Array) -> float:
    """Return the mean deviance of counts about their true means. A channel adds 1, unless it is nearly empty."""
    levels, counts = np.geomspace(1e-6, 50, 100)[:, None], np.arange(150)
    chances = np.exp(counts * np.log(levels) - levels - gammaln(counts + 1))
    return float(np.interp(means, levels[:, 0], 2 * np.vecdot(chances, kl_div(counts, levels)), 0, 1).sum())


@dataclass(frozen=True)
class RichardsonLucy(Filter):
    """k steps of x ← x·Aᵀ(y/(Ax + b))/Aᵀ1 from a constant x, or from the prior: the EM iteration for counts.

    It is what `misfit="poisson"` runs when neither a penalty nor λ is given. A must have no negative entries.

    Parameters
    ----------
    iterations : int, optional
        k. By default the rule chooses it.

    References
    ----------
    Richardson, J. Opt. Soc. Am. 62 (1972). Lucy, Astron. J. 79 (1974).
    """

    parameter_name: ClassVar[str] = "iterations"
    iterations: Any = None

    def __post_init__(self) -> None:
        if self.iterations is not None:
            as_count(self.iterations, "iterations")

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        raise TypeError("Richardson–Lucy is not linear in the data, so it is not a function of s")

    @property
    def qualification(self) -> Any:
        return math.inf

"""What every parameter-choice rule is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from spectral_ip.filters.index import Smoothness
from spectral_ip.linalg.arrays import Array, as_positive, widen_fields
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.rules.search import Criterion, Objective, first_crossing, minimize

_ROUNDING = 1e-10
"""The share of exact data that rounding may leave unfitted. It allows for five digits to cancel in Ax."""


class Tuning(NamedTuple):
    """How a rule's λ follows the noise: like δ^(2/(2ν + 1)), for the smoothness ν that it acts on.

    Attributes
    ----------
    lag : float or None
        ν is the solution's own as far as the filter can use it in the norm ‖(A*A)^lag·x‖, which the rule watches. None
        is the norm in which the error is measured, as for the oracle.
    limit : float
        The greatest ν.
    told : pair, optional
        The smoothness and the radius that the rule assumes, whatever the solution is.
    """

    lag: float | None = None
    limit: float = np.inf
    told: tuple[Smoothness, float] | None = None


class Rule(ABC):
    """A way to choose a filter's parameter.

    A subclass writes `criterion`, which is then minimised, or with `crossing` followed until it falls to 0. Any other
    rule overrides `choose`.
    """

    needs: ClassVar[frozenset[str]] = frozenset()
    """What it reads beyond the residual, the norm and `dof`: "factors", "solutions", "vectors" or "leverages"."""
    linear: ClassVar[bool] = False
    """Whether it reads the data only through sums such as `c.misfit`. Batches are then searched faster."""
    crossing: ClassVar[bool] = False
    """Whether it takes the first solution whose criterion is at most 0, or is True, in place of the minimum."""
    lag: ClassVar[float | None] = None
    """For the theory of its rates: ½ if it watches the residual, 0 if the solution, and None to rank as the oracle."""

    @property
    def tuning(self) -> Tuning | None:
        """How its λ follows the noise, or None if it does not."""
        return Tuning(self.lag)

    @property
    def name(self) -> str:
        """The name in messages, tables and plots."""
        return type(self).__name__

    @abstractmethod
    def criterion(self, c: Candidates) -> Array:
        """Return one value for each candidate and right-hand side."""

    def choose(self, family: Family) -> Choice:
        """Return a position in the family for each right-hand side."""
        if not self.crossing:
            return minimize(self.objective(family))

        def no_root(column: int, values: Array) -> str:
            return f"{self.name} never stops: its criterion stays above 0, or False, at every parameter"

        return first_crossing(self.objective(family), np.array(0.0), no_root)

    def objective(self, family: Family) -> Objective:
        """Return the criterion as a function of the position."""
        return Objective(self.name, self._checked_criterion, family, self.linear)

    def _checked_criterion(self, c: Candidates) -> Array:
        values = np.asarray(self.criterion(c))
        shape = len(c.p), c.spectrum.data.shape[1]
        if values.dtype.kind not in "fiub" or values.shape not in (shape, (shape[0], 1)):
            raise TypeError(
                f"the rule {self.name} must return one real number for each candidate, shaped like c.residual_norm: "
                f"{shape}, not {values.dtype} of shape {values.shape}"
            )
        return np.where(values, -1.0, 1.0) if self.crossing and values.dtype.kind == "b" else values

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"


@dataclass(frozen=True)
class FunctionRule(Rule):
    """Minimise a plain function of the candidates."""

    function: Criterion

    @property
    def name(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return "custom" if name == "<lambda>" else str(name)

    def criterion(self, c: Candidates) -> Array:
        return self.function(c)


class FirstCrossing(FunctionRule):
    """Take the most regularised solution at which a function of the candidates is at most 0, or is True.

    Parameters
    ----------
    function : callable
        It gets the `Candidates`, and returns one number or truth value for each.

    Examples
    --------
    >>> import spectral_ip as sip
    >>> discrepancy = sip.FirstCrossing(lambda c: c.residual_norm <= 1.1 * c.delta)
    """

    crossing: ClassVar[bool] = True


@dataclass(frozen=True)
class NoiseAwareRule(Rule):
    """A rule that needs δ, the norm of the noise in the data space's norm. By default it comes from `noise=`.

    Parameters
    ----------
    delta : float, optional
        The norm of the noise, in the data space's norm. By default it comes from `solve`'s `noise`.
    """

    delta: float | None = None

    def __post_init__(self) -> None:
        widen_fields(self)
        if self.delta is not None:
            as_positive(self.delta, "delta", zero=True)

    @property
    def tuning(self) -> Tuning | None:
        return super().tuning if self.delta is None else None

    def noise_norm(self, spectrum: Spectrum) -> float:
        """Return δ."""
        if self.delta is not None:
            return self.delta
        if spectrum.noise is None:
            raise ValueError(f"{self.name} needs the noise level: pass noise=σ, or its norm as {self.name}(delta=δ)")
        return float(spectrum.noise * np.sqrt(spectrum.m + spectrum.free))

    def variance(self, spectrum: Spectrum) -> Array:
        """Return the noise's variance along a unit vector, over each right-hand side's scale²."""
        variance: Array = (self.noise_norm(spectrum) / spectrum.scale) ** 2 / (spectrum.m + spectrum.free)
        return variance

    def down_to_noise(self, family: Family, tau: float) -> Choice:
        """Return the first position at which the criterion, a kind of residual, falls to τδ."""
        target = tau * self.noise_norm(family.spectrum)

        def no_root(column: int, residuals: Array) -> str:
            return (
                f"no solution fits the data to τδ = {target:.2e}: the least residual is {residuals.min():.2e}, "
                f"larger by {residuals.min() - target:.1e}. The noise is larger than stated or the model misses part "
                "of the data; raise δ or τ, or use the default rule"
            )

        objective = self.objective(family)
        choice = first_crossing(objective, np.array(target), no_root, is_residual=target > 0)
        if target > 0 or not choice.failures:
            return choice
        least = np.array([np.inf if curve is None else curve.values.min() for curve in choice.curves])
        rounding = least <= _ROUNDING * family.spectrum.scale * np.sqrt(1 + family.spectrum.removed)
        return first_crossing(objective, np.where(rounding, least.clip(0), 0), no_root)

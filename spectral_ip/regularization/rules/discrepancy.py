"""Morozov's discrepancy principle, and its dual, Ivanov's bound on the norm."""

from dataclasses import dataclass
from typing import ClassVar

from spectral_ip.linalg.arrays import Array, as_positive, widen_fields
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules.base import NoiseAwareRule, Rule, Tuning
from spectral_ip.regularization.rules.search import last_within


@dataclass(frozen=True)
class Discrepancy(NoiseAwareRule):
    """Take the most regularised solution with ‖Ax − y‖ ≤ τδ.

    With δ = 0 that is the least-squares solution, provided that its residual is only rounding error.

    Parameters
    ----------
    delta : float, optional
        The norm of the noise, in the data space's norm. By default it comes from `solve`'s `noise`.
    tau : float
        A safety factor.
    operator_error : float
        A bound h on the operator's own error, ‖A − A_true‖. The test is then ‖Ax − y‖ ≤ τ(δ + h‖x‖).

    Raises
    ------
    ParameterChoiceError
        In a solve, if no solution fits the data that well.

    References
    ----------
    Morozov (1966).

    Examples
    --------
    >>> import spectral_ip as sip
    >>> solution = sip.solve([[1.0, 0], [0, 0.1]], [1.0, 1.0], rule=sip.Discrepancy(delta=0.25))
    >>> round(solution.residual_norm, 6)
    0.25
    """

    linear: ClassVar[bool] = True
    lag: ClassVar[float | None] = 0.5
    tau: float = 1.0
    operator_error: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        as_positive(self.tau, "tau")
        as_positive(self.operator_error, "operator_error", zero=True)

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({"solutions"} if self.operator_error else ())

    def criterion(self, c: Candidates) -> Array:
        if self.operator_error:
            return c.residual_norm - self.tau * self.operator_error * c.unknown_norm
        return c.residual_norm

    def choose(self, family: Family) -> Choice:
        return self.down_to_noise(family, self.tau)


@dataclass(frozen=True)
class Ivanov(Rule):
    """Take the last solution before ‖L(x − x₀)‖ first passes the radius.

    With Tikhonov's filter this minimises ‖Ax − y‖ over that ball; if the least-squares solution lies inside, λ = 0.

    The first iterates of an accelerated method overshoot in norm, so the rule often stops those early.

    Parameters
    ----------
    radius : float
        The bound on the norm, which is ‖x‖ without a penalty or a prior.

    References
    ----------
    Ivanov (1962).
    """

    linear: ClassVar[bool] = True
    radius: float

    def __post_init__(self) -> None:
        widen_fields(self)
        as_positive(self.radius, "radius")

    @property
    def tuning(self) -> Tuning | None:
        # The noise moves ‖x‖ by δ, which hides any bias below √δ.
        return Tuning(lag=0.5, limit=0.5)

    def criterion(self, c: Candidates) -> Array:
        return c.solution_norm

    def choose(self, family: Family) -> Choice:
        return last_within(self.objective(family), self.radius)

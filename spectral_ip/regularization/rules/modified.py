"""Rules on a modified residual, which keep the rate that the discrepancy principle loses at saturation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spectral_ip.linalg.arrays import Array, as_positive
from spectral_ip.regularization.errors import ParameterChoiceError
from spectral_ip.regularization.families.base import ORIGIN, Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules.base import NoiseAwareRule, Rule
from spectral_ip.regularization.rules.search import minimize

_STEP = 1e-4
"""The relative change of the position from which a derivative in λ is taken."""


def _modified_misfit(c: Candidates) -> Array:
    """Return ⟨y, |r|^(2 + 1/q)·y⟩/scale², for the qualification q."""
    power = 2 + 1 / c.family.qualification
    misfit: Array = c.misfit if power == 2 else c.moment(lambda q: np.abs(q.r) ** power) + c.spectrum.outside
    return misfit


def _assured(before: Candidates, after: Candidates) -> Array:
    """Return the greatest δ for which the solutions `after` are sure to be nearer the truth than those `before`."""
    family, spectrum = before.family, before.spectrum
    # Whichever of f and r is small has the digits for their change.
    z = np.where(after.f < 0.5, after.f - before.f, before.r - after.r) / spectrum.s
    beyond = family.gain_at(ORIGIN, after.p) - family.gain_at(ORIGIN, before.p)
    unit = np.maximum(np.abs(z).max(axis=-1), np.abs(beyond)).clip(1e-300)
    z, beyond = z / unit[..., None], beyond / unit
    along = before.integrate(z * (before.r + after.r) / 2) + beyond * spectrum.outside
    length = np.sqrt(before.integrate(z**2) + beyond**2 * spectrum.outside)
    # Where nothing changes any more, only the residual can tell whether the noise level has been reached.
    return np.where(length > 0, along / length.clip(1e-300) * spectrum.scale, before.residual_norm)


@dataclass(frozen=True)
class _ToNoiseLevel(NoiseAwareRule):
    """Takes the first solution whose criterion, a norm in the data space, falls to τδ."""

    needs: ClassVar[frozenset[str]] = frozenset({"factors"})
    lag: ClassVar[float | None] = 0.0
    tau: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        as_positive(self.tau, "tau")

    def choose(self, family: Family) -> Choice:
        return self.down_to_noise(family, self.tau)


@dataclass(frozen=True)
class RausGfrerer(_ToNoiseLevel):
    """Take the most regularised solution with ⟨y, |r|^(2 + 1/q)·y⟩ ≤ (τδ)², for a filter of qualification q.

    This is the modified discrepancy principle of Raus (1984) and Gfrerer (1987). For Tikhonov's filter it reads
    λ³⟨y, (AA* + λ)⁻³y⟩ = (τδ)², and attains δ^(2/3) where the plain principle stops at δ^(1/2). For q = ∞ it is the
    plain principle. If a filter states no `qualification`, it is read from the filter's values.

    Parameters
    ----------
    delta : float, optional
        The norm of the noise, in the data space's norm. By default it comes from `solve`'s `noise`.
    tau : float
        A safety factor.

    Raises
    ------
    ParameterChoiceError
        In a solve, if no solution fits the data that well.
    """

    linear: ClassVar[bool] = True

    def criterion(self, c: Candidates) -> Array:
        norms: Array = np.sqrt(_modified_misfit(c)) * c.spectrum.scale
        return norms


@dataclass(frozen=True)
class MonotoneError(_ToNoiseLevel):
    """Go on for as long as the error is sure to fall: stop once ⟨ρ + ρ′, z⟩/(2‖z‖) ≤ τδ.

    Here x′ = x + A*z is the next solution, and ρ and ρ′ are the residuals of the two. If the noise is at most δ, each
    solution up to the one chosen is nearer the truth than the one before. For Tikhonov's filter the test is
    ⟨y, r³y⟩/‖r²y‖ = τδ. The rule is that of Tautenhahn and Hämarik (1999).

    An accelerated iteration overshoots, so that a single step may lose ground. It also goes on while x₂ₖ is sure to be
    better than xₖ.

    Parameters
    ----------
    delta : float, optional
        The norm of the noise, in the data space's norm. By default it comes from `solve`'s `noise`.
    tau : float
        A safety factor.

    Raises
    ------
    ParameterChoiceError
        If g is unbounded at 0, so that z has no norm.
    """

    def criterion(self, c: Candidates) -> Array:
        family = c.family
        if not family.discrete:
            p = c.p.clip(1e-30, 1e60)
            return _assured(family.at(p * (1 - _STEP)), family.at(p * (1 + _STEP)))
        following = np.maximum(c.p + 1, c.p * (1 + _STEP**2))
        margins = _assured(c, family.at(np.minimum(following, family.last())))
        if not family.linear or not (overshoots := (c.r < -1e-9).any(axis=-1)).any():
            return margins
        later = _assured(c, family.at(np.minimum(2 * c.p, family.last())))
        return np.where(overshoots, np.maximum(margins, later), margins)

    def choose(self, family: Family) -> Choice:
        if not family.bounded:
            raise ParameterChoiceError(
                f"{self.name} needs a filter whose g is bounded at 0, and that of {type(family.filter).__name__} is "
                "not; use raus_gfrerer or lepskii"
            )
        return super().choose(family)


@dataclass(frozen=True)
class HankeRaus(Rule):
    """Minimise √(⟨y, |r|^(2 + 1/q)·y⟩/λ), for a filter of qualification q: an estimate of the error that needs no δ.

    λ is the equivalent one, 1/sup g. For Tikhonov's filter the estimate is λ·⟨y, (AA* + λ)⁻³y⟩^½, and for Landweber's
    √k·‖Ax − y‖. It vanishes beyond the ends of the spectrum, so the search stays within it. The rule is that of Hanke
    and Raus (1996).

    Raises
    ------
    ParameterChoiceError
        In a solve, if the criterion is flat.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"factors"})

    def criterion(self, c: Candidates) -> Array:
        estimates = np.sqrt(_modified_misfit(c) * c.family.greatest_gain(c.p)) * (c.spectrum.scale / c.spectrum.norm)
        return np.where(c.exhausted, np.inf, estimates)

    def choose(self, family: Family) -> Choice:
        return minimize(self.objective(family), beyond=False)

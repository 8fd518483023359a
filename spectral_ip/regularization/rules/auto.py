"""The default rule: the least expected logarithm of the error, under a model fitted to the data."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.posterior import risk_of
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.search import Choice, Objective, first_crossing, minimize
from spectral_ip.spaces import CoordinateSpace

_WELL_CONDITIONED = 10.0
_NEGLIGIBLE_FILTERING = 1e-3
_SIGNIFICANCE = 1e-3
_MOST_REGRESSORS = 500
_BADLY_SCALED = 100.0


@dataclass(frozen=True)
class Auto(Rule):
    """Minimise the posterior mean of log ‖x − x_true‖². It needs no noise level and always answers.

    The coefficients βᵢ = ⟨y, uᵢ⟩ are modelled as white noise of unknown level plus a part whose variance drifts down
    the spectrum. That part starts as signal, and may turn into coloured noise or model error. The logarithm keeps one
    unlikely reading of the data, with a huge error, from deciding.

    The answer is the plain least-squares solution where the data show no noise worth filtering, where a system with
    condition number up to 10 fits them exactly, and where only the units of its columns make a regression look ill
    posed.
    """

    def criterion(self, c: Candidates) -> Array:
        return risk_of(c.spectrum)(c)

    def choose(self, family: Family) -> Choice:
        spectrum = family.spectrum
        k = spectrum.data.shape[1]
        if spectrum.missing < 0.5 and spectrum.s.min() * _WELL_CONDITIONED**2 >= 1:
            exact = self._unfiltered(family)
            if not exact.failures:
                return Choice(exact.p, [None] * k)
        risk = risk_of(spectrum)
        choice = minimize(Objective(self.name, risk, family), textbook=False, density=3, tolerance=0.1)
        removed = np.abs(family.residuals(choice.p[None])[0]).max(axis=1)
        plain = (removed < _NEGLIGIBLE_FILTERING) | _is_regression(family, risk.kept)
        if (plain & (removed > 0)).any():
            exact = self._unfiltered(family)
            plain[list(exact.failures)] = False
            choice.p[plain] = exact.p[plain]
        return choice

    def _unfiltered(self, family: Family) -> Choice:
        """Return the first position that gives the least-squares solution."""
        k = family.spectrum.data.shape[1]
        if not family.discrete:
            return Choice(np.full(k, np.inf), [None] * k)
        return first_crossing(Objective(self.name, _share_left_out, family), np.array(1e-20), lambda j, v: "")


def _share_left_out(c: Candidates) -> Array:
    share: Array = c.integrate(c.r**2 / c.spectrum.s) / ((1 / c.spectrum.s) @ c.spectrum.data)
    return share


def _is_regression(family: Family, kept: Array) -> Array:
    """Return the right-hand sides whose weakest directions are significant, if the columns' units made them weak.

    Small singular values then say nothing of the size of the solution, and the F test against the residual decides.
    """
    spectrum = family.spectrum
    weak = (kept.T < 0.5) | (spectrum.s == spectrum.s.min())[:, None]
    count, real_parts = (spectrum.trace @ weak).clip(1), 1 + spectrum.is_complex
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = (spectrum.data * weak).sum(axis=0) / count / (spectrum.outside / spectrum.missing)
    significant: Array = (ratio > 5) & (fdtrc(real_parts * count, real_parts * spectrum.missing, ratio) < _SIGNIFICANCE)
    return significant & (significant.any() and _is_badly_scaled(family))


def _is_badly_scaled(family: Family) -> bool:
    """Return whether the columns are independent, and their sizes account for much of the condition number."""
    if not hasattr(family, "expansion"):
        return False
    system, domain = family.expansion.system, family.expansion.form.operator.domain
    n = len(system.sigma)
    if not isinstance(domain, CoordinateSpace) or n != domain.dim or n > _MOST_REGRESSORS:
        return False
    square = domain.factor(system.right.matmat(np.diag(system.sigma / family.spectrum.norm))).T
    sizes = column_norms(square)
    if sizes.max() < _BADLY_SCALED * sizes.min():
        return False
    return bool(np.linalg.cond(square / sizes) < (system.sigma.max() / system.sigma.min()) ** 0.7)

"""The default rule: the least expected logarithm of the error, under a model fitted to the data."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.posterior import is_differential, is_not_noise, is_regression, risk_of
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.search import Choice, Objective, first_crossing, minimize

_WELL_CONDITIONED = 10.0
_NEGLIGIBLE_FILTERING = 1e-3


@dataclass(frozen=True)
class Auto(Rule):
    """Minimise the posterior mean of log ‖x − x_true‖². It needs no noise level and always answers.

    The coefficients βᵢ = ⟨y, uᵢ⟩ are modelled as white noise of unknown level plus a part whose variance drifts down
    the spectrum. That part starts as signal, and may turn into coloured noise or model error. The logarithm keeps one
    unlikely reading of the data, with a huge error, from deciding.

    The answer is the plain least-squares solution where the data show no noise worth filtering, where a system with
    condition number up to 10 fits them exactly, where only the units of its columns make a regression look ill posed,
    for a differential equation, and where filtering would discard data that are plainly not noise.
    """

    def criterion(self, c: Candidates) -> Array:
        return risk_of(c.spectrum)(c)

    def choose(self, family: Family) -> Choice:
        spectrum = family.spectrum
        k = spectrum.data.shape[1]
        if (spectrum.missing < 0.5 and spectrum.s.min() * _WELL_CONDITIONED**2 >= 1) or is_differential(family):
            exact = self._unfiltered(family)
            if not exact.failures:
                return Choice(exact.p, [None] * k)
        risk = risk_of(spectrum)
        choice = minimize(Objective(self.name, risk, family), textbook=False, density=3, tolerance=0.1)
        chosen = Candidates(family, choice.p[None])
        removed = np.abs(chosen.r[0]).max(axis=1)
        plain = removed < _NEGLIGIBLE_FILTERING
        plain |= is_regression(family, risk.kept) | is_not_noise(spectrum, chosen.misfit[0])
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

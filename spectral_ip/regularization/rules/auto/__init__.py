"""The default rule: the least expected logarithm of the error, over hypotheses weighed by their evidence."""

from dataclasses import dataclass, replace
from typing import ClassVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.families.solved import SolvedFamily
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.rules.auto.hypotheses import Constants
from spectral_ip.regularization.rules.auto.risk import Risk
from spectral_ip.regularization.rules.auto.solved import SolvedConstants, choose_among_solves, searched_spectrum
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.rules.search import Objective, first_crossing, minimize

_RISKS: WeakKeyDictionary[Spectrum, dict["Auto", Risk]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Auto(Rule):
    """Minimise the posterior mean of log ‖x − x_true‖². It needs no noise level.

    A table of hypotheses gives the variances of signal and noise along every singular vector: smooth or rough
    solutions, chosen right-hand sides, white or coloured noise, model error, exact data. Each is weighed by how well it
    explains the data. The logarithm keeps one unlikely reading, with a huge error, from deciding. Where filtering
    would gain next to nothing, the answer is the plain least-squares solution.

    Parameters
    ----------
    use_noise : bool
        Whether to believe the level of `noise=` or `covariance=`. If not, they only weight the data.
    """

    constants: ClassVar[Constants] = Constants()
    solved_constants: ClassVar[SolvedConstants] = SolvedConstants()
    use_noise: bool = True

    def criterion(self, c: Candidates) -> Array:
        return self._risk(c.spectrum)(c)

    def choose(self, family: Family) -> Choice:
        if "factors" not in family.offers:
            solved = cast(SolvedFamily, family)
            if solved.is_idle():
                return Choice(np.zeros(1), [None])
            colour = self._risk(searched_spectrum(solved.guide)).colour
            return choose_among_solves(self.name, solved, colour, self.use_noise, self.solved_constants)
        risk = self._risk(family.spectrum)
        objective = Objective(self.name, risk, family)
        choice = minimize(objective, textbook=False, density=2, tolerance=5)
        values = [curve.values for curve in choice.curves if curve]
        idle = np.array([curve[-1] - curve.min() for curve in values]) < self.constants.idle
        if idle.any() and not family.stepped:
            plain = self._unfiltered(family)
            idle &= np.diff(objective(np.array([choice.p, plain.p])), axis=0)[0] < self.constants.idle
            idle[list(plain.failures)] = False
            choice.p[idle] = plain.p[idle]
        return replace(choice, tentative=risk.divided)

    def _risk(self, spectrum: Spectrum) -> Risk:
        """Return the spectrum's risk, which all filters share for as long as the spectrum lives."""
        known = _RISKS.setdefault(spectrum, {})
        if self not in known:
            known[self] = Risk(spectrum, spectrum.noise if self.use_noise else None, self.constants)
        return known[self]

    def _unfiltered(self, family: Family) -> Choice:
        """Return the first position that gives the least-squares solution."""
        k = family.count
        if not family.discrete:
            return Choice(np.full(k, np.inf), [None] * k)
        return first_crossing(Objective(self.name, _share_left_out, family), np.array(1e-20), lambda j, v: "")


def _share_left_out(c: Candidates) -> Array:
    share: Array = c.integrate(c.r**2 / c.spectrum.s) / ((1 / c.spectrum.s) @ c.spectrum.data)
    return share

"""Rules for data that stand for a known number of observations."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from spectral_ip.filters import IterativeFilter
from spectral_ip.learning.fitting.copies import Distinct
from spectral_ip.learning.fitting.criterion import FAINTEST, Measures, cross_validation, is_misled, pooled, steadied
from spectral_ip.learning.fitting.sample import Sample
from spectral_ip.learning.morozov import Morozov, gain
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.families.kinds import bind
from spectral_ip.regularization.rules import LeaveOneOut, Rule
from spectral_ip.regularization.rules.loo import Leverages
from spectral_ip.regularization.rules.search import Criterion, Objective, first_crossing, minimize

EVEN = 0.8
"""The evenness of the weights from which every leverage may be replaced by their mean, as GCV does."""


@dataclass(frozen=True, eq=False)
class Default(Rule):
    """The estimators' default rule; see `criterion.py`.

    Attributes
    ----------
    examples : Distinct or Sample
        The examples that the data are, or a sample of those whose sums they are.
    shared : bool
        Whether the outputs are scores of classes, with one parameter.
    leave_out : bool
        Whether the test error is estimated by leaving examples out, and not by GCV.
    checked : bool
        Whether it is so for those outputs at least whose choice by GCV has a much larger leave-one-out error.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"leverages"})

    examples: Distinct | Sample = field(repr=False)
    shared: bool = False
    leave_out: bool = False
    checked: bool = False

    def error(self, family: Family) -> Criterion:
        """Return the estimate of the test error, in units of ‖y‖²."""
        if self.leave_out and isinstance(self.examples, Distinct):
            return Leverages(family.vectors, _parts_left_out(self.examples))
        spectrum, count = family.spectrum, self.examples.observations.effective
        beyond = count - spectrum.free - spectrum.trace.sum() - spectrum.missing
        return lambda c: cross_validation(c.misfit, c.residual_dof + beyond, count)

    def steady(self, errors: Array, c: Candidates) -> Array:
        """Return the criterion from those errors. A filter's likelihood is that of Tikhonov's with λ = 1/sup g."""
        spectrum = c.family.spectrum
        measures = Measures(spectrum.s, spectrum.trace, spectrum.data, spectrum.outside)
        values = steadied(errors, *measures.likelihood(gain(c)), self.examples.observations, spectrum.free)
        return pooled(values, sizes(c.family)) if self.shared else values

    def bound(self, family: Family) -> Criterion:
        """Return the criterion for one family."""
        error = self.error(family)
        return lambda c: self.steady(error(c), c)

    def criterion(self, c: Candidates) -> Array:
        return self.bound(c.family)(c)

    def choose(self, family: Family) -> Choice:
        choice = self._least(family)
        if self.leave_out or not self.checked:
            return choice
        exact, chosen = replace(self, leave_out=True), family.at(choice.p[None])
        with np.errstate(all="ignore"):
            left_out, estimate = (rule.error(family)(chosen)[0] for rule in (exact, self))
            misled = is_misled(left_out, estimate, sizes(family), self.shared)
        if not misled.any():
            return choice
        return Choice(np.where(misled, exact._least(family).p, choice.p), choice.curves)

    def _least(self, family: Family) -> Choice:
        choice = minimize(Objective(self.name, self.bound(family), family), textbook=False)
        if self.shared and len(family.spectrum.s):
            choice = Choice(choice.p.clip(1 if family.discrete else FAINTEST), choice.curves)
        if family.discrete and not isinstance(family.filter, IterativeFilter):
            return Choice(choice.p, choice.curves)
        # The minimum is flat, so rounding error moves it. On a fine grid it is the same in any order of summation.
        with np.errstate(divide="ignore"):
            p = 10 ** (np.round(100 * np.log10(choice.p)) / 100)
        return Choice(p.round() if family.discrete else p, choice.curves)


def _parts_left_out(examples: Distinct) -> Array:
    """Return into how many parts each example's leverage is cut when one observation is left out.

    Near copies leave together, which multiplies the leverage. That is only an approximation, so the few groups that
    chance makes are let be.
    """
    (block, counts), group = examples.independent, examples.group
    parts = counts[group] * examples.block.weights / block.weights[group]
    return np.asarray(parts if len(counts) < EVEN * len(group) else parts.clip(1))


@dataclass(frozen=True, eq=False)
class Counted(Rule):
    """A rule that was asked for by name, told how many observations the data stand for."""

    needs: ClassVar[frozenset[str]] = frozenset({"leverages"})

    rule: Rule
    examples: Distinct | Sample = field(repr=False)

    @property
    def name(self) -> str:
        return self.rule.name

    def criterion(self, c: Candidates) -> Array:
        return self.rule.criterion(c)

    def choose(self, family: Family) -> Choice:
        rule, spectrum, examples = self.rule, family.spectrum, self.examples
        if type(rule) is LeaveOneOut and isinstance(examples, Distinct):
            return minimize(Objective(self.name, Leverages(family.vectors, examples.copies), family))
        count = examples.observations.stated
        spectrum = replace(spectrum, missing=max(count - spectrum.free - spectrum.trace.sum(), 0))
        if isinstance(rule, Morozov) and rule.sigma:
            rule, spectrum = replace(rule, sigma=None), replace(spectrum, noise=rule.sigma / count**0.5)
        return rule.choose(bind(family.filter, replace(family.vectors, spectrum=spectrum)))


@dataclass(frozen=True)
class AtLam(Rule):
    """Stop an iteration where sup g reaches 1/λ, so that one λ means about the same for every filter."""

    lam: float

    def criterion(self, c: Candidates) -> Array:
        return -gain(c) * (self.lam / c.spectrum.norm / c.spectrum.norm)

    def choose(self, family: Family) -> Choice:
        choice = first_crossing(Objective(self.name, self.criterion, family), np.array(-1.0), lambda j, values: "")
        if choice.failures:
            choice.p[list(choice.failures)] = family.grid(1)[-1]
        return Choice(choice.p, [None] * len(choice.p))


def sizes(family: Family) -> Array:
    """Return the norm of each output, or 0 if no fit can reach any of it."""
    return np.asarray(family.spectrum.scale * (family.spectrum.data.sum(axis=0) > 0))

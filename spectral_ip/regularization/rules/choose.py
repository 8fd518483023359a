"""A rule applied to a family."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_ip.linalg.threads import serial_blas
from spectral_ip.regularization.families.base import Family, lacking
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules.base import Rule


def choose(rule: Rule, family: Family) -> Choice:
    """Return the rule's position for each right-hand side, or refuse if it needs what the family does not offer."""
    for need in sorted(rule.needs - family.offers):
        raise lacking(rule.name, need)
    live, some = family.live()
    if len(live) == family.count:
        return _searched(rule, family)
    # Data with nothing in the range have the same solution at every parameter.
    choice = Choice(np.zeros(family.count), [None] * family.count)
    if len(live):
        partial = _searched(rule, some)
        for i, j in enumerate(live):
            choice.p[j], choice.curves[j] = partial.p[i], partial.curves[i]
        choice.failures.update({live[i]: reason for i, reason in partial.failures.items()})
    return choice


def _searched(rule: Rule, family: Family) -> Choice:
    """Search a coarsened copy, where there is one and the rule needs no vectors."""
    coarse = family.coarsened(rule.linear) if rule.needs <= {"factors"} else None
    if coarse is None:
        return rule.choose(family)
    with serial_blas():
        choice = rule.choose(coarse.family)
    return replace(choice, p=coarse.positions(choice.p))


@dataclass(frozen=True)
class Chooser:
    """All that a route knows of a rule."""

    _rule: Rule

    def __call__(self, family: Family) -> Choice:
        return choose(self._rule, family)

    @property
    def name(self) -> str:
        return self._rule.name

    @property
    def needs(self) -> frozenset[str]:
        return self._rule.needs

"""A rule held back, so that the regularization weakens only by stages."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules import Rule

_BOLDNESS, _ONWARD = 30.0, 3.0
_FAR_BETTER, _AS_GOOD = 0.6, 1.05


class Held(Choice):
    """A choice that stopped at the limit, short of what was wanted."""


class Bold(Choice):
    """A choice beyond what was wanted, where the data are predicted far better."""


@dataclass(frozen=True)
class Restrained(Rule):
    """What a rule or a filter's own parameter asks for, but regularised at least like Tikhonov with λ = σ₁²/limit.

    Where the rule has no answer, the limit stands in. A rule may take the error of a linearisation for noise, and so
    keep the iteration where that error is large. If `bold`, the choice goes past the rule's when that cuts the GCV
    score by much, and past the σ₁²/λ that the step before has `reached`.
    """

    wanted: Rule | Filter
    limit: float
    bold: bool = False
    norm: float = np.inf
    reached: float = 0.0

    def limit_in(self, family: Family) -> float:
        """Return the limit. It was set for an operator of this `norm`, and a larger one does not push λ back up."""
        return self.limit * max(family.spectrum.norm / self.norm, 1) ** 2

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return self.wanted.needs if isinstance(self.wanted, Rule) else frozenset()

    @property
    def linear(self) -> bool:  # type: ignore[override]
        return isinstance(self.wanted, Rule) and self.wanted.linear

    @property
    def name(self) -> str:
        return self.wanted.name if isinstance(self.wanted, Rule) else "a given parameter"

    def criterion(self, c: Candidates) -> Array:
        raise NotImplementedError("a restrained choice is no minimum")

    def choose(self, family: Family) -> Choice:
        if isinstance(self.wanted, Rule):
            choice = self.wanted.choose(family)
        else:
            choice = Choice(np.array([family.position(self.wanted)]), [None])
        furthest = _position(family, self.limit_in(family))
        if choice.failures or choice.p[0] > furthest:
            return Held(np.array([furthest]), [None])
        if self.bold and (further := self._better_than(choice.p[0], family)) is not None:
            return (Held if further > furthest else Bold)(np.array([min(further, furthest)]), [None])
        return choice

    def _better_than(self, chosen: float, family: Family) -> float | None:
        """Return a position past the one chosen that predicts the data far better, if there is one."""
        leap = _BOLDNESS * max(gain(family, chosen), 1)
        gains = sorted(max(each, leap / _BOLDNESS) for each in (leap, self.reached, _ONWARD * self.reached))
        p = np.array([chosen, *(_position(family, each) for each in gains)])
        c = family.at(p[:, None])
        misfit, left = c.misfit[:, 0], c.residual_dof[:, 0]
        if left[0] <= 0:
            return None
        scores = np.where(left > left[0] / 2, misfit / np.maximum(left, left[0] / 2) ** 2, np.inf)
        best = int(np.argmax(scores <= _AS_GOOD * scores.min()))
        return float(p[best]) if scores[best] < _FAR_BETTER * scores[0] else None


def gain(family: Family, p: float) -> float:
    """Return σ₁²/λ, for the λ at which Tikhonov would amplify as much as the filter does at this position."""
    return float(_gains(family, np.array([p]))[0] if family.discrete else p)


def _position(family: Family, gain: float) -> float:
    if not family.depends_on_data:
        return family.position_of(gain)
    # CGLS has no scale of its own, so its steps are judged by what they amplify.
    steps = family.grid(1)[1:]
    return float(steps[np.logical_and.accumulate(_gains(family, steps) <= gain)].max(initial=0))


def _gains(family: Family, p: Array) -> Array:
    gains: Array = (family.at(p[:, None]).f / family.spectrum.s).max(axis=(1, 2), initial=0)
    return gains

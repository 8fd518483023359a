"""The default among solutions that each cost a solve, and have no filter factors."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.families.fit import Choice, Fit
from spectral_ip.regularization.families.solved import Solved, SolvedFamily
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.rules.search import Curve, Objective

_HOPELESS = 15.0
"""A search goes no further once the score is so much above the least."""
_FARTHEST, _LEVEL = 40, 3.0
_STILL, _WELL_CONDITIONED = 1e-4, 1e-4


@dataclass(frozen=True)
class SolvedConstants:
    """What `validation/convex_rule.py --fit` fits."""

    crowding: float = 0.55
    """The weight of −dof·log(1 − dof/m)."""
    many: float = 800.0
    """With more data than this, GCV is reliable and that charge stops growing."""
    scatter: float = 2.5
    """The weight of the logarithm of the noise in x."""
    trust: float = 4.5
    power: float = 4.0
    per_dof: float = 0.1
    """With a share h of x at its bounds, the score counts trust·hᵖᵒʷᵉʳ/(1 + per_dof·dof·(1 − h)) beside the guide."""


class Score:
    """m/2·log GCV, with charges for nearing interpolation and for the noise that reaches x.

    GCV judges the fitted data, and cannot tell apart solutions that differ in what the data hardly see. The charges
    favour the steadier one. `colour` gives the share of the noise's energy in the strongest share of the directions.
    A stated `noise` counts as m more data that are pure noise.
    """

    def __init__(self, family: SolvedFamily, colour: tuple[Array, Array], noise: float | None, c: SolvedConstants):
        self._family, self._colour, self._noise, self._c = family, colour, noise, c
        self._m = family.spectrum.m + family.spectrum.free
        self.trust = np.inf

    def __call__(self, c: Candidates) -> Array:
        return np.array([[self.at(p)] for p in c.p[:, 0]])

    def at(self, p: float) -> float:
        """Return the score of one position."""
        distance = np.log(p / self._family.ladder(0)) if self.trust < np.inf else 0.0
        return float(self._of(self._family.solved(p)) + np.log1p(distance**2) / self.trust)

    def _of(self, solved: Solved) -> float:
        m, c, (_, share, scatter, _) = self._m, self._c, solved.response
        if m * (1 - share) < 1 - 1e-6:
            return np.inf
        gap, followed = solved.gap / self._family.spectrum.scale[0] + 1e-14, float(np.interp(share, *self._colour))
        followed = min(followed, 1 - 1e-6)
        if self._noise is not None:
            stated = self._noise * np.sqrt(m) / self._family.spectrum.scale[0]
            m, gap, followed = 2 * m, np.hypot(gap, max(stated, gap / (1 - followed))), followed / 2
        crowding = -min(self._m, c.many) * share * np.log1p(-share)
        return float(m * np.log(gap / (1 - followed)) + c.crowding * crowding + c.scatter * np.log(scatter))


def searched_spectrum(guide: Fit) -> Spectrum:
    """Return the spectrum on which the guide's λ was chosen, perhaps a binned one. Its risk is already known."""
    curve = guide.choice.curves[0]
    return (curve._objective.family if isinstance(curve, Curve) else guide.family).spectrum


def choose_among_solves(
    name: str, family: SolvedFamily, colour: tuple[Array, Array], use_noise: bool, c: SolvedConstants
) -> Choice:
    """Return the position with the least `Score`.

    Bounds and equations leave the functional as it was, so there the guide's own choice counts too, and the more so
    the fewer entries are at a bound. Bounds that do not bind change nothing.
    """
    model, guide = family.data.model, family.guide
    counts = model.background is not None
    white = np.array([0, 1]), np.array([0, 1])
    score = Score(family, white if counts else colour, model.noise if use_noise and not counts else None, c)
    if model.sparse is None and not counts:
        held, dof, exact = family.held(float(family.ladder(0))), guide.chosen.dof.item(), guide.choice.p[0] == np.inf
        determined = dof > len(family.solved(float(family.ladder(0))).x) - 0.5
        # An iteration cannot reach λ = 0 unless the operator is well conditioned.
        reachable = family.solver.exact or family.spectrum.s.min() > _WELL_CONDITIONED
        if (reachable and (held == 0 or determined)) if exact else held == 0:
            return Choice(guide.choice.p.copy(), guide.choice.curves)
        if not exact:
            score.trust = c.trust * held**c.power / (1 + c.per_dof * dof * (1 - held))

    scores = _descend(family, score)
    grid, values = (np.array(column) for column in zip(*sorted(scores.items()), strict=True))
    # Where every solution interpolates, the data give no sign of noise.
    # An iteration is slow at a tiny λ, and its scores are rough, so it stays at the near end of a level stretch.
    level = values <= values.min() + (0 if family.solver.exact else _LEVEL)
    best = int(level.argmax()) if np.isfinite(values).any() else -1
    return Choice(grid[[best]], [Curve(Objective(name, score, family), grid, values, 0)])


def _descend(family: SolvedFamily, score: Score) -> dict[float, float]:
    """Return the scores on the ladder, each way from the guide until they are hopeless or x no longer moves."""
    start = float(family.ladder(0))
    scores, rungs = {start: score.at(start)}, {start: 0}
    for direction in (-1, 1):
        if scores[last := start] > min(scores.values()) + _HOPELESS:
            break
        for rung in range(direction, direction * (family.rungs if direction > 0 else _FARTHEST), direction):
            if (p := float(family.ladder(rung))) in scores:
                continue
            try:
                scores[p], rungs[p] = score.at(p), rung
            except ConvergenceError:
                break
            if scores[p] > min(scores.values()) + _HOPELESS or _is_end(family, last, p):
                break
            last = p
    if family.solver.exact and not family.discrete:
        best = rungs[min(scores, key=scores.__getitem__)]
        for half in (best - 0.5, best + 0.5):
            if min(rungs.values()) < half < max(rungs.values()):
                scores[float(family.ladder(half))] = score.at(float(family.ladder(half)))
    return scores


def _is_end(family: SolvedFamily, last: float, p: float) -> bool:
    """Return whether x is still because one term of the functional is spent, which a mere plateau does not show."""
    before, now = family.solved(last), family.solved(p)
    if family.discrete or np.abs(now.x - before.x).max() > _STILL * np.abs(now.x).max():
        return False
    power = 2 if family.data.model.sparse is None else 1
    penalty = float(family.parameters(np.array(p))) ** (1 / power) * now.solution_norm
    negligible = penalty ** (power / 2) <= 0.1 * now.residual_norm / np.sqrt(family.spectrum.m)
    return p < last or bool(negligible and now.solution_norm > 0 and now.response.dof > family.spectrum.free + 0.5)

"""The default among solutions that have no filter factors."""

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.families.solved import MOST_STEPS, STEP, SolvedFamily
from spectral_ip.regularization.rules.search import Curve, Objective

_MANY_DIRECTIONS = 20


class _TwicedGCV:
    """GCV of the fit to the data plus their residual. Plain GCV falls merely because the filter's bias does."""

    def __init__(self, family: SolvedFamily) -> None:
        self._family = family
        self.dof: dict[float, float] = {}

    def __call__(self, c: Candidates) -> Array:
        return np.array([[self._at(p)] for p in c.p[:, 0]])

    def _at(self, p: float) -> float:
        family, spectrum = self._family, self._family.spectrum
        solved, lam = family.solved(p), float(family.parameters(np.array(p)))
        fitted = family.data.model.form.weighted.matmat(solved.x[:, None])[:, 0]
        misfit = family.minimise.misfit(family.minimise(2 * family.y - fitted, lam, solved.x).x, family.y)
        self.dof[p] = solved.count_dof(2)
        left = spectrum.m + spectrum.free - self.dof[p]
        return float((misfit / spectrum.scale[0] / left) ** 2) if left > 1e-100 else np.inf


def choose_among_solves(name: str, family: SolvedFamily) -> Choice:
    """Keep the relaxed problem's λ, unless GCV with the active set is significantly lower at a smaller one.

    GCV's own minimum is often far too rough. The largest λ whose score is within noise of the least is taken.
    """
    if (start := family.relaxed.choice.p[0]) == np.inf:
        return Choice(np.array([np.inf]), [None])
    criterion = _TwicedGCV(family)
    gcv, grid, values = (
        Objective(name, criterion, family),
        max(start, 1e-3) * STEP ** np.arange(MOST_STEPS),
        np.empty(0),
    )
    for i, p in enumerate(grid):
        values = np.append(values, gcv(np.array([[p]])).clip(1e-300, 1e300))
        scores, margin = family.spectrum.m * np.log(values), 1 + 0.1 * criterion.dof[p]
        # A step that frees few directions may have fallen in a gap of the spectrum, so it takes two of those.
        flat = 1 if i and criterion.dof[p] - criterion.dof[grid[i - 1]] > _MANY_DIRECTIONS else 2
        if i >= flat and scores[-flat - 1] - scores[-flat:].min() < margin / 8:
            break
    best = int(np.argmax(scores <= scores.min() + margin))
    return Choice(grid[[best]], [Curve(gcv, grid[: len(values)], values, 0)])

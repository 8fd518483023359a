"""The L-curve."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.rules.corner import prune, turning
from spectral_ip.regularization.rules.search import Finding, Objective, minimize, search

_NO_CORNER = (
    "the L-curve has no corner: it never bends towards the origin, as happens when the problem is well conditioned; "
    "use the default rule, or give the parameter"
)
_STEP = 0.02
_FIRST = np.array([1, -8, 0, 8, -1]) / (12 * _STEP)
_SECOND = np.array([-1, 16, -30, 16, -1]) / (12 * _STEP**2)


@dataclass(frozen=True)
class LCurve(Rule):
    """Take the corner of (log ‖Ax − y‖, log ‖L(x − x₀)‖), for λ within the spectrum.

    With a real parameter that is the point of greatest curvature, and the curve holds minus the curvature. With ranks
    and iterations it is found by adaptive pruning, and the curve holds the sine of the turn at each point.

    Raises
    ------
    ParameterChoiceError
        In a solve, if the curve has no corner, as for a well-conditioned problem.

    References
    ----------
    Hansen and O'Leary (1993); for the pruning, Hansen, Jensen and Rodriguez (2007).
    """

    linear: ClassVar[bool] = True

    def criterion(self, c: Candidates) -> Array:
        s, (slope, bend) = c.spectrum.s, _derivatives(c)
        square = slope * slope
        # The first two derivatives in log p of log ‖Ax − y‖ and of log ‖x‖.
        dx, dy = -c.integrate(c.r * slope) / c.misfit, c.integrate(c.f * slope / s) / c.size
        ddx = c.integrate(square - c.r * bend) / c.misfit - 2 * dx * dx
        ddy = c.integrate((square + c.f * bend) / s) / c.size - 2 * dy * dy
        speed = np.hypot(dx, dy)
        values: Array = (dx / speed * ddy - dy / speed * ddx) / speed**2
        return values

    def choose(self, family: Family) -> Choice:
        if family.discrete or family.costly:
            return self._by_pruning(family)
        choice = minimize(self.objective(family), beyond=False)
        for j, curve in enumerate(choice.curves):
            if curve is None or j in choice.failures or not curve.values.min() < 0:
                choice.failures[j] = _NO_CORNER
        return choice

    def _by_pruning(self, family: Family) -> Choice:
        misfit, size = Objective(self.name, _misfit, family, True), Objective(self.name, _size, family, True)

        def look(grid: Array, trusted: float) -> Finding:
            inside = family.textbook(grid)
            grid = grid[inside] if inside.any() else grid
            with np.errstate(divide="ignore"):
                x, y = np.log(misfit(grid[:, None])) / 2, np.log(size(grid[:, None])) / 2
            corners = prune(x, y)
            p = grid[corners.best]
            failures = dict.fromkeys(np.flatnonzero(~corners.convex).tolist(), _NO_CORNER)
            optima = grid[np.vstack([corners.best, corners.candidates])]
            return Finding(grid, turning(x, y), p, corners.steep & (p <= trusted), failures, optima)

        return search(misfit, look)


def _misfit(c: Candidates) -> Array:
    return np.where(c.exhausted, 0, c.misfit)


def _size(c: Candidates) -> Array:
    return c.size


def _derivatives(c: Candidates) -> tuple[Array, Array]:
    """Return the first two derivatives of the filter factors in log p."""
    if (exact := c.family.filter.log_derivatives(c.p[..., None] * c.spectrum.s, c.f, c.r)) is not None:
        return exact
    # Of f and f − 1 = −r, the smaller has the more accurate differences.
    near = [c.family.at(c.p * np.exp(i * _STEP)) for i in range(-2, 3)]
    values = np.array([np.where(c.f < 0.5, other.f, -other.r) for other in near])
    return np.tensordot(_FIRST, values, 1), np.tensordot(_SECOND, values, 1)

"""Adaptive quadrature of many integrands k(sᵢ, ·) at once: each is split into panels on which it is smooth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.polynomials import barycentric_matrix, gauss_legendre

DEGREE = 24
"""On a panel, the integrand is a polynomial of lower degree than this, to rounding."""

_CHECKS = np.array([-1 + 1e-12, -0.93, -0.41, 0.0, 0.57, 0.97, 1 - 1e-12])
_GOAL, _ACCEPTABLE = 1e-14, 1e-6
_MOST_LEVELS, _MOST_PANELS = 250, 1000


class UnsettledIntegral(ValueError):
    """An integral that bisection could not settle, near the point `t`."""

    t: float


@dataclass(frozen=True)
class Panels:
    """Intervals [start, stop], each of the integrand of one `row`, whose point is `s`.

    Where `alpha` is not 0, the panel ends at s and the integrand is smooth after multiplying by |s − t|^alpha.
    """

    row: Array
    s: Array
    start: Array
    stop: Array
    alpha: Array

    def __getitem__(self, which: Array) -> "Panels":
        return Panels(*(field[which] for field in vars(self).values()))

    def points(self, fractions: Array) -> Array:
        """Return the points this far along each panel, from the end nearer s, and never on an end."""
        start, stop = self.start[:, None], self.stop[:, None]
        t = np.where(start >= self.s[:, None], start + (stop - start) * fractions, stop - (stop - start) * fractions)
        inside: Array = t.clip(np.nextafter(start, stop), np.nextafter(stop, start))
        return inside

    def rule(self, count: int) -> tuple[Array, Array]:
        """Return Gauss–Legendre nodes and weights for each panel; Gauss–Jacobi ones on a singular panel."""
        alpha = self.alpha[:, None]
        plain, singular = _unit_rule(count, 0.0), _unit_rule(count, float(alpha.max(initial=0)))
        fractions, weights = np.where(alpha > 0, singular[:, None], plain[:, None])
        t = self.points(fractions)
        return t, weights * (self.stop - self.start)[:, None] / self.singular_factor(t)

    def singular_factor(self, t: Array) -> Array | float:
        """Return (|s − t|/length)^(−alpha). The distance is taken after rounding, to cancel the one the kernel sees."""
        if not self.alpha.any():
            return 1.0
        factor: Array = (np.abs(t - self.s[:, None]) / (self.stop - self.start)[:, None]) ** -self.alpha[:, None]
        return factor


def smooth_panels(k: Callable[[Array, Array], Array], s: Array, cuts: Array, alpha: float, holes: Array) -> Panels:
    """Bisect between each row's sorted `cuts`, which include s, until k(s, ·) is smooth or negligible on every panel.

    Panels on which it vanishes are left out, and so are those from each `holes[0]` to its `holes[1]`.

    This finds kinks, jumps, narrow peaks and mild singularities by itself, and refuses to return under six digits.
    """

    def between(row: Array, start: Array, stop: Array) -> Panels:
        wide = stop - start > 4 * np.spacing(np.maximum(np.abs(start), np.abs(stop)))
        return Panels(row, s[row], start, stop, alpha * ((start == s[row]) | (stop == s[row])))[wide]

    def by_row(panels: Panels, values: Array) -> Array:
        return np.bincount(panels.row, values, len(s))

    nodes, weights = _unit_rule(DEGREE, 0.0)
    fractions, predict = np.append(nodes, (_CHECKS + 1) / 2), barycentric_matrix(_CHECKS, DEGREE).T
    panels = between(np.repeat(np.arange(len(s)), cuts.shape[1] - 1), cuts[:, :-1].ravel(), cuts[:, 1:].ravel())
    starts, stops = holes[:, panels.row]
    panels = panels[~((starts <= panels.start[:, None]) & (panels.stop[:, None] <= stops)).any(axis=1)]
    done, size, error, worst = [], np.zeros(len(s)), np.zeros(len(s)), np.zeros(len(s))
    for level in range(_MOST_LEVELS + 1):
        t, length = panels.points(fractions), panels.stop - panels.start
        values = k(panels.s[:, None], t) / panels.singular_factor(t)
        gaps = np.abs(values[:, :DEGREE] @ predict - values[:, DEGREE:])
        mass = np.abs(values[:, :DEGREE]) @ weights * length
        total = size + by_row(panels, mass)
        # Rounding of t itself makes a steep integrand noisy, which no bisection can cure.
        jitter = 64 * np.spacing(np.abs(t).max(axis=1)) * np.abs(values - values[:, :1]).max(axis=1)
        good = gaps.max(axis=1) * length <= _GOAL * total.clip(1e-20 * total.max())[panels.row] + jitter
        good |= (level == _MOST_LEVELS) | (by_row(panels, ~good) > _MOST_PANELS)[panels.row]
        doubt = gaps[:, 1:-1].mean(axis=1) * length * good
        size, error = size + by_row(panels, mass * good), error + by_row(panels, doubt)
        blamed = doubt > error[panels.row] / 8
        worst[panels.row[blamed]] = panels.start[blamed]
        done.append(panels[good & values.any(axis=1)])
        if good.all():
            break
        rest = panels[~good]
        middle = (rest.start + rest.stop) / 2
        panels = between(np.tile(rest.row, 2), np.append(rest.start, middle), np.append(middle, rest.stop))
    if (failed := error > _ACCEPTABLE * size.clip(1e-20 * size.max())).any():
        refusal = UnsettledIntegral(
            f"the kernel cannot be integrated to six digits near s = {s[failed][0]:.6g}, t = {worst[failed][0]:.6g}. "
            "If it grows like |s − t|^(−α) with α < 1, pass singularity=α; otherwise it may be divergent, "
            "noisy, or oscillate without end, as cos(st) does on a half-line without a density that decays"
        )
        refusal.t = worst[failed][0]
        raise refusal
    return Panels(*map(np.concatenate, zip(*(vars(part).values() for part in done), strict=True)))


@lru_cache(maxsize=64)
def _unit_rule(count: int, alpha: float) -> Array:
    """Return the nodes and weights on [0, 1] for the weight u^(−alpha)."""
    if alpha:
        return np.array(special.roots_sh_jacobi(count, 1 - alpha, 1 - alpha))
    nodes, weights = gauss_legendre(count)
    return np.array([(nodes + 1) / 2, weights / 2])

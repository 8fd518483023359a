"""Searches over a family of solutions, for all right-hand sides at once.

Each right-hand side is searched by its own values alone, so it gets the same answer in any batch.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.family import Family

Criterion: TypeAlias = Callable[[Candidates], Array]

DENSITY = 8
_FLAT = 1e-11
_MOST_ROUNDS = 60
_BLOCK_ENTRIES = 2**21


@dataclass(frozen=True, eq=False)
class Objective:
    """A criterion on a family."""

    name: str
    criterion: Criterion
    family: Family

    def __call__(self, p: Array) -> Array:
        """Return the values at positions of shape (P, 1 or k). Where it is undefined, a criterion is +∞."""
        n, k = self.family.spectrum.data.shape
        kind = self.family.candidate_type or Candidates
        parts = np.array_split(p, min(len(p), p.size * n // _BLOCK_ENTRIES + 1))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            values = np.vstack(
                [np.broadcast_to(self.criterion(kind(self.family, q)), (len(q), k)) for q in parts]
            )
        return np.where(np.isnan(values), np.inf, values)


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A rule's criterion over the parameter, from the most regularised solution to the least."""

    _objective: Objective
    _grid: Array
    values: Array
    _column: int
    _minimised: bool = field(default=True)

    @property
    def name(self) -> str:
        """The rule's name."""
        return self._objective.name

    @property
    def parameters(self) -> Array:
        """The parameters at which `values` were taken."""
        return self._objective.family.parameters(self._grid)

    @cached_property
    def optima(self) -> Array:
        """The parameters of all the local minima, best first."""
        v = self.values
        drop = _FLAT * np.abs(v[1:-1].clip(-1e300, 1e300))
        index = 1 + np.flatnonzero((v[1:-1] < v[:-2] - drop) & (v[1:-1] <= v[2:]) & self._minimised)
        k = self._objective.family.spectrum.data.shape[1]
        table = np.broadcast_to(v[:, None], (len(v), k))

        def own(p: Array) -> Array:
            return np.broadcast_to(self._objective(p[:, :1])[:, [self._column]], p.shape)

        found = np.array(
            [_refine_minimum(own, self._objective.family, self._grid, table, np.full(k, i))[0] for i in index]
        )
        order = np.argsort(own(found[:, None])[:, 0]) if len(found) else np.zeros(0, int)
        return self._objective.family.parameters(found[order])

    def __repr__(self) -> str:
        return f"Curve({self.name!r}, {len(self.values)} points)"


@dataclass(frozen=True, eq=False)
class Choice:
    """What a rule returns: a position for each right-hand side, and its curve if there is one.

    Where the rule has no answer, `failures` maps that column to the reason.
    """

    p: Array
    curves: list[Curve | None]
    failures: dict[int, str] = field(default_factory=dict)


def minimize(objective: Objective, *, textbook: bool = True, density: int = DENSITY, tolerance: float = 1e-4) -> Choice:
    """Find the least value of a criterion.

    With `textbook` it is sought between σ₁ and σₙ, and followed downhill past an end if it lies there; a flat
    criterion is then a failure. The last bracket is `tolerance` wide in log p, and the error about its square.
    """
    family = objective.family
    k = family.spectrum.data.shape[1]
    choice, open_ = Choice(np.zeros(k), [None] * k), np.ones(k, bool)
    for grid, trusted in family.grids(density):
        values = objective(grid[:, None])
        best = _textbook_minimum(values, family.textbook(grid)) if textbook else values.argmin(axis=0)
        settled = np.flatnonzero(open_ & (grid[best] <= trusted))
        choice.p[settled] = _refine_minimum(objective, family, grid, values, best, tolerance)[settled]
        flat = _is_flat(values) & textbook
        for j in settled.tolist():
            choice.curves[j] = Curve(objective, grid, values[:, j], j)
            if flat[j]:
                choice.failures[j] = (
                    f"{objective.name} is flat, so these data cannot choose a parameter; "
                    "give the parameter, or use the default rule or the discrepancy principle"
                )
        open_[settled] = False
        if not open_.any():
            break
    return choice


def first_crossing(objective: Objective, target: Array, no_root: Callable[[int, Array], str]) -> Choice:
    """Find the first position at which a criterion falls to `target`; `no_root(column, values)` explains a failure."""
    family = objective.family
    k = family.spectrum.data.shape[1]
    choice, open_ = Choice(np.zeros(k), [None] * k), np.ones(k, bool)
    for grid, trusted in family.grids(DENSITY // 2):
        values = objective(grid[:, None])
        reached = values <= target
        first = reached.argmax(axis=0)
        found = reached[first, np.arange(k)]
        settled = np.flatnonzero(open_ & (found | (trusted == np.inf)))
        choice.p[settled] = _refine_crossing(lambda p: objective(p) - target, family, grid, values - target, first)[
            settled
        ]
        for j in settled.tolist():
            choice.curves[j] = Curve(objective, grid, values[:, j], j, False)
            if not found[j]:
                choice.failures[j] = no_root(j, values[:, j])
        open_[settled] = False
        if not open_.any():
            break
    return choice


def _is_flat(values: Array) -> Array:
    finite = np.isfinite(values)
    low, high = values.min(axis=0, where=finite, initial=np.inf), values.max(axis=0, where=finite, initial=-np.inf)
    flat: Array = ~(high - low > 1e3 * _FLAT * np.abs(high))
    return flat


def _textbook_minimum(values: Array, inside: Array) -> Array:
    if not inside.any():
        return np.zeros(values.shape[1], int)
    first, last = np.flatnonzero(inside)[[0, -1]]
    best = first + values[first : last + 1].argmin(axis=0)

    def descent(path: Array) -> Array:
        downhill = np.isfinite(path[1:]) & (path[1:] <= path[:-1] + _FLAT * np.abs(path[:-1].clip(-1e300)))
        steps: Array = np.cumprod(downhill, axis=0).sum(axis=0)
        return steps

    ends = np.array(
        [
            best,
            np.where(best == first, first - descent(values[first::-1]), best),
            np.where(best == last, last + descent(values[last:]), best),
        ]
    )[::-1]
    columns = np.arange(values.shape[1])
    index: Array = ends[values[ends, columns].argmin(axis=0), columns]
    return index


def _probes(family: Family, centre: Array, spread: Array, low: Array, high: Array) -> Array:
    """Return three valid positions round exp(centre), within [low, high]."""
    p = np.exp((centre + spread * np.array([[-1], [0], [1]])).clip(max=700))
    if family.discrete:
        p = p.round()
        p[0], p[2] = np.minimum(p[0], p[1] - 1), np.maximum(p[2], p[1] + 1)
    probes: Array = p.clip(low, high)
    return probes


def _refine_minimum(
    evaluate: Callable[[Array], Array], family: Family, grid: Array, values: Array, best: Array, tolerance: float = 1e-4
) -> Array:
    """Shrink the bracket round each grid minimum, probing near the vertex of a parabola in log p."""
    columns = np.arange(len(best))
    index = (best + np.array([[-1], [0], [1]])).clip(0, len(grid) - 1)
    usable = (grid[index[0]] > 0) & (grid[index[2]] < np.inf) & (index[2] - index[0] == 2)
    p, v = np.where(usable, grid[index], 1.0), values[index, columns]
    for _ in range(_MOST_ROUNDS):
        u = np.log(p)
        width = u[2] - u[0]
        active = (
            (width > max(tolerance / 8, family.resolution))
            & ((p[2] - p[0] > 2) | (not family.discrete))
            & (np.ptp(v.clip(-1e300, 1e300), axis=0) > 0)
        )
        if not active.any():
            break
        with np.errstate(divide="ignore", invalid="ignore"):
            left, right = (u[1] - u[0]) * (v[2] - v[1]), (u[2] - u[1]) * (v[0] - v[1])
            vertex = u[1] + ((u[2] - u[1]) * right - (u[1] - u[0]) * left) / (2 * (left + right))
        vertex = np.where((vertex > u[0]) & (vertex < u[2]), vertex, (u[0] + u[2]) / 2)
        # A lopsided bracket means that the parabola is a poor guide, so the probes spread out.
        lopsided = np.minimum(u[1] - u[0], u[2] - u[1]) < width / 8
        probes = _probes(
            family, np.where(lopsided, (u[0] + u[2]) / 2, vertex), width / np.where(lopsided, 4, 32), p[0], p[2]
        )
        all_p, all_v = np.vstack([p[[1]], probes, p[[0, 2]]]), np.vstack([v[[1]], evaluate(probes), v[[0, 2]]])
        inner = (all_p > p[0]) & (all_p < p[2])
        middle = np.where(inner, all_v, np.inf).argmin(axis=0)
        centre = all_p[middle, columns]
        gap = 1e-9 * width * centre
        below = np.where(all_p < centre - gap, all_p, -np.inf).argmax(axis=0)
        above = np.where(all_p > centre + gap, all_p, np.inf).argmin(axis=0)
        keep = np.array([below, middle, above])
        p, v = np.where(active, all_p[keep, columns], p), np.where(active, all_v[keep, columns], v)
    return np.where(usable, p[1], grid[best])


def _refine_crossing(
    excess: Callable[[Array], Array], family: Family, grid: Array, values: Array, first: Array
) -> Array:
    """Shrink the bracket round each sign change, probing either side of the secant's root and in the middle."""
    columns = np.arange(len(first))
    index = np.array([(first - 1).clip(0), first])
    p, v = grid[index].clip(0.5 if family.discrete else 1e-140, 1e270), values[index, columns]
    for _ in range(_MOST_ROUNDS):
        u = np.log(p)
        width = u[1] - u[0]
        active = (width > 1e-11) & ((p[1] - p[0] > 1) | (not family.discrete))
        if not active.any():
            break
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.nan_to_num(v[0] / (v[0] - v[1]), nan=0.5).clip(0, 1)
        probes = _probes(
            family,
            u[0] + share * width,
            (width * width.clip(max=1) / 4).clip(2e-12),
            np.ceil(p[0]) if family.discrete else p[0],
            p[1],
        )
        middle = np.exp(u.mean(axis=0))
        probes[1] = middle.round() if family.discrete else middle
        all_p, all_v = np.vstack([p, probes]), np.vstack([v, excess(probes)])
        above = np.where(all_v <= 0, all_p, np.inf).argmin(axis=0)
        below = np.where(all_p < all_p[above, columns], all_p, -np.inf).argmax(axis=0)
        keep = np.array([below, above])
        p, v = np.where(active, all_p[keep, columns], p), np.where(active, all_v[keep, columns], v)
    return np.where((first == 0) | (p[1] >= 1e270), grid[first], p[1])

"""Searches over a family of solutions, for all right-hand sides at once.

Each right-hand side is searched by its own values alone, so it gets the same answer in any batch.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules.refine import refine_crossing, refine_minimum

Criterion: TypeAlias = Callable[[Candidates], Array]

DENSITY = 8
_FLAT = 1e-11
_BLOCK_ENTRIES = 2**21
_SHARED_PER_OWN = 24


@dataclass(frozen=True, eq=False)
class Objective:
    """A criterion on a family. With `linear`, it reads the data only through sums against the spectrum."""

    name: str
    criterion: Criterion
    family: Family
    linear: bool = False

    def __call__(self, p: Array) -> Array:
        """Return the values at positions of shape (P, 1 or k). Where it is undefined, a criterion is +∞."""
        family, (n, k) = self.family, self.family.spectrum.data.shape
        by_products = self.linear and not family.depends_on_data
        if by_products and p.shape[1] > 1:
            # A position for all the right-hand sides costs one row of a matrix product, far less than one for each.
            distinct, index = np.unique(p, return_inverse=True)
            if len(distinct) <= _SHARED_PER_OWN * len(p):
                return np.take_along_axis(self(distinct[:, None]), index.reshape(p.shape), axis=0)
        entries = family.sum_cost(p.shape[1]) if by_products else n * k
        rows = max(_BLOCK_ENTRIES // max(entries, 1), 1)
        values = np.empty((len(p), k))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            for start in range(0, len(p), rows):
                values[start : start + rows] = self.criterion(family.at(p[start : start + rows]))
        return np.where(np.isnan(values) | (p > family.last()), np.inf, values)


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A rule's criterion over the parameter, from the most regularised solution to the least."""

    _objective: Objective
    _grid: Array
    values: Array
    _column: int
    _known: Array | None = None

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
        """The parameters of all the local minima, best first; for a rule that minimises nothing, those it weighed."""
        return self._objective.family.parameters(self._minima() if self._known is None else self._weighed(self._known))

    def _weighed(self, known: Array) -> Array:
        return np.array(list(dict.fromkeys(known[:, self._column].tolist())))

    def _minima(self) -> Array:
        v, family = self.values, self._objective.family
        drop = _FLAT * np.abs(v[1:-1].clip(-1e300, 1e300))
        index = 1 + np.flatnonzero((v[1:-1] < v[:-2] - drop) & (v[1:-1] <= v[2:]))
        if len(index) == 0 or v.min() < v[index].min() - _FLAT * abs(v[index].min()):
            index = np.append(index, v.argmin())

        def own(p: Array) -> Array:
            return self._objective(p.reshape(-1, 1))[:, self._column].reshape(p.shape)

        found = refine_minimum(own, family, self._grid, np.broadcast_to(v[:, None], (len(v), len(index))), index)
        ordered: Array = found[np.argsort(own(found[None])[0])]
        return ordered

    def __repr__(self) -> str:
        return f"Curve({self.name!r}, {len(self.values)} points)"


@dataclass(frozen=True, eq=False)
class Finding:
    """What one grid shows.

    Attributes
    ----------
    grid, values
        The curve, with a column of values for each right-hand side.
    p : (k,) array
        The positions found.
    settled : (k,) array
        Where a longer grid is not needed.
    failures : dict
        Why a right-hand side has no answer, by its column.
    optima : (M, k) array, optional
        The positions of the optima, if they are not the curve's minima.
    """

    grid: Array
    values: Array
    p: Array
    settled: Array
    failures: dict[int, str] = field(default_factory=dict)
    optima: Array | None = None


def search(objective: Objective, look: Callable[[Array, float], Finding], density: int = DENSITY) -> Choice:
    """Call `look(grid, trusted)` on the family's ever longer grids, until every right-hand side has settled."""
    k = objective.family.count
    choice, open_ = Choice(np.zeros(k), [None] * k), np.ones(k, bool)
    for grid, trusted in objective.family.grids(density):
        found = look(grid, trusted)
        settled = np.flatnonzero(open_ & (found.settled | (trusted == np.inf)))
        choice.p[settled], open_[settled] = found.p[settled], False
        for j in settled.tolist():
            choice.curves[j] = Curve(objective, found.grid, found.values[:, j], j, found.optima)
            if j in found.failures:
                choice.failures[j] = found.failures[j]
        if not open_.any():
            return choice
    for j in np.flatnonzero(open_).tolist():
        choice.p[j], choice.curves[j] = found.p[j], Curve(objective, found.grid, found.values[:, j], j, found.optima)
        choice.failures[j] = (
            f"{objective.name} has not settled in {grid[-1]:,.0f} steps of {type(objective.family.filter).__name__} "
            "(on noise-free data a rule hardly does); give the iterations, or raise the filter's most_steps"
        )
    return choice


def minimize(
    objective: Objective,
    *,
    textbook: bool = True,
    beyond: bool = True,
    density: int = DENSITY,
    tolerance: float = 1e-4,
) -> Choice:
    """Find the least value of a criterion.

    With `textbook` it is sought between σ₁ and σₙ, and with `beyond` followed downhill past an end if it lies there; a
    flat criterion is then a failure. The last bracket is `tolerance` wide in log p, and the error about its square.
    """
    family = objective.family
    reason = (
        f"{objective.name} is flat, so these data cannot choose a parameter; "
        "give the parameter, or use the default rule or the discrepancy principle"
    )

    def look(grid: Array, trusted: float) -> Finding:
        inside = family.textbook(grid)
        if not beyond and inside.any():
            grid, inside = grid[inside], inside[inside]
        values = objective(grid[:, None])
        best = _textbook_minimum(values, inside) if textbook else values.argmin(axis=0)
        settled = grid[best] <= trusted
        if trusted < np.inf and settled.any():
            settled &= _none_lower_ahead(objective, grid[-1], values[best, np.arange(len(best))], textbook)
        p = refine_minimum(objective, family, grid, values, best, tolerance) if settled.any() else grid[best]
        p = np.where(_ends_level(values, best), grid[best], p)
        flat = np.flatnonzero(_is_flat(values)).tolist() if textbook else []
        undefined = f"{objective.name} is NaN or infinite at every parameter, so it has no minimum; check its formula"
        failures = {j: reason if np.isfinite(values[:, j]).any() else undefined for j in flat}
        return Finding(grid, values, p, settled, failures)

    return search(objective, look, density)


def first_crossing(
    objective: Objective, target: Array, no_root: Callable[[int, Array], str], *, is_residual: bool = False
) -> Choice:
    """Find the first position at which a criterion falls to `target`; `no_root(column, values)` explains a failure.

    A residual has the same limit for all filters, so a slow family need not be stepped to learn that it has no root.
    """

    def look(grid: Array, trusted: float) -> Finding:
        values = objective(grid[:, None])
        reached = values <= target
        found, first = np.asarray(reached.any(axis=0)), reached.argmax(axis=0)
        p = refine_crossing(lambda p: objective(p) - target, objective.family, grid, values - target, first)[1]
        seen, settled = values, found
        if is_residual and not found.all() and (outlook := objective.family.outlook(grid[-1])):
            seen = replace(objective, family=outlook.family)(outlook.family.grid(DENSITY // 2)[:, None])
            settled = found | (seen > target).all(axis=0)
        failures = {j: no_root(j, seen[:, j]) for j in np.flatnonzero(~found).tolist()}
        return Finding(grid, values, p, settled, failures, p[None])

    return search(objective, look, DENSITY // 2)


def last_within(objective: Objective, bound: float) -> Choice:
    """Find the last position before a criterion first exceeds `bound`, or the very last if it never does."""

    def look(grid: Array, trusted: float) -> Finding:
        values = objective(grid[:, None])
        over = values > bound
        found, first = np.asarray(over.any(axis=0)), over.argmax(axis=0)
        # With the next number above the bound, reaching the bound itself is not yet a crossing.
        edge = np.nextafter(bound, np.inf)
        before = refine_crossing(lambda p: edge - objective(p), objective.family, grid, edge - values, first)[0]
        p = np.where(found, before, grid[-1])
        return Finding(grid, values, p, found, optima=p[None])

    return search(objective, look, DENSITY // 2)


def _none_lower_ahead(objective: Objective, p: float, least: Array, textbook: bool) -> Array:
    """Return where nothing past p is likely to beat the least so far. A textbook rule looks only up to the end."""
    if (outlook := objective.family.outlook(p)) is None:
        return np.ones(len(least), bool)
    positions = outlook.family.across()
    positions = positions[positions <= outlook.last] if textbook else np.append(positions, np.inf)
    values, ahead = replace(objective, family=outlook.family)(positions[:, None]), positions > outlook.reached
    before, after = (values[part].min(axis=0, initial=np.inf) for part in (~ahead, ahead))
    settled: Array = np.minimum(least, before) <= after
    return settled


def _is_flat(values: Array) -> Array:
    finite = np.isfinite(values)
    low, high = values.min(axis=0, where=finite, initial=np.inf), values.max(axis=0, where=finite, initial=-np.inf)
    flat: Array = ~(high - low > 1e3 * _FLAT * np.abs(high))
    return flat


def _ends_level(values: Array, best: Array) -> Array:
    """Return the columns whose minimum ends a level stretch, on which rounding alone would guide a refinement."""
    before, at, after = np.take_along_axis(values, (best + np.array([[-1], [0], [1]])).clip(0, len(values) - 1), axis=0)
    level: Array = np.isclose(before, at, rtol=_FLAT, atol=0) & (after == np.inf) & (best > 0)
    return level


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

"""Difference quotients, with steps that do not depend on the units."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.progress import progress_bar

Map: TypeAlias = Callable[[Array], Array | None]
"""Takes one column to another, or to None outside its domain."""

_MOST_COLUMNS = 20_000
_ATTEMPTS = 6
_AGREED = 1e-4
"""The relative gap between the quotients at two steps below which the steps are good."""


def length(column: Array) -> float:
    """Return the Euclidean norm."""
    return float(column_norms(column.reshape(-1, 1))[0])


def quotient(F: Map, x: Array, value: Array, direction: Array, h: float) -> Array | None:
    """Return (F(x + h·direction) − F(x))/h, or the same with −h if only that side lies in the domain."""
    for step in (h, -h):
        if (moved := F(x + step * direction)) is not None:
            return np.asarray((moved - value) / step)
    return None


def shrinking(F: Map, x: Array, value: Array, direction: Array) -> Iterator[tuple[float, Array]]:
    """Yield steps that fall tenfold, with their quotients. Without an x to set the scale, any might be right."""
    for h in 10.0 ** np.arange(0, -13, -1) if x.any() else 10.0 ** np.arange(30, -40, -1):
        if (slope := quotient(F, x, value, direction, h)) is not None:
            yield h, slope


def jacobian_matrix(F: Map, x: Array, value: Array, precision: float) -> Array:
    """Return forward differences of F, whose values have at best this relative precision."""
    n, remedy = len(x), "pass jacobian=, which may return an operator"
    require_memory(4 * n * len(value), f"a Jacobian of {n:,} columns by finite differences", remedy)
    if n > _MOST_COLUMNS:
        raise ValueError(f"finite differences would take {n:,} calls of forward at every step; {remedy}")
    # Above the classical √ε, since a forward map is mostly less accurate than its number format.
    relative = precision**0.4
    typical = float(np.median(np.abs(x[x != 0]))) if x.any() else _step_at_zero(F, x, value) / relative
    steps = relative * np.where(x != 0, np.abs(x), typical)
    factor = _best_factor(F, x, value, steps)
    relative, usual, columns = min(relative * max(factor, 1), 0.1), factor * relative * typical, []
    with progress_bar("finite differences", n, "columns") as bar:
        for j, h in enumerate(factor * steps[:, 0]):
            columns.append(_column(F, x, value, j, h, usual, relative))
            bar.update()
    return np.hstack(columns)


def _best_factor(F: Map, x: Array, value: Array, steps: Array) -> float:
    """Return the factor on these steps at which a quotient agrees best with that of a step a third as long.

    A simulation that rounds its results, or iterates to a tolerance, needs longer steps than its number format shows.
    An x far from its origin needs shorter ones.
    """
    # Spread over all the entries, the move is as long as one of a single entry.
    rng = np.random.default_rng(0)
    signs = np.where(x != 0, rng.choice([-1, 1], x.shape), 1)
    direction, gaps = steps * signs * rng.uniform(0.5, 1.5, x.shape) / np.sqrt(len(x)), {}
    for factor in 10.0 ** np.array([0, 1, -1, 2, -2, 3, -3, 4, 5]):
        long, short = (quotient(F, x, value, direction, h) for h in (factor, factor / np.pi))
        if long is not None and short is not None and length(long) > 0:
            gaps[factor] = length(long - short) / length(long)
            if gaps[factor] < _AGREED:
                break
    return min((factor for factor in gaps if gaps[factor] < 0.3), key=gaps.__getitem__, default=1.0)


def is_holomorphic(F: Map, x: Array, value: Array) -> bool:
    """Whether F's slope along i·u is i times that along u, at some step. If no step shows a slope, it counts as so."""
    direction = np.random.default_rng(0).uniform(0.5, 1, x.shape) * (np.abs(x).max() or 1)
    verdict = True
    for h, slope in shrinking(F, x, value, direction):
        if size := length(slope):
            across = quotient(F, x, value, 1j * direction, h)
            if verdict := across is not None and length(across - 1j * slope) < 0.02 * size:
                break
    return verdict


def _column(F: Map, x: Array, value: Array, j: int, h: float, usual: float, relative: float) -> Array:
    """Return one partial derivative. A step is corrected if it is lost in rounding, or changes F by too much."""
    direction, size = np.eye(len(x), 1, -j), length(value)
    for _ in range(_ATTEMPTS):
        slope = quotient(F, x, value, direction, h)
        change = np.inf if slope is None else h * length(slope)
        if slope is None or 0 < 1e3 * relative * size < change:
            h = usual = h / 1e3
        elif change < relative**2 * size * 1e3 and h < usual:
            h = usual
        else:
            break
    if slope is None:
        raise ValueError(f"forward is not finite on either side of entry {j} of x, so it has no derivative there")
    return slope


def _step_at_zero(F: Map, x: Array, value: Array) -> float:
    """Return a step at which the quotients in a generic direction change least."""
    direction = np.random.default_rng(0).uniform(0.5, 1, x.shape)
    best, earlier = (np.inf, 1e-150), None
    for h, slope in shrinking(F, x, value, direction):
        if earlier is not None and length(slope) > 0 and (gap := length(slope - earlier) / length(slope)) < 0.1:
            best = min(best, (max(gap, 1e-6), -h))
        earlier = slope
    return abs(best[1])

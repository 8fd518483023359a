"""Refinement of a grid's minima and crossings, for all right-hand sides at once.

A smooth criterion is interpolated in log p on Chebyshev nodes, which right-hand sides in the same bracket share. Where
that does not resolve it, and for integer positions, the bracket shrinks round a parabola's vertex or a secant's root.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.regularization.families.base import Family

Evaluate: TypeAlias = Callable[[Array], Array]

_MOST_ROUNDS = 60
_DEGREE = 16
_NODES = chebyshev.chebpts2(_DEGREE + 1)
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_DERIVATIVE = np.pad(chebyshev.chebder(np.eye(_DEGREE + 1)), ((0, 1), (0, 0)))
_ROOT_WIDTH = 1e-11


def refine_minimum(
    evaluate: Evaluate, family: Family, grid: Array, values: Array, best: Array, tolerance: float = 1e-4
) -> Array:
    """Return the minimum near each column's `best` point of the grid, to about tolerance² in log p."""
    columns, tolerance = np.arange(len(best)), max(tolerance, 8 * family.resolution)
    index = _round(best, len(grid))
    usable = (grid[index[0]] > 0) & (grid[index[2]] < np.inf) & (index[2] > index[0])
    p, v = np.where(usable, grid[index], 1.0), values[index, columns]
    if _interpolates(family) and tolerance < 1e-2 and usable.any():
        nodes, heights, resolved = _sample(evaluate, p[0], p[2], 1e-7)
        index = _round(heights.argmin(axis=0), len(nodes))
        x, settled = _newton(_DERIVATIVE @ _series(heights), *_NODES[index])
        p, v = np.where(settled & resolved, _between(p[0], p[2], x), nodes[index, columns]), heights[index, columns]
    return np.where(usable, _shrink_minimum(evaluate, family, p, v, tolerance), grid[best])


def refine_crossing(excess: Evaluate, family: Family, grid: Array, values: Array, first: Array) -> Array:
    """Return the positions just before and at which `excess` falls to 0, given the `first` grid point past it."""
    columns = np.arange(len(first))
    index = np.array([(first - 1).clip(0), first])
    p, v = grid[index].clip(0.5 if family.discrete else 1e-140, 1e270), values[index, columns]
    p[0] = np.where((v[0] > 0) & (v[1] <= 0), p[0], p[1])
    if _interpolates(family):
        nodes, heights, resolved = _sample(excess, p[0], p[1], 1e-11)
        heights[[0, -1]] = v
        after = (heights <= 0).argmax(axis=0).clip(1)
        index = np.array([after - 1, after])
        x, settled = _newton(_series(heights, centred=False), _NODES[after - 1], _NODES[after], _NODES[after])
        root = _between(p[0], p[1], x) * (1 + _ROOT_WIDTH / 3 * np.array([[-1], [1]]))
        p, v = np.where(settled & resolved, root, nodes[index, columns]), heights[index, columns]
    p = _shrink_crossing(excess, family, p, v)
    ends: Array = np.where((first == 0) | (p[1] >= 1e270), grid[first], np.floor(p) if family.discrete else p)
    return ends


def _round(centre: Array, length: int) -> Array:
    index: Array = (centre + np.array([[-1], [0], [1]])).clip(0, length - 1)
    return index


def _interpolates(family: Family) -> bool:
    return not family.discrete and not family.costly


def _between(low: Array, high: Array, x: Array) -> Array:
    """Map [−1, 1] to [low, high], evenly in the logarithm."""
    p: Array = np.exp(np.log(low) + (np.log(high) - np.log(low)) * ((x + 1) / 2)).clip(low, high)
    return p


def _sample(evaluate: Evaluate, low: Array, high: Array, accuracy: float) -> tuple[Array, Array, Array]:
    """Return each bracket's nodes, the values there, and whether their polynomial has this relative accuracy."""
    nodes = _between(low, high, _NODES[:, None])
    values = evaluate(nodes)
    v = values.clip(-1e300, 1e300)
    tail = np.abs(_TO_CHEBYSHEV[-2:] @ v).sum(axis=0)
    resolved = tail <= accuracy * np.ptp(v, axis=0) + 64 * EPS * np.abs(v).max(axis=0)
    return nodes, values, resolved & np.isfinite(values).all(axis=0)


def _series(values: Array, centred: bool = True) -> Array:
    """Return the Chebyshev coefficients of the interpolating polynomials, each scaled to a size near 1."""
    v = values.clip(-1e300, 1e300)
    v = v - v[_DEGREE // 2] if centred else v
    coefficients: Array = _TO_CHEBYSHEV @ (v / np.abs(v).max(axis=0).clip(1e-300))
    return coefficients


def _newton(coefficients: Array, low: Array, x: Array, high: Array) -> tuple[Array, Array]:
    """Return a root of each polynomial in [low, high], sought from x, and whether it was found."""
    both = np.array([coefficients, _DERIVATIVE @ coefficients])
    for _ in range(6):
        value, slope = (both * np.cos(np.outer(np.arange(_DEGREE + 1), np.arccos(x)))).sum(axis=1)
        step = np.divide(value, slope, out=np.zeros(len(x)), where=np.abs(slope) > 1e-200)
        x = (x - step).clip(low, high)
        if np.abs(step).max() < 1e-13:
            break
    return x, np.abs(step) < 1e-9


def _probes(family: Family, centre: Array, spread: Array, low: Array, high: Array) -> Array:
    """Return three valid positions round exp(centre), within [low, high]."""
    p = np.exp((centre + spread * np.array([[-1], [0], [1]])).clip(max=700))
    if family.discrete:
        p = p.round()
        p[0], p[2] = np.minimum(p[0], p[1] - 1), np.maximum(p[2], p[1] + 1)
    probes: Array = p.clip(low, high)
    return probes


def _at_active(evaluate: Evaluate, family: Family, probes: Array, active: Array) -> Array:
    """Evaluate the probes of the active columns. The others repeat one of those, which costs next to nothing."""
    return evaluate(probes if family.costly else np.where(active, probes, probes[:, [active.argmax()]]))


def _shrink_minimum(evaluate: Evaluate, family: Family, p: Array, v: Array, tolerance: float) -> Array:
    """Shrink each bracket of three positions, probing near the vertex of a parabola in log p."""
    columns = np.arange(p.shape[1])
    for _ in range(_MOST_ROUNDS):
        u = np.log(p)
        width = u[2] - u[0]
        active = (
            (width > tolerance / 8)
            & (p[0] < p[1])
            & (p[1] < p[2])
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
        all_p = np.vstack([p[[1]], probes, p[[0, 2]]])
        all_v = np.vstack([v[[1]], _at_active(evaluate, family, probes, active), v[[0, 2]]])
        inner = (all_p > p[0]) & (all_p < p[2])
        middle = np.where(inner, all_v, np.inf).argmin(axis=0)
        centre = all_p[middle, columns]
        gap = 1e-9 * width * centre
        below = np.where(all_p < centre - gap, all_p, -np.inf).argmax(axis=0)
        above = np.where(all_p > centre + gap, all_p, np.inf).argmin(axis=0)
        keep = np.array([below, middle, above])
        p, v = np.where(active, all_p[keep, columns], p), np.where(active, all_v[keep, columns], v)
    centres: Array = p[1]
    return centres


def _shrink_crossing(excess: Evaluate, family: Family, p: Array, v: Array) -> Array:
    """Shrink each bracket of a sign change, probing either side of the secant's root and in the middle."""
    columns = np.arange(p.shape[1])
    for _ in range(_MOST_ROUNDS):
        u = np.log(p)
        width = u[1] - u[0]
        active = (width > _ROOT_WIDTH) & ((p[1] - p[0] > 1) | (not family.discrete))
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
        all_p, all_v = np.vstack([p, probes]), np.vstack([v, _at_active(excess, family, probes, active)])
        above = np.where(all_v <= 0, all_p, np.inf).argmin(axis=0)
        below = np.where(all_p < all_p[above, columns], all_p, -np.inf).argmax(axis=0)
        keep = np.array([below, above])
        p, v = np.where(active, all_p[keep, columns], p), np.where(active, all_v[keep, columns], v)
    return p

"""The corner of a discrete L-curve, by the adaptive pruning of Hansen, Jensen and Rodriguez.

The curve is thinned to its 5, 10, 20, … longest segments. Each thinned curve proposes two corners: its sharpest turn,
and the point nearest to where its flattest and steepest parts meet. The choice is the last proposal before the curve
turns steeply upwards. Arrays hold one curve in each column, which runs leftwards and then up; a curve may end early,
at a point that is not finite.
"""

from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import Array

_FEWEST_SEGMENTS = 5
_STRAIGHT = 1e-10


@dataclass(frozen=True, eq=False)
class Corners:
    """For each curve: the corner's index, all that were proposed, and whether it bends, and is steep after it."""

    best: Array
    candidates: Array
    convex: Array
    steep: Array


def turning(x: Array, y: Array) -> Array:
    """Return the sine of the turn at each point, negative at a corner; +∞ where there is none."""
    turns = np.full(x.shape, np.inf)
    turns[1:-1] = _cross(*_segments(x, y)[:2])
    return turns


def prune(x: Array, y: Array) -> Corners:
    """Return the corners of the curves (x, y)."""
    k, columns = x.shape[1], np.arange(x.shape[1])
    if len(x) < 3:
        return Corners(np.zeros(k, int), np.zeros((0, k), int), np.zeros(k, bool), np.zeros(k, bool))
    dx, dy, length = _segments(x, y)
    longest, count = np.argsort(-length.T, kind="stable").T, (length > 0).sum(axis=0)
    proposals, convex, size = [np.zeros(k, int)], np.zeros(k, bool), _FEWEST_SEGMENTS
    while size == _FEWEST_SEGMENTS or size < 2 * count.max():
        # Segments that a shorter curve lacks sort to the end, where they propose nothing.
        kept = np.sort(np.where(np.arange(len(dx))[:size, None] < count, longest[:size], len(x)), axis=0)
        real, kept = kept < len(x), kept.clip(max=len(dx) - 1)
        u, v = (np.where(real, d[kept, columns], np.nan) for d in (dx, dy))
        turns = _cross(u, v)
        bends = turns.min(axis=0) < -_STRAIGHT
        convex |= bends
        proposals += [np.where(bends, kept[turns.argmin(axis=0), columns] + 1, 0), _nearest_to_legs(x, y, kept, v)]
        size *= 2
    candidates = np.sort(proposals, axis=0)
    best = _last_before_the_rise(x[candidates, columns], y[candidates, columns], candidates)
    end = np.where(length > 0, np.arange(1, len(x))[:, None], 0).max(axis=0)
    with np.errstate(invalid="ignore"):
        steep = convex & (y[end, columns] - y[best, columns] > np.abs(x[end, columns] - x[best, columns]))
    return Corners(best, candidates[1:], convex, steep)


def _segments(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Return each segment's unit vector, and its length; NaN and 0 where there is no segment."""
    with np.errstate(invalid="ignore"):
        dx, dy = np.diff(x, axis=0), np.diff(y, axis=0)
        length = np.sqrt(dx * dx + dy * dy)
        real = np.isfinite(length) & (length > 0)
        divisor = np.where(real, length, np.nan)
        return dx / divisor, dy / divisor, np.where(real, length, 0)


def _cross(u: Array, v: Array) -> Array:
    cross = u[:-1] * v[1:] - u[1:] * v[:-1]
    return np.where(np.isnan(cross), np.inf, cross)


def _nearest_to_legs(x: Array, y: Array, kept: Array, rise: Array) -> Array:
    """Return the point nearest to where the level of a flat segment meets the line of a later steep one."""
    columns, slope = np.arange(x.shape[1]), np.abs(rise)
    flat = np.where(np.isnan(slope), np.inf, slope).argmin(axis=0)
    steep = len(slope) - 1 - np.where(np.isnan(slope), -1, slope)[::-1].argmax(axis=0)
    if (reversed_ := flat >= steep).any():
        flat[reversed_], steep[reversed_] = _legs_in_order(slope[:, reversed_])
    level, j = y[kept[flat, columns], columns], kept[steep, columns]
    x0, x1, y0, y1 = x[j, columns], x[j + 1, columns], y[j, columns], y[j + 1, columns]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        distances = (x - (x1 + (level - y1) / (y1 - y0) * (x1 - x0))) ** 2 + (y - level) ** 2
    nearest: Array = np.where(np.isnan(distances), np.inf, distances).argmin(axis=0)
    return nearest


def _legs_in_order(slope: Array) -> tuple[Array, Array]:
    """Take as many of the flattest and of the steepest segments as it needs for a flat one to precede a steep one."""
    columns, count = np.arange(slope.shape[1]), np.isfinite(slope).sum(axis=0)
    flattest = np.argsort(slope, axis=0, kind="stable")
    steepest = np.take_along_axis(flattest, (count - 1 - np.arange(len(slope))[:, None]).clip(0), axis=0)
    latest = np.maximum.accumulate(steepest)
    reach = latest[(np.minimum.accumulate(flattest) < latest).argmax(axis=0), columns]
    flat = flattest[(flattest < reach).argmax(axis=0), columns]
    return flat, steepest[(steepest > flat).argmax(axis=0), columns]


def _last_before_the_rise(x: Array, y: Array, candidates: Array) -> Array:
    """Return the first candidate at which the curve through them all turns up steeply, or else the last."""
    columns, (dx, dy, length) = np.arange(x.shape[1]), _segments(x, y)
    # Repeated candidates leave empty segments, so each segment looks back to the last real one.
    latest = np.maximum.accumulate(np.where(length > 0, np.arange(len(dx))[:, None], -1))
    before = np.vstack([np.full((1, len(columns)), -1), latest[:-1]])
    rising = (dy >= np.abs(dx)) & (before >= 0)
    corner = rising & (dx[before, columns] * dy - dx * dy[before, columns] <= 0)
    last_rising = np.where(rising.any(axis=0), len(dx) - 1 - rising[::-1].argmax(axis=0), len(dx))
    index = np.where(corner.any(axis=0), corner.argmax(axis=0), last_rising)
    chosen: Array = candidates[index, columns]
    return chosen

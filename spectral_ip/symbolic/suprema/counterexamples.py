"""A numerical search for a point at which an expression is positive. Interval arithmetic confirms what it finds."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterator, Mapping
from functools import cache, reduce
from typing import Any

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.intervals import Box, attempt, attempt_each, box_sign, exact

Bounds = Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]
# A place has one coordinate for each symbol: the binary logarithm of its distance from an end.
Place = tuple[float, ...]
_FARTHEST = 160.0
_SCALES = (2, 4, 2, 8, 4, 20, 8, 50, 3, 110)


class _Found(Exception):
    """The expression is positive at the point in `args[0]`."""


def _shortened(x: Any, bits: int) -> Any:
    return raw.mpf_pos(x, bits, raw.round_nearest)


def _position(u: float, lo: Any, hi: Any) -> Any:
    """A short raw float between two others. It tends to them as u tends to ∓∞."""
    step, prec = raw.from_float(2.0**u), 40 + int(abs(u))
    if lo == raw.fninf and hi == raw.finf:
        return _shortened(raw.mpf_sub(step, raw.mpf_rdiv_int(1, step, 53)), 30)
    if lo == raw.fninf:
        return raw.mpf_neg(_position(-u, raw.mpf_neg(hi), raw.finf))
    if hi != raw.finf and u > 0:
        return raw.mpf_neg(_position(-u, raw.mpf_neg(hi), raw.mpf_neg(lo)))
    if hi != raw.finf:
        step = raw.mpf_mul(raw.mpf_sub(hi, lo, 53), raw.from_float(1 / (1 + 2.0**-u)))
    return raw.mpf_add(lo, _shortened(step, 30), 2 * prec + 200)


class _Landscape:
    """The size of a sum relative to that of its terms, as a function of the place."""

    def __init__(self, e: sp.Expr, bounds: Bounds, integers: Collection[sp.Symbol]) -> None:
        self.terms, self.bounds, self.integers = sp.Add.make_args(e), bounds, integers

    def __call__(self, place: Place) -> float:
        if (farthest := max(map(abs, place), default=0)) > _FARTHEST:
            return -2.0
        prec = 90 + 3 * int(farthest)
        point: dict[sp.Expr, Box] = {}
        for u, (symbol, ends) in zip(place, self.bounds.items(), strict=True):
            lo, hi = attempt(ends[0], prec, point)[1], attempt(ends[1], prec, point)[0]
            if not raw.mpf_lt(lo, hi):
                return -2.0
            x = raw.mpf_ceil(_position(u, lo, hi)) if symbol in self.integers else _position(u, lo, hi)
            if not (raw.mpf_lt(lo, x) and raw.mpf_lt(x, hi)) or abs(x[2]) > 3000:
                return -2.0
            point[symbol] = x, x
        boxes = attempt_each(self.terms, prec, point)
        total = reduce(lambda a, b: raw.mpi_add(a, b, prec), boxes)
        if box_sign(total) > 0:
            raise _Found({symbol: exact(x) for symbol, (x, _) in point.items()})
        size = reduce(
            lambda a, b: raw.mpf_add(a, raw.mpi_abs(b)[1], 53), boxes, raw.fone if len(boxes) == 1 else raw.fzero
        )
        # A sum that cannot be told from zero is no guide.
        return float(raw.to_float(raw.mpf_div(total[0], size, 53))) if box_sign(total) and size != raw.finf else -2.0


@cache
def _places(dimension: int, count: int) -> list[Place]:
    """Places at every scale, the moderate ones first."""
    chance = random.Random(0)
    scales = (_SCALES[n % len(_SCALES)] for n in range(count))
    found = [tuple(round(4 * chance.uniform(-1, 1) * scale) / 4 for _ in range(dimension)) for scale in scales]
    return sorted(dict.fromkeys([(0.0,) * dimension, *found]), key=lambda place: max(map(abs, place), default=0))


def _climb(height: _Landscape, start: Place, steps: int) -> None:
    """The simplex method of Nelder and Mead. SciPy's would cost the worker more time to import than to run."""
    reach = 0.25 + max(map(abs, start)) / 8
    corners = [start, *(tuple(u + reach * (i == j) for j, u in enumerate(start)) for i in range(len(start)))]
    simplex = [(height(corner), corner) for corner in corners]

    def along(share: float, origin: Place, target: Place) -> tuple[float, Place]:
        place = tuple(a + share * (b - a) for a, b in zip(origin, target, strict=True))
        return height(place), place

    for _ in range(steps):
        worst, *others = sorted(simplex)
        centre = tuple(sum(column) / len(others) for column in zip(*(corner for _, corner in others), strict=True))
        new = along(2, worst[1], centre)
        if new[0] > others[-1][0]:
            new = max(new, along(3, worst[1], centre))
        elif new[0] <= others[0][0] and (new := along(0.5, worst[1], centre))[0] <= worst[0]:
            others[:-1] = [along(0.5, corner, others[-1][1]) for _, corner in others[:-1]]
            new = along(0.25, others[-1][1], worst[1])
        simplex = [new, *others]


def _starts(heights: dict[Place, float]) -> Iterator[Place]:
    """The highest place within each distance of the middle, so that a limit at infinity does not draw them all."""
    for far in (_FARTHEST, 3, 8, 1.5, 20, 5, 50):
        yield max((place for place in heights if max(map(abs, place)) <= far), key=heights.__getitem__)


def changes_sign(e: sp.Expr, bounds: Bounds) -> bool:
    """True if a few places show both signs. That is much cheaper than an attempt to prove one."""
    return all(_first_positive(side * e, bounds, _places(len(bounds), 12)) for side in (1, -1))


def _first_positive(e: sp.Expr, bounds: Bounds, places: list[Place]) -> bool:
    height = _Landscape(e, bounds, ())
    try:
        for place in places:
            height(place)
    except _Found:
        return True
    return False


def positive_point(
    e: sp.Expr, bounds: Bounds, *, thorough: bool, integers: Collection[sp.Symbol] = ()
) -> dict[sp.Symbol, sp.Expr] | None:
    """Rational values inside the open bounds at which `e` is proved to be positive, or None if none were found."""
    height, dimension = _Landscape(e, bounds, integers), len(bounds)
    try:
        heights = {place: height(place) for place in _places(dimension, (120 if thorough else 25) * dimension)}
        for start in list(dict.fromkeys(_starts(heights)))[: 7 if thorough else 2] if dimension else ():
            _climb(height, start, (25 if thorough else 5) * dimension)
    except _Found as found:
        point: dict[sp.Symbol, sp.Expr] = found.args[0]
        return point
    return None

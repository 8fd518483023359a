"""A numerical search for a point at which an expression is positive. Interval arithmetic confirms what it finds."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, reduce
from itertools import product
from typing import Any

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.intervals import Box, attempt, attempt_each, box_sign, exact, middle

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


def _relative(terms: list[Box], prec: int, point: Callable[[], dict[sp.Symbol, sp.Expr]]) -> float:
    """A sum over the sum of its terms' sizes; raises `_Found` with the point if that is positive."""
    total = reduce(lambda a, b: raw.mpi_add(a, b, prec), terms)
    if box_sign(total) > 0:
        raise _Found(point())
    size = reduce(lambda a, b: raw.mpf_add(a, raw.mpi_abs(b)[1], 53), terms, raw.fzero if terms[1:] else raw.fone)
    # A sum that cannot be told from zero is no guide.
    return float(raw.to_float(raw.mpf_div(total[0], size, 53))) if box_sign(total) and size != raw.finf else -2.0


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
        return _relative(boxes, prec, lambda: {symbol: exact(x) for symbol, (x, _) in point.items()})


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


def excess(lhs: sp.Expr, rhs: sp.Expr) -> sp.Expr:
    """lhs − rhs with each side kept whole, so that a search measures it against the sides and not their terms."""
    return sp.Add(lhs, -rhs, evaluate=False) if lhs != 0 != rhs else lhs - rhs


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


def _far_search(e: sp.Expr, bounds: Bounds, side: int, values: Mapping[sp.Symbol, sp.Expr]) -> None:
    """Maximise over t = exp(side·y) for whole numbers y: first over powers of 2, then by halving the step."""
    t = list(bounds)[-1]
    prec = 100 + max((max(value.p, value.q).bit_length() for value in values.values()), default=0)
    boxes = {p: attempt(value, prec) for p, value in values.items()}
    lo, hi = (attempt(end, prec, boxes) for end in bounds[t])

    @cache
    def height(y: int) -> float:
        box = attempt(point := sp.exp(side * y), prec)
        if not (raw.mpf_lt(lo[1], box[0]) and raw.mpf_lt(box[1], hi[0])):
            return -2.0
        return _relative(attempt_each(sp.Add.make_args(e), prec, boxes | {t: box}), prec, lambda: {**values, t: point})

    best = max((2**n for n in range(3, 24)), key=height)
    for n in range(best.bit_length() - 2, -1, -1):
        best = max((best, best - 2**n, best + 2**n), key=height)


def _far_values(ranges: Bounds) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Plain values of the parameters, and then each in turn huge or tiny."""
    boxes = {p: (attempt(lo, 64)[1], attempt(hi, 64)[0]) for p, (lo, hi) in ranges.items()}
    plain = {p: exact(middle(*box)) for p, box in boxes.items()}
    yield plain
    for bits, (p, (lo, hi)) in product((20, -20, 2500, -2500), boxes.items()):
        if raw.mpf_lt(lo, far := raw.from_man_exp(1, bits)) and raw.mpf_lt(far, hi):
            yield plain | {p: exact(far)}


def counterexample(e: sp.Expr, bounds: Bounds, integers: Collection[sp.Symbol]) -> dict[sp.Symbol, sp.Expr] | None:
    """As `positive_point`, and also at scales such as exp(−10⁶), where a claim with logarithms may first fail.

    The last symbol is the variable.
    """
    if point := positive_point(e, bounds, thorough=True, integers=integers):
        return point
    *ranges, (t, ends) = bounds.items()
    if not any(f.has(t) for f in e.atoms(sp.log)) or any(end.free_symbols for _, pair in ranges for end in pair):
        return None
    sides = [side for side, end, far in zip((-1, 1), ends, (0, sp.oo), strict=True) if end == far]
    try:
        for values, side in product(_far_values(dict(ranges)), sides):
            _far_search(e, bounds, side, values)
    except _Found as found:
        point = found.args[0]
    return point

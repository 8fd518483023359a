"""Sums and integrals at given values of the symbols. Short sums are exact, the rest estimates with a wide margin."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from .arithmetic import ZERO, Arithmetic, NoValue, Number, Unclear

Term = Callable[[Number], Number]
_WRITTEN_OUT, _HEAD = 200, 16
_REACH, _NEGLIGIBLE = 55, 1e-9


def _float(m: Arithmetic, x: Number) -> float:
    if isinstance(x, float):
        return x
    lo, hi = map(float, m.ends(x))
    if not math.isfinite(lo - hi) or hi - lo > 1e-12 * abs(hi):
        raise Unclear
    return hi


def _node(lo: Fraction, hi: Fraction | float, u: float) -> tuple[Fraction, float]:
    """A point that crowds towards both ends as u runs over the line, and its derivative in u."""
    grown = Fraction(math.exp(u))
    if isinstance(hi, float):
        return lo + grown, float(grown)
    return lo + (hi - lo) * grown / (1 + grown), float((hi - lo) * grown / (1 + grown) ** 2)


def _quadrature(
    m: Arithmetic, term: Term, lo: Fraction, hi: Fraction | float, step: float = 0.5
) -> tuple[float, float]:
    """The trapezoidal rule in u, and a margin from its difference to the rule with every other point."""
    sums, size, most = [0.0, 0.0], 0.0, int(_REACH / step)
    for steps in (range(most), range(-1, -most, -1)):
        for n in steps:
            x, weight = _node(lo, hi, n * step)
            try:
                value = _float(m, term(x)) * weight * step
            except NoValue:
                raise Unclear from None
            sums[n % 2], size = sums[n % 2] + value, size + abs(value)
            if abs(n * step) > 4 and abs(value) < _NEGLIGIBLE * size:
                break
        else:
            raise Unclear
    if abs(sums[0] - sums[1]) > 3e-4 * size and step > 0.2:
        return _quadrature(m, term, lo, hi, step / 2)
    return sum(sums), 2 * abs(sums[0] - sums[1]) + 100 * _NEGLIGIBLE * size


def _estimate(m: Arithmetic, value: float, margin: float) -> Number:
    return m.hull(Fraction(value - margin), Fraction(value + margin))


def integral(m: Arithmetic, term: Term, lo: Number, hi: Number) -> Number:
    """The integral of a term."""
    lo, hi = _float(m, lo), _float(m, hi)
    if lo >= hi:
        return ZERO if lo == hi else -integral(m, term, hi, lo)
    if lo == -math.inf:
        middle = 0.0 if hi == math.inf else hi
        return m.add(integral(m, lambda x: term(-x), -middle, math.inf), integral(m, term, middle, hi))
    if hi - lo < 1e-4 * abs(lo):
        raise Unclear
    return _estimate(m, *_quadrature(m, term, Fraction(lo), hi if hi == math.inf else Fraction(hi)))


def series(m: Arithmetic, term: Term, lo: Number, hi: Number) -> Number:
    """The sum of a term. Beyond the first terms of a long one, it is the integral by the midpoint rule."""
    if not all(end == math.inf or (isinstance(end, Fraction) and end.denominator == 1) for end in (lo, hi)):
        raise Unclear
    if not (isinstance(lo, Fraction) and lo <= hi + 1):
        raise Unclear
    count = int(hi + 1 - lo) if hi - lo < _WRITTEN_OUT else _HEAD
    head = reduce(m.add, (term(lo + n) for n in range(count)), ZERO)
    if lo + count > hi:
        return head
    edges = [lo + count - 1] if hi == math.inf else [lo + count - 1, hi]
    margin = sum(abs(_float(m, term(j + 1)) - _float(m, term(j))) for j in edges) / 4
    value, error = _quadrature(m, term, lo + count - Fraction(1, 2), hi + Fraction(1, 2))
    return m.add(head, _estimate(m, value, error + margin))

"""Where to test a claim: at ends, cuts and extreme values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, islice, product
from typing import NamedTuple

import sympy as sp

from ..statement import Landmarks, Statement
from .arithmetic import ONE, ZERO, Arithmetic, NoValue, Number, Unclear, signs
from .evaluation import Place

_TINY = Fraction(1, 2**100)
_DECLARED = ("integer", "even", "odd", "prime", "composite", "rational", "algebraic", "zero")


def values(place: Place, formulas: Iterable[sp.Expr]) -> Iterator[Number]:
    """The values of those formulas that have one."""
    for e in dict.fromkeys(formulas):
        with suppress(NoValue, Unclear):
            yield place(e)


class Span(NamedTuple):
    """An interval whose ends have been evaluated."""

    m: Arithmetic
    lo: Number
    hi: Number
    closed: tuple[bool, bool]

    @classmethod
    def of(cls, interval: sp.Interval, place: Place) -> Span:
        closed = not interval.left_open, not interval.right_open
        return cls(place.m, place(interval.start), place(interval.end), closed)

    def holds(self, x: Number) -> bool | None:
        """Whether x is inside; None if that cannot be told."""
        gaps = self.m.order(x, self.lo), self.m.order(self.hi, x)
        allowed = [{0, 1} if closed else {1} for closed in self.closed]
        if any(not gap & good for gap, good in zip(gaps, allowed, strict=True)):
            return False
        return all(gap <= good for gap, good in zip(gaps, allowed, strict=True)) or None

    @property
    def has_interior(self) -> bool:
        return self.m.order(self.lo, self.hi) == {-1}

    def probes(self, suggested: Iterable[Number] = ()) -> list[Number]:
        """Points that are certainly inside: the suggested ones, the ends, next to the ends, and some between."""
        m, lo, hi = self.m, self.lo, self.hi
        ends = [end for end, closed in zip((lo, hi), self.closed, strict=True) if closed and self.has_interior]
        if not (isinstance(lo, float) or isinstance(hi, float)):
            shares = (Fraction(3, 7), _TINY, 1 - _TINY, Fraction(1, 997), Fraction(9, 11))
            inner = [m.add(lo, m.multiply(share, m.subtract(hi, lo))) for share in shares]
        else:
            start = next((end for end in (lo, hi) if not isinstance(end, float)), ZERO)
            steps = (Fraction(3, 7), _TINY, 1 / _TINY, Fraction(1, 997), Fraction(61, 3))
            inner = [m.add(start, side * m.multiply(step, 1 + abs(start))) for step in steps for side in (1, -1)]
        return [*filter(self.holds, suggested), *ends, *filter(self.holds, inner)]


def is_declared(p: sp.Symbol, x: Number) -> bool | None:
    """Whether x is the kind of number that p is declared to be, such as an even integer; None if that is not known."""
    facts = {fact: truth for fact, truth in p.assumptions0.items() if fact in _DECLARED}
    if isinstance(x, Fraction):
        return all(getattr(sp.Rational(x), f"is_{fact}") is truth for fact, truth in facts.items())
    return True if facts.keys() <= {"zero"} and signs(x) == {1} else None


def _axis(p: sp.Symbol, span: Span) -> list[Number]:
    found = span.probes([ONE])
    if p.is_integer:
        floors = (span.m.floor(x) for x in found)
        found = [n + step for n in floors if isinstance(n, Fraction) for step in (0, 1) if span.holds(n + step)]
    return [x for x in dict.fromkeys(found) if is_declared(p, x)]


def parameters(statement: Statement, landmarks: Landmarks, m: Arithmetic) -> Iterator[Place]:
    """Admissible values of the parameters: the proof's cases, then each in turn at its extremes, then all at once."""
    constants, rows = Place(m, {}), list[tuple[Number, ...]]()
    spans = {p: Span.of(interval, constants) for p, interval in statement.where.items()}
    for case in islice(landmarks.cases, 60):
        with suppress(NoValue, Unclear):
            row = tuple(constants(case.get(p.name, sp.S.Zero)) for p in spans)
            rows += [row] * all(spans[p].holds(x) and is_declared(p, x) for p, x in zip(spans, row, strict=True))
    axes = [_axis(p, span) for p, span in spans.items()]
    if all(axes):
        plain = tuple(axis[0] for axis in axes)
        rows += [(*plain[:i], x, *plain[i + 1 :]) for i, axis in enumerate(axes) for x in axis]
        rows += islice(product(*((min(axis, key=m.ends), max(axis, key=m.ends)) for axis in axes)), 8)
    for row in dict.fromkeys(rows):
        yield Place(m, {p.name: x for p, x in zip(spans, row, strict=True)})


def points(statement: Statement, landmarks: Landmarks, place: Place) -> list[Number]:
    """Points of the domain: the proof's own, on each side of its cuts, and where the claim's own numbers suggest."""
    m, span = place.m, Span.of(statement.domain, place)
    marks = list(islice(values(place, chain(landmarks.peaks, landmarks.cuts)), 12))
    finite = [x for x in marks if not isinstance(x, float)]
    beside = [m.multiply(x, 1 + side * _TINY) for x in finite for side in (1, -1)]
    found = [*span.probes(finite), *filter(span.holds, [*beside, ZERO, ONE, *place.values.values()])]
    return list(dict.fromkeys(found))

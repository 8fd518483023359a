"""Envelopes of sums and integrals that have no closed form, from the shape of their term."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import sympy as sp

from ...arithmetic.printing import show
from ...arithmetic.special import SumOf, Total
from ...arithmetic.substitution import INFINITE
from ...deadline import Stuck
from ...signs.crossings import SIGN_WORDS
from ...signs.limits import limit
from ...signs.regions import Region, cells
from ...signs.signs import compare, sign
from ...signs.smooth import extended, value_at
from ..reductions.envelopes import Envelope
from .closed_forms import Divergent, analytic, integral, sign_along, written_out


def _sum(*parts: sp.Expr | None) -> sp.Expr | None:
    return None if any(part is None for part in parts) else sp.Add(*parts)


class Comparison:
    """The ways to bound one sum or integral in a region. Each gives an `Envelope` or raises `Stuck`."""

    def __init__(self, total: Total, region: Region, sines: bool) -> None:
        self.g, self.x, lo, hi = total.args
        self.lo, self.hi = extended(lo, region), extended(hi, region)
        self.is_sum, self.region, self.sines = isinstance(total, SumOf), region, sines
        if compare(self.lo, self.hi, region) >= 0:
            raise Stuck(f"the limits of {show(total)} do not ascend")

    def shape(self, order: int, lo: sp.Expr, hi: sp.Expr) -> int:
        """The sign of the term, or of its first or second derivative, between two points."""
        formula, cell = analytic(self.g, self.x, lo, hi, self.region)
        side = sign_along(derivative := sp.diff(formula, self.x, order), self.x, cell)
        subject = ("the term", "the term's derivative", "the term's second derivative")[order]
        self.region.note("For {}, {} {} is {}.", cell.span(self.x), subject, derivative, SIGN_WORDS[side])
        return side

    def near(self, point: sp.Expr, inward: int, lo: sp.Expr, hi: sp.Expr) -> sp.Expr:
        """The term's limit at one end of an interval, if that is finite."""
        formula, cell = analytic(self.g, self.x, lo, hi, self.region)
        if (value := limit(formula, self.x, point, inward, cell)) in INFINITE:
            raise Stuck(f"{show(self.g)} is unbounded")
        return value

    def area(self, lo: sp.Expr, hi: sp.Expr) -> tuple[sp.Expr | None, sp.Expr | None]:
        """The term's integral twice, or bounds on it from the integral over all positive numbers."""
        g, x, zero = self.g, self.x, sp.S.Zero
        try:
            return (integral(g, x, lo, hi, self.region, self.sines),) * 2
        except Stuck as obstacle:
            if isinstance(obstacle, Divergent) or compare(lo, zero, self.region) < 0 or self.shape(0, zero, sp.oo) < 0:
                raise
        whole = integral(g, x, zero, sp.oo, self.region, self.sines)
        with suppress(Stuck):
            if sign(lo, self.region) and self.shape(1, zero, sp.oo) < 0:
                lower = whole - lo * self.near(zero, 1, zero, sp.oo) if hi is sp.oo else zero
                return lower, whole - lo * value_at(g, x, lo, self.region)
        return zero, whole

    def head(self, count: int) -> sp.Expr:
        """The first terms of a sum. All of them must be there."""
        if count > 1 and self.hi is not sp.oo:
            raise Stuck("the sum may be short")
        return written_out(self.g, self.x, self.lo, count, self.region)

    def from_before(self) -> Envelope:
        """A monotone term lies between its integrals over the unit intervals on its two sides."""
        side = self.shape(1, self.lo - 1, self.hi + sp.S.Half)
        lower, upper = self.area(self.lo - 1, self.hi)
        reason = "comparison of a monotone term with its integral"
        return Envelope(None, upper, reason) if side < 0 else Envelope(lower, None, reason)

    def from_within(self, count: int) -> Envelope:
        """After `count` terms, a monotone sum is its integral plus something between its first and its last term."""
        start, head = self.lo + count, self.head(count)
        side = self.shape(1, start - sp.S.Half, self.hi + sp.S.Half)
        first, last = value_at(self.g, self.x, start, self.region), self.near(self.hi, -1, start, self.hi)
        (lower, upper), (least, most) = self.area(start, self.hi), (last, first) if side < 0 else (first, last)
        return Envelope(_sum(head, lower, least), _sum(head, upper, most), "comparison with the integral")

    def convex(self, count: int) -> Envelope:
        """The midpoint rule falls short of a convex function's integral, and the trapezoidal rule exceeds it."""
        start, head, half = self.lo + count, self.head(count), sp.S.Half
        if self.shape(2, start - half, self.hi + half) < 0:
            raise Stuck("the term is not convex")
        ends = value_at(self.g, self.x, start, self.region) + self.near(self.hi, -1, start, self.hi)
        lower, upper = _sum(head, self.area(start, self.hi)[0], ends / 2), self.area(start - half, self.hi + half)[1]
        return Envelope(lower, _sum(head, upper), "the inequalities of Hermite and Hadamard")

    def unimodal(self) -> Envelope:
        """An infinite sum of a positive term that rises and then falls is within its highest value of the integral."""
        x, start = self.x, self.lo - 1
        formula, cell = analytic(self.g, x, start, sp.oo, self.region)
        pieces = cells(cell, x, lambda part: sign(sp.diff(formula, x), part))
        if (
            self.hi is not sp.oo
            or [side for _, side in pieces] not in ([1, -1], [-1])
            or self.shape(0, start, sp.oo) < 0
        ):
            raise Stuck("the term does not rise and then fall")
        summit = pieces[-1][0].bounds[x][0]
        top, (lower, upper) = self.near(summit, 1, summit, sp.oo), self.area(start, sp.oo)
        return Envelope(_sum(lower, -top), _sum(upper, top), "comparison of a term that has one peak with its integral")

    def partial_sum(self, count: int) -> Envelope:
        """A sum of positive terms is at least its first few."""
        if self.shape(0, self.lo, self.hi + sp.S.Half) < 0:
            raise Stuck("the term is negative")
        return Envelope(self.head(count), None, "dropping positive terms")

    def by_ends(self, count: int) -> Envelope:
        """A monotone term lies between its values at the ends, or at the ends of `count` equal parts of an integral."""
        margin = sp.S.Half if self.is_sum else 0
        if self.hi is sp.oo or self.lo is -sp.oo:
            raise Stuck("the range is infinite")
        side, width = self.shape(1, self.lo - margin, self.hi + margin), (self.hi - self.lo + 2 * margin) / count
        inner = sp.Add(*(value_at(self.g, self.x, self.lo + n * width, self.region) for n in range(1, count)))
        ends = [self.near(end, inward, self.lo, self.hi) for end, inward in ((self.lo, 1), (self.hi, -1))]
        lower, upper = (width * (inner + end) for end in (ends if side > 0 else ends[::-1]))
        return Envelope(lower, upper, "the monotonicity of the term")

    def whole_line(self) -> Envelope:
        """An integral, from that over all positive numbers."""
        return Envelope(*self.area(self.lo, self.hi), "comparison with the integral over all positive numbers")

    def ways(self) -> list[Callable[[], Envelope]]:
        """Every way, the plainest first."""
        if not self.is_sum:
            return [self.whole_line, partial(self.by_ends, 1), partial(self.by_ends, 24)]
        return [
            self.from_before,
            partial(self.from_within, 0),
            self.unimodal,
            partial(self.by_ends, 1),
            partial(self.partial_sum, 1),
            *(partial(self.convex, n) for n in (0, 3)),
            partial(self.from_within, 12),
        ]


def majorants(total: Total, region: Region) -> Iterator[Total]:
    """Larger sums or integrals of a positive term: each lacks one positive summand of a denominator."""
    g, x, lo, hi = total.args
    margin = sp.S.Half if isinstance(total, SumOf) else 0
    formula, cell = analytic(g, x, extended(lo, region) - margin, extended(hi, region) + margin, region)
    for factor in sp.Mul.make_args(formula) if sign_along(formula, x, cell) > 0 else ():
        base, n = factor.as_base_exp()
        if base.is_Add and base.has(x) and n.is_negative and all(sign_along(a, x, cell) > 0 for a in base.args):
            yield from (total.func(formula / factor * (base - a) ** n, x, lo, hi) for a in base.args)

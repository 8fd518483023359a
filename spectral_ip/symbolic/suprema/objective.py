"""A function on an interval, in the form that the methods work on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, product
from typing import TypeVar

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.intervals import attempt, exact, is_finite, middle, tight
from ..arithmetic.reading import read
from ..arithmetic.substitution import partial_parts, put
from ..deadline import Stuck, remaining, within
from ..signs.regions import Region, cases
from ..signs.signs import compare, sign
from ..signs.smooth import extended
from ..statement import Landmarks, Statement

T = TypeVar("T")
Point = dict[sp.Symbol, sp.Expr]
_ARITHMETIC = {"integer", "even", "odd", "prime", "composite", "rational", "algebraic"}


def ranges_of(statement: Statement) -> dict[sp.Symbol, sp.Interval]:
    """The range of each parameter in exact numbers, narrowed by what is declared of it."""
    ranges, region = {}, Region()
    for p, given in statement.where.items():
        lo, hi = (extended(read(end, {}), region) for end in (given.start, given.end))
        if (side := compare(lo, sp.S.Zero, region)) < 0:
            raise ValueError(f"the range of {p} must be an Interval of positive numbers, not {given!r}")
        left_open = bool(given.left_open) or (side == 0 and p.is_zero is False)
        if p.is_integer and (side or left_open) and compare(lo, sp.S.One, region) < 0 < compare(hi, sp.S.One, region):
            lo, left_open = sp.S.One, False
        elif side == 0:
            lo = sp.S.Zero
        ranges[p] = sp.Interval(lo, hi, left_open, given.right_open)
    return ranges


def _simple_between(lo: sp.Expr, hi: sp.Expr) -> sp.Expr:
    region = Region()
    for guess in map(sp.Rational, ("1", "2", "1/2", "3", "1/4", "4", "3/2", "10", "1/10", "-1")):
        if compare(lo, guess, region) < 0 < compare(hi, guess, region):
            return guess
    for bits in (20, 200, 2000):
        guess = exact(middle(tight(lo, bits)[1], tight(hi, bits)[0]))
        if compare(lo, guess, region) < 0 < compare(hi, guess, region):
            return guess
    raise Stuck(f"no number was found between {lo} and {hi}")


@dataclass(frozen=True)
class Objective:
    """f(t) between `lo` and `hi`, and the value claimed for it, if any.

    Attributes
    ----------
    closed
        Whether the left and the right end belong to the domain.
    ranges
        The interval of each parameter.
    names
        The caller's symbol for each of ours.
    landmarks
        Where the methods record the places that the audit should test.
    """

    f: sp.Expr
    t: sp.Symbol
    lo: sp.Expr
    hi: sp.Expr
    closed: tuple[bool, bool]
    claimed: sp.Expr
    ranges: Mapping[sp.Symbol, sp.Interval]
    names: Mapping[sp.Symbol, sp.Symbol]
    landmarks: Landmarks

    @classmethod
    def of(cls, statement: Statement, landmarks: Landmarks, zeros: Sequence[sp.Symbol] = ()) -> Objective:
        """Make the variable real, the floats exact, and the parameters positive, apart from `zeros`."""
        t, domain = statement.t, statement.domain
        ranges = {p: interval for p, interval in ranges_of(statement).items() if p not in zeros}
        # The variable is never made positive: sympy would then decide t > 0, and lose the point t = 0.
        own = {t: sp.Symbol(t.name, real=True)} | {p: sp.Symbol(p.name, positive=True) for p in ranges}
        names = own | dict.fromkeys(zeros, sp.S.Zero)
        f, claimed, lo, hi = (read(e, names) for e in (statement.f, statement.claimed, domain.start, domain.end))
        if not zeros and (
            t.is_real is False
            or (t.is_extended_nonnegative and lo.is_extended_negative)
            or (t.is_extended_nonpositive and hi.is_extended_positive)
        ):
            raise ValueError(
                f"the assumptions on {t} do not hold on {domain}, and sympy may already have used them to "
                "simplify the function; declare it real"
            )
        closed = not domain.left_open, not domain.right_open
        positive = {
            own[p]: sp.Interval(i.start, i.end, i.left_open or i.start == 0, i.right_open) for p, i in ranges.items()
        }
        return cls(f, own[t], lo, hi, closed, claimed, positive, {new: old for old, new in own.items()}, landmarks)

    def at(self, values: Mapping[sp.Symbol, sp.Expr]) -> Objective:
        """The objective with some parameters given values."""
        f, lo, hi, claimed = (put(e, values) for e in (self.f, self.lo, self.hi, self.claimed))
        ranges = {p: interval for p, interval in self.ranges.items() if p not in values}
        return replace(self, f=f, lo=lo, hi=hi, claimed=claimed, ranges=ranges)

    @property
    def is_void(self) -> bool:
        """Whether some part has no value whatever its symbols are, as at a pole in a parameter that is fixed."""
        for part in (part for e in (self.f, self.claimed, self.lo, self.hi) for part in partial_parts(e)):
            if (part.is_Pow or isinstance(part, sp.log)) and not part.args[0].free_symbols:
                exponent = part.exp if part.is_Pow else sp.S.NegativeOne
                with suppress(Stuck):
                    if exponent.is_negative and not sign(part.args[0], Region()):
                        return True
        return False

    def regions(self) -> list[Region]:
        """The parameters' open box, and its faces where a range includes an end."""
        found = [Region({p: (interval.start, interval.end) for p, interval in self.ranges.items()})]
        for p, interval in self.ranges.items():
            ends = [
                end
                for end, left_out in (
                    (interval.start, interval.left_open),
                    (interval.end, interval.right_open),
                )
                if not left_out
            ]
            found += [region.at(p, end) for region in found for end in ends]
        return found

    def admits(self, values: Point) -> bool:
        """Whether the values respect what the caller declared of each symbol, such as being an even integer."""
        return all(
            getattr(value, f"is_{fact}") is truth
            for p, value in values.items()
            for fact, truth in self.names[p].assumptions0.items()
            if fact in _ARITHMETIC
        )

    def _misses_integers(self, region: Region) -> bool:
        """Whether the region is certain to hold no admissible value of some integer parameter."""
        for p in (p for p in self.ranges if self.names[p].is_integer):
            lo, hi = region.bounds[p] if p in region.bounds else (region.fixed[p],) * 2
            if lo.is_number and hi.is_number and is_finite(box := (attempt(lo, 64)[0], attempt(hi, 64)[1])):
                near = sp.Range(exact(raw.mpf_ceil(box[0])), exact(raw.mpf_floor(box[1])) + 1)
                if not any(self.admits({p: n}) and (p in region.fixed or n not in (lo, hi)) for n in near):
                    return True
        return False

    def cases(self, question: Callable[[Region], T]) -> list[tuple[Region, T]]:
        """Answer for all values of the parameters, apart from isolated ones at which the claim has no meaning."""

        def answer(region: Region) -> list[T]:
            return [] if self.at(region.fixed).is_void or self._misses_integers(region) else [question(region)]

        found = [(r, a) for whole in self.regions() for r, answers in cases(whole, answer) for a in answers]
        if not found:
            raise Stuck("the function has no value for any admissible values of the parameters")
        for region, _ in found:
            with suppress(Stuck, OverflowError), within(remaining() / 10, "a sample"):
                self.landmarks.cases.append({p.name: value for p, value in self.sample(region).items()})
        return found

    def sample(self, region: Region) -> Point:
        """Simple values of the parameters inside a region."""
        values: Point = {}
        for p, (lo, hi) in region.bounds.items():
            lo, hi = lo.xreplace(values), hi.xreplace(values)
            whole = sp.floor(lo) + 1 if self.names[p].is_integer else hi
            values[p] = whole if compare(whole, hi, Region()) < 0 else _simple_between(lo, hi)
        return values | {p: value.xreplace(values) for p, value in region.fixed.items()}

    def samples(self) -> Iterator[Point]:
        """Values of the parameters, from plain to extreme. They can refute a claim but never prove one."""
        tried = [sp.Rational(v) for v in ("1", "2", "1/2", "10", "1/10", "3", "1e3", "1e-3", "1e9", "1e-9")]
        axes = []
        for p, interval in self.ranges.items():
            inside = [
                self.sample(Region({p: (interval.start, interval.end)}))[p],
                *tried,
                interval.start,
                interval.end,
            ]
            axes.append([v for v in dict.fromkeys(inside) if interval.contains(v) is sp.true and self.admits({p: v})])
        for indices in sorted(
            product(*(range(len(axis) if len(axes) < 5 else min(2, len(axis))) for axis in axes)), key=sum
        ):
            yield {p: axis[i] for p, axis, i in zip(self.ranges, axes, indices, strict=True)}

    def contains(self, point: sp.Expr, region: Region) -> bool:
        """Whether a finite point is in the domain."""
        left, right = compare(point, self.lo, region), compare(self.hi, point, region)
        return (left > 0 or (left == 0 and self.closed[0])) and (right > 0 or (right == 0 and self.closed[1]))

    def approach(self, point: sp.Expr) -> Iterator[sp.Expr]:
        """Simple numbers ever closer to a constant or to ±∞, from both sides."""
        if point.is_Rational or (isinstance(point, sp.exp) and point.args[0].is_Integer):
            yield point
        for n in (0, 1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 32, 64, 128, 256, 512):
            if point in (sp.oo, -sp.oo):
                yield sp.sign(point) * (10**n if n <= 64 else sp.exp(4 * n))
                continue
            near = point
            if not point.is_Rational:
                with suppress(Stuck, ValueError, OverflowError):
                    near = sp.floor(exact(tight(point, 4 * n + 30)[0]) * 10**n) / 10**n
            yield from (near + k * sp.Rational(1, 10**n) for k in (0, 1, -1, 2))
        if point not in (sp.oo, -sp.oo):
            yield point
        for n in (4, 5, 6, 8, 12, 16, 24, 32, 50):
            far = sp.exp(10**n)
            yield from ([sp.sign(point) * far] if point in (sp.oo, -sp.oo) else (point + 1 / far, point - 1 / far))

    def fresh_symbol(self) -> sp.Symbol:
        """A real symbol whose name is not in use."""
        taken = {symbol.name for symbol in self.names}
        return next(sp.Symbol(name, real=True) for n in count() if (name := f"u{n or ''}") not in taken)

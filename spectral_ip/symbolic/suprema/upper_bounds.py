"""Bounds on a function over a box that are tighter than plain interval arithmetic gives."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.intervals import Box, attempt, box_sign, exact, greatest, holds, is_finite, least, middle
from ..arithmetic.printing import Phrase, phrase
from ..arithmetic.substitution import Provided
from ..deadline import Stuck, Undefined, remaining, within
from ..signs.limits import limit
from ..signs.regions import Region, cells
from ..signs.signs import sign
from ..signs.smooth import resolve

_KINKS = (sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.floor, Provided)
_derivative = lru_cache(maxsize=256)(sp.diff)


class _Monotone(NamedTuple):
    """A part of f that is monotone from an end of the domain to `reach`, and tends to `limit` at that end."""

    part: sp.Expr
    side: int
    end: Box
    reach: Any
    limit: Box


class UpperBounds:
    """Upper bounds of f(t) over boxes."""

    def __init__(self, f: sp.Expr, t: sp.Symbol, prec: int) -> None:
        self.f, self.t, self.prec = f, t, prec
        self.tamed: list[_Monotone] = []

    def at(self, e: sp.Expr, x: Any) -> Box:
        """Enclose the value at one point."""
        return attempt(e, self.prec, {self.t: (x, x)})

    def tame(self, lo: sp.Expr, hi: sp.Expr, side: int) -> list[Phrase]:
        """Find the parts of f that are 0/0 or ∞ − ∞ at one end, and prove them monotone next to it."""
        t, end, notes = self.t, (lo, hi)[side], []
        box = attempt(lo, self.prec)[0], attempt(hi, self.prec)[1]
        for part in dict.fromkeys(sp.postorder_traversal(self.f)):
            if not (part.is_Add or part.is_Mul) or part.has(*_KINKS) or part == self.f:
                continue
            if is_finite(attempt(part, self.prec, self.known(*box), closure=True)):
                continue
            with suppress(Stuck), within(remaining() / 10, "the analysis of an end"):
                whole = Region({t: (lo, hi)})
                cell = cells(whole, t, lambda c, e=part: resolve(e, c))[-side][0]  # type: ignore[misc]
                if (value := limit(part, t, end, 1 - 2 * side, cell)) in (sp.oo, -sp.oo):
                    continue
                cell = cells(cell, t, lambda c, e=part: sign(sp.diff(e, t), c))[-side][0]  # type: ignore[misc]
                reach = attempt(cell.bounds[t][1 - side], self.prec)[side]
                self.tamed.append(_Monotone(part, side, attempt(end, self.prec), reach, attempt(value, self.prec)))
                template = "So {} is monotone for {}, and tends to {} at {}."
                notes += [*whole.notes, phrase(template, part, cell.span(t), value, end)]
        return notes

    def known(self, a: Any, b: Any) -> dict[sp.Expr, Box]:
        """The range of t, and of each monotone part, on [a, b]."""
        boxes = {self.t: (a, b)}
        for part, side, end, reach, value in self.tamed:
            if raw.mpf_ge(a, reach) if side else raw.mpf_le(b, reach):
                beyond = [raw.mpf_ge(x, end[0]) if side else raw.mpf_le(x, end[1]) for x in (a, b)]
                # An irrational end is a box, and the limit says nothing of a piece that lies within it.
                if all(beyond):
                    continue
                ends = [value if out else self.at(part, x) for out, x in zip(beyond, (a, b), strict=True)]
                boxes[part] = least(ends[0][0], ends[1][0]), greatest(ends[0][1], ends[1][1])
        return boxes

    def _unkinked(self, e: sp.Expr, box: Box) -> sp.Expr:
        """The smooth formula that `e` has throughout a box; raises `Undefined` if a kink may be inside."""
        if not e.has(*_KINKS):
            return e

        def possible(difference: sp.Expr) -> set[int]:
            found = box_sign(attempt(difference, self.prec, {self.t: box}))
            return {found} if found else {-1, 0, 1}

        def side(difference: sp.Expr) -> int:
            if len(found := possible(difference)) > 1:
                raise Undefined("a kink")
            return found.pop()

        if isinstance(e, Provided):
            return self._unkinked(e.args[0], box)
        if isinstance(e, sp.Piecewise):
            truths = ((holds(condition, possible), value) for value, condition in e.args)
            truth, value = next((pair for pair in truths if pair[0] is not False), (None, None))
            if not truth:
                raise Undefined("a kink")
            return self._unkinked(value, box)
        args = [self._unkinked(arg, box) for arg in e.args]
        if isinstance(e, sp.floor):
            steps = attempt(e, self.prec, {self.t: box})
            if steps[0] != steps[1]:
                raise Undefined("a jump")
            return exact(steps[0])
        if isinstance(e, sp.Abs):
            return side(args[0]) * args[0]
        if isinstance(e, sp.Max | sp.Min):
            return reduce(lambda a, b: a if (side(a - b) > 0) == isinstance(e, sp.Max) else b, args)
        return e.func(*args)

    def top(self, a: Any, b: Any, centre: Box) -> Any:
        """An upper bound of f on [a, b], given its value at `middle(a, b)`."""
        top = attempt(self.f, self.prec, self.known(a, b), closure=True)[1]
        with suppress(Undefined):
            # The mean value theorem, whose excess shrinks with the square of the width.
            smooth, x = self._unkinked(self.f, (a, b)), middle(a, b)
            if is_finite((a, b)) and not smooth.has(*_KINKS):
                value, slope = (attempt(e, self.prec, {self.t: (a, b)}) for e in (smooth, _derivative(smooth, self.t)))
                if is_finite(value) and is_finite(slope):
                    change = raw.mpi_mul(slope, raw.mpi_sub((a, b), (x, x), self.prec), self.prec)
                    top = least(top, raw.mpi_add(centre, change, self.prec)[1])
        return top

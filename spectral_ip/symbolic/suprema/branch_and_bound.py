"""Branch and bound in interval arithmetic, for a function without parameters that has no exact analysis."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

import mpmath
import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.intervals import Box, attempt, enclose, exact, greatest, is_finite, middle, tight
from ..arithmetic.printing import Phrase, phrase
from ..deadline import Stuck, remaining, within
from ..signs.regions import Region
from ..signs.signs import compare
from .maxima import peak_in
from .objective import Objective
from .upper_bounds import UpperBounds


class Search:
    """Narrows an enclosure of the supremum. `box` is valid at every moment, also after an interruption.

    Attributes
    ----------
    box
        Holds the supremum.
    best
        A point near which f reaches the lower end of `box`, or None.
    """

    def __init__(self, objective: Objective, bits: int) -> None:
        if compare(objective.lo, objective.hi, Region()) >= 0:
            raise Stuck("the domain has no interior")
        self.objective, self.prec = objective, bits + 40
        self.box: Box = (raw.fninf, raw.finf)
        self.best: sp.Expr | None = None
        self.pieces = 0
        self.notes: list[Phrase] = []
        self.bounds = UpperBounds(objective.f, objective.t, self.prec)

    def raise_floor(self, value: Any, point: sp.Expr) -> None:
        if raw.mpf_gt(value, self.box[0]):
            self.best, self.box = point, (value, self.box[1])

    def upper_bound(self, a: Any, b: Any, inside: Box) -> Any:
        """An upper bound of f on [a, b]; the value at the centre may raise the lower bound too."""
        x = middle(a, b)
        centre = self.bounds.at(self.objective.f, x)
        if raw.mpf_lt(inside[0], x) and raw.mpf_lt(x, inside[1]) and abs(x[2]) < 5000:
            self.raise_floor(centre[0], exact(x))
        return self.bounds.top(a, b, centre)

    def trimmed(self) -> tuple[sp.Expr, sp.Expr, Any]:
        """Give an end that defeats intervals, such as 0/0, to the exact method; return the rest and its bound."""
        objective, top = self.objective, raw.fninf
        ends = [objective.lo, objective.hi]
        for side in (0, 1):
            a, b = enclose(ends[0], self.prec), enclose(ends[1], self.prec)
            cut = middle(a[1], b[0])
            cut = middle(cut, b[0]) if side else middle(a[1], cut)
            piece = (cut, b[1]) if side else (a[0], cut)
            if is_finite(piece) and attempt(objective.f, self.prec, {objective.t: piece})[1] != raw.finf:
                continue
            if side:
                part = replace(objective, lo=exact(cut), closed=(True, objective.closed[1]))
            else:
                part = replace(objective, hi=exact(cut), closed=(objective.closed[0], True))
            with suppress(Stuck), within(remaining() / 6, "the analysis of an end"):
                peak = peak_in(part, region := Region())
                box = tight(peak.value, self.prec)
                self.raise_floor(box[0], peak.at)
                top, ends[side] = greatest(top, box[1]), exact(cut)
                self.notes += [phrase("Take first ${} < {} < {}$.", part.lo, part.t, part.hi), *region.notes]
                continue
            self.notes += self.bounds.tame(part.lo, part.hi, side)
        return ends[0], ends[1], top

    def run(self, done: Callable[[Box], bool]) -> None:
        """Halve the most promising piece until `done(box)`; raises `Stuck` if halving stops helping."""
        lo, hi, settled = self.trimmed()
        left, right = enclose(lo, self.prec), enclose(hi, self.prec)
        for end, closed in zip((self.objective.lo, self.objective.hi), self.objective.closed, strict=True):
            if closed:
                self.raise_floor(
                    attempt(self.objective.f, self.prec, {self.objective.t: enclose(end, self.prec)})[0], end
                )
        heap: list[tuple[Any, int, Any, Any, Any]] = []
        order = count()

        def push(a: Any, b: Any) -> None:
            top = self.upper_bound(a, b, (left[1], right[0]))
            # Among equal bounds the oldest goes first, so that one singular point cannot starve the rest.
            heapq.heappush(heap, (mpmath.mp.make_mpf(raw.mpf_neg(top)), next(order), top, a, b))
            self.pieces += 1

        push(left[0], right[1])
        while True:
            self.box = self.box[0], greatest(settled, heap[0][2] if heap else raw.fninf)
            if done(self.box):
                return
            if not heap or raw.mpf_le(heap[0][2], self.box[0]):
                raise Stuck("interval arithmetic cannot narrow the enclosure further")
            _, _, top, a, b = heapq.heappop(heap)
            x = middle(a, b)
            if x[3] > self.prec or abs(x[2]) > 5000:
                settled = greatest(settled, top)
            else:
                push(a, x)
                push(x, b)

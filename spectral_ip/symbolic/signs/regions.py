"""Open regions of variable and parameters, and their division into cells.

A question about a region either has one answer throughout, or raises `Split` to say where the
answer changes. `cells` and `cases` catch that and ask again on each part.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TypeVar

import sympy as sp

from ..arithmetic.printing import Phrase, listed, phrase, say
from ..deadline import Stuck

T = TypeVar("T")


@dataclass
class Split(Exception):
    """In `interval`, `function` is zero where `symbol` is one of the ascending `points`, with `signs` between."""

    symbol: sp.Symbol
    interval: tuple[sp.Expr, sp.Expr]
    points: Sequence[sp.Expr]
    function: sp.Expr
    signs: Sequence[int]


@dataclass
class Region:
    """Each symbol lies in an open interval, whose ends may depend on the symbols before it.

    Attributes
    ----------
    bounds, fixed
        The interval of each free symbol, and the value of each parameter that has just one.
    signs, resolved
        What has been proved throughout the region, and so holds in its parts.
    notes
        Those proofs in words.
    depth
        How many derivatives deep the present question is.
    """

    bounds: dict[sp.Symbol, tuple[sp.Expr, sp.Expr]] = field(default_factory=dict)
    fixed: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    signs: dict[sp.Expr, int] = field(default_factory=dict)
    resolved: dict[sp.Expr, sp.Expr] = field(default_factory=dict)
    notes: list[Phrase] = field(default_factory=list)
    depth: int = 0

    def between(self, symbol: sp.Symbol, lo: sp.Expr, hi: sp.Expr) -> Region:
        """The part where lo < symbol < hi. A new symbol comes last in the order."""
        bounds = {**self.bounds, symbol: (lo, hi)}
        return replace(self, bounds=bounds, signs=dict(self.signs), resolved=dict(self.resolved))

    def at(self, symbol: sp.Symbol, value: sp.Expr) -> Region:
        """The slice where a parameter has one value."""
        put = {symbol: value}
        bounds = {s: (a.xreplace(put), b.xreplace(put)) for s, (a, b) in self.bounds.items() if s != symbol}
        return Region(bounds, {s: v.xreplace(put) for s, v in self.fixed.items()} | put)

    def last(self, e: sp.Expr) -> sp.Symbol:
        """The symbol of `e` that comes last in the order."""
        present = e.free_symbols
        return next(s for s in reversed(self.bounds) if s in present)

    def parts(self, split: Split) -> list[Region]:
        """The open cells between the points of a split."""
        lo, hi = self.bounds[split.symbol]
        if split.interval != (lo, hi):
            raise Stuck("a sign changed inside a cell where it should not")
        cells = [self.between(split.symbol, a, b) for a, b in pairwise([lo, *split.points, hi])]
        for cell, sign in zip(cells, split.signs, strict=True):
            cell.signs[split.function] = sign
        return cells

    def note(self, template: str, *parts: object) -> None:
        """Record a step once."""
        if (step := Phrase(template, parts)) not in self.notes:
            self.notes.append(step)

    def span(self, symbol: sp.Symbol) -> Phrase:
        """A symbol's interval."""
        lo, hi = self.bounds[symbol]
        return phrase("${} < {}$", lo, symbol) if hi is sp.oo else phrase("${} < {} < {}$", lo, symbol, hi)

    def described(self) -> Phrase:
        """Every symbol's interval or value."""
        return listed([*map(self.span, self.bounds), *(phrase("${} = {}$", s, v) for s, v in self.fixed.items())])

    def __str__(self) -> str:
        return str(self.described())


def cells(region: Region, symbol: sp.Symbol, question: Callable[[Region], T]) -> list[tuple[Region, T]]:
    """Answer on each open cell of one symbol's interval, from left to right."""
    try:
        return [(region, question(region))]
    except Split as split:
        if split.symbol != symbol:
            raise
        parts = region.parts(split)
    return [answer for part in parts for answer in cells(part, symbol, question)]


def _after(notes: list[Phrase], found: list[tuple[Region, T]]) -> list[tuple[Region, T]]:
    """Put the notes that led to a split before those of its first part."""
    first = found[0][0]
    first.notes[:] = dict.fromkeys([*notes, *first.notes])
    return found


def cases(region: Region, question: Callable[[Region], T], depth: int = 0) -> list[tuple[Region, T]]:
    """Answer for all values of the parameters: on open cells and on the points between them."""
    region = replace(region, notes=[])
    try:
        return [(region, question(region))]
    except Split as split:
        if depth > 12:
            raise Stuck("the parameters fall into too many cases") from None
        parts = region.parts(split)
        for index, point in enumerate(split.points):
            parts.insert(2 * index + 1, region.at(split.symbol, point))
    return _after(region.notes, [answer for part in parts for answer in cases(part, question, depth + 1)])


def open_cells(region: Region, question: Callable[[Region], T], depth: int = 0) -> list[tuple[Region, T]]:
    """Answer on open cells of all the symbols. The cuts between them, which are nowhere dense, are left out."""
    region = replace(region, notes=[])
    try:
        return [(region, question(region))]
    except Split as split:
        if depth > 12:
            raise Stuck("the region falls into too many cells") from None
        parts = region.parts(split)
    return _after(region.notes, [answer for part in parts for answer in open_cells(part, question, depth + 1)])


def steps_of(found: Iterable[tuple[Region, object]]) -> list[str]:
    """The notes of all cases in order."""
    regions = [region for region, _ in found]
    steps: list[str] = []
    for region in regions:
        steps += [say("Case {}.", region.described())] if len(regions) > 1 else []
        steps += [say("{}", note) for note in region.notes]
    return steps

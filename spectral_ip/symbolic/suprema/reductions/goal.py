"""An inequality that is still to be proved, and a step that replaces it with others."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import sympy as sp

from ...arithmetic.printing import Phrase, phrase
from ...arithmetic.special import LogGamma, Total
from ...arithmetic.substitution import INFINITE
from ...deadline import Stuck, within
from ...signs.crossings import WAVES
from ...signs.regions import Region, Split, open_cells
from ...signs.signs import sign
from ...signs.smooth import resolve
from ...statement import Landmarks
from ..counterexamples import changes_sign
from ..objective import Objective


@dataclass(frozen=True)
class Goal:
    """lhs ≤ rhs throughout an open region, in which both are analytic.

    Both sides are continuous, so a proof may leave out any set that is nowhere dense. The variable and the
    parameters are all alike here. Only `goals` makes one.
    """

    lhs: sp.Expr
    rhs: sp.Expr
    bounds: tuple[tuple[sp.Symbol, tuple[sp.Expr, sp.Expr]], ...]

    @property
    def gap(self) -> sp.Expr:
        """lhs − rhs."""
        return self.lhs - self.rhs

    @property
    def symbols(self) -> list[sp.Symbol]:
        return [symbol for symbol, _ in self.bounds]

    @property
    def movable(self) -> list[sp.Symbol]:
        """The symbols on which no other's interval depends, the last one first."""
        ends = sp.Tuple(*(end for _, pair in self.bounds for end in pair))
        return [symbol for symbol in reversed(self.symbols) if not ends.has(symbol)]

    def region(self, last: sp.Symbol | None = None) -> Region:
        """A new region, with one of the movable symbols last in its order."""
        return Region(dict(sorted(self.bounds, key=lambda bound: bound[0] == last)))

    def others(self, *left_out: sp.Symbol) -> Region:
        """The region of the other symbols."""
        return Region({symbol: ends for symbol, ends in self.bounds if symbol not in left_out})

    def ends(self, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
        lo, hi = dict(self.bounds)[x]
        return lo, hi

    def fresh_symbol(self) -> sp.Symbol:
        """A real symbol whose name is not in use."""
        taken = {symbol.name for symbol in self.symbols}
        names = (f"{letter}{n or ''}" for n in count() for letter in "yzvw")
        return sp.Symbol(next(name for name in names if name not in taken), real=True)

    def objective(self, f: sp.Expr, x: sp.Symbol) -> Objective:
        """f as a function of x, for the methods that find suprema."""
        t, names = sp.Symbol(x.name, real=True), {symbol: symbol for symbol in self.symbols}
        return Objective(f.xreplace({x: t}), t, *self.ends(x), (False, False), sp.S.Zero, {}, names, Landmarks())

    def described(self) -> Phrase:
        where = phrase(" for {}", self.region().described()) if self.bounds else ""
        return phrase("${} <= {}${}", self.lhs, self.rhs, where)


class Reduction(NamedTuple):
    """The goals that together prove another, and why. `penalty` is added to the guess at how hard they are."""

    steps: list[Phrase]
    goals: list[Goal]
    penalty: float = 0.0


def _sides(lhs: sp.Expr, rhs: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Give a comparison with 0 two sides again."""
    if rhs != 0 or not lhs.is_Add:
        return lhs, rhs
    moved = sp.Add(*(term for term in lhs.args if term.could_extract_minus_sign()))
    return lhs - moved, -moved


def _goal(lhs: sp.Expr, rhs: sp.Expr, cell: Region) -> Goal:
    """The goal in the symbols that matter, each declared positive if it is."""
    needed = (lhs - rhs).free_symbols
    lhs, rhs = (lhs, rhs) if sp.Tuple(lhs, rhs).free_symbols == needed else (lhs - rhs, sp.S.Zero)
    for symbol, ends in reversed(cell.bounds.items()):
        needed |= sp.Tuple(*ends).free_symbols if symbol in needed else set()
    kept = {symbol: ends for symbol, ends in cell.bounds.items() if symbol in needed}
    positive = {x: sp.Symbol(x.name, positive=True) for x in kept if steady_sign(x, cell) == 1}
    bounds = tuple((positive.get(x, x), (lo.xreplace(positive), hi.xreplace(positive))) for x, (lo, hi) in kept.items())
    return Goal(*_sides(lhs.xreplace(positive), rhs.xreplace(positive)), bounds)


def conjuncts(lhs: sp.Expr, rhs: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    """Inequalities with fewer kinks that together give this one.

    |w| is w or −w, and a maximum or a minimum is one of its arguments, so it is enough to prove the inequality
    with each. That spares finding the kinks, which may be endless or have no formula. A w that varies with the index
    of a sum or an integral is left alone, since it may take both signs there at once.
    """
    for e in sp.postorder_traversal(lhs):
        is_one_value = isinstance(e, sp.Abs) and e.free_symbols <= lhs.free_symbols
        if is_one_value and any(part.free_symbols for part in e.atoms(*WAVES, Total)) and not rhs.has(e):
            return [pair for side in (1, -1) for pair in conjuncts(lhs.xreplace({e: side * e.args[0]}), rhs)]
    for side, kind in ((lhs, sp.Max), (rhs, sp.Min)):
        for e in sp.Mul.make_args(side):
            if isinstance(e, kind) and (side / e).is_positive:
                return [pair for arg in e.args for pair in conjuncts(lhs.xreplace({e: arg}), rhs.xreplace({e: arg}))]
    return [(lhs, rhs)]


def goals(lhs: sp.Expr, rhs: sp.Expr, region: Region) -> list[Goal]:
    """The goals that prove lhs ≤ rhs on a dense part of a region: one for each cell in which both are analytic."""
    if lhs is -sp.oo or rhs is sp.oo:
        return []
    found = []
    for pair in conjuncts(lhs, rhs):
        sides = open_cells(Region(dict(region.bounds)), lambda cell, pair=pair: [resolve(e, cell) for e in pair])  # type: ignore[misc]
        found += [_goal(left, right, cell) for cell, (left, right) in sides]
    return list(dict.fromkeys(found))


def resolved_end(end: sp.Expr, region: Region) -> sp.Expr:
    """An end of an interval, as `resolve` gives it."""
    return end if end in INFINITE else resolve(end, region)


def steady_sign(e: sp.Expr, region: Region, seconds: float = 0.3) -> int | None:
    """The sign of `e`, if it soon proves to be the same throughout the region."""
    with suppress(Stuck, Split), within(seconds, "a sign"):
        is_plain = e.is_rational_function() or e in region.signs
        if is_plain or not changes_sign(e, region.bounds):
            return sign(e, region)
    return None


def difficulty(goal: Goal) -> float:
    """A guess at the work in a goal, from its symbols and the functions in them."""
    parts = [e for e in dict.fromkeys(sp.preorder_traversal(goal.gap)) if e.free_symbols]
    special = sum(isinstance(e, (*WAVES, LogGamma, sp.LambertW, sp.erf)) for e in parts)
    plain = sum(e.is_Function or (e.is_Pow and not e.exp.is_Integer) for e in parts)
    return float(2 * len(goal.bounds) + special + plain / 2 + len(parts) / 30)


def all_goals(pairs: Iterable[tuple[sp.Expr, sp.Expr]], region: Region) -> list[Goal]:
    """The goals of several inequalities in one region."""
    return list(dict.fromkeys(goal for lhs, rhs in pairs for goal in goals(lhs, rhs, region)))

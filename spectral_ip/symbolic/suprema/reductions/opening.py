"""From a claim to its first goals. A goal is about an open region, so whatever may jump is dealt with here."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

from ...arithmetic.substitution import build
from ...deadline import NotReal, Stuck, Undefined
from ...signs.regions import Region, cells
from ...signs.signs import compare
from ...signs.smooth import branch, extended, resolve
from ..objective import Objective
from .goal import Reduction, all_goals, goals

Pair = tuple[sp.Expr, sp.Expr]


class Piece(NamedTuple):
    """A part of the domain and the parameters' ranges, and what was found on it. `fixed` may hold the variable."""

    region: Region
    pairs: list[Pair]


def _may_jump(e: sp.Basic) -> bool:
    """Whether an operation can be discontinuous at a point where it has a value, as x^y is at 0⁰."""
    if e.is_Pow and not e.exp.is_Number:
        return not (e.base.is_positive or e.exp.is_positive or e.exp.is_negative)
    return isinstance(e, sp.Piecewise | sp.floor)


def without_jumps(e: sp.Expr, region: Region) -> sp.Expr:
    """A formula for `e` that is continuous in the region, wherever it has a value."""
    if isinstance(e, sp.Piecewise):
        return without_jumps(branch(e, lambda part: resolve(part, region), region), region)
    if _may_jump(e):
        return resolve(e, region)
    args = tuple(without_jumps(part, region) for part in e.args)
    return e if args == e.args else build(e.func, *args)


def pieces(objective: Objective, question: Callable[[Pair, Region], list[Pair]]) -> list[Piece]:
    """Ask about the two sides on each open cell, on each cut and at each closed end, where they have a value."""
    t = objective.t

    def along(region: Region) -> list[Piece]:
        own = objective.at(region.fixed)
        lo, hi = extended(own.lo, region), extended(own.hi, region)
        if compare(lo, hi, region) >= 0:
            raise Stuck(f"the domain has no interior for {region}")
        found = cells(region.between(t, lo, hi), t, lambda cell: question((own.f, own.claimed), cell))
        ends = [end for end, closed in zip((lo, hi), own.closed, strict=True) if closed]
        answers = [Piece(*answer) for answer in found]
        for point in ends + [cell.bounds[t][0] for cell, _ in found[1:]]:
            there = own.at({t: point})
            try:
                pairs = [] if there.is_void else question((there.f, there.claimed), region)
            except Undefined as error:
                if isinstance(error, NotReal):
                    raise
                pairs = []
            answers.append(Piece(Region(region.bounds, region.fixed | {t: point}, notes=region.notes), pairs))
        return answers

    return [piece for _, found in objective.cases(along) for piece in found]


def goals_on(found: list[Piece]) -> Reduction:
    """The goals of all the pieces."""
    return Reduction([], [goal for region, pairs in found for goal in all_goals(pairs, region)])


def opening(objective: Objective) -> Reduction:
    """The goals that prove f ≤ claimed."""
    sides = sp.Tuple(objective.f, objective.claimed)
    whole = objective.regions()[0]
    if objective.lo.is_number and objective.hi.is_number and not any(map(_may_jump, sp.preorder_traversal(sides))):
        lo, hi = extended(objective.lo, whole), extended(objective.hi, whole)
        if compare(lo, hi, whole) < 0:
            # A continuous function keeps the inequality on the cuts and at the ends.
            return Reduction([], goals(objective.f, objective.claimed, whole.between(objective.t, lo, hi)))
    return goals_on(
        pieces(objective, lambda pair, region: [(without_jumps(pair[0], region), without_jumps(pair[1], region))])
    )

"""The methods that prove a goal outright. Each returns its steps or raises `Stuck`."""

from __future__ import annotations

from functools import reduce
from typing import Any

import sympy as sp
from mpmath import libmp as raw

from ...arithmetic.intervals import Box, attempt, attempt_each, box_sign, enclose, is_finite, middle
from ...arithmetic.printing import say
from ...deadline import Stuck
from ...signs.crossings import SIGN_WORDS
from ...signs.regions import Region, open_cells, steps_of
from ...signs.signs import boxes_of, compare, sign
from ..branch_and_bound import Search
from ..maxima import peak_in
from .goal import Goal, steady_sign
from .tails import negative_stretch

_BITS = 64


def by_sign(goal: Goal, last: sp.Symbol | None) -> list[str]:
    """Find the sign of rhs − lhs on each open cell, with one symbol taken as the variable."""

    def judge(cell: Region) -> None:
        if (side := sign(-goal.gap, cell)) < 0:
            raise Stuck("an inequality that would have been enough is false")
        cell.note("So {} is {}.", -goal.gap, SIGN_WORDS[side])

    return steps_of(open_cells(goal.region(last), judge))


def by_supremum(goal: Goal, x: sp.Symbol) -> list[str]:
    """Find the supremum over one symbol exactly, and compare."""
    level, f = goal.gap.as_independent(x, as_Add=True)

    def judge(cell: Region) -> None:
        if compare(peak_in(goal.objective(f, x), cell).value, -level, cell) > 0:
            raise Stuck("an inequality that would have been enough is false")
        cell.note("That is at most {}.", -level)

    return steps_of(open_cells(goal.others(x), judge))


def _against_constant(goal: Goal) -> sp.Expr:
    """An expression with the sign of the gap. A quotient stays bounded where both sides grow or vanish."""
    if goal.rhs.free_symbols and steady_sign(goal.rhs, goal.region()) == 1:
        return goal.lhs / goal.rhs - 1
    return goal.gap


def by_search(goal: Goal) -> list[str]:
    """Branch and bound in one symbol, with exact analysis of the ends."""
    f = _against_constant(goal)
    search = Search(goal.objective(f, *goal.symbols), _BITS - 40)
    search.run(lambda box: raw.mpf_sign(box[1]) <= 0 or raw.mpf_sign(box[0]) > 0)
    if raw.mpf_sign(search.box[1]) > 0:
        raise Stuck("an inequality that would have been enough is false")
    last = say("Interval arithmetic on {} pieces that cover what is left shows that ${} <= 0$.", search.pieces, f)
    return [*(say("{}", note) for note in search.notes), last]


def _narrowed(f: sp.Expr, slopes: dict[sp.Expr, sp.Expr], box: dict[sp.Expr, Box]) -> tuple[Any, sp.Expr]:
    """An upper bound of f on a box by the mean value theorem, and the symbol that adds most to it."""
    centre = {x: (middle(*ends),) * 2 for x, ends in box.items()}
    whole, *gradient = attempt_each([f, *slopes.values()], _BITS, box)
    changes = [raw.mpi_mul(g, raw.mpi_sub(box[x], centre[x], _BITS), _BITS) for x, g in zip(box, gradient, strict=True)]
    if not all(map(is_finite, [whole, *gradient, *box.values()])):
        return raw.finf, None
    top = reduce(lambda a, b: raw.mpi_add(a, b, _BITS), changes, attempt(f, _BITS, centre))[1]
    return top, max(zip(box, changes, strict=True), key=lambda pair: raw.to_float(pair[1][1]))[0]


def _without_ends(f: sp.Expr, goal: Goal) -> tuple[dict[sp.Expr, Box], list[str]]:
    """The box of a goal, less the stretch next to each end in which the leading terms show that f ≤ 0."""
    box, steps = boxes_of(goal.region()), list[str]()
    for x, ends in goal.bounds if len(goal.bounds) == 1 else ():
        left = list(box[x])
        for side, end in enumerate(ends):
            if end.is_finite and box_sign(attempt(f, _BITS, {x: enclose(end, _BITS)})) < 0:
                continue
            if (cut := negative_stretch(f, x, end, 1 - 2 * side)) is not None:
                left[side] = enclose(cut, 4 * _BITS)[side]
                template = (
                    "Between ${} = {}$ and {}, interval arithmetic relative to the leading term shows that ${} <= 0$."
                )
                steps.append(say(template, x, end, cut, f))
        box[x] = left[0], left[1]
    return box, steps


def by_boxes(goal: Goal) -> list[str]:
    """Branch and bound in all the symbols at once. It needs an inequality that is strict inside the region."""
    f, symbols = _against_constant(goal), goal.symbols
    slopes = {x: sp.diff(f, x) for x in symbols}
    whole, steps = _without_ends(f, goal)
    if not all(raw.mpf_lt(*ends) for ends in whole.values()):
        return steps
    pending, pieces = [(whole, 0)], 0
    while pending:
        box, depth = pending.pop()
        if raw.mpf_sign(attempt(f, _BITS, box, closure=True)[1]) <= 0:
            pieces += 1
            continue
        top, widest = _narrowed(f, slopes, box)
        if raw.mpf_sign(top) <= 0:
            pieces += 1
            continue
        x = symbols[depth % len(symbols)] if widest is None else widest
        lo, hi = box[x]
        if depth > 40 or abs((cut := middle(lo, hi))[2]) > 150:
            raise Stuck("interval arithmetic cannot separate the two sides")
        pending += [(box | {x: half}, depth + 1) for half in ((lo, cut), (cut, hi))]
    rest = "what is left" if steps else "the region"
    return [*steps, say("Interval arithmetic on {} boxes that cover {} shows that ${} <= 0$.", pieces, rest, f)]

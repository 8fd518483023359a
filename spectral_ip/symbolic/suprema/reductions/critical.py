"""Reductions for a maximiser that has no formula: a function is largest at an end, or where its derivative is 0.

That equation need not be solved for the variable. It is solved for a parameter, or for one function that occurs in it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from ...arithmetic.algebra import factors, neat
from ...arithmetic.printing import Phrase, phrase
from ...deadline import Stuck, remaining
from ...signs.crossings import SIGN_WORDS
from ...signs.limits import limit
from ...signs.regions import Region, cells, open_cells
from ...signs.signs import compare, sign
from ...signs.smooth import resolve, value_at
from .changes import inverse
from .goal import Goal, Reduction, goals, steady_sign


def _ends(goal: Goal, x: sp.Symbol, sides: tuple[int, ...]) -> Reduction:
    """The goals that the gap's limits at the left (0) and right (1) end are not positive."""
    ends = goal.ends(x)

    def limits(cell: Region) -> list[sp.Expr]:
        return [limit(goal.gap, x, ends[side], 1 - 2 * side, cell.between(x, *ends)) for side in sides]

    found = open_cells(goal.others(x), limits)
    new = [new for cell, values in found for value in values for new in goals(value, sp.S.Zero, cell)]
    return Reduction([note for cell, _ in found for note in cell.notes], new)


def _generators(e: sp.Expr) -> list[sp.Expr]:
    """The functions, powers and symbols of which `e` is a polynomial."""
    parts = (factor for term in sp.Add.make_args(e) for factor in sp.Mul.make_args(term) if factor.free_symbols)
    found = (part.base if part.is_Pow and part.exp.is_Integer else part for part in parts)
    return sorted(set(found), key=sp.default_sort_key)


def _affine(e: sp.Expr, part: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """a and b with e = a·part + b."""
    terms = sp.Add.make_args(e)
    a = sp.Add(*(term / part for term in terms if part in sp.Mul.make_args(term)))
    b = sp.Add(*(term for term in terms if part not in sp.Mul.make_args(term)))
    return None if a == 0 or part in _generators(a + b) else (a, b)


def _replaced(e: sp.Expr, part: sp.Expr, value: sp.Expr) -> sp.Expr:
    """`e` where part = value. A power with the same base is first split, as in b^(2n + 1) = (bⁿ)²·b."""
    if not (part.is_Pow or isinstance(part, sp.exp)):
        return e.xreplace({part: value})
    (base, exponent), changes = part.as_base_exp(), {}
    unit, monomial = exponent.as_coeff_Mul()
    for power in e.atoms(sp.Pow, sp.exp):
        own, whole = power.as_base_exp()
        count = sp.expand(whole).as_coefficients_dict().get(monomial, 0) / unit
        if own == base and count.is_Integer and count != 0 and not whole.is_Integer:
            changes[power] = value**count * base ** sp.expand(whole - count * exponent)
    return e.xreplace(changes)


def _tidy(e: sp.Expr) -> sp.Expr:
    return sp.Add(*(sp.powsimp(term, combine="exp") for term in sp.Add.make_args(e)))


def _eliminated(goal: Goal, x: sp.Symbol, equation: sp.Expr) -> Iterator[Reduction]:
    """Use the equation to remove one function from the goal, and prove what is left everywhere."""
    region = goal.region(x)
    for part in _generators(equation):
        if part.is_Symbol or not part.has(x) or not (form := _affine(equation, part)):
            continue
        value = neat(-form[1] / form[0])
        gap = _tidy(sp.expand_mul(_replaced(goal.gap, part, value)))
        if gap == _tidy(sp.expand_mul(goal.gap)) or not steady_sign(form[0], region):
            continue
        with suppress(Stuck):
            # The critical points could all lie on a cut, so the new gap must need none.
            if len(open_cells(region, lambda cell, gap=gap: resolve(gap, cell))) == 1:  # type: ignore[misc]
                step = phrase("Where the derivative is zero, ${} = {}$.", part, value)
                yield Reduction([step], goals(gap, sp.S.Zero, region))


def _shortened(goal: Goal) -> Goal:
    """The goal with its fractions cancelled, which keeps both sides analytic."""
    return replace(goal, lhs=neat(goal.lhs), rhs=neat(goal.rhs))


def _solved(goal: Goal, x: sp.Symbol, p: sp.Symbol, equation: sp.Expr) -> Reduction:
    """Follow the critical point by letting x vary, with the value of p that makes it critical."""
    parts = [part for part in _generators(equation) if part.has(p)]
    if len(parts) != 1 or not (form := _affine(equation, parts[0])):
        raise Stuck(f"the critical equation cannot be solved for {p}")
    (part,), (a, b), (lo, hi) = parts, form, goal.ends(p)
    value = -b / a

    def solution(cell: Region) -> sp.Expr | None:
        if not sign(a, cell):
            raise Stuck("a coefficient of the critical equation vanishes")
        inner = cell.between(p, lo, hi)
        ends = limit(part, p, lo, 1, inner), limit(part, p, hi, -1, inner)
        # The part is monotone in p, since it has an inverse, and so takes just the values between its limits.
        found = inverse(part, p, value, cell)
        return resolve(found, cell) if math.prod(compare(value, end, cell) for end in ends) < 0 else None

    def curve(outer: Region) -> list[tuple[Region, sp.Expr | None]]:
        return cells(outer.between(x, *goal.ends(x)), x, solution)

    steps: list[Phrase] = []
    new: list[Goal] = []
    for outer, pieces in open_cells(goal.others(x, p), curve):
        for index, (cell, found) in enumerate(pieces):
            start = cell.bounds[x][0]
            # Where the equation loses its p, the point may be critical for every p.
            if index and (part.has(x) or not any(steady_sign(value_at(c, x, start, outer), outer) for c in form)):
                new += goals(goal.gap.xreplace({x: start}), sp.S.Zero, outer.between(p, lo, hi))
            if found is None:
                steps.append(phrase("For {}, no {} in its range makes the derivative zero.", cell.span(x), p))
                continue
            steps.append(phrase("For {}, the derivative is zero just where ${} = {}$.", cell.span(x), p, found))
            lhs, rhs = (_replaced(e, part, value).xreplace({p: found}) for e in (goal.lhs, goal.rhs))
            new += map(_shortened, goals(lhs, rhs, cell))
    return Reduction(steps, new)


def _inside(goal: Goal, x: sp.Symbol, equation: sp.Expr) -> Iterator[Reduction]:
    for p in goal.movable:
        if p != x:
            with suppress(Stuck):
                yield _solved(goal, x, p, equation)
    yield from _eliminated(goal, x, equation)


def by_critical_points(goal: Goal, x: sp.Symbol) -> Iterator[Reduction]:
    """Bound the gap at the ends of one symbol's interval, and at its critical points in that symbol."""
    region, seconds = goal.region(x), remaining() / 8
    slope = sp.diff(goal.gap, x)
    content, parts = factors(resolve(slope, region))
    sides = {f: steady_sign(f, region, seconds) for f, _ in parts}
    opening = phrase("The derivative of {} in {} is {}", goal.gap, x, neat(slope))
    if not (unknown := [f for f, m in parts if not sides[f] and m > 0]):
        if all(sides.values()):
            direction = int(sp.sign(content) * math.prod((sides[f] or 0) ** abs(m) for f, m in parts))
            ends = _ends(goal, x, (int(direction > 0),))
            step = phrase("{}, which is {}, so the function is largest at an end.", opening, SIGN_WORDS[direction])
            yield Reduction([*region.notes, step, *ends.steps], ends.goals)
        return
    ends = _ends(goal, x, (0, 1))
    if steady_sign(curvature := sp.diff(slope, x), region, seconds) == 1:
        template = "The second derivative of {} in {} is {}, which is positive, so the function is largest at an end."
        yield Reduction([*region.notes, phrase(template, goal.gap, x, neat(curvature)), *ends.steps], ends.goals)
    elif len(unknown) == 1 and all(sides[f] for f, m in parts if m < 0):
        step = phrase("{}. The function is largest at an end, or where that is zero.", opening)
        for inside in _inside(goal, x, unknown[0]):
            yield Reduction([step, *ends.steps, *inside.steps], ends.goals + inside.goals)

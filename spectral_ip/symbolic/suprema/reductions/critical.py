"""Reductions for a maximiser that has no formula: a function is largest at an end, or where its derivative is 0.

That equation need not be solved for the variable. It is solved for a parameter, or for one function that occurs in it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import sympy as sp

from ...arithmetic.algebra import factors, neat
from ...arithmetic.printing import Phrase, phrase
from ...arithmetic.special import LogGamma, NormalBessel
from ...deadline import Stuck, remaining
from ...signs.limits import limit
from ...signs.regions import Region, Split, cells, open_cells
from ...signs.signs import compare, sign
from ...signs.smooth import resolve, value_at
from .bounding import seems_true
from .changes import inverse
from .goal import Goal, Reduction, goals, steady_sign

# A factor, its multiplicity and its sign, if that is known.
_Factor = tuple[sp.Expr, int, int | None]


def _ends(goal: Goal, x: sp.Symbol, sides: tuple[int, ...]) -> Reduction:
    """The goals that the gap's limits at the left (0) and right (1) end are not positive."""
    ends = goal.ends(x)

    def limits(cell: Region) -> list[sp.Expr]:
        return [limit(goal.gap, x, ends[side], 1 - 2 * side, cell.between(x, *ends)) for side in sides]

    found = open_cells(goal.others(x), limits)
    new = [new for cell, values in found for value in values for new in goals(value, sp.S.Zero, cell)]
    return Reduction([note for cell, _ in found for note in cell.notes], new)


def by_derivative(goal: Goal, x: sp.Symbol) -> Iterator[Reduction]:
    """A monotone function is largest at one end. That it is monotone becomes a goal of its own."""
    slope = sp.diff(goal.gap, x)
    for side, against in enumerate((slope, -slope)):
        monotone = goals(against, sp.S.Zero, goal.region())
        if all(map(seems_true, monotone)):
            ends = _ends(goal, x, (side,))
            template = "If {} {} in {}, it is at most its limit at {}."
            step = phrase(template, goal.gap, ("never rises", "never falls")[side], x, goal.ends(x)[side])
            yield Reduction([step, *ends.steps], ends.goals + monotone)


def by_recurrence(goal: Goal) -> Iterator[Reduction]:
    """A function that does not fall from any x to x + 1 is at most its limit. That step removes gamma functions."""
    forms = [goal.gap]
    if all(not side.is_Add and steady_sign(side, goal.region()) == 1 for side in (goal.lhs, goal.rhs)):
        forms.append(sp.log(goal.lhs, evaluate=False) - sp.log(goal.rhs, evaluate=False))
    for x, form in product(goal.movable, forms):
        with suppress(Stuck, Split):
            region = goal.region(x)
            gap = resolve(form, region)
            if goal.ends(x)[1] is not sp.oo or not any(f.has(x) for f in gap.atoms(LogGamma)):
                continue
            later = gap.xreplace({x: x + 1})
            later = later.xreplace({f: LogGamma(f.args[0], sp.expand_mul(f.args[1])) for f in later.atoms(LogGamma)})
            fall = sp.expand_mul(gap - resolve(later, region))
            if not fall.has(LogGamma):
                ends = _ends(replace(goal, lhs=gap, rhs=sp.S.Zero), x, (1,))
                template = (
                    "The claim is that ${} <= 0$. That function is at most its limit if it never falls from {} to {}."
                )
                steps = [phrase(template, gap, x, x + 1), *ends.steps]
                yield Reduction(steps, ends.goals + goals(fall, sp.S.Zero, goal.region()), -1.0)


def _lowered(e: sp.Expr) -> sp.Expr:
    """`e` with a Bessel function replaced by the two below it, if it has those too."""
    present = e.atoms(NormalBessel)
    for top in sorted(present, key=sp.default_sort_key, reverse=True):
        nu, x = top.args[0] - 1, top.args[1]
        if {here := NormalBessel(nu, x), below := NormalBessel(nu - 1, x)} <= present:
            e = e.xreplace({top: 4 * nu * (nu + 1) * (here - below) / x**2})
    return e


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


def _factor_signs(e: sp.Expr, region: Region, seconds: float) -> tuple[sp.Expr, list[_Factor]]:
    """The number and the factors of a product. A square counts as positive, since its zeros change no sign."""
    content, parts = factors(resolve(e, region))
    return content, [(f, m, 1 if m > 0 and m % 2 == 0 else steady_sign(f, region, seconds)) for f, m in parts]


def _direction(content: sp.Expr, parts: list[_Factor]) -> int | None:
    """The sign of a product apart from the zeros of its squares, if that of each factor is known."""
    if not all(side for *_, side in parts):
        return None
    return int(sp.sign(content) * math.prod((side or 0) ** abs(m) for _, m, side in parts))


def by_critical_points(goal: Goal, x: sp.Symbol, inside: bool = True) -> Iterator[Reduction]:
    """Bound the gap at the ends of one symbol's interval and, with `inside`, at its critical points in that symbol."""
    region, seconds = goal.region(x), remaining() / 8
    slope = _lowered(sp.diff(goal.gap, x))
    content, parts = _factor_signs(slope, region, seconds)
    opening = phrase("The derivative of {} in {} is {}", goal.gap, x, neat(slope))
    if not (unknown := [f for f, m, side in parts if not side and m > 0]):
        if (direction := _direction(content, parts)) is not None:
            ends, against = _ends(goal, x, (int(direction > 0),)), "negative" if direction > 0 else "positive"
            step = phrase("{}, which is never {}, so the function is largest at an end.", opening, against)
            yield Reduction([*region.notes, step, *ends.steps], ends.goals)
        return
    if _direction(*_factor_signs(curvature := sp.diff(slope, x), region, seconds)) in (0, 1):
        ends = _ends(goal, x, (0, 1))
        template = "The second derivative of {} in {} is {}, which is never negative, so it is largest at an end."
        yield Reduction([*region.notes, phrase(template, goal.gap, x, neat(curvature)), *ends.steps], ends.goals)
    elif inside and len(unknown) == 1 and all(side for _, m, side in parts if m < 0):
        ends = _ends(goal, x, (0, 1))
        step = phrase("{}. The function is largest at an end, or where that changes sign.", opening)
        for rest in _inside(goal, x, unknown[0]):
            yield Reduction([step, *ends.steps, *rest.steps], ends.goals + rest.goals)

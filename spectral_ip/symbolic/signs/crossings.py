"""Zeros that have no formula, counted on pieces where the function is proved to be monotone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.algebra import neat
from ..arithmetic.intervals import attempt, box_sign, enclose, exact, is_finite, middle
from ..arithmetic.printing import Phrase, brief, listed, phrase, show
from ..arithmetic.roots import Root, X
from ..arithmetic.special import LogGamma, NormalBessel
from ..deadline import Stuck, Undefined, remaining
from . import constants, limits, signs, smooth
from .regions import Region, Split, cells

# A piece is an interval on which h/divisor is monotone: its cell, that quotient, the divisor's sign
# and the direction. It therefore holds at most one zero of h, unless the direction is 0.
Piece = tuple[Region, sp.Expr, int, int]
SIGN_WORDS = ("zero", "positive", "negative")
WAVES = (sp.sin, sp.cos, NormalBessel)


def conclude(
    h: sp.Expr,
    x: sp.Symbol,
    points: Sequence[sp.Expr],
    sides: Sequence[int],
    region: Region,
    reason: str | Phrase | None,
) -> int:
    """Record the zeros of h and the signs between them; return the sign if there is only one."""
    pattern = ", ".join(SIGN_WORDS[side] for side in sides)
    if reason and points:
        template = "For {}, {} is zero only at ${} =$ {}, and is in turn {}: {}."
        region.note(template, region.span(x), h, x, listed(points), pattern, reason)
    elif reason:
        region.note("For {}, {} is {}: {}.", region.span(x), h, pattern, reason)
    if points:
        raise Split(x, region.bounds[x], points, h, sides)
    return sides[0]


def _divided(h: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """A divisor of h and the quotient, such that differentiating removes a logarithm or a whole group of terms."""
    groups: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(h):
        plain = logs = others = sp.S.One
        for f in sp.Mul.make_args(term):
            base, n = f.as_base_exp()
            if not f.has(x) or (base == x and n.is_Rational):
                plain *= f
            elif isinstance(base, sp.log | sp.atan | sp.erf) and n.is_Integer:
                logs *= f
            else:
                others *= f
        groups[logs, others] += plain
    if len(groups) == 1:
        (((logs, others), plain),) = groups.items()
        return others, logs * plain

    def rank(key: tuple[sp.Expr, sp.Expr]) -> tuple[int, int, int]:
        degree = 0 if key[0] == 1 else sum(f.as_base_exp()[1] for f in sp.Mul.make_args(key[0]))
        return (
            -degree,
            -sp.count_ops(key[0]),
            len(sp.Add.make_args(groups[key].as_independent(x, as_Add=False)[1])),
        )

    key = min(groups, key=rank)
    parts = (neat(plain / groups[key]) * logs * (others / key[1]) for (logs, others), plain in groups.items())
    return groups[key] * key[1], sp.Add(*parts)


def _rolle(h: sp.Expr, x: sp.Symbol, region: Region) -> list[Piece]:
    if region.depth >= 7 or sp.count_ops(h) > 3000:
        raise Stuck(f"the zeros of {show(h)} were not isolated by repeated differentiation")
    divisor, quotient = _divided(h, x)

    def monotone(cell: Region) -> tuple[sp.Expr, int, int]:
        if not (side := signs.sign(divisor, cell)):
            raise Stuck(f"a coefficient of {show(h)} vanishes")
        direction = signs.sign(slope := sp.diff(quotient, x), cell)
        template = "For {}, the derivative of {} in {} is {}, which is {}."
        cell.note(template, cell.span(x), quotient, x, neat(slope), SIGN_WORDS[direction])
        return quotient, side, direction

    inner = replace(region.between(x, *region.bounds[x]), depth=region.depth + 1)
    return [(cell, *found) for cell, found in cells(inner, x, monotone)]


def _bisected(h: sp.Expr, x: sp.Symbol, region: Region) -> list[Piece]:
    """Halve a bounded interval until h or h′ has one sign on each part, by interval arithmetic."""
    lo, hi = region.bounds[x]
    if h.free_symbols != {x} or not (lo.is_number and hi.is_number) or sp.oo in (-lo, hi):
        raise Stuck(f"the zeros of {show(h)} cannot be isolated for {region.span(x)}")
    derivatives = [sp.diff(h, x)]
    pieces: list[Piece] = []
    pending = [(lo, hi)]
    for _ in range(1500):
        a, b = pending.pop()
        left, right = enclose(a, 96), enclose(b, 96)
        boxes, cell = {x: (left[0], right[1])}, region.between(x, a, b)
        if side := box_sign(attempt(h, 96, boxes)):
            pieces.append((cell, sp.S.One, side, 0))
        elif direction := _slope(derivatives, x, cell, a == lo, b == hi):
            pieces.append((cell, h, 1, direction))
        elif raw.mpf_lt(left[1], right[0]) and is_finite(boxes[x]):
            centre = middle(left[1], right[0])
            if abs(centre[2]) > 300:
                break
            pending += [(exact(centre), b), (a, exact(centre))]
        else:
            break
        if not pending:
            return pieces
    raise Stuck(f"the zeros of {show(h)} were not isolated by bisection")


def _slope(derivatives: list[sp.Expr], x: sp.Symbol, cell: Region, first: bool, last: bool) -> int:
    """The sign of h′ on a cell, or 0. At an outer end, by Taylor's theorem where derivatives vanish.

    `derivatives` starts at h′ and is extended as needed.
    """
    a, b = cell.bounds[x]
    boxes = {x: (enclose(a, 96)[0], enclose(b, 96)[1])}
    for order in range(10):
        if order == len(derivatives):
            derivatives.append(sp.diff(derivatives[-1], x))
        derivative = derivatives[order]
        if found := box_sign(attempt(derivative, 96, boxes)):
            return found if first else int(found * (-1) ** order)
        try:
            if first == last or signs.sign(smooth.value_at(derivative, x, a if first else b, cell, True), cell):
                break
        except Undefined:
            break
    return 0


def _sign_near(h: sp.Expr, x: sp.Symbol, piece: Piece, end: int) -> int:
    """The sign of h just inside the left (0) or right (1) end of a piece."""
    cell, quotient, side, direction = piece
    point, inward = cell.bounds[x][end], 1 - 2 * end
    if quotient == 1:
        return side
    if point not in (sp.oo, -sp.oo):
        with suppress(Undefined):
            if found := signs.sign(value := smooth.value_at(h, x, point, cell, continuous=True), cell):
                cell.note("At ${} = {}$, {} is {}, which is {}.", x, point, h, brief(value), SIGN_WORDS[found])
                return found
    limit = limits.limit(quotient, x, point, inward, cell)
    return side * (signs.compare(limit, sp.S.Zero, cell) or inward * direction)


def _guesses(h: sp.Expr, x: sp.Symbol, solving: bool) -> Iterator[sp.Expr]:
    """Simple values that may be zeros of h, and then, with `solving`, formulas."""
    # A zero that holds for all parameters holds at any values of them, in range or not.
    anywhere = {p: enclose(sp.Rational(n + 3, n + 7), 64) for n, p in enumerate(sorted(h.free_symbols, key=str))}
    for guess in (sp.S.One, sp.S.Half, *sorted(h.free_symbols - {x}, key=str)):
        box = attempt(h, 64, anywhere | {x: enclose(guess, 64, anywhere)})
        if is_finite(box) and not box_sign(box):
            yield guess
    # With x both inside and outside a function, a formula would need Lambert's W, which is checked only in constants.
    functions = [f for f in h.atoms(sp.Function) if f.has(x)]
    if solving and not (functions and h.xreplace({f: sp.Dummy() for f in functions}).has(x)):
        yield from constants.solutions(h, x, remaining() / 4)


def _crossing(h: sp.Expr, x: sp.Symbol, cell: Region, direction: int) -> sp.Expr:
    lo, hi = cell.bounds[x]
    is_number = h.free_symbols == {x} and lo.is_number and hi.is_number
    for guess in _guesses(h, x, not is_number):
        with suppress(Stuck):
            inside = signs.compare(lo, guess, cell) < 0 < signs.compare(hi, guess, cell)
            if inside and signs.sign(smooth.value_at(h, x, guess, cell), cell) == 0:
                return guess
    if is_number:
        return Root(h.xreplace({x: X}), lo, hi, direction)
    raise Stuck(f"{show(h)} has a zero in {x} that depends on the parameters and has no closed form")


def _from_pieces(h: sp.Expr, x: sp.Symbol, pieces: list[Piece], region: Region, reason: str | Phrase) -> int:
    points: list[sp.Expr] = []
    sides: list[int] = []
    for before, piece in pairwise([None, *pieces]):
        assert piece is not None
        cell, _, side, direction = piece
        left = _sign_near(h, x, piece, 0)
        start = cell.bounds[x][0]
        if before is None:
            sides.append(left)
        elif signs.sign(smooth.value_at(h, x, start, cell), cell) == 0:
            points.append(start)
            sides.append(left)
        if left * side * direction < 0 and _sign_near(h, x, piece, 1) != left:
            points.append(_crossing(h, x, cell, -left))
            sides.append(-left)
    return conclude(h, x, points, sides, region, reason)


def sign_by_monotone_pieces(h: sp.Expr, x: sp.Symbol, region: Region) -> int:
    """The sign of h by Rolle's theorem, or failing that by bisection; raises `Split` with any zeros."""
    if not any(f.has(x) for f in h.atoms(*WAVES, LogGamma)):
        try:
            pieces, divisor = _rolle(h, x, region), _divided(h, x)[0]
            subject = phrase("its quotient by {}", divisor) if divisor.has(x) else "it"
            where = "on each of those intervals" if pieces[1:] else "there"
            reason = phrase("{} is monotone {}, so the signs at the ends count its zeros", subject, where)
            return _from_pieces(h, x, pieces, region, reason)
        except Stuck:
            if region.depth or h.free_symbols != {x} or sp.oo in region.bounds[x]:
                raise
    pieces = _bisected(h, x, region)
    template = "by interval arithmetic, it or its derivative {} has one sign on each of {} pieces"
    reason = phrase(template, sp.diff(h, x), len(pieces))
    return _from_pieces(h, x, pieces, region, reason)

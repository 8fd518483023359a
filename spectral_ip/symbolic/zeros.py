"""All zeros of an analytic function in an interval, with the proof that there are no others."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import sympy as sp
from mpmath import libmp as raw

from . import constants, limits, signs, smooth
from .deadline import Stuck, Undefined
from .intervals import attempt, box_sign, enclose, exact, is_finite, middle
from .regions import Region, Split, cells, show
from .roots import Root, X, positive_roots

# A piece is an interval on which h/divisor is monotone: its cell, that quotient, the divisor's sign
# and the direction. It therefore holds at most one zero of h, unless the direction is 0.
Piece = tuple[Region, sp.Expr, int, int]


def _conclude(
    h: sp.Expr,
    x: sp.Symbol,
    points: Sequence[sp.Expr],
    sides: Sequence[int],
    region: Region,
    reason: str | None,
) -> int:
    if reason:
        where = f"is zero only at {x} = {', '.join(map(show, points))}" if points else "has no zero"
        pattern = ", ".join("0+-"[side] for side in sides)
        region.note(f"For {region.span(x)}, {show(h)} {where} (sign {pattern}): {reason}.")
    if points:
        raise Split(x, region.bounds[x], points, h, sides)
    return sides[0]


def _collected(h: sp.Expr, x: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """The coefficient, free of x, of each function of x in a sum."""
    terms: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(h):
        c, rest = term.as_independent(x, as_Add=False)
        terms[rest] += c
    return terms


def _polynomial(h: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """The sign of a polynomial in a power of x: by formula to degree 2, by root isolation over ℚ."""
    terms = {}
    for rest, c in _collected(h, x).items():
        base, n = (x, sp.S.Zero) if rest == 1 else rest.as_base_exp()
        if base != x or not n.is_Rational or n < 0:
            return None
        terms[n] = c
    side, unit = signs.sign(x, region), reduce(sp.gcd, terms, sp.S.Zero)
    # In z = |x|^unit > 0.
    a = {int(n / unit): c if side > 0 else c * side**n for n, c in terms.items()}
    degree = max(a)
    if not (top := signs.sign(a[degree], region)):
        return signs.sign(sp.Add(*(c * x**n for n, c in terms.items() if n != degree * unit)), region)
    reason = None
    if degree == 1:
        roots = [-a.get(0, sp.S.Zero) / a[1]]
    elif degree == 2:
        b, c = a.get(1, sp.S.Zero), a.get(0, sp.S.Zero)
        real = signs.sign(discriminant := sp.expand(b**2 - 4 * a[2] * c), region)
        gap = smooth.resolve(sp.sqrt(discriminant), region) if real > 0 else 0
        roots = [sp.expand_mul((-b + k * top * gap) / (2 * a[2])) for k in (-1, 1) if real >= 0]
        reason = "by the quadratic formula"
    elif degree <= 400 and all(c.is_Rational for c in a.values()):
        polynomial = sp.Poly({(n,): c for n, c in a.items()}, X)
        content, parts = polynomial.factor_list()
        if [m for _, m in parts] != [1]:
            pieces = ((p.as_expr((side * x) ** unit), m) for p, m in parts)
            return int(sp.sign(content) * math.prod(signs.factor_sign(p, region) ** m for p, m in pieces))
        roots, reason = list(positive_roots(polynomial)), "by exact isolation of a polynomial's real roots"
    else:
        return None
    # Walk down from z = ∞, where the sign is the leading coefficient's.
    near, far = region.bounds[x][::side]
    points: list[sp.Expr] = []
    sides = [top]
    for z in reversed(roots):
        if signs.sign(z, region) <= 0:
            break
        point = side * smooth.resolve(z ** (1 / unit), region)
        if side * signs.compare(point, near, region) <= 0:
            break
        if side * signs.compare(point, far, region) < 0 and point not in points:
            points.append(point)
            sides.append(sides[-1])
        sides[-1] *= -1
    return _conclude(h, x, points[::-side], sides[::-side], region, reason)


def _inverted(h: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """The sign of a + b·F(u), for increasing F and a, b free of x, from that of u − F⁻¹(−a/b)."""
    terms = _collected(h, x)
    if len(terms) != 2:
        return None
    (common, a), (f, b) = sorted(terms.items(), key=lambda term: term[0] != 1)
    if not all(
        g == 1 or isinstance(g, sp.exp) or (g.is_Pow and not g.exp.is_Integer)
        for g in sp.Mul.make_args(common)
    ):
        return None
    # Dividing by exponentials and roots, which are positive, leaves one term free of x.
    f = f / common
    pairs = [g.as_base_exp() for g in sp.Mul.make_args(f)]
    exponential = all(not base.has(x) for base, _ in pairs)
    power = (
        len({base for base, _ in pairs}) == 1
        and not any(n.has(x) for _, n in pairs)
        and (len(pairs) > 1 or pairs[0][1] != 1)
    )
    if not (isinstance(f, sp.log) or exponential or (power and signs.sign(pairs[0][0], region) > 0)):
        return None
    if not (outer := signs.sign(b, region)):
        return signs.sign(a, region)
    if isinstance(f, sp.log):
        return outer * signs.sign(f.args[0] - sp.exp(-a / b), region)
    if signs.sign(a, region) != -outer:
        return outer
    if exponential:
        return outer * signs.sign(sp.Add(*(n * sp.log(base) for base, n in pairs)) - sp.log(-a / b), region)
    n = sp.Add(*(n for _, n in pairs))
    if not (slope := signs.sign(n, region)):
        return signs.sign(a + b, region)
    return outer * slope * signs.sign(pairs[0][0] - (-a / b) ** (1 / n), region)


def _squared(h: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """The sign of an algebraic function a + b·R^(1/q), by comparing |a|^q with |b|^q·R."""
    powers = [p for p in h.atoms(sp.Pow) if p.has(x) and not p.exp.is_Integer]
    if any(f.has(x) for f in h.atoms(sp.Function)) or not all(p.exp.is_Rational for p in powers):
        return None
    for radical in sorted(powers, key=lambda p: (-sp.count_ops(p.base), sp.default_sort_key(p))):
        if radical.exp.q > 12 or sum(p.base == radical.base for p in powers) > 1:
            continue
        terms = sp.Add.make_args(h)
        a = sp.Add(*(term for term in terms if radical not in sp.Mul.make_args(term)))
        b = sp.Add(*(term / radical for term in terms if radical in sp.Mul.make_args(term)))
        if a.has(radical) or b.has(radical):
            continue
        first, second, q = signs.sign(a, region), signs.sign(b, region), radical.exp.q
        if first * second >= 0:
            return first or second
        difference = (first * a) ** q - (second * b) ** q * radical**q
        region.note(
            f"{show(h)} has the sign of {show(first * difference)} for {region.span(x)}, on raising its two opposed parts to the power {q}."
        )
        return first * signs.sign(difference, region)
    return None


def _divisor(h: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """A factor to divide h by, so that differentiating removes a logarithm or a whole group of terms."""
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
        return next(iter(groups))[1]

    def rank(key: tuple[sp.Expr, sp.Expr]) -> tuple[int, int, int]:
        degree = 0 if key[0] == 1 else sum(f.as_base_exp()[1] for f in sp.Mul.make_args(key[0]))
        return (
            -degree,
            -sp.count_ops(key[0]),
            len(sp.Add.make_args(groups[key].as_independent(x, as_Add=False)[1])),
        )

    key = min(groups, key=rank)
    return groups[key] * key[1]


def _rolle(h: sp.Expr, x: sp.Symbol, region: Region) -> list[Piece]:
    if region.depth >= 7 or sp.count_ops(h) > 3000:
        raise Stuck(f"the zeros of {show(h)} were not isolated by repeated differentiation")
    divisor = _divisor(h, x)

    def monotone(cell: Region) -> tuple[sp.Expr, int, int]:
        if not (side := signs.sign(divisor, cell)):
            raise Stuck(f"a coefficient of {show(h)} vanishes")
        return h / divisor, side, signs.sign(sp.diff(h / divisor, x), cell)

    inner = replace(region.between(x, *region.bounds[x]), depth=region.depth + 1)
    return [(cell, *found) for cell, found in cells(inner, x, monotone)]


def _bisected(h: sp.Expr, x: sp.Symbol, region: Region) -> list[Piece]:
    """Halve a bounded interval until h or h′ has one sign on each part, by interval arithmetic."""
    lo, hi = region.bounds[x]
    if h.free_symbols != {x} or not (lo.is_number and hi.is_number) or sp.oo in (-lo, hi):
        raise Stuck(f"the zeros of {show(h)} cannot be isolated for {region.span(x)}")
    derivatives = [h]
    for _ in range(6):
        derivatives.append(sp.diff(derivatives[-1], x))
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
    """The sign of h′ on a cell, or 0. At an outer end, by Taylor's theorem where derivatives vanish."""
    a, b = cell.bounds[x]
    boxes = {x: (enclose(a, 96)[0], enclose(b, 96)[1])}
    for order, derivative in enumerate(derivatives[1:]):
        if found := box_sign(attempt(derivative, 96, boxes)):
            return found if first else int(found * (-1) ** order)
        try:
            if first == last or signs.sign(
                smooth.value_at(derivative, x, a if first else b, cell, True), cell
            ):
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
            if found := signs.sign(smooth.value_at(h, x, point, cell, continuous=True), cell):
                return found
    limit = limits.limit(quotient, x, point, inward, cell)
    return side * (signs.compare(limit, sp.S.Zero, cell) or inward * direction)


def _crossing(h: sp.Expr, x: sp.Symbol, cell: Region, direction: int) -> sp.Expr:
    lo, hi = cell.bounds[x]
    if h.free_symbols == {x} and lo.is_number and hi.is_number:
        return Root(h.xreplace({x: X}), lo, hi, direction)
    for guess in constants.solutions(h, x):
        with suppress(Stuck):
            inside = signs.compare(lo, guess, cell) < 0 < signs.compare(hi, guess, cell)
            if inside and signs.sign(smooth.value_at(h, x, guess, cell), cell) == 0:
                return guess
    raise Stuck(f"{show(h)} has a zero in {x} that depends on the parameters and has no closed form")


def _from_pieces(h: sp.Expr, x: sp.Symbol, pieces: list[Piece], region: Region, reason: str) -> int:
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
    return _conclude(h, x, points, sides, region, reason)


def _unconfined(h: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """The sign of a function of x alone between ends that depend on parameters: find all its zeros first."""
    lo, hi = region.bounds[x]
    if h.free_symbols != {x} or (lo.is_number and hi.is_number) or signs.sign(x, region) < 0:
        return None
    wide = Region({x: (lo if lo.is_number else sp.S.Zero, hi if hi.is_number else sp.oo)}, notes=region.notes)
    try:
        found = cells(wide, x, lambda cell: signs.sign(h, cell))
    except Stuck:
        return None
    for cell, side in found:
        end = cell.bounds[x][1]
        if signs.compare(end, lo, region) > 0:
            if signs.compare(end, hi, region) >= 0:
                return side
            if signs.sign(smooth.value_at(h, x, end, region), region) == 0:
                # This only cuts the interval: each part is then asked for its own sign.
                raise Split(x, (lo, hi), [end], sp.S.Zero, [0, 0])
    return None


def sign_between_zeros(h: sp.Expr, region: Region) -> int:
    """The sign of a resolved sum as its last symbol varies; raises `Split` with the zeros if it has any."""
    x = region.last(h)
    for rule in (_polynomial, _inverted, _squared, _unconfined):
        if (found := rule(h, x, region)) is not None:
            return found
    if not any(f.has(x) for f in h.atoms(sp.sin, sp.cos)):
        try:
            reason = f"its quotient by {show(_divisor(h, x))} is monotone between the zeros found before, and its signs there and at the ends count the crossings"
            return _from_pieces(h, x, _rolle(h, x, region), region, reason)
        except Stuck:
            if region.depth or h.free_symbols != {x} or sp.oo in region.bounds[x]:
                raise
    pieces = _bisected(h, x, region)
    reason = f"by interval arithmetic it is non-zero or monotone on each of {len(pieces)} pieces"
    return _from_pieces(h, x, pieces, region, reason)

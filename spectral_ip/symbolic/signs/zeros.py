"""All zeros of an analytic function in an interval, with the proof that there are no others."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import lru_cache, reduce

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.algebra import factored
from ..arithmetic.intervals import is_finite
from ..arithmetic.roots import X, positive_roots
from ..deadline import Stuck
from . import crossings, signs, smooth
from .regions import Region, Split, cells

# Each cell of an interval asks about the same polynomial.
_factor_list = lru_cache(maxsize=256)(sp.Poly.factor_list)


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
        content, parts = _factor_list(polynomial)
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
    return crossings.conclude(h, x, points[::-side], sides[::-side], region, reason)


def _inverted(h: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """The sign of a + b·F(u), for increasing F and a, b free of x, from that of u − F⁻¹(−a/b)."""
    terms = _collected(h, x)
    if len(terms) != 2:
        return None
    (common, a), (f, b) = sorted(terms.items(), key=lambda term: term[0] != 1)
    if not all(
        g == 1 or isinstance(g, sp.exp) or (g.is_Pow and not g.exp.is_Integer) for g in sp.Mul.make_args(common)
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
    functions = h.atoms(sp.Function) - h.atoms(sp.sin, sp.cos)
    if any(f.has(x) for f in functions) or not all(p.exp.is_Rational for p in powers):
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
        template = "{} has the sign of {} for {}, on raising its two opposed parts to the power {}."
        region.note(template, h, first * difference, region.span(x), q)
        return first * signs.sign(difference, region)
    return None


def _two_products(h: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """The sign of a − b, for two positive products of powers with symbolic exponents, from that of log a − log b."""
    bases = {p.base for p in h.atoms(sp.Pow) if p.base.has(x) and not p.exp.is_Number and not p.exp.has(x)}
    terms = sp.Add.make_args(h)
    if len(bases) < 2 or any(f.has(x) for f in h.atoms(sp.Function)):
        return None
    groups: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in terms:
        powers = sp.Mul(*(f for f in sp.Mul.make_args(term) if f.is_Pow and f.has(x) and not f.exp.is_Number))
        groups[powers] += term / powers
    if len(groups) != 2:
        return None
    (a, first), (b, second) = ((powers * c, signs.sign(c, region)) for powers, c in groups.items())
    if first * second >= 0:
        return first or second
    gap = smooth.resolve(sp.log(first * a, evaluate=False) - sp.log(second * b, evaluate=False), region)
    region.note("{} has the sign of {} for {}, on taking logarithms.", h, first * gap, region.span(x))
    return first * signs.sign(gap, region)


def _wave(h: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """The sign of sin u or cos u, from the multiples of π between which u lies."""
    if not isinstance(h, sp.sin | sp.cos):
        return None
    turns = sp.expand_mul(h.args[0] / sp.pi) + (sp.S.Half if isinstance(h, sp.cos) else 0)
    box = signs.enclosure(turns, region)
    if not is_finite(box) or raw.mpf_gt(raw.mpi_abs(box)[1], raw.from_int(60)):
        try:
            return 1 if signs.sign(turns, region) > 0 > signs.sign(turns - 1, region) else None
        except Split:
            return None
    whole = smooth.resolve(sp.floor(turns, evaluate=False), region)
    return int((-1) ** whole * signs.sign(turns - whole, region))


def _shifted_wave(h: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """The sign of a·sin u + b·cos u, with parameters in a and b, from that of sin(u + arctan(b/a))."""
    terms = _collected(h, x)
    sine = next((f for f in terms if isinstance(f, sp.sin)), None)
    if sine is None or h.free_symbols == {x} or terms.keys() != {sine, cosine := sp.cos(sine.args[0])}:
        return None
    if not (side := signs.sign(terms[sine], region)):
        return signs.sign(terms[cosine] * cosine, region)
    shifted = sp.sin(sine.args[0] + sp.atan(factored(terms[cosine] / terms[sine])))
    region.note("{} is a positive multiple of {}.", h, side * shifted)
    return side * signs.sign(shifted, region)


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
    for rule in (_wave, _shifted_wave, _polynomial, _inverted, _squared, _two_products, _unconfined):
        if (found := rule(h, x, region)) is not None:
            return found
    return crossings.sign_by_monotone_pieces(h, x, region)

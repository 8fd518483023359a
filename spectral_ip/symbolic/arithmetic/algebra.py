"""Exact algebra: an expression as a rational function of its exponentials, logarithms and radicals.

Each such part becomes a generator of a polynomial ring. An identity in that ring is an identity of
functions; a relation that the ring misses can only leave a zero unrecognised. Callers first pass
expressions through `resolve`, so that every base of a fractional power is positive.
"""

from __future__ import annotations

import math
from collections import defaultdict
from functools import lru_cache, reduce
from typing import Any

import sympy as sp
from mpmath import libmp as raw
from sympy.polys.fields import FracField

from ..deadline import Stuck
from .intervals import attempt, box_sign
from .roots import Root

# Higher powers stay unexpanded: (1 − s)¹⁰⁰⁰ is easier to differentiate than to multiply out.
MAX_DEGREE = 64
_SMALL_PRIMES = tuple(sp.primerange(10_000))


@lru_cache(maxsize=1024)
def _primes(number: sp.Expr) -> dict[sp.Expr, int]:
    """A positive fraction as a product of powers of small primes and of what they leave."""
    powers = {sp.S.NegativeOne: 1} if number < 0 else {}
    for n, side in ((abs(number.p), 1), (number.q, -1)):
        for p in _SMALL_PRIMES:
            if n > 1 and n % p == 0:
                count = sp.multiplicity(p, n)
                powers[sp.Integer(p)], n = side * count, n // p**count
        if n != 1:
            base, count = (n.bit_length() < 2000 and sp.perfect_power(n, factor=False)) or (n, 1)
            powers[sp.Integer(base)] = side * int(count)
    return powers


def _proper(term: sp.Expr) -> list[sp.Expr]:
    """Divide out a fraction in an exponent, so that p/(p + ½) and 1 − 1/(2p + 1) have the same terms."""
    top, bottom = sp.fraction(term)
    if not (bottom.is_Add and bottom.free_symbols and bottom.is_polynomial() and not bottom.atoms(sp.Function)):
        return [term]
    symbols = sorted(bottom.free_symbols, key=str)
    rest = sp.Mul(*(f for f in sp.Mul.make_args(top) if not f.is_polynomial(*symbols) or f.atoms(sp.Function)))
    divisor = sp.Poly(bottom, *symbols, field=True)
    (whole,), remainder = sp.reduced(top / rest / divisor.LC(), [divisor.monic().as_expr()], *symbols, field=True)
    below = divisor.monic().as_expr()
    return [rest * t for t in sp.Add.make_args(whole) if t != 0] + [
        rest * t / below for t in sp.Add.make_args(remainder) if t != 0
    ]


def _powers(e: sp.Expr) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Write a power as a product of base^(c·m), with c rational; return each (base, m, c)."""
    base, exponent = e.as_base_exp()
    if not exponent.is_Rational:
        if exponent.is_number and not exponent.atoms(sp.Function, Root):
            exponent = sp.radsimp(exponent)
        exponent = sp.expand(exponent, power_base=False, power_exp=False, log=False)
    parts = []
    for term in (part for whole in sp.Add.make_args(exponent) for part in _proper(whole)):
        own = base
        logs = [f for f in sp.Mul.make_args(term) if isinstance(f, sp.log)]
        if base is sp.E and len(logs) == 1:
            own, term = logs[0].args[0], term / logs[0]
        c, m = term.as_coeff_Mul()
        parts += [(b, m, c * n) for b, n in (_primes(own) if own.is_Rational else {own: 1}).items()]
    return parts


def _is_generated(e: sp.Expr) -> bool:
    if e.is_Pow:
        return not e.exp.is_Integer or (abs(e.exp) > MAX_DEGREE and e.base.is_Add)
    return e is sp.E or isinstance(e, sp.exp)


class _Ring:
    """The generators of one expression, and the polynomial relations among them."""

    def __init__(self, e: sp.Expr) -> None:
        self.exponents: dict[tuple[sp.Expr, sp.Expr], set[sp.Expr]] = defaultdict(set)
        self.names: dict[sp.Expr, sp.Expr] = {}
        self.relations: dict[sp.Expr, sp.Expr] = {}
        self.survey(e)
        self.expression = self.convert(e)

    def survey(self, e: sp.Expr) -> None:
        if _is_generated(e):
            for base, m, c in _powers(e):
                self.exponents[base, m].add(c)
                if m == 1 and base is not sp.E:
                    self.survey(base)
        elif e.is_Add or e.is_Mul or e.is_Pow:
            for part in e.args:
                self.survey(part)

    def name(self, e: sp.Expr) -> sp.Expr:
        return self.names.setdefault(e, sp.Symbol(f"z{len(self.names)}"))

    def power(self, base: sp.Expr, m: sp.Expr, c: sp.Expr) -> sp.Expr:
        seen = self.exponents[base, m]
        if m != 1 or base is sp.E:
            unit = reduce(sp.gcd, seen, sp.S.Zero)
            unit = unit if max(map(abs, seen)) <= MAX_DEGREE * unit else abs(c)
            return self.name(base ** (abs(unit) * m)) ** (c / abs(unit))
        q = math.lcm(*(n.q for n in seen))
        q = q if q <= MAX_DEGREE else c.q
        if base.is_Symbol and math.lcm(*(n.q for n in seen)) <= MAX_DEGREE:
            return self.name(base ** sp.Rational(1, q)) ** (c * q)
        inner, whole = self.convert(base), c.p // c.q
        result = inner**whole
        if abs(whole) > MAX_DEGREE and base.is_Add:
            shared = min(abs(n.p // n.q) for n in seen if abs(abs(n.p // n.q) - abs(whole)) <= 8)
            result = (self.name(base**shared) * inner ** (abs(whole) - shared)) ** (1 if whole > 0 else -1)
        if c == whole:
            return result
        if q > MAX_DEGREE:
            return result * self.name(base ** (c - whole))
        z = self.name(base ** sp.Rational(1, q))
        self.relations[z] = z**q - inner
        return result * z ** ((c - whole) * q)

    def convert(self, e: sp.Expr) -> sp.Expr:
        if e.is_Rational:
            return e
        if _is_generated(e):
            return sp.Mul(*(self.power(*part) for part in _powers(e)))
        if e.is_Add or e.is_Mul or e.is_Pow:
            return e.func(*map(self.convert, e.args))
        if e.is_Symbol and (seen := self.exponents.get((e, sp.S.One))):
            q = math.lcm(*(n.q for n in seen))
            return self.name(e ** sp.Rational(1, q)) ** q if q <= MAX_DEGREE else self.name(e)
        if isinstance(e, sp.log) and e.args[0].is_Rational:
            return sp.Add(*(n * self.name(sp.log(p)) for p, n in _primes(e.args[0]).items()))
        z = self.name(e)
        if isinstance(e, Root) and e.polynomial is not None:
            self.relations[z] = e.polynomial.monic().as_expr(z)
        if isinstance(e, sp.sin):
            self.relations[z] = z**2 + self.name(sp.cos(e.args[0])) ** 2 - 1
        return z

    def fraction(self) -> tuple[Any, Any]:
        """Numerator and denominator; the numerator's degree in each radical is below its index."""
        # Sorting the generators makes the factors' signs the same in every expression.
        self.order = sorted(self.names, key=sp.default_sort_key)
        field = FracField([self.names[e] for e in self.order] or [sp.Symbol("z")], sp.QQ)

        def element(e: sp.Expr) -> Any:
            # The field cancels a gcd after every operation, which a polynomial does not need.
            return field(field.ring.from_expr(e)) if e.is_polynomial() else field.from_expr(e)

        try:
            value = element(self.expression)
        except (ZeroDivisionError, ValueError):
            raise Stuck("a denominator vanishes identically") from None
        top, bottom = value.numer, value.denom
        for z, relation in reversed(self.relations.items()):
            index, rule = field.symbols.index(z), element(relation)
            degree, lead = rule.numer.degree(index), rule.numer.coeff_wrt(index, rule.numer.degree(index))
            while top and (excess := top.degree(index) - degree) >= 0:
                high = top.coeff_wrt(index, degree + excess) * field.ring.gens[index] ** excess
                top, bottom = top * lead - high * rule.numer, bottom * lead
        return top, bottom

    def restore(self, polynomial: Any) -> sp.Expr:
        return polynomial.as_expr(*(self.order or [sp.S.One]))


@lru_cache(maxsize=4096)
def factors(e: sp.Expr) -> tuple[sp.Expr, tuple[tuple[sp.Expr, int], ...]]:
    """Write e = c·∏ fᵢ^mᵢ with c rational; return c, which is 0 if e cancels, and the (fᵢ, mᵢ)."""
    ring = _Ring(e)
    top, bottom = ring.fraction()
    if not top:
        return sp.S.Zero, ()
    content, counts = sp.S.One, defaultdict[sp.Expr, int](int)
    for polynomial, side in ((top, 1), (bottom, -1)):
        c, parts = polynomial.factor_list()
        content *= sp.QQ.to_sympy(c) ** side
        for part, m in parts:
            counts[ring.restore(part)] += side * m
    return content, tuple((f, m) for f, m in counts.items() if m)


def factored(e: sp.Expr) -> sp.Expr:
    """The product that `factors` finds."""
    content, parts = factors(e)
    return sp.Mul(content, *(f**m for f, m in parts))


def neat(e: sp.Expr) -> sp.Expr:
    """The shorter of an expression and its factors, for a step to show."""
    return min(e, factored(e), key=sp.count_ops) if sp.count_ops(e) < 100 else e


def cancels(e: sp.Expr) -> bool:
    """Whether e reduces to 0 in the ring."""
    return not _Ring(e).fraction()[0]


def _heights(e: sp.Expr, degrees: dict[sp.Expr, int]) -> tuple[float, float]:
    """Write e = α/β in algebraic integers; bound log₂ of every conjugate of α and of β."""
    if e.is_Rational:
        return abs(e.p).bit_length(), (e.q - 1).bit_length()
    if isinstance(e, Root) and e.polynomial is not None:
        degrees[e] = e.polynomial.degree()
        return int(e.polynomial.max_norm()).bit_length() + 1, int(abs(e.polynomial.LC())).bit_length()
    if e.is_Add or e.is_Mul:
        parts = [_heights(part, degrees) for part in e.args]
        below = sum(b for _, b in parts)
        if e.is_Mul:
            return sum(a for a, _ in parts), below
        return max(a - b for a, b in parts) + below + len(parts).bit_length(), below
    if e.is_Pow and e.exp.is_Rational:
        a, b = _heights(e.base, degrees)
        if (q := e.exp.q) > 1:
            key = sp.Tuple(e.base)
            degrees[key] = math.lcm(degrees.get(key, 1), q)
            a = (a + (q - 1) * b) / q
        return (e.exp.p * a, e.exp.p * b) if e.exp > 0 else (-e.exp.p * b, -e.exp.p * a)
    raise Stuck(f"{e} is not known to be algebraic")


def is_algebraic_zero(e: sp.Expr) -> bool:
    """Whether a constant made of radicals and polynomial roots is proved to be 0.

    The norm of a non-zero algebraic integer α of degree D is at least 1, so e = α/β is 0 or
    |e| ≥ 1/(|β|·max|α's conjugates|^(D−1)). An enclosure inside that gap proves e = 0.
    """
    degrees: dict[sp.Expr, int] = {}
    try:
        a, b = _heights(e, degrees)
    except Stuck:
        return False
    gap = math.ceil((math.prod(degrees.values()) - 1) * a + b) + 8
    if gap > 60_000:
        return False
    box = attempt(e, gap + math.ceil(a + b) + 64)
    return not box_sign(box) and bool(raw.mpf_lt(raw.mpi_abs(box)[1], raw.from_man_exp(1, -gap)))

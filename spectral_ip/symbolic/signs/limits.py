"""One-sided limits, from the leading term c·εᵖ·|log ε|^q·(log |log ε|)ʳ·exp(E) at a distance ε → 0⁺.

`sympy.limit` is not used: every sign and comparison of exponents here is one that `signs` proved,
so a limit that depends on a parameter splits into cases.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from ..arithmetic.algebra import factors
from ..arithmetic.printing import Phrase, brief, listed, phrase, show
from ..arithmetic.special import LogGamma, NormalBessel, stirling
from ..deadline import Stuck, Undefined
from . import signs, smooth
from .regions import Region

EPSILON = sp.Dummy("epsilon", positive=True)
_LOG = -sp.log(EPSILON)
_BOUNDED = (sp.sin, sp.cos, NormalBessel)
_STIRLING_TERMS = 3


class _StirlingError(sp.Function):  # type: ignore[misc]
    """What Stirling's series leaves of `LogGamma`. As x → ∞ it is asymptotic to the next term."""

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        return _StirlingError(self.args[0] + 1, self.args[1])


def _erfc_series(u: sp.Expr) -> sp.Expr:
    return 1 / u - 1 / (2 * u**3) + 3 / (4 * u**5)


class _ErfcError(sp.Function):  # type: ignore[misc]
    """What its series leaves of √π·exp(u²)·erfc u. As u → ∞ it is asymptotic to −15/(8u⁷)."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 2 * self.args[0] * self + 15 / (4 * self.args[0] ** 6)


class Term(NamedTuple):
    """c·εᵖ·|log ε|^q·(log |log ε|)ʳ·exp(E). E is 0 or outgrows log ε; c is 0 only for the zero function."""

    c: sp.Expr
    p: sp.Expr = sp.S.Zero
    q: sp.Expr = sp.S.Zero
    E: sp.Expr = sp.S.Zero
    r: sp.Expr = sp.S.Zero

    def times(self, other: Term) -> Term:
        return Term(self.c * other.c, self.p + other.p, self.q + other.q, self.E + other.E, self.r + other.r)

    def to(self, n: sp.Expr) -> Term:
        return Term(self.c**n, self.p * n, self.q * n, sp.expand_mul(self.E * n), self.r * n)

    @property
    def scale(self) -> sp.Expr:
        return EPSILON**self.p * _LOG**self.q * sp.log(_LOG) ** self.r * sp.exp(self.E)


_ZERO = Term(sp.S.Zero)


class _Expansion:
    def __init__(self, region: Region) -> None:
        self.region = region
        self.known: dict[sp.Expr, Term] = {}
        self.plainer: dict[sp.Expr, sp.Expr] = {}
        self.steps = 0

    def sign(self, e: sp.Expr) -> int:
        return signs.sign(e, self.region)

    def growth(self, term: Term) -> int:
        """+1, 0 or −1 as the term's scale tends to ∞, 1 or 0."""
        return self.sign(self.lead(term.E).c) or -self.sign(term.p) or self.sign(term.q) or self.sign(term.r)

    def limit(self, e: sp.Expr) -> sp.Expr:
        if e.is_Add:
            # Where the terms have limits that add up, nothing needs to be known about how they cancel.
            parts = [self.limit(part) for part in e.args]
            if len(infinite := {sp.oo, -sp.oo} & set(parts)) < 2:
                return infinite.pop() if infinite else sp.Add(*parts)
            if (plain := sp.Add(*map(self.plain_logarithm, e.args))) != e:
                self.plainer[e] = plain
                return self.limit(plain)
        term = self.lead(e)
        growth = self.growth(term) if term.c != 0 else 0
        return term.c if growth == 0 else sp.S.Zero if growth < 0 else self.sign(term.c) * sp.oo

    def plain_logarithm(self, e: sp.Expr) -> sp.Expr:
        """In c·log u, put the leading term of u for u. The change tends to 0."""
        factor, f = e.as_independent(EPSILON, as_Add=False)
        if not (isinstance(f, sp.log) and f.args[0].is_Add):
            return e
        c, p, q, E, r = self.lead(f.args[0])
        if (q, r) != (0, 0) or self.sign(c) <= 0:
            return e
        return sp.expand_mul(factor * (sp.log(c) - p * _LOG + E))

    def lead(self, e: sp.Expr) -> Term:
        if e not in self.known:
            term = self.compute(e)
            self.known[e] = _ZERO if term.c == 0 else term
        return self.known[e]

    def compute(self, e: sp.Expr) -> Term:
        if not e.has(EPSILON):
            return Term(e) if self.sign(e) else _ZERO
        if e == EPSILON:
            return Term(sp.S.One, sp.S.One)
        if e.is_Add:
            return self.sum(e)
        if e.is_Mul:
            result = Term(sp.S.One)
            for part in e.args:
                result = result.times(self.lead(part))
            return result
        if isinstance(e, sp.exp):
            return self.exp(e.args[0])
        if e.is_Pow and e.exp.has(EPSILON):
            return self.exp(e.exp * sp.log(e.base))
        if e.is_Pow:
            base = self.lead(e.base)
            if not (e.exp.is_Integer and e.exp > 0) and self.sign(base.c) not in (
                (1, -1) if e.exp.is_Integer else (1,)
            ):
                raise Stuck(f"{show(e)} has no real leading term")
            return base.to(e.exp)
        if isinstance(e, sp.log):
            return self.log(e.args[0])
        if isinstance(e, _StirlingError):
            n, x = e.args
            return self.lead(stirling(n, x, _STIRLING_TERMS + 1) - stirling(n, x, _STIRLING_TERMS))
        if isinstance(e, _ErfcError):
            return self.lead(-15 / (8 * e.args[0] ** 7))
        if isinstance(e, sp.LambertW) and len(e.args) == 1 and self.limit(e.args[0]) is sp.oo:
            return self.log(e.args[0])
        return self.analytic(e)

    def expanded(self, e: sp.Expr) -> sp.Expr:
        """`e` with an asymptotic series and its error in place of each log Γ and erf whose argument grows."""
        series = {}
        for g in e.atoms(LogGamma, sp.erf):
            with suppress(Stuck):
                if (u := g.args[-1]).has(EPSILON) and self.limit(u) is sp.oo:
                    if isinstance(g, LogGamma):
                        series[g] = stirling(g.args[0], u, _STIRLING_TERMS) + _StirlingError(*g.args)
                    else:
                        series[g] = 1 - sp.exp(-(u**2)) * (_erfc_series(u) + _ErfcError(u)) / sp.sqrt(sp.pi)
        return e.xreplace(series)

    def up_to_null(self, e: sp.Expr) -> sp.Expr:
        """`e` less something that tends to 0, by log Γ(y + c) = (y + c − ½)·log y − y + ½·log 2π + o(1)."""
        terms = []
        for term in sp.Add.make_args(sp.expand_mul(e)):
            factor, g = term.as_independent(EPSILON, as_Add=False)
            if isinstance(g, LogGamma) and g.args[0] == 0 and self.limit(g.args[1]) is sp.oo:
                c, y = g.args[1].as_independent(EPSILON, as_Add=True)
                g = sp.expand_log(stirling(0, y, 0) + c * sp.log(y))
            terms.append(sp.expand_mul(factor * g))
        return sp.Add(*terms)

    def by_stirling(self, e: sp.Expr) -> sp.Expr:
        """The limit of a sum of log Γ's and of products of Γ's, if the first term of Stirling's series settles it."""
        terms = sp.Add.make_args(e)
        products = [term for term in terms if any(f.has(LogGamma) for f in term.atoms(sp.exp))]
        parts = [self.up_to_null(e - sp.Add(*products))]
        for term in products:
            powers = [f for f in sp.Mul.make_args(term) if isinstance(f, sp.exp)]
            rest = sp.Mul(*(f for f in sp.Mul.make_args(term) if f not in powers))
            parts.append(rest * sp.exp(self.up_to_null(sp.Add(*(f.args[0] for f in powers)))))
        if any(g.has(EPSILON) for g in sp.Tuple(*parts).atoms(LogGamma)):
            raise Stuck("a gamma function is inside another function")
        values = [self.limit(part) for part in parts]
        if len(infinite := {sp.oo, -sp.oo} & set(values)) > 1:
            raise Stuck("the terms of a limit cancel")
        return infinite.pop() if infinite else sp.Add(*values)

    def largest(self, e: sp.Expr) -> list[Term]:
        """The leading terms of those summands that are of the greatest order."""
        best: list[Term] = []
        for term in map(self.lead, sp.Add.make_args(e)):
            if term.c != 0:
                order = self.growth(term.times(best[0].to(-sp.S.One))) if best else 1
                best = [term] if order > 0 else [*best, term] if order == 0 else best
        return best

    def sum(self, e: sp.Expr) -> Term:
        best = self.largest(e)
        if not best:
            return _ZERO
        if self.sign(total := sp.Add(*(term.c for term in best))):
            return best[0]._replace(c=total)
        self.steps += 1
        if self.steps > 40:
            raise Stuck("the terms of a limit keep cancelling")
        content, parts = factors(self.balanced(e))
        result = Term(content)
        for f, m in parts:
            factor = self.cancelling(f)
            if factor.c == 0 and m < 0:
                raise Stuck("a denominator of a limit vanishes")
            result = result.times(factor.to(sp.Integer(m)))
        return result

    def cancelling(self, e: sp.Expr) -> Term:
        """l'Hôpital's rule: a sum whose largest terms cancel is, over their scale, the integral of its derivative."""
        best = self.largest(e)
        if not best or self.sign(sp.Add(*(term.c for term in best))):
            return self.lead(e)
        # The sum over this scale tends to 0. Dividing by a vanishing power would undo the rule's progress.
        scale = best[0]._replace(c=sp.S.One)
        if self.growth(scale._replace(E=sp.S.Zero)) <= 0:
            scale = Term(sp.S.One, E=scale.E)
        slope = self.lead(sp.Add(*(sp.diff(self.over(term, scale), EPSILON) for term in sp.Add.make_args(e))))
        if slope.c == 0:
            return _ZERO
        if self.lead(slope.E).c != 0:
            integral = slope.times(self.lead(sp.diff(slope.E, EPSILON)).to(-sp.S.One))
        elif self.sign(slope.p + 1) > 0:
            integral = Term(slope.c / (slope.p + 1), slope.p + 1, slope.q, r=slope.r)
        elif self.sign(slope.p + 1) == 0 and self.sign(slope.q + 1) < 0:
            integral = Term(-slope.c / (slope.q + 1), sp.S.Zero, slope.q + 1, r=slope.r)
        else:
            raise Stuck("the terms of a limit do not cancel as they should")
        return integral.times(scale)

    @staticmethod
    def over(e: sp.Expr, scale: Term) -> sp.Expr:
        return sp.Add(*(sp.powsimp(term / scale.scale, combine="exp") for term in sp.Add.make_args(e)))

    def balanced(self, e: sp.Expr) -> sp.Expr:
        """Take the scale out of each root and logarithm, as in √(1/ε + 4) = √(1 + 4ε)/√ε."""
        if not e.has(EPSILON) or not e.args:
            return e
        args = [self.balanced(arg) for arg in e.args]
        if (isinstance(e, sp.log) or (e.is_Pow and not e.exp.is_Integer)) and args[0].has(EPSILON):
            inside = sp.expand_mul(args[0])
            scale = self.largest(inside)[0]._replace(q=sp.S.Zero, r=sp.S.Zero)
            rest = self.over(inside, scale)
            if e.is_Pow:
                return rest ** args[1] * EPSILON ** (scale.p * args[1]) * sp.exp(scale.E * args[1])
            return sp.log(rest) - scale.p * _LOG + scale.E
        return e.func(*args)

    def exp(self, u: sp.Expr) -> Term:
        result = Term(sp.S.One)
        for _ in range(12):
            if (value := self.limit(u)) not in (sp.oo, -sp.oo):
                return result.times(Term(sp.exp(value)))
            term = self.lead(u)
            order = self.growth(term._replace(q=term.q - 1))
            if term[1:] == (0, 0, 0, 1):
                result = result.times(Term(sp.S.One, q=term.c))
            elif order < 0 or term.E != 0:
                break
            else:
                result = result.times(Term(sp.S.One, E=term.c * term.scale) if order else Term(sp.S.One, -term.c))
            u = sp.expand_mul(u - term.c * term.scale)
        raise Stuck(f"exp({show(u)}) is outside the scale of powers, logarithms and single exponentials")

    def log(self, u: sp.Expr) -> Term:
        term = self.lead(u)
        if self.sign(term.c) <= 0:
            raise Stuck(f"log({show(u)}) has no real leading term")
        if self.lead(term.E).c != 0:
            return self.lead(term.E)
        if self.sign(term.p):
            return Term(-term.p, q=sp.S.One)
        if self.sign(term.q):
            return Term(term.q, r=sp.S.One)
        if self.sign(term.r):
            raise Stuck("a threefold logarithm is outside the scale of the limits")
        return Term(sp.log(term.c)) if self.sign(term.c - 1) else self.lead(u - 1)

    def analytic(self, e: sp.Expr) -> Term:
        """Taylor's first non-zero term."""
        if not isinstance(e, (*_BOUNDED, sp.atan, sp.erf, LogGamma, sp.LambertW)) or e.args[1:] == (-1,):
            raise Stuck(f"the limit of {e.func.__name__} is not supported")
        *order, argument = e.args
        if any(part.has(EPSILON) for part in order):
            raise Stuck("a Bessel function whose order varies is not supported")
        centre = self.limit(argument)
        if centre in (sp.oo, -sp.oo):
            if not isinstance(e, sp.atan | sp.erf):
                raise Stuck(f"{e.func.__name__} has no leading term at infinity")
            return Term(e.func(centre))
        if isinstance(e, LogGamma) and self.sign(centre) <= 0:
            raise Stuck("the limit at a pole of the gamma function is not supported")
        y = sp.Dummy(real=True)
        outer = e.func(*order, y)
        if self.sign(value := smooth.value_at(outer, y, centre, self.region)):
            return Term(value)
        # sympy writes the derivative of W with 0/0 at its zero.
        slope = sp.S.One if isinstance(e, sp.LambertW) else smooth.value_at(sp.diff(outer, y), y, centre, self.region)
        if not self.sign(slope):
            raise Stuck(f"{show(e)} has a multiple zero")
        return Term(slope).times(self.lead(argument - centre))

    def behaviour(self, e: sp.Expr) -> Phrase:
        """Why `e` has the limit that was just found."""
        if e in self.plainer:
            return phrase("differs from {} by a term that tends to 0", self.plainer[e])
        if e in self.known:
            return phrase("has the leading term {}", self.known[e].c * self.known[e].scale)
        if all(part in self.known for part in sp.Add.make_args(e)):
            leads = (self.known[part].c * self.known[part].scale for part in sp.Add.make_args(e))
            return phrase("is a sum whose parts have the leading terms {}", listed(leads))
        if e.has(*_BOUNDED):
            return phrase("has sines, cosines or Bessel functions, which stay within their amplitudes")
        return phrase("is a continuous function of parts that have limits")

    def squeezed(self, e: sp.Expr) -> sp.Expr:
        """The limit of a polynomial in endless waves, if the coefficient of each product of waves tends to 0."""
        waves = {}
        for wave in e.atoms(*_BOUNDED):
            if wave.has(EPSILON) and (end := self.outer_limit(wave.args[-1])) in (sp.oo, -sp.oo):
                decay = wave.args[0] + sp.S.Half if isinstance(wave, NormalBessel) else 0
                waves[wave] = (z := sp.Dummy()), z * (sp.sign(end) * wave.args[-1]) ** -decay
        form = e.xreplace({wave: product for wave, (_, product) in waves.items()})
        if not waves or (polynomial := form.as_poly(*(z for z, _ in waves.values()), domain=sp.EX)) is None:
            raise Stuck("the function oscillates without end")
        steady = sp.S.Zero
        for powers, coefficient in polynomial.terms():
            value = self.outer_limit(coefficient)
            if any(powers) and signs.compare(value, sp.S.Zero, self.region):
                raise Stuck("the function oscillates without end")
            steady += 0 if any(powers) else value
        return steady

    def outer_limit(self, e: sp.Expr) -> sp.Expr:
        """The limit, also of log log log t and exp(−eᵗ), which have no leading term in the scale."""
        try:
            return self.limit(e)
        except Stuck:
            with suppress(Stuck):
                return self.squeezed(e)
            if e.is_Pow and not e.exp.has(EPSILON) and self.outer_limit(e.base) is sp.oo:
                return (sp.S.One, sp.oo, sp.S.Zero)[self.sign(e.exp)]
            if not (e.is_Add or e.is_Mul or isinstance(e, sp.exp | sp.log)):
                raise
            parts = [self.outer_limit(part) for part in e.args]
            # Signs stand for finite factors, so that sympy is never left to judge 0·∞.
            if infinite := {sp.oo, -sp.oo} & set(parts):
                parts = [p if p in infinite else sp.Integer(self.sign(p)) for p in parts]
            if (result := e.func(*parts)) in (sp.nan, sp.zoo) or (isinstance(e, sp.log) and not infinite):
                raise
            return result


def _shifted(e: sp.Expr, x: sp.Symbol, point: sp.Expr, inward: int) -> sp.Expr:
    return e.xreplace({x: -inward / EPSILON if point in (sp.oo, -sp.oo) else point + inward * EPSILON})


def term_at_infinity(e: sp.Expr, x: sp.Symbol, region: Region) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """c, n and q with e ~ c·xⁿ·(log x)^q as x → ∞. n is ±∞ for exponential growth or decay, and −∞ for 0."""
    expansion = _Expansion(region)
    term = expansion.lead(expansion.expanded(_shifted(smooth.resolve(e, region), x, sp.oo, -1)))
    if term.r != 0:
        raise Stuck("the leading term has a logarithm of a logarithm")
    exponential = -1 if term.c == 0 else expansion.sign(expansion.lead(term.E).c)
    return term.c, exponential * sp.oo if exponential else sp.expand(-term.p), term.q


def limit(e: sp.Expr, x: sp.Symbol, point: sp.Expr, inward: int, region: Region) -> sp.Expr:
    """The limit of `e` as x tends to an end of its interval from the right (+1) or the left (−1)."""
    e = smooth.resolve(e, region)
    if point not in (sp.oo, -sp.oo):
        with suppress(Undefined):
            value = smooth.value_at(e, x, point, region, continuous=True)
            region.note("At ${} = {}$, {} is continuous and equals {}.", x, point, e, brief(value))
            return value
    expansion = _Expansion(region)
    if any(g.has(x) for g in e.atoms(LogGamma)):
        with suppress(Stuck):
            value = expansion.by_stirling(_shifted(e, x, point, inward))
            region.note("As ${} -> {}$, {} tends to {}, by Stirling's formula.", x, point, e, brief(value))
            return value
    value = expansion.outer_limit(shifted := expansion.expanded(_shifted(e, x, point, inward)))
    near = phrase("With ${} = {}$ and ${} -> 0$ from above", x, _shifted(x, x, point, inward), EPSILON)
    region.note("{}, {} {}, so it tends to {}.", near, e, expansion.behaviour(shifted), brief(value))
    return value

"""The value of an expression at a point, node by node as it was written."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any

import sympy as sp

from . import totals
from .arithmetic import ONE, ZERO, Arithmetic, NoValue, Number, Unclear, signs

_HALF = Fraction(1, 2)
_TRUE_FOR = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}
# A condition is true, false or, where it compares things without a value, in between.
_FALSE, _VOID, _TRUE = -1, 0, 1
_CONNECTIVES: dict[type, Callable[..., int]] = {
    sp.And: lambda a, b: min(a, b),
    sp.Or: lambda a, b: max(a, b),
    sp.Xor: lambda a, b: -a * b,
    sp.Implies: lambda a, b: max(-a, b),
}


def _hyperbolic(m: Arithmetic, x: Number, side: int) -> Number:
    return m.multiply(_HALF, m.add(m.exp(x), side * m.exp(-x)))


def _tanh(m: Arithmetic, x: Number) -> Number:
    if signs(x) == {-1}:
        return -_tanh(m, -x)
    small = m.exp(-2 * x)
    return m.divide(1 - small, 1 + small)


# Here and below, a result that is thrown away is computed for the error that it raises outside the domain.
def _asin(m: Arithmetic, x: Number) -> Number:
    m.power(1 - m.whole_power(x, 2), _HALF)
    return m.monotone("asin", x)


def _acosh(m: Arithmetic, x: Number) -> Number:
    m.power(x - 1, _HALF)
    return m.monotone("acosh", x)


def _mod(m: Arithmetic, x: Number, period: Number) -> Number:
    return m.subtract(x, m.multiply(period, m.floor(m.divide(x, period))))


def _sinc(m: Arithmetic, x: Number) -> Number:
    if 0 in (sides := signs(x)) and len(sides) > 1:
        raise Unclear
    return ONE if sides == {0} else m.divide(m.wave("sin", x), x)


def _angle(m: Arithmetic, y: Number, x: Number) -> Number:
    if signs(x) == {1}:
        return m.monotone("atan", m.divide(y, x))
    if signs(y) == {0}:
        m.divide(ONE, x)
        return +m.iv.pi
    return signs(m.divide(ONE, y)).pop() * m.iv.pi / 2 - m.monotone("atan", m.divide(x, y))


def _gamma(m: Arithmetic, x: Number) -> Number:
    return m.gamma(m.mp.gamma, x)


def _log_gamma(m: Arithmetic, n: Number, x: Number) -> Number:
    """The n-th derivative of log Γ."""
    return m.gamma(partial(m.mp.psi, int(n) - 1), x) if n else m.log(_gamma(m, x))


def _bessel(m: Arithmetic, nu: Number, x: Number) -> Number:
    m.power(x, nu)
    if 1 in m.order(nu, Fraction(1000)):
        raise Unclear
    return m.smooth(m.mp.besselj, nu, x)


def _normal_bessel(m: Arithmetic, nu: Number, x: Number) -> Number:
    if signs(x) == {0}:
        return ONE
    return m.multiply(m.multiply(_gamma(m, nu + 1), m.power(m.divide(2 * ONE, abs(x)), nu)), _bessel(m, nu, abs(x)))


def _erfc(m: Arithmetic, x: Number) -> Number:
    return 1 - m.monotone("erf", x) if 1 in m.order(abs(x), Fraction(2**60)) else m.monotone("erfc", x)


# The proofs' own two functions appear in the equations of their roots. They are known here by name alone.
_BY_NAME: dict[str, Callable[..., Number]] = {"LogGamma": _log_gamma, "NormalBessel": _normal_bessel}
_FUNCTIONS: dict[type, Callable[..., Number]] = {
    sp.Add: lambda m, *terms: reduce(m.add, terms),
    sp.Mul: lambda m, *factors: reduce(m.multiply, factors),
    sp.Pow: Arithmetic.power,
    sp.exp: Arithmetic.exp,
    sp.log: lambda m, x, base=None: m.log(x) if base is None else m.divide(m.log(x), m.log(base)),
    sp.sin: lambda m, x: m.wave("sin", x),
    sp.cos: lambda m, x: m.wave("cos", x),
    sp.tan: lambda m, x: m.divide(m.wave("sin", x), m.wave("cos", x)),
    sp.cot: lambda m, x: m.divide(m.wave("cos", x), m.wave("sin", x)),
    sp.sec: lambda m, x: m.divide(ONE, m.wave("cos", x)),
    sp.csc: lambda m, x: m.divide(ONE, m.wave("sin", x)),
    sp.sinc: _sinc,
    sp.asin: _asin,
    sp.acos: lambda m, x: m.iv.pi / 2 - _asin(m, x),
    sp.atan: lambda m, x: m.monotone("atan", x),
    sp.atan2: _angle,
    sp.arg: lambda m, x: _angle(m, ZERO, x),
    sp.sinh: lambda m, x: _hyperbolic(m, x, -1),
    sp.cosh: lambda m, x: _hyperbolic(m, x, 1),
    sp.csch: lambda m, x: m.divide(ONE, _hyperbolic(m, x, -1)),
    sp.sech: lambda m, x: m.divide(ONE, _hyperbolic(m, x, 1)),
    sp.tanh: _tanh,
    sp.coth: lambda m, x: m.divide(ONE, _tanh(m, x)),
    sp.asinh: lambda m, x: m.monotone("asinh", x),
    sp.acosh: _acosh,
    sp.atanh: lambda m, x: m.log(m.divide(1 + x, 1 - x)) / 2,
    sp.erf: lambda m, x: m.monotone("erf", x),
    sp.erfc: _erfc,
    sp.gamma: _gamma,
    sp.loggamma: lambda m, x: _log_gamma(m, ZERO, x),
    sp.polygamma: lambda m, n, x: _log_gamma(m, n + 1, x),
    sp.factorial: lambda m, x: _gamma(m, x + 1),
    sp.beta: lambda m, x, y: m.divide(_gamma(m, x) * _gamma(m, y), _gamma(m, m.add(x, y))),
    sp.besselj: _bessel,
    sp.LambertW: lambda m, x, branch=0: m.monotone("lambertw", x, int(branch)),
    sp.Abs: lambda m, x: abs(x),
    sp.sign: lambda m, x: m.hull(*map(Fraction, signs(x))),
    sp.Heaviside: lambda m, x, middle: m.hull(*((middle, ONE, ZERO)[side] for side in signs(x))),
    sp.Max: lambda m, *xs: reduce(m.larger, xs),
    sp.Min: lambda m, *xs: -reduce(m.larger, (-x for x in xs)),
    sp.floor: Arithmetic.floor,
    sp.ceiling: lambda m, x: -m.floor(-x),
    sp.frac: lambda m, x: _mod(m, x, ONE),
    sp.Mod: _mod,
    sp.re: lambda m, x: x,
    sp.im: lambda m, x: ZERO,
    sp.conjugate: lambda m, x: x,
    sp.UnevaluatedExpr: lambda m, x: x,
}


@lru_cache(maxsize=8192)
def _names(e: sp.Basic) -> frozenset[str]:
    return frozenset({e.name}) if e.is_Symbol else frozenset().union(*map(_names, e.args))


@lru_cache(maxsize=256)
def _root(e: Any, m: Arithmetic) -> Number:
    """The zero of an equation: its first digits, refined by secants, stand if the sign changes across them."""
    equation = e.expr if isinstance(e, sp.CRootOf) else e.equation
    (symbol,), guess = equation.free_symbols, m.mp.make_mpf(e._eval_evalf(100)._mpf_)

    def residual(x: Any) -> Number:
        return Place(m, {symbol.name: m.iv.mpf(x)})(equation)

    before = guess * (1 + m.mp.ldexp(1, -90))
    earlier = sum(m.ends(residual(before)))
    for _ in range(20):
        if 0 in signs(value := residual(guess)) or (latest := sum(m.ends(value))) == earlier:
            break
        before, guess, earlier = guess, guess - latest * (guess - before) / (latest - earlier), latest
    for lost in (m.bits // 8, m.bits // 2):
        box = m.iv.mpf(guess) * (1 + m.iv.mpf([-1, 1]) * 2**lost / m.huge)
        if signs(m.multiply(residual(box.a), residual(box.b))) == {-1}:
            return box
    raise Unclear


class Place:
    """Values of the symbols, by name. Called on an expression, it gives the value or raises `NoValue` or `Unclear`."""

    def __init__(self, m: Arithmetic, values: Mapping[str, Number]) -> None:
        self.m, self.values = m, values
        self.known: dict[sp.Basic, Number] = {}
        self.outer: Place | None = None
        self.effort = 0

    def __call__(self, e: sp.Basic) -> Number:
        if e not in self.known:
            if self.outer and _names(e) <= self.outer.values.keys():
                return self.outer(e)
            try:
                self.known[e] = self._value(e)
            except OverflowError:
                raise Unclear from None
        return self.known[e]

    def given(self, symbol: sp.Symbol, value: Number) -> Place:
        """This place, with a value for one more symbol. What does not depend on that is evaluated only once."""
        place = Place(self.m, {**self.values, symbol.name: value})
        place.outer = self
        return place

    def equal(self, a: Number, b: Number) -> bool | None:
        """Whether two numbers agree to the working precision; None if that is too low to mean anything."""
        m = self.m
        if len(order := m.order(a, b)) == 1 or 0 not in order:
            return order == {0}
        narrow = m.order(abs(m.subtract(a, b)) * 2 ** (m.bits // 2), ONE) == {-1}
        return (narrow and not self.strained) or None

    @property
    def scale(self) -> int:
        """The largest binary exponent, of either sign, among the numbers met so far."""
        m, numbers = self.m, (x for x in self.known.values() if not isinstance(x, float) and 0 not in signs(x))
        own = max((abs(m.mp.mag(m.ends(x)[0])) for x in numbers), default=0)
        return int(max(own, self.outer.scale if self.outer else 0))

    @property
    def strained(self) -> bool:
        """Whether some number is so large or small that the precision may not have been enough."""
        return self.scale > self.m.bits // 4

    def _value(self, e: Any) -> Number:
        if e.is_Symbol:
            if e.name not in self.values:
                raise Unclear
            return self.values[e.name]
        if e.is_Number:
            return self._number(e)
        if type(e) is sp.Piecewise:
            return self._branch(e)
        if type(e) in (sp.Sum, sp.Integral):
            return self._total(e)
        if function := _FUNCTIONS.get(type(e)) or _BY_NAME.get(type(e).__name__):
            return function(self.m, *map(self, e.args))
        if e.is_NumberSymbol:
            return self.m.iv.mpf(self.m.mp.make_mpf(e._as_mpf_val(self.m.bits))) * self.m.slack
        if isinstance(e, sp.CRootOf) or hasattr(e, "equation"):
            return _root(e, self.m)
        raise Unclear

    def _total(self, e: sp.Sum | sp.Integral) -> Number:
        if len(e.limits) != 1 or len(e.limits[0]) != 3:
            raise Unclear
        ((index, lo, hi),) = e.limits
        outer = Place(self.m, {name: x for name, x in self.values.items() if name != index.name})

        def term(x: Number) -> Number:
            there = outer.given(index, x)
            value = there(e.function)
            self.effort += len(there.known)
            return value

        return (totals.series if isinstance(e, sp.Sum) else totals.integral)(self.m, term, self(lo), self(hi))

    def _number(self, e: sp.Number) -> Number:
        if e.is_Rational:
            return Fraction(e.p, e.q)
        if not e.is_Float:
            if e is sp.nan:
                raise NoValue
            return math.inf if e is sp.oo else -math.inf
        binary = self.m.mp.make_mpf(e._mpf_)
        if e._prec == 53 and binary == float(binary):
            return Fraction(repr(float(binary)))
        return self.m.iv.mpf(binary) * (1 + self.m.iv.mpf([-2, 2]) / 2**e._prec)

    def truths(self, condition: Any) -> set[int]:
        """What a condition may be: 1 for true, −1 for false, and 0 if it has no truth value."""
        kind = type(condition)
        if condition in (sp.true, sp.false):
            return {_TRUE if condition else _FALSE}
        if condition.is_Relational:
            try:
                sides = self.m.order(*map(self, condition.args))
            except (NoValue, Unclear) as error:
                return {_VOID} if isinstance(error, NoValue) else {_FALSE, _VOID, _TRUE}
            return {_TRUE if side in _TRUE_FOR[condition.rel_op] else _FALSE for side in sides}
        parts = [self.truths(part) for part in condition.args]
        if kind is sp.Not:
            return {-truth for truth in parts[0]}
        if kind is sp.ITE:
            return {min(max(-c, a), max(c, b)) for c in parts[0] for a in parts[1] for b in parts[2]}
        if kind not in _CONNECTIVES:
            raise Unclear
        return reduce(lambda left, right: {_CONNECTIVES[kind](a, b) for a in left for b in right}, parts)

    def _branch(self, e: sp.Piecewise) -> Number:
        possible: list[sp.Expr] = []
        for value, condition in e.args:
            truths = self.truths(condition)
            if not possible and truths == {_TRUE}:
                return self(value)
            if not possible and truths == {_VOID}:
                raise NoValue
            if _VOID in truths:
                raise Unclear
            possible += [value] * (_TRUE in truths)
            if _FALSE not in truths:
                try:
                    return self.m.hull(*map(self, possible))
                except (NoValue, Unclear):
                    # The branch without a value may be one that does not apply.
                    break
        raise Unclear if possible else NoValue

"""Expressions as they are written, in python-flint's rationals and balls, which share no code with the prover."""

import math
import operator
from contextlib import contextmanager
from functools import reduce

import sympy as sp
from flint import acb, arb, ctx, fmpq

from .totals import integral, series

BITS = 2000


class NoValue(Exception):
    """A pole, or a point so near one that the balls cannot tell."""


class Unsure(Exception):
    """The balls cannot tell which branch applies."""


@contextmanager
def precisely(bits=BITS):
    saved, ctx.prec = ctx.prec, bits
    try:
        yield
    finally:
        ctx.prec = saved


def sign(x):
    """The sign of a number. A ball round 0 that is narrower than 2⁻¹⁵⁰⁰ counts as 0."""
    if x > 0 or x < 0:
        return 1 if x > 0 else -1
    if x == 0 or x.rad() < arb(2) ** -1500:
        return 0
    raise Unsure


def order(a, b):
    """The sign of a − b, where either may be a float infinity."""
    if isinstance(a, float) or isinstance(b, float):
        a, b = (x if isinstance(x, float) else 0 for x in (a, b))
        return (a > b) - (a < b)
    return sign(a - b)


def branch_sign(x):
    """As `sign`, but only an exact 0 selects a branch."""
    if sign(x) == 0 and not x == 0:
        raise Unsure
    return sign(x)


def over(a, b):
    if not sign(b):
        raise NoValue
    return a / b


def power(x, n):
    if isinstance(n, fmpq) and n.q == 1:
        if n < 0:
            return over(fmpq(1), power(x, -n))
        if n < 2000:
            return reduce(operator.mul, [x] * int(n), fmpq(1))
    if sign(x) < 0:
        raise Unsure
    if sign(x) == 0:
        return over(fmpq(0), fmpq(int(sign(n) > 0)))
    return arb(x) ** arb(n)


def log(x, base=None):
    if sign(x) <= 0:
        raise NoValue
    return arb(x).log() if base is None else over(log(x), log(base))


def floor(x):
    if (n := x.floor() if isinstance(x, fmpq) else x.floor().unique_fmpz()) is None:
        raise Unsure
    return fmpq(n)


def method(name):
    return lambda x: getattr(arb(x), name)()


FUNCTIONS = {
    getattr(sp, name): method(name)
    for name in ("exp", "sin", "cos", "atan", "sinh", "cosh", "tanh", "asinh", "erf", "erfc", "gamma")
} | {
    sp.besselj: lambda nu, x: arb(x).bessel_j(arb(nu)),
    sp.loggamma: method("lgamma"),
    sp.polygamma: lambda n, x: acb(x).polygamma(acb(n)).real,
    sp.Add: lambda *terms: reduce(operator.add, terms),
    sp.Mul: lambda *factors: reduce(operator.mul, factors),
    sp.Pow: power,
    sp.log: log,
    sp.tan: lambda x: over(arb(x).sin(), arb(x).cos()),
    sp.cot: lambda x: over(arb(x).cos(), arb(x).sin()),
    sp.csch: lambda x: over(1, arb(x).sinh()),
    sp.coth: lambda x: over(1, arb(x).tanh()),
    sp.Abs: abs,
    sp.re: lambda x: x,
    sp.im: lambda x: fmpq(0),
    sp.sign: lambda x: fmpq(branch_sign(x)),
    sp.Heaviside: lambda x, middle: (middle, fmpq(1), fmpq(0))[branch_sign(x)],
    sp.Min: lambda *xs: reduce(lambda a, b: a if order(a, b) <= 0 else b, xs),
    sp.Max: lambda *xs: reduce(lambda a, b: a if order(a, b) >= 0 else b, xs),
    sp.floor: floor,
    sp.ceiling: lambda x: -floor(-x),
    sp.Mod: lambda x, period: x - period * floor(over(x, period)),
    sp.And: lambda *truths: all(truths),
    sp.Or: lambda *truths: any(truths),
}
SIGNS = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}


def value(e, at):
    """The value of `e`, given that of each symbol. Call it within `precisely`."""
    if e in at:
        return at[e]
    if e.is_Rational:
        return fmpq(int(e.p), int(e.q))
    if e.is_Float:
        return value(sp.Rational(repr(float(e))), at)
    if hasattr(e, "equation"):
        return arb(str(e.evalf(480)), abs(arb(str(e.evalf(5)))) * arb(10) ** -470)
    if e is sp.nan or e is sp.zoo:
        raise NoValue
    if e.is_Atom:
        constants = {sp.pi: arb.pi(), sp.E: arb(1).exp(), sp.oo: math.inf, -sp.oo: -math.inf}
        return bool(e) if e.is_Boolean else constants[e]
    if isinstance(e, sp.Piecewise):
        return value(next((branch for branch, condition in e.args if value(condition, at)), sp.nan), at)
    if isinstance(e, sp.Sum | sp.Integral):
        ((index, lo, hi),) = e.limits
        parts = e.function, index, value(lo, at), value(hi, at), at
        return series(*parts, value) if isinstance(e, sp.Sum) else integral(*parts)
    args = [value(arg, at) for arg in e.args]
    if e.is_Relational:
        return branch_sign(args[0] - args[1]) in SIGNS[e.rel_op]
    if isinstance(e, sp.UnevaluatedExpr):
        return args[0]
    if isinstance(e, sp.LambertW):
        return arb(args[0]).lambertw(*map(int, e.args[1:]))
    return FUNCTIONS[e.func](*args)

"""The analytic formula that an expression has in a region, or its value at a point."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import reduce

import sympy as sp

from ..arithmetic.algebra import factors
from ..arithmetic.intervals import attempt, exact, holds, is_finite
from ..arithmetic.printing import show
from ..arithmetic.special import LogGamma, NormalBessel, gamma_steps
from ..arithmetic.substitution import INFINITE, Provided, power
from ..deadline import NotReal, Stuck, Undefined
from . import signs
from .regions import Region, Split

_ENTIRE = (sp.sin, sp.cos, sp.atan, sp.erf)
_GAMMA_VALUES = {
    LogGamma(0, 1): sp.S.Zero,
    LogGamma(0, sp.Rational(3, 2)): sp.log(sp.pi) / 2 - sp.log(2),
    LogGamma(1, 1): -sp.EulerGamma,
    LogGamma(2, 1): sp.pi**2 / 6,
}


def _positive_parts(e: sp.Expr, region: Region) -> list[tuple[sp.Expr, sp.Expr]]:
    """Write |e| as a product of powers of positive bases; return each base and exponent."""
    if e.is_Mul:
        return [part for factor in e.args for part in _positive_parts(factor, region)]
    if isinstance(e, sp.exp):
        return [(sp.E, e.args[0])]
    if e.is_Pow:
        return [(base, n * e.exp) for base, n in _positive_parts(e.base, region)]
    if not e.is_Add:
        return [(signs.sign(e, region) * e, sp.S.One)]
    content, parts = factors(e)
    result = [(abs(content), sp.S.One)]
    for f, m in parts:
        inner = [(signs.factor_sign(f, region) * f, sp.S.One)] if f.is_Add else _positive_parts(f, region)
        result += [(base, n * m) for base, n in inner]
    return result


def _exp(argument: sp.Expr) -> sp.Expr:
    """exp, with e^W(z) = z/W(z) for constant z."""
    result = sp.S.One
    for w in argument.atoms(sp.LambertW):
        rest = sp.expand_mul(argument)
        if w.is_number and (n := rest.coeff(w)).is_Rational:
            result, argument = result * (w.args[0] / w) ** n, rest - n * w
    return result * sp.exp(argument)


def _log(base: sp.Expr) -> sp.Expr:
    """The logarithm of a positive base, with log|W(z)| = log|z| − W(z) for constant z."""
    for side in (1, -1):
        if isinstance(w := side * base, sp.LambertW) and w.is_number:
            return sp.expand_log(sp.log(side * w.args[0])) - w
    return sp.log(base)


def _power(base: sp.Expr, exponent: sp.Expr, region: Region, continuous: bool) -> sp.Expr:
    if exponent.is_Integer and exponent > 0:
        return power(base, exponent)
    side = signs.sign(base, region)
    if side == 0:
        order = signs.sign(exponent, region)
        if order < 0 or (order == 0 and continuous):
            raise Undefined("a division by zero")
        return sp.Integer(1 - order)
    if exponent.is_Integer:
        return power(base, exponent)
    if side < 0:
        if exponent.free_symbols:
            raise Stuck(f"{show(base)} is negative and has the symbolic exponent {exponent}")
        raise NotReal(f"{show(base)} is negative under a root")
    return sp.Mul(*(power(b, n * exponent) for b, n in _positive_parts(base, region) if b != 1))


def _floor(x: sp.Expr, region: Region) -> sp.Expr:
    """The integer n with n ≤ x < n + 1 throughout the region."""
    n = sp.floor(exact(box[0])) if x.is_number and is_finite(box := attempt(x, 256)) else sp.S.Zero
    for _ in range(200):
        if signs.sign(x - n, region) < 0:
            n -= 1
        elif signs.sign(x - n - 1, region) >= 0:
            n += 1
        else:
            return n
    raise Stuck(f"floor({show(x)}) has too many steps")


def _log_gamma(n: int, x: sp.Expr, region: Region) -> sp.Expr:
    """`LogGamma`, moved by Γ(x + 1) = x·Γ(x) until the constant term of x is in [1, 2), so that equal values cancel."""
    if (side := signs.sign(x, region)) <= 0:
        raise (
            Stuck("the gamma function of a negative number is not supported") if side else Undefined("a pole of gamma")
        )
    shift = int(1 - sp.floor(x.as_coeff_Add()[0]))
    moved = x + shift
    with suppress(Split, Stuck):
        if abs(shift) <= 30 and (shift >= 0 or signs.sign(moved, region) > 0):
            steps = -gamma_steps(n, x, shift) if shift >= 0 else gamma_steps(n, moved, -shift)
            return _GAMMA_VALUES.get(LogGamma(n, moved), LogGamma(n, moved)) + resolve(steps, region)
    return LogGamma(n, x)


def _bessel(nu: sp.Expr, x: sp.Expr, region: Region) -> sp.Expr:
    """`NormalBessel`, which is elementary at the first few half-integer orders."""
    if not (nu.is_Rational and nu.q == 2 and nu < 3) or not signs.sign(x, region):
        return NormalBessel(nu, x if x.free_symbols or signs.sign(x, region) else 0)
    below, here = sp.cos(x), sp.sin(x) / x
    for order in (k + sp.S.Half for k in range(int(nu + sp.S.Half))):
        below, here = here, 4 * order * (order + 1) * (here - below) / x**2
    return below


def branch(e: sp.Piecewise, inner: Callable[[sp.Expr], sp.Expr], region: Region) -> sp.Expr:
    """The branch that applies, with `inner` resolving the two sides of each condition."""

    def possible(difference: sp.Expr) -> set[int]:
        try:
            return {signs.sign(inner(difference), region)}
        except Undefined:
            # As in "t > 0 and 1/t < 2" at t = 0, the rest of the condition may decide.
            return {-1, 0, 1}

    for value, condition in e.args:
        if (truth := holds(condition, possible)) is None:
            raise Undefined(f"the condition {condition} has no truth value")
        if truth:
            return value
    raise NotReal("no branch of the piecewise definition applies")


def _node(e: sp.Expr, inner: Callable[[sp.Expr], sp.Expr], region: Region, continuous: bool) -> sp.Expr:
    """Rebuild `e` from its resolved arguments, having checked that it is analytic in them."""
    if isinstance(e, sp.Piecewise):
        return inner(branch(e, inner, region))
    if not all(isinstance(arg, sp.Expr) for arg in e.args):
        raise Stuck(f"{e.func.__name__} is not supported")
    args = [inner(arg) for arg in e.args]
    if isinstance(e, Provided):
        return args[0]
    if isinstance(e, sp.sin | sp.cos) and args[0].has(sp.pi):
        # Multiplied out, sin(π·(b − 1)/b) becomes sin(π/b).
        return min(e.func(*args), e.func(sp.expand_mul(args[0])), key=sp.count_ops)
    if e.is_Add or e.is_Mul or isinstance(e, _ENTIRE):
        return e.func(*args)
    if e.is_Pow:
        return _power(args[0], args[1], region, continuous)
    if isinstance(e, sp.exp):
        return _exp(args[0])
    if isinstance(e, sp.Abs):
        return signs.sign(args[0], region) * args[0]
    if isinstance(e, sp.floor):
        return _floor(args[0], region)
    if isinstance(e, sp.Max | sp.Min):
        side = 1 if isinstance(e, sp.Max) else -1
        return reduce(lambda a, b: a if side * signs.sign(a - b, region) >= 0 else b, args)
    if isinstance(e, sp.log):
        if (side := signs.sign(args[0], region)) <= 0:
            raise NotReal(f"{show(args[0])} is negative under a logarithm") if side else Undefined("log 0")
        return sp.Add(*(n * _log(base) for base, n in _positive_parts(args[0], region)))
    if isinstance(e, LogGamma):
        return _log_gamma(int(args[0]), args[1], region)
    if isinstance(e, NormalBessel):
        return _bessel(args[0], args[1], region)
    if isinstance(e, sp.LambertW) and args[1:] in ([], [-1]):
        if signs.sign(args[0] + 1 / sp.E, region) <= 0 or (args[1:] and signs.sign(args[0], region) >= 0):
            raise Stuck(f"{show(e)} is not inside a real branch")
        return e.func(*args)
    raise Stuck(f"the function {e.func.__name__} is not supported")


def _check_atom(e: sp.Expr) -> sp.Expr:
    if e in (sp.oo, -sp.oo):
        raise Stuck("infinite values are not supported")
    if e in (sp.nan, sp.zoo):
        raise Undefined(f"the value is {e}")
    if e is sp.I:
        raise NotReal("it has an imaginary part")
    return e


def resolve(e: sp.Expr, region: Region) -> sp.Expr:
    """A formula that equals `e` and is analytic throughout the region.

    Absolute values and branches are decided, and roots and logarithms are taken of positive
    irreducible factors. Where no one formula serves, because of a kink or a pole, it raises `Split`.
    """
    if not e.args or (isinstance(e, sp.UnevaluatedExpr) and e.is_number):
        return _check_atom(e)
    if e not in region.resolved:
        result = _node(e, lambda part: resolve(part, region), region, continuous=False)
        region.resolved[e] = result
    return region.resolved[e]


def extended(e: sp.Expr, region: Region) -> sp.Expr:
    """As `resolve`, for a value that may be ±∞ in some cases."""
    if isinstance(e, sp.Piecewise):
        return extended(branch(e, lambda part: resolve(part, region), region), region)
    if e in INFINITE or not e.has(*INFINITE):
        return e if e in INFINITE else resolve(e, region)
    parts = [extended(part, region) for part in e.args]
    if isinstance(e, Provided):
        return parts[0]
    if not (e.is_Add or e.is_Mul) or not any(part in INFINITE for part in parts):
        return _node(e, lambda part: resolve(extended(part, region), region), region, continuous=False)
    if (result := e.func(*(p if p in INFINITE else signs.sign(p, region) for p in parts))) is sp.nan:
        raise Undefined(f"{show(e)} has no value")
    return result


def value_at(e: sp.Expr, x: sp.Symbol, point: sp.Expr, region: Region, continuous: bool = False) -> sp.Expr:
    """The value of `e` at x = point, with every denominator checked; raises `Undefined` if it has none.

    With `continuous`, 0⁰ has no value, so that the value of a resolved formula is also its limit.
    """

    def inner(part: sp.Expr) -> sp.Expr:
        if part == x:
            return resolve(point, region)
        return _node(part, inner, region, continuous) if part.has(x) else resolve(part, region)

    return inner(e)

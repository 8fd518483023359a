"""The gate for expressions: each node is understood in full and rewritten in the few that the methods know."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from ..deadline import Stuck
from .printing import show
from .roots import Root, from_sympy
from .special import IntegralOf, JacobiQuotient, LogGamma, NormalBessel, SumOf, gamma
from .substitution import INFINITE, Provided, build, put


def _angle(y: sp.Expr, x: sp.Expr) -> sp.Expr:
    half = sp.atan(y / (sp.sqrt(x**2 + y**2) + x))
    return sp.Piecewise((2 * half, (x > 0) | sp.Ne(y, 0)), (Provided(sp.pi, 1 / x), True))


# A node is known by its exact class and its number of arguments, so that a subclass or a further argument is refused.
_REWRITTEN: dict[tuple[type, int], Callable[..., sp.Expr]] = {
    (sp.log, 2): lambda x, base: sp.log(x) / sp.log(base),
    (sp.sinh, 1): lambda x: (sp.exp(x) - sp.exp(-x)) / 2,
    (sp.cosh, 1): lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    (sp.tanh, 1): lambda x: 1 - 2 / (sp.exp(2 * x) + 1),
    (sp.coth, 1): lambda x: 1 + 2 / (sp.exp(2 * x) - 1),
    (sp.sech, 1): lambda x: 2 / (sp.exp(x) + sp.exp(-x)),
    (sp.csch, 1): lambda x: 2 / (sp.exp(x) - sp.exp(-x)),
    (sp.asinh, 1): lambda x: sp.log(x + sp.sqrt(x**2 + 1)),
    (sp.acosh, 1): lambda x: sp.log(x + sp.sqrt(x - 1) * sp.sqrt(x + 1)),
    (sp.atanh, 1): lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2,
    (sp.tan, 1): lambda x: sp.sin(x) / sp.cos(x),
    (sp.cot, 1): lambda x: sp.cos(x) / sp.sin(x),
    (sp.sec, 1): lambda x: 1 / sp.cos(x),
    (sp.csc, 1): lambda x: 1 / sp.sin(x),
    (sp.asin, 1): lambda x: 2 * sp.atan(x / (1 + sp.sqrt(1 - x**2))),
    (sp.acos, 1): lambda x: sp.pi / 2 - _REWRITTEN[sp.asin, 1](x),
    (sp.ceiling, 1): lambda x: -sp.floor(-x),
    (sp.frac, 1): lambda x: x - sp.floor(x),
    (sp.Mod, 2): lambda x, period: x - period * sp.floor(x / period),
    (sp.erfc, 1): lambda x: 1 - sp.erf(x),
    (sp.gamma, 1): gamma,
    (sp.loggamma, 1): lambda x: LogGamma(0, x),
    (sp.polygamma, 2): lambda n, x: LogGamma(n + 1, x),
    (sp.factorial, 1): lambda x: gamma(x + 1),
    (sp.beta, 2): lambda x, y: gamma(x) * gamma(y) / gamma(x + y),
    (sp.besselj, 2): lambda nu, x: (x / 2) ** nu / gamma(nu + 1) * NormalBessel(nu, x),
    (sp.sinc, 1): lambda x: sp.Piecewise((1, sp.Eq(x, 0)), (sp.sin(x) / x, True)),
    (sp.sign, 1): lambda x: sp.Piecewise((1, x > 0), (-1, x < 0), (0, True)),
    (sp.Heaviside, 2): lambda x, at_zero: sp.Piecewise((1, x > 0), (0, x < 0), (at_zero, True)),
    (sp.UnevaluatedExpr, 1): lambda x: x,
    # sympy brings these in by itself, as in |exp(t)| = exp(re t), for symbols that are not declared real.
    (sp.re, 1): lambda x: x,
    (sp.conjugate, 1): lambda x: x,
    (sp.im, 1): lambda x: Provided(0, x),
    (sp.arg, 1): lambda x: _angle(sp.S.Zero, x),
    (sp.atan2, 2): _angle,
}
_KEPT = {(kind, 1) for kind in (sp.exp, sp.log, sp.sin, sp.cos, sp.atan, sp.erf, sp.Abs, sp.floor, sp.LambertW)}
_KEPT |= {(sp.Pow, 2), (JacobiQuotient, 3), (NormalBessel, 2), (LogGamma, 2)}
_RELATIONS = (sp.Lt, sp.Le, sp.Gt, sp.Ge, sp.Eq, sp.Ne)
Names = Mapping[sp.Symbol, sp.Expr]


def as_written(e: sp.Expr) -> sp.Expr:
    """Replace each float by the decimal that it prints as, so that 0.1 is 1/10."""

    def decimal(x: sp.Float) -> sp.Expr:
        double = x._prec == 53 and sp.Float(float(x)) == x
        if double:
            return sp.Rational(repr(float(x)))
        return sp.Rational(str(x)) if sp.Float(str(x), precision=x._prec) == x else sp.Rational(x)

    return e.xreplace({x: decimal(x) for x in e.atoms(sp.Float)})


@cache
def _template(rule: Callable[..., sp.Expr], count: int) -> tuple[sp.Expr, tuple[sp.Dummy, ...]]:
    places = tuple(sp.Dummy() for _ in range(count))
    return rule(*places), places


def _condition(e: Any, names: Names) -> sp.Basic:
    if e is sp.true or e is sp.false:
        return e
    if type(e) in _RELATIONS:
        return build(type(e), *(read(side, names) for side in e.args))
    if type(e) in (sp.And, sp.Or, sp.Not, sp.Xor, sp.ITE, sp.Implies):
        return type(e)(*(_condition(part, names) for part in e.args)).to_nnf(simplify=False)
    raise Stuck(f"the condition {show(e)} is not supported")


def _atom(e: Any, names: Names) -> sp.Expr:
    if e in names:
        return names[e]
    if e is sp.GoldenRatio:
        return e.rewrite(sp.sqrt)
    if isinstance(e, sp.Rational | sp.Float | sp.NumberSymbol | Root) or e in INFINITE:
        return as_written(e)
    raise Stuck(f"{show(e)} is not supported")


def _total(e: sp.Sum | sp.Integral, names: Names) -> sp.Expr:
    if len(e.limits) != 1 or len(e.limits[0]) != 3 or e.function.has(sp.Sum, sp.Integral):
        raise Stuck(f"a multiple or indefinite {type(e).__name__} is not supported, in {show(e)}")
    ((index, *limits),) = e.limits
    own, (lo, hi) = sp.Dummy(index.name, real=True), (read(end, names) for end in limits)
    if isinstance(e, sp.Sum) and (lo in INFINITE or any(end.is_Rational and not end.is_Integer for end in (lo, hi))):
        raise Stuck(f"a sum that does not run from an integer to an integer or oo is not supported, in {show(e)}")
    return (SumOf if isinstance(e, sp.Sum) else IntegralOf)(read(e.function, {**names, index: own}), own, lo, hi)


def read(e: Any, names: Names) -> sp.Expr:
    """An expression in exact numbers and elementary functions, with `names` in place of its symbols.

    It has a value at just the points where `e` has one as written. Raises `Stuck` at a node that is not understood.
    """
    kind, count = type(e), len(e.args)
    if kind is sp.CRootOf:
        return from_sympy(e)
    if not count:
        return _atom(e, names)
    if kind in (sp.Sum, sp.Integral):
        return _total(e, names)
    if kind is sp.Piecewise:
        return build(kind, *(build(ExprCondPair, read(v, names), _condition(c, names)) for v, c in e.args))
    real_branch = kind is sp.LambertW and e.args[1:] in ((0,), (-1,))
    if not (kind in (sp.Add, sp.Mul, sp.Max, sp.Min) or real_branch or (kind, count) in _KEPT | _REWRITTEN.keys()):
        raise Stuck(f"the function {kind.__name__} is not supported, in {show(e)}")
    args = [read(arg, names) for arg in e.args]
    if kind not in (sp.Add, sp.Mul) and any(arg in INFINITE for arg in args):
        raise Stuck(f"an infinite argument is not supported, in {show(e)}")
    if kind in (sp.besselj, NormalBessel) and not (args[0] + sp.S.Half).is_nonnegative:
        raise Stuck(f"a Bessel function whose order may be below -1/2 is not supported, in {show(e)}")
    if kind in (sp.polygamma, LogGamma) and not (args[0].is_Integer and args[0] >= 0):
        raise Stuck(f"a polygamma function of this order is not supported, in {show(e)}")
    if (kind, count) in _REWRITTEN:
        template, places = _template(_REWRITTEN[kind, count], count)
        return put(template, dict(zip(places, args, strict=True)))
    return build(kind, *args)

"""Building expressions without gaining points at which they have a value.

sympy turns t/t into 1, 1/(1/0) into 0 and exp(log t) into t. Here it still simplifies, but each pole, root or logarithm
that it drops is kept beside the result, in a `Provided`.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from .special import LogGamma, Total

INFINITE = (sp.oo, -sp.oo)


class Provided(sp.Function):  # type: ignore[misc]
    """The first argument, where all the others have a value too. sympy knows nothing of it, and so leaves it alone."""

    is_number = False

    def _sympystr(self, printer: Any) -> str:
        return str(printer.parenthesize(self.args[0], sp.printing.precedence.PRECEDENCE["Pow"]))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        inner = printer.parenthesize(self.args[0], sp.printing.precedence.PRECEDENCE["Pow"])
        return str(inner) if exp is None else f"{{{inner}}}^{{{exp}}}"


NOTHING = Provided(sp.Pow(0, -1, evaluate=False))


def _own_needs(e: sp.Basic) -> list[Hashable]:
    """What the outermost operation asks of its arguments, unless they evidently meet it."""
    if isinstance(e, sp.LambertW | LogGamma):
        return [e]
    if not (e.is_Pow or isinstance(e, sp.log)):
        return []
    base, exponent = e.args if e.is_Pow else (e.args[0], -sp.S.Half)
    if (exponent.is_Integer and exponent >= 0) or base.is_positive:
        return []
    if not exponent.is_Rational:
        return [e]
    return [(base, "not zero")] * (exponent.p < 0) + [(base, "not negative")] * (exponent.q > 1)


@lru_cache(maxsize=16384)
def _needs(e: sp.Basic) -> dict[Hashable, sp.Expr]:
    """Each condition for `e` to have a value, with a part of `e` that imposes it."""
    if isinstance(e, Total):
        return {e: e}
    inner = {need: part for arg in e.args for need, part in _needs(arg).items()}
    if isinstance(e, sp.Piecewise):
        # What a branch needs, it needs only where it applies. Only the first condition is always evaluated.
        always = _needs(e.args[0].cond) if e.args[0].cond.is_Relational else {}
        return always | {e: e} if inner or e.args[-1].cond is not sp.true else {}
    return inner | dict.fromkeys(_own_needs(e), e)


def partial_parts(e: sp.Expr) -> list[sp.Expr]:
    """The parts that may have no value, and without which `e` has none."""
    return list(dict.fromkeys(_needs(e).values()))


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """base^exponent, left unevaluated where the fraction would have tens of thousands of digits."""
    number, rest = base.as_coeff_Mul()
    if (
        exponent.is_Rational
        and rest != 1
        and number > 0
        and isinstance(large := power(number, exponent), sp.UnevaluatedExpr)
    ):
        return large * rest**exponent
    if base.is_Rational and exponent.is_Rational and (base > 0 or exponent.is_Integer):
        size = max(abs(exponent.p), exponent.q) * (max(abs(base.p), base.q).bit_length() - 1)
        if size > 150_000:
            return sp.UnevaluatedExpr(sp.Pow(base, exponent, evaluate=False))
    return base**exponent


def _evident_sign(e: sp.Expr) -> int | None:
    return 0 if e == 0 else 1 if e.is_positive else -1 if e.is_negative else None


def _relation(kind: Any, lhs: sp.Expr, rhs: sp.Expr) -> sp.Basic:
    if lhs in INFINITE or rhs in INFINITE:
        lhs, rhs = (sp.sign(side) if side in INFINITE else build(sp.Mul, sp.S.Zero, side) for side in (lhs, rhs))
    gap = difference(lhs, rhs)
    side = None if _needs(gap) else _evident_sign(gap)
    return kind(gap, 0, evaluate=False) if side is None else kind(side, 0)


def _piecewise(*pairs: ExprCondPair) -> sp.Expr:
    live = [pair for pair in pairs if pair.cond is not sp.false]
    if not live:
        return NOTHING
    last = next((n for n, pair in enumerate(live) if pair.cond is sp.true), len(live))
    # sympy's constructor would merge branches and rewrite conditions.
    return sp.Basic.__new__(sp.Piecewise, *live[: last + 1]) if last else live[0].expr


def _simplified(kind: Any, *args: sp.Expr) -> sp.Expr:
    if kind is sp.Abs and (side := _evident_sign(args[0])) is not None:
        return side * args[0]
    if kind in (sp.Abs, sp.Max, sp.Min, sp.floor):
        # The proofs resolve kinks themselves, where sympy would bring in complex parts or refuse to compare.
        return kind(*args, evaluate=all(arg.is_Rational for arg in args))
    result = power(*args) if kind is sp.Pow else kind(*args)
    if kind in (sp.Pow, sp.log, sp.LambertW) and (result in INFINITE or result.has(sp.zoo, sp.nan, sp.I)):
        return Provided(kind(*args, evaluate=False))
    return NOTHING if result is sp.nan else result


def build(kind: Any, *args: Any) -> Any:
    """`kind(*args)`, with a value at just the points where it has one as written."""
    if kind is ExprCondPair:
        return sp.Tuple.__new__(kind, *args)
    if kind is sp.Piecewise:
        return _piecewise(*args)
    if issubclass(kind, sp.Rel):
        return _relation(kind, *args)
    if issubclass(kind, Total) or not issubclass(kind, sp.Expr):
        return kind(*args)
    result = args[0] if kind is Provided else _simplified(kind, *args)
    kept = _needs(result)
    lost = dict.fromkeys(part for arg in args for need, part in _needs(arg).items() if need not in kept)
    return Provided(result, *lost) if lost else result


def difference(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """a − b, where both have a value."""
    return build(sp.Add, a, -b)


def put(e: Any, values: Mapping[Any, sp.Expr]) -> Any:
    """Substitute values for symbols."""
    if e in values:
        return values[e]
    args = tuple(put(arg, values) for arg in e.args)
    return e if args == e.args else build(e.func, *args)

"""The constants of an iteration after a given number of steps: sup sᵖ·|P(s)| for a polynomial P.

The general prover compares the function piece by piece, which for a dozen steps takes minutes and fills pages. Here all
the critical points are isolated at once.
"""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.intervals import box_sign, tight
from ..arithmetic.printing import listed, say
from ..arithmetic.roots import Root, X, positive_roots
from ..audit import audited_supremum
from ..deadline import Stuck
from ..prover import Ranges, supremum
from ..results import Supremum, supremum_tex, tex
from ..statement import Landmarks, Statement
from ..suprema.supremum import bits_for, enclosure_of
from ..worker import call
from .nu_method import MAX_ITERATIONS

_DIGITS = 7
_BITS = bits_for(30)
_WIDEST = 120
"""The most characters of a function that fit on a line."""


@dataclass(frozen=True, repr=False)
class _InDigits(Supremum):
    """A supremum whose exact value, a formula in a root, is displayed by its digits."""

    def __repr__(self) -> str:
        return f"Supremum(value≈{sp.N(self.value, 10)}, attained={self.attained}, at≈{sp.N(self.at, 10)})"

    def formula(self) -> str:
        f = self.expression
        if len(str(f)) > _WIDEST:
            f = f.replace(sp.Abs, lambda _: sp.Abs(sp.Function("P")(self.variable)))
        return rf"{supremum_tex(f, self.variable, self.domain)} \approx {tex(sp.N(self.value, _DIGITS))}"


def in_digits(found: Supremum) -> Supremum:
    """The same supremum, displayed by its digits if it has no formula but one in a root."""
    if found.value is None or not (found.value.is_number and found.value.has(Root)):
        return found
    return _InDigits(**vars(found))


def weighted_supremum(
    power: sp.Expr, e: sp.Expr, s: sp.Symbol, domain: sp.Interval, where: Ranges, timeout: float
) -> Supremum:
    """sup s^power·|e| on an interval from 0: by critical points if e is a polynomial, or else by the prover."""
    f, start = s**power * sp.Abs(e, evaluate=False), time.monotonic()
    if _is_polynomial(e, s) and power.is_Rational and domain.end.is_Rational:
        with suppress(Stuck):
            statement = Statement("sup", f, sp.S.Zero, s, domain, {})
            return in_digits(Supremum(f, s, domain, **call(_at_critical_points, statement, power, e, timeout=timeout)))
    left = max(timeout - (time.monotonic() - start), 0.01)
    return in_digits(supremum(f, s, domain, where=where, timeout=left))


def _is_polynomial(e: sp.Expr, s: sp.Symbol) -> bool:
    """Whether it is a polynomial worth expanding. Landweber's (1 − s)ᵏ is better left as it is."""
    if e.is_Pow or e.free_symbols != {s} or not e.is_polynomial(s):
        return False
    return all(part.exp <= MAX_ITERATIONS for part in e.atoms(sp.Pow))


def _at_critical_points(statement: Statement, power: sp.Expr, e: sp.Expr) -> dict[str, Any]:
    s, end = statement.t, statement.domain.end
    polynomial = sp.Poly(e.xreplace({s: X}), X)
    if not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ) or polynomial.degree() < 3:
        raise Stuck("the prover does better")
    slope = (polynomial * power + polynomial.diff(X) * X).primitive()[1]
    factors = [factor for factor, _ in slope.factor_list()[1] if not polynomial.rem(factor).is_zero]
    inside = sorted((zero for factor in factors for zero in _zeros(factor, end)), key=lambda zero: sp.N(zero, 30))
    points = [sp.S.Zero, *inside, end]
    signed = [point**power * polynomial.as_expr().xreplace({X: point}) for point in points]
    values = [value if value == 0 else value * _sign(value) for value in signed]
    digits = [sp.Float._new(tight(value, _BITS)[0], _BITS) for value in values]
    best = digits.index(max(digits))
    rivals = [i for i, value in enumerate(values) if not _is_below(value, values[best])]
    if tied := len(rivals) > 1:
        best = rivals[-1]
        if not all(_has_height(points[i], polynomial, power, values[best]) for i in rivals):
            raise Stuck("two critical values are too close to order")
    P = sp.Function("P")(s)
    steps = (
        say("Let ${} = {}$.", P, polynomial.as_expr(s)),
        say("{} is greatest at an end, or where $P$ is not 0 and {} is stationary.", s**power * abs(P), s**power * P),
        say("Inside the interval the derivative vanishes exactly where ${} = 0$.", slope.as_expr(s)),
        say(
            "Exact isolation of the real roots leaves these points: {}.",
            listed(sp.N(zero, _DIGITS) for zero in inside) if inside else "none",
        ),
        say(
            "Interval arithmetic gives the values at 0, there and at {}. Rounded, they are {}.",
            *(end, listed(sp.N(value, _DIGITS) for value in digits)),
        ),
        *[say("Polynomial division shows that {} of them equal {} exactly.", len(rivals), values[best])] * tied,
        say("The greatest of them is {}, at {}.", sp.N(digits[best], _DIGITS), sp.N(points[best], _DIGITS)),
    )
    fields = {"value": values[best], "attained": True, "at": points[best], "steps": steps}
    fields["enclosure"] = enclosure_of(values[best], _BITS)
    return audited_supremum(statement, fields, Landmarks(cuts=points, peaks=[points[best]]))


def _zeros(factor: sp.Poly, end: sp.Rational) -> list[sp.Expr]:
    """The zeros of an irreducible polynomial between 0 and the end."""
    if factor.degree() == 1:
        return [zero for zero in [-factor.TC() / factor.LC()] if 0 < zero < end]
    return [zero for zero in positive_roots(factor) if _sign(zero - end) < 0]


def _has_height(point: sp.Expr, polynomial: sp.Poly, power: sp.Rational, height: sp.Expr) -> bool:
    """Whether algebra shows that s^power·|P| has this rational height there, as where P equioscillates."""
    if not height.is_Rational or power.q > 2:
        return False
    gap = polynomial**2 * X ** (2 * power) - height**2
    return bool(gap.rem(point.polynomial).is_zero if isinstance(point, Root) else gap.eval(point) == 0)


def _sign(number: sp.Expr) -> int:
    if not (sign := box_sign(tight(number, _BITS))):
        raise Stuck("a number is too close to 0 to have a known sign")
    return int(sign)


def _is_below(a: sp.Expr, b: sp.Expr) -> bool:
    return bool(raw.mpf_lt(tight(a, _BITS)[1], tight(b, _BITS)[0]))

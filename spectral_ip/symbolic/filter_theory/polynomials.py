"""The constants of an iteration after a given number of steps, in a form that fits a page."""

from __future__ import annotations

from dataclasses import dataclass, replace

import sympy as sp

from ..arithmetic.printing import listed, say
from ..arithmetic.roots import Root
from ..results import Supremum, supremum_tex, tex

_DIGITS = 7
_MOST_LISTED = 40


@dataclass(frozen=True, repr=False)
class _InDigits(Supremum):
    """A supremum whose exact value, a formula in a root, is displayed by its digits."""

    def __repr__(self) -> str:
        return f"Supremum(value≈{sp.N(self.value, 10)}, attained={self.attained}, at≈{sp.N(self.at, 10)})"

    def formula(self) -> str:
        left = supremum_tex(self.expression, self.variable, self.domain)
        return rf"{left} \approx {tex(sp.N(self.value, _DIGITS))}"


def in_digits(found: Supremum) -> Supremum:
    """The same supremum, displayed by its digits if it has no formula but one in a root."""
    if found.value is None or not (found.value.is_number and found.value.has(Root)):
        return found
    return _InDigits(**vars(found))


def by_critical_points(found: Supremum, power: sp.Expr, e: sp.Expr) -> Supremum:
    """Restate the proof of sup s^power·|e|, for a polynomial e, as one list of critical points.

    The prover's own steps go through every piece between zeros and turning points, about four for each degree.
    """
    s, end, shown = found.variable, found.domain.end, in_digits(found)
    if not (found and e.is_polynomial(s) and e.free_symbols == {s} and power.is_Rational and end.is_Rational):
        return shown
    polynomial = sp.Poly(e, s)
    if polynomial.degree() > _MOST_LISTED or not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
        return shown
    slope = (polynomial * power + polynomial.diff(s) * s).primitive()[1]
    if all(factor.degree() == 1 for factor, _ in slope.factor_list()[1]):
        # With rational critical points the prover's own steps are exact, and few.
        return shown
    boxes = slope.intervals(eps=sp.Rational(1, 10**20), inf=0, sup=end)
    zeros = [(lo + hi) / 2 for (lo, hi), _ in boxes if hi > 0 and lo < end]
    values = [sp.N(point**power * abs(polynomial.eval(point)), _DIGITS) for point in [sp.S.Zero, *zeros, end]]
    P = sp.Function("P")(s)
    steps = (
        say(
            "Call the polynomial {}. Then {} is greatest at an end, or where the derivative of {} vanishes.",
            *(P, s**power * sp.Abs(P), s**power * P),
        ),
        say("For $s > 0$ that derivative vanishes exactly where ${} = 0$.", slope.as_expr()),
        say(
            "Exact isolation of its real roots gives these inside the interval: {}.",
            listed(sp.N(zero, _DIGITS) for zero in zeros) if zeros else "none",
        ),
        say("At $s = 0$, at these points and at $s = {}$ the values are {}, rounded.", end, listed(values)),
        say("The greatest of them is {}, at {}.", sp.N(found.value, _DIGITS), sp.N(found.at, _DIGITS)),
    )
    return replace(shown, steps=steps)

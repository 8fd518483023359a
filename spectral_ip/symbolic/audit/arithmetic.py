"""Real numbers as fractions for as long as that is exact and cheap, and after that as intervals."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import mpmath
from mpmath.libmp import NoConvergence, mpf_sign

# A Fraction, an interval of mpmath's or, for ±∞ alone, a float.
Number = Any
ZERO, ONE = Fraction(0), Fraction(1)


class NoValue(Exception):
    """There is certainly no value here."""


class Complex(NoValue):
    """There is certainly no real value here, nor at any point nearby."""


class Unclear(Exception):
    """Nothing can be said at this precision."""


class NearPole(Unclear):
    """A denominator, or the argument of a logarithm, cannot be told from zero."""


def signs(x: Number) -> set[int]:
    """The signs that a number may have."""
    if isinstance(x, Fraction | float):
        return {(x > 0) - (x < 0)}
    return set(range(mpf_sign(x._mpi_[0]), mpf_sign(x._mpi_[1]) + 1))


def length(x: Fraction) -> int:
    """The bits in the longer of a fraction's two parts."""
    return max(x.numerator.bit_length(), x.denominator.bit_length())


class Arithmetic:
    """The operations, at one precision. Each result holds the true one."""

    def __init__(self, bits: int) -> None:
        self.bits, self.iv, self.mp = bits, mpmath.MPIntervalContext(), mpmath.MPContext()
        self.iv.prec, self.mp.prec = bits, bits + 30
        self.huge = self.iv.mpf(2) ** bits
        # mpmath's functions may be off by a few units in the last place.
        self.slack = 1 + self.iv.mpf([-1024, 1024]) / self.huge

    def box(self, x: Number) -> Number:
        if isinstance(x, float):
            raise Unclear
        return self.iv.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else x

    def ends(self, x: Number) -> list[Any]:
        return [self.mp.make_mpf(end) for end in self.box(x)._mpi_]

    def hull(self, *numbers: Number) -> Number:
        if len(numbers) == 1:
            return numbers[0]
        ends = [end for x in numbers for end in self.ends(x)]
        return self.iv.mpf([min(ends), max(ends)])

    def text(self, x: Number) -> str:
        return str(x) if isinstance(x, float) else str(self.mp.nstr(self.ends(x)[0], 12))

    def _combined(self, operation: Callable[[Any, Any], Any], a: Number, b: Number) -> Number:
        if isinstance(a, Fraction) and isinstance(b, Fraction) and length(a) + length(b) < 8 * self.bits:
            return operation(a, b)
        return operation(self.box(a), self.box(b))

    def add(self, a: Number, b: Number) -> Number:
        return self._combined(operator.add, a, b)

    def subtract(self, a: Number, b: Number) -> Number:
        return self._combined(operator.sub, a, b)

    def multiply(self, a: Number, b: Number) -> Number:
        if isinstance(a, float) or isinstance(b, float):
            if 0 in (sides := {i * j for i in signs(a) for j in signs(b)}):
                raise Unclear
            return sides.pop() * math.inf
        return self._combined(operator.mul, a, b)

    def divide(self, a: Number, b: Number) -> Number:
        if 0 in (sides := signs(b)):
            raise NoValue if sides == {0} else NearPole
        return self._combined(operator.truediv, a, b)

    def order(self, a: Number, b: Number) -> set[int]:
        """The signs that a − b may have."""
        if isinstance(a, float) or isinstance(b, float):
            a, b = (x if isinstance(x, float) else 0.0 for x in (a, b))
            return {(a > b) - (a < b)}
        return signs(a - b if isinstance(a, Fraction) and isinstance(b, Fraction) else self.subtract(a, b))

    def larger(self, a: Number, b: Number) -> Number:
        sides = self.order(a, b)
        if {-1, 1} <= sides:
            return self.iv.mpf(list(map(max, self.ends(a), self.ends(b))))
        return b if -1 in sides else a

    def floor(self, x: Number) -> Number:
        if isinstance(x, Fraction):
            return Fraction(math.floor(x))
        lo, hi = map(self.mp.floor, self.ends(x))
        return Fraction(int(lo)) if lo == hi and self.mp.mag(lo) < self.bits else self.iv.mpf([lo, hi])

    def exp(self, x: Number) -> Number:
        if signs(x) == {0}:
            return ONE
        if 1 in self.order(x, self.huge):
            raise Unclear
        if -1 in self.order(x, -self.huge):
            return self.hull(ZERO, self.exp(self.larger(x, -self.huge)))
        return self.iv.exp(self.box(x)) * self.slack

    def log(self, x: Number) -> Number:
        if (sides := signs(x)) != {1}:
            raise Complex if sides == {-1} else NoValue if sides == {0} else NearPole
        return ZERO if self.order(x, ONE) == {0} else self.iv.ln(self.box(x)) * self.slack

    def whole_power(self, x: Number, n: int) -> Number:
        if n < 0:
            return self.divide(ONE, self.whole_power(x, -n))
        if isinstance(x, Fraction) and (length(x) - 1) * n < 8 * self.bits:
            return x**n
        return self.box(x) ** n if n else ONE

    def power(self, x: Number, y: Number) -> Number:
        if isinstance(y, Fraction) and y.denominator == 1 and length(y) < self.bits // 2:
            return self.whole_power(x, int(y))
        sides, growth = signs(x), signs(y)
        if sides == {-1}:
            raise Complex if isinstance(y, Fraction) and y.denominator > 1 else Unclear
        if sides == {1}:
            if isinstance(y, Fraction) and y.denominator == 2:
                return self.whole_power(self._root(x), y.numerator)
            return self.exp(self.multiply(y, self.log(x)))
        if growth == {1}:
            return self.hull(ZERO, self.power(x.b, y)) if 1 in sides else ZERO
        if growth == {-1}:
            raise NoValue if sides == {0} else NearPole
        raise Unclear

    def _root(self, x: Number) -> Number:
        if isinstance(x, Fraction) and (root := Fraction(*map(math.isqrt, x.as_integer_ratio()))) ** 2 == x:
            return root
        return self.iv.sqrt(self.box(x))

    def wave(self, name: str, x: Number) -> Number:
        """sin or cos."""
        if signs(x) == {0}:
            return Fraction(name == "cos")
        if 1 in self.order(abs(x), self.huge):
            return self.hull(-ONE, ONE)
        return getattr(self.iv, name)(self.box(x)) * self.slack

    def monotone(self, name: str, x: Number, *options: int) -> Number:
        """A function of mpmath's that is monotone, and real on an interval."""
        values = [getattr(self.mp, name)(end, *options) for end in self.ends(x)]
        real = [v for v in values if isinstance(v, self.mp.mpf) and self.mp.isfinite(v)]
        if len(real) < 2:
            raise Unclear
        return self.iv.mpf(sorted(real)) * self.slack

    def smooth(self, function: Callable[..., Any], *numbers: Number) -> Number:
        """A function of mpmath's on boxes that are all but points, widened by its change across them."""
        corners = list(zip(*map(self.ends, numbers), strict=True))
        if any(self.mp.mag(x) > 120 or abs(x - y) > abs(x) / 2**40 for x, y in zip(*corners, strict=True)):
            raise Unclear
        try:
            values = [function(*corner) for corner in dict.fromkeys(corners)]
        except (ValueError, ZeroDivisionError, NoConvergence):
            raise Unclear from None
        if not all(isinstance(v, self.mp.mpf) and self.mp.isfinite(v) for v in values):
            raise Unclear
        change = abs(values[0] - values[-1]) + self.mp.ldexp(abs(values[0]) * (1 + abs(corners[0][-1])), 30 - self.bits)
        return self.iv.mpf([min(values) - change, max(values) + change]) * self.slack

    def gamma(self, function: Callable[..., Any], x: Number) -> Number:
        """Γ or one of its relatives, which have a pole at 0. Negative arguments are left alone."""
        if (sides := signs(x)) != {1}:
            raise NoValue if sides == {0} else Unclear
        return self.smooth(function, x)


@cache
def arithmetic(bits: int) -> Arithmetic:
    """The arithmetic of at least that precision."""
    return Arithmetic(bits) if bits % 64 == 0 else arithmetic(bits + -bits % 64)

"""A real number known as the only zero of a function in an interval."""

from __future__ import annotations

from functools import lru_cache, reduce
from typing import Any

import sympy as sp
from mpmath import libmp as raw

from ..deadline import Stuck
from .intervals import EVERYTHING, Box, attempt, box_sign, enclose, is_finite, is_narrow, middle

X = sp.Symbol("x", real=True)


class Root(sp.AtomicExpr):  # type: ignore[misc]
    """The only zero of `equation`, a function of x, between `lo` and `hi`.

    The prover returns one for a number that has no formula. It is an exact sympy number: `evalf` gives any number
    of digits.

    Parameters
    ----------
    equation : sympy.Expr
        A continuous function of the real symbol x.
    lo, hi : sympy.Expr
        The ends of the interval, which may be infinite.
    direction : int
        +1 if the function passes from negative to positive, and −1 otherwise.
    """

    is_real = True
    is_number = True
    is_commutative = True

    def __new__(cls, equation: sp.Expr, lo: sp.Expr, hi: sp.Expr, direction: int) -> Any:
        self = super().__new__(cls)
        self.equation, self.lo, self.hi, self.direction = equation, lo, hi, direction
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.equation, self.lo, self.hi, self.direction

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.__getnewargs__()

    def sort_key(self, order: Any = None) -> Any:
        return self.class_key(), (1, (str(self._hashable_content()),)), sp.S.One.sort_key(), sp.S.One

    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.lo.is_extended_nonnegative else False if self.hi.is_extended_nonpositive else None

    def _eval_is_extended_negative(self) -> bool | None:
        return True if self.hi.is_extended_nonpositive else False if self.lo.is_extended_nonnegative else None

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return sp.Float._new(self.enclosure(prec + 10)[0], prec)

    def _sympystr(self, printer: Any) -> str:
        equation = printer._print(self.equation)
        shown = equation if len(equation) <= 60 else equation[:50] + " ..."
        return f"Root({shown}, near {self.evalf(10)})"

    def _latex(self, printer: Any) -> str:
        equation = printer._print(self.equation) if sp.count_ops(self.equation) < 30 else r"\ldots"
        return rf"\operatorname{{root}}_{{x \approx {printer._print(self.evalf(8))}}}\left({equation}\right)"

    @property
    def polynomial(self) -> Any:
        """The equation as a polynomial with integer coefficients, or None if it is not one."""
        return _polynomial(self.equation)

    def enclosure(self, prec: int) -> Box:
        """Bound the zero.

        Parameters
        ----------
        prec : int
            The significant bits wanted.

        Returns
        -------
        tuple
            A lower and an upper bound, as mpmath's raw floats.
        """
        return _bracket(self).narrowed(prec)


@lru_cache(maxsize=1024)
def _polynomial(equation: sp.Expr) -> Any:
    for term in sp.Add.make_args(equation):
        coefficient, power = term.as_coeff_exponent(X)
        if not (coefficient.is_Integer and power.is_Integer and 0 <= power <= 1000):
            return None
    return sp.Poly(equation, X)


class _Bracket:
    """Bisection with secant guesses. Only a sign proved by interval arithmetic moves an end."""

    def __init__(self, root: Root) -> None:
        self.root = root
        self.ends = list(EVERYTHING)
        self.values: list[Any] = [None, None]
        self.spare = 40
        self.coefficients = root.polynomial and [raw.from_int(int(c)) for c in root.polynomial.all_coeffs()]

    def value(self, x: Any, prec: int) -> Box:
        if not self.coefficients or abs(x[2]) > 10 * prec:
            return attempt(self.root.equation, prec, {X: (x, x)})
        # Horner's rule without rounding is exact, and much faster than intervals.
        total = reduce(lambda total, c: raw.mpf_add(raw.mpf_mul(total, x), c), self.coefficients)
        return raw.mpi_pos((total, total), prec)  # type: ignore[no-any-return]

    def probe(self, x: Any, prec: int) -> bool:
        if not (raw.mpf_lt(self.ends[0], x) and raw.mpf_lt(x, self.ends[1])):
            return False
        for spare in (self.spare, 4 * self.spare, 16 * self.spare):
            value = self.value(x, prec + spare)
            if is_narrow(value, 4) and box_sign(value):
                side = int(box_sign(value) == self.root.direction)
                self.ends[side], self.values[side] = x, value[0]
                self.spare = min(spare, 640)
                return True
        return False

    def narrowed(self, prec: int) -> Box:
        if is_finite((self.ends[0], self.ends[1])) and is_narrow((self.ends[0], self.ends[1]), prec):
            return self.ends[0], self.ends[1]
        # The equation says nothing outside (lo, hi), so probes stay inside the ends' own boxes.
        left, right = enclose(self.root.lo, prec + 40), enclose(self.root.hi, prec + 40)
        if self.values[0] is None:
            self.ends[0] = left[0]
        if self.values[1] is None:
            self.ends[1] = right[1]

        def probe(x: Any) -> bool:
            return bool(raw.mpf_lt(left[1], x) and raw.mpf_lt(x, right[0]) and self.probe(x, prec))

        gain = 2
        for _ in range(4 * prec + 400):
            lo, hi = self.ends
            if is_narrow((lo, hi), prec):
                return lo, hi
            if None not in self.values:
                width = raw.mpf_sub(hi, lo, 30)
                drop = raw.mpf_sub(self.values[0], self.values[1], gain + 30)
                share = raw.mpf_div(self.values[0], drop, gain + 30)
                guess = raw.mpf_add(lo, raw.mpf_mul(share, raw.mpf_sub(hi, lo, prec + 30)), prec + 30)
                step = raw.mpf_shift(width, -gain)
                finest = raw.mpf_shift(raw.mpf_abs(guess), -prec - 3)
                step = finest if raw.mpf_lt(step, finest) else step
                probe(raw.mpf_sub(guess, step, prec + 30))
                probe(raw.mpf_add(guess, step, prec + 30))
                if raw.mpf_le(raw.mpf_sub(self.ends[1], self.ends[0], 30), raw.mpf_shift(step, 2)):
                    gain = min(2 * gain, prec)
                    if raw.mpf_lt(raw.mpf_shift(step, 2), width):
                        continue
                gain = max(2, gain // 2)
                lo, hi = self.ends
            centre = middle(lo, hi)
            if not (probe(centre) or probe(middle(lo, centre)) | probe(middle(centre, hi))):
                break
        if is_finite((self.ends[0], self.ends[1])):
            return self.ends[0], self.ends[1]
        raise Stuck(f"a zero of {self.root.equation} could not be located")


@lru_cache(maxsize=4096)
def _bracket(root: Root) -> _Bracket:
    return _Bracket(root)


@lru_cache(maxsize=512)
def positive_roots(polynomial: sp.Poly) -> tuple[sp.Expr, ...]:
    """The positive zeros, ascending, of an irreducible polynomial in x over ℚ of degree 2 or more."""
    whole = polynomial.clear_denoms(convert=True)[1].primitive()[1]
    whole = -whole if whole.LC() < 0 else whole
    brackets = sorted(bracket for bracket, _ in whole.intervals(inf=0, fast=True))
    return tuple(Root(whole.as_expr(), lo, hi, int(sp.sign(whole.eval(hi)))) for lo, hi in brackets)


def from_sympy(root: sp.CRootOf) -> sp.Expr:
    """A real `sympy.CRootOf` as a `Root`."""
    polynomial = sp.Poly(root.poly.all_coeffs(), X)
    mirrored = positive_roots(polynomial.compose(sp.Poly(-X, X)))
    real = [-r for r in reversed(mirrored)] + list(positive_roots(polynomial))
    if root.index >= len(real):
        raise ValueError(f"{root} is not real.")
    return real[root.index]

"""A filter's math namespace in sympy and in mpmath, so that what is proved is what is run."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from numbers import Real
from types import SimpleNamespace
from typing import Any, TypeVar

import mpmath
import sympy as sp

from spectral_ip.filters import Filter, Namespace

from ..arithmetic.reading import as_written
from ..arithmetic.special import JacobiQuotient, NormalBessel
from .nu_method import quotient_coefficients

F = TypeVar("F", bound=Filter)


def with_numbers(filter: F, convert: Callable[[sp.Expr], Any]) -> F:
    """A copy whose numeric settings are exact, so that (4·nu − 1)/2 suffers no rounding on the way."""
    changed = copy.copy(filter)
    for name, value in vars(filter).items():
        if isinstance(value, Real | mpmath.mpf) and not isinstance(value, bool):
            vars(changed)[name] = convert(as_written(sp.sympify(value, strict=True)))
    return changed


class Symbolic(Namespace):
    """The namespace on sympy expressions."""

    pi, e = sp.pi, sp.E
    sin = staticmethod(sp.sin)
    cos = staticmethod(sp.cos)
    tan = staticmethod(sp.tan)
    atan = staticmethod(sp.atan)
    sinh = staticmethod(sp.sinh)
    cosh = staticmethod(sp.cosh)
    tanh = staticmethod(sp.tanh)
    erf = staticmethod(sp.erf)
    erfc = staticmethod(sp.erfc)
    gamma = staticmethod(sp.gamma)
    loggamma = staticmethod(sp.loggamma)
    sinc = staticmethod(sp.sinc)
    besselj = staticmethod(sp.besselj)

    def bessel(self, nu: Any, x: Any) -> Any:
        return NormalBessel(nu, x)

    def besselrel(self, nu: Any, x: Any) -> Any:
        return self.where(sp.Eq(x, 0), sp.S.One / (4 * nu + 4), (1 - NormalBessel(nu, x)) / x**2)

    def exp(self, x: Any) -> Any:
        return sp.exp(x)

    def expm1(self, x: Any) -> Any:
        return sp.exp(x) - 1

    def exprel(self, x: Any) -> Any:
        return self.where(sp.Eq(x, 0), 1, self.expm1(x) / x)

    def log(self, x: Any) -> Any:
        return sp.log(x)

    def log1p(self, x: Any) -> Any:
        return sp.log(1 + x)

    def sqrt(self, x: Any) -> Any:
        return sp.sqrt(x)

    def abs(self, x: Any) -> Any:
        return sp.Abs(x, evaluate=not sp.sympify(x).free_symbols)

    def minimum(self, a: Any, b: Any) -> Any:
        return sp.Min(a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return sp.Max(a, b)

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        return sp.Piecewise((a, condition), (b, True))

    def pow1p(self, x: Any, k: Any) -> Any:
        return (sp.S.One + x) ** k

    def powrel(self, x: Any, k: Any) -> Any:
        return self.where(sp.Eq(x, 0), k, (self.pow1p(x, k) - 1) / x)

    def jacobi(self, k: Any, alpha: Any, s: Any) -> Any:
        return 1 - sp.expand_mul(s * self.jacobirel(k, alpha, s), deep=False)

    def jacobirel(self, k: Any, alpha: Any, s: Any) -> Any:
        if not sp.sympify(k).is_Integer:
            return JacobiQuotient(k, alpha, s)
        return sp.Add(*(c * s**n for n, c in enumerate(quotient_coefficients(int(k), sp.sympify(alpha)))))


class Multiprecision(Namespace):
    """The namespace on mpmath numbers, at mpmath's working precision."""

    pi, e = mpmath.pi, mpmath.e
    sin = staticmethod(mpmath.sin)
    cos = staticmethod(mpmath.cos)
    tan = staticmethod(mpmath.tan)
    atan = staticmethod(mpmath.atan)
    sinh = staticmethod(mpmath.sinh)
    cosh = staticmethod(mpmath.cosh)
    tanh = staticmethod(mpmath.tanh)
    erf = staticmethod(mpmath.erf)
    erfc = staticmethod(mpmath.erfc)
    gamma = staticmethod(mpmath.gamma)
    loggamma = staticmethod(mpmath.loggamma)
    sinc = staticmethod(mpmath.sinc)
    besselj = staticmethod(mpmath.besselj)

    def bessel(self, nu: Any, x: Any) -> Any:
        return mpmath.hyp0f1(nu + 1, -(x**2) / 4)

    def besselrel(self, nu: Any, x: Any) -> Any:
        return mpmath.hyp1f2(1, 2, nu + 2, -(x**2) / 4) / (4 * nu + 4)

    def exp(self, x: Any) -> Any:
        return mpmath.exp(x)

    def expm1(self, x: Any) -> Any:
        return mpmath.expm1(x)

    def exprel(self, x: Any) -> Any:
        return mpmath.expm1(x) / x if x else mpmath.mpf(1)

    def log(self, x: Any) -> Any:
        return mpmath.log(x)

    def log1p(self, x: Any) -> Any:
        return mpmath.log1p(x)

    def sqrt(self, x: Any) -> Any:
        return mpmath.sqrt(x)

    def abs(self, x: Any) -> Any:
        return mpmath.fabs(x)

    def minimum(self, a: Any, b: Any) -> Any:
        return min(a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return max(a, b)

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        return a if condition else b

    def pow1p(self, x: Any, k: Any) -> Any:
        return mpmath.power(mpmath.fadd(1, x, exact=True), k)

    def powrel(self, x: Any, k: Any) -> Any:
        return mpmath.powm1(mpmath.fadd(1, x, exact=True), k) / x if x else mpmath.mpf(k)

    def jacobi(self, k: Any, alpha: Any, s: Any) -> Any:
        return mpmath.hyp2f1(-k, k + alpha + 0.5, alpha + 1, s, zeroprec=4 * mpmath.mp.prec + 4 * int(k))

    def jacobirel(self, k: Any, alpha: Any, s: Any) -> Any:
        if not k:
            return mpmath.mpf(0)
        series = mpmath.hyper([1 - k, k + alpha + 1.5, 1], [alpha + 2, 2], s, zeroprec=4 * mpmath.mp.prec + 4 * int(k))
        return k * (k + alpha + 0.5) / (alpha + 1) * series


SYMPY = Symbolic()
MPMATH = Multiprecision()


class _Operand:
    """A sympy expression on which `==` makes a condition, as on arrays. sympy's own compares forms, and so
    would silently drop the first branch of `where(s == 0, ...)`."""

    def __init__(self, e: Any) -> None:
        self.e = e

    def __bool__(self) -> bool:
        raise TypeError("a condition on s has no single truth value")


def _bare(value: Any) -> Any:
    """The operand as sympy takes it. A float that a short fraction rounds to, as in s ** (2 / 3), is that fraction."""
    e = value.e if isinstance(value, _Operand) else sp.Float(value) if isinstance(value, float) else value
    if not isinstance(e, sp.Basic):
        return e
    short = {x: sp.Rational(x).limit_denominator(1000) for x in e.atoms(sp.Float)}
    return e.xreplace({x: q if q.p / q.q == float(x) else as_written(x) for x, q in short.items()})


class _Held(sp.Dummy):  # type: ignore[misc]
    """Stands for a constant such as log(1 + 10⁻²⁰), whose sign sympy would take from its rounded value."""

    constant: sp.Expr


def _held(e: Any) -> Any:
    if not (isinstance(e, sp.Expr) and e.is_number and e.has(sp.Function)):
        return e
    symbol = _Held(real=True)
    symbol.constant = e
    return symbol


def _lifted(function: Callable[..., Any], order: int = 1) -> Callable[..., _Operand]:
    return lambda *args: _Operand(_held(function(*map(_bare, args[::order]))))


for _name in ("add", "sub", "mul", "truediv", "pow", "and", "or", "neg", "pos", "invert", "lt", "le", "gt", "ge"):
    setattr(_Operand, f"__{_name}__", _lifted(getattr(operator, f"__{_name}__")))
for _name in ("add", "sub", "mul", "truediv", "pow", "and", "or"):
    setattr(_Operand, f"__r{_name}__", _lifted(getattr(operator, f"__{_name}__"), order=-1))
for _name, _function in (("eq", sp.Eq), ("ne", sp.Ne), ("abs", SYMPY.abs)):
    setattr(_Operand, f"__{_name}__", _lifted(_function))


def traced(function: Callable[[Any, Any], Any], s: sp.Expr) -> Any:
    """The sympy formula that a filter's `g` or `r` computes."""
    members = {name: getattr(SYMPY, name) for name in vars(Symbolic) if not name.startswith("_")}
    lifted = {name: _lifted(member) if callable(member) else _Operand(member) for name, member in members.items()}
    e = _bare(function(_Operand(s), SimpleNamespace(**lifted)))
    if isinstance(e, sp.Basic) and (held := e.atoms(_Held)):
        with sp.evaluate(False):
            return e.xreplace({symbol: symbol.constant for symbol in held})
    return e

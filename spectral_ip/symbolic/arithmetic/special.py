"""Special functions in the forms that the proofs use. sympy evaluates none of them behind our back."""

from __future__ import annotations

from functools import cache
from typing import Any

import sympy as sp

from ..deadline import Stuck

_Y = sp.Dummy(positive=True)


class JacobiQuotient(sp.Function):  # type: ignore[misc]
    """(1 − P(s))/s, where P is the Jacobi polynomial P_k^(α,−½)(1 − 2s) scaled to 1 at s = 0."""

    nargs = 3


class NormalBessel(sp.Function):  # type: ignore[misc]
    """Λ_ν(x) = Γ(ν + 1)·(2/x)^ν·J_ν(x), for ν ≥ −½. It is even and entire, and |Λ_ν| ≤ Λ_ν(0) = 1."""

    nargs = 2
    is_real = True

    @classmethod
    def eval(cls, nu: sp.Expr, x: sp.Expr) -> sp.Expr | None:
        return sp.S.One if x == 0 else None

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        if argindex == 1:
            raise Stuck("a Bessel function whose order varies is not supported")
        nu, x = self.args
        return -x * NormalBessel(nu + 1, x) / (2 * nu + 2)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return sp.hyper([], [self.args[0] + 1], -(self.args[1] ** 2) / 4)._eval_evalf(prec)

    def _sympystr(self, printer: Any) -> str:
        return f"Lambda[{printer._print(self.args[0])}]({printer._print(self.args[1])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        nu, x = map(printer._print, self.args)
        return rf"\Lambda_{{{nu}}}{f'^{{{exp}}}' if exp else ''}\left({x}\right)"


class LogGamma(sp.Function):  # type: ignore[misc]
    """The n-th derivative of log Γ, at x > 0."""

    nargs = 2
    is_real = True

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        return LogGamma(self.args[0] + 1, self.args[1])

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return familiar(self)._eval_evalf(prec)


class Total(sp.Function):  # type: ignore[misc]
    """A sum or an integral, with the arguments term, index, lower limit and upper limit."""

    nargs = 4
    is_number = False
    written: type

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return {symbol for arg in self.args for symbol in arg.free_symbols} - {self.args[1]}


class SumOf(Total):
    written = sp.Sum


class IntegralOf(Total):
    written = sp.Integral


def gamma(x: sp.Expr) -> sp.Expr:
    """Γ(x) for x > 0."""
    return sp.exp(LogGamma(0, x))


@cache
def _stirling(n: int, terms: int) -> sp.Expr:
    series = (_Y - sp.S.Half) * sp.log(_Y) - _Y + (sp.log(2) + sp.log(sp.pi)) / 2
    series += sum(sp.bernoulli(2 * k) / (2 * k * (2 * k - 1)) * _Y ** (1 - 2 * k) for k in range(1, terms + 1))
    return sp.expand_mul(sp.diff(series, _Y, n)) if n else series


def stirling(n: int, x: sp.Expr, terms: int) -> sp.Expr:
    """Stirling's series for `LogGamma`, with that many terms in Bernoulli numbers.

    For x > 0 the error lies between 0 and the next term, so two successive sums enclose the function.
    """
    return _stirling(int(n), terms).xreplace({_Y: x})


def gamma_steps(n: int, x: sp.Expr, count: int) -> sp.Expr:
    """LogGamma(n, x + count) − LogGamma(n, x), from Γ(x + 1) = x·Γ(x)."""
    return sp.Add(*((-1) ** (n - 1) * sp.factorial(n - 1) / (x + j) ** n if n else sp.log(x + j) for j in range(count)))


def _familiar_exp(argument: sp.Expr) -> sp.Expr:
    result = sp.S.One
    for term in sp.Add.make_args(argument):
        power, rest = term.as_coeff_Mul()
        result *= sp.gamma(rest.args[0], evaluate=False) ** power if isinstance(rest, sp.loggamma) else sp.exp(term)
    return result


def familiar(e: Any) -> Any:
    """An expression with sympy's own gamma functions, sums and integrals, for the caller to read."""
    if not (isinstance(e, sp.Basic) and e.has(LogGamma, Total)):
        return e
    args = [familiar(arg) for arg in e.args]
    if isinstance(e, Total):
        plain = {args[1]: sp.Symbol(args[1].name)}
        return e.written(args[0].xreplace(plain), (plain[args[1]], *args[2:]))
    if isinstance(e, LogGamma):
        n, x = args
        return sp.polygamma(n - 1, x, evaluate=False) if n else sp.loggamma(x, evaluate=False)
    return _familiar_exp(args[0]) if isinstance(e, sp.exp) else e.func(*args)

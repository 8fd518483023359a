"""Classical bounds on a function by simpler ones. To teach the prover another, add a line here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import sympy as sp

from ...arithmetic.special import LogGamma, NormalBessel, gamma, gamma_steps, stirling

# Whether an expression is proved to be positive throughout the region.
Positive = Callable[[sp.Expr], bool]


class Envelope(NamedTuple):
    """lower ≤ function ≤ upper, where None is no bound."""

    lower: sp.Expr | None
    upper: sp.Expr | None
    reason: str


def _within(size: sp.Expr, reason: str) -> Envelope:
    return Envelope(-size, size, reason)


def _sine(u: sp.Expr, positive: Positive) -> Iterator[Envelope]:
    yield _within(sp.S.One, "")
    if positive(u):
        yield _within(u, "")
        yield _within(sp.Min(1, u, evaluate=False), "")
        yield Envelope(u - u**3 / 6, u - u**3 / 6 + u**5 / 120, "Taylor's theorem")
        if positive(sp.pi - u):
            yield Envelope(u - u**2 / sp.pi, 4 * u * (sp.pi - u) / sp.pi**2, "the parabolas through its zeros")
        if positive(sp.pi / 2 - u):
            yield Envelope(2 * u / sp.pi, u, "Jordan's inequality")


def _cosine(u: sp.Expr, positive: Positive) -> Iterator[Envelope]:
    yield _within(sp.S.One, "")
    yield Envelope(1 - u**2 / 2, 1 - u**2 / 2 + u**4 / 24, "Taylor's theorem")
    if positive(u) and positive(sp.pi / 2 - u):
        yield Envelope(1 - 2 * u / sp.pi, sp.exp(-(u**2) / 2), "its concavity, and that of its logarithm")


def _bessel(nu: sp.Expr, x: sp.Expr, positive: Positive) -> Iterator[Envelope]:
    # Poisson's integral makes Λ an average of cos(x·u) over |u| ≤ 1, so it inherits the cosine's bounds.
    yield _within(sp.S.One, "Poisson's integral")
    second = 1 - x**2 / (4 * nu + 4)
    yield Envelope(second, second + x**4 / (32 * (nu + 1) * (nu + 2)), "Poisson's integral and Taylor's theorem")
    if not positive(x):
        return
    scale, watson = gamma(nu + 1) * (2 / x) ** nu, "the bound on the modulus in Watson's Treatise, 13.74"
    if nu == sp.S.Half or positive(sp.S.Half - nu):
        yield _within(scale * sp.sqrt(2 / (sp.pi * x)), watson)
    elif positive(nu - sp.S.Half) and positive(x - nu):
        yield _within(scale * sp.sqrt(2 / sp.pi) / (x**2 - nu**2) ** sp.Rational(1, 4), watson)
    if nu == 0 or positive(nu):
        yield _within(scale, "the bound 1 on Bessel functions")
        yield _within(scale * sp.Rational("0.7858") / sp.cbrt(x), "Landau's bound on Bessel functions")


def _log_gamma(n: int, x: sp.Expr) -> Iterator[Envelope]:
    for shift, terms in ((0, 0), (0, 1), (0, 2), (2, 1)):
        sums = [stirling(n, x + shift, k) - gamma_steps(n, x, shift) for k in (terms, terms + 1)]
        lower, upper = sums if (n + terms) % 2 == 0 else sums[::-1]
        yield Envelope(lower, upper, "Stirling's series, whose error has the sign of its next term")


def _erf(u: sp.Expr, positive: Positive) -> Iterator[Envelope]:
    yield _within(sp.S.One, "")
    if positive(u):
        bell = sp.exp(-(u**2)) / sp.sqrt(sp.pi)
        yield Envelope(1 - bell / u, 1 - bell * (1 / u - 1 / (2 * u**3)), "integration by parts")
        lower, upper = (1 - 2 * bell / (u + sp.sqrt(u**2 + c)) for c in (4 / sp.pi, 2))
        yield Envelope(lower, upper, "the bounds on Mills's ratio in Abramowitz and Stegun, 7.1.13")


def _exponential(u: sp.Expr, positive: Positive) -> Iterator[Envelope]:
    falling = positive(-u)
    yield Envelope(sp.S.Zero, sp.S.One, "") if falling else Envelope(sp.Integer(positive(u)), None, "")
    yield Envelope(1 + u, 1 / (1 - u) if falling else None, "the convexity of the exponential")


def _power(base: sp.Expr, n: sp.Expr, positive: Positive) -> Iterator[Envelope]:
    below = (positive(n) and positive(1 - base)) or (positive(-n) and positive(base - 1))
    yield Envelope(sp.S.Zero, sp.S.One if below else None, "")
    tangent = 1 + n * (base - 1)
    if positive(n * (n - 1)):
        yield Envelope(tangent, None, "Bernoulli's inequality")
    elif positive(n * (1 - n)):
        yield Envelope(None, tangent, "Bernoulli's inequality")
    if positive(n):
        yield Envelope(None, sp.exp(n * (base - 1)), "the concavity of the logarithm")
    elif positive(-n):
        yield Envelope(sp.exp(n * (base - 1)), None, "the concavity of the logarithm")


def envelopes(e: sp.Expr, positive: Positive) -> Iterator[Envelope]:
    """Bounds on the outermost function of an analytic expression, the plainest first."""
    if isinstance(e, sp.sin):
        yield from _sine(e.args[0], positive)
    elif isinstance(e, sp.cos):
        yield from _cosine(e.args[0], positive)
    elif isinstance(e, NormalBessel):
        yield from _bessel(e.args[0], e.args[1], positive)
    elif isinstance(e, LogGamma):
        yield from _log_gamma(int(e.args[0]), e.args[1])
    elif isinstance(e, sp.erf):
        yield from _erf(e.args[0], positive)
    elif isinstance(e, sp.exp):
        yield from _exponential(e.args[0], positive)
    elif isinstance(e, sp.log):
        yield Envelope(1 - 1 / e.args[0], e.args[0] - 1, "the concavity of the logarithm")
    elif isinstance(e, sp.atan):
        yield _within(sp.pi / 2, "")
    elif isinstance(e, sp.LambertW) and len(e.args) == 1 and positive(u := e.args[0]):
        yield Envelope(u / (1 + u), sp.log(1 + u), "the convexity of the exponential")
    elif e.is_Pow and e.exp.free_symbols:
        yield from _power(e.base, e.exp, positive)
    elif e.is_Pow and e.exp.is_even and e.exp > 0 and isinstance(e.base, sp.sin | sp.cos | NormalBessel):
        for lower, upper, reason in envelopes(e.base, positive):
            if lower is not None and upper == -lower:
                yield Envelope(sp.S.Zero, (-lower) ** e.exp, reason)

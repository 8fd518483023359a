"""Exact values of sums and integrals throughout a region. sympy's answers are guesses until they are proved."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import sympy as sp
from sympy.concrete.gosper import gosper_term

from ...arithmetic.algebra import factored
from ...arithmetic.printing import show
from ...arithmetic.reading import read
from ...arithmetic.special import gamma
from ...arithmetic.substitution import INFINITE
from ...deadline import Stuck, Undefined, remaining, within
from ...signs.limits import limit
from ...signs.regions import Region, Split, cells
from ...signs.signs import compare, sign
from ...signs.smooth import resolve, value_at

# Sums with more terms than this are not written out.
MOST_TERMS = 200


class Divergent(Undefined):
    """A sum or an integral is proved to have no finite value."""


def analytic(g: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Region) -> tuple[sp.Expr, Region]:
    """The one formula that g has for lo < x < hi, and that cell."""
    (cell, formula), *others = cells(region.between(x, lo, hi), x, lambda cell: resolve(g, cell))
    if others:
        raise Stuck(f"{show(g)} is not analytic for {show(lo)} < {x.name} < {show(hi)}")
    return formula, cell


def sign_along(e: sp.Expr, x: sp.Symbol, cell: Region) -> int:
    """The sign of `e`, which must not change with x. A change with a parameter still raises `Split`."""
    try:
        return sign(e, cell)
    except Split as split:
        if split.symbol != x:
            raise
        raise Stuck(f"{show(e)} changes sign") from None


def _guess(routine: Callable[..., sp.Expr | None], *args: sp.Expr) -> sp.Expr:
    """What one of sympy's routines suggests, in the functions that the proofs know."""
    found = None
    with suppress(Exception), within(min(1.5, remaining() / 3), "a guess"):
        found = routine(*args)
    if found is None or found.has(sp.Integral, sp.Sum):
        raise Stuck(f"no closed form was found for the term {show(args[0])}")
    return read(found, {symbol: symbol for symbol in found.free_symbols})


def _monomial(e: sp.Expr, x: sp.Symbol, region: Region) -> tuple[sp.Expr, sp.Expr]:
    """c and n with e = c·xⁿ, for an `e` that is analytic for x > 0."""
    if (n := factored(x * sp.diff(e, x) / e)).has(x):
        raise Stuck(f"{show(e)} is no power of {x.name}")
    return value_at(e, x, sp.S.One, region), n


class _Shape(NamedTuple):
    """c·x^alpha·(a + b·x^beta)^−m or, where m is None, c·x^alpha·exp(b·x^beta)."""

    c: sp.Expr
    alpha: sp.Expr
    a: sp.Expr
    b: sp.Expr
    beta: sp.Expr
    m: sp.Expr | None


def _shape(g: sp.Expr, x: sp.Symbol, region: Region) -> _Shape:
    parts = [f for f in sp.Mul.make_args(g) if f.has(x) and (isinstance(f, sp.exp) or f.as_base_exp()[0].is_Add)]
    if len(parts) != 1:
        raise Stuck(f"{show(g)} is not in the table of integrals")
    (c, alpha), (base, n) = _monomial(g / parts[0], x, region), parts[0].as_base_exp()
    if base is sp.E:
        shift, own = n.as_independent(x, as_Add=True)
        return _Shape(c * sp.exp(shift), alpha, sp.S.Zero, *_monomial(own, x, region), None)
    if n.has(x):
        raise Stuck(f"{show(g)} is not in the table of integrals")
    a, own = base.as_independent(x, as_Add=True)
    return _Shape(c, alpha, a, *_monomial(own, x, region), -n)


def _euler(g: sp.Expr, x: sp.Symbol, hi: sp.Expr, region: Region, sines: bool) -> sp.Expr:
    """The integral from 0 to ∞ or to 1, as one of Euler's gamma and beta integrals."""
    c, alpha, a, b, beta, m = _shape(g, x, region)

    def positive(*numbers: sp.Expr) -> bool:
        return all(sign(number, region) > 0 for number in numbers)

    if not (side := sign(beta, region)):
        raise Stuck(f"{show(g)} is not in the table of integrals")
    r, c = factored((alpha + 1) / beta), c / (side * beta)
    if m is None:
        if hi is sp.oo and positive(-b, r):
            return c * (-b) ** -r * gamma(r)
    elif hi is sp.oo and positive(a, b, r, m - r):
        c *= a ** (r - m) * b**-r
        if sines and m.is_Integer and m < 20 and sign(sp.sin(sp.pi * r), region) > 0:
            return c * sp.pi / sp.sin(sp.pi * r) * sp.Mul(*(1 - r / i for i in range(1, m)))
        return c * gamma(r) * gamma(m - r) / gamma(m)
    elif hi == 1 and not sign(a + b, region) and positive(a, beta, r, 1 - m):
        return c * a**-m * gamma(r) * gamma(1 - m) / gamma(r + 1 - m)
    raise Stuck(f"the integral of {show(g)} is not in the table, or diverges")


def _difference(upper: sp.Expr, lower: sp.Expr, g: sp.Expr) -> sp.Expr:
    if upper in INFINITE or lower in INFINITE:
        raise Divergent(f"the sum or integral of {show(g)} diverges")
    return upper - lower


def _by_antiderivative(g: sp.Expr, x: sp.Symbol, cell: Region) -> sp.Expr:
    lo, hi = cell.bounds[x]
    guess = _guess(lambda g, x: sp.integrate(g, x, conds="none", meijerg=False), g, x)
    primitive, cell = analytic(guess, x, lo, hi, cell)
    if sign_along(sp.diff(primitive, x) - g, x, cell):
        raise Stuck(f"no antiderivative of {show(g)} was found")
    cell.note("The derivative of {} in {} is {}.", primitive, x, g)
    return _difference(limit(primitive, x, hi, -1, cell), limit(primitive, x, lo, 1, cell), g)


def integral(g: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Region, sines: bool) -> sp.Expr:
    """∫ g dx. With `sines`, Γ(r)·Γ(1 − r) is written π/sin(πr)."""
    if (order := compare(lo, hi, region)) >= 0:
        return -integral(g, x, hi, lo, region, sines) if order else sp.S.Zero
    parts = []
    for cell, formula in cells(region.between(x, lo, hi), x, lambda cell: resolve(g, cell)):
        start, end = cell.bounds[x]
        value = None
        with suppress(Stuck):
            value = _euler(formula, x, end, region, sines) if start == 0 else None
        if value is None:
            value = _by_antiderivative(formula, x, cell)
        else:
            template = "By Euler's gamma and beta integrals, ${} = {}$."
            region.note(template, sp.Integral(formula, (x, start, end)), value)
        parts.append(value)
    return sp.Add(*parts)


def written_out(g: sp.Expr, j: sp.Symbol, first: sp.Expr, count: int, region: Region) -> sp.Expr:
    """The sum of `count` terms."""
    return sp.Add(*(value_at(g, j, first + n, region) for n in range(count)))


def _classical(g: sp.Expr, j: sp.Symbol, region: Region) -> sp.Expr:
    """The sum from 1 to ∞ of c/j²ⁿ or of c/(a + b·j²)."""
    with suppress(Stuck):
        c, n = _monomial(g, j, region)
        if n.is_even and -40 < n < 0:
            return c * sp.zeta(-n)
    c, alpha, a, b, beta, m = _shape(g, j, region)
    if (alpha, beta, m) != (0, 2, 1) or sign(a, region) <= 0 or sign(b, region) <= 0:
        raise Stuck(f"the sum of {show(g)} is not in the table")
    y = sp.pi * sp.sqrt(a / b)
    return c / a * (y * (1 + 2 / (sp.exp(2 * y) - 1)) - 1) / 2


def _telescoped(g: sp.Expr, j: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Region) -> sp.Expr:
    g, cell = analytic(g, j, lo - sp.S.Half, sp.oo, region)
    if g == 0:
        return g
    try:
        guess = g * _guess(gosper_term, g, j)
    except Stuck:
        if not g.is_Add:
            raise
        guess = sp.Add(*(term * _guess(gosper_term, term, j) for term in g.args))
    partial, cell = analytic(guess, j, lo - sp.S.Half, sp.oo, region)
    if sign_along(partial.xreplace({j: j + 1}) - partial - g, j, cell):
        raise Stuck(f"the sum of {show(g)} does not telescope")
    region.note("{} rises by {} when {} rises by 1, so the sum telescopes.", partial, g, j)
    last = limit(partial, j, hi, -1, cell) if hi is sp.oo else value_at(partial, j, hi + 1, region)
    return _difference(last, value_at(partial, j, lo, region), g)


def series(g: sp.Expr, j: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Region) -> sp.Expr:
    """Σ g from lo to hi, where those are integers."""
    if (order := compare(hi + 1, lo, region)) < 0:
        raise Stuck("a sum whose limits are reversed is not supported")
    if not order or ((count := hi + 1 - lo).is_Integer and count <= MOST_TERMS):
        return written_out(g, j, lo, int(count) if order else 0, region)
    if hi is sp.oo and lo.is_Integer and 0 <= lo <= MOST_TERMS:
        with suppress(Stuck):
            value = _classical(analytic(g, j, sp.S.Zero, sp.oo, region)[0], j, region)
            region.note("By Euler's series for the cotangent, ${} = {}$.", sp.Sum(g, (j, 1, hi)), value)
            head = written_out(g, j, lo, 1, region) if lo == 0 else -written_out(g, j, sp.S.One, int(lo) - 1, region)
            return value + head
    # The first term is taken apart, since it may be 0⁰.
    return written_out(g, j, lo, 1, region) + _telescoped(g, j, lo + 1, hi, region)

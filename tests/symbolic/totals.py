"""Sums and integrals in python-flint. Its quadrature is rigorous; only what lies beyond the last panel is estimated."""

import math
import operator
from functools import reduce

import sympy as sp
from flint import acb, arb, ctx, fmpq

HEAD = 300


def analytic(e, at, strictly):
    """A term at complex arguments. With `strictly`, it is not finite on a branch cut."""
    if e in at:
        return acb(at[e])
    if e.is_Atom:
        return acb(fmpq(int(e.p), int(e.q))) if e.is_Rational else {sp.pi: acb.pi(), sp.E: acb(1).exp()}[e]
    args = [analytic(arg, at, strictly) for arg in e.args]
    if e.is_Add or e.is_Mul:
        return reduce(operator.add if e.is_Add else operator.mul, args)
    if e.is_Pow:
        return args[0] ** int(e.exp) if e.exp.is_Integer else args[0].pow(args[1], analytic=strictly)
    return args[0].log(analytic=strictly) if isinstance(e, sp.log) else getattr(args[0], type(e).__name__)()


def outwards(integrand, side):
    """The integral over all positive or all negative u, in panels that double until they add nothing."""
    total, start, end = arb(0), 0, 2
    while end < 5000:
        part = side * acb.integral(integrand, side * start, side * end, rel_tol=2.0**-40, eval_limit=3000).real
        total, start, end = total + part, end, end + max(2, end // 2)
        if not part.is_finite():
            break
        if abs(part) * 2**30 < abs(total):
            return total + arb(0, 8 * abs(part).upper())
    return arb.nan()


def integral(g, x, lo, hi, at):
    def integrand(u, strictly):
        grown = u.exp()
        if hi == math.inf:
            return analytic(g, at | {x: lo + grown}, strictly) * grown
        return analytic(g, at | {x: (lo + hi * grown) / (1 + grown)}, strictly) * (hi - lo) * grown / (1 + grown) ** 2

    saved, ctx.prec = ctx.prec, 100
    try:
        return outwards(integrand, 1) + outwards(integrand, -1) if lo != hi else arb(0)
    finally:
        ctx.prec = saved


def series(g, j, lo, hi, at, value):
    """The first terms one by one, and the rest by the midpoint rule with Euler's first correction as the margin."""

    def term(n):
        return value(g, at | {j: n})

    count = HEAD if hi == math.inf or hi - lo >= HEAD else int(hi + 1 - lo)
    head = sum((term(lo + n) for n in range(count)), fmpq(0))
    if hi != math.inf and lo + count > hi:
        return head
    if abs(term(lo + count)) * 2**200 < abs(head):
        # The terms fall so fast that the quadrature would overflow.
        return head * arb(1, 2.0**-150)
    edges = [lo + count - 1] if hi == math.inf else [lo + count - 1, hi]
    margin = sum(abs(arb(term(n + 1) - term(n))) for n in edges)
    last = hi if hi == math.inf else hi + fmpq(1, 2)
    return head + integral(g, j, lo + count - fmpq(1, 2), last, at) + arb(0, margin.upper())

"""Functions that repeat themselves up to a factor, such as a damped oscillation. One period then decides all."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import sympy as sp

from ..arithmetic.algebra import factored
from ..arithmetic.substitution import Provided
from ..signs.regions import Region
from ..signs.signs import sign


class Repetition(NamedTuple):
    """f(t + period) − level = factor·(f(t) − level), with a positive period and a positive factor."""

    period: sp.Expr
    factor: sp.Expr
    level: sp.Expr


class _Aperiodic(Exception):
    """The form of an expression does not show that it repeats."""


def _slope(e: sp.Expr, t: sp.Symbol) -> sp.Expr:
    if not e.is_polynomial(t) or (slope := factored(sp.diff(e, t))).has(t):
        raise _Aperiodic
    return slope


def _rate(e: sp.Basic, t: sp.Symbol) -> sp.Expr:
    """The r for which e·exp(−r·t) depends on t only through sines and cosines."""
    if not e.has(t) or isinstance(e, sp.sin | sp.cos):
        return sp.S.Zero
    if isinstance(e, sp.exp) and e.args[0].has(t) and e.args[0].is_polynomial(t):
        return _slope(e.args[0], t)
    if e == t:
        raise _Aperiodic
    rates = [_rate(part, t) for part in e.args]
    if e.is_Mul:
        return sp.Add(*rates)
    if e.is_Pow and not e.exp.has(t):
        return rates[0] * e.exp
    is_homogeneous = e.is_Add or isinstance(e, sp.Abs | sp.Max | sp.Min)
    if isinstance(e, Provided) or (is_homogeneous and len(set(rates)) == 1):
        return rates[0]
    if any(rate != 0 for rate in rates):
        raise _Aperiodic
    return sp.S.Zero


def repetition(f: sp.Expr, t: sp.Symbol, region: Region) -> Repetition | None:
    """How f repeats itself, if its form shows that it does."""
    level, varying = f.as_independent(t, as_Add=True)
    try:
        rate = _rate(varying, t)
        speeds = [_slope(wave.args[0], t) for wave in f.atoms(sp.sin, sp.cos) if wave.has(t)]
    except _Aperiodic:
        return None
    if not speeds or 0 in speeds or not all((ratio := speed / speeds[0]).is_Rational and ratio for speed in speeds):
        return None
    common = speeds[0] * reduce(sp.gcd, (abs(speed / speeds[0]) for speed in speeds))
    if not (side := sign(common, region)):
        return None
    period = 2 * sp.pi / (side * common)
    return Repetition(period, sp.exp(rate * period), level)

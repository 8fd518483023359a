"""Scaling parameters out: t = m·u turns f(t) into C·F(u), with fewer parameters in F."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from ..arithmetic.substitution import Provided, build, put
from .objective import Objective


def _monomial(e: sp.Expr) -> sp.Expr:
    """The factors of a product that are positive powers of parameters."""
    return sp.Mul(*(f for f in sp.Mul.make_args(e) if f.as_base_exp()[0].is_Symbol and f.as_base_exp()[0].is_positive))


def _separate(e: sp.Expr, u: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """Write e = C·F, with C a positive expression in the parameters."""
    if not e.has(u):
        c = sp.Mul(*(f for f in sp.Mul.make_args(e) if f.free_symbols and f.is_positive))
        return c, e / c
    if not e.args:
        return sp.S.One, e
    if isinstance(e, sp.Piecewise):
        branches = [(_separate(value, u), _condition(condition, u)) for value, condition in e.args]
        c = next((c for (c, f), _ in branches if f != 0), sp.S.One)
        return c, build(sp.Piecewise, *(build(ExprCondPair, own / c * f, when) for (own, f), when in branches))
    parts = [_separate(arg, u) for arg in e.args]
    c = parts[0][0]
    if isinstance(e, Provided):
        return c, build(Provided, *(f for _, f in parts))
    if e.is_Mul:
        return sp.Mul(*(c for c, _ in parts)), build(sp.Mul, *(f for _, f in parts))
    if e.is_Pow and not e.exp.has(u):
        return c**e.exp, build(sp.Pow, parts[0][1], e.exp)
    if e.is_Add or isinstance(e, sp.Abs | sp.Max | sp.Min):
        c = next((c for c, f in parts if f != 0), c)
        if all(own == c or f == 0 for own, f in parts):
            return c, build(e.func, *(f for _, f in parts))
    return sp.S.One, build(e.func, *(c * f for c, f in parts))


def _condition(condition: sp.Basic, u: sp.Symbol) -> sp.Basic:
    if condition.is_Relational:
        return build(condition.func, _separate(condition.lhs, u)[1], condition.rhs)
    return condition.func(*(_condition(part, u) for part in condition.args)) if condition.args else condition


def _scales(f: sp.Expr, t: sp.Symbol) -> list[sp.Expr]:
    """Each m that makes some ratio of two terms, or some function's argument, free of parameters."""
    ratios = []
    for e in sp.preorder_traversal(f):
        if e.is_Add or e.is_Relational or isinstance(e, sp.Max | sp.Min):
            ratios += [a / b for a, b in combinations(e.args[:6], 2) if a != 0 != b]
        elif isinstance(e, sp.Function) and isinstance(e.args[0], sp.Expr):
            ratios.append(e.args[0])
    found = []
    for ratio in ratios:
        n = sp.Add(*(g.as_base_exp()[1] for g in sp.Mul.make_args(ratio) if g.as_base_exp()[0] == t))
        if n.is_nonzero and not (m := _monomial(ratio) ** (-1 / n)).has(t):
            found.append(m)
    return list(dict.fromkeys(found))[:8]


def scaled(objective: Objective) -> tuple[sp.Expr, sp.Expr, Objective]:
    """Return m, C and the objective for F(u) = f(m·u)/C. Both m and C are positive."""
    u = objective.fresh_symbol()
    options = []
    for m in (sp.S.One, *_scales(objective.f, objective.t)):
        x = objective.t if m == 1 else u
        c, f = _separate(put(objective.f, {objective.t: m * x}), x)
        options.append((m, c, replace(objective, f=f, t=x, lo=objective.lo / m, hi=objective.hi / m)))

    def entangled(option: tuple[sp.Expr, sp.Expr, Objective]) -> int:
        f, x = option[2].f, option[2].t
        return len(f.as_independent(x, as_Add=True)[1].free_symbols)

    return min(options, key=entangled)

"""Reductions that state the same inequality in another form, so that its form does not decide the verdict."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from ...arithmetic.algebra import neat
from ...arithmetic.printing import phrase
from ...arithmetic.special import LogGamma
from ...deadline import Stuck
from ...signs.crossings import WAVES
from ...signs.limits import limit
from ...signs.regions import Region, Split
from ...signs.signs import sign
from ..scaling import scaled
from .goal import Goal, Reduction, goals, resolved_end, steady_sign


def inverse(u: sp.Expr, x: sp.Symbol, value: sp.Expr, region: Region) -> sp.Expr:
    """The only x with u = value, by undoing one operation at a time. The base of each power must be positive."""
    if u == x:
        return value
    if u.is_Add or u.is_Mul:
        rest, own = u.as_independent(x, as_Add=u.is_Add)
        if own != u and (u.is_Add or sign(rest, region)):
            return inverse(own, x, value - rest if u.is_Add else value / rest, region)
    elif isinstance(u, sp.log):
        return inverse(u.args[0], x, sp.exp(value), region)
    elif isinstance(u, sp.LambertW):
        return inverse(u.args[0], x, value * sp.exp(value), region)
    elif u.is_Pow or isinstance(u, sp.exp):
        base, n = u.as_base_exp()
        if not base.has(x) and sign(base - 1, region):
            return inverse(n, x, sp.log(value) / sp.log(base), region)
        if not n.has(x) and (n == -1 or not n.is_Integer or base.is_positive) and sign(n, region):
            return inverse(base, x, value ** (1 / n), region)
    raise Stuck(f"{u} cannot be solved for {x}")


def _substituted(goal: Goal, x: sp.Symbol, u: sp.Expr) -> Reduction:
    """Take u, a monotone function of x, as the new variable."""
    region, y = goal.region(x), goal.fresh_symbol()
    if steady_sign(u, region) == -1:
        u = -u
    y = sp.Symbol(y.name, positive=True) if steady_sign(u, region) == 1 else y
    if not (direction := steady_sign(sp.diff(u, x), region)):
        raise Stuck("the new variable is not monotone")
    lo, hi = [limit(u, x, end, inward, region) for end, inward in zip(goal.ends(x), (1, -1), strict=True)][::direction]
    new = goal.others(x)
    new = new.between(y, resolved_end(lo, new), resolved_end(hi, new))
    back = inverse(u, x, y, new)
    lhs, rhs = (e.xreplace({u: y, -u: -y}).xreplace({x: back}) for e in (goal.lhs, goal.rhs))
    return Reduction([phrase("Put ${} = {}$, so that ${} = {}$.", y, u, x, back)], goals(lhs, rhs, new))


def by_substitution(goal: Goal) -> Iterator[Reduction]:
    """Make the argument of a special function the variable, or else Lambert's W, a root or a logarithm."""
    gap = goal.gap
    # Limits know no logarithm of a logarithm.
    nested = any(f.args[0].has(sp.log) for f in gap.atoms(sp.log))
    options = [(w, -1.0) for w in gap.atoms(sp.LambertW)]
    options += [(f.args[-1], -0.5) for f in gap.atoms(*WAVES, sp.erf)]
    options += [(f, -0.5 if nested else 1.5) for f in gap.atoms(sp.log) if f.args[0].is_Symbol]
    if gap.has(*WAVES, LogGamma):
        roots = (p for p in gap.atoms(sp.Pow) if p.base.is_Symbol and p.exp.is_Rational and 1 < p.exp.q < 5)
        options += [(p.base ** sp.Rational(1, p.exp.q), 0.5) for p in roots]
    for u, penalty in sorted(set(options), key=lambda option: (option[1], sp.default_sort_key(option[0]))):
        for x in [x for x in goal.movable if u.has(x)][:1]:
            slope = sp.diff(u, x)
            if slope.free_symbols:
                with suppress(Stuck, Split):
                    yield _substituted(goal, x, u)._replace(penalty=penalty)


def by_cosine(goal: Goal) -> Iterator[Reduction]:
    """Where a symbol enters only through the sine and cosine of one acute angle, that cosine is a better variable."""
    region, y = goal.region(), sp.Symbol(goal.fresh_symbol().name, positive=True)
    for u in sorted({wave.args[0] for wave in goal.gap.atoms(sp.sin, sp.cos)}, key=sp.default_sort_key):
        lhs, rhs = (side.xreplace({sp.cos(u): y, sp.sin(u): sp.sqrt(1 - y**2)}) for side in (goal.lhs, goal.rhs))
        is_gone = any(u.has(x) and not (lhs - rhs).has(x) for x in goal.symbols)
        if is_gone and steady_sign(u, region) == steady_sign(sp.pi / 2 - u, region) == 1:
            step = phrase("Put ${} = {}$.", y, sp.cos(u))
            yield Reduction([step], goals(lhs, rhs, region.between(y, sp.S.Zero, sp.S.One)))


def by_scaling(goal: Goal) -> Iterator[Reduction]:
    """Scale a parameter out."""
    for x in goal.movable[:1]:
        lhs, rhs = (goal.gap, sp.S.Zero) if goal.rhs.has(x) else (goal.lhs, goal.rhs)
        m, factor, plain = scaled(goal.objective(lhs, x))
        level = sp.powsimp(sp.expand_power_base(rhs / factor), combine="exp")
        if len((plain.f - level).free_symbols) < len(goal.gap.free_symbols):
            change = phrase("Put ${} = {}$, and divide", x, m * plain.t) if m != 1 else "Divide"
            region = goal.others(x)
            with suppress(Split):
                region = region.between(plain.t, resolved_end(plain.lo, region), resolved_end(plain.hi, region))
                yield Reduction([phrase("{} by {}.", change, factor)], goals(plain.f, level, region), -1.0)


def by_widening(goal: Goal) -> Iterator[Reduction]:
    """Drop an end that depends on other symbols, so that those can be varied too."""
    for x in goal.movable[:1]:
        lo, hi = goal.ends(x)
        if x.is_positive and not (lo.is_number and hi.is_number):
            region = goal.region().between(x, lo if lo.is_number else sp.S.Zero, hi if hi.is_number else sp.oo)
            yield Reduction([phrase("Let {} range more widely.", x)], goals(goal.lhs, goal.rhs, region), -0.5)


def by_quotient(goal: Goal) -> Iterator[Reduction]:
    """Divide by a positive right side, or take the logarithm of two positive sides."""
    region, lhs, rhs = goal.region(), goal.lhs, goal.rhs
    if steady_sign(rhs, region) != 1:
        return
    is_product = not lhs.is_Add and not rhs.is_Add
    has_exponents = any(e.exp.free_symbols for e in goal.gap.atoms(sp.exp, sp.Pow))
    if is_product and has_exponents and steady_sign(lhs, region) == 1:
        left, right = (sp.log(side, evaluate=False) for side in (lhs, rhs))
        yield Reduction([phrase("Take logarithms.")], goals(left, right, region))
    if rhs.free_symbols:
        yield Reduction([phrase("Divide by {}.", rhs)], goals(neat(lhs / rhs), sp.S.One, region), 1.5)

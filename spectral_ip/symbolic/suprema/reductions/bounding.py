"""Reductions that replace a part of a goal with a bound on it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import permutations

import sympy as sp

from ...arithmetic.algebra import neat
from ...arithmetic.intervals import attempt, box_sign, enclose
from ...arithmetic.printing import Phrase, listed, phrase
from ...arithmetic.special import LogGamma
from ...arithmetic.substitution import INFINITE
from ...deadline import Stuck
from ...signs.crossings import WAVES
from ...signs.regions import Region, open_cells
from ...signs.signs import boxes_of, compare
from ..counterexamples import positive_point
from ..maxima import peak_in
from .envelopes import Envelope, envelopes
from .goal import Goal, Reduction, all_goals, goals, steady_sign

Pair = tuple[sp.Expr, sp.Expr]
_SPECIAL = (*WAVES, LogGamma, sp.erf, sp.LambertW)


def seems_true(goal: Goal) -> bool:
    """False if a quick search finds a counterexample."""
    return positive_point(goal.gap, dict(goal.bounds), thorough=False) is None


def worst_cases(pair: Pair, part: sp.Expr, envelope: Envelope, region: Region) -> list[Pair]:
    """The inequality with a part at those ends of its envelope at which lhs − rhs may be largest.

    It raises `Stuck` unless lhs − rhs is proved to be monotone or convex in the part.
    """
    is_positive = isinstance(part, sp.exp) or (part.is_Pow and not part.exp.is_Integer) or part.is_positive
    z = sp.Dummy("z", positive=True) if is_positive else sp.Dummy("z", real=True)
    lhs, rhs = (side.xreplace({part: z}) for side in pair)
    if any(condition.has(z) for cases in (lhs - rhs).atoms(sp.Piecewise) for _, condition in cases.args):
        raise Stuck("the inequality may jump as a part varies, which its derivative would not show")
    slope = sp.diff(lhs - rhs, z)
    ends = {1: [envelope.upper], -1: [envelope.lower], 0: [envelope.upper, envelope.lower]}
    if slope == 0:
        return [pair]
    if not slope.has(z):
        chosen = ends[steady_sign(slope, region) or 0]
    elif not (curvature := sp.expand_mul(sp.diff(slope, z))).has(z) and steady_sign(curvature, region) == 1:
        chosen = ends[0]
    elif is_positive and (side := steady_sign(slope, region.between(z, sp.S.Zero, sp.oo))):
        chosen = ends[side]
        if side < 0 and envelope.lower is not None and steady_sign(envelope.lower, region) != 1:
            raise Stuck("a lower bound is not positive")
    else:
        raise Stuck("the inequality is not known to be monotone in a part")
    if None in chosen:
        raise Stuck("a part has no bound on the side that matters")
    return [(lhs.xreplace({z: end}), rhs.xreplace({z: end})) for end in chosen]


def stated(part: sp.Expr, envelope: Envelope) -> Phrase:
    """The envelope as a chain of inequalities, with its reason."""
    chain = [e for e in (envelope.lower, part, envelope.upper) if e is not None]
    formula = phrase(f"${' <= '.join(['{}'] * len(chain))}$", *chain)
    return phrase("{}, by {}", formula, envelope.reason) if envelope.reason else formula


def _enveloped(goal: Goal, chosen: Sequence[tuple[sp.Expr, Envelope]], region: Region) -> Reduction:
    pairs = [(goal.lhs, goal.rhs)]
    for part, envelope in chosen:
        pairs = [new for pair in pairs for new in worst_cases(pair, part, envelope, region)]
    step = phrase("Use {}.", listed((stated(*pair) for pair in chosen), "; and "))
    return Reduction([step], all_goals(pairs, region))


def _parts(goal: Goal, special: bool) -> list[sp.Expr]:
    found = []
    for e in dict.fromkeys(sp.preorder_traversal(goal.gap)):
        core = e.base if e.is_Pow and e.exp.is_Integer else e
        if e.free_symbols and (core.is_Function or core.is_Pow) and isinstance(core, _SPECIAL) == special:
            found.append(e)
    return found


def by_envelopes(goal: Goal, special: bool = True) -> Iterator[Reduction]:
    """Bound the special functions, or else the elementary ones: all those of a kind at once, and each alone."""
    region = goal.region()
    known = {e: list(envelopes(e, lambda u: steady_sign(u, region) == 1)) for e in _parts(goal, special)}
    groups = [[e for e in known if isinstance(e, kind)] for kind in (WAVES, LogGamma)]
    for group in [group for group in groups if len(group) > 1] + [[e] for e in known]:
        for index, row in enumerate(zip(*(known[e] for e in group), strict=False)):
            with suppress(Stuck):
                yield _enveloped(goal, list(zip(group, row, strict=True)), region)._replace(penalty=index / 5)


def by_larger_term(goal: Goal) -> Iterator[Reduction]:
    """A sum of two positive terms in a denominator lies between the larger and twice the larger."""
    region = goal.region()
    for part in sorted(goal.gap.atoms(sp.Pow), key=sp.default_sort_key):
        terms = sp.Add.make_args(part.base)
        signed = (*terms, -part.exp)
        if len(terms) == 2 and part.base.free_symbols and all(steady_sign(e, region) == 1 for e in signed):
            larger = sp.Pow(sp.Max(*terms, evaluate=False), part.exp, evaluate=False)
            with suppress(Stuck):
                yield _enveloped(goal, [(part, Envelope(2**part.exp * larger, larger, ""))], region)


def by_multiple_angles(goal: Goal) -> Iterator[Reduction]:
    """|sin kv| ≤ k·sin v for k > 1 and 0 < v < π/2: by concavity up to kv = π/2, and beyond that k·sin v ≥ 1."""
    region = goal.region()
    for fast, slow in permutations(sorted(goal.gap.atoms(sp.sin), key=sp.default_sort_key), 2):
        v, k = slow.args[0], neat(fast.args[0] / slow.args[0])
        if all(steady_sign(e, region) == 1 for e in (v, sp.pi / 2 - v, k - 1)):
            with suppress(Stuck):
                yield _enveloped(goal, [(fast, Envelope(-k * slow, k * slow, "the concavity of the sine"))], region)


def by_amplitude(goal: Goal) -> Iterator[Reduction]:
    """a·sin u + b·cos u ≤ √(a² + b²)."""
    for sine in sorted(goal.gap.atoms(sp.sin), key=sp.default_sort_key):
        cosine, (y, z) = sp.cos(sine.args[0]), sp.symbols("y z", cls=sp.Dummy)
        form = goal.gap.xreplace({sine: y, cosine: z})
        a, b = sp.diff(form, y), sp.diff(form, z)
        if sine.free_symbols and a != 0 != b and not sp.Tuple(a, b).has(y, z):
            amplitude = sp.sqrt(a**2 + b**2)
            step = phrase("By the Cauchy--Schwarz inequality, ${} <= {}$.", a * sine + b * cosine, amplitude)
            yield Reduction([step], goals(amplitude, -form.xreplace({y: 0, z: 0}), goal.region()))


def _cuts(lo: sp.Expr, hi: sp.Expr, side: int) -> Iterator[sp.Expr]:
    """Simple numbers that close in on one end of an interval."""
    near, far, inward = (lo, hi, 1) if side == 0 else (hi, lo, -1)
    if near in INFINITE:
        start = sp.S.Zero if far in INFINITE else sp.floor(far.evalf(10))
        yield from (start - inward * 2**n for n in range(1, 9))
    else:
        reach = 2 if far in INFINITE else abs(sp.Rational((far - near).evalf(3)).limit_denominator(8)) / 2
        yield from (near + inward * reach / sp.Integer(4) ** n for n in range(4))


def _is_clear(goal: Goal, x: sp.Symbol, end: sp.Expr) -> bool:
    """Whether the inequality is strict at a finite end, so that intervals can cope with it."""
    boxes = boxes_of(goal.region()) | {x: enclose(end, 64)}
    return end not in INFINITE and box_sign(attempt(goal.gap, 64, boxes)) < 0


def _cut_off(goal: Goal, x: sp.Symbol, side: int) -> Iterator[Reduction]:
    lo, hi = goal.ends(x)
    for cut in _cuts(lo, hi, side):
        if not compare(lo, cut, Region()) < 0 < compare(hi, cut, Region()):
            continue
        halves = [goal.region().between(x, lo, cut), goal.region().between(x, cut, hi)]
        (end,), rest = (goals(goal.lhs, goal.rhs, halves[index]) for index in (side, 1 - side))
        options = (option for how in (by_amplitude, by_envelopes) for option in how(end))
        if viable := [option for option in options if all(map(seems_true, option.goals))]:
            step = phrase("Cut the interval at ${} = {}$. The next bound is for {}.", x, cut, halves[side].span(x))
            for option in viable:
                yield Reduction([step, *option.steps], option.goals + rest, option.penalty - 1.5)
            return


def by_ends(goal: Goal) -> Iterator[Reduction]:
    """Cut off an end of a symbol's interval, where an envelope is good enough that is too coarse elsewhere."""
    for x in goal.movable:
        ends = goal.ends(x)
        if all(end.is_number for end in ends) and any(e.has(x) for e in _parts(goal, True)):
            for side in (1, 0):
                if not _is_clear(goal, x, ends[side]):
                    yield from _cut_off(goal, x, side)


def by_terms(goal: Goal) -> Iterator[Reduction]:
    """The supremum of a sum is at most the sum of its terms' suprema."""
    for x in goal.movable[:1]:
        level, f = sp.expand_mul(goal.gap).as_independent(x, as_Add=True)
        if not 1 < len(terms := sp.Add.make_args(f)) < 6 or goal.rhs.has(x):
            continue

        def total(cell: Region, x: sp.Symbol = x, terms: Sequence[sp.Expr] = terms) -> sp.Expr:
            return sp.Add(*(peak_in(goal.objective(sp.powsimp(term), x), cell).value for term in terms))

        found = open_cells(goal.others(x), total)
        steps = [phrase("Bound each of the terms {} by its supremum in {}.", listed(terms), x)]
        steps += [note for cell, _ in found for note in cell.notes]
        yield Reduction(steps, [new for cell, value in found for new in goals(value, -level, cell)])

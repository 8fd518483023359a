"""Deciding a claim that holds sums or integrals."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from ...arithmetic.printing import Phrase, assigned, brief, phrase, say, show
from ...arithmetic.special import LogGamma, SumOf, Total, familiar
from ...arithmetic.substitution import NOTHING, build, put
from ...deadline import Stuck, Undefined, remaining, within
from ...results import Verdict, Witness
from ...signs.regions import Region, Split
from ...signs.signs import compare
from ...signs.smooth import extended, resolve
from ..counterexamples import counterexample, excess
from ..objective import Objective
from ..reductions.bounding import stated, worst_cases
from ..reductions.envelopes import Envelope
from ..reductions.goal import Reduction, conjuncts
from ..reductions.opening import Pair, Piece, goals_on, pieces, without_jumps
from ..reductions.planner import prove
from ..supremum import method
from .closed_forms import Divergent, integral, series
from .comparison import Comparison, majorants

_WAYS = 10


def _totals(*parts: sp.Expr) -> list[Total]:
    return sorted(sp.Tuple(*parts).atoms(Total), key=sp.default_sort_key)


def _sines(objective: Objective) -> bool:
    """Whether to write Euler's integrals with sines. They should match the claim, so that equal terms cancel."""
    return not sp.Tuple(objective.f, objective.claimed).has(LogGamma)


def _check_limits(objective: Objective) -> None:
    for total in _totals(objective.f, objective.claimed):
        ends = [end.xreplace(objective.names) for end in total.args[2:] if end is not sp.oo]
        if isinstance(total, SumOf) and not all(end.is_integer for end in ends):
            raise Stuck(f"the limits of {show(total)} are not known to be integers")


def _exact(total: Total, region: Region, sines: bool) -> sp.Expr:
    """The value in a region. It raises `Undefined` only if there is certainly none."""
    g, x, lo, hi = total.args
    lo, hi = extended(lo, region), extended(hi, region)
    try:
        value = series(g, x, lo, hi, region) if isinstance(total, SumOf) else integral(g, x, lo, hi, region, sines)
        return resolve(value, region)
    except Undefined as error:
        if isinstance(error, Divergent):
            raise
        raise Stuck(f"{show(total)} may have no value: {error}") from None


def _condition(region: Region) -> sp.Basic:
    inside = [build(sp.Lt, a, b) for x, (lo, hi) in region.bounds.items() for a, b in ((lo, x), (x, hi))]
    return sp.And(*(build(sp.Eq, x, value) for x, value in region.fixed.items()), *inside)


def _formula(total: Total, objective: Objective) -> tuple[sp.Expr, list[str]]:
    """One expression for a sum or an integral, on the whole domain and for all values of the parameters."""
    sines = _sines(objective)

    def value(pair: Pair, region: Region) -> list[Pair]:
        try:
            return [(_exact(pair[0], region, sines), sp.S.Zero)]
        except Divergent:
            return [(NOTHING, sp.S.Zero)]

    found = [
        (region, pairs[0][0])
        for region, pairs in pieces(replace(objective, f=total, claimed=sp.S.Zero), value)
        if pairs
    ]
    if not found or any(formula == NOTHING and not region.fixed for region, formula in found):
        raise Stuck(f"{show(total)} diverges for some values of its symbols; leave those out of the claim")
    general = min(found, key=lambda piece: len(piece[0].fixed))[1]

    def agrees(region: Region, formula: sp.Expr) -> bool:
        with suppress(Stuck, Split):
            return compare(resolve(put(general, region.fixed), region), formula, region) == 0
        return False

    special = [(region, formula) for region, formula in found if not agrees(region, formula)]
    notes = dict.fromkeys(note for region, _ in found if not region.fixed for note in region.notes)
    branches = [build(ExprCondPair, formula, _condition(region)) for region, formula in special]
    steps: list[str] = [*(say("{}", note) for note in notes), say("So ${} = {}$.", total, general)]
    for region, formula in special:
        outcome = "it diverges" if formula == NOTHING else phrase("it is {}", formula)
        steps.append(say("But for {} {}.", region.described(), outcome))
    return build(sp.Piecewise, *branches, build(ExprCondPair, general, sp.true)), steps


def in_closed_form(objective: Objective) -> tuple[Objective, list[str]]:
    """The same claim without sums and integrals, and the steps that remove them."""
    _check_limits(objective)
    formulas, steps = {}, []
    for total in _totals(objective.f, objective.claimed):
        formulas[total], own = _formula(total, objective)
        steps += own
    return replace(objective, f=put(objective.f, formulas), claimed=put(objective.claimed, formulas)), steps


def _ways(total: Total, region: Region, sines: bool) -> list[Callable[[], Envelope]]:
    def larger(index: int) -> Envelope:
        if len(found := list(majorants(total, region))) <= index:
            raise Stuck("there is no simpler term")
        region.note("Dropping a positive part of a denominator, ${} <= {}$.", total, found[index])
        try:
            upper = _exact(found[index], region, sines)
        except Divergent:
            raise Stuck("the larger term diverges") from None
        except Stuck:
            if not isinstance(total, SumOf):
                raise
            upper = Comparison(found[index], region, sines).from_within(12 if total.args[3] is sp.oo else 0).upper
        return Envelope(None, upper, "comparison with the larger term")

    return [*Comparison(total, region, sines).ways(), partial(larger, 0), partial(larger, 1)]


def _compared(objective: Objective, way: int, upwards: bool) -> list[Piece] | None:
    """Inequalities without sums and integrals that imply the claim or, if not `upwards`, follow from it."""
    sines = _sines(objective)

    def envelope(total: Total, region: Region) -> Envelope:
        count = total.args[3] - total.args[2]
        try:
            if not (count.is_Integer and isinstance(total, SumOf) and count < 3) and total.args[0].has(total.args[1]):
                return _ways(total, region, sines)[way]()
        except (IndexError, Stuck):
            if region.fixed == {} and len(region.bounds) > len(objective.ranges):
                raise Stuck("this comparison does not apply") from None
        return Envelope(value := _exact(total, region, sines), value, "its closed form")

    def question(pair: Pair, region: Region) -> list[Pair]:
        pairs = [pair if upwards else pair[::-1]]
        for total in _totals(*pair):
            bounds = envelope(total, region)
            pairs = [new for old in pairs for new in worst_cases(old, total, bounds, region)]
            region.note("Use {}.", stated(total, bounds))
        return [(without_jumps(a, region), without_jumps(b, region)) for a, b in pairs]

    with suppress(Stuck), within(remaining() / 4, "a comparison"):
        return pieces(objective, question)
    return None


def _notes(found: list[Piece]) -> list[Phrase]:
    return list(dict.fromkeys(note for piece in found for note in piece.region.notes))


def _by_one_way(objective: Objective) -> list[str]:
    for way in range(_WAYS):
        if found := _compared(objective, way, upwards=True):
            with suppress(Stuck), within(remaining() / 2, "the search for a reduction"):
                return prove([Reduction(_notes(found), goals_on(found).goals)])
    raise Stuck("no comparison of the sums and integrals with simpler ones gave a proof")


def _by_two_ways(objective: Objective) -> list[str]:
    """Failing one comparison for the whole domain, take one for small values and one for large."""
    t, one, (left, right) = objective.t, sp.S.One, objective.closed
    try:
        return _by_one_way(objective)
    except Stuck:
        lo, hi = objective.lo, objective.hi
        if not (lo.is_number and hi.is_number and compare(lo, one, Region()) < 0 < compare(hi, one, Region())):
            raise
    below = _by_one_way(replace(objective, hi=one, closed=(left, True)))
    above = _by_one_way(replace(objective, lo=one, closed=(False, right)))
    return [say("Take ${} <= 1$.", t), *below, say("Take ${} > 1$.", t), *above]


def _by_comparison(objective: Objective) -> Verdict:
    pairs, steps = conjuncts(objective.f, objective.claimed), list[str]()
    for f, claimed in pairs:
        steps += [say("Show that ${} <= {}$.", f, claimed)] if len(pairs) > 1 else []
        steps += _by_two_ways(replace(objective, f=f, claimed=claimed))
    return Verdict("proved", steps=tuple(steps))


def _by_counterexample(objective: Objective) -> Verdict:
    """Look for a point at which the claim fails even with each sum or integral at the end that favours it."""
    limits = sp.Tuple(*(t.args[2:] for t in _totals(objective.f, objective.claimed) if isinstance(t, SumOf)))
    integers = limits.free_symbols | {p for p in objective.ranges if objective.names[p].is_integer}
    for way in range(_WAYS):
        for region, pairs in _compared(objective, way, upwards=False) or ():
            if len(pairs) != 1 or region.fixed:
                continue
            ((claimed, f),) = pairs
            if not (point := counterexample(excess(f, claimed), region.bounds, integers)):
                continue
            values = {p: point[p] for p in objective.ranges}
            if objective.admits(values) and all(
                n.is_Integer or n is sp.oo for pair in limits.xreplace(point) for n in pair
            ):
                sides = (familiar(put(side, point)) for side in (objective.f, objective.claimed))
                witness = Witness({objective.names[p]: v for p, v in values.items()}, point[objective.t], *sides)
                margin = put(f - claimed, point)
                last = say("With {}, the function exceeds the bound by at least {}.", assigned(point), brief(margin))
                return Verdict("refuted", steps=(*(say("{}", note) for note in region.notes), last), witness=witness)
    raise Stuck("no counterexample was found")


def decide_with_totals(objective: Objective, decide: Callable[[Objective], Verdict], is_bound: bool) -> Verdict:
    """Decide a claim as `decide` does, having first dealt with any sums and integrals."""
    if not _totals(objective.f, objective.claimed):
        return decide(objective)
    _check_limits(objective)

    def exactly(objective: Objective) -> Verdict:
        plain, steps = in_closed_form(objective)
        if (verdict := decide(plain)).verdict == "undecided":
            raise Stuck(verdict.reason)
        return replace(verdict, steps=(*steps, *verdict.steps))

    methods = [(0.6 if is_bound else 1.0, "the closed form", exactly)]
    if is_bound:
        methods.append((0.6, "the comparison", _by_comparison))
        counts = (total.args[3] - total.args[2] for total in _totals(objective.f, objective.claimed))
        if any(count.is_Integer and count > 3 for count in counts):
            methods.reverse()
        methods.append((0.9, "the search for a counterexample", _by_counterexample))
    obstacles: list[str] = []
    for share, task, run in methods:
        with method(share, task, obstacles):
            return run(objective)
    return Verdict("undecided", reason="; ".join(obstacles))

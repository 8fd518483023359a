"""The exact supremum: cut the interval where f stops being analytic and monotone, and compare the ends."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.algebra import neat
from ..arithmetic.intervals import attempt, enclose, greatest
from ..arithmetic.printing import brief, listed, phrase
from ..deadline import Stuck, Undefined
from ..signs.constants import closed_form, simplest
from ..signs.crossings import SIGN_WORDS, WAVES
from ..signs.limits import limit
from ..signs.regions import Region, cells
from ..signs.signs import compare, sign
from ..signs.smooth import resolve, value_at
from .objective import Objective
from .periods import repetition
from .scaling import scaled


@dataclass(frozen=True)
class Peak:
    """A value that f takes at a point, or tends to there. `attained` is None if that is not known."""

    value: sp.Expr
    at: sp.Expr
    attained: bool | None


def _interior(lo: sp.Expr, hi: sp.Expr) -> sp.Expr:
    return (sp.S.Zero if hi is sp.oo else hi - 1) if lo is -sp.oo else lo + 1 if hi is sp.oo else (lo + hi) / 2


def _candidates(objective: Objective, region: Region) -> list[Peak]:
    f, t = objective.f, objective.t

    def monotone(cell: Region) -> tuple[sp.Expr, int]:
        sign(t, cell)
        formula = resolve(f, cell)
        return formula, sign(sp.diff(formula, t), cell)

    pieces = cells(region.between(t, objective.lo, objective.hi), t, monotone)
    peaks, shown = [], None
    for cell, (formula, direction) in pieces:
        if formula != shown:
            template = "From ${} = {}$ the function is {}, with derivative {}."
            region.note(template, t, cell.bounds[t][0], formula, neat(sp.diff(formula, t)))
            shown = formula
        trend = ("is constant", "increases", "decreases")[direction]
        region.note("For {} the derivative is {}, so the function {}.", cell.span(t), SIGN_WORDS[direction], trend)
        if direction == 0:
            inside = _interior(*cell.bounds[t])
            peaks.append(Peak(value_at(formula, t, inside, region), inside, True))
    ends = [objective.lo, *(cell.bounds[t][1] for cell, _ in pieces)]
    for index, point in enumerate(ends):
        found, exceeded = [], []
        if 0 < index < len(pieces) or objective.closed[index > 0]:
            try:
                found.append(Peak(value_at(f, t, point, region), point, True))
            except Undefined:
                region.note("It has no value at ${} = {}$, so that point is left out.", t, point)
        sides = [(pieces[i], inward) for i, inward in ((index - 1, -1), (index, 1)) if 0 <= i < len(pieces)]
        for (cell, (formula, direction)), inward in sides:
            if direction == -inward:
                found.append(Peak(limit(formula, t, point, inward, cell), point, False))
        for (cell, (formula, direction)), inward in sides:
            if direction == inward and found:
                # f rises away from this limit, so a candidate equal to it is not the supremum.
                with suppress(Stuck):
                    exceeded.append(limit(formula, t, point, inward, replace(cell, notes=[])))
        for peak in found:
            if peak.value not in exceeded:
                peaks.append(peak)
            exceeded.append(peak.value)
    return peaks


def _settles(objective: Objective) -> bool:
    """False if f may oscillate on an unbounded domain, and so has no end of monotone pieces."""
    waves = any(wave.has(objective.t) for wave in objective.f.atoms(*WAVES))
    return not (waves and sp.oo in (-objective.lo, objective.hi) and objective.f.free_symbols == {objective.t})


def _candidates_before_tails(objective: Objective, region: Region) -> list[Peak]:
    """The candidates of a bounded part, once interval arithmetic shows that the tails stay below them."""
    centre = next((end for end in (objective.lo, objective.hi) if end not in (sp.oo, -sp.oo)), sp.S.Zero)
    for reach in (8, 32, 128):
        lo = centre - reach if objective.lo is -sp.oo else objective.lo
        hi = centre + reach if objective.hi is sp.oo else objective.hi
        closed = objective.closed[0] or lo != objective.lo, objective.closed[1] or hi != objective.hi
        peaks = _candidates(replace(objective, lo=lo, hi=hi, closed=closed), region)
        tails = [(enclose(a, 64)[0], enclose(b, 64)[1]) for a, b in ((objective.lo, lo), (hi, objective.hi)) if a != b]
        top = reduce(greatest, (attempt(objective.f, 64, {objective.t: tail})[1] for tail in tails))
        if any((raw.mpf_le if peak.attained else raw.mpf_lt)(top, attempt(peak.value, 64)[0]) for peak in peaks):
            template = "Outside ${} <= {} <= {}$, interval arithmetic keeps the function below a candidate."
            region.note(template, lo, objective.t, hi)
            return peaks
    raise Stuck("the function oscillates without end")


def _candidates_in_a_period(objective: Objective, region: Region) -> list[Peak] | None:
    """The candidates of the first period, if the function then repeats itself without growing."""
    if objective.hi is not sp.oo or not (found := repetition(objective.f, objective.t, region)):
        return None
    trend, is_line = sign(found.factor - 1, region), objective.lo is -sp.oo
    if trend > 0 or (trend < 0 and is_line):
        return None
    lo = sp.S.Zero if is_line else objective.lo
    template = "When {} rises by {}, {} is multiplied by {}, which is at most 1. So one period is enough."
    region.note(template, objective.t, found.period, objective.f - found.level, found.factor)
    first = replace(objective, lo=lo, hi=resolve(lo + found.period, region), closed=(objective.closed[0], True))
    peaks = _candidates(first, region)
    return [*peaks, Peak(resolve(found.level, region), sp.oo, False)] if trend < 0 else peaks


def _highest(peaks: list[Peak], region: Region) -> Peak:
    if all(peak.value.is_number for peak in peaks):
        boxes = [attempt(peak.value, 256) for peak in peaks]
        floor = reduce(greatest, (box[0] for box in boxes))
        peaks = [peak for peak, box in zip(peaks, boxes, strict=True) if raw.mpf_ge(box[1], floor)]
        peaks = [replace(peak, value=simplest(peak.value, region)) for peak in peaks]
    best = next((peak for peak in peaks if peak.value is sp.oo), None)
    if best:
        return best
    best = peaks[0]
    for peak in peaks[1:]:
        try:
            order = compare(peak.value, best.value, region)
        except Stuck:
            if not (peak.value.is_number and best.value.is_number):
                raise
            tied = sp.Max(best.value, peak.value, evaluate=False)
            best = Peak(tied, best.at, best.attained if best.attained == peak.attained else None)
            continue
        if order > 0 or (order == 0 and peak.attained and not best.attained):
            best = peak
    return best


def peak_in(objective: Objective, region: Region) -> Peak:
    """The supremum throughout a region of parameters; raises `Split` where its formula changes."""
    objective = objective.at(region.fixed)
    m, c, plain = scaled(objective)
    if m != 1 or c != 1:
        change = phrase("Put ${} = {}$. ", objective.t, m * plain.t) if m != 1 else ""
        template = "{}The function is the positive factor {} times {}, which is studied from here on."
        region.note(template, change, c, plain.f)
    lo, hi = (end if end in (sp.oo, -sp.oo) else resolve(end, region) for end in (plain.lo, plain.hi))
    plain = replace(plain, lo=lo, hi=hi)
    if (order := compare(lo, hi, region)) < 0:
        search = _candidates if _settles(plain) else _candidates_before_tails
        peaks = _candidates_in_a_period(plain, region) or search(plain, region)
    elif order == 0 and all(objective.closed):
        peaks = [Peak(value_at(plain.f, plain.t, lo, region), lo, True)]
    else:
        region.note("The domain is empty.")
        return Peak(-sp.oo, m * lo, False)
    candidates = (
        phrase("the {} {} at ${} =$ {}", "value" if p.attained else "limit", brief(p.value), plain.t, brief(p.at))
        for p in peaks
    )
    region.note("A monotone piece is highest at an end, so the candidates are: {}.", listed(candidates, "; "))
    best = _highest(peaks, region)
    value = best.value if best.value.is_number else simplest(best.value, region)
    value = value if value is sp.oo else c * value
    at = best.at if best.at in (sp.oo, -sp.oo) else m * closed_form(best.at)
    how = {True: phrase(", attained at ${} =$ {}", objective.t, brief(at)), False: ", not attained", None: ""}
    region.note("The supremum is {}{}.", value, how[best.attained])
    objective.landmarks.peaks.append(at)
    objective.landmarks.cuts += [m * peak.at for peak in peaks]
    return Peak(value, at, best.attained)


def peaks(objective: Objective) -> list[tuple[Region, Peak]]:
    """The supremum in each case of the parameters."""
    return objective.cases(lambda part: peak_in(objective, part))

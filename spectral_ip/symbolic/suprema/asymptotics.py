"""Limits as claims, and the powers at which functions grow. These run in the worker."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from ..arithmetic.printing import assigned, phrase, say, show
from ..deadline import Stuck
from ..results import Verdict, Witness
from ..signs.constants import closed_form
from ..signs.limits import limit, term_at_infinity
from ..signs.regions import Region, cells, steps_of
from ..signs.signs import compare, sign
from ..signs.smooth import extended, resolve, value_at
from .objective import Objective
from .scaling import scaled
from .supremum import method, renamed


def _last_cell(objective: Objective, f: sp.Expr, region: Region) -> Region:
    """A neighbourhood of the right end in which f has one formula."""
    return cells(region.between(objective.t, objective.lo, objective.hi), objective.t, lambda cell: resolve(f, cell))[
        -1
    ][0]


def decide_limit(objective: Objective) -> Verdict:
    """Whether f tends to the claimed value at the right end of its interval."""

    def judge(region: Region) -> tuple[sp.Expr, sp.Expr, int] | None:
        own = objective.at(region.fixed)
        own = replace(own, lo=extended(own.lo, region), hi=extended(own.hi, region))
        if compare(own.lo, own.hi, region) >= 0:
            return None
        value, claimed = limit(own.f, own.t, own.hi, -1, _last_cell(own, own.f, region)), extended(own.claimed, region)
        return value, claimed, compare(value, claimed, region)

    obstacles: list[str] = []
    with method(0.9, "the limit", obstacles):
        found = [(region, *answer) for region, answer in objective.cases(judge) if answer]
        if not found:
            raise Stuck("the domain has no interior")
        if not any(order for *_, order in found):
            return Verdict("proved", steps=tuple(steps_of((region, None) for region, *_ in found)))
        for region, general, claimed, order in found:
            if order and objective.admits(here := objective.sample(region)):
                value, claimed = general.xreplace(here), claimed.xreplace(here)
                end = extended(objective.at(here).hi, Region())
                witness = Witness({objective.names[p]: v for p, v in here.items()}, end, value, claimed)
                opening = phrase("With {}, the", assigned(here)) if here else "The"
                last = say("{} limit is {}, not {}.", opening, value, claimed)
                return Verdict("refuted", steps=(*steps_of([(region, None)]), last), witness=witness)
        raise Stuck("the claim fails for a value that a parameter is declared not to have")
    return Verdict("undecided", reason="; ".join(obstacles))


def growth(objective: Objective) -> sp.Expr:
    """The power n with f ~ tⁿ as t → ∞, up to logarithms: −∞ if f is 0 or decays exponentially there."""

    def power(region: Region) -> sp.Expr:
        own = objective.at(region.fixed)
        return term_at_infinity(own.f, own.t, _last_cell(own, own.f, region))[1]

    found = objective.cases(power)
    general = min(found, key=lambda case: len(case[0].fixed))[1]
    if any(compare(general.xreplace(region.fixed), n, region) for region, n in found):
        raise Stuck("the power depends on the range of the parameters")
    return renamed(general, objective)


def decay_in_scale(objective: Objective) -> sp.Expr:
    """The q with f ~ u^(−q), where f is a function of u = t/m alone for some scale m."""
    _, factor, plain = scaled(objective)
    if factor != 1 or plain.f.free_symbols - {plain.t}:
        raise Stuck("the function does not depend on its parameter through a scale alone")
    return -growth(plain)


def leading_term(objective: Objective) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """c, n and q with f ~ c·tⁿ·(log t)^q as t → ∞, for a function without parameters."""
    term = term_at_infinity(objective.f, objective.t, _last_cell(objective, objective.f, Region()))
    if term[1] in (sp.oo, -sp.oo):
        raise Stuck("the function is no product of a power and a logarithm")
    return term


def turning_point(objective: Objective) -> sp.Expr:
    """The point up to which a continuous function without parameters does not increase, from the left end on."""
    f, t = objective.f, objective.t
    pieces = cells(Region({t: (objective.lo, objective.hi)}), t, lambda cell: sign(sp.diff(resolve(f, cell), t), cell))
    for index, (cell, _) in enumerate(pieces):
        for end, inward in list(zip(cell.bounds[t], (1, -1), strict=True))[index == 0 :]:
            if compare(value_at(f, t, end, Region()), limit(f, t, end, inward, cell), Region()):
                raise Stuck(f"it jumps at {show(end)}")
    return next((closed_form(cell.bounds[t][0]) for cell, slope in pieces if slope > 0), objective.hi)

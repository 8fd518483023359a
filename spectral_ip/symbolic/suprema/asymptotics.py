"""Limits as claims, and the powers at which functions grow. These run in the worker."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from ..arithmetic.printing import show
from ..deadline import Stuck
from ..results import Verdict, Witness
from ..signs.limits import limit, power_at_infinity
from ..signs.regions import Region, cells
from ..signs.signs import compare
from ..signs.smooth import extended, resolve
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

    def step(region: Region, value: sp.Expr) -> str:
        return f"The leading terms give the limit {show(value)}" + (f" for {region}." if objective.ranges else ".")

    obstacles: list[str] = []
    with method(0.9, "the limit", obstacles):
        found = [(region, *answer) for region, answer in objective.cases(judge) if answer]
        if not found:
            raise Stuck("the domain has no interior")
        if not any(order for *_, order in found):
            return Verdict("proved", steps=tuple(step(region, value) for region, value, *_ in found))
        for region, general, claimed, order in found:
            if order and objective.admits(here := objective.sample(region)):
                value, claimed = general.xreplace(here), claimed.xreplace(here)
                end = extended(objective.at(here).hi, Region())
                witness = Witness({objective.names[p]: v for p, v in here.items()}, end, value, claimed)
                given = "".join(f"{p} = {v}, " for p, v in here.items())
                last = f"{'With ' * bool(given)}{given}{'the' if given else 'The'} limit is {value}, not {claimed}."
                return Verdict("refuted", steps=(step(region, general), last), witness=witness)
        raise Stuck("the claim fails for a value that a parameter is declared not to have")
    return Verdict("undecided", reason="; ".join(obstacles))


def growth(objective: Objective) -> sp.Expr:
    """The power n with f ~ tⁿ as t → ∞, up to logarithms: −∞ if f is 0 or decays exponentially there."""

    def power(region: Region) -> sp.Expr:
        own = objective.at(region.fixed)
        return power_at_infinity(own.f, own.t, _last_cell(own, own.f, region))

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

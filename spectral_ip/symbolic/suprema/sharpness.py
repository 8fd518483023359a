"""Showing that a bound is the supremum, by a point at which the function takes it or an end at which it tends to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from ..arithmetic.substitution import INFINITE
from ..deadline import Stuck, remaining, within
from ..signs.crossings import WAVES
from ..signs.limits import limit
from ..signs.regions import Region, Split, cells, steps_of
from ..signs.signs import compare, sign
from ..signs.smooth import extended, resolve, value_at
from .objective import Objective
from .reductions.changes import inverse


def _points(objective: Objective, region: Region) -> Iterator[sp.Expr]:
    """Guesses at a maximiser: the ends, simple numbers, the parameters, and the crests of each wave."""
    t = objective.t
    yield from (end for end in (objective.lo, objective.hi) if end not in INFINITE)
    yield from (sp.S.Zero, sp.S.One, *region.bounds)
    for phase in sorted({wave.args[-1] for wave in objective.f.atoms(*WAVES) if wave.has(t)}, key=str):
        for quarters in range(1, 5):
            with suppress(Stuck, Split):
                yield inverse(phase, t, quarters * sp.pi / 2, region)


def _minorants(f: sp.Expr, t: sp.Symbol, cell: Region) -> list[sp.Expr]:
    """f itself or, since |w| has a kink at every zero of a wave, f with w and with −w in its place."""
    kinked = [part for part in sp.Mul.make_args(f) if isinstance(part, sp.Abs) and part.has(*WAVES)]
    if not kinked or sign(rest := f / sp.Mul(*kinked), cell) < 0:
        return [f]
    return [side * rest * sp.Mul(*(part.args[0] for part in kinked)) for side in (1, -1)]


def _is_approached(objective: Objective, side: int, region: Region) -> bool:
    t, end = objective.t, (objective.lo, objective.hi)[side]
    whole = region.between(t, objective.lo, objective.hi)
    for f in _minorants(objective.f, t, whole):
        cell = cells(whole, t, lambda part, f=f: resolve(f, part))[-side][0]  # type: ignore[misc]
        if compare(limit(f, t, end, 1 - 2 * side, cell), objective.claimed, region) == 0:
            return True
    return False


def _peak(objective: Objective, region: Region, attained: bool) -> sp.Expr:
    lo, hi, claimed = (extended(e, region) for e in (objective.lo, objective.hi, objective.claimed))
    own = replace(objective, lo=lo, hi=hi, claimed=claimed)
    if compare(lo, hi, region) >= 0:
        raise Stuck(f"the domain has no interior for {region}")
    for point in _points(own, region):
        with suppress(Stuck, Split), within(remaining() / 6, "a point"):
            quiet = replace(region, notes=[])
            if compare(value_at(own.f, own.t, point, quiet), claimed, quiet) == 0 and own.contains(point, quiet):
                region.note("At ${} = {}$ the function equals {}.", own.t, point, claimed)
                return point
    for side in () if attained else (0, 1):
        with suppress(Stuck, Split), within(remaining() / 2, "a limit"):
            if _is_approached(own, side, trial := replace(region, notes=[])):
                region.notes += trial.notes
                region.note("So the supremum is at least {}.", claimed)
                return (lo, hi)[side]
    raise Stuck("no point was found at which the function reaches the claimed value")


def reached(objective: Objective, attained: bool) -> list[str]:
    """The steps which show that f takes the claimed value or, unless it must be `attained`, comes as near as any."""
    found = objective.cases(lambda region: _peak(objective.at(region.fixed), region, attained))
    objective.landmarks.peaks += [point for _, point in found]
    return steps_of(found)

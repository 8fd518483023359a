"""The supremum as the caller sees it: cases joined into one formula, with an enclosure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.intervals import Box, is_narrow, padded, tight
from ..arithmetic.special import familiar
from ..arithmetic.substitution import put
from ..deadline import NotReal, Stuck, remaining, within
from ..results import Enclosure
from ..signs.regions import Region, Split, steps_of
from ..signs.signs import compare
from ..signs.smooth import extended
from .branch_and_bound import Search
from .maxima import Peak, peaks
from .objective import Objective
from .scaling import scaled

Cases = list[tuple[Region, Peak]]
# Seconds kept back, so that what a method found can still be audited and reported.
RESERVE = 0.25


@contextmanager
def method(share: float, task: str, obstacles: list[str]) -> Iterator[None]:
    """Give a method a share of the time left. If it fails, record why and go on."""
    try:
        with within(min(share * remaining(), remaining() - RESERVE), task):
            yield
    except NotReal as error:
        raise ValueError(f"the function or the claimed value is not real everywhere: {error}.") from None
    except Stuck as error:
        obstacles.append(str(error))
    except Exception as error:
        obstacles.append(f"{task} failed with {type(error).__name__}: {error}")


def bits_for(digits: int) -> int:
    """Enough bits for an enclosure to agree to that many digits."""
    return math.ceil((digits + 2) * math.log2(10))


def _floats(box: Box, bits: int) -> Enclosure:
    # The floats carry ten bits more than the ends, so that the two print differently.

    return Enclosure(*(sp.Float._new(end, bits + 18, zero=False) for end in raw.mpi_pos(box, bits + 8)))


def _in_pieces(pairs: Iterable[tuple[Any, Region]], objective: Objective) -> Any:
    """One expression from its value in each region."""
    groups: dict[Any, list[Region]] = {}
    for value, region in pairs:
        groups.setdefault(value, []).append(region)
    *others, last = groups
    return sp.Piecewise(*((v, _condition(groups[v], objective)) for v in others), (last, True)) if others else last


def _condition(regions: list[Region], objective: Objective) -> sp.Basic:
    def relations(p: sp.Symbol, lo: sp.Expr, hi: sp.Expr, closed: tuple[bool, bool]) -> sp.Basic:
        if lo == hi:
            return sp.Eq(p, lo)
        whole = objective.ranges[p]
        implied = (
            lo == whole.start and (closed[0] or whole.left_open),
            hi == whole.end and (closed[1] or whole.right_open),
        )
        return sp.And(
            implied[0] or (p >= lo if closed[0] else p > lo), implied[1] or (p <= hi if closed[1] else p < hi)
        )

    boxes = [
        {
            p: (*region.bounds[p], (False, False))
            if p in region.bounds
            else (region.fixed[p], region.fixed[p], (True, True))
            for p in objective.ranges
        }
        for region in regions
    ]

    def join() -> bool:
        for a in boxes:
            for b in boxes:
                differing = [p for p in a if a[p] != b[p]]
                if len(differing) == 1 and a[p := differing[0]][1] == b[p][0] and a[p][2][1] != b[p][2][0]:
                    a[p] = a[p][0], b[p][1], (a[p][2][0], b[p][2][1])
                    boxes.remove(b)
                    return True
        return False

    while join():
        pass
    return sp.Or(*(sp.And(*(relations(p, *ends) for p, ends in box.items())) for box in boxes))


def _shared(values: list[tuple[sp.Expr, Region]]) -> list[tuple[sp.Expr, Region]]:
    """Let a boundary use a neighbour's formula where that is proved to give the same value."""

    def serves(formula: sp.Expr, value: sp.Expr, region: Region) -> bool:
        with suppress(Stuck, Split):
            return compare(extended(put(formula, region.fixed), region), value, region) == 0
        return False

    general = [v for v, region in sorted(values, key=lambda pair: len(pair[1].fixed))]
    return [
        (next((g for g in general if serves(g, v, region)), v) if region.fixed else v, region) for v, region in values
    ]


def enclosure_of(value: sp.Expr, bits: int) -> Enclosure:
    """Bounds on an exact value. A positive factor in the parameters is kept as it is."""
    if isinstance(value, sp.Piecewise) and not value.is_number:
        branches = [(enclosure_of(v, bits), condition) for v, condition in value.args]
        return Enclosure(*(sp.Piecewise(*((ends[i], c) for ends, c in branches)) for i in (0, 1)))
    number, factor = (
        value.as_independent(*value.free_symbols, as_Add=False) if value.free_symbols else (value, sp.S.One)
    )
    if not factor.is_positive or (factor != 1 and number.is_Rational):
        return Enclosure(value, value)
    return times(factor, tight(number, bits), bits)


def times(factor: sp.Expr, box: Box, bits: int) -> Enclosure:
    """A box as an enclosure, times a positive factor in the parameters."""
    if factor != 1:
        # sympy rounds to nearest when it multiplies a float into a sum or when a parameter gets its value.
        box = padded(box, bits + 8)
    return Enclosure(*(end if factor == 1 or end in (sp.oo, -sp.oo) else end * factor for end in _floats(box, bits)))


def value_of(found: Cases, objective: Objective) -> sp.Expr:
    """The supremum as one formula."""
    return _in_pieces(_shared([(peak.value, region) for region, peak in found]), objective)


def renamed(e: Any, objective: Objective) -> Any:
    """Put the caller's symbols back."""
    if isinstance(e, Enclosure):
        return Enclosure(*(renamed(end, objective) for end in e))
    return familiar(e).xreplace(objective.names) if isinstance(e, sp.Basic) else e


def find_supremum(objective: Objective, digits: int) -> dict[str, Any]:
    """The fields of a `Supremum`."""
    bits, obstacles = bits_for(digits), list[str]()
    with method(0.7, "the exact analysis", obstacles):
        found = peaks(objective)
        value = value_of(found, objective)
        flags = {peak.attained for _, peak in found}
        fields = {
            "value": value,
            "attained": flags.pop()
            if len(flags) == 1
            else None
            if None in flags
            else _condition([r for r, peak in found if peak.attained], objective),
            "at": _in_pieces(_shared([(peak.at, region) for region, peak in found]), objective),
            "enclosure": enclosure_of(value, bits),
        }
        return {key: renamed(e, objective) for key, e in fields.items()} | {"steps": tuple(steps_of(found))}
    enclosure, search, factor = Enclosure(), None, sp.S.One
    with method(0.9, "branch and bound", obstacles):
        _, factor, plain = scaled(objective)
        if not sp.Tuple(plain.f, plain.lo, plain.hi).free_symbols - {plain.t}:
            search = Search(plain, bits)
            search.run(lambda box: is_narrow(box, bits))
    if search:
        enclosure = renamed(times(factor, search.box, bits), objective)
    return {"enclosure": enclosure, "reason": "; ".join(obstacles)}

"""Parameters whose range includes 0. The methods take parameters to be positive, so 0 is a case of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import sympy as sp

from ..arithmetic.printing import Phrase, assigned, say
from ..arithmetic.substitution import put
from ..results import Enclosure, Verdict
from ..statement import Landmarks, Statement
from .objective import Objective, Point, ranges_of
from .supremum import find_supremum
from .totals.decision import in_closed_form


def _with_zeros(statement: Statement, landmarks: Landmarks) -> Iterator[tuple[Point, Phrase, Objective]]:
    """Each set of parameters that may be 0 together, smallest first, if the function has a meaning there."""
    closed = [p for p, interval in ranges_of(statement).items() if interval.start == 0 and not interval.left_open]
    for zeros in (chosen for n in range(len(closed)) for chosen in combinations(closed, n + 1)):
        objective = Objective.of(statement, landmarks, zeros)
        if not objective.is_void:
            yield dict.fromkeys(zeros, sp.S.Zero), assigned(dict.fromkeys(zeros, sp.S.Zero)), objective


def verdict_with_zeros(statement: Statement, landmarks: Landmarks, decide: Callable[[Objective], Verdict]) -> Verdict:
    """Decide for positive parameters and, if the claim holds there, at 0."""
    if not (verdict := decide(Objective.of(statement, landmarks))):
        return verdict
    for zeros, given, objective in _with_zeros(statement, landmarks):
        special = decide(objective)
        if special.witness:
            witness = replace(special.witness, parameters=special.witness.parameters | zeros)
            steps = (*special.steps[:-1], say("Take {}. {}", given, special.steps[-1]))
            return Verdict("refuted", steps=steps, witness=witness)
        if not special:
            return Verdict("undecided", reason=f"it is proved for positive values, but for {given} {special.reason}")
        enclosure = Enclosure(
            *(_joined(*ends, zeros) for ends in zip(verdict.enclosure, special.enclosure, strict=True))
        )
        verdict = replace(verdict, steps=(*verdict.steps, say("Case {}.", given), *special.steps), enclosure=enclosure)
    return verdict


def _joined(general: Any, special: Any, zeros: Point) -> Any:
    """One formula or condition, which is `special` where the parameters are 0."""
    if general is None or special is None:
        return None
    if put(sp.sympify(general), zeros) == special:
        return general
    there = sp.And(*(sp.Eq(p, 0) for p in zeros))
    if isinstance(general, sp.Expr):
        return sp.Piecewise((special, there), (general, True))
    return (there & special) | (~there & general)


def _supremum(objective: Objective, digits: int) -> dict[str, Any]:
    plain, steps = in_closed_form(objective)
    fields = find_supremum(plain, digits)
    return fields | {"steps": (*steps, *fields.get("steps", ()))}


def supremum_with_zeros(statement: Statement, landmarks: Landmarks, digits: int) -> dict[str, Any]:
    """The fields of a `Supremum`, with a branch for each set of parameters that may be 0."""
    fields = _supremum(Objective.of(statement, landmarks), digits)
    for zeros, given, objective in _with_zeros(statement, landmarks):
        special = _supremum(objective, digits)
        ends = zip(fields["enclosure"], special["enclosure"], strict=True)
        fields = {key: _joined(fields.get(key), special.get(key), zeros) for key in ("value", "attained", "at")} | {
            "enclosure": Enclosure(*(_joined(*pair, zeros) for pair in ends)),
            "steps": (*fields.get("steps", ()), say("Case {}.", given), *special.get("steps", ())),
            "reason": fields.get("reason") or special.get("reason"),
        }
    return fields

"""Parameters whose range includes 0. The methods take parameters to be positive, so 0 is a problem of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import sympy as sp

from .answers import find_supremum
from .problem import Point, Problem, has_no_value
from .results import Enclosure, Verdict

# The function, the claimed value, the variable, its domain and the ranges of the parameters.
Parts = tuple[sp.Expr, sp.Expr, sp.Symbol, sp.Interval, Mapping[sp.Symbol, sp.Interval]]


def _faces(parts: Parts) -> Iterator[tuple[Point, str, Problem]]:
    """Each set of parameters that may be 0 together, smallest first, if the function has a meaning there."""
    closed = [p for p, interval in parts[-1].items() if 0 in interval]
    for zeros in (chosen for n in range(len(closed)) for chosen in combinations(closed, n + 1)):
        problem = Problem.of(*parts, zeros)
        if not any(map(has_no_value, (problem.f, problem.claimed, problem.lo, problem.hi))):
            yield dict.fromkeys(zeros, sp.S.Zero), ", ".join(f"{p} = 0" for p in zeros), problem


def verdict_with_zeros(parts: Parts, decide: Callable[[Problem], Verdict]) -> Verdict:
    """Decide for positive parameters and, if the claim holds there, at 0."""
    if not (verdict := decide(Problem.of(*parts))):
        return verdict
    for zeros, given, problem in _faces(parts):
        face = decide(problem)
        if face.witness:
            witness = replace(face.witness, parameters=face.witness.parameters | zeros)
            steps = (*face.steps[:-1], f"Take {given}. {face.steps[-1]}")
            return Verdict("refuted", steps=steps, witness=witness)
        if not face:
            return Verdict("undecided", reason=f"it is proved for positive values, but for {given} {face.reason}")
        enclosure = Enclosure(*(_joined(*ends, zeros) for ends in zip(verdict.enclosure, face.enclosure, strict=True)))
        verdict = replace(verdict, steps=(*verdict.steps, f"Case {given}.", *face.steps), enclosure=enclosure)
    return verdict


def _joined(general: Any, special: Any, zeros: Point) -> Any:
    """One formula or condition, which is `special` where the parameters are 0."""
    if general is None or special is None:
        return None
    # sympy refuses to evaluate a condition that divides by zero.
    with suppress(TypeError, ValueError):
        if sp.sympify(general).xreplace(zeros) == special:
            return general
    there = sp.And(*(sp.Eq(p, 0) for p in zeros))
    if isinstance(general, sp.Expr):
        return sp.Piecewise((special, there), (general, True))
    return (there & special) | (~there & general)


def supremum_with_zeros(parts: Parts, digits: int) -> dict[str, Any]:
    """The fields of a `Supremum`, with a branch for each set of parameters that may be 0."""
    fields = find_supremum(Problem.of(*parts), digits)
    for zeros, given, problem in _faces(parts):
        face = find_supremum(problem, digits)
        ends = zip(fields["enclosure"], face["enclosure"], strict=True)
        fields = {key: _joined(fields.get(key), face.get(key), zeros) for key in ("value", "attained", "at")} | {
            "enclosure": Enclosure(*(_joined(*pair, zeros) for pair in ends)),
            "steps": (*fields.get("steps", ()), f"Case {given}.", *face.get("steps", ())),
            "reason": fields.get("reason") or face.get("reason"),
        }
    return fields

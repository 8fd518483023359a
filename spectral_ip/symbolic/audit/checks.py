"""The audit of each kind of result: a proof, a refutation and a supremum."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import sympy as sp

from ..results import Verdict, Witness
from ..statement import Landmarks, Statement
from .arithmetic import ZERO, NearPole, NoValue, Unclear, arithmetic
from .evaluation import Place
from .pointwise import Function, Objection
from .probes import Span, is_declared, parameters

# Enough for a difference of third order in the smallest probe, 2⁻¹⁰⁰.
_BITS = 320


def _places(f: Function) -> Iterator[Place]:
    for place in parameters(f.statement, f.landmarks, arithmetic(_BITS + 2 * min(f.longest, 200))):
        if f.work > 0:
            yield place


def _check_proof(f: Function) -> None:
    kind, claimed = f.statement.kind, f.statement.claimed
    for place in _places(f):
        with suppress(NoValue, Unclear):
            if kind == "limit":
                f.check_limit(place, claimed)
            elif kind in ("sup", "max"):
                f.check_supremum(place, claimed, f.landmarks.peaks, kind == "max" or None)
            else:
                f.check_order(place, claimed, {0} if kind == "identity" else {-1, 0})


def _check_found(f: Function, fields: dict[str, Any]) -> None:
    for place in _places(f):
        with suppress(NoValue, Unclear):
            if fields.get("value") is None:
                f.check_order(place, fields["enclosure"].upper, {-1, 0})
                continue
            truths = {0} if fields["attained"] is None else place.truths(sp.sympify(fields["attained"]))
            attained = True if truths == {1} else None
            f.check_supremum(place, fields["value"], [fields["at"]], False if truths == {-1} else attained)


def _admissible(f: Function, witness: Witness, bits: int) -> Place:
    constants = Place(arithmetic(bits), {})
    place = Place(constants.m, {p.name: constants(x) for p, x in witness.parameters.items()})
    for p, interval in f.statement.where.items():
        if p.name not in place.values or False in (Span.of(interval, place).holds(place(p)), is_declared(p, place(p))):
            raise Objection(f"the witness has no admissible value of {p}", place)
    return place


def _check_excess(f: Function, witness: Witness, there: Place) -> bool:
    """The function is above the claim at the witness's point. Returns whether the precision was enough to see it."""
    statement, m = f.statement, there.m
    if f.span(there).holds(there(statement.t)) is False:
        raise Objection("the witness is outside the domain", there)
    value, claimed = there(statement.f), there(statement.claimed)
    if statement.kind == "identity":
        value, claimed = abs(m.subtract(value, claimed)), ZERO
    if 1 not in (order := m.order(value, claimed)):
        raise Objection("the claim holds at the witness", there)
    if 0 not in m.order(value, there(witness.value)) & m.order(claimed, there(witness.claimed)):
        raise Objection("the witness misstates the two values", there)
    return order == {1}


def _check_shortfall(f: Function, witness: Witness, place: Place) -> None:
    """The witness's value is the limit, the supremum or a bound on it, and the claim says otherwise."""
    kind, claimed = f.statement.kind, place(f.statement.claimed)
    if 0 not in place.m.order(claimed, place(witness.claimed)):
        raise Objection("the witness misstates the claimed value", place)
    span = f.span(place)
    if not (f.exists(place) or place.strained or (all(span.closed) and 0 in place.m.order(span.lo, span.hi))):
        raise NoValue
    if (same := place.equal(place(witness.value), claimed)) and kind != "max":
        raise Objection("the witness has the claimed value", place)
    if kind == "limit":
        f.check_limit(place, witness.value)
    elif witness.point is None:
        f.check_order(place, witness.value, {-1, 0})
    elif same is not None:
        f.check_supremum(place, witness.value, [witness.point], False if same else None)


def _check_witness(f: Function, witness: Witness) -> None:
    kind, bits = f.statement.kind, _BITS + 2 * min(f.longest, 4000)
    for last, precision in ((False, bits), (True, 4 * bits)):
        place = Place(arithmetic(precision), {})
        try:
            place = _admissible(f, witness, precision)
            above = place.m.order(place(witness.value), place(witness.claimed)) == {1}
            if kind == "limit" or (kind in ("sup", "max") and not above):
                _check_shortfall(f, witness, place)
                return
            if _check_excess(f, witness, place := f.at(place, place(witness.point))):
                return
        except (NoValue, Unclear) as error:
            if isinstance(error, NoValue) or (isinstance(error, NearPole) and last and not place.strained):
                raise Objection("the claim has no value at the witness", place) from None


def _objection(check: Callable[..., None], statement: Statement, landmarks: Landmarks, *args: Any) -> str | None:
    try:
        check(Function(statement, landmarks), *args)
    except Objection as objection:
        return f"the check of the input as written disagrees: {objection}"
    except Exception as error:
        return f"the check of the input as written failed with {type(error).__name__}: {error}"
    return None


def audited_verdict(statement: Statement, verdict: Verdict, landmarks: Landmarks) -> Verdict:
    """The verdict, or `undecided` if the claim as written disagrees with it."""
    if verdict.verdict == "undecided":
        return verdict
    if verdict.witness:
        objection = _objection(_check_witness, statement, landmarks, verdict.witness)
    else:
        objection = _objection(_check_proof, statement, landmarks)
    return Verdict("undecided", reason=f"it seemed {verdict.verdict}, but {objection}") if objection else verdict


def audited_supremum(statement: Statement, fields: dict[str, Any], landmarks: Landmarks) -> dict[str, Any]:
    """The fields of a `Supremum`, or only a reason if the function as written disagrees with them."""
    if fields.get("value") is None and fields["enclosure"].upper is sp.oo:
        return fields
    objection = _objection(_check_found, statement, landmarks, fields)
    return {"reason": f"a supremum seemed found, but {objection}"} if objection else fields

"""What a supremum, a bound or a limit implies at single points, for given values of the parameters."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction

import sympy as sp

from ..statement import Landmarks, Statement
from .arithmetic import Complex, NearPole, NoValue, Number, Unclear, arithmetic, length, signs
from .evaluation import Place
from .probes import Span, points, values

# Nodes evaluated for one result. It is a count, so that the audit does not depend on the machine's speed.
_WORK = 30_000


class Objection(Exception):
    """The result and the claim as written disagree."""

    def __init__(self, text: str, place: Place) -> None:
        given = ", ".join(f"{name} = {place.m.text(x)}" for name, x in place.values.items())
        super().__init__(text + f", for {given}" * bool(given))


class Function:
    """The caller's function on its domain. Each `check` raises `Objection` if it fails.

    Attributes
    ----------
    longest
        The bits in the longest number of the claim, which sets the finest scale that it is likely to have.
    work
        What is left of the allowance.
    """

    def __init__(self, statement: Statement, landmarks: Landmarks) -> None:
        self.statement, self.landmarks, self.work = statement, landmarks, _WORK
        whole = sp.Tuple(statement.f, statement.claimed, statement.domain, *statement.where.values())
        numbers = values(Place(arithmetic(64), {}), whole.atoms(sp.Number))
        self.longest = max((length(x) for x in numbers if isinstance(x, Fraction)), default=0)

    def span(self, place: Place) -> Span:
        return Span.of(self.statement.domain, place)

    def at(self, place: Place, x: Number) -> Place:
        return place.given(self.statement.t, x)

    def exists(self, place: Place) -> bool:
        """False if these parameters leave the function no value at any probe, as at a pole in one of them."""
        for x in self.span(place).probes():
            try:
                self.at(place, x)(self.statement.f)
            except (NoValue, NearPole):
                continue
            except Unclear:
                pass
            return True
        return False

    def takes(self, place: Place, point: sp.Expr, target: sp.Expr) -> bool | None:
        """Whether f equals the target at a point of the domain; None if the precision is too low to say."""
        there = place
        try:
            there = self.at(place, x := place(point))
            inside = self.span(place).holds(x)
            return inside is not False and there.equal(there(self.statement.f), there(target)) and inside
        except NoValue:
            return False
        except Unclear as error:
            return False if isinstance(error, NearPole) and not there.strained else None

    def may_tend(self, place: Place, end: sp.Expr, side: int, target: sp.Expr) -> bool:
        """False if, very near `end` on that side, f has stopped getting nearer to the target.

        No value can contradict a limit, so this may err. It then costs a verdict, but never gives a wrong one.
        """
        if not all(isinstance(x, Fraction) for x in place.values.values()):
            return True
        depth = 64 + 2 * max(self.longest, place.scale, sum(map(length, place.values.values())))
        if depth > 1000:
            return True
        place = Place(m := arithmetic(5 * depth), place.values)

        def remoteness(step: Number) -> Number:
            x = signs(place(end)).pop() / step if isinstance(place(end), float) else m.add(place(end), side * step)
            if self.span(place).holds(x) is False:
                raise NoValue
            value, goal = self.at(place, x)(self.statement.f), place(target)
            return -signs(goal).pop() * value if isinstance(goal, float) else abs(m.subtract(value, goal))

        def progress(before: Number, after: Number) -> set[int]:
            return m.order(m.subtract(before, after), abs(before) / 2 ** (depth // 2 - 16))

        try:
            near, nearer = remoteness(Fraction(1, 2**depth)), remoteness(Fraction(1, 4**depth))
            if 1 in progress(near, nearer) or (not isinstance(place(target), float) and 0 in signs(nearer)):
                return True
        except (NoValue, Unclear) as error:
            return isinstance(error, Unclear)
        # Logarithms and small powers move only on a far finer scale.
        with suppress(NoValue, Unclear):
            return progress(nearer, remoteness(m.exp(Fraction(-(2**depth))))) == {1}
        return False

    def check_order(self, place: Place, other: sp.Expr, allowed: set[int]) -> None:
        """At each probe where both have a value, f − other may have an allowed sign."""
        m = place.m
        for x in points(self.statement, self.landmarks, place):
            there = self.at(place, x)
            try:
                value, bound = there(self.statement.f), there(other)
                if not m.order(value, bound) & allowed:
                    raise Objection(f"the function is {m.text(value)}, against {m.text(bound)}", there)
            except Complex:
                raise Objection("it is not real", there) from None
            except (NoValue, Unclear):
                pass
            self.work -= len(there.known) + there.effort
            if self.work < 0:
                return

    def check_supremum(self, place: Place, value: sp.Expr, peaks: Iterable[sp.Expr], attained: bool | None) -> None:
        """f stays below the value, and reaches or approaches it at one of the peaks."""
        self.check_order(place, value, {-1} if attained is False else {-1, 0})
        place(value)
        if not self.exists(place):
            return
        taken = {peak: self.takes(place, peak, value) for peak in dict.fromkeys(peaks)}
        if attained is False and True in taken.values():
            raise Objection("the supremum is attained", place)
        if any(found is not False for found in taken.values()):
            return
        if attained:
            raise Objection("the function does not take the value at its peak", place)
        if not any(self.may_tend(place, peak, side, value) for peak in taken for side in (-1, 1)):
            raise Objection("the function does not approach the value at its peak", place)

    def check_limit(self, place: Place, value: sp.Expr) -> None:
        """f may tend to the value at the right end."""
        place(value)
        if (
            self.span(place).has_interior
            and self.exists(place)
            and not self.may_tend(place, self.statement.domain.end, -1, value)
        ):
            raise Objection("the function does not approach the limit", place)

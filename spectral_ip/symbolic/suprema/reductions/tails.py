"""Interval arithmetic next to an end of an interval, where plain intervals meet ∞/∞ or 0/0.

The distance from the end is 1/y, or y itself is the variable, with y beyond some number. Each value is held as
c + box·yᵖ·(log y)^q·exp(E), with an exact constant c. So the scales cancel exactly, and only bounded parts are boxes.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import sympy as sp
from mpmath import libmp as raw

from ...arithmetic.intervals import Box, attempt, box_sign, enclose, greatest, is_finite, least
from ...arithmetic.substitution import INFINITE
from ...deadline import Stuck
from ...signs.constants import constant_sign
from ...signs.regions import Region
from ...signs.smooth import value_at

_Y, _Z = sp.Dummy("y", positive=True), sp.Dummy("z", real=True)
_BITS = 64
_NIL: Box = (raw.fzero, raw.fzero)
_ONE: Box = (raw.fone, raw.fone)


class _Scale(NamedTuple):
    """yᵖ·(log y)^q·exp(E), where E is a sum of positive powers of y."""

    p: sp.Expr = sp.S.Zero
    q: sp.Expr = sp.S.Zero
    E: sp.Expr = sp.S.Zero

    def times(self, other: _Scale, n: Any = 1) -> _Scale:
        return _Scale(self.p + n * other.p, self.q + n * other.q, sp.expand_mul(self.E + n * other.E))

    @property
    def growth(self) -> int:
        fastest = max(sp.Add.make_args(self.E), key=lambda term: term.as_coeff_exponent(_Y)[1])
        return constant_sign(fastest.as_coeff_exponent(_Y)[0]) or constant_sign(self.p) or constant_sign(self.q)


class _Value(NamedTuple):
    c: sp.Expr
    box: Box = _NIL
    scale: _Scale = _Scale()

    @property
    def settles(self) -> bool:
        return self.box == _NIL or self.scale.growth < 0


def _times(a: Box, b: Box) -> Box:
    box: Box = raw.mpi_mul(a, b, _BITS)
    return (raw.fninf, raw.finf) if raw.fnan in box else box


class _Tail:
    """Values for all y ≥ start > e."""

    def __init__(self, start: int) -> None:
        self.start = raw.from_int(start)
        self.known: dict[sp.Expr, _Value] = {_Y: _Value(sp.S.Zero, _ONE, _Scale(sp.S.One))}

    def size(self, scale: _Scale) -> Box:
        """The range of a scale, from the sign of its logarithmic derivative."""
        if scale == _Scale():
            return _ONE
        slope = scale.p + scale.q / sp.log(_Y) + sp.expand_mul(_Y * sp.diff(scale.E, _Y))
        lo, hi = attempt(slope, _BITS, {_Y: (self.start, raw.finf)})
        first = enclose(_Y**scale.p * sp.log(_Y) ** scale.q * sp.exp(scale.E), _BITS, {_Y: (self.start,) * 2})
        return first[0] if raw.mpf_sign(lo) >= 0 else raw.fzero, first[1] if raw.mpf_sign(hi) <= 0 else raw.finf

    def range(self, v: _Value) -> Box:
        return raw.mpi_add(enclose(v.c, _BITS), _times(v.box, self.size(v.scale)), _BITS)  # type: ignore[no-any-return]

    def add(self, a: _Value, b: _Value) -> _Value:
        if a.box == _NIL or (b.box != _NIL and b.scale.times(a.scale, -1).growth > 0):
            a, b = b, a
        small = _NIL if b.box == _NIL else _times(b.box, self.size(b.scale.times(a.scale, -1)))
        return _Value(a.c + b.c, raw.mpi_add(a.box, small, _BITS), a.scale)

    def flat(self, v: _Value) -> _Value:
        """The same value with its constant inside the box."""
        constant = enclose(v.c, _BITS) if constant_sign(v.c) else _NIL
        return self.add(_Value(sp.S.Zero, constant), v._replace(c=sp.S.Zero))

    def multiply(self, a: _Value, b: _Value) -> _Value:
        if not (a.settles and b.settles):
            a = self.flat(a)
        whole = self.flat(b)
        first = _Value(sp.S.Zero, _times(a.box, whole.box), a.scale.times(whole.scale))
        return self.add(first, _Value(a.c * b.c, _times(enclose(a.c, _BITS), b.box), b.scale))

    def near(self, function: sp.Expr, v: _Value) -> _Value:
        """A function of z at a value that settles, by the mean value theorem; or else at any bounded value."""
        whole, centre = self.range(v), enclose(v.c, _BITS)
        if not v.settles:
            return _Value(sp.S.Zero, enclose(function, _BITS, {_Z: whole}))
        between = {_Z: (least(whole[0], centre[0]), greatest(whole[1], centre[1]))}
        enclose(function, _BITS, between)
        slope = enclose(sp.diff(function, _Z), _BITS, between)
        return _Value(value_at(function, _Z, v.c, Region()), _times(slope, v.box), v.scale)

    def power(self, v: _Value, n: sp.Expr) -> _Value:
        if v.settles and constant_sign(v.c):
            return self.near(_Z**n, v)
        v = self.flat(v)
        return _Value(sp.S.Zero, enclose(_Z**n, _BITS, {_Z: v.box}), _Scale().times(v.scale, n))

    def log(self, v: _Value) -> _Value:
        if v.settles and constant_sign(v.c):
            return self.near(sp.log(_Z), v)
        _, box, (p, q, E) = self.flat(v)
        parts = [_Value(sp.S.Zero, enclose(sp.log(_Z), _BITS, {_Z: box})), self(E)]
        parts.append(_Value(sp.S.Zero, enclose(p, _BITS), _Scale(q=sp.S.One)))
        # log L is between 0 and 2·√L/e for L ≥ 1.
        parts.append(
            _Value(sp.S.Zero, _times(enclose(q, _BITS), (raw.fzero, raw.from_float(0.75))), _Scale(q=sp.S.Half))
        )
        return reduce(self.add, parts)

    def exp(self, u: sp.Expr) -> _Value:
        terms = [(term, *term.as_coeff_exponent(_Y)) for term in sp.Add.make_args(sp.expand_mul(u))]
        E = sp.Add(*(term for term, c, n in terms if c.is_number and n.is_Rational and n > 0))
        rest = self.near(sp.exp(_Z), self(sp.expand_mul(u) - E if E != 0 else u))
        return self.multiply(_Value(sp.S.Zero, _ONE, _Scale(E=E)), rest) if E != 0 else rest

    def __call__(self, e: sp.Expr) -> _Value:
        if e not in self.known:
            self.known[e] = self.compute(e)
        return self.known[e]

    def compute(self, e: sp.Expr) -> _Value:
        if not e.has(_Y):
            return _Value(e)
        if e.is_Add or e.is_Mul:
            return reduce(self.add if e.is_Add else self.multiply, map(self, e.args))
        if e.is_Pow and e.exp.has(_Y):
            return self.near(sp.exp(_Z), self.multiply(self(e.exp), self.log(self(e.base))))
        if e.is_Pow:
            return self.power(self(e.base), e.exp)
        if isinstance(e, sp.exp | sp.log):
            return self.exp(e.args[0]) if isinstance(e, sp.exp) else self.log(self(e.args[0]))
        if len(varying := [arg for arg in e.args if arg.has(_Y)]) != 1:
            raise Stuck("a function of several varying arguments")
        return self.near(e.func(*(_Z if arg.has(_Y) else arg for arg in e.args)), self(varying[0]))


def negative_stretch(f: sp.Expr, x: sp.Symbol, end: sp.Expr, inward: int) -> sp.Expr | None:
    """A point such that an analytic function of x alone is at most 0 between it and an end, if one is found."""
    place = -inward * _Y if end in INFINITE else end + inward / _Y
    shifted = f.xreplace({x: place})
    for bits in (2, 4, 6, 8, 12, 16, 24, 40, 64):
        tail = _Tail(2**bits)
        try:
            value = tail(shifted)
            box = tail.flat(value).box
        except Stuck:
            continue
        if raw.mpf_sign(box[1]) <= 0 or raw.mpf_sign(tail.range(value)[1]) <= 0:
            return place.xreplace({_Y: sp.Integer(2**bits)})
        if box_sign(box) > 0 and is_finite(box):
            break
    return None

"""Interval arithmetic in place of sympy's own numerics, in the worker.

sympy simplifies |x|, √(x²), max, floor and comparisons by rounding x to two digits, and may get the sign wrong: it
takes log(1 + 2⁻⁵⁰) for 0. That happens inside any constructor, so it cannot be avoided call by call. Here the
routines that it asks are replaced with ones that answer only what an enclosure proves.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sympy as sp
from mpmath import libmp as raw
from sympy.core.evalf import EvalfMixin, PrecisionExhausted
from sympy.functions.elementary import integers

from ..deadline import Stuck
from .intervals import Box, box_sign, enclose, is_finite, is_narrow

_atom_evalf = EvalfMixin.evalf


def _enclosures(e: sp.Basic, bits: int) -> Iterator[Box]:
    """Ever narrower boxes round a constant; none if it may have no real value."""
    with suppress(Stuck):
        for spare in (30, 400) if getattr(e, "is_number", False) else ():
            if is_finite(box := enclose(e, bits + spare)):
                yield box


def _evalf(e: sp.Basic, n: int | None = 15, subs: Any = None, *_: Any, **__: Any) -> sp.Basic:
    """A float whose digits are all proved, or else the expression itself."""
    if e.is_Atom:
        return _atom_evalf(e, n)
    bits = raw.dps_to_prec(n or 15)
    box = next((box for box in _enclosures(e, bits) if is_narrow(box, bits + 4)), None)
    return e if box is None else sp.Float._new(box[0], bits)


def _has_sign(e: sp.Expr, positive: bool) -> bool | None:
    side = next(filter(None, map(box_sign, _enclosures(e, 30))), None)
    return None if side is None else (side > 0) == positive


def _integer_part(e: sp.Expr, direction: int, *_: Any, **__: Any) -> tuple[int, int]:
    rounded = raw.mpf_floor if direction < 0 else raw.mpf_ceil
    for lo, hi in _enclosures(e, 64):
        if rounded(lo) == rounded(hi):
            return raw.to_int(rounded(lo)), 0
    raise PrecisionExhausted


def replace_numerics() -> None:
    """Change sympy for the whole process, so only the worker calls it."""
    EvalfMixin.evalf = EvalfMixin.n = _evalf
    sp.Expr._eval_is_extended_positive_negative = _has_sign
    integers.get_integer_part = _integer_part

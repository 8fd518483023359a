"""The sign of an expression throughout a region. Every proof in the package comes down to this."""

from __future__ import annotations

import math

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.algebra import factors
from ..arithmetic.intervals import Box, attempt, box_sign, greatest
from ..arithmetic.printing import show
from ..arithmetic.special import LogGamma, NormalBessel
from ..deadline import Stuck
from . import constants, smooth, zeros
from .regions import Region, Split


def _evident(e: sp.Expr, region: Region) -> int:
    """The sign of a resolved expression if its form shows it, else 0."""
    if e in region.signs:
        return region.signs[e]
    if e.is_number:
        return box_sign(attempt(e, 64))
    if e.is_Symbol:
        return int(bool(e.is_positive))
    if e.is_Mul:
        return math.prod(_evident(part, region) for part in e.args)
    if e.is_Add:
        found = {_evident(part, region) for part in e.args}
        return found.pop() if len(found) == 1 else 0
    if e.is_Pow and e.exp.is_Integer:
        return int(_evident(e.base, region) ** (int(e.exp) % 2 or 2))
    if isinstance(e, LogGamma) and e.args[0] >= 2:
        return int((-1) ** e.args[0])
    return int(e.is_Pow or isinstance(e, sp.exp))


def boxes_of(region: Region) -> dict[sp.Expr, Box]:
    """A box round the range of each symbol."""
    boxes: dict[sp.Expr, Box] = {}
    for symbol, ends in region.bounds.items():
        lo, hi = (attempt(end, 64, boxes, closure=True) for end in ends)
        boxes[symbol] = greatest(lo[0], raw.fzero) if symbol.is_positive else lo[0], hi[1]
    return boxes


def enclosure(e: sp.Expr, region: Region) -> Box:
    """A box that holds every value of `e` in the region, from one evaluation in interval arithmetic."""
    return attempt(e, 64, boxes_of(region), closure=True)


def compare(a: sp.Expr, b: sp.Expr, region: Region) -> int:
    """The sign of a − b, where either may be infinite."""
    if a == b:
        return 0
    if a is sp.oo or b is -sp.oo:
        return 1
    if b is sp.oo or a is -sp.oo:
        return -1
    return sign(a - b, region)


def _symbol_sign(x: sp.Symbol, region: Region) -> int:
    lo, hi = region.bounds[x]
    if x.is_positive or compare(lo, sp.S.Zero, region) >= 0:
        return 1
    if compare(hi, sp.S.Zero, region) <= 0:
        return -1
    raise Split(x, (lo, hi), [sp.S.Zero], x, [-1, 1])


def factor_sign(f: sp.Expr, region: Region) -> int:
    """The sign of one of the factors that `algebra.factors` returns, without factoring it again."""
    if f.is_number or not (f.is_Add or isinstance(f, sp.sin | sp.cos | NormalBessel | LogGamma)):
        return sign(f, region)
    if f not in region.signs:
        found = _evident(f, region)
        if not found and (found := box_sign(enclosure(f, region))) and sp.count_ops(f) > 3:
            side = ">" if found > 0 else "<"
            region.note(f"${{}} {side} 0$ for {{}}, by interval arithmetic.", f, region.span(region.last(f)))
        region.signs[f] = found or zeros.sign_between_zeros(f, region)
    return region.signs[f]


def _resolved_sign(e: sp.Expr, region: Region) -> int:
    if e.is_number:
        return constants.constant_sign(e)
    if e.is_Symbol:
        return _symbol_sign(e, region)
    if found := _evident(e, region):
        return found
    if e.is_Mul:
        return math.prod(sign(part, region) for part in e.args)
    if e.is_Pow:
        return int(sign(e.base, region) ** (int(e.exp) % 2 or 2))
    if isinstance(e, sp.log):
        return sign(e.args[0] - 1, region)
    if isinstance(e, sp.atan | sp.erf | sp.LambertW):
        return sign(e.args[0], region)
    content, parts = factors(e)
    result = int(sp.sign(content))
    # Constants go first: if one is zero, the other factors do not matter.
    for f, m in sorted(parts, key=lambda part: not part[0].is_number):
        if result:
            side = factor_sign(f, region)
            if side == 0 and m < 0:
                raise Stuck(f"the denominator {show(f)} vanishes")
            result *= side ** (m % 2 or 2)
    return result


def sign(e: sp.Expr, region: Region) -> int:
    """+1, 0 or −1 if `e` has that sign at every point of the region.

    Raises
    ------
    Split
        If the sign varies, with the points where it does.
    Stuck
        If neither can be proved.
    """
    if e.is_Rational:
        return int((e.p > 0) - (e.p < 0))
    if e not in region.signs:
        region.signs[e] = _resolved_sign(e if e.is_number else smooth.resolve(e, region), region)
    return region.signs[e]

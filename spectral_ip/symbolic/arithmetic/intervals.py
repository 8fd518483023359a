"""Interval arithmetic on sympy expressions, rounded outwards.

A box is a pair of mpmath's raw floats. Their exponents are unbounded, so nothing overflows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp
from mpmath import libmp as raw

from ..deadline import Stuck, Undefined
from .special import LogGamma, NormalBessel
from .substitution import Provided

Box = tuple[Any, Any]
DOWN, UP = raw.round_floor, raw.round_ceiling
EVERYTHING: Box = (raw.fninf, raw.finf)
_ONE: Box = (raw.fone, raw.fone)
_HUGE = raw.from_man_exp(1, 200)
_ARGUMENT = sp.Dummy("x", positive=True)


def box_sign(box: Box) -> int:
    """+1 or −1 if the box lies on one side of zero, else 0."""
    return 1 if raw.mpf_sign(box[0]) > 0 else -1 if raw.mpf_sign(box[1]) < 0 else 0


def exact(x: Any) -> sp.Expr:
    """The rational number that a raw float is."""
    if abs(x[2]) > 2**18:
        # Python could not be interrupted while it built such a fraction.
        raise Stuck("a number is too large or too small to be written as a fraction")
    return sp.Rational(*raw.to_rational(x))


def is_finite(box: Box) -> bool:
    """Whether both ends are numbers."""
    return not {raw.fninf, raw.finf} & set(box)


def is_narrow(box: Box, bits: int) -> bool:
    """Whether the width is at most 2⁻ᵇⁱᵗˢ of the size."""
    if box[0] == box[1]:
        return True
    width = raw.mpf_shift(raw.mpf_sub(box[1], box[0], 30, UP), bits)
    return is_finite(box) and bool(raw.mpf_le(width, raw.mpf_abs(box[0])))


def least(a: Any, b: Any) -> Any:
    """The smaller of two raw floats."""
    return a if raw.mpf_le(a, b) else b


def greatest(a: Any, b: Any) -> Any:
    """The larger of two raw floats."""
    return b if raw.mpf_le(a, b) else a


def padded(box: Box, prec: int) -> Box:
    """The box, widened by one unit in the last of `prec` bits."""
    # mpmath's transcendental functions are accurate but not correctly rounded, so they are
    # computed with 20 more bits and then widened by a whole unit of the working precision.
    slack = raw.from_man_exp(1, -prec)
    result: Box = raw.mpi_mul(box, (raw.mpf_sub(raw.fone, slack), raw.mpf_add(raw.fone, slack)), prec)
    return result


def _increasing(function: Callable[[Any, int], Any], box: Box, prec: int) -> Box:
    lo, hi = raw.mpi_pos(box, prec)
    low = function(lo, prec + 20)
    return padded((low, low if lo == hi else function(hi, prec + 20)), prec)


def _exp(box: Box, prec: int) -> Box:
    floor = raw.mpf_neg(_HUGE)
    lo, hi = _increasing(
        raw.mpf_exp, (least(greatest(box[0], floor), _HUGE), greatest(least(box[1], _HUGE), floor)), prec
    )
    return raw.fzero if raw.mpf_lt(box[0], floor) else lo, raw.finf if raw.mpf_gt(box[1], _HUGE) else hi


def _lambert(box: Box, branch: int, prec: int) -> Box:
    """Bracket W by evaluating w·eʷ, which is monotone on each side of −1, round mpmath's estimate."""
    ends: list[Any] = []
    for z in box:
        if z == raw.finf and branch == 0:
            ends.append(z)
            continue
        with mpmath.workprec(prec + 20):
            w = mpmath.lambertw(mpmath.mp.make_mpf(z), branch)
        if not (isinstance(w, mpmath.mpf) and mpmath.isfinite(w)):
            raise Undefined("LambertW is not real here")
        around = padded((w._mpf_, w._mpf_), prec)
        misses = [box_sign(raw.mpi_sub(raw.mpi_mul((v, v), _exp((v, v), 2 * prec)), (z, z), prec)) for v in around]
        side = box_sign(raw.mpi_add(around, _ONE, prec))
        if z != raw.fzero and (misses[0] * misses[1] != -1 or side != (1 if branch == 0 else -1)):
            raise Undefined("LambertW is too close to its branch point")
        ends += around
    return reduce(least, ends), reduce(greatest, ends)


def _around(value: mpmath.mpf, floor: Any, prec: int) -> Box:
    """A box round one of mpmath's special functions, whose error near a zero is relative to `floor`."""
    slack = raw.mpf_shift(floor, -prec)
    return raw.mpi_add(padded((value._mpf_,) * 2, prec), (raw.mpf_neg(slack), slack), prec)  # type: ignore[no-any-return]


def _log_gamma(n: int, box: Box, prec: int) -> Box:
    """log Γ falls and then rises, with its minimum between 1.46 and 1.47. Each derivative is monotone."""

    def at(x: Any) -> Box:
        if x == raw.fzero:
            return (raw.fninf if n % 2 else raw.finf,) * 2
        if x == raw.finf:
            return (raw.finf if n < 2 else raw.fzero,) * 2
        with mpmath.workprec(prec + 20):
            y = mpmath.mp.make_mpf(x)
            value = mpmath.psi(n - 1, y) if n else mpmath.loggamma(y)
        return _around(value, raw.fone if n < 2 else raw.fzero, prec)

    if any(abs(x[2] + x[3]) > 2000 for x in box if x not in (raw.fzero, raw.finf)):
        return EVERYTHING
    ends = [at(x) for x in dict.fromkeys(raw.mpi_pos(box, prec))]
    lo, hi = least(ends[0][0], ends[-1][0]), greatest(ends[0][1], ends[-1][1])
    if n == 0 and raw.mpf_lt(box[0], raw.from_float(1.47)) and raw.mpf_gt(box[1], raw.from_float(1.46)):
        # The function is convex, so it is above its tangent at either end.
        width = raw.mpi_sub(box, box, prec)
        tangent = raw.mpi_add((lo, lo), raw.mpi_mul(_log_gamma(1, box, prec), width, prec), prec)[0]
        lo = raw.from_float(-0.1215) if tangent == raw.fnan else greatest(tangent, raw.from_float(-0.1215))
    return lo, hi


def _bessel_size(nu: sp.Expr, x: Any) -> Any:
    """A bound on |Λ_ν| from x onwards, by Landau's |J_ν(x)| ≤ 0.7858·x^(−1/3) for ν ≥ 0."""
    if nu < 0 or raw.mpf_le(x, raw.fone):
        return raw.fone
    bound = _bessel_factor(nu) * _ARGUMENT ** (-nu - sp.Rational(1, 3))
    return least(enclose(bound, 40, {_ARGUMENT: (x, x)})[1], raw.fone)


@lru_cache(maxsize=256)
def _bessel_factor(nu: sp.Expr) -> sp.Expr:
    factor = sp.Mul(sp.exp(LogGamma(0, nu + 1) + nu * sp.log(2), evaluate=False), sp.Rational("0.7858"), evaluate=False)
    return exact(enclose(factor, 40)[1])


@lru_cache(maxsize=8192)
def _bessel(nu: sp.Expr, box: Box, prec: int) -> Box:
    """Λ_ν at the centre of the box, widened by a bound on Λ_ν′ = −x·Λ_(ν+1)/(2ν + 2)."""
    near, far = raw.mpi_abs(box, prec)
    size = _bessel_size(nu, near)
    if raw.mpf_gt(far, raw.from_man_exp(1, 60)):
        return raw.mpf_neg(size), size
    centre = raw.mpf_shift(raw.mpf_add(near, far, prec), -1)
    try:
        with mpmath.workprec(prec + 20):
            square = mpmath.mp.make_mpf(raw.mpf_neg(raw.mpf_shift(raw.mpf_mul(centre, centre), -2)))
            value = _around(mpmath.re(mpmath.hyp0f1((nu.p + nu.q, nu.q), square)), size, prec)
    except (ValueError, raw.NoConvergence):
        return raw.mpf_neg(size), size
    if near != far or near != centre:
        slope = raw.mpf_mul(raw.mpf_mul(far, _bessel_size(nu + 1, near)), enclose(1 / (2 * nu + 2), 40)[1], 40, UP)
        change = raw.mpi_mul((raw.mpf_neg(slope), slope), raw.mpi_sub((near, far), (centre, centre), prec), prec)
        value = raw.mpi_add(value, change, prec)
    return greatest(value[0], raw.mpf_neg(size)), least(value[1], size)


def holds(condition: Any, signs: Callable[[sp.Expr], set[int]]) -> bool | None:
    """The truth of a condition, given the signs that an expression can have; None if it varies."""
    if condition in (sp.true, sp.false):
        return bool(condition)
    if condition.is_Relational:
        allowed = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}[condition.rel_op]
        possible = signs(condition.lhs - condition.rhs)
        return True if possible <= allowed else None if possible & allowed else False
    if isinstance(condition, sp.And | sp.Or):
        decisive = isinstance(condition, sp.Or)
        parts = [holds(part, signs) for part in condition.args]
        return decisive if decisive in parts else None if None in parts else not decisive
    raise Stuck(f"the condition {condition} is not supported")


class _Evaluation:
    def __init__(self, boxes: Mapping[sp.Expr, Box], prec: int, closure: bool) -> None:
        self.known: dict[sp.Expr, Box] = dict(boxes)
        self.prec, self.closure = prec, closure

    def __call__(self, e: sp.Expr) -> Box:
        if e not in self.known:
            box = self.compute(e)
            self.known[e] = EVERYTHING if raw.fnan in box else box
        return self.known[e]

    def signs(self, e: sp.Expr) -> set[int]:
        lo, hi = self(e)
        return set(range(raw.mpf_sign(lo), raw.mpf_sign(hi) + 1))

    def log(self, box: Box) -> Box:
        if raw.mpf_sign(box[0]) < (0 if self.closure else 1) or box[1] == raw.fzero:
            raise Undefined("a root or logarithm of a number that may not be positive")
        return _increasing(raw.mpf_log, box, self.prec)

    def power(self, base: Box, exponent: sp.Expr) -> Any:
        # Repeated squaring is slower than a logarithm once the exponent is very long.
        if exponent.is_Integer and (exponent.p.bit_length() < 100 or box_sign(base) <= 0):
            if exponent < 0 and not box_sign(base) and not self.closure:
                raise Undefined("a division by a number that may be zero")
            whole = raw.mpi_pow_int(base, abs(int(exponent)), self.prec)
            return raw.mpi_div(_ONE, whole, self.prec) if exponent < 0 else whole
        if base[0] == raw.fzero and box_sign(self(exponent)) > 0:
            return base if base[1] == raw.fzero else (raw.fzero, self.power((base[1], base[1]), exponent)[1])
        if exponent == sp.S.Half and box_sign(base) > 0:
            return raw.mpi_sqrt(base, self.prec)
        return _exp(raw.mpi_mul(self.log(base), self(exponent), self.prec), self.prec)

    def piecewise(self, e: sp.Expr) -> Box:
        boxes = []
        for value, condition in e.args:
            truth = holds(condition, self.signs)
            if truth is not False:
                boxes.append(self(value))
            if truth:
                return reduce(least, (b[0] for b in boxes)), reduce(greatest, (b[1] for b in boxes))
        raise Undefined("no branch of a piecewise definition is certain to apply")

    def compute(self, e: sp.Expr) -> Any:
        prec = self.prec
        if e.is_Rational:
            return raw.from_rational(e.p, e.q, prec, DOWN), raw.from_rational(e.p, e.q, prec, UP)
        if e.is_Add or e.is_Mul:
            combine = raw.mpi_add if e.is_Add else raw.mpi_mul
            return reduce(lambda a, b: combine(a, b, prec), map(self, e.args))
        if e.is_Pow:
            return self.power(self(e.base), e.exp)
        if e.is_NumberSymbol:
            return padded((e._as_mpf_val(prec + 20),) * 2, prec)
        if isinstance(e, sp.UnevaluatedExpr | Provided):
            value, *_ = map(self, e.args)
            return value
        if hasattr(e, "enclosure"):
            return e.enclosure(prec)
        if isinstance(e, sp.Piecewise):
            return self.piecewise(e)
        if isinstance(e, sp.Max | sp.Min):
            pick = greatest if isinstance(e, sp.Max) else least
            return tuple(reduce(pick, ends) for ends in zip(*map(self, e.args), strict=True))
        if isinstance(e, LogGamma | NormalBessel):
            return self.special(e, e.args[0], self(e.args[1]))
        if isinstance(e, sp.Function) and isinstance(e.args[0], sp.Expr):
            return self.function(e, self(e.args[0]))
        raise Stuck(f"{e} is not supported")

    def special(self, e: sp.Expr, order: sp.Expr, box: Box) -> Box:
        if isinstance(e, LogGamma):
            if raw.mpf_sign(box[0]) < (0 if self.closure else 1):
                raise Undefined("the gamma function of a number that may not be positive")
            return _log_gamma(int(order), box, self.prec)
        lo, hi = self(order)
        if not order.is_Rational and lo == hi and abs(lo[2]) < 200:
            order = exact(lo)
        return _bessel(order, box, self.prec) if order.is_Rational and order < 1000 else (raw.fnone, raw.fone)

    def function(self, e: sp.Expr, box: Box) -> Any:
        prec = self.prec
        if isinstance(e, sp.exp):
            return _exp(box, prec)
        if isinstance(e, sp.log) and len(e.args) == 1:
            return self.log(box)
        if isinstance(e, sp.Abs):
            return raw.mpi_abs(box, prec)
        if isinstance(e, sp.floor):
            return raw.mpf_floor(box[0]), raw.mpf_floor(box[1])
        if isinstance(e, sp.cos | sp.sin):
            if raw.mpf_gt(raw.mpi_abs(box)[1], _HUGE):
                return raw.fnone, raw.fone
            lo, hi = padded(raw.mpi_cos_sin(raw.mpi_pos(box, prec), prec + 20)[isinstance(e, sp.sin)], prec)
            return greatest(lo, raw.fnone), least(hi, raw.fone)
        if isinstance(e, sp.atan | sp.erf):
            return _increasing(raw.mpf_atan if isinstance(e, sp.atan) else raw.mpf_erf, box, prec)
        if isinstance(e, sp.LambertW) and e.args[1:] in ((), (-1,)):
            return _lambert(box, -len(e.args[1:]), prec)
        raise Stuck(f"the function {e.func} is not supported")


def enclose(e: sp.Expr, prec: int, boxes: Mapping[sp.Expr, Box] | None = None, closure: bool = False) -> Box:
    """A box that holds every value of `e` while its symbols range over `boxes`.

    It raises `Undefined` unless `e` is certain to have a real value throughout. With `closure`,
    poles and log 0 are let through, and the box holds the values at all other points.
    """
    if e.is_infinite if e.is_Atom else False:
        if e is sp.zoo:
            raise Undefined("a division by zero")
        return (raw.finf, raw.finf) if e is sp.oo else (raw.fninf, raw.fninf)
    return _Evaluation(boxes or {}, prec, closure)(e)


def attempt(e: sp.Expr, prec: int, boxes: Mapping[sp.Expr, Box] | None = None, closure: bool = False) -> Box:
    """As `enclose`, but the whole real line where `e` may be undefined."""
    try:
        return enclose(e, prec, boxes, closure)
    except Undefined:
        return EVERYTHING


def attempt_each(parts: Sequence[sp.Expr], prec: int, boxes: Mapping[sp.Expr, Box]) -> list[Box]:
    """As `attempt`, for several expressions, whose shared parts are evaluated once."""
    try:
        return list(map(_Evaluation(boxes, prec, closure=False), parts))
    except Undefined:
        return [EVERYTHING] * len(parts)


def tight(e: sp.Expr, bits: int) -> Box:
    """Enclose a constant to `bits` significant bits, raising the precision to outrun cancellation."""
    for factor in (1, 2, 4, 16, 64):
        box = attempt(e, factor * (bits + 30))
        if is_narrow(box, bits):
            break
    return box


def middle(lo: Any, hi: Any) -> Any:
    """A short raw float strictly between two others, geometric across many orders of magnitude."""
    if raw.mpf_sign(lo) < 0:
        return raw.fzero if raw.mpf_sign(hi) > 0 else raw.mpf_neg(middle(raw.mpf_neg(hi), raw.mpf_neg(lo)))
    top, bottom = hi[2] + hi[3], lo[2] + lo[3]
    if hi == raw.finf:
        return raw.from_man_exp(1, max(0, bottom + bottom // 2))
    if lo == raw.fzero:
        return raw.from_man_exp(1, min(0, top - 2 + top // 2))
    if top - bottom > 3:
        return raw.from_man_exp(1, (top + bottom) // 2)
    return raw.mpf_shift(raw.mpf_add(lo, hi), -1)


def spread(lo: Any, hi: Any) -> list[Any]:
    """Fifteen raw floats strictly between two others, or none if those are not in ascending order."""
    points = [lo, hi]
    for _ in range(4 * raw.mpf_lt(lo, hi)):
        points = [x for a, b in pairwise(points) for x in (a, middle(a, b))] + points[-1:]
    return points[1:-1]

"""The bias under a source condition x = φ(A*A)w, from the filter's constants for powers of s.

The argument is that of Mathé and Pereverzev, *Geometry of linear ill-posed problems in variable Hilbert scales*
(Inverse Problems 19, 2003): below λ use that φ increases, and above λ that φ(s)/s^q all but decreases.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from ..arithmetic.printing import phrase, say
from ..deadline import Stuck
from ..prover import ask, supremum
from ..results import Supremum
from ..suprema.asymptotics import leading_term, turning_point
from .rates import DELTA, RHO, Rate, rounded

_LAM, _R = sp.Symbol("lam", positive=True), sp.Abs(sp.Symbol("r"))


class PowerLaw(NamedTuple):
    """s^q·|r| ≤ gamma·λ^q, where `lam` gives λ as a power of the filter's parameter."""

    q: sp.Expr
    gamma: sp.Expr
    lam: sp.Expr


class Cover(NamedTuple):
    """A proof that sup φ·|r| ≤ bound = constant·index(λ). `index` is φ or, where the filter saturates, a power of s."""

    bound: sp.Expr
    constant: sp.Expr
    index: sp.Expr
    lam: sp.Expr
    saturated: bool
    steps: tuple[str, ...]


@dataclass(frozen=True)
class IndexFunction:
    """φ(s) on 0 < s ≤ `top`. Its methods raise `Stuck` where a proof fails."""

    phi: sp.Expr
    s: sp.Symbol
    top: sp.Expr
    timeout: float

    @classmethod
    def checked(cls, phi: sp.Expr, s: sp.Symbol, top: sp.Expr | None, timeout: float) -> IndexFunction:
        """φ, proved to rise from 0 and to stay finite. Without `top`, that is up to 1 or else up to 1/e."""
        if others := phi.free_symbols - {s}:
            raise ValueError(f"an index function depends on s alone; give {others.pop()} a value")
        fault = ""
        for end in (sp.S.One, sp.exp(-1)) if top is None else (top,):
            own = cls(phi, s, end, timeout)
            try:
                if not (fault := own._fault()):
                    return own
            except (Stuck, ValueError) as obstacle:
                fault = f"is not known to increase: {obstacle}"
        raise ValueError(
            f"φ = {phi} is no index function for 0 < s ≤ {end}: it {fault}. `norm` sets the range s ≤ norm²"
        )

    def _fault(self) -> str:
        if self._decreases_until(-self.phi) != self.top:
            return "does not increase throughout"
        if not self._supremum(self.phi).is_finite:
            return "is unbounded"
        return "" if self._supremum(-self.phi) == 0 else "does not tend to 0 with s"

    def _decreases_until(self, f: sp.Expr) -> sp.Expr:
        return ask(turning_point, f, self.s, sp.Interval.Lopen(0, self.top), {}, self.timeout)

    def _supremum(self, f: sp.Expr, start: sp.Expr = sp.S.Zero) -> sp.Expr:
        found: Supremum = supremum(f, self.s, sp.Interval(start, self.top, start == 0), timeout=self.timeout)
        if found.value is None:
            raise Stuck(found.reason)
        return found.value

    def _cover(self, height: sp.Expr, law: PowerLaw) -> Cover:
        """The bound that follows from |r| ≤ height and one power law."""
        (q, gamma, lam), s = law, self.s
        meaning = "" if lam == _LAM else phrase(", with ${} = {}$", _LAM, lam)
        template = "By the filter's constants, ${} <= {}$ and ${} <= {}${}."
        known = say(template, _R, rounded(height), s**q * _R, rounded(gamma) * _LAM**q, meaning)
        ratio = self.phi / s**q
        if (turn := self._decreases_until(ratio)) == 0:
            if not (size := self._supremum(ratio)).is_finite:
                raise Stuck(f"{ratio} neither decreases near 0 nor is bounded")
            bound = size * gamma * lam**q
            step = say("The supremum of {} is {}, so the bias is at most {}.", ratio, size, rounded(bound))
            return Cover(bound, size * gamma, s**q, lam, True, (known, step))
        excess, shape = sp.S.One, say("{} decreases throughout.", ratio)
        if turn != self.top:
            high, low = self._supremum(ratio, turn), -self._supremum(-ratio, turn)
            template = "{} decreases up to ${} = {}$, and then stays between {} and {}."
            excess, shape = high / low, say(template, ratio, s, turn, rounded(low), rounded(high))
        at_lam, constant = self.phi.xreplace({s: _LAM}), sp.Max(height, excess * gamma)
        template = "So for ${} >= {}$, ${} <= {}$. For smaller {}, ${} <= {}$, since it increases."
        split = say(template, s, _LAM, self.phi, rounded(excess) * at_lam * (s / _LAM) ** q, s, self.phi, at_lam)
        # φ is known only up to the top of its range. A number of iterations never takes λ beyond that.
        base, order = (lam / self.top).as_base_exp()
        in_range = base.is_Symbol and base.is_integer and order.is_negative
        bound = constant * self.phi.xreplace({s: lam if in_range else sp.Min(lam, self.top)})
        last = say("So the bias is at most {}.", rounded(bound))
        return Cover(bound, constant, self.phi, lam, False, (known, shape, split, last))

    def best_cover(self, height: sp.Expr, laws: Iterable[PowerLaw]) -> Cover:
        """The cover by φ with the least constant or, if there is none, that by the highest power. q must ascend."""
        covers = []
        for law in laws:
            covers.append(cover := self._cover(height, law))
            if not cover.saturated and cover.constant == height:
                break
        unsaturated = [cover for cover in covers if not cover.saturated]
        return min(unsaturated, key=lambda cover: cover.constant.evalf(8), default=covers[-1])

    def rate(self, cover: Cover, noise: tuple[sp.Expr, sp.Expr], x: sp.Symbol, unit_norm: bool) -> Rate:
        """Add the noise c·δ·xⁿ, given as (c, n), to a bound on the bias, and choose the filter's parameter x."""
        (c, n), (unit, order) = noise, cover.lam.as_coeff_exponent(x)
        if not (n * order).is_negative:
            raise Stuck("the bias and the noise do not pull in opposite directions")
        bound = RHO * cover.bound + c * DELTA * x**n
        lam, exponent = self._choice(cover.index, cover.constant, c / unit ** (n / order), -n / order)
        best = sp.Mul(*(base ** (e / order) for base, e in (f.as_base_exp() for f in sp.Mul.make_args(lam / unit))))
        best = sp.ceiling(best, evaluate=False) if x.is_integer else best
        template = "The noise adds at most {}, so the error is at most {}."
        steps = (*cover.steps, say(template, rounded(c * DELTA * x**n), rounded(bound)))
        error = bound.xreplace({x: best})
        return Rate(self.phi, bound, best, error, exponent, cover.saturated, unit_norm, steps, sp.sqrt(self.top))

    def _choice(self, index: sp.Expr, bias: sp.Expr, noise: sp.Expr, power: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """A λ that makes ρ·bias·index(λ) + δ·noise/λ^power least as δ → 0, and the power of δ in that sum.

        Any λ gives a valid bound, so the choice needs no proof.
        """
        x = sp.Symbol("x", positive=True)
        slope = (self.s * sp.diff(index, self.s)).xreplace({self.s: 1 / x})
        with suppress(Stuck):
            c, n, logs = ask(leading_term, slope, x, sp.Interval(1 / self.top, sp.oo), {}, self.timeout)
            level, order = power * noise * DELTA / (c * bias * RHO), power - n
            lam = level ** (1 / order) * (sp.log(sp.E + 1 / level) / order) ** (-logs / order)
            return lam, -n / order
        # φ varies more slowly than any power of a logarithm, and the noise term is then negligible.
        return (DELTA / RHO) ** (1 / (2 * power)), sp.S.Zero

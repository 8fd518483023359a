"""Deciding a claim. A refutation stands only once its witness has been checked on the function as given."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import sympy as sp
from mpmath import libmp as raw

from ..arithmetic.intervals import attempt, box_sign, exact, spread, tight
from ..arithmetic.printing import Phrase, assigned, phrase, say
from ..arithmetic.substitution import INFINITE, build, difference, put
from ..deadline import Late, NotReal, Stuck, Undefined, remaining, within
from ..results import Enclosure, Verdict, Witness
from ..signs.crossings import SIGN_WORDS
from ..signs.regions import Region, cells, steps_of
from ..signs.signs import compare, sign
from ..signs.smooth import extended, value_at
from ..statement import Kind
from .branch_and_bound import Search
from .counterexamples import counterexample, excess
from .maxima import Peak, peak_in
from .objective import Objective, Point
from .reductions.opening import opening
from .reductions.planner import prove
from .scaling import scaled
from .sharpness import reached
from .supremum import bits_for, enclosure_of, method, renamed, times, value_of

_BITS = bits_for(30)


def _digits(e: sp.Expr, other: sp.Expr) -> object:
    """Enough digits of one constant to tell it from another."""
    for bits in (36, 80, 160, 320):
        mine, theirs = (raw.to_str(tight(x, bits + 20)[0], raw.prec_to_dps(bits)) for x in (e, other))
        if mine != theirs:
            return str(mine)
    return e


class _Decision:
    """One claim, and the methods that may decide it. Each returns a verdict or raises `Stuck`.

    Attributes
    ----------
    original
        The claim on which a counterexample must hold.
    strict, objective
        The claim with a constant right side. In `objective`, poles that the two sides share have cancelled. That can
        only add points, so its proof is a proof of the claim, and it needs no search for those poles.
    """

    def __init__(self, objective: Objective, kind: Kind) -> None:
        self.enclosure, self.exact = Enclosure(), False
        self.steps: list[str] = []
        self.is_identity = kind == "identity"
        self.kind, self.original, self.strict, self.objective = kind, objective, objective, objective
        if kind != "identity" and not objective.claimed.has(objective.t):
            return
        gaps = [difference(objective.f, objective.claimed), objective.f - objective.claimed]
        if kind == "identity":
            gaps = [build(sp.Abs, gap) for gap in gaps]
            self.steps.append("The function studied is the absolute difference of the two sides.")
        else:
            self.steps.append(
                say("The bound varies with {}, so the function less the bound is compared with 0.", objective.t)
            )
        self.strict, self.objective = (replace(objective, f=gap, claimed=sp.S.Zero) for gap in gaps)
        self.kind, self.original = "bound", self.strict if kind == "identity" else objective

    def proved(self, steps: list[str]) -> Verdict:
        return Verdict("proved", steps=(*self.steps, *steps))

    def refuted(
        self,
        values: Point,
        point: sp.Expr | None,
        value: sp.Expr,
        claimed: sp.Expr,
        steps: list[str],
        text: Phrase,
    ) -> Verdict:
        if not self.objective.admits(values):
            raise Stuck("the claim fails for a value that a parameter is declared not to have")
        last = say("With {}, {}.", assigned(values), text) if values else say("The claim fails: {}.", text)
        witness = Witness({self.objective.names[p]: v for p, v in values.items()}, point, value, claimed)
        return Verdict("refuted", steps=(*self.steps, *steps, last), witness=witness)

    def exceeded_near(self, target: sp.Expr, values: Point, steps: list[str]) -> Verdict:
        """Find a point near the target at which the function is above the claim."""
        objective, region = self.original.at(values), Region()
        t = objective.t
        for point in objective.approach(target):
            with suppress(Stuck):
                if not objective.contains(point, region):
                    continue
                value, claimed = value_at(objective.f, t, point, region), objective.claimed
                claimed = value_at(claimed, t, point, region) if claimed.has(t) else extended(claimed, region)
                if compare(value, claimed, region) <= 0:
                    continue
                template = "at ${} = {}$ the function is {}, which is above {}"
                text = phrase(template, t, point, _digits(value, claimed), _digits(claimed, value))
                return self.refuted(values, point, value, claimed, steps, text)
        raise Stuck("the claim appears false, but no point was found that shows it")

    def by_supremum(self, objective: Objective, values: Point) -> Verdict:
        """Find the supremum exactly in each case of the parameters, and compare."""

        def judge(region: Region) -> tuple[Peak, int]:
            peak = peak_in(objective, region)
            claimed = extended(put(objective.claimed, region.fixed), region)
            order = compare(peak.value, claimed, region)
            how = ("equals", "is above", "is below")[order]
            means = (
                "their difference reduces to 0 in exact algebra"
                if order == 0
                else "the sign of their difference is proved"
            )
            region.note("That {} {}: {}.", how, claimed, means)
            return peak, order

        found = objective.cases(judge)
        if not values and not self.exact:
            with suppress(Stuck), within(remaining() / 3, "the enclosure"):
                self.enclosure = enclosure_of(value_of([(r, peak) for r, (peak, _) in found], objective), _BITS)
                self.exact = True
        failures = [
            (region, peak, order)
            for region, (peak, order) in found
            if order > 0 or (order < 0 and self.kind != "bound") or (self.kind == "max" and not peak.attained)
        ]
        if not failures:
            return self.proved(steps_of(found))
        obstacle = Stuck("it is not known whether the supremum is attained")
        for region, peak, order in sorted(failures, key=lambda failure: (-failure[2], len(failure[0].fixed))):
            if peak.value is -sp.oo:
                obstacle = Stuck(f"the domain is empty for {region}; leave that out with `where`")
                continue
            here = objective.sample(region)
            at, value, claimed = (put(e, here) for e in (peak.at, peak.value, objective.claimed))
            steps = steps_of([(region, peak)])
            steps = [say("Take {}.", region.described()), *steps] if len(found) > 1 else steps
            try:
                claimed = extended(claimed, Region())
                if order > 0:
                    return self.exceeded_near(at, values | here, steps)
                if order < 0 and compare(value, claimed, Region()) < 0:
                    text = phrase(
                        "the supremum is {}, which is below {}", _digits(value, claimed), _digits(claimed, value)
                    )
                    return self.refuted(values | here, at, value, claimed, steps, text)
                if order == 0 and peak.attained is False:
                    text = phrase("the supremum is only approached, as ${} -> {}$", objective.t, at)
                    return self.refuted(values | here, at, value, claimed, steps, text)
            except Stuck as error:
                obstacle = error
        raise obstacle

    def by_sign(self) -> Verdict:
        """Show that bound − f ≥ 0 directly, which needs no formula for the supremum."""
        objective = self.objective

        def judge(region: Region) -> sp.Expr | None:
            own = objective.at(region.fixed)
            m, _, own = scaled(replace(own, f=own.claimed - own.f))
            t = own.t
            if m != 1:
                region.note("Put ${} = {}$.", objective.t, m * t)
            if compare(own.lo, own.hi, region) >= 0:
                raise Stuck(f"the domain has no interior for {region}")
            pieces = cells(region.between(t, own.lo, own.hi), t, lambda cell: sign(own.f, cell))
            objective.landmarks.cuts += [m * cell.bounds[t][0] for cell, _ in pieces[1:]]
            for cell, side in pieces:
                if side < 0:
                    return m * next(end for end in (*cell.bounds[t], sp.S.Zero) if end not in (sp.oo, -sp.oo))
            ends = [end for end, closed in zip((own.lo, own.hi), own.closed, strict=True) if closed]
            for point in ends + [cell.bounds[t][0] for cell, _ in pieces[1:]]:
                with suppress(Undefined):
                    if sign(value_at(own.f, t, point, region), region) < 0:
                        return m * point
            region.note("So the bound less the function, a positive multiple of {}, is nowhere negative.", own.f)
            return None

        found = objective.cases(judge)
        for region, point in found:
            if point is not None:
                here = objective.sample(region)
                return self.exceeded_near(point.xreplace(here), here, [])
        return self.proved(steps_of(found))

    def by_exchange(self) -> Verdict:
        """As `by_sign`, but with the variable held fixed and the parameters varying, which may be far simpler."""
        objective, t = self.objective, self.objective.t
        if not (objective.lo.is_number and objective.hi.is_number):
            raise Stuck("the domain depends on the parameters")

        def judge(region: Region) -> int:
            try:
                side = sign(put(objective.claimed - objective.f, region.fixed), region)
            except Undefined as error:
                if isinstance(error, NotReal) or not any(v.has(t) or s == t for s, v in region.fixed.items()):
                    raise
                return 0
            region.note("The bound less the function is {}.", SIGN_WORDS[side])
            return side

        domain = sp.Interval(objective.lo, objective.hi, not objective.closed[0], not objective.closed[1])
        joint = replace(objective, ranges={t: domain, **objective.ranges})
        found = joint.cases(judge)
        for region, side in found:
            if side < 0:
                here = joint.sample(region)
                return self.exceeded_near(here.pop(t), here, [])
        return self.proved([say("Hold {} fixed and let the parameters vary.", t), *steps_of(found)])

    def by_search(self, objective: Objective, values: Point) -> Verdict:
        """Branch and bound. It proves inequalities and refutes, but cannot prove an equality."""
        m, factor, plain = scaled(objective)
        level = sp.powsimp(sp.expand_power_base(objective.claimed / factor))
        if sp.Tuple(plain.f, plain.lo, plain.hi, level).free_symbols - {plain.t}:
            raise Stuck("the parameters do not scale out, and trying values of them cannot prove a claim")
        search, claim = Search(plain, _BITS), tight(level, _BITS + 40)
        below = raw.mpf_le if self.kind == "bound" else raw.mpf_lt
        try:
            search.run(lambda box: bool(raw.mpf_gt(box[0], claim[1]) or below(box[1], claim[0])))
        finally:
            if not values and not self.exact:
                self.enclosure = times(factor, search.box, _BITS)
        here = objective.sample(objective.regions()[0])
        objective.landmarks.cuts += [] if search.best is None else [m * search.best]
        if search.best is not None and raw.mpf_gt(search.box[0], claim[1]):
            return self.exceeded_near((m * search.best).xreplace(here), values | here, [])
        change = phrase("Put ${} = {}$ and divide by {}.", objective.t, m * plain.t, factor)
        top = exact(search.box[1])
        template = "Interval arithmetic on {} pieces that cover what is left bounds {} by {}, which is at most {}."
        notes = [*[change] * ((m, factor) != (1, 1)), *search.notes]
        notes.append(phrase(template, search.pieces, plain.f, _digits(top, level), level))
        steps: list[str] = [say("{}", note) for note in notes]
        if self.kind == "bound":
            return self.proved(steps)
        value, claimed = (factor * top).xreplace(here), extended(put(objective.claimed, here), Region())
        return self.refuted(values | here, None, value, claimed, steps, phrase("the supremum is below {}", claimed))

    def by_points(self) -> Verdict:
        """Look for a counterexample on a coarse grid of the variable and the parameters, which costs little."""
        for values in islice(self.objective.samples(), 40):
            own = self.objective.at(values)
            gap = own.f - own.claimed
            for x in spread(attempt(own.lo, 64)[1], attempt(own.hi, 64)[0]):
                if box_sign(attempt(gap, 64, {own.t: (x, x)})) > 0:
                    return self.exceeded_near(exact(x), values, [])
        raise Stuck("no counterexample was found among the values of the parameters tried")

    def by_climbing(self) -> Verdict:
        """Look for a counterexample by maximising the excess numerically, in the variable and the parameters."""
        claim = self.original
        bounds = claim.regions()[0].between(claim.t, claim.lo, claim.hi).bounds
        integers = [p for p in claim.ranges if claim.names[p].is_integer]
        if claim.claimed.has(*INFINITE) or not (
            point := counterexample(excess(claim.f, claim.claimed), bounds, integers)
        ):
            raise Stuck("no counterexample was found among the values tried")
        return self.exceeded_near(point.pop(claim.t), point, [])

    def by_reductions(self) -> Verdict:
        """Reduce the inequality to simpler ones. A supremum is such a bound that is also reached."""
        sharp = [] if self.kind == "bound" else reached(self.original, self.kind == "max")
        try:
            first = opening(self.original)
        except NotReal as error:
            raise Stuck(f"a reduction is not real: {error}") from None
        return Verdict("proved", steps=(*self.steps[: self.is_identity], *sharp, *prove([first])))

    def by_samples(self) -> Verdict:
        """Look for a counterexample among values of the parameters."""
        for values in self.objective.samples():
            for attempt_with in (self.by_supremum, self.by_search):
                with suppress(Stuck), within(remaining() / 5, "a sample"):
                    if (found := attempt_with(self.objective.at(values), values)).verdict == "refuted":
                        return found
                    break
        raise Stuck("no counterexample was found among the values of the parameters tried")


def decide(objective: Objective, kind: Kind) -> Verdict:
    """Try each method in turn, within the present deadline."""
    claim, obstacles = _Decision(objective, kind), list[str]()
    analysis = "the exact analysis", partial(claim.by_supremum, claim.objective, {})
    search = "branch and bound", partial(claim.by_search, claim.objective, {})
    refutation = "the search for a counterexample"
    # Most claims fall at once to one of the first few, so each gets a short turn before any gets a long one.
    methods: list[tuple[float, str, Callable[[], Verdict]]] = [(0.12, *analysis)]
    if claim.strict.f != claim.objective.f:
        methods.insert(0, (0.12, "the exact analysis", partial(claim.by_supremum, claim.strict, {})))
    methods.append((0.06, *search))
    if objective.ranges:
        methods.append((0.06, refutation, claim.by_points))
    methods.append((0.2, refutation, claim.by_climbing))
    methods.append((0.7, "the search for a reduction", claim.by_reductions))
    methods.append((0.55, *analysis))
    if claim.kind == "bound":
        methods.append((0.35, "the sign analysis", claim.by_sign))
        if objective.ranges:
            methods.append((0.35, "the sign analysis in the parameters", claim.by_exchange))
    methods.append((0.6 if objective.ranges else 0.9, *search))
    if objective.ranges:
        methods.append((0.9, refutation, claim.by_samples))
    exhausted: list[Callable[[], Verdict]] = []
    for share, task, run in methods:
        if run in exhausted:
            continue
        with method(share, task, obstacles):
            try:
                verdict = run()
            except Stuck as obstacle:
                exhausted += [] if isinstance(obstacle, Late) else [run]
                raise
            break
    else:
        verdict = Verdict("undecided", reason="; ".join(dict.fromkeys(obstacles)))
    return replace(verdict, enclosure=renamed(claim.enclosure, objective))

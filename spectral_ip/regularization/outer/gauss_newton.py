"""The iteratively regularised Gauss–Newton method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spectral_ip.filters import Filter, as_filter
from spectral_ip.linalg.arrays import EPS, Array, as_array, as_count
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.operators import Operator
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.nonlinear.maps import NonlinearOperator, check_jacobian
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.model.bounds import as_box
from spectral_ip.regularization.outer.restraint import Bold, Held, Restrained, gain
from spectral_ip.regularization.outer.result import IteratedSolution
from spectral_ip.regularization.problem import FilterLike, Problem, RuleLike
from spectral_ip.regularization.rules import Rule, as_rule
from spectral_ip.regularization.solution import Solution

_MOST_STEPS = 100
_TOLERANCE = 1e-6
_FIRST_LIMIT, _NO_LIMIT = 1.0, 1e32
"""Of σ₁²/λ."""
_INSIGNIFICANT = 0.2
"""A step that is this share of what the noise does to x changes nothing that the data can tell."""
_HALVINGS = 30
_BOLD_STEPS = _MOST_CHOICES = 8
_STRAIGHT = 0.05
_STEADY = 0.1
"""The relative change of the degrees of freedom at which a rule's choice counts as made."""


@dataclass(frozen=True, eq=False, repr=False)
class NonlinearSolution(IteratedSolution):
    """A solution of F(x) = y. Its `problem`, error bars and diagnostics are those of the last linearisation.

    Attributes
    ----------
    history : dict of arrays
        For each step: the `parameter`, the `residual_norm` after it, the relative `change` that it proposed, and the
        `length` taken, as a share of that.
    jacobians : int
        How many were evaluated.
    """

    jacobians: int = 0
    _fitted: Any = None

    @cached_property
    def fitted(self) -> Any:
        """F(x), with the nuisance terms."""
        return self._fitted


class _Point(NamedTuple):
    """An iterate, its image under F, and the nuisance terms' part of the fit, as columns."""

    x: Array
    value: Array
    extra: Array | None = None


def gauss_newton(
    F: NonlinearOperator,
    y: Any,
    filter: FilterLike,
    rule: RuleLike,
    prepare: Callable[..., Problem],
    start: Any = None,
    **options: Any,
) -> NonlinearSolution:
    """Repeat x ← the regularised solution of F′(x)·x⁺ = y − F(x) + F′(x)·x, until it settles. See `solve`.

    The penalty is on x⁺ − x₀, not on the step. The regularization starts strong and weakens by stages, as quickly as
    the linearisation holds, until the rule's own choice or the filter's own parameter is reached. Until then a
    `start` stands in for x₀ while it is the nearer of the two, so that strong regularization does not throw it away.
    """
    data, single = F.codomain.block(y, "y")
    if not single:
        raise ValueError("a nonlinear operator takes one right-hand side at a time; loop over the columns of y")
    filter = as_filter(filter)
    if filter.parameter is not None and rule is not None:
        raise ValueError(f"{filter} already has its parameter; leave that out for the rule to choose it")
    schedule = _Schedule(filter, as_rule(rule) if filter.parameter is None else None)
    iteration = _Iteration(F, data * 1, schedule, prepare, options, _first_point(F, start, options))
    if start is not None and schedule.rule is None:
        schedule.limit = _NO_LIMIT
    elif start is not None:
        iteration.anchor = F.domain.element(iteration.point.x, True)
    most = as_count(options.get("max_steps", _MOST_STEPS), "max_steps", least=1)
    with progress_bar("Gauss–Newton") as bar:
        try:
            for _ in range(most):
                if iteration.advance():
                    return iteration.solution()
                bar.update()
            reason = f"Gauss–Newton does not settle in {most} steps; start nearer, regularise more, or raise max_steps"
        except ConvergenceError as error:
            iteration.linear, reason = iteration.linear or error.solution, str(error)
    last = iteration.solution() if isinstance(iteration.linear, Solution) else None
    raise ConvergenceError(iteration.fault() or reason, last)


def _first_point(F: NonlinearOperator, start: Any, options: dict[str, Any]) -> _Point:
    name, given = ("prior", options.get("prior")) if start is None else ("start", start)
    x = F.point(0 if given is None else given, name)
    if options.get("bounds") is not None:
        x = as_array(x, name, real=True).clip(*(side[:, None] for side in as_box(options["bounds"], F.domain)))
    try:
        with np.errstate(all="ignore"):
            return _Point(x, F(x.reshape(F.domain.shape)).reshape(-1, 1))
    except ValueError as error:
        where = (
            "x = 0, where the iteration starts unless prior= gives a first guess" if given is None else f"the {name}"
        )
        raise ValueError(f"at {where}: {error}") from error


@dataclass
class _Schedule:
    """Which parameter each step takes: a falling limit, then the rule's choice, and once that stays put, the same."""

    filter: Filter
    rule: Rule | None
    limit: float = _FIRST_LIMIT
    provisional: bool = True
    frozen: Solution | None = None
    _norm: float = np.inf
    _reached: float = 0.0
    _choices: int = 0
    _bold_steps: int = _BOLD_STEPS
    _chosen: list[Solution] = field(default_factory=list)

    @property
    def fixed(self) -> bool:
        """Whether the parameter has stopped changing."""
        return self.frozen is not None or (self.rule is None and not self.provisional)

    def solve(self, problem: Problem, y: Any) -> Solution:
        """Return the solution of one linearisation."""
        if self.limit >= _NO_LIMIT or (self.frozen and self._choices >= _MOST_CHOICES):
            self.provisional, filter = False, self.frozen.filter if self.frozen else self.filter
            return self._labelled(problem.solve(y, filter, None if self.frozen else self.rule))
        bold = self.rule is not None and self._bold_steps > 0
        wanted = self.frozen.filter if self.frozen else self.rule or self.filter
        restrained = Restrained(
            wanted, np.inf if self.frozen and not bold else self.limit, bold, self._norm, self._reached
        )
        solution = problem.solve(y, self.filter.at(None), restrained)
        family = solution.fits[0].family
        self.limit, self._norm = replace(restrained, limit=self.limit).limit_in(family), family.spectrum.norm
        self.provisional = isinstance(solution.fits[0].choice, Held | Bold)
        self._reached = gain(family, solution.fits[0].choice.p[0]) if self.provisional else 0.0
        if self.provisional:
            self.frozen, self._chosen = None, self._chosen[-1:] if self._choices > 2 else []
        if self.rule is None and not self.provisional:
            self.limit = _NO_LIMIT
            return problem.solve(y, self.filter)
        return self._labelled(solution)

    def afresh(self) -> _Schedule:
        """Return the schedule for another prior, which keeps the limit but none of the choices."""
        return _Schedule(self.filter, self.rule, self.limit, _norm=self._norm)

    def _labelled(self, solution: Solution) -> Solution:
        return replace(solution, rule=self.rule, curve=self.rule and (self.frozen or solution).curve)

    def note(self, solution: Solution, length: float, bend: float) -> None:
        """Take in how the step went: the share of it taken, and how far F departed from its tangent on the way."""
        if self.provisional:
            fit = solution.fits[0]
            if isinstance(fit.choice, Bold):
                # If F was as good as linear all the way, the rule had nothing to be misled by.
                self._bold_steps = self._bold_steps - (1 if bend > _STRAIGHT else 4)
            else:
                self.limit *= np.clip(2 / max(bend, 1e-8), 10, 1000) if length == 1 else 3
        elif self.rule is not None and self.frozen is None:
            self._chosen, self._choices = [*self._chosen[-1:], solution], self._choices + 1
            if len(self._chosen) < 2:
                return
            before, now = (each.dof for each in self._chosen)
            steady = abs(now - before) <= _STEADY * now and length == 1
            if steady or self._choices >= _MOST_CHOICES:
                # The rule and the linearisation may chase one another. Then the more careful choice stays.
                self.frozen = solution if steady else min(self._chosen, key=lambda each: each.dof)


class _Step:
    """The way from a point to the solution of its linearisation."""

    def __init__(self, point: _Point, linear: Solution) -> None:
        model, terms = linear.problem.model, linear.nuisance
        self.origin, self.white, self.target = point, model.white, np.reshape(linear.x, (-1, 1))
        self.direction = self.target - point.x
        self.image = linear.problem.operator.matmat(self.direction)
        self.extra = 0 * point.value if terms is None else model.nuisance @ terms[:, None]
        self.extra_move = 0 * self.extra if point.extra is None else self.extra - point.extra
        self.move = self.image + self.extra_move
        self.residual = np.reshape(linear.residual, (-1, 1))
        self.size = float(np.hypot(self.norm(self.move), _penalised(linear, self.direction)))

    def norm(self, column: Array) -> float:
        return float(self.white.norms(column)[0])

    def at(self, F: NonlinearOperator, t: float) -> _Point | None:
        """Return the point at this share of the way, unless F is not finite there."""
        x = self.target if t == 1 else self.origin.x + t * self.direction
        value = F.attempt(x)
        return None if value is None else _Point(x, value, self.extra - (1 - t) * self.extra_move)

    def departure(self, point: _Point, t: float) -> Array:
        """Return by how much F misses its tangent there."""
        gap: Array = point.value - self.origin.value - t * self.image
        return gap

    def descends(self, point: _Point, t: float) -> bool:
        """Whether F's curvature leaves some of the decrease that the tangent promised.

        Tikhonov's functional on the tangent falls by (2t − t²)·size², and by no less within bounds. So this is Armijo's
        test, in a form that needs no functional and serves every filter.
        """
        expected = self.residual + (1 - t) * self.move
        with np.errstate(over="ignore"):
            promised, found = (self.norm(r) / self.size for r in (expected, expected - self.departure(point, t)))
            return bool((found - promised) * (found + promised) <= 0.8 * (2 - t) * t)


def _penalised(linear: Solution, direction: Array) -> float:
    """Return √λ·‖L·direction‖."""
    fit, form = linear.fits[0], linear.problem.model.form
    L, X, amplification = form.penalty_operator, linear.problem.operator.domain, gain(fit.family, fit.choice.p[0])
    if amplification == 0:
        return 0.0
    size = X.norms(direction) if L is None else L.codomain.norms(L.matmat(direction))
    return float(size[0] * fit.family.spectrum.norm / np.sqrt(amplification))


@dataclass
class _Iteration:
    F: NonlinearOperator
    y: Array
    schedule: _Schedule
    prepare: Callable[..., Problem]
    options: dict[str, Any]
    point: _Point
    linear: Solution | None = None
    jacobians: int = 0
    anchor: Any = None
    _tangent: tuple[Problem, Any] | None = None
    _last: tuple[Array, float] | None = None
    _rows: list[tuple[float, ...]] = field(default_factory=list)

    def advance(self) -> bool:
        """Take one step, and return whether the iteration has settled."""
        problem, data = self._tangent = self._tangent or self._linearise()
        linear = self.linear = self.schedule.solve(problem, data)
        step = _Step(self.point, linear)
        change, settled = self._judge(step, linear)
        t, point = self._search(step, 1.0 if settled else self._relaxation(step), settled)
        if point is None:
            if step.size > self._noise(linear):
                raise ConvergenceError("no step along the Gauss–Newton direction lowers the misfit; start elsewhere")
            # The step is smaller than the noise, and F's own rounding errors or kinks hide what it gains.
            t, point, settled = 1.0, self.point._replace(extra=step.extra), True
        bend = step.norm(step.departure(point, t)) / (t * step.norm(step.image) or 1)
        self.schedule.note(linear, t, 0 if settled else bend)
        self.point, self._last = point, (step.direction, t) if self.schedule.fixed else None
        if not settled:
            self._tangent = None
        self._rows.append((linear.parameter, step.norm(self.y - point.value - point.extra), change, t))
        if self.anchor is not None and (not self.schedule.provisional or self._is_nearer_the_prior()):
            self.anchor, self._tangent, self.schedule = None, None, self.schedule.afresh()
        return settled and not self.schedule.provisional

    def _is_nearer_the_prior(self) -> bool:
        F, prior = self.F, self.options.get("prior")
        guesses = np.hstack([F.point(0 if prior is None else prior, "prior"), F.point(self.anchor, "start")])
        to_prior, to_start = F.domain.norms(guesses - self.point.x)
        return bool(to_prior < to_start)

    def _linearise(self) -> tuple[Problem, Any]:
        x = self.point.x
        J: Operator = self.F.linearize(x.reshape(self.F.domain.shape))
        self.jacobians += 1
        problem = self.prepare(J, **(self.options if self.anchor is None else {**self.options, "prior": self.anchor}))
        if self.jacobians == 1 and rough_norm(J) == 0 and (self.y != self.point.value).any():
            raise ValueError("the Jacobian vanishes where the iteration starts; pass a first guess as prior=")
        return problem, self.F.codomain.element(self.y - self.point.value + J.matmat(x), True)

    def _judge(self, step: _Step, linear: Solution) -> tuple[float, bool]:
        """Return the step's size relative to x − x₀, and whether it is too small to matter."""
        X, prior, tolerance = self.F.domain, linear.problem.model.prior, self.options.get("tolerance")
        moved, reach = X.norms(np.hstack([step.direction, step.target - (0 if prior is None else prior)]))
        change = float(moved / max(reach, moved)) if moved else 0.0
        floor = 1e3 * EPS * max(step.norm(self.y), step.norm(self.point.value))
        if tolerance is None and self.schedule.rule is not None:
            # A chosen parameter is itself a statistic, and so is x.
            floor = max(floor, _INSIGNIFICANT * self._noise(linear) * np.sqrt(max(linear.dof, 1)))
        return change, change <= (tolerance or _TOLERANCE) or step.size <= floor

    def _noise(self, linear: Solution) -> float:
        """Return a rough level of the noise along a unit vector, from below."""
        level = float(linear.residual_norm / np.sqrt(len(self.y)))
        return min(level, linear.problem.model.noise or np.inf)

    def _relaxation(self, step: _Step) -> float:
        """Return the share of the step that would end an oscillation, by the secant through the last two steps."""
        if self._last is None:
            return 1.0
        X, (earlier, t) = self.F.domain, self._last
        turn = earlier - step.direction
        size = X.norms(turn)[0]
        share = t * X.gram(earlier / size, turn / size).real.item() if size else 1.0
        return max(share, 0.1) if 0 < share < 0.8 else 1.0

    def _search(self, step: _Step, t: float, settled: bool) -> tuple[float, _Point | None]:
        for _ in range(_HALVINGS):
            point = step.at(self.F, t)
            if point is not None and (settled or step.descends(point, t)):
                return t, point
            t /= 2
        return t, None

    def fault(self) -> str:
        """Return what is wrong with the Jacobian at the present point, if it is plainly wrong."""
        try:
            check_jacobian(self.F, self.point.x.reshape(self.F.domain.shape), rtol=0.05)
        except ValueError as error:
            return f"Gauss–Newton does not settle: {error}"
        return ""

    def solution(self) -> NonlinearSolution:
        """Return the present point, with the last linearisation's figures."""
        assert self.linear is not None
        X, Y, (x, value, extra) = self.F.domain, self.F.codomain, self.point
        fitted = value if extra is None else value + extra
        names, columns = ("parameter", "residual_norm", "change", "length"), np.reshape(self._rows, (-1, 4)).T
        return NonlinearSolution.on(
            self.linear,
            x=X.element(x, True),
            y=Y.element(self.y, True),
            residual_norm=float(self.linear.problem.model.white.norms(self.y - fitted)[0]),
            history=dict(zip(names, columns, strict=True)),
            jacobians=self.jacobians,
            _fitted=Y.element(fitted, True),
        )

"""The iteratively regularised Gauss–Newton method."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.filters import Tikhonov, as_filter
from spectral_ip.linalg.arrays import EPS, Array, as_array, as_count
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.operators.nonlinear.differences import is_holomorphic
from spectral_ip.operators.nonlinear.maps import NonlinearOperator, check_jacobian
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.model.bounds import as_box
from spectral_ip.regularization.outer.newton.schedule import NO_LIMIT, Schedule
from spectral_ip.regularization.outer.newton.step import Point, Step
from spectral_ip.regularization.outer.newton.tangents import Tangents
from spectral_ip.regularization.outer.result import IteratedSolution
from spectral_ip.regularization.problem import FilterLike, Problem, RuleLike
from spectral_ip.regularization.rules import Auto, as_rule
from spectral_ip.regularization.solution import Solution

_MOST_STEPS = 100
_TOLERANCE, _TOLERANCE_IF_ITERATED = 1e-6, 1e-4
_INSIGNIFICANT = 0.2
"""A step that is this share of what the noise does to x changes nothing that the data can tell."""
_HALVINGS = 30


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
    tangents = Tangents(F, data * 1, prepare, options, _first_point(F, start, options))
    iteration = _Iteration(tangents, Schedule(filter, as_rule(rule) if filter.parameter is None else None), start)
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


def _first_point(F: NonlinearOperator, start: Any, options: dict[str, Any]) -> Point:
    name, given = ("prior", options.get("prior")) if start is None else ("start", start)
    x = F.point(0 if given is None else given, name)
    if options.get("bounds") is not None:
        x = as_array(x, name, real=True).clip(*(side[:, None] for side in as_box(options["bounds"], F.domain)))
    try:
        with np.errstate(all="ignore"):
            return Point(x, F(x.reshape(F.domain.shape)).reshape(-1, 1))
    except ValueError as error:
        where = (
            "x = 0, where the iteration starts unless prior= gives a first guess" if given is None else f"the {name}"
        )
        raise ValueError(f"at {where}: {error}") from error


def _require_holomorphic(F: NonlinearOperator, point: Point) -> None:
    """Refuse complex steps where no complex matrix is the derivative."""
    try:
        with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
            holomorphic = is_holomorphic(F.attempt, point.x, point.value)
    except TypeError:
        holomorphic = False
    if not holomorphic:
        raise ValueError(
            "x is taken to be complex, since the data, forward or the first guess are, but forward is not holomorphic. "
            "If x is real, pass real=True. If not, make its real and imaginary parts the unknowns, and pass real=True"
        )


class _Iteration:
    """The steps. Two things may be changed for the first of them: x₀ to the start, and the penalty to its stand-in."""

    def __init__(self, tangents: Tangents, schedule: Schedule, start: Any) -> None:
        self.tangents, self.F, self.y, self.point = tangents, tangents.F, tangents.y, tangents.point
        self.schedule = self._final = schedule
        self.linear: Solution | None = None
        self._start, self._stale = self.point.x, False
        self._changes: dict[str, Any] = {}
        self._last: tuple[Array, float] | None = None
        self._rows: list[tuple[float, ...]] = []
        if start is not None and schedule.rule is None:
            schedule.limit = NO_LIMIT
            return
        if start is not None:
            self._changes["prior"] = self.F.domain.element(self._start, True)
        if tangents.stand_in:
            self._changes |= tangents.stand_in
            self.schedule, schedule.limit = Schedule(Tikhonov(), Auto()), NO_LIMIT

    def advance(self) -> bool:
        """Take one step, and return whether the iteration has settled."""
        settled = self._step()
        if "prior" in self._changes and (not self.schedule.provisional or self._is_nearer_the_prior()):
            del self._changes["prior"]
            self.schedule = self.schedule.afresh()
            return False
        if settled and "penalty" in self._changes:
            del self._changes["penalty"]
            self.schedule, self._last = self._final, None
            return False
        return settled

    def _step(self) -> bool:
        if self._stale:
            self.tangents.move_to(self.point)
        linear = self.linear = self.schedule.solve(self.tangents.problem(**self._changes), self.tangents.data())
        if "penalty" not in self._changes:
            # One that is chosen stays, so that λ keeps its meaning.
            self.tangents.options["penalty"] = linear.penalty
        step = Step(self.point, linear)
        # A second look, since at the start, as at x = 0, a part that is not holomorphic may have no slope.
        if np.iscomplexobj(step.target) and len(self._rows) < 2:
            _require_holomorphic(self.F, self.point)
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
        self._stale, misfit = not settled, step.norm(self.y - step.discounted - self.tangents.fitted(point))
        self._rows.append((linear.parameter, misfit, change, t))
        return settled and not self.schedule.provisional

    def _is_nearer_the_prior(self) -> bool:
        F, prior = self.F, self.tangents.options.get("prior")
        guesses = np.hstack([F.point(0 if prior is None else prior, "prior"), self._start])
        to_prior, to_start = F.domain.norms(guesses - self.point.x)
        return bool(to_prior < to_start)

    def _judge(self, step: Step, linear: Solution) -> tuple[float, bool]:
        """Return the step's size relative to x − x₀, and whether it is too small to matter."""
        X, prior, tolerance = self.F.domain, linear.problem.model.prior, self.tangents.options.get("tolerance")
        moved, reach = X.norms(np.hstack([step.direction, step.target - (0 if prior is None else prior)]))
        change = float(moved / max(reach, moved)) if moved else 0.0
        floor = 1e3 * EPS * max(step.norm(self.y), step.norm(self.point.value))
        if tolerance is None and self.schedule.rule is not None:
            # A chosen parameter is itself a statistic, and so is x.
            floor = max(floor, _INSIGNIFICANT * self._noise(linear) * np.sqrt(max(linear.dof, 1)))
        usual = _TOLERANCE if linear.fits[0].solver.is_quick(linear.fits[0]) else _TOLERANCE_IF_ITERATED
        return change, change <= (tolerance or usual) or step.size <= floor

    def _noise(self, linear: Solution) -> float:
        """Return a rough level of the noise along a unit vector, from below."""
        level = float(linear.residual_norm / np.sqrt(len(self.y)))
        return min(level, linear.problem.model.noise or np.inf)

    def _relaxation(self, step: Step) -> float:
        """Return the share of the step that would end an oscillation, by the secant through the last two steps."""
        if self._last is None:
            return 1.0
        X, (earlier, t) = self.F.domain, self._last
        turn = earlier - step.direction
        size = X.norms(turn)[0]
        share = t * X.gram(earlier / size, turn / size).real.item() if size else 1.0
        return max(share, 0.1) if 0 < share < 0.8 else 1.0

    def _search(self, step: Step, t: float, settled: bool) -> tuple[float, Point | None]:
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
        X, Y, x, fitted = self.F.domain, self.F.codomain, self.point.x, self.tangents.fitted(self.point)
        names, columns = ("parameter", "residual_norm", "change", "length"), np.reshape(self._rows, (-1, 4)).T
        return NonlinearSolution.on(
            self.linear,
            x=X.element(x, True),
            y=Y.element(self.y, True),
            residual_norm=columns[1][-1] if self._rows else self.linear.problem.model.white.norms(self.y - fitted)[0],
            history=dict(zip(names, columns, strict=True)),
            jacobians=self.tangents.jacobians,
            _fitted=Y.element(fitted, True),
        )

"""The choice of λ for a problem with bounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from spectral_ip.filters import Filter, IteratedTikhonov, Tikhonov
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.regularization.bounded import BoundedFit
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.expansion import Fit
from spectral_ip.regularization.family import RealFamily
from spectral_ip.regularization.rules import GCV, Auto, Rule
from spectral_ip.regularization.search import Choice, Curve, Objective
from spectral_ip.regularization.solution import Solution

if TYPE_CHECKING:
    from spectral_ip.regularization.problem import Problem

_STEP = np.sqrt(10)
_MOST_STEPS = 24
_MANY_DIRECTIONS = 20


class BoundedCandidates(Candidates):
    """Figures of constrained solutions, which have no filter factors."""

    def __init__(self, family: BoundedFamily, p: Array) -> None:
        super().__init__(family, p)
        self._fits = [family.fit(position) for position in p[:, 0]]

    @cached_property
    def f(self) -> Array:
        raise ValueError(
            "this rule needs filter factors, which a solution with bounds does not have; "
            "use the default rule, gcv, upre, discrepancy or Ivanov"
        )

    @cached_property
    def r(self) -> Array:
        return self.f

    @cached_property
    def misfit(self) -> Array:
        return self._figure("residual_norm", self.spectrum.scale) ** 2

    @cached_property
    def size(self) -> Array:
        return self._figure("solution_norm", self.spectrum.scale / self.spectrum.norm) ** 2

    @cached_property
    def dof(self) -> Array:
        return self._figure("dof", 1)

    @cached_property
    def residual_dof(self) -> Array:
        return self.m - self.dof

    @property
    def unknown_norm(self) -> Array:
        return self._figure("norm", 1)

    def _figure(self, name: str, unit: Any) -> Array:
        values: Array = np.array([[getattr(fit, name)] for fit in self._fits]) / unit
        return values


class BoundedFamily(RealFamily):
    """Constrained solutions for one right-hand side.

    Each costs a solve, so the grid starts near the unconstrained problem's default λ and grows only while the optimum
    lies within a decade of its end.
    """

    candidate_type = BoundedCandidates
    resolution = 0.3

    def __init__(self, unconstrained: Fit, minimise: Callable[[float, Array | None], BoundedFit]) -> None:
        super().__init__(unconstrained.family.filter, unconstrained.family.spectrum)
        self.start, self._minimise = float(unconstrained.choice.p[0]), minimise
        self._known: dict[float, BoundedFit] = {}

    def fit(self, p: float) -> BoundedFit:
        if p not in self._known:
            nearest = min(
                self._known, key=lambda q: abs(np.log1p(min(q, 1e300)) - np.log1p(min(p, 1e300))), default=None
            )
            start = None if nearest is None else self._known[nearest].x
            self._known[p] = self._minimise(float(self.parameters(np.array(p))), start)
        return self._known[p]

    def grids(self, density: int) -> Iterator[tuple[Array, float]]:
        anchor = np.clip(self.start, 1, 10 / self.spectrum.s.min(initial=1))
        grid = np.append(0, anchor * _STEP ** np.arange(-6, _MOST_STEPS))
        for end in range(10, len(grid)):
            yield grid[:end], grid[end - 3]
        yield grid, np.inf

    def textbook(self, p: Array) -> Array:
        return p > 0

    def default_choice(self) -> Choice:
        """Keep the unconstrained default λ, unless GCV with the active set is significantly lower at a smaller one.

        GCV's own minimum is often far too rough. The largest λ whose score is within noise of the least is taken.
        The family should be that of twiced fits: plain GCV falls merely because the filter's bias does.
        """
        if self.start == np.inf:
            return Choice(np.array([np.inf]), [None])
        gcv, m = Objective("Auto", GCV().criterion, self), self.spectrum.m
        grid, values = max(self.start, 1e-3) * _STEP ** np.arange(_MOST_STEPS), np.empty(0)
        for i, p in enumerate(grid):
            values = np.append(values, gcv(np.array([[p]])).clip(1e-300, 1e300))
            scores, margin = m * np.log(values), 1 + 0.1 * self.fit(p).dof
            # A step that frees few directions may have fallen in a gap of the spectrum, so it takes two of those.
            flat = 1 if i and self.fit(p).dof - self.fit(grid[i - 1]).dof > _MANY_DIRECTIONS else 2
            if i >= flat and scores[-flat - 1] - scores[-flat:].min() < margin / 8:
                break
        best = int(np.argmax(scores <= scores.min() + margin))
        return Choice(grid[[best]], [Curve(gcv, grid[: len(values)], values, 0)])


def solve_bounded(problem: Problem, y: Array, single: bool, filter: Filter, rule: Rule | None) -> Solution:
    """Return the constrained solution for each column of y."""
    if type(filter) not in (Tikhonov, IteratedTikhonov):
        raise ValueError(f"{type(filter).__name__} has no form with bounds; tikhonov and iterated_tikhonov do")
    if rule is not None and rule.needs and not isinstance(rule, Auto):
        raise ValueError(f"{rule.name} needs a linear filter; with bounds use the default, gcv, upre or discrepancy")
    form, X = problem.form, problem.operator.domain
    reduced, data = form.reduce(y), form.embed(y)
    priors = np.broadcast_to(X.zeros(1) if form.prior is None else form.prior, (problem.operator.shape[1], y.shape[1]))
    fits, lams, curves = [], [], []
    for j in range(y.shape[1]):
        with progress_bar("solves within bounds") as bar:
            minimise, lam, curve = (
                _Minimiser(problem, data[:, j], priors[:, j], filter, bar.update),
                filter.parameter,
                None,
            )
            if rule is None:
                fit = minimise(lam, None)
            else:
                unconstrained = next(problem.router.fits(reduced.columns([j]), filter, Auto()))
                default = isinstance(rule, Auto) or not unconstrained.family.spectrum.data.any()
                family = BoundedFamily(unconstrained, minimise.twiced if default else minimise)
                choice = family.default_choice() if default else rule.choose(family)
                if choice.failures:
                    raise ParameterChoiceError(("" if single else f"column {j} of y: ") + choice.failures[0])
                fit, lam, curve = family.fit(choice.p[0]), family.parameters(choice.p).item(), choice.curves[0]
                fit = minimise(lam, fit.x) if default else fit
        # The curve keeps the minimiser, and a bar cannot be pickled.
        minimise.tick = int
        fits.append(fit)
        lams.append(lam)
        curves.append(curve)
    return _assemble(problem, y, single, filter, rule, fits, lams, curves)


class _Minimiser:
    def __init__(self, problem: Problem, y: Array, prior: Array, filter: Filter, tick: Callable[[], Any]) -> None:
        self._solver, self._y, self._prior, self._order = problem.bounded, y, prior, getattr(filter, "order", 1)
        self.tick = tick

    def __call__(self, lam: float, start: Array | None) -> BoundedFit:
        start = self._prior if start is None else start
        return self._checked(self._solver.solve(self._y, self._prior, lam, self._order, start), lam)

    def twiced(self, lam: float, start: Array | None) -> BoundedFit:
        return self._checked(self._solver.twiced(self(lam, start), self._y, self._prior, lam, self._order), lam)

    def _checked(self, fit: BoundedFit, lam: float) -> BoundedFit:
        self.tick()
        if not fit.converged:
            raise ConvergenceError(f"the projected iteration did not settle at λ = {lam:.3g}; regularise more", fit)
        return fit


def _assemble(
    problem: Problem,
    y: Array,
    single: bool,
    filter: Filter,
    rule: Rule | None,
    fits: list[BoundedFit],
    lams: list[float],
    curves: list[Curve | None],
) -> Solution:
    def figure(values: Any) -> Any:
        return float(values[0]) if single else np.array(values, float)

    A, x = problem.operator, np.column_stack([fit.x for fit in fits])
    terms = problem.form.fit_terms(x, y)
    return Solution(
        x=A.domain.element(x, single),
        parameter=figure(lams),
        residual_norm=figure([fit.residual_norm for fit in fits]),
        solution_norm=figure([fit.solution_norm for fit in fits]),
        dof=figure([fit.dof for fit in fits]),
        nuisance=terms[:, 0] if single and terms is not None else terms,
        filter=filter.at(lams[0]) if single else filter,
        rule=rule,
        curve=None if rule is None else curves[0] if single else tuple(curves),
        method=" and ".join(dict.fromkeys(fit.method for fit in fits)),
        problem=problem,
        y=A.codomain.element(y, single),
    )

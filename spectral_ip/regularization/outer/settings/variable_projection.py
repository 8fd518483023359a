"""Variable projection: the settings θ of an operator, their error, and the solution that goes with them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.operators import Operator
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.nonlinear.parametric import ParametricOperator
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.outer.quadratic import with_variances
from spectral_ip.regularization.outer.result import IteratedSolution
from spectral_ip.regularization.outer.settings.landscape import Landscape
from spectral_ip.regularization.outer.settings.search import Search
from spectral_ip.regularization.problem import FilterLike, Problem, RuleLike
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.uncertainty.spread import Source, Spread
from spectral_ip.spaces import Euclidean

_MOST_STEPS, _REWEIGHTINGS = 100, 5


@dataclass(frozen=True, eq=False, repr=False)
class ParametricSolution(IteratedSolution):
    """A solution of A(θ)x = y. Its `problem` is that of A(θ), and its error bars include the error of θ.

    Attributes
    ----------
    theta, theta_std : float or array, shaped like `start`
        θ ± 2·`theta_std` covers the values that the data do not rule out.
    theta_covariance : array
        That of the flattened θ.
    history : dict of arrays
        `theta` and its `deviance`, −2·log likelihood over the least, at each improvement.
    """

    theta: Any = None
    theta_std: Any = None
    theta_covariance: Any = None
    _shifts: Source | None = None

    @cached_property
    def _error(self) -> Spread:
        spread, shifts = self._linear.error(), self._shifts
        if shifts is None:
            return spread  # type: ignore[no-any-return]
        level, known = spread.level or 1.0, spread.known
        if known is not None:
            known = np.hypot(spread.level * known.ravel(), np.linalg.norm(shifts.x.to_matrix(), axis=1)) / level
        own = Source(shifts.x * (1 / level), shifts.nuisance and shifts.nuisance * (1 / level))
        others = spread.sources if spread.level else ()
        return replace(spread, sources=(*others, own), level=level, known=known)  # type: ignore[no-any-return]


def variable_projection(
    B: ParametricOperator, y: Any, filter: FilterLike, rule: RuleLike, prepare: Callable[..., Problem], **options: Any
) -> ParametricSolution:
    """Find the θ of greatest marginal likelihood, and solve with A(θ). See `solve`."""
    data, single = B.codomain.block(y, "y")
    if not single:
        raise ValueError("a parametric operator takes one right-hand side at a time; loop over the columns of y")
    y, problem_of = B.codomain.element(data, True), partial(prepare, **options)
    first = problem_of(B(B.start))
    first.model.for_data(data)
    own_penalty = first.model.form.penalty_operator is not None or first.model.sparse is not None
    theta, means, cleaned = B.start.ravel(), data + 0.5, data
    with progress_bar("variable projection", unit="operators") as bar:
        # The variances of counts, and which data are outliers, follow from the fit.
        for reweighted in range(_REWEIGHTINGS):
            target = cleaned if first.model.background is None else data - first.model.background
            landscape = Landscape(
                B, B.codomain.element(target, True), partial(_quadratic, problem_of, means), bar.update
            )
            search = Search(landscape, theta, options.get("max_steps", _MOST_STEPS))
            settled = search.run(own_penalty)
            linear = problem_of(B(search.theta)).solve(y, filter, rule)
            still = reweighted and (np.abs(search.theta - theta) <= np.sqrt(search.covariance.diagonal()) / 2).all()
            theta, means, cleaned = search.theta, np.reshape(linear.fitted, (-1, 1)), linear.fits[0].family.data.y
            if still or not settled or (first.model.background is None and np.array_equal(cleaned, target)):
                break
    solution = ParametricSolution.on(
        linear,
        theta=B.shaped(search.theta),
        theta_std=B.shaped(np.sqrt(search.covariance.diagonal())),
        theta_covariance=search.covariance,
        history=search.history(),
        _shifts=_shifts(search, linear, partial(problem_of, penalty=linear.penalty)),
    )
    if not settled:
        reason = f"θ does not settle in {search.most} steps; start nearer, give theta_bounds, or raise max_steps"
        raise ConvergenceError(reason, solution)
    return solution


def _quadratic(problem_of: Callable[[Operator], Problem], means: Array, A: Operator) -> Problem:
    """Return the problem with a quadratic misfit and penalty. Its bounds and constraints stay."""
    given = problem_of(A)
    problem = Problem(replace(given.model, sparse=None), given.settings)
    return problem if given.model.background is None else with_variances(problem, means)


def _shifts(search: Search, linear: Solution, problem_of: Callable[[Operator], Problem]) -> Source | None:
    """Return what the error of θ does to x, from solves two deviations away along each of its independent causes.

    Of the two sides, the one that moves x further sets the size: θ may lie at a bound, or in a lopsided valley.
    """
    if not len(free := search.free):
        return None
    X, std = linear.problem.operator.domain, np.sqrt(search.covariance.diagonal())
    values, axes = np.linalg.eigh(search.covariance[np.ix_(free, free)] / np.outer(std[free], std[free]))
    moves, terms = [], []
    for cause in (axes * np.sqrt(values.clip(0))).T:
        step = np.zeros(len(std))
        step[free] = 2 * std[free] * cause
        sides = [_solved_towards(search, side, linear, problem_of) for side in (step, -step)]
        move = X.join([X.block(side.x, "x")[0] - X.block(linear.x, "x")[0] for side in sides])
        sizes = X.norms(move)
        share = sizes.max() / (np.hypot(*sizes) or 1) / 2
        moves.append(move * share)
        if linear.nuisance is not None:
            terms += [(side.nuisance - linear.nuisance) * share for side in sides]
    to_terms = synthesis(Euclidean(len(terms[0])), np.transpose(terms)) if terms else None
    return Source(synthesis(X, X.join(moves)), to_terms)


def _solved_towards(search: Search, step: Array, linear: Solution, problem_of: Callable[[Operator], Problem]) -> Any:
    """Return the solution with the same filter at θ + step, or as near that as there is an operator."""
    step = (search.theta + step).clip(*search.extent) - search.theta
    for share in 0.7 ** np.arange(12):
        if (A := search.landscape.operator.attempt(search.theta + share * step)) is not None:
            try:
                return problem_of(A).solve(linear.y, linear.filter)
            except ConvergenceError as error:
                return error.solution or linear
            except ValueError:
                # This operator is degenerate; the terms were accepted at θ.
                continue
    return linear

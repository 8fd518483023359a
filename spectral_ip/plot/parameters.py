"""Pictures of what the parameter does: the L-curve, rules' criteria, semiconvergence, and bias against variance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from spectral_ip.experiments.problem import TestProblem
from spectral_ip.filters import Filter, as_filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.plot import style
from spectral_ip.plot.elements import by_label, parameter_text
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.problem import FilterLike
from spectral_ip.regularization.rules import Oracle
from spectral_ip.regularization.rules.search import Objective
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.solve import prepare

_AXIS = {"lam": "λ", "rank": "rank", "iterations": "iterations"}
_CHOSEN: dict[str, Any] = {"markersize": 8, "markeredgecolor": "white", "linestyle": "none", "zorder": 4}


def lcurve(solutions: Any, ax: Axes | None = None) -> Axes:
    """Draw ‖L(x − x₀)‖ against ‖Ax − y‖ over the parameter, and mark a solution, or each in a list or dict, on it.

    Parameters
    ----------
    solutions : Solution, or a list or dict of them
        The keys of a dict are the labels.
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes
    """
    named, ax = by_label(solutions), style.axes(ax)
    drawn: list[Array] = []
    for i, (label, solution) in enumerate(named.items()):
        family = solution.fits[0].family
        p = _positions(family, solution.fits[0].choice.p[0])
        residuals, norms = (_figure(family, name, p) for name in ("residual_norm", "solution_norm"))
        near = norms <= 100 * max(norms[0], solution.solution_norm)
        if not any(np.array_equal(residuals, earlier) for earlier in drawn):
            dots: dict[str, Any] = {"marker": "."} if family.discrete and near.sum() <= 64 else {}
            ax.loglog(residuals[near], norms[near], **style.series(i), **dots)
            drawn.append(residuals)
        point = solution.residual_norm, solution.solution_norm
        ax.loglog(*point, marker=style.marker(i), color=style.colour(i), label=label, **_CHOSEN)
    plain = all(s.problem.model.form.penalty is None and s.problem.model.prior is None for s in named.values())
    return style.finish(ax, "residual ‖Ax − y‖", "solution ‖x‖" if plain else "penalty ‖L(x − x₀)‖")


def criterion(solution: Solution, ax: Axes | None = None) -> Axes:
    """Draw the curve that the solution's rule searched, with its choice and its other local optima.

    Parameters
    ----------
    solution : Solution
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes

    Raises
    ------
    ValueError
        If the solution's parameter was given, or found without a search.
    """
    curve = next(iter(by_label(solution).values())).curve
    if curve is None:
        raise ValueError("this solution has no criterion: its parameter was given, or found without a search")
    ax, name = style.axes(ax), solution.fits[0].family.parameter_name
    parameters = np.asarray(curve.parameters, float)
    shown = np.isfinite(curve.values) & (parameters > 0) & np.isfinite(parameters)
    parameters, values = parameters[shown], curve.values[shown]
    order = np.argsort(parameters)

    def on_curve(at: Any) -> tuple[Array, Array]:
        at = np.clip(np.asarray(at, float), parameters.min(), parameters.max())
        return at, np.interp(np.log(at), np.log(parameters[order]), values[order])

    ax.plot(parameters, values, **style.series(0), marker="." if name != "lam" and len(values) <= 64 else "")
    chosen, _ = on_curve(solution.parameter)
    others = on_curve(curve.optima)[0]
    if len(others := others[np.abs(np.log(others / chosen)) > 0.01]):
        ax.plot(*on_curve(others), "o", color=style.colour(2), markerfacecolor="none", label="other optima")
    label = f"chosen, {parameter_text(solution)}"
    ax.plot(*on_curve(chosen), marker="s", color=style.colour(1), label=label, **_CHOSEN)
    ax.set(xscale="log", yscale="log" if values.min() > 0 else "linear")
    ax.locator_params(axis="x", numticks=7)
    # The far ends are plateaus, which would squeeze the part that matters.
    moving = parameters[np.abs(np.gradient(values)) > 1e-4 * np.abs(values)] if len(values) > 1 else parameters
    ax.set_xlim(moving.min(initial=chosen) / 1.5, moving.max(initial=chosen) * 1.5)
    return style.finish(ax, _AXIS[name], style.text(curve.name) + " criterion")


def semiconvergence(
    problem: TestProblem, y: Any, filters: Any = ("landweber", "nu", "cgls"), ax: Axes | None = None
) -> Axes:
    """Draw the true error as the regularization weakens, and mark its least value.

    Filters whose parameters differ in kind are drawn against their degrees of freedom.

    Parameters
    ----------
    problem : TestProblem
    y : element of the codomain
        Noisy data, as from `problem.noisy`.
    filters : Filter, str, or a sequence of them
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes
    """
    ax, prepared = style.axes(ax), prepare(problem.operator, **problem.options)
    chosen = [filters] if isinstance(filters, str) or not isinstance(filters, Sequence) else filters
    best = by_label([prepared.solve(y, as_filter(f).at(None), Oracle(problem.solution)) for f in chosen])
    kinds = {solution.fits[0].family.parameter_name for solution in best.values()}
    for i, solution in enumerate(best.values()):
        family, at = solution.fits[0].family, solution.fits[0].choice.p[0]
        p = _positions(family, at)
        p = np.union1d(p, [at] if 0 < at < np.inf else [])
        errors = Oracle(problem.solution).objective(family)(p[:, None])[:, 0]
        across = np.asarray(family.parameters(p), float) if len(kinds) == 1 else _figure(family, "dof", p)
        near = np.cumsum((p > at) & (errors > 3 * max(errors[0], 1))) <= 1
        label = style.text(type(solution.filter).__name__)
        ax.loglog(across[near], errors[near], **style.series(i), label=label)
        ax.loglog(across[errors.argmin()], errors.min(), marker=style.marker(i), color=style.colour(i), **_CHOSEN)
    ax.set_ylim(top=min(ax.get_ylim()[1], 5))
    if len(kinds) > 1 and ax.dataLim.x1 < 100:
        ax.set_xscale("linear")
    return style.finish(ax, _AXIS[kinds.pop()] if len(kinds) == 1 else "degrees of freedom", "relative error")


def bias_variance(
    problem: TestProblem, noise_level: float = 0.01, filter: FilterLike = "tikhonov", ax: Axes | None = None
) -> Axes:
    """Draw the bias, the root mean square of the white noise that reaches x, and their root sum of squares.

    All three are exact, from the singular system, and relative to the norm of the solution.

    Parameters
    ----------
    problem : TestProblem
    noise_level : float
        δ/‖data‖.
    filter : Filter or str
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes

    Raises
    ------
    ValueError
        For CGLS, or a problem with a penalty.
    """
    prepared, oracle = prepare(problem.operator, **{**problem.options, "method": "svd"}), Oracle(problem.solution)
    family = prepared.path(problem.data, _unset(filter)).candidates.family
    if not family.linear or prepared.model.form.penalty is not None:
        raise ValueError("bias_variance needs a filter that is linear in the data, unlike CGLS, and no penalty")
    ax, spectrum, p = style.axes(ax), family.spectrum, _positions(family, np.inf)
    bias = oracle.objective(family)(p[:, None])[:, 0]
    gain = Objective("gain", lambda c: c.trace(lambda q: q.f**2 / spectrum.s), family, True)(p[:, None])[:, 0]
    size = problem.operator.domain.norm(problem.solution)
    noise = np.sqrt(gain / (spectrum.m + spectrum.free)) * (problem.delta(noise_level) / spectrum.norm / size)
    near = np.cumsum(noise > 10) <= 1
    total, across = np.hypot(bias, noise)[near], np.asarray(family.parameters(p[near]), float)
    for i, (label, values) in enumerate({"total": total, "bias": bias[near], "noise": noise[near]}.items()):
        ax.loglog(across, values, **style.series(i), label=label)
    ax.loglog(across[total.argmin()], total.min(), marker="o", color=style.colour(0), **_CHOSEN)
    ax.set_ylim(max(ax.get_ylim()[0], total.min() / 100), min(ax.get_ylim()[1], 10))
    title = f"{style.text(problem.name, type(family.filter).__name__)}, noise {noise_level:g}"
    return style.finish(ax, _AXIS[family.parameter_name], "relative error", title)


def _unset(filter: FilterLike) -> Filter:
    return as_filter(filter).at(None)


def _positions(family: Family, chosen: float) -> Array:
    """Return positions across the spectrum; where each further one is costly, only well past the chosen one."""
    grid = next(grid for grid, trusted in family.grids(4 if len(family.spectrum.s) > 10**4 else 8) if chosen <= trusted)
    inside = family.textbook(grid) | ((grid >= min(chosen / 10, 1)) & (grid <= 100 * chosen) & (chosen < np.inf))
    positions: Array = grid[inside & (grid > 0) & (grid < np.inf)]
    if len(positions) == 0:
        raise ValueError("there is nothing to draw: the operator or the data are zero")
    return positions


def _figure(family: Family, name: str, p: Array) -> Array:
    def read(c: Candidates) -> Array:
        values: Array = getattr(c, name)
        return values

    return Objective(name, read, family, True)(p[:, None])[:, 0]

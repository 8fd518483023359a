"""One figure of a solution: the data and fit, the residual, and x with its band."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.functions import tabulate
from spectral_ip.plot import style
from spectral_ip.plot.elements import draw, is_linear, picture, proportions
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.uncertainty.diagnostics import observed_at
from spectral_ip.spaces import RKHS, FunctionSpace, Space
from spectral_ip.spaces.grids import Box, Interval

_BANDS = {"error": "error, bias included", "noise": "noise, bias left out", "posterior": "posterior, bias included"}


def summary(
    solution: Solution,
    band: str | None = "error",
    level: float = 0.95,
    truth: Any = None,
    labels: tuple[str, str] = ("s", "t"),
    ax: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw the data and fit, the residual, and the solution; return the three axes.

    Parameters
    ----------
    band : {"error", "noise", "posterior", None}
        The error about the true solution; the scatter due to noise alone; or Tikhonov's own posterior.
        Images and complex solutions have none.
    level : float
        The band's probability.
    truth : element of the domain, optional
    labels : pair of str
        The names of the data's variable and of the solution's.
    ax : three axes, optional
    """
    if band not in (*_BANDS, None):
        raise ValueError(f"unknown band {band!r}; choose from error, noise, posterior or None")
    if np.ndim(solution.dof):
        raise ValueError("plot draws one right-hand side; pick it with column(j)")
    left, middle, right = style.panels(1, 3, (4.3, 3.5))[1] if ax is None else ax
    try:
        noise = solution.noise
    except ValueError:
        noise, band = None, band if band == "error" else None
    _data(solution, noise, left, middle, style.text(labels[0]))
    middle.set_title(textwrap.fill(solution.remark, 40), color=style.colour(1), fontsize="small")
    _unknown(solution, band, level, truth, right, style.text(labels[1]))
    return [left, middle, right]


def _data(solution: Solution, noise: Any, left: Axes, middle: Axes, label: str) -> None:
    residual, name = (
        (solution.residual / noise, "residual / noise") if np.any(noise) else (solution.residual, "residual")
    )
    if solution.y.ndim > 1:
        _image(left, solution.y, "data", solution.problem.operator.codomain)
        _image(middle, residual, name, solution.problem.operator.codomain)
        return
    s = observed_at(solution.problem.operator)
    label, s = ("index", np.arange(len(residual))) if s is None else (label, s)
    order = np.argsort(s)
    if np.iscomplexobj(residual) and np.any(noise):
        # Each part holds half of the variance.
        residual = residual * np.sqrt(2)
    for i, (part, word) in enumerate(_parts(solution.y)):
        left.plot(s, part(solution.y), style.marker(i), color="0.6", markersize=3, label=f"data{word}")
        left.plot(s[order], part(solution.fitted)[order], **style.series(i), label=f"fit{word}")
        middle.plot(s, part(residual), style.marker(i), color=style.colour(i), markersize=3, label=word[2:] or None)
    middle.axhline(0, color="0.3", linewidth=0.8)
    for axes, ylabel in ((left, "y"), (middle, name)):
        axes.set_xscale("log" if s.min() > 0 and np.median(s) < s.max() / 8 else "linear")
        style.finish(axes, label, ylabel)


def _unknown(solution: Solution, band: str | None, level: float, truth: Any, ax: Axes, label: str) -> None:
    X, digits = solution.problem.operator.domain, int(solution.dof < 100)
    title = f"{type(solution.filter).__name__}, {solution.dof:,.{digits}f} degrees of freedom"
    grid, t = getattr(X, "grid", None), None
    points: Any = solution.x.centers if isinstance(X, RKHS) else getattr(X, "nodes", np.zeros(0))
    if points.shape[1:] == (2,) and len(getattr(X, "shape", ())) < 2:
        draw(X, {"solution": solution.x}, ax, "x").set_title(style.text(title), fontsize="medium")
        return
    if isinstance(X, RKHS):
        if points.shape[1] != 1:
            raise ValueError("only functions of one or two variables can be drawn; evaluate solution(t) instead")
        t = np.linspace(solution.x.centers.min(), solution.x.centers.max(), 300)
    elif solution.x.ndim > 1:
        _image(ax, solution.x, title, X)
        return
    elif isinstance(grid, Interval) and grid.kind == "gauss" and solution.problem.model.box is None:
        t = np.linspace(grid.a, grid.b, max(300, grid.n))
    x = solution.x if t is None else solution(t)
    on_line = isinstance(X, FunctionSpace) and X.nodes.ndim == 1
    where = t if t is not None else X.nodes if isinstance(X, FunctionSpace) and on_line else np.arange(len(x))
    order = np.argsort(where)
    if band is not None and not np.iscomplexobj(x):
        spreads: Any = {"error": solution.error, "noise": solution.spread, "posterior": solution.posterior}
        lower, upper = spreads[band]().band(level, t)
        shade: dict[str, Any] = {
            "color": style.colour(0),
            "alpha": 0.25,
            "linewidth": 0,
            "label": f"{100 * level:g}%: {_BANDS[band]}",
        }
        ax.fill_between(where[order], lower[order], upper[order], **shade)
    for i, (part, word) in enumerate(_parts(x)):
        ax.plot(where[order], part(x)[order], **style.series(i), label=f"solution{word}")
    if truth is not None:
        if t is None:
            values = X.block(truth, "truth")[0][:, 0]
        else:
            values = tabulate(truth, "truth", t.shape, t) if callable(truth) else X.evaluate(truth, t)
        ax.plot(where[order], np.real(values)[order], **style.TRUTH, label="truth")
    bottom, top = ax.get_ylim()
    # Room for the legend, which would hide part of a broad peak.
    ax.set_ylim(bottom, top + 0.2 * (top - bottom))
    ax.set_xscale("log" if getattr(grid, "kind", None) == "log" else "linear")
    style.finish(ax, label if on_line or t is not None else "index", "x", style.text(title))


def _parts(values: Array) -> list[tuple[Any, str]]:
    return [(np.real, ", real"), (np.imag, ", imaginary")] if np.iscomplexobj(values) else [(np.real, "")]


def _ends(side: Any) -> tuple[float, float]:
    if getattr(side, "kind", None) == "log":
        return np.log10(side.a), np.log10(side.b)
    return (side.a, side.b) if is_linear(side) else (-1, 1)


def _image(ax: Axes, values: Array, title: str, space: Space) -> None:
    """Show the modulus of complex values, and the mean over any axes beyond the first two."""
    if isinstance(box := getattr(space, "grid", None), Box):
        (left, right), (bottom, top) = (_ends(axis) for axis in box.axes[:2])
        aspect = proportions(box) * (right - left) / (top - bottom)
        drawn = ax.imshow(picture(box, values), style.IMAGE_COLOURS, aspect=aspect, extent=(left, right, bottom, top))
        for side, axis in zip(box.axes, (ax.xaxis, ax.yaxis), strict=False):
            if getattr(side, "kind", None) == "log":
                axis.set_label_text(r"$\log_{10} t$")
            elif not is_linear(side):
                axis.set_ticks([])
    else:
        flat = (np.abs(values) if np.iscomplexobj(values) else values).mean(axis=tuple(range(2, values.ndim)))
        drawn = ax.imshow(flat, cmap=style.IMAGE_COLOURS)
    ax.figure.colorbar(drawn, ax=ax, shrink=0.8)
    ax.set_title(style.text(title), fontsize="medium")

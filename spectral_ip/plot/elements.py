"""Pictures of a space's elements: curves on the line, and images."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.functions import tabulate
from spectral_ip.plot import style
from spectral_ip.regularization.solution import Solution
from spectral_ip.spaces import RKHS, FunctionSpace, Space
from spectral_ip.spaces.grids import Box, Grid, Interval

_LONGEST = 6
"""A box is drawn at most this many times as long as it is wide."""


def reconstruction(solutions: Any, truth: Any = None, ax: Axes | None = None) -> Axes:
    """Draw solutions beside the truth: as curves, or as images side by side on one colour scale.

    Parameters
    ----------
    solutions : Solution, or a list or dict of them
    truth : element of the domain, optional
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes
    """
    named = by_label(solutions)
    space = next(iter(named.values())).problem.operator.domain
    return draw(space, {label: solution.x for label, solution in named.items()}, style.axes(ax), "x", truth)


def by_label(solutions: Any) -> dict[str, Solution]:
    """Return solutions of single right-hand sides, by a dict's keys or else by their filters and rules."""
    items = list(solutions.values()) if isinstance(solutions, Mapping) else solutions
    items = list(items) if isinstance(items, Sequence) else [items]
    if not items or not all(isinstance(item, Solution) for item in items):
        raise TypeError("this plot takes what solve returns, or a list or dict of those")
    if any(np.ndim(item.dof) for item in items):
        raise ValueError("this plot takes solutions of one right-hand side; pick it with column(j)")
    labels = [style.text(key) for key in solutions] if isinstance(solutions, Mapping) else list(map(describe, items))
    return {label if labels.count(label) == 1 else f"{label} ({i + 1})": items[i] for i, label in enumerate(labels)}


def describe(solution: Solution) -> str:
    """Return the filter, the rule and the parameter."""
    names = [type(solution.filter).__name__, *([] if solution.rule is None else [solution.rule.name])]
    return f"{style.text(*names)}, {parameter_text(solution)}"


def parameter_text(solution: Solution) -> str:
    """Return the parameter with its name."""
    name = solution.fits[0].family.parameter_name
    return f"λ = {solution.parameter:.2g}" if name == "lam" else f"k = {solution.parameter:.5g}"


def draw(space: Space, elements: dict[str, Any], ax: Axes, name: str, truth: Any = None) -> Axes:
    """Draw labelled elements of one space. Of complex ones it shows the real part on the line, else the modulus."""
    if truth is not None and not (isinstance(space, RKHS) and callable(truth)):
        truth = space.element(space.block(truth, "truth")[0], True)
    everything = elements if truth is None else {"truth": truth, **elements}
    if len(getattr(space, "shape", ())) > 1:
        return _images(space, everything, ax)
    if isinstance(space, FunctionSpace) and space.nodes.ndim > 1:
        return _scattered(space.nodes, everything, ax)
    if isinstance(space, RKHS) and (centres := np.vstack([x.centers for x in elements.values()])).shape[1] == 2:
        return _scattered(
            centres, {key: tabulate(x, key, centres.shape[:1], centres) for key, x in everything.items()}, ax
        )
    t, label = _abscissae(space, list(elements.values()))
    order = np.argsort(t)
    curves = {key: (tabulate(x, key, t.shape, t) if callable(x) else x)[order] for key, x in everything.items()}
    for i, (key, values) in enumerate(curves.items(), -(truth is not None)):
        look = {**style.TRUTH, "zorder": 3} if i < 0 else style.series(i)
        ax.plot(t[order], values.real, label=key, **look)
    ax.set_xscale("log" if t.min() > 0 and np.median(t) < t.max() / 5 else "linear")
    return style.finish(ax, label, f"Re {name}" if any(map(np.iscomplexobj, curves.values())) else name)


def _abscissae(space: Space, elements: list[Any]) -> tuple[Array, str]:
    if isinstance(space, RKHS):
        centres = np.vstack([x.centers for x in elements])
        if centres.shape[1] != 1:
            raise ValueError("only functions of one or two variables in an RKHS can be drawn")
        return np.linspace(centres.min(), centres.max(), 300), "t"
    return (space.nodes, "t") if isinstance(space, FunctionSpace) else (np.arange(len(elements[0])), "index")


def _real(values: Array) -> Array:
    return np.abs(values) if np.iscomplexobj(values) else values


def picture(box: Box, x: Array) -> Array:
    """Return a function as an image, with its first variable across and its second up, averaged over any others."""
    for axis in box.axes[:2]:
        x = _in_pixels(axis, x).swapaxes(0, 1)
    x = _real(x)
    for axis in box.axes[:1:-1]:
        x = np.average(x, -1, axis.weights)
    return x.T[::-1]


def _in_pixels(axis: Grid, x: Array) -> Array:
    """Resample the first axis evenly in t, or in the variable of a log or an unbounded side. Cells stay as they are."""
    count = max(len(x), 100)
    if not isinstance(axis, Interval):
        t = np.linspace(axis.nodes.min(), axis.nodes.max(), count)
    elif axis.has_cells:
        return x.repeat(count // len(x), axis=0)
    else:
        t = axis.from_reference((2 * np.arange(count) + 1) / count - 1)
    return np.reshape(axis.interpolation(t[:, None]) @ x.reshape(len(x), -1), (count, *x.shape[1:]))


def is_linear(axis: Grid) -> bool:
    """Whether the pixels along a side are evenly spaced in t."""
    return isinstance(axis, Interval) and axis.kind != "log" and bool(np.isfinite(axis.b - axis.a))


def proportions(box: Box) -> float:
    """Return the height of a picture over its width. A log or an unbounded side has no length to compare."""
    lengths = [axis.b - axis.a for axis in box.axes[:2] if isinstance(axis, Interval) and is_linear(axis)]
    if len(lengths) < 2:
        return 1.0
    return float(np.clip(lengths[1] / lengths[0], 1 / _LONGEST, _LONGEST))


def _images(space: Space, elements: dict[str, Array], ax: Axes) -> Axes:
    """Lay the images out in a row. Axes beyond the first two are averaged."""
    grid, aspect = getattr(space, "grid", None), 1.0
    if isinstance(grid, Box):
        images = [picture(grid, x) for x in elements.values()]
        aspect = proportions(grid) * images[0].shape[1] / len(images[0])
    else:
        images = [_real(x).mean(axis=tuple(range(2, x.ndim))) for x in elements.values()]
    gutter = np.full((len(images[0]), images[0].shape[1] // 25 + 1), np.nan)
    row = np.hstack([part for image in images for part in (gutter, image)][1:])
    low, high = (images[0].min(), images[0].max()) if "truth" in elements else (np.nanmin(row), np.nanmax(row))
    _colour_bar(ax, ax.imshow(row, cmap=style.IMAGE_COLOURS, vmin=low, vmax=high, aspect=aspect))
    return _captioned(ax, list(elements), images[0].shape[1] / 2, images[0].shape[1] + gutter.shape[1])


def _scattered(nodes: Array, elements: dict[str, Array], ax: Axes) -> Axes:
    """Lay values at scattered nodes out in a row, by their first two coordinates."""
    width = np.ptp(nodes[:, 0])
    across = np.concatenate([nodes[:, 0] + 1.1 * width * i for i in range(len(elements))])
    values = _real(np.concatenate(list(elements.values())))
    _colour_bar(ax, ax.scatter(across, np.tile(nodes[:, 1], len(elements)), s=14, c=values, cmap=style.IMAGE_COLOURS))
    ax.set_aspect("equal")
    return _captioned(ax, list(elements), nodes[:, 0].min() + width / 2, 1.1 * width)


def _colour_bar(ax: Axes, drawn: Any) -> None:
    ax.figure.colorbar(drawn, cax=ax.inset_axes((1.02, 0, 0.02, 1)))


def _captioned(ax: Axes, labels: list[str], first: float, step: float) -> Axes:
    captions = [label.replace(", ", "\n") for label in labels]
    ax.set_xticks(first + step * np.arange(len(labels)), captions, fontsize="small")
    ax.set_yticks([])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax

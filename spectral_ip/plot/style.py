"""What the plots share: colours, markers, axes and text. Matplotlib's global settings are left alone."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation, Transform

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette, which colour-blind readers can tell apart, less its faint yellow."""
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
DASHES = ("-", "--", "-.", ":")
TRUTH: dict[str, Any] = {"color": "0.25", "linestyle": "--", "linewidth": 1.2}
"""The line of a true solution or a theoretical value."""
IMAGE_COLOURS = "cividis"
PANEL = (5.2, 3.7)
"""The size of one panel, in inches."""
_FORMULA = re.compile(r"(\$(?!\s)[^$]+(?<![\s\\])\$(?!\d))")
"""Dollar signs that hug their content. Those of "$5 or $6" do not."""


def series(i: int) -> dict[str, Any]:
    """Return the colour and dashes of the i-th line, which differ in print without colour too."""
    return {"color": colour(i), "linestyle": DASHES[i % len(DASHES)], "linewidth": 1.7}


def colour(i: int) -> str:
    """Return the i-th colour."""
    return COLOURS[i % len(COLOURS)]


def marker(i: int) -> str:
    """Return the i-th marker."""
    return MARKERS[i % len(MARKERS)]


def panels(rows: int = 1, columns: int = 1, size: tuple[float, float] = PANEL) -> tuple[Figure, list[Axes]]:
    """Return a new figure and its axes, row by row."""
    figure, grid = plt.subplots(rows, columns, figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, list(np.ravel(grid))


def axes(ax: Axes | None) -> Axes:
    """Return the axes given, or those of a new figure."""
    return panels()[1][0] if ax is None else ax


def finish(ax: Axes, xlabel: str, ylabel: str, title: str = "") -> Axes:
    """Label the axes, lighten their frame, and add a legend if anything drawn has a label."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if title:
        ax.set_title(title, fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.7)
    ax.set_axisbelow(True)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", framealpha=0.85, edgecolor="none")
    return ax


def text(*names: object) -> str:
    """Return users' names, joined, as a label. A formula between dollar signs is typeset, and all else is text."""
    parts = _FORMULA.split(", ".join(map(str, names)))
    label = "".join(part if i % 2 and _is_typeset(part) else part.replace("$", r"\$") for i, part in enumerate(parts))
    return " " + label if label.startswith("_") else label


def _is_typeset(formula: str) -> bool:
    try:
        MathTextParser("path").parse(formula)
    except ValueError:
        return False
    return True


def shift(ax: Axes, points: float) -> Transform:
    """Return the move upwards by so many points."""
    return ScaledTranslation(0, points / 72, ax.figure.dpi_scale_trans)


def touch(texts: Sequence[Text]) -> bool:
    """Return whether any two of these texts, as last laid out, come within a few pixels of each other."""
    boxes = [text.get_window_extent().padded(2) for text in texts]
    return any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def spread_ticks(ax: Axes) -> None:
    """Slant the labels of the x axis if they would touch."""
    ax.figure.figure.draw_without_rendering()
    if touch(ax.get_xticklabels()):
        plt.setp(ax.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")

"""Errors against the noise level or the sample size, in as many panels as they need."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from spectral_ip.experiments.study import Case, Study, trend
from spectral_ip.plot import style

_FEW, _MOST = 4, len(style.COLOURS)
"""So many curves share a panel whatever they show, and so many at most."""
_LEVELS = {"noise_level": "noise level δ/‖y‖", "sample_size": "examples ℓ"}


def rates(study: Study, ax: Any = None, by: str | Sequence[str] | None = None) -> Axes:
    """Draw the median error and its quartiles against the noise level, or the excess risk against the sample size.

    The legend gives each fitted exponent. Dotted lines are the theory's: the worst case, at the height of the errors,
    or the risk's leading term. A learning curve also shows `learning.risk_bound`, if y is bounded.

    Parameters
    ----------
    study : Study
    ax : Axes or sequence of Axes, optional
        One for all the curves, or one for each panel.
    by : str or sequence of str, optional
        The factors that get a panel for each value: "problem", "variant", "rule" or "filter". By default they are taken
        in that order, until no panel has more than seven curves.

    Returns
    -------
    Axes
        The first panel; its `figure` has the others.
    """
    table, factors = study.rates(), study.factors[:-1]
    fits = {row[: len(factors)]: row[len(factors) :] for row in table.rows}
    outer = [by] if isinstance(by, str) else _facets(study, ax) if by is None else list(by)
    if study.level in outer:
        raise ValueError(f"{study.level} runs along the axis, so it cannot have panels")
    inner = [factor for factor in study.varying() if factor in factors and factor not in outer] or ["filter", "rule"]
    panels, looks = list(study.groups(outer)), list(study.groups(inner))
    axes = _axes(ax, len(panels), len(study.values(outer[-1])) if len(outer) > 1 else 3, len(looks))
    for key, panel in zip(panels, axes, strict=True):
        part = study.select(**dict(zip(outer, key, strict=True)))
        for names, cases in part.groups(factors).items():
            own = tuple(getattr(cases[0], factor) for factor in inner)
            _curve(panel, cases, looks.index(own), style.text(*own) + _exponents(*fits[names]))
        if hasattr(part, "bounds"):
            _bounds(panel, part)
        style.finish(panel, _LEVELS[study.level], study.measured, style.text(*key))
        _ticks(panel, part)
        # Inside the frame a legend would hide some of the curves. Its place is in points, whatever the panel's height.
        below = panel.transAxes + style.shift(panel, -34)
        panel.legend(fontsize="small", frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below)
    return axes[0]


def _facets(study: Study, ax: Any) -> list[str]:
    factors = study.factors[:-1]
    if isinstance(ax, Axes) or (ax is None and len(study.groups(factors)) <= _FEW):
        return []
    varying: list[str] = [factor for factor in ("problem", "variant", "rule", "filter") if factor in study.varying()]
    for count in range(len(varying)):
        enough = len(study.groups(varying[count:])) <= _MOST and "problem" not in varying[count:]
        if enough if ax is None else len(study.groups(varying[:count])) == np.size(ax):
            return varying[:count]
    return varying if ax is not None else varying[:-1]


def _axes(ax: Any, count: int, across: int, curves: int) -> list[Axes]:
    if ax is not None:
        if np.size(ax) != count:
            raise ValueError(f"this plot has {count} panels, but ax holds {np.size(ax)}; choose the panels with by=")
        return list(np.ravel(ax))
    columns = min(count, across if across <= 5 else 3)
    size = style.PANEL[0] if count == 1 else 4.3, 3.4 + 0.2 * curves
    axes = style.panels(-(-count // columns), columns, size)[1]
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def _exponents(exponent: float, low: float, high: float, theory: float) -> str:
    measured = f": {exponent:.2f} ± {high - exponent:.2f}" if np.isfinite(exponent) else ""
    return (measured + (f" (theory {theory:.2f})" if np.isfinite(theory) else "")).replace("-", "−")


def _curve(ax: Axes, cases: list[Case], i: int, label: str) -> None:
    levels, low, median, high = trend(cases, [0.25, 0.5, 0.75])
    ax.loglog(levels, median, marker=style.marker(i), markersize=4.5, color=style.colour(i), label=label)
    ax.fill_between(levels, low, high, color=style.colour(i), alpha=0.15, linewidth=0)
    if (np.isfinite(median) & (median > 0)).all():
        ax.loglog(levels, cases[0].expected.curve(levels, median), ":", color=style.colour(i), linewidth=1.3)


def _ticks(ax: Axes, study: Study) -> None:
    """Label a short axis at the levels themselves, where Matplotlib would crowd it with products."""
    levels = sorted(level for level in study.values(study.level) if level > 0)
    if levels[-1] < (300 if levels[0] >= 1 else 20) * levels[0]:
        shown = levels[:: len(levels) // 7 + 1]
        ax.set_xticks(shown, [f"{level:.5g}" if level >= 1 else f"{level:.2g}" for level in shown])
        ax.set_xticks([], minor=True)
    low, high = ax.get_ylim()
    if high < 10 * low:
        ax.yaxis.set(major_formatter="{x:g}", minor_formatter="{x:g}")


def _bounds(ax: Axes, study: Any) -> None:
    names, sizes = study.values("problem"), sorted(study.values(study.level))
    for i, name in enumerate(names, 1):
        if np.isfinite(bounds := study.bounds(name)).all():
            label = style.text("95% bound of De Vito et al.", *[name] * (len(names) > 1))
            ax.loglog(sizes, bounds, label=label, **style.TRUTH | {"linestyle": style.series(i)["linestyle"]})

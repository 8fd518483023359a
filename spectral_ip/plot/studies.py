"""Pictures of a comparison."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from spectral_ip.experiments.study import Study, pooled, quantile
from spectral_ip.plot import style
from spectral_ip.plot.elements import draw
from spectral_ip.plot.operators import picard
from spectral_ip.plot.parameters import semiconvergence

_WORST_SHOWN = 100


def comparison(study: Study, ax: Axes | None = None) -> Axes:
    """Draw each filter's and rule's ratio to the oracle's error: its median, quartiles and 5% to 95% range.

    Problems and noise levels are pooled. Above each is the share of draws beyond 10×, those without an answer included;
    "none" marks a pair that never had one. With several variants, the best error is that of the best variant.

    Parameters
    ----------
    study : Study
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes
    """
    study = _against_best_variant(study)
    by = ["variant", "filter"] if "variant" in study.varying() else ["filter"]
    rules, filters, groups = study.values("rule"), list(study.groups(by)), study.groups([*by, "rule"])
    each = max(0.15 * (len(filters) + 1), min(0.06 * max(map(len, rules)), 1.2))
    size = max(style.PANEL[0], 3.2 + each * len(rules)), style.PANEL[1] + 0.5
    ax = style.panels(size=size)[1][0] if ax is None else ax
    labelled, top, shares = set(), 1.25, []
    for (*names, rule), cases in groups.items():
        i, ratios = filters.index(tuple(names)), pooled(cases, "ratios")
        x = rules.index(rule) + 0.8 * ((i + 0.5) / len(filters) - 0.5)
        low, first, median, third, high = quantile(ratios, [0.05, 0.25, 0.5, 0.75, 0.95]).clip(max=_WORST_SHOWN)
        ax.vlines([x, x], [low, first], [high, third], color=style.colour(i), linewidths=[1.2, 5])
        label, top = None if i in labelled else style.text(*names), max(top, high)
        ax.plot(x, median, style.marker(i), color=style.colour(i), markeredgecolor="white", markersize=8, label=label)
        labelled.add(i)
        if share := np.mean(~(ratios <= 10)):
            words = "<1%" if share < 0.01 else f"{share:.0%}"
            words = "none" if all(len(case.reasons) == len(case.errors) for case in cases) else words
            shares.append(ax.annotate(words, (x, high), (0, 4), textcoords="offset points", ha="center", fontsize=8))
    ax.set(yscale="log", ylim=(top**-0.04, top**1.2), xlim=(-0.5, len(rules) - 0.5))
    ax.set_xticks(range(len(rules)), [style.text(rule) for rule in rules])
    ticks = (1, 1.1, 1.2, 1.3, 1.5, 2, 3) if top < 3 else (1, 2, 5, 10, 20, 50, _WORST_SHOWN)
    ax.set_yticks([tick for tick in ticks if tick <= top**1.15])
    ax.yaxis.set(major_formatter=FuncFormatter(_ratio_text), minor_locator=NullLocator())
    style.finish(ax, "rule", "error / best error", "Median, quartiles and 5–95%\nAbove: share of draws beyond 10×")
    ax.grid(False, axis="x")
    ax.legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    style.spread_ticks(ax)
    if style.touch(shares):
        plt.setp(shares, rotation=90)
    return ax


def _against_best_variant(study: Study) -> Study:
    cases = []
    for rivals in study.groups([factor for factor in study.factors if factor != "variant"]).values():
        least = np.fmin.reduce([case.oracle_errors for case in rivals])
        cases += [replace(case, oracle_errors=least) for case in rivals]
    return replace(study, cases=tuple(cases))


def overview(study: Study) -> Figure:
    """Return one figure: a draw of the first problem and its reconstructions, above the whole `comparison`.

    Parameters
    ----------
    study : Study

    Returns
    -------
    Figure

    Raises
    ------
    ValueError
        For a study of a learning problem.
    """
    if study.level != "noise_level":
        raise ValueError("overview draws test problems; for a population use rates or comparison")
    first = study.cases[0]
    problem, level = study.problems[first.problem], first.noise_level
    part = study.select(**{key: getattr(first, key) for key in study.factors if key not in ("filter", "rule")})
    # The first rule that answers stands for each filter.
    answered = [[case for case in cases if 0 not in case.reasons] for cases in part.groups(["filter"]).values()]
    solutions = {
        style.text(case.filter, case.rule): part.solution(filter=case.filter, rule=case.rule).x
        for case in [cases[0] for cases in answered if cases]
    }
    X, y = problem.operator.domain, problem.noisy(level, noise=study.noise, seed=study.seed)
    is_image = len(getattr(X, "shape", ())) > 1
    layout = ["ABBB", "DDDD"] if is_image else ["ACB", "DDD"]
    figure, axes = plt.subplot_mosaic("\n".join(layout), figsize=(11.5, 6.6), layout="constrained")
    if is_image:
        draw(problem.operator.codomain, {"data": y}, axes["A"], "y").set_title("One draw", fontsize="medium")
    else:
        picard(problem.operator, y, ax=axes["A"]).set_title("Picard plot of one draw", fontsize="medium")
        semiconvergence(problem, y, [study.filters[name] for name in part.values("filter")], axes["C"])
        axes["C"].set_title("Error of that draw at every parameter", fontsize="medium")
    draw(X, solutions, axes["B"], "x", problem.solution).set_title("Reconstructions of that draw", fontsize="medium")
    comparison(study, axes["D"])
    shown = f"\nAbove: {style.text(first.problem)} at noise {level:.3g}. Below: all problems and noise levels pooled."
    figure.suptitle(style.text(study.describe()) + shown * (len(part.cases) < len(study.cases)))
    return figure


def _ratio_text(value: float, position: int) -> str:
    return f"≥{value:g}" if value >= _WORST_SHOWN else f"{value:g}"

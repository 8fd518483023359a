"""Pictures of a comparison."""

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
    "none" marks a pair that never had one.
    """
    ax, rules, filters = style.axes(ax), study.values("rule"), study.values("filter")
    labelled, top = set(), 1.25
    for (filter, rule), cases in study.groups(["filter", "rule"]).items():
        i, ratios = filters.index(filter), pooled(cases, "ratios")
        x = rules.index(rule) + 0.8 * ((i + 0.5) / len(filters) - 0.5)
        low, first, median, third, high = quantile(ratios, [0.05, 0.25, 0.5, 0.75, 0.95]).clip(max=_WORST_SHOWN)
        ax.vlines([x, x], [low, first], [high, third], color=style.colour(i), linewidths=[1.2, 5])
        label, top = None if filter in labelled else style.text(filter), max(top, high)
        ax.plot(x, median, style.marker(i), color=style.colour(i), markeredgecolor="white", markersize=8, label=label)
        labelled.add(filter)
        if share := np.mean(~(ratios <= 10)):
            words = "<1%" if share < 0.01 else f"{share:.0%}"
            words = "none" if all(len(case.reasons) == len(case.errors) for case in cases) else words
            turn = 90 * (len(rules) * len(filters) > 24)
            ax.annotate(words, (x, high), (0, 4), textcoords="offset points", ha="center", fontsize=8, rotation=turn)
    ax.set(yscale="log", ylim=(top**-0.04, top**1.15), xlim=(-0.5, len(rules) - 0.5))
    ax.set_xticks(range(len(rules)), [style.text(rule) for rule in rules], rotation=30 * (len(rules) > 7))
    ticks = (1, 1.1, 1.2, 1.3, 1.5, 2, 3) if top < 3 else (1, 2, 5, 10, 20, 50, _WORST_SHOWN)
    ax.set_yticks([tick for tick in ticks if tick <= top**1.15])
    ax.yaxis.set(major_formatter=FuncFormatter(_ratio_text), minor_locator=NullLocator())
    style.finish(ax, "rule", "error / best error", "Median, quartiles, 5–95%; above: share of draws beyond 10×")
    ax.grid(False, axis="x")
    ax.legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def rates(study: Study, ax: Axes | None = None) -> Axes:
    """Draw the median error against the noise level, with the fitted exponent; dotted lines have the theory's slope."""
    ax, table = style.axes(ax), study.rates()
    factors = ["problem", "filter", "rule"]
    named = [i for i, factor in enumerate(factors) if factor in study.varying()] or [1, 2]
    for i, (row, cases) in enumerate(zip(table.rows, study.groups(factors).values(), strict=True)):
        cases = sorted((case for case in cases if case.noise_level > 0), key=lambda case: case.noise_level)
        levels, (exponent, _, high, theory) = np.array([case.noise_level for case in cases]), row[3:]
        low, median, upper = np.array([quantile(pooled([case], "errors"), [0.25, 0.5, 0.75]) for case in cases]).T
        label = style.text(*(row[j] for j in named))
        label += f": {exponent:.2f} ± {high - exponent:.2f}" * bool(np.isfinite(exponent))
        label += f" (worst case {theory:.2f})" * bool(np.isfinite(theory))
        ax.loglog(levels, median, marker=style.marker(i), markersize=4.5, color=style.colour(i), label=label)
        ax.fill_between(levels, low, upper, color=style.colour(i), alpha=0.15, linewidth=0)
        if np.isfinite(theory):
            ax.loglog(levels, median[-1] * (levels / levels[-1]) ** theory, ":", color=style.colour(i), linewidth=1.3)
    style.finish(ax, "noise level δ/‖y‖", f"relative {study.error} error")
    if len(table.rows) > 3:
        ax.legend(fontsize="small", frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.2))
    return ax


def overview(study: Study) -> Figure:
    """Return one figure: a draw of the first problem and its reconstructions, above the whole `comparison`."""
    first = study.cases[0]
    problem, level = study.problems[first.problem], first.noise_level
    part = study.select(problem=first.problem, noise_level=level)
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

"""The steps of a nonlinear solve."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from spectral_ip.plot import style
from spectral_ip.regularization.outer.result import IteratedSolution


def history(solution: Any, ax: Axes | None = None) -> Axes:
    """Draw how a solve with a `NonlinearOperator` or a `ParametricOperator` settled.

    Parameters
    ----------
    solution : Solution
        Or the `solution` of a `ConvergenceError`. Gauss–Newton shows its parameter, residual and relative step;
        variable projection shows how far −2·log likelihood and each setting were from their final values.
    ax : Axes, optional

    Returns
    -------
    Axes

    Raises
    ------
    TypeError
        If the solve was linear, and so has no history.
    """
    if not isinstance(solution, IteratedSolution):
        raise TypeError("only the solution of a NonlinearOperator or a ParametricOperator has a history")
    ax, steps = style.axes(ax), solution.history
    if "theta" in steps:
        std = np.ravel(solution.theta_std)
        gaps = np.abs(steps["theta"] - np.ravel(solution.theta)) / np.where(std > 0, std, 1)
        lines = {"−2·log likelihood, above its least": steps["deviance"]}
        lines |= {f"θ[{j}], in deviations from its end": gaps[:, j] for j in np.flatnonzero(std)}
        ax.set_yscale("symlog", linthresh=1)
    else:
        name = solution.fits[0].family.parameter_name.replace("lam", "λ")
        lines = {name: steps["parameter"], "residual norm": steps["residual_norm"], "relative step": steps["change"]}
        ax.set_yscale("log", nonpositive="mask")
    for i, (label, values) in enumerate(lines.items()):
        ax.plot(
            np.arange(len(values)) + 1, values, marker=style.marker(i), markersize=4, label=label, **style.series(i)
        )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return style.finish(ax, "step", "")

"""Pictures of an operator's singular system, and of filters on it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from spectral_ip.linalg.arrays import Array, as_count
from spectral_ip.operators import Operator, SingularSystem, asoperator
from spectral_ip.operators.decompose import is_small
from spectral_ip.plot import style
from spectral_ip.plot.elements import by_label, draw

_MOST_POINTS = 400
_LEADING = 50


def singular_values(A: Any, rank: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw σᵢ against i: by default all above rounding level, or the first 50 of a large operator without structure.

    Parameters
    ----------
    A : Operator, or anything that `asoperator` takes
    rank : int, optional
        How many singular values to show.
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes
    """
    ax, sigma = style.axes(ax), _system(asoperator(A), rank).s
    _sequence(ax, sigma, len(ax.lines))
    return style.finish(ax, "i", r"singular value $\sigma_i$")


def singular_functions(A: Any, count: int = 4, side: str = "right", ax: Axes | None = None) -> Axes:
    """Draw the first `count` singular functions: vᵢ on the "right", in the domain, or uᵢ on the "left".

    Parameters
    ----------
    A : Operator, or anything that `asoperator` takes
    count : int
        How many to draw.
    side : {"right", "left"}
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes
    """
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    system = asoperator(A).svd(as_count(count, "count", least=1))
    system, letter = (system, "v") if side == "right" else (system.H, "u")
    functions = {f"${letter}_{{{i + 1}}}$, σ = {sigma:.2g}": system.v(i) for i, sigma in enumerate(system.s)}
    ax = draw(system.right.codomain, functions, style.axes(ax), f"${letter}_i$")
    if side == "left" and ax.get_xlabel() == "t":
        ax.set_xlabel("s")
    return ax


def picard(A: Any, y: Any, rank: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw σᵢ, |⟨y, uᵢ⟩| and their ratio. Where the coefficients level off, noise has taken over.

    Parameters
    ----------
    A : Operator, or anything that `asoperator` takes
    y : element of the codomain
        The data.
    rank : int, optional
        How many singular values to show.
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes

    Raises
    ------
    ValueError
        If y holds several right-hand sides.
    """
    A = asoperator(A)
    data, single = A.codomain.block(y, "y")
    if not single:
        raise ValueError("picard takes one right-hand side")
    ax, system = style.axes(ax), _system(A, rank)
    coefficients = np.abs(system.U.adjmat(data)[:, 0])
    _sequence(ax, system.s, 0, r"$\sigma_i$")
    _sequence(ax, coefficients, 1, r"$|\langle y, u_i \rangle|$")
    _sequence(ax, coefficients / system.s, 2, r"$|\langle y, u_i \rangle| \,/\, \sigma_i$")
    return style.finish(ax, "i", "size")


def filter_factors(solutions: Any, ax: Axes | None = None) -> Axes:
    """Draw the share f = σ²·g(σ²) of each singular component that a solution, or each in a list or dict, keeps.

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
    ax, least = style.axes(ax), np.inf
    for i, (label, solution) in enumerate(by_label(solutions).items()):
        fit = solution.fits[0]
        sigma = fit.family.vectors.system.sigma
        f = fit.family.at(fit.choice.p[None]).f[0, 0, : len(sigma)]
        order = np.argsort(-sigma)[_thinned(len(sigma))]
        dots: dict[str, Any] = {"marker": style.marker(i), "markersize": 4} if len(order) <= 64 else {}
        ax.plot(sigma[order], f[order], label=label, **style.series(i), **dots)
        least = min(least, sigma[np.abs(f) > 0.01].min(initial=sigma.max(initial=1)) / 30)
    ax.set_xscale("log")
    low, high = ax.dataLim.intervalx
    ax.set_xlim(1.5 * high, max(low / 1.5, least))
    # CGLS may swing wildly where the data have no weight.
    ax.set_ylim(max(ax.get_ylim()[0], -0.5), min(ax.get_ylim()[1], 2))
    return style.finish(ax, "singular value σ", "filter factor")


def _system(A: Operator, rank: int | None) -> SingularSystem:
    return A.svd(_LEADING if rank is None and A.cheap_svd is None and not is_small(A) else rank).nonzero()


def _thinned(count: int) -> Array:
    """Return all of a few indices, or some of many, evenly in their logarithm."""
    if count <= _MOST_POINTS:
        return np.arange(count)
    indices: Array = np.unique(np.geomspace(1, count, _MOST_POINTS).round().astype(int)) - 1
    return indices


def _sequence(ax: Axes, values: Array, i: int, label: str | None = None) -> None:
    shown = _thinned(len(values))
    size = 4.5 if len(shown) <= 64 else 2.5
    ax.plot(shown + 1, values[shown], style.marker(i), color=style.colour(i), markersize=size, label=label)
    ax.set_yscale("log", nonpositive="mask")
    if len(values) > 100:
        ax.set_xscale("log")
    else:
        ax.locator_params(axis="x", integer=True)

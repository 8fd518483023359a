"""Whether a grid resolves a density, judged by a finer rule that crowds round the trouble."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.spaces.grids import Grid, Interval

_ON_GAUSS_NODES, _ON_CELLS, _IF_UNBOUNDED = 0.005, 0.01, 1e-4
_MOST_NODES, _LEAST_NODES = 2**21, 2**13


def require_resolved_density(grid: Grid, weights: Array, density: Callable[[Array], Array]) -> None:
    """Refuse a density whose mass these weights miss. It is a function of points listed as a user's function takes."""
    if any(side.adapted for side in grid.sides):
        # On a line the rule is the density's own. On a box it is that of one section.
        if grid.dimension == 1:
            return
        coarse, fine = (_enveloped_mass(each, density) for each in (grid, grid.refined()))
        error = abs(coarse - fine) / fine
        # The two rules err alike, so their difference understates the error.
        tolerance = _ON_CELLS / 4 if any(side.has_cells for side in grid.sides) else _IF_UNBOUNDED
    else:
        heights = (weights / grid.weights).ravel()
        centre = grid.nodes.reshape(len(heights), -1)[heights.argmax()]
        nodes, masses = _finer_rule(grid.sides, _finer_counts(grid.sides), centre)
        values = _probed(density, nodes, grid)
        error = abs(weights.sum() - masses @ values) / max(masses @ values, weights.sum())
        # The error of a bounded density falls quickly with more nodes; that of a singular one stays large.
        tolerance = _IF_UNBOUNDED if values.max() > 2 * heights.max() else _tolerance(grid)
    if not error <= tolerance:
        raise ValueError(
            f"the density is not resolved on {grid}: its integral is off by about {error:.2%}, so it is divergent, "
            "singular away from the ends, or too peaked or rough for these nodes. Use more nodes or a log grid, change "
            "the variable, or give nodes and weights of your own to L2.from_quadrature"
        )


def _enveloped_mass(grid: Grid, density: Callable[[Array], Array]) -> float:
    """Return the integral of the density times the squared envelope, which is finite on an unbounded grid too."""
    weights = [side.weights * side.envelope(side.nodes) ** 2 for side in grid.sides]
    return float(functools.reduce(np.kron, weights) @ density(grid.nodes.reshape(-1, len(weights))))


def _tolerance(grid: Grid) -> float:
    return _ON_CELLS if any(side.has_cells for side in grid.sides) else _ON_GAUSS_NODES


def _probed(f: Callable[[Array], Array], points: Array, grid: Grid) -> Array:
    """Return f at the points of a finer rule, leaving out any that rounding has put on a singularity."""
    try:
        values = f(points)
    except ValueError:
        values = np.full(len(points), np.nan)
    if np.isnan(values).any():
        # A function that interpolates a table may have no value beyond the outermost nodes.
        inner = points.clip(*np.transpose([side.nodes[[0, -1]] for side in grid.sides]))
        values = np.where(np.isnan(values), f(inner), values)
    return np.where(np.isfinite(values), values, 0)


def _finer_counts(sides: Sequence[Interval]) -> list[int]:
    """Return how many nodes `_finer_rule` needs on each side of its centre."""
    d = len(sides)
    floor, ceiling = int(_LEAST_NODES ** (1 / d)) // 2, int(_MOST_NODES ** (1 / d)) // 2
    return [max(min(max(2 * side.n + 8, floor), ceiling), side.n // 2 + 1) for side in sides]


def _finer_rule(sides: Sequence[Interval], counts: Sequence[int], centre: Array) -> tuple[Array, Array]:
    """Return a list of nodes, and weights. Each axis is cut at the centre, and no node lies on a cut or an end.

    It is the midpoint rule after a change of variable that is flat at the ends of each piece.
    """
    nodes, weights = [], []
    for side, count, cut in zip(sides, counts, centre, strict=True):
        x = (np.arange(count) + 0.5) / count
        fractions, shares = x**3 * (10 - 15 * x + 6 * x**2), (x * (1 - x)) ** 2
        middle = side.to_reference(np.clip(cut, side.a, side.b)).clip(-0.999, 0.999)
        t = side.from_reference(np.r_[-1 + (1 + middle) * fractions, middle + (1 - middle) * fractions])
        nodes.append(t.clip(np.nextafter(side.a, side.b), np.nextafter(side.b, side.a)))
        weights.append(np.outer([1 + middle, 1 - middle], shares / shares.sum()).ravel() * side.stretch(t))
    rows = np.stack(np.meshgrid(*nodes, indexing="ij", copy=False), axis=-1).reshape(-1, len(sides))
    return rows[:, 0] if len(sides) == 1 else rows, functools.reduce(np.multiply.outer, weights).ravel()

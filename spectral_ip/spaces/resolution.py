"""Whether a grid resolves what is integrated on it, judged by a finer rule that crowds round the trouble."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.spaces.grids import Grid, Interval

_ON_GAUSS_NODES, _ON_CELLS, _IF_UNBOUNDED = 0.005, 0.01, 1e-4
_MOST_NODES, _ROWS, _LEAST_WORK = 2**21, (8, 128), 2**20
_OWN_RULE = "take the plain sum over nodes and weights of your own, with L2.from_quadrature"


def require_resolved_density(grid: Grid, weights: Array, density: Callable[[Array], Array]) -> None:
    """Refuse a density whose mass these weights miss. It is a function of points listed as a user's function takes."""
    heights = (weights / grid.weights).ravel()
    centre = grid.nodes.reshape(len(heights), -1)[heights.argmax()]
    nodes, masses = _finer_rule(grid.sides, _finer_counts(grid.sides, 2**13), centre)
    values = _probed(density, nodes, grid)
    error = abs(weights.sum() - masses @ values) / max(masses @ values, weights.sum())
    # The error of a bounded density falls quickly with more nodes; that of a singular one stays large.
    if error > (_IF_UNBOUNDED if values.max() > 2 * heights.max() else _tolerance(grid)):
        raise ValueError(
            f"the density is not resolved on {grid}: its integral is off by about {error:.2%}, so it is singular, "
            f"or too peaked or rough for these nodes. Use more nodes or a log grid, change the variable, or {_OWN_RULE}"
        )


def require_resolved_kernel(grid: Grid, matrix: Array, points: Array, k: Callable[[int, Array], Array]) -> None:
    """Refuse a matrix whose rows do not integrate the functions k(i, ·), each seen from one of the points."""
    counts, nodes = _finer_counts(grid.sides), grid.nodes.reshape(matrix.shape[1], -1)
    count = int(np.clip(max(_LEAST_WORK, matrix.size // 4) // math.prod(2 * n for n in counts), *_ROWS))
    rows, shares = _sample_of_rows(matrix, count)
    gaps, sizes = np.zeros((2, len(rows), 2))
    for j, i in enumerate(rows):
        # Kernels are rough at t = s; if s is no point of the domain, the largest entry shows where.
        centre = points[i] if points.shape[1] == grid.dimension else nodes[np.abs(matrix[i]).argmax()]
        t, weights = _finer_rule(grid.sides, counts, centre)
        terms = weights * _probed(functools.partial(k, i), t, grid)
        coarse, fine = (np.array([f, f * _window(grid, at, centre)]) for f, at in ((matrix[i], nodes), (terms, t)))
        gaps[j] = np.abs(coarse.sum(axis=1) - fine.sum(axis=1))
        sizes[j] = np.maximum(np.abs(coarse).sum(axis=1), np.abs(fine).sum(axis=1))
    gap, size = (column_norms(np.sqrt(shares)[:, None] * table) for table in (gaps, sizes))
    errors = gap / np.maximum(size, 1e-6 * size.max() or 1)
    if errors.max() > _tolerance(grid):
        worst = points[rows[gaps[:, errors.argmax()].argmax()]].squeeze()
        raise ValueError(
            f"the kernel is not resolved on {grid}: its integrals are off by about {errors.max():.1%}, most at "
            f"s = {worst}. In several dimensions it must be smooth on the scale of the nodes, with no jump or narrow "
            f"peak. Use more nodes, kron if it is a product of kernels in one variable, or {_OWN_RULE}"
        )


def _sample_of_rows(matrix: Array, count: int) -> tuple[Array, Array]:
    """Return the rows with the largest entries and others at random, and how many rows each of them stands for."""
    largest, rest = np.split(np.argsort(-np.abs(matrix).max(axis=1)), [count // 4])
    others = np.random.default_rng(0).permutation(rest)[: count - len(largest)]
    return np.r_[largest, others], np.r_[np.ones(len(largest)), np.full(len(others), len(rest)) / len(others)]


def _window(grid: Grid, points: Array, centre: Array) -> Array:
    """Return a Gaussian a few cells wide. Under it, an error next to the centre is not lost in the whole integral."""
    exponent = np.zeros(len(points))
    for side, t, middle in zip(grid.sides, points.reshape(len(points), -1).T, centre, strict=True):
        if side.kind != "gauss":
            exponent += ((side.to_reference(t) - side.to_reference(np.clip(middle, side.a, side.b))) * side.n / 8) ** 2
    return np.exp(-exponent)


def _tolerance(grid: Grid) -> float:
    return _ON_GAUSS_NODES if all(side.kind == "gauss" for side in grid.sides) else _ON_CELLS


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


def _finer_counts(sides: Sequence[Interval], least: int = 0) -> list[int]:
    """Return how many nodes `_finer_rule` needs on each side of its centre, with at least about `least` in all."""
    d = len(sides)
    floor, ceiling = int(least ** (1 / d)) // 2, int(_MOST_NODES ** (1 / d)) // 2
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

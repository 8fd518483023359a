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
    values = _finite_part(density(nodes))
    error = abs(weights.sum() - masses @ values) / max(masses @ values, weights.sum())
    # The error of a bounded density falls quickly with more nodes; that of a singular one stays large.
    if error > (_IF_UNBOUNDED if values.max() > 2 * heights.max() else _tolerance(grid)):
        raise ValueError(
            f"the density is not resolved on {grid}: its integral is off by about {error:.2%}, so it is singular, "
            f"or too peaked or rough for these nodes. Use more nodes or a log grid, change the variable, or {_OWN_RULE}"
        )


def require_resolved_kernel(grid: Grid, matrix: Array, points: Array, k: Callable[[int, Array], Array]) -> None:
    """Refuse a matrix whose rows do not integrate the functions k(i, ·), each seen from one of the points.

    A large matrix is judged by some of its rows: those with the largest entries, and others at random.
    """
    counts, nodes = _finer_counts(grid.sides), grid.nodes.reshape(matrix.shape[1], -1)
    count = int(np.clip(max(_LEAST_WORK, matrix.size // 4) // math.prod(2 * n for n in counts), *_ROWS))
    peaks = np.abs(matrix).max(axis=1)
    rows = np.r_[np.argsort(-peaks)[: count // 4], np.random.default_rng(0).permutation(len(matrix))]
    rows = np.array(list(dict.fromkeys(rows[: 2 * count].tolist()))[:count])
    gaps, sizes = np.zeros((2, len(rows), 2))
    for j, i in enumerate(rows):
        # Kernels are rough at t = s; if s is no point of the domain, the largest entry shows where.
        centre = points[i] if points.shape[1] == grid.dimension else nodes[np.abs(matrix[i]).argmax()]
        t, weights = _finer_rule(grid.sides, counts, centre)
        terms = weights * _finite_part(k(i, t))
        coarse, fine = (np.array([f, f * _window(grid, at, centre)]) for f, at in ((matrix[i], nodes), (terms, t)))
        gaps[j] = np.abs(coarse.sum(axis=1) - fine.sum(axis=1))
        sizes[j] = np.maximum(np.abs(coarse).sum(axis=1), np.abs(fine).sum(axis=1))
    errors = column_norms(gaps) / np.maximum(column_norms(sizes), 1e-6 * sizes.max() or 1)
    if errors.max() > _tolerance(grid):
        worst = points[rows[gaps[:, errors.argmax()].argmax()]].squeeze()
        raise ValueError(
            f"the kernel is not resolved on {grid}: its integrals are off by about {errors.max():.1%}, most at "
            f"s = {worst}. In several dimensions it must be smooth on the scale of the nodes, with no jump or narrow "
            f"peak. Use more nodes, kron if it is a product of kernels in one variable, or {_OWN_RULE}"
        )


def _window(grid: Grid, points: Array, centre: Array) -> Array:
    """Return a Gaussian a few cells wide. Under it, an error next to the centre is not lost in the whole integral."""
    exponent = np.zeros(len(points))
    for side, t, middle in zip(grid.sides, points.reshape(len(points), -1).T, centre, strict=True):
        if side.kind != "gauss":
            exponent += ((side.to_reference(t) - side.to_reference(np.clip(middle, side.a, side.b))) * side.n / 8) ** 2
    return np.exp(-exponent)


def _tolerance(grid: Grid) -> float:
    return _ON_GAUSS_NODES if all(side.kind == "gauss" for side in grid.sides) else _ON_CELLS


def _finite_part(values: Array) -> Array:
    """Leave out a node that rounding has put on a singularity."""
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

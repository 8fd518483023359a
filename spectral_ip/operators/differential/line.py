"""Derivatives on a line: of the interpolating polynomial on Gauss nodes, and by divided differences elsewhere."""

from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.polynomials import legendre_basis, to_legendre
from spectral_ip.spaces.adapted import Adapted
from spectral_ip.spaces.grids import Cloud, Grid, Interval


def line_derivative(grid: Grid, order: int, pinned: bool, logarithmic: bool) -> tuple[Any, Grid]:
    """Return the matrix, and the grid of its output. With `pinned`, functions are 0 at both ends."""
    lowest = grid.a if isinstance(grid, Interval) else grid.nodes.min()
    if logarithmic and (lowest < 0 or grid.nodes.min() <= 0):
        raise ValueError(f"variable='log' needs positive t, not the grid {grid}")
    if not isinstance(grid, Interval) or grid.has_cells:
        return _differences(grid, order, pinned, logarithmic)
    # Through the nodes and two zeros passes a polynomial of degree n + 1, whose first derivative needs one more node.
    output = grid.resized(grid.n + 1) if pinned and order == 1 else grid
    if grid.adapted or logarithmic:
        return _by_powers(grid, output, order, pinned, logarithmic), output
    u = grid.reference
    series = np.linalg.inv(legendre_basis(np.r_[u, -1, 1], grid.n + 2))[:, :-2] if pinned else to_legendre(grid.n)
    return legendre_basis(output.reference, len(series), order) @ series * (2 / (grid.b - grid.a)) ** order, output


def _by_powers(grid: Interval, output: Interval, order: int, pinned: bool, logarithmic: bool) -> Array:
    """Differentiate again and again, on a grid that is fine enough to hold each result."""
    fine = grid.resized(grid.n + 2 + order * bool(np.isinf(grid.b - grid.a)))
    matrix: Array = grid.interpolation(fine.nodes[:, None])
    if pinned:
        left, right = np.isfinite([grid.a, grid.b])
        zeros = [(1 + left * each.reference) * (1 - right * each.reference) for each in (fine, grid)]
        matrix = zeros[0][:, None] * matrix / zeros[1]
    first = fine.differentiation() if isinstance(fine, Adapted) else line_derivative(fine, 1, False, False)[0]
    for _ in range(order):
        matrix = (fine.nodes[:, None] * first if logarithmic else first) @ matrix
    return np.asarray(fine.interpolation(output.nodes[:, None]) @ matrix)


def _differences(grid: Grid, order: int, pinned: bool, logarithmic: bool) -> tuple[sparse.csr_array, Grid]:
    """Take divided differences, which live between the nodes."""
    variable, n = np.log if logarithmic else np.asarray, len(grid.nodes)
    t, matrix = variable(grid.nodes), sparse.eye_array(n, format="csr")
    if (np.diff(t) <= 0).any():
        raise ValueError("Derivative needs nodes in increasing order")
    if pinned:
        steps = np.diff(t) if n > 1 else np.ones(1)
        if logarithmic and isinstance(grid, Interval) and grid.a == 0:
            raise ValueError("in log t there is no end at t = 0 to pin")
        a, b = variable([grid.a, grid.b]) if isinstance(grid, Interval) else (t[0] - steps[0], t[-1] + steps[-1])
        t, matrix = np.r_[a, t, b], sparse.eye_array(n + 2, n, k=-1, format="csr")
    for k in range(1, order + 1):
        widths = (t[k:] - t[:-k]) / k
        matrix = sparse.diags_array(1 / widths) @ (matrix[1:] - matrix[:-1])
    centres = np.convolve(t, np.full(order + 1, 1 / (order + 1)), "valid")
    return matrix, Cloud(np.exp(centres), widths * np.exp(centres)) if logarithmic else Cloud(centres, widths)

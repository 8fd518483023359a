"""The matrix of an integral operator: plain quadrature where the kernel is smooth, product integration elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from spectral_ip.linalg.arrays import Array, as_array, as_positive, tabulate
from spectral_ip.linalg.panels import Singularity, panel_rule
from spectral_ip.linalg.polynomials import barycentric_matrix, chebyshev_moments
from spectral_ip.spaces import FunctionSpace
from spectral_ip.spaces.grids import Interval

_SMOOTH = 1e-12
_MOST_NODES = 1024
_NODES_PER_CELL = 16
_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True)
class Integrand:
    """A kernel k(s, t), with what is known of where it is not smooth."""

    kernel: Callable[[Any, Any], Any]
    singularity: Singularity
    breakpoints: Any

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            raise TypeError("kernel must be a function k(s, t); asoperator takes a matrix")
        alpha = self.singularity
        if alpha not in (None, "log") and (isinstance(alpha, str) or as_positive(alpha, "singularity") >= 1):
            raise ValueError(f"singularity must be 'log' or an exponent between 0 and 1, not {alpha!r}")

    def matrix(self, points: Array, X: FunctionSpace) -> Array:
        """Return the matrix from values at the nodes of X to the integrals at the rows of `points`."""
        s, grid = points[:, 0] if points.shape[1] == 1 else points, X.grid
        declared = self.singularity is not None or self.breakpoints is not None
        if not (isinstance(grid, Interval) and s.ndim == 1):
            if declared:
                raise ValueError("singularity and breakpoints need a domain on an interval, and points on the line")
            return self._values(s[:, None], X.node_list[None]) * X.quadrature.ravel()
        if not declared and (values := self._smooth_values(s, grid)) is not None:
            return values * X.quadrature
        if self.singularity is None:
            self._refuse_blow_up(s, grid)
        return self._on_polynomials(s, X, grid) if grid.kind == "gauss" else self._on_cells(s, X, grid)

    def _values(self, s: Array, t: Array) -> Array:
        return tabulate(self.kernel, "kernel", (len(s), t.shape[1]), s, t)

    def _smooth_values(self, s: Array, grid: Interval) -> Array | None:
        """Return k at the nodes if plain quadrature will do: on Gauss nodes, if they resolve each k(s, ·)."""
        column, t = s[:, None], grid.nodes[None]
        try:
            values = self._values(column, t)
        except ValueError:
            # The fault may lie at s = t alone, which product integration never evaluates. If not, this raises again.
            self._values(column, np.where(column == t, _away_from(column, grid), t))
            return None
        if grid.kind != "gauss":
            return values
        u = np.cos(np.pi * np.r_[1e-7, (np.arange(1, 15) * np.sqrt(2)) % 1, 1 - 1e-7])
        t = grid.from_reference(u)[None]
        gaps = values @ barycentric_matrix(u, grid.n).T - self._values(column, np.where(column == t, grid.nodes[0], t))
        return values if np.abs(gaps).max() <= _SMOOTH * np.abs(values).max() else None

    def _refuse_blow_up(self, s: Array, grid: Interval) -> None:
        inside = s[(s > grid.a) & (s < grid.b)][:, None]
        steps = np.maximum((grid.b - grid.a) * np.array([1e-6, 1e-9, 1e-12]), 4 * np.spacing(np.abs(inside)))
        for t in (inside - steps, inside + steps):
            valid = ((t > grid.a) & (t < grid.b)).all(axis=1)
            if valid.any():
                far, near, nearest = np.abs(self._values(inside[valid], t[valid])).T
                growing = (near > 1.15 * far) & (nearest > 1.15 * near) & (far > 0)
                if growing.any():
                    alpha = float(np.median(np.log(near[growing] / far[growing]))) / np.log(1e3)
                    raise ValueError(
                        f"the kernel is unbounded at s = t, growing like |s − t|^(−{alpha:.2f}); pass singularity=α "
                        "for an exponent α below 1, or singularity='log' for a logarithm"
                    )

    def _breaks(self, s: Array) -> list[Array]:
        if self.breakpoints is None:
            return []
        if not callable(self.breakpoints):
            return list(as_array(self.breakpoints, "breakpoints", real=True).ravel())
        found = self.breakpoints(s)
        return [
            as_array(cut, "breakpoints", real=True) for cut in (found if isinstance(found, list | tuple) else [found])
        ]

    def _weighted(self, s: Array, X: FunctionSpace, grid: Interval, edges: Array, count: int) -> tuple[Array, Array]:
        """Return nodes t and weights w·k(s, t) on panels cut at the edges, at s and at the breakpoints."""
        cuts = np.sort(np.column_stack(np.broadcast_arrays(s, *edges, *self._breaks(s))).clip(grid.a, grid.b), axis=1)
        t, w = (part.reshape(len(s), -1) for part in panel_rule(s, cuts, count, self.singularity))
        unused = (w == 0) | (t == s[:, None])
        t, w = np.where(unused, _away_from(s[:, None], grid), t), np.where(unused, 0, w)
        if X.density is not None:
            w = w * tabulate(X.density, "density", (t.size,), t.ravel()).reshape(t.shape)
        return t, w * self._values(s[:, None], t)

    def _on_polynomials(self, s: Array, X: FunctionSpace, grid: Interval) -> Array:
        """Integrate the kernel against the interpolating polynomial, with as many nodes as a few trial rows need."""

        def moments(rows: Array, count: int) -> Array:
            t, w = self._weighted(rows, X, grid, np.array([grid.a, grid.b]), count)
            return chebyshev_moments(grid.to_reference(t), w, grid.n)

        trial, count = np.sort(s)[np.linspace(0, len(s) - 1, 8).astype(int)], grid.n // 2 + 16
        coarse = moments(trial, count)
        while count < max(_MOST_NODES, grid.n):
            fine = moments(trial, 2 * count)
            if np.abs(fine - coarse).max() <= _SMOOTH * np.abs(fine).max():
                break
            coarse, count = fine, 2 * count
        blocks = np.array_split(s, min(len(s), len(s) * count * int(np.sqrt(grid.n)) // _BLOCK_ENTRIES + 1))
        integrals = np.vstack([moments(rows, count) for rows in blocks])
        return np.linalg.solve(chebyshev.chebvander(grid.reference, grid.n - 1).T, integrals.T).T

    def _on_cells(self, s: Array, X: FunctionSpace, grid: Interval) -> Array:
        """Integrate the kernel over each cell, on which the function is taken to be constant."""
        edges, parts = grid.from_reference(np.linspace(-1, 1, grid.n + 1)), []
        for rows in np.array_split(s, min(len(s), len(s) * grid.n // _BLOCK_ENTRIES + 1)):
            t, w = (
                a.reshape(len(rows), -1, _NODES_PER_CELL) for a in self._weighted(rows, X, grid, edges, _NODES_PER_CELL)
            )
            cell = (np.searchsorted(edges, t[:, :, _NODES_PER_CELL // 2]) - 1).clip(0, grid.n - 1)
            parts.append(np.zeros((len(rows), grid.n), w.dtype))
            np.add.at(parts[-1], (np.arange(len(rows))[:, None], cell), w.sum(axis=2))
        return np.vstack(parts)


def _away_from(s: Array, grid: Interval) -> Array:
    """Return a harmless point of the interval, for nodes whose value is not wanted."""
    return grid.from_reference(np.where(s < (grid.a + grid.b) / 2, np.pi / 7, -np.pi / 7))

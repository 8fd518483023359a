"""The matrix of an integral operator: plain quadrature where the kernel is smooth, product integration elsewhere."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse

from spectral_ip.kernels import Kernel
from spectral_ip.linalg.arrays import Array, as_array, as_positive
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.panels import DEGREE, Panels, smooth_panels
from spectral_ip.linalg.polynomials import barycentric_matrix, chebyshev_moments
from spectral_ip.linalg.portable import Portable
from spectral_ip.spaces import FunctionSpace
from spectral_ip.spaces.grids import Interval
from spectral_ip.spaces.resolution import require_resolved_kernel

_SMOOTH = 1e-12
_FIRST_CUTS = np.cos(np.linspace(np.pi, 0, 9))[1:-1]
_BLOCK_ENTRIES = 2**17


class Integrand:
    """A kernel k(s, t), with what is known of where it is not smooth."""

    def __init__(self, kernel: Callable[[Any, Any], Any], singularity: float | None, breakpoints: Any) -> None:
        if not callable(kernel):
            raise TypeError("kernel must be a function k(s, t); asoperator takes a matrix")
        self.singularity = None if singularity is None else as_positive(singularity, "singularity")
        if self.singularity and self.singularity >= 1:
            raise ValueError(f"singularity is the α of |s − t|^(−α), and must be below 1, not {singularity}")
        self.kernel, self._transposed = Portable(kernel, "the kernel"), False
        if breakpoints is not None and not callable(breakpoints):
            breakpoints = as_array(breakpoints, "breakpoints", real=True, own=True).ravel()
        self.breakpoints = Portable(breakpoints, "breakpoints") if callable(breakpoints) else breakpoints

    def transposed(self) -> "Integrand":
        """Return the integrand conj k(t, s), of one without breakpoints."""
        other = Integrand(self.kernel, self.singularity, None)
        other._transposed = not self._transposed
        return other

    def matrix(self, points: Array, X: FunctionSpace) -> Array:
        """Return the matrix from values at the nodes of X to the integrals at the rows of `points`."""
        s, grid = points[:, 0] if points.shape[1] == 1 else points, X.grid
        declared = self.singularity is not None or self.breakpoints is not None
        if not (isinstance(grid, Interval) and s.ndim == 1):
            if declared:
                raise ValueError("singularity and breakpoints need a domain on an interval, and points on the line")
            return self._on_nodes(s, X)
        integrate = self._on_polynomials if grid.kind == "gauss" else self._on_cells
        values, rough = (None, np.ones(len(s), bool)) if declared else self._plain(s[:, None], grid)
        if values is None or rough.all():
            return integrate(s, X, grid)
        matrix = values * X.quadrature
        if rough.any():
            matrix[rough] = integrate(s[rough], X, grid)
        return matrix

    def _values(self, s: Array, t: Array, finite: bool = True) -> Array:
        """Return k for a column s, and t with one row or one for each s."""
        if isinstance(kernel := self.kernel.function, Kernel):
            pairs = [(s[:, 0], t[0])] if len(t) == 1 else zip(s, t, strict=True)
            return np.vstack([kernel(*pair) for pair in pairs])
        arguments = (t, s) if self._transposed else (s, t)
        values = tabulate(self.kernel, "kernel", (len(s), t.shape[1]), *arguments, finite=finite)
        return values.conj() if self._transposed else values

    def _on_nodes(self, s: Array, X: FunctionSpace) -> Array:
        """Return k(sᵢ, tⱼ)·wⱼ, unless that misses the integrals."""

        def row(i: int, t: Array) -> Array:
            return np.asarray(self._values(s[[i], None], t[None], finite=False)[0] * X.density_at(t, finite=False))

        matrix: Array = self._values(s[:, None], X.node_list[None]) * X.quadrature.ravel()
        if X.grid.sides:
            require_resolved_kernel(X.grid, matrix, s.reshape(len(s), -1), row)
        return matrix

    def _plain(self, s: Array, grid: Interval) -> tuple[Array | None, Array]:
        """Return k at the nodes, and the rows for which plain quadrature will not do."""
        t = grid.nodes[None]
        try:
            values = self._values(s, t)
        except ValueError:
            # The fault may lie at s = t alone, which product integration never evaluates. If not, this raises again.
            self._values(s, np.where(s == t, np.nextafter(t, np.inf), t))
            return None, np.ones(len(s), bool)
        inner = np.nextafter(grid.a, grid.b), np.nextafter(grid.b, grid.a)
        steps = np.maximum((grid.b - grid.a) * np.array([1e-6, 1e-9, 1e-12]), 4 * np.spacing(np.abs(s)))
        inside = (s - steps[:, :1] > grid.a) & (s + steps[:, :1] < grid.b)
        beside = np.abs(self._values(s, np.where(inside, s + np.hstack([steps, -steps]), _unlike(s, grid))))
        largest = np.abs(values).max(axis=1)
        if grid.kind != "gauss":
            far, near, nearest = beside.reshape(-1, 2, 3).transpose(2, 0, 1)
            return values, np.full(len(s), ((near > 1.15 * far) & (nearest > 1.15 * near) & (far > 0)).any())
        u = np.cos(np.pi * np.r_[1e-7, (np.arange(1, 15) * np.sqrt(2)) % 1, 1 - 1e-7])
        t = grid.from_reference(u).clip(*inner)[None]
        gaps = values @ barycentric_matrix(grid.to_reference(t[0]), grid.n).T
        gaps = gaps - self._values(s, np.where(s == t, _unlike(s, grid), t))
        size = largest.clip(1e-8 * largest.max())
        return values, (np.abs(gaps).max(axis=1) > _SMOOTH * size) | (beside.max(axis=1) > 10 * size)

    def _panels(self, s: Array, X: FunctionSpace, grid: Interval, edges: Array) -> Panels:
        found = () if self.breakpoints is None else self.breakpoints
        if callable(found):
            listed = functools.partial(_side_by_side, found)
            found = tabulate(listed, "breakpoints", s.shape, s, real=True, columns=True).T
        cuts = np.column_stack(np.broadcast_arrays(s, grid.a, grid.b, *grid.from_reference(edges), *found))
        cuts = np.sort(cuts, axis=1).clip(grid.a, grid.b)
        # An edge a hair away from s would leave a sliver too thin for its rule.
        cuts = np.where(np.abs(cuts - s[:, None]) < 64 * np.spacing(np.abs(s))[:, None], s[:, None], cuts)
        return smooth_panels(lambda s, t: self._with_density(s, t, X), s, cuts, self.singularity or 0.0)

    def _with_density(self, s: Array, t: Array, X: FunctionSpace) -> Array:
        values = self._values(s, t)
        return values if X.density is None else values * X.density_at(t.ravel()).reshape(t.shape)

    def _on_polynomials(self, s: Array, X: FunctionSpace, grid: Interval) -> Array:
        """Integrate the kernel against the interpolating polynomial, through its Chebyshev moments."""
        n, parts = grid.n, []
        for rows in np.array_split(s, len(s) // 256 + 1):
            panels, total = self._panels(rows, X, grid, _FIRST_CUTS), np.zeros((len(rows), n))
            ends = np.arccos(grid.to_reference(np.array([panels.start, panels.stop])).clip(-1, 1))
            # On a panel, a polynomial of degree n is as good as one of degree about n·Δθ/2, with t = cos θ.
            counts = 16 * np.ceil((np.minimum(n, 0.7 * n * (ends[0] - ends[1]) + 24) + DEGREE) / 32).astype(int)
            for count in np.unique(counts).tolist():
                which = np.flatnonzero(counts == count)
                for chunk in np.array_split(
                    which, min(len(which), int(len(which) * count * n**0.5) // _BLOCK_ENTRIES + 1)
                ):
                    t, w = panels[chunk].rule(count)
                    w = w * self._with_density(panels.s[chunk, None], t, X)
                    used, row = np.unique(panels.row[chunk], return_inverse=True)
                    gather = sparse.csr_array((np.ones(len(chunk)), (row, np.arange(len(chunk)))))
                    total = total.astype(np.result_type(total, w), copy=False)
                    total[used] += gather @ chebyshev_moments(grid.to_reference(t), w, n)
            parts.append(total)
        return np.linalg.solve(chebyshev.chebvander(grid.reference, n - 1).T, np.vstack(parts).T).T

    def _on_cells(self, s: Array, X: FunctionSpace, grid: Interval) -> Array:
        """Integrate the kernel over each cell, on which the function is taken to be constant."""
        edges, parts = np.linspace(-1, 1, grid.n + 1)[1:-1], []
        for rows in np.array_split(s, min(len(s), 4 * len(s) * grid.n // _BLOCK_ENTRIES + 1)):
            panels = self._panels(rows, X, grid, edges)
            t, w = panels.rule(DEGREE // 2)
            integrals = (w * self._with_density(panels.s[:, None], t, X)).sum(axis=1)
            cell = np.searchsorted(grid.from_reference(edges), (panels.start + panels.stop) / 2)
            parts.append(sparse.coo_array((integrals, (panels.row, cell)), (len(rows), grid.n)).toarray())
        return np.vstack(parts)


def _side_by_side(breakpoints: Callable[[Any], Any], s: Any) -> Array:
    """Return the one or several breakpoints of each s along a last axis."""
    found = breakpoints(s)
    places = [as_array(cut, "breakpoints") for cut in (found if isinstance(found, list | tuple) else [found])]
    return np.stack(np.broadcast_arrays(s, *places)[1:] or [s], axis=-1)


def _unlike(s: Array, grid: Interval) -> Array:
    """Return a point of the interval far from s, for probes whose value is not wanted."""
    return grid.from_reference(np.where(s < (grid.a + grid.b) / 2, np.pi / 7, -np.pi / 7))

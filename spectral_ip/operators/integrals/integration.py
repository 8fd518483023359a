"""The matrix of an integral operator: plain quadrature where the kernel is smooth, product integration elsewhere."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.kernels import Kernel
from spectral_ip.linalg.arrays import SINGLE, Array, as_array, as_positive
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.polynomials import barycentric_matrix
from spectral_ip.linalg.portable import Portable
from spectral_ip.operators.integrals.on_boxes import box_matrix
from spectral_ip.spaces import FunctionSpace
from spectral_ip.spaces.grids import Interval
from spectral_ip.spaces.line_rule import LineRule, find_poles
from spectral_ip.spaces.panels import DEGREE, Panels

_SMOOTH = 1e-12
_BLOCK_ENTRIES = 2**17


class Integrand:
    """A kernel k(s, t), with what is known of where it is not smooth."""

    def __init__(self, kernel: Callable[[Any, Any], Any], singularity: float | None, breakpoints: Any) -> None:
        if not callable(kernel):
            raise TypeError("kernel must be a function k(s, t); asoperator takes a matrix")
        self.singularity = None if singularity is None else as_positive(singularity, "singularity")
        self.kernel, self._transposed = Portable(kernel, "the kernel"), False
        if breakpoints is not None and not callable(breakpoints):
            breakpoints = as_array(breakpoints, "breakpoints", real=True, own=True).ravel()
        self.breakpoints = Portable(breakpoints, "breakpoints") if callable(breakpoints) else breakpoints

    def transposed(self) -> "Integrand":
        """Return the integrand conj k(t, s), of one without breakpoints."""
        other = Integrand(self.kernel, self.singularity, None)
        other._transposed = not self._transposed
        return other

    @property
    def is_known(self) -> bool:
        """Whether the kernel can still be called. Pickling drops a lambda."""
        return self.kernel.function is not None

    def is_hermitian(self, X: FunctionSpace) -> bool:
        """Whether k(t, s) = conj k(s, t), at pairs of different nodes."""
        nodes = np.random.default_rng(0).permutation(X.node_list)[:256]
        values = self._values(nodes[:, None], nodes[None], finite=False)
        np.fill_diagonal(values, 0)
        return bool(np.abs(values - values.conj().T).max() <= SINGLE * np.abs(values).max())

    def diagonal(self, X: FunctionSpace) -> Array:
        """Return k(t, t) at the nodes; across a jump, the mean of its limits from all sides."""
        nodes, sides = X.node_list.reshape(X.dim, -1), X.grid.sides
        steps = np.transpose([side.stretch(t) * np.ones(X.dim) for side, t in zip(sides, nodes.T, strict=True)])
        steps = np.maximum(1e-14 * steps, 4 * np.spacing(np.abs(nodes)))
        corners, means = np.array(list(itertools.product((-1, 1), repeat=len(sides)))), []
        for distance in (1, 1e3):
            t = nodes[:, None] + distance * steps[:, None] * corners
            means.append(self._values(X.node_list[:, None], t.reshape(X.dim, -1, *X.node_list.shape[1:])))
        near, farther = (np.abs(values) @ np.ones(len(corners)) @ X.quadrature.ravel() for values in means)
        if near > 1.01 * farther:
            raise ValueError("the operator has no trace: its kernel is unbounded at s = t")
        return np.asarray(means[0].mean(axis=1))

    def matrix(self, points: Array, X: FunctionSpace) -> Array:
        """Return the matrix from values at the nodes of X to the integrals at the rows of `points`."""
        s, grid = points[:, 0] if points.shape[1] == 1 else points, X.grid
        declared = self.singularity is not None or self.breakpoints is not None
        self._check_declarations(len(grid.sides), s.ndim == 1)
        if not grid.sides:
            return np.asarray(self._values(s[:, None], X.node_list[None]) * X.quadrature.ravel())
        if not (isinstance(grid, Interval) and s.ndim == 1):
            return box_matrix(self._values, s, X, declared)
        integrate = self._on_cells if grid.has_cells else self._on_polynomials
        values, rough = (None, np.ones(len(s), bool)) if declared or grid.adapted else self._plain(s[:, None], grid)
        if values is None or rough.all():
            return integrate(s, X, grid)
        matrix = values * X.quadrature
        if rough.any():
            matrix[rough] = integrate(s[rough], X, grid)
        return matrix

    def _check_declarations(self, dimension: int, on_the_line: bool) -> None:
        if not dimension and (self.singularity is not None or self.breakpoints is not None):
            raise ValueError("singularity and breakpoints need a domain on an interval or a box, not given nodes")
        on_the_line &= dimension == 1
        if self.singularity and self.singularity >= dimension and not (on_the_line and self.singularity == 1):
            raise ValueError(
                f"singularity is the α of |s − t|^(−α), and must be below {dimension}, not {self.singularity:g}; "
                "on an interval it may be 1, for a principal value"
            )
        if not on_the_line and self.breakpoints is not None and (callable(self.breakpoints) or len(self.breakpoints)):
            raise ValueError("breakpoints need a domain on an interval, and points on the line; elsewhere pass ()")

    def _values(self, s: Array, t: Array, finite: bool = True) -> Array:
        """Return k for a column s, and t with one row or one for each s."""
        if isinstance(kernel := self.kernel.function, Kernel):
            pairs = [(s[:, 0], t[0])] if len(t) == 1 else zip(s, t, strict=True)
            return np.vstack([kernel(*pair) for pair in pairs])
        arguments = (t, s) if self._transposed else (s, t)
        values = tabulate(self.kernel, "kernel", (len(s), t.shape[1]), *arguments, finite=False)
        if finite and not np.isfinite(values).all():
            i, j = np.argwhere(~np.isfinite(values))[0]
            at = (s[i, 0], t[i % len(t), j])[:: -1 if self._transposed else 1]
            raise ValueError(f"the value of kernel is not finite: it is {values[i, j]} at s = {at[0]}, t = {at[1]}")
        return values.conj() if self._transposed else values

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
        if grid.has_cells:
            far, near, nearest = beside.reshape(-1, 2, 3).transpose(2, 0, 1)
            return values, np.full(len(s), ((near > 1.15 * far) & (nearest > 1.15 * near) & (far > 0)).any())
        u = np.cos(np.pi * np.r_[1e-7, (np.arange(1, 15) * np.sqrt(2)) % 1, 1 - 1e-7])
        t = grid.from_reference(u).clip(*inner)[None]
        gaps = values @ barycentric_matrix(grid.to_reference(t[0]), grid.n).T
        gaps = gaps - self._values(s, np.where(s == t, _unlike(s, grid), t))
        size = largest.clip(1e-8 * largest.max())
        return values, (np.abs(gaps).max(axis=1) > _SMOOTH * size) | (beside.max(axis=1) > 10 * size)

    def _rule(self, s: Array, X: FunctionSpace, grid: Interval) -> LineRule:
        found = () if self.breakpoints is None else self.breakpoints
        if callable(found):
            listed = functools.partial(_side_by_side, found)
            found = tabulate(listed, "breakpoints", s.shape, s, real=True, columns=True).T
        f, unbounded = functools.partial(self._with_density, X=X), np.isinf(grid.b - grid.a)
        if unbounded:
            _require_bounded(f, s, grid)
        edges = np.tile(grid.cuts, (len(s), 1))
        # A principal value needs room on both sides of s, so the nearest inner edge makes way.
        nearest = np.abs(edges - s[:, None]).argmin(axis=1)
        rows = np.flatnonzero((nearest > 0) & (nearest < edges.shape[1] - 1))
        cleared = edges.copy()
        cleared[rows, nearest[rows]] = s[rows]
        cuts = _cuts(s, cleared, found)
        if find_poles(f, s, cuts) is None:
            cuts = _cuts(s, edges, found)
        alpha, degree = (self.singularity or 0.0) % 1, 1 if grid.has_cells else grid.n
        return LineRule(f, s, cuts, alpha, degree, grid.envelope if unbounded else None)

    def _with_density(self, s: Array, t: Array, X: FunctionSpace) -> Array:
        (grid,) = X.grid.sides
        bounded = bool(np.isfinite(grid.b - grid.a))
        values = self._values(s, t, bounded)
        if X.density is not None:
            with np.errstate(invalid="ignore"):
                values = values * X.density_at(t.ravel(), bounded).reshape(t.shape)
        if bounded:
            return values
        # Far out, a formula such as t⁹⁹·exp(−st) gives ∞·0.
        far = (t < grid.nodes[0]) & np.isinf(grid.a) | (t > grid.nodes[-1]) & np.isinf(grid.b)
        return as_array(np.where(far & np.isnan(values), 0, values), "the value of kernel")

    def _on_polynomials(self, s: Array, X: FunctionSpace, grid: Interval) -> Array:
        """Integrate the kernel against the interpolating polynomial, through its moments."""

        def counts(panels: Panels) -> Array:
            ends = np.arccos(grid.to_reference(np.array([panels.start, panels.stop])).clip(-1, 1))
            # On a panel, a polynomial of degree n is as good as one of degree about n·Δθ/2, with t = cos θ.
            degree = np.minimum(grid.n + DEGREE * grid.adapted, 0.7 * grid.n * (ends[0] - ends[1]) + 24)
            return np.asarray(16 * np.ceil((degree + DEGREE) / 32), int)

        parts = []
        for rows in np.array_split(s, len(s) // 256 + 1):
            total = np.zeros((len(rows), grid.n))
            for row, t, terms in self._rule(rows, X, grid).terms(counts, grid.n**0.5):
                used, place = np.unique(row, return_inverse=True)
                gather = sparse.csr_array((np.ones(len(row)), (place, np.arange(len(row)))))
                total = total.astype(np.result_type(total, terms), copy=False)
                total[used] += gather @ grid.moments(t, terms)
            parts.append(total)
        return grid.from_moments(np.vstack(parts))

    def _on_cells(self, s: Array, X: FunctionSpace, grid: Interval) -> Array:
        """Integrate the kernel over each cell, on which the function is taken to be constant.

        The principal value of a step is infinite at its edge, so under a pole the function is the grid's interpolant.
        """
        parts = []
        for rows in np.array_split(s, min(len(s), 4 * len(s) * grid.n // _BLOCK_ENTRIES + 1)):
            total, rule = np.zeros((len(rows), grid.n)), self._rule(rows, X, grid)
            for row, t, terms in rule.terms(lambda _: DEGREE // 2):
                if rule.principal:
                    places = row.repeat(t.shape[1]), np.arange(t.size)
                    sums = sparse.csr_array((terms.ravel(), places), (len(rows), t.size))
                    sums = sums @ grid.interpolation(t.reshape(-1, 1))
                else:
                    sums = sparse.coo_array(
                        (terms.sum(axis=1), (row, grid.cell_of(t[:, t.shape[1] // 2]))), total.shape
                    )
                total = total + sums.toarray()
            parts.append(total)
        return np.vstack(parts)


def _cuts(s: Array, edges: Array, breakpoints: Any) -> Array:
    """Return each row's edges, breakpoints and s, in order."""
    a, b = edges[0, [0, -1]]
    cuts = np.sort(np.column_stack([edges, *np.broadcast_arrays(s, *breakpoints)]), axis=1).clip(a, b)
    # An edge a hair away from s would leave a sliver too thin for its rule.
    inner = cuts[:, 1:-1]
    inner[:] = np.where(np.abs(inner - s[:, None]) < 64 * np.spacing(np.abs(s))[:, None], s[:, None], inner)
    return np.asarray(cuts.clip(a, b))


def _require_bounded(f: Callable[[Array, Array], Array], s: Array, grid: Interval) -> None:
    """Refuse an integrand that, times the grid's functions, is no longer negligible where the integral is cut off."""
    for end, cuts in ((grid.a, grid.cuts[:16]), (grid.b, grid.cuts[::-1][:16])):
        if np.isinf(end):
            t = np.tile(cuts, (len(s), 1))
            far, nearer = np.abs(f(s[:, None], t) * grid.envelope(t) * t).reshape(len(s), 2, -1).max(axis=2).T
            if (growing := far > 4 * nearer).any():
                raise ValueError(
                    f"the kernel grows towards t = {end} at s = {s[growing][0]:.6g}, so its integrals diverge on "
                    "this space. Give L2 a density that decays, or a finite interval"
                )


def _side_by_side(breakpoints: Callable[[Any], Any], s: Any) -> Array:
    """Return the one or several breakpoints of each s along a last axis."""
    found = breakpoints(s)
    places = [as_array(cut, "breakpoints") for cut in (found if isinstance(found, list | tuple) else [found])]
    return np.stack(np.broadcast_arrays(s, *places)[1:] or [s], axis=-1)


def _unlike(s: Array, grid: Interval) -> Array:
    """Return a point of the interval far from s, for probes whose value is not wanted."""
    return grid.from_reference(np.where(s < (grid.a + grid.b) / 2, np.pi / 7, -np.pi / 7))

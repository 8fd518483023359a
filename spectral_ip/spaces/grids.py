"""Where a function's values are held, and how it is interpolated between them."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse

from spectral_ip.linalg.arrays import EPS, SINGLE, Array, as_array, as_count
from spectral_ip.linalg.polynomials import (
    barycentric_matrix,
    chebyshev_moments,
    gauss_legendre,
    legendre_basis,
    local_interpolation_matrix,
)


def point_rows(t: Any, dimension: int, name: str) -> tuple[Array, tuple[int, ...]]:
    """Return points as rows of an (n, dimension) array, and the shape that values at them take."""
    points = as_array(t, name, real=True)
    if dimension == 1 and not (points.ndim == 2 and points.shape[1] == 1):
        return points.reshape(-1, 1), points.shape
    if points.shape[-1:] != (dimension,):
        raise ValueError(f"{name} has shape {points.shape}, but each point needs {dimension} coordinates")
    return points.reshape(-1, dimension), points.shape[:-1]


def _onto_ends(t: Array, a: Any, b: Any) -> Array:
    """Return t, with each point that lies beyond an end only by single-precision rounding moved onto that end."""
    ends = t.clip(a, b)
    with np.errstate(over="ignore"):
        single = (t.astype(np.float32) == t) | (ends.astype(np.float32) == ends)
    # Far from the origin, that rounding could exceed the whole interval.
    return np.where(single & (np.abs(t - ends) <= np.minimum(SINGLE * np.abs(ends), 1e-3 * (b - a))), ends, t)


class Grid(ABC):
    """Quadrature nodes and weights. Nodes in several dimensions have a last axis of coordinates."""

    nodes: Array
    weights: Array

    @property
    def dimension(self) -> int:
        return 1 if self.nodes.shape == self.weights.shape else int(self.nodes.shape[-1])

    @property
    def sides(self) -> Sequence["Interval"]:
        """The intervals whose product it is. Given nodes are a measure of their own, and have none."""
        return ()

    @abstractmethod
    def interpolation(self, points: Array) -> Any:
        """Return the dense or sparse matrix from values at the nodes to values at the rows of `points`."""

    @abstractmethod
    def refined(self, growth: float | None = None) -> "Grid":
        """Return a grid of the same kind, with `growth` times the nodes on each side: 2 on a line, 1.5 on a box."""


class Interval(Grid):
    """n nodes on [a, b]: Gauss–Legendre, or the centres of cells that are equal in t or in log t."""

    KINDS = ("gauss", "uniform", "log")
    adapted = False
    """Whether the nodes or the weights were made for one density."""
    unbounded_density = False

    def __init__(self, ends: Any, n: int, kind: str) -> None:
        ends = as_array(ends, "the interval", real=True)
        if ends.shape != (2,) or not ends[0] < ends[1]:
            raise ValueError(f"an interval is a pair (a, b) with a < b, not {ends.tolist()}")
        if kind not in self.KINDS:
            raise ValueError(f"unknown grid {kind!r}; choose from {', '.join(self.KINDS)}")
        if kind == "log" and ends[0] <= 0:
            raise ValueError("a log grid needs an interval of positive numbers")
        self.a, self.b, self.n, self.kind = float(ends[0]), float(ends[1]), as_count(n, "n", least=1), kind
        if kind == "gauss":
            self.reference, weights = gauss_legendre(self.n)
        else:
            self.reference, weights = (2 * np.arange(self.n) + 1) / self.n - 1, np.full(self.n, 2 / self.n)
        self.nodes = self.from_reference(self.reference)
        self.weights = weights * self.stretch(self.nodes)

    def stretch(self, t: Array) -> Array | float:
        """Return dt/du, for the u of `to_reference`."""
        return (t * float(np.log(self.b / self.a)) if self.kind == "log" else self.b - self.a) / 2

    def from_reference(self, u: Array) -> Array:
        """Map [−1, 1] to the interval."""
        fraction = (u + 1) / 2
        t: Array = (
            self.a * (self.b / self.a) ** fraction if self.kind == "log" else self.a + (self.b - self.a) * fraction
        )
        return t

    def to_reference(self, t: Array) -> Array:
        """Map the interval to [−1, 1]."""
        fraction = (
            np.log(t / self.a) / np.log(self.b / self.a) if self.kind == "log" else (t - self.a) / (self.b - self.a)
        )
        u: Array = 2 * fraction - 1
        return u

    @property
    def sides(self) -> Sequence["Interval"]:
        return (self,)

    @property
    def has_cells(self) -> bool:
        """Whether the nodes are the centres of cells. Otherwise one polynomial passes through them."""
        return self.kind in ("uniform", "log")

    @property
    def cuts(self) -> Array:
        """The ends, and the places between at which an integral along the interval is first cut."""
        u = np.linspace(-1, 1, self.n + 1) if self.has_cells else np.cos(np.linspace(np.pi, 0, 9))
        return np.concatenate([[self.a], self.from_reference(u[1:-1]), [self.b]])

    def cell_of(self, t: Array) -> Array:
        """Return the index of the cell that each point lies in."""
        return np.searchsorted(self.cuts[1:-1], t)

    def envelope(self, t: Array) -> Array:
        """Return the factor that functions on the grid have in common; it is 1 unless they must decay."""
        return np.ones(t.shape)

    @functools.cached_property
    def analysis(self) -> Array:
        """The orthogonal matrix from √weights·values to coefficients in order of degree."""
        rows: Array = legendre_basis(self.reference, self.n).T * np.sqrt(gauss_legendre(self.n)[1])
        return rows

    def moments(self, t: Array, weights: Array) -> Array:
        """Return Σ_q weights[i, q]·φₖ(t[i, q]), one row per i, for some basis φ of the polynomials."""
        return chebyshev_moments(self.to_reference(t), weights, self.n)

    def from_moments(self, moments: Array) -> Array:
        """Return the rows that do to a function's values at the nodes what these do to its coefficients in φ."""
        return np.asarray(np.linalg.solve(chebyshev.chebvander(self.reference, self.n - 1).T, moments.T).T)

    def interpolation(self, points: Array) -> Any:
        u = self.to_reference(self._inside(points[:, 0]))
        return local_interpolation_matrix(u, self.reference, 3) if self.has_cells else barycentric_matrix(u, self.n)

    def _inside(self, t: Array) -> Array:
        """Return the points, and refuse any that lies outside by more than rounding."""
        t = _onto_ends(t, self.a, self.b)
        outside = (t < self.a - 8 * EPS * abs(self.a)) | (t > self.b + 8 * EPS * abs(self.b))
        if self.kind != "log" and np.isfinite(self.b - self.a):
            outside &= np.abs(t - t.clip(self.a, self.b)) > 8 * EPS * (self.b - self.a)
        if outside.any():
            raise ValueError(f"the point {t[outside][0]:.17g} lies outside the interval [{self.a:g}, {self.b:g}]")
        return t

    def resized(self, n: int) -> "Interval":
        """Return the same grid with n nodes."""
        return Interval((self.a, self.b), n, self.kind)

    def refined(self, growth: float | None = None) -> "Interval":
        return self.resized(math.ceil((growth or 2) * self.n))

    def __repr__(self) -> str:
        return f"({self.a:g}, {self.b:g}), n={self.n}" + f", grid={self.kind!r}" * (self.kind != "gauss")


class Box(Grid):
    """A tensor product of grids on the line."""

    def __init__(self, axes: Sequence[Grid]) -> None:
        self.axes = tuple(axes)
        self.nodes = np.stack(np.meshgrid(*(axis.nodes for axis in axes), indexing="ij"), axis=-1)
        self.weights = functools.reduce(np.multiply.outer, (axis.weights for axis in axes))

    @property
    def sides(self) -> Sequence[Interval]:
        sides = [side for axis in self.axes for side in axis.sides]
        return sides if len(sides) == len(self.axes) else ()

    def interpolation(self, points: Array) -> Any:
        # Every row of an axis's matrix has the same number of entries, so the row-wise product is an outer product.
        count = len(points)
        values, columns = np.ones((count, 1)), np.zeros((count, 1), int)
        for i, axis in enumerate(self.axes):
            part = axis.interpolation(points[:, [i]])
            entries, places = (part.data, part.indices) if sparse.issparse(part) else (part, np.indices(part.shape)[1])
            values = (values[:, :, None] * entries.reshape(count, 1, -1)).reshape(count, -1)
            columns = (columns[:, :, None] * len(axis.nodes) + places.reshape(count, 1, -1)).reshape(count, -1)
        starts = values.shape[1] * np.arange(count + 1)
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(count, self.weights.size))

    def refined(self, growth: float | None = None) -> "Box":
        return Box([axis.refined(growth or 1.5) for axis in self.axes])

    def __repr__(self) -> str:
        return " × ".join(f"[{axis}]" for axis in self.axes)


class Cloud(Grid):
    """Any nodes and weights; interpolation is piecewise linear, inside their convex hull."""

    def __init__(self, nodes: Array, weights: Array) -> None:
        self.nodes, self.weights = nodes, weights

    def interpolation(self, points: Array) -> Any:
        if self.dimension == 1:
            distinct, first = np.unique(self.nodes, return_index=True)
            t = _onto_ends(points[:, 0], distinct[0], distinct[-1])
            self._require_inside(points, (t >= distinct[0]) & (t <= distinct[-1]))
            part = local_interpolation_matrix(t, distinct, 1)
            values, columns, starts = part.data, first[part.indices], part.indptr
        else:
            points = _onto_ends(points, self.nodes.min(axis=0), self.nodes.max(axis=0))
            cell = self._mesh.find_simplex(points)
            self._require_inside(points, cell >= 0)
            affine = self._mesh.transform[cell]
            partial = np.einsum("ijk,ik->ij", affine[:, :-1], points - affine[:, -1])
            values = np.column_stack([partial, 1 - partial.sum(axis=1)]).ravel()
            columns, starts = self._mesh.simplices[cell].ravel(), (self.dimension + 1) * np.arange(len(points) + 1)
        return sparse.csr_array((values, columns, starts), shape=(len(points), self.weights.size))

    def refined(self, growth: float | None = None) -> Grid:
        raise TypeError("a space made from given nodes and weights cannot be refined")

    @functools.cached_property
    def _mesh(self) -> Any:
        from scipy.spatial import Delaunay

        return Delaunay(self.nodes)

    @staticmethod
    def _require_inside(points: Array, inside: Array) -> None:
        if not inside.all():
            raise ValueError(f"the point {points[~inside][0].squeeze()} lies outside the span of the nodes")

    def __repr__(self) -> str:
        return f"{len(self.weights)} nodes in {self.dimension}-D"


def product_grid(axes: Sequence[Grid]) -> Grid:
    """Return the box with these sides, or the only one."""
    return axes[0] if len(axes) == 1 else Box(axes)

"""Spaces of functions, held by their values at quadrature nodes."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import EPS, Array, as_array, as_count, as_points
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.polynomials import legendre_basis, to_legendre
from spectral_ip.linalg.portable import Portable
from spectral_ip.linalg.printing import legible
from spectral_ip.spaces.base import CoordinateSpace
from spectral_ip.spaces.factors import DenseFactor, DiagonalFactor
from spectral_ip.spaces.grids import Box, Cloud, Grid, Interval, point_rows
from spectral_ip.spaces.resolution import require_resolved_density

_BLOCK_ENTRIES = 2**22


class FunctionSpace(CoordinateSpace):
    """Functions known at the nodes of a grid. Wherever an element is expected, a callable will do."""

    grid: Grid
    density: Callable[[Array], Any] | None = None
    quadrature: Array
    """The weights with which ∫f dν = Σ quadrature·f(nodes)."""
    _factor: DiagonalFactor | DenseFactor

    @property
    def nodes(self) -> Array:
        """The nodes; in several dimensions, with a last axis of coordinates."""
        nodes = self.grid.nodes.view()
        nodes.flags.writeable = False
        return nodes

    @property
    def node_list(self) -> Array:
        """The nodes in one flat list: shape (dim,) on the line, otherwise (dim, d)."""
        return self.nodes.reshape(self.dim, *self.nodes.shape[len(self.shape) :])

    def sample(self, f: Callable[[Array], Any], name: str = "f") -> Array:
        """Return the element with the values of f, which takes an array like `node_list`, or a single point."""
        return tabulate(f, name, (self.dim,), self.node_list).reshape(self.shape)

    def density_at(self, points: Array, finite: bool = True) -> Array:
        """Return dν/dt at points listed as in `node_list`."""
        if self.density is None:
            return np.ones(len(points))
        return tabulate(self.density, "the density", (len(points),), points, real=True, finite=finite)

    def integrate(self, x: Any) -> Any:
        """Return ∫x dν."""
        block, single = self.block(x, "x")
        integrals = self.quadrature.ravel() @ block
        return integrals.item() if single else integrals

    def evaluate(self, x: Any, t: Any) -> Any:
        block, single = self.block(x, "x")
        points, shape = point_rows(t, self.grid.dimension, "t")
        values = np.empty((len(points), block.shape[1]), block.dtype)
        rows = max(_BLOCK_ENTRIES // self.dim, 256)
        for start in range(0, len(points), rows):
            values[start : start + rows] = self.grid.interpolation(points[start : start + rows]) @ block
        return values.reshape(shape if single else (*shape, block.shape[1]))[()]

    @abstractmethod
    def refined(self) -> Self:
        """Return the same space of functions with more nodes."""

    def block(self, x: Any, name: str) -> tuple[Array, bool]:
        return super().block(self.sample(x, name) if callable(x) else x, name)

    def factor(self, block: Array, *, inverse: bool = False, adjoint: bool = False) -> Array:
        return self._factor(block, inverse, adjoint)

    def _key(self) -> tuple[Any, ...]:
        return self.grid.nodes, self._factor.key


class L2(FunctionSpace):
    """Square-integrable functions: ⟨u, v⟩ = ∫ conj(u)·v dν, by quadrature.

    Parameters
    ----------
    interval : pair, or sequence of pairs
        (a, b), or one such pair for each side of a box.
    n : int or sequence of int
        The number of nodes along each side.
    grid : {"gauss", "uniform", "log"}, or one for each side
        Gauss–Legendre nodes, interpolated by one polynomial; or the centres of n cells that are equal in t or in
        log t, interpolated by piecewise cubics.
    density : callable, optional
        dν = density(t)·dt. The default is dt on every grid; `lambda t: 1 / t` gives d log t. One that the nodes
        do not resolve is refused.
    """

    weights: Array

    def __init__(
        self,
        interval: Any,
        n: int | Sequence[int] = 64,
        grid: str | Sequence[str] = "gauss",
        density: Callable[[Array], Any] | None = None,
    ) -> None:
        sides = np.atleast_2d(as_array(interval, "the interval", real=True))
        counts, kinds = np.atleast_1d(n).tolist(), np.atleast_1d(grid).tolist()
        if {len(counts), len(kinds)} - {1, len(sides)}:
            raise ValueError(f"n and grid must each be one value, or one for each of the {len(sides)} sides")
        axes = [Interval(ends, counts[i % len(counts)], kinds[i % len(kinds)]) for i, ends in enumerate(sides)]
        self._adopt(axes[0] if len(axes) == 1 else Box(axes), density)
        if density is not None:
            require_resolved_density(self.grid, self.weights, lambda t: self.density_at(t, finite=False))

    @classmethod
    def from_quadrature(cls, nodes: Any, weights: Any) -> Self:
        """Return L² of the measure Σ weightsᵢ·δ(nodesᵢ); nodes have shape (n,) or (n, d)."""
        points, masses = as_points(nodes, "nodes"), as_array(weights, "weights", real=True, own=True)
        if len(points) == 0 or masses.shape not in ((), (len(points),)):
            raise ValueError(f"there are {len(points)} nodes, and weights of shape {masses.shape}")
        return cls.on(Cloud(points[:, 0] if points.shape[1] == 1 else points, np.broadcast_to(masses, len(points))))

    @classmethod
    def on(cls, grid: Grid, density: Callable[[Array], Any] | None = None) -> Self:
        """Return L² on the grid of another space."""
        space = cls.__new__(cls)
        space._adopt(grid, density)
        return space

    def _adopt(self, grid: Grid, density: Callable[[Array], Any] | None) -> None:
        self.grid, self.shape = grid, grid.weights.shape
        self.density = None if density is None else Portable(density, "the density")
        weights = grid.weights * self.density_at(self.node_list).reshape(self.shape)
        self.weights = self.quadrature = as_array(weights, "weights", real=True, own=True)
        self._factor = DiagonalFactor(self.weights)

    def refined(self) -> Self:
        return self.on(self.grid.refined(), self.density)

    @legible
    def __repr__(self) -> str:
        return f"L2({self.grid}{', density=…' * (self.density is not None)})"


class Sobolev(FunctionSpace):
    """Hᵏ(a, b), not periodic: ‖u‖² = Σ_{j ≤ order} ∫|u⁽ʲ⁾|² dt, on polynomials held at n Gauss–Legendre nodes."""

    grid: Interval

    def __init__(self, interval: Any, order: int = 1, n: int = 64) -> None:
        self.order = as_count(order, "order")
        self.grid = Interval(interval, n, "gauss")
        self.shape, self.quadrature = (self.grid.n,), self.grid.weights
        half, u, n = (self.grid.b - self.grid.a) / 2, self.grid.reference, self.grid.n
        # In the Legendre basis the derivatives are graded and triangular, so QR keeps the smooth functions' digits.
        identity = np.eye(n)
        derivative = np.triu(to_legendre(n) @ legendre_basis(u, n, 1), 1) / half
        powers = [np.linalg.matrix_power(derivative, j) for j in range(self.order, -1, -1)]
        upper = np.linalg.qr(np.vstack(powers), mode="r") * np.sqrt(half)
        if EPS * np.abs(upper).max() > 1e-3 * abs(upper[0, 0]):
            raise ValueError(
                f"{self} is beyond double precision: rounding the values would change a norm by over a thousandth. "
                "Use fewer nodes or a lower order, or measure t in units that make the interval longer"
            )
        inverse = legendre_basis(u, n) @ scipy.linalg.solve_triangular(upper, identity)
        self._factor = DenseFactor(upper @ to_legendre(n), inverse)

    def refined(self) -> Self:
        return type(self)((self.grid.a, self.grid.b), self.order, 2 * self.grid.n)

    def _key(self) -> tuple[Any, ...]:
        return self.grid.nodes, self.order

    def __repr__(self) -> str:
        return f"Sobolev({self.grid}, order={self.order})"

"""Spaces of functions, held by their values at quadrature nodes."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, as_numbers, as_points
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.portable import Portable
from spectral_ip.linalg.printing import legible
from spectral_ip.linalg.transforms import transform
from spectral_ip.spaces.adapted import axis_for
from spectral_ip.spaces.base import CoordinateSpace
from spectral_ip.spaces.factors import DiagonalFactor, Factor, along_axes
from spectral_ip.spaces.grids import Cloud, Grid, Interval, point_rows, product_grid
from spectral_ip.spaces.resolution import require_resolved_density

_BLOCK_ENTRIES = 2**22


class FunctionSpace(CoordinateSpace):
    """Functions known at the nodes of a grid. Wherever an element is expected, a callable will do."""

    grid: Grid
    density: Callable[[Array], Any] | None = None
    quadrature: Array
    """The weights with which ∫f dν = Σ quadrature·f(nodes)."""
    _factor: Factor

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
        """Return the element with the values of f, which takes an array like `node_list`, or a single point.

        Parameters
        ----------
        f : callable
        name : str
            What error messages call it.

        Raises
        ------
        ValueError
            If a value is not finite.
        """
        return tabulate(f, name, (self.dim,), self.node_list).reshape(self.shape)

    def density_at(self, points: Array, finite: bool = True) -> Array:
        """Return dν/dt at points listed as in `node_list`."""
        if self.density is None:
            return np.ones(len(points))
        return tabulate(self.density, "the density", (len(points),), points, real=True, finite=finite)

    def integrate(self, x: Any) -> Any:
        """Return ∫x dν.

        Parameters
        ----------
        x : element or callable
            With a trailing axis, several.
        """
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
    def refined(self, growth: float | None = None) -> Self:
        """Return the same space with `growth` times the nodes on each side: 2 on a line, and 1.5 on a box."""

    def block(self, x: Any, name: str) -> tuple[Array, bool]:
        return super().block(self.sample(x, name) if callable(x) else x, name)

    def factor(self, block: Array, *, inverse: bool = False, adjoint: bool = False) -> Array:
        return self._factor(block, inverse, adjoint)


class L2(FunctionSpace):
    """Square-integrable functions: ⟨u, v⟩ = ∫ conj(u)·v dν, by quadrature.

    Parameters
    ----------
    interval : pair, or sequence of pairs
        (a, b), or one such pair for each side of a box. Either end may be infinite.
    n : int or sequence of int
        The number of nodes along each side.
    grid : {"gauss", "uniform", "log"}, or one for each side
        Gauss–Legendre nodes, interpolated by one polynomial; or the centres of n cells that are equal in t or in
        log t, interpolated by piecewise cubics.
    density : callable, optional
        dν = density(t)·dt. The default is dt on every grid; `lambda t: 1 / t` gives d log t. If it is singular at an
        end, or the interval is unbounded, the Gauss nodes are the density's own; cells get their exact masses.
    scale : float or sequence of float, optional
        On an unbounded side, the length over which the functions change or decay. By default it is that of a density
        with finite mass, and otherwise 1.

    Raises
    ------
    ValueError
        If the density is not integrable at a finite end, or the nodes do not resolve it in between.

    Examples
    --------
    >>> X = sip.L2((0, np.inf), 32)
    >>> round(X.integrate(lambda t: t**3 * np.exp(-t)), 4)
    6.0
    """

    weights: Array

    def __init__(
        self,
        interval: Any,
        n: int | Sequence[int] = 64,
        grid: str | Sequence[str] = "gauss",
        density: Callable[[Array], Any] | None = None,
        *,
        scale: float | Sequence[float] | None = None,
    ) -> None:
        sides = np.atleast_2d(as_numbers(interval, "the interval", real=True))
        if scale is not None and np.isfinite(sides).all():
            raise ValueError("scale applies only to an unbounded interval")
        counts, kinds, scales = per_side(n, "n", sides), per_side(grid, "grid", sides), per_side(scale, "scale", sides)

        def axis(i: int, section: Callable[[Array], Array] | None = None) -> Interval:
            return axis_for(sides[i], counts[i], kinds[i], section, scales[i])

        indices = range(len(sides))
        if density is None:
            axes = [axis(i) for i in indices]
        else:
            # Each side is adapted to the density along one line through the box, a little off its centre.
            through = np.array([axis(i).from_reference(np.array(0.1234)) for i in indices if len(sides) > 1])
            axes = [axis(i, functools.partial(_along, Portable(density, "the density"), through, i)) for i in indices]
        self._adopt(product_grid(axes), density)
        if density is not None:
            require_resolved_density(self.grid, self.weights, lambda t: self.density_at(t, finite=False))

    @classmethod
    def from_quadrature(cls, nodes: Any, weights: Any) -> Self:
        """Return L² of the measure Σ weightsᵢ·δ(nodesᵢ). Between the nodes its functions are piecewise linear.

        Parameters
        ----------
        nodes : array of shape (n,) or (n, d)
        weights : float or array of shape (n,)

        Raises
        ------
        ValueError
            If the weights are not positive, or not one for each node.
        """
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

    def refined(self, growth: float | None = None) -> Self:
        return self.on(self.grid.refined(growth), self.density)

    def by_frequency(self, block: Array, inverse: bool = False) -> Array:
        if all(side.has_cells for side in self.grid.sides):
            return super().by_frequency(block, inverse)
        cosines = functools.partial(transform, kind="cosine", axes=(0,), inverse=inverse)
        matrices = [None if side.has_cells else side.analysis for side in self.grid.sides]
        actions = [cosines if M is None else (M.T if inverse else M).dot for M in matrices]
        return along_axes(actions, self.shape, block)

    def _key(self) -> tuple[Any, ...]:
        return self.grid.nodes, self.weights

    @legible
    def __repr__(self) -> str:
        return f"L2({self.grid}{', density=…' * (self.density is not None)})"


def per_side(value: Any, name: str, sides: Array) -> list[Any]:
    """Return a list with a value for each side of a box, from such a list or from one value for all."""
    values: list[Any] = np.atleast_1d(value).tolist()
    if len(values) not in (1, len(sides)):
        raise ValueError(f"{name} must be one value, or one for each of the {len(sides)} sides")
    return values * (len(sides) // len(values))


def _along(density: Portable, through: Array, axis: int, t: Array) -> Array:
    """Return the density on the line through a point and along an axis."""
    points = np.where(np.arange(len(through)) == axis, t[:, None], through) if len(through) > 1 else t
    return tabulate(density, "the density", t.shape, points, real=True, finite=False)

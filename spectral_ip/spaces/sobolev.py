"""Sobolev spaces of any real order, on an interval or a box."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import EPS, Array, as_array
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.polynomials import legendre_basis, to_legendre
from spectral_ip.linalg.printing import legible
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.spaces.factors import DenseFactor, DiagonalFactor, Factor, along_axes
from spectral_ip.spaces.functions import FunctionSpace, per_side
from spectral_ip.spaces.grids import Interval, product_grid


class Sobolev(FunctionSpace):
    """Hˢ, not periodic, on polynomials that are held at Gauss–Legendre nodes.

    For a whole order k, ‖u‖² = Σ_{|α| ≤ k} ∫|∂ᵅu|² dt, with each mixed derivative counted once. Between two whole
    orders the space is their Hilbert interpolant, so ‖u‖ = ‖(1 − Δ)^(s/2)·u‖ for |s| ≤ 1, with Neumann's Δ.
    H⁻ˢ is the dual of Hˢ under ∫ūv dt.

    Parameters
    ----------
    interval : pair, or sequence of pairs
        (a, b), or one such pair for each side of a box.
    order : float
        s.
    n : int or sequence of int
        The number of nodes along each side.

    Raises
    ------
    ValueError
        If rounding the values at the nodes would change a norm by over a thousandth.

    References
    ----------
    Lions and Magenes, Non-Homogeneous Boundary Value Problems and Applications I (1972), chapter 1.

    Examples
    --------
    >>> round(sip.Sobolev((0, 3), order=1).norm(lambda t: t) ** 2, 9)
    12.0
    """

    def __init__(self, interval: Any, order: float = 1, n: int | Sequence[int] = 64) -> None:
        given = as_array(order, "order", real=True)
        if given.ndim or isinstance(order, bool):
            raise ValueError(f"order must be one real number, not {order!r}")
        self.order: float = int(given) if given == round(float(given)) else float(given)
        sides = np.atleast_2d(as_array(interval, "the interval", real=True))
        axes = [Interval(ends, count, "gauss") for ends, count in zip(sides, per_side(n, "n", sides), strict=True)]
        self.grid = product_grid(axes)
        self.shape, self.quadrature = self.grid.weights.shape, self.grid.weights
        self._factor = self._by_cosines(axes) if len(axes) > 1 and abs(self.order) <= 1 else self._by_parity(axes)

    def _by_cosines(self, axes: list[Interval]) -> Factor:
        """Use the products of each side's Neumann eigenfunctions, in which the norm is diagonal."""
        bases, squares = [], []
        for axis in axes:
            _, sigma, v = dense_svd(_derivative(axis)[:-1, 1:])
            bases.append(scipy.linalg.block_diag(1, v[:, ::-1]))
            squares.append(np.append(0, sigma[::-1]) ** 2)
        eigenvalues = 1 + functools.reduce(np.add.outer, squares)
        self._require_precision(eigenvalues.max() ** (abs(self.order) / 2))
        return _Modal(axes, bases, DiagonalFactor(eigenvalues**self.order))

    def _by_parity(self, axes: list[Interval]) -> Factor:
        """Factorise densely. Polynomials that are even along a side are orthogonal to those that are odd."""
        size, top = self.dim / 2 ** len(axes), math.ceil(abs(self.order))
        copies = 2 * math.comb(top + len(axes), top) + 2 ** (len(axes) + 1) + 6
        require_memory(copies * size**2, f"the inner product of {self}", "use fewer nodes, or an order from −1 to 1")
        places, blocks = np.arange(self.dim).reshape(self.shape), []
        for parities in itertools.product(*(range(min(axis.n, 2)) for axis in axes)):
            index = places[tuple(slice(parity, None, 2) for parity in parities)]
            # Coordinates run from smooth to rough, as the degrees do.
            by_degree = np.argsort(np.linalg.norm(np.indices(index.shape) + 0.5, axis=0), axis=None, kind="stable")
            blocks.append((index.ravel()[by_degree], self._block(axes, parities, by_degree)))
        return _Modal(axes, [np.eye(axis.n) for axis in axes], _Blocks(blocks))

    def _block(self, axes: list[Interval], parities: Sequence[int], columns: Array) -> DenseFactor:
        whole, fraction = divmod(abs(self.order), 1)
        factor, inverse = self._whole_order(axes, parities, columns, int(whole))
        if fraction:
            u, sigma, _ = dense_svd(factor @ self._whole_order(axes, parities, columns, int(whole) + 1)[1])
            factor, inverse = (u / sigma**fraction).T @ factor, inverse @ (u * sigma**fraction)
        return DenseFactor(factor, inverse) if self.order >= 0 else DenseFactor(inverse.T, factor.T)

    def _whole_order(
        self, axes: list[Interval], parities: Sequence[int], columns: Array, k: int
    ) -> tuple[Array, Array]:
        """Return R and R⁻¹. The derivatives are graded and triangular, so QR keeps the smooth functions' digits."""
        powers: list[list[Any]] = [
            [np.linalg.qr(np.linalg.matrix_power(_derivative(axis), j)[:, parity::2], mode="r") for j in range(k + 1)]
            for axis, parity in zip(axes, parities, strict=True)
        ]
        orders = [alpha for alpha in itertools.product(range(k, -1, -1), repeat=len(axes)) if sum(alpha) <= k]
        rows = [functools.reduce(np.kron, [side[j] for side, j in zip(powers, alpha, strict=True)]) for alpha in orders]
        upper: Any = np.linalg.qr(np.vstack(rows)[:, columns], mode="r")
        self._require_precision(np.abs(upper).max())
        return upper, scipy.linalg.solve_triangular(upper, np.eye(len(upper)))

    def _require_precision(self, gain: float) -> None:
        if not EPS * gain <= 1e-3:
            raise ValueError(
                f"{self} is beyond double precision: rounding the values would change a norm by over a thousandth. "
                "Use fewer nodes or a lower order, or measure t in units that make the interval longer"
            )

    def by_frequency(self, block: Array, inverse: bool = False) -> Array:
        return block

    def refined(self, growth: float | None = None) -> Self:
        sides = self.grid.refined(growth).sides
        return type(self)([(side.a, side.b) for side in sides], self.order, [side.n for side in sides])

    def _key(self) -> tuple[Any, ...]:
        return self.grid.nodes, self.order

    @legible
    def __repr__(self) -> str:
        return f"Sobolev({self.grid}, order={self.order:g})"


def _derivative(axis: Interval) -> Array:
    """Return d/dt on orthonormal Legendre coefficients."""
    slopes: Array = np.triu(to_legendre(axis.n) @ legendre_basis(axis.reference, axis.n, 1), 1)
    return slopes * (2 / (axis.b - axis.a))


class _Blocks:
    """A factor that acts on some groups of rows, each by itself."""

    def __init__(self, blocks: list[tuple[Array, DenseFactor]]) -> None:
        self._blocks = blocks

    def __call__(self, block: Array, inverse: bool, adjoint: bool) -> Array:
        result: Array = np.empty_like(block)
        for rows, factor in self._blocks:
            result[rows] = factor(block[rows], inverse, adjoint)
        return result


class _Modal:
    """A factor that takes the coefficients in an orthonormal basis of each side, and then applies a core."""

    def __init__(self, axes: list[Interval], bases: list[Array], core: Factor) -> None:
        self._core, self._sizes, self._sides = core, [axis.n for axis in axes], []
        for axis, basis in zip(axes, bases, strict=True):
            root = np.sqrt((axis.b - axis.a) / 2)
            analysis, synthesis = to_legendre(axis.n) * root, legendre_basis(axis.reference, axis.n) / root
            self._sides.append(DenseFactor(basis.T @ analysis, synthesis @ basis))

    def __call__(self, block: Array, inverse: bool, adjoint: bool) -> Array:
        actions = [functools.partial(side, inverse=inverse, adjoint=adjoint) for side in self._sides]
        if inverse == adjoint:
            return self._core(along_axes(actions, self._sizes, block), inverse, adjoint)
        return along_axes(actions, self._sizes, self._core(block, inverse, adjoint))

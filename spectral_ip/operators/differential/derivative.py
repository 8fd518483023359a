"""The derivative along one axis."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from scipy import sparse

from spectral_ip.linalg.arrays import Array, as_count
from spectral_ip.linalg.polynomials import legendre_basis
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators.base import Operator
from spectral_ip.operators.decompose import from_triplets
from spectral_ip.operators.differential.difference import Difference
from spectral_ip.operators.differential.line import line_derivative
from spectral_ip.operators.elementary import Identity
from spectral_ip.operators.harmonic import is_even, spacings
from spectral_ip.operators.hooks import Finer
from spectral_ip.operators.kronecker import Kronecker
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.singular import EXACT, SingularSystem
from spectral_ip.spaces import L2, CoordinateSpace, Euclidean, FunctionSpace, Space, coordinates
from spectral_ip.spaces.grids import Box, Cloud, Grid, Interval, product_grid


class Derivative(MatrixOperator):
    """x ↦ ∂ᵏx/∂tᵏ, or ∂ᵏx/∂(log t)ᵏ, into L².

    On Gauss nodes it differentiates the interpolating polynomial. On other grids it takes divided differences, which
    live between the nodes, and on a Euclidean space plain differences.

    Parameters
    ----------
    space : Space
        Functions on an interval or a box, or arrays.
    order : int
    boundary : {"free", "zero"}
        With free ends, polynomials of degree below `order` have derivative 0. With zero ends, x is taken to be 0 at
        both ends of the interval (without an interval, one step beyond the outer nodes), so as a penalty it pins them.
    axis : int, optional
        The side along which to differentiate. It is needed if there are several.
    variable : {"linear", "log"}
        t, which is the default on every grid, or log t. With log t the result is measured by d log t, unless the space
        has a density. On a log grid the penalty is then that of plain differences.

    Raises
    ------
    ValueError
        If the axis is missing or too short, the nodes are scattered in several dimensions, or log t is undefined.

    Examples
    --------
    >>> X = sip.L2((1, 100), 5, "log")
    >>> sip.Derivative(X, variable="log") @ np.log
    array([1., 1., 1., 1.])
    """

    domain: CoordinateSpace
    codomain: CoordinateSpace

    def __init__(
        self, space: Space, order: int = 1, boundary: str = "free", *, axis: int | None = None, variable: str = "linear"
    ) -> None:
        X = coordinates(space, "Derivative")
        self.order, self.boundary, self.variable = as_count(order, "order", least=1), boundary, variable
        if boundary not in ("free", "zero"):
            raise ValueError(f"unknown boundary {boundary!r}; choose from free, zero")
        if variable not in ("linear", "log"):
            raise ValueError(f"unknown variable {variable!r}; choose from linear, log")
        if variable == "log" and not isinstance(X, FunctionSpace):
            raise ValueError(f"variable='log' needs a space of functions, such as L2((a, b), n, 'log'), not {X}")
        lines = self._lines = _lines_of(X)
        if axis is None and len(lines) != 1:
            raise ValueError(f"Derivative needs a space of one variable, or axis= to choose among those of {X}")
        self.axis = normalize_axis_index(axis or 0, len(lines))
        if self.order >= X.shape[self.axis] + 2 * (boundary == "zero"):
            raise ValueError(f"order {order} is too high for {X.shape[self.axis]} nodes")
        matrix, output = line_derivative(lines[self.axis], self.order, boundary == "zero", variable == "log")
        if len(lines) > 1:
            before, after = (
                sparse.eye_array(math.prod(part)) for part in (X.shape[: self.axis], X.shape[self.axis :][1:])
            )
            matrix = sparse.csr_array(sparse.kron(sparse.kron(before, sparse.coo_array(matrix), "coo"), after, "coo"))
        self._hold(matrix, X, self._space_on(product_grid([*lines[: self.axis], output, *lines[self.axis + 1 :]]), X))

    def _space_on(self, grid: Grid, X: CoordinateSpace) -> Space:
        if not isinstance(X, FunctionSpace):
            return Euclidean(grid.weights.shape)
        if self.variable == "log" and X.density is None:
            return L2.on(grid, functools.partial(_reciprocal, self.axis))
        return L2.on(grid, X.density)

    def on_its_line(self) -> "Derivative | None":
        """Return the derivative on its side alone, if the space is the product of plain L² spaces on its sides."""
        if not isinstance(self.domain, L2) or self.domain.density is not None:
            return None
        return Derivative(L2.on(self._lines[self.axis]), self.order, self.boundary, variable=self.variable)

    def _modulus(self) -> Symbol | None:
        X, steps = self.domain, spacings(self.domain)
        if (self.order, self.boundary, self.variable) != (1, "free", "linear") or steps is None:
            return None
        if not is_even(X) or getattr(X, "density", None) is not None:
            return None
        # The differences of a Euclidean space lie in a plain one, whatever its own weight.
        gain = 1 / steps[self.axis] if isinstance(X, FunctionSpace) else math.sqrt(X.dim) / X.norm(np.ones(X.shape))
        return Difference(X, self.axis, "reflect", 1 / gain)._modulus()

    def _refined(self, finer: Finer) -> Operator:
        return Derivative(finer(self.domain), self.order, self.boundary, axis=self.axis, variable=self.variable)

    def structure(self) -> SingularSystem | None:
        grid = self._lines[self.axis]
        if len(self._lines) > 1 and (line := self.on_its_line()) is not None:
            parts = [line if i == self.axis else Identity(L2.on(side)) for i, side in enumerate(self._lines)]
            return Kronecker(parts, self.domain, self.codomain).structure()
        legendre = isinstance(grid, Interval) and grid.kind == "gauss" and len(self._lines) == 1
        if not legendre or self.variable == "log" or getattr(self.domain, "density", None) is not None:
            return None
        assert isinstance(grid, Interval)
        return self._by_integration(grid, self.order)

    def _squared_pairs(self) -> tuple[Array, Operator] | None:
        system = self.cheap_svd if self.structure() is not None else None
        if system is None or len(system.sigma) < self.domain.dim:
            return None
        return system.sigma**2 * system.kept(), system.right

    def _by_integration(self, grid: Interval, k: int) -> SingularSystem:
        """Decompose the inverse, integration: the norm n^(2·order) would drown the small singular values."""
        n, u, half, outputs = grid.n, grid.reference, (grid.b - grid.a) / 2, self.codomain.dim
        integrals, null = legendre_basis(np.r_[u, 1], outputs, -k), legendre_basis(u, k)
        modes = np.arange(n - k)
        if self.boundary == "zero":
            modes = np.arange(1, n + 1) if k == 1 else np.arange(n + 2 - k)
            integrals = integrals - np.outer((np.r_[u, 1] + 1) / 2, integrals[-1])
            null = ((1 - u**2)[:, None] * null)[:, : max(k - 2, 0)]
        basis = np.linalg.qr(self.domain.factor(null), mode="complete")[0]
        null, rest = np.split(basis, [null.shape[1]], axis=1)
        p, inverse, q = dense_svd(rest.T @ self.domain.factor(integrals[:-1, modes]) * half ** (k - 0.5))
        values = legendre_basis(self.codomain.grid.reference, outputs)  # type: ignore[attr-defined]
        images = self.codomain.factor(values) / np.sqrt(half)
        left = np.hstack([images[:, modes] @ q, images[:, outputs - null.shape[1] :]])
        sigma = np.r_[1 / inverse.clip(1e-100 * inverse[0]), np.zeros(null.shape[1])]
        return from_triplets(self, (left, sigma, np.hstack([rest @ p, null])), "svd", EXACT)


def _lines_of(X: CoordinateSpace) -> list[Grid]:
    """Return a grid for each axis. That of a plain array is its indices."""
    if not isinstance(X, FunctionSpace):
        return [Cloud(np.arange(n, dtype=float), np.ones(n)) for n in X.shape]
    if X.grid.dimension != len(X.shape):
        raise ValueError(f"Derivative needs a space of one variable or a box, not the scattered nodes of {X}")
    return list(X.grid.axes) if isinstance(X.grid, Box) else [X.grid]


def _reciprocal(axis: int, t: Array) -> Any:
    return 1 / (t if np.ndim(t) < 2 else t[..., axis])

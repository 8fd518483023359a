"""Derivatives in one variable."""

import numpy as np
from scipy import sparse

from spectral_ip.linalg.arrays import Array, as_count
from spectral_ip.linalg.polynomials import legendre_basis, to_legendre
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators.decompose import from_triplets
from spectral_ip.operators.differential.gradient import Difference
from spectral_ip.operators.harmonic import is_even
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.singular import EXACT, SingularSystem
from spectral_ip.spaces import L2, CoordinateSpace, Euclidean, FunctionSpace, Space, coordinates
from spectral_ip.spaces.grids import Interval


class Derivative(MatrixOperator):
    """x ↦ x⁽ᵏ⁾, into L².

    On Gauss–Legendre nodes it differentiates the interpolating polynomial. On other grids it takes divided
    differences, which live between the nodes, and on a Euclidean space plain differences.

    Parameters
    ----------
    space : Space
        One-dimensional.
    order : int
    boundary : {"free", "zero"}
        With free ends, polynomials of degree below `order` have derivative 0. With zero ends, x is taken to be 0 at
        both ends of the interval (without an interval, one step beyond the outer nodes), so as a penalty it pins them.
    """

    domain: CoordinateSpace
    codomain: CoordinateSpace

    def __init__(self, space: Space, order: int = 1, boundary: str = "free") -> None:
        X = coordinates(space, "Derivative")
        self.order, self.boundary = as_count(order, "order", least=1), boundary
        if boundary not in ("free", "zero"):
            raise ValueError(f"unknown boundary {boundary!r}; choose from free, zero")
        if len(X.shape) != 1 or (isinstance(X, FunctionSpace) and X.grid.dimension != 1):
            raise ValueError(f"Derivative needs a space of one variable, not {X}")
        if self.order >= X.dim + 2 * (boundary == "zero"):
            raise ValueError(f"order {order} is too high for {X.dim} nodes")
        grid = getattr(X, "grid", None)
        self._gauss = grid if isinstance(grid, Interval) and grid.kind == "gauss" else None
        matrix, codomain = self._spectral(X, self._gauss) if self._gauss else self._differences(X)
        self._hold(matrix, X, codomain)

    def _spectral(self, X: CoordinateSpace, grid: Interval) -> tuple[Array, Space]:
        u, series, output = grid.reference, to_legendre(grid.n), grid
        if self.boundary == "zero":
            # Through the nodes and two zeros passes a polynomial of degree n + 1.
            series = np.linalg.inv(legendre_basis(np.r_[u, -1, 1], grid.n + 2))[:, :-2]
            output = Interval((grid.a, grid.b), grid.n + 1, "gauss") if self.order == 1 else grid
        matrix = legendre_basis(output.reference, len(series), self.order) @ series
        return matrix * (2 / (grid.b - grid.a)) ** self.order, L2.on(output, getattr(X, "density", None))

    def _differences(self, X: CoordinateSpace) -> tuple[sparse.csr_array, Space]:
        t = X.nodes if isinstance(X, FunctionSpace) else np.arange(X.dim, dtype=float)
        if (np.diff(t) <= 0).any():
            raise ValueError("Derivative needs nodes in increasing order")
        matrix = sparse.eye_array(X.dim, format="csr")
        if self.boundary == "zero":
            grid, steps = getattr(X, "grid", None), np.diff(t) if X.dim > 1 else np.ones(1)
            a, b = (grid.a, grid.b) if isinstance(grid, Interval) else (t[0] - steps[0], t[-1] + steps[-1])
            t, matrix = np.r_[a, t, b], sparse.eye_array(X.dim + 2, X.dim, k=-1, format="csr")
        for k in range(1, self.order + 1):
            widths = (t[k:] - t[:-k]) / k
            matrix = sparse.diags_array(1 / widths) @ (matrix[1:] - matrix[:-1])
        if not isinstance(X, FunctionSpace):
            return matrix, Euclidean(len(widths))
        centres = np.convolve(t, np.full(self.order + 1, 1 / (self.order + 1)), "valid")
        return matrix, L2.from_quadrature(centres, widths * X.density_at(centres))

    def _modulus(self) -> Symbol | None:
        X, grid = self.domain, getattr(self.domain, "grid", None)
        if (self.order, self.boundary) != (1, "free") or getattr(grid, "kind", grid) not in (None, "uniform"):
            return None
        if not is_even(X) or getattr(X, "density", None) is not None:
            return None
        # A ramp's differences are all 1, so its image shows what the spacing and the two norms contribute.
        gain = self.codomain.norm(self @ np.arange(X.dim)) / X.norm(np.ones(X.dim)) * np.sqrt(X.dim / (X.dim - 1))
        return Difference(X, 0, "reflect", 1 / gain)._modulus()

    def structure(self) -> SingularSystem | None:
        """Decompose the inverse, integration: the norm n^(2·order) would drown the small singular values."""
        grid, k = self._gauss, self.order
        if grid is None or getattr(self.domain, "density", None) is not None:
            return None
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

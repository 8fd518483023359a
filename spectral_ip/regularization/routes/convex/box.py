"""Tikhonov's functional minimised within bounds, at one λ."""

from functools import cached_property, partial

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import Array, column_norms, rounding_level, squared
from spectral_ip.linalg.boxed import boxed_least_squares, projected_newton, solve_on_face
from spectral_ip.linalg.probes import random_signs
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.operators import Identity, Operator
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.elementary import Basis
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.solved import Solved
from spectral_ip.regularization.model.standard_form import Complement, StandardForm
from spectral_ip.spaces import Euclidean, coordinates

_DIRECT_ONE_SIDED, _DIRECT_BOX, _DIRECT_AT_LAST = 600, 150, 2000
_TOLERANCE = 1e-6
_MOST_PRODUCTS = 100_000
_PROBES = 3
_STRONGEST = 1e12


class BoxSolver:
    """min ‖P(Ax − y)‖² + λ‖L(x − x₀)‖² within a box, where P projects the nuisance terms away.

    It works in x itself, since the standard form's change of variables would not keep a box.
    """

    def __init__(self, form: StandardForm, box: tuple[Array, Array], seed: int) -> None:
        self.box, self._seed = box, seed
        X, Y = coordinates(form.weighted.domain, "bounds"), coordinates(form.weighted.codomain, "bounds")
        self._reduce: Operator = Basis(Y).H
        self._nuisance_count = form.terms.shape[1]
        if self._nuisance_count:
            basis = np.linalg.qr(Y.factor(form.terms))[0]
            self._reduce = Product(self._reduce, Complement(Y, Y.factor(basis, inverse=True)))
        self._from_plain = Identity(Euclidean(X.shape), X)
        L = Identity(X) if form.penalty_operator is None else form.penalty_operator
        self._A = Product(self._reduce, form.weighted)
        self._L = Product(Basis(coordinates(L.codomain, "bounds")).H, L)
        # Scaling each unknown by its weight keeps the box and evens out the Hessian.
        self._unit = np.ones(X.dim) if X.weights is None else np.sqrt(X.weights.max() / X.weights.ravel())
        one_sided = (np.isfinite(box[0]) != np.isfinite(box[1])).all()
        self.direct = self._fits_densely(_DIRECT_ONE_SIDED if one_sided else _DIRECT_BOX)

    def solve(self, y: Array, prior: Array, lam: float, order: int, start: Array) -> Solved:
        """Minimise `order` times, each time from the last solution as the prior."""
        data = self._reduce.matmat(y[:, None])[:, 0]
        x, weight, direct, converged = prior, self._weight(lam), self.direct, True
        for _ in range(order):
            centre = self._L.matmat(x[:, None])[:, 0] * weight
            if not direct:
                x, converged = self._iterate(data, centre, weight, start)
                direct = not converged and self._fits_densely(_DIRECT_AT_LAST)
            if direct:
                q, upper, penalty = self._matrices
                x = boxed_least_squares(np.vstack([upper, weight * penalty]), np.r_[q.T @ data, centre], *self.box)
            if not (converged := converged or direct):
                break
        size = column_norms(self._L.matmat((x - prior)[:, None]))[0]
        method, count = "active set" if direct else "projected newton", partial(self._dof, x, lam, order, direct)
        solved = Solved(x, self.misfit(x, y), size, method, count)
        if not converged:
            raise ConvergenceError(f"the projected iteration did not settle at λ = {lam:.3g}; regularise more", solved)
        return solved

    def misfit(self, x: Array, y: Array) -> float:
        """Return ‖P(Ax − y)‖."""
        return float(column_norms(self._A.matmat(x[:, None]) - self._reduce.matmat(y[:, None]))[0])

    def _dof(self, x: Array, lam: float, order: int, exact: bool, passes: int) -> float:
        """Return Tr(I − (I − H)^(order·passes)), for the influence matrix H of the entries within their bounds."""
        free = (x > self.box[0]) & (x < self.box[1])
        count = self._exact_dof if exact else self._probed_dof
        return float(self._nuisance_count + count(free, self._weight(lam), order * passes))

    def _weight(self, lam: float) -> float:
        return float(min(np.sqrt(lam), _STRONGEST**0.5 * self._norms[0] / self._norms[1]))

    def _fits_densely(self, most: int) -> bool:
        n = len(self._unit)
        return n <= most and n * (self._A.shape[0] + self._L.shape[0]) <= 5e7

    @cached_property
    def _matrices(self) -> tuple[Array, Array, Array]:
        q, upper = np.linalg.qr(self._A.to_matrix())
        return q, upper, self._L.to_matrix()

    @cached_property
    def _norms(self) -> tuple[float, float]:
        """Rough norms of A and L on plain coordinates."""
        plain = self._from_plain
        return rough_norm(Product(self._A, plain)) or 1.0, rough_norm(Product(self._L, plain)) or 1.0

    def _exact_dof(self, free: Array, weight: float, order: int) -> float:
        _, upper, penalty = self._matrices
        if not free.any():
            return 0.0
        stacked = np.vstack([upper[:, free], weight * penalty[:, free]])
        sizes = column_norms(stacked)
        q, r, _ = scipy.linalg.qr(stacked / np.where(sizes > 0, sizes, 1), mode="economic", pivoting=True)
        top = q[: len(upper), np.abs(r.diagonal()) > rounding_level(len(stacked))]
        if order == 1 or top.size == 0:
            return float(squared(top).sum())
        return float(np.sum(1 - (1 - dense_svd(top)[1] ** 2) ** order))

    def _scaled(self, weight: float) -> tuple[Operator, Operator]:
        """Return A and √λ·L in the scaled unknowns, with a joint norm near 1."""
        size = np.hypot(self._norms[0], weight * self._norms[1])
        return self._A / size, self._L * (weight / size)

    def _normal(self, B: Operator, v: Array) -> Array:
        product: Array = self._unit * B.rmatmat(B.matmat((self._unit * v)[:, None]))[:, 0]
        return product

    def _iterate(self, data: Array, centre: Array, weight: float, start: Array) -> tuple[Array, bool]:
        A, L = self._scaled(weight)
        size = np.hypot(self._norms[0], weight * self._norms[1])
        pull, linear = (self._unit * B.rmatmat(b[:, None] / size)[:, 0] for B, b in ((L, centre), (A, data)))
        start = start.clip(*self.box)
        scale = float(max(np.abs(linear + pull).max(), np.abs(start).max())) or 1.0
        unit, pull, linear = self._unit * scale, pull / scale, (linear + pull) / scale
        box = self.box[0] / unit, self.box[1] / unit

        def settled(u: Array, gradient: float) -> bool:
            # With L = I this bounds the relative error by the tolerance.
            return bool(gradient <= _TOLERANCE * np.linalg.norm(self._normal(L, u) - pull))

        most = 10 * len(unit) if self._fits_densely(_DIRECT_AT_LAST) else _MOST_PRODUCTS
        u, converged = projected_newton(
            lambda v: self._normal(A, v) + self._normal(L, v), linear, box, start / unit, settled, most
        )
        return np.where(u == box[0], self.box[0], np.where(u == box[1], self.box[1], u * unit)), converged

    def _probed_dof(self, free: Array, weight: float, order: int) -> float:
        """Estimate the trace by random signs; the same ones at every λ, so that differences are accurate."""
        A, L = self._scaled(weight)
        # The trace errs by the square of the residual, over λ.
        total, rtol = 0.0, float(np.clip(0.03 * weight * self._norms[1] / self._norms[0], 1e-7, 1e-3))
        for probe in random_signs(self._seed, _PROBES, A.shape[0], 1):
            right, u = self._unit * A.rmatmat(probe)[:, 0], np.zeros(len(free))
            for _ in range(order):
                pulled = right + self._normal(L, u)
                u, _ = solve_on_face(lambda v: self._normal(A, v) + self._normal(L, v), free, pulled, rtol, 5000)
            total += right @ u
        return total / _PROBES

"""Tikhonov's functional minimised within bounds, at one λ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import Array, as_array, as_numbers, column_norms, rounding_level, squared
from spectral_ip.linalg.boxed import boxed_least_squares, projected_newton, solve_on_face
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.operators import Identity, Operator
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.elementary import Basis
from spectral_ip.regularization.standard_form import Complement, StandardForm
from spectral_ip.spaces import CoordinateSpace, Euclidean, coordinates

_DIRECT_ONE_SIDED, _DIRECT_BOX, _DIRECT_AT_LAST = 600, 150, 2000
_TOLERANCE = 1e-6
_MOST_PRODUCTS = 100_000
_PROBES = 3
_STRONGEST = 1e12


def as_box(bounds: Any, space: CoordinateSpace) -> tuple[Array, Array]:
    """Return the flattened lower and upper bounds; None and ±∞ mean no bound."""
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError("bounds must be a pair (lower, upper), such as (0, None)")
    sides, column = [], (*space.shape, 1)
    for bound, name, far in zip(bounds, ("the lower bound", "the upper bound"), (-np.inf, np.inf), strict=True):
        if callable(bound):
            bound = space.block(bound, name)[0].reshape(space.shape)
        values = as_numbers(far if bound is None else bound, name, real=True, copy=True)
        as_array(np.where(values == far, 0, values), name)
        try:
            sides.append(np.broadcast_to(values[..., 0] if values.shape == column else values, space.shape).ravel())
        except ValueError:
            raise ValueError(f"{name} has shape {values.shape}, which does not fit {space}") from None
    if (sides[0] > sides[1]).any():
        raise ValueError("the lower bound exceeds the upper bound")
    return sides[0], sides[1]


@dataclass(frozen=True, eq=False)
class BoundedFit:
    """The minimiser at one λ."""

    x: Array
    norm: float
    residual_norm: float
    solution_norm: float
    method: str
    converged: bool
    count_dof: Callable[[], float]

    @cached_property
    def dof(self) -> float:
        """The trace of the influence matrix with the active bounds held fixed. It can cost more than x did."""
        return self.count_dof()


class BoundedSolver:
    """min ‖P(Ax − y)‖² + λ‖L(x − x₀)‖² within a box, where P projects the nuisance terms away.

    It works in x itself, since the standard form's change of variables would not keep a box.
    """

    def __init__(self, form: StandardForm, box: tuple[Array, Array], seed: int) -> None:
        self.box, self._seed, self._weighted = box, seed, form.weighted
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

    def solve(self, y: Array, prior: Array, lam: float, order: int, start: Array) -> BoundedFit:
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
        misfit = column_norms(self._A.matmat(x[:, None]) - data[:, None])[0]
        size = column_norms(self._L.matmat((x - prior)[:, None]))[0]
        norm, method = self._A.domain.norms(x[:, None])[0], "active set" if direct else "projected newton"
        return BoundedFit(x, norm, misfit, size, method, converged, partial(self.dof, x, lam, order, direct))

    def twiced(self, fit: BoundedFit, y: Array, prior: Array, lam: float, order: int) -> BoundedFit:
        """Return the fit, with the residual and degrees of freedom that follow from adding its residual to the data."""
        again = self.solve(2 * y - self._weighted.matmat(fit.x[:, None])[:, 0], prior, lam, order, fit.x)
        misfit = column_norms(self._A.matmat(again.x[:, None]) - self._reduce.matmat(y[:, None]))[0]
        count = partial(self.dof, fit.x, lam, 2 * order, fit.method == "active set")
        return replace(fit, residual_norm=misfit, converged=again.converged, count_dof=count)

    def dof(self, x: Array, lam: float, order: int, exact: bool) -> float:
        """Return Tr(I − (I − H)^order), for Tikhonov's influence matrix H on the entries of x within their bounds."""
        free = (x > self.box[0]) & (x < self.box[1])
        count = self._exact_dof if exact else self._probed_dof
        return float(self._nuisance_count + count(free, self._weight(lam), order))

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
        for probe in np.random.default_rng(self._seed).choice([-1.0, 1.0], (_PROBES, A.shape[0], 1)):
            right, u = self._unit * A.rmatmat(probe)[:, 0], np.zeros(len(free))
            for _ in range(order):
                pulled = right + self._normal(L, u)
                u, _ = solve_on_face(lambda v: self._normal(A, v) + self._normal(L, v), free, pulled, rtol, 5000)
            total += right @ u
        return total / _PROBES

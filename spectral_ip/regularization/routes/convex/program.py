"""A convex model in plain coordinates, and in units that make its operators and data about 1."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators import Identity, Operator
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.elementary import Basis
from spectral_ip.regularization.model.group_norm import on_rows
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.model.sparsity import plain_gram
from spectral_ip.regularization.model.standard_form import Complement
from spectral_ip.spaces import Euclidean, coordinates

_STRONGEST = 1e12


class Map:
    """An operator over its rough `norm`, on rows of plain coordinates.

    `gram` holds the eigenvalues of BᴴB, if a fast transform gives them or, unless `exact`, nearly so.
    """

    def __init__(self, B: Operator, gram: Symbol | None, exact: bool = True) -> None:
        X, Y = (coordinates(space, "this problem") for space in (B.domain, B.codomain))
        plain = Product(Identity(Y, Euclidean(Y.shape)), B, Identity(Euclidean(X.shape), X))
        self.norm = rough_norm(plain) or 1.0
        self._B, self.shape, self.exact = B, B.shape, exact
        self.gram = gram and replace(gram, values=gram.values / self.norm / self.norm)

    def apply(self, rows: Array) -> Array:
        return on_rows(self._B.matmat, rows) / self.norm

    def transpose(self, rows: Array) -> Array:
        return on_rows(self._B.rmatmat, rows) / self.norm

    @cached_property
    def matrix(self) -> Array:
        return self._B.to_matrix() / self.norm

    @cached_property
    def normal_matrix(self) -> Array:
        product: Array = self.matrix.conj().T @ self.matrix
        return product


class Operators:
    """What all the data of a model share: A, with the noise whitened and the nuisance terms projected out, and L."""

    def __init__(self, model: Model) -> None:
        form = model.form
        X, Y = coordinates(form.weighted.domain, "this problem"), coordinates(form.weighted.codomain, "this problem")
        self.shape = X.shape if model.sparse is None else model.sparse.shape
        self.reduce: Operator = Identity(Y) if model.background is not None else Basis(Y).H
        if form.terms.shape[1]:
            basis = np.linalg.qr(Y.factor(form.terms))[0]
            self.reduce = Product(self.reduce, Complement(Y, Y.factor(basis, inverse=True)))
        gram = plain_gram(form.weighted, model.background is not None) if self.shape == X.shape else None
        self.A = Map(Product(self.reduce, form.weighted), gram, exact=not form.terms.shape[1])
        self.L: Map | None = None
        if model.sparse is None:
            L = Identity(X) if form.penalty_operator is None else form.penalty_operator
            self.L = Map(Product(Basis(coordinates(L.codomain, "this problem")).H, L), plain_gram(L))


@dataclass(frozen=True, eq=False)
class Task:
    """The data of some minimisations that share their weight ω, one in each row.

    Bregman's iteration moves the quadratic penalty's `centre`, or adds ⟨`tilt`, Au⟩ to the misfit.
    """

    weight: float
    data: Array
    centre: Array | None = None
    tilt: Array | None = None

    @property
    def target(self) -> Array:
        """The data of a squared misfit, with the tilt taken in."""
        return self.data if self.tilt is None else self.data - self.tilt


class Program:
    """min ½‖Au − b‖² + ω·R(u), with R = ½‖Lu‖² or a group norm, for u = (x − x₀)/`unit` in a box and with Cu = d.

    For counts the misfit is Σ μ − b·log μ, with μ = Au + `background`. Data are measured in units of `size`.
    """

    def __init__(self, model: Model, y: Array) -> None:
        shared = model.form.kept("convex", lambda: Operators(model))
        self.A, self.L, self.shape, self._reduce = shared.A, shared.L, shared.shape, shared.reduce
        self.model, self.sparse, (self.m, self.n) = model, model.sparse, shared.A.shape
        self.counts = model.background is not None
        self.prior = np.zeros(self.n) if model.prior is None else model.prior[:, 0]
        self._known = np.zeros(self.m) if model.prior is None else self.A.apply(self.prior[None])[0] * self.A.norm
        self.equations = model.equations if model.equations and len(model.equations.target) else None
        box = model.box and (model.box[0] - self.prior, model.box[1] - self.prior)
        d = None if self.equations is None else self.equations.target - self.equations.matrix @ self.prior

        self.size = 1.0
        forced = [self.A.norm * v for v in (d, box and np.zeros(self.n).clip(*box)) if v is not None]
        self.size = max(_length(v) for v in (self.rows(y)[0], *forced)) / np.sqrt(self.m) or 1.0
        self.unit = self.size / self.A.norm
        with np.errstate(over="ignore"):
            self.box = box and (box[0] / self.unit, box[1] / self.unit)
        self.target = None if d is None else d / self.unit
        self.background = (
            0 * self._known if model.background is None else (model.background[:, 0] + self._known) / self.size
        )
        images = self.rows(y), self.prior, d, self.A.transpose(np.ones((1, self.m)))
        penalty = self.sparse or self.L
        assert penalty is not None
        self.real = not any(np.iscomplexobj(np.asarray(v)) for v in (*images, penalty.apply(np.ones((1, self.n)))))

    def rows(self, y: Array) -> Array:
        """Return b for each column of a block of the standard form's codomain."""
        rows = self._reduce.matmat(y).T
        scaled: Array = np.ascontiguousarray(rows.clip(0) if self.counts else rows - self._known) / self.size
        return scaled

    def means(self, u: Array) -> Array:
        """Return the data that each row of u predicts."""
        return self.A.apply(u) + self.background if self.counts else self.A.apply(u)

    def weight(self, lam: float) -> float:
        """Return ω. Far beyond the point where u stops changing, it stops growing."""
        misfit_unit = 1.0 if self.counts else self.size
        with np.errstate(over="ignore"):
            if self.sparse is not None:
                weight = np.float64(lam) / self.A.norm / misfit_unit / 2
                return float(min(weight, 1e3 * (self.m + self.n) / self.sparse.weights.min()))
            assert self.L is not None
            weight = np.square(np.sqrt(lam) * (self.L.norm / self.A.norm)) * (self.size / misfit_unit)
        return float(min(weight, _STRONGEST))

    def feasible(self, u: Array) -> Array:
        """Return a row that is within the box, and whose free entries have removed what was left of Cu − d."""
        lower, upper = self.box or (-np.inf, np.inf)
        u = u if self.box is None else u.clip(lower, upper)
        if self.equations is None:
            return u
        for _ in range(4):
            free = np.ones(self.n, bool) if self.box is None else (u > lower) & (u < upper)
            free &= (u != 0) | (self.sparse is None or not self.sparse.entrywise)
            change = np.zeros_like(u)
            change[free] = np.linalg.lstsq(
                self.equations.matrix[:, free], self.target - self.equations.matrix @ u, 1e-6
            )[0]
            u = u + change if self.box is None else (u + change).clip(lower, upper)
        return u

    def x(self, u: Array) -> Array:
        """Return x, with the entries that are at a bound exactly there."""
        x: Array = self.prior + self.unit * u
        if self.box is None or self.model.box is None:
            return x
        return np.select([u == side for side in self.box], self.model.box, x.clip(*self.model.box))


def _length(v: Array) -> float:
    return float(column_norms(v[:, None])[0])

"""The one transformation that takes in noise weights, a prior, a penalty and unpenalised terms."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms, rounding_level
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.operators import Identity, Operator, SingularSystem, asoperator
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import require_true_adjoint, rough_norm
from spectral_ip.operators.finite_rank import gather
from spectral_ip.regularization.noise import noise_space
from spectral_ip.regularization.penalty import Penalty, invert_penalty
from spectral_ip.spaces import Block, CoordinateSpace, coordinates


class Complement(Operator):
    """I − QQ*, for orthonormal columns Q."""

    exact_transpose = True

    def __init__(self, space: CoordinateSpace, basis: Array) -> None:
        super().__init__(space)
        self.basis, self.dual = basis, space.lower(basis).conj().T

    def matmat(self, block: Block) -> Block:
        return block - self.basis @ (self.dual @ block)

    def rmatmat(self, block: Block) -> Block:
        return block - self.dual.conj().T @ (self.basis.conj().T @ block)


class StandardForm:
    """min ‖Ax + Nc − y‖² + λ‖L(x − x₀)‖², rewritten as min ‖Āz − ȳ‖² + λ‖z‖².

    The images of L's null space and the nuisance terms N span a subspace of the data that is fitted exactly. With P the
    projection away from it, Ā = P·A·L⁺ and ȳ = P(y − Ax₀): the A-weighted pseudoinverse.

    Attributes
    ----------
    weighted : Operator
        A, into the data space in which the noise is white.
    operator : Operator
        Ā.
    noise : float or None
        The noise's standard deviation along a unit vector of that space.
    free : int
        The number of unpenalised terms.
    """

    def __init__(self, A: Operator, noise: Any, penalty: Any, prior: Any, nuisance: Any) -> None:
        require_true_adjoint(A)
        self.weighted, self.noise = A, None
        if noise is not None:
            white, self.noise = noise_space(A.codomain, noise)
            self.weighted = Identity(A.codomain, white) @ A
        self.prior: Block | None = None
        if prior is not None:
            constant = isinstance(A.domain, CoordinateSpace) and not callable(prior) and np.ndim(prior) == 0
            prior = np.full(coordinates(A.domain, "prior").shape, prior) if constant else prior
            self.prior = A.domain.block(prior, "prior")[0] * 1
        self.penalty: Penalty | None = None
        self.operator = self.weighted
        if penalty is not None:
            self.penalty = invert_penalty(asoperator(penalty, A.domain))
            self.operator = Product(self.weighted, self.penalty.inverse)
        self._unprojected = self.operator
        self.complement: Complement | None = None
        self._null_count = 0 if self.penalty is None else self.penalty.null.shape[1]
        self.free = 0
        if self._null_count or nuisance is not None:
            self._project_out(nuisance)

    def _project_out(self, nuisance: Any) -> None:
        Y = coordinates(self.weighted.codomain, "an unpenalised term")
        columns, sizes, accuracy = Y.zeros(0), np.zeros(0), rounding_level(Y.dim)
        if self.penalty is not None and self._null_count:
            columns = self.weighted.matmat(self.penalty.null)
            sizes, accuracy = np.full(self._null_count, rough_norm(self.weighted)), self.penalty.accuracy
        if nuisance is not None:
            terms = gather(Y, nuisance, "nuisance")
            columns, sizes = np.hstack([columns, terms]), np.append(sizes, Y.norms(terms))
        self.free, sizes = len(sizes), np.where(sizes > 0, sizes, 1)
        q, s, v = dense_svd(Y.factor(columns) / sizes)
        if len(s) < self.free or s[-1] <= accuracy:
            if nuisance is None:
                raise ValueError(
                    "the null spaces of the operator and the penalty intersect, so the solution is not unique; "
                    "penalise more, for example with boundary='zero' or vstack([L, c * Identity(X)])"
                )
            raise ValueError("the nuisance terms and the penalty's null space are linearly dependent in the data")
        self.complement = Complement(Y, Y.factor(q, inverse=True))
        self._fit_free = (v / s / sizes[:, None]) @ self.complement.dual
        self.operator = self.complement @ self.operator

    def reduce(self, y: Block) -> Block:
        """Return ȳ."""
        y = self._less_prior(y)
        if self.complement is None:
            return y
        # A second pass removes the rounding error of a large offset from the fitted subspace.
        return self.complement.matmat(self.complement.matmat(y))

    def restore(self, z: Block, y: Block) -> tuple[Block, Array | None]:
        """Return x, and the coefficients of the nuisance terms if there are any."""
        x = z if self.penalty is None else self.penalty.inverse.matmat(z)
        terms = None
        if self.complement is not None:
            c = self._fit_free @ (self._less_prior(y) - self.weighted.matmat(x))
            if self.penalty is not None and self._null_count:
                x = x + self.penalty.null @ c[: self._null_count]
            terms = c[self._null_count :] if self.free > self._null_count else None
        return x if self.prior is None else x + self.prior, terms

    def trusted(self, system: SingularSystem) -> SingularSystem:
        """Return the nonzero part of a system of Ā, whose rounding errors have the size of A·L⁺ before projection."""
        if self.complement is None or system.norm == 0:
            return system.nonzero()
        return replace(system, cutoff=system.cutoff * np.hypot(1, self._projected_away / system.norm)).nonzero()

    @cached_property
    def _projected_away(self) -> float:
        assert self.complement is not None
        sizes = self._unprojected.domain.norms(self._unprojected.adjmat(self.complement.basis))
        return float(column_norms(sizes[:, None])[0])

    def _less_prior(self, y: Block) -> Block:
        if self.prior is None:
            return y
        if self.prior.shape[1] not in (1, y.shape[1]):
            raise ValueError(f"prior has {self.prior.shape[1]} columns, but y has {y.shape[1]}")
        return y - self.weighted.matmat(self.prior)

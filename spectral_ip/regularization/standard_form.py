"""The one transformation that takes in noise weights, a prior, a penalty and unpenalised terms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, column_norms, rounding_level
from spectral_ip.linalg.svd import dense_svd, is_graded
from spectral_ip.operators import Identity, MatrixOperator, Operator, SingularSystem, asoperator
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import require_true_adjoint, rough_norm
from spectral_ip.operators.decompose import is_small
from spectral_ip.operators.finite_rank import gather, synthesis
from spectral_ip.regularization.noise import correlated_noise_space, noise_space
from spectral_ip.regularization.penalty import invert_penalty
from spectral_ip.regularization.real import RealParts, is_complex, split_parts
from spectral_ip.regularization.repeats import Repeats
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, Space, coordinates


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


@dataclass(frozen=True, eq=False)
class Reduced:
    """Data ȳ of the standard form, with the norms that they had before the prior and the unpenalised terms left."""

    block: Block
    whole: Array | float = 0.0

    def columns(self, which: Any) -> "Reduced":
        """Return some of the right-hand sides."""
        return Reduced(self.block[:, which], np.broadcast_to(self.whole, self.block.shape[1])[which])

    def removed(self, norms: Array) -> Array:
        """Return the energy that has left, over that of ȳ, which has these norms."""
        ratio: Array = np.minimum(self.whole, 1e100 * norms.clip(max=1e200)) / norms
        removed: Array = ratio.clip(1) ** 2 - 1
        return removed


class StandardForm:
    """min ‖Ax + Nc − y‖² + λ‖L(x − x₀)‖², rewritten as min ‖Āz − ȳ‖² + λ‖z‖².

    The images of L's null space and the nuisance terms N span a subspace of the data that is fitted exactly. With P the
    projection away from it, Ā = P·A·L⁺ and ȳ = P(y − Ax₀): the A-weighted pseudoinverse.

    Attributes
    ----------
    white : Space
        The data space in which the noise is white.
    weighted : Operator
        A, into that space; with `split`, into its real and imaginary parts, so that x is real.
    nuisance, terms : block
        N as given, and in the codomain of `weighted`.
    operator : Operator
        Ā.
    noise : float or None
        The noise's standard deviation along a unit vector of that space.
    free : int
        The number of unpenalised terms.
    """

    def __init__(
        self,
        A: Operator,
        noise: Any = None,
        penalty: Any = None,
        prior: Any = None,
        nuisance: Any = None,
        covariance: Any = None,
        real: bool = False,
    ) -> None:
        require_true_adjoint(A, over_reals=real)
        self.white, self.noise = _white_space(A.codomain, noise, covariance)
        self.weighted, self.split = Identity(A.codomain, self.white) @ A, False
        self.prior: Block | None = None
        if prior is not None:
            if isinstance(A.domain, CoordinateSpace) and not callable(prior):
                prior = as_array(prior, "prior")
                prior = prior if prior.ndim else np.full(A.domain.shape, prior)
            self.prior = A.domain.block(prior, "prior")[0] * 1
        self.penalty_operator = None if penalty is None else _as_penalty(penalty, A.domain)
        self.nuisance = self.white.zeros(0) if nuisance is None else gather(A.codomain, nuisance, "nuisance")
        self.terms = self.nuisance
        if real and self.prior is not None and self.prior.dtype.kind == "c":
            raise ValueError("the unknown is real, so its prior must be real")
        parts = self.weighted, self.penalty_operator or self.weighted
        if real and (np.iscomplexobj(self.terms) or any(map(is_complex, parts))):
            self._split_from(self)
        self._transform()

    def with_split_data(self) -> "StandardForm":
        """Return the form for real x and c, in which the real and imaginary parts of the data count separately."""
        form = StandardForm.__new__(StandardForm)
        form._split_from(self)
        form._transform()
        return form

    def _split_from(self, whole: "StandardForm") -> None:
        L = whole.penalty_operator
        self.white, self.prior, self.nuisance, self.split = whole.white, whole.prior, whole.nuisance, True
        self.weighted, self.noise = RealParts(whole.weighted), whole.noise and whole.noise / np.sqrt(2)
        self.penalty_operator = RealParts(L) if L is not None and is_complex(L) else L
        self.terms = self.embed(whole.terms)

    def _transform(self) -> None:
        self.penalty = None if self.penalty_operator is None else invert_penalty(self.penalty_operator)
        self.operator = self.weighted if self.penalty is None else Product(self.weighted, self.penalty.inverse)
        self._unprojected = self.operator
        self.complement: Complement | None = None
        self._null_count = 0 if self.penalty is None else self.penalty.null.shape[1]
        self.free = self._null_count + self.terms.shape[1]
        if self.free:
            self._project_out()
        if self.penalty is not None and self.free == self._null_count:
            self.operator = self.penalty.diagonalised(self.weighted) or self.operator

    def _project_out(self) -> None:
        Y = coordinates(self.weighted.codomain, "an unpenalised term")
        columns, sizes, accuracy = self.terms, Y.norms(self.terms), rounding_level(Y.dim)
        if self.penalty is not None and self._null_count:
            columns = np.hstack([self.weighted.matmat(self.penalty.null), columns])
            sizes = np.append(np.full(self._null_count, rough_norm(self.weighted)), sizes)
            accuracy = self.penalty.accuracy
        sizes = np.where(sizes > 0, sizes, 1)
        q, s, v = dense_svd(Y.factor(columns) / sizes)
        if len(s) < self.free or s[-1] <= accuracy:
            if self.free == self._null_count:
                raise ValueError(
                    "the null spaces of the operator and the penalty intersect, so the solution is not unique; "
                    "penalise more, for example with boundary='zero' or vstack([L, c * Identity(X)])"
                )
            raise ValueError("the nuisance terms and the penalty's null space are linearly dependent in the data")
        self.complement = Complement(Y, Y.factor(q, inverse=True))
        self._fit_free = (v / s / sizes[:, None]) @ self.complement.dual
        A = self.operator
        self.operator = self.complement @ A
        if isinstance(A, MatrixOperator) and is_small(A) and is_graded(norms := Y.norms(A._matrix())):
            # As a matrix of its own it keeps its small columns, less those that the projection left as rounding error.
            rest = self.complement.matmat(self.complement.matmat(A._matrix()))
            self.operator = MatrixOperator.sharing(rest * (Y.norms(rest) > accuracy * norms), A.domain, Y)

    @property
    def implicit(self) -> bool:
        """Whether there is a penalty but no change of variables, so that z is x and the solver applies L itself."""
        return self.penalty is not None and self.penalty.implicit

    @cached_property
    def repeats(self) -> Repeats:
        """The rows of Ā that repeat others."""
        return Repeats.of(self.weighted if self.implicit else self.operator)

    @cached_property
    def reach(self) -> float:
        """A rough norm of the change in x that a unit change in z makes."""
        return 1.0 if self.penalty_operator is None else 1 / (rough_norm(self.penalty_operator) or 1.0)

    def embed(self, y: Block) -> Block:
        """Return data as elements of the codomain of `weighted`."""
        return split_parts(coordinates(self.white, "real=True"), y) if self.split else y

    def fit_terms(self, x: Block, y: Block) -> Array | None:
        """Return the nuisance coefficients that fit best, given x."""
        if self.terms.shape[1] == 0:
            return None
        Y = coordinates(self.weighted.codomain, "nuisance")
        sizes = Y.norms(self.terms)
        rest = Y.factor(self.embed(y) - self.weighted.matmat(x))
        coefficients: Array = np.linalg.lstsq(Y.factor(self.terms) / sizes, rest, rcond=0)[0] / sizes[:, None]
        return coefficients

    def lift(self, to_z: Operator) -> tuple[Operator, Operator | None]:
        """Return `restore`'s linear dependence on z, after `to_z`: the maps to x and to the nuisance coefficients."""
        x = to_z if self.penalty is None or self.implicit else Product(self.penalty.inverse, to_z)
        if (free := self.free_part()) is None:
            return x, None
        taken = -Product(self.weighted, x)
        return x + Product(free[0], taken) if self._null_count else x, free[1] and Product(free[1], taken)

    def free_part(self) -> tuple[Operator, Operator | None] | None:
        """Return `restore`'s linear dependence on the data at fixed z, in the same form, if there is any."""
        if self.complement is None:
            return None
        X, Y = self.weighted.domain, self.weighted.codomain
        null = synthesis(X, X.zeros(0) if self.penalty is None else self.penalty.null)
        first, rest = (
            MatrixOperator.sharing(rows, Y, Euclidean(len(rows)))
            for rows in np.split(self._fit_free, [self._null_count])
        )
        return Product(null, first), rest if self.free > self._null_count else None

    def reduce(self, y: Block) -> Reduced:
        """Return ȳ."""
        rest = self._less_prior(y)
        if self.complement is not None:
            # A second pass removes the rounding error of a large offset from the fitted subspace.
            rest = self.complement.matmat(self.complement.matmat(rest))
        return Reduced(rest) if rest is y else Reduced(rest, self.white.norms(y))

    def restore(self, z: Block, y: Block) -> tuple[Block, Array | None]:
        """Return x, and the coefficients of the nuisance terms if there are any."""
        x = z if self.penalty is None or self.implicit else self.penalty.inverse.matmat(z)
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
        y = self.embed(y)
        if self.prior is None:
            return y
        if self.prior.shape[1] not in (1, y.shape[1]):
            raise ValueError(f"prior has {self.prior.shape[1]} columns, but y has {y.shape[1]}")
        return y - self.weighted.matmat(self.prior)


def _white_space(space: Space, noise: Any, covariance: Any) -> tuple[Space, float | None]:
    if covariance is None:
        return (space, None) if noise is None else noise_space(space, noise)
    if noise is not None:
        raise ValueError("give noise or covariance, not both")
    return correlated_noise_space(space, covariance)


def _as_penalty(penalty: Any, domain: Space) -> Operator:
    try:
        return asoperator(penalty, domain)
    except (TypeError, ValueError) as error:
        raise type(error)(f"penalty: {error}".replace("matrix A", "matrix")) from None

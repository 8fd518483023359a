"""The one transformation that takes in a quadratic penalty and unpenalised terms."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms, rounding_level
from spectral_ip.linalg.svd import dense_svd, is_graded
from spectral_ip.operators import MatrixOperator, Operator, SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.decompose import is_small
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.regularization.model.penalty_inverse import invert_penalty
from spectral_ip.regularization.model.repeats import Repeats
from spectral_ip.regularization.model.shared_null import share_null_space
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, coordinates

T = TypeVar("T")
_NOT_UNIQUE = (
    "the null spaces of the operator and the penalty intersect, so the solution is not unique; "
    "penalise more, for example with boundary='zero' or vstack([L, c * Identity(X)])"
)
_DEPENDENT = "the nuisance terms and the penalty's null space are linearly dependent in the data"


class Complement(Operator):
    """I − QQ*, for orthonormal columns Q."""

    exact_transpose = True

    def __init__(self, space: CoordinateSpace, basis: Array) -> None:
        super().__init__(space)
        self.basis, self.dual = basis, space.lower(basis).conj().T

    def matmat(self, block: Block) -> Block:
        # In this order NumPy adds in place, which saves a copy of the block.
        return self.basis @ -(self.dual @ block) + block

    def rmatmat(self, block: Block) -> Block:
        return block - self.dual.conj().T @ (self.basis.conj().T @ block)


class StandardForm:
    """min ‖Ax + Nc − y‖² + λ‖Lx‖², rewritten as min ‖Āz − ȳ‖² + λ‖z‖².

    The images of L's null space and the nuisance terms N span a subspace of the data that is fitted exactly. With P the
    projection away from it, Ā = P·A·L⁺ and ȳ = Py: the A-weighted pseudoinverse.

    Attributes
    ----------
    weighted : Operator
        A, into the space in which the noise is white.
    penalty_operator : Operator or None
        L.
    terms : block
        N.
    operator : Operator
        Ā.
    free : int
        The number of unpenalised terms.
    """

    def __init__(self, weighted: Operator, penalty_operator: Operator | None, terms: Block) -> None:
        self.weighted, self.penalty_operator, self.terms = weighted, penalty_operator, terms
        self._kept: dict[str, Any] = {}
        self.penalty = None if self.penalty_operator is None else invert_penalty(self.penalty_operator)
        self.operator = self.weighted if self.penalty is None else Product(self.weighted, self.penalty.inverse)
        self._unprojected = self.operator
        self.complement: Complement | None = None
        self._null_count = 0 if self.penalty is None else self.penalty.null.shape[1]
        self.free = self._null_count + self.terms.shape[1]
        if self.free:
            self._project_out()
        if self.implicit and penalty_operator is not None:
            if share_null_space(weighted, penalty_operator):
                raise ValueError(_NOT_UNIQUE)
            if self.complement is not None and share_null_space(self.complement @ weighted, penalty_operator):
                raise ValueError(_DEPENDENT)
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
            raise ValueError(_NOT_UNIQUE if self.free == self._null_count else _DEPENDENT)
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
    def system(self) -> SingularSystem:
        """The nonzero singular system of Ā."""
        system = self.operator.svd()
        if system.outside:
            raise ValueError(
                "the operator is not compact: it is a multiple of the identity on most of the RKHS; use pinv()"
            )
        return self.trusted(system)

    def kept(self, name: str, make: Callable[[], T]) -> T:
        """Return `make()`, which is called only once for all the problems that share this form."""
        if name not in self._kept:
            self._kept[name] = make()
        return cast(T, self._kept[name])

    def detached(self) -> "StandardForm":
        """Return a copy for something `kept` to hold. A circle of references would keep the matrix in memory."""
        twin = copy.copy(self)
        twin._kept = {}
        return twin

    @cached_property
    def repeats(self) -> Repeats:
        """The rows of Ā that repeat others."""
        return Repeats.of(self.weighted if self.implicit else self.operator)

    @cached_property
    def reach(self) -> float:
        """A rough norm of the change in x that a unit change in z makes."""
        return 1.0 if self.penalty_operator is None else 1 / (rough_norm(self.penalty_operator) or 1.0)

    def fit_terms(self, x: Block, y: Block) -> Array | None:
        """Return the nuisance coefficients that fit best, given x."""
        if self.terms.shape[1] == 0:
            return None
        Y = coordinates(self.weighted.codomain, "nuisance")
        sizes = Y.norms(self.terms)
        rest = Y.factor(y - self.weighted.matmat(x))
        coefficients: Array = np.linalg.lstsq(Y.factor(self.terms) / sizes, rest, rcond=0)[0] / sizes[:, None]
        return coefficients

    def lift(self, to_z: Operator) -> tuple[Operator, Operator | None]:
        """Return `restore`'s linear dependence on z, after `to_z`: the maps to x and to the nuisance coefficients."""
        return self.completed(to_z if self.penalty is None or self.implicit else Product(self.penalty.inverse, to_z))

    def completed(self, x: Operator) -> tuple[Operator, Operator | None]:
        """Return the same for a map that already ends in x, whose unpenalised part is then fitted anew."""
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

    def reduce(self, y: Block) -> Block:
        """Return ȳ."""
        if self.complement is None:
            return y
        # A second pass removes the rounding error of a large offset from the fitted subspace. If that error was most
        # of what the first pass left, y lies in the subspace.
        once, Y = self.complement.matmat(y), self.complement.codomain
        twice = self.complement.matmat(once)
        twice[:, Y.norms(twice) < Y.norms(once) / 2] = 0
        return twice

    def restore(self, z: Block, y: Block) -> tuple[Block, Array | None]:
        """Return x, and the coefficients of the nuisance terms if there are any."""
        return self.complete(z if self.penalty is None or self.implicit else self.penalty.inverse.matmat(z), y)

    def complete(self, x: Block, y: Block) -> tuple[Block, Array | None]:
        """Return x with its unpenalised part fitted to the data, and the nuisance coefficients."""
        terms = None
        if self.complement is not None:
            c = self._fit_free @ (y - self.weighted.matmat(x))
            if self.penalty is not None and self._null_count:
                x = x + self.penalty.null @ c[: self._null_count]
            terms = c[self._null_count :] if self.free > self._null_count else None
        return x, terms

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

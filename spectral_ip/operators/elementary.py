"""Operators that act entry by entry."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from spectral_ip import operators as ops
from spectral_ip.linalg.arrays import Array, as_array, squared
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.portable import Portable
from spectral_ip.linalg.threads import allocated
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators.base import Operator
from spectral_ip.operators.hooks import Finer, Pencil, RightInverse
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, FunctionSpace, Space, coordinates

if TYPE_CHECKING:
    from spectral_ip.operators.rkhs.sampling import SamplingOperator
    from spectral_ip.operators.singular import SingularSystem


class Identity(Operator):
    """x ↦ x.

    Parameters
    ----------
    domain : Space
    codomain : Space, optional
        The same entries under another norm, as from a Sobolev space into L².

    Raises
    ------
    ValueError
        If the spaces differ in shape or nodes.
    """

    exact_transpose = monomial = True

    def __init__(self, domain: Space, codomain: Space | None = None) -> None:
        super().__init__(domain, codomain)
        self._plain = self.domain == self.codomain
        if not self._plain:
            X, Y = (coordinates(space, "Identity between different spaces") for space in (domain, self.codomain))
            functions = isinstance(X, FunctionSpace) and isinstance(Y, FunctionSpace)
            if X.shape != Y.shape or (functions and not np.array_equal(X.nodes, Y.nodes)):  # type: ignore[attr-defined]
                raise ValueError(f"Identity needs spaces with the same shape and nodes, not {X} and {Y}")

    def matmat(self, block: Block) -> Block:
        return block

    rmatmat = squared_matmat = matmat

    def structure(self) -> SingularSystem | None:
        if self._plain and isinstance(self.domain, CoordinateSpace):
            return _diagonal_system(self.domain, np.ones(self.domain.dim))
        return None

    def _identity_part(self) -> complex:
        return 1.0

    def _symbol(self) -> Symbol | None:
        if self._plain and ops.harmonic.is_even(self.domain):
            return Symbol(None, np.ones((1,) * len(coordinates(self.domain, "Identity").shape)))
        return None

    def _fused(self, right: Operator) -> Operator | None:
        if self._plain:
            return right
        if (entries := right._entries()) is not None:
            return MatrixOperator.sharing(entries, right.domain, self.codomain)
        return None

    def _sampled(self, sampling: SamplingOperator) -> Operator | None:
        return sampling if self._plain else None

    def _refined(self, finer: Finer) -> Operator:
        return Identity(finer(self.domain), finer(self.codomain))

    def _trace(self) -> complex | None:
        return float(self.domain.dim) if isinstance(self.domain, CoordinateSpace) else None

    def _as_multiple(self) -> complex | None:
        return 1.0 if self._plain else None

    def _inverse(self) -> Operator:
        return Identity(self.codomain, self.domain)

    def _right_inverse(self) -> RightInverse | None:
        if self._plain:
            return None
        X, Y = (coordinates(space, "Identity") for space in (self.domain, self.codomain))
        return ops.algebra.Product(Identity(Y, X), Basis(Y)), X.zeros(0)

    def _pencil(self) -> Pencil | None:
        return (sparse.eye_array(self.domain.dim), None) if isinstance(self.domain, CoordinateSpace) else None


class Multiplication(Operator):
    """(Mx)(t) = m(t)·x(t).

    Parameters
    ----------
    multiplier : array or callable
        m: an element of the space or, on a function space, a function of t.
    space : Space, optional
        By default plain Euclidean, in the shape of m.

    Raises
    ------
    ValueError
        If m is not one finite element of the space.

    Examples
    --------
    >>> sip.Multiplication([1, 2, 3]) @ [1, 1, 2]
    array([1., 2., 6.])
    """

    exact_transpose = monomial = True

    def __init__(self, multiplier: Any, space: Space | None = None) -> None:
        space = Euclidean(as_array(multiplier, "multiplier").shape) if space is None else space
        super().__init__(coordinates(space, "Multiplication"))
        block, single = space.block(multiplier, "multiplier")
        if not single:
            raise ValueError(f"multiplier must be one element of {space}")
        self.values = block.copy()
        self._function = Portable(multiplier, "the multiplier") if callable(multiplier) else None

    def matmat(self, block: Block) -> Block:
        return self.values * block

    def rmatmat(self, block: Block) -> Block:
        return self.values.conj() * block

    def squared_matmat(self, block: Array) -> Array:
        weighted: Array = squared(self.values) * block
        return weighted

    def structure(self) -> SingularSystem | None:
        space = coordinates(self.domain, "Multiplication")
        return None if space.weights is None else _diagonal_system(space, self.values[:, 0])

    def _sampled(self, sampling: SamplingOperator) -> Operator | None:
        if self._function is None:
            return None
        values = tabulate(self._function, "multiplier", (len(sampling.points),), sampling.point_list)
        return ops.algebra.Product(Multiplication(values, sampling.codomain), sampling)

    def _fused(self, right: Operator) -> Operator | None:
        if not (isinstance(right, Multiplication) and right.monomial) or bool(self._function) != bool(right._function):
            return None
        return self._derived(np.multiply, right)

    def _inverse(self) -> Operator | None:
        return self._derived(np.reciprocal) if self.values.all() else None

    def _derived(self, operation: Any, *others: Multiplication) -> Operator:
        """Return the multiplication by a function of this multiplier and others."""
        operands = self, *others
        result = Multiplication(self.domain.element(operation(*(M.values for M in operands)), True), self.domain)
        if self._function is not None:
            combined = functools.partial(_combined, operation, [M._function for M in operands])
            result._function = Portable(combined, "the multiplier")
        return result

    def _refined(self, finer: Finer) -> Operator:
        X, Y = self.domain, finer(self.domain)
        if not isinstance(Y, FunctionSpace) or Y is X:
            return self
        return Multiplication(self._function or X.evaluate(X.element(self.values, True), Y.nodes), Y)

    def _trace(self) -> Any:
        return self.values.sum()

    def _pencil(self) -> Pencil:
        return sparse.diags_array(self.values[:, 0]), None


def _combined(operation: Any, functions: list[Any], t: Array) -> Any:
    return operation(*(tabulate(function, "multiplier", (len(t),), t) for function in functions))


class Basis(Operator):
    """R⁻¹: the isometry from orthonormal coordinates onto a space."""

    exact_transpose = True
    codomain: CoordinateSpace

    def __init__(self, space: CoordinateSpace) -> None:
        super().__init__(Euclidean(space.dim), space)
        self.monomial = space.weights is not None

    def squared_matmat(self, block: Array) -> Array | None:
        return self.codomain.riesz(block) if self.monomial else None

    def matmat(self, block: Block) -> Block:
        return self.codomain.factor(block, inverse=True)

    def rmatmat(self, block: Block) -> Block:
        return self.codomain.factor(block, inverse=True, adjoint=True)

    def adjmat(self, block: Block) -> Block:
        return self.codomain.factor(block)


class Placement(Operator):
    """The isometry that puts its argument into a longer vector of zeros, at distinct `indices` or under a mask."""

    exact_transpose = monomial = True

    def __init__(self, indices: Array, length: int) -> None:
        count = np.count_nonzero(indices) if indices.dtype == bool else len(indices)
        super().__init__(Euclidean(int(count)), Euclidean(length))
        self.indices = indices

    def matmat(self, block: Block) -> Block:
        result = allocated((self.shape[0], block.shape[1]), block.dtype)
        # NumPy indexes a flat array several times faster than the rows of a column.
        columns = 0 if block.shape[1] == 1 else slice(None)
        result[:, columns][self.indices] = block[:, columns]
        return result

    squared_matmat = matmat

    def rmatmat(self, block: Block) -> Block:
        return block[:, 0][self.indices][:, None] if block.shape[1] == 1 else block[self.indices]


def _diagonal_system(space: CoordinateSpace, values: Array) -> SingularSystem:
    basis = Basis(space)
    return ops.singular.SingularSystem.from_diagonal(basis, values, basis, "diagonal")

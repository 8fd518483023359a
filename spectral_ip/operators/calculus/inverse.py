"""The inverse: by structure, by an LU factorisation, or from the action alone."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse.linalg import splu

from spectral_ip.linalg.arrays import EPS, SINGLE, Array, as_array
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators.base import Operator
from spectral_ip.operators.checks import require_true_adjoint, rough_norm
from spectral_ip.operators.decompose import can_be_dense, is_small
from spectral_ip.operators.hooks import Finer, Pencil
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.spaces import Block, CoordinateSpace
from spectral_ip.spaces.sparse_factor import in_parts

_SINGULAR = 1 / (32 * EPS)
"""The condition number, with rows and columns scaled, from which a matrix is singular to rounding."""


def inverse(A: Operator) -> Operator:
    """Return A⁻¹, or refuse an operator that has none."""
    X, Y = A.domain, A.codomain
    if getattr(X, "dim", None) != getattr(Y, "dim", None):
        _refuse(A, "its spaces differ in dimension")
    if (known := A._inverse()) is not None:
        return known
    require_true_adjoint(A)
    if not (isinstance(X, CoordinateSpace) and isinstance(Y, CoordinateSpace)):
        return _by_system(A)
    if (entries := A._entries()) is not None:
        return Inverse(A, _Solver(entries, A))
    if A._symbol() is not None:
        return _by_system(A)
    if (pencil := A._pencil()) is not None:
        stiffness, mass = pencil
        solver: Operator = _Solver(stiffness, A)
        return Inverse(A, solver if mass is None else solver @ MatrixOperator(mass))
    if A.cheap_svd is not None or is_small(A) or can_be_dense(A):
        return _by_system(A)
    # A least-squares solution misses a random right-hand side unless A is onto.
    pseudoinverse, y = A.pinv(), Y.random_like(A.matmat(X.zeros(1)), np.random.default_rng(0))
    if Y.norms(A.matmat(pseudoinverse.matmat(y)) - y) > SINGLE * Y.norms(y):
        _refuse(A, "its range is not the whole space")
    return Inverse(A, pseudoinverse)


def _by_system(A: Operator) -> Operator:
    if A.cond() == np.inf:
        _refuse(A, f"to rounding its rank is only {A.svd().rank}")
    return Inverse(A, A.svd().pinv())


def _refuse(A: Operator, reason: str) -> NoReturn:
    raise np.linalg.LinAlgError(f"{A} is not invertible: {reason}. Use pinv(), or regularise with solve")


class Inverse(Operator):
    """A⁻¹, applied by another operator with the same matrix."""

    exact_transpose = True

    def __init__(self, original: Operator, solver: Operator) -> None:
        super().__init__(original.codomain, original.domain)
        self._original, self.parts = original, (solver,)

    def matmat(self, block: Block) -> Block:
        return self.parts[0].matmat(block)

    def rmatmat(self, block: Block) -> Block:
        return self.parts[0].rmatmat(block)

    def structure(self) -> SingularSystem | None:
        if self._original.structure() is None:
            return None
        return self._original.svd().pinv().structure() if self._original.cond() < np.inf else None

    def _symbol(self) -> Symbol | None:
        symbol = self._original._symbol()
        return symbol and replace(symbol, values=1 / symbol.values)

    def _identity_part(self) -> complex:
        return self.parts[0]._identity_part()

    def _inverse(self) -> Operator:
        return self._original

    def _pencil(self) -> Pencil | None:
        pencil = self._original._pencil()
        return pencil and (sparse.eye_array(self.shape[0]) if pencil[1] is None else pencil[1], pencil[0])

    def _refined(self, finer: Finer) -> Operator:
        return inverse(self._original._refined(finer))


class _Solver(Operator):
    """The inverse of a dense or sparse matrix, between plain spaces. Rows and columns are scaled, so units are moot."""

    exact_transpose = True

    def __init__(self, matrix: Any, owner: Operator) -> None:
        scaled = MatrixOperator(matrix).matrix
        self._rows = _unit_scales(scaled, 1)
        scaled = sparse.diags_array(self._rows) @ scaled
        self._columns = _unit_scales(scaled, 0)
        self._scaled = MatrixOperator(scaled @ sparse.diags_array(self._columns))
        super().__init__(self._scaled.domain)
        with np.errstate(all="ignore"):
            condition = self._condition()
        if not condition < _SINGULAR:
            _refuse(owner, "it is singular to rounding")

    def _condition(self) -> float:
        """Return about ‖M‖·‖M⁻¹‖ for the scaled matrix, by a few steps of the power method on each."""
        x = np.random.default_rng(0).standard_normal((self.shape[0], 1))
        try:
            for trans in (False, True, False):
                x = self._solved(x / np.linalg.norm(x), trans)
        except RuntimeError:
            return np.inf
        return float(np.linalg.norm(x)) * rough_norm(self._scaled)

    @cached_property
    def _lu(self) -> Any:
        matrix = self._scaled.matrix
        if not sparse.issparse(matrix):
            return scipy.linalg.get_lapack_funcs("getrf", [matrix])(matrix)[:2]
        pattern = matrix != 0
        if (pattern != pattern.T).nnz or not matrix.diagonal().all():
            return splu(matrix.tocsc())
        # On a symmetric pattern this ordering halves the fill, as long as most pivots stay on the diagonal.
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.1, options={"SymmetricMode": True})

    def _solved(self, block: Array, adjoint: bool) -> Array:
        def solve(b: Array) -> Any:
            if isinstance(self._lu, tuple):
                return scipy.linalg.lu_solve(self._lu, b, 2 * adjoint, check_finite=False)
            return self._lu.solve(b, "H" if adjoint else "N")

        return in_parts(solve, block, not np.iscomplexobj(self._scaled.matrix))

    def matmat(self, block: Block) -> Block:
        return self._columns[:, None] * self._solved(self._rows[:, None] * block, False)

    def rmatmat(self, block: Block) -> Block:
        return self._rows[:, None] * self._solved(self._columns[:, None] * block, True)

    def _storage(self) -> int:
        return self._scaled._storage()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lu"}


def _unit_scales(matrix: Any, axis: int) -> Array:
    """Return the powers of two that bring the largest entry of each row or column near 1."""
    largest = as_array(abs(matrix).max(axis=axis), "the matrix").ravel()
    return np.ldexp(1.0, -np.frexp(largest)[1])

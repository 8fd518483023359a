"""Operators given by a dense or sparse matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip import operators as ops
from spectral_ip.linalg.arrays import Array, as_array, squared
from spectral_ip.linalg.containers import sparse_copy
from spectral_ip.linalg.sparse import STRIP_ENTRIES, Strips
from spectral_ip.operators.base import Operator
from spectral_ip.spaces import Block, Euclidean, Space, coordinates


class MatrixOperator(Operator):
    """x ↦ Mx on flattened elements.

    Parameters
    ----------
    matrix : array or sparse matrix
        M, of which the operator keeps its own copy.
    domain, codomain : Space, optional
        By default plain Euclidean.

    Raises
    ------
    ValueError
        If M is not a finite two-dimensional array, or does not fit the spaces.
    """

    exact_transpose = True

    def __init__(self, matrix: Any, domain: Space | None = None, codomain: Space | None = None) -> None:
        if sparse.issparse(matrix):
            stored = sparse_copy(matrix)
            as_array(stored.data, "the list of stored entries of the operator's matrix A")
        else:
            stored = as_array(matrix, "the operator's matrix A", own=True)
        if stored.ndim != 2 or 0 in stored.shape:
            raise ValueError(
                f"the operator's matrix A must be two-dimensional and not empty, but has shape {stored.shape}"
            )
        self._hold(stored, *spaces_for(stored.shape, domain, codomain))

    @staticmethod
    def sharing(matrix: Any, domain: Space, codomain: Space) -> "MatrixOperator":
        """Return the operator of a matrix that is already checked and that nobody will change."""
        operator = MatrixOperator.__new__(MatrixOperator)
        operator._hold(matrix, domain, codomain)
        return operator

    def _hold(self, matrix: Any, domain: Space, codomain: Space) -> None:
        Operator.__init__(self, domain, codomain)
        self.matrix = matrix

    def matmat(self, block: Block) -> Block:
        return self._times(block, transposed=False)

    def rmatmat(self, block: Block) -> Block:
        if np.iscomplexobj(self.matrix):
            return self._times(block.conj(), transposed=True).conj()
        return self._times(block, transposed=True)

    def _times(self, block: Array, transposed: bool) -> Array:
        if np.iscomplexobj(block) and not np.iscomplexobj(self.matrix):
            # NumPy would make a complex copy of the whole matrix.
            pairs = self._times(np.ascontiguousarray(block).view(float), transposed)
            return np.ascontiguousarray(pairs).view(complex)
        if getattr(self.matrix, "format", None) == "csr" and self.matrix.nnz >= 2 * STRIP_ENTRIES:
            return self._strips.transpose_times(block) if transposed else self._strips.times(block)
        product: Array = (self._transposed if transposed else self.matrix) @ block
        return product

    @cached_property
    def _transposed(self) -> Any:
        # SciPy takes half as long to make this view as to multiply by 100,000 entries.
        return self.matrix.T

    @cached_property
    def _strips(self) -> Strips:
        return Strips(self.matrix)

    def __getstate__(self) -> dict[str, Any]:
        # Pickled, the strips would be a second and a third copy.
        return {name: value for name, value in vars(self).items() if name not in ("_strips", "_transposed")}

    def squared_matmat(self, block: Array) -> Array:
        sums: Array = (abs(self.matrix).power(2) if sparse.issparse(self.matrix) else squared(self.matrix)) @ block
        return sums

    def _entries(self) -> Any:
        return self.matrix

    def _matrix(self) -> Array:
        matrix: Array = self.matrix.toarray() if sparse.issparse(self.matrix) else self.matrix
        return matrix

    def _same_norm(self) -> Operator:
        return ops.banded.without_zeros(self)

    def _storage(self) -> int:
        return 0 if sparse.issparse(self.matrix) else int(self.matrix.size)


def spaces_for(shape: tuple[int, ...], domain: Space | None, codomain: Space | None) -> tuple[Space, Space]:
    """Return the domain and codomain of a matrix of this shape, checking those that are given."""
    domain = Euclidean(shape[1]) if domain is None else domain
    codomain = Euclidean(shape[0]) if codomain is None else codomain
    needed = coordinates(codomain, "a matrix").dim, coordinates(domain, "a matrix").dim
    if tuple(shape) != needed:
        raise ValueError(f"the matrix has shape {tuple(shape)}, but a map from {domain} to {codomain} needs {needed}")
    return domain, codomain

"""Operators given by a dense or sparse matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.linalg.arrays import Array, as_array, squared
from spectral_ip.operators.base import Operator
from spectral_ip.spaces import Block, Euclidean, Space, coordinates


class MatrixOperator(Operator):
    """x ↦ Mx on flattened elements. It keeps its own copy of M; a space left out is plain Euclidean."""

    exact_transpose = True

    def __init__(self, matrix: Any, domain: Space | None = None, codomain: Space | None = None) -> None:
        if sparse.issparse(matrix):
            stored = sparse.csr_array(matrix, copy=True)
            stored.data = as_array(stored.data, "the operator's matrix A")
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
        return _product(self.matrix, block)

    def rmatmat(self, block: Block) -> Block:
        if np.iscomplexobj(self.matrix):
            return _product(self.matrix.T, block.conj()).conj()
        return _product(self.matrix.T, block)

    def squared_matmat(self, block: Array) -> Array:
        sums: Array = (abs(self.matrix).power(2) if sparse.issparse(self.matrix) else squared(self.matrix)) @ block
        return sums

    def _matrix(self) -> Array:
        matrix: Array = self.matrix.toarray() if sparse.issparse(self.matrix) else self.matrix
        return matrix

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


def _product(matrix: Any, block: Array) -> Any:
    if np.iscomplexobj(block) and not np.iscomplexobj(matrix):
        # NumPy would make a complex copy of the whole matrix.
        pairs = _product(matrix, np.ascontiguousarray(block).view(float))
        return np.ascontiguousarray(pairs).view(complex)
    return matrix @ block

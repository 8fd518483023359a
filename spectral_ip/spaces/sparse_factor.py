"""The sparse Cholesky factor of a Gram matrix, such as a finite-element mass or stiffness matrix."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from spectral_ip.linalg.arrays import EPS, SINGLE, Array, as_array
from spectral_ip.linalg.containers import sparse_copy


def as_hermitian(matrix: Any, name: str, dim: int) -> Any:
    """Return a CSR copy of a matrix that is Hermitian to single precision, made exactly so."""
    matrix = sparse_copy(matrix if sparse.issparse(matrix) else sparse.csr_array(as_array(matrix, name)))
    as_array(matrix.data, f"the list of stored entries of {name}")
    if matrix.shape != (dim, dim):
        raise ValueError(f"{name} has shape {matrix.shape}, not {(dim, dim)}")
    skew, sizes = (matrix - matrix.conj().T).tocoo(), np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(skew.data) > SINGLE * sizes[skew.row] * sizes[skew.col]).any():
        raise ValueError(f"{name} is not Hermitian")
    return sparse_copy(matrix / 2 + matrix.conj().T / 2)


def symmetric_lu(matrix: Any) -> Any:
    """Return SuperLU's factors of a Hermitian matrix in a fill-reducing order, with the pivots on the diagonal."""
    return splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def in_parts(solve: Callable[[Array], Array], block: Array, real: bool) -> Array:
    """Return solve(block). A `real` solver is given the real and the imaginary part in turn."""
    if real and np.iscomplexobj(block):
        return solve(block.real) + 1j * solve(block.imag)
    return solve(block) if block.size else block


class SparseFactor:
    """R = Pᵀ·Lᴴ·P, where P·G·Pᵀ = L·Lᴴ for a fill-reducing permutation P."""

    def __init__(self, gram: Any, name: str) -> None:
        self.gram = gram
        try:
            lu = symmetric_lu(gram)
        except RuntimeError:
            raise ValueError(f"{name} is not positive definite") from None
        self._place, self._order = lu.perm_c.copy(), np.argsort(lu.perm_c)
        pivots, lower = lu.U.diagonal().real, lu.L
        # A singular matrix leaves a pivot of either sign, which is the rounding error of all those before it.
        floor = 4 * EPS * len(pivots) * np.abs(gram.diagonal())[self._order]
        if (lu.perm_r != lu.perm_c).any() or not (pivots > floor).all():
            raise ValueError(f"{name} is not positive definite; one with a null space serves as a penalty, by Seminorm")
        self._lower = sparse.csc_array(lower)
        self._lower.data *= np.repeat(np.sqrt(pivots), np.diff(lower.indptr))

    @property
    def entries(self) -> int:
        """The number of entries in the factor."""
        return int(self._lower.nnz)

    @cached_property
    def _solver(self) -> Any:
        # A triangular matrix is its own LU factorisation, which SuperLU then solves with and without transposing.
        return splu(self._lower, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def __call__(self, block: Array, inverse: bool, adjoint: bool) -> Array:
        block = block[self._order]
        if inverse:
            solve = self._solver.solve if adjoint else lambda b: self._solver.solve(b, "H")
            block = in_parts(solve, block, real=not np.iscomplexobj(self.gram))
        else:
            block = self._lower @ block if adjoint else (self._lower.T @ block.conj()).conj()
        return np.asarray(block[self._place])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_solver"}

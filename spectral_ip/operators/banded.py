"""The inverse of a banded penalty, such as a difference matrix, in time proportional to its length."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy import sparse

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.operators.base import Operator
from spectral_ip.operators.decompose import is_small
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, coordinates

_WIDEST = 32


class BandedInverse(Operator):
    """z ↦ the least x with Mx = z, for a banded M whose leading square is invertible.

    Attributes
    ----------
    null : array
        An orthonormal basis of the null space of M.
    """

    exact_transpose = True
    codomain: CoordinateSpace

    def __init__(self, matrix: Any, space: CoordinateSpace) -> None:
        rows, n = matrix.shape
        super().__init__(Euclidean(rows), space)
        self._bands, self._transposed = _bands(matrix[:, :rows]), _bands(matrix[:, :rows].conj().T)
        self.null = np.eye(n, n - rows, -rows)
        # The first basis is ill conditioned, so QR leaves it rough. Substituting again from its tail smooths it.
        for _ in range(2):
            tail = self.null[rows:]
            basis = np.vstack([-_solve(self._bands, matrix[:, rows:] @ tail), tail])
            self.null = space.factor(np.linalg.qr(space.factor(basis))[0], inverse=True)
        self._dual = space.lower(self.null)

    def matmat(self, block: Block) -> Block:
        x = np.pad(_solve(self._bands, block), ((0, self.null.shape[1]), (0, 0)))
        return x - self.null @ (self._dual.conj().T @ x)

    def rmatmat(self, block: Block) -> Block:
        block = block - self._dual @ (self.null.conj().T @ block)
        return _solve(self._transposed, block[: self.shape[1]])


def banded_inverse(L: Operator) -> BandedInverse | None:
    """Return an operator with ‖L·inverse·z‖ = ‖z‖, if L is a banded matrix and substitution is stable for it."""
    if (entries := _nonzero_entries(L)) is None:
        return None
    X, weights = coordinates(L.domain, "a penalty"), coordinates(L.codomain, "a penalty").weights
    if weights is None:
        return None
    whole = sparse.csr_array(sparse.diags_array(np.sqrt(weights.ravel())) @ entries)
    matrix = whole[np.flatnonzero(abs(whole).sum(axis=1))]
    try:
        with np.errstate(all="ignore"):
            if matrix.shape[0] > X.dim:
                matrix = _triangular_factor(matrix)
            if matrix is None or _width(matrix) > _WIDEST or not 0 <= X.dim - matrix.shape[0] <= _WIDEST:
                return None
            inverse = BandedInverse(matrix, X)
            # The direction that the inverse stretches most is the one in which it would fail.
            z = inverse.rmatmat(np.random.default_rng(0).standard_normal((X.dim, 1)))
            z /= column_norms(z)
            sizes = column_norms(whole @ np.hstack([inverse.matmat(z), inverse.null]))
            stretch = X.norms(inverse.matmat(z))[0]
    except np.linalg.LinAlgError:
        return None
    return inverse if abs(sizes[0] - 1) < 1e-6 and (sizes[1:] * stretch < 1e-3).all() else None


def without_zeros(L: Operator) -> Operator:
    """Return a large dense penalty as a sparse one if `banded_inverse` serves it, so that the array can be freed."""
    if not L._storage() or is_small(L) or (entries := _nonzero_entries(L)) is None:
        return L
    banded = MatrixOperator.sharing(entries, L.domain, L.codomain)
    return L if banded_inverse(banded) is None else banded


def _nonzero_entries(L: Operator) -> Any:
    """Return the operator's matrix as a sparse one, unless it holds none, or an array too full to be banded."""
    if not isinstance(entries := L._entries(), np.ndarray):
        return entries
    if np.count_nonzero(filled := entries != 0) > (2 * _WIDEST + 1) * len(entries):
        return None
    places = np.unravel_index(np.flatnonzero(filled), entries.shape)
    return sparse.csr_array((entries[places], places), entries.shape)


def _triangular_factor(matrix: Any) -> Any:
    """Return R with ‖Rx‖ = ‖matrix·x‖, or None if it is not narrow."""
    scale = abs(matrix).max()
    normal = (matrix.conj().T / scale) @ (matrix / scale)
    if _width(normal) > _WIDEST:
        return None
    (_, above), upper = _bands(sparse.triu(normal))
    factor = scale * scipy.linalg.cholesky_banded(upper)
    return sparse.dia_array((factor, np.arange(above, -1, -1)), shape=normal.shape).tocsr()


def _width(matrix: Any) -> int:
    entries = matrix.tocoo()
    return int(np.abs(entries.row - entries.col).max(initial=0))


def _bands(square: Any) -> tuple[tuple[int, int], Array]:
    entries = square.tocoo()
    depth = entries.row - entries.col
    below, above = int(depth.max(initial=0)), -int(depth.min(initial=0))
    packed = np.zeros((below + above + 1, square.shape[1]), entries.dtype)
    np.add.at(packed, (above + depth, entries.col), entries.data)
    return (below, above), packed


def _solve(bands: tuple[tuple[int, int], Array], block: Array) -> Array:
    if not block.size:
        return block
    solution: Array = scipy.linalg.solve_banded(
        *bands, block.astype(np.result_type(block, bands[1])), check_finite=False
    )
    return solution

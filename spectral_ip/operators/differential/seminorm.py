"""A quadratic form xᴴKx as a penalty, through the sparse factor of K."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy import sparse

from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators.base import Operator
from spectral_ip.operators.hooks import RightInverse
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, Space, coordinates
from spectral_ip.spaces.sparse_factor import SparseFactor, as_hermitian, in_parts, symmetric_lu

_NULL, _SHIFT = 16 * EPS, 256 * EPS
"""With K scaled to a unit diagonal: the eigenvalue below which a vector is null, and a shift that makes K definite."""


class Seminorm(Operator):
    """An operator L with ‖Lx‖² = xᴴKx, for a positive semidefinite matrix K such as a stiffness matrix.

    K gets a sparse Cholesky factor. Its null space is found, and as a penalty L leaves that free. L*L is G⁻¹K, for the
    Gram matrix G of the space.

    Parameters
    ----------
    matrix : sparse matrix or array
        K, on flattened elements.
    space : Space, optional
        The domain; by default plain Euclidean.

    Attributes
    ----------
    null : array
        An orthonormal basis of the null space, in columns.

    Raises
    ------
    ValueError
        If K is not Hermitian, has a negative eigenvalue, or is 0.

    Examples
    --------
    >>> K = np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]])
    >>> round(float(np.sum((sip.Seminorm(K) @ [0, 1, 3]) ** 2)), 12)
    5.0
    """

    exact_transpose = True
    domain: CoordinateSpace

    def __init__(self, matrix: Any, space: Space | None = None) -> None:
        X = Euclidean(np.shape(matrix)[:1]) if space is None else coordinates(space, "Seminorm")
        self.matrix = as_hermitian(matrix, "the matrix of Seminorm", X.dim)
        if not self.matrix.count_nonzero():
            raise ValueError("the matrix of Seminorm is 0")
        null = _null_space(self.matrix)
        # Adding a null vector makes x vanish at these places, and on the others K is definite.
        self._pinned = scipy.linalg.qr(null.conj().T, mode="r", pivoting=True)[1][: null.shape[1]] if null.size else []
        self._rest = np.delete(np.arange(X.dim), self._pinned)
        super().__init__(X, Euclidean(len(self._rest)))
        self._factor = SparseFactor(
            self.matrix[self._rest][:, self._rest], "the matrix of Seminorm, off its null space,"
        )
        coupling = self.matrix[self._rest][:, self._pinned].toarray()
        self._extension = -self._factor(self._factor(coupling, True, True), True, False)
        basis = self._placed(self._extension)
        basis[self._pinned] = np.eye(len(self._pinned))
        self.null: Array = X.factor(np.linalg.qr(X.factor(basis))[0], inverse=True)

    def matmat(self, block: Block) -> Block:
        return self._factor(block[self._rest] - self._extension @ block[self._pinned], False, False)

    def rmatmat(self, block: Block) -> Block:
        image = self._factor(block, False, True)
        result = self._placed(image)
        result[self._pinned] = -self._extension.conj().T @ image
        return result

    def _placed(self, block: Array) -> Array:
        result = np.zeros((self.domain.dim, block.shape[1]), block.dtype)
        result[self._rest] = block
        return result

    def _quadratic_form(self) -> Any:
        return self.matrix

    def _right_inverse(self) -> RightInverse:
        return _LeastPreimage(self), self.null


class _LeastPreimage(Operator):
    """z ↦ the least x with Lx = z."""

    exact_transpose = True

    def __init__(self, L: Seminorm) -> None:
        super().__init__(L.codomain, L.domain)
        self._L, self._dual = L, L.domain.lower(L.null)

    def matmat(self, block: Block) -> Block:
        x = self._L._placed(self._L._factor(block, True, False))
        return x - self._L.null @ (self._dual.conj().T @ x)

    def rmatmat(self, block: Block) -> Block:
        block = block - self._dual @ (self._L.null.conj().T @ block)
        return self._L._factor(block[self._L._rest], True, True)


def _null_space(matrix: Any) -> Array:
    """Return a basis of the null space, by inverse iteration on a block that widens until it holds more than that."""
    n, diagonal = matrix.shape[0], matrix.diagonal().real
    scaling = sparse.diags_array(np.where(diagonal > 0, diagonal, 1) ** -0.5)
    unit = scaling @ matrix @ scaling
    size = abs(unit).sum(axis=1).max()
    lu = symmetric_lu(unit + _SHIFT * size * sparse.eye_array(n))
    if (lu.perm_r != lu.perm_c).any() or (lu.U.diagonal().real <= 0).any():
        raise ValueError("the matrix of Seminorm is not positive semidefinite")
    width, rng = 2, np.random.default_rng(0)
    while True:
        require_memory(4 * n * width, f"a null space of over {width // 4:,} dimensions", "penalise more")
        block = rng.standard_normal((n, min(width, n)))
        for _ in range(3):
            block = np.linalg.qr(in_parts(lu.solve, block, not np.iscomplexobj(unit)))[0]
        values, vectors = np.linalg.eigh(block.conj().T @ (unit @ block))
        if values[-1] > _NULL * size or width >= n:
            return np.asarray(scaling @ block @ vectors[:, values <= _NULL * size])
        width *= 4

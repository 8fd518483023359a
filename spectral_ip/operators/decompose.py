"""How an operator without structure finds its singular system."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, svds

from spectral_ip.linalg.arrays import Array, as_array, column_norms, rounding_level
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.svd import Triplets, dense_svd, graded_svd, low_rank_svd
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.base import Operator
from spectral_ip.operators.checks import checked_structure, require_true_adjoint
from spectral_ip.operators.elementary import Basis
from spectral_ip.operators.harmonic import harmonic_system
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.rkhs.gram import kernel_system
from spectral_ip.operators.singular import EXACT, SingularSystem
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, coordinates

_LOW_RANK_FROM = 256
_SMALL_WORK = 1e9
_DENSE_ENTRIES = 2.5e7
_MISSED = 1e-9


def is_small(A: Operator) -> bool:
    """Whether a dense SVD takes no more than about a second."""
    m, n = A.shape
    return m * n * min(m, n) <= _SMALL_WORK


def is_stored(A: Operator) -> bool:
    """Whether the operator already holds dense matrices of about its own size."""
    m, n = A.shape
    return 4 * A._storage() >= m * n


def can_be_dense(A: Operator) -> bool:
    """Whether a dense SVD is a fair price to pay where nothing faster applies."""
    m, n = A.shape
    return is_stored(A) or m * n <= _DENSE_ENTRIES


def is_matrix_free(A: Operator) -> bool:
    """Whether the operator has no cheap singular system and is too large for a dense one."""
    in_coordinates = isinstance(A.domain, CoordinateSpace) and isinstance(A.codomain, CoordinateSpace)
    return in_coordinates and not (is_small(A) or can_be_dense(A)) and A.cheap_svd is None


def cheap_system(A: Operator) -> SingularSystem | None:
    """Return the system from structure, from a kernel's Gram matrix or by the range finder, if one applies."""
    require_true_adjoint(A)
    if (system := A.structure()) is not None:
        return system if A.exact_transpose else checked_structure(A, system)
    if not (isinstance(A.domain, CoordinateSpace) and isinstance(A.codomain, CoordinateSpace)):
        return kernel_system(A)
    if (symbol := A._symbol()) is not None:
        return harmonic_system(A.domain, symbol)
    if min(A.shape) >= _LOW_RANK_FROM and is_stored(A):
        triplets = low_rank_svd(whitened_matrix(A), graded=A._has_given_entries())
        return triplets and from_triplets(A, triplets, "range finder")
    return None


def dense_system(A: Operator) -> SingularSystem:
    """Return the system by LAPACK."""
    matrix = whitened_matrix(A)
    if A._has_given_entries() and (triplets := graded_svd(matrix)):
        return from_triplets(A, triplets, "svd", EXACT)
    return from_triplets(A, dense_svd(matrix), "svd")


def leading(A: Operator, rank: int) -> SingularSystem:
    """Return the `rank` largest triplets, going beyond a cheap system that stops short of them."""
    system = A.cheap_svd
    if system is not None and (
        rank <= len(system.sigma)
        or not isinstance(A.domain, CoordinateSpace)
        or not isinstance(A.codomain, CoordinateSpace)
        or len(system.sigma) == min(A.shape)
    ):
        return system.leading(rank)
    if system is not None:
        return dense_system(A).leading(rank)
    if is_small(A) or rank > min(A.shape) / 8:
        return A.svd().leading(rank)
    return lanczos_system(A, rank)


def whitened(A: Operator) -> Operator:
    """Return R_Y·A·R_X⁻¹: the operator between plain Euclidean spaces, in orthonormal coordinates."""
    return Product(Basis(coordinates(A.codomain, "whitening")).H, A, Basis(coordinates(A.domain, "whitening")))


def whitened_matrix(A: Operator) -> Array:
    """Return the matrix of `whitened(A)`, which the caller must not change."""
    m, n = A.shape
    remedy = "ask for svd(rank=k), or call solve, which needs only the operator's action"
    require_memory(3 * m * n + 5 * min(m, n) ** 2, f"the dense SVD of a {m:,} × {n:,} operator", remedy)
    matrix = as_array(A._matrix(), "the operator's matrix") if A._entries() is None else A._matrix()
    rows = coordinates(A.codomain, "whitening").factor(matrix)
    return coordinates(A.domain, "whitening").factor(rows.conj().T, inverse=True, adjoint=True).conj().T


def from_triplets(A: Operator, triplets: Triplets, method: str, cutoff: float | None = None) -> SingularSystem:
    """Return the system whose vectors in orthonormal coordinates are given."""
    u, s, v = triplets
    left, right = (
        Product(Basis(coordinates(space, "an SVD")), MatrixOperator.sharing(q, Euclidean(len(s)), Euclidean(len(q))))
        for space, q in ((A.codomain, u), (A.domain, v))
    )
    return SingularSystem(left, s, right, method, rounding_level(max(A.shape)) if cutoff is None else cutoff)


def lanczos_system(A: Operator, rank: int) -> SingularSystem:
    """Return the `rank` largest triplets by ARPACK, or by LAPACK if they are half of all there are."""
    B, rng = whitened(A), np.random.default_rng(0)
    m, n = A.shape
    if 2 * rank >= min(m, n):
        return A.svd().leading(rank)
    require_memory(4 * rank * (m + n), f"{rank:,} singular triplets of a {m:,} × {n:,} operator", "ask for fewer")
    with progress_bar("singular triplets") as bar:

        def beyond(known: Array, count: int, floor: float, tolerance: float = 0.0) -> Triplets:
            """Return those of the `count` largest triplets orthogonal to the known right vectors that reach `floor`."""
            dual = known.conj().T

            def forward(x: Array) -> Block:
                bar.update()
                return B.matvec(x - known @ (dual @ x)) / scale

            def backward(y: Array) -> Block:
                x = B.rmatvec(y) / scale
                return x - known @ (dual @ x)

            # ARPACK works with A*A and has an absolute floor, so it is given an operator of norm near 1.
            start = rng.standard_normal((n, 1))
            probe = B.matmat(start - known @ (dual @ start))
            scale = float(column_norms(probe)[0])
            if scale <= floor / 1000:
                return np.zeros((m, 0)), np.zeros(0), np.zeros((n, 0))
            action = LinearOperator((m, n), forward, backward, forward, probe.dtype, backward)
            u, s, vh = svds(action, count, tol=tolerance, v0=rng.standard_normal(min(m, n)))
            kept = s * scale >= floor
            return u[:, kept], s[kept] * scale, vh[kept].conj().T

        u, s, v = beyond(np.zeros((n, 0)), rank, 0.0)
        if not len(s):
            return SingularSystem.empty(A.domain, A.codomain, "lanczos")
        # A Krylov space holds one vector for each distinct value, and finds further copies only by rounding error.
        # So a rough look at the rest of the operator asks whether any were missed.
        while len(beyond(v, 1, floor := s.min() + _MISSED * s.max(), tolerance=1e-2)[1]):
            more = beyond(v, rank, floor)
            largest = np.argsort(-np.r_[s, more[1]], kind="stable")[:rank]
            u, s, v = (np.hstack(pair)[..., largest] for pair in zip((u, s, v), more, strict=True))
    return from_triplets(A, (u, s, v), "lanczos").leading(rank)

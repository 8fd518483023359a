"""Singular systems of operators to and from an RKHS, through the kernel's Gram matrix."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from spectral_ip.kernels import Kernel
from spectral_ip.kernels.custom import checked_diagonal, checked_gram
from spectral_ip.linalg.arrays import EPS, SINGLE, Array
from spectral_ip.linalg.cholesky import pivoted_cholesky
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.operators.algebra import Adjoint, Product, factors
from spectral_ip.operators.base import Operator
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.elementary import Basis, Identity, Multiplication
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.rkhs.sampling import SamplingOperator
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.spaces import RKHS, CoordinateSpace, Euclidean, KernelExpansion

METHOD = "kernel gram"
_LOW_RANK_FROM = 600
_MOST_LOW_RANK = 2000


def kernel_system(A: Operator) -> SingularSystem:
    """Return the system of an operator whose domain or codomain is an RKHS."""
    if isinstance(A.domain, RKHS) and isinstance(A.codomain, CoordinateSpace):
        return _from_rkhs(A, A.domain, A.codomain)
    if isinstance(A.codomain, RKHS) and isinstance(A.domain, CoordinateSpace):
        return _from_rkhs(Adjoint(A), A.codomain, A.domain).H
    if isinstance(A.domain, RKHS) and isinstance(A.codomain, RKHS):
        return _between_rkhs(A, A.domain, A.codomain)
    raise TypeError(f"{A} acts on a space without coordinates, so it must supply its own structure()")


def rounding_cutoff(count: int) -> float:
    """Return the σ/σ₁ below which the eigenvalues σ² of a Gram matrix of this order are rounding error."""
    return float(np.sqrt(max(count, 8) * EPS))


def _from_rkhs(A: Operator, H: RKHS, Y: CoordinateSpace) -> SingularSystem:
    """Write A = D·(values at points), so that AA* = DKD*; U comes from that, and V = A*U/σ."""
    D, points = _after_evaluation(A, Y)
    if len(points) == 0:
        return SingularSystem.empty(H, Y, METHOD)
    factor, cutoff = _low_rank_factor(H.kernel, points), rounding_cutoff(len(points))
    if factor is None:
        u, sigma = _full_rank_vectors(D, H.kernel, points)
    else:
        u, sigma = _low_rank_vectors(D.matmat(factor), cutoff)
    rank = int((sigma > cutoff * sigma.max(initial=0)).sum())
    if rank == 0:
        return SingularSystem.empty(H, Y, METHOD)
    left = Product(Basis(Y), synthesis(Euclidean(Y.dim), u if rank == u.shape[1] else u[:, :rank].copy("K")))
    right = Product(Adjoint(A), left, Multiplication(1 / sigma[:rank]))
    return SingularSystem(left, sigma[:rank], right, METHOD + ", low rank" * (factor is not None), cutoff)


def _after_evaluation(A: Operator, Y: CoordinateSpace) -> tuple[Operator, Array]:
    """Return the points at which A reads a function, and the map from its values there to orthonormal coordinates."""
    *outer, inner = factors(A)
    if isinstance(inner, SamplingOperator) and inner.exact_transpose:
        return Product(Basis(Y).H, *outer, Identity(inner.codomain)), inner.points
    require_memory(4 * Y.dim**2, f"the Gram matrix of {Y.dim:,} functionals", "use fewer points")
    representers: KernelExpansion = A.adjmat(Y.factor(np.eye(Y.dim), inverse=True))
    matrix = representers.coefficients.conj().T
    return MatrixOperator.sharing(matrix, Euclidean(matrix.shape[1]), Euclidean(Y.dim)), representers.centers


def _low_rank_factor(kernel: Kernel, points: Array) -> Array | None:
    if len(points) < _LOW_RANK_FROM:
        return None
    most = min(len(points) // 3, _MOST_LOW_RANK)
    require_memory(3 * most * len(points), f"a low-rank factor for {len(points):,} points", "use n_centers")
    diagonal = checked_diagonal(kernel, points)
    factor = pivoted_cholesky(diagonal, lambda i, j: kernel.matrix(points[i], points[j]), most)
    if factor is not None and not kernel.proven:
        # The factor has read only the diagonal and a few rows. A random probe reads every entry, and a mismatch goes
        # to the full route, which names its cause.
        probe = np.random.default_rng(0).standard_normal(len(points))
        gap = kernel.product(points, points, probe) - factor @ (probe @ factor)
        if not np.abs(gap).max() <= SINGLE * diagonal.max():
            return None
    return factor


def _low_rank_vectors(factor: Array, cutoff: float) -> tuple[Array, Array]:
    """Return the eigenvectors of FFᴴ and the roots of its eigenvalues, from the small matrix FᴴF.

    F came from a Gram matrix, so it is known only to the ε‖F‖² that this route keeps.
    """
    scale = max(np.abs(factor).max(initial=0), 1e-300)
    factor = factor / scale
    values, vectors = np.linalg.eigh(factor.conj().T @ factor)
    kept = np.flatnonzero(values > cutoff**2 * values.max(initial=0))[::-1]
    sigma = np.sqrt(values[kept])
    u = factor @ (vectors[:, kept] / sigma)
    # The last vectors have lost some orthogonality. Cholesky QR restores it without moving the first ones.
    return u @ np.linalg.inv(np.linalg.cholesky(u.conj().T @ u)).conj().T, sigma * scale


def _full_rank_vectors(D: Operator, kernel: Kernel, points: Array) -> tuple[Array, Array]:
    count = len(points)
    require_memory(5 * count**2, f"the Gram matrix of {count:,} points", "use n_centers, or a wider kernel")
    # DKD* has the square of the operator's scale, which may be out of range.
    scale = rough_norm(D) or 1.0
    half = _each_column(D, checked_gram(kernel, points).T, 1 / scale)
    # Negated, the eigenvalues come largest first; LAPACK then works in place and nothing is copied.
    gram = _each_column(D, half.conj().T, -1 / scale)
    if not gram.flags.f_contiguous:
        gram = gram.conj().T
    values, vectors = scipy.linalg.eigh(gram, driver="evd", overwrite_a=True)
    return vectors, np.sqrt((-values).clip(0)) * scale


def _each_column(D: Operator, matrix: Array, factor: float) -> Array:
    """Return factor·D·matrix, in place if it fits. A few columns at a time keep D's temporaries in the cache."""
    first = D.matmat(matrix[:, :1])
    fits = len(first) == len(matrix) and first.dtype == matrix.dtype and matrix.flags.writeable
    result = matrix if fits else np.empty((len(first), matrix.shape[1]), first.dtype, order="F")
    for columns in row_blocks(matrix.shape[1], max(2**17 // len(matrix), 64)):
        result[:, columns] = D.matmat(matrix[:, columns]) * factor
    return result


def _between_rkhs(A: Operator, X: RKHS, Y: RKHS) -> SingularSystem:
    """Reduce to orthonormal coordinates on the spans of the centres; beyond them A is a multiple of the identity."""
    outside = A._identity_part()
    # Zero coefficients keep their centres, so the image of 0 lists all the centres that an operator can produce.
    sources, targets = A.adjmat(Y.zeros(1)), A.matmat(X.zeros(1))
    if outside:
        sources = targets = sources + targets
    if len(sources.centers) == 0 or len(targets.centers) == 0:
        return replace(SingularSystem.empty(X, Y, METHOD), outside=outside)
    right = SamplingOperator(X, sources.centers).svd().right
    left = right if outside else SamplingOperator(Y, targets.centers).svd().right
    count = right.domain.dim  # type: ignore[attr-defined]
    u, sigma, v = dense_svd(left.adjmat(A.matmat(right.matmat(np.eye(count)))))
    left, right = (Product(basis, synthesis(basis.domain, q)) for basis, q in ((left, u), (right, v)))
    return SingularSystem(left, sigma, right, METHOD, rounding_cutoff(len(sources.centers)) ** 2, outside)

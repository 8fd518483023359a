"""Singular systems of operators to and from an RKHS, through the kernel's Gram matrix."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from spectral_ip.kernels import Kernel
from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.linalg.cholesky import pivoted_cholesky
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.operators.algebra import Adjoint, Product, factors
from spectral_ip.operators.base import Operator
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.elementary import Basis, Identity, Multiplication
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.sampling import SamplingOperator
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
    factor = _low_rank_factor(H.kernel, points)
    if factor is None:
        u, sigma = _full_rank_vectors(D, H.kernel, points)
    else:
        u, sigma, _ = dense_svd(D.matmat(factor))
    cutoff = rounding_cutoff(len(points))
    rank = int((sigma > cutoff * sigma.max(initial=0)).sum())
    if rank == 0:
        return SingularSystem.empty(H, Y, METHOD)
    left = Product(Basis(Y), synthesis(Euclidean(Y.dim), np.ascontiguousarray(u[:, :rank])))
    right = Product(Adjoint(A), left, Multiplication(1 / sigma[:rank]))
    return SingularSystem(left, sigma[:rank], right, METHOD + ", low rank" * (factor is not None), cutoff)


def _after_evaluation(A: Operator, Y: CoordinateSpace) -> tuple[Operator, Array]:
    """Return the points at which A reads a function, and the map from its values there to orthonormal coordinates."""
    *outer, inner = factors(A)
    if isinstance(inner, SamplingOperator):
        return Product(Basis(Y).H, *outer, Identity(inner.codomain)), inner.points
    require_memory(4 * Y.dim**2, f"the Gram matrix of {Y.dim:,} functionals", "use fewer points")
    representers: KernelExpansion = A.adjmat(Y.factor(np.eye(Y.dim), inverse=True))
    matrix = representers.coefficients.conj().T
    return MatrixOperator.sharing(matrix, Euclidean(matrix.shape[1]), Euclidean(Y.dim)), representers.centers


def _low_rank_factor(kernel: Kernel, points: Array) -> Array | None:
    if len(points) < _LOW_RANK_FROM:
        return None
    most = min(len(points) // 4, _MOST_LOW_RANK)
    require_memory(3 * most * len(points), f"a low-rank factor for {len(points):,} points", "use n_centers")
    return pivoted_cholesky(kernel.diagonal(points), lambda j: kernel.matrix(points, points[[j]])[:, 0], most)


def _full_rank_vectors(D: Operator, kernel: Kernel, points: Array) -> tuple[Array, Array]:
    count = len(points)
    require_memory(5 * count**2, f"the Gram matrix of {count:,} points", "use n_centers, or a wider kernel")
    gram = kernel.matrix(points, points)
    trace = np.abs(gram.diagonal()).sum()
    # DKD* has the square of the operator's scale, which may be out of range.
    scale = rough_norm(D) or 1.0
    gram = D.matmat(gram) / scale
    gram = D.matmat(gram.conj().T) / scale
    values, vectors = scipy.linalg.eigh(gram, driver="evd", overwrite_a=True)
    if values[0] < -np.sqrt(EPS) * trace:
        raise ValueError(f"the kernel is not positive definite: its Gram matrix has the eigenvalue {values[0]:.3g}")
    return vectors[:, ::-1], np.sqrt(values[::-1].clip(0)) * scale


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

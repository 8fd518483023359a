"""Self-adjoint operators: the test for being one, and the eigensystem."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import SINGLE, Array, rounding_level
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.base import Operator
from spectral_ip.operators.checks import require_true_adjoint, rough_norm
from spectral_ip.operators.decompose import is_small, whitened_matrix
from spectral_ip.operators.elementary import Basis, Placement
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.spaces import CoordinateSpace, Euclidean, coordinates


@dataclass(frozen=True, eq=False, repr=False)
class Eigensystem:
    """A = Σ valuesᵢ·⟨vᵢ, ·⟩·vᵢ, with the vᵢ orthonormal in the space's inner product.

    Attributes
    ----------
    values : array
        The signed eigenvalues, largest in modulus first. Those at rounding level may be left out.
    V : Operator
        c ↦ Σ cᵢvᵢ.
    method : str
        How the system was found.
    cutoff : float
        A value up to this fraction of the largest modulus is rounding error.
    outside : float
        On an RKHS, A may also be this multiple of the identity beyond the span of V.
    """

    values: Array
    V: Operator
    method: str
    cutoff: float
    outside: float = 0.0

    def v(self, i: int) -> Any:
        """Return the eigenvector vᵢ, counting from 0."""
        return self.V @ (np.arange(len(self.values)) == np.arange(len(self.values))[i])

    def __repr__(self) -> str:
        values = np.array2string(self.values, precision=4, threshold=6, edgeitems=3)
        return f"Eigensystem(values={values}, method={self.method!r})"


def require_endomorphism(A: Operator, purpose: str) -> None:
    """Refuse an operator between two different spaces."""
    if A.domain != A.codomain:
        raise ValueError(f"{purpose} needs an operator from a space to itself, not one from {A.domain} to {A.codomain}")


def skewness(A: Operator) -> float:
    """Return about ‖A − A*‖/‖A‖."""
    size = rough_norm(A)
    return size and rough_norm(A - A.H) / size


def require_self_adjoint(A: Operator, purpose: str) -> float:
    """Return how skew the operator is, if rounding or the discretisation of a Hermitian kernel explains that."""
    require_endomorphism(A, f"{purpose}, which is for self-adjoint operators,")
    require_true_adjoint(A)
    skew = skewness(A)
    if skew > SINGLE and skew > 4 * A._excusable_skew():
        raise ValueError(
            f"{purpose} needs a self-adjoint operator, and {A} is not: A − A* is about {skew:.1e} of A, in the inner "
            "product of its space. Use svd(), or take (A + A.H) / 2"
        )
    return skew


def eigensystem(A: Operator, rank: int | None = None, purpose: str = "eigh") -> Eigensystem:
    """Return the system of a self-adjoint operator, or the `rank` pairs that are largest in modulus."""
    if require_self_adjoint(A, purpose) > SINGLE:
        A = (A + A.H) / 2
    system = A.cheap_svd
    if system is not None and (rank is None or rank <= len(system.sigma) or not isinstance(A.domain, CoordinateSpace)):
        values, vectors = _signed(system)
        return _ordered(values, vectors, rank, system.method, system.cutoff, system.outside.real)
    X = coordinates(A.domain, purpose)
    if rank is None or is_small(A) or rank > X.dim / 8:
        basis, core, method = np.empty(0), whitened_matrix(A), "eigh"
    else:
        # A maps each right singular vector to the left one and back, so together they span an invariant space.
        system = A.svd(rank)
        basis = scipy.linalg.orth(X.factor(np.hstack([system.V.to_matrix(), system.U.to_matrix()])), 1e-8)
        core, method = basis.conj().T @ X.factor(A.matmat(X.factor(basis, inverse=True))), system.method
    values, q = np.linalg.eigh(core / 2 + core.conj().T / 2)
    vectors = Product(Basis(X), synthesis(Euclidean(X.dim), basis @ q if basis.size else q))
    return _ordered(values, vectors, rank, method, rounding_level(X.dim))


def _signed(system: SingularSystem) -> tuple[Array, Operator]:
    """Return values and vectors from the singular system. Unless ±σ both occur, each u is v or −v."""
    sigma, count = system.sigma, len(system.sigma)
    if not count:
        return sigma, system.right
    probe = np.random.default_rng(0).uniform(1, 2, (count, 1))
    signs = (system.right.adjmat(system.left.matmat(probe)) / probe)[:, 0]
    rounded = np.where(signs.real < 0, -1, 1)
    if (sigma * np.abs(signs - rounded)).max() <= 1e-12 * system.norm:
        return sigma * rounded, system.right
    require_memory(6 * count * getattr(system.right.codomain, "dim", count), f"{count:,} eigenvectors", "ask for fewer")
    core = system.right.adjmat(system.left.matmat(np.diag(sigma)))
    values, q = np.linalg.eigh(core / 2 + core.conj().T / 2)
    return values, Product(system.right, synthesis(system.right.domain, q))


def _ordered(
    values: Array, V: Operator, rank: int | None, method: str, cutoff: float, outside: float = 0.0
) -> Eigensystem:
    order = np.argsort(-np.abs(values), kind="stable")[:rank]
    return Eigensystem(values[order], Product(V, Placement(order, len(values))), method, cutoff, outside)

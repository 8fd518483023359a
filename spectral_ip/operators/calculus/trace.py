"""The trace."""

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.operators.base import Operator
from spectral_ip.operators.calculus.eigen import require_endomorphism
from spectral_ip.operators.calculus.norms import resolution_of_identity
from spectral_ip.operators.checks import require_true_adjoint
from spectral_ip.operators.decompose import whitened
from spectral_ip.spaces import CoordinateSpace


def trace(A: Operator) -> complex:
    """Return Σ⟨eᵢ, Aeᵢ⟩ over an orthonormal basis. It is the trace of the matrix, whatever the inner product."""
    require_endomorphism(A, "trace")
    value = A._trace()
    total: complex = np.asarray(_without_form(A) if value is None else value).item()
    return total


def _without_form(A: Operator) -> complex | Array:
    if (entries := A._entries()) is not None:
        return np.asarray(entries.diagonal().sum())
    if isinstance(X := A.domain, CoordinateSpace):
        if (symbol := A._symbol()) is not None:
            total = symbol.values.mean() * X.dim
            return np.asarray(total.real if symbol.real else total)
        require_true_adjoint(A)
        B = whitened(A)
        return np.asarray(
            np.sum([np.vdot(block, B.matmat(block)) for block in resolution_of_identity(*B.shape, "trace")])
        )
    system = A.svd()
    if system.outside:
        raise ValueError(f"{A} has no trace: it is a multiple of the identity on most of the RKHS")
    return np.asarray(np.trace(system.right.adjmat(system.left.matmat(np.diag(system.sigma)))))

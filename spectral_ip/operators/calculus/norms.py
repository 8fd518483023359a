"""The operator norm and the Hilbert–Schmidt norm."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.linalg import eigvalsh_tridiagonal

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.linalg.bidiagonal import Bidiagonalization
from spectral_ip.linalg.probes import random_signs
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.operators.base import Operator
from spectral_ip.operators.decompose import is_small, whitened
from spectral_ip.spaces import coordinates

_NORM_STEPS = 1000
_EXACT_ENTRIES = 2e9


def operator_norm(A: Operator) -> float:
    """Return σ₁."""
    return A.svd().norm if A.cheap_svd is not None or is_small(A) else _largest_singular_value(A)


def hs_norm(A: Operator) -> float:
    """Return √Σσᵢ²."""
    if (system := A.cheap_svd) is None:
        return _frobenius_norm(A)
    return float("inf") if system.outside else float(column_norms(system.sigma[:, None])[0])


def _largest_singular_value(A: Operator) -> float:
    """Return σ₁ by Golub–Kahan. Unlike its vector, the value converges quickly even at the edge of a dense cluster."""
    B = whitened(A)
    start = np.random.default_rng(0).standard_normal((B.shape[0], 1))
    process, value = Bidiagonalization(B.matmat, B.rmatmat, start, 0), 0.0
    with progress_bar("norm") as bar:
        while process.steps < _NORM_STEPS:
            process.advance(max(8, process.steps // 8), bar.update)
            if not process.steps:
                break
            scale, earlier = max(process.alpha), value
            a, b = np.array(process.alpha) / scale, np.array(process.beta) / scale
            value = scale * float(np.sqrt(eigvalsh_tridiagonal(a * a + b * b, a[1:] * b[:-1])[-1]))
            if value - earlier <= 1e-11 * value:
                break
    return value


def _frobenius_norm(A: Operator) -> float:
    """Return √Σσᵢ² from the entries, a few columns at a time; beyond 2·10⁹ entries, from random probes."""
    X, Y = coordinates(A.domain, "hs_norm"), coordinates(A.codomain, "hs_norm")
    if sparse.issparse(A._entries()) and X.weights is not None and Y.weights is not None:
        M = A._entries().tocoo()
        M.sum_duplicates()
        entries = M.data * np.sqrt(Y.weights.ravel()[M.row] / X.weights.ravel()[M.col])
        return float(column_norms(entries[:, None])[0])
    B = whitened(A if X.dim <= Y.dim else A.H)
    norms = [column_norms(B.matmat(block)) for block in resolution_of_identity(*B.shape, "Hilbert–Schmidt norm")]
    return float(column_norms(np.concatenate(norms)[:, None])[0])


def resolution_of_identity(m: int, n: int, task: str) -> Iterator[Array]:
    """Yield blocks with ΣEEᵀ = I, for an m × n operator. Beyond 2·10⁹ entries they are random, and so in the mean."""
    exact, rng = m * n <= _EXACT_ENTRIES, np.random.default_rng(0)
    count, width = n if exact else max(int(_EXACT_ENTRIES / 16) // m, 64), max(2**20 // m, 1)
    with progress_bar(task, count) as bar:
        for start in range(0, count, width):
            k = min(width, count - start)
            yield np.eye(n, k, -start) if exact else random_signs(rng, n, k) / np.sqrt(count)
            bar.update(k)

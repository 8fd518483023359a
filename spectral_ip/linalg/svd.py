"""Singular value decompositions of arrays: dense, and of numerically low rank."""

from typing import TypeAlias

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import Array, column_norms, rounding_level

Triplets: TypeAlias = tuple[Array, Array, Array]
"""U, s and V with M = U diag(s) Vᴴ."""

_BLOCK = 32
_SPARE = 8


def dense_svd(matrix: Array) -> Triplets:
    """Return the thin SVD."""
    try:
        u, s, vh = np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        # Divide and conquer can fail to converge where the slower QR iteration does not.
        u, s, vh = scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return u, s, vh.conj().T


def is_graded(sizes: Array) -> bool:
    """Whether rows or columns of these sizes differ enough for their scaling to matter."""
    return bool(sizes.max(initial=0) >= 1e3 * sizes.min(initial=np.inf))


def graded_svd(matrix: Array) -> Triplets | None:
    """Return an SVD whose small singular values have full relative accuracy, or None.

    It applies where the columns differ widely in size but are independent once scaled, as in a polynomial
    fit. Their units must then not decide the rank. Pivoted QR sorts the grading, and the QR iteration on Rᴴ keeps it.
    """
    m, n = matrix.shape
    norms = column_norms(matrix)
    if m < n or norms.min() == 0 or not is_graded(norms):
        return None
    q, r, order = scipy.linalg.qr(matrix, mode="economic", pivoting=True)
    balanced = np.linalg.svd(r / norms[order], compute_uv=False)
    if balanced[-1] <= 100 * rounding_level(m) * balanced[0]:
        return None
    v, s, uh = scipy.linalg.svd(r.conj().T, lapack_driver="gesvd")
    return q @ uh.conj().T, s, v[np.argsort(order)]


def low_rank_svd(matrix: Array, graded: bool = False, seed: int = 0) -> Triplets | None:
    """Return the SVD down to rounding level by a randomised range finder, or None if the rank is not low.

    Blocks of random combinations of the columns are drawn until eight of them add nothing to the span.
    It gives up as soon as the decay seen so far predicts a rank above a quarter of the size.
    With `graded`, small columns count as much as large ones, as in `graded_svd`.
    """
    m, n = matrix.shape
    rng = np.random.default_rng(seed)
    # A sketch inflates the tail relative to the head by less than this margin, so nothing above rounding is lost.
    tolerance = max(rounding_level(max(m, n)) / 8, rounding_level(0))
    norms = column_norms(matrix) if graded and m >= n else np.ones(n)
    norms = norms.clip(1e-100 * norms.max()) if norms.any() else np.ones(n)
    sketch = np.empty((m, 0), matrix.dtype)
    while sketch.shape[1] + _BLOCK <= min(m, n) / 4:
        width = max(_BLOCK, sketch.shape[1] // 2) if sketch.size else 2 * _BLOCK
        sketch = np.hstack([sketch, (rng.standard_normal((width, n)) / norms @ matrix.T).T])
        basis, values, _ = dense_svd(sketch)
        if values[-_SPARE] <= tolerance * values[0]:
            basis = basis[:, : np.count_nonzero(values > tolerance * values[0]) + _SPARE - 1]
            v, s, u = dense_svd((basis.conj().T @ matrix).conj().T)
            return basis @ u, s, v
        half = len(values) // 2
        decay = np.log(values[half - _SPARE] / values[-_SPARE]) / half
        if np.log(values[-_SPARE] / values[0] / tolerance) > decay * (min(m, n) / 4 - len(values)):
            break
    return None

"""Pivoted Cholesky factors of positive semidefinite matrices."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from spectral_ip.linalg.arrays import EPS, Array

Entries: TypeAlias = Callable[[Array, Array | slice], Array]
"""Returns the submatrix with these rows and columns."""

FLOOR = 32 * EPS
"""Pivots below this fraction of the largest diagonal entry are rounding error."""

_CANDIDATES = 64
_CHECK_EVERY = 64
_THRESHOLD = 0.1


def semidefinite_factor(matrix: Array, floor: float = FLOOR) -> tuple[Array, Array]:
    """Return L with matrix = LLᵀ to rounding, and the pivots, in whose rows L is lower triangular."""
    factor, pivots, rank, _ = lapack.dpstrf(matrix, tol=floor * matrix.diagonal().max(), lower=True)
    return np.tril(factor[:, :rank])[np.argsort(pivots)], pivots[:rank] - 1


def pivoted_cholesky(diagonal: Array, entries: Entries, max_rank: int) -> Array | None:
    """Return L with K = LLᵀ to rounding, or None as soon as the decay predicts more than `max_rank` columns.

    Pivots are taken a block at a time, so that the work is in matrix products. Each is at least a tenth of the
    largest diagonal entry left when its block began, which keeps the stability of complete pivoting.
    """
    rows, left = np.empty((max_rank + _CANDIDATES, len(diagonal))), diagonal.copy()
    floor, rng = FLOOR * diagonal.max(), np.random.default_rng(0)
    k, checked, earlier = 0, 0, left.sum()
    while (largest := left.max()) > floor:
        if k >= checked + _CHECK_EVERY:
            now = left.clip(0).sum()
            if checked and np.log(largest / floor) > np.log(earlier / now) * (max_rank - k) / (k - checked):
                return None
            checked, earlier = k, now
        if k >= max_rank:
            return None
        least = max(_THRESHOLD * largest, floor / 2)
        eligible = rng.permutation(np.flatnonzero(left >= least))[: _CANDIDATES - 1]
        candidates = np.union1d(eligible, left.argmax())
        schur = _schur_complement(rows[:k], entries, candidates, left)
        lower, taken = semidefinite_factor(schur, least / largest)
        k = _extend(rows, k, entries, candidates[taken], lower[taken], left)
    # A remainder that is clearly negative means an indefinite matrix, which has no such factor.
    return rows[:k].T if left.min() >= -1e4 * floor else None


def random_pivots(diagonal: Array, entries: Entries, count: int, weights: Array, rng: np.random.Generator) -> Array:
    """Return up to `count` pivots, each drawn in proportion to the weighted diagonal that the earlier ones leave.

    This is randomly pivoted Cholesky. A block of proposals is thinned by rejection, which gives the law of drawing
    one at a time at the speed of matrix products.
    """
    rows, left, floor = np.empty((count, len(diagonal))), diagonal.copy(), FLOOR * diagonal.max()
    pivots: list[int] = []
    while len(pivots) < count and (odds := np.where(left > floor, left, 0) * weights).any():
        k, proposals = len(pivots), rng.choice(len(left), _CANDIDATES, p=odds / odds.sum())
        schur = _schur_complement(rows[:k], entries, proposals, left)
        columns, taken = list[Array](), list[int]()
        for j, level in enumerate(rng.uniform(size=_CANDIDATES) * left[proposals]):
            if schur[j, j] > max(level, floor) and k + len(taken) < count and proposals[j] not in proposals[taken]:
                columns.append(schur[j] / np.sqrt(schur[j, j]))
                schur -= np.outer(columns[-1], columns[-1])
                taken.append(j)
        _extend(rows, k, entries, proposals[taken], np.tril(np.transpose(columns)[taken]), left)
        pivots.extend(proposals[taken])
    return np.array(pivots, int)


def _schur_complement(rows: Array, entries: Entries, at: Array, left: Array) -> Array:
    known = rows[:, at]
    schur: Array = entries(at, at) - known.T @ known
    np.fill_diagonal(schur, left[at])
    return schur


def _extend(rows: Array, k: int, entries: Entries, pivots: Array, lower: Array, left: Array) -> int:
    """Append the pivots' rows to the factor, and take their share from the diagonal that is left."""
    new = rows[k : k + len(pivots)]
    np.matmul(np.linalg.inv(lower), entries(pivots, slice(None)) - rows[:k, pivots].T @ rows[:k], out=new)
    left -= np.einsum("ij,ij->j", new, new)
    left[pivots] = 0
    return k + len(pivots)

"""Low-rank factors of positive semidefinite matrices that are known a column at a time."""

from collections.abc import Callable

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array

_CHECK_EVERY = 64


def pivoted_cholesky(diagonal: Array, column: Callable[[int], Array], max_rank: int) -> Array | None:
    """Return L with K = LLᵀ to rounding, or None as soon as the decay predicts more than `max_rank` columns."""
    rows = np.empty((max_rank, len(diagonal)))
    left = diagonal.copy()
    floor = 32 * EPS * diagonal.max()
    earlier = left.sum()
    for k in range(max_rank):
        pivot = int(left.argmax())
        if left[pivot] <= floor:
            # A remainder that is clearly negative means an indefinite matrix, which has no such factor.
            return rows[:k].T if left.min() >= -1e4 * floor else None
        if k and k % _CHECK_EVERY == 0:
            now = left.clip(0).sum()
            if k > _CHECK_EVERY and np.log(left[pivot] / floor) > np.log(earlier / now) * (max_rank - k) / _CHECK_EVERY:
                break
            earlier = now
        rows[k] = (column(pivot) - rows[:k, pivot] @ rows[:k]) / np.sqrt(left[pivot])
        left -= rows[k] ** 2
        left[pivot] = 0
    return None

"""Products with a large sparse matrix, on several cores."""

import functools
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import thread_budget

STRIP_ENTRIES = 2**19
_MOST_STRIPS = 8


class Strips:
    """A CSR matrix as strips of rows that share its memory. SciPy multiplies each without holding the GIL."""

    def __init__(self, matrix: Any) -> None:
        count = min(matrix.nnz // STRIP_ENTRIES, os.cpu_count() or 1, _MOST_STRIPS)
        inner = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, count + 1)[1:-1])
        self._rows = [slice(a, b) for a, b in itertools.pairwise(np.unique([0, *inner, matrix.shape[0]]))]
        self._strips = [_view(matrix, rows, transposed=False) for rows in self._rows]
        self._transposes = [_view(matrix, rows, transposed=True) for rows in self._rows]

    def times(self, block: Array) -> Array:
        """Return matrix·block."""
        return np.vstack(_products(self._strips, [block] * len(self._strips)))

    def transpose_times(self, block: Array) -> Array:
        """Return matrixᵀ·block."""
        first, *rest = _products(self._transposes, [block[rows] for rows in self._rows])
        return sum(rest, first)


def _products(matrices: list[Any], blocks: list[Array]) -> list[Array]:
    def run(share: Array) -> list[Array]:
        return [_product(matrices[i], blocks[i]) for i in share]

    mine, *others = np.array_split(np.arange(len(matrices)), min(thread_budget(), len(matrices)))
    futures = [_pool(os.getpid()).submit(run, share) for share in others]
    products = run(mine)
    for future, share in zip(futures, others, strict=True):
        # On a busy machine a share that no thread has begun is done here, not waited for.
        products += run(share) if future.cancel() else future.result()
    return products


@functools.lru_cache(maxsize=1)
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's threads; a forked child inherits none."""
    return ThreadPoolExecutor(_MOST_STRIPS - 1)


def _product(matrix: Any, block: Array) -> Array:
    # SciPy's loop for several columns is slower than its loop for one, unless there are many.
    product: Array = np.column_stack([matrix @ x for x in block.T]) if 0 < block.shape[1] <= 4 else matrix @ block
    return product


def _view(matrix: Any, rows: slice, transposed: bool) -> Any:
    shape, starts = (rows.stop - rows.start, matrix.shape[1]), matrix.indptr[rows.start : rows.stop + 1]
    view = sparse.csc_array(shape[::-1]) if transposed else sparse.csr_array(shape)
    # The constructor would copy a slice that is under half of its array.
    entries = slice(starts[0], starts[-1])
    view.data, view.indices, view.indptr = matrix.data[entries], matrix.indices[entries], starts - starts[0]
    return view

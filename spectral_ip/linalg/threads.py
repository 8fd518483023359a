"""The one thread budget: blocked work, transforms and sparse products use as many threads as BLAS may."""

import collections
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

T = TypeVar("T")

_BUSY = threading.Lock()
_WORTH_THREADS = 2**25
_PAGE, _LARGE = 2**12, 2**26
_lent: list[int] = []
"""The budget while this module holds BLAS to one thread."""


def thread_budget() -> int:
    """Return how many threads a job may use: BLAS's limit, which `threadpoolctl` and `OMP_NUM_THREADS` set."""
    limits = _lent[:] or [library.num_threads for library in _blas().lib_controllers]
    # Some builds of BLAS, such as Apple's, have no limit to read.
    return int(min(limits or [int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or os.cpu_count() or 1)]))


def row_blocks(count: int, rows: int) -> Iterator[slice]:
    """Yield consecutive slices of at most this many rows."""
    return (slice(start, min(start + rows, count)) for start in range(0, count, rows))


def each_block(
    work: Callable[[slice], T], count: int, rows: int, collect: Callable[[T], Any] = id, threaded: bool = True
) -> None:
    """Call `collect(work(block))` for each block of rows, collecting in order so that sums are reproducible.

    `work` runs on the whole budget of threads, each of which is held to one thread of its own. A call made
    while another is under way, from inside it or from a scheduler's thread, runs serially: the cores are taken.
    """
    if not (threaded and count > rows and _BUSY.acquire(blocking=False)):
        for block in row_blocks(count, rows):
            collect(work(block))
        return
    try:
        threads = thread_budget()
        with _holding_blas(1), ThreadPoolExecutor(threads) as pool:
            pending: collections.deque[Future[T]] = collections.deque()
            for block in row_blocks(count, rows):
                pending.append(pool.submit(work, block))
                if len(pending) > 2 * threads:
                    collect(pending.popleft().result())
            while pending:
                collect(pending.popleft().result())
    finally:
        _BUSY.release()


def allocated(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return an array of zeros. All threads touch a large one's pages, which can cost more than the work on them."""
    array = np.zeros(shape, dtype)
    if array.nbytes >= _LARGE:
        pages = array.reshape(-1)[:: _PAGE // array.itemsize]
        each_block(lambda few: pages[few].fill(0), len(pages), 2048)
    return array


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. On many small products its threads only wait for each other, and long on a busy machine.

    While another call holds BLAS's threads this does nothing, so that the limits are restored in the right order.
    """
    with contextlib.ExitStack() as stack:
        if _BUSY.acquire(blocking=False):
            stack.callback(_BUSY.release)
            stack.enter_context(_holding_blas(thread_budget()))
        yield


def blas_for(work: float) -> contextlib.AbstractContextManager[None]:
    """Hold BLAS to one thread for a job of few multiplications, done between others that have threads of their own.

    Once woken, BLAS's threads spin for longer than such a job takes, on the cores that a transform needs next.
    """
    return serial_blas() if work < _WORTH_THREADS else contextlib.nullcontext()


@contextlib.contextmanager
def _holding_blas(budget: int) -> Iterator[None]:
    _lent.append(budget)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _lent.clear()


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

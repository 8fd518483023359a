"""The trials of a comparison, run here or by an executor."""

import operator
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, Protocol

import numpy as np

from spectral_ip.experiments.trial import Outcome
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import progress_bar

_PENDING_ENTRIES = 2**27


class Job(Protocol):
    """Some draws of data. Calling it returns their outcomes, in the same order each time."""

    @property
    def data(self) -> Array: ...

    def __call__(self) -> list[Outcome]: ...


def gathered(
    trials: Iterable[tuple[Any, Job]], executor: Executor | None, solves: int, progress: bool
) -> dict[Any, list[Outcome]]:
    """Return the outcomes by the trials' keys, with the draws of trials that share a key joined."""
    results: dict[Any, list[list[Outcome]]] = {}
    with progress_bar("comparing", solves, "solves", progress) as bar:
        for key, outcomes in _run(trials, executor):
            results.setdefault(key, []).append(outcomes)
            bar.update(sum(len(outcome.errors) for outcome in outcomes[1:]))
    return {key: [Outcome.joined(parts) for parts in zip(*found, strict=True)] for key, found in results.items()}


def least_errors(outcomes: list[Outcome]) -> Array:
    """Return each draw's least error, given the oracle's outcome and then the rules'."""
    # The oracle's search is local in the end, so where a rule happens to beat it, that is the best known.
    least: Array = np.minimum(outcomes[0].errors, np.fmin.reduce([outcome.errors for outcome in outcomes]))
    return least


def _run(trials: Iterable[tuple[Any, Job]], executor: Executor | None) -> Iterator[tuple[Any, list[Outcome]]]:
    """Yield the outcomes in order, with only so many trials submitted ahead that their data fit in memory."""
    if executor is None:
        yield from ((key, trial()) for key, trial in trials)
        return
    pending: deque[tuple[Any, Future[list[Outcome]]]] = deque()
    try:
        for key, trial in trials:
            pending.append((key, executor.submit(operator.call, trial)))
            while pending and (pending[0][1].done() or len(pending) * trial.data.size > _PENDING_ENTRIES):
                key, future = pending.popleft()
                yield key, future.result()
        while pending:
            key, future = pending.popleft()
            yield key, future.result()
    finally:
        for _, future in pending:
            future.cancel()

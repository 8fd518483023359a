"""More centres, and a new bandwidth, for a stream whose batches leave the ground that its centres cover."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spectral_ip.filters import Tikhonov
from spectral_ip.kernels import Kernel
from spectral_ip.learning.fitting.centers import pivoted_centers
from spectral_ip.learning.fitting.copies import Distinct
from spectral_ip.learning.fitting.examples import Block, Examples, spreads
from spectral_ip.learning.fitting.nystrom import Span, Stream
from spectral_ip.learning.fitting.task import Task
from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.linalg.cholesky import random_pivots

_LOOKED_AT = 2000
_WIDER = 1.5
"""The growth in the spread of a column after which the bandwidth is chosen again."""


def extended(
    stream: Stream,
    batch: Examples,
    lam: float,
    tune: Callable[[Examples, int], Kernel] | None,
    most: int,
    intercept: bool,
    rng: np.random.Generator,
) -> Stream:
    """Return the stream with the batch added, on at most `most` centres that serve old and new examples alike.

    `lam` is the present fit's. `tune` chooses a kernel for some examples and a number of centres, unless it is fixed.
    """
    span, sample = stream.span, stream.sums.sample
    old, new = sample.kept.block[:_LOOKED_AT], batch.sample(_LOOKED_AT, rng)
    both = old.joined(new)
    # What the span misses of the kernel does no harm far below the noise, or at the level that it had before.
    size = span.kernel.diagonal(both.x).mean()
    slight = np.clip(0.01 * lam * sample.observations.effective, 1e-10 * size, 0.01 * size)
    level = max(span.unspanned(old.x).mean(), slight)
    leaves = span.unspanned(new.x).mean() > (2 + 8 / len(new.x)) * level
    kernels, units = [span.kernel], stream.units
    if tune and (spreads(both.x) > _WIDER * units).any():
        kernels.append(tune(Examples(both.x, both.y, both.weights), 2 * len(span.centers)))
        units = spreads(both.x)
    elif not leaves:
        return stream.added(batch)
    spans = [_covering(kernel, span.centers, [old, new], 1.5 * level, most, rng) for kernel in kernels]
    streams = [replace(stream.moved(span), units=units).added(batch) for span in spans]
    errors = [_errors(Task.summed(each, intercept), both) for each in streams]
    best = int(np.argmin([np.log(error + 1e-300).sum() for error in errors]))
    if len(kernels) > 1 or len(spans[0].centers) >= most:
        _require_sound(errors[best], Task.of(spans[-1], Distinct.of(both), intercept), both)
    return streams[best]


def _covering(
    kernel: Kernel, centers: Array, parts: list[Block], level: float, most: int, rng: np.random.Generator
) -> Span:
    """Return the span of the centres and of enough more that it misses no more than `level` of any part."""
    span, x = Span.of(kernel, centers), np.vstack([part.x for part in parts])
    while len(span.centers) < most and any(span.unspanned(part.x).mean() > level for part in parts):
        count = min(len(span.centers) // 4 + 1, most - len(span.centers))
        grown = Span.of(kernel, np.vstack([span.centers, _farthest(span, x, count, rng)]))
        if len(grown.centers) <= len(span.centers):
            return span
        span = grown
    if len(span.centers) < most:
        return span
    # There is no room for more, so the centres are spread afresh over old and new ground.
    points = np.vstack([span.centers, x])
    return Span.of(kernel, pivoted_centers(kernel, Examples(points, np.zeros(len(points))), most, rng).points)


def _farthest(span: Span, x: Array, count: int, rng: np.random.Generator) -> Array:
    """Return the points at which randomly pivoted Cholesky would go on from the span."""
    features = span.features(x)

    def entries(i: Array, j: Array | slice) -> Array:
        return np.asarray(span.kernel.matrix(x[i], x[j]) - features[i] @ features[j].T)

    return x[random_pivots(span.unspanned(x), entries, count, np.ones(len(x)), rng)]


def _errors(task: Task, examples: Block) -> Array:
    return _size(task.fit(Tikhonov()).model.residuals(examples.x, examples.y), examples)


def _size(values: Array, examples: Block) -> Array:
    return column_norms(values * np.sqrt(examples.weights / examples.weights.sum())[:, None])


def _require_sound(errors: Array, fresh: Task, examples: Block) -> None:
    """Refuse a fit that is much worse on some of its examples than a fit to those alone would be on others."""
    fitted = fresh.fit(Tikhonov())
    spare = (1 - fitted.dof / fresh.examples.observations.independent).clip(1e-3)
    attainable = _size(fitted.model.residuals(examples.x, examples.y), examples) / spare
    if (errors > 2 * attainable + 0.01 * spreads(examples.y) + 1e-10 * np.abs(examples.y).max(axis=0)).any():
        raise ValueError(
            "this batch lies so far from the centres that the sums of the earlier examples cannot be carried over; "
            "shuffle the examples, give centers= and a kernel that suit them all, or call fit"
        )

"""What the estimators choose from the data before they solve: the bandwidth and the centres."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

from spectral_ip.filters import Filter, Tikhonov
from spectral_ip.kernels import Kernel, Linear
from spectral_ip.kernels.custom import checked_diagonal
from spectral_ip.kernels.radial import Radial
from spectral_ip.learning.examples import Block, Examples, distinct_rows
from spectral_ip.learning.nystrom import Span, Stream, Summariser
from spectral_ip.learning.task import Task
from spectral_ip.linalg.arrays import Array, magnitudes
from spectral_ip.linalg.cholesky import random_pivots
from spectral_ip.regularization.rules import MarginalLikelihood

EXACT_UP_TO = 6000
"""The most examples for which an estimator takes the exact route unasked."""

_SAMPLE, _PATCH, _JURY = 1000, 500, 20_000
"""The most examples that propose a bandwidth overall, that propose one locally, and that decide."""

_MOST_BANDWIDTHS = 16
_POOL_ENTRIES = 2 * 10**7


def with_bandwidth(
    kernel: Radial,
    examples: Examples,
    filter: Filter,
    intercept: bool,
    centers: Array | int | None,
    rng: np.random.Generator,
) -> Radial:
    """Return the kernel with the σ that does best, for a fit on these centres, this many, or (None) all the examples.

    A thin sample of many examples hides fine detail, weak signals and rare classes. So one neighbourhood, where the
    examples are as dense as they really are, proposes a second σ, and a streamed fit decides between the two.
    """
    pool = examples.sample(int(np.clip(_POOL_ENTRIES // examples.x.shape[1], _SAMPLE, _JURY)), rng)
    sample, count = pool[:_SAMPLE], centers if isinstance(centers, int) else _SAMPLE
    points = centers if isinstance(centers, np.ndarray) else _first_distinct(pool.x, min(count, _SAMPLE))
    filter = filter if type(filter) is Tikhonov else Tikhonov()
    # Few centres need a wider kernel than the exact fit does.
    overall = _best_on(sample, kernel, filter, intercept, points if len(points) <= len(sample.x) // 2 else None)
    # Copies of an example are no new evidence of detail.
    pool = pool.merged()[0]
    patch = _neighbourhood(pool)
    if patch is None:
        return overall
    local = _best_on(patch, overall, filter, intercept, None)
    if local == overall:
        return overall
    jury = Examples(pool.x, pool.y, pool.weights)

    def error(kernel: Radial) -> float:
        span = Span.of(kernel, points)
        summariser = Summariser.of(span, pool[: 2 * len(points)], intercept, None)
        task = Task.summed(Stream(span, summariser, summariser(jury, True)), intercept)
        return _score(task, filter, evidence=False)

    return min(overall, local, key=error)


def _neighbourhood(pool: Block) -> Block | None:
    """Return the examples round the most unusual y, unless they are hardly denser than a random sample."""
    offsets, deviations = pool.x - pool.x[0], pool.y - pool.y[0]
    if len(pool.x) <= 2 * _SAMPLE or not offsets.any():
        return None
    deviations = np.abs(deviations - deviations.mean(axis=0))
    unusual = (deviations / magnitudes(deviations.mean(axis=0)[None])).max(axis=1).argmax()
    radii = np.linalg.norm((offsets - offsets[unusual]) / np.abs(offsets).max(), axis=1)
    nearest = np.argsort(radii, kind="stable")[:_PATCH]
    return pool[nearest] if radii[nearest[-1]] < np.median(radii) / 2 else None


def _score(task: Task, filter: Filter, evidence: bool = True) -> float:
    """Return the logarithm of the estimated prediction error, times the marginal likelihood's criterion.

    The first needs no model, and the second is the steadier.
    """
    total = 0.0
    for fit in task.solve(filter).fits:
        family = fit.family
        # These kernels have κ = 1, so ‖f‖ itself bounds |f| and compares across bandwidths.
        factors = [task.guarded(family, family.spectrum.norm**2)(fit.chosen)[0]]
        if evidence:
            positions = family.grid(4)[:, None] if filter.parameter is None else fit.choice.p[None]
            factors.append(MarginalLikelihood().objective(family)(positions).min(axis=0))
        total += np.log(np.nan_to_num(factors, nan=np.inf) + 1e-13).sum()
    # Differences at rounding level must not decide, or the units of the data would.
    return round(total, 6)


def _best_on(sample: Block, kernel: Radial, filter: Filter, intercept: bool, centers: Array | None) -> Radial:
    """Search σ from eight times the typical distance between the points to half that between neighbours."""
    distances, varying = _distances(sample), np.ptp(sample.y, axis=0) > 0
    if distances is None:
        return kernel
    typical, nearest = distances
    # A constant output, such as an absent class, would vote by its rounding error.
    sample = replace(sample, y=sample.y[:, varying]) if varying.any() else sample

    def error(octave: float) -> float:
        tried = replace(kernel, sigma=typical * 2**octave)
        return _score(Task.direct(tried if centers is None else Span.of(tried, centers), sample, intercept), filter)

    span = 4 + max(np.ceil(np.log2(typical / nearest) - 1e-6), 0)
    step = np.ceil(span / _MOST_BANDWIDTHS)
    errors = {octave: error(octave) for octave in np.arange(3, 2.5 - span, -step)}
    while step > 0.5:
        step, best = step / 2, min(errors, key=errors.__getitem__)
        errors |= {octave: error(octave) for octave in (best + step, best - step)}
    return replace(kernel, sigma=typical * 2 ** min(errors, key=errors.__getitem__))


def _distances(sample: Block) -> tuple[float, float] | None:
    """Return the root mean square distance between examples, and the median one between distinct neighbours."""
    offsets = sample.x - sample.x[0]
    unit = np.abs(offsets).max()
    if unit == 0:
        return None
    points = offsets / unit
    centred = points - np.average(points, axis=0, weights=sample.weights)
    typical = np.sqrt(2 * np.average(np.square(centred).sum(axis=1), weights=sample.weights))
    apart = squareform(pdist(np.unique(points, axis=0)))
    return float(unit * typical), float(unit * np.median(np.where(apart > 0, apart, np.inf).min(axis=1)))


def center_count(size: int) -> int:
    """Return √ℓ·log ℓ, held between 1,000 and 2,000 because the cost grows with its square."""
    return int(np.clip(np.sqrt(size) * np.log(size), 1000, 2000))


def _first_distinct(points: Array, count: int) -> Array:
    return np.asarray(points[distinct_rows(points)[0][:count]])


def linear_basis(kernel: Linear, sample: Block, intercept: bool, most: int) -> Kernel | Span:
    """Return a basis for the same fit in which offsets and unequal scales of the features cost no digits.

    An intercept makes the origin arbitrary, so it is moved into the data. With one centre along each axis the features
    are the coordinates themselves, and their squares are never formed.
    """
    if intercept and np.ptp(sample.x, axis=0).any():
        kernel = Linear(sample.x.mean(axis=0))
    d = sample.x.shape[1]
    if d > most:
        return kernel
    origin = np.full(d, kernel.origin)
    return Span.of(kernel, origin + max(np.abs(origin).max(), 1.0) * np.eye(d))


def draw_centers(kernel: Kernel, examples: Examples, count: int, how: str, rng: np.random.Generator) -> Array:
    """Return up to `count` of the examples' points, drawn uniformly or by randomly pivoted Cholesky."""
    if how == "uniform":
        return _first_distinct(examples.sample(4 * count, rng).x, count)
    pool = examples.sample(max(4 * count, min(_POOL_ENTRIES // max(count, examples.x.shape[1]), 10**5)), rng)
    x, diagonal = pool.x, checked_diagonal(kernel, pool.x)
    pivots = random_pivots(diagonal, lambda i, j: kernel.matrix(x[i], x[j]), min(count, len(x)), pool.weights, rng)
    return x[pivots] if len(pivots) else x[:1]

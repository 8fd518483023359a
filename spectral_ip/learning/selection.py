"""What the estimators choose from the data before they solve: the bandwidth and the centres."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

from spectral_ip.filters import Filter, Tikhonov
from spectral_ip.kernels import Kernel
from spectral_ip.kernels.custom import checked_diagonal
from spectral_ip.kernels.radial import Radial
from spectral_ip.learning.examples import Block, Examples
from spectral_ip.learning.task import Task
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.cholesky import random_pivots
from spectral_ip.regularization.rules import MarginalLikelihood

EXACT_UP_TO = 6000
"""The most examples for which an estimator takes the exact route unasked."""

_BANDWIDTH_SAMPLE = 1000
_MOST_BANDWIDTHS = 16
_POOL_ENTRIES = 2 * 10**7


def with_bandwidth(
    kernel: Radial, examples: Examples, filter: Filter, intercept: bool, rng: np.random.Generator
) -> Radial:
    """Return the kernel with the σ that does best on up to 1,000 of the examples.

    The score is the product of the leave-one-out error and the marginal likelihood's criterion: the first needs no
    model, and the second is the steadier.
    The candidates run from eight times the typical distance between points to half that between neighbours.
    """
    sample = examples.sample(_BANDWIDTH_SAMPLE, rng)
    distances = _distances(sample)
    if distances is None:
        return kernel
    typical, nearest = distances
    filter = filter if type(filter) is Tikhonov else Tikhonov()

    def error(octave: float) -> float:
        task = Task.direct(replace(kernel, sigma=typical * 2**octave), sample, intercept)
        total = 0.0
        for fit in task.solve(filter).fits:
            family = fit.family
            positions = family.grid(4)[:, None] if filter.parameter is None else fit.choice.p[None]
            # These kernels have κ = 1, so ‖f‖ itself bounds |f| and compares across bandwidths.
            errors = task.guarded(family, family.spectrum.norm**2)(fit.chosen)[0]
            evidence = MarginalLikelihood().objective(family)(positions).min(axis=0)
            total += np.log(np.nan_to_num([errors, evidence], nan=np.inf) + 1e-13).sum()
        # Differences at rounding level must not decide, or the units of the data would.
        return round(total, 6)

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


def draw_centers(kernel: Kernel, examples: Examples, count: int, how: str, rng: np.random.Generator) -> Array:
    """Return up to `count` of the examples' points, drawn uniformly or by randomly pivoted Cholesky."""
    if how == "uniform":
        points = examples.sample(4 * count, rng).x
        return points[np.sort(np.unique(points, axis=0, return_index=True)[1])[:count]]
    pool = examples.sample(max(4 * count, min(_POOL_ENTRIES // max(count, examples.x.shape[1]), 10**5)), rng)
    x, diagonal = pool.x, checked_diagonal(kernel, pool.x)
    pivots = random_pivots(diagonal, lambda i, j: kernel.matrix(x[i], x[j]), min(count, len(x)), pool.weights, rng)
    return x[pivots] if len(pivots) else x[:1]

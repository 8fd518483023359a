"""The bandwidth of a kernel that was given by name."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

from spectral_ip.filters import Filter, Tikhonov
from spectral_ip.kernels.radial import Radial
from spectral_ip.learning.fitting.copies import Distinct
from spectral_ip.learning.fitting.examples import Block, Examples, first_distinct, spreads, standardised, without_codes
from spectral_ip.learning.fitting.nystrom import Span, Stream
from spectral_ip.learning.fitting.scales import likely_kernels
from spectral_ip.learning.fitting.task import Score, Task
from spectral_ip.linalg.arrays import Array, magnitudes

_SAMPLE, _PATCH, _JURY = 1000, 500, 20_000
"""The most examples that propose a bandwidth overall, that propose one locally, and that decide."""

_MOST_BANDWIDTHS = 12


@dataclass(frozen=True)
class Tuner:
    """Chooses the σ of a radial kernel. No choice depends on the units of a column.

    Attributes
    ----------
    kernel : Radial
    filter : Filter
        If it is Tikhonov's with λ set, σ is chosen for that λ.
    intercept : bool
    by_column : bool
        Whether the columns may have scales of their own. Otherwise σ is a common multiple of their spreads.
    """

    kernel: Radial
    filter: Filter
    intercept: bool
    by_column: bool

    def __call__(self, examples: Examples, centers: Array | int | None, rng: np.random.Generator) -> Radial:
        """Return the kernel for a fit on these centres, on this many, or (None) on all the examples.

        A thin sample of many examples hides fine detail, weak signals and rare classes. So one neighbourhood, where
        the examples are as dense as they really are, proposes a second σ, and a streamed fit decides between the two.
        """
        drawn = examples.sample(max(examples.pool_size(_JURY), _SAMPLE), rng)
        # Copies of an example are no new evidence of detail.
        pool, count = drawn.merged()[0], centers if isinstance(centers, int) else _SAMPLE
        points = centers if isinstance(centers, np.ndarray) else first_distinct(pool.x, min(count, _SAMPLE))
        sample = drawn if len(pool.x) <= _SAMPLE else drawn[:_SAMPLE]
        # Sorted, the same examples give the same search in whatever order they came.
        kernel = self._overall(Distinct.of(sample[np.lexsort(np.hstack([sample.y, sample.x]).T)]), pool, points)
        patch = _neighbourhood(pool, kernel)
        local = kernel if patch is None else self._best_multiple(kernel, Distinct.of(patch), None)[0]
        if local == kernel:
            return kernel
        jury = Examples(pool.x, pool.y, pool.weights)

        def score(kernel: Radial) -> float:
            stream = Stream.of(Span.of(kernel, points), jury, pool[: 2 * len(points)], self.intercept)
            return Task.summed(stream, self.intercept).score(self._ridge).criterion

        return min(kernel, local, key=score)

    @property
    def _ridge(self) -> Filter:
        return self.filter if type(self.filter) is Tikhonov else Tikhonov()

    def _overall(self, sample: Distinct, pool: Block, centers: Array) -> Radial:
        units = _units(pool.x)
        kernel = replace(self.kernel, sigma=units[0] if len(units) == 1 and units[0] < np.inf else units)
        # Few centres need a wider kernel than the exact fit does.
        few = centers if len(centers) <= len(sample.block.x) // 2 else None
        examples, counts = _with_varying_outputs(sample).independent
        if not (self.by_column and np.ptp(examples.y, axis=0).all() and _distances(examples, kernel)):
            return self._best_multiple(kernel, sample, few)[0]
        kernel, lam = self._best_multiple(kernel, sample, None, finest=1)
        likely = likely_kernels(kernel, examples, counts, self.intercept, lam, self._ridge.parameter is not None)
        kernel = self._confirmed(likely, sample)
        return kernel if few is None else self._best_multiple(kernel, sample, few)[0]

    def _confirmed(self, likely: list[tuple[Radial, float]], sample: Distinct) -> Radial:
        """Return the kernel with the least leave-one-out error, after a charge for each scale that was fitted.

        Where the noise is uneven, the likelihood gains most from scales that fit the quiet examples closely, and the
        error may grow. The charge is twice Akaike's, as a few noisy examples then decide.
        """
        if len(likely) == 1:
            return likely[0][0]
        sample = _with_varying_outputs(sample).without_copies()

        def charged(kernel: Radial, scales: float) -> float:
            log_error = Task.of(kernel, sample, self.intercept).score(self._ridge).log_error
            return log_error + 4 * scales / sample.observations.independent

        return min(likely, key=lambda one: charged(*one))[0]

    def _best_multiple(
        self, kernel: Radial, sample: Distinct, centers: Array | None, finest: float = 0.5
    ) -> tuple[Radial, float]:
        """Return the best multiple of the kernel's σ, to within `finest` octaves, and its λ.

        The search runs from eight times the typical distance between the points to half that between neighbours.
        """
        sample = _with_varying_outputs(sample).without_copies()
        distances = _distances(sample.block, kernel)
        if distances is None:
            return kernel, np.inf
        typical, nearest = distances

        def at(octave: float) -> Radial:
            return replace(kernel, sigma=np.multiply(kernel.sigma, typical * 2**octave))

        def score(octave: float) -> Score:
            basis = at(octave) if centers is None else Span.of(at(octave), centers)
            return Task.of(basis, sample, self.intercept).score(self._ridge)

        span = 4 + max(np.ceil(np.log2(typical / nearest) - 1e-6), 0)
        step = np.ceil(span / _MOST_BANDWIDTHS)
        scores = {octave: score(octave) for octave in np.arange(3, 2.5 - span, -step)}
        best = min(scores, key=lambda octave: scores[octave].criterion)
        while step > finest:
            step /= 2
            scores |= {octave: score(octave) for octave in (best + step, best - step)}
            best = min(scores, key=lambda octave: scores[octave].criterion)
        return at(best), scores[best].lam


def _units(x: Array) -> Array:
    """Return each column's standard deviation, unless a few wild entries make nearly all of it; ∞ if it is constant."""
    units, cut = spreads(x), min(len(x) // 100 + 1, len(x) // 10)
    ordered = np.sort(x, axis=0)
    tame = 2 * spreads(x.clip(ordered[cut], ordered[-1 - cut]))
    units = np.where(tame > 0, np.minimum(units, tame), units)
    return np.where(units > 0, without_codes(x, units), np.inf)


def _with_varying_outputs(sample: Distinct) -> Distinct:
    """A constant output, such as an absent class, would vote by its rounding error."""
    varying = spreads(sample.block.y) > 0
    if varying.all() or not varying.any():
        return sample
    return replace(sample, block=replace(sample.block, y=sample.block.y[:, varying]))


def _neighbourhood(pool: Block, kernel: Radial) -> Block | None:
    """Return the examples round the most unusual y, unless they are hardly denser than a random sample."""
    if len(pool.x) <= 2 * _SAMPLE:
        return None
    deviations = np.abs(standardised(pool.y))
    unusual = (deviations / magnitudes(deviations.mean(axis=0)[None])).max(axis=1).argmax()
    radii = np.linalg.norm((pool.x - pool.x[unusual]) / kernel.sigma, axis=1)
    nearest = np.argsort(radii, kind="stable")[:_PATCH]
    return pool[nearest] if radii[nearest[-1]] < np.median(radii) / 2 else None


def _distances(sample: Block, kernel: Radial) -> tuple[float, float] | None:
    """Return the root mean square distance between examples, and the median one between neighbours, in units of σ."""
    points = np.unique((sample.x - sample.x[0]) / kernel.sigma, axis=0)
    if len(points) < 2:
        return None
    apart = squareform(pdist(points))
    return float(np.sqrt(np.square(apart).mean())), float(np.median(np.where(apart > 0, apart, np.inf).min(axis=1)))

"""How many centres a fit needs, and which."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.optimize

from spectral_ip.filters import Tikhonov
from spectral_ip.kernels import Kernel, Linear
from spectral_ip.kernels.custom import checked_diagonal
from spectral_ip.learning.fitting.copies import Distinct
from spectral_ip.learning.fitting.design import AtPoints
from spectral_ip.learning.fitting.examples import Block, Examples, distinct_rows, first_distinct
from spectral_ip.learning.fitting.nystrom import Span
from spectral_ip.learning.fitting.task import Task
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.cholesky import random_pivots

_PILOT = 1500
_POOL = 30_000


class Centers(NamedTuple):
    """Points, and the share of the examples' weight for which each stands."""

    points: Array
    shares: Array

    @classmethod
    def equal(cls, points: Array) -> "Centers":
        return cls(points, np.full(len(points), 1 / len(points)))


@dataclass(frozen=True, eq=False)
class Pilot:
    """An exact fit to a few of the examples, and what it foretells about the fit to them all."""

    kernel: Kernel
    examples: Examples
    given_lam: float | None
    intercept: bool
    shared: bool
    rng: np.random.Generator

    @cached_property
    def _drawn(self) -> Block:
        return self.examples.sample(2 * _PILOT, self.rng)

    @cached_property
    def lams(self) -> Array:
        """λ for each output. ℓλ is the noise's variance over the kernel's, and so about the same at any size."""
        if self.given_lam is not None:
            return np.full(self._drawn.y.shape[1], self.given_lam)
        few = self._drawn[:_PILOT]
        lams = Task.of(self.kernel, Distinct.of(few), self.intercept).fit(Tikhonov(), shared=self.shared).lams
        # A few examples may miss a weak signal altogether.
        most = checked_diagonal(self.kernel, few.x).mean() * 100 / len(few.x)
        return np.asarray(lams.clip(1e-11 * most, most) * len(few.x) / len(self.examples))

    @cached_property
    def dimension(self) -> float:
        """An estimate, mostly from above, of the effective dimension Σ s/(s + λ)."""
        others = self._drawn[-_PILOT:]
        return float(len(self.examples) * self._leverages(others.x, others.weights).mean())

    def centers(self, count: int) -> Centers:
        """Return up to `count` distinct points, each drawn with a chance that follows its leverage."""
        pool = self.examples.sample(max(2 * count, self.examples.pool_size(max(4 * count, _POOL))), self.rng)
        first, place = distinct_rows(pool.x)
        x, weights = pool.x[first], np.bincount(place, pool.weights)
        if len(x) <= count:
            return Centers(x, weights / weights.sum())
        # Half the draw is even. The estimates are rough, and too few centres must not all go to outlying points.
        odds = np.bincount(place, self._leverages(pool.x, pool.weights))
        odds = odds / (odds.sum() or 1) + weights / weights.sum() + 1e-6 / len(x)
        scale = scipy.optimize.brentq(lambda c: (c * odds).clip(max=1).sum() - count, 0, 2 / odds.min(), maxiter=500)
        chances = (scale * odds).clip(max=1)
        # Systematic sampling keeps these chances, and gives just `count` points.
        taken = np.unique(
            np.searchsorted(np.cumsum(chances), self.rng.uniform() + np.arange(count)).clip(0, len(x) - 1)
        )
        shares = weights[taken] / chances[taken]
        return Centers(x[taken], shares / shares.sum())

    def _leverages(self, x: Array, weights: Array) -> Array:
        """Return wᵢ·⟨Kₓ, (A*A + λ)⁻¹Kₓ⟩ at examples of a random sample, with the few standing in for all in A."""
        few = self._drawn[:_PILOT]
        design = AtPoints.of(self.kernel, few.x, few.weights, intercept=False)
        ridge = design.ridge(self.lams.min())
        # That is the leverage of a point that is not yet among the examples; the last step adds it to them.
        absent = weights / (weights.mean() * len(self.examples)) * design.variance(ridge, x) / ridge.lam
        return np.asarray(absent / (1 + absent))


def uniform_centers(examples: Examples, count: int, rng: np.random.Generator) -> Centers:
    """Return up to `count` distinct points of the examples."""
    return Centers.equal(first_distinct(examples.sample(4 * count, rng).x, count))


def pivoted_centers(kernel: Kernel, examples: Examples, count: int, rng: np.random.Generator) -> Centers:
    """Return up to `count` of the examples' points, drawn by randomly pivoted Cholesky."""
    pool = examples.sample(max(4 * count, examples.pool_size(min(2 * 10**7 // count, 10**5))), rng)
    x, diagonal = pool.x, checked_diagonal(kernel, pool.x)
    pivots = random_pivots(diagonal, lambda i, j: kernel.matrix(x[i], x[j]), min(count, len(x)), pool.weights, rng)
    return Centers.equal(x[pivots] if len(pivots) else x[:1])


def exact_span(kernel: Kernel, points: Array, rng: np.random.Generator) -> Span | None:
    """Return the span of these points if few of them give it to rounding, without forming their Gram matrix."""
    factor = AtPoints.of(kernel, points, np.ones(len(points)), False).low_rank() if kernel.proven else None
    if factor is None:
        return None
    pool = Examples(points, np.zeros(len(points)))
    return Span.of(kernel, pivoted_centers(kernel, pool, 2 * factor.shape[1] + 1, rng).points)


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

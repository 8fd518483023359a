"""How far a fit errs on new examples, judged by its errors on examples left out. Nothing is computed until asked."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spectral_ip.learning.fitting.copies import Distinct, tempered
from spectral_ip.learning.fitting.design import AtPoints, Design, OnSpan
from spectral_ip.learning.fitting.examples import Block
from spectral_ip.learning.fitting.model import Fitted
from spectral_ip.learning.fitting.nystrom import Span, Stream
from spectral_ip.learning.fitting.probabilities import Link
from spectral_ip.learning.fitting.ridge import Ridge
from spectral_ip.learning.fitting.sample import Sample
from spectral_ip.learning.fitting.task import Task
from spectral_ip.linalg.arrays import Array, as_array, column_norms
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.threads import row_blocks


class LeftOut(NamedTuple):
    """Examples, each one's error when it is left out, the Gaussian process's variance for that error, and its noise."""

    examples: Block
    counts: Array
    errors: Array
    variances: Array
    noises: Array


@dataclass(frozen=True, eq=False)
class Factors:
    """A design's Cholesky factors. Each may be as large as memory allows, so only the last is kept, and not pickled."""

    design: Design
    last: dict[float, Ridge] = field(default_factory=dict)

    def at(self, lam: float) -> Ridge:
        ridge = self.last.get(lam)
        if ridge is None:
            self.last.clear()
            ridge = self.last[lam] = self.design.ridge(lam)
        return ridge

    def __reduce__(self) -> Any:
        return Factors, (self.design,)


@dataclass(frozen=True, eq=False)
class Spread:
    """x ↦ amplitude·√(noise + v(x)) for each output: the standard deviation of a new observation."""

    factors: Factors
    lams: Array
    noises: Array
    amplitudes: Array

    def __call__(self, x: Any, progress: bool = False) -> Array:
        result, distinct = np.empty((len(x), len(self.lams))), np.unique(self.lams)
        with progress_bar("error bars", len(distinct) * len(x), "points", progress) as bar:
            for lam, rows in itertools.product(distinct, row_blocks(len(x), 4096)):
                ridge, points = self.factors.at(lam), as_array(x[rows], "X", real=True)
                result[rows, self.lams == lam] = self.factors.design.variance(ridge, points)[:, None]
                bar.update(len(points))
        return np.asarray(np.sqrt(self.noises + result) * self.amplitudes)


@dataclass(frozen=True, eq=False)
class Errors(ABC):
    """The errors of a fit to these examples, or to those of which they are a sample.

    Read as a Gaussian process, Tikhonov's fit errs on a new observation with the variance a·(ℓλ + v(x)), where v is
    the posterior variance of f. The factor a is set so that this holds on average for the examples left out.
    """

    fitted: Fitted
    examples: Distinct | Sample
    intercept: bool

    @cached_property
    @abstractmethod
    def design(self) -> Design:
        """The design whose posterior variance is v."""

    @abstractmethod
    def _in_sample(self, ridge: Ridge, block: Block, outputs: Array) -> tuple[Array, Array, Array]:
        """Return the residuals, 1 − Hᵢᵢ, and v at these training examples."""

    @cached_property
    def left_out(self) -> LeftOut:
        (block, counts), count = self.examples.independent, self.examples.observations.effective
        errors, variances = np.empty_like(block.y), np.empty_like(block.y)
        noises = np.empty(block.y.shape[1])
        for lam in np.unique(self.fitted.lams):
            ridge, outputs = self._factors.at(lam), self.fitted.lams == lam
            residuals, spare, v = self._in_sample(ridge, block, outputs)
            room = ((spare + (counts - 1)) / counts).clip(1e-30)[:, None]
            noises[outputs] = max(ridge.lam * count, self._least_noise)
            errors[:, outputs], variances[:, outputs] = residuals / room, noises[outputs] + v[:, None] / room
        return LeftOut(block, counts, errors, variances, noises)

    @cached_property
    def link(self) -> Link:
        """The probabilities of classes, if the outputs are their scores."""
        link = Link.of(*self.left_out[:3])
        self._factors.last.clear()
        return link

    @cached_property
    def spread(self) -> Spread:
        block, counts, errors, variances, noises = self.left_out
        if counts.sum() < 2:
            raise ValueError("return_std needs at least two different examples, to tell the size of the noise")
        weights, count = tempered(block, counts), self.examples.observations.effective
        scaled = np.abs(errors) / np.sqrt(variances)
        # Where the errors are not normal, 95% intervals need the quantile and wider ones the mean square.
        by_quantile = np.quantile(scaled, 0.95, axis=0, weights=weights, method="inverted_cdf") / 1.96
        amplitudes = np.maximum(column_norms(scaled * np.sqrt(weights / weights.sum())[:, None]), by_quantile)
        # An estimated variance makes the errors follow Student's law, whose intervals are about this much wider.
        return Spread(self._factors, self.fitted.lams, noises, amplitudes * (1 + 1.5 / count))

    @property
    def _least_noise(self) -> float:
        return 0.0

    @cached_property
    def _factors(self) -> Factors:
        return Factors(self.design)


class ExactErrors(Errors):
    """Of a fit on the whole RKHS."""

    @cached_property
    def design(self) -> AtPoints:
        block = self.examples.independent[0]
        return AtPoints.of(self.fitted.model.kernel, block.x, block.weights, self.intercept)

    def _in_sample(self, ridge: Ridge, block: Block, outputs: Array) -> tuple[Array, Array, Array]:
        roots, y = self.design.roots, block.y[:, outputs]
        a = ridge.solve((y - y[0] * self.intercept) * roots[:, None])[0]
        spare = ridge.spare
        # For a very light example 1 − spare is rounding error.
        light = spare > 1 - 1e-6
        v = ridge.lam * (1 - spare) / roots**2
        if light.any():
            v[light] = self.design.variance(ridge, block.x[light])
        return ridge.lam * a / roots[:, None], spare, v


@dataclass(frozen=True, eq=False)
class SpanErrors(Errors):
    """Of a fit on a span, which `source` holds with the sums if the examples were streamed."""

    source: Span | Stream

    @cached_property
    def design(self) -> OnSpan:
        if isinstance(self.source, Stream):
            design = Task.summed(self.source, self.intercept).design
            assert isinstance(design, OnSpan)
            return design
        block, span = self.examples.independent[0], self.source
        roots = np.sqrt(block.weights / block.weights.sum())[:, None]
        short = np.asarray(np.linalg.qr(np.hstack([span.features(block.x) * roots, roots]), mode="r"))
        return OnSpan(span.kernel, short[:, -1] if self.intercept else None, span, short[:, :-1])

    @cached_property
    def _outside(self) -> Array:
        return self.design.span.unspanned(self.examples.independent[0].x)

    @property
    def _least_noise(self) -> float:
        """Few centres regularise by themselves, so λ may be 0 in noisy data. What they miss then acts as the noise."""
        return float(self._outside.mean())

    def _in_sample(self, ridge: Ridge, block: Block, outputs: Array) -> tuple[Array, Array, Array]:
        v, outside = self.design.variance(ridge, block.x), self._outside
        leverages = block.weights / self.examples.weight * (v - outside).clip(0) / ridge.lam
        spare = (1 - leverages).clip(1e-6)
        # Leaving an example out enlarges only the part of v that lies in the span.
        return self.fitted.model.residuals(block.x, block.y)[:, outputs], spare, v - outside * (1 - spare)


@dataclass(frozen=True, eq=False)
class IteratedErrors(Errors):
    """Of Falkon's fit, which forms no sums. The centres stand for the examples, each with its share of the weight."""

    shares: Array

    @cached_property
    def design(self) -> AtPoints:
        return AtPoints.of(self.fitted.model.kernel, self.fitted.model.centers, self.shares, self.intercept)

    def _in_sample(self, ridge: Ridge, block: Block, outputs: Array) -> tuple[Array, Array, Array]:
        spare = max(1 - self.fitted.dof[outputs].mean() / self.examples.observations.independent, 1e-6)
        residuals = self.fitted.model.residuals(block.x, block.y)[:, outputs]
        return residuals, np.full(len(block.x), spare), spare * self.design.variance(ridge, block.x)

"""The choice of a route: all the examples or some centres, in memory or streamed, solved directly or by iteration."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spectral_ip.filters import Filter, Tikhonov
from spectral_ip.kernels import Kernel, Linear, Precomputed
from spectral_ip.kernels.radial import Radial
from spectral_ip.learning.fitting.centers import (
    Centers,
    Pilot,
    exact_span,
    linear_basis,
    pivoted_centers,
    uniform_centers,
)
from spectral_ip.learning.fitting.copies import Distinct
from spectral_ip.learning.fitting.errors import Errors, ExactErrors, IteratedErrors, SpanErrors
from spectral_ip.learning.fitting.examples import Block, Examples, distinct_rows, require_weight
from spectral_ip.learning.fitting.falkon import Falkon
from spectral_ip.learning.fitting.growth import extended
from spectral_ip.learning.fitting.model import Fitted, Model
from spectral_ip.learning.fitting.nystrom import Span, Stream
from spectral_ip.learning.fitting.selection import Tuner
from spectral_ip.learning.fitting.task import DECOMPOSED_UP_TO, Task
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.containers import is_deferred
from spectral_ip.linalg.memory import physical_memory, require_memory
from spectral_ip.regularization.rules import Rule

LEAST_CENTERS, DIRECT_UP_TO, MOST_CENTERS = 1000, 3000, 10_000
"""Unasked, a fit has at least the first number of centres and at most the last; beyond the second it iterates."""

_CENTERS_PER_DIMENSION = 2
_DIRECT_MATRICES = 20
"""The memory of a direct fit, in matrices of the centres' order."""
_PILOT_PER_CENTER = 4


class Learnt(NamedTuple):
    """A fit with its errors, and what more examples can be added to: the examples themselves, or their sums."""

    errors: Errors
    memory: Examples | Stream | None

    @property
    def fitted(self) -> Fitted:
        return self.errors.fitted


@dataclass(frozen=True, eq=False)
class Learner:
    """An estimator's parameters, checked. `SpectralRegressor` describes most of them.

    Attributes
    ----------
    kernel : Kernel or None
        None if X is the Gram matrix.
    named : bool
        Whether the kernel came as a name, so that its bandwidth is to be chosen.
    shared : bool
        Whether the outputs are scores of classes.
    """

    kernel: Kernel | None
    named: bool
    filter: Filter
    rule: Rule | None
    n_centers: int | str | None
    centers: Array | str
    solver: str
    intercept: bool
    block_size: int | None
    seed: int
    shared: bool

    def fit(self, examples: Examples, growing: bool = False) -> Learnt:
        """Return the fit. If more examples are to follow, it is by a route that can take them."""
        if self.solver == "falkon" and (growing or not self._is_ridge):
            raise ValueError('solver="falkon" is for fit with Tikhonov\'s filter, and the default rule or a λ above 0')
        may_iterate = self._is_ridge and not growing and self.solver != "direct"
        examples, pilot, basis = self._basis(examples, may_iterate)
        if isinstance(basis, Centers):
            falkon = Falkon(pilot.kernel, basis, examples, self.intercept, self.block_size)
            fitted = falkon.fit(pilot.lams, self.filter.parameter is not None, self.shared)
            small = examples.x.size <= len(basis.points) ** 2 and not is_deferred(examples.x)
            errors = IteratedErrors(fitted, falkon.sample, self.intercept, basis.shares)
            return Learnt(errors, _held(examples) if small else None)
        task, source, memory = self._task(examples, basis, pilot.rng)
        fitted = task.fit(self.filter, self.rule, self.shared)
        if source is not None:
            return Learnt(SpanErrors(fitted, task.examples, self.intercept, source), memory)
        assert isinstance(memory, Examples)
        fitted = replace(fitted, model=_on_every_row(fitted.model, memory.read()))
        return Learnt(ExactErrors(fitted, task.examples, self.intercept), memory)

    def task(self, examples: Examples) -> Task:
        """Return the examples as a problem that has a spectrum."""
        examples, pilot, basis = self._basis(examples, may_iterate=False)
        assert not isinstance(basis, Centers)
        return self._task(examples, basis, pilot.rng)[0]

    def added(self, earlier: Learnt, batch: Examples) -> Learnt:
        """Return the fit to the earlier examples and these."""
        stream = earlier.memory
        if isinstance(stream, Examples):
            return self.fit(stream.joined(batch), growing=True)
        if stream is None:
            raise ValueError('Falkon\'s iteration kept no sums of the earlier examples; fit them with solver="direct"')
        if self._reads_features or self.intercept != earlier.errors.intercept:
            raise ValueError("only sums of the earlier examples remain; call fit to change to this rule or intercept")
        if isinstance(self.centers, str) and batch.has_weight():
            rng, most = np.random.default_rng(self.seed), max(DIRECT_UP_TO, len(stream.span.centers))
            tune = functools.partial(self._tuned, stream.span.kernel, rng=rng) if self._tunes else None
            stream = extended(stream, batch, earlier.fitted.lams.min(), tune, most, self.intercept, rng)
        else:
            stream = stream.added(batch)
        task = Task.summed(stream, self.intercept)
        fitted = task.fit(self.filter, self.rule, self.shared)
        return Learnt(SpanErrors(fitted, task.examples, self.intercept, stream), stream)

    @property
    def _is_ridge(self) -> bool:
        lam = self.filter.parameter
        return type(self.filter) is Tikhonov and self.rule is None and (lam is None or 0 < lam < np.inf)

    @property
    def _reads_features(self) -> bool:
        return bool(self.rule and self.rule.needs - {"factors"})

    @property
    def _tunes(self) -> bool:
        return self.named and isinstance(self.kernel, Radial)

    def _tuned(
        self, kernel: Kernel, examples: Examples, centers: Array | int | None, rng: np.random.Generator
    ) -> Kernel:
        if not (self.named and isinstance(kernel, Radial)):
            return kernel
        return Tuner(kernel, self.filter, self.intercept, not self.shared)(examples, centers, rng)

    def _basis(self, examples: Examples, may_iterate: bool) -> tuple[Examples, Pilot, Kernel | Span | Centers]:
        """Return the examples, a pilot fit, and where f lives: a whole RKHS, a span, or centres for the iteration."""
        rng, kernel = np.random.default_rng(self.seed), self.kernel
        if kernel is None:
            kernel, examples = _as_row_numbers(examples)
        given = None if isinstance(self.centers, str) else self.centers
        if given is not None and given.shape[1] != examples.x.shape[1]:
            raise ValueError(f"centers has shape {given.shape}, but points have {examples.x.shape[1]} coordinates")
        count = min(self.n_centers, len(examples)) if isinstance(self.n_centers, int) else None
        count = count if given is None else len(given)
        if count is not None:
            matrices = 1.1 if self._iterates(count, may_iterate) else _DIRECT_MATRICES
            require_memory(matrices * count**2, f"a fit on {count:,} centres", "lower n_centers")
        kernel = self._tuned(kernel, examples, count if given is None else given, rng)
        basis: Kernel | Span = kernel
        if type(kernel) is Linear and given is None:
            most = count or min(len(examples), DECOMPOSED_UP_TO)
            basis = linear_basis(kernel, examples.sample(100, rng), self.intercept, most)
            kernel = basis.kernel if isinstance(basis, Span) else basis
        lam = self.filter.parameter if type(self.filter) is Tikhonov else None
        pilot = Pilot(kernel, examples, lam, self.intercept, self.shared, rng)
        return examples, pilot, basis if isinstance(basis, Span) else self._restricted(pilot, count, may_iterate)

    def _restricted(self, pilot: Pilot, count: int | None, may_iterate: bool) -> Kernel | Span | Centers:
        count = count or self._count(pilot, may_iterate)
        if count is None:
            return pilot.kernel
        iterates = self._iterates(count, may_iterate)
        centers = self._centers(pilot, count, iterates)
        if not iterates:
            return Span.of(pilot.kernel, centers.points)
        return (self.solver == "auto" and exact_span(pilot.kernel, centers.points, pilot.rng)) or centers

    def _iterates(self, count: int, may_iterate: bool) -> bool:
        """Whether to take Falkon's iteration. It converges slowly unless the centres are drawn by their leverage."""
        if not may_iterate or self.solver == "falkon":
            return may_iterate
        by_leverage = isinstance(self.centers, str) and self.centers in ("auto", "leverage")
        return count > DIRECT_UP_TO and (by_leverage or 8 * _DIRECT_MATRICES * count**2 > physical_memory())

    def _count(self, pilot: Pilot, may_iterate: bool) -> int | None:
        """Return the number of centres when none was given, or None for the exact route."""
        size, forced = len(pilot.examples), self.solver == "falkon"
        if self.n_centers == "all" or self.kernel is None or size <= DECOMPOSED_UP_TO:
            return size if forced else None
        wanted = max(int(_CENTERS_PER_DIMENSION * pilot.dimension), LEAST_CENTERS)
        # Two matrices of this order take a quarter of the memory.
        room = int(np.sqrt(physical_memory() / 64))
        most = min(MOST_CENTERS, room)
        # Up to here a Cholesky factor for all the examples costs less than the passes over them would.
        exact_up_to = min(room, 1.5 * MOST_CENTERS, 4 * wanted)
        if self._is_ridge and pilot.kernel.proven and not forced and size <= exact_up_to:
            return None
        return min(wanted, size, most if self._iterates(most, may_iterate) else DIRECT_UP_TO)

    def _centers(self, pilot: Pilot, count: int, iterates: bool) -> Centers:
        if not isinstance(self.centers, str):
            return Centers.equal(self.centers)
        if self.centers == "cholesky":
            return pivoted_centers(pilot.kernel, pilot.examples, count, pilot.rng)
        if self.centers == "leverage" or (self.centers == "auto" and (iterates or self.n_centers is None)):
            return pilot.centers(count)
        return uniform_centers(pilot.examples, count, pilot.rng)

    def _task(
        self, examples: Examples, basis: Kernel | Span, rng: np.random.Generator
    ) -> tuple[Task, Span | Stream | None, Examples | Stream]:
        """Return the problem, the span or the stream that it lies on, and what to keep of the examples."""
        if not isinstance(basis, Span):
            held = _held(examples)
            return Task.of(basis, _distinct(held.read(), basis), self.intercept), None, held
        count = self.n_centers if isinstance(self.n_centers, int) else len(basis.centers)
        few = len(examples) <= (_PILOT_PER_CENTER * count if isinstance(self.n_centers, int) else DECOMPOSED_UP_TO)
        if self._reads_features and not few and len(examples) > DECOMPOSED_UP_TO:
            what = f"a rule that reads the features of all {len(examples):,} examples"
            if is_deferred(examples.x):
                raise ValueError(f"{what} would gather the Dask array; use the default rule, or gcv")
            require_memory(6 * len(examples) * len(basis.centers), what, "use the default rule, or gcv")
        if self._reads_features or (few and len(basis.centers) <= LEAST_CENTERS):
            held = _held(examples)
            return Task.of(basis, _distinct(held.read(), basis.kernel), self.intercept), basis, held
        drawn = examples.sample(_PILOT_PER_CENTER * max(count, len(basis.centers)), rng)
        stream = Stream.of(basis, examples, drawn, self.intercept, self.block_size)
        return Task.summed(stream, self.intercept), stream, _held(examples) if few else stream


def _held(examples: Examples) -> Examples:
    """Return a copy in memory."""
    require_memory(2 * examples.x.size, f"holding {len(examples):,} examples", "use n_centers, with gcv")
    return examples.joined(examples.gathered(slice(0)))


def _as_row_numbers(examples: Examples) -> tuple[Precomputed, Examples]:
    """Return the kernel whose Gram matrix the examples hold, and the examples as its points."""
    examples = examples.gathered()
    kernel = Precomputed(examples.x)
    first, place = distinct_rows(np.hstack([kernel.gram, kernel.gram.T]))
    return kernel, replace(examples, x=first[place, None])


def _distinct(examples: Block, kernel: Kernel) -> Distinct:
    require_weight(examples.weights.sum())
    distinct = Distinct.of(examples)
    if not isinstance(kernel, Precomputed):
        return distinct
    # Row numbers say nothing of which examples are near copies; the rows themselves do.
    x = distinct.block.x
    return replace(distinct, located=kernel.product(x, x, np.random.default_rng(0).standard_normal((len(x), 5))))


def _on_every_row(model: Model, examples: Block) -> Model:
    """Return a fit to the distinct examples with every example as a centre, equal ones sharing by their weights."""
    used = examples.used()
    distinct, place = used.merged()
    coefficients = np.zeros((len(examples.x), model.coefficients.shape[1]))
    coefficients[examples.weights > 0] = model.coefficients[place] * (used.weights / distinct.weights[place])[:, None]
    return replace(model, centers=examples.x.copy(), coefficients=coefficients)

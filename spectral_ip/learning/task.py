"""Examples as an inverse problem for `solve`: on the whole RKHS, on the span of some centres, or through their sums."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from spectral_ip.filters import Filter, IterativeFilter
from spectral_ip.kernels import Kernel, Precomputed
from spectral_ip.learning.examples import Block, distinct_rows, require_weight
from spectral_ip.learning.morozov import Morozov, gain
from spectral_ip.learning.nystrom import Span, Stream
from spectral_ip.linalg.arrays import Array, as_array
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.operators import MatrixOperator, Operator, SamplingOperator
from spectral_ip.operators.algebra import Product
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.families.kinds import bind
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import GCV, LeaveOneOut, Rule
from spectral_ip.regularization.rules.loo import Leverages
from spectral_ip.regularization.rules.search import Criterion, Objective, first_crossing, minimize
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.solve import prepare
from spectral_ip.spaces import RKHS, Euclidean, KernelExpansion

_FAINTEST = 0.01
"""The least σ₁²/λ of a classifier."""


@dataclass(frozen=True, eq=False)
class Model:
    """x ↦ Σⱼ coefficients[j]·K(x, centers[j]) + intercept, with a column for each output.

    With a precomputed kernel, `kernel` is None, the centres are row numbers and x is a row of kernel values.
    """

    kernel: Kernel | None
    centers: Array
    coefficients: Array
    intercept: Array

    def __call__(self, x: Any, progress: bool = False) -> Array:
        result = np.empty((len(x), len(self.intercept)))
        rows = max(min(2**17 // max(x.shape[1], result.shape[1]), 2**27 // len(self.centers)), 1024)
        with progress_bar("predicting", len(x), "points", progress) as bar:
            for block in row_blocks(len(x), rows):
                points = as_array(x[block], "X", real=True)
                if self.kernel is None:
                    result[block] = points[:, self.centers[:, 0].astype(int)] @ self.coefficients
                else:
                    result[block] = self.kernel.product(points, self.centers, self.coefficients)
                bar.update(len(points))
        result += self.intercept
        return result


@dataclass(frozen=True, eq=False)
class Task:
    """A prepared problem with its data, and the way from its solutions to functions.

    Attributes
    ----------
    problem, data
    count : float
        The number of observations that the data stand for.
    copies : array or None
        The number that each datum stands for; None if the data are sums.
    kernel, centers, expand
        `expand` turns a block of solutions into coefficients at the centres.
    shift : array or float
        What was subtracted from y.
    whole : array or float
        See `Leverages`.
    distinct : float
        The number of observations if equal examples count once.
    """

    problem: Problem
    data: Array
    count: float
    copies: Array | None
    kernel: Kernel
    centers: Array
    expand: Callable[[Any], Array]
    distinct: float
    shift: Any = 0.0
    whole: Any = 0.0

    @classmethod
    def direct(cls, basis: Kernel | Span, examples: Block, intercept: bool) -> "Task":
        """Return the problem of examples in memory, on a kernel's whole RKHS or on a span."""
        require_weight(examples.weights.sum())
        given = examples.used()
        used, place = given.merged()
        Y = Euclidean(len(used.x), weights=used.weights / used.weights.sum())
        if isinstance(basis, Span):
            A = _computed(basis.features(used.x), Y)
            kernel, centers, expand = basis.kernel, basis.centers, basis.whitener.__matmul__
        else:
            A, kernel, centers = SamplingOperator(RKHS(basis), used.x, Y), basis, examples.x.copy()

            def expand(f: KernelExpansion) -> Array:  # type: ignore[misc]
                coefficients = np.zeros((len(centers), f.shape[1]))
                if len(f.centers):
                    shares = given.weights / used.weights[place]
                    coefficients[examples.weights > 0] = f.coefficients[place] * shares[:, None]
                return coefficients

        problem = prepare(A, nuisance=np.ones(Y.dim) if intercept else None, method="svd")
        copies, site = np.bincount(place, given.copies), distinct_rows(used.x)[1]
        if _is_table(used.x, site.max() + 1):
            return cls(problem, used.y, float(copies.sum()), copies, kernel, centers, expand, copies.sum())
        # Equal examples may be independent observations, or one observation entered twice, and leaving out one copy
        # then rewards interpolation. Where nothing shows which (no other y at that x), the two count equally.
        whole = 0.5 * ((copies > 1) & (np.bincount(site)[site] == 1))
        return cls(problem, used.y, float(copies.sum()), copies, kernel, centers, expand, len(copies), whole=whole)

    @classmethod
    def summed(cls, stream: Stream, intercept: bool) -> "Task":
        """Return the same problem on a span, in coordinates of the small subspace of E^ℓ that matters."""
        (features, constant, y), span = stream.coordinates(), stream.span
        problem = prepare(
            _computed(features, Euclidean(len(y))), nuisance=constant if intercept else None, method="svd"
        )
        count, shift = stream.sums.count, stream.summariser.shift
        distinct = stream.sums.census.distinct() or count
        distinct = count if _is_table(span.centers, distinct) and distinct <= len(span.centers) else distinct
        # Equal examples count as in `direct`, unless they are too many to be a table that the fit could learn.
        whole = 0.5 if distinct <= 2 * len(span.centers) else 1.0
        return cls(problem, y, count, None, span.kernel, span.centers, span.whitener.__matmul__, distinct, shift, whole)

    def solve(self, filter: Filter, rule: Rule | None = None, shared: bool = False) -> Solution:
        """Solve for each output; with `shared`, as scores of classes with one parameter. No rule means the default."""
        if filter.parameter is not None:
            return self.problem.solve(self.data, filter)
        solution = self.problem.solve(self.data, filter, _OnExamples(rule, self, shared))
        positions = np.concatenate([fit.choice.p for fit in solution.fits])
        if not shared or (positions == positions[0]).all():
            return solution
        # Rare or absent classes may be the majority in number, so each counts by its share of ‖y‖².
        weights = np.concatenate([shares(fit.family) for fit in solution.fits])
        median = np.quantile(positions, 0.5, weights=weights, method="inverted_cdf")
        return self.problem.solve(self.data, solution.fits[0].family.filter_at(median))

    def model(self, x: Any, terms: Array | None) -> Model:
        """Return the functions of a block of solutions and their unpenalised terms."""
        coefficients = self.expand(x)
        intercept = np.zeros(coefficients.shape[1]) if terms is None else terms[0]
        kernel = None if isinstance(self.kernel, Precomputed) else self.kernel
        return Model(kernel, self.centers, coefficients, intercept + self.shift)

    def criterion(self, family: Family) -> Criterion:
        """Return the estimate of the prediction error, in units of ‖y‖²: leave-one-out, or GCV on sums."""
        if self.copies is not None:
            return Leverages(family.vectors, self.copies, self.whole)

        def gcv(c: Candidates, count: float) -> Array:
            return np.asarray(c.misfit / (1 - c.dof / count).clip(1e-100) ** 2)

        return lambda c: (1 - self.whole) * gcv(c, self.count) + self.whole * gcv(c, self.distinct)

    def guarded(self, family: Family, unit: float = 1.0) -> Criterion:
        """Return that estimate times (1 + ‖f‖²σ₁²/(4·unit·‖y‖²))^(2/ℓ).

        The estimate has a noise of order 1/ℓ, and in small samples a lucky dip often lies at a function with a huge
        norm, which is wild between and beyond the examples. The factor makes such a function earn its norm.
        """
        estimate = self.criterion(family)
        return lambda c: estimate(c) * (1 + c.size / (4 * unit)) ** (2 / self.distinct)


def _is_table(x: Array, sites: float) -> bool:
    """Whether this many points fill a good part of a grid of two or three levels, on which repeats come by chance."""
    levels = 1 + np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0)
    return bool(levels.max() <= 3 and np.log(levels).sum() < np.log(4.5 * sites))


def shares(family: Family) -> Array:
    """Return each output's share of Σ‖y‖²."""
    norms = family.spectrum.scale * (family.spectrum.data.sum(axis=0) > 0)
    squares = np.square(norms / norms.max()) if norms.any() else np.ones(len(norms))
    return np.asarray(squares / squares.sum())


def pooled(criterion: Criterion, family: Family) -> Criterion:
    """Return a criterion in units of each output's ‖y‖², summed over the outputs and given to them all."""
    weights = shares(family)
    return lambda c: (np.where(weights > 0, criterion(c), 0) @ weights)[:, None].repeat(len(weights), axis=1)


def equivalent_lams(solution: Solution) -> Array:
    """Return λ for each output; for a filter with a whole-number parameter, 1/sup g."""
    if not solution.fits[0].family.discrete:
        return np.asarray(solution.parameter, float)
    with np.errstate(divide="ignore", over="ignore"):
        return np.concatenate([np.square(fit.family.spectrum.norm) / gain(fit.chosen)[0] for fit in solution.fits])


@dataclass(frozen=True)
class AtLam(Rule):
    """Stop an iteration where sup g reaches 1/λ, so that one λ means about the same for every filter."""

    lam: float

    def criterion(self, c: Candidates) -> Array:
        return -gain(c) * (self.lam / c.spectrum.norm / c.spectrum.norm)

    def choose(self, family: Family) -> Choice:
        choice = first_crossing(Objective(self.name, self.criterion, family), np.array(-1.0), lambda j, values: "")
        if choice.failures:
            choice.p[list(choice.failures)] = family.grid(1)[-1]
        return Choice(choice.p, [None] * len(choice.p))


@dataclass(frozen=True, eq=False)
class _OnExamples(Rule):
    """A rule that is told how many observations the data stand for. None is the estimators' default rule."""

    needs: ClassVar[frozenset[str]] = frozenset({"leverages"})

    rule: Rule | None
    task: Task = field(repr=False)
    shared: bool = False

    @property
    def name(self) -> str:
        return self._rule.name

    @property
    def _rule(self) -> Rule:
        return self.rule or (GCV() if self.task.copies is None else LeaveOneOut())

    def criterion(self, c: Candidates) -> Array:
        return self._rule.criterion(c)

    def choose(self, family: Family) -> Choice:
        spectrum, expansion = family.spectrum, family.vectors
        if self.rule is None:
            return self._by_default(family)
        if type(self.rule) is LeaveOneOut:
            return minimize(Objective(self.name, Leverages(expansion, self.task.copies), family))
        rule, missing = self.rule, max(self.task.count - spectrum.free - spectrum.trace.sum(), 0)
        spectrum = replace(spectrum, missing=missing)
        if isinstance(rule, Morozov) and rule.sigma:
            rule, spectrum = replace(rule, sigma=None), replace(spectrum, noise=rule.sigma / self.task.count**0.5)
        return rule.choose(bind(family.filter, replace(expansion, spectrum=spectrum)))

    def _by_default(self, family: Family) -> Choice:
        criterion = self.task.guarded(family)
        choice = minimize(
            Objective(self.name, pooled(criterion, family) if self.shared else criterion, family), textbook=False
        )
        if self.shared and len(family.spectrum.s):
            # With one example of each class, leaving it out favours f = 0, which ranks no class above another.
            choice = Choice(choice.p.clip(1 if family.discrete else _FAINTEST), choice.curves)
        if family.discrete and not isinstance(family.filter, IterativeFilter):
            return Choice(choice.p, choice.curves)
        # The minimum is flat, so rounding error moves it. On a fine grid it is the same in any order of summation.
        with np.errstate(divide="ignore"):
            p = 10 ** (np.round(100 * np.log10(choice.p)) / 100)
        return Choice(p.round() if family.discrete else p, choice.curves)


def _computed(matrix: Array, codomain: Euclidean) -> Operator:
    # As a product it is decomposed to absolute accuracy, which is all that computed entries have.
    return Product(MatrixOperator.sharing(matrix, Euclidean(matrix.shape[1]), codomain))

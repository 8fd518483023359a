"""Examples as an inverse problem for `solve`: on the whole RKHS, on the span of some centres, or through their sums."""

import contextlib
import functools
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spectral_ip.filters import Filter, Tikhonov
from spectral_ip.kernels import Kernel
from spectral_ip.learning.fitting.copies import Distinct
from spectral_ip.learning.fitting.design import AtPoints, OnSpan
from spectral_ip.learning.fitting.factored import Factored
from spectral_ip.learning.fitting.model import Fitted, Model
from spectral_ip.learning.fitting.nystrom import Span, Stream
from spectral_ip.learning.fitting.rules import EVEN, Counted, Default, sizes
from spectral_ip.learning.fitting.sample import Sample
from spectral_ip.learning.morozov import gain
from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import MatrixOperator, Operator, SamplingOperator
from spectral_ip.operators.algebra import Product
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.solve import prepare
from spectral_ip.spaces import RKHS, Euclidean

DECOMPOSED_UP_TO = 6000
"""The most examples whose Gram matrix is decomposed unasked."""

_FACTORED_FROM = 1100
"""The order from which Cholesky factors clearly beat the eigenvectors at choosing λ."""
_FEW_OUTPUTS = 4


class Score(NamedTuple):
    """The logarithms of the default criterion and of the estimated test error, averaged over the outputs, and λ."""

    criterion: float
    log_error: float
    lam: float


@dataclass(frozen=True, eq=False)
class Task:
    """A least-squares problem, and the way from its solutions to functions.

    Attributes
    ----------
    design : Design
    y : (n, k) array
        The examples' outputs, or the coordinates of their sums.
    shift : (k,) array
        What was subtracted from the outputs.
    examples : Distinct or Sample
        The examples that the data are, or a sample of those whose sums they are.
    method : str
        The route's name, unless the whole RKHS is used.
    """

    design: AtPoints | OnSpan
    y: Array
    shift: Array
    examples: Distinct | Sample
    method: str = ""

    @classmethod
    def of(cls, basis: Kernel | Span, examples: Distinct, intercept: bool) -> "Task":
        """Return the problem of examples in memory, on a kernel's whole RKHS or on a span."""
        block, kernel = examples.block, basis.kernel if isinstance(basis, Span) else basis
        points, shift = AtPoints.of(kernel, block.x, block.weights, intercept), np.zeros(block.y.shape[1])
        if not isinstance(basis, Span):
            return cls(points, block.y, shift, examples)
        features = basis.features(block.x) * points.roots[:, None]
        return cls(OnSpan(kernel, points.constant, basis, features), block.y, shift, examples, "nystrom")

    @classmethod
    def summed(cls, stream: Stream, intercept: bool) -> "Task":
        """Return the same problem on a span, in coordinates of the small subspace of E^ℓ that matters."""
        (features, constant, y), span = stream.coordinates(), stream.span
        design = OnSpan(span.kernel, constant if intercept else None, span, features)
        method = "nystrom, streamed, {} of {} whitened".format(*stream.summariser.transform.shape)
        return cls(design, y, stream.summariser.shift, stream.sums.sample, method)

    @cached_property
    def problem(self) -> Problem:
        """The problem whose data are `y`."""
        design, Y = self.design, Euclidean(len(self.y), weights=self._roots**2)
        A: Operator
        if isinstance(design, AtPoints):
            A = SamplingOperator(RKHS(design.kernel), design.x, Y)
        else:
            # As a product it is decomposed to absolute accuracy, which is all that computed entries have.
            matrix = design.features / self._roots[:, None]
            A = Product(MatrixOperator.sharing(matrix, Euclidean(matrix.shape[1]), Y))
        return prepare(A, nuisance=None if design.constant is None else design.constant / self._roots, method="svd")

    @cached_property
    def _roots(self) -> Array:
        """The factors that take `y` to the design's coordinates."""
        if isinstance(self.examples, Sample):
            return np.ones(len(self.y))
        return np.asarray(np.sqrt(self.examples.block.weights / self.examples.weight))

    def fit(self, filter: Filter, rule: Rule | None = None, shared: bool = False) -> Fitted:
        """Fit each output; with `shared`, as scores of classes with one parameter. No rule means the default."""
        if type(filter) is Tikhonov and rule is None and self._suits_factors(filter.parameter):
            with contextlib.suppress(np.linalg.LinAlgError):
                if fitted := self._factored(filter.parameter, shared):
                    return fitted
        solution = self._solve(filter, rule, shared)
        model, method = self.model(solution.x, solution.nuisance), self.method or solution.method
        return Fitted(model, _equivalent_lams(solution), solution.parameter, method, solution.dof)

    def model(self, x: Any, terms: Array | None) -> Model:
        """Return the functions of a block of the problem's solutions and their unpenalised terms."""
        if isinstance(self.design, OnSpan):
            coefficients = self.design.span.whitener @ x
        else:
            coefficients = x.coefficients if len(x.centers) else np.zeros((len(self.y), x.shape[1]))
        return self._model(coefficients, np.zeros(coefficients.shape[1]) if terms is None else terms[0])

    def score(self, filter: Filter) -> Score:
        """Return how well the filter does at its parameter, or at the default rule's."""
        given = filter.parameter is not None
        (fit,) = self.problem.fits(self.y, filter if given else filter.at(1.0))
        family, rule = fit.family, Default(self.examples, leave_out=True)
        p = fit.choice.p[:1] if given else family.grid(4)
        with np.errstate(all="ignore"):
            candidates = family.at(p[:, None])
            errors = rule.error(family)(candidates)
            values = rule.steady(errors, candidates)
        best = values.argmin(axis=0)
        # Differences at rounding level must not decide, or the units of the data would.
        criterion, error = (np.log(a[best, range(len(best))] + 1e-13).mean().round(6) for a in (values, errors))
        return Score(criterion, error, float(np.median(family.parameters(p[best]))))

    def _model(self, coefficients: Array, intercept: Array) -> Model:
        centers = self.design.x if isinstance(self.design, AtPoints) else self.design.span.centers
        return Model(self.design.kernel, centers, coefficients, intercept + self.shift)

    @property
    def _has_leverages(self) -> bool:
        affordable = isinstance(self.design, OnSpan) or len(self.y) <= DECOMPOSED_UP_TO
        return isinstance(self.examples, Distinct) and affordable

    @property
    def _needs_leverages(self) -> bool:
        return self._has_leverages and self.examples.observations.evenness < EVEN

    def _suits_factors(self, lam: float | None) -> bool:
        """Whether Cholesky factors give the fit faster than the singular system does."""
        if isinstance(self.design, AtPoints) and not self.design.kernel.proven and len(self.y) > DECOMPOSED_UP_TO:
            # The singular system finds a low rank in a user's kernel too, and checks it.
            return False
        if lam is not None and isinstance(self.design, AtPoints):
            return bool(lam < np.inf)
        columns = len(self.y) if isinstance(self.design, AtPoints) else self.design.features.shape[1]
        is_large = columns >= _FACTORED_FROM and len(self.y) <= 1.5 * columns
        return is_large and (not self._needs_leverages if lam is None else lam < np.inf)

    def _factored(self, lam: float | None, shared: bool) -> Fitted | None:
        design, (size, outputs) = self.design, self.y.shape
        level = self.y[0] * (design.constant is not None and isinstance(self.examples, Distinct))
        seen = self.examples.observations if lam is None else None
        solver = Factored((self.y - level) * self._roots[:, None], design.constant, lam, seen, shared)
        factor = design.low_rank() if isinstance(design, AtPoints) and design.kernel.proven else None
        dof: Any
        if factor is not None:
            (dual, dof), method = solver.low_rank(factor), "kernel gram, low rank"
        # Each distinct λ takes a factor, and each output widens the Lanczos block.
        elif lam or size > DECOMPOSED_UP_TO or outputs <= (size / 50 if shared else _FEW_OUTPUTS):
            checked = lam is None and self._has_leverages
            dual, method = solver.full_rank(design.gram(), checked), self.method or "kernel gram, cholesky"
            dof = functools.partial(design.dof, dual.lams)
        else:
            return None
        return Fitted(self._model(design.adjoint(dual.a), dual.b + level), dual.lams, dual.lams, method, dof)

    def _solve(self, filter: Filter, rule: Rule | None, shared: bool) -> Solution:
        if filter.parameter is not None:
            return self.problem.solve(self.y, filter)
        if rule is None:
            checked = self._has_leverages and type(filter) is Tikhonov
            told: Rule = Default(self.examples, shared, self._needs_leverages, checked)
        else:
            told = Counted(rule, self.examples)
        solution = self.problem.solve(self.y, filter, told)
        positions = np.concatenate([fit.choice.p for fit in solution.fits])
        if not shared or (positions == positions[0]).all():
            return solution
        # Rare or absent classes may be the majority in number, so each counts by its share of ‖y‖².
        norms = np.concatenate([sizes(fit.family) for fit in solution.fits])
        median = np.quantile(positions, 0.5, weights=np.square(norms / norms.max()), method="inverted_cdf")
        return self.problem.solve(self.y, solution.fits[0].family.filter_at(median))


def _equivalent_lams(solution: Solution) -> Array:
    """Return λ for each output; for a filter with a whole-number parameter, 1/sup g."""
    if not solution.fits[0].family.discrete:
        return np.asarray(solution.parameter, float)
    with np.errstate(divide="ignore", over="ignore"):
        return np.concatenate([np.square(fit.family.spectrum.norm) / gain(fit.chosen)[0] for fit in solution.fits])

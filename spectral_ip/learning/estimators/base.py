"""What the regressor and the classifier share: checking the data, choosing the route, and predicting."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from spectral_ip.filters import Filter
from spectral_ip.kernels import Kernel, Linear, Precomputed
from spectral_ip.kernels.radial import Radial
from spectral_ip.learning.estimators.parameters import Parameters, as_kernel
from spectral_ip.learning.examples import Examples, distinct_rows
from spectral_ip.learning.nystrom import Span, Stream, Summariser
from spectral_ip.learning.selection import EXACT_UP_TO, draw_centers, linear_basis, with_bandwidth
from spectral_ip.learning.task import Model, Task, equivalent_lams
from spectral_ip.linalg.arrays import Array, as_count, as_points
from spectral_ip.linalg.containers import computed, is_deferred, require_bare, unwrapped
from spectral_ip.linalg.memory import require_memory
from spectral_ip.spaces import RKHS

_PILOT_PER_CENTER = 4


class SpectralEstimator(Parameters):
    """Fits targets by `solve`. A subclass turns y into `Examples`, and function values into predictions."""

    _regression: ClassVar[bool]
    _model: Model
    _had_intercept: bool
    _memory: Examples | Stream | None
    """What `partial_fit` adds to: the examples themselves while they are few, and then their sums."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.target_tags.multi_output = self._regression
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            # scikit-learn hides `partial_fit` behind a descriptor, out of the reach of `allow_underflow`.
            with np.errstate(under="ignore"):
                yield
        except BaseException:
            self.__dict__ = before
            raise

    def _examples(self, X: Any, y: Any, weights: Any, reset: bool) -> Examples:
        if any(map(is_lazy, (X, y, weights))) and y is not None:
            from spectral_ip.learning.cluster import ClusterExamples

            examples = ClusterExamples.of(X, y, weights)
            self._check_columns(X, examples.x.shape[1], reset)
            return examples
        X, y = validate_data(self, in_memory(X, "X"), in_memory(y, "y"), reset=reset, multi_output=self._regression)
        if weights is not None:
            weights = unwrapped(weights, "sample_weight")
            weights = weights if weights.ndim else np.broadcast_to(weights, len(X))
            if weights.shape != (len(X),):
                raise ValueError(f"X has {len(X)} rows, but sample_weight has shape {weights.shape}")
        return Examples(X, y, weights)

    def _check_columns(self, X: Any, width: int, reset: bool) -> None:
        """Check the number of features, and their names if X is a frame, without gathering anything."""
        # A Dask frame keeps an empty pandas frame with its columns.
        stand_in = getattr(X, "_meta", X) if hasattr(X, "columns") else np.zeros((1, width))
        validate_data(self, stand_in, reset=reset, skip_check_array=True)

    def _task(self, examples: Examples) -> tuple[Task, Examples | Stream | None]:
        """Return the problem by the route that suits it, and what to keep of the examples."""
        (filter, rule), rng = self._method(), np.random.default_rng(self.seed)
        count, intercept = self._center_count(len(examples)), bool(self.fit_intercept)
        rows = None if self.block_size is None else as_count(self.block_size, "block_size", least=1)
        kernel: Kernel
        if self._precomputed:
            examples = examples.gathered()
            kernel = Precomputed(examples.x)
            first, place = distinct_rows(np.hstack([kernel.gram, kernel.gram.T]))
            examples = replace(examples, x=first[place, None])
        else:
            kernel = as_kernel(self.kernel)
        if count is not None:
            count = min(count, len(examples)) if isinstance(self.centers, str) else count
            require_memory(20 * count**2, f"a fit on {count:,} centres", "lower n_centers")
        basis = self._basis(kernel, examples, count, filter, rng)
        if count is None or len(examples) <= _PILOT_PER_CENTER * count or (rule and rule.needs - {"factors"}):
            if count is not None and len(examples) > max(_PILOT_PER_CENTER * count, EXACT_UP_TO):
                what = f"a rule that reads the features of all {len(examples):,} examples"
                if is_lazy(examples.x):
                    raise ValueError(f"{what} would gather the Dask array; use the default rule, or gcv")
                require_memory(6 * len(examples) * count, what, "use the default rule, or gcv")
            require_memory(2 * examples.x.size, f"holding {len(examples):,} examples", "use n_centers, with gcv")
            examples = examples.joined(examples.gathered(slice(0)))
            return Task.direct(basis, examples.read(), intercept), None if self._precomputed else examples
        assert isinstance(basis, Span)
        summariser = Summariser.of(basis, examples.sample(_PILOT_PER_CENTER * count, rng), intercept, rows)
        stream = Stream(basis, summariser, examples.total(summariser))
        return Task.summed(stream, intercept), None if self._precomputed else stream

    def _basis(
        self, kernel: Kernel, examples: Examples, count: int | None, filter: Filter, rng: np.random.Generator
    ) -> Kernel | Span:
        """Return the kernel, with its bandwidth chosen, or its span on the centres."""
        given, intercept = self._given_centers(examples), bool(self.fit_intercept)
        if isinstance(kernel, Radial) and not isinstance(self.kernel, Kernel):
            kernel = with_bandwidth(kernel, examples, filter, intercept, count if given is None else given, rng)
        if given is not None:
            return Span.of(kernel, given)
        if type(kernel) is Linear:
            basis = linear_basis(kernel, examples.sample(100, rng), intercept, count or len(examples))
            if isinstance(basis, Span):
                return basis
            kernel = basis
        return kernel if count is None else Span.of(kernel, draw_centers(kernel, examples, count, self.centers, rng))

    def _given_centers(self, examples: Examples) -> Array | None:
        if isinstance(self.centers, str):
            return None
        centers = as_points(self.centers, "centers")
        if centers.shape[1] != examples.x.shape[1] or len(centers) == 0:
            raise ValueError(f"centers has shape {centers.shape}, but points have {examples.x.shape[1]} coordinates")
        return centers

    def _learn(self, examples: Examples, add: bool) -> None:
        if not add:
            self._flat = len(examples.classes) == 2 if examples.classes is not None else examples.y.ndim == 1
        elif self._regression and np.prod(examples.y.shape[1:]) != len(self._model.intercept):
            raise ValueError(f"y has shape {examples.y.shape}, but earlier it had {len(self._model.intercept)} columns")
        memory = self._memory if add else None
        if isinstance(memory, Stream):
            rule = self._method()[1]
            if (rule and rule.needs - {"factors"}) or bool(self.fit_intercept) != self._had_intercept:
                raise ValueError(
                    "only sums of the earlier examples remain; call fit to change to this rule or intercept"
                )
            self._memory = memory.added(examples)
            task = Task.summed(self._memory, self._had_intercept)
        else:
            task, self._memory = self._task(examples if memory is None else memory.joined(examples))
        solution = task.solve(*self._method(), shared=not self._regression)
        self._model, self._had_intercept = task.model(solution.x, solution.nuisance), bool(self.fit_intercept)
        one = 0 if self._flat or not self._regression else slice(None)
        self.lam_, self.parameter_ = equivalent_lams(solution)[one], solution.parameter[one]
        self.dof_ = solution.dof[one]
        outputs = 0 if self._flat else slice(None)
        self.dual_coef_, self.intercept_ = self._model.coefficients[:, outputs], self._model.intercept[outputs]
        self.kernel_, self.centers_ = self._model.kernel or "precomputed", task.centers
        self.n_centers_ = len(task.centers)
        self.method_ = (
            solution.method if isinstance(solution.problem.operator.domain, RKHS) else _route(self._memory, task)
        )

    def _values(self, X: Any, finish: Any, columns: tuple[int, ...], dtype: Any = float) -> Any:
        """Return `finish` of the fitted functions at X; for a Dask array, lazily."""
        if is_lazy(X):
            from spectral_ip.learning import cluster

            X = cluster.by_rows(X)
            self._check_columns(X, X.shape[1], reset=False)
            return cluster.mapped(functools.partial(_finished, self._model, finish), X, columns, dtype)
        return finish(self._model(validate_data(self, in_memory(X, "X"), reset=False), progress=True))

    def _function(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._values(X, _first if self._flat else np.asarray, self.dual_coef_.shape[1:])


def can_add(estimator: SpectralEstimator) -> bool:
    """Whether `partial_fit` applies: a precomputed matrix cannot grow."""
    return not estimator._precomputed


def is_lazy(array: Any) -> bool:
    """Whether this is a Dask array."""
    return is_deferred(array) and hasattr(array, "chunks")


def in_memory(value: Any, name: str) -> Any:
    """Return the value for scikit-learn to check. It reads a frame's names, and refuses None and sparse matrices."""
    if hasattr(value := computed(value), "columns"):
        require_bare(value, name)
        return value
    return value if value is None or sparse.issparse(value) else unwrapped(value, name)


def _finished(model: Model, finish: Any, x: Array) -> Any:
    return finish(model(x))


def _first(values: Array) -> Array:
    return values[:, 0]


def _route(memory: Examples | Stream | None, task: Task) -> str:
    if task.copies is not None or not isinstance(memory, Stream):
        return "nystrom"
    return "nystrom, streamed, {} of {} whitened".format(*memory.summariser.transform.shape)

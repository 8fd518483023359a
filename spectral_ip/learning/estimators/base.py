"""What the regressor and the classifier share: checking the data, keeping the fit, and predicting."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from spectral_ip.learning.estimators.parameters import Parameters
from spectral_ip.learning.fitting.examples import Examples
from spectral_ip.learning.fitting.learner import Learnt
from spectral_ip.learning.fitting.model import Model
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.containers import computed, is_deferred, require_bare, unwrapped


class SpectralEstimator(Parameters):
    """Fits targets by `solve`. A subclass turns y into `Examples`, and function values into predictions."""

    _regression: ClassVar[bool]
    _learnt: Learnt

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.target_tags.multi_output = self._regression
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learnt")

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
            from spectral_ip.learning.fitting.cluster import ClusterExamples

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

    def _learn(self, examples: Examples, add: bool = False, growing: bool = False) -> None:
        learner = self._learner(shared=not self._regression)
        if not add:
            self._flat = len(examples.classes) == 2 if examples.classes is not None else examples.y.ndim == 1
        elif self._regression and np.prod(examples.y.shape[1:]) != len(self._model.intercept):
            raise ValueError(f"y has shape {examples.y.shape}, but earlier it had {len(self._model.intercept)} columns")
        self._learnt = learner.added(self._learnt, examples) if add else learner.fit(examples, growing)
        fitted, model, outputs = self._learnt.fitted, self._model, 0 if self._flat else slice(None)
        self.lam_, self.parameter_ = self._of_outputs(fitted.lams), self._of_outputs(fitted.parameters)
        self.dual_coef_, self.intercept_ = model.coefficients[:, outputs], model.intercept[outputs]
        self.kernel_ = "precomputed" if self._precomputed else model.kernel
        self.centers_, self.n_centers_, self.method_ = model.centers, len(model.centers), fitted.method

    @property
    def dof_(self) -> Any:
        """The degrees of freedom. They may cost as much as the fit, so they are worked out when first read."""
        check_is_fitted(self)
        return self._of_outputs(self._learnt.fitted.dof)

    @property
    def _model(self) -> Model:
        return self._learnt.fitted.model

    def _of_outputs(self, figures: Array) -> Any:
        return figures[0] if self._flat or not self._regression else figures

    def _mapped(self, X: Any, function: Any, finish: Any, columns: tuple[int, ...], dtype: Any = float) -> Any:
        """Return `finish` of a function of the rows of X; for a Dask array, lazily."""
        if is_lazy(X):
            from spectral_ip.learning.fitting import cluster

            X = cluster.by_rows(X)
            self._check_columns(X, X.shape[1], reset=False)
            return cluster.mapped(functools.partial(_finished, function, finish), X, columns, dtype)
        return finish(function(validate_data(self, in_memory(X, "X"), reset=False), progress=True))

    def _by_output(self, X: Any, function: Any) -> Any:
        return self._mapped(X, function, _first if self._flat else np.asarray, self.dual_coef_.shape[1:])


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


def _finished(function: Any, finish: Any, x: Array) -> Any:
    return finish(function(x))


def _first(values: Array) -> Array:
    return values[:, 0]

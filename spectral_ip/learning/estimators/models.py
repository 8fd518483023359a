"""The regressor and the classifier."""

import copy
import functools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from spectral_ip.filters import as_filter
from spectral_ip.learning.estimators.base import SpectralEstimator, can_add, in_memory, is_lazy
from spectral_ip.learning.examples import Examples
from spectral_ip.learning.task import Model
from spectral_ip.linalg.arrays import Array, as_points
from spectral_ip.linalg.threads import row_blocks


@dataclass(frozen=True, eq=False, repr=False)
class RegressionPath:
    """Fits over the parameter, with their degrees of freedom and estimated mean squared prediction errors."""

    parameters: Array
    dof: Array
    errors: Array
    _model: Model
    _names: Any = None

    def predict(self, X: Any) -> Array:
        """Return the predictions, with one column for each parameter."""
        names = getattr(X, "column_names", getattr(X, "columns", self._names))
        if self._names is not None and list(names) != list(self._names):
            raise ValueError(f"X has the columns {list(names)}, but the fit had {list(self._names)}")
        points, model = as_points(X, "X"), self._model
        if model.kernel is not None and points.shape[1] != model.centers.shape[1]:
            raise ValueError(f"X has {points.shape[1]} features, but the fit had {model.centers.shape[1]}")
        return model(points)

    def __repr__(self) -> str:
        return f"RegressionPath({len(self.parameters)} fits, the best at {self.parameters[self.errors.argmin()]:.4g})"


class SpectralRegressor(RegressorMixin, SpectralEstimator):  # type: ignore[misc]
    """Kernel regression by any spectral filter. Tikhonov's minimises Σ wᵢ(f(xᵢ) + b − yᵢ)²/Σ wᵢ + λ‖f‖².

    Parameters
    ----------
    kernel : Kernel, str or callable
        One of `sip.kernels`, used as it is; "gaussian", "laplace" or "matern", whose bandwidth is then chosen from the
        data; "linear", "polynomial" or "precomputed"; or a function that returns the matrix K(X, Z).
    filter : Filter or str
    lam : float, optional
        λ; `KernelRidge`'s `alpha` is ℓλ. An iteration is stopped where sup g reaches 1/λ.
    rule : Rule or str, optional
        Chooses λ if it is not given. The default is leave-one-out, which is exact for Tikhonov and approximate for
        other filters, or GCV on streamed data; both with a slight preference for functions of small norm.
    n_centers : int or "all", optional
        Restricts f to the span of this many centres. By default all examples are centres, up to 6,000 of them.
    fit_intercept : bool
        Whether to fit the unpenalised b.
    centers : "uniform", "cholesky" or array
        How the centres are drawn, or the points themselves.
    block_size : int, optional
        The number of examples that a thread reads at a time.
    seed : int
        For the centres, and for the examples on which the bandwidth is chosen.

    Attributes
    ----------
    lam_, parameter_, dof_
        λ, the filter's own parameter and the degrees of freedom, for each output.
    kernel_, centers_, n_centers_, dual_coef_, intercept_
        The prediction is `kernel_(X, centers_) @ dual_coef_ + intercept_`.
    method_ : str
        The route taken.
    """

    _regression = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to arrays, memory maps or Dask arrays. A weight of 2 is the same as giving the example twice."""
        with self._all_or_nothing():
            self._learn(self._examples(X, y, sample_weight, reset=True), add=False)
        return self

    @available_if(can_add)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add examples and solve again. Once there are enough to be streamed, the kernel and the centres are fixed."""
        add = self.__sklearn_is_fitted__()
        with self._all_or_nothing():
            self._learn(self._examples(X, y, sample_weight, reset=not add), add)
        return self

    def predict(self, X: Any) -> Any:
        """Return f(X) + b; for a Dask array, as a lazy Dask array."""
        return self._function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the coefficient of determination."""
        return float(super().score(X, in_memory(y, "y"), in_memory(sample_weight, "sample_weight")))

    def path(self, X: Any, y: Any, parameters: Any = None, sample_weight: Any = None) -> RegressionPath:
        """Return the fits of one output at these parameters, or across the whole spectrum, from one decomposition."""
        scratch = copy.copy(self).set_params(lam=None)
        task, _ = scratch._task(scratch._examples(X, y, sample_weight, reset=True))
        path = task.problem.path(task.data, as_filter(self.filter), parameters)
        family = path.candidates.family
        errors = task.criterion(family)(path.candidates)[:, 0] * family.spectrum.scale**2
        model = task.model(*path.candidates.solutions())
        return RegressionPath(path.parameters, path.dof, errors, model, getattr(scratch, "feature_names_in_", None))


class SpectralClassifier(ClassifierMixin, SpectralEstimator):  # type: ignore[misc]
    """Classification by regression on targets ±1, each class against the rest, from one decomposition.

    It has the parameters and attributes of `SpectralRegressor`, and `classes_`. The classes share one λ. The default
    rule minimises their summed error; a named rule gives the median of its choices, each class counting by its size.
    """

    _regression = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to arrays, memory maps or Dask arrays. A weight of 2 is the same as giving the example twice."""
        with self._all_or_nothing():
            examples = self._examples(X, y, sample_weight, reset=True)
            self._learn(self._labelled(examples, _labels(examples.y)), add=False)
        return self

    @available_if(can_add)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add examples and solve again. On the first call, `classes` lists the labels if y does not hold them all."""
        add = self.__sklearn_is_fitted__()
        with self._all_or_nothing():
            examples = self._examples(X, y, sample_weight, reset=not add)
            known = self.classes_ if add else _labels(examples.y) if classes is None else np.unique(classes)
            if classes is not None and not np.array_equal(np.unique(classes), known):
                raise ValueError(f"classes is {classes}, but earlier it was {known}")
            self._learn(self._labelled(examples, known), add)
        return self

    def decision_function(self, X: Any) -> Any:
        """Return a score for each class; with two classes, one score that is positive for the second."""
        return self._function(X)

    def predict(self, X: Any) -> Any:
        """Return the class with the highest score."""
        check_is_fitted(self)
        return self._values(X, functools.partial(_winners, self.classes_), (), self.classes_.dtype)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy."""
        return float(super().score(X, in_memory(y, "y"), in_memory(sample_weight, "sample_weight")))

    def _labelled(self, examples: Examples, classes: Array) -> Examples:
        if examples.y.ndim != 1:
            raise ValueError(f"y must hold one label for each example, but has shape {examples.y.shape}")
        if len(classes) < 2:
            raise ValueError("a classifier needs at least two classes, but y holds only one class")
        self.classes_: Array = classes
        return replace(examples, classes=classes)


def _labels(y: Any) -> Array:
    if is_lazy(y):
        from spectral_ip.learning.cluster import labels

        classes = labels(y)
        check_classification_targets(np.repeat(classes, 3))
        return classes
    found = []
    for rows in row_blocks(len(y), 2**20):
        check_classification_targets(y[rows])
        found.append(np.unique(y[rows]))
    return np.unique(np.concatenate(found))


def _winners(classes: Array, scores: Array) -> Array:
    return np.asarray(classes[(scores[:, 0] > 0).astype(int) if len(classes) == 2 else scores.argmax(axis=1)])

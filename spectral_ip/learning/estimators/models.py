"""The regressor and the classifier."""

import copy
import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from spectral_ip.filters import as_filter
from spectral_ip.kernels import Precomputed
from spectral_ip.learning.estimators.base import SpectralEstimator, can_add, in_memory, is_lazy
from spectral_ip.learning.fitting.examples import Examples
from spectral_ip.learning.fitting.model import Model
from spectral_ip.learning.fitting.rules import Default
from spectral_ip.linalg.arrays import Array, as_points, as_positive
from spectral_ip.linalg.threads import row_blocks


@dataclass(frozen=True, eq=False, repr=False)
class RegressionPath:
    """Fits over the parameter, with their degrees of freedom and estimated mean squared prediction errors.

    Attributes
    ----------
    parameters, dof, errors : arrays
        One entry for each fit. The errors are by leave-one-out, or by GCV where the examples were streamed.
    """

    parameters: Array
    dof: Array
    errors: Array
    _model: Model
    _names: Any = None

    def predict(self, X: Any) -> Array:
        """Return the predictions, with one column for each parameter.

        Parameters
        ----------
        X : array of shape (n, d)

        Returns
        -------
        array of shape (n, parameters)
        """
        names = getattr(X, "column_names", getattr(X, "columns", self._names))
        if self._names is not None and list(names) != list(self._names):
            raise ValueError(f"X has the columns {list(names)}, but the fit had {list(self._names)}")
        points, model = as_points(X, "X"), self._model
        if not isinstance(model.kernel, Precomputed) and points.shape[1] != model.centers.shape[1]:
            raise ValueError(f"X has {points.shape[1]} features, but the fit had {model.centers.shape[1]}")
        return model(points)

    def __repr__(self) -> str:
        return f"RegressionPath({len(self.parameters)} fits, the best at {self.parameters[self.errors.argmin()]:.4g})"


class SpectralRegressor(RegressorMixin, SpectralEstimator):  # type: ignore[misc]
    """Kernel regression by any spectral filter. Tikhonov's minimises Σ wᵢ(f(xᵢ) + b − yᵢ)²/Σ wᵢ + λ‖f‖².

    Parameters
    ----------
    kernel : Kernel, str or callable
        One of `sip.kernels`, used as it is; "gaussian", "laplace" or "matern", whose length scales are then chosen
        from the data, one for each column; "linear", "polynomial" or "precomputed"; or a function that returns the
        matrix K(X, Z).
    filter : Filter or str
        Any spectral filter; by default Tikhonov's.
    lam : float, optional
        λ; `KernelRidge`'s `alpha` is ℓλ. An iteration is stopped where sup g reaches 1/λ.
    rule : Rule or str, optional
        Chooses λ if it is not given. The default minimises the geometric mean of a cross-validated error and the
        marginal likelihood's criterion, with repeated examples counted once.
    n_centers : int or "all", optional
        Restricts f to the span of this many centres. By default all examples are centres up to 6,000 of them, and
        beyond that the number follows the effective dimension.
    fit_intercept : bool
        Whether to fit the unpenalised b.
    centers : "auto", "uniform", "leverage", "cholesky" or array
        How the centres are drawn, or the points themselves. "auto" draws by leverage, unless `n_centers` is given
        for a direct solve; then uniformly.
    block_size : int, optional
        The number of examples that a thread reads at a time.
    seed : int
        For the centres, and for the examples on which the bandwidth is chosen.
    solver : "auto", "direct" or "falkon"
        How a fit on centres is solved. "auto" takes Falkon's iteration above 3,000 centres, where it applies.

    Attributes
    ----------
    lam_, parameter_, dof_
        λ, the filter's own parameter and the degrees of freedom, for each output.
    kernel_, centers_, n_centers_, dual_coef_, intercept_
        The prediction is `kernel_(X, centers_) @ dual_coef_ + intercept_`.
    method_ : str
        The route taken.

    References
    ----------
    Rudi, Carratino and Rosasco, *FALKON: An Optimal Large Scale Kernel Method* (2017), for the iteration.

    Examples
    --------
    >>> x = np.linspace(0, 6, 60)[:, None]
    >>> model = sip.learning.SpectralRegressor().fit(x, np.sin(x[:, 0]))
    >>> model.predict([[np.pi / 6]]).round(3)
    array([0.5])
    """

    _regression = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to arrays, memory maps or Dask arrays. Only the ratios of the weights matter.

        Parameters
        ----------
        X : array of shape (ℓ, d)
            With a precomputed kernel, the Gram matrix.
        y : array of shape (ℓ,) or (ℓ, outputs)
        sample_weight : array of shape (ℓ,), optional
            Not negative. An example of weight 0 is left out.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the data are not finite, the parameters conflict, or the kernel is not positive definite. An earlier
            fit is kept.
        """
        with self._all_or_nothing():
            self._learn(self._examples(X, y, sample_weight, reset=True))
        return self

    @available_if(can_add)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add examples and solve again. Centres are added as batches leave the ground that they cover.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If what is kept of the earlier examples cannot be carried over to such centres. The model stays as it was.
        """
        add = self.__sklearn_is_fitted__()
        with self._all_or_nothing():
            self._learn(self._examples(X, y, sample_weight, reset=not add), add, growing=True)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return f(X) + b; for a Dask array, as a lazy Dask array.

        Parameters
        ----------
        X : array of shape (n, d)
        return_std : bool
            Also return the standard deviation of a new observation about the prediction, noise included. It is
            √(a·(ℓλ + v(x))), with v the Gaussian process's posterior variance and a set by the leave-one-out errors.

        Returns
        -------
        array, or a pair of arrays, of shape (n,) or (n, outputs)

        Raises
        ------
        ValueError
            If `return_std` is asked of a precomputed kernel, which does not give K(x, x) at new points, or of a
            fit to one example.
        """
        check_is_fitted(self)
        if not return_std:
            return self._by_output(X, self._model)
        if isinstance(self._model.kernel, Precomputed):
            raise ValueError("return_std needs K(x, x) at the new points, so give the kernel and not its matrix")
        return self._by_output(X, self._model), self._by_output(X, self._learnt.errors.spread)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the coefficient of determination.

        Parameters
        ----------
        X, y, sample_weight
            Test examples, in the form that `fit` takes.

        Returns
        -------
        float
        """
        return float(super().score(X, in_memory(y, "y"), in_memory(sample_weight, "sample_weight")))

    def path(self, X: Any, y: Any, parameters: Any = None, sample_weight: Any = None) -> RegressionPath:
        """Return the fits of one output at these parameters, or across the whole spectrum, from one decomposition.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. The estimator itself is not changed.
        parameters : array, optional
            Values of the filter's parameter.

        Returns
        -------
        RegressionPath
        """
        scratch = copy.copy(self).set_params(lam=None)
        task = scratch._learner(shared=False).task(scratch._examples(X, y, sample_weight, reset=True))
        path = task.problem.path(task.y, as_filter(self.filter), parameters)
        family = path.candidates.family
        errors = Default(task.examples, leave_out=True).error(family)(path.candidates)[:, 0] * family.spectrum.scale**2
        model = task.model(*path.candidates.solutions())
        return RegressionPath(path.parameters, path.dof, errors, model, getattr(scratch, "feature_names_in_", None))


class SpectralClassifier(ClassifierMixin, SpectralEstimator):  # type: ignore[misc]
    """Classification by regression on targets ±1, each class against the rest, from one decomposition.

    It has the parameters and attributes of `SpectralRegressor`, and `classes_`. A kernel given by name gets one
    bandwidth for the standardised columns. The classes share one λ: the default rule minimises their summed criterion,
    and a named rule gives the median of its choices, each class counting by its size.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's examples. "balanced" gives all classes the same total weight.

    Examples
    --------
    >>> x = [[0, 100], [1, 300], [2, 200], [7, 200], [8, 100], [9, 300]]
    >>> model = sip.learning.SpectralClassifier().fit(x, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[8, 250]]).tolist()
    ['high']
    """

    _regression = False

    def __init__(
        self,
        kernel: Any = "gaussian",
        filter: Any = "tikhonov",
        lam: float | None = None,
        rule: Any = None,
        n_centers: int | str | None = None,
        fit_intercept: bool = True,
        centers: Any = "auto",
        block_size: int | None = None,
        seed: int = 0,
        solver: str = "auto",
        class_weight: Any = None,
    ) -> None:
        super().__init__(kernel, filter, lam, rule, n_centers, fit_intercept, centers, block_size, seed, solver)
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to arrays, memory maps or Dask arrays. Only the ratios of the weights matter.

        Parameters
        ----------
        X : array of shape (ℓ, d)
            With a precomputed kernel, the Gram matrix.
        y : array of shape (ℓ,)
            Labels of any type.
        sample_weight : array of shape (ℓ,), optional
            Not negative. An example of weight 0 is left out.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the data are not finite, the parameters conflict, or the kernel is not positive definite. An earlier
            fit is kept.
        """
        with self._all_or_nothing():
            examples = self._examples(X, y, sample_weight, reset=True)
            self._learn(self._labelled(examples, _labels(examples.y)))
        return self

    @available_if(can_add)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add examples and solve again. On the first call, `classes` lists the labels if y does not hold them all.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array, optional

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a label is new, if `class_weight` is "balanced", or as for `SpectralRegressor.partial_fit`.
        """
        add = self.__sklearn_is_fitted__()
        with self._all_or_nothing():
            examples = self._examples(X, y, sample_weight, reset=not add)
            if isinstance(self.class_weight, str) and self.class_weight == "balanced":
                raise ValueError('class_weight="balanced" needs all the labels at once; give partial_fit a dict')
            known = self.classes_ if add else _labels(examples.y) if classes is None else np.unique(classes)
            if classes is not None and not np.array_equal(np.unique(classes), known):
                raise ValueError(f"classes is {classes}, but earlier it was {known}")
            self._learn(self._labelled(examples, known), add, growing=True)
        return self

    def decision_function(self, X: Any) -> Any:
        """Return a score for each class; with two classes, one score that is positive for the second.

        Parameters
        ----------
        X : array of shape (n, d)

        Returns
        -------
        array of shape (n, classes), or (n,) for two classes
        """
        check_is_fitted(self)
        return self._by_output(X, self._model)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's probability, pₖ ∝ softplus((fₖ + 1)/2τ)^γ·exp(βfₖ) for the scores f.

        τ, γ and β maximise the likelihood of the labels under the leave-one-out scores. With weights, the probabilities
        are those of the weighted population.

        Parameters
        ----------
        X : array of shape (n, d)

        Returns
        -------
        array of shape (n, classes), in the order of `classes_`; lazy for a Dask array
        """
        check_is_fitted(self)
        return self._mapped(X, self._model, self._learnt.errors.link, self.classes_.shape)

    def predict(self, X: Any) -> Any:
        """Return the class with the highest score.

        Parameters
        ----------
        X : array of shape (n, d)

        Returns
        -------
        array of shape (n,)
        """
        check_is_fitted(self)
        return self._mapped(X, self._model, functools.partial(_winners, self.classes_), (), self.classes_.dtype)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X, y, sample_weight
            Test examples, in the form that `fit` takes.

        Returns
        -------
        float
        """
        return float(super().score(X, in_memory(y, "y"), in_memory(sample_weight, "sample_weight")))

    def _labelled(self, examples: Examples, classes: Array) -> Examples:
        if examples.y.ndim != 1:
            raise ValueError(f"y must hold one label for each example, but has shape {examples.y.shape}")
        if len(classes) < 2:
            raise ValueError("a classifier needs at least two classes, but y holds only one class")
        self.classes_: Array = classes
        examples = replace(examples, classes=classes)
        return examples if self.class_weight is None else replace(examples, class_weights=self._factors(examples))

    def _factors(self, examples: Examples) -> Array:
        """Return the factor on the weights of each class."""
        given, labels = self.class_weight, self.classes_.tolist()
        if isinstance(given, str) and given == "balanced":
            totals = examples.class_totals()
            return np.asarray(totals.mean() / np.where(totals > 0, totals, np.inf))
        if not isinstance(given, Mapping):
            raise ValueError(f'class_weight must be "balanced" or a dict from labels to weights, not {given!r}')
        # A fold may lack a class, but a label that is unknown while another is not listed is likely a slip.
        if (unknown := set(given) - set(labels)) and not set(labels) <= set(given):
            raise ValueError(f"class_weight has the label {unknown.pop()!r}, which is not among {self.classes_}")
        return np.array([as_positive(given.get(label, 1), "a class weight", zero=True) for label in labels])


def _labels(y: Any) -> Array:
    if is_lazy(y):
        from spectral_ip.learning.fitting.cluster import labels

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

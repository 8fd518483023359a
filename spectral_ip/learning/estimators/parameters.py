"""The estimators' parameters: their meaning, and how a search reaches inside frozen kernels, filters and rules."""

import dataclasses
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from spectral_ip import kernels
from spectral_ip.filters import TSVD, Filter, as_filter
from spectral_ip.learning.fitting.learner import Learner
from spectral_ip.learning.fitting.rules import AtLam
from spectral_ip.learning.morozov import Morozov
from spectral_ip.linalg.arrays import Array, as_count, as_points, as_positive
from spectral_ip.regularization.rules import Rule, as_rule

_KERNELS: dict[str, kernels.Kernel] = {
    "gaussian": kernels.Gaussian(),
    "rbf": kernels.Gaussian(),
    "laplace": kernels.Laplace(),
    "matern": kernels.Matern(),
    "linear": kernels.Linear(),
    "polynomial": kernels.Polynomial(),
}
_DRAWS = ("auto", "uniform", "leverage", "cholesky")
_SOLVERS = ("auto", "direct", "falkon")


def as_kernel(kernel: Any) -> kernels.Kernel:
    """Return the kernel that a name, a function of two matrices or an instance stands for."""
    if isinstance(kernel, kernels.Kernel):
        return kernel
    if kernel is None or isinstance(kernel, str):
        if kernel is not None and kernel not in _KERNELS:
            raise ValueError(f"unknown kernel {kernel!r}; choose from {', '.join(_KERNELS)}, precomputed")
        return _KERNELS[kernel or "gaussian"]
    if isinstance(kernel, type):
        raise TypeError(f"kernel must be an instance, such as {kernel.__name__}(), or a name")
    return kernels.Custom(kernel, pairwise=True)


def _as_rule(rule: Any) -> Rule:
    return Morozov() if rule == "morozov" else as_rule(rule)


_OBJECTS = {"kernel": as_kernel, "filter": as_filter, "rule": _as_rule}


class Parameters(BaseEstimator):  # type: ignore[misc]
    """The constructor that both estimators share; `SpectralRegressor` describes it."""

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
    ) -> None:
        self.kernel = kernel
        self.filter = filter
        self.lam = lam
        self.rule = rule
        self.n_centers = n_centers
        self.fit_intercept = fit_intercept
        self.centers = centers
        self.block_size = block_size
        self.seed = seed
        self.solver = solver

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; with `deep`, also those such as `kernel__sigma`."""
        found: dict[str, Any] = super().get_params(deep=False)
        for name in _OBJECTS if deep else ():
            found |= _nested(name, found[name])
        return found

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested one, such as `kernel__left__sigma`, replaces the frozen object that holds it."""
        nested = {key: value for key, value in params.items() if key.partition("__")[0] in _OBJECTS and "__" in key}
        super().set_params(**{key: value for key, value in params.items() if key not in nested})
        current = self.get_params()
        # Shallow ones first: a deeper one may refer to the object that they put in place.
        for key in sorted(nested, key=lambda key: key.count("__")):
            name, *path = key.split("__")
            if key not in current or current[key] is not nested[key]:
                setattr(self, name, _replaced(_OBJECTS[name](getattr(self, name)), path, nested[key]))
        return self

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _method(self) -> tuple[Filter, Rule | None]:
        """Return the filter and the rule, with `lam` in whichever of them can hold it."""
        filter, rule = as_filter(self.filter), None if self.rule is None else _as_rule(self.rule)
        if (filter.parameter is not None) + (self.lam is not None) + (rule is not None) > 1:
            raise ValueError("give only one of lam, a rule, and a filter with its parameter set")
        if self.lam is None:
            return filter, rule
        lam = as_positive(self.lam, "lam", zero=True)
        if filter.parameter_name == "lam" or isinstance(filter, TSVD):
            return filter.at(lam), None
        return filter, AtLam(lam)

    def _centers(self) -> tuple[int | str | None, Array | str]:
        """Return the number of centres, and how they are drawn or the points themselves."""
        if not isinstance(self.centers, str):
            points = as_points(self.centers, "centers")
            if len(points) == 0:
                raise ValueError(f"centers has shape {points.shape}, but at least one is needed")
            if self.n_centers is not None and self.n_centers != len(points):
                raise ValueError(f"n_centers is {self.n_centers}, but {len(points)} centers were given")
            return len(points), points
        if self.centers not in _DRAWS:
            raise ValueError(f"unknown centers {self.centers!r}; choose from {', '.join(_DRAWS)}, or give the points")
        if np.asarray(self.n_centers).ndim:
            raise ValueError("n_centers is a number; give the points themselves as centers=")
        if self.n_centers is None or self.n_centers == "all":
            return self.n_centers, self.centers
        return as_count(self.n_centers, "n_centers", least=1), self.centers

    def _learner(self, shared: bool) -> Learner:
        if self.solver not in _SOLVERS:
            raise ValueError(f"unknown solver {self.solver!r}; choose from {', '.join(_SOLVERS)}")
        return Learner(
            None if self._precomputed else as_kernel(self.kernel),
            not isinstance(self.kernel, kernels.Kernel),
            *self._method(),
            *self._centers(),
            self.solver,
            bool(self.fit_intercept),
            None if self.block_size is None else as_count(self.block_size, "block_size", least=1),
            self.seed,
            shared,
        )


def _nested(prefix: str, value: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            key, inner = f"{prefix}__{field.name}", getattr(value, field.name)
            found |= {key: inner, **_nested(key, inner)}
    return found


def _replaced(holder: Any, path: list[str], value: Any) -> Any:
    names = [field.name for field in dataclasses.fields(holder)] if dataclasses.is_dataclass(holder) else []
    if path[0] not in names:
        raise ValueError(f"{holder} has no parameter {path[0]!r}; it has {', '.join(names) or 'none'}")
    inner = _replaced(getattr(holder, path[0]), path[1:], value) if path[1:] else value
    return dataclasses.replace(holder, **{path[0]: inner})

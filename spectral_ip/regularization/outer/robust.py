"""`misfit="robust"`: outliers are found, and then discounted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_ip.filters import Filter, as_filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.iterations import Iterate
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.problem import FilterLike, Problem, RuleLike
from spectral_ip.regularization.routes.base import Settings
from spectral_ip.regularization.rules import Auto, Rule
from spectral_ip.regularization.solution import Solution
from spectral_ip.spaces import coordinates

_HUBER, _DOUBTED, _REJECTED = 1.5, 3.0, 6.0
"""Residuals in standard deviations: where Huber's weights begin to fall, and where the final ones do and reach 0."""
_ROUNDS, _REFITS, _SLOW_REFITS = 30, 25, 4


@dataclass(frozen=True, eq=False, repr=False)
class RobustSolution(Solution):
    """A solution with `robust_weights`, shaped like y: 1 for a datum that counts in full, 0 for one that is ignored.

    `y` and `residual` keep the outliers. The other figures are those of the data with each residual times its weight.
    """

    robust_weights: Any = None


class RobustProblem(Problem):
    """A problem that first replaces each datum by fit + weight·residual.

    That has the effect of weighting it, but leaves the operator as it is, with its factorisation or its fast transform.
    """

    def __init__(self, model: Model, settings: Settings) -> None:
        if coordinates(model.white, "misfit='robust'").weights is None:
            raise ValueError("misfit='robust' judges each datum alone, so it takes noise= but no covariance")
        super().__init__(model, settings)

    def solve(self, y: Any, filter: FilterLike = "tikhonov", rule: RuleLike = None) -> RobustSolution:
        given, cleaned, weights = self._cleaned(y, as_filter(filter))
        plain = super().solve(cleaned, filter, rule)
        return RobustSolution(**vars(replace(plain, y=given)), robust_weights=weights)

    def path(self, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None) -> Path:
        return super().path(self._cleaned(y, as_filter(filter))[1], filter, parameters)

    def fits(self, y: Any, filter: Filter, rule: Rule | None = None) -> Iterator[Fit]:
        return super().fits(self._cleaned(y, filter)[1], filter, rule)

    def iterate(self, y: Any, filter: FilterLike = "landweber") -> Iterator[Iterate]:
        raise ValueError("iterate does not take misfit='robust'; call solve or path")

    def is_direct(self, filter: Filter, rule: Rule | None, columns: int) -> bool:
        return False

    def _cleaned(self, y: Any, filter: Filter) -> tuple[Any, Any, Any]:
        """Return y as an element, y with its outliers drawn in, and the weights."""
        Y = self.operator.codomain
        block, single = Y.block(y, "y")
        columns = (
            _Cleaning(Problem(self.model.columns([j]), self.settings), block[:, [j]], filter)
            for j in range(block.shape[1])
        )
        cleaned, weights = zip(*(column.run() for column in columns), strict=True)
        return (
            Y.element(block * 1, single),
            Y.element(np.hstack(cleaned), single),
            Y.element(np.hstack(weights), single),
        )


class _Cleaning:
    """Huber's weights, whose functional is convex, until the residual's scale stops falling; then ones that reach 0."""

    def __init__(self, problem: Problem, y: Array, filter: Filter) -> None:
        self._problem, self._y, self._filter, model = problem, y, filter, problem.model
        weights = coordinates(model.white, "misfit='robust'").weights
        assert weights is not None
        self._roots = 1.0 if model.noise is None else np.sqrt(weights).reshape(-1, 1)
        self._least = max(model.noise or 0, 1e-12 * float(np.median(np.abs(y) * self._roots)), 1e-300)

    def run(self) -> tuple[Array, Array]:
        """Return the cleaned data and the weights."""
        cleaned, scale = self._y, np.inf
        for _ in range(_ROUNDS):
            earlier, (cleaned, weights, scale) = scale, self._round(cleaned, final=False)
            if scale > 0.9 * earlier:
                break
        for _ in range(_ROUNDS):
            before, (cleaned, weights, _) = weights, self._round(cleaned, final=True)
            if np.abs(weights - before).max() < 0.1 or weights.min() == 1:
                break
        return cleaned, weights

    def _round(self, cleaned: Array, final: bool) -> tuple[Array, Array, float]:
        """Choose the parameter for the cleaned data, and then reweight at that parameter."""
        fit = self._fit(cleaned)
        fitted = fit.model.predict(*fit.solutions)
        left = max(1 - fit.chosen.dof.item() / len(fit.model.embed(cleaned)), 0.05)
        for _ in range(_REFITS if fit.solver.is_quick(fit) else _SLOW_REFITS):
            residual = self._y - fitted
            sizes = np.abs(residual) * self._roots
            # A datum that is ignored no longer draws the fit, so its residual is larger than the others by 1/left.
            scale = max(float(np.median(sizes)) / (0.8326 if np.iscomplexobj(residual) else 0.6745) / left, self._least)
            weights = _weights(sizes / scale, final)
            last, cleaned = cleaned, np.where(weights == 1, self._y, fitted + weights * residual)
            if (np.abs(cleaned - last) * self._roots).max() < 0.03 * scale:
                break
            fitted = fit.refit(cleaned).fitted
        return cleaned, weights, scale

    def _fit(self, y: Array) -> Fit:
        # Until the outliers are gone, a stated level is too low.
        rule = Auto(use_noise=False) if self._filter.parameter is None else None
        try:
            return next(self._problem.fits(self._problem.operator.codomain.element(y, True), self._filter, rule))
        except ConvergenceError as error:
            if not isinstance(error.solution, Fit):
                raise
            return error.solution


def _weights(sizes: Array, final: bool) -> Array:
    if not final:
        return np.asarray(_HUBER / sizes.clip(_HUBER))
    weights: Array = _DOUBTED / sizes.clip(_DOUBTED) * ((_REJECTED - sizes) / (_REJECTED - _DOUBTED)).clip(0, 1)
    return weights

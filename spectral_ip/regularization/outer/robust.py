"""`misfit="robust"`: outliers are found, and then discounted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_ip.filters import Filter, IteratedTikhonov, Tikhonov
from spectral_ip.linalg.arrays import Array, column_norms, squared
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.solved import SolvedFamily
from spectral_ip.regularization.iterations import Iterate
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.problem import FilterLike, Problem, RuleLike
from spectral_ip.regularization.routes.base import Settings, first_settled_or_not
from spectral_ip.regularization.rules import GCV, Auto, Rule
from spectral_ip.regularization.solution import Solution
from spectral_ip.spaces import coordinates

_DOUBTED = 3.5
"""The residual, in standard deviations, at which a weight begins to fall. It reaches 0 at twice that."""
_CAUTION = 4.0
"""The factor on that where a fit had to be kept from interpolating, so that its residual holds signal too."""
_LOWERING, _MEAN_SHARE, _MOST_FITTED = 3.0, 0.4, 0.7
_HELD = 0.5
"""The share of the data fitted above which GCV is taken to have been kept from interpolating."""
_FALLING = 0.8
"""A round that takes the threshold below this share of the last one's is not the last."""
_TRIMMED, _TRIMS, _ALLOWANCE = 0.25, 3, 2.0
"""The share of the data that a trimmed fit ignores, its steps, and a factor for how much it flatters the rest."""
_TOLERANCE, _MOST_ENTRIES = 2e-3, 2e6
_ROUNDS, _ROUNDS_AT_FLOOR, _REFITS, _SLOW_REFITS = 40, 4, 16, 7
_GRADES, _MOST_COLUMNS, _FEW_COLUMNS, _LOOSER = 4, 64, 4, 10.0
_KEPT = 0.25
"""A datum is kept if it adds less than this share of the squared threshold to a sparse fit's functional."""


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
        given, cleaned, weights = self._cleaned(y)
        plain = super().solve(cleaned, filter, rule)
        return RobustSolution(**vars(replace(plain, y=given)), robust_weights=weights)

    def path(self, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None) -> Path:
        return super().path(self._cleaned(y)[1], filter, parameters)

    def fits(self, y: Any, filter: Filter, rule: Rule | None = None) -> Iterator[Fit]:
        return super().fits(self._cleaned(y)[1], filter, rule)

    def iterate(self, y: Any, filter: FilterLike = "landweber") -> Iterator[Iterate]:
        raise ValueError("iterate does not take misfit='robust'; call solve or path")

    def is_direct(self, filter: Filter, rule: Rule | None, columns: int) -> bool:
        return False

    def _cleaned(self, y: Any) -> tuple[Any, Any, Any]:
        """Return y as an element, y with its outliers drawn in, and the weights."""
        Y = self.operator.codomain
        block, single = Y.block(y, "y")
        loose = replace(self.settings, tolerance=_TOLERANCE)
        columns = (_Cleaning(Problem(self.model.columns([j]), loose), block[:, [j]]) for j in range(block.shape[1]))
        cleaned, weights = zip(*(column.run() for column in columns), strict=True)
        return (
            Y.element(block * 1, single),
            Y.element(np.hstack(cleaned), single),
            Y.element(np.hstack(weights), single),
        )


@dataclass(frozen=True)
class _Predictive(GCV):
    """GCV among the fits that leave some of the data to spare. One that interpolates would hide every outlier."""

    def criterion(self, c: Candidates) -> Array:
        return np.where(c.dof < _MOST_FITTED * c.m, super().criterion(c), np.inf)


class _Cleaning:
    """Lowers a threshold step by step, from the largest residual to a few standard deviations, and refits at each.

    A first fit is smoothed heavily by the outliers. Its bias is then no smaller than the true noise, and a threshold
    set by the typical residual would reject the signal's own peaks.
    """

    def __init__(self, problem: Problem, y: Array, screening: bool = False) -> None:
        self._screening = screening
        self._problem, self._y, model = problem, y, problem.model
        weights = coordinates(model.white, "misfit='robust'").weights
        assert weights is not None
        self._roots = 1.0 if model.noise is None else np.sqrt(weights).reshape(-1, 1)
        self._least = max(model.noise or 0, 1e-10 * float(np.median(np.abs(y) * self._roots)), 1e-300)
        self._cleaned, self._weights, self._threshold = y, np.ones(y.shape), np.inf
        self._suspects, self._most = np.zeros(y.shape, bool), self._weights

    def run(self) -> tuple[Array, Array]:
        """Return the cleaned data and the weights."""
        if self._problem.model.sparse is not None:
            self._screen()
        at_floor = 0
        for _ in range(_ROUNDS):
            before, higher = self._weights, self._threshold
            if not self._round():
                continue
            if (self._weights == 1).all():
                break
            # The floor is set by residuals that the outliers raise, so it falls for as long as they have a hold.
            if self._threshold >= _FALLING * higher:
                at_floor += 1
                if np.abs(self._weights - before).max() < 0.2 or at_floor == _ROUNDS_AT_FLOOR:
                    break
        return self._cleaned, self._weights

    def _screen(self) -> None:
        """Start from the outliers of the quadratic stand-in. A sparse fit can follow one exactly, and so hide it.

        The stand-in doubts the data at an edge too. They are kept if putting each back adds little to the functional.
        That is twice the datum's move times its mean residual on the way, for which the one at half way stands.
        """
        linear = _Cleaning(Problem(self._problem.model.relaxed(), self._problem.settings), self._y, screening=True)
        self._cleaned, weights = linear.run()
        if len(doubted := np.flatnonzero(weights < 1)):
            fit, moves = self._fit_by(Auto(use_noise=False)), self._y - self._cleaned
            count = min(len(doubted), _MOST_COLUMNS if fit.solver.is_quick(fit) else _FEW_COLUMNS)
            groups, halfway = np.arange(len(doubted)) % count, self._cleaned.repeat(count, axis=1)
            halfway[doubted, groups] += moves[doubted, 0] / 2
            residuals = np.zeros_like(moves)
            residuals[doubted, 0] = (halfway - fit.refit(halfway).fitted)[doubted, groups]
            sizes = np.abs(self._cleaned - fit.model.predict(*fit.solutions)) * self._roots
            scale = self._roots / max(linear._threshold, self._floor(sizes, float(np.median(sizes))))
            weights = np.where(2 * ((moves * scale).conj() * (residuals * scale)).real < _KEPT, 1, weights)
            self._cleaned = np.where(weights == 1, self._y, self._cleaned)
        if (weights < 1).any() and not self._is_simpler(int(np.sum(weights < 1))):
            self._cleaned, weights = self._y, self._most
        self._weights = self._most = weights

    def _is_simpler(self, changed: int) -> bool:
        """Return whether the cleaned data have the lower Cp, at one λ, with each datum changed counted as a term."""
        fit = self._fit_by(Auto(use_noise=False))
        if fit.chosen.dof.item() > _MOST_FITTED * fit.chosen.m:
            # Such a fit would follow anything, so the stand-in's verdict stands.
            return True
        given = self._fit_by(None, fit.parameters[0], self._y)
        left, more = (
            column_norms((y - one.model.predict(*one.solutions)) * self._roots)[0] + self._least
            for y, one in ((self._cleaned, fit), (self._y, given))
        )
        spare = max(fit.chosen.m - fit.chosen.dof.item() - changed, 1)
        saved = given.chosen.dof.item() - fit.chosen.dof.item() - changed
        return bool(spare * (min(more / left, 1e10) ** 2 - 1) + 2 * saved > changed)

    def _round(self) -> bool:
        """Choose the parameter for the cleaned data, and reweight. Return whether the threshold is at its floor."""
        fit, caution = self._predictor()
        if fit.choice.failures:
            # Every parameter predicts equally well, so the data say nothing about each other.
            return True
        if fit.model.sparse is not None and fit.chosen.dof.item() > _MOST_FITTED * fit.chosen.m:
            return True
        fitted = fit.model.predict(*fit.solutions)
        leverage = _leverages(fit).clip(0, 0.98)
        sizes = self._sizes(fitted, leverage)
        top, typical = min(self._threshold, sizes[self._weights > 0].max() / 1.5), float(np.median(sizes))
        if self._floor(sizes, caution * typical) > top / _LOWERING:
            typical = min(typical, _ALLOWANCE * self._trimmed(fit, fitted, leverage))
        # Caution stops the threshold, but does not raise it: the outliers found so far would return.
        floor = max(self._floor(sizes, typical), min(self._floor(sizes, caution * typical), self._threshold))
        self._threshold, steps = max(top / _LOWERING, floor), _Steps(fit, leverage)
        # Only a datum that stands out among all the data is doubted, or each would follow its neighbour out.
        plain = fitted if (self._weights == 1).all() else fit.refit(self._y).fitted
        self._suspects |= np.abs(self._y - plain) * self._roots / np.sqrt(1 - leverage) > self._threshold
        # The neighbours of an outlier have large residuals too, until it is gone.
        thresholds = np.geomspace(max(top, floor), self._threshold, _GRADES if top > floor else 1)
        for i in range(steps.most):
            threshold = thresholds[min(i, len(thresholds) - 1)]
            self._weights = (2 - self._suspects * self._sizes(fitted, leverage) / threshold).clip(0, self._most)
            change = steps(self._cleaned, fitted, self._y, self._weights)
            self._cleaned = np.where(self._weights == 1, self._y, self._cleaned + change)
            still = (np.abs(change) * self._roots).max() < 0.02 * threshold
            if not still:
                fitted = fit.refit(self._cleaned).fitted
            elif i >= len(thresholds) - 1:
                break
        return bool(self._threshold == floor)

    def _predictor(self) -> tuple[Fit, float]:
        """Return the fit that the data are judged by, and a factor for the threshold."""
        # Until the outliers are gone, a stated noise level is too low.
        fit, caution = self._fit_by(Auto(use_noise=False)), 1.0
        if fit.family.linear and fit.chosen.dof.item() > _MOST_FITTED * fit.chosen.m:
            fit = self._fit_by(_Predictive())
            if fit.chosen.dof.item() > _HELD * fit.chosen.m:
                caution = _CAUTION
                if self._screening:
                    # The sparse fit will clear the sound data, so a stiffer fit that misses no outlier serves better.
                    return fit, caution
        if fit.choice.failures or not 0 < fit.parameters[0] < np.inf or fit.model.sparse is not None:
            return fit, caution
        # The rule smooths so much that a peak or an end of the signal would stand out as far as an outlier does.
        return self._fit_by(None, fit.parameters[0] / _LOOSER), caution

    def _sizes(self, fitted: Array, leverage: Array) -> Array:
        """Return the residuals on one scale: a datum that counts draws the fit towards it, and the others do not."""
        drawn = (1 - leverage * (1 - self._weights)) / np.sqrt(1 - leverage)
        sizes: Array = np.abs(self._y - fitted) * self._roots * drawn
        return sizes

    def _trimmed(self, fit: Fit, fitted: Array, leverage: Array) -> float:
        """Return the median residual of a fit that ignores the worst data. Many outliers raise all the others'."""
        trial, scale = self._cleaned, self._roots / np.sqrt(1 - leverage)
        for _ in range(_TRIMS):
            sizes = np.abs(self._y - fitted) * scale
            worst = (sizes > np.quantile(sizes, 1 - _TRIMMED)) | (self._weights == 0)
            trial = np.where(worst, trial + (fitted - trial) / (1 - leverage.clip(max=0.4)), self._y)
            fitted = fit.refit(trial).fitted
        return float(np.median(np.abs(self._y - fitted) * scale))

    def _floor(self, sizes: Array, typical: float) -> float:
        """Return the least threshold. The root mean square guards a fit whose bias is confined to a few data."""
        by_median = typical / (0.8326 if np.iscomplexobj(self._y) else 0.6745)
        by_mean = float(column_norms(sizes * self._weights)[0] / np.linalg.norm(self._weights))
        return _DOUBTED * max(by_median, _MEAN_SHARE * by_mean, self._least)

    def _fit_by(self, rule: Rule | None, lam: float | None = None, data: Array | None = None) -> Fit:
        model = self._problem.model
        # Further passes take the filter's own bias out of the residual.
        filter = IteratedTikhonov(lam, 3) if model.is_quadratic and not model.form.implicit else Tikhonov(lam)
        y = self._problem.operator.codomain.element(self._cleaned if data is None else data, True)
        return first_settled_or_not(self._problem.fits(y, filter, rule))


class _Steps:
    """Steps towards cleaned = fitted + weights·(y − fitted), allowing for how the fit follows the cleaned data."""

    def __init__(self, fit: Fit, leverage: Array) -> None:
        self._fit, self._leverage, quick = (
            fit,
            leverage,
            fit.solver.is_quick(fit) and fit.chosen.method != "golub-kahan",
        )
        self.most = _REFITS if quick else _SLOW_REFITS
        # A sparse fit follows some data fully over a short way only, so its tangent would overshoot without limit.
        self._affordable = (quick and fit.model.sparse is None) * min(
            _MOST_COLUMNS, _MOST_ENTRIES // len(fit.family.data.y) // 10
        )
        self._follows: dict[int, Array] = {}

    def __call__(self, cleaned: Array, fitted: Array, y: Array, weights: Array) -> Array:
        change: Array = fitted + weights * (y - fitted) - cleaned
        doubted: list[int] = np.flatnonzero(weights < 1).tolist()
        if not 0 < len(doubted) <= self._affordable or np.iscomplexobj(change):
            # Each datum is taken alone, and a longer step than this could overshoot where several are close.
            return np.where(weights == 1, change, change / (1 - self._leverage.clip(max=0.4)))
        if new := [i for i in doubted if i not in self._follows]:
            nudge = 1e-4 * np.abs(cleaned).max()
            moved = self._fit.refit(cleaned + nudge * (np.arange(len(y))[:, None] == np.array([-1, *new]))).fitted
            self._follows |= zip(new, (moved[:, 1:] - moved[:, :1]).T / nudge, strict=True)
        follows = np.array([self._follows[i][doubted] for i in doubted]).T
        change[doubted] = np.linalg.solve(
            1.001 * np.eye(len(doubted)) - (1 - weights[doubted]) * follows, change[doubted]
        )
        return change


def _leverages(fit: Fit) -> Array:
    """Return how far the fit follows each datum: from the singular vectors if they are few, or else on average."""
    linear, dof = fit.family.guide if isinstance(fit.family, SolvedFamily) else fit, fit.chosen.dof.item()
    form, m = fit.model.form, len(fit.family.data.rest)
    if fit.model.split or "leverages" not in linear.family.offers or m * linear.family.spectrum.s.size > _MOST_ENTRIES:
        return np.array(dof / m)
    Y, system = coordinates(form.operator.codomain, "misfit='robust'"), linear.family.vectors.system
    shares = squared(Y.factor(system.left.to_matrix())) @ linear.chosen.f.ravel()[: len(system.sigma)]
    if form.complement is not None:
        shares += squared(Y.factor(form.complement.basis)).sum(axis=1)
    leverages: Array = shares[:, None] * (dof / (shares.sum() or 1))
    return leverages

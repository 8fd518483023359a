"""The search for the settings θ of greatest marginal likelihood, and for those that the data do not rule out."""

from typing import Any

import numpy as np
from scipy import optimize

from spectral_ip.linalg.arrays import Array, as_count
from spectral_ip.regularization.outer.settings.landscape import Landscape
from spectral_ip.regularization.outer.settings.valley import TWO_SIGMA, Valley

_ROUNDS, _TRIAL_STEPS = 6, 15
_DIFFERENCE = 1e-5
"""The step of the difference quotients, in the units of `ParametricOperator.units`."""
_FARTHEST = 1e3
"""How far, in those units, an unbounded parameter is followed before its error counts as that large."""
_GAIN = 0.5
"""A fall of the deviance that is worth another descent."""
_JITTER, _ROUGH_STEP = 3.0, 5e-3
"""Of a matrix-free operator: how far estimated traces move the deviance, and the least step that is worth taking."""
_SCAN = 32
"""The number of points in the scan of the bounds."""


class Search:
    """Descents by Gauss–Newton steps, each followed by a look round its minimum, until that finds nothing lower.

    Attributes
    ----------
    theta, covariance
    extent : pair of arrays
        The least and the greatest value of each parameter that the data allow.
    """

    def __init__(self, landscape: Landscape, start: Array, most: Any) -> None:
        self.landscape, self.most, B = landscape, as_count(most, "max_steps", least=1), landscape.operator
        self.lower, self.upper, self.theta = B.lower, B.upper, start
        self.free = np.flatnonzero(self.lower < self.upper)
        self.covariance = np.zeros((len(self.theta),) * 2)
        self.extent, self._cut_short = (self.lower, self.upper), False

    def run(self, own_penalty: bool) -> bool:
        """Set `theta` and `covariance`, and return whether they have settled.

        A smooth prior gives a second opinion. Unless the user has an `own_penalty`, the likelier of the two leads.
        """
        first = self.landscape(self.theta)
        if not len(self.free):
            return True
        self._opinions = [self.landscape]
        if first is not None and not first.exact:
            return self._run_roughly()
        self._explore()
        if (other := self.landscape.smoothed(self.landscape.best[0])) is not None:
            self._opinions.append(other)
            if not own_penalty:
                self.landscape = other
                self._descend(other.best[0], min(self.most, _TRIAL_STEPS))
                self.landscape = min(self._opinions, key=lambda each: each.best[1])
        for _ in range(_ROUNDS):
            theta, deviance = self.landscape.best
            root = self._descend(theta, self.most)[0]
            self.theta = self.landscape.best[0]
            if self._cut_short:
                self.covariance = root @ root.T
                return False
            if self.landscape.best[1] > deviance - _GAIN:
                self.covariance = self._widened(root, TWO_SIGMA)
                if self.landscape.best[1] > deviance - 2 * _GAIN:
                    return True
            self.covariance = root @ root.T
        return False

    def _run_roughly(self) -> bool:
        """Search without difference quotients, which the jitter of an estimated determinant would swamp."""
        start, free = self.theta, self.free
        units = self._units = self.landscape.operator.units(start)[free]

        def deviance(u: Array) -> float:
            theta = start.copy()
            theta[free] += u * units
            evidence = self.landscape(theta.clip(self.lower, self.upper))
            return np.inf if evidence is None else evidence.deviance

        box = optimize.Bounds(*((side - start)[free] / units for side in (self.lower, self.upper)))
        steps = {"initial_tr_radius": 0.15, "final_tr_radius": _ROUGH_STEP, "maxiter": self.most}
        found = optimize.minimize(deviance, 0 * units, method="COBYQA", bounds=box, options=steps)
        self.theta, root = self.landscape.best[0], np.zeros((len(start), len(free)))
        # Distant visits flatten the paraboloid, so it gives the valley's shape alone, and the walk along it the size.
        root[free] = units[:, None] * self._fitted_root(units) / 10
        self.covariance = self._widened(root, TWO_SIGMA + 2 * _JITTER)
        return bool(found.success)

    def _fitted_root(self, units: Array) -> Array:
        """Return a root of the covariance, in these units, from a paraboloid through the lowest visits."""
        n = len(units)
        rows, columns = np.triu_indices(n)
        lowest = sorted((visit for visit in self.landscape.visits if np.isfinite(visit[1])), key=lambda visit: visit[1])
        thetas, deviances = (np.array(part) for part in zip(*lowest[: (n + 1) * (n + 2) + 2], strict=True))
        u = (thetas - self.theta)[:, self.free] / units
        form = np.zeros((n, n))
        form[rows, columns] = np.linalg.lstsq(np.c_[u[:, rows] * u[:, columns], u, 1 + 0 * deviances], deviances)[0][
            : len(rows)
        ]
        values, axes = np.linalg.eigh((form + form.T) / 2)
        root: Array = axes / np.sqrt(np.where(values > 1, values, _ROUGH_STEP**-2))
        return root

    def _explore(self) -> None:
        """Descend from the user's start, then from the best points of a scan: the more minima show, the more points."""
        minima = [self._descend(self.theta, self.most)[1]]
        # In many dimensions no scan is dense enough to repay more than one descent.
        for descents, start in enumerate(self._scan()[: max(2 * _SCAN // len(self.free) ** 2, 1)], 1):
            if descents > 2 * len(minima) ** 2:
                break
            deviance = self._descend(start, min(self.most, _TRIAL_STEPS))[1]
            if np.abs(np.array(minima) - deviance).min() > TWO_SIGMA:
                minima.append(deviance)

    def _scan(self) -> list[Array]:
        """Return points that cover the parameters with two bounds, the likeliest first."""
        boxed = self.free[np.isfinite((self.upper - self.lower)[self.free])]
        if not len(boxed):
            return []
        from scipy.stats import qmc

        points, shares = np.tile(self.theta, (_SCAN, 1)), qmc.Sobol(len(boxed), scramble=False).random(_SCAN)
        points[:, boxed] = self.lower[boxed] + (shares + 0.5 / _SCAN) * (self.upper - self.lower)[boxed]
        found = [(evidence.deviance, i) for i, theta in enumerate(points) if (evidence := self.landscape(theta))]
        return [points[i] for _, i in sorted(found)]

    def _descend(self, start: Array, most: int) -> tuple[Array, float]:
        """Go down to the nearest minimum. Return a root of the covariance from its curvature, and its deviance."""
        seen = len(self.landscape.visits)
        units, first = self.landscape.operator.units(start)[self.free], self.landscape(start)
        assert first is not None
        self._units, shape = units, first.residual(first.deviance).shape
        low, high = ((side - start)[self.free] / units for side in (self.lower, self.upper))

        def residual(u: Array) -> Array:
            theta = start.copy()
            theta[self.free] += u * units
            evidence = self.landscape(theta.clip(self.lower, self.upper))
            return np.full(shape, np.nan) if evidence is None else evidence.residual(first.deviance)

        def jacobian(u: Array) -> Array:
            here, columns = residual(u), np.zeros((len(u), *shape))
            for j, unit in enumerate(np.eye(len(u))):
                for h in (h for h in (_DIFFERENCE, -_DIFFERENCE) if low[j] <= u[j] + h <= high[j]):
                    if np.isfinite(column := (residual(u + h * unit) - here) / h).all():
                        columns[j] = column
                        break
            return columns.T

        # The deviance counts in absolute terms, where `ftol` is relative. An origin off the bounds keeps SciPy's
        # first trust region from collapsing.
        total, origin = max(float(np.sum(residual(0 * units) ** 2)), 1), 0.3 / np.sqrt(len(units))
        found = optimize.least_squares(
            lambda v: residual(v - origin),
            np.full(len(units), origin),
            lambda v: jacobian(v - origin),
            (low + origin, high + origin),
            ftol=max(min(2e-3 / total, 1e-4), 1e-14),
            xtol=1e-10,
            gtol=1e-10,
            max_nfev=most,
        )
        self._cut_short = found.status == 0
        widest = np.minimum((high - low) / 2, _FARTHEST)
        _, values, vh = np.linalg.svd(np.vstack([found.jac, np.diag(1 / widest)]), full_matrices=False)
        root = np.zeros((len(start), len(units)))
        root[self.free] = units[:, None] * vh.T / values
        return root, min([first.deviance, *(value for _, value in self.landscape.visits[seen:])])

    def _widened(self, root: Array, rise: float) -> Array:
        """Return the covariance, stretched until two deviations cover every θ that the data do not rule out.

        The curvature misses a flat or lopsided valley, so each parameter is followed both ways, with the others in tow.
        """
        covariance, free, farthest = root @ root.T, self.free, np.full(len(root), np.inf)
        std, farthest[free] = np.sqrt(covariance.diagonal()), _FARTHEST * self._units
        valleys = (Valley(each.lenient, self.theta, self.lower, self.upper, farthest, rise) for each in self._opinions)
        points = [theta for valley in valleys for theta in valley.floor(covariance[free] / std[free, None])]
        level = self.landscape.best[1] + rise
        points += [theta for theta, value in self.landscape.visits if value < level]
        reaches = np.array([self.theta, *points]) - self.theta
        down, up = np.maximum(2 * std, [-reaches.min(axis=0), reaches.max(axis=0)])
        self.extent = np.maximum(self.theta - down, self.lower), np.minimum(self.theta + up, self.upper)
        stretch = np.ones(len(std))
        stretch[free] = np.maximum(down, up)[free] / 2 / std[free]
        widened: Array = covariance * np.outer(stretch, stretch)
        return widened

    def history(self) -> dict[str, Array]:
        """Return the visits that lowered the deviance by more than a difference quotient's step does."""
        thetas, deviances = (np.array(column) for column in zip(*self.landscape.visits, strict=True))
        kept = np.diff(np.minimum.accumulate(deviances), prepend=np.inf) < -0.01
        return {"theta": thetas[kept], "deviance": deviances[kept] - deviances.min()}

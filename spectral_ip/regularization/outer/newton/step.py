"""One Gauss–Newton step, and the test of how far to go along it."""

from typing import NamedTuple

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.operators.nonlinear.maps import NonlinearOperator
from spectral_ip.regularization.outer.newton.restraint import gain
from spectral_ip.regularization.solution import Solution


class Point(NamedTuple):
    """An iterate, its image under F, and the nuisance terms' part of the fit, as columns."""

    x: Array
    value: Array
    extra: Array | None = None


class Step:
    """The way from a point to the solution of its linearisation."""

    def __init__(self, point: Point, linear: Solution) -> None:
        model, terms = linear.problem.model, linear.nuisance
        self.origin, self.white, self.target = point, model.white, np.reshape(linear.x, (-1, 1))
        self.direction = self.target - point.x
        self.image = linear.problem.operator.matmat(self.direction)
        self.extra = 0 * point.value if terms is None else model.nuisance @ terms[:, None]
        self.extra_move = 0 * self.extra if point.extra is None else self.extra - point.extra
        self.move = self.image + self.extra_move
        # A robust solve has drawn the outliers in.
        self.discounted = np.reshape(linear.y, (-1, 1)) - linear.fits[0].family.data.y
        self.residual = np.reshape(linear.residual, (-1, 1)) - self.discounted
        self.size = float(np.hypot(self.norm(self.move), _penalised(linear, self.direction)))

    def norm(self, column: Array) -> float:
        return float(self.white.norms(column)[0])

    def at(self, F: NonlinearOperator, t: float) -> Point | None:
        """Return the point at this share of the way, unless F is not finite there."""
        x = self.target if t == 1 else self.origin.x + t * self.direction
        value = F.attempt(x)
        return None if value is None else Point(x, value, self.extra - (1 - t) * self.extra_move)

    def departure(self, point: Point, t: float) -> Array:
        """Return by how much F misses its tangent there."""
        gap: Array = point.value - self.origin.value - t * self.image
        return gap

    def descends(self, point: Point, t: float) -> bool:
        """Whether F's curvature leaves some of the decrease that the tangent promised.

        Tikhonov's functional on the tangent falls by (2t − t²)·size², and by no less within bounds. So this is Armijo's
        test, in a form that needs no functional and serves every filter.
        """
        expected = self.residual + (1 - t) * self.move
        with np.errstate(over="ignore"):
            promised, found = (self.norm(r) / self.size for r in (expected, expected - self.departure(point, t)))
            return bool((found - promised) * (found + promised) <= 0.8 * (2 - t) * t)


def _penalised(linear: Solution, direction: Array) -> float:
    """Return √λ·‖L·direction‖. A penalty that is not quadratic is only convex, and promises nothing."""
    if linear.problem.model.sparse is not None:
        return 0.0
    fit, form = linear.fits[0], linear.problem.model.form
    L, X, amplification = form.penalty_operator, linear.problem.operator.domain, gain(fit.family, fit.choice.p[0])
    if amplification == 0:
        return 0.0
    size = X.norms(direction) if L is None else L.codomain.norms(L.matmat(direction))
    return float(size[0] * fit.family.spectrum.norm / np.sqrt(amplification))

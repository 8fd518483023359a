"""How far a deviance stays near its minimum, found by walking out along rays."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spectral_ip.linalg.arrays import Array

TWO_SIGMA = 4.0
"""The rise of −2·log likelihood at two standard deviations."""

Ray = list[tuple[Array, float]]


@dataclass(frozen=True)
class Valley:
    """A deviance round a point, within bounds. A ray ends once some parameter has moved by its `farthest`."""

    deviance: Callable[[Array], float]
    centre: Array
    lower: Array
    upper: Array
    farthest: Array
    rise: float = TWO_SIGMA

    def floor(self, deviations: Array) -> list[Array]:
        """Return points within `rise` of the least deviance, the outermost on each ray among them.

        The rays run both ways along the rows of `deviations`, each of which is a guess at one standard deviation.
        """
        if not np.isfinite(here := self.deviance(self.centre)):
            return []
        rays = [self._follow(sign * deviation, here) for deviation in deviations for sign in (1, -1)]
        level = min(map(_least, rays)) + self.rise
        return [theta for ray in rays for theta in _below(ray, level)]

    def _follow(self, deviation: Array, here: float) -> Ray:
        ray, t = [(self.centre, here)], 2.0
        while not np.array_equal(theta := (self.centre + t * deviation).clip(self.lower, self.upper), ray[-1][0]):
            ray.append((theta, self.deviance(theta)))
            rise = ray[-1][1] - _least(ray)
            if rise > self.rise or (t * np.abs(deviation) > self.farthest).any():
                break
            t *= np.clip(1.2 * np.sqrt(self.rise / max(rise, 1e-9)), 1.3, 3)
        # A wall after a flat stretch is found by bisection, since no parabola describes it.
        for _ in range(3 if len(ray) > 2 else 0):
            level = _least(ray) + self.rise
            i = max(i for i, (_, value) in enumerate(ray) if value <= level) + 1
            if i < len(ray) and ray[i][1] > level + 2 * self.rise:
                middle = (ray[i - 1][0] + ray[i][0]) / 2
                ray.insert(i, (middle, self.deviance(middle)))
        return ray


def _least(ray: Ray) -> float:
    return min(value for _, value in ray)


def _below(ray: Ray, level: float) -> list[Array]:
    """Return the points of a ray that lie below a level, and those at which it rises through it."""
    points = [theta for theta, value in ray if value <= level]
    for (near, low), (far, high) in pairwise(ray):
        if low <= level < high:
            points.append(near + (far - near) * (level - low) / (high - low))
    return points

"""Grids that are adapted to their measure: on an unbounded interval, or under a density that is singular at an end."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from spectral_ip.linalg.arrays import Array, as_count, as_numbers, as_positive
from spectral_ip.linalg.polynomials import recurrence_basis, recurrence_of
from spectral_ip.spaces.grids import Interval
from spectral_ip.spaces.line_rule import discretised, end_exponent

Density = Callable[[Array], Array]
_SPREAD = 4.0
"""Half the nodes of a half-line lie within this many scales of its end."""
_DISTANCES = 2.0 ** np.r_[-4:8, 8:51:2]


def axis_for(ends: Any, n: int, kind: str, density: Density | None = None, scale: float | None = None) -> Interval:
    """Return the grid of this kind on an interval, adapted to the density if the plain one would not integrate it."""
    ends = as_numbers(ends, "the interval", real=True)
    if ends.shape == (2,) and ends[0] < ends[1] and np.isinf(ends).any():
        if kind != "gauss":
            raise ValueError(f"an unbounded interval has no {kind} grid; take grid='gauss', or finite ends")
        return Unbounded(ends, n, density, _scale_of(density, ends) if scale is None else as_positive(scale, "scale"))
    plain = Interval(ends, n, kind)
    if density is None or not any(exponents := _end_exponents(plain, density)):
        return plain
    axis = Adapted(ends, n, density) if kind == "gauss" else AdaptedCells(ends, n, kind, density)
    axis.unbounded_density = min(exponents) < 0
    return axis


def _scale_of(density: Density | None, ends: Array) -> float:
    """Return the octave of distance, from the finite end or from 0, that holds the most mass; without one, 1."""
    if density is None:
        return 1.0
    distances, origin = 2.0 ** np.arange(-128, 129), ends[np.isfinite(ends)].sum()
    points = origin + np.outer(np.sign(ends[np.isinf(ends)]), distances)
    with np.errstate(all="ignore"):
        masses = np.abs(points - origin) * density(points.ravel()).reshape(points.shape)
    # A density that overflows or is undefined far out shows its mass on the octaves that remain.
    known = np.isfinite(masses).all(axis=0)
    masses, distances = masses[:, known].sum(axis=0), distances[known]
    if not len(masses) or not max(masses[0], masses[-1]) < masses.max() / 2:
        return 1.0
    return float(distances[masses.argmax()])


def _end_exponents(axis: Interval, density: Density) -> list[float]:
    """Return the density's `end_exponent` at each end of a bounded interval."""
    length = axis.b - axis.a
    reach = min(axis.a, length) if axis.kind == "log" else length
    try:
        return [end_exponent(density, axis.a, reach), end_exponent(density, axis.b, -length)]
    except ValueError:
        # A function that interpolates a table may have no value beyond the outermost nodes.
        return [0.0, 0.0]


class AdaptedCells(Interval):
    """Cells whose weights, once multiplied by the density at their centres, are their exact masses."""

    adapted = True

    def __init__(self, ends: Any, n: int, kind: str, density: Density) -> None:
        super().__init__(ends, n, kind)
        self._density = density
        points, masses = discretised(density, np.unique([*self.cuts, self.nodes[self.n // 2]]), 1, 12)
        self.weights = np.bincount(self.cell_of(points), masses, self.n) / density(self.nodes)

    def resized(self, n: int) -> Interval:
        return AdaptedCells((self.a, self.b), n, self.kind, self._density)


class Adapted(Interval):
    """The Gauss rule of a density. Functions are an envelope, here 1, times a polynomial in the reference variable u.

    The polynomials that are orthonormal under density·envelope² come from Stieltjes' procedure.
    """

    adapted = True

    def __init__(self, ends: Any, n: int, density: Density | None) -> None:
        self.a, self.b, self.n, self.kind = float(ends[0]), float(ends[1]), as_count(n, "n", least=1), "adapted"
        self._density = density
        points, masses = discretised(self._weight, self.cuts, self.n, self.n + 32)
        if (masses < 0).any() or not masses.any():
            raise ValueError("the density must be positive")
        with np.errstate(all="ignore"):
            self._recurrence = recurrence_of(self.to_reference(points), masses, self.n)
            self.reference = eigvalsh_tridiagonal(self._recurrence[0], self._recurrence[1][1:])
            self.nodes = self.from_reference(self.reference)
            self._masses = 1 / (self.modes(self.nodes) ** 2).sum(axis=1)
            self.weights = self._masses / (1 if density is None else density(self.nodes))
        if not (np.isfinite(self.weights) & (self.weights > 0)).all():
            raise ValueError(f"the density is too small for double precision at the outer of {n} nodes; take fewer")

    def modes(self, t: Array) -> Array:
        """Return the n orthonormal functions at the points, along a last axis."""
        values: Array = recurrence_basis(self.to_reference(t), *self._recurrence)[0] * self.envelope(t)[..., None]
        return values

    @cached_property
    def analysis(self) -> Array:
        return np.linalg.inv(self.modes(self.nodes) * np.sqrt(self._masses)[:, None])

    def interpolation(self, points: Array) -> Array:
        return self.from_moments(self.modes(self._inside(points[:, 0])))

    def moments(self, t: Array, weights: Array) -> Array:
        sums: Array = (weights[:, None] @ self.modes(t))[:, 0]
        return sums

    def from_moments(self, moments: Array) -> Array:
        matrix: Array = moments @ self.analysis * np.sqrt(self._masses)
        return matrix

    def differentiation(self) -> Array:
        """Return the matrix from a function's values at the nodes to those of its derivative."""
        values, slopes = recurrence_basis(self.reference, *self._recurrence, derivative=True)
        slopes = slopes + self._envelope_rate(self.reference)[:, None] * values
        return self.from_moments(slopes * (self.envelope(self.nodes) / self.stretch(self.nodes))[:, None])

    def resized(self, n: int) -> "Adapted":
        return Adapted((self.a, self.b), n, self._density)

    def _envelope_rate(self, u: Array) -> Array:
        """Return the derivative in u of the envelope's logarithm."""
        return np.zeros(u.shape)

    def _weight(self, t: Array) -> Array:
        weight: Array = self.envelope(t) ** 2 * (1 if self._density is None else self._density(t))
        return weight

    def __repr__(self) -> str:
        return f"({self.a:g}, {self.b:g}), n={self.n}"


class Unbounded(Adapted):
    """A half-line, t = a + ℓ(1 + u)/(1 − u), or the line, t = ℓu/(1 − u²).

    The envelope is the least power of the denominator that is square-integrable under the density.
    """

    def __init__(self, ends: Any, n: int, density: Density | None, scale: float) -> None:
        self._scale, self._length, self._power = scale, _SPREAD * scale, 1
        # 1 on (a, ∞), −1 on (−∞, b) and 0 on the line.
        self._side = int(np.isinf(ends[1])) - int(np.isinf(ends[0]))
        self._origin = float(ends[int(self._side < 0)]) if self._side else 0.0
        self._directions = np.array([self._side] if self._side else [-1, 1])
        if density is not None:
            far = self._origin + self._length * np.outer(self._directions, [2.0**30, 2.0**31])
            heights = density(far.ravel()).reshape(far.shape)
            with np.errstate(all="ignore"):
                growth = np.nan_to_num(np.diff(np.log2(heights)), nan=-np.inf).max()
            if np.isinf(heights).any() or growth > 64:
                raise ValueError("on an unbounded interval the density must not grow faster than a power of t")
            self._power = math.floor((max(growth, -2) + 1.001) / 2) + 1
        super().__init__(ends, n, density)

    @property
    def cuts(self) -> Array:
        """They end so far out that what lies beyond is below rounding."""
        return np.asarray(self._origin + self._length * np.sort(np.append(np.outer(self._directions, _DISTANCES), 0)))

    def to_reference(self, t: Array) -> Array:
        u: Array = (t - self._origin) / self._length * self._denominator(t) - self._side
        return u

    def from_reference(self, u: Array) -> Array:
        t: Array = self._origin + self._length * (u + self._side) / (1 - u * (self._side or u))
        return t

    def stretch(self, t: Array) -> Array:
        slope: Array = self._length * (1 + (self._side or self.to_reference(t)) ** 2) / self._denominator(t) ** 2
        return slope

    def envelope(self, t: Array) -> Array:
        return self._denominator(t) ** self._power

    def resized(self, n: int) -> Adapted:
        return Unbounded((self.a, self.b), n, self._density, self._scale)

    def _denominator(self, t: Array) -> Array:
        """Return 1 ∓ u or 1 − u², without cancellation."""
        distance = np.abs(t - self._origin) / self._length
        denominator: Array = 2 / (1 + (distance if self._side else np.hypot(1, 2 * distance)))
        return denominator

    def _envelope_rate(self, u: Array) -> Array:
        rate: Array = -self._power * (self._side or 2 * u) / (1 - u * (self._side or u))
        return rate

    def _weight(self, t: Array) -> Array:
        # Far out, a formula such as t⁹⁹·exp(−t) gives ∞·0.
        weight = super()._weight(t)
        far = np.abs(t - self._origin) > 64 * self._length
        return np.where(np.isnan(weight) & far, 0, weight)

    def __repr__(self) -> str:
        return super().__repr__() + f", scale={self._scale:g}" * (self._scale != 1)

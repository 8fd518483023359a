"""Probability measures as quadrature rules that can be refined, and as sources of samples."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.special

from spectral_ip.linalg.arrays import Array, as_count, as_points
from spectral_ip.spaces.functions import L2
from spectral_ip.spaces.grids import Box, Cloud, Interval

_MOST_GAUSS_NODES, _MOST_ADAPTED_NODES = 1024, 256
_TAIL = 1e-20


class Measure(ABC):
    """A measure ν on points in d dimensions."""

    atomic = False
    """Whether it has only atoms, so that its quadrature is exact."""

    @abstractmethod
    def space(self, n: int) -> L2:
        """Return L²(ν) on about n nodes in all. A measure with finitely many atoms keeps those."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Return independent points, one per row."""

    @abstractmethod
    def ends(self) -> Array:
        """Return the least and the greatest value of each coordinate, in shape (d, 2)."""


def as_measure(measure: Any) -> Measure:
    """Return the measure of an L2 space, a pair (nodes, weights), a SciPy distribution, a list of them, or a sample."""
    if isinstance(measure, Measure):
        return measure
    if isinstance(measure, L2):
        return _Gridded(measure)
    if hasattr(measure, "rvs") and isinstance(getattr(measure, "cov", None), np.ndarray):
        return _Normal(measure)
    items = list(measure) if isinstance(measure, list | tuple) else [measure]
    if items and all(hasattr(item, "ppf") or hasattr(item, "icdf") for item in items):
        return _Independent(items)
    if hasattr(measure, "rvs"):
        raise TypeError(f"there is no quadrature rule for {type(measure).__name__}; pass a sample from it instead")
    if isinstance(measure, tuple) and len(measure) == 2:
        if np.ndim(measure[0]) == 0:
            raise TypeError("a tuple is read as (nodes, weights); for an interval, pass L2((a, b)) or a distribution")
        return _Gridded(L2.from_quadrature(*measure))
    points = as_points(measure, "the sample")
    return _Gridded(L2.from_quadrature(points, 1 / max(len(points), 1)))


class _Gridded(Measure):
    def __init__(self, space: L2) -> None:
        self._space, self._axes = space, space.grid.sides
        self.atomic = not self._axes

    def space(self, n: int) -> L2:
        if not self._axes:
            return self._space
        sides = [_rule(axis, _per_side(n, len(self._axes))) for axis in self._axes]
        return L2.on(_tensor(sides), self._space.density)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        X = self._space
        if not self._axes:
            return rng.choice(X.node_list.reshape(X.dim, -1), count, p=X.weights / X.weights.sum())
        low, high = self.ends().T
        if np.isinf(high - low).any():
            raise ValueError(f"{X} is unbounded, so it cannot be sampled by rejection; give a scipy.stats distribution")
        if X.density is None:
            return rng.uniform(low, high, (count, len(low)))
        ceiling, found = 2 * X.density_at(self.space(4096).node_list).max(), np.empty((0, len(low)))
        if ceiling * np.prod(high - low) > 1e3 * X.weights.sum() or any(axis.unbounded_density for axis in self._axes):
            raise ValueError("the density is too peaked to be sampled by rejection; give a scipy.stats distribution")
        while len(found) < count:
            points = rng.uniform(low, high, (4 * count + 1024, len(low)))
            heights = X.density_at(points[:, 0] if len(low) == 1 else points)
            found = np.vstack([found, points[rng.uniform(0, ceiling, len(points)) < heights]])
        return found[:count]

    def ends(self) -> Array:
        points = self._space.node_list.reshape(self._space.dim, -1)
        return np.array([(axis.a, axis.b) for axis in self._axes] or [(c.min(), c.max()) for c in points.T])


class _Independent(Measure):
    def __init__(self, laws: list[Any]) -> None:
        self._laws, self.atomic = laws, all(map(_is_discrete, laws))

    def space(self, n: int) -> L2:
        each = _per_side(n, len(self._laws))
        if all(getattr(getattr(law, "dist", law), "name", "") == "uniform" for law in self._laws):
            height = 1 / np.ptp(self.ends(), axis=1).prod()
            sides = [_rule(Interval(ends, 1, "gauss"), each) for ends in self.ends()]
            return L2.on(_tensor(sides), None if height == 1 else functools.partial(_constant, height))
        return L2.on(_tensor([_law_rule(law, each) for law in self._laws]))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.column_stack([_quantiles(law)[0](rng.uniform(size=count)) for law in self._laws])

    def ends(self) -> Array:
        return np.array([law.support() for law in self._laws], float)


class _Normal(_Independent):
    def __init__(self, law: Any) -> None:
        from scipy import stats

        super().__init__([stats.norm()] * len(law.mean))
        values, vectors = np.linalg.eigh(law.cov)
        self._mean, self._root = law.mean, np.sqrt(values.clip(0))[:, None] * vectors.T

    def space(self, n: int) -> L2:
        X = super().space(n)
        return L2.from_quadrature(self._mean + X.node_list.reshape(X.dim, -1) @ self._root, X.weights)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(self._mean + super().draw(count, rng) @ self._root)


def _constant(height: float, t: Array) -> Array:
    return np.full(len(t), height)


def _per_side(n: int, dimension: int) -> int:
    each = round(as_count(n, "n", least=1) ** (1 / dimension))
    if dimension > 1 and each < 4:
        raise ValueError(f"{n} nodes are too few for a product rule in {dimension} dimensions; pass a sample instead")
    return int(each)


def _rule(axis: Interval, n: int) -> Interval | Cloud:
    if axis.kind == "adapted":
        return axis.resized(min(n, _MOST_ADAPTED_NODES))
    if n <= _MOST_GAUSS_NODES or axis.has_cells:
        return axis.resized(n)
    # Finding one long Gauss rule costs n², so panels of a short one take over.
    panels, unit = n // 32, Interval((0, 1), 32, "gauss")
    width = (axis.b - axis.a) / panels
    nodes = axis.a + width * (np.arange(panels)[:, None] + unit.nodes).ravel()
    return Cloud(nodes, np.tile(width * unit.weights, panels))


def _is_discrete(law: Any) -> bool:
    return hasattr(law, "rvs") and hasattr(getattr(law, "dist", law), "pmf")


def _quantiles(law: Any) -> tuple[Any, Any]:
    return (law.ppf, law.isf) if hasattr(law, "ppf") else (law.icdf, law.iccdf)


def _law_rule(law: Any, n: int) -> Cloud:
    """Return a law's atoms, Gauss–Hermite nodes for a normal law, or else the tanh-sinh rule in its quantiles."""
    (lower, upper), family = _quantiles(law), getattr(law, "dist", law)
    if _is_discrete(law):
        ends = np.where(np.isfinite(law.support()), law.support(), [lower(1e-15), upper(1e-15)])
        atoms = family.xk + ends[0] - family.xk[0] if hasattr(family, "xk") else np.arange(ends[0], ends[1] + 1)
        nodes, weights = atoms.astype(float), law.pmf(atoms)
    elif getattr(family, "name", "") == "norm" and n < 64:
        standard, weights = scipy.special.roots_hermitenorm(n)
        nodes = law.mean() + law.std() * standard
    else:
        t = np.linspace(-1, 1, n + 2)[1:-1] * np.arcsinh(-np.log(_TAIL) / np.pi)
        tail = scipy.special.expit(-np.pi * np.sinh(np.abs(t)))
        nodes, weights = np.r_[lower(tail[t <= 0]), upper(tail[t > 0])], np.cosh(t) * tail * (1 - tail)
    kept = np.isfinite(nodes) & (weights > 0)
    if not kept.any():
        raise ValueError("the distribution has no finite quantiles; check its parameters")
    return Cloud(nodes[kept], weights[kept] / weights[kept].sum())


def _tensor(sides: list[Any]) -> Any:
    if len(sides) == 1:
        return sides[0]
    box = Box(sides)
    gridded = all(isinstance(side, Interval) for side in sides)
    return box if gridded else Cloud(box.nodes.reshape(-1, len(sides)), box.weights.ravel())

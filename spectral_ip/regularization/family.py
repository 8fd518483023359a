"""A filter bound to a spectrum: its scale, and the ordered set of parameters that rules search."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from spectral_ip.filters import ARRAYS, TSVD, Filter, IterativeFilter
from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.regularization.spectrum import Spectrum

if TYPE_CHECKING:
    from spectral_ip.regularization.expansion import Expansion

_BEYOND = 10.0 ** np.arange(1, 13)
_EVERY_COUNT_UP_TO = 32
_EVERY_RANK_UP_TO = 4096
_KEPT_ENTRIES = 2**18


class Family(ABC):
    """All the solutions that one filter gives for one spectrum.

    They are indexed by a position p ≥ 0, which is 0 for x = 0 and grows as the regularization weakens. Arrays of
    positions have shape (P, 1), shared by the right-hand sides, or (P, k).
    """

    discrete: ClassVar[bool] = True
    """Whether positions are integers."""
    parameter_name: ClassVar[str] = "iterations"
    candidate_type: ClassVar[Any] = None
    """The class that works out the solutions' figures, if they do not follow from filter factors."""
    depends_on_data: ClassVar[bool] = False
    """Whether the right-hand sides have different filter factors at the same position."""
    resolution: ClassVar[float] = 0.0
    """The width in log p below which a minimum is not worth refining."""
    expansion: "Expansion"
    """The vectors behind the spectrum, for the rules that need more than it."""

    def __init__(self, filter: Filter, spectrum: Spectrum) -> None:
        self.filter, self.spectrum = filter, spectrum

    @abstractmethod
    def factors(self, p: Array) -> Array:
        """Return the filter factors f = s·g(s), of shape (P, 1 or k, n)."""

    @abstractmethod
    def residuals(self, p: Array) -> Array:
        """Return r(s) = 1 − f, in the same shape."""

    @abstractmethod
    def grid(self, density: int) -> Array:
        """Return increasing positions from 0, about `density` to each decade of s."""

    @abstractmethod
    def textbook(self, p: Array) -> Array:
        """Return which positions regularise at a scale between σ₁ and max(σₙ, 16εσ₁)."""

    def grids(self, density: int) -> Iterator[tuple[Array, float]]:
        """Yield ever longer grids, each with the position up to which an optimum on it can be trusted."""
        yield self.grid(density), np.inf

    def trace_residuals(self, p: Array) -> Array | None:
        """Return the r that counts degrees of freedom, if it is not `residuals`."""
        return None

    def gain_at(self, s: float, p: Array) -> Array:
        """Return g at an s below the spectrum."""
        probe = replace(self.spectrum, s=np.array([s]))
        return type(self)(self.filter, probe).factors(p)[..., 0] / s

    def last(self) -> Any:
        """Return the position past which there are no more solutions, for all right-hand sides or for each."""
        return np.inf

    def position_of(self, scale: float) -> float:
        """Return the position that regularises like Tikhonov with λ = σ₁²/scale."""
        return scale

    def position(self) -> float:
        """Return the position of the filter's own parameter."""
        return float(self.filter.parameter)

    def parameters(self, p: Array) -> Array:
        """Return the parameters, in the user's units, at these positions."""
        return p.astype(int) if p.max(initial=0) < 2**62 else p

    def filter_at(self, p: float) -> Filter:
        """Return the filter with the parameter of this position."""
        return self.filter.at(int(p))

    @cached_property
    def _finest(self) -> float:
        return 1 / max(float(self.spectrum.s.min(initial=1)), (16 * EPS) ** 2)

    def _scales(self, density: int) -> Array:
        """Return values of 1/s across the spectrum, and more sparsely beyond both its ends."""
        # All but the last are fixed, so that a route which sees less of the spectrum has the same grid where it does.
        across = np.append(10 ** (np.arange(density * np.log10(self._finest) - 0.3) / density), self._finest)
        across = np.append(1.0, across) if across[0] > 1 + 1e-6 else across
        below = 10.0 ** np.arange(1, 12.5 + np.log10(1 / self.spectrum.s.min(initial=1) / self._finest))
        return np.concatenate([1 / _BEYOND[::-1], across, across[-1] * below])


class RealFamily(Family):
    """A filter with a real parameter; p = σ₁²/λ, and p = ∞ is the least-squares solution."""

    discrete = False
    parameter_name = "lam"

    def __init__(self, filter: Filter, spectrum: Spectrum) -> None:
        super().__init__(filter, spectrum)
        power = _units_of_lam(filter)
        # A filter that holds a constant with units is not scale-free, so it is evaluated at the true s.
        self._power, self._unit = (power, 1.0) if power else (1.0, spectrum.norm**2)

    def factors(self, p: Array) -> Array:
        s = self.spectrum.s * self._unit
        return self._evaluate(lambda filter: s * filter.g(s, ARRAYS), p, 0.0)

    def residuals(self, p: Array) -> Array:
        return self._evaluate(lambda filter: filter.r(self.spectrum.s * self._unit, ARRAYS), p, 1.0)

    def _evaluate(self, formula: Any, p: Array, at_zero: float) -> Array:
        ends = (p == 0) | (p == np.inf)
        lam = (self._unit / np.where(ends, 1, p)[..., None]) ** self._power
        values = _checked(formula, self.filter.at(lam), (*p.shape, len(self.spectrum.s)))
        values[p == 0], values[p == np.inf] = at_zero, 1 - at_zero
        return values

    def grid(self, density: int) -> Array:
        return np.concatenate([[0], self._scales(density), [np.inf]])

    def textbook(self, p: Array) -> Array:
        return (p >= 1) & (p <= self._finest * (1 + 1e-5))

    def position(self) -> float:
        with np.errstate(divide="ignore", over="ignore"):
            p = float((self.spectrum.norm / np.float64(self.filter.parameter) ** (0.5 / self._power)) ** 2)
        return np.inf if p > 1e280 else p if p > 1e-280 else 0.0

    def parameters(self, p: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            lam: Array = (self.spectrum.norm / np.sqrt(p)) ** (2 * self._power)
        return lam

    def filter_at(self, p: float) -> Filter:
        return self.filter.at(float(self.parameters(np.array(p))))


class CountFamily(Family):
    """A filter whose parameter, and position, is a number of iterations."""

    def __init__(self, filter: IterativeFilter, spectrum: Spectrum) -> None:
        super().__init__(filter, spectrum)
        self._step = filter.relative_step(spectrum.norm) if len(spectrum.s) else 1.0
        self._s = self._step * spectrum.s.clip(max=1)
        self._longest: dict[str, tuple[Array, Array]] = {}
        _require_consistent(filter.at(np.array([3.0])), np.array([0.013, 0.3, 0.9]))

    def factors(self, p: Array) -> Array:
        return self._evaluate("f", lambda f: self._s * f.g(self._s, ARRAYS), p)

    def residuals(self, p: Array) -> Array:
        return self._evaluate("r", lambda f: f.r(self._s, ARRAYS), p)

    def _evaluate(self, name: str, formula: Any, p: Array) -> Array:
        """Work each distinct count out once. The longest table so far, a search's grid, is kept for the next search."""
        counts, rows = self._longest.get(name, (np.zeros(0), np.zeros(0)))
        index = np.searchsorted(counts, p)
        if len(counts) == 0 or not np.array_equal(counts[index.clip(max=len(counts) - 1)], p):
            known, counts = len(counts), np.unique(p)
            # No iterations mean x = 0, where a formula may well give 0·∞.
            rows = _checked(formula, self.filter.at(counts[:, None].clip(1)), (len(counts), len(self._s)))
            rows[counts == 0] = name == "r"
            index = np.searchsorted(counts, p)
            if len(counts) > known and rows.size <= _KEPT_ENTRIES:
                self._longest[name] = counts, rows
        values: Array = rows[index]
        return values

    def position_of(self, scale: float) -> float:
        return float(np.round(self._count(scale)))

    def grid(self, density: int) -> Array:
        counts: Array = np.ceil(self._count(self._scales(density)))
        grid: Array = np.union1d(np.arange(_EVERY_COUNT_UP_TO + 1.0), counts)
        return grid

    def textbook(self, p: Array) -> Array:
        return (p >= 1) & (p <= float(np.ceil(self._count(self._finest))))

    def _count(self, scale: Any) -> Any:
        """Return about how many iterations it takes for g(0), which plays the part of 1/λ, to reach `scale`."""
        few, many = self._gains
        return 100 * (scale / few) ** (np.log(4) / np.log(many / few))

    @cached_property
    def _gains(self) -> Array:
        counts = np.array([[100.0], [400.0]])
        return self._step * _checked(lambda f: f.g(np.array([1e-10]), ARRAYS), self.filter.at(counts), (2, 1))[:, 0]


class TruncationFamily(Family):
    """The truncated SVD; p counts the distinct singular values kept."""

    parameter_name = "rank"
    filter: TSVD

    def factors(self, p: Array) -> Array:
        return (self.spectrum.levels[2] < p[..., None]) * 1.0

    def residuals(self, p: Array) -> Array:
        return 1 - self.factors(p)

    def grid(self, density: int) -> Array:
        count = len(self.spectrum.levels[0])
        if count <= _EVERY_RANK_UP_TO:
            return np.arange(count + 1.0)
        return np.append(0, np.unique(np.geomspace(1, count, 64 * density).round()))

    def level_sums(self, measure: Array) -> Array:
        """Return the sums of an (n, k) measure over each distinct singular value, largest first."""
        order, starts = self._groups
        return measure[order] if len(starts) == len(order) else np.add.reduceat(measure[order], starts)

    def split_sums(self, kept: Array | None, dropped: Array | None, p: Array) -> Array:
        """Return the sum of one measure over the atoms kept and of another over the rest, by running totals."""
        total, at = np.zeros(p.shape), p.astype(int)
        for measure, way in ((kept, 1), (dropped, -1)):
            if measure is not None:
                sums = self.level_sums(measure)
                running = np.zeros((len(sums) + 1, sums.shape[1]))
                np.cumsum(sums[::way], axis=0, out=running[1:])
                total = total + np.take_along_axis(running[::way], at, axis=0)
        return total

    def position_of(self, scale: float) -> float:
        return float(np.sum(self.spectrum.levels[0] * scale >= 1))

    @cached_property
    def _groups(self) -> tuple[Array, Array]:
        level = self.spectrum.levels[2]
        order = np.argsort(level, kind="stable")
        return order, np.flatnonzero(np.diff(level[order], prepend=-1))

    def textbook(self, p: Array) -> Array:
        return (p >= 1) & (p <= max(1, np.sum(self.spectrum.levels[0] * self._finest > 1 + 1e-9)))

    def gain_at(self, s: float, p: Array) -> Array:
        return np.zeros(p.shape)

    def position(self) -> float:
        s = self.spectrum.levels[0]
        if self.filter.rank is not None:
            return float(min(int(np.searchsorted(self._ranks, self.filter.rank)), len(s)))
        edge = np.sqrt(self.filter.lam) if self.filter.threshold is None else self.filter.threshold
        return float(np.sum(np.sqrt(s) * self.spectrum.norm >= edge * (1 - 1e-10)))

    def parameters(self, p: Array) -> Array:
        ranks: Array = self._ranks[p.astype(int)]
        return ranks

    def filter_at(self, p: float) -> Filter:
        return TSVD(rank=int(self._ranks[int(p)]))

    @cached_property
    def _ranks(self) -> Array:
        return np.append(0, np.cumsum(self.spectrum.levels[1])).round().astype(int)


def _checked(formula: Any, filter: Filter, shape: tuple[int, ...]) -> Array:
    """Return a filter's formula as a fresh array. Overflow on the way is harmless if the result is finite."""
    with np.errstate(all="ignore"):
        values: Array = np.asarray(formula(filter), float)
        if not np.isfinite(values.sum()):
            raise ValueError(f"{type(filter).__name__} is not finite on this spectrum; write g and r without overflow")
    return values if values.shape == shape and values.flags.owndata else np.broadcast_to(values, shape).copy()


def _require_consistent(filter: Filter, s: Array) -> None:
    if np.abs(_checked(lambda f: s * f.g(s, ARRAYS) + f.r(s, ARRAYS), filter, s.shape) - 1).max() > 1e-9:
        raise ValueError(f"{type(filter).__name__} is inconsistent: its r(s) is not 1 − s·g(s)")


def _units_of_lam(filter: Filter) -> float | None:
    """Return d if the filter factors depend on λ and s only through λ/sᵈ."""
    s = np.array([0.013, 0.3, 0.9, 1.7, 40.0])

    def factors(s: Array, lam: float) -> Array:
        return _checked(lambda f: s * f.g(s, ARRAYS), filter.at(lam), s.shape)

    def holds(power: float) -> bool:
        return all(np.abs(factors(c * s, c**power) - reference).max() <= 1e-11 for c in (4.0, 0.1))

    _require_consistent(filter.at(1.0), s)
    reference = factors(s, 1.0)
    between = reference[(reference > 0.01) & (reference < 0.99)]
    if len(between) and holds(1.0):
        return 1.0
    # Doubling λ moves the s at which the factors pass any level by 2^(1/d). Unlike a slope, that serves a sharp cut.
    low, middle, high = (_crossing(filter.at(lam), np.append(between, 0.5)[0]) for lam in (0.5, 1.0, 2.0))
    if not (high - low and abs(high - 2 * middle + low) < 1e-11):
        return None
    power = 2 / (high - low)
    return power if abs(power) < 200 and holds(power) else None


def _crossing(filter: Filter, level: float) -> float:
    """Return log₂ of the first s at which the filter factors rise to this level, or NaN if there is none."""
    logs = np.linspace(-200, 200, 1600)
    for _ in range(8):
        with np.errstate(all="ignore"):
            f = 2**logs * filter.g(2**logs, ARRAYS)
        rises = np.flatnonzero((f[:-1] < level) & (f[1:] >= level) & np.isfinite(f[1:]))
        if not len(rises):
            return np.nan
        logs = np.linspace(logs[rises[0]], logs[rises[0] + 1], 128)
    return float(logs[0])

"""Families whose figures are sums against a spectrum: the filter's scale, and the parameters that rules search."""

import collections
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.filters import ARRAYS, Filter, IterativeFilter
from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators.algebra import factors
from spectral_ip.regularization.families import binning
from spectral_ip.regularization.families.base import OFFERS, ORIGIN, Candidates, Coarsened, Family
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.scale import evaluated, require_consistent, units_of_lam
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.spaces import Block

_BEYOND = 10.0 ** np.arange(1, 13)
EVERY_COUNT_UP_TO = 32
_KEPT_ENTRIES = 2**18
_CHUNK = 2**16


class SpectralFamily(Family):
    """A filter bound to a spectrum, or to an expansion, which also has the vectors behind its spectrum."""

    def __init__(self, filter: Filter, source: Spectrum | Expansion) -> None:
        self.filter, self._spectrum = filter, getattr(source, "spectrum", source)
        self._vectors: Any = None if self._spectrum is source else source

    @property
    def offers(self) -> frozenset[str]:
        return frozenset(["factors"] if self._vectors is None else OFFERS)

    @property
    def spectrum(self) -> Spectrum:
        spectrum: Spectrum = self._spectrum  # type: ignore[assignment]
        return spectrum

    @property
    def vectors(self) -> Expansion:
        vectors: Expansion = self._vectors or super().vectors
        return vectors

    def on(self, source: Spectrum | Expansion) -> "SpectralFamily":
        """Return the same filter's family for other data."""
        return type(self)(self.filter, source)

    def live(self) -> tuple[Array, Family]:
        # The first few atoms nearly always settle it.
        seen = self.spectrum.part(slice(_CHUNK)).data.any(axis=0) if len(self.spectrum.trace) > _CHUNK else np.False_
        live = np.flatnonzero(seen if seen.all() else self.spectrum.data.any(axis=0))
        return live, self if len(live) in (0, self.count) else self.on((self._vectors or self.spectrum).columns(live))

    def coarsened(self, by_sums: bool) -> Coarsened | None:
        if not binning.is_long(self.spectrum):
            return None
        return Coarsened(self.on(binning.binned(self.spectrum)), np.asarray)

    @cached_property
    def _finest(self) -> float:
        return 1 / max(self.spectrum.least, (16 * EPS) ** 2)

    def _scales(self, density: int) -> Array:
        """Return values of 1/s across the spectrum, and more sparsely beyond both its ends."""
        # All but the last are fixed, so that a route which sees less of the spectrum has the same grid where it does.
        across = np.append(10 ** (np.arange(density * np.log10(self._finest) - 0.3) / density), self._finest)
        across = np.append(1.0, across) if across[0] > 1 + 1e-6 else across
        below = 10.0 ** np.arange(1, 12.5 + np.log10(1 / self.spectrum.least / self._finest))
        return np.concatenate([1 / _BEYOND[::-1], across, across[-1] * below])


class Blockwise(Candidates):
    """Candidates whose figures are summed over a few atoms at a time, in the processor's cache."""

    family: SpectralFamily
    _total: Array | None = None

    @cached_property
    def z(self) -> Block:
        system, coefficients = self.family.vectors.system, self.family.vectors.coefficients
        count, rank = len(self.p), len(system.sigma)
        require_memory(4 * count * rank, f"{count:,} solutions of {rank:,} entries", "take them one by one")
        result = np.empty((rank, count * coefficients.shape[1]), coefficients.dtype)
        for part, f in self._sweep():
            np.multiply(f.reshape(-1, f.shape[2]).T / system.sigma[part, None], coefficients[part], out=result[part])
        # Factor by factor, so that each intermediate image is freed as soon as it has been used.
        for factor in reversed(factors(system.right)):
            result = factor.matmat(result)
        return result

    def _sweep(self) -> Iterator[tuple[slice, Array]]:
        """Yield the factors block by block, and keep the figures, which cost little more on the way."""
        whole, width = self.spectrum, max(_CHUNK // len(self.p), 1024)
        total = np.zeros((3, len(self.p), whole.count))
        for start in range(0, len(whole.trace), width):
            part = slice(start, start + width)
            few = whole.part(part)
            family = self.family.on(few)
            f, r = family.factors(self.p), family.residuals(self.p)
            # BLAS would wake its threads for each of these short sums, and leave them spinning during the transform.
            total[0] += np.einsum("pkn,nk->pk", r * r, few.data)
            total[1] += np.einsum("pkn,nk->pk", f * f / few.s, few.data)
            total[2] += np.einsum("pkn,n->pk", f, few.trace)
            yield part, f
        self._total = total

    @property
    def _sums(self) -> Array:
        if self._total is None:
            collections.deque(self._sweep(), maxlen=0)
        assert self._total is not None
        return self._total

    @cached_property
    def misfit(self) -> Array:
        misfit: Array = self._sums[0] + self.spectrum.outside
        return misfit

    @cached_property
    def size(self) -> Array:
        size: Array = self._sums[1]
        return size

    @cached_property
    def dof(self) -> Array:
        dof: Array = self._sums[2] + self.spectrum.free
        return dof


class FormulaFamily(SpectralFamily):
    """A filter whose factors are a formula in s, so that each atom can be treated on its own."""

    def reported(self, p: Array) -> Candidates:
        return Blockwise(self, p) if len(self.spectrum.trace) > _CHUNK else self.at(p)

    def gain_at(self, s: float, p: Array) -> Array:
        return self.on(replace(self.spectrum, s=np.array([s]))).factors(p)[..., 0] / s


class RealFamily(FormulaFamily):
    """A filter with a real parameter; p = σ₁²/λ, and p = ∞ is the least-squares solution."""

    discrete = False
    parameter_name = "lam"

    def __init__(self, filter: Filter, source: Spectrum | Expansion) -> None:
        super().__init__(filter, source)
        spectrum = self.spectrum
        power = units_of_lam(filter)
        # A filter that holds a constant with units is not scale-free, so it is evaluated at the true s.
        self._power, self._unit = (power, 1.0) if power else (1.0, spectrum.norm**2)
        self._scale_free = bool(power)

    def factors(self, p: Array) -> Array:
        s = self.spectrum.s * self._unit
        return self._evaluate(lambda filter: s * filter.g(s, ARRAYS), p, 0.0)

    def residuals(self, p: Array) -> Array:
        return self._evaluate(lambda filter: filter.r(self.spectrum.s * self._unit, ARRAYS), p, 1.0)

    def _evaluate(self, formula: Any, p: Array, at_zero: float) -> Array:
        ends = (p == 0) | (p == np.inf)
        lam = (self._unit / np.where(ends, 1, p)[..., None]) ** self._power
        values = evaluated(formula, self.filter.at(lam), (*p.shape, len(self.spectrum.s)))
        values[p == 0], values[p == np.inf] = at_zero, 1 - at_zero
        return values

    @property
    def bounded(self) -> bool:
        return bool(self._gains[0] <= 2 * self._gains[1:].max())

    def greatest_gain(self, p: Array) -> Array:
        if not self.bounded:
            # The scale at which it filters has to stand in.
            return p
        return p * self._gains.max() if self._scale_free else super().greatest_gain(p)

    @cached_property
    def _gains(self) -> Array:
        """g at p = 1, from next to 0 upwards."""
        s = np.append(ORIGIN, np.geomspace(1e-10, 1e6, 4001))
        with np.errstate(all="ignore"):
            gains: Array = self._unit * self.filter.at(self._unit**self._power).g(s * self._unit, ARRAYS)
        return np.where(np.isfinite(gains), gains, 0 * s)

    def grid(self, density: int) -> Array:
        return np.concatenate([[0], self._scales(density), [np.inf]])

    def textbook(self, p: Array) -> Array:
        return (p >= 1) & (p <= self._finest * (1 + 1e-5))

    def position(self, filter: Filter) -> float:
        with np.errstate(divide="ignore", over="ignore"):
            p = float((self.spectrum.norm / np.float64(filter.parameter) ** (0.5 / self._power)) ** 2)
        return np.inf if p > 1e280 else p if p > 1e-280 else 0.0

    def parameters(self, p: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            lam: Array = (self.spectrum.norm / np.sqrt(p)) ** (2 * self._power)
        return lam


class CountFamily(FormulaFamily):
    """A filter whose parameter, and position, is a number of iterations."""

    def __init__(self, filter: IterativeFilter, source: Spectrum | Expansion) -> None:
        super().__init__(filter, source)
        spectrum = self.spectrum
        self._step = filter.relative_step(spectrum.norm) if len(spectrum.s) else 1.0
        self._s = self._step * spectrum.s.clip(max=1)
        self._longest: dict[str, tuple[Array, Array]] = {}
        require_consistent(filter.at(np.array([3.0])), np.array([0.013, 0.3, 0.9]))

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
            rows = evaluated(formula, self.filter.at(counts[:, None].clip(1)), (len(counts), len(self._s)))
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
        grid: Array = np.union1d(np.arange(EVERY_COUNT_UP_TO + 1.0), counts)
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
        return self._step * evaluated(lambda f: f.g(np.array([1e-10]), ARRAYS), self.filter.at(counts), (2, 1))[:, 0]

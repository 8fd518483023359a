"""The marginal likelihood of a spectrum, under a prior whose smoothness adapts to the data.

Tikhonov's prior gives the coefficient of y along uᵢ the variance η²(1 + sᵢ/λ). If x is smoother than that prior says,
the likelihood would blame the operator. So here the variance is η²(1 + sᵢ·exp hᵢ), for a curve h that is fitted too: it
is piecewise linear in log s, with two knots to each doubling of the rank.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.regularization.families.spectrum import Spectrum

_LOWEST = 2 * np.log(EPS)
_POOL_FROM, _POOLS = 1000, 16


class Stiffness(NamedTuple):
    """The standard deviations that h is allowed from knot to knot: in its fall, its rise, and the change of either."""

    fall: float
    rise: float
    bend: float


LIKELY, POSSIBLE = Stiffness(2, 0.5, 0.3), Stiffness(10, 1, 10)
"""Near a power law in the rank, for the estimate; and nearly anything that does not grow rougher, for its error."""


class Explanation(NamedTuple):
    """The best h: each atom's share r of noise, the energy Σr·data that is left, and the rest of −2·log likelihood."""

    r: Array
    energy: float
    complexity: float


@dataclass(frozen=True, eq=False)
class Marginal:
    """The likelihood of one right-hand side. Energies are in units of the spectrum's scale²."""

    spectrum: Spectrum

    @cached_property
    def variance(self) -> float | None:
        """That of the noise, if it is stated."""
        noise = self.spectrum.noise
        return float(noise / self.spectrum.scale[0]) ** 2 if noise else None

    @property
    def parts(self) -> int:
        """The number of real numbers in each coefficient."""
        return 1 + self.spectrum.is_complex

    def deviance(self, energy: float, complexity: float) -> float:
        """Return −2·log likelihood, up to a constant. A noise level that is not stated takes its best value."""
        if self.variance is not None:
            return self.parts * (energy / self.variance + complexity)
        return float(
            self.parts * (self.spectrum.m * (np.log(energy) + 2 * np.log(self.spectrum.scale[0])) + complexity)
        )

    def explain(self, stiffness: Stiffness) -> Explanation:
        """Return the best curve h of this stiffness."""
        logs, data, trace = self._pooled
        count = len(self._knots)
        basis = np.column_stack([self._curve(logs, unit) for unit in np.eye(count)])
        h = self._minimise(logs, data, trace, basis, np.full(count, self.level), stiffness)
        z = self._logs + self._curve(self._logs, h)
        energy, complexity = self._sums(z, self.spectrum.data[:, 0], self.spectrum.trace)
        return Explanation(special.expit(-z), energy, complexity + _roughness(h, stiffness)[0] / self.parts)

    @cached_property
    def level(self) -> float:
        """log(σ₁²/λ) for plain Tikhonov's best λ, which is the best constant h."""
        logs, data, trace = self._pooled
        grid = np.arange(-10, -_LOWEST, 2.0)
        best = min(grid, key=lambda h: self.deviance(*self._sums(logs + h, data, trace)))
        return float(self._minimise(logs, data, trace, np.ones((len(logs), 1)), np.array([best]), LIKELY)[0])

    def _sums(self, z: Array, data: Array, trace: Array) -> tuple[float, float]:
        # The floor is the data's rounding error, which keeps exact data from having an infinite likelihood.
        energy = data @ special.expit(-z) + self.spectrum.outside[0] + (100 * EPS) ** 2
        return float(energy), float(trace @ np.logaddexp(0, z))

    def _minimise(self, logs: Array, data: Array, trace: Array, basis: Array, h: Array, stiffness: Stiffness) -> Array:
        def terms(h: Array) -> tuple[float, Array, Array]:
            z = logs + basis @ h
            f, r, (energy, complexity) = special.expit(z), special.expit(-z), self._sums(z, data, trace)
            weight = self.spectrum.m / energy if self.variance is None else 1 / self.variance
            pull = weight * data * r * f
            slope, curvature = (trace * f - pull) @ basis, (basis.T * (trace * f * r + pull * (f - r))) @ basis
            if self.variance is None:
                curvature -= np.outer(pull @ basis, pull @ basis) / self.spectrum.m
            own = _roughness(h, stiffness)
            value = self.deviance(energy, complexity) + own[0]
            return value, self.parts * slope + own[1], self.parts * curvature + own[2]

        return _newton(terms, h)

    @cached_property
    def _logs(self) -> Array:
        logs: Array = np.log(self.spectrum.s)
        return logs

    @cached_property
    def _knots(self) -> Array:
        """Return −log s, averaged over windows of the rank. Unlike a single value, that moves smoothly past ties."""
        order, m = np.argsort(-self._logs), self.spectrum.m
        counts = np.append(self.spectrum.trace[order], m + 1)
        totals = np.cumsum(counts * -np.append(self._logs[order], _LOWEST))
        edges = np.append(0, np.unique(np.round(2 ** np.arange(0, np.log2(max(round(m), 2)) + 0.1, 0.5))))
        means = np.diff(np.interp(edges, np.append(0, np.cumsum(counts)), np.append(0, totals))) / np.diff(edges)
        knots: Array = np.maximum.accumulate(means) + 1e-4 * np.arange(len(means))
        return knots

    def _curve(self, logs: Array, h: Array) -> Array:
        return np.interp(-logs, self._knots, h)

    @cached_property
    def _pooled(self) -> tuple[Array, Array, Array]:
        """Return log s and the two measures. A long spectrum is shared out linearly among a few atoms to each knot."""
        data, trace = self.spectrum.data[:, 0], self.spectrum.trace
        if len(trace) < _POOL_FROM:
            return self._logs, data, trace
        ends = np.r_[-1e-4, self._knots, max(self._knots[-1], -self._logs.min()) + 1e-4]
        nodes = np.interp(np.arange((len(ends) - 1) * _POOLS + 1) / _POOLS, np.arange(len(ends)), ends)
        share, left = np.modf(np.interp(-self._logs, nodes, np.arange(len(nodes))))
        places = np.r_[left, left + 1].astype(int).clip(max=len(nodes) - 1)
        data, trace = (np.bincount(places, np.r_[w * (1 - share), w * share], len(nodes)) for w in (data, trace))
        return -nodes, data, trace


def _roughness(h: Array, stiffness: Stiffness) -> tuple[float, Array, Array]:
    """Return −2·log of the prior on h, with its gradient and Hessian. The level is all but free."""
    steps, others = _differences(len(h), stiffness.bend)
    rows = np.vstack([steps / np.where(steps @ h > 0, stiffness.rise, stiffness.fall)[:, None], others])
    scores = rows @ h
    return float(scores @ scores), 2 * scores @ rows, 2 * rows.T @ rows


@cache
def _differences(count: int, bend: float) -> tuple[Array, Array]:
    unit = np.eye(count)
    return np.diff(unit, axis=0), np.vstack([np.diff(unit, 2, axis=0) / bend, unit[:1] / 300])


def _newton(terms: Callable[[Array], tuple[float, Array, Array]], h: Array) -> Array:
    """Minimise by Newton's steps, made to descend. SciPy's trust regions take four times as long on these."""
    value, slope, curvature = terms(h)
    for _ in range(100):
        sizes, axes = np.linalg.eigh(curvature)
        step = -axes @ (slope @ axes / np.abs(sizes).clip(1e-12))
        if -slope @ step < 1e-7:
            # Below the value's rounding error, a last full step still doubles the digits.
            return h + step if np.abs(step).max() < 0.1 else h
        step *= min(1, 20 / np.abs(step).max())
        while not (trial := terms(h + step))[0] < value:
            if np.abs(step := step / 3).max() < 1e-9:
                return h
        h, (value, slope, curvature) = h + step, trial
    return h

"""The truncated SVD as a family of solutions, whose sums are running totals."""

from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families import binning
from spectral_ip.regularization.families.base import Candidates, Coarsened
from spectral_ip.regularization.families.spectral import SpectralFamily

_EVERY_RANK_UP_TO = 4096


class TruncationFamily(SpectralFamily):
    """The truncated SVD; p counts the distinct singular values kept."""

    parameter_name = "rank"

    def at(self, p: Array) -> Candidates:
        return _Truncations(self, p)

    def factors(self, p: Array) -> Array:
        return (self.spectrum.levels[2] < p[..., None]) * 1.0

    def grid(self, density: int) -> Array:
        count = len(self.spectrum.levels[0])
        if count <= _EVERY_RANK_UP_TO:
            return np.arange(count + 1.0)
        return np.append(0, np.unique(np.geomspace(1, count, 64 * density).round()))

    def across(self) -> Array:
        return binning.cuts(self.spectrum)[1:] * 1.0

    def sum_cost(self, columns: int) -> int:
        return self.count

    def coarsened(self, by_sums: bool) -> Coarsened | None:
        if by_sums or not binning.is_long(self.spectrum):
            return None
        coarse, cuts = binning.between_cuts(self.spectrum)
        return Coarsened(self.on(coarse), lambda p: cuts[p.astype(int)])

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

    def position(self, filter: Any) -> float:
        s = self.spectrum.levels[0]
        if filter.rank is not None:
            return float(min(int(np.searchsorted(self._ranks, filter.rank)), len(s)))
        edge = np.sqrt(filter.lam) if filter.threshold is None else filter.threshold
        return float(np.sum(np.sqrt(s) * self.spectrum.norm >= edge * (1 - 1e-10)))

    def parameters(self, p: Array) -> Array:
        ranks: Array = self._ranks[p.astype(int)]
        return ranks

    @cached_property
    def _ranks(self) -> Array:
        return np.append(0, np.cumsum(self.spectrum.levels[1])).round().astype(int)


class _Truncations(Candidates):
    family: TruncationFamily

    @property
    def change(self) -> Array:
        steps = self.family.level_sums(self.spectrum.data / self.spectrum.s[:, None])
        return np.take_along_axis(steps, (self.p.astype(int) - 1).clip(0), axis=0)

    def moment(self, formula: Callable[[Any], Any], measure: Array | None = None) -> Array:
        measure = self.spectrum.data if measure is None else measure
        ends = (np.reshape(formula(SimpleNamespace(f=f, r=1 - f)), (-1, 1)) for f in np.array([1.0, 0.0]))
        kept, dropped = (weight * measure if weight.any() else None for weight in ends)
        return self.family.split_sums(kept, dropped, self.p)

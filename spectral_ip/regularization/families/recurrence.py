"""A recurrence as a family of solutions, which grows only as far as a search needs."""

from collections.abc import Iterator

import numpy as np

from spectral_ip.filters import RecurrenceFilter, Showalter
from spectral_ip.filters.recurrence import Run
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.errors import ParameterChoiceError
from spectral_ip.regularization.families.base import ORIGIN, Outlook
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.spectral import EVERY_COUNT_UP_TO, FormulaFamily, RealFamily
from spectral_ip.regularization.families.spectrum import Spectrum

_MARGIN, _LAST_MARGIN = 4, 1.25
"""A minimum is trusted once so many times its steps have shown no lower one, or when there are no more steps."""
_PATH_STEPS = 2**12
_CONVERGED, _STEADY = 1e-9, 1e-3
"""The |r| at which the iterates have reached their limit, and at which they are too near it to need a margin."""


class RecurrenceFamily(FormulaFamily):
    """The iterates of a `RecurrenceFilter`; the position is their number."""

    stepped = True
    filter: RecurrenceFilter

    def __init__(self, filter: RecurrenceFilter, source: Spectrum | Expansion) -> None:
        super().__init__(filter, source)
        spectrum = self.spectrum
        self._step = filter.relative_step(spectrum.norm) if len(spectrum.s) else 1.0
        # A last atom at 0 gives g(0), which says how far the iteration has come.
        self._s = np.append(self._step * spectrum.s.clip(max=1), 0)
        self._run = Run(filter, self._s)
        self._last: tuple[Array, Array, Array] | None = None

    def factors(self, p: Array) -> Array:
        factors: Array = (self._s * self._at(p)[0])[..., :-1]
        return factors

    def residuals(self, p: Array) -> Array:
        return self._at(p)[1][..., :-1].copy()

    def gain_at(self, s: float, p: Array) -> Array:
        return self._step * self._at(p)[0][..., -1] if s <= ORIGIN**0.25 else super().gain_at(s, p)

    def _at(self, p: Array) -> tuple[Array, Array]:
        """Return g and r. A rule mostly asks for both, one after the other."""
        if self._last is None or not np.array_equal(self._last[0], p):
            counts, rows = np.unique(p, return_inverse=True)
            g, r = self._run.at(counts)
            self._last = p.copy(), g[rows.reshape(p.shape)], r[rows.reshape(p.shape)]
        return self._last[1:]

    def last(self) -> float:
        return float(self.filter.most_steps)

    def grid(self, density: int) -> Array:
        """Return counts across the spectrum, or as far as is quick."""
        return _counts(self._reaching(self._finest, min(_PATH_STEPS, self.last())), density)

    def grids(self, density: int) -> Iterator[tuple[Array, float]]:
        for depth in self._depths(self.last()):
            left = np.abs(self.residuals(np.array([[depth - 1], [depth]]))).max(initial=0)
            if left < _CONVERGED:
                yield _counts(depth, density), np.inf
                return
            margin = _MARGIN if depth < self.last() else _LAST_MARGIN
            yield _counts(depth, density), depth if left < _STEADY else depth / margin

    def outlook(self, p: float) -> Outlook | None:
        """Return the gradient flow, matched by g(0), which is taken to go on growing as the same power of k."""
        halfway, reached = self.gain_at(ORIGIN, np.array([p // 2, p])).clip(1e-30)
        last = reached * (self.last() / p) ** np.log2(reached / halfway)
        return Outlook(RealFamily(Showalter(), self._vectors or self.spectrum), reached, last)

    def textbook(self, p: Array) -> Array:
        inside: Array = (p >= 1) & (self.gain_at(ORIGIN, (p - 1).clip(0)) < self._finest)
        return inside

    def position_of(self, scale: float) -> float:
        depth = self._reaching(scale, self.last())
        if self.gain_at(ORIGIN, np.array([depth]))[0] < scale:
            raise ParameterChoiceError(
                f"{type(self.filter).__name__} does not reach so small a λ in its most_steps, {depth:,.0f}; raise that"
            )
        low, high = 0.0, depth
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.gain_at(ORIGIN, np.array([middle]))[0] < scale else (low, middle)
        ends = np.array([low, high])
        return float(ends[np.abs(self.gain_at(ORIGIN, ends) - scale).argmin()])

    def _reaching(self, scale: float, most: float) -> float:
        """Return the first depth at which g(0) reaches the scale, or else the last."""
        return next((d for d in self._depths(most) if self.gain_at(ORIGIN, np.array([d]))[0] >= scale), most)

    def _depths(self, most: float) -> Iterator[float]:
        depth = float(EVERY_COUNT_UP_TO)
        while depth < most:
            yield depth
            depth *= 2
        yield most


def _counts(depth: float, density: int) -> Array:
    """Return counts up to `depth`. Those of an accelerated method span two decades of s in one of their own."""
    spaced = np.round(10 ** (np.arange(2 * density * np.log10(depth) - 0.3) / (2 * density)))
    counts: Array = np.union1d(np.append(spaced, depth), np.arange(min(depth, EVERY_COUNT_UP_TO) + 1.0))
    return counts

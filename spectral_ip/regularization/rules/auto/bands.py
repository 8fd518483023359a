"""A spectrum pooled into a few dozen overlapping bands, so that the rule's cost does not grow with the problem."""

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.portrait import Tables
from spectral_ip.regularization.families.spectrum import Spectrum

_LOG_RANK_WIDTH, _LOG_S_WIDTH = 0.3, 2.5


class Bands:
    """Hat functions of log s, which depend on the operator alone, and the means of each.

    What lies outside the range is one more band. A quadrature cannot tell that from the least singular values, so
    there the last band holds both.

    Attributes
    ----------
    hats : (B, n) array
        Each atom's share in each band.
    count : (B,) array
        The dimensions in each band.
    measured : (k, B) array
        The same without equations that only repeat others.
    energy : (k, B) array
        The mean of |β|² in each, over its mean in all.
    y, x, length : arrays with B rows
        The means of the portrait's `Tables`.
    white : (B,) array
        The signal that a white x gives.
    inside : (B,) array
        The share of each band that some x may reach.
    apart : bool
        Whether the last band lies wholly outside the range.
    """

    def __init__(self, spectrum: Spectrum) -> None:
        assert spectrum.portrait is not None
        self.spectrum, self.portrait = spectrum, (portrait := spectrum.portrait)
        self.apart = portrait.nodes is None and spectrum.missing >= 0.5
        self._knots = -np.log(self._centres())
        self.hats = self._hats(spectrum.s)
        self.count, energy = self.hats @ spectrum.trace + 1e-9, spectrum.data.T @ self.hats.T
        self.count[-1] += spectrum.missing
        energy[:, -1] += spectrum.outside
        self.measured = self.count + 0 * energy
        if spectrum.missing >= 0.5:
            self.measured[:, -1] = np.maximum(self.count[-1] - np.minimum(portrait.copies(), spectrum.missing), 1e-9)
        self.energy = energy * (spectrum.m / np.maximum(self.measured, self.count.clip(max=1)))
        self.y, self.x, self.length = self._means(portrait.pooled(self._hats))
        self.white, self.inside = self.x.sum(axis=1), np.ones(len(self.count))
        unknowns = getattr(portrait.vectors.form.weighted.domain, "dim", np.inf)
        self.inside[-1] = 0 if self.apart else max(1 - max(spectrum.m - unknowns, 0) / self.count[-1], 0)

    def mean(self, values: Array) -> Array:
        """Return each band's mean of rows of values at the atoms, which are 0 outside the range."""
        means: Array = (values * self.spectrum.trace) @ self.hats.T / self.count
        return means

    def ceiling(self) -> tuple[Array, Array]:
        """Return each column's tightest bound on the noise, in the units of `energy`, and the band where it holds.

        Noise scatters the |βᵢ|, so where they follow a smooth curve they are not noise, however level it is. Fourth
        differences measure the scatter. They skip one neighbour, as even and odd vectors often follow separate curves.
        """
        order = np.argsort(-self.spectrum.s)
        size, single = np.sqrt(self.spectrum.data[order]), self.spectrum.trace[order] == 1
        squares = (size[8:] + size[:-8] - 4 * (size[6:-2] + size[2:-6]) + 6 * size[4:-4]) ** 2
        shares = self.hats[:, order[4:-4]] * (single[8:] & single[:-8] & (self.portrait.nodes is None))
        count = np.maximum(shares.sum(axis=1), 0.1)
        # Pure noise has a mean square of 25 times its variance here, and few differences may be small by chance.
        bounds = (squares.T @ shares.T * self.spectrum.m + 1e-30) * np.exp(1 + 24 / count) / (25 * count)
        return bounds.min(axis=1), bounds.argmin(axis=1)

    def _means(self, sums: Tables) -> tuple[Array, Array, Array]:
        """A band in which no vector was looked at takes after a neighbour."""
        filled = np.flatnonzero(sums.mass)
        source = filled[np.minimum(filled.searchsorted(np.arange(len(sums.mass))), len(filled) - 1)]
        mass = sums.mass[source, None]
        y, x = sums.y[source] / mass, sums.x[source] / mass
        if self.portrait.nodes is None:
            # A sample of the vectors may miss the band's mean s, which is known.
            x *= (self.mean(self.spectrum.s) / sums.s[source])[:, None] * mass
        if self.apart:
            sizes = self.portrait.y_sizes
            rest = np.maximum(sizes - sums.y.sum(axis=0), 1e-9 * sizes + 1e-30)
            y[-1] = rest / rest.sum()
        # Noise levels that were taken from the data make the weighted data smooth, so that is no evidence.
        y += (self.portrait.y_sizes / self.portrait.y_sizes.sum() - y) * self.portrait.unevenness
        return y, x, sums.length[source] / mass[:, 0]

    def _centres(self) -> Array:
        """Return values of s about one width apart, in log s and in the logarithm of the rank from either end."""
        spectrum, nodes = self.spectrum, self.portrait.nodes
        s, counts, _ = spectrum.levels
        ranks = np.maximum(counts.cumsum() - (counts - 1) / 2, 1)
        place = np.log(ranks) - np.log(np.maximum(counts.sum() - ranks, 0) + 1) / 2
        if nodes is not None:
            s, place = nodes, np.interp(-nodes, -s, place)
        steps = np.hypot(np.diff(place) / _LOG_RANK_WIDTH, np.diff(np.log(s)) / _LOG_S_WIDTH)
        passed = (np.minimum(steps, 1).cumsum() + 0.5).astype(int)
        centres: Array = s[np.unique(np.append(0, passed), return_index=True)[1]]
        return centres

    def blend(self) -> tuple[Array, Array]:
        """Return each band's mean s, and the weights that interpolate from there to the atoms."""
        levels = self.mean(self.spectrum.s)
        depths = np.maximum.accumulate(-np.log(levels[: len(levels) - self.apart] + 1e-300))
        return levels, _linear(self.spectrum.s, depths, len(levels))

    def _hats(self, s: Array) -> Array:
        return _linear(s, self._knots, len(self._knots) + self.apart)


def _linear(s: Array, depths: Array, count: int) -> Array:
    place = np.interp(-np.log(s + 1e-300), depths, np.arange(len(depths)))
    hats: Array = np.maximum(1 - np.abs(place - np.arange(count)[:, None]), 0)
    return hats

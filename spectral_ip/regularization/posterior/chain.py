"""Draws of the signal and noise variances of every band, from a hidden Markov chain on a grid of log variances.

For each of a few white-noise levels η², one pass up the spectrum sums over all paths, and one pass down draws some.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import gammaincinv

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.posterior.bands import Bands
from spectral_ip.regularization.posterior.prior import SIGNALS, Prior, offsets, transitions

DRAWS = 32
_COLUMNS_IN_CACHE = 32
_TOP_LEVEL = 2
_FAINT_LEVELS = 4
# No band's variance is known better than this, in its logarithm: the signal's lies on a grid, and no noise is ideal.
_SIGNAL_BLUR = 0.36
_NOISE_BLUR = 0.08
# The trial values of log η², in standard errors and in absolute terms, from the estimate of the floor.
_TRIAL_ERRORS = np.array([2.6, 1.3, 0, -1.3, -2.6, -3.8, -4.6, -5.1, -5.1])
_TRIAL_DROPS = np.array([0, 0, 0, 0, 0, 0.3, 1, 2.5, 5])
_FLOOR = 3
"""The trial, as `_trials` numbers them, that is the estimate itself."""
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Draws:
    """The variances of signal and noise, of shape (k, DRAWS, B), and the draws' weights, of shape (k, DRAWS)."""

    signal: Array
    noise: Array
    weight: Array


def draw(bands: Bands, prior: Prior) -> Draws:
    """Sample the posterior of each right-hand side, with the same quantiles for all."""
    white, odds = _trials(bands, prior)
    # Each column's grid depends on that column alone, so a batch changes nothing.
    sizes = 8 * np.ceil((11 - np.log(white[:, _FLOOR])) / 8).astype(int)
    signal, noise = np.empty((2, len(white), DRAWS, len(bands.s)))
    weight = np.empty((len(white), DRAWS))
    for size in np.unique(sizes):
        chain, alike = _Chain(bands, size, prior), np.flatnonzero(sizes == size)
        for part in np.array_split(alike, -(-len(alike) // _COLUMNS_IN_CACHE)):
            signal[part], noise[part], weight[part] = chain.draw(part, white[part], odds[part])
    return Draws(signal, noise, weight)


def _trials(bands: Bands, prior: Prior) -> tuple[Array, Array]:
    """Return the values of η² to try for each column, largest first, and their prior odds. The last stands for none.

    They surround the mean energy of the tail that bounds white noise most tightly.
    """
    worth = 1 / (1 / bands.count[::-1] + _NOISE_BLUR**2 / 2)
    pooled, each = worth.cumsum(), np.arange(len(bands.energy))
    mean = np.log((bands.energy[:, ::-1] * worth).cumsum(axis=1) / pooled)
    errors = np.sqrt(2 / pooled)
    best = (mean + 3 * errors + 4 / pooled).argmin(axis=1)
    floor, error = mean[each, best], errors[best].clip(max=1)
    trials = floor[:, None] + error[:, None] * _TRIAL_ERRORS - _TRIAL_DROPS
    # The last coefficient or two may be tiny by chance, so a longer tail gets a trial as well.
    surest = (mean - np.log(gammaincinv(pooled / 2, 1e-6) / pooled)).argmin(axis=1)
    highest = np.maximum(mean[each, surest], trials[:, 0] + 1.3 * error)
    noiseless = np.full(len(each), prior.noiseless * (64 / bands.count.sum()) ** prior.few)
    odds = np.column_stack([2 * errors[surest].clip(max=1), -np.gradient(trials, axis=1), noiseless])
    return np.exp(np.column_stack([highest, trials, floor - 2.6 * error - prior.depth])), odds


class _Chain:
    """The chain on one grid. Axes run over bands, regimes, columns, trial values of η², and levels, in that order."""

    def __init__(self, bands: Bands, size: int, prior: Prior) -> None:
        self.bands, self.prior = bands, prior
        self.moves, self.switches = transitions(bands, size, prior)
        self.variances = np.exp(offsets(bands)[:, None] + np.arange(1 - size, 1) + _TOP_LEVEL)
        self.variances[:, 0] = 0

    def draw(self, columns: Array, white: Array, odds: Array) -> tuple[Array, Array, Array]:
        prior, count, last = self.prior, self.bands.count, len(self.bands.s)
        energy, each = self.bands.energy[columns], np.arange(len(columns))
        log_odds = np.log(odds) + self._regularity(columns, white)

        # A solution may be made of later singular vectors, so the chain starts where the data near their peak.
        peak = energy[:, :last].max(axis=1)
        start = np.where(peak > 50 * white[:, _FLOOR], (energy[:, :last] >= peak[:, None] / 4).argmax(axis=1), 0)
        revivals = self._revivals(energy, start)
        onward, reached, scales = self._sweep(*self._likelihoods(energy, white), revivals)
        level = self.variances[start][:, None]
        first = onward[start, :SIGNALS, each] * ((level / (level + white[..., None])) ** 2)[:, None]
        first = first.swapaxes(1, 2) * np.array(prior.first)[:, None]
        first[:, -1, 0] *= prior.arbitrary
        log_odds += (np.log(scales) * (np.arange(len(count))[:, None] >= start)[..., None]).sum(axis=0)
        log_odds += np.log(first.sum(axis=(2, 3)) + _TINY)

        # Unlikely noise levels get more draws than their due, and less weight, since their losses can be large.
        root = np.exp((log_odds - log_odds.max(axis=1, keepdims=True)) / 2)
        trial = _pick(root[:, None], (np.arange(DRAWS) + 0.5) / DRAWS)
        rows = each[:, None]
        weight = root[rows, trial] ** 2 / (trial[..., None] == trial[:, None]).sum(axis=2)
        case = rows * white.shape[1] + trial
        regimes, levels = self._descend(first[rows, trial], start, case, onward, reached, revivals)

        variance = self.variances[np.arange(last), levels]
        variance = np.where(np.arange(last) < start[:, None, None], energy[:, None, :last], variance)
        is_error = regimes >= SIGNALS
        # An error is taken to lie under the signal too, at the level at which it came to light.
        hidden = np.take_along_axis(variance * is_error, is_error.argmax(axis=2)[..., None], axis=2)
        noise = white[rows, trial, None] + np.where(is_error, variance, hidden)
        return variance * ~is_error, noise, weight / weight.sum(axis=1, keepdims=True)

    def _regularity(self, columns: Array, white: Array) -> Array:
        """Return the log odds of each noise level, from how much the coefficients scatter about a smooth curve.

        This tells a level tail of signal, such as the ends of an interval leave, from a noise floor, and
        can measure noise that lies wholly under the signal.
        """
        used = np.flatnonzero(self.bands.scatter_count >= 4)
        scatter, energy = (values[columns][:, None, used] for values in (self.bands.scatter, self.bands.energy))
        # Overlapping differences are far from independent.
        worth = self.bands.scatter_count[used].clip(max=24) / 6
        ratio = (scatter / white[..., None]).clip(_TINY)
        regular = scatter < energy / 30
        # Under a strong signal all the noise shows in |β|, but the size of pure noise scatters less than the noise.
        short = (np.where(regular, 1, 6) * ratio).clip(max=1)
        against = (worth * (short - 1 - np.log(short))).clip(max=self.prior.regularity)
        ratio /= self.prior.excess
        match = regular * np.sqrt(worth) * np.exp(-worth.clip(max=2) * (ratio - 1 - np.log(ratio)))
        # The signal's own roughness may match in one band by chance, but it falls too fast to do so in two.
        total: Array = np.log1p(self.prior.smooth * match[..., 1:] * match[..., :-1]).sum(axis=2) - against.sum(axis=2)
        return total

    def _revivals(self, energy: Array, start: Array) -> Array:
        """Return the chance that the signal starts afresh, for each band in the range, column and level."""
        last = len(self.bands.s)
        to_solution = self.bands.count[:last] / self.bands.s
        room = self.prior.headroom * energy[np.arange(len(start)), start] * to_solution[start]
        excess = (self.variances[:last] * to_solution[:, None])[:, None] / room[:, None]
        # Where s plunges, a sudden peak of x is an error that has been amplified.
        gentle = np.append(1, self.bands.s[1:] / self.bands.s[:-1])[:, None, None]
        chances: Array = self.prior.revival * gentle / (1 + excess.clip(max=1e30) ** 2)
        return chances

    def _likelihoods(self, energy: Array, white: Array) -> tuple[Array, Array]:
        """Return each band's likelihood at each level, if that level is signal and if it is error."""
        prior, count = self.prior, self.bands.count[:, None, None, None]
        energy, level = energy.T[..., None, None], self.variances[:, None, None]
        precision = 1 / (level + white[..., None])
        kept = np.square(level * precision)
        kept *= count * _SIGNAL_BLUR**2 / 2
        kept += 1 + count * _NOISE_BLUR**2 / 2
        np.reciprocal(kept, out=kept)
        ratio = np.multiply(precision, energy, out=precision)
        exponent = np.log(ratio)
        exponent -= ratio
        exponent += 1
        exponent *= kept
        exponent *= count / 2
        plain = np.exp(exponent.clip(-150, out=exponent), out=exponent)
        plain *= np.sqrt(kept, out=kept)

        absent, faint = prior.absent / count.clip(1) ** 1.3, prior.faint / count.clip(1) ** 2
        signal = (1 - absent - faint) * plain
        signal += absent * plain[..., :1]
        signal[..., _FAINT_LEVELS:] += faint * plain[..., :-_FAINT_LEVELS]
        signal[..., :_FAINT_LEVELS] += faint * plain[..., :1]
        plain *= np.exp(-prior.loudness * (energy * count).clip(max=1))
        return signal, plain

    def _sweep(self, signal: Array, error: Array, revivals: Array) -> tuple[Array, Array, Array]:
        """Return the likelihood of the bands from each one on, given its state and given the level before it.

        Each is rescaled, by the factors returned last.
        """
        steps, k, trials, size = signal.shape
        regimes = len(self.prior.switches)
        onward, reached = np.empty((2, steps, regimes, k * trials, size))
        signal, error = signal.reshape(steps, -1, size), error.reshape(steps, -1, size)
        scales, ones, backward = np.empty((steps, k * trials)), np.ones(size), self.moves.swapaxes(2, 3)
        onward[-1], total = 1, np.full((k * trials, 1), 1.0)
        for j in range(steps - 1, -1, -1):
            here = onward[j]
            here[:SIGNALS] *= signal[j] / total
            here[SIGNALS:] *= error[j] / total
            scales[j] = total[:, 0]
            total = (here @ ones).sum(axis=0)[:, None] + _TINY**0.5
            if j:
                np.matmul(here, backward[j - 1], out=reached[j])
                if j < len(revivals):
                    afresh = here[:SIGNALS].reshape(SIGNALS, k, trials, size) @ revivals[j, ..., None]
                    reached[j, :SIGNALS] += afresh.reshape(SIGNALS, -1, 1)
                np.matmul(self.switches[j - 1], reached[j].reshape(regimes, -1), out=onward[j - 1].reshape(regimes, -1))
        return onward.reshape(steps, regimes, k, trials, size), reached, scales.reshape(steps, k, trials)

    def _descend(
        self, first: Array, start: Array, case: Array, onward: Array, reached: Array, revivals: Array
    ) -> tuple[Array, Array]:
        """Return the regime and the level of each draw in each band; `case` numbers its column and trial together."""
        last, size = len(self.bands.s), first.shape[-1]
        quantiles, onward = _quantiles(2 * last), onward.reshape(reached.shape)
        regimes, levels = np.empty((2, last, *case.shape), int)
        regimes[0] = _pick(first @ np.ones(size), quantiles[0])
        levels[0] = _pick(np.take_along_axis(first, regimes[0][..., None, None], axis=2)[:, :, 0], quantiles[1])
        latest = start.max()
        for j in range(1, last):
            before = levels[j - 1]
            odds = self.switches[j - 1][regimes[j - 1]] * reached[j].transpose(1, 2, 0)[case, before]
            regimes[j] = regime = _pick(odds, quantiles[2 * j])
            odds = self.moves[j - 1][regime, before] + (regime < SIGNALS)[..., None] * revivals[j, :, None]
            odds *= onward[j][regime, case]
            levels[j] = _pick(odds, quantiles[2 * j + 1])
            if j <= latest:
                waiting = j <= start
                regimes[j, waiting], levels[j, waiting] = regimes[0, waiting], levels[0, waiting]
        return regimes.transpose(1, 2, 0), levels.transpose(1, 2, 0)


def _pick(odds: Array, quantiles: Array) -> Array:
    """Return the index along the last axis at which the cumulative odds pass each quantile."""
    sums = (odds.reshape(-1, odds.shape[-1]) @ _summation(odds.shape[-1])).reshape(odds.shape)
    index: Array = (sums >= (quantiles * sums[..., -1])[..., None]).argmax(axis=-1)
    return index


@cache
def _summation(size: int) -> Array:
    """Return the matrix of cumulative sums, which BLAS applies several times faster than `cumsum` runs."""
    return np.triu(np.ones((size, size)))


@cache
def _quantiles(count: int) -> Array:
    """Return a Latin hypercube: `count` shuffles of the same evenly spaced quantiles."""
    return np.random.default_rng(0).permuted(np.tile((np.arange(DRAWS) + 0.5) / DRAWS, (count, 1)), axis=1)

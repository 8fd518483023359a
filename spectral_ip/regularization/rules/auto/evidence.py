"""The hypotheses weighed by the data, and a few of them drawn to stand for all."""

from typing import NamedTuple

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.regularization.rules.auto import hypotheses
from spectral_ip.regularization.rules.auto.bands import Bands
from spectral_ip.regularization.rules.auto.hypotheses import DECADES, EXACT, Constants, Shapes

DRAWS = 24
QUANTILES = (np.arange(DRAWS) + 0.5) / DRAWS
ROUNDING = 1e-31
"""The energy of rounding errors, over that of the data."""
REDUNDANT = 1e-10
"""A residual with less energy than this may come from equations that are sums of others, and counts for less."""
_CENTRE = 1e15
"""Variances are multiplied by this, which centres them in the range of single precision."""
_LOG_RATIOS = DECADES * np.log(10)
_COLUMNS_IN_CACHE, _ENTRIES_IN_CACHE = 16, 2**15


class _Table(NamedTuple):
    """Of each hypothesis's variances: the inverses, and half their logs, summed by worth but for the last band's."""

    inverses: Array
    logs: Array
    last_log: Array


class Draws(NamedTuple):
    """The variances of signal and noise, of shape (k, DRAWS, B), and the index of each draw's two shapes."""

    signal: Array
    noise: Array
    signal_shape: Array
    noise_shape: Array


class Evidence:
    """The posterior over ratios, noises and signals, for each right-hand side. A factor on all variances is fitted."""

    def __init__(self, bands: Bands, signals: Shapes, noises: Shapes, noise: float | None, c: Constants) -> None:
        spectrum, self._c = bands.spectrum, c
        self._of_signal, self._signals, _ = signals
        self._of_noise, self._noises, _ = noises
        self._of_ratio = hypotheses.ratios(spectrum.removed + 0 * spectrum.scale, c) - 1e6 * (~EXACT & (noise == 0))
        # Data that are zero have no shape, and count as flat.
        self._energy, self._m = bands.energy + ROUNDING + ~bands.energy.any(axis=1, keepdims=True), spectrum.m
        self._stated = 2 * np.log(noise / spectrum.scale) + np.log(spectrum.m / _CENTRE) if noise else None

        # No shape is right in detail, so a band is worth only so many numbers however wide it is.
        self._worth = 1 / (1 / bands.measured / (1 + spectrum.is_complex) + c.blur**2 / 2)
        if bands.apart:
            self._worth[:, -1] /= 1 + REDUNDANT / self._energy[:, -1]
            self._worth[:, -1] += c.redundant * np.log(np.maximum(bands.measured[:, -1], 1))
        self._total = self._worth.sum(axis=1, keepdims=True)

        ceiling, band = bands.ceiling()
        self._regularity = np.log(np.maximum(self._energy[np.arange(len(band)), band] / ceiling, 1))[:, None]
        self._over_ceiling = np.log(self._noises[band] * _CENTRE / ceiling[:, None])

    def draw(self) -> Draws:
        """Return the hypotheses at fixed quantiles of the posterior."""
        plausible = self._screen()
        cells = np.flatnonzero(plausible.any(axis=0)).repeat(3)
        run, noise, signal = np.unravel_index(cells, (len(DECADES) // 3, self._noises.shape[1], len(self._of_signal)))
        ratio = 3 * run + np.arange(len(run)) % 3
        signals, noises = self._signals[:, signal], self._noises[:, noise] * (10**-DECADES)[ratio]
        table = self._table((signals + noises) * _CENTRE)
        priors = self._of_noise[ratio, noise] + self._of_signal[signal]
        drawn, factor = np.empty((len(plausible), DRAWS), int), np.empty((len(plausible), DRAWS, 1))
        for part in row_blocks(len(plausible), _COLUMNS_IN_CACHE):
            likelihood, log_factor = self._fit(table, part)
            scores = likelihood + priors + self._of_ratio[part].take(ratio, axis=1)
            if self._knows_of_noise(part):
                scores -= self._against(log_factor - _LOG_RATIOS[ratio], noise, part)
            scores -= scores.max(axis=1, keepdims=True)
            mass = (np.exp(np.maximum(scores, -60)) * plausible[part].take(cells, axis=1)).cumsum(axis=1)
            drawn[part] = [row.searchsorted(QUANTILES * row[-1]) for row in mass]
            factor[part, :, 0] = np.exp(log_factor[np.arange(len(mass))[:, None], drawn[part]]) * (_CENTRE / self._m)
        floor = ROUNDING / self._m
        return Draws(factor * signals.T[drawn], factor * noises.T[drawn] + floor, signal[drawn], noise[drawn])

    def _screen(self) -> Array:
        """Return which runs of three ratios may carry weight, judged by the middle one in single precision."""
        single, decades = np.float32, DECADES[1::3]
        # Noise far below every band's energy does not show, so all greater ratios have the same likelihood.
        visible = np.minimum(decades.searchsorted(3 - np.log10(self._energy.min(axis=1))) + 1, len(decades))
        noises = (self._noises[:, None] * (_CENTRE / 10 ** decades[: visible.max(), None])).astype(single)
        variances = noises[..., None] + (self._signals * _CENTRE).astype(single)[:, None, None]
        table = self._table(variances.reshape(len(variances), -1))
        priors = (self._of_noise[1::3, :, None] + self._of_signal).astype(single).reshape(len(decades), -1)
        plausible = np.empty((len(self._energy), priors.size), bool)
        for part in row_blocks(len(plausible), _COLUMNS_IN_CACHE):
            runs = visible[part].max()
            shorter = _Table(*(values[..., : runs * priors.shape[1]] for values in table))
            likelihood, log_factor = (values.reshape(len(values), runs, -1) for values in self._fit(shorter, part))
            same = np.minimum(np.arange(len(decades)), runs - 1)
            scores = likelihood.take(same, axis=1)
            scores += priors
            scores += self._of_ratio[part, 1::3, None].astype(single)
            scores = scores.reshape(len(scores), -1)
            if self._knows_of_noise(part):
                log_noise = (log_factor.take(same, axis=1) - _LOG_RATIOS[1::3, None].astype(single)).reshape(
                    scores.shape
                )
                noise = np.arange(priors.size) // len(self._of_signal) % noises.shape[2]
                scores -= self._against(log_noise, noise, part)
            # The best of the three may be better than the middle one, and the more so the more data there are.
            plausible[part] = scores > (scores.max(axis=1, keepdims=True) - 6 - self._total[part] / 16).astype(single)
        return plausible

    def _table(self, variances: Array) -> _Table:
        """Return what the likelihood needs of each column of variances, which are overwritten."""
        worth, logs = self._worth[0, :-1].astype(variances.dtype) / 2, np.empty(variances.shape[1], variances.dtype)
        for part in row_blocks(len(logs), _ENTRIES_IN_CACHE // len(variances)):
            logs[part] = worth @ np.log(variances[:-1, part])
        last_log = np.log(variances[-1]) / 2
        return _Table(np.reciprocal(variances, out=variances), logs, last_log)

    def _fit(self, table: _Table, part: slice) -> tuple[Array, Array]:
        """Return each hypothesis's log likelihood, and the log of the factor that fits its variances to the data."""
        worth, total, dtype = self._worth[part], self._total[part], table.logs.dtype
        log_factor = np.log((worth * self._energy[part] / total).astype(dtype) @ table.inverses)
        likelihood = log_factor * (total / -2).astype(dtype)
        likelihood -= worth[:, -1:].astype(dtype) * table.last_log
        likelihood -= table.logs
        return likelihood, log_factor

    def _knows_of_noise(self, part: slice) -> bool:
        return self._stated is not None or bool(self._regularity[part].any())

    def _against(self, log_noise: Array, noise: Array, part: slice) -> Array:
        """Return the log odds against these levels and shapes of the noise, from the ceiling and a stated level."""
        dtype = log_noise.dtype
        excess = log_noise + self._over_ceiling[part].astype(dtype).take(noise, axis=1)
        odds: Array = self._c.regular * excess.clip(0, self._regularity[part].astype(dtype))
        if self._stated is not None:
            odds += self._c.belief * np.log1p(np.square(log_noise - self._stated[part, None].astype(dtype)))
        return odds

"""The posterior mean of log ‖x − x_true‖², for any filter factors."""

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.rules.auto.bands import Bands
from spectral_ip.regularization.rules.auto.evidence import DRAWS, Evidence
from spectral_ip.regularization.rules.auto.hypotheses import Constants, noises, signals

_CANCELLATION = 1e-14
_ENTRIES_IN_CACHE = 2**15
_TINY = np.finfo(float).tiny


class Risk:
    """The mean over the draws of log Σ[(fᵢ − wᵢ)²|βᵢ|² + wᵢ·noiseᵢ]·lengthᵢ/sᵢ, for their Wiener factors w.

    Attributes
    ----------
    divided : bool
        Whether the draws disagree widely on how many directions hold signal.
    """

    def __init__(self, spectrum: Spectrum, noise_level: float | None, c: Constants) -> None:
        bands = Bands(spectrum)
        shapes = signals(bands, c, bool(noise_level)), noises(bands, c)
        signal, noise, *_ = Evidence(bands, *shapes, noise_level, c).draw()
        fitted = (signal / (signal + noise)) @ bands.count
        self.divided = bool((fitted.max(axis=1) > 3 * fitted.min(axis=1)).any())

        self._count, self._noise = bands.count, noise[0]

        # Within a band the Wiener factors fall as Tikhonov's do, with a λ that passes from one band's to the next.
        levels, blend = bands.blend()
        cost = np.exp(np.log(bands.length + _TINY) @ blend) / spectrum.s
        lams, per_band = noise / signal * levels, (blend * (spectrum.trace * cost)).T
        self._squares, self._slopes = spectrum.data.T * cost, np.empty((len(noise), DRAWS, len(cost)))
        size, unknown = np.empty((2, len(noise), DRAWS))
        for part in row_blocks(len(noise), max(_ENTRIES_IN_CACHE // self._slopes[0].size, 1)):
            wiener = lams[part] @ blend
            np.divide(spectrum.s, np.add(wiener, spectrum.s, out=wiener), out=wiener)
            unknown[part] = np.vecdot(wiener @ per_band, noise[part])
            size[part] = np.vecdot(np.multiply(wiener, self._squares[part, None], out=self._slopes[part]), wiener)

        # Without a floor, one draw that takes the data for exact would gain so much at λ = 0 as to outvote the rest.
        typical = np.sqrt(unknown / (unknown + size + _TINY)).mean(axis=1, keepdims=True) ** 2
        self._least = unknown + (10**c.floor * typical + _CANCELLATION) * size + _TINY
        self._at_zero = size + self._least

    @property
    def colour(self) -> tuple[Array, Array]:
        """Shares of the directions, from the strongest on, and those of the first column's noise that they hold."""
        count, energy = (
            np.append(0, self._count).cumsum(),
            np.pad(self._noise * self._count, ((0, 0), (1, 0))).cumsum(1),
        )
        return count / count[-1], (energy / energy[:, -1:]).mean(axis=0)

    def __call__(self, c: Candidates) -> Array:
        if c.f.shape[1] == 1:
            errors = (c.f[:, 0] @ self._slopes.reshape(-1, c.f.shape[2]).T).reshape(len(c.f), -1, DRAWS)
        else:
            errors = (c.f.swapaxes(0, 1) @ self._slopes.swapaxes(1, 2)).swapaxes(0, 1)
        errors *= -2
        errors += self._at_zero
        errors += c.integrate(c.f**2, self._squares.T)[..., None]
        mean: Array = np.log(np.maximum(errors, self._least, out=errors), out=errors) @ np.full(DRAWS, 1 / DRAWS)
        return mean

"""The posterior mean of log ‖x − x_true‖², for any filter factors."""

from weakref import WeakKeyDictionary

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.posterior.bands import Bands
from spectral_ip.regularization.posterior.chain import DRAWS, draw
from spectral_ip.regularization.posterior.prior import PENALISED_PRIOR, PRIOR, Prior
from spectral_ip.regularization.spectrum import Spectrum

_ENTRIES_IN_CACHE = 2**16


class Risk:
    """The mean of log R over the draws, with R = Σ[(fᵢ − wᵢ)²βᵢ² + wᵢ·noiseᵢ]/sᵢ and w = signal/(signal + noise).

    Attributes
    ----------
    kept : (k, n) array
        The mean of w: the share of each coefficient that is taken for signal.
    """

    def __init__(self, spectrum: Spectrum, prior: Prior) -> None:
        bands = Bands.of(spectrum)
        draws, (n, k) = draw(bands, prior), spectrum.data.shape
        self._weight, self._squares = draws.weight[..., None], spectrum.data.T / spectrum.s
        self.kept, self._slope = np.empty((k, n)), np.empty((k, DRAWS, n))
        self._least, self._floor = np.empty((2, k, 1, DRAWS))
        step = max(_ENTRIES_IN_CACHE // (DRAWS * n), 1)
        for part in (slice(j, j + step) for j in range(0, k, step)):
            noise = (prior.caution * draws.noise[part]).take(bands.index, axis=2)
            wiener = draws.signal[part].take(bands.index, axis=2) * bands.profile
            wiener /= wiener + noise
            noise *= wiener
            self._least[part, 0] = noise @ (spectrum.trace / spectrum.s) + np.finfo(float).tiny
            # The error is expanded about the mean Wiener factors, since about 0 its terms would cancel.
            centre = draws.weight[part, None] @ wiener
            offset = np.subtract(centre, wiener, out=wiener)
            slope = np.multiply(offset, self._squares[part, None], out=self._slope[part])
            self._floor[part, 0] = self._least[part, 0] + np.einsum("kdn,kdn->kd", offset, slope)
            self.kept[part] = centre[:, 0]

    def __call__(self, c: Candidates) -> Array:
        f = np.broadcast_to(c.f.swapaxes(0, 1), (len(self.kept), len(c.f), self.kept.shape[1]))
        mean, step = np.empty(f.shape[:2]), max(_ENTRIES_IN_CACHE // f[0].size, 1)
        for part in (slice(j, j + step) for j in range(0, len(f), step)):
            gap = f[part] - self.kept[part, None]
            error = 2 * (gap @ self._slope[part].swapaxes(1, 2)) + self._floor[part]
            error += np.square(gap, out=gap) @ self._squares[part, :, None]
            mean[part] = (np.log(np.maximum(error, self._least[part])) @ self._weight[part])[..., 0]
        return mean.T


_RISKS: WeakKeyDictionary[Spectrum, Risk] = WeakKeyDictionary()


def risk_of(spectrum: Spectrum) -> Risk:
    """Return the spectrum's risk, which all filters share for as long as the spectrum lives."""
    if spectrum not in _RISKS:
        _RISKS[spectrum] = Risk(spectrum, PENALISED_PRIOR if spectrum.penalised else PRIOR)
    return _RISKS[spectrum]

"""The spectra of the true solution and of the noise, weighed as the default rule weighs its own hypotheses."""

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families import binning
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.rules.auto.bands import Bands
from spectral_ip.regularization.rules.auto.evidence import Evidence
from spectral_ip.regularization.rules.auto.hypotheses import Shapes, noise_priors, stacked
from spectral_ip.regularization.uncertainty import priors


class Belief:
    """What bands of the spectrum tell of one right-hand side. It serves every route, at any size.

    Attributes
    ----------
    mass : array
        The posterior probability of each of `priors.of_solution`.
    x, noise : arrays
        Posterior means of the variance along a cosine in each band of frequencies, over the squared norm of the data.
        That of x is in units of `unit` squared.
    """

    def __init__(self, expansion: Expansion) -> None:
        spectrum = expansion.spectrum
        self._bands = bands = Bands(binning.binned(spectrum) if binning.is_long(spectrum) else spectrum)
        of_x, of_noise = priors.of_solution(bands.x.shape[1], spectrum.m), priors.of_noise(bands.y.shape[1])
        signals = stacked(bands, 1e-34, (of_x.priors, of_x.rows @ bands.x.T))
        noises = stacked(bands, 1e-20, (of_noise.priors, of_noise.rows @ bands.y.T))
        noises = noises._replace(priors=noise_priors(noises.priors))
        draws = Evidence(bands, signals, noises, spectrum.noise, priors.CONSTANTS).draw()
        self.unit = expansion.form.reach / spectrum.norm
        self.mass = np.bincount(draws.signal_shape[0], minlength=len(of_x.rows)) / draws.signal_shape.size
        self.x = self._mean(of_x, signals, draws.signal[0], draws.signal_shape[0])
        self.noise = self._mean(of_noise, noises, draws.noise[0], draws.noise_shape[0])

    def along(self, s: Array) -> tuple[Array, Array]:
        """Return the same variances along the singular vectors with these s, for a problem without a penalty."""
        bands = self._bands
        inside = slice(len(bands.count) - bands.apart)
        levels = bands.mean(bands.spectrum.s)[inside]
        depth, knots = -np.log(s), np.maximum.accumulate(-np.log(levels))
        of_x, of_noise = bands.x[inside] @ self.x / levels, bands.y[inside] @ self.noise
        return np.interp(depth, knots, of_x), np.interp(depth, knots, of_noise)

    def _mean(self, spectra: priors.Spectra, shapes: Shapes, variances: Array, drawn: Array) -> Array:
        levels = variances @ self._bands.count / self._bands.count.sum() / shapes.means[drawn]
        mean: Array = levels @ spectra.rows[drawn] / len(drawn)
        return mean

"""The spectra of the true solution and of the noise, weighed as the default rule weighs its own hypotheses."""

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families import binning
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.rules.auto.bands import Bands
from spectral_ip.regularization.rules.auto.evidence import Evidence
from spectral_ip.regularization.rules.auto.hypotheses import Shapes, noise_priors, source_conditions, stacked
from spectral_ip.regularization.uncertainty import priors

_ODDS = 20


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
        self._bands = bands = _bands(expansion)
        of_x, of_noise = priors.of_solution(bands.x.shape[1], spectrum.m), priors.of_noise(bands.y.shape[1])
        signals = stacked(bands, 1e-34, (of_x.priors, of_x.rows @ bands.x.T))
        noises = _noises(bands)
        draws = Evidence(bands, signals, noises, spectrum.noise, priors.CONSTANTS).draw()
        self.unit = expansion.form.reach / spectrum.norm
        self.mass = np.bincount(draws.signal_shape[0], minlength=len(of_x.rows)) / draws.signal_shape.size
        self.x = self._mean(of_x, signals, draws.signal[0], draws.signal_shape[0])
        self.noise = self._mean(of_noise, noises, draws.noise[0], draws.noise_shape[0])
        if not spectrum.data.any() and not spectrum.outside.any():
            self.x, self.noise = 0 * self.x, 0 * self.noise
        self.noise = self.noise.clip(((spectrum.noise or 0) / spectrum.scale[0]) ** 2)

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


def follows_the_operator(expansion: Expansion) -> bool:
    """Return whether a source condition explains the data 20 times better than all the spectra along cosines.

    The order of the unknowns then tells little, as for a flattened image or the nodes of a mesh.
    """
    bands = _bands(expansion)
    spectrum = bands.spectrum
    of_x = priors.of_solution(bands.x.shape[1], spectrum.m)
    sources = bands.mean(source_conditions(spectrum)[1:])
    against = np.log(np.exp(of_x.priors).sum() / len(sources) / _ODDS)
    signals = stacked(bands, 1e-34, (of_x.priors, of_x.rows @ bands.x.T), (against, sources))
    drawn = Evidence(bands, signals, _noises(bands), spectrum.noise, priors.CONSTANTS).draw().signal_shape
    return bool(np.mean(drawn >= len(of_x.rows)) > 0.5)


def _bands(expansion: Expansion) -> Bands:
    spectrum = expansion.spectrum
    return Bands(binning.binned(spectrum) if binning.is_long(spectrum) else spectrum)


def _noises(bands: Bands) -> Shapes:
    of_noise = priors.of_noise(bands.y.shape[1])
    noises = stacked(bands, 1e-20, (of_noise.priors, of_noise.rows @ bands.y.T))
    return noises._replace(priors=noise_priors(noises.priors))

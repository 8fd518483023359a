"""Well-posed problems whose solutions lie along small singular values, which the chain takes for noise."""

import numpy as np
from scipy.special import fdtrc

from spectral_ip.linalg.arrays import EPS, Array, column_norms
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.posterior.bands import Bands
from spectral_ip.regularization.spectrum import Spectrum
from spectral_ip.spaces import CoordinateSpace

_SIGNIFICANCE = 1e-3
_MOST_REGRESSORS = 500
_BADLY_SCALED = 100.0


def is_not_noise(spectrum: Spectrum, misfit: Array) -> Array:
    """Return the right-hand sides of an invertible system whose misfit at the chosen parameter cannot be noise.

    Such are a differential equation's. They are weak along the leading singular vectors, and their coefficients follow
    a smooth curve, are often zero, or grow towards the small singular values.
    """
    suspect: Array = (misfit > 1e-6) & ((spectrum.ranks <= spectrum.m / 4) @ spectrum.data < 0.5)
    suspect &= spectrum.missing < 0.5 and spectrum.s.min() > EPS and spectrum.trace.all()
    if not suspect.any():
        return suspect
    bands, lower = Bands.of(spectrum), spectrum.ranks > (spectrum.m + 1) / 2
    smooth = 50 * (bands.scatter @ bands.scatter_count) < misfit
    sparse = spectrum.trace @ (spectrum.data < 1e6 * EPS**2) >= max(spectrum.m / 4, 2)
    halves = (lower @ spectrum.data, lower @ spectrum.trace, ~lower @ spectrum.data, ~lower @ spectrum.trace)
    rising = (misfit > 0.1) & _exceeds(spectrum, *halves, factor=10)
    suspect &= (smooth & (bands.scatter_count.sum() >= 6)) | sparse | rising
    return suspect


def is_differential(family: Family) -> bool:
    """Return whether an invertible system sharpens its argument, as a discretised differential equation does.

    Its weak directions are then the smooth ones, where solutions lie, so filtering would remove the solution first.
    """
    spectrum = family.spectrum
    if spectrum.missing >= 0.5 or spectrum.penalised or not hasattr(family, "expansion"):
        return False
    system = family.expansion.system
    X, n = system.right.codomain, len(system.sigma)
    if not isinstance(X, CoordinateSpace) or n != X.dim or np.median(spectrum.s) < 0.02 or spectrum.s.min() < 1e-10:
        return False
    # Random signs keep the vectors of a quarter of the spectrum from adding up to a spike.
    order, quarter, mixtures = np.argsort(system.sigma), -(-n // 4), np.zeros((n, 2))
    mixtures[order[:quarter], 0] = mixtures[order[-quarter:], 1] = np.random.default_rng(0).choice([-1, 1], quarter)
    weak, strong = column_norms(np.diff(X.factor(system.right.matmat(mixtures)), axis=0))
    return bool(2 * weak < strong)


def is_regression(family: Family, kept: Array) -> Array:
    """Return the right-hand sides whose weakest directions are significant, if the columns' units made them weak.

    Small singular values then say nothing of the size of the solution, and the F test against the residual decides.
    """
    spectrum = family.spectrum
    weak = (kept.T < 0.5) | (spectrum.s == spectrum.s.min())[:, None]
    energy = (spectrum.data * weak).sum(axis=0)
    significant = _exceeds(spectrum, energy, spectrum.trace @ weak, spectrum.outside, spectrum.missing, factor=5)
    return significant & (significant.any() and _is_badly_scaled(family))


def _exceeds(
    spectrum: Spectrum, energy: Array, count: Array, other: Array, others: Array | float, factor: float
) -> Array:
    """Return whether the mean energy of `count` coefficients is significantly, and `factor` times, that of `others`."""
    parts = 1 + spectrum.is_complex
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = energy / count / (other / others)
    exceeds: Array = (ratio > factor) & (fdtrc(parts * count, parts * others, ratio) < _SIGNIFICANCE)
    return exceeds


def _is_badly_scaled(family: Family) -> bool:
    """Return whether the columns are independent, and their sizes account for much of the condition number."""
    if not hasattr(family, "expansion"):
        return False
    system, domain = family.expansion.system, family.expansion.form.operator.domain
    n = len(system.sigma)
    if not isinstance(domain, CoordinateSpace) or n != domain.dim or n > _MOST_REGRESSORS:
        return False
    square = domain.factor(system.right.matmat(np.diag(system.sigma / family.spectrum.norm))).T
    sizes = column_norms(square)
    if sizes.max() < _BADLY_SCALED * sizes.min():
        return False
    return bool(np.linalg.cond(square / sizes) < (system.sigma.max() / system.sigma.min()) ** 0.7)

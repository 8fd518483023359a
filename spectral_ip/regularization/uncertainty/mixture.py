"""The posterior of x under a mixture of Gaussian priors, each weighed by its exact evidence."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from spectral_ip.linalg.arrays import Array, column_norms, squared
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.operators import Identity, Multiplication, Operator, SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.frequencies import Cosines, band_energies, band_sizes, columns_of
from spectral_ip.operators.harmonic import Waves
from spectral_ip.operators.singular import Factored
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.rules.auto.evidence import QUANTILES, REDUNDANT, ROUNDING
from spectral_ip.regularization.rules.auto.hypotheses import DECADES, EXACT, noise_priors, ratios
from spectral_ip.regularization.uncertainty import priors
from spectral_ip.spaces import CoordinateSpace, Euclidean, coordinates

_MOST_WORK = 1e8
_NOISE_OVER_SIGNAL = 10.0 ** -DECADES[:, None]


class _Rotated(NamedTuple):
    """The problem for x = root·ξ with white ξ, in the singular system (·, sigma, right) of ξ ↦ β."""

    root: Operator
    energy: float
    sigma: Array
    right: Array
    data: Array
    noises: Array


class Mixture:
    """Draws of (spectrum of x, colour of the noise, ratio of their energies) for one right-hand side.

    White noise is treated exactly. A colour counts by its variance along each singular vector of the prior's problem.

    Attributes
    ----------
    mass : array
        The posterior probability of each of `priors.of_solution`.
    noise : array
        The posterior mean of the noise's spectrum, over the squared norm of the data.
    """

    def __init__(self, expansion: Expansion) -> None:
        self._spectrum = spectrum = expansion.spectrum
        A = expansion.form.weighted
        self._X, Y = (coordinates(space, "an error estimate") for space in (A.domain, A.codomain))
        U = columns_of(expansion.system.left, np.arange(len(spectrum.s)))
        images = A.adjmat(U)
        self._norm = self._X.norms(images).max()
        self._images = images / self._norm
        free = expansion.form.complement
        self._hidden = self._images[:, :0] if free is None else A.adjmat(free.basis) / self._norm
        self._beta = expansion.coefficients[:, 0] / spectrum.scale[0]

        sizes, x_sizes = band_sizes(Y.shape), band_sizes(self._X.shape)
        of_x, of_noise = priors.of_solution(len(x_sizes), spectrum.m), priors.of_noise(len(sizes))
        colours, energies = of_noise.rows / (of_noise.rows @ sizes / Y.dim)[:, None], band_energies(U, Y)
        assert spectrum.portrait is not None
        beyond = np.maximum(spectrum.portrait.y_sizes - energies.sum(axis=0), 1e-9 * sizes)
        self._along, self._beyond = energies @ colours.T, colours @ beyond / beyond.sum()
        # As in the default rule, data that are divided by uneven noise levels say less of the noise's colour.
        flat = spectrum.portrait.unevenness
        self._along, self._beyond = flat + (1 - flat) * self._along, flat + (1 - flat) * self._beyond
        self._outside = (spectrum.outside[0] + ROUNDING) / max(spectrum.missing, 1)
        measured = max(spectrum.missing - np.max(spectrum.portrait.copies()), 0)
        self._outside_count = measured / (1 + REDUNDANT / (self._outside * spectrum.m))

        frames = priors.frames(self._X)
        self._rotated = [self._rotate(*self._with_spectrum(row, frame)) for frame in frames for row in of_x.rows]
        self._rotated.append(self._rotate(*self._in_units_of_columns()))
        scores, levels = (np.array(part) for part in zip(*map(self._score, self._rotated), strict=True))
        of_shapes = np.append(np.tile(of_x.priors, len(frames)), priors.UNITS)
        mass = softmax(scores + of_shapes[:, None, None] + noise_priors(of_noise.priors))
        drawn = mass.ravel().cumsum().searchsorted(QUANTILES)
        self._shape, ratio, self._colour = np.unravel_index(drawn, mass.shape)
        self._level, self._ratio = levels.flat[drawn], _NOISE_OVER_SIGNAL[ratio, 0]
        self.mass: Array = mass.sum(axis=(1, 2))[:-1].reshape(len(frames), -1).sum(axis=0)
        self.noise: Array = (self._level * self._ratio) @ colours[self._colour] / len(drawn)

    @staticmethod
    def is_affordable(expansion: Expansion) -> bool:
        """Whether a few dozen SVDs of the problem's size are quick, given its whole singular system."""
        X = expansion.form.weighted.domain
        return isinstance(X, CoordinateSpace) and len(expansion.spectrum.s) ** 2 * X.dim <= _MOST_WORK

    def _with_spectrum(self, variances: Array, sizes: Array) -> tuple[Operator, float]:
        """Return the root and energy of the prior under which the entries of x over `sizes` have this spectrum."""
        X, entries = self._X, Euclidean(self._X.shape)
        sizes = sizes * (np.sqrt(X.dim) / X.norm(sizes))
        root = Product(Identity(entries, X), Multiplication(sizes), Cosines(entries, np.sqrt(variances)))
        return root, float(variances @ band_sizes(X.shape))

    def _in_units_of_columns(self) -> tuple[Operator, float]:
        """Return the root and energy of the prior under which every unknown adds as much to the data."""
        sizes = column_norms(self._X.factor(self._images).T)
        deviations = 1 / np.maximum(sizes, sizes[sizes > 1e-15].min())
        return Product(Waves(self._X, "cosine", axes=()), Multiplication(deviations)), deviations @ deviations

    def _rotate(self, root: Operator, energy: float) -> _Rotated:
        left, sigma, right = dense_svd(root.adjmat(self._images).conj().T)
        size = np.sqrt(sigma @ sigma / self._spectrum.m)
        data, noises = left.conj().T @ self._beta, self._along.T @ squared(left)
        # What an unpenalised term can mimic, such as the mean beside a baseline, is no less likely for that.
        reach = sigma @ sigma + squared(root.adjmat(self._hidden)).sum()
        return _Rotated(root / size, energy * self._spectrum.m / reach, sigma / size, right, data, noises)

    def _score(self, one: _Rotated) -> tuple[Array, Array]:
        """Return the log posterior of each ratio and colour, and the factor that fits their variances to the data."""
        spectrum, c = self._spectrum, priors.CONSTANTS
        inside, beyond = one.sigma**2 + _NOISE_OVER_SIGNAL[..., None] * one.noises, _NOISE_OVER_SIGNAL * self._beyond
        count = len(one.sigma) + self._outside_count
        energy = (1 / inside) @ (squared(one.data) + ROUNDING / spectrum.m)
        fitted = (energy + self._outside_count * self._outside / beyond) / count
        # Noise that the user states is there, even if these data do not show it.
        level = np.maximum(fitted, ((spectrum.noise or 0) / spectrum.scale[0]) ** 2 / _NOISE_OVER_SIGNAL)
        logs = (
            count * (np.log(level) + fitted / level) + np.log(inside).sum(axis=2) + self._outside_count * np.log(beyond)
        )
        score = -logs * (1 + spectrum.is_complex) / 2 + ratios(spectrum.removed + 0 * spectrum.scale, c).T
        score -= priors.UNSEEN * np.log(level * one.energy)
        if spectrum.noise:
            misstated = np.log(level * _NOISE_OVER_SIGNAL) - 2 * np.log(spectrum.noise / spectrum.scale[0])
            score -= c.belief * np.log1p(misstated**2)
        return score - 1e6 * (~EXACT[:, None] & (spectrum.noise == 0)), level

    def posterior(self) -> tuple[Array, list[Operator]]:
        """Return each draw's mean of x − x₀, and maps from white noise whose covariances sum to the rest."""
        means, coefficients = [], Euclidean(self._X.dim)
        roots: list[Operator] = []
        for shape in np.unique(self._shape):
            one, own = self._rotated[shape], self._shape == shape
            colour = one.root * (self._spectrum.scale[0] / self._norm)
            noise = one.noises[self._colour[own]] * self._ratio[own, None]
            means.append(colour.matmat(one.right @ (one.sigma / (one.sigma**2 + noise) * one.data).T))
            shares, right = self._level[own] / len(own), synthesis(coefficients, one.right)
            left = np.sqrt(shares @ (noise / (one.sigma**2 + noise)))
            unseen = np.sqrt(shares.sum()) if len(left) < self._X.dim else 0.0
            roots.append(Product(colour, Factored(SingularSystem(right, left, right, "svd", outside=unseen))))
        return np.hstack(means), roots

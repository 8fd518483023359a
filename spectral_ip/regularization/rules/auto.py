"""The default rule: the least expected logarithm of the error, under a model fitted to the data."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.search import Choice, Objective, first_crossing, minimize
from spectral_ip.regularization.spectrum import Spectrum

_RANK_DECAYS = (0, 1, 2, 3, 4, 6)
_SMOOTHNESSES = (0, 0.25, 0.5, 1, 2)
_SAMPLES = 64
_WELL_CONDITIONED = 10.0


@dataclass(frozen=True)
class Auto(Rule):
    """Minimise the posterior mean of log ‖x − x_true‖². It needs no noise level and always answers.

    The coefficients are modelled as βᵢ ~ N(0, η²(1 + ρᵢ)), with signal-to-noise ratio ρᵢ = κ·sᵢ^(1+μ)·i^(−p), and
    the error is averaged over the posterior of (p, μ, κ). The logarithm keeps one unlikely model with a huge error from
    deciding. Data that a system with condition number up to 10 fits exactly say nothing of the noise, and are simply
    inverted.
    """

    def criterion(self, c: Candidates) -> Array:
        return _Posterior(c.spectrum)(c)

    def choose(self, family: Family) -> Choice:
        spectrum = family.spectrum
        if spectrum.missing < 0.5 and spectrum.s.min() * _WELL_CONDITIONED**2 >= 1:
            k = spectrum.data.shape[1]
            if not family.discrete:
                return Choice(np.full(k, np.inf), [None] * k)
            unfitted = Objective(self.name, lambda c: c.integrate(c.r**2), family)
            exact = first_crossing(unfitted, np.array(1e-26), lambda j, v: "")
            if not exact.failures:
                return Choice(exact.p, [None] * k)
        return minimize(Objective(self.name, _Posterior(spectrum), family), textbook=False, density=3, tolerance=0.1)


class _Posterior:
    """Samples of the model for each right-hand side, and the mean log error of any filter factors under them."""

    def __init__(self, spectrum: Spectrum) -> None:
        s, m = spectrum.s, spectrum.m
        steps_per_decade = 2 * min(int(np.ceil(np.sqrt(m / 1000))), 4)
        kappa = np.logspace(1, 32, 31 * steps_per_decade + 1)
        shapes = np.array([s ** (1 + mu) * spectrum.ranks**-p for p in _RANK_DECAYS for mu in _SMOOTHNESSES])
        inflation, energy = [], []
        for shape in shapes:
            total = 1 + kappa[:, None] * shape
            inflation.append(np.log(total) @ spectrum.trace)
            energy.append(np.reciprocal(total, out=total) @ spectrum.data)
        variance = (np.vstack(energy) + spectrum.outside).T / m
        evidence = -(m * np.log(variance) + np.concatenate(inflation)) * (1.0 if spectrum.is_complex else 0.5)
        mass = np.cumsum(np.exp(evidence - evidence.max(axis=1, keepdims=True)), axis=1)
        quantiles = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        drawn = np.array([np.searchsorted(row, quantiles * row[-1]) for row in mass])

        ratio = kappa[drawn % len(kappa), None] * shapes[drawn // len(kappa)]
        wiener = ratio / (1 + ratio)
        # The error is expanded about the mean Wiener factors, since about 0 its terms would cancel.
        self._centre = wiener.mean(axis=1)
        self._weight = spectrum.data.T / s
        offset = self._centre[:, None] - wiener
        self._slope = np.swapaxes(offset * self._weight[:, None], 1, 2)
        unknown = np.take_along_axis(variance, drawn, axis=1) * (wiener @ (spectrum.trace / s))
        self._floor = (unknown + np.einsum("ktn,knt->kt", offset, self._slope))[:, None]
        self._least = unknown[:, None]

    def __call__(self, c: Candidates) -> Array:
        gap = np.swapaxes(c.f - self._centre, 0, 1)
        error = (gap * gap) @ self._weight[..., None] + 2 * (gap @ self._slope) + self._floor
        mean: Array = np.log(np.maximum(error, self._least)).mean(axis=2).T
        return mean

"""The default rule where the spectrum is known only through quadrature."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.expansion import Expansion, Fit
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.rules import Auto, Rule
from spectral_ip.regularization.search import Choice, Objective, minimize
from spectral_ip.regularization.spectrum import Spectrum

_RANK_DECAYS = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
_SMOOTHNESSES = (-0.25, 0, 0.25, 0.5, 1, 2)
_SAMPLES = 32
_CLEARLY_FEWER = 0.65


@dataclass(frozen=True)
class PowerLaw(Rule):
    """Minimise the posterior mean of log ‖x − x_true‖², for βᵢ ~ N(0, η²(1 + κ·sᵢ^(1+μ)·i^(−p))).

    `Auto` reads the energy of the data band by band, but a quadrature has only a few nodes among the small singular
    values, and different ones for the data and the trace. This model needs only integrals of smooth functions.
    """

    @property
    def name(self) -> str:
        return "Auto"

    def criterion(self, c: Candidates) -> Array:
        return _Risk(c.spectrum)(c)

    def choose(self, family: Family) -> Choice:
        risk = Objective(self.name, _Risk(family.spectrum), family)
        return minimize(risk, textbook=False, density=3, tolerance=0.1)


def for_quadrature(rule: Rule | None) -> Rule | None:
    """Return the rule that stands in for this one on a spectrum of quadrature nodes."""
    return PowerLaw() if type(rule) is Auto else rule


def fit_on_quadrature(expansion: Expansion, filter: Filter, rule: Rule | None, reach: float = 0) -> Fit:
    """Fit a spectrum whose first `reach` degrees of freedom are exact, and whose others are quadrature nodes.

    Both models fail by filtering too little: `PowerLaw` takes coloured noise for signal, and `Auto` can miss a noise
    floor that lies within the last nodes. So `Auto` decides where it filters clearly more, or both stay within reach.
    """
    stand_in = for_quadrature(rule)
    fit = expansion.fit(filter, stand_in)
    if stand_in is rule:
        return fit
    own = expansion.fit(filter, rule)
    dof, own_dof, free = fit.chosen.dof.item(), own.chosen.dof.item(), expansion.spectrum.free
    return own if max(dof, own_dof) - free <= reach or own_dof - free < _CLEARLY_FEWER * (dof - free) else fit


class _Risk:
    """Samples of the model for one right-hand side, and the mean log error of any filter factors under them."""

    def __init__(self, spectrum: Spectrum) -> None:
        s, m, data, trace = spectrum.s, spectrum.m, spectrum.data[:, 0], spectrum.trace
        shapes = np.array([s ** (1 + mu) * spectrum.ranks**-p for p in _RANK_DECAYS for mu in _SMOOTHNESSES])

        def weigh(shapes: Array, kappa: Array) -> tuple[Array, Array]:
            total = 1 + kappa[..., None] * shapes[:, None]
            variance = ((1 / total) @ data + spectrum.outside) / m
            return -(m * np.log(variance) + np.log(total) @ trace) * (1.0 if spectrum.is_complex else 0.5), variance

        # Each shape's κ is found to a decade, and then resolved round that.
        coarse = np.logspace(1, 32, 32)
        kappa = coarse[weigh(shapes, coarse)[0].argmax(axis=1), None] * np.logspace(-1.5, 1.5, 25)
        evidence, variance = weigh(shapes, kappa)
        mass = np.cumsum(np.exp(evidence - evidence.max()))
        drawn = np.searchsorted(mass, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * mass[-1])
        drawn, copies = np.unique(drawn, return_counts=True)
        ratio = kappa.ravel()[drawn, None] * shapes[drawn // kappa.shape[1]]
        self._wiener, self._squares, self._chances = ratio / (1 + ratio), data / s, copies / _SAMPLES
        self._unknown = variance.ravel()[drawn] * (self._wiener @ (trace / s))

    def __call__(self, c: Candidates) -> Array:
        errors = (c.f[:, :1] - self._wiener) ** 2 @ self._squares + self._unknown
        mean: Array = np.log(errors) @ self._chances[:, None]
        return mean

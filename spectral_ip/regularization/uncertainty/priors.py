"""The spectra that the true solution and the noise may have: a variance for each band of frequencies."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.rules.auto import Auto
from spectral_ip.regularization.rules.auto.hypotheses import colours, smooth, waves
from spectral_ip.spaces import CoordinateSpace, FunctionSpace

SMOOTH = ((1, 0, 0), *product((1, 3, 9, 27), (1, 1.5, 2, 4), (0, 300)))
"""The corner c, power p and added mean of each variance (1 + (k/c)²)⁻ᵖ. The first is white."""
_SLOW_NOISE = tuple(product((1, 4, 16), (1, 2), (0,)))

CONSTANTS = replace(Auto.constants, fine=-4, finest=-5)
"""Noise that does not show may still be there, so an error bar trusts very clean data less than the default rule."""
UNITS = -2.0
"""The log prior that the unknowns are in the units of their columns, as in a regression."""
UNSEEN = 1.0
"""The prior falls as this power of the energy that a hypothesis gives x, most of which the data may not see."""


class Spectra(NamedTuple):
    """Log priors, and a row of variances for each."""

    priors: Array
    rows: Array


def of_solution(bands: int, size: float) -> Spectra:
    """Return the `SMOOTH` spectra, then white with a large mean, then oscillations; `size` is the number of data."""
    raised = 1 + 10 * size * (np.arange(bands) == 0)
    rows = np.vstack([smooth(SMOOTH, bands), raised, waves(bands)])
    return Spectra(np.where(np.arange(len(rows)) > len(SMOOTH), CONSTANTS.wave, 0), rows)


def frames(X: CoordinateSpace) -> list[Array]:
    """Return the arrays w for which x/w may have those spectra.

    They are stated for the entries of x: in orthonormal coordinates a prior would swell where the nodes crowd. On a
    logarithmic grid x may also be a density that is smooth per decade, so that the mass of each cell has them. In a
    space whose own measure is per decade, that says nothing new.
    """
    ones = np.ones(X.shape)
    logarithmic = isinstance(X, FunctionSpace) and any(side.kind == "log" for side in X.grid.sides)
    if logarithmic and X.weights is not None and X.weights.max() > 10 * X.weights.min():
        return [ones, 1 / X.weights]
    return [ones]


def describe(index: int) -> str:
    """Return in words what row `index` of `of_solution` says of x."""
    if index > len(SMOOTH):
        return "an oscillation"
    corner, power, mean = (*SMOOTH, (1, 0, 1))[index]
    kind = f"order {power:g} beyond {corner} half period{'s' * (corner > 1)}" if power else "no smoothness"
    return kind + ", with a large mean" * bool(mean)


def of_noise(bands: int) -> Spectra:
    """Return white noise, the default rule's colours, and slow drifts, which stand for errors of the model."""
    c = CONSTANTS
    priors = [0, c.red, c.red, c.red, c.smoothed, c.smoothed, c.blue, *[c.model - 1] * len(_SLOW_NOISE)]
    return Spectra(np.array(priors), np.vstack([colours(bands), smooth(_SLOW_NOISE, bands)]))

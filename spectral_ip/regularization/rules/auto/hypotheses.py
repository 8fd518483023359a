"""The table of hypotheses. Each is a shape of the signal, a shape of the noise and the ratio of their energies.

A shape gives the variance of ⟨y, uᵢ⟩ in each band, scaled to a mean of 1.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.operators.frequencies import EDGES
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.rules.auto.bands import Bands


@dataclass(frozen=True)
class Constants:
    """What `validation/fit_default_rule.py` fits. Unless said, each is a log prior; docs/default-rule.md has them."""

    white: float = 0.0
    smooth: float = 1.0
    raised: float = 0.0
    wave: float = -5.0
    chosen: float = 5.0
    chosen_smooth: float = -2.0
    half: float = -2.0
    units: float = -6.0
    per_spread: float = 4.0
    per_decade: float = 1.8

    red: float = -4.0
    smoothed: float = -5.0
    blue: float = -3.0
    model: float = -5.0

    knee: float = 1.7
    """The log₁₀ of the ratio of signal to noise below which data become unlikely."""
    faint: float = 8.0
    per_removed: float = 1.0
    fine: float = -1.0
    finest: float = 0.0
    exact: float = 0.0

    blur: float = 0.4
    """The standard deviation of the log of a band's variance about its hypothesis."""
    redundant: float = 0.1
    """The worth of a residual that is zero, over the log of its dimension."""
    belief: float = 2.0
    """The weight of a stated noise level."""
    regular: float = 4.0
    """The weight of the ceiling on the noise."""
    floor: float = -1.0
    """The log₁₀ of the share of the posterior's typical squared error below which no draw gains any more."""
    idle: float = 0.035
    """The least fall in the expected log of the squared error that is worth any filtering."""


class Shapes(NamedTuple):
    """The log priors of some shapes, a column of variances for each, and the mean by which that was divided."""

    priors: Array
    variances: Array
    means: Array


DECADES = np.arange(-5, 94) / 3
"""The log₁₀ of the signal's energy over the noise's."""
EXACT = DECADES > 28
"""Where the noise is rounding error."""

_SOURCES = np.array(list(product((1, 1.5, 2), (0, 1, 2, 4))))
_CUTS = np.array([[10], [0.5], [0.03], [1e-3]])
_CORNERS, _STEEPNESS = 10.0 ** -np.arange(1, 14, 1.5)[:, None], np.array([1, 2])[:, None, None]
_SMOOTH_X = (*product((1, 4, 16), (1, 2, 4), (0, 300)), (1, 1.5, 30), (4, 1.5, 300))
_SMOOTH_Y = tuple(product((1, 4), (1, 2), (0, 300)))


def signals(bands: Bands, c: Constants, stated: bool) -> Shapes:
    """Return the shapes of the signal, given whether a noise level is stated."""
    spectrum, of_x, of_y, white = bands.spectrum, bands.x.T, bands.y.T * bands.inside, bands.white
    sources = source_conditions(spectrum)
    # A prior is often a smoothed solution, such as the blurred image, which leaves the strongest directions faint.
    cuts = _CUTS[: len(_CUTS) * (bands.portrait.data.model.prior is not None)]
    corrections = (sources[:3, None] * ((1.03 - spectrum.s) / (spectrum.s + cuts)) ** 2).reshape(-1, len(spectrum.s))
    # Where the noise is in proportion to the data, the weights give the signal one size in all the strong directions.
    unevenness = bands.portrait.unevenness
    plateaus = (spectrum.s / (spectrum.s + _CORNERS[: len(_CORNERS) * (unevenness > 0)])) ** _STEEPNESS
    # If y was chosen, x may be as large as the conditioning allows, less what the units of the columns account for.
    spread = np.log10(bands.portrait.vectors.spread)
    decades = max(np.log10(white.max() / white[white > 0].min()) / 2 - spread, 0)
    # A stated level tells signal from noise, and the columns' sizes must not outvote it.
    graded = c.per_spread * (min(spread, 2) if stated else spread)
    large = -c.per_decade * decades
    collinear = spectrum.ranks ** (np.array([[-0.5], [-1]]) * decades / np.log10(max(spectrum.ranks.max(), 2)))
    return stacked(
        bands,
        1e-34,
        (c.white * (_SOURCES.sum(axis=1) == 1), bands.mean(sources)),
        (0, bands.mean(corrections)),
        (np.log(unevenness + 1e-300), bands.mean(plateaus.reshape(-1, len(spectrum.s)))),
        ([c.white, *[c.raised] * 3], white + of_x[0] * spectrum.m * np.array([[0], [1], [10], [100]])),
        (c.smooth, smooth(_SMOOTH_X, len(of_x)) @ of_x),
        (c.wave, waves(len(of_x)) @ of_x),
        (c.chosen + large, bands.inside[None]),
        (c.half + large, np.sqrt(white * bands.inside)[None]),
        (c.chosen_smooth + large, smooth(_SMOOTH_Y, len(of_y)) @ of_y),
        (c.units + large + graded, bands.mean(collinear)),
    )


def source_conditions(spectrum: Spectrum) -> Array:
    """Return a row of variances sᵃ·rank⁻ᵖ for each x that is smooth in the operator's own sense. The first is white."""
    variances: Array = np.exp(_SOURCES @ [np.log(spectrum.s), -np.log(spectrum.ranks)])
    return variances


def noises(bands: Bands, c: Constants) -> Shapes:
    """Return the shapes of the noise, white first, with a row of priors for each of the `DECADES`."""
    white = np.maximum(bands.white, bands.white[bands.white > 0].min())
    shapes = stacked(
        bands,
        1e-20,
        ([0, c.red, c.red, c.red, c.smoothed, c.smoothed, c.blue], colours(bands.y.shape[1]) @ bands.y.T),
        (c.model, (white / (white + 1e-5 * white.max())) ** np.array([[0.35], [0.7]])),
    )
    return shapes._replace(priors=noise_priors(shapes.priors))


def noise_priors(priors: Array) -> Array:
    """Return a row of priors for each of the `DECADES`. Noise near rounding level is white, which comes first."""
    rows: Array = priors - np.outer(np.clip(2 * (DECADES - 8), 0, 8), np.arange(len(priors)) > 0)
    return rows


def ratios(removed: Array, c: Constants) -> Array:
    """Return the log prior of the `DECADES` for each right-hand side. What was `removed` from it counts as signal."""
    whole = np.log10(10**DECADES + removed[:, None] * (1 + 10**DECADES))
    faint: Array = c.faint * np.maximum(c.knee - whole, 0)
    # The less is left of the data, the likelier it is to be noise alone.
    faint += c.per_removed * np.log10(1 + removed[:, None]).clip(max=4) * DECADES.clip(0, 1)
    return np.interp(DECADES, [4, 8, 16], [0, c.fine, c.finest]) + c.exact * EXACT - faint


def frequencies(count: int) -> Array:
    """Return the middle frequency of each band."""
    centres: Array = (EDGES[:count] + EDGES[1 : count + 1] - 1) / 2
    return centres


@cache
def smooth(shapes: tuple[tuple[float, ...], ...], count: int) -> Array:
    """Return the variance (1 + (k/corner)²)^−power at each frequency k, with more for the mean."""
    k, (corner, power, offset) = frequencies(count), np.array(shapes).T[..., None]
    variances: Array = (1 + (k / corner) ** 2) ** -power + offset * (k == 0)
    return variances


@cache
def waves(count: int) -> Array:
    """Return the variances of an oscillation, for each half octave of its frequency, on a smooth or a white x."""
    index, sizes = np.arange(count), np.diff(EDGES[: count + 1])
    peaks = np.exp(-((index - index[5::2, None]) ** 2) / 3)
    peaks /= (peaks @ sizes)[:, None]
    return np.vstack([smooth(((1, 2, 0),), count) + peaks / 3, 1 / sizes.sum() + 10 * peaks[6:]])


@cache
def colours(count: int) -> Array:
    """Return the spectra of white, autoregressive, smoothed and differenced noise."""
    angle = np.pi * frequencies(count) / EDGES[count]
    red = [1 / (1 + rho**2 - 2 * rho * np.cos(angle)) for rho in (0, 0.4, 0.7, 0.9)]
    smoothed = [np.exp(-((width * angle) ** 2)) + floor for width, floor in ((0.85, 1e-7), (1.5, 1e-5))]
    return np.array([*red, *smoothed, 1.1 - np.cos(angle)])


def stacked(bands: Bands, least: float, *groups: tuple[Any, Array]) -> Shapes:
    """Return groups of log priors and rows of variances as one table, in which no variance is below `least`."""
    rows = np.concatenate([rows for _, rows in groups])
    means = rows @ bands.count / bands.count.sum() + 1e-300
    return Shapes(np.concatenate([np.full(len(rows), p) for p, rows in groups]), rows.T / means + least, means)

"""What the default rule believes before it sees the data: how a variance moves from one band to the next."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.posterior.bands import Bands

SIGNALS = 3
"""The regimes are a rough, a decaying and a smooth solution, and after these coloured noise and model error."""


@dataclass(frozen=True)
class Prior:
    """The constants of the model; docs/default-rule.md says how they were set.

    In each regime the variance of β goes as s^`s_power`·i^(−`rank_power`), and its logarithm wanders from that law.
    """

    s_power: tuple[float, ...] = (1.0, 1.01, 1.29, 0.0, 0.694)
    rank_power: tuple[float, ...] = (0.0, 2.3, 3.3, 0.72, 0.0)
    aliasing: tuple[float, ...] = (0.0, 1.0, 0.6, 0.0, 0.0)
    """How far the decay with i levels off towards a grid's highest frequency, as that of a jump or a kink does."""
    ends: tuple[float, ...] = (0.0, 0.2, -2.0, 0.0, 0.0)
    """How much lower `s_power` is there, since the last singular vectors of a graded grid sit at its ends.

    A solution that reaches the ends keeps its size along them, and one that vanishes there falls steeply.
    """
    s_wander: tuple[float, ...] = (0.072, 0.13, 0.28, 0.025, 0.1)
    """The scale of a step, for each unit of log s."""
    rank_wander: tuple[float, ...] = (0.33, 0.89, 1.3, 0.72, 0.76)
    """The same for one unit of log i; it grows as the square root."""
    least_wander: tuple[float, ...] = (0.095, 0.21, 0.21, 0.21, 0.21)
    rise: tuple[float, ...] = (1.7, 1.9, 2.0, 1.0, 1.4)
    """How much shorter steps up are than steps down."""
    leaps: tuple[float, ...] = (0.0021, 0.0057, 0.0075, 0.00027, 0.00071)
    """The rate of longer steps, for each unit of log i."""
    leap: float = 1.8
    """Their scale."""
    revival: float = 0.0072
    """The chance that the signal starts afresh at any one level: a periodic structure's spectrum has gaps and peaks."""
    headroom: float = 1.7
    """Such a peak seldom holds more of ‖x‖² than this many times what the leading band does."""
    first: tuple[float, ...] = (0.32, 1.8, 1.6)
    """The odds of the signal regimes at the start."""
    switches: tuple[tuple[float, ...], ...] = (
        (0.0, 0.22, 0.053, 0.025, 0.002),
        (0.0077, 0.0, 0.17, 0.02, 0.00092),
        (0.0063, 0.43, 0.0, 0.018, 0.015),
        (0.0, 0.0, 0.0, 0.0, 0.071),
        (0.0, 0.0, 0.0, 0.062, 0.0),
    )
    """The rate of changes from one regime to another, for each unit of log i. An error never turns back into signal."""
    absent: float = 0.12
    """The chance that a single coefficient has no signal, as symmetry often arranges."""
    faint: float = 0.13
    """The chance that it has only a faint one."""
    loudness: float = 160.0
    """The log odds against coloured noise or model error, for each share of the data's energy that it would explain."""
    exposure: float = 0.013
    """The further rate at which coloured noise takes over, for each unit by which log s falls."""
    caution: float = 1.1
    """The factor on the noise's variance when errors are weighed, since too little filtering has the worse extremes."""
    noiseless: float = 19.0
    """The weight of there being no white noise to see, where each unit of log η² has weight 1."""
    few: float = 0.86
    """That weight is for 64 data, and goes as their number to the power −`few`: small systems are often exact."""
    arbitrary: float = 4.0
    """The further odds that such an exact system has a rough solution."""
    depth: float = 17.0
    """How far log η² then lies below the least energy seen."""
    regularity: float = 14.0
    """The most log odds against noise in one band whose coefficients scatter too little."""
    excess: float = 1.2
    """The typical ratio of a smooth signal's scatter to the noise's variance, since some of it is curvature."""
    smooth: float = 10.0
    """The odds that a regular band of signal is so smooth that all its scatter is noise."""


PRIOR = Prior()
PENALISED_PRIOR = Prior(s_power=(0.8, *PRIOR.s_power[1:]))
"""A penalty may ask for more smoothness than the solution has. Lx is then rougher than white, yet it is signal."""

_LONGEST_FALL = 160
# Outside the range the signal is gone, coloured noise carries on, and model error fades.
_OUTSIDE_DRIFT = (-130, -130, -130, -1, -5)
_OUTSIDE_WANDER = (1, 1, 1, 1.5, 3)


def offsets(bands: Bands) -> Array:
    """Return the shift of each band's integer grid of log variances, on which a law of s¹ is then exact."""
    return np.append(np.log(bands.s) % 1, 0)[: len(bands.count)]


def transitions(bands: Bands, levels: int, prior: Prior) -> tuple[Array, Array]:
    """Return the chances of each step between bands: [step, regime, level, level] and [step, regime, regime].

    Level 0 is a variance of zero, from which there is no way back.
    """
    by_rank, by_s = np.diff(np.log(bands.rank)).clip(0)[:, None], -np.diff(np.log(bands.s))[:, None]
    angle = np.pi / 2 * np.sqrt(bands.rank[1:] * bands.rank[:-1])[:, None] / bands.dimension
    levelled = (1 - angle / np.tan(angle)).clip(0, 1) * prior.aliasing
    drift = -by_rank * prior.rank_power * (1 - levelled) - by_s * (prior.s_power - levelled * prior.ends)
    wander = np.sqrt(
        by_rank * np.square(prior.rank_wander) + np.square(by_s * prior.s_wander) + np.square(prior.least_wander)
    )
    if len(bands.count) > len(bands.s):
        drift, wander = np.vstack([drift, _OUTSIDE_DRIFT]), np.vstack([wander, _OUTSIDE_WANDER])
        by_rank, by_s = np.vstack([by_rank, 0]), np.vstack([by_s, 0])
    drift = (drift - np.diff(offsets(bands))[:, None]).clip(-_LONGEST_FALL)
    fall = max(levels, int(-drift.min(initial=0)) + 8)
    step = np.arange(-fall, levels) - drift[..., None]
    chance = _logistic(np.maximum(step * np.array(prior.rise)[:, None], -step) / wander[..., None])
    chance += (by_rank.clip(0.05) * prior.leaps)[..., None] * _logistic(np.abs(step) / prior.leap)
    chance /= chance.sum(axis=-1, keepdims=True)
    moves = sliding_window_view(chance[..., fall - levels + 1 :], levels, axis=-1)[..., ::-1, :].copy()
    moves[..., 0] = chance.cumsum(axis=-1)[..., fall - np.arange(levels)]
    moves[..., 0, :] = np.arange(levels) == 0
    switches = np.eye(len(prior.switches)) + by_rank[..., None].clip(0.05) * prior.switches
    switches[:, :SIGNALS, SIGNALS] += prior.exposure * by_s
    return moves, switches / switches.sum(axis=-1, keepdims=True)


def _logistic(distance: Array) -> Array:
    """Return the logistic density at these distances from its centre, with a sum of 1 along the last axis."""
    tail = np.exp(-distance.clip(max=100))
    density: Array = tail / (1 + tail) ** 2
    density /= density.sum(axis=-1, keepdims=True)
    return density

"""A spectrum pooled into a few dozen bands, so that the model's cost does not grow with the problem."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.regularization.spectrum import Spectrum

_LOG_RANK_WIDTH = 0.3
_LOG_S_WIDTH = 3.0
_LUMPED_NODES = 6
_QUADRATURE_ERROR = 0.5


@dataclass(frozen=True, eq=False)
class Bands:
    """B bands of neighbouring atoms, largest s first. What lies outside the range, if anything, is one more.

    Attributes
    ----------
    s, rank : (B,) arrays
        Each band's mean s and mean rank.
    count : (B or B + 1,) array
        The real numbers that each band's energy is worth.
    energy : (k, B or B + 1) array
        The mean of |β|².
    scatter : (k, B) array
        The noise variance that would account for the scatter of |β| about a smooth curve.
    scatter_count : (B,) array
        The coefficients that `scatter` rests on.
    index : (n,) array
        Each atom's band.
    profile : (n,) array
        Each atom's signal variance over its band's.
    dimension : float
        The number of data.
    """

    s: Array
    rank: Array
    count: Array
    energy: Array
    scatter: Array
    scatter_count: Array
    index: Array
    profile: Array
    dimension: float

    @classmethod
    def of(cls, spectrum: Spectrum) -> "Bands":
        """Pool the atoms. The edges depend on the operator alone, unless its trace is estimated."""
        order = np.argsort(-spectrum.s, kind="stable")
        s, ranks, trace, data = spectrum.s[order], spectrum.ranks[order], spectrum.trace[order], spectrum.data[order]
        steps = np.hypot(np.diff(np.log(ranks)) / _LOG_RANK_WIDTH, np.diff(np.log(s)) / _LOG_S_WIDTH)
        probed = (trace > 0) & (trace != 1) & ~data.any(axis=1)
        estimated = bool((trace == 0).any() and probed.any())
        if estimated:
            trace, steps = _onto_data_nodes(s, trace, probed, steps)
        opens = np.diff(np.floor(np.append(0.5, steps.clip(max=1)).cumsum()), prepend=-1) > 0
        opens = _without_empty(opens, trace)
        starts, label = np.flatnonzero(opens), opens.cumsum() - 1

        def total(values: Array) -> Array:
            sums: Array = np.add.reduceat(values, starts)
            return sums

        count, energy = total(trace), total(data)
        mean_s, rank = total(trace * s) / count, np.exp(total(trace * np.log(ranks)) / count)
        profile = s / ranks
        profile /= (total(trace * profile) / count)[label]
        worth = count
        if estimated:
            # A quadrature's node at 0 stands for the small singular values too.
            energy[-1] += spectrum.outside
            mean_s[-1] *= count[-1] / (count[-1] + spectrum.missing)
            count[-1] += spectrum.missing
            nodes = total((spectrum.trace[order] == 0) * 1.0)
            worth = 1 / (1 / count + (nodes > 0) * _QUADRATURE_ERROR**2 / 2 / nodes.clip(1))
        elif spectrum.missing >= 0.5:
            worth = count = np.append(count, spectrum.missing)
            energy = np.vstack([energy, spectrum.outside])
        squares, counted = _scatter(data, (trace == 1) & (not estimated), spectrum.is_complex)
        place = np.argsort(order)
        return cls(
            mean_s,
            rank,
            worth * (2 if spectrum.is_complex else 1),
            (energy.T / count).clip(EPS**2 / 4 / spectrum.m),
            total(squares).min(axis=1).T / total(counted).clip(1),
            total(counted),
            label[place],
            profile[place],
            max(spectrum.m, 1.0),
        )


def _without_empty(opens: Array, trace: Array) -> Array:
    """Join each band that holds less than half a dimension to the one before it."""
    starts = np.flatnonzero(opens)
    filled = np.add.reduceat(trace, starts) >= 0.5
    joined = np.zeros(len(opens), bool)
    joined[starts[filled][1:]] = joined[0] = True
    return joined


def _onto_data_nodes(s: Array, trace: Array, probed: Array, steps: Array) -> tuple[Array, Array]:
    """Move an estimated trace to the nodes of the data's quadrature, and close the steps where it is unresolved.

    The two quadratures have different nodes, and each lumps its measure there. Only their cumulative sums compare.
    """
    weights, nodes = trace[probed], np.flatnonzero(trace == 0)
    # Each probe has a node of its own in every cluster, and smoothing joins the clusters' staircase into a curve.
    places, above = (
        gaussian_filter1d(v, 2.0, mode="nearest") for v in (-np.log(s[probed]), np.log(weights.cumsum() - weights / 2))
    )
    sigma = np.sqrt(s[nodes])
    edges = np.exp(np.interp(-2 * np.log((sigma[1:] + sigma[:-1]) / 2), places, above))
    moved = np.where(probed, 0, trace)
    moved[nodes] = np.diff(edges, prepend=0, append=weights.sum())
    lumped = min(np.flatnonzero(probed)[-_LUMPED_NODES:][0], nodes[-2:][0])
    return moved, np.where(np.arange(len(steps)) < lumped, steps, 0)


def _scatter(data: Array, single: Array, is_complex: bool) -> tuple[Array, Array]:
    """Return the squared fourth differences of |β|, scaled to the variance of noise on a strong, smooth signal.

    They skip one neighbour, since even and odd singular vectors often follow curves of their own. They are taken
    twice, along the second axis: as they are, and through the logarithm, in which a power law is far straighter.
    """
    size, squares, counted = np.sqrt(data), np.zeros((len(data), 2, data.shape[1])), np.zeros(len(data))
    curves = np.stack([size, np.log(size + EPS**2)], axis=1)
    counted[4:-4] = single[4:-4] & single[8:] & single[:-8]
    squares[4:-4] = (curves[8:] + curves[:-8] - 4 * (curves[6:-2] + curves[2:-6]) + 6 * curves[4:-4]) ** 2
    squares[:, 1] *= data
    return squares * (counted * (1 + is_complex) / 70)[:, None, None], counted

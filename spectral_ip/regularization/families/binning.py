"""A million atoms as a thousand, for a rule to search."""

from dataclasses import replace

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.regularization.families.spectrum import Spectrum

BIN_FROM = 8192
_ATOMS = 1024
_HEAD = 128
_BLOCK = 2**18
_SHIFT = 42
"""A positive double's bits above this one number the 1,024 parts of each octave in order."""


def is_long(spectrum: Spectrum) -> bool:
    """Whether a search is worth coarsening this spectrum."""
    return len(spectrum.trace) > BIN_FROM


def binned(spectrum: Spectrum) -> Spectrum:
    """Return measures on about a thousand atoms, whose integrals of smooth functions of log s differ by about 10⁻⁴.

    Atoms are first pooled in very narrow bins. Each pool is then shared between the two nearest nodes, so that its mean
    stays where it was. The largest atoms, which may hold most of the data, are nodes themselves.
    """
    least, blocks = spectrum.least, list(row_blocks(len(spectrum.trace), _BLOCK))
    first, top = _keys(np.array([least, 1.0]))
    pools, highest = np.zeros((1 + spectrum.count, top - first + 2)), []
    for few in map(spectrum.part, blocks):
        keys = _keys(few.s) - first
        counts = np.bincount(keys, few.trace) if any(few.trace.strides) else np.bincount(keys) * few.trace[0]
        for pool, sums in zip(pools, [counts, *(np.bincount(keys, w) for w in few.data.T)], strict=True):
            pool[: len(sums)] += sums
        highest.append(len(counts) - 1)
    lowest_of_head = pools.shape[1] - np.searchsorted(np.cumsum(pools[0, ::-1]), _HEAD, "right")
    places = [
        block.start + np.flatnonzero(_keys(spectrum.part(block).s) - first >= lowest_of_head)
        for block, key in zip(blocks, highest, strict=True)
        if key >= lowest_of_head
    ]
    head = spectrum.part(np.concatenate([np.zeros(0, int), *places]))
    full = np.flatnonzero(pools[:, :lowest_of_head].any(axis=0))[::-1]
    centres = (((full + first) << _SHIFT) + (1 << _SHIFT - 1)).view(float).clip(least, 1)
    centres[-1:] = least
    depth, pools = -np.log(centres), pools.take(full, axis=1)
    # The nodes are evenly spaced in a blend of log s and log rank, the two scales on which a rule's models vary.
    blend = depth + 2 * np.log(len(head.s) + 1 + np.cumsum(pools[0]))
    nodes = np.unique(np.interp(np.linspace(blend[0], blend[-1], _ATOMS), blend, depth))
    place = np.interp(depth, nodes, np.arange(len(nodes)))
    below = place.astype(int)
    share, runs = place - below, np.flatnonzero(np.diff(below, prepend=-1))
    shared = np.zeros((len(nodes) + 1, len(pools)))
    shared[below[runs]] = np.add.reduceat(pools * (1 - share), runs, axis=1).T
    shared[below[runs] + 1] += np.add.reduceat(pools * share, runs, axis=1).T
    shared = shared[:-1]
    used = shared.any(axis=1)
    return replace(
        spectrum,
        s=np.concatenate([head.s, np.exp(-nodes[used])]),
        data=np.vstack([head.data, shared[used, 1:]]),
        trace=np.concatenate([head.trace, shared[used, 0]]),
    )


def _keys(s: Array) -> Array:
    return np.ascontiguousarray(s).view(np.int64) >> _SHIFT


def cuts(spectrum: Spectrum) -> Array:
    """Return numbers of distinct singular values at which to truncate: all of them, or about a thousand."""
    s, counts, _ = spectrum.levels
    if not is_long(spectrum):
        return np.arange(len(s) + 1)
    blend = 2 * np.log(np.cumsum(counts)) - np.log(s)
    inner = np.searchsorted(blend, np.linspace(blend[0], blend[-1], _ATOMS), "right")
    return np.union1d([0, len(s)], inner)


def between_cuts(spectrum: Spectrum) -> tuple[Spectrum, Array]:
    """Return the spectrum with each stretch between two `cuts` as one atom, and the cut after each of its levels."""
    edges = cuts(spectrum)
    group = np.repeat(np.arange(len(edges) - 1), np.diff(edges))[spectrum.levels[2]]
    trace, total, *data = (np.bincount(group, w) for w in (spectrum.trace, spectrum.s, *spectrum.data.T))
    coarse = replace(spectrum, s=total / np.bincount(group), data=np.column_stack(data), trace=trace)
    return coarse, edges[np.append(0, np.cumsum(np.bincount(coarse.levels[2])))] * 1.0

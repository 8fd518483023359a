"""A million atoms as a thousand, for a rule to search; and exact figures for them without a million-fold array."""

import collections
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import serial_blas
from spectral_ip.regularization.candidates import Candidates, bind
from spectral_ip.regularization.family import CountFamily, Family, RealFamily, TruncationFamily
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.search import Choice
from spectral_ip.regularization.spectrum import Spectrum

BIN_FROM = 8192
_ATOMS = 1024
_HEAD = 128
_SHIFT = 42
"""A positive double's bits above this one number the 1,024 parts of each octave in order."""
_CHUNK = 2**16


def choose(rule: Rule, family: Family) -> Choice:
    """Return the rule's choice, searching a binned spectrum where the whole one is long and the rule can."""
    spectrum = family.spectrum
    if len(spectrum.s) <= BIN_FROM or rule.needs:
        return rule.choose(family)
    if isinstance(family, TruncationFamily):
        return rule.choose(family) if rule.linear else _choose_rank(rule, family)
    with serial_blas():
        return rule.choose(bind(family.filter, binned(spectrum)))


def binned(spectrum: Spectrum) -> Spectrum:
    """Return measures on about a thousand atoms, whose integrals of smooth functions of log s differ by about 10⁻⁴.

    Atoms are first pooled in very narrow bins. Each pool is then shared between the two nearest nodes, so that its mean
    stays where it was. The largest atoms, which may hold most of the data, are nodes themselves.
    """
    s, least = np.ascontiguousarray(spectrum.s), spectrum.s.min()
    keys = s.view(np.int64) >> _SHIFT
    first = int(least.view(np.int64)) >> _SHIFT
    keys -= first
    trace = spectrum.trace
    counts = np.bincount(keys, trace) if any(trace.strides) else np.bincount(keys) * trace[0]
    pools = np.array([counts, *(np.bincount(keys, w) for w in spectrum.data.T)])
    lowest_of_head = len(counts) - np.searchsorted(np.cumsum(counts[::-1]), _HEAD, "right")
    head, full = np.flatnonzero(keys >= lowest_of_head), np.flatnonzero(pools[:, :lowest_of_head].any(axis=0))[::-1]
    centres = (((full + first) << _SHIFT) + (1 << _SHIFT - 1)).view(float).clip(least, 1)
    centres[-1:] = least
    depth, pools = -np.log(centres), pools.take(full, axis=1)
    # The nodes are evenly spaced in a blend of log s and log rank, the two scales on which a rule's models vary.
    blend = depth + 2 * np.log(len(head) + 1 + np.cumsum(pools[0]))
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
        s=np.concatenate([s[head], np.exp(-nodes[used])]),
        data=np.vstack([spectrum.data[head], shared[used, 1:]]),
        trace=np.concatenate([spectrum.trace[head], shared[used, 0]]),
    )


def cuts(spectrum: Spectrum) -> Array:
    """Return numbers of distinct singular values at which to truncate: all of them, or about a thousand."""
    s, counts, _ = spectrum.levels
    if len(spectrum.s) <= BIN_FROM:
        return np.arange(len(s) + 1)
    blend = 2 * np.log(np.cumsum(counts)) - np.log(s)
    inner = np.searchsorted(blend, np.linspace(blend[0], blend[-1], _ATOMS), "right")
    return np.union1d([0, len(s)], inner)


def _choose_rank(rule: Rule, family: TruncationFamily) -> Choice:
    """Search among a thousand cuts, with each stretch between two of them as one atom."""
    spectrum, edges = family.spectrum, cuts(family.spectrum)
    group = np.repeat(np.arange(len(edges) - 1), np.diff(edges))[spectrum.levels[2]]
    trace, total, *data = (np.bincount(group, w) for w in (spectrum.trace, spectrum.s, *spectrum.data.T))
    coarse = replace(spectrum, s=total / np.bincount(group), data=np.column_stack(data), trace=trace)
    choice = rule.choose(TruncationFamily(family.filter, coarse))
    groups = np.append(0, np.cumsum(np.bincount(coarse.levels[2])))
    return replace(choice, p=edges[groups[choice.p.astype(int)]] * 1.0)


class Blockwise(Candidates):
    """Candidates whose figures are summed over a few atoms at a time, in the processor's cache."""

    _total: Array | None = None

    def filtered(self, coefficients: Array, sigma: Array) -> Array:
        """Return f·coefficients/σ, for one candidate of each right-hand side or for many of a single one."""
        result = np.empty((len(sigma), len(self.p) * coefficients.shape[1]), coefficients.dtype)
        for part, f in self._sweep():
            np.multiply(f.reshape(-1, f.shape[2]).T / sigma[part, None], coefficients[part], out=result[part])
        return result

    def _sweep(self) -> Iterator[tuple[slice, Array]]:
        """Yield the factors block by block, and keep the figures, which cost little more on the way."""
        whole, width = self.spectrum, max(_CHUNK // len(self.p), 1024)
        total = np.zeros((3, len(self.p), whole.data.shape[1]))
        for start in range(0, len(whole.s), width):
            part = slice(start, start + width)
            few = replace(whole, s=whole.s[part], data=whole.data[part], trace=whole.trace[part])
            family = type(self.family)(self.family.filter, few)
            f, r = family.factors(self.p), family.residuals(self.p)
            # BLAS would wake its threads for each of these short sums, and leave them spinning during the transform.
            total[0] += np.einsum("pkn,nk->pk", r * r, few.data)
            total[1] += np.einsum("pkn,nk->pk", f * f / few.s, few.data)
            total[2] += np.einsum("pkn,n->pk", f, few.trace)
            yield part, f
        self._total = total

    @property
    def _sums(self) -> Array:
        if self._total is None:
            collections.deque(self._sweep(), maxlen=0)
        assert self._total is not None
        return self._total

    @cached_property
    def misfit(self) -> Array:
        misfit: Array = self._sums[0] + self.spectrum.outside
        return misfit

    @cached_property
    def size(self) -> Array:
        size: Array = self._sums[1]
        return size

    @cached_property
    def dof(self) -> Array:
        dof: Array = self._sums[2] + self.spectrum.free
        return dof


def exact_candidates(family: Family, p: Array) -> Candidates:
    """Return the solutions at these positions, with figures from the whole spectrum."""
    in_blocks = len(family.spectrum.s) > _CHUNK and isinstance(family, RealFamily | CountFamily)
    return (Blockwise if in_blocks else Candidates)(family, p)

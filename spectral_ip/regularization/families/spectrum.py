"""All that a rule sees of a problem."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, squared
from spectral_ip.regularization.families.portrait import Portrait


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Two discrete measures on s = σ²/σ₁²: that of the data and that of the trace.

    Attributes
    ----------
    s : (n,) array
        The atoms, positive and in any order.
    data : (n, k) array
        |⟨y, uᵢ⟩|²/scale², for each right-hand side.
    trace : (n,) array
        The multiplicities. An estimated trace has atoms of its own, where `data` is zero.
    outside : (k,) array
        The data measure at s = 0: the squared residual that no x can remove, over scale².
    missing : float
        The trace measure at s = 0: the data space's dimensions beyond the range.
    norm : float
        σ₁.
    scale : (k,) array
        The norm of each right-hand side.
    free : int
        The number of unpenalised terms. They count as degrees of freedom and are already taken out of the data.
    noise : float or None
        The standard deviation of the noise along any unit vector, if it was given.
    cutoff : float
        σ/σ₁ is uncertain by about this much.
    is_complex : bool
        Whether each coefficient holds two real numbers.
    removed : (k,) array or float
        The energy that the prior and the unpenalised terms took out of the data, over scale².
    portrait : Portrait or None
        What the singular vectors look like.
    """

    s: Array
    data: Array
    trace: Array
    outside: Array
    missing: float
    norm: float
    scale: Array
    free: int = 0
    noise: float | None = None
    cutoff: float = EPS
    is_complex: bool = False
    removed: Array | float = 0.0
    portrait: Portrait | None = None

    @cached_property
    def m(self) -> float:
        """The number of data, less the unpenalised terms."""
        return float(self.trace.sum() + self.missing)

    @property
    def count(self) -> int:
        """The number of right-hand sides."""
        return int(self.data.shape[1])

    @cached_property
    def least(self) -> float:
        """The smallest s, or 1 if there is none."""
        return float(self.s.min(initial=1))

    def part(self, atoms: slice | Array) -> "Spectrum":
        """Return the spectrum of some of the atoms."""
        return replace(self, s=self.s[atoms], data=self.data[atoms], trace=self.trace[atoms])

    def columns(self, which: Any) -> "Spectrum":
        """Return the spectrum of some of the right-hand sides."""
        outside, scale, removed = (
            values[which] for values in np.broadcast_arrays(self.outside, self.scale, self.removed)
        )
        portrait = self.portrait and replace(self.portrait, data=self.portrait.data.columns(which))
        return replace(self, data=self.data[:, which], outside=outside, scale=scale, removed=removed, portrait=portrait)

    @cached_property
    def levels(self) -> tuple[Array, Array, Array]:
        """The distinct singular values, largest first: each one's least s, its multiplicity, and each atom's level."""
        order = np.argsort(-self.s, kind="stable")
        s = self.s[order]
        blur = 1e-10 * s + 2 * min(self.cutoff, 32 * EPS) * np.sqrt(s) + self.cutoff**2 / 8
        last = np.append(-np.diff(s) > blur[:-1], True)[: len(s)]
        level = np.empty(len(s), int)
        level[order] = np.cumsum(last) - last
        return s[last], np.bincount(level, self.trace), level

    @cached_property
    def ranks(self) -> Array:
        """Each atom's rank: the trace measure from it upwards, equal values sharing their middle rank."""
        s, counts, level = self.levels
        middle, known = np.cumsum(counts) - (counts - 1) / 2, counts > 0
        ranks: Array = np.interp(-np.log(s), -np.log(s[known]), middle[known]).clip(1)[level]
        return ranks

    def resolved(self, probes: int, apart: float) -> Array:
        """Return falling values of s at which the two quadratures of an estimated spectrum can be compared.

        Each is a converged singular value, or lies `apart` nodes of the data and of each probe beyond the one before.
        """
        nodes, of_data, of_trace = [], 0.0, 0.0
        for i in np.argsort(-self.s):
            has_data, has_trace = self.data[i, 0] > 0, self.trace[i] > 0
            of_data, of_trace = of_data + has_data, of_trace + has_trace / probes
            if (has_data and has_trace) or min(of_data, of_trace) >= apart:
                nodes.append(self.s[i])
                of_data = of_trace = 0.0
        return np.unique(nodes or self.s.max(initial=1))[::-1]


class DeferredSpectrum(Spectrum):
    """A spectrum whose `s` and `data` are formed only if they are read whole, since each is as large as an image."""

    _source: tuple[Array, Array] | None = None

    @classmethod
    def of(cls, sigma: Array, coefficients: Array, *others: Any) -> Spectrum:
        """Return the spectrum of singular values and the data's coefficients. `others` are the fields after `data`."""
        spectrum = cls(sigma, coefficients, *others)
        held = vars(spectrum)
        held["_source"] = held.pop("s"), held.pop("data")
        return spectrum

    @cached_property
    def s(self) -> Array:
        assert self._source is not None
        return (self._source[0] / self.norm) ** 2

    @cached_property
    def data(self) -> Array:
        assert self._source is not None
        return squared(self._source[1] / self.scale, overwrite=True)

    @property
    def count(self) -> int:
        return super().count if self._source is None else int(self._source[1].shape[1])

    @cached_property
    def least(self) -> float:
        if self._source is None:
            return super().least
        return float(np.square(self._source[0].min(initial=self.norm) / self.norm))

    def part(self, atoms: slice | Array) -> Spectrum:
        if self._source is None:
            return super().part(atoms)
        others = (getattr(self, field.name) for field in fields(self)[3:])
        return self.of(self._source[0][atoms], self._source[1][atoms], self.trace[atoms], *others)

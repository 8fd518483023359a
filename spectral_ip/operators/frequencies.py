"""How vectors spread their energy over the frequencies of their own indices.

The frequency of a cosine on an array is its greatest number of half periods along any axis. Frequencies are pooled in
bands a quarter of an octave wide. Energy up to a frequency is then a product over the factors of a tensor product.
Gauss nodes are not evenly spaced, so there Legendre polynomials take the place of cosines, and degrees of frequencies.
"""

import functools
import math

import numpy as np

from spectral_ip.linalg.arrays import Array, squared
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.operators.algebra import Scaled, factors
from spectral_ip.operators.base import Operator
from spectral_ip.operators.harmonic import Waves
from spectral_ip.operators.kronecker import Kronecker
from spectral_ip.spaces import CoordinateSpace, Euclidean, Space

EDGES = np.append(0, np.unique(np.round(2 ** (np.arange(128) / 4)))).astype(int)
"""Band b holds the frequencies from EDGES[b] to just below EDGES[b + 1]."""
_BLOCK_ENTRIES = 2**22


def shape_of(space: Space) -> tuple[int, ...]:
    """Return the shape of a space's arrays. A space without coordinates has the frequency 0 alone."""
    return space.shape if isinstance(space, CoordinateSpace) else (1,)


@functools.lru_cache(maxsize=16)
def band_sizes(shape: tuple[int, ...]) -> Array:
    """Return the number of cosines in each band."""
    below: Array = np.minimum.outer(EDGES[: np.searchsorted(EDGES, max(shape)) + 1], shape).prod(axis=1)
    return np.diff(below)


class Cosines(Operator):
    """c ↦ Σ gain·c·cosine, with one gain for each band. It turns white noise into noise with that spectrum."""

    exact_transpose = True
    codomain: CoordinateSpace

    def __init__(self, space: CoordinateSpace, gains: Array) -> None:
        super().__init__(Euclidean(space.dim), space)
        self._gains = gains

    def matmat(self, block: Array) -> Array:
        X = self.codomain
        return X.factor(X.by_frequency(self._column * block, inverse=True), inverse=True)

    def rmatmat(self, block: Array) -> Array:
        X = self.codomain
        scaled: Array = self._column * X.by_frequency(X.factor(block, inverse=True, adjoint=True))
        return scaled

    @functools.cached_property
    def _column(self) -> Array:
        column: Array = self._gains[bands_of(self.codomain.shape), None]
        return column


class CosineSample:
    """Some cosine coefficients of arrays of one shape: all of a band's, or `most` that are evenly spaced in it."""

    def __init__(self, shape: tuple[int, ...], most: int) -> None:
        sizes, bands = band_sizes(shape), bands_of(shape)
        counts = np.minimum(sizes, most)
        self._starts, self._weights = counts.cumsum() - counts, sizes / counts
        places = (np.arange(counts.sum()) - self._starts.repeat(counts) + 0.5) * self._weights.repeat(counts)
        order = np.argsort(bands, kind="stable")
        self._index = order[places.astype(int) + (sizes.cumsum() - sizes).repeat(counts)]

    def of(self, block: Array, space: CoordinateSpace) -> Array:
        """Return a row of coefficients for each column of orthonormal coordinates."""
        rows: Array = space.by_frequency(block)[self._index]
        return rows.T

    def energies(self, coefficients: Array) -> Array:
        """Return the energy in each band, for each row of coefficients."""
        energies: Array = np.add.reduceat(squared(coefficients), self._starts, axis=1) * self._weights
        return energies


@functools.lru_cache(maxsize=8)
def cosine_sample(shape: tuple[int, ...], most: int = 32) -> CosineSample:
    """Return the sample for a shape, which is set up once."""
    return CosineSample(shape, most)


def band_energies(block: Array, space: CoordinateSpace) -> Array:
    """Return a row for each element of the block, with its energy in each band."""
    every = cosine_sample(space.shape, len(block))
    return every.energies(every.of(space.factor(block), space))


def modes(V: Operator) -> tuple[int, ...] | None:
    """Return the axes of V's columns if it is a transform or a tensor product, whose energies need no vector."""
    if isinstance(V, Scaled):
        return modes(V.operator)
    if isinstance(V, Kronecker):
        return sum((modes(part) or (part.shape[1],) for part in V.parts), ())
    return V.codomain.shape if isinstance(V, Waves) else None


def column_energies(V: Operator, columns: Array) -> Array:
    """Return a row for each of these columns of V, with its energy in each band, in orthonormal coordinates."""
    X, sizes = V.codomain, band_sizes(shape_of(V.codomain))
    if isinstance(V, Scaled):
        return abs(V.scalar) ** 2 * column_energies(V.operator, columns)
    if isinstance(V, Waves):
        return _of_waves(V, columns, len(sizes))
    if isinstance(V, Kronecker):
        return _of_product(V, columns, len(sizes))
    if V.monomial or not isinstance(X, CoordinateSpace):
        return np.tile(sizes / sizes.sum(), (len(columns), 1))
    blocks = row_blocks(len(columns), max(_BLOCK_ENTRIES // X.dim, 1))
    return np.vstack([band_energies(columns_of(V, columns[part]), X) for part in blocks])


def columns_of(V: Operator, columns: Array) -> Array:
    """Return some columns of an operator's matrix."""
    *others, last = factors(V)
    if isinstance(entries := last._entries(), np.ndarray):
        block: Array = entries[:, columns]
    else:
        block = last.matmat((np.arange(math.prod(shape_of(V.domain)))[:, None] == columns) * 1.0)
    return functools.reduce(lambda x, part: part.matmat(x), reversed(others), block)


def _band(frequency: Array) -> Array:
    return np.searchsorted(EDGES, frequency, "right") - 1


def bands_of(shape: tuple[int, ...], periodic: bool = False) -> Array:
    """Return the band of each cosine, or of each periodic wave, in the order of a flattened array."""
    along = [_band(_folded(np.arange(n), n) if periodic else np.arange(n)).astype(np.uint8) for n in shape]
    return np.ravel(functools.reduce(np.maximum.outer, along))


def _folded(index: Array, n: int) -> Array:
    """Return the half periods of the periodic waves with these indices."""
    frequency: Array = np.minimum(2 * np.minimum(index, n - index), n - 1)
    return frequency


def _of_waves(V: Waves, columns: Array, count: int) -> Array:
    below, shape = np.ones((len(columns), count)), V.codomain.shape
    for axis, (index, n) in enumerate(zip(np.unravel_index(columns, shape), shape, strict=True)):
        if axis not in V.axes:
            below *= np.minimum(EDGES[1 : count + 1], n) / n
            continue
        frequency = index if V.kind in ("cosine", "sine") else _folded(index, n)
        below *= _band(frequency)[:, None] <= np.arange(count)
    return np.diff(below, prepend=0)


def _of_product(V: Kronecker, columns: Array, count: int) -> Array:
    below = np.ones((len(columns), count))
    for part, index in zip(V.parts, np.unravel_index(columns, [part.shape[1] for part in V.parts]), strict=True):
        distinct, place = np.unique(index, return_inverse=True)
        sums = column_energies(part, distinct).cumsum(axis=1)
        below *= sums[:, np.arange(count).clip(max=sums.shape[1] - 1)][place]
    return np.diff(below, prepend=0)

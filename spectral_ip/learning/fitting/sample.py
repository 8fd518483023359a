"""A uniform sample of the distinct examples in a stream, in memory that does not depend on its length."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral_ip.learning.fitting.copies import Distinct, Observations
from spectral_ip.learning.fitting.examples import Block
from spectral_ip.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Sample:
    """The examples with the least hashes. They are the same in any order of reading, so samples add.

    Attributes
    ----------
    keys : array
        The hashes, increasing.
    kept : Distinct
        Their examples, with all their repeats counted.
    most : int
        How many are kept.
    rows, weight
        The number and the total weight of all the examples read.
    """

    keys: Array
    kept: Distinct
    most: int
    rows: int
    weight: float

    @classmethod
    def of(cls, block: Block, centers: int) -> "Sample":
        """Return a sample that is complete while this many centres could come near to interpolating the examples."""
        keys, most = _hashed(np.hstack([block.x, block.y])), max(4 * centers, 2000)
        return cls(*_least(keys, block, np.ones(len(keys)), most), most, len(keys), float(block.weights.sum()))

    def __add__(self, other: "Sample") -> "Sample":
        block, rows = self.kept.block.joined(other.kept.block), np.r_[self.kept.rows, other.kept.rows]
        keys, kept = _least(np.r_[self.keys, other.keys], block, rows, self.most)
        return Sample(keys, kept, self.most, self.rows + other.rows, self.weight + other.weight)

    @property
    def independent(self) -> tuple[Block, Array]:
        return self.kept.independent

    @cached_property
    def observations(self) -> Observations:
        """The observations in the whole stream."""
        kept = self.kept
        found = kept.observations * float(self.rows / kept.rows.sum())
        if (kept.copies == kept.rows).all():
            return found
        return replace(found, stated=self.weight * kept.copies.sum() / kept.weight)


def _least(keys: Array, block: Block, rows: Array, most: int) -> tuple[Array, Distinct]:
    keys, first, place = np.unique(keys, return_index=True, return_inverse=True)
    weights, rows = (np.bincount(place, values)[:most] for values in (block.weights, rows))
    return keys[:most], Distinct(Block(block.x[first[:most]], block.y[first[:most]], weights), rows)


def _hashed(rows: Array) -> Array:
    # Adding zero gives −0 and +0 the same bits.
    salts = _mixed(np.arange(1, rows.shape[1] + 1, dtype=np.uint64))
    return _mixed(_mixed((rows + 0.0).view(np.uint64) ^ salts).sum(axis=1))


def _mixed(bits: Array) -> Array:
    """Spread each bit over the whole word, as the generator SplitMix64 does."""
    for shift, odd in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(odd)
    return bits

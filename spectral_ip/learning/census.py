"""How many distinct examples a stream holds, in memory that does not depend on its length."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.learning.examples import Block
from spectral_ip.linalg.arrays import Array

_Y_BITS = np.uint64(22)


@dataclass(frozen=True, eq=False)
class Census:
    """The least few distinct hashes of the examples, which are a uniform sample of them in any order of reading.

    Attributes
    ----------
    keys : array
        Increasing. The high bits depend on x alone, and the low ones on y.
    most : int
        How many are kept.
    rows : int
        The number of examples read.
    """

    keys: Array
    most: int
    rows: int = 0

    @classmethod
    def of(cls, block: Block, most: int) -> "Census":
        keys = _hashed(block.x) >> _Y_BITS << _Y_BITS | _hashed(block.y) >> (np.uint64(64) - _Y_BITS)
        return cls(np.unique(keys)[:most], most, len(keys))

    def __add__(self, other: "Census") -> "Census":
        return Census(np.union1d(self.keys, other.keys)[: self.most], self.most, self.rows + other.rows)

    def distinct(self) -> float | None:
        """Return the number of distinct examples; or None if many an x has several y, so that repeats are real."""
        if len(np.unique(self.keys >> _Y_BITS)) < 0.9 * len(self.keys):
            return None
        if len(self.keys) < self.most:
            return len(self.keys)
        estimate = (self.most - 1) * 2.0**64 / float(self.keys[-1])
        # Its relative error is 1/√most. Within that, the exact count of rows is the better answer.
        return estimate if estimate * (1 + 6 / self.most**0.5) < self.rows else self.rows


def _hashed(rows: Array) -> Array:
    # Adding zero gives −0 and +0 the same bits.
    salts = _mixed(np.arange(1, rows.shape[1] + 1, dtype=np.uint64))
    return _mixed(_mixed((rows + 0.0).view(np.uint64) ^ salts).sum(axis=1))


def _mixed(bits: Array) -> Array:
    """Spread each bit over the whole word, as the generator SplitMix64 does."""
    for shift, odd in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(odd)
    return bits

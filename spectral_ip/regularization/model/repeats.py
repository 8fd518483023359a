"""Equations that only repeat others, or say 0 = 0, and so tell nothing of the noise."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import Array, magnitudes
from spectral_ip.operators import Operator
from spectral_ip.spaces import CoordinateSpace

_EQUAL = 1e-12


@dataclass(frozen=True, eq=False)
class Repeats:
    """Pairs of equal rows of an operator. The index −1 stands for a row of zeros."""

    rows: Array
    originals: Array

    @classmethod
    def of(cls, A: Operator) -> "Repeats":
        """Find them by the image of one random vector."""
        if not (isinstance(A.domain, CoordinateSpace) and isinstance(A.codomain, CoordinateSpace)):
            return cls(*np.zeros((2, 0), int))
        image = A.matmat(np.random.default_rng(0).standard_normal((A.domain.dim, 1)))[:, 0]
        marks = np.append(0, np.abs(image))
        order = np.argsort(marks, kind="stable")
        equal = np.flatnonzero(np.diff(marks[order]) <= _EQUAL * marks.max())
        return cls(order[equal + 1] - 1, order[equal] - 1)

    def copies(self, data: Array) -> Array:
        """Return, for each right-hand side, how many of the rows repeat their datum too."""
        originals = np.abs(data[self.originals]) * (self.originals >= 0)[:, None]
        counts: Array = (np.abs(np.abs(data[self.rows]) - originals) <= _EQUAL * magnitudes(data)).sum(axis=0)
        return counts

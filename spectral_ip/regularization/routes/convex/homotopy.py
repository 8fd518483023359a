"""The path of ℓ¹ minimisers, followed from x = 0 (Osborne, Presnell and Turlach, IMA J. Numer. Anal. 20, 2000)."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from spectral_ip.linalg.arrays import Array

_MOST_ENTRIES, _MOST_PIECES = 128, 512
"""Beyond these, moving many entries at a time is quicker than following each."""
_LEAST_PIVOT, _TINY = 1e-6, 1e-150


class _Piece(NamedTuple):
    """Down to the weight `end`, the entries `active` have the sizes `at_end` − (ω − end)·`growth`."""

    end: float
    active: Array
    at_end: Array
    growth: Array


class Homotopy:
    """The minimisers of ½cᵀGc − pullᵀc + ω·Σ slopeᵢ|cᵢ|, which are piecewise linear in ω. One pass serves a search.

    Each entry appears twice, once for each sign that its bounds allow. The path is followed only as far as it is asked
    for, and never corrected for rounding, so it gives a start and not an answer.
    """

    def __init__(self, gram: Array, pull: Array, slopes: Array, box: tuple[Array, Array]) -> None:
        self._gram, self._box, self._scales = gram, box, np.append(1 / slopes, -1 / slopes)
        pulls = np.where(np.append(box[1] > 0, box[0] < 0), np.tile(pull, 2) * self._scales, -np.inf)
        self._weight = float(pulls.max(initial=0))
        self._slack = self._weight - pulls
        self._active, self._sizes = np.zeros(_MOST_ENTRIES, int), np.zeros(_MOST_ENTRIES)
        self._rows, self._count = np.empty((_MOST_ENTRIES, len(pulls))), 0
        self._pieces = [_Piece(self._weight, self._active[:0], np.zeros(0), np.zeros(0))]
        self._open = self._weight > 0
        if self._open:
            self._admit(int(pulls.argmax()))

    def at(self, weight: float) -> Array | None:
        """Return the minimiser, if the path reaches this weight and is within the bounds there."""
        while self._open and self._weight > weight:
            self._open = self._advance()
        if self._weight > weight:
            return None
        piece = self._pieces[bisect_left(self._pieces, -weight, key=lambda piece: -piece.end)]
        c, sizes = np.zeros(len(self._gram)), piece.at_end - (weight - piece.end) * piece.growth
        c[piece.active % len(c)] = sizes.clip(0) * self._scales[piece.active]
        return c if ((c >= self._box[0]) & (c <= self._box[1])).all() else None

    def _advance(self) -> bool:
        """Lower the weight until an entry joins or leaves, and return whether the path can go on."""
        k = self._count
        active, sizes, rows = self._active[:k], self._sizes[:k], self._rows[:k]
        face = rows.take(active, 1)
        factor, growth, failed = dposv(face, np.ones(k))
        if failed or factor[-1, -1] ** 2 < _LEAST_PIVOT**2 * face[-1, -1]:
            return False
        closing = 1 - growth @ rows
        joining, leaving = closing / np.maximum(self._slack, _TINY), growth / np.maximum(sizes, _TINY)
        i, j = int(joining.argmax()), int(leaving.argmin())
        fall = min(1 / max(joining[i], -leaving[j], _TINY), self._weight)
        self._weight -= fall
        self._slack -= fall * closing
        sizes += fall * growth
        self._pieces.append(_Piece(self._weight, active.copy(), sizes.copy(), growth))
        if joining[i] >= -leaving[j]:
            self._admit(i)
        else:
            self._slack[active[j]], self._count = 0, k - 1
            active[j], sizes[j], rows[j] = active[-1], sizes[-1], rows[-1]
        return 0 < self._count < _MOST_ENTRIES and len(self._pieces) < _MOST_PIECES

    def _admit(self, i: int) -> None:
        k, n = self._count, len(self._gram)
        self._rows[k] = (self._gram[i % n] * self._scales[i] * self._scales.reshape(2, n)).ravel()
        self._active[k], self._sizes[k], self._slack[i], self._count = i, 0, np.inf, k + 1

"""The steps of Richardson and Lucy's iteration."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import with_progress
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.solved import Solved
from spectral_ip.regularization.routes.convex.program import Program
from spectral_ip.regularization.routes.convex.response import Probes, described

_ROUNDING, _KEPT_ENTRIES, _BATCH_ENTRIES = 1e-13, 2**24, 2**15


class Steps:
    """The iterates for one column of counts, each continued from the last one kept before it."""

    step, exact = 2**0.5, True

    def __init__(self, program: Program, y: Array, seed: int) -> None:
        self.program, self._b = program, program.rows(y)
        self._probes = Probes(program, self._b, seed)
        self._reach = program.A.transpose(np.ones((1, program.m)))
        self._offset = program.prior / program.unit
        if program.model.prior is not None and not (self._offset >= 0).all() * self._offset.any():
            raise ValueError("the prior is where Richardson–Lucy starts, so it must not be negative, nor 0 throughout")
        self._kept = {0: self._start(self._probes.rows)}
        self.tick: Callable[[], Any] = int

    def rough(self, lam: float) -> Solved:
        count = int(lam)
        last = max(known for known in self._kept if known <= count)
        self._kept[count] = x = self._advanced(self._kept[last], self._probes.rows, count - last)
        while len(self._kept) > max(_KEPT_ENTRIES // x.size, 3):
            del self._kept[max(sorted(self._kept)[1:], key=lambda known: abs(known - count))]
        u = x - self._offset
        response = self._probes.response(u, partial(self.refit, count))
        return described(self.program, self._b[0], u[0], response, "richardson-lucy")

    def final(self, lam: float, rough: Solved) -> Solved:
        return rough

    def refit(self, lam: float, rows: Array) -> Array:
        batch = max(_BATCH_ENTRIES // self.program.n, 1)
        batches = [rows[first : first + batch] for first in range(0, len(rows), batch)]
        found = [self._advanced(self._start(some), some, int(lam)) for some in with_progress(batches, "refits")]
        u: Array = np.vstack(found) - self._offset
        return u

    def near(self, guide: Callable[[], Fit]) -> float:
        return 4.0

    def _start(self, rows: Array) -> Array:
        """Return the prior, or the constant that accounts for all the counts."""
        if self.program.model.prior is not None:
            return np.tile(self._offset, (len(rows), 1))
        start: Array = rows.sum(axis=1, keepdims=True) / (self._reach.sum() or 1) * np.ones(self.program.n)
        return start

    def _advanced(self, x: Array, rows: Array, count: int) -> Array:
        seen = self._reach > _ROUNDING * self._reach.max()
        scales = np.divide(1, self._reach, out=np.zeros(seen.shape), where=seen)
        for _ in range(count):
            self.tick()
            means = self.program.means(x - self._offset)
            pulls = self.program.A.transpose(rows / means.clip(_ROUNDING)) * scales
            if pulls.min() < -1e-6 * pulls.max() or self._reach.min() < -1e-9 * self._reach.max():
                raise ValueError("Richardson–Lucy needs an operator with no negative entries; give a penalty")
            x = x * pulls.clip(0)
        return x

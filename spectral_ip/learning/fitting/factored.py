"""Tikhonov's fit from Cholesky factors, which cost a tenth of the Gram matrix's eigenvectors or less.

Both solvers raise `LinAlgError` where λ is so small that the singular system keeps more digits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectral_ip.learning.fitting.copies import Observations
from spectral_ip.learning.fitting.criterion import FAINTEST, Measures, is_misled, pooled
from spectral_ip.learning.fitting.ridge import LEAST_LAM, Ridge, without
from spectral_ip.linalg.arrays import EPS, Array, column_norms

_SAFE = -9
"""The decade of λ, over the trace of the Gram matrix, down to which a factor is as good as the singular system."""
_USUAL_NOISE = 0.01
"""The noise's variance over the kernel's, where the search for λ starts."""
_CLOSE_FIT = 1e-3
"""That ratio, below which the leverages may differ enough to mislead GCV."""
_REACH = 1.5
"""The decades of λ, either side of a factor's own, within which its quadratures give the criterion three digits."""


class Dual(NamedTuple):
    """For each output, λ and the fit A*a + b."""

    lams: Array
    a: Array
    b: Array


@dataclass(frozen=True, eq=False)
class Factored:
    """The data y and the image of the intercept, in orthonormal coordinates.

    `lam` is given, or else the default criterion chooses it for the observations `seen`; with `shared`, for all
    outputs together. It is sought in decades of the trace on a fixed grid, so that rounding error does not move it.
    """

    y: Array
    constant: Array | None
    lam: float | None
    seen: Observations | None
    shared: bool

    def full_rank(self, gram: Array, checked: bool = False) -> Dual:
        """Solve with one factor of AA* + λ for each distinct λ. The last overwrites `gram`.

        If `checked`, it also raises where the leave-one-out error belies the GCV that chose λ.
        """
        trace = self._checked(gram.trace())
        lams = np.full(self.y.shape[1], self.lam) if self.lam else trace * 10 ** self._walk(gram, trace)
        a, b = np.empty_like(self.y), np.empty(len(lams))
        for lam in np.unique(lams):
            ridge = Ridge.of(gram if lam == lams.max() else gram.copy("F"), lam, self.constant)
            a[:, lams == lam], b[lams == lam] = ridge.solve(self.y[:, lams == lam])
            if checked and lam * len(a) < _CLOSE_FIT * trace:
                self._require_trust_in_gcv(ridge, a, lams == lam)
        return Dual(lams, a, b)

    def _require_trust_in_gcv(self, ridge: Ridge, a: Array, outputs: Array) -> None:
        residuals, spare = ridge.lam * a[:, outputs] / self._units[outputs], ridge.spare.clip(1e-30)
        left_out, estimate = (column_norms(residuals / each) ** 2 for each in (spare[:, None], spare.mean()))
        if is_misled(left_out, estimate, self._sizes[outputs], self.shared).any():
            raise np.linalg.LinAlgError("GCV overlooks the errors of outlying examples")

    def low_rank(self, factor: Array) -> tuple[Dual, Array]:
        """Solve from AA* = FFᵀ and the eigenvectors of the small FᵀF. Return the degrees of freedom too."""
        trace, y = self._checked(np.einsum("ij,ij->", factor, factor)), without(self.constant, self.y)
        centred = without(self.constant, factor)
        s, vectors = np.linalg.eigh(centred.T @ centred)
        kept = s > len(s) * EPS * trace
        along = vectors.T @ (centred.T @ y)
        lams = np.full(y.shape[1], self.lam)
        if self.lam is None:
            shares = np.square(along[kept] / self._units) / s[kept, None]
            measures = Measures(s[kept], np.ones(kept.sum()), shares, (1 - shares.sum(axis=0)).clip(EPS))
            coarse = self._best(measures, trace, np.arange(10 * _SAFE, 10 * self._most + 1)[:, None] / 10)
            if (coarse == _SAFE).any():
                raise np.linalg.LinAlgError("the data have too little noise for a factor")
            fine = (coarse + np.linspace(-0.1, 0.1, 21)[:, None]).clip(max=self._most)
            lams = trace * 10 ** self._best(measures, trace, fine)
        theta = vectors @ (along / (s[:, None] + lams))
        a = (y - centred @ theta) / lams
        # The residual is divided by λ, and its rounding errors with it. One step of refinement takes those out.
        a -= centred @ (vectors @ (vectors.T @ (centred.T @ a - theta) / (s[:, None] + lams)))
        a, b = without(self.constant, a), np.zeros(len(lams))
        if self.constant is not None:
            b = self.constant @ (self.y - factor @ theta) / (self.constant @ self.constant)
        dof = (s[kept, None] / (s[kept, None] + lams)).sum(axis=0) + (self.constant is not None)
        return Dual(lams, a, b), dof

    def _walk(self, gram: Array, trace: float) -> Array:
        """Return the best decades. One factor gives the criterion near its own λ; the next lies where that falls."""
        assert self.seen is not None
        y, least = without(self.constant, self.y) / self._units, np.log10(LEAST_LAM)
        found, heading = np.zeros(y.shape[1]), np.zeros(y.shape[1])
        centres = dict.fromkeys(range(y.shape[1]), np.log10(_USUAL_NOISE / self.seen.effective).round())
        while centres:
            centre = min(centres.values())
            decades = np.linspace(centre - _REACH, centre + _REACH, int(200 * _REACH) + 1).clip(least, self._most)
            measures = Ridge.of(gram.copy("F"), trace * 10**centre, self.constant).measures(y)
            best = self._best(measures, trace, decades[:, None])
            for j in [j for j, own in centres.items() if own == centre]:
                found[j], onwards = best[j], np.sign(best[j] - centre)
                if best[j] in decades[[0, -1]] and least < best[j] < self._most and onwards != -heading[j]:
                    centres[j], heading[j] = max(centre + 2 * _REACH * onwards, least + 1), onwards
                else:
                    del centres[j]
        return found

    def _best(self, measures: Measures, trace: float, decades: Array) -> Array:
        """Return each output's best among increasing decades, of shape (P, 1 or k)."""
        assert self.seen is not None
        # Among equals the largest λ wins: where none leaves the residual a degree of freedom, the way lies upwards.
        decades = decades[::-1]
        values = measures.criterion(1 / (trace * 10**decades), self.seen, self.constant is not None)
        values = pooled(values, self._sizes) if self.shared else values
        best = np.take_along_axis(np.broadcast_to(decades, values.shape), values.argmin(axis=0)[None], axis=0)
        return np.asarray(best[0])

    def _checked(self, trace: float) -> float:
        if not 0 < trace < (np.inf if self.lam is None else self.lam / 10.0**_SAFE):
            raise np.linalg.LinAlgError("λ is too near the rounding error of the Gram matrix")
        return float(trace)

    @property
    def _most(self) -> float:
        return float(-np.log10(FAINTEST)) if self.shared else 6.0

    @property
    def _sizes(self) -> Array:
        return column_norms(without(self.constant, self.y))

    @property
    def _units(self) -> Array:
        return np.where(self._sizes > 0, self._sizes, 1)

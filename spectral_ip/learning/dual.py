"""The hinge, absolute and ε-insensitive losses, by their dual.

Each is V(f, y) = max u·(y − f) − ε|u| over an interval of u. With C = 1/(2ℓλ), the coefficients c = Cu of f maximise
2λ·(cᵀy − ε‖c‖₁ − ½cᵀKc), subject to Σc = 0 if there is an offset.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from spectral_ip.kernels.custom import checked_gram
from spectral_ip.learning.interior import box_iterates
from spectral_ip.learning.losses import EpsilonInsensitive, Hinge, as_labels
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators import SamplingOperator
from spectral_ip.regularization.errors import ConvergenceError


class PiecewiseLinear:
    """A sample with one of these losses. Each solver returns c, the offset and the duality gap."""

    def __init__(self, sampling: SamplingOperator, y: Array, loss: Hinge | EpsilonInsensitive, offset: bool) -> None:
        self._sampling, self._y, self._loss, self._offset = sampling, y, loss, offset
        self._epsilon = loss.epsilon if isinstance(loss, EpsilonInsensitive) else None
        if self._epsilon is None:
            as_labels(y)
        # An offset absorbs any shift of y, and libsvm's tolerance is absolute.
        self._shift = float(np.median(y)) if offset and self._epsilon is not None else 0.0
        self._unit = np.abs(y - self._shift).max() or 1.0
        self.zero_risk = float(loss(self._shift, y).mean()) or 1.0

    @cached_property
    def _gram(self) -> Array:
        count, space = len(self._y), self._sampling.domain
        require_memory(20 * count**2, f"the dual problem of {count:,} examples", "use SpectralClassifier")
        return checked_gram(space.kernel, self._sampling.points)  # type: ignore[attr-defined]

    def regularised(self, lam: float) -> tuple[Array, float, float]:
        C = 1 / (2 * len(self._y) * lam)

        def best(answers: Iterable[tuple[Array, float]]) -> tuple[Array, float, float]:
            return min(((c, b, self._gap(c, b, lam)) for c, b in answers), key=lambda answer: answer[2])

        c, b, gap = best(self._polished(*self._by_libsvm(C), C))
        if gap > 1e-9 * self.zero_risk:
            c, b, gap = best([(c, b), *self._by_interior_point(C)])
        if gap > 1e-3 * self.zero_risk:
            raise ConvergenceError(f"the dual problem stopped with a duality gap of {gap:.2g}; raise lam")
        return c, b, gap

    def _by_interior_point(self, C: float) -> Iterator[tuple[Array, float]]:
        """Write c = C·Σ sign·a with a in [0, 1]: one a for each label, or two for each side of a regression's tube."""
        count, y = len(self._y), (self._y - self._shift) / self._unit
        signs = y if self._epsilon is None else np.repeat([1.0, -1.0], count)
        rows = np.arange(len(signs)) % count
        Q = self._gram[np.ix_(rows, rows)] * np.outer(signs, signs * (C / self._unit))
        p = signs * y[rows] - (self._epsilon or 0) / self._unit
        for a, b in box_iterates(Q, p, signs if self._offset else None):
            # Only a feasible point has a duality gap.
            if not self._offset or abs(signs @ a) <= 1e-12 * a.sum():
                yield C * np.bincount(rows, signs * a), b * self._unit + self._shift

    def _by_libsvm(self, C: float) -> tuple[Array, float]:
        from spectral_ip.learning.estimators.libsvm import solve_dual

        K, y, unit = self._gram, self._y, self._unit
        if self._offset:
            # With Σc = 0, centring K changes only b, and leaves more digits for libsvm's single-precision copy of it.
            means = K.mean(axis=0)
            K = K - means - means[:, None] + means.mean()
        size = K.diagonal().max() if K.diagonal().max() > 0 else 1.0
        targets, epsilon = (y - self._shift) / unit, self._epsilon and self._epsilon / unit
        if not self._offset:
            # Adding each example's mirror image (−K_x, −y) forces the offset to 0, so one solver does both problems.
            c, _ = solve_dual(
                np.kron([[1, -1], [-1, 1]], K / size), np.r_[targets, -targets], C * size / unit / 2, epsilon
            )
            c, b = np.subtract(*np.split(c, 2)) * unit / size, 0.0
        elif self._epsilon is None and np.ptp(y) == 0:
            c, b = np.zeros(len(y)), float(y[0])
        else:
            c, b = solve_dual(K / size, targets, C * size / unit, epsilon)
            c = c * unit / size
            b = b * unit + self._shift - means @ c
        return c, b

    def _limits(self, C: float) -> tuple[Array, Array]:
        hinge = self._epsilon is None
        return -C * ((self._y < 0) | (not hinge)), C * ((self._y > 0) | (not hinge))

    def _polished(self, c: Array, b: float, C: float) -> list[tuple[Array, float]]:
        """Return libsvm's answer, and the double-precision one with the same support vectors if that is feasible."""
        (low, high), size = self._limits(C), np.abs(c)
        c = c.clip(low, high)
        free = np.flatnonzero((size > 1e-12 * size.max()) & (size < C * (1 - 1e-12)))
        if len(free) == 0:
            return [(c, b)]
        K, scale = self._gram[np.ix_(free, free)], self._gram.diagonal().max()
        misfit = (self._y - b - self._gram @ c - (self._epsilon or 0) * np.sign(c))[free]
        border = np.full((1, len(free)), scale * self._offset)
        system = np.block([[K, border.T], [border, np.zeros((1, 1))]])
        step = np.linalg.lstsq(system, np.r_[misfit, -scale * c.sum() * self._offset])[0]
        better = c.copy()
        better[free] += step[:-1]
        feasible = (better >= low).all() and (better <= high).all()
        return [(c, b)] + [(better, b + step[-1] * scale * self._offset)] * bool(feasible)

    def _gap(self, c: Array, b: float, lam: float) -> float:
        values = self._gram @ c
        dual = c @ (self._y - self._shift) - (self._epsilon or 0) * np.abs(c).sum()
        return max(float(self._loss(values + b, self._y).mean() + 2 * lam * (c @ values - dual)), 0.0)

    def plain(self) -> tuple[Array, float, float]:
        """Without a penalty it is a linear programme in the values of f, over the sampling operator's range."""
        system, count = self._sampling.svd().nonzero(), len(self._y)
        basis = np.hstack([system.left.to_matrix(), np.full((count, 1), 1.0 * self._offset)])
        y, slack = (self._y - self._shift) / self._unit, -sparse.eye_array(count)
        if self._epsilon is None:
            rows, limits = [[-y[:, None] * basis, slack]], -np.ones(count)
        else:
            rows, limits = [[basis, slack], [-basis, slack]], np.r_[y, -y] + self._epsilon / self._unit
        costs = np.r_[np.zeros(basis.shape[1]), np.ones(count)]
        result = linprog(costs, sparse.block_array(rows), limits, bounds=[(0 if w else None, None) for w in costs])
        if not result.success:
            raise ConvergenceError(f"the linear programme failed: {result.message}")
        a = result.x[: basis.shape[1]] * self._unit
        c = basis[:, :-1] @ (a[:-1] / system.sigma**2) / count
        gap = abs(result.fun - result.ineqlin.marginals @ limits) * self._unit / count
        return c, float(a[-1] * self._offset + self._shift), float(gap)

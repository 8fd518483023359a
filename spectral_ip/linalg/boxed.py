"""Least squares subject to lower ≤ x ≤ upper, and perhaps with an ℓ¹ penalty, by active sets."""

import copy
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dpotrf, dpotrs, zpotrf

from spectral_ip.linalg.arrays import EPS, Array, column_norms, rounding_level
from spectral_ip.linalg.errors import ConvergenceError

_OPTIMALITY = 1e-8
_UNSETTLED = "the active-set method ran out of steps before it found the minimiser; try a larger λ"
_STEPS_PER_ENTRY = 50
_TRUSTED_PIVOT = 1e-4
_DAMPINGS = 4 * EPS * 100.0 ** np.arange(9)
_HALVINGS = 0.25 ** np.arange(6)


class BoxedLeastSquares:
    """min ½‖Mx − b‖² + Σ slopeᵢ·|xᵢ| in a box, for any b and box.

    MᵀM only proposes steps. Residuals and optimality come from M itself, and where its columns are nearly dependent,
    so do the last steps.
    """

    def __init__(self, matrix: Array, gram: Array) -> None:
        norms = column_norms(matrix)
        self._norms = np.where(norms > 0, norms, 1)
        self._columns, self._slopes = matrix / self._norms, np.zeros(len(norms))
        self._gram = gram / self._norms / self._norms[:, None]

    def with_slopes(self, slopes: Array) -> "BoxedLeastSquares":
        """Return the problem with this ℓ¹ penalty; at first there is none."""
        changed = copy.copy(self)
        changed._slopes = slopes / self._norms
        return changed

    def solve(self, target: Array, lower: Array, upper: Array, start: Array) -> Array:
        """Return the minimiser. The nearer `start` is, the fewer steps it takes."""
        box = lower * self._norms, upper * self._norms
        x, settled, pivot = self._descend(target, box, (start * self._norms).clip(*box))
        if self._slopes.any():
            if not settled:
                raise ConvergenceError(_UNSETTLED)
        elif not settled or pivot < _TRUSTED_PIVOT:
            x = _optimal(self._columns, target, box, x)
        return np.select([x == box[0], x == box[1]], [lower, upper], (x / self._norms).clip(lower, upper))

    def inverse_root(self, free: Array) -> Array:
        """Return Z with ZZᵀ = (MᵀM)⁻¹ for the free columns."""
        columns, count = self._columns[:, free], int(free.sum())
        stacked = np.vstack([columns[columns.any(axis=1)], 1e-12 * np.eye(count)])
        upper = scipy.linalg.qr(stacked, mode="r", check_finite=False)[0][:count]
        root: Array = scipy.linalg.solve_triangular(upper, np.eye(count), check_finite=False) / self._norms[free, None]
        return root

    def _descend(self, target: Array, box: tuple[Array, Array], x: Array) -> tuple[Array, bool, float]:
        """Return x, whether it is optimal as far as its gradient shows, and the least pivot of the last face.

        Entries that are held are released in batches, which grow while most of them stay free.
        """
        size, batch, pivot = np.linalg.norm(target), 4, 1.0
        piece = self._pieces(np.sign(x), box)
        free, released = (x > piece.low) & (x < piece.high), np.zeros(0, int)
        for _ in range(_STEPS_PER_ENTRY * (10 + len(x)) // 2):
            residual = target - self._columns @ x
            pull, rounding = residual @ self._columns, 8 * EPS * (size + np.abs(x).sum())
            if free.any():
                index = np.flatnonzero(free)
                face, force = self._gram.take(index, 0).take(index, 1), (pull - piece.slope)[index]
                factor = damped_cholesky(face)
                step, pivot = dpotrs(factor, force)[0], factor.diagonal().min()
                negligible = _OPTIMALITY * np.linalg.norm(residual) / 100 + rounding
                if np.abs(force).max() > 4 * rounding and step @ force > negligible**2:
                    x[index], free[index] = _slide(face, force, x[index], step, piece.low[index], piece.high[index])
                    continue
            up = np.where(x < box[1], pull - np.where(x < 0, -1, 1) * self._slopes, 0)
            down = np.where(x > box[0], -pull - np.where(x > 0, -1, 1) * self._slopes, 0)
            gains = np.where(free, 0, np.maximum(up, down) - _OPTIMALITY * self._slopes - 8 * rounding)
            if not (gains > 0).any():
                # A pull at rounding level has no sign, so it does not show that its entry should be held.
                return x, True, pivot * (np.abs(pull[~free]) > 8 * rounding).all()
            kept = int(free[released].sum())
            batch = max(2 * kept if len(released) else batch, 1)
            released = np.argsort(-gains)[: min(batch, np.count_nonzero(gains > 0))]
            free[released] = True
            piece = self._pieces(np.where(x == 0, np.sign(up - down), np.sign(x)), box)
        return x, False, pivot

    def _pieces(self, side: Array, box: tuple[Array, Array]) -> "_Pieces":
        kinked = self._slopes > 0
        low = np.where(kinked & (side >= 0), np.maximum(box[0], 0), box[0])
        high = np.where(kinked & (side <= 0), np.minimum(box[1], 0), box[1])
        return _Pieces(low, high, side * self._slopes)


def boxed_least_squares(matrix: Array, target: Array, lower: Array, upper: Array) -> Array:
    """Return the minimiser of ‖Mx − b‖ in the box."""
    return BoxedLeastSquares(matrix, matrix.T @ matrix).solve(target, lower, upper, np.zeros(len(lower)))


class _Pieces(NamedTuple):
    """For each entry, the interval in which its penalty is linear, and the slope there."""

    low: Array
    high: Array
    slope: Array


def damped_cholesky(matrix: Array) -> Array:
    """Return the upper Cholesky factor of a semidefinite matrix, with its diagonal raised as little as may be."""
    diagonal, damped = matrix.diagonal().real, matrix.copy()
    for damping in _DAMPINGS:
        damped.flat[:: len(matrix) + 1] = diagonal + damping * (diagonal + 1e-6 * (diagonal.max() or 1))
        factor, failed = (zpotrf if np.iscomplexobj(matrix) else dpotrf)(damped)
        if not failed:
            break
    return np.asarray(factor)


def _slide(face: Array, force: Array, x: Array, step: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Take Newton's steps and hold each entry that meets a bound, until none does. Return x and which are free."""
    index, free = np.arange(len(x)), np.ones(len(x), bool)
    while True:
        moved = _search(face, force, start := x[index], step, low, high)
        x[index] = moved
        free[index] = going = (moved != np.where(step > 0, high, low)) | (step == 0)
        if (keep := going.nonzero()[0]).size in (0, len(index)):
            return x, free
        force, face = (force - face @ (moved - start))[keep], face.take(keep, 0).take(keep, 1)
        index, low, high = index[keep], low[keep], high[keep]
        step = dpotrs(damped_cholesky(face), force)[0]


def _search(face: Array, force: Array, x: Array, step: Array, low: Array, high: Array) -> Array:
    """Return the best of some points on the step's projection into the box. One is the first bound that it meets."""
    ahead = np.where(step > 0, high, low)
    room = np.divide(ahead - x, step, out=np.full(len(x), np.inf), where=step != 0)
    if (length := room.min()) >= 1:
        return np.asarray(np.clip(x + step, low, high))
    lengths = np.append(length, _HALVINGS[length < _HALVINGS])[:, None]
    trials = np.where(room <= lengths, ahead, (x + lengths * step).clip(low, high))
    best: Array = trials[np.vecdot(trials - x, (trials - x) @ face / 2 - force).argmin()]
    return best


def _optimal(columns: Array, target: Array, box: tuple[Array, Array], start: Array) -> Array:
    """Return `start` if it meets the optimality conditions, or else go on from it until they hold.

    The columns have norm 1. Where they are nearly dependent, the gradient sinks below rounding
    level long before the minimum. So each condition is judged by the part of the residual that
    moving would remove: along the free columns, and along each other column once those are projected out of it.
    """
    (lower, upper), x, rounding = box, start.clip(*box), rounding_level(columns.shape[1])
    free, tried, least = (x > lower) & (x < upper), np.zeros(len(x), bool), np.inf
    for _ in range(_STEPS_PER_ENTRY * len(x)):
        residual = target - columns @ x
        size = float(np.linalg.norm(residual))
        negligible = _OPTIMALITY * size + 8 * EPS * (np.linalg.norm(target) + np.abs(x).sum())
        if size < least - negligible:
            tried[:], least = False, size
        q, r, order = scipy.linalg.qr(columns[:, free], mode="economic", pivoting=True)
        rank = np.count_nonzero(np.abs(r.diagonal()) > rounding)
        q, moving = q[:, :rank], np.flatnonzero(free)[order[:rank]]
        if np.linalg.norm(along := q.T @ residual) > negligible:
            step = scipy.linalg.solve_triangular(r[:rank, :rank], along)
            ahead = np.where(step > 0, upper[moving], lower[moving])
            room = np.divide(ahead - x[moving], step, out=np.full(rank, np.inf), where=step != 0)
            length = min(room.min(), 1.0)
            x[moving] = np.where(room <= length, ahead, x[moving] + length * step).clip(lower[moving], upper[moving])
            free[moving[room <= length]] = False
            continue
        held = np.flatnonzero(~free & ~tried & (lower < upper))
        rest = columns[:, held] - q @ (q.T @ columns[:, held])
        pull = np.where(x[held] == lower[held], 1, -1) * ((residual - q @ along) @ rest) - rounding * size
        lengths = np.linalg.norm(rest, axis=0)
        gains = np.where(lengths > rounding, pull, 0) / lengths.clip(rounding)
        if not (gains > negligible).any():
            return x
        free[held[gains.argmax()]] = tried[held[gains.argmax()]] = True
    raise ConvergenceError(_UNSETTLED)

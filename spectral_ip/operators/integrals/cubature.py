"""Adaptive integration over a box, of many integrands f(i, ·) against the basis functions of a grid.

Each integrand is cut into boxes on which one tensor polynomial matches it. That polynomial is then integrated exactly
against the grid's interpolating polynomials, or over its cells.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import chebyshev

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.polynomials import gauss_legendre
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.spaces.grids import Interval

Integrands = Callable[[Array, Array], Array]
"""f for a list of rows, and for each of them a list of points."""
GOALS = {1: 1e-12, 2: 1e-9, 3: 1e-6}
"""In each dimension, the error that is left on a box, relative to ∫|f|."""
_POINTS = {1: 16, 2: 12, 3: 8}
_ACCEPTABLE = 1e-3
_BUDGET, _FEWEST_BOXES, _MOST_BOXES = 2**14, 128, 2**14
_MOST_ROUNDS, _DEEPEST, _BLOCK_ENTRIES = 64, 40, 2**17


@dataclass(frozen=True)
class _Boxes:
    """Boxes from `low` to `high`, each of one `row`. One with a `gain` above 1 stands for smaller ones like it too."""

    row: Array
    low: Array
    high: Array
    gain: Array

    def __getitem__(self, which: Array | slice) -> "_Boxes":
        return _Boxes(*(field[which] for field in vars(self).values()))

    @staticmethod
    def joined(parts: Sequence["_Boxes"]) -> "_Boxes":
        return _Boxes(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def cut(self, axis: int, at: Array | float) -> "_Boxes":
        """Return the boxes, with each that the plane passes through in two."""
        through = (self.low[:, axis] < at) & (at < self.high[:, axis])
        below, above = replace(self, high=self.high.copy()), self[through]
        below.high[through, axis] = above.low[:, axis] = np.broadcast_to(at, through.shape)[through]
        return _Boxes.joined([below, above])


class Cubature:
    """The rows of an integral operator on a box.

    Parameters
    ----------
    centres : array
        For each row, the point round which f may be singular, peaked or cut off.
    points : array
        What to call each row in a message.
    """

    def __init__(self, f: Integrands, sides: Sequence[Interval], centres: Array, points: Array) -> None:
        self._f, self._sides, self._points, self._d = f, sides, points, len(sides)
        self._low, self._high = np.transpose([side.cuts[[0, -1]] for side in sides])
        self._centres, self._goal, self._q = centres.clip(self._low, self._high), GOALS[self._d], _POINTS[self._d]
        # Chebyshev's extrema, drawn in a little: they see a jump next to a face, and never lie on a singular one.
        self._nodes = -np.cos(np.linspace(0, np.pi, self._q)) * (1 - 2e-4)
        self._to_series = np.linalg.inv(chebyshev.chebvander(self._nodes, self._q - 1))
        # A curved jump takes boxes without end. The rows share a budget of them.
        self._enough = int(np.clip(_BUDGET // len(centres), _FEWEST_BOXES, _MOST_BOXES))

    def rows(self, which: Array) -> tuple[Array, Array]:
        """Return these rows of the matrix, and an estimate of each one's error."""
        matrix, errors = [], []
        with progress_bar("integrals", len(which)) as bar:
            for part in row_blocks(len(which), max(2**21 // (self._enough * self._q**self._d), 1)):
                boxes, values, error = self._resolved(which[part])
                matrix.append(self._against_basis(boxes, values, len(error)))
                errors.append(error)
                bar.update(len(error))
        return np.vstack(matrix), np.concatenate(errors)

    def _resolved(self, rows: Array) -> tuple[_Boxes, Array, Array]:
        """Return boxes on which f is smooth or negligible, its values on them, and each row's error."""
        boxes, done, kept = self._first_boxes(rows), [], []
        size, squared_error, unit = np.zeros(len(rows)), np.zeros(len(rows)), 0.0
        for last in np.arange(_MOST_ROUNDS) == _MOST_ROUNDS - 1:
            values = self._values(rows, boxes)
            mass, errors, noise = self._assessed(boxes, values)
            unit = unit or float(mass.max(initial=0)) or 1.0
            by_row = functools.partial(np.bincount, boxes.row, minlength=len(rows))
            total, error = size + by_row(mass), errors.max(axis=1)
            total = total.clip(1e-8 * total.max())
            excess = (errors - noise - self._goal * total[boxes.row, None]).clip(0)
            good = ~excess.any(axis=1) | last
            count, doubt = by_row(~good), unit * np.sqrt(squared_error + by_row((error / unit) ** 2))
            good |= ((count > self._enough) & (doubt <= _ACCEPTABLE * total) | (count > _MOST_BOXES))[boxes.row]
            size, squared_error = size + by_row(mass * good), squared_error + by_row((error * good / unit) ** 2)
            done.append(boxes[good & (mass > 0)])
            kept.append(values[good & (mass > 0)])
            if good.all():
                break
            boxes = _halved(boxes[~good], (excess >= excess.max(axis=1, keepdims=True) / 4)[~good])
        self._refuse(rows, doubt > _ACCEPTABLE * total, "may be divergent, noisy or singular along a curve")
        return _Boxes.joined(done), np.concatenate(kept), doubt

    def _first_boxes(self, rows: Array) -> _Boxes:
        """Return shells that halve towards each centre, cut so that they see all that the grid's nodes see."""
        reach = np.array([2 * np.ptp(side.from_reference(np.array([-0.5, 0.5]))) for side in self._sides])
        depth, gain = self._grading(rows, reach)
        row, level = np.nonzero(np.arange(_DEEPEST + 1) <= depth[:, None])
        centre, innermost = self._centres[rows[row]], level == depth[row]
        inner = reach * 0.5 ** (level[:, None] + 1)
        outer = np.where(level[:, None] > 0, 2 * inner, np.inf)
        inner[innermost] = outer[innermost]
        edges = np.array([centre - outer, centre - inner, centre, centre + inner, centre + outer])
        edges, axes, parts = edges.clip(self._low, self._high), np.arange(self._d), []
        gains = np.where(level == depth[row] - 1, gain[row], 1)
        for place in map(np.array, itertools.product(range(4), repeat=self._d)):
            shell = _Boxes(row, edges[place, :, axes].T, edges[place + 1, :, axes].T, gains)
            wanted = innermost & (gain[row] == 1) if np.isin(place, (1, 2)).all() else ~innermost
            parts.append(shell[wanted & (shell.low < shell.high).all(axis=1)])
        boxes = _Boxes.joined(parts)
        for axis, side in enumerate(self._sides):
            for at in self._first_cuts(side):
                boxes = boxes.cut(axis, at)
        return boxes

    def _first_cuts(self, side: Interval) -> Array:
        if np.isinf(side.b - side.a):
            return side.cuts[1:-1:2]
        pieces = side.n // (2 * self._q) + 1
        return side.from_reference(np.linspace(-1, 1, pieces + 1)[1:-1])

    def _grading(self, rows: Array, reach: Array) -> tuple[Array, Array]:
        """Return how many shells each row needs, and its last shell's gain, from f along rays to the centre.

        Round a singularity of degree −α the shells' integrals are a geometric series, with ratio 2^(α − d).
        """
        centres, levels = self._centres[rows, None, None], np.arange(_DEEPEST + 1)
        rays = np.array(list(itertools.product((-1, 1), repeat=self._d))) * reach * 0.77 ** np.arange(1, self._d + 1)
        with np.errstate(over="ignore"):
            finest = (1e7 * np.spacing(np.abs(centres[:, 0, 0])) / reach).max(axis=1).clip(0.5**_DEEPEST, 0.25)
        deepest = -np.log2(finest).astype(int)
        t = centres + 0.5 ** np.minimum(levels, deepest[:, None])[..., None, None] * rays
        inside = ((self._low < t) & (t < self._high)).all(axis=-1)
        t = np.where(inside[..., None], t, (t[:, -1:].clip(self._low, self._high) + self._inner_point) / 2)
        values = self._f(rows, t.reshape(len(rows), -1, self._d)).reshape(inside.shape) * inside
        sizes, volumes = np.abs(values).sum(axis=2), 0.5 ** (self._d * levels) * (levels <= deepest[:, None])
        growth = np.divide(sizes[:, 1:], sizes[:, :-1], out=np.ones(sizes[:, 1:].shape), where=sizes[:, :-1] > 0)
        limit = growth[np.arange(len(rows)), deepest - 1]
        self._refuse(rows, limit > 0.999 * 2**self._d, f"grows like |s − t|^(−α) with α ≥ {self._d}, so it diverges")
        bends = np.abs(values[:, :-2] - 3 * values[:, 1:-1] + 2 * values[:, 2:]) * inside[:, :-2]
        drift = (limit[:, None] > 1.1) * sizes[:, 2:] * np.abs(growth[:, 1:] - limit[:, None])
        needs = (bends.sum(axis=2) * 0.5 ** levels[2:] + drift) * volumes[:, 2:]
        depth = ((needs > self._goal * (sizes * volumes).sum(axis=1)[:, None]) * levels[2:]).max(axis=1)
        return depth, np.where((limit > 1.1) & (depth > 0), 1 / (1 - limit / 2**self._d), 1)

    @property
    def _inner_point(self) -> Array:
        return np.array([side.from_reference(np.array(np.pi / 7)) for side in self._sides])

    def _values(self, rows: Array, boxes: _Boxes) -> Array:
        """Return f on each box's grid of points."""
        low, high = boxes.low[..., None], boxes.high[..., None]
        lines = (low + (high - low) * (self._nodes + 1) / 2).clip(np.nextafter(low, high), np.nextafter(high, low))
        parts, shape = [], (self._q,) * self._d
        for part in row_blocks(len(lines), _BLOCK_ENTRIES // self._q**self._d):
            t = np.empty((len(lines[part]), *shape, self._d))
            for axis in range(self._d):
                np.moveaxis(t[..., axis], axis + 1, -1)[:] = np.expand_dims(lines[part, axis], tuple(range(1, self._d)))
            parts.append(self._f(rows[boxes.row[part]], t.reshape(len(t), -1, self._d)) * boxes.gain[part, None])
        return np.concatenate(parts).reshape(-1, *shape)

    def _assessed(self, boxes: _Boxes, values: Array) -> tuple[Array, Array, Array]:
        """Return each box's ∫|f|, and along each axis its error and as much as the rounding of t explains."""
        widths, middles, count = boxes.high - boxes.low, (boxes.high + boxes.low) / 2, len(values)
        volume = np.prod([w * side.envelope(t) for w, t, side in zip(widths.T, middles.T, self._sides, strict=True)], 0)
        tails = [np.tensordot(values, self._to_series[-2:], (axis + 1, 1)) for axis in range(self._d)]
        errors = np.transpose([np.abs(tail).reshape(count, -1).max(axis=1) for tail in tails]) * volume[:, None]
        sizes = np.abs(values).reshape(count, -1)
        weights = functools.reduce(np.multiply.outer, [np.sqrt(1 - self._nodes**2) ** 3] * self._d).ravel()
        grain = np.spacing(np.maximum(np.abs(boxes.low), np.abs(boxes.high))) / widths
        noise = 64 * grain * (sizes.max(axis=1) * volume)[:, None]
        return sizes @ weights / weights.sum() * volume, errors, noise

    def _against_basis(self, boxes: _Boxes, values: Array, count: int) -> Array:
        """Return, for each row, the sum over its boxes of their polynomials' integrals against the basis."""
        tables = []
        for axis, side in enumerate(self._sides):
            ends, place = np.unique(boxes.low[:, axis] + 1j * boxes.high[:, axis], return_inverse=True)
            integrals = self._over_cells if side.has_cells else self._against_polynomials
            tables.append((integrals(side, ends.real, ends.imag), place))
        matrix = np.zeros((count, self._sides[0].n, int(np.prod([side.n for side in self._sides[1:]]))), values.dtype)
        for row in np.unique(boxes.row):
            mine = np.flatnonzero(boxes.row == row)
            for chunk in np.array_split(mine, min(len(mine) * self._q * matrix.shape[2] // 2**21 + 1, len(mine))):
                first, *others = (table[place[chunk]] for table, place in tables)
                sums = values[chunk]
                for factor in others:
                    # Each pass takes the second axis of the box to the grid's, and moves it to the end.
                    sums = (
                        sums.reshape(len(chunk), self._q, self._q, -1).swapaxes(2, 3).reshape(len(chunk), -1, self._q)
                    )
                    sums = sums @ factor
                matrix[row] += first.reshape(len(chunk) * self._q, -1).T @ sums.reshape(len(chunk) * self._q, -1)
        return matrix.reshape(count, -1)

    def _over_cells(self, side: Interval, low: Array, high: Array) -> Array:
        """Return the integrals of each interval's Lagrange polynomials over its part of each cell."""
        half = (high - low)[:, None] / 2
        edges = ((side.cuts - low[:, None]) / half - 1).clip(-1, 1)
        interval, cell = np.nonzero(np.diff(edges))
        change = np.subtract(*(chebyshev.chebvander(edges[interval, cell + end], self._q) for end in (1, 0)))
        integrals = np.zeros((len(low), self._q, side.n))
        integrals[interval, :, cell] = half[interval] * change @ chebyshev.chebint(self._to_series)
        return integrals

    def _against_polynomials(self, side: Interval, low: Array, high: Array) -> Array:
        """Return the integrals of each interval's Lagrange polynomials times the grid's."""
        angles = np.arccos(side.to_reference(np.array([low, high])).clip(-1, 1))
        degrees = np.minimum(
            side.n + 32 * side.adapted, 0.7 * side.n * (angles[0] - angles[1]) + 12 + 24 * side.adapted
        )
        counts, integrals = 4 * np.ceil((degrees + self._q) / 8).astype(int), np.empty((len(low), self._q, side.n))
        for count in np.unique(counts).tolist():
            nodes, weights = gauss_legendre(count)
            lagrange, which = (
                chebyshev.chebvander(nodes, self._q - 1) @ self._to_series,
                np.flatnonzero(counts == count),
            )
            for chunk in np.array_split(which, min(len(which) * count * side.n // _BLOCK_ENTRIES + 1, len(which))):
                half = (high - low)[chunk, None] / 2
                basis = side.interpolation((low[chunk, None] + half * (nodes + 1)).reshape(-1, 1))
                integrals[chunk] = half[..., None] * (lagrange.T * weights @ basis.reshape(len(chunk), count, -1))
        return integrals

    def _refuse(self, rows: Array, failed: Array, reason: str) -> None:
        if failed.any():
            raise ValueError(
                f"the kernel cannot be integrated to three digits at s = {self._points[rows[failed][0]]}: it {reason}. "
                "A product of kernels in one variable is exact with kron"
            )


def _halved(boxes: _Boxes, axes: Array) -> _Boxes:
    """Return the boxes cut in two along each axis that is marked for them."""
    for axis in range(axes.shape[1]):
        middles = np.where(axes[:, axis], (boxes.low[:, axis] + boxes.high[:, axis]) / 2, np.nan)
        through = (boxes.low[:, axis] < middles) & (middles < boxes.high[:, axis])
        boxes, axes = boxes.cut(axis, middles), np.vstack([axes, axes[through]])
    return boxes

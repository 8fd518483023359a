"""How many independent observations some examples are.

An example that was entered twice, exactly or nearly, predicts its twin perfectly. Cross-validation and the marginal
likelihood both read that as an absence of noise, so they must be told that the two are one observation.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from spectral_ip.learning.fitting.examples import Block, distinct_rows, spreads, standardised, without_codes
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import row_blocks, thread_budget

_APART = 4.0
"""Near copies are this many times closer to one another than to any other example."""
_FEW_COPIES, _MOST_COPIES = 20, 200
"""A group of more than the first number must be further apart, in proportion to its size."""
_CROWDED = 0.05
"""Larger groups are sought only where the nearest few examples lie within this many standard deviations."""
_ROUNDED = 0.03
"""At the same x, outputs within this many standard deviations may be one measurement, rounded twice."""
_MOST_PINS = 5
_SEARCH_DIMENSIONS = 6


@dataclass(frozen=True)
class Observations:
    """How much some examples say.

    Attributes
    ----------
    stated : float
        Their number, with every repeat.
    independent : float
        Their number without the copies.
    effective : float
        The number of independent, equally weighted examples whose mean would be as precise.
    """

    stated: float
    independent: float
    effective: float

    @property
    def evenness(self) -> float:
        """1 for equal weights, and less as a few examples take the weight."""
        return self.effective / self.independent

    def __mul__(self, factor: float) -> "Observations":
        return Observations(self.stated * factor, self.independent * factor, self.effective * factor)


@dataclass(frozen=True, eq=False)
class Distinct:
    """Examples that differ, each with the total weight and the number of the rows that held it.

    `located` gives coordinates in which neighbours are sought, if x itself will not do.
    """

    block: Block
    rows: Array
    located: Array | None = None

    @classmethod
    def of(cls, examples: Block) -> "Distinct":
        block, place = examples.used().merged()
        return cls(block, np.bincount(place))

    @property
    def weight(self) -> float:
        return float(self.block.weights.sum())

    @cached_property
    def copies(self) -> Array:
        """How often each was seen. A weight above 1 counts as that many, in units of the least if all are."""
        each = (self.block.weights / self.rows).clip(1)
        return np.asarray(self.rows * each / each.min())

    @cached_property
    def group(self) -> Array:
        """The group of near copies that each belongs to, numbered in order of appearance."""
        x = self.block.x if self.located is None else self.located
        return np.unique(_originals(x, self.block.y), return_inverse=True)[1]

    @cached_property
    def independent(self) -> tuple[Block, Array]:
        """One example for each group, with the group's weight, and how many observations each stands for."""
        block, first = self.block, np.unique(self.group, return_index=True)[1]
        weights, rows, copies = (np.bincount(self.group, each) for each in (block.weights, self.rows, self.copies))
        return Block(block.x[first], block.y[first], weights), _real_repeats(block.x[first], rows, copies)

    def without_copies(self) -> "Distinct":
        """Return the independent examples with tempered weights, as examples in which no more copies are sought."""
        block, counts = self.independent
        return _Independent(Block(block.x, block.y, tempered(block, counts)), counts)

    @cached_property
    def observations(self) -> Observations:
        block, counts = self.independent
        weights, count = tempered(block, counts) / counts, float(counts.sum())
        effective = float((counts @ weights) ** 2 / (counts @ weights**2))
        return Observations(float(self.copies.sum()), count, effective)


class _Independent(Distinct):
    @cached_property
    def copies(self) -> Array:
        return self.rows

    @cached_property
    def group(self) -> Array:
        return np.arange(len(self.rows))

    @cached_property
    def independent(self) -> tuple[Block, Array]:
        return self.block, self.rows


def tempered(block: Block, counts: Array) -> Array:
    """Return the weights, with at most 1 for each observation, and those of the heaviest few cut down.

    Such examples pin the fit, and must not drown what the rest say about λ. Among labels they are a rare class.
    """
    each = block.weights / counts
    pins = 0 if (np.abs(block.y) == 1).all() else min(_MOST_PINS, len(each) // 10)
    return np.asarray(counts * (each / np.partition(each, -1 - pins)[-1 - pins]).clip(max=1))


def _real_repeats(x: Array, rows: Array, copies: Array) -> Array:
    """Return how many of each example's copies are observations in their own right.

    They are as far as chance explains them: rows of a few categorical columns must repeat, and rows of measurements
    do not. They all are where the same x also occurs with another y; and if that is the rule, the examples are a table
    of frequencies, whose weights count too.
    """
    if (copies == 1).all():
        return copies
    site = distinct_rows(x)[1]
    shared = np.bincount(site)[site] > 1
    log_chance, most_levels = np.log(rows.sum()), 1
    for column in x.T:
        level = np.unique(column, return_inverse=True)[1]
        log_chance = log_chance + np.log(np.bincount(level, rows) / rows.sum())[level]
        most_levels = max(most_levels, level.max() + 1)
    # y counts as one more column, or a single column of measurements would explain its own repeats.
    by_chance = (np.exp(log_chance.clip(0)) / most_levels).clip(1, rows)
    replicated = copies if shared.mean() > 0.5 else rows
    return np.asarray(np.maximum(by_chance, shared * replicated / replicated.min()))


def _originals(x: Array, y: Array) -> Array:
    """Return for each example the first of its near copies, which may be itself."""
    originals, most = np.arange(len(x)), min(_MOST_COPIES, len(x) // 10)
    if most < 2:
        return originals
    points, units = standardised(np.hstack([x, y])), spreads(x)
    # Beside a code for "missing", all the measured values would look alike.
    points[:, np.flatnonzero(units)] *= units[units > 0] / without_codes(x, units)[units > 0]
    shadows = points
    if points.shape[1] > _SEARCH_DIMENSIONS:
        # A tree is slow in many dimensions, and copies stay together in any projection.
        shadows = points @ np.random.default_rng(0).standard_normal((points.shape[1], _SEARCH_DIMENSIONS))
    tree, sought = KDTree(shadows), np.arange(len(x))
    for count in sorted({min(_FEW_COPIES, most), most}):
        reach = np.empty(len(sought))
        for part in row_blocks(len(sought), max(2**19 // (count * points.shape[1]), 1)):
            rows = sought[part]
            near = tree.query(shadows[rows], count + 1, workers=thread_budget() if len(rows) > 2000 else 1)[1]
            is_copy, reach[part] = _copies_among(points[near] - points[rows, None], x.shape[1])
            originals[rows] = np.where(is_copy, near, rows[:, None]).min(axis=1)
        sought = sought[reach < _CROWDED * np.sqrt(points.shape[1])]
    return np.asarray(originals[originals])


def _copies_among(steps: Array, d: int) -> tuple[Array, Array]:
    """Return which of each example's steps to its neighbours lead to copies, and the longest. x has d coordinates."""
    in_x, in_y = (np.einsum("ijk,ijk->ij", part, part) for part in np.split(steps, [d], axis=2))
    squares = np.sort(in_x + in_y, axis=1)
    apart = _APART * (np.arange(1, squares.shape[1]) / _FEW_COPIES).clip(1)
    before_gap = squares[:, 1:] > apart**2 * squares[:, :-1]
    radius = np.where(before_gap, squares[:, :-1], 0).max(axis=1, keepdims=True)
    # A repeated measurement differs in y far more than in x. It is the best evidence of the noise that there is.
    return (in_x + in_y <= radius) & (in_y <= 100 * in_x + _ROUNDED**2), np.sqrt(squares[:, -1])

"""Training data that are read a block at a time."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, as_array, magnitudes
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.threads import each_block

_POOL_ENTRIES = 2 * 10**7
_WILD = 20
"""A column's spread over that of its middle values, beyond which the outer ones are codes or blunders."""


@dataclass(frozen=True, eq=False)
class Block:
    """Examples in memory, checked and in double precision: x of shape (n, d), y of shape (n, k), and n weights."""

    x: Array
    y: Array
    weights: Array

    def __getitem__(self, rows: Any) -> "Block":
        return Block(self.x[rows], self.y[rows], self.weights[rows])

    def used(self) -> "Block":
        """Return the examples with a positive weight."""
        return self if self.weights.all() else self[self.weights > 0]

    def joined(self, other: "Block") -> "Block":
        """Return these examples and then the others."""
        return Block(np.vstack([self.x, other.x]), np.vstack([self.y, other.y]), np.r_[self.weights, other.weights])

    def merged(self) -> tuple["Block", Array]:
        """Return the distinct examples, in their order and with their weights summed, and where each example went."""
        first, place = distinct_rows(np.hstack([self.x, self.y]))
        return Block(self.x[first], self.y[first], np.bincount(place, self.weights)), place


@dataclass(frozen=True, eq=False)
class Examples:
    """Arrays or memory maps as they were given.

    With `classes`, y holds labels, which become targets ±1, and `class_weights` multiply the weights.
    """

    x: Any
    y: Any
    weights: Any = None
    classes: Array | None = None
    class_weights: Array | None = None

    def __len__(self) -> int:
        return len(self.x)

    def gathered(self, rows: Any = slice(None)) -> "Examples":
        """Return these rows as arrays in memory."""
        return replace(
            self, x=self.x[rows], y=self.y[rows], weights=None if self.weights is None else self.weights[rows]
        )

    def read(self, rows: Any = slice(None)) -> Block:
        """Return these rows, checked."""
        part = self.gathered(rows)
        x = as_array(part.x, "X", real=True)
        weights = np.ones(len(x)) if part.weights is None else as_array(part.weights, "sample_weight", real=True)
        if (weights < 0).any():
            raise ValueError(f"sample_weight must not be negative, but it holds {weights.min():g}")
        if self.classes is None:
            y = as_array(part.y, "y", real=True)
            return Block(x, y[:, None] if y.ndim == 1 else y, weights)
        hits = np.asarray(part.y)[:, None] == self.classes
        if not hits.any(axis=1).all():
            raise ValueError(f"y holds the label {part.y[~hits.any(axis=1)][0]}, which is not among {self.classes}")
        if self.class_weights is not None:
            weights = weights * (hits @ self.class_weights)
        return Block(x, 2.0 * (hits[:, 1:] if len(self.classes) == 2 else hits) - 1, weights)

    def pool_size(self, most: int) -> int:
        """Return how many examples, up to this many, a sample may hold without straining memory."""
        return min(most, _POOL_ENTRIES // int(self.x.shape[1]))

    def has_weight(self) -> bool:
        """Return whether any example counts."""
        return bool(self.class_totals().any())

    def class_totals(self) -> Array:
        """Return the total weight of each class, or without classes that of all the examples."""
        term = _class_totals if self.classes is not None else _total_weight
        return np.asarray(self.total(functools.partial(summed, term, rows=2**14, threaded=False, shown=False)))

    def weights_at(self, rows: Array) -> Array:
        """Return the weights of these increasing rows."""
        return np.asarray(self.weights[rows])

    def sample(self, count: int, rng: np.random.Generator) -> Block:
        """Return up to this many examples drawn without replacement, heavy ones tending to come first."""
        rows, tried = np.empty(0, int), 0
        # Examples of weight zero are not there, so they must not use up the sample.
        while len(rows) < count and tried < len(self):
            tried = min(max(count, 4 * tried), len(self))
            rows = np.arange(tried) if tried == len(self) else np.sort(rng.choice(len(self), tried, replace=False))
            if self.weights is not None:
                rows = rows[self.weights_at(rows) != 0]
        require_weight(len(rows))
        block = self.read(rows if len(rows) <= count else np.sort(rng.choice(rows, count, replace=False))).used()
        require_weight(len(block.x))
        return block[np.argsort(rng.exponential(size=len(block.x)) / block.weights)]

    def joined(self, other: "Examples") -> "Examples":
        """Return these examples and then the others, in memory."""
        parts = self.gathered(), other.gathered()
        weights = [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
        y = [part.y.reshape(len(part), *parts[0].y.shape[1:]) for part in parts]
        x = np.concatenate([part.x for part in parts])
        return Examples(x, np.concatenate(y), np.concatenate(weights), self.classes, other.class_weights)

    def total(self, summarise: Any) -> Any:
        """Return `summarise(examples)`, whose results add; on a cluster each chunk is summarised where it lies."""
        return summarise(self, True)


def summed(
    term: Callable[[Block], Any], examples: Examples, local: bool, rows: int, threaded: bool = True, shown: bool = True
) -> Any:
    """Return the sum of `term` over blocks of this many rows, in order.

    A local call uses the threads and shows progress; on a cluster both are the scheduler's.
    """
    total: list[Any] = []
    with progress_bar("fitting", len(examples), "examples", local and shown) as bar:

        def collect(part: Any) -> None:
            if total:
                total[0] += part
            else:
                total.append(part)
            bar.update(min(rows, len(examples) - bar.n))

        each_block(lambda block: term(examples.read(block).used()), len(examples), rows, collect, local and threaded)
    return total[0]


def _total_weight(block: Block) -> Array:
    return np.array([block.weights.sum()])


def _class_totals(block: Block) -> Array:
    return np.asarray(block.weights @ (each_class(block.y) > 0))


def each_class(scores: Array) -> Array:
    """Return a column of scores for each class. Two classes have only the second's."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return where each distinct row first occurs, in order, and which of them each row is."""
    if len(np.unique(rows[:, 0])) == len(rows):
        return np.arange(len(rows)), np.arange(len(rows))
    seen: dict[bytes, int] = {}
    # Adding zero gives −0 and +0 the same bytes.
    place = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows + 0.0], int)
    return np.unique(place, return_index=True)[1], place


def first_distinct(points: Array, count: int) -> Array:
    """Return the first distinct rows, up to this many."""
    return np.asarray(points[distinct_rows(points)[0][:count]])


def require_weight(total: float) -> None:
    """Refuse data in which no example counts."""
    if total == 0:
        raise ValueError("sample_weight is zero for every example")


def spreads(columns: Array) -> Array:
    """Return each column's standard deviation, at any scale; 0 where it varies by no more than rounding error."""
    sizes = magnitudes(columns)
    deviations = ((columns - columns[0]) / sizes).std(axis=0)
    return np.where(deviations > 4 * EPS, deviations * sizes, 0)


def without_codes(columns: Array, units: Array) -> Array:
    """Return the columns' spreads `units`, or the middle values' where a code such as −999 makes nearly all of one.

    Each value counts once, since a code for "missing" may fill much of a column.
    """
    core = np.zeros(len(units))
    for j, values in enumerate(map(np.unique, columns.T)):
        if len(values) > 4:
            cut = len(values) // 10 + 1
            core[j] = spreads(values[cut:-cut, None])[0]
    # Middle values that differ by rounding errors alone set no scale.
    return np.where((units > _WILD * core) & (core > 1e-12 * units), 2 * core, units)


def standardised(columns: Array) -> Array:
    """Return the columns with mean 0 and standard deviation 1; constant ones become 0."""
    units = spreads(columns)
    scaled = (columns - columns[0]) / np.where(units > 0, units, np.inf)
    return np.asarray(scaled - scaled.mean(axis=0))

"""Training data that are read a block at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array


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

    @property
    def copies(self) -> Array:
        """How many observations each example counts as: its weight, and at least one."""
        return self.weights.clip(1)

    def merged(self) -> tuple["Block", Array]:
        """Return the distinct examples, in their order and with their weights summed, and where each example went."""
        first, place = distinct_rows(np.hstack([self.x, self.y]))
        return Block(self.x[first], self.y[first], np.bincount(place, self.weights)), place


@dataclass(frozen=True, eq=False)
class Examples:
    """Arrays or memory maps as they were given. With `classes`, y holds labels, which become targets ±1."""

    x: Any
    y: Any
    weights: Any = None
    classes: Array | None = None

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
        return Block(x, 2.0 * (hits[:, 1:] if len(self.classes) == 2 else hits) - 1, weights)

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
        block = self.read(rows if len(rows) <= count else np.sort(rng.choice(rows, count, replace=False)))
        return block[np.argsort(rng.exponential(size=len(block.x)) / block.weights)]

    def joined(self, other: "Examples") -> "Examples":
        """Return these examples and then the others, in memory."""
        parts = self.gathered(), other.gathered()
        weights = [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
        y = [part.y.reshape(len(part), *parts[0].y.shape[1:]) for part in parts]
        return Examples(
            np.concatenate([part.x for part in parts]), np.concatenate(y), np.concatenate(weights), self.classes
        )

    def total(self, summarise: Any) -> Any:
        """Return `summarise(examples)`, whose results add; on a cluster each chunk is summarised where it lies."""
        return summarise(self, True)


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return where each distinct row first occurs, in order, and which of them each row is."""
    if len(np.unique(rows[:, 0])) == len(rows):
        return np.arange(len(rows)), np.arange(len(rows))
    seen: dict[bytes, int] = {}
    # Adding zero gives −0 and +0 the same bytes.
    place = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows + 0.0], int)
    return np.unique(place, return_index=True)[1], place


def require_weight(total: float) -> None:
    """Refuse data in which no example counts."""
    if total == 0:
        raise ValueError("sample_weight is zero for every example")

"""What the penalties that are not quadratic share: each is a weighted sum of lengths."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from spectral_ip.linalg.arrays import Array, magnitudes, squared
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators import Operator


class GroupNorm(ABC):
    """R(x) = Σ weight·‖group of entries of Kx‖, for a K with a norm near 1. Its methods take one x in each row.

    Attributes
    ----------
    stand_in : Operator or None
        The L of the quadratic penalty that is most like it.
    shape : tuple of int
        The shape in which it sees x.
    weights : array
    groups : tuple of int
        The axes of `apply`'s result along which entries share a group.
    counted : array or None
        Which entries of Kx count, if not all do.
    entrywise : bool
        Whether K is the identity.
    refit : bool
        Whether the support of the minimiser is then pruned and fitted without the penalty.
    """

    stand_in: Operator | None
    shape: tuple[int, ...]
    weights: Array
    groups: tuple[int, ...] = ()
    counted: Array | None = None
    entrywise = refit = False

    @abstractmethod
    def apply(self, rows: Array) -> Array:
        """Return Kx for each row."""

    @abstractmethod
    def transpose(self, z: Array) -> Array:
        """Return the rows Kᴴz."""

    @property
    @abstractmethod
    def gram(self) -> Symbol | None:
        """The eigenvalues of KᴴK, if a fast transform diagonalises it."""

    @abstractmethod
    def synthesis(self) -> tuple[Array, Array] | None:
        """Return an invertible matrix S and weights w with R(Sc) = Σ wᵢ|cᵢ|, if there are such."""

    def masked(self, z: Array) -> Array:
        """Return z with zeros where it does not count."""
        return z if self.counted is None else z * self.counted

    def lengths(self, z: Array) -> Array:
        """Return the length of each group of a masked z."""
        lengths: Array = np.sqrt(squared(z).sum(self.groups, keepdims=True)) if self.groups else np.abs(z)
        return lengths

    def __call__(self, x: Array) -> float:
        """Return R(x), for a flat x."""
        size = magnitudes(x[:, None])[0]
        return float(size * np.sum(self.weights * self.lengths(self.masked(self.apply(x[None] / size)))))


class SparsePenalty(ABC):
    """A penalty as the user states it, before the operator is known."""

    @abstractmethod
    def of(self, A: Operator) -> GroupNorm:
        """Return the penalty on this operator's domain."""


def on_rows(action: Callable[[Array], Array], rows: Array) -> Array:
    """Apply a `matmat` to each row. For a pair of them, transforms and sparse products are quicker one at a time."""
    if len(rows) == 2:
        return np.array([action(row[:, None])[:, 0] for row in rows])
    return np.ascontiguousarray(action(np.ascontiguousarray(rows.T)).T)

"""First differences along one axis of an evenly weighted array."""

from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators.base import Operator
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean

_MORE_ROWS = {"reflect": -1, "periodic": 0, "zero": 1}


class Difference(Operator):
    """(xᵢ₊₁ − xᵢ)/h along one axis, for every pair of neighbours that the boundary does not make equal."""

    exact_transpose = True
    domain: CoordinateSpace
    codomain: CoordinateSpace

    def __init__(self, space: CoordinateSpace, axis: int, boundary: str, step: float) -> None:
        assert space.weights is not None
        shape = [n + _MORE_ROWS[boundary] * (i == axis) for i, n in enumerate(space.shape)]
        super().__init__(space, Euclidean(shape, space.weights.flat[0]))
        self.axis, self.boundary, self.step = axis, boundary, step

    def matmat(self, block: Block) -> Block:
        x = block.reshape(*self.domain.shape, block.shape[1])
        change = np.roll(x, -1, self.axis) - x if self.boundary == "periodic" else self._diff(x, "zero")
        return change.reshape(self.codomain.dim, block.shape[1]) / self.step

    def rmatmat(self, block: Block) -> Block:
        y = block.reshape(*self.codomain.shape, block.shape[1])
        change = y - np.roll(y, 1, self.axis) if self.boundary == "periodic" else self._diff(y, "reflect")
        return change.reshape(self.domain.dim, block.shape[1]) / -self.step

    def _diff(self, x: Array, padded_for: str) -> Array:
        ends: dict[str, Any] = {"prepend": 0, "append": 0} if self.boundary == padded_for else {}
        return np.diff(x, axis=self.axis, **ends)

    def _modulus(self) -> Symbol:
        n = self.domain.shape[self.axis]
        k = np.arange(n)
        kind, turns = {
            "reflect": ("cosine", k / (2 * n)),
            "periodic": ("fourier", np.minimum(k, n - k) / n),
            "zero": ("sine", (k + 1) / (2 * n + 2)),
        }[self.boundary]
        shape = [n if axis == self.axis else 1 for axis in range(len(self.domain.shape))]
        return Symbol(kind, 2 / self.step * np.sin(np.pi * turns).reshape(shape))

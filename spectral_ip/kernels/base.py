"""What every kernel is."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_points

_BLOCK_ENTRIES = 2**17


class Kernel(ABC):
    """A real, symmetric, positive definite function K(x, x′).

    A subclass writes `matrix` and `diagonal`, on arrays with one point per row.
    """

    @abstractmethod
    def matrix(self, x: Array, z: Array) -> Array:
        """Return K(xᵢ, zⱼ)."""

    @abstractmethod
    def diagonal(self, x: Array) -> Array:
        """Return K(xᵢ, xᵢ)."""

    def __call__(self, x: Any, z: Any = None) -> Array:
        """Return the matrix K(xᵢ, zⱼ); without z, the Gram matrix of x."""
        x = as_points(x, "x")
        return self.matrix(x, x if z is None else as_points(z, "z"))

    def product(self, x: Array, z: Array, coefficients: Array) -> Array:
        """Return Σⱼ K(xᵢ, zⱼ)·coefficients[j], holding only a small block of K at a time."""
        result = np.zeros((len(x), *coefficients.shape[1:]), coefficients.dtype)
        if len(z):
            rows = max(_BLOCK_ENTRIES // len(z), 16)
            for start in range(0, len(x), rows):
                result[start : start + rows] = self.matrix(x[start : start + rows], z) @ coefficients
        return result

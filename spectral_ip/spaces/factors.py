"""Factors R of Gram matrices, G = RᴴR."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import SINGLE, Array, as_array

Factor = Callable[[Array, bool, bool], Array]
"""R, applied to a block; the flags ask for its inverse and for its adjoint."""


class DiagonalFactor:
    """R = diag(√w). Equal weights are kept as one number."""

    def __init__(self, weights: Array) -> None:
        if (weights <= 0).any():
            raise ValueError(f"weights must be positive, but the least is {weights.min():g}")
        self.even = bool((weights == weights.flat[0]).all())
        self.key = weights.flat[0] if self.even else weights
        self._root = np.sqrt(self.key if self.even else weights.reshape(-1, 1))

    def __call__(self, block: Array, inverse: bool, adjoint: bool) -> Array:
        if self.even and self._root == 1:
            return block
        scaled: Array = block / self._root if inverse else block * self._root
        return scaled


class DenseFactor:
    """R and its inverse as matrices."""

    def __init__(self, matrix: Array, inverse: Array) -> None:
        self.key, self._inverse = matrix, inverse

    def __call__(self, block: Array, inverse: bool, adjoint: bool) -> Array:
        matrix = self._inverse if inverse else self.key
        product: Array = (matrix.conj().T if adjoint else matrix) @ block
        return product


def cholesky_pair(matrix: Any, name: str, dim: int) -> tuple[Array, Array]:
    """Return R and R⁻¹ with RᴴR = matrix, which must be Hermitian and positive definite."""
    matrix = as_array(matrix, name)
    if matrix.shape != (dim, dim):
        raise ValueError(f"{name} has shape {matrix.shape}, not {(dim, dim)}")
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(matrix - matrix.conj().T) > SINGLE * np.outer(sizes, sizes)).any():
        raise ValueError(f"{name} is not Hermitian")
    try:
        upper = scipy.linalg.cholesky(matrix / 2 + matrix.conj().T / 2)
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} is not positive definite") from None
    return upper, scipy.linalg.solve_triangular(upper, np.eye(dim))


def along_axes(actions: Sequence[Callable[[Array], Array]], sizes: Sequence[int], block: Array) -> Array:
    """Apply the Kronecker product of the actions, which take columns of these sizes, to each column of the block."""
    count, lengths = block.shape[1], list(sizes)
    for i, action in enumerate(actions):
        # Each pass acts on the leading axis and then moves it to the end.
        image = action(block.reshape(lengths[i], math.prod(lengths[:i] + lengths[i + 1 :]) * count))
        block, lengths[i] = image.T, len(image)
    return np.ascontiguousarray(block.reshape(count, math.prod(lengths)).T)

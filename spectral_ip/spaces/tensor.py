"""Tensor products of spaces."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.printing import legible
from spectral_ip.spaces.base import CoordinateSpace
from spectral_ip.spaces.euclidean import Euclidean
from spectral_ip.spaces.factors import along_axes
from spectral_ip.spaces.functions import L2
from spectral_ip.spaces.grids import Box, Interval


class TensorProduct(CoordinateSpace):
    """X₁ ⊗ X₂ ⊗ …, whose Gram matrix is the Kronecker product of theirs."""

    def __init__(self, spaces: Sequence[CoordinateSpace]) -> None:
        self.spaces = tuple(spaces)
        self.shape = sum((space.shape for space in spaces), ())

    def factor(self, block: Array, *, inverse: bool = False, adjoint: bool = False) -> Array:
        actions = [functools.partial(space.factor, inverse=inverse, adjoint=adjoint) for space in self.spaces]
        return along_axes(actions, [space.dim for space in self.spaces], block)

    def by_frequency(self, block: Array, inverse: bool = False) -> Array:
        actions = [functools.partial(space.by_frequency, inverse=inverse) for space in self.spaces]
        return along_axes(actions, [space.dim for space in self.spaces], block)

    def _key(self) -> tuple[Any, ...]:
        return self.spaces

    @legible
    def __repr__(self) -> str:
        return " ⊗ ".join(map(repr, self.spaces))


def tensor_product(spaces: Sequence[CoordinateSpace]) -> CoordinateSpace:
    """Return the product in its most useful form: L² on a box, a weighted Euclidean space, or the general one."""
    grids = [space.grid for space in spaces if isinstance(space, L2) and space.density is None]
    intervals = [grid for grid in grids if isinstance(grid, Interval)]
    if len(intervals) == len(spaces):
        return L2.on(Box(intervals))
    weights = [space.weights for space in spaces if space.weights is not None]
    if len(weights) < len(spaces):
        return TensorProduct(spaces)
    shape = sum((space.shape for space in spaces), ())
    if all(w.size and w.min() == w.max() for w in weights):
        return Euclidean(shape, math.prod(w.flat[0] for w in weights))
    return Euclidean(shape, functools.reduce(np.multiply.outer, weights))

"""Differences on a grid of any dimension: the usual smoothness penalties for images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators.base import Operator
from spectral_ip.operators.harmonic import is_even
from spectral_ip.operators.integrals.convolution import as_boundary, as_grid
from spectral_ip.operators.stack import Stack
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, FunctionSpace
from spectral_ip.spaces.grids import Interval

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


class Gradient(Stack):
    """x ↦ its differences along each axis, end to end; `codomain.split` gives them one by one.

    As a penalty it keeps the fast route of a `Convolution` with the same boundary.

    Parameters
    ----------
    shape : tuple of int, or Space
        The space must be evenly weighted. On a uniform L² grid the differences are divided by the spacing.
    boundary : {"reflect", "periodic", "zero"}
        As for `Convolution`. Constants have gradient 0 unless it is "zero".
    axes : int or sequence of int, optional
        By default all of them. Leave out a colour axis.
    """

    def __init__(self, shape: Any, boundary: str = "reflect", axes: int | Sequence[int] | None = None) -> None:
        space, self.boundary = as_grid(shape, "Gradient"), as_boundary(boundary)
        chosen = normalize_axis_tuple(range(len(space.shape)) if axes is None else axes, len(space.shape), "axes")
        steps = _spacings(space)
        chosen = tuple(axis for axis in chosen if space.shape[axis] > 1 or self.boundary == "zero")
        if not chosen:
            raise ValueError(f"there is no axis to take differences along, in shape {space.shape}")
        super().__init__([Difference(space, axis, self.boundary, steps[axis]) for axis in chosen])


class Laplacian(Operator):
    """x ↦ Σ (xᵢ₊₁ − 2xᵢ + xᵢ₋₁)/h² over the axes, which is −∇*∇. It takes the arguments of `Gradient`."""

    exact_transpose = True

    def __init__(self, shape: Any, boundary: str = "reflect", axes: int | Sequence[int] | None = None) -> None:
        self.parts = (Gradient(shape, boundary, axes),)
        super().__init__(self.parts[0].domain)

    def matmat(self, block: Block) -> Block:
        return -self.parts[0].rmatmat(self.parts[0].matmat(block))

    rmatmat = matmat

    def _symbol(self) -> Symbol | None:
        modulus = self.parts[0]._modulus()
        return modulus and Symbol(modulus.kind, -(modulus.values**2))


def _spacings(space: CoordinateSpace) -> list[float]:
    if is_even(space) and not isinstance(space, FunctionSpace):
        return [1.0] * len(space.shape)
    grid = getattr(space, "grid", None)
    lines = getattr(grid, "axes", [grid])
    if not is_even(space) or not all(isinstance(line, Interval) and line.kind == "uniform" for line in lines):
        raise ValueError(f"Gradient and Laplacian need a uniform, evenly weighted grid, not {space}; use Derivative")
    return [(line.b - line.a) / line.n for line in lines]

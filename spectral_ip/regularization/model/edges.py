"""Total variation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators import Derivative, Gradient, Operator
from spectral_ip.operators.harmonic import is_even, spacings
from spectral_ip.regularization.model.group_norm import GroupNorm, SparsePenalty
from spectral_ip.regularization.model.penalty_inverse import Flattened
from spectral_ip.spaces import CoordinateSpace, Euclidean, coordinates


@dataclass(frozen=True)
class TotalVariation(SparsePenalty):
    """The penalty R(x) = ∫|∇x|, which keeps edges sharp: `solve(A, y, penalty=TotalVariation())`.

    The gradient is made of forward differences, none of which crosses the boundary, and |·| is its Euclidean length.
    On plain arrays the integral is a sum over the pixels. In one dimension R is Σ|xᵢ₊₁ − xᵢ| on any grid.

    Parameters
    ----------
    shape : tuple of int, optional
        The shape of the image, if the operator takes it flattened.
    axes : int or sequence of int, optional
        The axes of space. The others are channels, which share one length |·| and so have their edges in the same
        places. By default a last axis of 3 or 4 entries, after at least two others, is taken for colour.

    Raises
    ------
    ValueError
        From `solve`, if the shape does not fit, or a grid of several dimensions is not uniform.

    References
    ----------
    Rudin, Osher and Fatemi, Physica D 60 (1992).

    Examples
    --------
    >>> step = sip.solve(np.eye(4), [0, 0, 1, 1], sip.Tikhonov(0.4), penalty=sip.TotalVariation())
    >>> step.x.round(3)
    array([0.1, 0.1, 0.9, 0.9])
    """

    shape: int | Sequence[int] | None = None
    axes: int | Sequence[int] | None = None

    def of(self, A: Operator) -> GroupNorm:
        X = coordinates(A.domain, "TotalVariation")
        grid = X if self.shape is None else _reshaped(X, Euclidean(self.shape).shape)
        count = len(grid.shape)
        colour = count > 2 and grid.shape[-1] in (3, 4)
        axes = normalize_axis_tuple(range(count - colour) if self.axes is None else self.axes, count, "axes")
        axes = tuple(axis for axis in axes if grid.shape[axis] > 1)
        if not axes:
            raise ValueError(f"TotalVariation has no axis to take differences along, in shape {grid.shape}")
        if not is_even(grid) or (steps := spacings(grid)) is None:
            if count > 1:
                raise ValueError(f"TotalVariation needs a uniform grid in several dimensions, not {X}")
            return Differences(Derivative(X), X.shape, axes, [1.0], 1.0, False)
        modulus = A._modulus()
        wraps = grid is X and modulus is not None and modulus.kind == "fourier"
        gradient: Operator = Gradient(grid, "periodic" if wraps else "reflect", axes)
        assert grid.weights is not None
        volume = float(grid.weights.flat[0])
        return Differences(gradient if grid is X else Flattened(gradient, X), grid.shape, axes, steps, volume, wraps)


def _reshaped(X: CoordinateSpace, shape: tuple[int, ...]) -> CoordinateSpace:
    if math.prod(shape) != X.dim:
        raise ValueError(f"TotalVariation was given the shape {shape}, but x has {X.dim} entries")
    if shape == X.shape:
        return X
    if not is_even(X):
        raise ValueError(f"TotalVariation(shape) needs evenly weighted entries, not {X}")
    assert X.weights is not None
    return Euclidean(shape, X.weights.flat[0])


class Differences(GroupNorm):
    """The forward differences along each axis, with as many entries as x.

    The last one is 0; or, if it `wraps`, it reaches round to the first entry but is not `counted`. The FFT then
    diagonalises the differences along with a periodic blur, though the edges are free.
    """

    def __init__(
        self,
        stand_in: Operator,
        shape: tuple[int, ...],
        axes: tuple[int, ...],
        steps: list[float],
        volume: float,
        wraps: bool,
    ) -> None:
        least = min(steps[axis] for axis in axes)
        self.stand_in, self.shape, self.weights = stand_in, shape, np.array(volume / least)
        self.groups = (1, *(2 + axis for axis in range(len(shape)) if axis not in axes))
        self._factors, self._wraps = {axis: least / steps[axis] for axis in axes}, wraps
        if wraps:
            self.counted = np.ones((len(axes), *shape), bool)
            for counted, axis in zip(self.counted, axes, strict=True):
                np.moveaxis(counted, axis, 0)[-1] = False

    def apply(self, rows: Array) -> Array:
        x = rows.reshape(len(rows), *self.shape)
        changes = np.empty((len(rows), len(self._factors), *self.shape), rows.dtype)
        for i, (axis, factor) in enumerate(self._factors.items()):
            line, change = x.swapaxes(0, axis + 1), changes[:, i].swapaxes(0, axis + 1)
            np.subtract(line[1:], line[:-1], out=change[:-1])
            change[-1] = line[0] - line[-1] if self._wraps else 0
            if factor != 1:
                change *= factor
        return changes

    def transpose(self, z: Array) -> Array:
        x = np.zeros((len(z), *self.shape), z.dtype)
        for i, (axis, factor) in enumerate(self._factors.items()):
            line, change = x.swapaxes(0, axis + 1), z[:, i].swapaxes(0, axis + 1)
            change = change if factor == 1 else change * factor
            line[1:] += change[:-1]
            line[:-1] -= change[:-1]
            if self._wraps:
                line[0] += change[-1]
                line[-1] -= change[-1]
        return x.reshape(len(z), -1)

    @cached_property
    def gram(self) -> Symbol:
        total = np.zeros((1,) * len(self.shape))
        for axis, factor in self._factors.items():
            modulus = Gradient(self.shape, "periodic" if self._wraps else "reflect", axis)._modulus()
            assert modulus is not None
            total = total + (factor * modulus.values) ** 2
        return Symbol("fourier" if self._wraps else "cosine", total)

    def synthesis(self) -> tuple[Array, Array] | None:
        n = math.prod(self.shape)
        if n not in self.shape:
            return None
        return np.tri(n), np.append(0, np.full(n - 1, self.weights))

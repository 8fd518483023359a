"""Bounds on the entries of x."""

from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, as_numbers
from spectral_ip.spaces import CoordinateSpace


def as_box(bounds: Any, space: CoordinateSpace) -> tuple[Array, Array]:
    """Return the flattened lower and upper bounds; None and ±∞ mean no bound."""
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError("bounds must be a pair (lower, upper), such as (0, None)")
    sides, column = [], (*space.shape, 1)
    for bound, name, far in zip(bounds, ("the lower bound", "the upper bound"), (-np.inf, np.inf), strict=True):
        if callable(bound):
            bound = space.block(bound, name)[0].reshape(space.shape)
        values = as_numbers(far if bound is None else bound, name, real=True, copy=True)
        as_array(np.where(values == far, 0, values), name)
        try:
            sides.append(np.broadcast_to(values[..., 0] if values.shape == column else values, space.shape).ravel())
        except ValueError:
            raise ValueError(f"{name} has shape {values.shape}, which does not fit {space}") from None
    if (sides[0] > sides[1]).any():
        raise ValueError("the lower bound exceeds the upper bound")
    return sides[0], sides[1]


def nonnegative(box: tuple[Array, Array] | None, space: CoordinateSpace) -> tuple[Array, Array]:
    """Return the box with 0 for each lower bound that was not given."""
    lower, upper = box or as_box((None, None), space)
    return as_box([side.reshape(space.shape) for side in (np.where(lower == -np.inf, 0, lower), upper)], space)

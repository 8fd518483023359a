"""Noise levels as an inner product on the data."""

from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import as_array
from spectral_ip.spaces import CoordinateSpace, Euclidean, Space, coordinates


def noise_space(space: Space, noise: Any) -> tuple[CoordinateSpace, float]:
    """Return the data space in which the noise is white, and its standard deviation along a unit vector there.

    The weights are 1/σᵢ², scaled to the total of the space's own, so that λ keeps its meaning.
    """
    Y, sigma = coordinates(space, "noise"), as_array(noise, "noise", real=True)
    if sigma.shape not in ((), Y.shape):
        try:
            sigma = np.broadcast_to(sigma, Y.shape)
        except ValueError:
            raise ValueError(f"noise has shape {sigma.shape}, but one right-hand side has shape {Y.shape}") from None
    if (sigma <= 0).any():
        raise ValueError(f"noise is a standard deviation and must be positive, but its least value is {sigma.min():g}")
    least = float(sigma.min())
    if least == sigma.max() and Y.weights is not None and Y.weights.min() == Y.weights.max():
        return Y, least * float(np.sqrt(Y.weights.flat[0]))
    relative = (least / sigma) ** 2
    factor = Y.norm(np.ones(Y.shape)) ** 2 / (relative.mean() * Y.dim)
    return Euclidean(Y.shape, weights=factor * relative), least * float(np.sqrt(factor))

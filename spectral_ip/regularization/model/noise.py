"""Noise levels as an inner product on the data."""

from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import as_array, column_norms
from spectral_ip.spaces import CoordinateSpace, Euclidean, Space, coordinates
from spectral_ip.spaces.factors import cholesky_pair


def white_space(space: Space, noise: Any, covariance: Any) -> tuple[Space, float | None]:
    """Return the data space in which the noise is white, and its level there if it is stated."""
    if covariance is None:
        return (space, None) if noise is None else noise_space(space, noise)
    if noise is not None:
        raise ValueError("give noise or covariance, not both")
    return correlated_noise_space(space, covariance)


def noise_space(space: Space, noise: Any) -> tuple[CoordinateSpace, float]:
    """Return the data space in which the noise is white, and its standard deviation along a unit vector there.

    The weights are 1/σᵢ², scaled to the total of the space's own, so that λ keeps its meaning. Noise that is 0
    throughout says that the data are exact.
    """
    Y, sigma = coordinates(space, "noise"), as_array(noise, "noise", real=True)
    if sigma.shape[:-1] == Y.shape and sigma.size and (sigma == sigma[..., :1]).all():
        sigma = sigma[..., 0]
    if sigma.shape not in ((), Y.shape):
        try:
            sigma = np.broadcast_to(sigma, Y.shape)
        except ValueError:
            raise ValueError(
                f"noise has shape {sigma.shape}, but one right-hand side has shape {Y.shape}; pass a covariance "
                "matrix as covariance=, and solve right-hand sides with different noise one by one"
            ) from None
    if not sigma.any():
        return Y, 0.0
    if (sigma <= 0).any():
        raise ValueError(
            "noise is a standard deviation and must be positive, or 0 throughout for exact data, "
            f"but its least value is {sigma.min():g}"
        )
    least = float(sigma.min())
    if least == sigma.max() and Y.weights is not None and Y.weights.min() == Y.weights.max():
        return Y, least * float(np.sqrt(Y.weights.flat[0]))
    relative = (least / sigma) ** 2
    factor = Y.norm(np.ones(Y.shape)) ** 2 / (relative.mean() * Y.dim)
    return Euclidean(Y.shape, weights=factor * relative), least * float(np.sqrt(factor))


def correlated_noise_space(space: Space, covariance: Any) -> tuple[CoordinateSpace, float]:
    """Return the same for noise with this covariance C: the Gram matrix is C⁻¹, scaled to the same trace."""
    Y = coordinates(space, "covariance")
    upper, inverse = cholesky_pair(covariance, "covariance", Y.dim)
    level = Y.norm(np.ones(Y.shape)) / float(column_norms(inverse.reshape(-1, 1))[0])
    return Euclidean.from_factor(Y.shape, level * inverse.conj().T, upper.conj().T / level), level

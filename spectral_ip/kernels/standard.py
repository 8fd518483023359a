"""The Gaussian and min kernels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from spectral_ip.kernels.base import Kernel
from spectral_ip.linalg.arrays import Array, as_positive


@dataclass(frozen=True)
class Gaussian(Kernel):
    """K(x, x′) = exp(−‖x − x′‖²/σ²)."""

    sigma: float = 1.0

    def __post_init__(self) -> None:
        as_positive(self.sigma, "sigma")

    def matrix(self, x: Array, z: Array) -> Array:
        # Shifting before scaling keeps the digits of points far from the origin, such as time stamps.
        values: Array = cdist((x - z[0]) / self.sigma, (z - z[0]) / self.sigma, "sqeuclidean")
        return np.exp(np.negative(values, out=values), out=values)

    def diagonal(self, x: Array) -> Array:
        return np.ones(len(x))


@dataclass(frozen=True)
class Min(Kernel):
    """K(x, x′) = min(x, x′) for x ≥ 0, the kernel of ‖f‖² = ∫f′² with f(0) = 0."""

    def matrix(self, x: Array, z: Array) -> Array:
        values: Array = np.minimum.outer(self.diagonal(x), self.diagonal(z))
        return values

    def diagonal(self, x: Array) -> Array:
        if x.shape[1] != 1 or (x < 0).any():
            raise ValueError("the min kernel is positive definite only for points x ≥ 0 on the line")
        return x[:, 0]

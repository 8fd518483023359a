"""The linear, polynomial and min kernels."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from spectral_ip.kernels.base import BuiltIn, one_each
from spectral_ip.linalg.arrays import Array, as_array, as_count, as_positive, magnitudes
from spectral_ip.linalg.memory import require_memory


@dataclass(frozen=True)
class Linear(BuiltIn):
    """K(x, x′) = (x − origin)·(x′ − origin), where `origin` is one number or one for each coordinate.

    Parameters
    ----------
    origin : float or sequence of floats
        The point at which every function of the RKHS vanishes.
    """

    origin: Any = 0.0

    def __post_init__(self) -> None:
        origin = as_array(self.origin, "origin", real=True)
        object.__setattr__(self, "origin", tuple(origin.ravel().tolist()) if origin.ndim else float(origin))

    def matrix(self, x: Array, z: Array) -> Array:
        return np.asarray(self.span(x) @ self.span(z).T)

    def diagonal(self, x: Array) -> Array:
        features = self.span(x)
        return np.asarray(np.einsum("ij,ij->i", features, features))

    def product(self, x: Array, z: Array, coefficients: Array) -> Array:
        if len(z) == 0:
            return super().product(x, z, coefficients)
        return np.asarray(self.span(x) @ (self.span(z).T @ coefficients))

    def span(self, x: Array) -> Array:
        return x - one_each(self.origin, "origin", x) if np.any(self.origin) else x


@dataclass(frozen=True)
class Polynomial(BuiltIn):
    """K(x, x′) = (x·x′ + offset)^degree.

    Parameters
    ----------
    degree : int
        At least 1.
    offset : float
        Not negative. With 0, the RKHS holds only the polynomials whose terms all have the full degree.
    """

    degree: int = 2
    offset: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", as_count(self.degree, "degree", least=1))
        as_positive(self.offset, "offset", zero=True)

    def matrix(self, x: Array, z: Array) -> Array:
        return self._power(Linear().matrix(x, z))

    def diagonal(self, x: Array) -> Array:
        return self._power(Linear().diagonal(x))

    def _power(self, products: Array) -> Array:
        with np.errstate(over="ignore"):
            values: Array = (products + self.offset) ** self.degree
        if not np.isfinite(values).all():
            raise ValueError(f"the kernel {self} overflows on these points; scale them")
        return values

    def span(self, x: Array) -> Array:
        d = x.shape[1]
        require_memory(3 * len(x) * math.comb(d + self.degree, d), f"a basis of {self}", "give a cutoff")
        if self.offset:
            # All polynomials up to the degree: any basis will do, and this one is well conditioned.
            centred = x - (x.min(axis=0) + x.max(axis=0)) / 2
            powers = chebyshev.chebvander(centred / magnitudes(centred), self.degree)
        else:
            powers = (x / magnitudes(x))[..., None] ** np.arange(self.degree + 1)
        terms = itertools.combinations_with_replacement(range(d + bool(self.offset)), self.degree)
        exponents = (np.bincount(term, minlength=d)[:d] for term in terms)
        return np.column_stack([powers[:, np.arange(d), each].prod(axis=1) for each in exponents])


@dataclass(frozen=True)
class Min(BuiltIn):
    """K(x, x′) = min(x, x′) for x ≥ 0, the kernel of ‖f‖² = ∫f′² with f(0) = 0."""

    def matrix(self, x: Array, z: Array) -> Array:
        values: Array = np.minimum.outer(self.diagonal(x), self.diagonal(z))
        return values

    def diagonal(self, x: Array) -> Array:
        if x.shape[1] != 1 or (x < 0).any():
            raise ValueError("the min kernel is positive definite only for points x ≥ 0 on the line")
        return x[:, 0]

    def dense_on(self, x: Array) -> bool:
        return True

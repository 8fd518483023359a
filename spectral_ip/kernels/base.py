"""What every kernel is, and the sums, products and multiples of kernels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, as_points, as_positive
from spectral_ip.linalg.functions import guard_methods
from spectral_ip.linalg.threads import row_blocks

BLOCK_ENTRIES = 2**17


def _checked_values(kernel: Kernel, name: str, method: Any, *points: Array) -> Array:
    what, shape = f"the {name} of {type(kernel).__name__}", tuple(map(len, points))
    values = as_array(method(*points), what, real=True).copy()
    if values.shape != shape:
        raise ValueError(f"{what} has shape {values.shape} where {shape} was expected")
    return values


class Kernel(ABC):
    """A real, symmetric, positive definite function K(x, x′). Kernels add, multiply and scale.

    A subclass writes `matrix` and `diagonal`, on arrays with one point per row.

    Examples
    --------
    >>> seasonal = 3 * sip.kernels.Periodic(period=1) * sip.kernels.Gaussian(100) + 1
    >>> seasonal.kappa([0, 1])
    2.0
    """

    __array_ufunc__ = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        guard_methods(cls, ("matrix", "diagonal"), _checked_values)

    @abstractmethod
    def matrix(self, x: Array, z: Array) -> Array:
        """Return K(xᵢ, zⱼ) as a new array."""

    @abstractmethod
    def diagonal(self, x: Array) -> Array:
        """Return K(xᵢ, xᵢ)."""

    @property
    def proven(self) -> bool:
        """Whether it is positive definite by construction. If not, its Gram matrices are checked."""
        return False

    def dense_on(self, x: Array) -> bool:
        """Whether the RKHS is known to be dense in L² of any measure among these points, wherever K(x, x) > 0."""
        return False

    def span(self, x: Array) -> Array | None:
        """Return functions that span the RKHS, as columns of values at x, if it is known to have finite dimension."""
        return None

    def __call__(self, x: Any, z: Any = None) -> Array:
        """Return the matrix K(xᵢ, zⱼ); without z, the Gram matrix of x.

        Parameters
        ----------
        x, z : array of shape (n, d), or (n,) on the line
            The points; there may be more or fewer of z.

        Returns
        -------
        array of shape (len(x), len(z))
        """
        x = as_points(x, "x")
        z = x if z is None else as_points(z, "z")
        if x.shape[1] != z.shape[1]:
            raise ValueError(f"the points x have {x.shape[1]} coordinates and z have {z.shape[1]}")
        return self.matrix(x, z)

    def kappa(self, x: Any) -> float:
        """Return κ = max √K(x, x) over these points. For the built-in kernels, a box's corners give its supremum.

        Parameters
        ----------
        x : array of shape (n, d), or (n,) on the line

        Returns
        -------
        float
        """
        return float(np.sqrt(self.diagonal(as_points(x, "x")).max()))

    def product(self, x: Array, z: Array, coefficients: Array) -> Array:
        """Return Σⱼ K(xᵢ, zⱼ)·coefficients[j], holding only a small block of K at a time.

        Parameters
        ----------
        x : array of shape (n, d)
        z : array of shape (m, d)
        coefficients : array of shape (m,) or (m, k)

        Returns
        -------
        array of shape (n,) or (n, k)
        """
        result = np.zeros((len(x), *coefficients.shape[1:]), coefficients.dtype)
        if len(z):
            for rows in row_blocks(len(x), max(BLOCK_ENTRIES // len(z), 16)):
                result[rows] = self.matrix(x[rows], z) @ coefficients
        return result

    def __add__(self, other: Kernel | float) -> Kernel:
        return Sum(self, _as_kernel(other))

    def __mul__(self, other: Kernel | float) -> Kernel:
        return Product(self, other) if isinstance(other, Kernel) else Scaled(other, self)

    __radd__, __rmul__ = __add__, __mul__


class BuiltIn(Kernel):
    """A kernel that is positive definite by a theorem."""

    @property
    def proven(self) -> bool:
        # A user's subclass may have replaced the formula.
        return type(self).__module__.startswith(f"{__package__}.")


@dataclass(frozen=True)
class Constant(BuiltIn):
    """K(x, x′) = value. Adding a number to a kernel adds this one.

    Parameters
    ----------
    value : float
        Not negative.
    """

    value: float = 1.0

    def __post_init__(self) -> None:
        as_positive(self.value, "a kernel's constant term", zero=True)

    def matrix(self, x: Array, z: Array) -> Array:
        return np.full((len(x), len(z)), float(self.value))

    def diagonal(self, x: Array) -> Array:
        return np.full(len(x), float(self.value))

    def span(self, x: Array) -> Array:
        return self.diagonal(x)[:, None]


@dataclass(frozen=True)
class Scaled(Kernel):
    """factor·K."""

    factor: float
    kernel: Kernel

    def __post_init__(self) -> None:
        as_positive(self.factor, "a kernel's factor")

    def matrix(self, x: Array, z: Array) -> Array:
        return self.factor * self.kernel.matrix(x, z)

    def diagonal(self, x: Array) -> Array:
        return self.factor * self.kernel.diagonal(x)

    def product(self, x: Array, z: Array, coefficients: Array) -> Array:
        return self.kernel.product(x, z, self.factor * coefficients)

    @property
    def proven(self) -> bool:
        return self.kernel.proven

    def dense_on(self, x: Array) -> bool:
        return self.kernel.dense_on(x)

    def span(self, x: Array) -> Array | None:
        return self.kernel.span(x)

    def __repr__(self) -> str:
        return f"{self.factor:g} * {self.kernel}"


@dataclass(frozen=True, repr=False)
class _Pair(Kernel):
    left: Kernel
    right: Kernel

    @property
    def proven(self) -> bool:
        return self.left.proven and self.right.proven

    def dense_on(self, x: Array) -> bool:
        return self.left.dense_on(x) or self.right.dense_on(x)

    def span(self, x: Array) -> Array | None:
        first, second = self.left.span(x), self.right.span(x)
        return None if first is None or second is None else self._joined(first, second)

    @abstractmethod
    def _joined(self, first: Array, second: Array) -> Array: ...


class Sum(_Pair):
    """K₁ + K₂."""

    def matrix(self, x: Array, z: Array) -> Array:
        return np.asarray(self.left.matrix(x, z) + self.right.matrix(x, z))

    def diagonal(self, x: Array) -> Array:
        return np.asarray(self.left.diagonal(x) + self.right.diagonal(x))

    def product(self, x: Array, z: Array, coefficients: Array) -> Array:
        result = self.left.product(x, z, coefficients)
        result += self.right.product(x, z, coefficients)
        return result

    def _joined(self, first: Array, second: Array) -> Array:
        return np.hstack([first, second])

    def __repr__(self) -> str:
        return f"({self.left} + {self.right})"


class Product(_Pair):
    """K₁·K₂."""

    def matrix(self, x: Array, z: Array) -> Array:
        return np.asarray(self.left.matrix(x, z) * self.right.matrix(x, z))

    def diagonal(self, x: Array) -> Array:
        return np.asarray(self.left.diagonal(x) * self.right.diagonal(x))

    def _joined(self, first: Array, second: Array) -> Array:
        return np.reshape(first[:, :, None] * second[:, None], (len(first), -1))

    def __repr__(self) -> str:
        return f"{self.left} * {self.right}"


def one_each(values: Any, name: str, x: Array) -> Array:
    """Return a parameter that is one number, or one for each coordinate, as the latter."""
    if np.ndim(values) and len(values) != x.shape[1]:
        raise ValueError(f"{name} has {len(values)} entries, but the points have {x.shape[1]} coordinates")
    return np.full(x.shape[1], values)


def _as_kernel(term: Kernel | float) -> Kernel:
    return term if isinstance(term, Kernel) else Constant(term)

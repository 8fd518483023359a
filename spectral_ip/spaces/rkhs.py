"""Reproducing kernel Hilbert spaces, which have no coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.kernels import Kernel
from spectral_ip.kernels.custom import checked_diagonal, checked_gram
from spectral_ip.linalg.arrays import SINGLE, Array, as_array, as_numbers, as_points, magnitudes
from spectral_ip.spaces.base import Space, normal_like
from spectral_ip.spaces.grids import point_rows


@dataclass(frozen=True, eq=False, repr=False)
class KernelExpansion:
    """The function f(x) = Σⱼ coefficients[j]·K(x, centers[j]), or one for each column of coefficients.

    Make one with `RKHS.expansion`. Expansions are callable, and they add, subtract and scale.

    Attributes
    ----------
    kernel : Kernel
    centers : array of shape (n, d)
    coefficients : array of shape (n,) or (n, k)
    """

    kernel: Kernel
    centers: Array
    coefficients: Array

    __array_ufunc__ = None

    def __call__(self, x: Any) -> Any:
        dimension = self.centers.shape[1] if len(self.centers) else as_points(x, "x").shape[1]
        points, shape = point_rows(x, dimension, "x")
        values = self.kernel.product(points, self.centers, self.coefficients)
        return values.reshape((*shape, *self.shape[1:]))[()]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.coefficients.shape

    @property
    def dtype(self) -> Any:
        return self.coefficients.dtype

    def __add__(self, other: "KernelExpansion") -> "KernelExpansion":
        if not isinstance(other, KernelExpansion):
            return NotImplemented
        if other.kernel != self.kernel:
            raise ValueError(f"cannot add expansions in {self.kernel} and {other.kernel}")
        centers, (mine, theirs) = _on_common_centers([self, other])
        if mine.ndim != theirs.ndim:
            mine, theirs = (c[:, None] if c.ndim == 1 else c for c in (mine, theirs))
        return KernelExpansion(self.kernel, centers, mine + theirs)

    def __sub__(self, other: "KernelExpansion") -> "KernelExpansion":
        return self + -other

    def __neg__(self) -> "KernelExpansion":
        return self * -1

    def __mul__(self, factor: Any) -> "KernelExpansion":
        if isinstance(factor, KernelExpansion) or np.ndim(factor) >= self.coefficients.ndim:
            raise TypeError("a kernel expansion is multiplied by a number, or by one number for each column")
        return self._with(self.coefficients * as_numbers(factor, "the factor"))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "KernelExpansion":
        return self.__mul__(1 / as_array(divisor, "the divisor"))

    def __matmul__(self, matrix: Array) -> "KernelExpansion":
        return self._with(self.coefficients @ matrix)

    def __getitem__(self, index: Any) -> "KernelExpansion":
        """Return columns, as `f[:, j]` or `f[..., j]`."""
        if not isinstance(index, tuple) or index[0] not in (slice(None), ...):
            raise TypeError("select the columns of a kernel expansion as f[:, j]")
        return self._with(self.coefficients[index])

    def _with(self, coefficients: Array) -> "KernelExpansion":
        return KernelExpansion(self.kernel, self.centers, coefficients)

    def __repr__(self) -> str:
        columns = f", {self.shape[1]} columns" if len(self.shape) == 2 else ""
        return f"KernelExpansion({self.kernel}, {len(self.centers)} centers{columns})"


class RKHS(Space):
    """The Hilbert space in which ⟨K(x, ·), f⟩ = f(x). Its elements are `KernelExpansion`s.

    Parameters
    ----------
    kernel : Kernel

    Raises
    ------
    TypeError
        If that is not one of `kernels`.

    Notes
    -----
    Norms pass through a Gram matrix, so they resolve only √ε ≈ 10⁻⁸ of the terms' size: to compare two close
    functions, compare their values. A functional is held as its representer, so the Riesz map changes nothing.

    References
    ----------
    Aronszajn, Theory of reproducing kernels, Trans. Amer. Math. Soc. 68 (1950).

    Examples
    --------
    >>> H = sip.RKHS(sip.kernels.Gaussian(sigma=0.3))
    >>> f = H.expansion(centers=[0.2, 0.7], coefficients=[1.0, -2.0])
    >>> bool(np.isclose(H.inner(H.expansion([0.5], [1.0]), f), f(0.5)))
    True
    """

    def __init__(self, kernel: Kernel) -> None:
        if not isinstance(kernel, Kernel):
            raise TypeError(
                f"kernel must be one of sip.kernels, such as Gaussian(sigma=1.0) or Custom(K), not {kernel!r}"
            )
        self.kernel = kernel

    def expansion(self, centers: Any, coefficients: Any) -> KernelExpansion:
        """Return the element Σⱼ coefficients[j]·K(·, centers[j]).

        Parameters
        ----------
        centers : array of shape (n,) or (n, d)
        coefficients : array of shape (n,), or (n, k) for k elements

        Raises
        ------
        ValueError
            If their lengths differ.
        """
        points, weights = as_points(centers, "centers"), as_array(coefficients, "coefficients", own=True)
        if weights.ndim not in (1, 2) or len(weights) != len(points):
            raise ValueError(f"there are {len(points)} centers, and coefficients of shape {weights.shape}")
        return KernelExpansion(self.kernel, points, weights)

    def evaluate(self, x: Any, t: Any) -> Any:
        return self.element(*self.block(x, "x"))(t)

    def block(self, x: Any, name: str) -> tuple[KernelExpansion, bool]:
        if not isinstance(x, KernelExpansion) or x.kernel != self.kernel:
            found = x if isinstance(x, KernelExpansion) else type(x).__name__
            raise TypeError(f"{name} must be an element of {self}, such as its expansion(centers, c), not {found}")
        single = len(x.shape) == 1
        return x[:, None] if single else x, single

    def element(self, block: KernelExpansion, single: bool) -> KernelExpansion:
        return block[:, 0] if single else block

    def gram(self, u: KernelExpansion, v: KernelExpansion) -> Array:
        products: Array = u.coefficients.conj().T @ self.kernel.product(u.centers, v.centers, v.coefficients)
        return products

    def norms(self, block: KernelExpansion) -> Array:
        scale = magnitudes(block.coefficients)
        c = block.coefficients / scale
        squares = (c.conj() * self.kernel.product(block.centers, block.centers, c)).sum(axis=0).real
        if not self.kernel.proven and (squares < 0).any():
            # Rounding can make a square negative; so can a function that is no kernel, and then this raises.
            bound = np.sqrt(checked_diagonal(self.kernel, block.centers).clip(0)) @ np.abs(c)
            if (squares < -SINGLE * bound**2).any():
                checked_gram(self.kernel, block.centers)
        norms: Array = scale * np.sqrt(squares.clip(0))
        return norms

    def lower(self, block: KernelExpansion) -> KernelExpansion:
        return block

    riesz = lower

    def zeros(self, count: int) -> KernelExpansion:
        return KernelExpansion(self.kernel, np.empty((0, 1)), np.empty((0, count)))

    def join(self, blocks: Sequence[KernelExpansion]) -> KernelExpansion:
        centers, coefficients = _on_common_centers(blocks)
        return KernelExpansion(self.kernel, centers, np.hstack(coefficients))

    def random_like(self, block: KernelExpansion, rng: np.random.Generator) -> KernelExpansion:
        return KernelExpansion(self.kernel, block.centers, normal_like(block.coefficients, rng))

    def _key(self) -> tuple[Any, ...]:
        return (self.kernel,)

    def __repr__(self) -> str:
        return f"RKHS({self.kernel})"


def _on_common_centers(expansions: Sequence[KernelExpansion]) -> tuple[Array, list[Array]]:
    """Return one set of centres, and each expansion's coefficients on it. Zero coefficients keep their centres."""
    used = [f.centers for f in expansions if len(f.centers)] or [expansions[0].centers]
    if len({centers.shape[1] for centers in used}) > 1:
        raise ValueError("cannot combine expansions whose centers have different dimensions")
    if all(np.array_equal(centers, used[0]) for centers in used):
        count = len(used[0])
        return used[0], [f.coefficients if len(f.centers) else np.zeros((count, *f.shape[1:])) for f in expansions]
    centers, places = np.unique(np.vstack(used), axis=0, return_inverse=True)
    ends = np.cumsum([len(f.centers) for f in expansions])[:-1]
    moved = [np.zeros((len(centers), *f.shape[1:]), f.dtype) for f in expansions]
    for target, rows, f in zip(moved, np.split(places.ravel(), ends), expansions, strict=True):
        np.add.at(target, rows, f.coefficients)
    return centers, moved

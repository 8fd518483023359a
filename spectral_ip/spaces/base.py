"""Hilbert spaces, and those among them that have coordinates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from spectral_ip.linalg.arrays import Array, as_array, column_norms
from spectral_ip.linalg.functions import guard_methods, private
from spectral_ip.linalg.transforms import transform

Block: TypeAlias = Any
"""Several elements side by side: a (dim, k) array, or a kernel expansion with k columns of coefficients.

Blocks add, scale by a number or by one number per column, take `@ matrix` on the right, and index as `block[:, j]`.
"""


class Space(ABC):
    """A Hilbert space: it owns the inner product. Every space holds real and complex elements alike."""

    def inner(self, u: Any, v: Any) -> Any:
        """Return ⟨u, v⟩, conjugating `u`; with trailing axes, one value per column.

        Parameters
        ----------
        u, v : element
            Arrays in the space's shape, with at most one more axis. On a function space, also callables.

        Raises
        ------
        ValueError
            If a shape does not fit, or an entry is not finite.
        """
        (left, one_left), (right, one_right) = self.block(u, "u"), self.block(v, "v")
        products = self.gram(left, right)
        if one_left and one_right:
            return products.item()
        if one_left or one_right:
            return products.ravel()
        if left.shape[1] != right.shape[1]:
            raise ValueError(f"u has {left.shape[1]} columns and v has {right.shape[1]}")
        return products.diagonal().copy()

    def norm(self, u: Any) -> Any:
        """Return ‖u‖; with a trailing axis, one value per column.

        Parameters
        ----------
        u : element
            As for `inner`.
        """
        block, single = self.block(u, "u")
        norms = self.norms(block)
        return float(norms[0]) if single else norms

    def evaluate(self, x: Any, t: Any) -> Any:
        """Return the function x at the points t.

        Parameters
        ----------
        x : element
        t : array
            In several dimensions the coordinates are on the last axis.

        Raises
        ------
        TypeError
            If the elements are not functions.
        ValueError
            If a point lies outside the interval, the box or the nodes' hull.
        """
        raise TypeError(f"elements of {self} are not functions, so they cannot be evaluated at points")

    @abstractmethod
    def block(self, x: Any, name: str) -> tuple[Block, bool]:
        """Check a user's element, or several, and return them as a block, and whether there was just one."""

    @abstractmethod
    def element(self, block: Block, single: bool) -> Any:
        """Undo `block`."""

    @abstractmethod
    def gram(self, u: Block, v: Block) -> Array:
        """Return the matrix ⟨uᵢ, vⱼ⟩."""

    @abstractmethod
    def norms(self, block: Block) -> Array:
        """Return the norm of each column."""

    @abstractmethod
    def lower(self, block: Block) -> Block:
        """Return the functionals ⟨x, ·⟩ of the elements: Gx."""

    @abstractmethod
    def riesz(self, block: Block) -> Block:
        """Return the elements that represent the functionals: G⁻¹φ."""

    @abstractmethod
    def zeros(self, count: int) -> Block:
        """Return a block of zero elements."""

    @abstractmethod
    def join(self, blocks: Sequence[Block]) -> Block:
        """Return the blocks side by side."""

    @abstractmethod
    def random_like(self, block: Block, rng: np.random.Generator) -> Block:
        """Return as many random elements as the block has, complex if it is."""

    @abstractmethod
    def _key(self) -> tuple[Any, ...]:
        """Return the numbers, arrays and objects that tell this space from others of its class."""

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Space) or type(self) is not type(other):
            return False
        mine, theirs = self._key(), other._key()
        return len(mine) == len(theirs) and all(
            np.array_equal(a, b) if isinstance(a, np.ndarray) or isinstance(b, np.ndarray) else a == b
            for a, b in zip(mine, theirs, strict=True)
        )

    def __hash__(self) -> int:
        return hash(type(self))


class CoordinateSpace(Space):
    """A space of arrays of one shape, whose Gram matrix is G = RᴴR.

    A subclass sets `shape` and writes `factor` and `_key`.
    """

    shape: tuple[int, ...]
    weights: Array | None = None
    """The diagonal of G, in the space's shape, or None if G is not diagonal."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        guard_methods(cls, ["factor"], lambda space, name, factor, block: private(factor(block)))

    @abstractmethod
    def factor(self, block: Array, *, inverse: bool = False, adjoint: bool = False) -> Array:
        """Apply R, which gives orthonormal coordinates; or its inverse, adjoint or inverse adjoint."""

    @property
    def dim(self) -> int:
        """The number of coordinates."""
        return math.prod(self.shape)

    def by_frequency(self, block: Array, inverse: bool = False) -> Array:
        """Turn orthonormal coordinates into others that run from smooth to rough along each axis, or go back."""
        axes = tuple(range(len(self.shape)))
        return transform(self.element(block, False), "cosine", axes, inverse=inverse).reshape(block.shape)

    def sparse_gram(self) -> Any:
        """Return G as a sparse matrix, or None if it is not one."""
        return None if self.weights is None else sparse.diags_array(self.weights.ravel(), format="csr")

    def block(self, x: Any, name: str) -> tuple[Array, bool]:
        array = as_array(x, name)
        single = array.shape == self.shape
        if not single and (array.shape[:-1] != self.shape or array.size == 0):
            raise ValueError(
                f"{name} has shape {array.shape}, but elements of {self} have shape {self.shape}, "
                "with at most one more trailing axis"
            )
        return array.reshape(self.dim, 1 if single else array.shape[-1]), single

    def element(self, block: Array, single: bool) -> Array:
        return block.reshape(self.shape if single else (*self.shape, block.shape[1]))

    def gram(self, u: Array, v: Array) -> Array:
        products: Array = self.factor(u).conj().T @ self.factor(v)
        return products

    def norms(self, block: Array) -> Array:
        return column_norms(self.factor(block))

    def lower(self, block: Array) -> Array:
        return self.factor(self.factor(block), adjoint=True)

    def riesz(self, block: Array) -> Array:
        return self.factor(self.factor(block, inverse=True, adjoint=True), inverse=True)

    def zeros(self, count: int) -> Array:
        return np.zeros((self.dim, count))

    def join(self, blocks: Sequence[Array]) -> Array:
        return np.hstack(blocks)

    def random_like(self, block: Array, rng: np.random.Generator) -> Array:
        return self.factor(normal_like(block, rng), inverse=True)


def normal_like(array: Array, rng: np.random.Generator) -> Array:
    """Return standard normal entries in the shape of `array`, complex if it is."""
    real = rng.standard_normal(array.shape)
    return real + 1j * rng.standard_normal(array.shape) if np.iscomplexobj(array) else real


def coordinates(space: Space, purpose: str) -> CoordinateSpace:
    """Return the space if it has coordinates; otherwise say that `purpose` needs them."""
    if not isinstance(space, CoordinateSpace):
        raise TypeError(f"{purpose} needs a space with coordinates, such as Euclidean or L2, not {space!r}")
    return space

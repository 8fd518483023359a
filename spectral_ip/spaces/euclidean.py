"""Spaces of plain arrays, and direct sums."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.linalg.arrays import Array, as_array, as_count
from spectral_ip.linalg.printing import legible
from spectral_ip.spaces.base import CoordinateSpace
from spectral_ip.spaces.factors import DenseFactor, DiagonalFactor, cholesky_pair
from spectral_ip.spaces.sparse_factor import SparseFactor, as_hermitian

_PLAIN = DiagonalFactor(np.ones(()))


class Euclidean(CoordinateSpace):
    """Arrays with ⟨u, v⟩ = Σ wᵢ·conj(uᵢ)·vᵢ, or uᴴGv.

    Parameters
    ----------
    shape : int or tuple of int
    weights : float or array, optional
        Positive weights that broadcast to `shape`.
    gram : array or sparse matrix, optional
        A Hermitian positive definite matrix G on the flattened entries, in place of weights. A sparse one, such as a
        finite-element mass matrix, gets a sparse Cholesky factor.

    Raises
    ------
    ValueError
        If a weight is not positive, G is not Hermitian and positive definite, or both are given.

    Examples
    --------
    >>> sip.Euclidean(2, weights=[1, 4]).norm([3, 2])
    5.0
    """

    def __init__(self, shape: int | Sequence[int], weights: Any = None, *, gram: Any = None) -> None:
        self.shape = tuple(as_count(n, "each length in shape") for n in np.atleast_1d(shape).tolist())
        self._factor: DiagonalFactor | DenseFactor | SparseFactor
        if gram is not None:
            if weights is not None:
                raise ValueError("give weights or gram, not both")
            if sparse.issparse(gram):
                self._factor = SparseFactor(as_hermitian(gram, "gram", self.dim), "gram")
            else:
                self._factor = DenseFactor(*cholesky_pair(gram, "gram", self.dim))
            return
        if weights is None:
            self._factor = _PLAIN
            return
        given = as_array(weights, "weights", real=True, own=True)
        try:
            spread = np.broadcast_to(given, self.shape)
        except ValueError:
            raise ValueError(f"weights have shape {given.shape}, which does not fit {self.shape}") from None
        self._factor = DiagonalFactor(spread if given.ndim else given)

    @classmethod
    def from_factor(cls, shape: Sequence[int], factor: Array, inverse: Array) -> "Euclidean":
        """Return the space with Gram matrix RᴴR, given R and its inverse."""
        space = cls(shape)
        space._factor = DenseFactor(factor, inverse)
        return space

    @property
    def weights(self) -> Array | None:  # type: ignore[override]
        return np.broadcast_to(self._factor.key, self.shape) if isinstance(self._factor, DiagonalFactor) else None

    def sparse_gram(self) -> Any:
        return self._factor.gram if isinstance(self._factor, SparseFactor) else super().sparse_gram()

    def lower(self, block: Array) -> Array:
        return self._factor.gram @ block if isinstance(self._factor, SparseFactor) else super().lower(block)

    def factor(self, block: Array, *, inverse: bool = False, adjoint: bool = False) -> Array:
        return self._factor(block, inverse, adjoint)

    def _key(self) -> tuple[Any, ...]:
        if isinstance(self._factor, SparseFactor):
            return self.shape, self._factor.gram.indptr, self._factor.gram.indices, self._factor.gram.data
        return self.shape, type(self._factor), self._factor.key

    @legible
    def __repr__(self) -> str:
        shape = self.shape[0] if len(self.shape) == 1 else self.shape
        if not isinstance(self._factor, DiagonalFactor):
            return f"Euclidean({shape}, gram=…)"
        if not self._factor.even:
            return f"Euclidean({shape}, weights=…)"
        return f"Euclidean({shape})" if self._factor.key == 1 else f"Euclidean({shape}, weights={self._factor.key:.4g})"


def sample_space(count: int) -> Euclidean:
    """Return E^ℓ, where point samples live: ⟨u, v⟩ = (1/ℓ)·Σ conj(uᵢ)·vᵢ."""
    if count == 0:
        raise ValueError("points is empty")
    return Euclidean(count, weights=1 / count)


class DirectSum(CoordinateSpace):
    """The orthogonal sum of spaces; an element is their flattened elements end to end."""

    def __init__(self, spaces: Sequence[CoordinateSpace]) -> None:
        self.spaces = tuple(spaces)
        self.shape = (sum(space.dim for space in self.spaces),)
        weights = [space.weights.ravel() for space in self.spaces if space.weights is not None]
        self.weights = np.concatenate(weights) if len(weights) == len(self.spaces) else None

    def split(self, x: Any) -> list[Array]:
        """Return the part of x in each space, in that space's shape."""
        block, single = self.block(x, "x")
        return [space.element(part, single) for space, part in zip(self.spaces, self.parts(block), strict=True)]

    def parts(self, block: Array) -> list[Array]:
        """Return the rows of a block that belong to each space."""
        return np.split(block, np.cumsum([space.dim for space in self.spaces[:-1]], dtype=int))

    def factor(self, block: Array, *, inverse: bool = False, adjoint: bool = False) -> Array:
        pairs = zip(self.spaces, self.parts(block), strict=True)
        return np.vstack([space.factor(part, inverse=inverse, adjoint=adjoint) for space, part in pairs])

    def _key(self) -> tuple[Any, ...]:
        return self.spaces

    @legible
    def __repr__(self) -> str:
        return " ⊕ ".join(map(repr, self.spaces))

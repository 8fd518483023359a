"""Kronecker products."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, rounding_level
from spectral_ip.linalg.transforms import Symbol, combine
from spectral_ip.operators.base import Operator
from spectral_ip.operators.decompose import can_be_dense
from spectral_ip.operators.functional import asoperator
from spectral_ip.operators.hooks import Finer
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, coordinates
from spectral_ip.spaces.factors import along_axes
from spectral_ip.spaces.tensor import tensor_product


class Kronecker(Operator):
    """A₁ ⊗ A₂ ⊗ …, between the given forms of the products of their spaces."""

    exact_transpose = True

    def __init__(self, factors: Sequence[Operator], domain: CoordinateSpace, codomain: CoordinateSpace) -> None:
        super().__init__(domain, codomain)
        self.parts = tuple(factors)

    def matmat(self, block: Block) -> Block:
        return along_axes([part.matmat for part in self.parts], [part.shape[1] for part in self.parts], block)

    def rmatmat(self, block: Block) -> Block:
        return along_axes([part.rmatmat for part in self.parts], [part.shape[0] for part in self.parts], block)

    def squared_matmat(self, block: Array) -> Array | None:
        if any(part.squared_matmat(np.zeros((part.shape[1], 1))) is None for part in self.parts):
            return None
        actions: list[Any] = [part.squared_matmat for part in self.parts]
        return along_axes(actions, [part.shape[1] for part in self.parts], block)

    def structure(self) -> SingularSystem | None:
        """Multiply the factors' singular values, and take the products of their singular vectors."""
        if self._symbol() is not None or not all(part.cheap_svd or can_be_dense(part) for part in self.parts):
            return None
        systems = [part.svd() for part in self.parts]
        sigma = functools.reduce(np.multiply.outer, (system.sigma for system in systems)).ravel()
        modes, X, Y = Euclidean(len(sigma)), coordinates(self.domain, "kron"), coordinates(self.codomain, "kron")
        left = Kronecker([system.left for system in systems], modes, Y)
        right = Kronecker([system.right for system in systems], modes, X)
        return SingularSystem(left, sigma, right, "kronecker", rounding_level(max(self.shape)))

    def hs_norm(self) -> float:
        return math.prod(part.hs_norm() for part in self.parts)

    def _symbol(self) -> Symbol | None:
        return self._outer([part._symbol() for part in self.parts])

    def _modulus(self) -> Symbol | None:
        return self._outer([part._modulus() for part in self.parts])

    def _outer(self, symbols: list[Symbol | None]) -> Symbol | None:
        ranks = [len(coordinates(part.domain, "kron").shape) for part in self.parts]
        spread = [
            symbol and replace(symbol, values=symbol.values.reshape(_padded(symbol.values.shape, ranks, i)))
            for i, symbol in enumerate(symbols)
        ]
        return combine(np.multiply, spread)

    def _fused(self, right: Operator) -> Operator | None:
        if isinstance(right, Kronecker) and [A.domain for A in self.parts] == [B.codomain for B in right.parts]:
            products = [A @ B for A, B in zip(self.parts, right.parts, strict=True)]
            return Kronecker(products, coordinates(right.domain, "kron"), coordinates(self.codomain, "kron"))
        return None

    def _refined(self, finer: Finer) -> Operator:
        return kron(*(part._refined(finer) for part in self.parts))

    def _trace(self) -> complex | None:
        own = all(part.domain == part.codomain for part in self.parts)
        return math.prod(part.trace() for part in self.parts) if own else None

    def _inverse(self) -> Operator:
        X, Y = coordinates(self.domain, "kron"), coordinates(self.codomain, "kron")
        return Kronecker([part.inv() for part in self.parts], Y, X)

    @property
    def H(self) -> Operator:
        # Staying a Kronecker product lets A.H @ A fuse into one.
        X, Y = coordinates(self.domain, "kron"), coordinates(self.codomain, "kron")
        return Kronecker([part.H for part in self.parts], Y, X)


def kron(*factors: Any) -> Operator:
    """Return A ⊗ B ⊗ …, in which each factor acts along its own axes: (A ⊗ B)X = A·X·Bᵀ.

    Elements have the factors' shapes end to end, and `to_matrix()` is `numpy.kron` of theirs. Only the factors are
    ever decomposed, and a filter acts on the products of their singular values.

    Parameters
    ----------
    *factors : Operator, array, sparse matrix, or SciPy or PyLops operator
        Two or more, between spaces with coordinates.

    Returns
    -------
    Operator

    Raises
    ------
    TypeError
        If there are fewer than two factors, or one acts on an RKHS.

    Examples
    --------
    >>> sip.kron(np.tri(2), np.tri(3)) @ np.ones((2, 3))
    array([[1., 2., 3.],
           [2., 4., 6.]])
    """
    if len(factors) < 2:
        raise TypeError(f"kron takes two or more factors, not {len(factors)}")
    # A factor that is given twice is converted, and so decomposed, once.
    converted = {id(factor): asoperator(factor) for factor in factors}
    parts = [converted[id(factor)] for factor in factors]
    return Kronecker(
        parts,
        tensor_product([coordinates(part.domain, "kron") for part in parts]),
        tensor_product([coordinates(part.codomain, "kron") for part in parts]),
    )


def _padded(shape: tuple[int, ...], ranks: list[int], index: int) -> tuple[int, ...]:
    return (1,) * sum(ranks[:index]) + shape + (1,) * sum(ranks[index + 1 :])

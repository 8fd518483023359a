"""Operators given by a few elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from spectral_ip import operators as ops
from spectral_ip.linalg.arrays import as_array
from spectral_ip.linalg.portable import Portable
from spectral_ip.operators.base import Operator
from spectral_ip.operators.hooks import Finer
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, FunctionSpace, Space

if TYPE_CHECKING:
    from spectral_ip.operators.singular import SingularSystem


class _Synthesis(Operator):
    exact_transpose = True

    def __init__(self, space: Space, elements: Block) -> None:
        super().__init__(Euclidean(elements.shape[1]), space)
        self.elements = elements

    def matmat(self, block: Block) -> Block:
        return self.elements @ block

    def rmatmat(self, block: Block) -> Block:
        return self.codomain.gram(self.elements, self.codomain.riesz(block))


def synthesis(space: Space, elements: Block) -> Operator:
    """Return c ↦ Σ cⱼeⱼ, for the columns eⱼ of a block that nobody will change."""
    if isinstance(space, CoordinateSpace):
        return MatrixOperator.sharing(elements, Euclidean(elements.shape[1]), space)
    return _Synthesis(space, elements)


class FiniteRankOperator(Operator):
    """Ax = Σⱼ weightsⱼ·⟨vⱼ, x⟩·uⱼ.

    Parameters
    ----------
    u, v : list of elements or callables, or one array with a trailing axis
        Elements of the codomain and of the domain. They need not be orthogonal or independent.
    domain, codomain : Space
        The codomain defaults to the domain.
    weights : array, optional

    Raises
    ------
    ValueError
        If u, v and the weights differ in number.
    """

    exact_transpose = True

    def __init__(self, u: Any, v: Any, domain: Space, codomain: Space | None = None, weights: Any = None) -> None:
        super().__init__(domain, codomain)
        self._given = [[Portable(f, "an element") if callable(f) else None for f in _listed(side)] for side in (u, v)]
        left, right = gather(self.codomain, u, "u"), gather(self.domain, v, "v")
        scale = np.ones(left.shape[1]) if weights is None else as_array(weights, "weights")
        if right.shape[1] != left.shape[1] or scale.shape != (left.shape[1],):
            raise ValueError(f"u, v and weights hold {left.shape[1]}, {right.shape[1]} and {scale.size} items")
        # With unit vectors v, their independence is judged apart from their sizes.
        norms = self.domain.norms(right)
        unit = right * (1 / np.where(norms > 0, norms, 1))
        self._elements, self._weights = (left, right), scale.copy()
        self.parts = synthesis(self.codomain, left * (scale * norms)), synthesis(self.domain, unit).H

    def matmat(self, block: Block) -> Block:
        return self.parts[0].matmat(self.parts[1].matmat(block))

    def rmatmat(self, block: Block) -> Block:
        return self.parts[1].rmatmat(self.parts[0].rmatmat(block))

    def structure(self) -> SingularSystem:
        analysis = self.parts[1].svd().nonzero()
        if analysis.rank == 0:
            return ops.singular.SingularSystem.empty(self.domain, self.codomain, "finite rank")
        core = self.parts[0].matmat(analysis.left.matmat(np.diag(analysis.sigma)))
        return synthesis(self.codomain, core).svd().through(analysis.right, "finite rank")

    def _trace(self) -> Any:
        return np.asarray(self._weights @ self.domain.gram(*self._elements[::-1]).diagonal())

    def _refined(self, finer: Finer) -> Operator:
        sides = []
        for X, block, given in zip((self.codomain, self.domain), self._elements, self._given, strict=True):
            Y, elements = finer(X), X.element(block, False)
            if isinstance(Y, FunctionSpace) and Y is not X:
                elements = given if all(given) else X.evaluate(elements, Y.nodes)
            sides.append(elements)
        return FiniteRankOperator(sides[0], sides[1], finer(self.domain), finer(self.codomain), self._weights)


def _listed(elements: Any) -> list[Any]:
    return list(elements) if isinstance(elements, list | tuple) else [elements]


def gather(space: Space, elements: Any, name: str) -> Block:
    """Return a list of elements, or an element with a trailing axis, as one new block."""
    items = _listed(elements)
    if not items:
        raise ValueError(f"{name} is empty")
    if np.isscalar(items[0]):
        items = [elements]
    return space.join([space.block(item, name)[0] for item in items])

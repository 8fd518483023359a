"""Operators side by side and one above another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spectral_ip.linalg.transforms import Symbol, combine
from spectral_ip.operators.algebra import Adjoint, compose, require_same
from spectral_ip.operators.base import Operator
from spectral_ip.operators.functional import asoperator
from spectral_ip.operators.hooks import Finer
from spectral_ip.spaces import Block, DirectSum, coordinates


class Stack(Operator):
    """x ↦ (A₁x, A₂x, …)."""

    exact_transpose = rearranges = True
    codomain: DirectSum

    def __init__(self, operators: Sequence[Operator]) -> None:
        if not operators:
            raise ValueError("there are no operators to stack")
        for operator in operators:
            require_same(operators[0].domain, operator.domain, "stack operators that share")
        super().__init__(operators[0].domain, DirectSum([coordinates(A.codomain, "stacking") for A in operators]))
        self.parts = tuple(operators)

    def matmat(self, block: Block) -> Block:
        return np.vstack([part.matmat(block) for part in self.parts])

    def rmatmat(self, block: Block) -> Block:
        terms = [part.rmatmat(rows) for part, rows in zip(self.parts, self.codomain.parts(block), strict=True)]
        return sum(terms[1:], terms[0])

    def _fused(self, right: Operator) -> Operator | None:
        return Stack([compose(part, right) for part in self.parts]) if self._interpolates() else None

    def _interpolates(self) -> bool:
        return any(part._interpolates() for part in self.parts)

    def _refined(self, finer: Finer) -> Operator:
        return Stack([part._refined(finer) for part in self.parts])

    @property
    def H(self) -> Operator:
        return _SideBySide(self)

    def _modulus(self) -> Symbol | None:
        return combine(np.hypot, [part._modulus() for part in self.parts])


class _SideBySide(Adjoint):
    """The adjoint of a stack. It is its own columns that may be graded, so it has its own SVD."""

    _dense_svd = Operator._dense_svd


def vstack(operators: Sequence[Any]) -> Operator:
    """Return x ↦ (A₁x, A₂x, …), into the direct sum of the codomains.

    Parameters
    ----------
    operators : sequence of Operator, array or sparse matrix
        With one domain.

    Returns
    -------
    Operator
        Its `codomain.split(y)` gives the parts of an image.

    Raises
    ------
    ValueError
        If there are none, or their domains differ.

    Examples
    --------
    >>> A = sip.vstack([np.eye(2), [[1, 1]]])
    >>> A.codomain.split(A @ [1, 2])
    [array([1., 2.]), array([3.])]
    """
    return Stack([asoperator(operator) for operator in operators])


def hstack(operators: Sequence[Any]) -> Operator:
    """Return (x₁, x₂, …) ↦ A₁x₁ + A₂x₂ + …, from the direct sum of the domains.

    Parameters
    ----------
    operators : sequence of Operator, array or sparse matrix
        With one codomain.

    Returns
    -------
    Operator
        Its `domain.split(x)` gives the parts of a solution.

    Raises
    ------
    ValueError
        If there are none, or their codomains differ.
    """
    return Stack([asoperator(operator).H for operator in operators]).H

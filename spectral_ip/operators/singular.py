"""The singular system, and the spectral calculus that follows from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_positive
from spectral_ip.linalg.functions import tabulate
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.base import Operator
from spectral_ip.operators.elementary import Multiplication, Placement
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.spaces import Block, CoordinateSpace, Space

EXACT = 1e-120
"""The cut-off for singular values that have full relative accuracy: it only keeps their squares in range."""


@dataclass(frozen=True, eq=False, repr=False)
class SingularSystem:
    """A = U·diag(s)·V*, where U and V are isometries from plain Euclidean space.

    `s`, `U` and `V` are in decreasing order. The fields hold the same in whatever order the structure gives.

    Attributes
    ----------
    left, sigma, right
        U, s and V, unsorted.
    method : str
        How the system was found.
    cutoff : float
        By default, σ ≤ cutoff·σ₁ counts as zero. A user's `structure` that leaves it out gets rounding level.
    outside : complex
        On an RKHS, A may also be this multiple of the identity beyond the span of V.

    Notes
    -----
    Rounding level is ε·max(m, n), held between 8ε and 4096ε. Through a kernel's Gram matrix on ℓ points it is
    √(ℓε). A given matrix whose columns differ widely in size, but are independent once scaled, has no cut-off:
    their units do not decide its rank.
    """

    left: Operator
    sigma: Array
    right: Operator
    method: str
    cutoff: float = EXACT
    outside: complex = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.sigma, np.ndarray) or self.sigma.flags.writeable:
            object.__setattr__(self, "sigma", np.array(self.sigma))
            self.sigma.flags.writeable = False

    @classmethod
    def from_diagonal(
        cls, left: Operator, values: Array, right: Operator, method: str, **fields: Any
    ) -> SingularSystem:
        """Return the system of left·diag(values)·right*, for values of any sign or phase."""
        sigma = np.abs(values)
        if not np.array_equal(sigma, values):
            left = Product(left, Multiplication(np.where(sigma > 0, values, 1) / np.where(sigma > 0, sigma, 1)))
        return cls(left, sigma, right, method, **fields)

    @classmethod
    def empty(cls, domain: Space, codomain: Space, method: str) -> SingularSystem:
        """Return the system of the zero operator."""
        return cls(synthesis(codomain, codomain.zeros(0)), np.zeros(0), synthesis(domain, domain.zeros(0)), method)

    @property
    def s(self) -> Array:
        """The singular values, largest first."""
        return self.sigma[self._order]

    @property
    def U(self) -> Operator:
        """c ↦ Σ cᵢuᵢ."""
        return self.select(self._order).left

    @property
    def V(self) -> Operator:
        """c ↦ Σ cᵢvᵢ."""
        return self.select(self._order).right

    def u(self, i: int) -> Any:
        """Return the left singular vector uᵢ, counting from 0."""
        return self.H.v(i)

    def v(self, i: int) -> Any:
        """Return the right singular vector vᵢ, counting from 0."""
        return self.select(self._order[[i]]).right @ np.ones(1)

    @cached_property
    def norm(self) -> float:
        """σ₁."""
        return abs(float(self.sigma.max(initial=abs(self.outside))))

    @property
    def rank(self) -> int:
        """The number of singular values above the default cut-off."""
        return int(self.kept().sum())

    @property
    def H(self) -> SingularSystem:
        """The system of A*."""
        return replace(self, left=self.right, right=self.left, outside=self.outside.conjugate())

    def kept(self, cutoff: float | None = None) -> Array:
        """Return which entries of `sigma` lie above the cut-off."""
        relative = self.cutoff if cutoff is None else max(as_positive(cutoff, "cutoff", zero=True), EXACT)
        return self.sigma > relative * self.norm

    def select(self, indices: Array) -> SingularSystem:
        """Return the triplets at these positions of `sigma`, or under a mask."""
        if indices.all() if indices.dtype == bool else np.array_equal(indices, np.arange(len(self.sigma))):
            return self
        place, sigma = Placement(indices, len(self.sigma)), self.sigma[indices]
        sigma.flags.writeable = False
        return replace(self, left=Product(self.left, place), sigma=sigma, right=Product(self.right, place))

    def leading(self, rank: int) -> SingularSystem:
        """Return the `rank` largest triplets."""
        return self.select(self._order[:rank])

    def nonzero(self, cutoff: float | None = None) -> SingularSystem:
        """Return the triplets above the cut-off."""
        return self.select(self.kept(cutoff))

    def scaled(self, scalar: complex) -> SingularSystem:
        """Return the system of cA."""
        phase = scalar / abs(scalar) if scalar else 1
        left = self.left if phase == 1 and not isinstance(scalar, complex) else self.left * phase
        return replace(self, left=left, sigma=self.sigma * abs(scalar), outside=self.outside * scalar)

    def through(self, isometry: Operator, method: str) -> SingularSystem:
        """Return the system of A·Q*, for an isometry Q."""
        return replace(self, right=Product(isometry, self.right), method=method)

    def cond(self, cutoff: float | None = None) -> float:
        """See `Operator.cond`."""
        values = self.sigma[self.kept(cutoff)]
        full = min(getattr(side.codomain, "dim", np.inf) for side in (self.left, self.right))
        deficient = len(values) < (len(self.sigma) if self.outside else full)
        smallest = values.min(initial=abs(self.outside) or np.inf)
        return np.inf if (deficient and cutoff is None) or smallest == np.inf else self.norm / float(smallest)

    def pinv(self, cutoff: float | None = None) -> Operator:
        """See `Operator.pinv`."""
        values = np.divide(1, self.sigma, out=np.zeros(len(self.sigma)), where=self.kept(cutoff))
        return Factored(
            SingularSystem(self.right, values, self.left, self.method, outside=self.outside and 1 / self.outside)
        )

    def partial_isometry(self, cutoff: float | None = None, onto_domain: bool = False) -> Operator:
        """Return UV*; or, `onto_domain`, the projection VV*."""
        phase = self.outside and (1.0 if onto_domain else self.outside / abs(self.outside))
        left = self.right if onto_domain else self.left
        return Factored(SingularSystem(left, self.kept(cutoff) * 1.0, self.right, self.method, outside=phase))

    def range_projection(self, cutoff: float | None = None) -> Operator:
        """Return UU*."""
        return self.H.partial_isometry(cutoff, onto_domain=True)

    def function(self, f: Callable[[Array], Any], cutoff: float | None = None) -> Operator:
        """See `Operator.function`."""
        s = np.where(self.kept(cutoff), self.sigma, 0) ** 2
        spans = len(s) == getattr(self.right.codomain, "dim", None)
        s = s if spans else np.append(s, abs(self.outside) ** 2)
        values = tabulate(f, "f on the spectrum of A*A" + " (which includes 0)" * (not s.all()), s.shape, s)
        outside = 0.0 if spans else values[-1].item()
        return Factored(
            self.from_diagonal(self.right, values[: len(self.sigma)], self.right, self.method, outside=outside)
        )

    @cached_property
    def _order(self) -> Array:
        return np.argsort(-self.sigma, kind="stable")

    def __repr__(self) -> str:
        values = np.array2string(self.s, precision=4, threshold=6, edgeitems=3)
        return f"SingularSystem(rank={self.rank}, s={values}, method={self.method!r})"


class Factored(Operator):
    """U·diag(s)·V* + outside·(I − VV*): an operator given by its singular system."""

    exact_transpose = True

    def __init__(self, system: SingularSystem) -> None:
        super().__init__(system.right.codomain, system.left.codomain)
        self.system, self.parts = system, (system.left, system.right)

    def matmat(self, block: Block) -> Block:
        return self._apply(self.system, block)

    def rmatmat(self, block: Block) -> Block:
        return self.domain.lower(self.adjmat(self.codomain.riesz(block)))

    def adjmat(self, block: Block) -> Block:
        return self._apply(self.system.H, block)

    def structure(self) -> SingularSystem | None:
        # With coordinates, the directions beyond V are finitely many, and belong in the system.
        return None if self.system.outside and isinstance(self.domain, CoordinateSpace) else self.system

    def _identity_part(self) -> complex:
        return self.system.outside

    @staticmethod
    def _apply(system: SingularSystem, block: Block) -> Block:
        coefficients = system.right.adjmat(block)
        result = system.left.matmat(system.sigma[:, None] * coefficients)
        if system.outside:
            result = result + (block - system.right.matmat(coefficients)) * system.outside
        return result

"""What an operator's form may offer beyond its action. Each hook has a default that is right for any operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, cast

from scipy import sparse

from spectral_ip.linalg.arrays import Array
from spectral_ip.spaces import CoordinateSpace, Space

if TYPE_CHECKING:
    from spectral_ip.linalg.transforms import Symbol
    from spectral_ip.operators.base import Operator
    from spectral_ip.operators.rkhs.sampling import SamplingOperator

Finer: TypeAlias = Callable[[Space], Space]
"""Gives a space more nodes, and returns one without a grid as it is."""
Pencil: TypeAlias = tuple[Any, Any]
"""Sparse K and M with the matrix M⁻¹K. M may be None, for the identity."""
RightInverse: TypeAlias = tuple["Operator", Array]
"""An operator P onto the complement of the null space of L with ‖LPz‖ = ‖z‖, and an orthonormal basis of that space."""


class Hooks:
    """The questions that the library asks of an operator, in place of testing its type."""

    parts: tuple[Operator, ...] = ()
    """The operators that this one is built from."""
    exact_transpose: ClassVar[bool] = False
    """Whether `rmatmat` is right by construction. If not, it and `structure` are checked before use."""
    real_parts_only: ClassVar[bool] = False
    """Whether it uses its parts as maps between real spaces, in which a complex number is a pair of reals."""
    rearranges: ClassVar[bool] = False
    """Whether its entries are those of its parts, but for their places, their conjugates and one factor."""
    monomial: bool = False
    """Whether the matrix has at most one entry in each row and each column."""

    def squared_matmat(self, block: Array) -> Array | None:
        """Return Σⱼ|Aᵢⱼ|²·wⱼ for each real column w, or None if the operator's form does not give it cheaply."""
        return None

    def _entries(self) -> Any:
        """Return the dense or sparse matrix that the operator holds, if that is all it is."""
        return None

    def _has_given_entries(self) -> bool:
        """Whether each entry has full relative accuracy, as given ones do. A computed column may be rounding noise."""
        if self.rearranges:
            return all(part._has_given_entries() for part in self.parts)
        return self._entries() is not None

    def _storage(self) -> int:
        """Return the number of entries held in dense matrices."""
        return sum(part._storage() for part in self.parts)

    def _identity_part(self) -> complex:
        """Return c, for an operator on an RKHS that is cI plus a finite-rank one."""
        return 0.0

    def _symbol(self) -> Symbol | None:
        """Return the eigenvalues, if a fast transform diagonalises the operator on an evenly weighted space."""
        return None

    def _modulus(self) -> Symbol | None:
        """Return the symbol of √(A*A), which an operator between different spaces may have too."""
        symbol = self._symbol()
        return symbol and symbol.modulus()

    def _fused(self, right: Operator) -> Operator | None:
        """Return self @ right, if it has a better form than a product."""
        return None

    def _interpolates(self) -> bool:
        """Whether some term of the operator starts by interpolating its argument at points."""
        return False

    def _sampled(self, sampling: SamplingOperator) -> Operator | None:
        """Return sampling @ self, if the output can be had at the points without interpolating it."""
        return None

    def _adjoint_sampled(self, sampling: SamplingOperator) -> Operator | None:
        """Return sampling @ self.H, likewise."""
        return None

    def _refined(self, finer: Finer) -> Operator:
        """Return the same operator on finer grids."""
        A = cast("Operator", self)
        if finer(A.domain) is A.domain and finer(A.codomain) is A.codomain:
            return A
        raise TypeError(f"{A} is known only on its own grid, so it cannot be refined")

    def _trace(self) -> complex | None:
        """Return the trace, if the form gives it."""
        return None

    def _trace_times(self, factors: list[Operator]) -> complex | None:
        """Return the trace of the operator times these, if the form gives it."""
        return None

    def _as_multiple(self) -> complex | None:
        """Return c, if the operator is cI."""
        return None

    def _eigenpairs(self) -> tuple[Array, Operator] | None:
        """Return all the eigenvalues, each to full relative accuracy, and orthonormal vectors, if the form has them."""
        return None

    def _squared_pairs(self) -> tuple[Array, Operator] | None:
        """Return the same for A*A."""
        return None

    def _inverse(self) -> Operator | None:
        """Return the inverse of a square operator, if the form gives it."""
        return None

    def _same_norm(self) -> Operator:
        """Return the cheapest operator L with ‖Lx‖ = ‖Ax‖, which takes the place of A as a penalty."""
        return cast("Operator", self)

    def _right_inverse(self) -> RightInverse | None:
        """Return the change of variables that the operator makes as a penalty, if it needs no decomposition."""
        return None

    def _pencil(self) -> Pencil | None:
        """Return the matrix as a quotient of sparse matrices, if it is one."""
        entries = self._entries()
        return (entries, None) if sparse.issparse(entries) else None

    def _quadratic_form(self) -> Any:
        """Return the sparse matrix K with ‖Ax‖² = xᴴKx, or None."""
        entries, Y = self._entries(), cast("Operator", self).codomain
        gram = Y.sparse_gram() if sparse.issparse(entries) and isinstance(Y, CoordinateSpace) else None
        return None if gram is None else entries.conj().T @ gram @ entries

    def _excusable_skew(self) -> float:
        """Return how far from self-adjoint the discretisation alone has made the operator, relative to its norm."""
        return max((part._excusable_skew() for part in self.parts), default=0.0)

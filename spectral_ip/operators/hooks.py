"""What an operator's form may offer beyond its action. Each hook has a default that is right for any operator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from spectral_ip.linalg.arrays import Array

if TYPE_CHECKING:
    from spectral_ip.linalg.transforms import Symbol
    from spectral_ip.operators.base import Operator
    from spectral_ip.operators.rkhs.sampling import SamplingOperator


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

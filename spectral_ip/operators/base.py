"""What every operator is: its algebra and its spectral calculus. `linear_map` has its action."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from spectral_ip import operators as ops
from spectral_ip.linalg.arrays import Array, as_array, as_count
from spectral_ip.linalg.functions import guard_methods, is_ours
from spectral_ip.operators.hooks import Hooks
from spectral_ip.operators.linear_map import LinearMap, checked_product

if TYPE_CHECKING:
    from spectral_ip.operators.calculus.eigen import Eigensystem
    from spectral_ip.operators.singular import SingularSystem


class Operator(LinearMap, Hooks):
    """A bounded linear map between Hilbert spaces.

    `A @ x` applies it. `A @ B`, `A + B`, `c * A` and `A ** p` are operators too; p is any integer, or a fraction if A
    is self-adjoint and positive. Spaces that differ are refused with `ValueError`, even if their sizes agree.

    A subclass passes its spaces to `__init__` and writes `matmat` and `rmatmat`: the action and the plain conjugate
    transpose, on arrays with one flattened element in each column. The Hilbert adjoint follows from the spaces.
    Both may overwrite their argument, or reuse their output, and those of a real operator get real blocks only.

    Parameters
    ----------
    domain : Space
    codomain : Space, optional
        By default the domain.

    Examples
    --------
    >>> class Shift(sip.Operator):
    ...     def matmat(self, block):
    ...         return np.roll(block, 1, axis=0)
    ...     def rmatmat(self, block):
    ...         return np.roll(block, -1, axis=0)
    >>> Shift(sip.Euclidean(3)).H @ [1, 2, 3]
    array([2., 3., 1.])
    """

    __array_ufunc__ = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if guard_methods(cls, ("matmat", "rmatmat"), checked_product):
            _drop_shortcuts(cls)

    def structure(self) -> SingularSystem | None:
        """Return the singular system if the operator's form gives it cheaply, or None; `svd` and `solve` then use it.

        Its vectors must be orthonormal in the spaces' own inner products. Random probes check it to 10⁻⁶ before use.

        Examples
        --------
        The heat equation is diagonal in cosines. Each node has the weight 1/n, hence their factor √n.

        >>> from scipy.fft import dct
        >>> X, decay = sip.L2((0, 1), 50, "uniform"), np.exp(-1e-3 * (np.pi * np.arange(50)) ** 2)
        >>> cosines = sip.asoperator(50**0.5 * dct(np.eye(50), axis=0, norm="ortho").T, codomain=X)
        >>> class Heat(sip.Operator):
        ...     def matmat(self, block):
        ...         return cosines @ (decay[:, None] * (cosines.H @ block))
        ...     rmatmat = matmat
        ...     def structure(self):
        ...         return sip.SingularSystem(cosines, decay, cosines, "cosines")
        >>> Heat(X).svd().method
        'cosines'
        """
        return None

    @property
    def H(self) -> Operator:
        """The Hilbert adjoint A*."""
        return ops.algebra.Adjoint(self)

    def svd(self, rank: int | None = None) -> SingularSystem:
        """Return A = U·diag(s)·V*, in the spaces' inner products. The whole system is computed once.

        Parameters
        ----------
        rank : int, optional
            The number of leading triplets wanted. By default all, though those at rounding level may be left out.

        Returns
        -------
        SingularSystem

        Raises
        ------
        MemoryError
            At once, if a dense SVD is needed and cannot fit.

        Examples
        --------
        >>> V = sip.IntegralOperator(lambda s, t: t <= s, sip.L2((0, 1)))
        >>> 1 / (np.pi * V.svd(3).s)
        array([0.5, 1.5, 2.5])
        """
        return self._system if rank is None else ops.decompose.leading(self, as_count(rank, "rank", least=1))

    def norm(self) -> float:
        """Return the operator norm σ₁."""
        return self._norm

    def hs_norm(self) -> float:
        """Return the Hilbert–Schmidt norm √Σσᵢ²."""
        return ops.norms.hs_norm(self)

    def cond(self, cutoff: float | None = None) -> float:
        """Return σ₁/σₙ, which is infinite if the rank is not full.

        Parameters
        ----------
        cutoff : float, optional
            Ignore the singular values σ ≤ cutoff·σ₁.
        """
        return self.svd().cond(cutoff)

    def pinv(self, cutoff: float | None = None) -> Operator:
        """Return the Moore–Penrose inverse V·diag(1/s)·U*, as an operator.

        Parameters
        ----------
        cutoff : float, optional
            Singular values σ ≤ cutoff·σ₁ count as 0. The default is rounding level, `svd().cutoff`.
        """
        return ops.actions.calculus(self).pinv(cutoff)

    def polar(self, cutoff: float | None = None) -> tuple[Operator, Operator]:
        """Return the partial isometry U and the modulus |A| = √(A*A), with A = U|A|.

        Parameters
        ----------
        cutoff : float, optional
            As for `pinv`.
        """
        return ops.actions.calculus(self).partial_isometry(cutoff), self.function(np.sqrt, cutoff)

    def range_projection(self, cutoff: float | None = None) -> Operator:
        """Return the orthogonal projection on the range.

        Parameters
        ----------
        cutoff : float, optional
            As for `pinv`.
        """
        return ops.actions.calculus(self).range_projection(cutoff)

    def function(self, f: Callable[[Array], Any], cutoff: float | None = None) -> Operator:
        """Return the operator f(A*A) = V·f(σ²)·V* + f(0)·(I − VV*).

        Parameters
        ----------
        f : callable
            It is given an array of values of σ².
        cutoff : float, optional
            As for `pinv`.

        Raises
        ------
        ValueError
            If f is not finite on the spectrum.
        """
        return ops.actions.calculus(self).function(f, cutoff)

    def eigh(self, rank: int | None = None) -> Eigensystem:
        """Return A = Σ λᵢ⟨vᵢ, ·⟩vᵢ, with signed eigenvalues and orthonormal eigenvectors.

        Parameters
        ----------
        rank : int, optional
            The number wanted, largest in modulus first.

        Returns
        -------
        Eigensystem

        Raises
        ------
        ValueError
            Unless the operator is self-adjoint in the inner product of its space.
        """
        return ops.eigen.eigensystem(self, None if rank is None else as_count(rank, "rank", least=1))

    def trace(self) -> complex:
        """Return the sum of the eigenvalues; for an integral operator, ∫k(t, t) dν.

        That holds for its sums, multiples and products with multiplications too. Any other product has the trace of
        its matrix, which lacks the eigenvalues beyond the grid.

        Raises
        ------
        ValueError
            If the domain and the codomain differ, or the kernel is unbounded at s = t.
        """
        return ops.trace.trace(self)

    def inv(self) -> Operator:
        """Return the operator A⁻¹. A sparse matrix is factorised sparsely.

        Raises
        ------
        numpy.linalg.LinAlgError
            If A is singular to rounding, or not square.
        """
        return ops.inverse.inverse(self)

    def resolved_rank(self, rtol: float = 1e-6) -> int:
        """Return how many leading singular values stay the same on finer grids.

        Parameters
        ----------
        rtol : float
            The relative change allowed.

        Raises
        ------
        TypeError
            If the operator has no grid, or a part of it is known only on its own grid.
        """
        return ops.refinement.resolved_rank(self, rtol)

    def to_scipy(self, orthonormal: bool = False) -> LinearOperator:
        """Return a SciPy `LinearOperator` on flattened elements, whose `rmatvec` is its plain conjugate transpose.

        Parameters
        ----------
        orthonormal : bool
            By default it is `to_matrix()`. If true it is R_Y·A·R_X⁻¹, for Gram matrices G = RᴴR, so that the norms
            in SciPy's solvers are the spaces' own.
        """
        A = ops.decompose.whitened(self) if orthonormal else self
        return LinearOperator(A.shape, A.matvec, A.rmatvec, A.matvec, A.dtype, A.rmatvec)

    @cached_property
    def cheap_svd(self) -> SingularSystem | None:
        """The singular system if structure or low rank gives it without a dense SVD."""
        return ops.decompose.cheap_system(self)

    @cached_property
    def _system(self) -> SingularSystem:
        return self.cheap_svd or self._dense_svd()

    @cached_property
    def _norm(self) -> float:
        return ops.norms.operator_norm(self)

    def _dense_svd(self) -> SingularSystem:
        return ops.decompose.dense_system(self)

    def __matmul__(self, other: Any) -> Any:
        if hasattr(other, "linearize"):
            return other.__rmatmul__(self)
        return ops.algebra.compose(self, other) if isinstance(other, Operator) else self._image(other)

    def __call__(self, x: Any) -> Any:
        return self @ x

    def __rmatmul__(self, other: Any) -> Operator:
        return ops.algebra.compose(ops.functional.asoperator(other, self.codomain), self)

    def __add__(self, other: Operator) -> Operator:
        if hasattr(other, "linearize"):
            return NotImplemented
        if not isinstance(other, Operator):
            raise TypeError(
                f"only an operator can be added to an operator; for A + c, write A + c * Identity({self.domain})"
            )
        return ops.algebra.Sum(self, other)

    def __radd__(self, other: Any) -> Operator:
        return self if isinstance(other, int) and other == 0 else self + other

    def __sub__(self, other: Operator) -> Operator:
        return self + -other

    def __neg__(self) -> Operator:
        return self * -1

    def __mul__(self, scalar: complex) -> Operator:
        if isinstance(scalar, Operator) or np.ndim(scalar):
            raise TypeError("* scales an operator by a number; use @ to compose or apply it")
        return ops.algebra.Scaled(as_array(scalar, "the scalar").item(), self)

    __rmul__ = __mul__

    def __pow__(self, exponent: float) -> Operator:
        return ops.power.power(self, exponent)

    def __truediv__(self, scalar: complex) -> Operator:
        divisor: complex = as_array(scalar, "the scalar").item()
        return self * (1 / divisor)


def _drop_shortcuts(cls: type) -> None:
    """Restore the defaults that a library class overrode. They describe its action, and a user has replaced that."""
    for name in dir(Operator):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        inherited = owner not in Operator.__mro__ and (is_ours(owner) or name == "exact_transpose")
        if inherited and owner is not cls and not name.startswith("__") and name not in _KEPT:
            setattr(cls, name, inspect.getattr_static(Operator, name))


_KEPT = ("matmat", "rmatmat", "_storage")

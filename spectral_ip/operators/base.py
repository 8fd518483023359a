"""What every operator is."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.sparse.linalg import LinearOperator

from spectral_ip import operators as ops
from spectral_ip.linalg.arrays import Array, as_array, as_count, as_numbers, column_norms
from spectral_ip.linalg.functions import guard_methods
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.printing import legible
from spectral_ip.spaces import Block, CoordinateSpace, Space, coordinates

if TYPE_CHECKING:
    from spectral_ip.linalg.transforms import Symbol
    from spectral_ip.operators.rkhs.sampling import SamplingOperator
    from spectral_ip.operators.singular import SingularSystem


class Operator(ABC):
    """A bounded linear map between Hilbert spaces.

    A subclass passes its spaces to `__init__` and writes `matmat` and `rmatmat`: the action and the plain conjugate
    transpose, on arrays with one flattened element in each column. The Hilbert adjoint follows from the spaces.
    Both may overwrite their argument, or reuse their output.
    """

    __array_ufunc__ = None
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

    def __init__(self, domain: Space, codomain: Space | None = None) -> None:
        self.domain = domain
        self.codomain = domain if codomain is None else codomain
        for name, space in (("domain", self.domain), ("codomain", self.codomain)):
            if not isinstance(space, Space):
                raise TypeError(f"{name} must be a space, such as Euclidean(n) or L2((a, b)), not {space!r}")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if guard_methods(cls, ("matmat", "rmatmat"), _checked_product) and "exact_transpose" not in vars(cls):
            cls.exact_transpose = False

    @abstractmethod
    def matmat(self, block: Block) -> Block:
        """Apply A to each column."""

    @abstractmethod
    def rmatmat(self, block: Block) -> Block:
        """Apply the conjugate transpose Aᴴ to each column, ignoring the inner products."""

    def adjmat(self, block: Block) -> Block:
        """Apply the Hilbert adjoint A* = G_X⁻¹·Aᴴ·G_Y to each column."""
        return self.domain.riesz(self.rmatmat(self.codomain.lower(block)))

    def squared_matmat(self, block: Array) -> Array | None:
        """Return Σⱼ|Aᵢⱼ|²·wⱼ for each real column w, or None if the operator's form does not give it cheaply."""
        return None

    def structure(self) -> SingularSystem | None:
        """Return the singular system if the operator's form gives it cheaply; `svd` then uses it.

        Its vectors must be orthonormal in the spaces' own inner products. A user's system is checked before use.
        """
        return None

    @property
    def H(self) -> Operator:
        """The Hilbert adjoint A*."""
        return ops.algebra.Adjoint(self)

    def svd(self, rank: int | None = None) -> SingularSystem:
        """Return the singular system in the spaces' inner products, or its `rank` leading triplets.

        The whole system is computed once. Singular values at rounding level may be left out of it.
        """
        return self._system if rank is None else ops.decompose.leading(self, as_count(rank, "rank", least=1))

    def norm(self) -> float:
        """Return the operator norm σ₁."""
        return self._norm

    def hs_norm(self) -> float:
        """Return the Hilbert–Schmidt norm √Σσᵢ²."""
        system = self.cheap_svd
        if system is not None and system.outside:
            return float("inf")
        return ops.actions.frobenius_norm(self) if system is None else float(column_norms(system.sigma[:, None])[0])

    def cond(self, cutoff: float | None = None) -> float:
        """Return σ₁/σₙ: infinite if the rank is not full, unless a `cutoff` says which values to ignore."""
        return self.svd().cond(cutoff)

    def pinv(self, cutoff: float | None = None) -> Operator:
        """Return the Moore–Penrose inverse. Here and below, σ ≤ cutoff·σ₁ counts as 0; by default, rounding level."""
        return ops.actions.OddFunction(self, -1, cutoff) if self._matrix_free else self.svd().pinv(cutoff)

    def polar(self, cutoff: float | None = None) -> tuple[Operator, Operator]:
        """Return the partial isometry U and the modulus |A| = √(A*A), with A = U|A|."""
        if self._matrix_free:
            return ops.actions.OddFunction(self.H, 0, cutoff), self.function(np.sqrt, cutoff)
        return self.svd().partial_isometry(cutoff), self.function(np.sqrt, cutoff)

    def range_projection(self, cutoff: float | None = None) -> Operator:
        """Return the orthogonal projection on the range."""
        if self._matrix_free:
            return ops.algebra.compose(self, self.pinv(cutoff))
        return self.svd().H.partial_isometry(cutoff, onto_domain=True)

    def function(self, f: Callable[[Array], Any], cutoff: float | None = None) -> Operator:
        """Return f(A*A) = V·f(σ²)·V* + f(0)·(I − VV*); f is called on an array."""
        return ops.actions.EvenFunction(self.H, f, cutoff) if self._matrix_free else self.svd().function(f, cutoff)

    def to_matrix(self) -> Array:
        """Return the matrix that takes flattened elements of the domain to those of the codomain."""
        m, n = self.shape
        require_memory(3 * m * n, f"the {m:,} × {n:,} matrix of {self}", "apply the operator with @ instead")
        return np.array(self._matrix())

    def to_scipy(self, orthonormal: bool = False) -> LinearOperator:
        """Return a SciPy `LinearOperator` on flattened elements, whose `rmatvec` is its plain conjugate transpose.

        By default it is `to_matrix()`. With `orthonormal` it is R_Y·A·R_X⁻¹, for Gram matrices G = RᴴR, so that the
        norms in SciPy's solvers are the spaces' own.
        """
        A = ops.decompose.whitened(self) if orthonormal else self
        return LinearOperator(A.shape, A.matvec, A.rmatvec, A.matvec, A.dtype, A.rmatvec)

    def matvec(self, x: Any) -> Array:
        """Apply the matrix to flattened elements. With `rmatvec` and `dtype`, this lets SciPy take the operator."""
        return _flat(self.matmat, x, self.shape[1])

    def rmatvec(self, y: Any) -> Array:
        """Apply the matrix's conjugate transpose to flattened elements."""
        return _flat(self.rmatmat, y, self.shape[0])

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The type of the matrix's entries."""
        return self.matvec(np.ones(self.shape[1])).dtype

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of `to_matrix()`."""
        return coordinates(self.codomain, "a matrix").dim, coordinates(self.domain, "a matrix").dim

    @cached_property
    def cheap_svd(self) -> SingularSystem | None:
        """The singular system if structure or low rank gives it without a dense SVD."""
        return ops.decompose.cheap_system(self)

    @cached_property
    def _system(self) -> SingularSystem:
        return self.cheap_svd or self._dense_svd()

    @cached_property
    def _norm(self) -> float:
        quick = self.cheap_svd is not None or ops.decompose.is_small(self)
        return self.svd().norm if quick else ops.actions.largest_singular_value(self)

    @cached_property
    def _real(self) -> bool:
        """Whether the action and the transpose both keep real elements real."""
        # Either may call the other with complex numbers, which must not ask this question again.
        probe = copy.copy(self)
        vars(probe)["_real"] = False
        images = probe.matmat(self.domain.zeros(1)), probe.rmatmat(self.codomain.zeros(1))
        return all(image.dtype.kind != "c" for image in images)

    @property
    def _matrix_free(self) -> bool:
        return ops.decompose.is_matrix_free(self)

    def _dense_svd(self) -> SingularSystem:
        return ops.decompose.dense_system(self)

    def _matrix(self) -> Array:
        """Return the matrix, which the caller must not change."""
        m, n = self.shape
        matrix: Array = self.matmat(np.eye(n)) if n <= m else self.rmatmat(np.eye(m)).conj().T
        return matrix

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

    def _sampled(self, sampling: SamplingOperator) -> Operator | None:
        """Return sampling @ self, if the output can be had at the points without interpolating it."""
        return None

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, Operator):
            return ops.algebra.compose(self, other)
        block, single = self.domain.block(other, "the operator's argument")
        result = self.matmat(block)
        if isinstance(result, np.ndarray) and np.may_share_memory(result, block):
            result = result.copy()
        return self.codomain.element(result, single)

    def __call__(self, x: Any) -> Any:
        return self @ x

    def __add__(self, other: Operator) -> Operator:
        if not isinstance(other, Operator):
            raise TypeError(
                f"only an operator can be added to an operator; for A + c, write A + c * Identity({self.domain})"
            )
        return ops.algebra.Sum(self, other)

    def __radd__(self, other: Any) -> Operator:
        return self if isinstance(other, int) and other == 0 else self + other

    def __rmatmul__(self, other: Any) -> Operator:
        return ops.algebra.compose(ops.functional.asoperator(other, self.codomain), self)

    def __sub__(self, other: Operator) -> Operator:
        return self + -other

    def __neg__(self) -> Operator:
        return self * -1

    def __mul__(self, scalar: complex) -> Operator:
        if isinstance(scalar, Operator) or np.ndim(scalar):
            raise TypeError("* scales an operator by a number; use @ to compose or apply it")
        return ops.algebra.Scaled(as_array(scalar, "the scalar").item(), self)

    __rmul__ = __mul__

    def __truediv__(self, scalar: complex) -> Operator:
        divisor: complex = as_array(scalar, "the scalar").item()
        return self * (1 / divisor)

    @legible
    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.domain} → {self.codomain}>"


def _checked_product(A: Operator, name: str, method: Callable[[Block], Block], block: Block) -> Block:
    """Return what a user's `matmat` or `rmatmat` gives, as a new array of the right shape."""
    if isinstance(block, np.ndarray) and block.dtype.kind == "c" and A._real:
        # A real operator's code may drop an imaginary part.
        real, imaginary = (_checked_product(A, name, method, part) for part in (block.real, block.imag))
        return real + 1j * imaginary
    result, space = method(block), A.codomain if name == "matmat" else A.domain
    if not isinstance(space, CoordinateSpace):
        return result
    found, wanted = getattr(result, "shape", type(result).__name__), (space.dim, block.shape[1])
    if found != wanted:
        raise ValueError(
            f"{name} of {A} must take an array of shape {block.shape} to one of shape {wanted}, not {found}. "
            "Each column is one flattened element, so act along axis 0, and scale rows with d[:, None]"
        )
    return as_numbers(result, f"the value of {name}", copy=True)


def _flat(action: Callable[[Block], Block], x: Any, length: int) -> Array:
    x = as_array(x, "the operator's argument")
    if x.ndim not in (1, 2) or len(x) != length:
        raise ValueError(f"the operator's argument has shape {x.shape}, but flattened elements have length {length}")
    result = np.array(action(x.reshape(length, -1)))
    return result if x.ndim == 2 else result[:, 0]

"""An operator's action, and the matrix that it amounts to."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, as_numbers
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.printing import legible
from spectral_ip.spaces import Block, CoordinateSpace, Space, coordinates


class LinearMap(ABC):
    """The part of `Operator` that needs no other operator: its spaces, its action, and its matrix."""

    def __init__(self, domain: Space, codomain: Space | None = None) -> None:
        self.domain = domain
        self.codomain = domain if codomain is None else codomain
        for name, space in (("domain", self.domain), ("codomain", self.codomain)):
            if not isinstance(space, Space):
                raise TypeError(f"{name} must be a space, such as Euclidean(n) or L2((a, b)), not {space!r}")

    @abstractmethod
    def matmat(self, block: Block) -> Block:
        """Apply A to each column."""

    @abstractmethod
    def rmatmat(self, block: Block) -> Block:
        """Apply the conjugate transpose Aᴴ to each column, ignoring the inner products."""

    def adjmat(self, block: Block) -> Block:
        """Apply the Hilbert adjoint A* = G_X⁻¹·Aᴴ·G_Y to each column."""
        return self.domain.riesz(self.rmatmat(self.codomain.lower(block)))

    def _image(self, x: Any) -> Any:
        block, single = self.domain.block(x, "the operator's argument")
        result = self.matmat(block)
        if isinstance(result, np.ndarray) and np.may_share_memory(result, block):
            result = result.copy()
        return self.codomain.element(result, single)

    def to_matrix(self) -> Array:
        """Return the matrix that takes flattened elements of the domain to those of the codomain."""
        m, n = self.shape
        require_memory(3 * m * n, f"the {m:,} × {n:,} matrix of {self}", "apply the operator with @ instead")
        return np.array(self._matrix())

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

    def _matrix(self) -> Array:
        """Return the matrix, which the caller must not change."""
        m, n = self.shape
        matrix: Array = self.matmat(np.eye(n)) if n <= m else self.rmatmat(np.eye(m)).conj().T
        return matrix

    @cached_property
    def _real(self) -> bool:
        """Whether the action and the transpose both keep real elements real."""
        # Either may call the other with complex numbers, which must not ask this question again.
        probe = copy.copy(self)
        vars(probe)["_real"] = False
        images = probe.matmat(self.domain.zeros(1)), probe.rmatmat(self.codomain.zeros(1))
        return all(image.dtype.kind != "c" for image in images)

    @legible
    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.domain} → {self.codomain}>"


def checked_product(A: LinearMap, name: str, method: Callable[[Block], Block], block: Block) -> Block:
    """Return what a user's `matmat` or `rmatmat` gives, as a new array of the right shape."""
    if isinstance(block, np.ndarray) and block.dtype.kind == "c" and A._real:
        # A real operator's code may drop an imaginary part.
        real, imaginary = (checked_product(A, name, method, part) for part in (block.real, block.imag))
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

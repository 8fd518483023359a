"""Real unknowns from complex data: real and imaginary parts as separate data."""

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import Operator
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, coordinates


def split_parts(space: CoordinateSpace, block: Array) -> Array:
    """Return the real parts of orthonormal coordinates above their imaginary parts; norms are unchanged."""
    white = space.factor(block)
    return np.vstack([white.real, white.imag])


def is_complex(A: Operator) -> bool:
    """Whether the operator, its transpose or its codomain's inner product turns real elements into complex ones."""
    images = A.codomain.lower(A.matmat(A.domain.zeros(1))), A.rmatmat(A.codomain.zeros(1))
    return any(image.dtype.kind == "c" for image in images)


class RealParts(Operator):
    """x ↦ (Re Ax, Im Ax): a real operator with ‖Ax‖ for its norm on real x. A need be linear over the reals only."""

    exact_transpose = rearranges = real_parts_only = True

    def __init__(self, A: Operator) -> None:
        self._source = coordinates(A.codomain, "real=True")
        if np.iscomplexobj(coordinates(A.domain, "real=True").lower(A.domain.zeros(1))):
            raise ValueError("real unknowns need a domain whose Gram matrix is real")
        super().__init__(A.domain, Euclidean(2 * self._source.dim))
        self.parts = (A,)

    def matmat(self, block: Block) -> Block:
        if np.iscomplexobj(block):
            return self.matmat(block.real) + 1j * self.matmat(block.imag)
        return split_parts(self._source, self.parts[0].matmat(block))

    def rmatmat(self, block: Block) -> Block:
        if np.iscomplexobj(block):
            return self.rmatmat(block.real) + 1j * self.rmatmat(block.imag)
        real, imaginary = np.split(block, 2)
        return self.parts[0].rmatmat(self._source.factor(real + 1j * imaginary, adjoint=True)).real

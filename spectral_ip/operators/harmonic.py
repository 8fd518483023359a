"""The singular system of an operator that a fast transform diagonalises."""

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, rounding_level
from spectral_ip.linalg.threads import allocated
from spectral_ip.linalg.transforms import Axes, Symbol, mirrored, squared_synthesis, transform
from spectral_ip.operators.base import Operator
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, FunctionSpace, Space

_METHODS = {"fourier": "fft", "cosine": "dct", "sine": "dst", None: "diagonal"}


def is_even(space: Space) -> bool:
    """Whether the space's inner product is a multiple of the plain one, so that orthogonal transforms keep it."""
    if not isinstance(space, CoordinateSpace) or space.weights is None:
        return False
    return not any(space.weights.strides) or bool(space.weights.min() == space.weights.max())


def spacings(space: CoordinateSpace) -> list[float] | None:
    """Return the step along each axis of a uniform grid: 1 if the space has no grid, or None if it is not uniform."""
    if not isinstance(space, FunctionSpace):
        return [1.0] * len(space.shape)
    steps = [(side.b - side.a) / side.n for side in space.grid.sides if side.kind == "uniform"]
    return steps if len(steps) == len(space.shape) else None


class Waves(Operator):
    """The isometry from coefficients onto an evenly weighted space, through a transform's basis.

    Each basis vector may carry a `phase`. In the real Hartley basis a phase turns the pair of frequencies ±k.
    """

    exact_transpose = True
    codomain: CoordinateSpace

    def __init__(self, space: CoordinateSpace, kind: str, axes: Axes, phase: Array | None = None) -> None:
        super().__init__(Euclidean(space.dim), space)
        self.kind, self.axes, self.phase = kind, axes, None if phase is None else phase[..., None]

    @classmethod
    def of(cls, space: CoordinateSpace, symbol: Symbol, phase: Array | None = None) -> "Waves":
        """Return the basis in which the symbol's modulus is diagonal. It is real if the matrix is."""
        kind = "hartley" if symbol.kind == "fourier" and symbol.real else symbol.kind or "cosine"
        return cls(space, kind, symbol.axes, phase)

    def matmat(self, block: Block) -> Block:
        x = transform(self._turned(self._shaped(block), back=False), self.kind, self.axes, inverse=True)
        return self.codomain.factor(x.reshape(block.shape), inverse=True)

    def rmatmat(self, block: Block) -> Block:
        return self.adjmat(self.codomain.riesz(block))

    def adjmat(self, block: Block) -> Block:
        c = transform(self._shaped(self.codomain.factor(block)), self.kind, self.axes)
        return self._turned(c, back=True).reshape(block.shape)

    def squared_matmat(self, block: Array) -> Array | None:
        if self._turns_pairs:
            return None
        sums = squared_synthesis(self._shaped(block), self.kind, self.axes)
        return self.codomain.riesz(sums.reshape(block.shape))

    @property
    def _turns_pairs(self) -> bool:
        return self.kind == "hartley" and self.phase is not None and np.iscomplexobj(self.phase)

    def _shaped(self, block: Array) -> Array:
        return block.reshape(*self.codomain.shape, block.shape[1])

    def _turned(self, c: Array, back: bool) -> Array:
        if self.phase is None:
            return c
        phase = self.phase.conj() if back else self.phase
        if self._turns_pairs:
            return np.asarray(phase.real * c - phase.imag * mirrored(c, self.axes))
        return np.asarray(np.multiply(phase, c, out=allocated(c.shape, np.result_type(phase, c))))


def harmonic_system(space: CoordinateSpace, symbol: Symbol) -> SingularSystem:
    """Return the singular system of the operator with this symbol."""
    values = symbol.values
    if symbol.kind == "fourier" and symbol.real:
        # A real matrix's eigenvalues at ±k are conjugate. Only if they are exactly so is a turn orthogonal.
        values = (values + mirrored(values, symbol.axes).conj()) / 2
    if np.iscomplexobj(values) and symbol.real and np.abs(values.imag).max() <= 4 * EPS * np.abs(values.real).max():
        values = values.real
    sigma, phase = np.abs(values), None
    if np.iscomplexobj(values):
        phase = np.divide(values, sigma, out=np.ones_like(values), where=sigma > 0)
    elif (negative := values < 0).any():
        phase = 1 - 2 * negative.view(np.int8)
    sigma = np.broadcast_to(sigma, space.shape).ravel()
    sigma.flags.writeable = False
    return SingularSystem(
        Waves.of(space, symbol, phase),
        sigma,
        Waves.of(space, symbol),
        _METHODS[symbol.kind if symbol.axes else None],
        rounding_level(space.dim),
    )

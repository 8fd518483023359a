"""Golub–Kahan bidiagonalisation in bounded memory, and the quadrature of a trace that it gives."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, column_norms
from spectral_ip.linalg.probes import random_signs
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.linalg.threads import blas_for

Action: TypeAlias = Callable[[Array], Array]

BASIS_BYTES = 2**29
"""The memory that one process may spend on its bases."""
MOST_STEPS = 3000
LEFT, RIGHT = 0, 1
_DRIFT = 1e-12


@dataclass(frozen=True, eq=False)
class Ritz:
    """The SVD of the (k + 1) × k lower bidiagonal matrix, and e₁'s squared distance from its range."""

    u: Array
    sigma: Array
    v: Array
    outside: float

    @classmethod
    def of(cls, alpha: Any, beta: Any) -> "Ritz":
        """Decompose the matrix whose diagonals are α and β."""
        k = len(alpha)
        with blas_for(k**3):
            u, s, v = dense_svd(lower_bidiagonal([*alpha, 0], beta))
        return cls(u[:, :k], s[:k], v[:k, :k], float(u[0, k] ** 2))


def lower_bidiagonal(alpha: Any, beta: Any) -> Array:
    """Return the square matrix with α on its diagonal and β below it."""
    matrix: Array = np.diag(np.array(alpha, float)) + np.diag(np.array(beta, float), -1)
    return matrix


class Bidiagonalization:
    """A·V_k = U_{k+1}·B_k, started from one vector.

    The bases are kept, and kept orthonormal, for as many steps as fit in `BASIS_BYTES`. Later vectors come from the
    plain recurrence and are computed again when they are needed. Their loss of orthogonality delays the convergence of
    f(A*A)x, and repeats Ritz values, but does not change the limit.
    """

    def __init__(self, forward: Action, backward: Action, start: Array, most_steps: int) -> None:
        self._arguments = forward, backward, start, most_steps
        self.size = _norm(start)
        self._next = backward(start / self.size)[:, 0]
        self.dtype = np.result_type(start, self._next)
        self._u = (start[:, 0] / self.size).astype(self.dtype)
        fitting = BASIS_BYTES // (self.dtype.itemsize * (len(start) + len(self._next)))
        self.capacity = min(fitting if fitting >= 32 else 0, most_steps, len(start), len(self._next))
        self._bases: list[_Basis] | None = [
            _Basis(self.capacity + 1, len(start), self.dtype),
            _Basis(self.capacity, len(self._next), self.dtype),
        ]
        self._bases[LEFT].append(self._u)
        self._complete = self.capacity == min(len(start), len(self._next))
        self._resume: tuple[Array, Array] | None = None
        self.alpha: list[float] = []
        self.beta: list[float] = []
        self._largest, self.exhausted = 0.0, False

    @property
    def steps(self) -> int:
        return len(self.alpha)

    @property
    def orthonormal(self) -> bool:
        """Whether every vector so far was kept."""
        return self.steps <= self.capacity

    @property
    def coupling(self) -> float:
        """The next α. A Ritz triplet's residual is this times the last entry of its left vector."""
        return 0.0 if self.exhausted else _norm(self._next)

    @property
    def nbytes(self) -> int:
        """The memory that the bases hold."""
        return sum(basis.rows.nbytes for basis in self._bases or [])

    def advance(self, count: int, each_step: Callable[[], Any] = int) -> None:
        """Take `count` more steps, or fewer if the Krylov space is exhausted."""
        for _ in range(count):
            if self.exhausted:
                break
            self._step()
            each_step()

    def release(self) -> None:
        """Free the bases of a finished process. They are computed again whenever they are needed."""
        self._bases = None

    def combine(self, side: int, coefficients: Array) -> Array:
        """Return the first left or right basis vectors times the coefficients."""
        length = len(self._next if side else self._u)
        total = np.zeros((length, coefficients.shape[1]), np.result_type(self.dtype, coefficients))
        for start, rows in self._rows(side, len(coefficients)):
            part = coefficients[start : start + len(rows)]
            with blas_for(rows.size * part.shape[1]):
                total += rows.T * part if len(rows) == 1 else rows.T @ part
        return total

    def project(self, side: int, count: int, block: Array) -> Array:
        """Return the inner products of the first `count` basis vectors with each column."""
        return np.vstack([(rows @ block.conj()).conj() for _, rows in self._rows(side, count)])

    def _step(self) -> tuple[Array, Array]:
        forward, backward, _, _ = self._arguments
        keep = self.steps < self.capacity
        if self.steps == self.capacity and self._resume is None:
            self._resume = self._u, self._next
        alpha, v = self._normalised(RIGHT, self._next, keep)
        if alpha:
            beta, self._u = self._normalised(LEFT, forward(v[:, None])[:, 0] - alpha * self._u, keep)
            self._next = backward(self._u[:, None])[:, 0] - beta * v
            self.alpha.append(alpha)
            self.beta.append(beta)
            self.exhausted |= self._complete and self.steps == self.capacity
        return self._u, v

    def _normalised(self, side: int, vector: Array, keep: bool) -> tuple[float, Array]:
        basis = self._bases[side] if keep and self._bases else None
        vector = vector if basis is None else basis.orthogonalised(vector)
        size = _norm(vector)
        if size <= 16 * EPS * self._largest:
            size, self.exhausted = 0.0, True
        self._largest, vector = max(self._largest, size), vector / (size or np.inf)
        if basis is not None:
            basis.append(vector)
        return size, vector

    def _rows(self, side: int, count: int) -> Iterator[tuple[int, Array]]:
        """Yield the first `count` basis vectors in blocks of rows, each with the index of its first."""
        if self._bases is None:
            twin = Bidiagonalization(*self._arguments)
            twin.advance(min(self.steps, self.capacity + 1))
            twin.alpha = self.alpha
            yield from twin._rows(side, count)
            return
        kept = self._bases[side].rows[:count]
        yield 0, kept
        if len(kept) < count:
            assert self._resume is not None
            replay = copy.copy(self)
            replay._u, replay._next = self._resume
            replay.alpha, replay.beta = self.alpha[: self.capacity], self.beta[: self.capacity]
            for index in range(len(kept), count):
                vector = replay._step()[side]
                if abs(replay.alpha[-1] - self.alpha[replay.steps - 1]) > 1e-8 * self._largest:
                    raise ValueError("the operator gave different values for the same argument; it must be repeatable")
                yield index, vector[None]


class _Basis:
    """Orthonormal rows. Two signed sums of them show cheaply when a new vector has drifted into their span."""

    def __init__(self, capacity: int, length: int, dtype: Any) -> None:
        # Pages are not taken from the system until they are written to.
        self._room = np.empty((capacity, length), dtype)
        self.rows, self._signs = self._room[:0], random_signs(0, capacity, 2)
        self._sketch = np.zeros((2, length * (capacity > 1)), dtype)

    def append(self, vector: Array) -> None:
        count = len(self.rows)
        self._room[count] = vector
        self.rows = self._room[: count + 1]
        if self._sketch.size:
            self._sketch += self._signs[count, :, None] * vector

    def orthogonalised(self, vector: Array) -> Array:
        before = _norm(vector)
        if self._sketch.size and np.abs(np.einsum("ij,j", self._sketch, vector.conj())).max() <= _DRIFT * before:
            return vector
        for _ in range(2):
            with blas_for(self.rows.size):
                vector = vector - (self.rows @ vector.conj()).conj() @ self.rows
            if _norm(vector) > before / 2:
                break
        return vector

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_room": self.rows}


@dataclass(frozen=True, eq=False)
class Sketch:
    """A probe as Σ weightsⱼ·uⱼ, with A*uⱼ ≈ σⱼvⱼ and a last σ of 0. Rows of `left` and `right` sketch uⱼ and σⱼvⱼ."""

    sigma: Array
    weights: Array
    left: Array
    right: Array


class TraceQuadrature:
    """Nodes σ and weights with Σ weights·f(σ²) ≈ Tr f(AA*) beyond the span of `known`, for f(0) = 0.

    Each probe gives a Gauss–Radau rule, which needs no reorthogonalisation and so no basis. Of the basis vectors only
    the images under `sketchers` are kept: two linear maps from columns to short rows, for the left and the right.
    """

    def __init__(
        self, forward: Action, backward: Action, probes: Array, known: Array, sketchers: tuple[Action, Action] | None
    ) -> None:
        self._forward, self._backward, self._known = forward, backward, known
        self._sketchers = sketchers or (_nothing, _nothing)
        self._largest = 0.0
        self._u, sizes = self._normalised(self._deflated(probes))
        self._v: Array = np.zeros(1)
        self._largest = 0.0
        # The probes' total mass is random, but the dimension that they stand for is known.
        self._masses = sizes**2 / ((sizes**2).sum() or 1) * max(len(known) - known.shape[1], 0)
        self._alpha: list[Array] = []
        self._beta: list[Array] = []
        self._left = [self._sketchers[LEFT](self._u)]
        self._right: list[Array] = []

    def rule(self, steps: int, each_step: Callable[[], Any] = int) -> tuple[Sketch, ...]:
        """Return the probes after at least this many steps. The quadrature's weights are the squares of theirs."""
        while len(self._alpha) < max(steps, 1) and (self._u.any() or not self._alpha):
            self._v, alpha = self._normalised(self._backward(self._u) - (self._beta[-1] if self._beta else 0) * self._v)
            self._u, beta = self._normalised(self._deflated(self._forward(self._v) - alpha * self._u))
            self._alpha.append(alpha)
            self._beta.append(beta)
            self._left.append(self._sketchers[LEFT](self._u))
            self._right.append(self._sketchers[RIGHT](self._v))
            each_step()
        histories = (np.swapaxes(rows, 0, 1) for rows in (self._alpha, self._beta, self._left, self._right))
        return tuple(map(_sketch, self._masses, *histories))

    def _deflated(self, block: Array) -> Array:
        with blas_for(self._known.size):
            return block - self._known @ (self._known.conj().T @ block) if self._known.size else block

    def _normalised(self, block: Array) -> tuple[Array, Array]:
        sizes = column_norms(block)
        sizes = np.where(sizes > 1e3 * EPS * self._largest, sizes, 0)
        self._largest = max(self._largest, sizes.max())
        return block / np.where(sizes > 0, sizes, np.inf), sizes


def _nothing(block: Array) -> Array:
    return np.empty((block.shape[1], 0))


def _sketch(mass: float, alpha: Array, beta: Array, left: Array, right: Array) -> Sketch:
    k = int(np.count_nonzero(alpha))
    with blas_for(k**3):
        u, sigma, v = dense_svd(lower_bidiagonal([*alpha[:k], 0], beta[:k]))
        return Sketch(np.append(sigma[:k], 0), np.sqrt(mass) * u[0], u.T @ left[: k + 1], (v[:k] * sigma).T @ right[:k])


def _norm(vector: Array) -> float:
    return float(column_norms(vector.reshape(-1, 1))[0])

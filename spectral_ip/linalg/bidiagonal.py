"""Golub–Kahan bidiagonalisation, and the quadrature of a trace that it gives."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, column_norms
from spectral_ip.linalg.svd import dense_svd

Action: TypeAlias = Callable[[Array], Array]


def lower_bidiagonal_svd(alpha: Array, beta: Array) -> tuple[Array, Array, Array, float]:
    """Return the SVD of the (k + 1) × k matrix of diagonals α and β, and e₁'s squared distance from its range."""
    k = len(alpha)
    matrix = np.zeros((k + 1, k + 1))
    matrix[np.arange(k), np.arange(k)], matrix[np.arange(1, k + 1), np.arange(k)] = alpha, beta
    u, s, v = dense_svd(matrix)
    return u[:, :k], s[:k], v[:k, :k], float(u[0, k] ** 2)


class Bidiagonalization:
    """A·V_k = U_{k+1}·B_k, started from one vector, with both bases kept orthonormal. Bases are stored by rows."""

    def __init__(self, forward: Action, backward: Action, start: Array) -> None:
        self._forward, self._backward = forward, backward
        self.size = float(column_norms(start)[0])
        self._next = backward(start / self.size)[:, 0]
        self.left = (start.T / self.size).astype(np.result_type(start, self._next))
        self.right = np.empty((0, len(self._next)), self.left.dtype)
        self.alpha: list[float] = []
        self.beta: list[float] = []
        self.exhausted = False

    @property
    def steps(self) -> int:
        return len(self.alpha)

    def advance(self, count: int) -> None:
        """Take `count` more steps, or fewer if the Krylov space is exhausted."""
        end = self.steps + count
        if end > len(self.right):
            self.left, self.right = (_grown(basis, 2 * end + 1) for basis in (self.left, self.right))
        while self.steps < end and not self.exhausted:
            k = self.steps
            alpha = self._append(self.right, k, self._next)
            if alpha == 0:
                break
            self.alpha.append(alpha)
            beta = self._append(self.left, k + 1, self._forward(self.right[k][:, None])[:, 0] - alpha * self.left[k])
            self.beta.append(beta)
            self._next = self._backward(self.left[k + 1][:, None])[:, 0] - beta * self.right[k]

    @property
    def coupling(self) -> float:
        """The next α. A Ritz triplet's residual is this times the last entry of its left vector."""
        return 0.0 if self.exhausted else float(column_norms(self._next[:, None])[0])

    def _append(self, basis: Array, row: int, vector: Array) -> float:
        before = column_norms(vector[:, None])[0]
        for _ in range(2):
            vector = vector - (basis[:row] @ vector.conj()).conj() @ basis[:row]
            size = float(column_norms(vector[:, None])[0])
            if size > before / 2:
                break
        if size <= 16 * EPS * max(self.alpha + self.beta, default=0):
            self.exhausted, basis[row] = True, 0
            return 0.0
        basis[row] = vector / size
        return size


def trace_quadrature(
    forward: Action, backward: Action, probes: Array, deflate: Action, steps: int
) -> tuple[Array, Array]:
    """Return nodes σ and weights with Σ weights·f(σ²) ≈ Tr f(AA*) on the range of `deflate`, if f(0) = 0.

    Each probe gives a Gauss–Radau rule, which needs no reorthogonalisation.
    """

    def normalised(block: Array, floor: float) -> tuple[Array, Array]:
        sizes = column_norms(block)
        sizes = np.where(sizes > floor, sizes, 0)
        return block / np.where(sizes > 0, sizes, np.inf), sizes

    u, start = normalised(deflate(probes), 0)
    alpha, beta = np.zeros((2, steps, probes.shape[1]))
    v: Array = np.zeros(1)
    for k in range(steps):
        v, alpha[k] = normalised(backward(u) - beta[k - 1] * v, 1e3 * EPS * alpha.max())
        u, beta[k] = normalised(deflate(forward(v) - alpha[k] * u), 1e3 * EPS * alpha.max())
    nodes, weights = [], []
    for j in range(probes.shape[1]):
        count = np.count_nonzero(alpha[:, j])
        left, sigma, _, _ = lower_bidiagonal_svd(alpha[:count, j], beta[:count, j])
        nodes.append(sigma)
        weights.append((start[j] * left[0]) ** 2 / probes.shape[1])
    return np.concatenate(nodes), np.concatenate(weights)


def _grown(basis: Array, rows: int) -> Array:
    grown = np.empty((rows, basis.shape[1]), basis.dtype)
    grown[: len(basis)] = basis
    return grown

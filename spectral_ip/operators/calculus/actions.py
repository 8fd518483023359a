"""The spectral calculus of an operator too large to decompose, from its action alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import eigvalsh_tridiagonal

from spectral_ip.linalg.arrays import EPS, Array, as_positive, column_norms, rounding_level
from spectral_ip.linalg.bidiagonal import LEFT, MOST_STEPS, RIGHT, Bidiagonalization, Ritz, lower_bidiagonal
from spectral_ip.linalg.errors import ConvergenceError
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.operators.base import Operator
from spectral_ip.operators.decompose import whitened
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.spaces import Block, CoordinateSpace, coordinates

_TOLERANCE = 1e-9
_NORM_STEPS = 1000
_EXACT_ENTRIES = 2e9


def largest_singular_value(A: Operator) -> float:
    """Return σ₁ by Golub–Kahan. Unlike its vector, the value converges quickly even at the edge of a dense cluster."""
    B = whitened(A)
    start = np.random.default_rng(0).standard_normal((B.shape[0], 1))
    process, value = Bidiagonalization(B.matmat, B.rmatmat, start, 0), 0.0
    with progress_bar("norm") as bar:
        while process.steps < _NORM_STEPS:
            process.advance(max(8, process.steps // 8), bar.update)
            if not process.steps:
                break
            scale, earlier = max(process.alpha), value
            a, b = np.array(process.alpha) / scale, np.array(process.beta) / scale
            value = scale * float(np.sqrt(eigvalsh_tridiagonal(a * a + b * b, a[1:] * b[:-1])[-1]))
            if value - earlier <= 1e-11 * value:
                break
    return value


def frobenius_norm(A: Operator) -> float:
    """Return √Σσᵢ² from the entries, a few columns at a time; beyond 2·10⁹ entries, from random probes."""
    X, Y = coordinates(A.domain, "hs_norm"), coordinates(A.codomain, "hs_norm")
    if isinstance(A, MatrixOperator) and sparse.issparse(A.matrix) and X.weights is not None and Y.weights is not None:
        M = A.matrix.tocoo()
        M.sum_duplicates()
        entries = M.data * np.sqrt(Y.weights.ravel()[M.row] / X.weights.ravel()[M.col])
        return float(column_norms(entries[:, None])[0])
    B = whitened(A if X.dim <= Y.dim else A.H)
    m, n = B.shape
    exact, rng = m * n <= _EXACT_ENTRIES, np.random.default_rng(0)
    count, width, norms = n if exact else max(int(_EXACT_ENTRIES / 16) // m, 64), max(2**20 // m, 1), []
    with progress_bar("Hilbert–Schmidt norm", count) as bar:
        for start in range(0, count, width):
            k = min(width, count - start)
            block = np.eye(n, k, -start) if exact else rng.choice([-1.0, 1.0], (n, k)) / np.sqrt(count)
            norms.append(column_norms(B.matmat(block)))
            bar.update(k)
    return float(column_norms(np.concatenate(norms)[:, None])[0])


class _ByProjection(Operator):
    """A function of A, applied to each element in the Krylov space that the element starts."""

    exact_transpose = True
    domain: CoordinateSpace
    codomain: CoordinateSpace
    _side: int

    def __init__(self, A: Operator, cutoff: float | None) -> None:
        super().__init__(A.codomain, A.domain if self._side == RIGHT else A.codomain)
        self.parts = (A,)
        self.cutoff = rounding_level(max(A.shape)) if cutoff is None else as_positive(cutoff, "cutoff", zero=True)

    def matmat(self, block: Block) -> Block:
        columns = [self._applied(self.domain.factor(block[:, [j]])) for j in range(block.shape[1])]
        return np.hstack(columns) if columns else self.codomain.zeros(0)

    def rmatmat(self, block: Block) -> Block:
        return self.domain.lower(self.H.matmat(self.codomain.riesz(block)))

    def _coefficients(self, process: Bidiagonalization) -> Array:
        raise NotImplementedError

    def _kept(self, sigma: Array) -> Array:
        # A cut-off at rounding level needs only the size of the norm.
        norm = sigma.max(initial=0) if self.cutoff <= 4096 * EPS else self.parts[0].norm()
        kept: Array = sigma > self.cutoff * norm
        return kept

    def _applied(self, start: Array) -> Array:
        if not start.any():
            return self.codomain.zeros(1)
        B = whitened(self.parts[0])
        process, now, settled = Bidiagonalization(B.matmat, B.rmatmat, start, MOST_STEPS), np.zeros(0), False
        with progress_bar("Golub–Kahan") as bar:
            while not settled and process.steps < MOST_STEPS:
                process.advance(max(16, process.steps // 4), bar.update)
                before, now = now, self._coefficients(process)
                change, size = column_norms(np.column_stack([now - np.pad(before, (0, len(now) - len(before))), now]))
                settled = process.exhausted or (len(before) > 0 and change <= _TOLERANCE * size)
        result = self.codomain.factor(process.combine(self._side, process.size * now[:, None]), inverse=True)
        if not settled:
            raise ConvergenceError(
                f"the function of {self.parts[0]} did not settle in {process.steps} steps: it varies too fast on the "
                "spectrum. Take a smoother one, or regularise with solve",
                self.codomain.element(result, True),
            )
        return result

    def _storage(self) -> int:
        return 0


class OddFunction(_ByProjection):
    """y ↦ Σ σᵢᵖ·⟨uᵢ, y⟩·vᵢ over the nonzero σᵢ: the pseudoinverse for p = −1, the polar factor's adjoint for p = 0."""

    _side = RIGHT

    def __init__(self, A: Operator, power: int, cutoff: float | None) -> None:
        super().__init__(A, cutoff)
        self.power = power

    @property
    def H(self) -> Operator:
        return OddFunction(self.parts[0].H, self.power, self.cutoff)

    def _coefficients(self, process: Bidiagonalization) -> Array:
        ritz = Ritz.of(process.alpha, process.beta)
        kept = self._kept(ritz.sigma)
        coefficients: Array = ritz.v[:, kept] @ (ritz.sigma[kept] ** self.power * ritz.u[0, kept])
        return coefficients


class EvenFunction(_ByProjection):
    """f(AA*), or its adjoint."""

    _side = LEFT

    def __init__(self, A: Operator, f: Callable[[Array], Any], cutoff: float | None, conjugate: bool = False) -> None:
        super().__init__(A, cutoff)
        self.f, self.conjugate = f, conjugate

    @property
    def H(self) -> Operator:
        return EvenFunction(self.parts[0], self.f, self.cutoff, not self.conjugate)

    def _coefficients(self, process: Bidiagonalization) -> Array:
        # With the next α the matrix is square, so the quadrature has no node at 0 unless the spectrum has.
        count = 1 + np.count_nonzero(process.beta)
        alpha, beta = [*process.alpha, process.coupling][:count], process.beta[: count - 1]
        u, sigma, _ = dense_svd(lower_bidiagonal(alpha, beta))
        s = np.where(self._kept(sigma), sigma, 0) ** 2
        values = tabulate(self.f, "f on the spectrum of A*A" + " (which includes 0)" * (not s.all()), s.shape, s)
        coefficients: Array = u @ ((values.conj() if self.conjugate else values) * u[0])
        return coefficients

"""The spectral calculus of an operator too large to decompose, from its action alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, as_positive, column_norms, rounding_level
from spectral_ip.linalg.bidiagonal import LEFT, MOST_STEPS, RIGHT, Bidiagonalization, Ritz, lower_bidiagonal
from spectral_ip.linalg.errors import ConvergenceError
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.operators.algebra import compose
from spectral_ip.operators.base import Operator
from spectral_ip.operators.decompose import is_matrix_free, whitened
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.spaces import Block, CoordinateSpace

_TOLERANCE = 1e-9


def calculus(A: Operator) -> "SingularSystem | ByAction":
    """Return what functions of A are taken from: its singular system, unless that is out of reach."""
    return ByAction(A) if is_matrix_free(A) else A.svd()


@dataclass(frozen=True)
class ByAction:
    """The functions that a `SingularSystem` offers, each applied by Golub–Kahan."""

    A: Operator

    def pinv(self, cutoff: float | None) -> Operator:
        return OddFunction(self.A, -1, cutoff)

    def partial_isometry(self, cutoff: float | None) -> Operator:
        return OddFunction(self.A.H, 0, cutoff)

    def range_projection(self, cutoff: float | None) -> Operator:
        return compose(self.A, self.pinv(cutoff))

    def function(self, f: Callable[[Array], Any], cutoff: float | None) -> Operator:
        return EvenFunction(self.A.H, f, cutoff)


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

"""What a few random probes tell of an operator: whether its transpose is right, and its size."""

from typing import Any

import numpy as np

from spectral_ip.operators.base import Operator
from spectral_ip.operators.functional import asoperator
from spectral_ip.operators.matrix import spaces_for
from spectral_ip.spaces import Block


def check_adjoint(A: Any, rtol: float = 1e-6, seed: int = 0) -> float:
    """Raise `ValueError` unless ⟨v, Au⟩ = ⟨A*v, u⟩ on random elements; return the largest relative gap.

    Half the pairs have v = Au, so that a wrong scale shows however large the operator is.
    """
    operator = asoperator(A)
    X, Y, rng = operator.domain, operator.codomain, np.random.default_rng(seed)
    u = X.random_like(operator.adjmat(Y.zeros(2)), rng)
    image = operator.matmat(given := u * 1)
    if isinstance(u, np.ndarray) and not np.array_equal(given, u):
        raise ValueError(f"{operator} changes its argument in place; matmat and rmatmat must return new arrays")
    sizes = Y.norms(image)
    v = Y.join([Y.random_like(image, rng), image * (1 / np.where(sizes > 0, sizes, 1))])
    back = operator.adjmat(v)
    if not (np.isfinite(sizes).all() and np.isfinite(X.norms(back)).all()):
        raise ValueError(f"{operator} returned values that are not finite")
    scale = np.outer(Y.norms(v), sizes) + np.outer(X.norms(back), X.norms(u))
    gap = float(np.max(np.abs(Y.gram(v, image) - X.gram(back, u)) / np.where(scale > 0, scale, 1)))
    if gap > rtol:
        raise ValueError(
            f"the adjoint of {operator} is wrong: ⟨v, Au⟩ and ⟨A*v, u⟩ differ by {gap:.1e} of their scale. "
            "The transpose must be the plain conjugate transpose of the action, with no weights"
        )
    return gap


def require_true_adjoint(A: Operator) -> None:
    """Check each part of the operator whose transpose a user wrote."""
    if not A.exact_transpose:
        check_adjoint(_Plain(A) if any(getattr(X, "weights", 1) is None for X in (A.domain, A.codomain)) else A)
    else:
        for part in A.parts:
            require_true_adjoint(part)


class _Plain(Operator):
    """The same matrix between plain spaces, where an ill-conditioned Gram matrix cannot blur the check."""

    def __init__(self, A: Operator) -> None:
        super().__init__(*spaces_for(A.shape, None, None))
        self.parts = (A,)

    def matmat(self, block: Block) -> Block:
        return self.parts[0].matmat(block)

    def rmatmat(self, block: Block) -> Block:
        return self.parts[0].rmatmat(block)

    def __repr__(self) -> str:
        return repr(self.parts[0])


def rough_norm(A: Operator) -> float:
    """Return ‖A‖ to within a small factor, from below, by a few steps of the power method."""
    X, Y = A.domain, A.codomain
    y, size = Y.random_like(A.matmat(X.zeros(1)), np.random.default_rng(0)), 0.0
    for _ in range(3):
        x = A.adjmat(y * (1 / (Y.norms(y)[0] or 1)))
        y = A.matmat(x * (1 / (X.norms(x)[0] or 1)))
        size = float(Y.norms(y)[0])
    return size

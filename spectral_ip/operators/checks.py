"""What a few random probes tell of an operator: whether its transpose and its structure are right, and its size."""

from dataclasses import replace
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import as_array, rounding_level
from spectral_ip.operators.base import Operator
from spectral_ip.operators.functional import asoperator
from spectral_ip.operators.matrix import spaces_for
from spectral_ip.operators.singular import EXACT, Factored, SingularSystem
from spectral_ip.spaces import Block, Euclidean

_RTOL = 1e-6


def check_adjoint(A: Any, rtol: float = _RTOL, seed: int = 0) -> float:
    """Check that ⟨v, Au⟩ = ⟨A*v, u⟩ on random elements.

    Half the pairs have v = Au, so that a wrong scale shows however large the operator is.

    Parameters
    ----------
    A : Operator, or what `asoperator` takes
    rtol : float
        The relative gap allowed.
    seed : int

    Returns
    -------
    float
        The largest relative gap.

    Raises
    ------
    ValueError
        If the gap is larger, or A does not take 0 to 0, or is linear over the reals only.
    """
    return _checked_gap(asoperator(A), rtol, seed, over_reals=False)


def _checked_gap(operator: Operator, rtol: float, seed: int, over_reals: bool) -> float:
    X, Y, rng = operator.domain, operator.codomain, np.random.default_rng(seed)
    if np.any(Y.norms(operator.matmat(X.zeros(1))) > 0):
        raise ValueError(
            f"{operator} is not linear: it does not take 0 to 0. Subtract the offset from the data instead"
        )
    u = X.random_like(X.join([operator.adjmat(Y.zeros(1))] * 2), rng)
    image = operator.matmat(u)
    sizes = Y.norms(image)
    v = Y.join([Y.random_like(image, rng), image * (1 / np.where(sizes > 0, sizes, 1))])
    back = operator.adjmat(v)
    if not (np.isfinite(sizes).all() and np.isfinite(X.norms(back)).all()):
        raise ValueError(f"{operator} returned values that are not finite")
    scale = np.outer(Y.norms(v), sizes) + np.outer(X.norms(back), X.norms(u))
    gaps = (Y.gram(v, image) - X.gram(back, u)) / np.where(scale > 0, scale, 1)
    gap = float(np.abs(gaps.real if over_reals else gaps).max())
    if gap > rtol >= np.abs(gaps.real).max():
        raise ValueError(
            f"{operator} is linear over the reals only, so it has no complex adjoint; "
            "pass real=True to solve for a real unknown"
        )
    if gap > rtol:
        raise ValueError(
            f"the adjoint of {operator} is wrong: ⟨v, Au⟩ and ⟨A*v, u⟩ differ by {gap:.1e} of their scale. "
            "The transpose must be the plain conjugate transpose of the action, with no weights, and both must act "
            "on each column alone"
        )
    return gap


def require_true_adjoint(A: Operator, over_reals: bool = False) -> None:
    """Check each part of the operator whose transpose a user wrote; `over_reals`, in the inner product Re⟨·, ·⟩."""
    if not A.exact_transpose:
        skewed = any(getattr(X, "weights", 1) is None for X in (A.domain, A.codomain))
        _checked_gap(_Plain(A) if skewed else A, _RTOL, 0, over_reals)
    else:
        for part in A.parts:
            require_true_adjoint(part, over_reals or A.real_parts_only)


def checked_structure(A: Operator, system: Any) -> SingularSystem:
    """Return the system that a user's `structure` gave, once random probes show it to be that of A."""
    where = f"the structure of {A}"
    if not isinstance(system, SingularSystem):
        raise TypeError(f"{where} must be a SingularSystem or None, not {type(system).__name__}")
    sigma, rng = as_array(system.sigma, f"sigma in {where}", real=True), np.random.default_rng(0)
    if sigma.ndim != 1 or (sigma < 0).any():
        raise ValueError(
            f"sigma in {where} must be a vector without negative entries; see SingularSystem.from_diagonal"
        )
    plain, c = Euclidean(len(sigma)), rng.standard_normal((len(sigma), 2))
    for name, side, space in (("left", system.left, A.codomain), ("right", system.right, A.domain)):
        if not isinstance(side, Operator) or side.domain != plain or side.codomain != space:
            found = side if isinstance(side, Operator) else type(side).__name__
            raise ValueError(f"{name} in {where} must be an operator from {plain} to {space}, not {found}")
        require_true_adjoint(side)
        image = side.matmat(c)
        stretch = space.norms(image)[0] / (plain.norms(c)[0] or 1)
        if (plain.norms(side.adjmat(image) - c) > _RTOL * plain.norms(c)).any():
            raise ValueError(
                f"the {name} vectors in {where} are not orthonormal in {space}: they scale a random vector by "
                f"{stretch:.6g}. The space's weights count, so divide plain orthonormal vectors by √weights"
            )
    u = A.domain.random_like(A.adjmat(A.codomain.zeros(2)), rng)
    image = A.matmat(u)
    size, gap = (A.codomain.norms(y).max() for y in (image, image - Factored(system).matmat(u)))
    if not gap <= _RTOL * size:
        raise ValueError(
            f"{where} is wrong: on a random element x, U·diag(s)·V*x misses Ax by {gap / (size or 1):.1e} of its norm. "
            "It must hold every singular value above rounding level"
        )
    # Nothing says that the smallest values have full relative accuracy.
    return replace(system, cutoff=rounding_level(len(sigma)) if system.cutoff == EXACT else max(system.cutoff, EXACT))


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

"""A penalty ‖Lx‖ as a change of variables."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import rounding_level
from spectral_ip.operators import Multiplication, Operator
from spectral_ip.operators.algebra import Product
from spectral_ip.spaces import Block, CoordinateSpace


@dataclass(frozen=True, eq=False)
class Penalty:
    """x = inverse·z + null·c, with ‖Lx‖ = ‖z‖.

    Attributes
    ----------
    inverse : Operator
    null : block
        An orthonormal basis of the null space of L.
    accuracy : float
        The error of that basis.
    """

    inverse: Operator
    null: Block
    accuracy: float


def invert_penalty(L: Operator) -> Penalty:
    """Return the change of variables of a penalty operator."""
    X, system = L.domain, L.svd()
    positive = system.nonzero()
    accuracy = min(1e-9, 16 * rounding_level(len(system.sigma)) * system.cond(system.cutoff))
    if not isinstance(X, CoordinateSpace) and not system.outside:
        raise ValueError(
            "the penalty and the operator share a null space: on an RKHS a finite-rank penalty leaves infinitely many "
            "directions free. Include the norm, as in (L.H @ L + c * Identity(H)).function(lambda s: s**0.25)"
        )
    if not isinstance(X, CoordinateSpace) or len(system.sigma) == X.dim:
        dropped = system.select(np.flatnonzero(~system.kept()))
        null = dropped.right.matmat(np.eye(len(dropped.sigma)))
    else:
        spanned = X.factor(positive.right.to_matrix())
        null = X.factor(np.linalg.qr(spanned, mode="complete")[0][:, positive.rank :], inverse=True)
    inverse = system.pinv() if system.outside else Product(positive.right, Multiplication(1 / positive.sigma))
    return Penalty(inverse, null, accuracy)

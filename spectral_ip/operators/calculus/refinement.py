"""How much of an operator's spectrum belongs to it, and not to its grids."""

import numpy as np

from spectral_ip.linalg.arrays import as_positive
from spectral_ip.operators.base import Operator
from spectral_ip.spaces import FunctionSpace, Space


def resolved_rank(A: Operator, rtol: float) -> int:
    """Return how many leading singular values change by less than `rtol` of themselves when every grid is refined."""
    rtol, gridded = as_positive(rtol, "rtol"), _gridded_spaces(A)
    # One growth for all keeps a box the product of its sides.
    growth = 2 if all(X.grid.dimension == 1 for X in gridded) else 1.5
    refined: list[tuple[Space, Space]] = []

    def finer(space: Space) -> Space:
        if not _has_grid(space):
            return space
        if all(space != coarse for coarse, _ in refined):
            refined.append((space, space.refined(growth)))  # type: ignore[attr-defined]
        return next(fine for coarse, fine in refined if coarse == space)

    B = A._refined(finer)
    if not refined:
        raise TypeError(f"resolved_rank compares with a finer grid, and {A} has no grid on an interval or a box")
    coarse, fine = (each.svd().nonzero().s for each in (A, B))
    count = min(len(coarse), len(fine))
    return int(np.argmin(np.append(np.abs(coarse[:count] - fine[:count]) <= rtol * fine[:count], False)))


def _has_grid(space: Space) -> bool:
    return isinstance(space, FunctionSpace) and bool(space.grid.sides)


def _gridded_spaces(A: Operator) -> list[FunctionSpace]:
    own = [X for X in (A.domain, A.codomain) if isinstance(X, FunctionSpace) and _has_grid(X)]
    return own + [X for part in A.parts for X in _gridded_spaces(part)]

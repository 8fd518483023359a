"""The variance of each entry of Bξ, for white noise ξ."""

from collections.abc import Iterable

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.linalg.probes import random_signs
from spectral_ip.linalg.progress import with_progress
from spectral_ip.operators import Operator
from spectral_ip.operators.elementary import Placement
from spectral_ip.spaces import CoordinateSpace, coordinates

_BLOCK_ENTRIES = 2**22


def entry_deviations(B: Operator, draws: int, exact_up_to: int, seed: int) -> Array:
    """Return the standard deviation of each entry of Bξ: the norm of each row of B.

    It is exact, by rows or by columns, if there are at most `exact_up_to` of either. Otherwise it comes from `draws`
    random signs, with a relative error of about 1/√(2·draws).
    """
    Z, rows = B.domain, coordinates(B.codomain, "a pointwise deviation").dim
    columns = Z.dim if isinstance(Z, CoordinateSpace) else np.inf
    if not isinstance(Z, CoordinateSpace) or rows <= min(columns, exact_up_to):
        width = 256 if columns == np.inf else max(rows, int(columns))
        units = (Placement(part, rows).to_matrix() for part in _blocks(rows, width))
        return np.concatenate([Z.norms(Z.riesz(B.rmatmat(block))) for block in units])
    rng, exact, total = np.random.default_rng(seed), Z.dim <= exact_up_to, np.zeros(rows)
    for part in _blocks(Z.dim if exact else draws, max(rows, Z.dim)):
        white = Placement(part, Z.dim).to_matrix() if exact else random_signs(rng, len(part), Z.dim).T / np.sqrt(draws)
        total = np.hypot(total, column_norms(B.matmat(Z.factor(white, inverse=True)).T))
    return total


def _blocks(count: int, length: int) -> Iterable[Array]:
    parts = np.array_split(np.arange(count), min(count, max(count * length // _BLOCK_ENTRIES, count // 1024) + 1))
    return with_progress(parts, "error bars")

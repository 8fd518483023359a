"""Conjugate gradients for a block of right-hand sides, which share each product with the matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms


class Converged(NamedTuple):
    """The last iterates, whether all reached the tolerance, and the number of steps taken."""

    x: Array
    converged: bool
    steps: int


def conjugate_gradients(
    matrix: Callable[[Array], Array],
    right: Array,
    tolerance: float,
    most_steps: int,
    start: Array | None = None,
    preconditioner: Callable[[Array], Array] | None = None,
    tick: Callable[[], Any] = int,
) -> Converged:
    """Solve Hx = b for each column b, until ‖b − Hx‖ ≤ tolerance·‖b‖. H is Hermitian and positive.

    `matrix` applies H to a block, and `preconditioner` an approximation of H⁻¹. They are given only the columns that
    have not yet converged.
    """
    sizes = column_norms(right)
    units = np.where(sizes > 0, sizes, 1)
    x = np.zeros_like(right) if start is None else start / units * (sizes > 0)
    residual = right / units if start is None else right / units - matrix(x)
    open_: Array = np.arange(len(sizes))
    last: Array = np.ones(len(sizes))
    found: Array = x * 1.0
    direction: Array = 0 * residual
    for steps in range(most_steps + 1):
        going = ~(_inner(residual, residual) <= tolerance**2)
        if not going.all() or steps == most_steps:
            found = found.astype(np.result_type(found, x), copy=False)
            found[:, open_] = x
            open_, x, residual, direction, last = (a[..., going] for a in (open_, x, residual, direction, last))
        if len(open_) == 0 or steps == most_steps:
            break
        gradient = residual if preconditioner is None else preconditioner(residual)
        size = _inner(residual, gradient)
        direction, last = gradient + direction * (size / last), size
        image = matrix(direction)
        length = size / _inner(direction, image)
        x, residual = x + direction * length, residual - image * length
        tick()
    return Converged(found * units, len(open_) == 0, steps)


def _inner(a: Array, b: Array) -> Array:
    products: Array = np.vecdot(a.T, b.T).real
    return products

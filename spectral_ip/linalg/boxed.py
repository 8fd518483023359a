"""Least squares subject to lower ≤ x ≤ upper."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from spectral_ip.linalg.arrays import EPS, Array, column_norms
from spectral_ip.linalg.errors import ConvergenceError

_UNSETTLED = "the active-set method ran out of steps before it found the minimiser; try a larger λ"


def boxed_least_squares(matrix: Array, target: Array, lower: Array, upper: Array) -> Array:
    """Return the minimiser of ‖Mx − b‖ in the box, exactly, by SciPy's active-set methods."""
    from scipy.optimize import lsq_linear, nnls

    x = np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, 0))
    movable = lower < upper
    one_sided = (np.isfinite(lower) != np.isfinite(upper))[movable].all()
    x = x if one_sided else np.zeros(len(x)).clip(lower, upper)
    target = target - matrix @ x
    size = float(column_norms(target[:, None])[0])
    if size == 0 or not movable.any():
        return x
    # The solvers' tolerances are absolute, so they are given unit columns and a unit target.
    norms = column_norms(matrix[:, movable])
    norms = np.where(norms > 0, norms, 1) * np.where(one_sided & np.isinf(lower), -1, 1)[movable]
    columns, unit = matrix[:, movable] / norms, size / norms
    if one_sided:
        try:
            x[movable] += unit * nnls(columns, target / size, maxiter=50 * len(x))[0]
        except RuntimeError as error:
            raise ConvergenceError(_UNSETTLED) from error
        return x
    box = (lower - x)[movable] / unit, (upper - x)[movable] / unit
    result = lsq_linear(columns, target / size, box, "bvls", tol=EPS**2, max_iter=20 * len(x))
    if not result.success:
        raise ConvergenceError(_UNSETTLED)
    inside = x[movable] + unit * result.x
    x[movable] = np.where(
        result.active_mask < 0, lower[movable], np.where(result.active_mask > 0, upper[movable], inside)
    )
    clipped: Array = x.clip(lower, upper)
    return clipped


def solve_on_face(
    hessian: Callable[[Array], Array], free: Array, right: Array, rtol: float, most: int
) -> tuple[Array, int]:
    """Return d, zero where not `free`, with (Hd − right) small where free; and the number of products taken."""
    count = 0

    def action(v: Array) -> Array:
        nonlocal count
        count += 1
        product: Array = hessian(v.ravel()) * free
        return product

    return cg(LinearOperator((len(free),) * 2, action, dtype=float), right * free, rtol=rtol, maxiter=most)[0], count


def projected_newton(
    hessian: Callable[[Array], Array],
    linear: Array,
    box: tuple[Array, Array],
    start: Array,
    settled: Callable[[Array, float], bool],
    most_products: int,
) -> tuple[Array, bool]:
    """Minimise ½xᵀHx − linearᵀx in the box, for ‖H‖ ≈ 1; return x, and whether `settled(x, ‖free gradient‖)` came true.

    Each round takes a few conjugate-gradient steps on the variables that are not pressed against a bound, then
    searches along the projection of that direction. Bounds are released only once the face has been explored,
    which stops the iteration from zigzagging between faces.
    """
    lower, upper = box
    x = start.clip(lower, upper)
    gradient, products, explored = hessian(x) - linear, 0, True
    while products < most_products:
        inside = (x > lower) & (x < upper)
        released = inside | ((x < upper) & (gradient < 0)) | ((x > lower) & (gradient > 0))
        size = float(np.linalg.norm(gradient[released]))
        if size <= 64 * EPS * np.linalg.norm(linear) or settled(x, size):
            return x, True
        free = released if explored or np.linalg.norm(gradient[inside]) < 0.1 * size else inside
        direction, count = solve_on_face(hessian, free, -gradient, 0.2, 2000)
        for halvings in range(60):
            trial = (x + direction / 2**halvings).clip(lower, upper)
            change = hessian(trial - x)
            if (trial - x) @ (0.9 * gradient + change / 2) < 0:
                break
        products += count + halvings + 1
        explored = not (inside & ((trial == lower) | (trial == upper))).any()
        x, gradient = trial, gradient + change
    return x, False

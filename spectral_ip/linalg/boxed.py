"""Least squares subject to lower ≤ x ≤ upper."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import EPS, Array, column_norms, rounding_level
from spectral_ip.linalg.conjugate import conjugate_gradients
from spectral_ip.linalg.errors import ConvergenceError

_OPTIMALITY = 1e-8
_UNSETTLED = "the active-set method ran out of steps before it found the minimiser; try a larger λ"


def boxed_least_squares(matrix: Array, target: Array, lower: Array, upper: Array) -> Array:
    """Return the minimiser of ‖Mx − b‖ in the box, exactly, by an active-set method."""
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
    ends = (lower - x)[movable] / unit, (upper - x)[movable] / unit
    box, target = (np.minimum(*ends), np.maximum(*ends)), target / size
    u = _optimal(columns, target, box, _by_scipy(columns, target, None if one_sided else box))
    x[movable] = np.select([u == end for end in ends], [lower[movable], upper[movable]], x[movable] + unit * u)
    clipped: Array = x.clip(lower, upper)
    return clipped


def _by_scipy(columns: Array, target: Array, box: tuple[Array, Array] | None) -> Array:
    """Return what BVLS finds in the box, or NNLS without one."""
    from scipy.optimize import lsq_linear, nnls

    if box is None:
        try:
            return np.asarray(nnls(columns, target, maxiter=50 * columns.shape[1])[0])
        except RuntimeError as error:
            raise ConvergenceError(_UNSETTLED) from error
    result = lsq_linear(columns, target, box, "bvls", tol=EPS**2, max_iter=20 * columns.shape[1])
    if not result.success:
        raise ConvergenceError(_UNSETTLED)
    return np.select([result.active_mask < 0, result.active_mask > 0], box, result.x)


def _optimal(columns: Array, target: Array, box: tuple[Array, Array], start: Array) -> Array:
    """Return `start` if it meets the optimality conditions, or else go on from it until they hold.

    The columns and the target have norm 1. Where the columns are nearly dependent, the gradient sinks below rounding
    level long before the minimum, and SciPy stops. So each condition is judged by the part of the residual that
    moving would remove: along the free columns, and along each other column once those are projected out of it.
    """
    (lower, upper), x, rounding = box, start.clip(*box), rounding_level(columns.shape[1])
    free, tried, least = (x > lower) & (x < upper), np.zeros(len(x), bool), np.inf
    for _ in range(50 * len(x)):
        residual = target - columns @ x
        size = float(np.linalg.norm(residual))
        negligible = _OPTIMALITY * size + 8 * EPS * (1 + np.abs(x).sum())
        if size < least - negligible:
            tried[:], least = False, size
        q, r, order = scipy.linalg.qr(columns[:, free], mode="economic", pivoting=True)
        rank = np.count_nonzero(np.abs(r.diagonal()) > rounding)
        q, moving = q[:, :rank], np.flatnonzero(free)[order[:rank]]
        if np.linalg.norm(along := q.T @ residual) > negligible:
            step = scipy.linalg.solve_triangular(r[:rank, :rank], along)
            ahead = np.where(step > 0, upper[moving], lower[moving])
            room = np.divide(ahead - x[moving], step, out=np.full(rank, np.inf), where=step != 0)
            length = min(room.min(), 1.0)
            x[moving] = np.where(room <= length, ahead, x[moving] + length * step).clip(lower[moving], upper[moving])
            free[moving[room <= length]] = False
            continue
        held = np.flatnonzero(~free & ~tried)
        rest = columns[:, held] - q @ (q.T @ columns[:, held])
        pull = np.where(x[held] == lower[held], 1, -1) * ((residual - q @ along) @ rest) - rounding * size
        lengths = np.linalg.norm(rest, axis=0)
        gains = np.where(lengths > rounding, pull, 0) / lengths.clip(rounding)
        if not (gains > negligible).any():
            return x
        free[held[gains.argmax()]] = tried[held[gains.argmax()]] = True
    raise ConvergenceError(_UNSETTLED)


def solve_on_face(
    hessian: Callable[[Array], Array], free: Array, right: Array, rtol: float, most: int
) -> tuple[Array, int]:
    """Return d, zero where not `free`, with (Hd − right) small where free; and the number of products taken."""
    found = conjugate_gradients(lambda v: (hessian(v[:, 0]) * free)[:, None], (right * free)[:, None], rtol, most)
    return found.x[:, 0], found.steps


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

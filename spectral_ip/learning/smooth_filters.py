"""Theorem 2 for filters other than Tikhonov's."""

from collections.abc import Callable

import numpy as np

from spectral_ip.filters import CGLS, TSVD, Filter, IterativeFilter
from spectral_ip.linalg.arrays import Array, as_positive


def filter_constants(filter: Filter, kappa: float) -> tuple[float, float]:
    """Return a = sup √s·|g(s)| and b = sup √(st)·|g(s) − g(t)|/|s − t|, over s and t in [0, κ²].

    They are found on a grid that is refined round its maximum: accurate to about six digits, but not proved.

    Parameters
    ----------
    filter : Filter
        With its parameter set; an iteration needs a fixed `step` too.
    kappa : float
        A bound on √K(x, x).

    Returns
    -------
    a, b : float

    Raises
    ------
    ValueError
        For TSVD and CGLS, for which no such bound holds.
    """
    if isinstance(filter, TSVD | CGLS):
        raise ValueError(f"no such bound holds for {type(filter).__name__}: g must be Lipschitz, and fixed in advance")
    if not isinstance(filter, Filter) or not filter.parameter:
        raise ValueError(f"the bound needs a filter with a positive parameter, such as Showalter(1e-2), not {filter!r}")
    kappa, step = as_positive(kappa, "kappa"), 1.0
    if isinstance(filter, IterativeFilter):
        if filter.step is None:
            raise ValueError(f"the sample and the population must share one step; give step={kappa**-2:.4g}, or less")
        step = filter.relative_step(kappa) / kappa**2

    def g(root: Array) -> Array:
        return np.asarray(step * filter.g(step * root**2))

    def slope(u: Array, v: Array) -> Array:
        # A pair this close stands for the derivative; a closer one would lose its digits.
        v = np.where(np.abs(u - v) < 1e-5 * u, u * (1 - 1e-5), v)
        return np.asarray(u * v * np.abs(g(u) - g(v)) / np.abs(u**2 - v**2))

    roots = kappa * np.union1d(np.geomspace(1e-10, 1, 500), np.linspace(0, 1, 301)[1:])
    return _largest(lambda u, v: u * np.abs(g(u)), roots, roots[-1:]), _largest(slope, roots, roots)


def filter_residual_bound(filter: Filter, delta1: float, delta2: float, M: float, kappa: float) -> float:
    """Return a·δ₁ + b·M·δ₂, which bounds |‖Af_z − Pg‖ − ‖Af − Pg‖| for a filter's sample and population solutions.

    Here δ₂ is the Hilbert–Schmidt norm of A_x*A_x − A*A, and a and b are `filter_constants`.

    Parameters
    ----------
    filter : Filter
        With its parameter set; an iteration needs a fixed `step` too.
    delta1, delta2 : float
        The noise levels ‖A_x*y − A*g‖ and ‖A_x*A_x − A*A‖.
    M : float
        A bound on |y|.
    kappa : float
        A bound on √K(x, x).

    Returns
    -------
    float

    Raises
    ------
    ValueError
        For TSVD and CGLS, for which no such bound holds.
    """
    a, b = filter_constants(filter, kappa)
    M = as_positive(M, "the bound M on |y|", zero=True)
    return a * as_positive(delta1, "delta1", zero=True) + b * M * as_positive(delta2, "delta2", zero=True)


def _largest(function: Callable[[Array, Array], Array], u: Array, v: Array) -> float:
    best = 0.0
    for _ in range(5):
        values = function(u[:, None], v[None])
        best, peak = max(best, values.max()), divmod(int(values.argmax()), values.shape[1])
        u, v = (np.linspace(w[max(i - 2, 0)], w[min(i + 2, len(w) - 1)], 33) for w, i in zip((u, v), peak, strict=True))
    return float(best)

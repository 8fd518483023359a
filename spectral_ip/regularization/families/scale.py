"""A filter's formulas checked, and the units of its parameter found from them."""

from typing import Any

import numpy as np

from spectral_ip.filters import ARRAYS, Filter
from spectral_ip.linalg.arrays import Array


def evaluated(formula: Any, filter: Filter, shape: tuple[int, ...]) -> Array:
    """Return a filter's formula as a fresh array. Overflow on the way is harmless if the result is finite."""
    with np.errstate(all="ignore"):
        values: Array = np.asarray(formula(filter), float)
        if not np.isfinite(values.sum()):
            raise ValueError(f"{type(filter).__name__} is not finite on this spectrum; write g and r without overflow")
    return values if values.shape == shape and values.flags.owndata else np.broadcast_to(values, shape).copy()


def require_consistent(filter: Filter, s: Array) -> None:
    """Refuse a filter whose r is not 1 − s·g at these s."""
    if np.abs(evaluated(lambda f: s * f.g(s, ARRAYS) + f.r(s, ARRAYS), filter, s.shape) - 1).max() > 1e-9:
        raise ValueError(f"{type(filter).__name__} is inconsistent: its r(s) is not 1 − s·g(s)")


def units_of_lam(filter: Filter) -> float | None:
    """Return d if the filter factors depend on λ and s only through λ/sᵈ."""
    s = np.array([0.013, 0.3, 0.9, 1.7, 40.0])

    def factors(s: Array, lam: float) -> Array:
        return evaluated(lambda f: s * f.g(s, ARRAYS), filter.at(lam), s.shape)

    def holds(power: float) -> bool:
        return all(np.abs(factors(c * s, c**power) - reference).max() <= 1e-11 for c in (4.0, 0.1))

    require_consistent(filter.at(1.0), s)
    reference = factors(s, 1.0)
    between = reference[(reference > 0.01) & (reference < 0.99)]
    if len(between) and holds(1.0):
        return 1.0
    # Doubling λ moves the s at which the factors pass any level by 2^(1/d). Unlike a slope, that serves a sharp cut.
    low, middle, high = (_crossing(filter.at(lam), np.append(between, 0.5)[0]) for lam in (0.5, 1.0, 2.0))
    if not (high - low and abs(high - 2 * middle + low) < 1e-11):
        return None
    power = 2 / (high - low)
    return power if abs(power) < 200 and holds(power) else None


def _crossing(filter: Filter, level: float) -> float:
    """Return log₂ of the first s at which the filter factors rise to this level, or NaN if there is none."""
    logs = np.linspace(-200, 200, 1600)
    for _ in range(8):
        with np.errstate(all="ignore"):
            f = 2**logs * filter.g(2**logs, ARRAYS)
        rises = np.flatnonzero((f[:-1] < level) & (f[1:] >= level) & np.isfinite(f[1:]))
        if not len(rises):
            return np.nan
        logs = np.linspace(logs[rises[0]], logs[rises[0] + 1], 128)
    return float(logs[0])

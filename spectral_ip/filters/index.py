"""Source conditions x = φ(A*A)w: a number μ stands for φ(s) = s^μ, and a function for any index function."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from spectral_ip.filters.namespace import ARRAYS
from spectral_ip.linalg.arrays import Array, as_positive
from spectral_ip.linalg.functions import tabulate

Smoothness: TypeAlias = float | Callable[..., Any]

_DEPTHS = np.linspace(320, 0, 6401)
"""Values of log(‖A‖²/s), down to far below any λ that double precision can use."""


def as_smoothness(smoothness: Any) -> Smoothness:
    """Return an index function as it is, or μ as a checked number."""
    return smoothness if callable(smoothness) else as_positive(smoothness, "smoothness", zero=True)


def index_values(smoothness: Smoothness, s: Array) -> Array:
    """Return φ at a list of positive s. A function that is not an index function there is refused."""
    if not callable(smoothness):
        return s**smoothness
    phi = (lambda s: smoothness(s, ARRAYS)) if _takes_namespace(smoothness) else smoothness
    values = tabulate(phi, "smoothness", s.shape, s, real=True, finite=False)
    order = np.argsort(s)
    rising = values[order]
    wrong = ~np.isfinite(rising) | (rising < np.append(0, rising[:-1]) * (1 - 1e-9))
    if wrong.any():
        first = order[wrong.argmax()]
        raise ValueError(
            f"an index function must be finite, non-negative and non-decreasing up to ‖A‖² = {s.max():.4g}, but "
            f"smoothness is {values[first]:.4g} at s = {s[first]:.4g}; a logarithmic one is m.log(c / s) ** -p, "
            "with c > ‖A‖²"
        )
    return values


def profile(smoothness: Smoothness, norm: float) -> tuple[Array, Array]:
    """Return log s and log φ(s) on a fine, increasing grid that ends at s = norm²."""
    logs = 2 * np.log(norm) - _DEPTHS
    if not callable(smoothness):
        return logs, smoothness * logs
    logs = logs[logs > np.log(1e-300)]
    values = index_values(smoothness, np.exp(logs))
    if (kept := values > 1e-300).sum() < 2:
        raise ValueError("an index function must be positive for s > 0, but smoothness is 0")
    return logs[kept], np.log(values[kept])


def balanced_root(smoothness: Smoothness, ratio: float, norm: float) -> float:
    """Return √λ with √λ·φ(λ) = ratio. Beyond norm², where it plays no part, a function φ counts as constant."""
    if not callable(smoothness) or ratio == 0:
        return ratio if callable(smoothness) else float(ratio ** (1 / (2 * smoothness + 1)))
    logs, values = profile(smoothness, norm)
    target, theta = np.log(ratio), logs / 2 + values
    if not theta[0] < target < theta[-1]:
        return ratio / float(np.exp(values[-1])) if target >= theta[-1] else 0.0
    after = int(np.searchsorted(theta, target))
    logs = np.linspace(logs[after - 1], logs[after], 1000)
    return float(np.exp(np.interp(target, logs / 2 + np.log(index_values(smoothness, np.exp(logs))), logs) / 2))


def _takes_namespace(function: Callable[..., Any]) -> bool:
    try:
        others = list(inspect.signature(function).parameters.values())[1:2]
    except (TypeError, ValueError):
        return False
    return any(p.name == "m" or (p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD) for p in others)

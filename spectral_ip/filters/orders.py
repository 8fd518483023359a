"""How fast a filter's bias falls, read from its values, for a filter that does not state its qualification."""

import numpy as np

from spectral_ip.filters.base import Filter
from spectral_ip.linalg.arrays import Array

_S = np.append(np.geomspace(1e-12, 1e-3, 500), np.linspace(0.03, 1, 2000) ** 2)
"""The residual of an accelerated method oscillates evenly in √s."""
_LAMS, _COUNTS = np.array([2.0**-8, 2.0**-12]), np.array([256.0, 1024.0])
_ROUNDING = 1e-14
_POWERS = np.linspace(0, 6, 97)
_ENOUGH = 0.995 * _POWERS - 0.02
"""An order still counts as μ down to here, since a finite number of steps understates it by about μ²/k."""


def observed_orders(filter: Filter, mu: Array) -> Array:
    """Return n with sup s^μ·|r| ∝ λⁿ, from two parameters. λ is defined by sup √s·|g| ∝ 1/√λ."""
    counts = _COUNTS * min(getattr(filter, "most_steps", np.inf) / _COUNTS[1], 1) // 1
    parameters = counts if filter.parameter_name == "iterations" else _LAMS
    both, shape = filter.at(parameters[:, None]), (2, len(_S))
    powers = np.linspace(np.min(mu), np.max(mu), len(_POWERS))
    with np.errstate(all="ignore"):
        g, r = (np.broadcast_to(np.abs(formula(_S)), shape) for formula in (both.g, both.r))
        # 1 − s·g levels off at rounding error, which would look like saturation.
        r = np.where(r > _ROUNDING, r, 0) if type(filter).r is Filter.r else r
        biases, noise = (_S ** powers[:, None, None] * r).max(axis=-1), (np.sqrt(_S) * g).max(axis=-1)
        orders = np.log(biases[:, 0] / biases[:, 1]) / np.log(noise[1] / noise[0]) / 2
    found: Array = np.interp(mu, powers, orders)
    return found


def observed_qualification(filter: Filter) -> float:
    """Return the greatest μ, to the nearest sixteenth, whose order is μ; ∞ if that holds up to 6."""
    short = ~(observed_orders(filter, _POWERS) >= _ENOUGH)
    return float(_POWERS[max(int(short.argmax()) - 1, 1)]) if short.any() else np.inf

"""Jacobi polynomials R_k(s) = P_k^(α,−½)(1 − 2s) / P_k^(α,−½)(1) on [0, 1], at a cost bounded in k."""

import functools
from typing import Any

import numpy as np
from scipy import special

from spectral_ip.linalg.arrays import Array

_LAST_BY_RECURRENCE = 512
_FEW_STEPS = 32
_MOST_KEPT = 1024


def jacobi_recurrence(k: int, alpha: Any) -> tuple[Any, Any]:
    """Return μ and ω with R_k = R_{k−1} + μ(R_{k−1} − R_{k−2}) − ω·s·R_{k−1}."""
    if k == 1:
        return 0, (2 * alpha + 3) / (2 * alpha + 2)
    c = 4 * k + 2 * alpha
    shared = (k + alpha) * (2 * k + 2 * alpha - 1)
    return (k - 1) * (2 * k - 3) * (c - 1) / (shared * (c - 5)), (c - 3) * (c - 1) / (2 * shared)


def jacobi(k: Any, alpha: float, s: Any) -> Array:
    """Return R_k(s), broadcasting k against s."""
    k, s = np.asarray(k, float), np.asarray(s, float)
    shape = np.broadcast_shapes(k.shape, s.shape)
    small = k <= _LAST_BY_RECURRENCE
    degrees, row = np.unique(np.where(small, k, 0), return_inverse=True)
    if degrees[-1] > _FEW_STEPS and s.size <= _MOST_KEPT:
        table = _every_degree(float(alpha), s.tobytes())[degrees.astype(int)]
    else:
        table = _by_recurrence(degrees, alpha, s.ravel())
    result = np.array(table[row.reshape(k.shape), np.arange(s.size).reshape(s.shape)])
    if not small.all():
        large = np.broadcast_to(~small, shape)
        result[large] = _by_bessel(np.broadcast_to(k, shape)[large], alpha, np.broadcast_to(s, shape)[large])
    return result


def jacobirel(k: Any, alpha: float, s: Any) -> Array:
    """Return (1 − R_k(s))/s without cancellation."""
    result = np.array((1 - jacobi(k, alpha, s)) / np.where(s == 0, 1, s))
    k, s = np.broadcast_arrays(np.asarray(k, float), s)
    slope = k * (k + alpha + 0.5) / (alpha + 1)
    near = slope * s < 0.1
    k, s, term = k[near], s[near], slope[near]
    total = term.copy()
    for j in range(1, 12):
        term = term * ((j - k) * s) * (k + alpha + 0.5 + j) / ((alpha + 1 + j) * (j + 1))
        total += term
    result[near] = total
    return result


def _by_recurrence(degrees: Array, alpha: float, s: Array) -> Array:
    """Return one row for each of the increasing degrees."""
    table, rows = np.ones((len(degrees), s.size)), {int(degree): i for i, degree in enumerate(degrees)}
    value, change = np.ones(s.size), np.zeros(s.size)
    for j in range(1, int(degrees[-1]) + 1):
        mu, omega = jacobi_recurrence(j, alpha)
        change = mu * change - omega * s * value
        value += change
        if j in rows:
            table[rows[j]] = value
    return table


@functools.lru_cache(maxsize=2)
def _every_degree(alpha: float, s: bytes) -> Array:
    """Return the whole table, since a search comes back to the same points many times."""
    with np.errstate(over="ignore", invalid="ignore"):
        return _by_recurrence(np.arange(_LAST_BY_RECURRENCE + 1), alpha, np.frombuffer(s))


def _by_bessel(k: Array, alpha: float, s: Array) -> Array:
    """Return two terms of the uniform expansion in Bessel functions about the nearer end of [0, 1]."""

    def expansion(a: float, b: float, n: Array, s: Array) -> Array:
        half = np.arcsin(np.sqrt(s))
        shifted = n + (a + b + 1) / 2
        z = 2 * half * shifted
        ratio = np.sinc(half / np.pi)
        correction = (a * a - 0.25) * (1 - np.cos(2 * half) / np.sinc(2 * half / np.pi)) / 2
        correction -= (a * a - b * b) * half * np.tan(half) / 2
        series = _bessel(a, z) + correction * _bessel(a + 1, z) / (2 * (a + 1))
        value: Array = series / (ratio ** (a + 0.5) * np.cos(half) ** (b + 0.5))
        return value

    left = s <= 0.5
    result = np.empty(s.shape)
    result[left] = expansion(alpha, -0.5, k[left], s[left])
    k = k[~left]
    # P_k(−1)/P_k(1) = (−1)ᵏ (½)_k / (α + 1)_k
    far_end = (1 - 2 * (k % 2)) * special.poch(0.5, alpha + 0.5) / special.poch(k + 0.5, alpha + 0.5)
    result[~left] = far_end * expansion(-0.5, alpha, k, (1 - s[~left]).clip(0))
    return result


def _bessel(order: float, z: Array) -> Array:
    """Return Γ(order + 1)·(2/z)^order·J_order(z), which is 1 at z = 0."""
    value, far = np.empty(z.shape), z > 50 + 5 * order**2
    value[~far] = special.hyp0f1(order + 1, -(z[~far] ** 2) / 4)
    z = z[far]
    # Hankel's expansion, J = √(2/πz)·(P·cos − Q·sin). Out here 12 terms reach rounding level, at a tenth of the cost.
    j = np.arange(1, 12)
    terms = np.append(1, np.cumprod((4 * order**2 - (2 * j - 1) ** 2) / (8 * j)))
    even, odd = (np.polyval(np.trim_zeros(terms[i::2][::-1], "f"), -(z**-2.0)) for i in (0, 1))
    phase = z - (order + 0.5) * np.pi / 2
    size = np.exp(special.gammaln(order + 1) + (order + 0.5) * np.log(2 / z)) / np.sqrt(np.pi)
    value[far] = size * (even * np.cos(phase) - odd / z * np.sin(phase))
    return value

"""The compiled loop for radial kernels: distance, exponential and sum, on a tile that stays in the first-level cache.

The loops release the GIL and are spread over threads by `each_block`, so they are safe under any scheduler.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from numba.extending import intrinsic

from spectral_ip.kernels.base import BLOCK_ENTRIES
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import each_block

Form: TypeAlias = tuple[float, float, float]

_TILE = 512
_PRODUCTS_FROM = 32
"""The dimension from which distances come from a matrix product."""
_FEW_COLUMNS = 4
_TASK_ENTRIES = 2**21
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
# ln 2 in two parts, the first short enough that its product with any exponent is exact.
_LN2_HEAD, _LN2_TAIL = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52 + 1023


def _compiled(*flags: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorator(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract", *flags})
        # Where no folder can be written, each process compiles afresh.
        with contextlib.suppress(RuntimeError):
            compiled.enable_caching()
        return compiled

    return decorator


def _exponent_field(context: Any, value: Any) -> Any:
    """Return the double whose exponent field is the low bits of `value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(numba.int64)
        return builder.bitcast(builder.shl(builder.bitcast(arguments[0], integer), integer(52)), arguments[0].type)

    return numba.float64(numba.float64), generate


_power_of_two = intrinsic(_exponent_field)


@_compiled()
def _decay(t: float) -> float:
    """Return exp(−t) for 0 ≤ t, to two ulps and without a branch, so that it vectorises; below 1e-307 it is 0."""
    u = -t if t < 709.0 else -709.0
    shifted = u * (1 / math.log(2)) + _ROUNDER
    n = shifted - _ROUNDER
    r = (u - n * _LN2_HEAD) - n * _LN2_TAIL
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * r + coefficient
    return series * _power_of_two(shifted) if t < 707.0 else 0.0


@_compiled()
def _profile(values: Array, form: Form) -> None:
    a, b, c = form
    if a == 0:
        for j in range(len(values)):
            values[j] = _decay(values[j])
    else:
        for j in range(len(values)):
            t = a * math.sqrt(values[j] if values[j] < 1e6 else 1e6)
            values[j] = (1 + t * (b + c * t)) * _decay(t)


@_compiled()
def _tile(point: Array, columns: Array, start: int, inverse: Array, form: Form, values: Array) -> None:
    values[:] = 0.0
    for k in range(len(point)):
        here, scale, row = point[k], inverse[k], columns[k, start:]
        for j in range(len(values)):
            step = (here - row[j]) * scale
            values[j] += step * step
    _profile(values, form)


@_compiled("reassoc")
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@_compiled()
def _fill(x: Array, columns: Array, inverse: Array, form: Form, out: Array) -> None:
    for start in range(0, columns.shape[1], _TILE):
        for i in range(len(x)):
            _tile(x[i], columns, start, inverse, form, out[i, start : start + _TILE])


@_compiled()
def _accumulate(x: Array, columns: Array, inverse: Array, form: Form, weights: Array, out: Array) -> None:
    for start in range(0, columns.shape[1], _TILE):
        values = np.empty(min(_TILE, columns.shape[1] - start))
        for i in range(len(x)):
            _tile(x[i], columns, start, inverse, form, values)
            for k in range(len(weights)):
                out[i, k] += _dot(values, weights[k, start:])


@_compiled("reassoc")
def _squared_distance(p: Array, q: Array, inverse: Array) -> float:
    total = 0.0
    for k in range(len(p)):
        total += ((p[k] - q[k]) * inverse[k]) ** 2
    return total


@_compiled()
def _finish(x: Array, z: Array, inverse: Array, form: Form, x_sizes: Array, z_sizes: Array, out: Array) -> None:
    """Turn inner products into kernel values, taking afresh each distance in which more than five bits cancel."""
    for i in range(len(x)):
        row, size, doubtful = out[i], x_sizes[i], 0
        for j in range(len(row)):
            row[j] = size + z_sizes[j] - 2 * row[j]
            doubtful += not 32 * row[j] > size + z_sizes[j]
        for j in range(len(row) if doubtful else 0):
            if not 32 * row[j] > size + z_sizes[j]:
                row[j] = _squared_distance(x[i], z[j], inverse)
        _profile(row, form)


def _filler(z: Array, lengths: Array, form: Form) -> Callable[[Array, Array], Array]:
    """Return a function that writes K(x, z) into an array."""
    inverse = 1 / lengths
    direct = z.shape[1] < _PRODUCTS_FROM
    z, centre = _plain(z.T if direct else z), z.mean(axis=0)
    right = z if direct else (z - centre) * inverse
    z_sizes = np.einsum("ij,ij->i", right, right)

    def fill(x: Array, out: Array) -> Array:
        if direct:
            _fill(_plain(x), z, inverse, form, out)
        else:
            left = (x - centre) * inverse
            products = np.matmul(left, right.T, out=out)
            _finish(_plain(x), z, inverse, form, np.einsum("ij,ij->i", left, left), z_sizes, products)
        return out

    return fill


def matrix(x: Array, z: Array, lengths: Array, form: Form) -> Array:
    """Return K(xᵢ, zⱼ)."""
    result, fill = np.empty((len(x), len(z))), _filler(z, lengths, form)
    each_block(lambda rows: fill(x[rows], result[rows]), len(x), max(_TASK_ENTRIES // len(z), 16))
    return result


def product(
    x: Array, z: Array, coefficients: Array, place: Callable[[Array], tuple[Array, Array]], form: Form
) -> Array:
    """Return Σⱼ K(xᵢ, zⱼ)·coefficients[j]."""
    result = np.zeros((len(x), *coefficients.shape[1:]), coefficients.dtype)
    weights, out = (np.ascontiguousarray(a).reshape(len(a), -1).view(float) for a in (coefficients, result))
    z, lengths = place(z)
    if z.shape[1] < _PRODUCTS_FROM and weights.shape[1] <= _FEW_COLUMNS:
        arguments, entries = (_plain(z.T), 1 / lengths, form, _plain(weights.T)), _TASK_ENTRIES

        def work(rows: slice) -> None:
            _accumulate(_plain(place(x[rows])[0]), *arguments, out[rows])
    else:
        fill, entries = _filler(z, lengths, form), BLOCK_ENTRIES

        def work(rows: slice) -> None:
            out[rows] = fill(place(x[rows])[0], np.empty((len(out[rows]), len(z)))) @ weights

    each_block(work, len(x), max(entries // len(z), 64))
    return result


def _plain(array: Array) -> Array:
    """Return a writable copy in row order: any other kind of array would be compiled for anew."""
    return np.array(array, float, order="C")

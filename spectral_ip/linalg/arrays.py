"""The one gate through which numbers enter, and norms that hold at any scale."""

import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spectral_ip.linalg.containers import unwrapped

Array: TypeAlias = NDArray[Any]
EPS = float(np.finfo(float).eps)
SINGLE = 1e-6
"""The relative error that passes for rounding in numbers that may have been computed in single precision."""


def as_array(value: Any, name: str, *, real: bool = False, own: bool = False) -> Array:
    """Return `value` as a finite double-precision array, or raise an error that names it.

    With `own`, the result is a read-only copy that later changes to `value` cannot reach.
    """
    array = as_numbers(value, name, real=real, copy=own)
    if not _is_finite(array):
        where = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise ValueError(f"{name} is not finite: it holds {array[where]}" + f" at index {where}" * bool(where))
    if own:
        array.flags.writeable = False
    return array


def as_numbers(value: Any, name: str, *, real: bool = False, copy: bool = False) -> Array:
    """Return `value` as a double-precision array, which may hold NaN and infinities."""
    array = unwrapped(value, name)
    try:
        if array.dtype.kind not in "biufcO":
            raise TypeError(f"its entries have type {array.dtype}")
        if array.dtype.kind == "O":
            array = array.astype(complex)
            array = array if array.imag[~np.isnan(array.real)].any() else np.array(array.real)
        array = array.astype(complex if array.dtype.kind == "c" else float, copy=copy)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of numbers: {error}") from None
    if real and array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not complex")
    return array


def _is_finite(array: Array) -> bool:
    if array.ndim == 2 and array.size > 2**20 and array.flags.forc:
        # BLAS sums a large matrix several times faster, and a finite sum has only finite terms.
        with np.errstate(all="ignore"):
            if min(array.shape) > 256 and np.isfinite(array @ np.ones(array.shape[1])).all():
                return True
    return bool(np.isfinite(array).all())


def as_positive(value: Any, name: str, *, zero: bool = False) -> float:
    """Return `value` as a finite positive float; `zero` admits 0."""
    array = as_array(value, name, real=True)
    if array.ndim or array < 0 or (array == 0 and not zero):
        raise ValueError(f"{name} must be one {'non-negative' if zero else 'positive'} number, not {value}")
    return float(array)


def as_count(value: Any, name: str, *, least: int = 0) -> int:
    """Return `value` as an integer of at least `least`."""
    whole = isinstance(value, numbers.Real) and not isinstance(value, bool) and float(value).is_integer()
    if not whole or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def widen_fields(settings: Any) -> None:
    """Turn an object's NumPy scalars into Python's, so that arithmetic on them neither overflows nor rounds."""
    for name, value in vars(settings).items():
        if isinstance(value, np.number) or (type(value) is np.ndarray and value.ndim == 0):
            vars(settings)[name] = value.item()


def as_points(value: Any, name: str) -> Array:
    """Return an owned array with one point per row; a flat list holds points on the line."""
    points = as_array(value, name, real=True, own=True)
    if points.ndim > 2:
        raise ValueError(f"{name} must have shape (n,) or (n, d), not {points.shape}")
    return points if points.ndim == 2 else points.reshape(-1, 1)


def squared(x: Array, *, overwrite: bool = False) -> Array:
    """Return |x|² entry by entry; with `overwrite`, in x's own memory if it is real."""
    result: Array = x.real**2 + x.imag**2 if np.iscomplexobj(x) else np.multiply(x, x, out=x if overwrite else None)
    return result


def magnitudes(block: Array) -> Array:
    """Return a positive scale for each column: its largest modulus, or 1 for a zero column."""
    largest = np.abs(block).max(axis=0, initial=0.0)
    return np.where(largest > 0, largest, 1.0)


def column_norms(block: Array) -> Array:
    """Return the Euclidean norm of each column, without overflow or underflow."""
    with np.errstate(over="ignore", invalid="ignore"):
        norms: Array = np.sqrt(np.einsum("ij,ij->j", block.conj(), block).real)
    if np.all((norms > 1e-140) & (norms < 1e140)):
        return norms
    scale = magnitudes(block)
    rescaled: Array = scale * np.sqrt(squared(block / scale).sum(axis=0))
    return rescaled


def rounding_level(size: int) -> float:
    """Return the relative size below which a singular value of a matrix this long is rounding error."""
    return EPS * min(max(size, 8), 4096)

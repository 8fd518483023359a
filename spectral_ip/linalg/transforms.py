"""Fast orthogonal transforms, and the symbols of the matrices that they diagonalise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import allocated, row_blocks, serial_blas, thread_budget

Axes = tuple[int, ...]
_SHORT_STENCIL = 256


@dataclass(frozen=True, eq=False)
class Symbol:
    """The eigenvalues of a matrix on arrays, in the basis that its boundary condition selects.

    Attributes
    ----------
    kind : {"fourier", "cosine", "sine"} or None
        The basis; None stands for a multiple of the identity, which is diagonal in all of them.
    values : array
        One axis for each of the arrays' axes, of length 1 where the matrix does nothing.
    real : bool
        Whether the matrix is real.
    """

    kind: str | None
    values: Array
    real: bool = True

    @property
    def axes(self) -> Axes:
        """The axes along which the matrix acts."""
        return tuple(axis for axis, n in enumerate(self.values.shape) if n > 1)

    def scaled(self, scalar: complex) -> Symbol:
        """Return the symbol of a multiple."""
        return Symbol(self.kind, self.values * scalar, self.real and not isinstance(scalar, complex))

    def modulus(self) -> Symbol:
        """Return the symbol of √(MᴴM)."""
        return Symbol(self.kind, np.abs(self.values), self.real or self.kind != "fourier")


def combine(operation: Callable[[Array, Array], Array], symbols: list[Symbol | None]) -> Symbol | None:
    """Reduce the symbols' values by `operation`, or return None unless they all share one basis."""
    known = [symbol for symbol in symbols if symbol is not None]
    kinds = {symbol.kind for symbol in known if symbol.axes}
    if len(known) < len(symbols) or len(kinds) > 1:
        return None
    values = known[0].values
    for symbol in known[1:]:
        values = operation(values, symbol.values)
    return Symbol(next(iter(kinds), None), values, all(symbol.real for symbol in known))


def stencil_symbol(stencil: Array, shape: tuple[int, ...], kind: str) -> Array:
    """Return Σⱼ stencilⱼ·exp(−iθ·(j − centre)) at the frequencies θ of the Fourier or the cosine basis."""
    values = stencil
    for axis in reversed(range(len(shape))):
        n, taps = shape[axis], stencil.shape[axis]
        if taps == 1:
            continue
        period, offsets = n if kind == "fourier" else 2 * n, np.arange(taps) - taps // 2
        values = np.moveaxis(values, axis, 0)
        if taps <= _SHORT_STENCIL and n * taps <= 2**21:
            # Reducing the integer first keeps the angle accurate at high frequencies.
            angles = 2 * np.pi / period * (np.outer(np.arange(n), offsets) % period)
            with serial_blas():
                values = np.tensordot(np.exp(-1j * angles) if kind == "fourier" else np.cos(angles), values, 1)
        else:
            wrapped = np.zeros((period, *values.shape[1:]), values.dtype)
            np.add.at(wrapped, offsets % period, values)
            whole = fft.fft(wrapped, axis=0, workers=workers(wrapped))[:n]
            values = whole if kind == "fourier" or np.iscomplexobj(stencil) else whole.real
        values = np.moveaxis(values, 0, axis)
    return np.ascontiguousarray(values)


def mirrored(x: Array, axes: Axes) -> Array:
    """Return x at the opposite frequencies: index −k modulo the length."""
    return np.roll(np.flip(x, axes), 1, axes) if axes else x


def transform(x: Array, kind: str, axes: Axes, *, inverse: bool = False) -> Array:
    """Return the coefficients of x in the "cosine", "sine", "fourier" or "hartley" basis, all orthonormal."""
    if not axes:
        return x
    if kind == "hartley":
        return _hartley(x, axes)
    options: dict[str, Any] = {"axes": axes, "norm": "ortho", "workers": workers(x)}
    spaced = None
    if x.ndim > 2 and x.size >= 2**18 and x.shape[1] % 64 == 0:
        # Rows a power of two apart compete for the same lines of the cache; a gap after each halves the time.
        spaced = allocated((x.shape[0], x.shape[1] + 8, *x.shape[2:]), x.dtype)
        spaced[:, :-8] = x
        x, options["overwrite_x"] = spaced[:, :-8], True
    if kind == "sine":
        result: Array = fft.dstn(x, 1, **options)
    elif kind == "cosine":
        result = (fft.idctn if inverse else fft.dctn)(x, **options)
    else:
        result = (fft.ifftn if inverse else fft.fftn)(x, **options)
    return result if spaced is None or not np.may_share_memory(result, spaced) else _closed_up(spaced)


def _closed_up(spaced: Array) -> Array:
    """Return the rows without their gaps, in the same memory."""
    rows = spaced[:, :-8]
    closed = spaced.reshape(-1)[: rows.size].reshape(rows.shape)
    for few in row_blocks(len(rows), 1 + 2**15 // rows[0].size):
        closed[few] = rows[few]
    return closed


def squared_synthesis(w: Array, kind: str, axes: Axes) -> Array:
    """Return Σⱼ|Vᵢⱼ|²wⱼ for real weights w, where the columns of V are the basis."""
    if kind in ("fourier", "hartley"):
        mean: Array = np.broadcast_to(w.mean(axis=axes, keepdims=True), w.shape).copy()
        if kind == "hartley" and axes:
            # cas²θ = 1 + sin 2θ.
            odd = fft.ifftn(w, axes=axes, workers=workers(w)).imag
            for axis in axes:
                odd = odd.take(2 * np.arange(w.shape[axis]), axis, mode="wrap")
            mean += odd
        return mean
    for axis in axes:
        # The square of a cosine or a sine is a constant plus a cosine of twice the frequency.
        w, n = np.moveaxis(w, axis, -1), w.shape[axis]
        if kind == "cosine":
            shift = np.exp(1j * np.pi / n * np.arange(n)) * (np.arange(n) > 0)
            w = w.mean(axis=-1, keepdims=True) + fft.ifft(w * shift, workers=workers(w)).real
        else:
            waves = fft.ifft(np.insert(w, 0, 0, axis=-1), workers=workers(w)).real
            w = waves[..., :1] - waves[..., 1:]
        w = np.moveaxis(w, -1, axis)
    return w


def workers(x: Array) -> int:
    """Return SciPy's `workers` for a transform of x: the whole budget, once that repays waking them."""
    return thread_budget() if x.size >= 2**16 else 1


def _hartley(x: Array, axes: Axes) -> Array:
    """Return Re Fx − Im Fx, a real transform that is its own inverse."""
    if np.iscomplexobj(x):
        return _hartley(x.real, axes) + 1j * _hartley(x.imag, axes)
    half, n = fft.rfftn(x, axes=axes, norm="ortho", workers=workers(x)), x.shape[axes[-1]]
    before, result = (slice(None),) * axes[-1], np.empty(x.shape)
    np.subtract(half.real, half.imag, out=result[(*before, slice(n // 2 + 1))])
    rest = half[(*before, slice((n - 1) // 2, 0, -1))]
    result[(*before, slice(n // 2 + 1, None))] = mirrored(rest.real + rest.imag, axes[:-1])
    return result

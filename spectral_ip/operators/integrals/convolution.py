"""Convolution with a point spread function."""

import functools
import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft, sparse

from spectral_ip.linalg.arrays import EPS, Array, as_array, as_count
from spectral_ip.linalg.printing import legible
from spectral_ip.linalg.threads import thread_budget
from spectral_ip.linalg.transforms import Symbol, stencil_symbol, workers
from spectral_ip.operators.base import Operator
from spectral_ip.operators.elementary import Identity
from spectral_ip.operators.harmonic import is_even
from spectral_ip.operators.integrals.transfer import response_of
from spectral_ip.operators.kronecker import Kronecker
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, Space, coordinates

_PADDING: dict[str, Any] = {"periodic": "wrap", "reflect": "symmetric", "zero": "constant"}
_ALIASES = {"wrap": "periodic", "constant": "zero"}


def as_boundary(boundary: str) -> str:
    """Return "periodic", "reflect" or "zero", which `scipy.ndimage` calls "wrap", "reflect" and "constant"."""
    name = _ALIASES.get(boundary, boundary)
    if name not in _PADDING:
        raise ValueError(f"unknown boundary {boundary!r}; choose from {', '.join(_PADDING)}")
    return name


def as_grid(shape: Any, purpose: str) -> CoordinateSpace:
    """Return the space that is given, or the plain Euclidean one of this shape."""
    space = coordinates(shape, purpose) if isinstance(shape, Space) else Euclidean(shape)
    if space.dim == 0 or not space.shape:
        raise ValueError(f"{purpose} needs a shape that is not empty, not {space.shape}")
    return space


class Convolution(Operator):
    """(Ax)ᵢ = Σⱼ psfⱼ·x_{i + c − j}, with the centre c by default at index size // 2, as in `scipy.ndimage.convolve`.

    It is applied by FFT. The FFT also diagonalises it with periodic boundaries, and the DCT with reflecting ones if the
    point spread function is symmetric along each axis. Otherwise a separable one is decomposed axis by axis, and any
    other is solved matrix-free.

    Parameters
    ----------
    psf : array
        The point spread function, of any size. It is used as given, without normalising.
    shape : tuple of int, or Space
        The shape of x and of Ax. Axes beyond those of `psf` are channels, such as colours, each blurred alone.
    boundary : {"reflect", "periodic", "zero"}
        How x continues beyond its edges: mirrored (c b a | a b c), repeated, or as 0.
    center : int or sequence of int, optional
        c, the index in `psf` of zero displacement, along each of its axes.

    Raises
    ------
    ValueError
        If `psf` is empty or has more axes than the shape, or the boundary or the centre is unknown.

    References
    ----------
    Hansen, Nagy and O'Leary, Deblurring Images: Matrices, Spectra, and Filtering (2006), chapter 4.

    Examples
    --------
    >>> sip.Convolution([1, 2, 1], 4, "zero") @ [1, 0, 0, 2]
    array([2., 1., 2., 4.])
    """

    exact_transpose = True
    domain: CoordinateSpace

    def __init__(self, psf: Any, shape: Any, boundary: str = "reflect", *, center: Any = None) -> None:
        super().__init__(as_grid(shape, "Convolution"))
        self.psf, self.boundary = as_array(psf, "psf", own=True), as_boundary(boundary)
        if not 1 <= self.psf.ndim <= len(self.domain.shape) or self.psf.size == 0:
            raise ValueError(
                f"psf has shape {self.psf.shape}, but it must not be empty, and needs at least one axis "
                f"and no more than the shape {self.domain.shape}"
            )
        stencil = _centred(self.psf, center)
        self._stencil: Array = stencil.reshape(stencil.shape + (1,) * (len(self.domain.shape) - stencil.ndim))
        self._margins: list[int] = (np.array(self._stencil.shape) // 2).tolist()
        self._axes = tuple(axis for axis, margin in enumerate(self._margins) if margin)

    @classmethod
    def causal(cls, response: Any, shape: Any) -> "Convolution":
        """Return (Ax)ᵢ = Σ_{j ≤ i} responseⱼ·xᵢ₋ⱼ, as `scipy.signal.lfilter(response, 1, x, axis=0)` gives it.

        Parameters
        ----------
        response : array
            The impulse response, whose first sample is at zero delay. It is used as given, without a time step.
        shape : int, tuple of int, or Space
            As for `Convolution`. Before its first sample x is 0.

        Examples
        --------
        >>> sip.Convolution.causal([1, 0.5], 3) @ [2, 0, 4]
        array([2., 1., 4.])
        """
        return cls(response, shape, "zero", center=0)

    @classmethod
    def from_transfer(cls, transfer: Any, shape: Any, boundary: str = "periodic") -> "Convolution":
        """Return the convolution that multiplies exp(2πi·f·t) by H(f). If H(−f) = conj H(f), it is real.

        Parameters
        ----------
        transfer : callable or array
            H. A function gets f in cycles per unit of t on a uniform `L2` grid, and otherwise per sample; in several
            dimensions the components are on the last axis. An array holds H in the order of `numpy.fft.fftn`.
        shape : int, tuple of int, or Space
            As for `Convolution`. Axes beyond those of an array are channels.
        boundary : {"periodic", "reflect", "zero"}
            With "zero" and a function H, nothing wraps round, also if the response outlasts the grid.

        Raises
        ------
        ValueError
            If an array does not have the length of each axis that it covers, or the grid is not uniform.
        """
        space = as_grid(shape, "Convolution")
        return cls(response_of(transfer, space, as_boundary(boundary)), space, boundary)

    def matmat(self, block: Block) -> Block:
        x = block.reshape(*self.domain.shape, block.shape[1])
        if self.boundary != "zero":
            x = np.pad(x, [*((r, r) for r in self._margins), (0, 0)], _PADDING[self.boundary]) if x.size else x
        return self._filtered(x, conjugate=False)[self._window].reshape(block.shape) if x.size else block

    def rmatmat(self, block: Block) -> Block:
        if not block.size:
            return block
        y = np.zeros((*self._lengths, block.shape[1]), block.dtype)
        y[self._window] = block.reshape(*self.domain.shape, block.shape[1])
        x = self._filtered(y, conjugate=True)
        for axis in self._axes:
            x = self._folded(x, axis)
        return x.reshape(block.shape)

    def structure(self) -> SingularSystem | None:
        """Decompose a separable blur axis by axis, unless a transform diagonalises it."""
        shape, X = self.domain.shape, self.domain
        # Beyond this length the SVD of one axis costs more than a matrix-free solve of the whole.
        longest = max(1e9, 5e4 * X.dim) ** (1 / 3)
        if len(shape) < 2 or self._kind or not is_even(X) or any(shape[axis] > longest for axis in self._axes):
            return None
        if (profiles := _separated(self._stencil)) is None:
            return None
        factors: dict[tuple[int, bytes], Operator] = {}
        for n, taps in zip(shape, profiles, strict=True):
            factors[n, taps.tobytes()] = self._on_a_line(taps, n)
        parts = [factors[n, taps.tobytes()] for n, taps in zip(shape, profiles, strict=True)]
        plain = Euclidean(shape)
        system = Kronecker(parts, plain, plain).structure()
        if system is None:
            return None
        scale = X.norm(np.ones(shape)) / math.sqrt(X.dim)
        into = Identity(plain, X) if plain == X else Identity(plain, X) / scale
        peak = self._stencil.flat[np.abs(self._stencil).argmax()].item()
        return replace(system, left=into @ system.left, right=into @ system.right).scaled(peak)

    def _on_a_line(self, taps: Array, n: int) -> Operator:
        if len(taps) == 1:
            return Identity(Euclidean(n))
        sources = self._sources(n, len(taps) // 2)
        band = sparse.diags_array(list(taps[::-1]), offsets=range(len(taps)), shape=(n, len(sources)))
        inside = np.flatnonzero(sources >= 0)
        extension = sparse.csr_array((np.ones(len(inside)), (inside, sources[inside])), shape=(len(sources), n))
        return MatrixOperator((band @ extension).toarray())

    @cached_property
    def _kind(self) -> str | None:
        if self.boundary == "periodic" or not self._axes:
            return "fourier"
        asymmetry = max(np.abs(self._stencil - np.flip(self._stencil, axis)).sum() for axis in self._axes)
        return "cosine" if self.boundary == "reflect" and asymmetry <= 64 * EPS * np.abs(self.psf).sum() else None

    def _symbol(self) -> Symbol | None:
        if self._kind is None or not is_even(self.domain):
            return None
        values = stencil_symbol(self._stencil, self.domain.shape, self._kind)
        return Symbol(self._kind, values, not np.iscomplexobj(self.psf))

    @cached_property
    def _lengths(self) -> list[int]:
        """The lengths of the FFT: room for the margins, so that nothing wraps round into the output."""
        sides = 1 if self.boundary == "zero" else 2
        pairs = zip(self.domain.shape, self._margins, strict=True)
        return [fft.next_fast_len(max(n + sides * r, 2 * r + 1), real=True) if r else n for n, r in pairs]

    @cached_property
    def _window(self) -> tuple[slice, ...]:
        starts = [r if self.boundary == "zero" else 2 * r for r in self._margins]
        return tuple(slice(start, start + n) for start, n in zip(starts, self.domain.shape, strict=True))

    @cached_property
    def _response(self) -> Array:
        forward = fft.fftn if np.iscomplexobj(self.psf) else fft.rfftn
        lengths = [self._lengths[axis] for axis in self._axes]
        response: Array = forward(self._stencil, lengths, self._axes, workers=thread_budget())
        return response[..., None]

    def _filtered(self, x: Array, conjugate: bool) -> Array:
        if not self._axes:
            return x * (self.psf.conj() if conjugate else self.psf).reshape(1)
        if np.iscomplexobj(x) and not np.iscomplexobj(self.psf):
            return self._filtered(x.real, conjugate) + 1j * self._filtered(x.imag, conjugate)
        forward, back = (fft.fftn, fft.ifftn) if np.iscomplexobj(self.psf) else (fft.rfftn, fft.irfftn)
        options = {"s": [self._lengths[axis] for axis in self._axes], "axes": self._axes, "workers": workers(x)}
        spectrum = forward(x, **options)
        del x
        spectrum *= self._response.conj() if conjugate else self._response
        result: Array = back(spectrum, overwrite_x=True, **options)
        return result

    def _sources(self, n: int, margin: int) -> Array:
        """Return the entry that each place of a padded line copies, or −1 where it holds 0."""
        sources: Array = np.pad(np.arange(1, n + 1), margin, _PADDING[self.boundary]) - 1
        return sources

    def _folded(self, x: Array, axis: int) -> Array:
        """Undo the padding along one axis: add each margin entry to the one that it copied."""
        n, r, x = self.domain.shape[axis], self._margins[axis], np.moveaxis(x, axis, 0)
        if self.boundary == "zero":
            return np.moveaxis(x[:n], 0, axis)
        margins = np.r_[:r, n + r : n + 2 * r]
        np.add.at(x[r : n + r], self._sources(n, r)[margins], x[margins])
        return np.moveaxis(x[r : n + r], 0, axis)

    @legible
    def __repr__(self) -> str:
        return f"<Convolution: {' × '.join(map(str, self.psf.shape))} psf, {self.boundary} boundary, on {self.domain}>"


def _centred(psf: Array, center: Any) -> Array:
    """Return the point spread function with zeros added, so that its centre is its middle entry."""
    places = [taps // 2 for taps in psf.shape] if center is None else np.atleast_1d(center).tolist()
    places = [as_count(place, "center") for place in places] * (psf.ndim if len(places) == 1 else 1)
    if len(places) != psf.ndim or (np.array(places) >= psf.shape).any():
        raise ValueError(f"center must be an index into psf, which has shape {psf.shape}, not {center}")
    surplus = np.array(psf.shape) - 1 - 2 * np.array(places)
    return np.pad(psf, np.transpose([surplus, -surplus]).clip(0))


def _separated(stencil: Array) -> list[Array] | None:
    """Return one profile for each axis, whose outer product is the stencil over its peak, if there are such."""
    at = np.unravel_index(np.abs(stencil).argmax(), stencil.shape)
    if stencil[at] == 0:
        return None
    unit = stencil / stencil[at]
    profiles = [unit[(*at[:axis], slice(None), *at[axis + 1 :])] for axis in range(stencil.ndim)]
    gap = np.abs(functools.reduce(np.multiply.outer, profiles) - unit).sum()
    return profiles if gap <= 64 * EPS * np.abs(unit).sum() else None

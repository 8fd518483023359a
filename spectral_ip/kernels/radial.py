"""Kernels that are functions of a scaled distance."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special
from scipy.spatial.distance import cdist

from spectral_ip.kernels.base import BuiltIn, one_each
from spectral_ip.linalg.arrays import Array, as_array, as_numbers, as_positive, widen_fields

FUSED_FROM = 2**26
"""NumPy loses about as much time on this many kernel values as the compiled loop takes to load."""
_asked_for = [0]

_MATERN_POLYNOMIALS = {0.5: (0.0, 0.0), 1.5: (1.0, 0.0), 2.5: (1.0, 1 / 3)}


@dataclass(frozen=True)
class Radial(BuiltIn):
    """A function of r = ‖(x − x′)/σ‖, where σ is one length or one for each coordinate."""

    sigma: Any = 1.0

    def __post_init__(self) -> None:
        widen_fields(self)
        object.__setattr__(self, "sigma", _lengths(self.sigma, "sigma"))

    @property
    def _form(self) -> tuple[float, float, float] | None:
        """(a, b, c) if K = (1 + b·t + c·t²)·exp(−t) with t = a·r; or with t = r², if a = 0."""
        return 0.0, 0.0, 0.0

    def _profile(self, squares: Array) -> Array:
        assert self._form is not None
        a, b, c = self._form
        t = a * np.sqrt(squares.clip(max=1e6)) if a else squares
        factor = 1 + t * (b + c * t) if b else None
        values: Array = np.exp(np.negative(t, out=t), out=t)
        return values if factor is None else values * factor

    def profile_and_slope(self, squares: Array) -> tuple[Array, Array]:
        """Return K and −dK/d(r²) at these values of r², which may be overwritten."""
        if self._form == (0, 0, 0):
            values = self._profile(squares)
            return values, values.copy()
        # A difference keeps six digits, which is enough to steer a search.
        steps = np.where(squares > 0, 1e-6 * squares, np.inf)
        values = self._profile(squares.copy())
        return values, (values - self._profile(squares * (1 + 1e-6))) / steps

    def _placed(self, x: Array) -> tuple[Array, Array]:
        """Return the points between which distances are taken, and the length scale of each coordinate."""
        return x, one_each(self.sigma, "sigma", x)

    def matrix(self, x: Array, z: Array) -> Array:
        (x, lengths), (z, _) = self._placed(x), self._placed(z)
        if self._form is not None and _fuses(len(x) * len(z)):
            from spectral_ip.kernels import fused

            return fused.matrix(x, z, lengths, self._form)
        # Scaling by a power of two is exact, so the differences of time stamps keep all their digits.
        fraction, exponent = np.frexp(lengths)
        return self._profile(cdist(np.ldexp(x, -exponent), np.ldexp(z, -exponent), "sqeuclidean", w=fraction**-2))

    def product(self, x: Array, z: Array, coefficients: Array) -> Array:
        if self._form is None or not self.proven or not _fuses(len(x) * len(z)):
            return super().product(x, z, coefficients)
        from spectral_ip.kernels import fused

        return fused.product(x, z, coefficients, self._placed, self._form)

    def diagonal(self, x: Array) -> Array:
        self._placed(x[:0])
        return np.ones(len(x))

    def dense_on(self, x: Array) -> bool:
        return True


@dataclass(frozen=True)
class Gaussian(Radial):
    """K(x, x′) = exp(−‖x − x′‖²/σ²); scikit-learn's `gamma` is 1/σ². `sigma` may give one length per coordinate.

    Parameters
    ----------
    sigma : float or sequence of floats
        The length σ, in the units of x, or one for each coordinate. An infinite entry drops that coordinate.

    Examples
    --------
    >>> sip.kernels.Gaussian(2.0)([0.0], [0.0, 2.0]).round(4)
    array([[1.    , 0.3679]])
    """


@dataclass(frozen=True)
class Laplace(Radial):
    """K(x, x′) = exp(−‖x − x′‖/σ), with the Euclidean norm.

    Parameters
    ----------
    sigma : float or sequence of floats
        The length σ, in the units of x, or one for each coordinate. An infinite entry drops that coordinate.
    """

    _form = (1.0, 0.0, 0.0)


@dataclass(frozen=True)
class Matern(Radial):
    """K(x, x′) = 2^(1−ν)/Γ(ν)·tᵛ·K_ν(t), with t = √(2ν)·‖x − x′‖/σ. Its RKHS is the Sobolev space of order ν + d/2.

    Parameters
    ----------
    sigma : float or sequence of floats
        The length σ, in the units of x, or one for each coordinate. An infinite entry drops that coordinate.
    nu : float
        The smoothness ν, above 0 and at most 30. The values ½, 3/2 and 5/2 are much faster than others.
    """

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if as_positive(self.nu, "nu") > 30:
            raise ValueError(f"nu must be at most 30, not {self.nu}; the limit of large nu is Gaussian(√2·sigma)")

    @property
    def _form(self) -> tuple[float, float, float] | None:
        polynomial = _MATERN_POLYNOMIALS.get(self.nu)
        return polynomial and (float(np.sqrt(2 * self.nu)), *polynomial)

    def _profile(self, squares: Array) -> Array:
        if self._form is not None:
            return super()._profile(squares)
        t = np.sqrt(2 * self.nu * squares).clip(max=1e4)
        with np.errstate(invalid="ignore", over="ignore"):
            values = 2 / scipy.special.gamma(self.nu) * (t / 2) ** self.nu * scipy.special.kv(self.nu, t)
        # The Bessel function overflows only where the kernel is 1 to rounding.
        return np.where(np.isfinite(values), values, 1.0)


@dataclass(frozen=True)
class Periodic(Radial):
    """K(x, x′) = exp(−2·Σₖ sin²(π(xₖ − x′ₖ)/period)/σ²). Here σ is a pure number, and `period` has the units of x.

    Parameters
    ----------
    sigma : float or sequence of floats
        The smaller it is, the more detail a period may hold.
    period : float or sequence of floats
        One period, or one for each coordinate.
    """

    period: Any = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "period", _lengths(self.period, "period"))

    def _placed(self, x: Array) -> tuple[Array, Array]:
        # It is the Gaussian kernel on a circle. The remainder is exact, however many periods have passed.
        period = one_each(self.period, "period", x)
        angle = np.fmod(x, period) / period * (2 * np.pi)
        return np.hstack([np.cos(angle), np.sin(angle)]), np.tile(np.sqrt(2) * one_each(self.sigma, "sigma", x), 2)

    def dense_on(self, x: Array) -> bool:
        return bool((np.ptp(x, axis=0) < one_each(self.period, "period", x)).all())


def _lengths(value: Any, name: str) -> float | tuple[float, ...]:
    array = as_numbers(value, name, real=True)
    # One coordinate's σ may be infinite, and the kernel then ignores that coordinate.
    as_array(np.where(array == np.inf, 1, array) if array.ndim and name == "sigma" else array, name)
    if array.ndim > 1 or array.size == 0 or (array <= 0).any():
        raise ValueError(f"{name} must be a positive number, or one for each coordinate, not {value}")
    return tuple(array.tolist()) if array.ndim else float(array)


def _fuses(entries: int) -> bool:
    """Whether to use the compiled loop: from when the process has lost as much without it as loading it costs."""
    if entries < FUSED_FROM / 2**10:
        return False
    _asked_for[0] += entries
    return _asked_for[0] >= FUSED_FROM and _has_compiler()


@functools.cache
def _has_compiler() -> bool:
    try:
        import numba
    except Exception:
        # Beside the wrong NumPy or LLVM, an installed numba fails with errors of many kinds.
        return False
    return not numba.config.DISABLE_JIT

"""First-kind integral equations g(s) = ∫ k(s, t)·f(t) dt with known f, between L² spaces on n nodes.

The data come from a formula or from a much finer quadrature, never from the operator that inverts them. `grid` is that
of `L2`. The first nine problems are those of Hansen's Regularization Tools.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
from scipy import special

from spectral_ip.experiments.problem import TestProblem
from spectral_ip.linalg.arrays import Array, as_count
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.polynomials import gauss_legendre
from spectral_ip.operators import IntegralOperator, MatrixOperator
from spectral_ip.spaces import L2, sample_space


def shaw(n: int = 64, grid: str = "gauss") -> TestProblem:
    """Light through a slit: k = (cos s + cos t)²·sinc²(sin s + sin t), with two peaks. Severely ill-posed.

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """

    def f(t: Array) -> Any:
        return 2 * np.exp(-6 * (t - 0.8) ** 2) + np.exp(-2 * (t + 0.5) ** 2)

    return _by_quadrature("shaw", _slit, f, (-np.pi / 2, np.pi / 2), n, grid)


def phillips(n: int = 64, grid: str = "gauss") -> TestProblem:
    """Convolution with φ(z) = 1 + cos(πz/3) for |z| < 3, on [−6, 6], with f = φ. σᵢ decays as i⁻³.

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """

    def g(s: Array) -> Any:
        return (6 - abs(s)) * (1 + np.cos(np.pi * s / 3) / 2) + 9 / (2 * np.pi) * np.sin(np.pi * abs(s) / 3)

    A = IntegralOperator(_cosine_bell, _space((-6, 6), n, grid), breakpoints=_edges_of_bell)
    return TestProblem(A, lambda t: _cosine_bell(t, 0), g, "phillips")


def deriv2(n: int = 64, grid: str = "gauss") -> TestProblem:
    """The second derivative: k is the Green's function of g″ = f with g(0) = g(1) = 0, and f = t. σᵢ = (iπ)⁻².

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """
    A = IntegralOperator(_green, _space((0, 1), n, grid))
    return TestProblem(A, lambda t: t, lambda s: (s**3 - s) / 6, "deriv2")


def baart(n: int = 64, grid: str = "gauss") -> TestProblem:
    """k = exp(s·cos t) from [0, π] to [0, π/2], with f = sin t. Severely ill-posed.

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """
    A = IntegralOperator(_exp_cos, _space((0, np.pi), n, grid), L2((0, np.pi / 2), n, grid))
    return TestProblem(A, np.sin, lambda s: 2 * np.sinh(s) / s, "baart")


def heat(n: int = 64, grid: str = "gauss") -> TestProblem:
    """Sideways heat conduction: a Volterra kernel u^(−3/2)·exp(−1/4u)/2√π in u = s − t, with a short pulse.

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """

    def f(t: Array) -> Any:
        z = 20 * t
        pieces = [3 * z**2 / 16, 0.75 + (z - 2) * (3 - z), 0.75 * np.exp(-2 * (z - 3))]
        return np.select([z < 2, z < 3, z <= 10], pieces)

    return _by_quadrature("heat", _heat_flux, f, (0, 1), n, grid)


def gravity(n: int = 64, grid: str = "gauss") -> TestProblem:
    """The vertical field of a mass at depth d = ¼: k = d·(d² + (s − t)²)^(−3/2), with f = sin πt + ½·sin 2πt.

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """
    return _by_quadrature("gravity", _field, lambda t: np.sin(np.pi * t) + np.sin(2 * np.pi * t) / 2, (0, 1), n, grid)


def foxgood(n: int = 64, grid: str = "gauss") -> TestProblem:
    """k = √(s² + t²) on [0, 1], with f = t. Severely ill-posed.

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """
    A = IntegralOperator(np.hypot, _space((0, 1), n, grid))
    return TestProblem(A, lambda t: t, lambda s: ((1 + s**2) ** 1.5 - s**3) / 3, "foxgood")


def wing(n: int = 64, grid: str = "gauss") -> TestProblem:
    """k = t·exp(−st²) on [0, 1], with f = 1 on (⅓, ⅔) and 0 elsewhere. Severely ill-posed, and f jumps.

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """
    A = IntegralOperator(_wing, _space((0, 1), n, grid))
    return TestProblem(A, lambda t: abs(t - 0.5) < 1 / 6, lambda s: np.exp(-s / 9) * special.exprel(-s / 3) / 6, "wing")


def i_laplace(n: int = 64) -> TestProblem:
    """The Laplace transform of f = exp(−t/2), from L²(0, ∞) on Gauss–Laguerre nodes to the points s = 10i/n.

    Parameters
    ----------
    n : int
        The number of nodes.

    Returns
    -------
    TestProblem

    References
    ----------
    Hansen, Regularization Tools (1994).
    """
    n = _size(n)
    t = scipy.linalg.eigvalsh_tridiagonal(2 * np.arange(n) + 1.0, np.arange(1.0, n))
    # The weights for dt are eᵗ/(t·L′ₙ(t)²). Each factor alone overflows from about n = 180.
    log_slope = np.log(np.abs(t[:, None] - t) + np.eye(n)).sum(axis=1) - special.gammaln(n + 1)
    weights, s = np.exp(t - 2 * log_slope) / t, 10 * np.arange(1, n + 1) / n
    A = MatrixOperator(np.exp(-np.outer(s, t)) * weights, L2.from_quadrature(t, weights), sample_space(n))
    return TestProblem(A, np.exp(-t / 2), 1 / (s + 0.5), "i_laplace")


def volterra(n: int = 64, grid: str = "gauss") -> TestProblem:
    """Differentiation: g(s) = ∫₀ˢ f, with f = sin πt. σᵢ = 1/(π(i − ½)).

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem
    """
    A = IntegralOperator(np.greater_equal, _space((0, 1), n, grid))
    return TestProblem(A, lambda t: np.sin(np.pi * t), lambda s: 2 * np.sin(np.pi * s / 2) ** 2 / np.pi, "volterra")


def abel(n: int = 64, grid: str = "gauss") -> TestProblem:
    """Abel's equation: k = (s − t)^(−½) for t < s, with f = 4t(1 − t). σᵢ decays as i^(−½).

    Parameters
    ----------
    n : int
        The number of nodes.
    grid : {"gauss", "uniform"}
        Gauss nodes, or the midpoints of equal cells.

    Returns
    -------
    TestProblem
    """
    A = IntegralOperator(_half_integral, _space((0, 1), n, grid), singularity=0.5)
    return TestProblem(A, lambda t: 4 * t * (1 - t), lambda s: 16 / 15 * s**1.5 * (5 - 4 * s), "abel")


def _size(n: int) -> int:
    n = as_count(n, "n", least=2)
    require_memory(4 * n * n, f"a test problem on {n:,} nodes", "use fewer")
    return n


def _space(interval: tuple[float, float], n: int, grid: str) -> L2:
    return L2(interval, _size(n), grid)


def _by_quadrature(
    name: str, k: Callable[..., Any], f: Callable[..., Any], interval: tuple[float, float], n: int, grid: str
) -> TestProblem:
    """Return the problem with data from 40 Gauss panels, whose edges include every point where an f is not smooth."""
    X, centres = _space(interval, n, grid), L2(interval, 40, "uniform")
    u, weights = gauss_legendre(24)
    half = centres.weights[0] / 2
    data = sum(k(X.nodes[:, None], t) @ (half * weights * f(t)) for t in centres.nodes[:, None] + half * u)
    return TestProblem(IntegralOperator(k, X), f, data, name)


# The kernels have names so that their operators survive pickling whole.
def _slit(s: Array, t: Array) -> Any:
    return ((np.cos(s) + np.cos(t)) * np.sinc(np.sin(s) + np.sin(t))) ** 2


def _cosine_bell(s: Any, t: Any) -> Any:
    return 1 + np.cos(np.pi / 3 * np.minimum(abs(s - t), 3))


def _edges_of_bell(s: Array) -> tuple[Array, Array]:
    return s - 3, s + 3


def _green(s: Array, t: Array) -> Any:
    return np.minimum(s, t) * (np.maximum(s, t) - 1)


def _exp_cos(s: Array, t: Array) -> Any:
    return np.exp(s * np.cos(t))


def _heat_flux(s: Array, t: Array) -> Any:
    # Below this u the kernel underflows to 0, which is also its value for u ≤ 0.
    u = np.maximum(s - t, 1e-4)
    return np.exp(-0.25 / u) / (2 * np.sqrt(np.pi) * u**1.5)


def _field(s: Array, t: Array) -> Any:
    return 0.25 / (0.25**2 + (s - t) ** 2) ** 1.5


def _wing(s: Array, t: Array) -> Any:
    return t * np.exp(-s * t**2)


def _half_integral(s: Array, t: Array) -> Any:
    return np.where(t < s, np.abs(s - t) ** -0.5, 0)

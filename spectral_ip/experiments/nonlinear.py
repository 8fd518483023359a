"""Nonlinear problems F(x) = y on (0, 1) with known x, between L² spaces on n cells.

The data come from a grid nine times as fine, never from the operator that inverts them. Each problem's `options` hold
a constant first guess as the `prior`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from spectral_ip.experiments.problem import TestProblem
from spectral_ip.linalg.arrays import Array, as_count
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators.nonlinear.maps import NonlinearOperator
from spectral_ip.spaces import L2

_FINER = 9
"""Odd, so that the coarse cells' midpoints are among the fine ones."""


def autoconvolution(n: int = 80, full: bool = False) -> TestProblem:
    """F(x)(s) = ∫x(s − t)·x(t) dt for s up to 1, with two peaks on a pedestal. −x gives the same data.

    If `full`, s runs up to 2. Each lobe of x's Fourier transform may then take either sign, which makes local minima.

    Parameters
    ----------
    n : int
        The number of cells.
    full : bool

    Returns
    -------
    TestProblem
    """

    def x(t: Array) -> Any:
        return 0.5 + np.exp(-((t - 0.3) ** 2) / 0.01) + 0.6 * np.exp(-((t - 0.7) ** 2) / 0.02)

    X, m = _cells(n), 2 * n - 1 if full else n
    # The products of cells i and j fall at s = (i + j + 1)/n.
    Y = L2((0.5 / n, (m + 0.5) / n), m, "uniform")
    data = _self_convolved(_FINER * m, x(_midpoints(_FINER * n)))[_FINER - 1 :: _FINER]
    F = NonlinearOperator(partial(_self_convolved, m), X, Y, partial(_convolving, m))
    return TestProblem(F, x, data, "autoconvolution", options={"prior": 1.0})


def potential(n: int = 80) -> TestProblem:
    """Find c from u, where −u″ + c·u = 0 and u(0) = 1, u(1) = 2. F is defined while −d²/dt² + c is positive.

    Parameters
    ----------
    n : int
        The number of cells.

    Returns
    -------
    TestProblem
    """

    def c(t: Array) -> Any:
        return 10 + 25 * np.exp(-((t - 0.4) ** 2) / 0.03)

    return _on_cells("potential", _state, _state_jacobian, c, n, 10.0)


def conductivity(n: int = 80) -> TestProblem:
    """Find a > 0 from u, where −(a·u′)′ = 1 and u(0) = 0, with the flux a·u′ = 1 at t = 1.

    Parameters
    ----------
    n : int
        The number of cells.

    Returns
    -------
    TestProblem
    """

    def a(t: Array) -> Any:
        return 1 + 0.8 * np.sin(2 * np.pi * t) * np.sin(np.pi * t) + 0.5 * t

    return _on_cells("conductivity", _temperature, _temperature_jacobian, a, n, 1.0)


def interface(n: int = 80) -> TestProblem:
    """Find the depth z > 0 of a buried interface from its gravity, ∫log(((s − t)² + 1)/((s − t)² + z(t)²)) dt.

    Parameters
    ----------
    n : int
        The number of cells.

    Returns
    -------
    TestProblem
    """

    def z(t: Array) -> Any:
        return 0.25 - 0.12 * np.exp(-((t - 0.35) ** 2) / 0.02) + 0.06 * np.exp(-((t - 0.75) ** 2) / 0.02)

    X = _cells(n)
    F = NonlinearOperator(partial(_gravity, X.nodes), X, X, partial(_gravity_jacobian, X.nodes))
    return TestProblem(F, z, _gravity(X.nodes, z(_midpoints(_FINER * n))), "interface", options={"prior": 0.25})


def _midpoints(n: int) -> Array:
    return (np.arange(n) + 0.5) / n


def _cells(n: int) -> L2:
    require_memory(4 * _FINER * as_count(n, "n", least=2) ** 2, f"a test problem of size {n:,}", "take a smaller n")
    return L2((0, 1), n, "uniform")


def _on_cells(name: str, forward: Any, jacobian: Any, x: Callable[[Array], Any], n: int, prior: float) -> TestProblem:
    X, data = _cells(n), forward(x(_midpoints(_FINER * n)))[_FINER // 2 :: _FINER]
    return TestProblem(NonlinearOperator(forward, X, X, jacobian), x, data, name, options={"prior": prior})


def _self_convolved(m: int, x: Array) -> Array:
    return np.convolve(x / len(x), x)[:m]


def _convolving(m: int, x: Array) -> Array:
    matrix: Array = scipy.linalg.convolution_matrix(2 * x / len(x), len(x))[:m]
    return matrix


def _respond(c: Array, sources: Array) -> Array:
    """Solve −u″ + c·u = sources, with u = 0 at the outer cells' edges. Cholesky refuses a c that is too negative."""
    n = len(c)
    diagonal = c + n**2 * np.r_[3, np.full(n - 2, 2), 3]
    u: Array = scipy.linalg.solveh_banded(np.array([np.full(n, -(n**2)), diagonal]), sources)
    return u


def _state(c: Array) -> Array:
    return _respond(c, 2 * len(c) ** 2 * np.r_[1, np.zeros(len(c) - 2), 2])


def _state_jacobian(c: Array) -> Array:
    return _respond(c, -np.diag(_state(c)))


def _rises(a: Array) -> Array:
    """Return the change of u across each cell. The flux is 2 − t, whatever a is."""
    return np.where(a > 0, (2 - _midpoints(len(a))) / a / len(a), np.nan)


def _temperature(a: Array) -> Array:
    u: Array = np.cumsum(_rises(a)) - _rises(a) / 2
    return u


def _temperature_jacobian(a: Array) -> Array:
    matrix: Array = (np.tri(len(a)) - np.eye(len(a)) / 2) * (-_rises(a) / a)
    return matrix


def _gravity(s: Array, z: Array) -> Array:
    apart = (s[:, None] - _midpoints(len(z))) ** 2
    field: Array = np.log((apart + 1) / (apart + np.where(z > 0, z, np.nan) ** 2)).mean(axis=1)
    return field


def _gravity_jacobian(s: Array, z: Array) -> Array:
    matrix: Array = -2 * z / ((s[:, None] - _midpoints(len(z))) ** 2 + z**2) / len(z)
    return matrix

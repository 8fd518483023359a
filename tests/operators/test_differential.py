"""Derivatives on boxes, on adapted grids and in log t; and quadratic forms."""

import pickle

import numpy as np
import pytest
from enrolled import normal, tridiagonal
from scipy import sparse

import spectral_ip as sip

BOX = sip.L2([(0, 1), (0, 2)], (20, 24))


def wave(t):
    return np.exp(t[..., 0]) * np.sin(2 * t[..., 1])


def test_derivatives_on_a_box():
    x, across = BOX.sample(wave), BOX.sample(lambda t: 2 * np.exp(t[..., 0]) * np.cos(2 * t[..., 1]))
    assert sip.Derivative(BOX, axis=-1) @ x == pytest.approx(across, abs=1e-11)
    G = sip.Gradient(BOX)
    assert np.array(G.codomain.split(G @ x)) == pytest.approx(np.array([x, across]), abs=1e-11)
    assert sip.Laplacian(BOX) @ x == pytest.approx(-3 * x, abs=1e-9)


@pytest.mark.parametrize(("boundary", "first"), [("reflect", 0), ("zero", 1)])
def test_laplacian_has_the_eigenvalues_of_a_rectangle(boundary, first):
    k = np.arange(first, 6) * np.pi
    expected = np.sort(np.add.outer(k**2, k**2 / 4), axis=None)[:6]
    assert -sip.Laplacian(BOX, boundary).eigh().values[:-7:-1] == pytest.approx(expected, abs=1e-10)
    assert sip.Gradient(BOX, boundary).svd().s[::-1][: 5 + first] ** 2 == pytest.approx(expected[1 - first :])


def test_differences_along_an_axis():
    x, X = normal(0, 5, 6), sip.L2([(0, 1), (0, 3)], (5, 6), "uniform")
    assert sip.Derivative(sip.Euclidean((5, 6)), 2, axis=1) @ x == pytest.approx(np.diff(x, 2))
    D = sip.Derivative(X, axis=1)
    assert D.codomain.evaluate(D @ (lambda t: t[..., 0] * t[..., 1] ** 2), [0.4, 1.2]) == pytest.approx(0.96)


@pytest.mark.parametrize("grid", ["log", "gauss"])
def test_derivative_in_log_t(grid):
    D = sip.Derivative(sip.L2((3, 9), 28, grid), 2, variable="log")
    D, t = pickle.loads(pickle.dumps(D)), D.codomain.nodes
    assert D @ (lambda t: np.log(t) ** 3) == pytest.approx(6 * np.log(t), abs=1e-8)


def test_penalty_in_log_t_is_that_of_plain_differences():
    D, x = sip.Derivative(sip.L2((1e-4, 1e2), 30, "log"), 2, variable="log"), normal(0, 30)
    assert D.codomain.norm(D @ x) ** 2 == pytest.approx((np.diff(x, 2) ** 2).sum() / (np.log(1e6) / 30) ** 3)


@pytest.mark.parametrize(
    ("X", "f", "second"),
    [
        (sip.L2((0, np.inf)), lambda t: t * np.exp(-t), lambda t: (t - 2) * np.exp(-t)),
        (sip.L2((-np.inf, 0)), lambda t: t * np.exp(t), lambda t: (t + 2) * np.exp(t)),
        (sip.L2((-np.inf, np.inf), 128), lambda t: np.exp(-t * t), lambda t: (4 * t * t - 2) * np.exp(-t * t)),
        (sip.L2((0, np.pi), 20, density=lambda t: t**-0.5), np.sin, lambda t: -np.sin(t)),
    ],
)
@pytest.mark.parametrize("boundary", ["free", "zero"])
def test_derivatives_on_adapted_grids(X, f, second, boundary):
    assert sip.Derivative(X, 2, boundary) @ f == pytest.approx(second(X.nodes), abs=1e-7)


@pytest.mark.parametrize("pieces", [0, 1, 7])
@pytest.mark.parametrize("unit", [1e-100, 1j])
def test_seminorm_and_its_null_space(pieces, unit):
    D = sparse.diags_array([1.0, -unit / abs(unit)], offsets=[0, 1], shape=(29, 30), dtype=type(unit))
    K = sparse.block_diag([D.conj().T @ D] * pieces + [tridiagonal(-1, 2, 5)]) * abs(unit)
    X = sip.Euclidean(K.shape[0], gram=tridiagonal(1, 4, K.shape[0]))
    L, x = sip.Seminorm(K, X), normal(0, X.dim, complex=True)
    assert L.codomain.norm(L @ x) ** 2 == pytest.approx(np.vdot(x, K @ x).real, rel=1e-11, abs=0)
    assert X.gram(L.null, L.null) == pytest.approx(np.eye(pieces))
    assert np.abs(K @ L.null).max(initial=0) <= 1e-12 * abs(unit)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.Derivative(BOX), "axis="),
        (lambda: sip.Derivative(BOX, axis=2), "out of bounds"),
        (lambda: sip.Derivative(sip.L2((-1, 1)), variable="log"), "positive t"),
        (lambda: sip.Derivative(sip.Euclidean(5), variable="log"), "space of functions"),
        (lambda: sip.Derivative(sip.L2((1, 2)), variable="ln"), "unknown variable"),
        (lambda: sip.Laplacian((4, 4), "free"), "Gauss nodes"),
        (lambda: sip.Laplacian(sip.Sobolev((0, 1)), "zero"), "needs L2"),
        (lambda: sip.Seminorm(np.diag([1, -1e-3])), "semidefinite"),
        (lambda: sip.Seminorm(np.tri(3)), "not Hermitian"),
        (lambda: sip.Seminorm(np.eye(3), sip.Euclidean(4)), "has shape"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()

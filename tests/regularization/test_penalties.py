"""Penalties that are norms of spaces or quadratic forms, and null spaces that are found from the action alone."""

import numpy as np
import pytest
import scipy.linalg
from enrolled import normal, relative_error, tridiagonal, volterra
from scipy import sparse
from scipy.sparse.linalg import cg, spsolve

import spectral_ip as sip
from spectral_ip.operators import decompose
from spectral_ip.regularization.model import penalty_inverse

SIDES = [(0, 1), (0, 2)]
BOX = sip.L2(SIDES, (6, 7))
DIRICHLET = -sip.Laplacian(BOX, "zero")


def gram(penalty):
    if isinstance(penalty, sip.Space):
        return penalty.lower(np.eye(penalty.dim))
    return penalty.codomain.gram(penalty.to_matrix(), penalty.to_matrix())


@pytest.mark.parametrize(
    "penalty",
    [
        sip.Sobolev(SIDES, 1.5, (6, 7)),
        sip.hilbert_scale(DIRICHLET, 0.5),
        DIRICHLET**0.25,
        3 * sip.Gradient(BOX),
        sip.Gradient(BOX, axes=1),
        sip.Laplacian(BOX, "reflect"),
        sip.Derivative(BOX, 2, axis=0),
    ],
    ids=repr,
)
def test_on_a_box(penalty):
    A, y = sip.kron(*(volterra(sip.L2(side, n)) for side, n in zip(SIDES, BOX.shape, strict=True))), normal(0, 6, 7)
    expected = np.linalg.solve(gram(A) + 1e-3 * gram(penalty), A.rmatvec((BOX.weights * y).ravel()))
    assert sip.solve(A, y, sip.Tikhonov(1e-3), penalty=penalty).x.ravel() == pytest.approx(expected, rel=1e-7)


def test_the_free_laplacian_is_no_penalty():
    with pytest.raises(ValueError, match="harmonic"):
        sip.solve(sip.Identity(BOX), normal(0, 6, 7), penalty=sip.Laplacian(BOX))


@pytest.mark.parametrize("side", [8, 75])
@pytest.mark.parametrize("form", ["seminorm", "space", "power"])
def test_finite_element_matrices(side, form):
    D, line = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(side - 1, side)), tridiagonal(1, 4, side) / 6
    M, K = sparse.kron(line, line) / side**2, sparse.kron(D.T @ D, line) + sparse.kron(line, D.T @ D)
    X, K = sip.Euclidean(side**2, gram=M), K + M * (form != "seminorm")
    L = sip.Seminorm(K, X)
    penalty = sip.Euclidean(X.dim, gram=K) if form == "space" else (L.H @ L) ** 0.5 if form == "power" else L
    y = normal(0, X.dim)
    solution = sip.solve(sip.Identity(X), y, sip.Tikhonov(1.0), penalty=penalty)
    assert relative_error(solution.x, spsolve(sparse.csc_array(M + K), M @ y)) < 1e-4


@pytest.mark.parametrize("null", ["constant", "rough"])
def test_null_space_shared_with_a_penalty_that_has_no_inverse(null):
    shape, signs = (64, 64), np.sign(normal(0, 64, 64)) if null == "rough" else np.ones((64, 64))
    G = sip.Gradient(shape) @ sip.Multiplication(signs)
    L = sip.FunctionOperator(G, G.H, G.domain, G.codomain)
    blind, seeing = (sip.Convolution([[1, c, 1]], shape) @ sip.Multiplication(signs) for c in (-2, 2))
    with pytest.raises(ValueError, match="null spaces of the operator and the penalty intersect"):
        sip.prepare(blind, penalty=L)
    with pytest.raises(ValueError, match="linearly dependent"):
        sip.prepare(seeing, penalty=L, nuisance=np.ones(shape))
    assert sip.solve(seeing, normal(1, *shape), sip.Tikhonov(1.0), penalty=L).method == "rational krylov"


@pytest.mark.parametrize("order", [1, 2])
def test_dense_differences_are_inverted_by_substitution(order, monkeypatch):
    monkeypatch.setattr(penalty_inverse, "_by_svd", None)
    n, y = 1100, normal(0, 30)
    A, D = normal(1, 30, n), np.diff(np.eye(n), order, axis=0)
    expected = scipy.linalg.lstsq(np.vstack([1e3 * D, A]), np.r_[np.zeros(len(D)), y], lapack_driver="gelsy")[0]
    assert relative_error(sip.solve(A, y, sip.Tikhonov(1e6), penalty=D).x, expected) < 1e-8


GAUSSIAN = sip.problems.gaussian_psf(1.5)


@pytest.mark.parametrize(
    ("psf", "boundary", "ends", "shape"),
    [
        (GAUSSIAN, "zero", "reflect", (40, 48)),
        (GAUSSIAN, "zero", "zero", (40, 48)),
        (GAUSSIAN, "reflect", "periodic", (40, 48)),
        (GAUSSIAN, "zero", "reflect", (36, 32, 2)),
        (GAUSSIAN * np.tri(len(GAUSSIAN)) * 2, "periodic", "reflect", (40, 48)),
        (GAUSSIAN * np.exp(0.2j * np.arange(len(GAUSSIAN))), "periodic", "reflect", (40, 48)),
    ],
)
def test_the_nearest_transform_preconditions(psf, boundary, ends, shape, monkeypatch):
    monkeypatch.setattr(decompose, "_SMALL_WORK", 0)
    monkeypatch.setattr(decompose, "_DENSE_ENTRIES", 0)
    A, L, lam = sip.Convolution(psf, shape, boundary), sip.Gradient(shape, ends, axes=(0, 1)), 1e-4
    y = A @ normal(0, *shape).cumsum(0).cumsum(1) + normal(1, *shape)
    H, steps = (A.H @ A + lam * L.H @ L).to_scipy(), []
    expected = cg(H, (A.H @ y).ravel(), rtol=1e-11, callback=steps.append)[0]
    solution = sip.solve(A, y, sip.Tikhonov(lam), penalty=L, max_steps=len(steps) // 3)
    assert solution.method == "rational krylov"
    assert relative_error(solution.x.ravel(), expected) < 5e-6

"""eigh, trace, powers, the inverse, the generalised SVD and resolved_rank."""

import pickle

import numpy as np
import pytest
import scipy.linalg
from enrolled import MESH, MIN, OPERATORS, element, gap, matrix, normal, sampling, skewed, tridiagonal, volterra
from scipy import sparse

import spectral_ip as sip
from spectral_ip.operators import decompose

X = sip.L2((0, 1), 48)
GREEN = sip.IntegralOperator(lambda s, t: np.minimum(s, t) - s * t, X)
K = np.arange(1, 9) * np.pi


def hermitian(n, complex=False):
    A = matrix(n, n, complex)
    return A + A.H


SELF_ADJOINT = {
    "svd": lambda: hermitian(6, True),
    "dct": lambda: sip.Convolution([[1, 0, 1], [2, -1, 2], [1, 0, 1]], (4, 5)),
    "fft": lambda: sip.Convolution([1 + 1j, 0.3, 1 - 1j], 6, "periodic"),
    "kronecker": lambda: sip.kron(hermitian(3), hermitian(4)),
    "diagonal": lambda: sip.Multiplication([2, -2, 0, 1]),
    "both signs": lambda: sip.kron([[0, 1], [1, 0]], hermitian(3)),
    "low rank": lambda: sip.FiniteRankOperator([np.sin, np.cos], [np.cos, np.sin], X),
}


@pytest.mark.parametrize("name", SELF_ADJOINT)
def test_eigh(name):
    A = SELF_ADJOINT[name]()
    system, expected = A.eigh(), np.linalg.eigvals(A.to_matrix()).real
    V = system.V.to_matrix()
    assert np.sort(np.pad(system.values, (0, len(expected) - V.shape[1]))) == pytest.approx(
        np.sort(expected), abs=1e-10
    )
    assert A.to_matrix() @ V == pytest.approx(V * system.values, abs=1e-10)
    assert A.domain.gram(V, V) == pytest.approx(np.eye(V.shape[1]))
    assert (np.diff(np.abs(system.values)) <= 0).all()
    assert A @ system.v(-1) == pytest.approx(system.values[-1] * system.v(-1), abs=1e-10)
    assert name not in ("dct", "fft", "kronecker", "diagonal") or system.method == name


def test_a_green_function():
    assert (-GREEN).eigh(8).values == pytest.approx(-1 / K**2, rel=1e-12)
    assert GREEN.trace() == pytest.approx(1 / 6, rel=1e-12)
    assert GREEN**0.5 @ np.sin(K[1] * X.nodes) == pytest.approx(np.sin(K[1] * X.nodes) / K[1], abs=1e-9)
    assert GREEN.inv() @ (lambda t: t * (1 - t)) == pytest.approx(2, abs=1e-6)


@pytest.mark.parametrize("grid", ["gauss", "uniform"])
def test_a_symmetric_kernel_is_self_adjoint_though_its_matrix_is_skew(grid):
    A = sip.IntegralOperator(lambda s, t: -np.log(abs(s - t)) * (1 + s * t), sip.L2((-1, 1), 40, grid))
    assert A.eigh(2).values == pytest.approx(np.sort(np.linalg.eigvals(A.to_matrix()).real)[:-3:-1], rel=1e-4)


def test_leading_eigenvalues_of_a_large_operator():
    values = np.r_[5, -5, -4, np.linspace(-1, 1, 5997)]
    A = sip.asoperator(sparse.diags_array(values))
    assert np.sort(A.eigh(3).values) == pytest.approx([-5, -4, 5])
    assert np.abs(A.eigh(1).values) == pytest.approx(5)


def test_on_an_rkhs():
    S = sampling(MIN)
    A, f = S.H @ S + 0.1 * sip.Identity(MIN), element(MIN, 0)
    assert A.eigh().values == pytest.approx(np.linalg.eigvalsh(MIN.kernel(S.points) / 5)[::-1] + 0.1)
    assert (S.H @ S).trace() == pytest.approx(S.points.mean())
    assert gap(MIN, A**-0.5 @ A**1.5 @ A.inv() @ f, f) < 1e-9
    with pytest.raises(ValueError, match="no trace"):
        A.trace()


@pytest.mark.parametrize("name", OPERATORS)
def test_every_operator(name):
    A = OPERATORS[name]()
    if not isinstance(A.domain, sip.CoordinateSpace) or not isinstance(A.codomain, sip.CoordinateSpace):
        return
    B, M = A.H @ A, A.to_matrix()
    assert B.trace() == pytest.approx(A.hs_norm() ** 2)
    assert (B**0.5).to_matrix() == pytest.approx(A.polar()[1].to_matrix(), abs=1e-5 * A.norm())
    if A.domain == A.codomain:
        assert (A**3).to_matrix() == pytest.approx(M @ M @ M, abs=1e-10 * A.norm() ** 3)
        assert isinstance(A, sip.IntegralOperator) or A.trace() == pytest.approx(np.trace(M), abs=1e-10 * A.norm())
    if M.shape[0] == M.shape[1] == np.linalg.matrix_rank(M):
        assert A.inv().to_matrix() @ M == pytest.approx(np.eye(len(M)), abs=1e-12 * np.linalg.cond(M))
    else:
        with pytest.raises(np.linalg.LinAlgError, match="not invertible"):
            A.inv()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_units_of_rows_and_columns_do_not_decide_invertibility(container):
    M, rows, columns = normal(0, 4, 4), np.logspace(-50, 50, 4)[:, None], np.logspace(9, -9, 4)
    inverse = pickle.loads(pickle.dumps(sip.asoperator(container(rows * M * columns)).inv()))
    assert inverse.to_matrix() * rows.T * columns[:, None] == pytest.approx(np.linalg.inv(M))


@pytest.mark.parametrize("p", [-1.25, -0.5, 0.1, 0.5, -2])
@pytest.mark.parametrize("route", ["resolvents", "action"])
def test_powers_of_a_large_operator(p, route, monkeypatch):
    n = 1200 if route == "resolvents" else 60
    mass, stiffness = tridiagonal(1, 4, n), tridiagonal(-1, 2 + (route == "action"), n)
    L = sip.Seminorm(stiffness, sip.Euclidean(n, gram=mass))
    B = L.H @ L
    if route == "action":
        monkeypatch.setattr(decompose, "_SMALL_WORK", 0)
        monkeypatch.setattr(decompose, "_DENSE_ENTRIES", 0)
        B = sip.FunctionOperator(B.matvec, B.rmatvec, B.domain)
    angles = np.array([1, 7, n // 2, n]) * np.pi / (n + 1)
    modes = np.sin(np.outer(np.arange(1, n + 1), angles))
    values = (4 * np.sin(angles / 2) ** 2 + (route == "action")) / (4 + 2 * np.cos(angles))
    expected = modes @ values**p
    assert np.abs(B**p @ modes.sum(axis=1) - expected).max() < 1e-7 * np.abs(expected).max()


def test_structure_survives():
    A = sip.Convolution([1, 4, 1], 10**5, "periodic")
    assert [B.svd().method for B in (A**3, A**-2, A**0.5, A.inv())] == ["fft"] * 4
    assert (A**2).trace() == pytest.approx(18e5)
    D = sip.Multiplication(np.linspace(1, 2, 10**5))
    assert [(D**p).cond() for p in (3, -2, 0.5)] == pytest.approx([8, 4, 2**0.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: volterra(X).eigh(), "self-adjoint"),
        (lambda: (GREEN + 1e-2 * volterra(X)).eigh(), "self-adjoint"),
        (lambda: sip.asoperator(np.diag([1, 2, 3]), skewed(3), skewed(3)).eigh(), "self-adjoint"),
        (lambda: volterra(X) ** 0.5, "self-adjoint"),
        (lambda: (-GREEN) ** 0.5, "positive"),
        (lambda: sip.asoperator(-tridiagonal(-1, 3, 6000)) ** 0.5, "positive"),
        (lambda: sip.Laplacian(8) ** -1, "not invertible"),
        (lambda: (-sip.Laplacian(8)) ** -0.5, "not invertible"),
        (lambda: sip.IntegralOperator(lambda s, t: np.exp(s * t), X).inv(), "not invertible"),
        (lambda: matrix(3, 4) ** 2, "space to itself"),
        (lambda: matrix(3, 4).trace(), "space to itself"),
        (lambda: sip.IntegralOperator(lambda s, t: np.log(abs(s - t)), X).trace(), "no trace"),
        (lambda: sip.gsvd([[1, -1, 0]], [[0, 1, -1]]), "intersect"),
        (lambda: sip.gsvd(sip.Laplacian(8), sip.Gradient(8)), "intersect"),
        (lambda: sip.gsvd([[1, 0], [2, 0]], [[3, 0]]), "intersect"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("A", "L"),
    [
        (matrix(8, 5, True), 1e-9 * matrix(3, 5, True)),
        (sip.asoperator(normal(7, 2, 5), skewed(5)), matrix(3, 5)),
        (matrix(3, 5), matrix(9, 5)),
        (sip.asoperator(normal(0, 7, 6), MESH), sip.Seminorm(tridiagonal(-1, 2, 6), MESH)),
        (volterra(sip.L2((0, 1), 9)), sip.Derivative(sip.L2((0, 1), 9), 2)),
        (sip.Convolution(normal(0, 2, 3), (4, 5), "periodic"), sip.Gradient((4, 5), "periodic")),
    ],
)
def test_gsvd(A, L):
    g = sip.gsvd(A, L)
    for operator, basis, values in ((A, g.U, g.c), (L, g.V, g.s)):
        size = np.abs((operator @ g.W).to_matrix()).max()
        assert (operator @ g.W).to_matrix() == pytest.approx(basis.to_matrix() * values, abs=1e-5 * size)
        assert (basis.H @ basis).to_matrix() == pytest.approx(np.diag(np.sign(values)), abs=1e-10)
    assert np.hypot(g.c, g.s) == pytest.approx(1)
    assert (g.values[:-1] >= g.values[1:] * (1 - 1e-12)).all()
    y, lam = element(A.codomain, 0), (A.norm() / L.norm()) ** 2
    top, bottom = (B.codomain.factor(B.to_matrix()) for B in (A, L))
    target = np.r_[A.codomain.factor(y.reshape(-1, 1))[:, 0], np.zeros(len(bottom))]
    expected = scipy.linalg.lstsq(np.vstack([top, np.sqrt(lam) * bottom]), target)[0]
    assert (g.W @ (g.c / (g.c**2 + lam * g.s**2) * (g.U.H @ y))).ravel() == pytest.approx(expected, rel=1e-7)


def test_resolved_rank_of_compositions():
    V, exact = volterra(X), 1 / ((np.arange(48) + 0.5) * np.pi)
    for A, values in [(V.H @ V, exact**2), (2 * V + sip.Multiplication(lambda t: 1j, X) @ V, 5**0.5 * exact)]:
        assert A.resolved_rank() == np.argmax(abs(A.svd().s / values - 1) > 1e-6) > 15
    W, small = sip.Sobolev((0, 1), 1, 48), volterra(sip.L2((0, 1), 12))
    for A in [V @ sip.Identity(W, X), sip.vstack([V, GREEN]), sip.kron(small, small), (V.H @ V) ** 0.25]:
        assert 5 < A.resolved_rank() < A.shape[1]
    assert (sampling(X) @ GREEN @ GREEN).resolved_rank() == 4
    assert sip.FiniteRankOperator([np.sin, lambda t: t > 0.3], [np.cos, np.exp], X).resolved_rank() == 0


@pytest.mark.parametrize("A", [matrix(3, 3), sip.asoperator(np.eye(48), X, X) @ GREEN])
def test_resolved_rank_needs_a_formula_and_a_grid(A):
    with pytest.raises(TypeError, match="grid"):
        A.resolved_rank()


@pytest.mark.parametrize(("order", "least"), [(1, np.pi), (2, 4.730040744862704**2), (3, (2 * np.pi) ** 3)])
def test_squared_derivatives_keep_their_small_eigenvalues(order, least):
    Y = sip.L2((0, 1), 128)
    D = sip.Derivative(Y, order)
    assert np.sort(((D.H @ D) ** 0.5).eigh().values)[: order + 1] == pytest.approx([0] * order + [least], rel=1e-12)
    B = 4 * sip.Identity(Y) + 3 * D.H @ D
    assert B.inv() @ np.ones(128) == pytest.approx(0.25, rel=1e-12)
    assert sip.hilbert_scale(B, 0.25).norm(np.ones(128)) == pytest.approx(np.sqrt(2), rel=1e-12)


def test_shifted_laplacian():
    box = sip.L2([(0, 1), (0, 2)], 16)
    laplacian, x = sip.Laplacian(box, "zero"), box.sample(lambda t: np.sin(np.pi * t).prod(-1))
    assert (laplacian + 3j * sip.Identity(box)).inv() @ x == pytest.approx(x / (3j - 2 * np.pi**2), abs=1e-9)
    with pytest.raises(np.linalg.LinAlgError, match="not invertible"):
        (laplacian + 1.25 * np.pi**2 * sip.Identity(box)).inv()


def test_trace_with_multiplications():
    M = sip.Multiplication(lambda t: t, X)
    assert [(M @ GREEN).trace(), (M @ GREEN @ M).trace()] == pytest.approx([1 / 12, 1 / 20], rel=1e-12)

import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
from enrolled import FILTERS, MIN, fixed, gravity, normal, relative_error, sampling, skewed, summation

import spectral_ip as sip

A, B, X0 = np.array([[2.0, 1], [1, 3], [0, 1]]), np.array([1.0, 2, 4]), np.array([-4, 18]) / 17
Z = A + 1j * np.array([[0, 1], [2, 0], [1, -1]])
HALF = sip.Tikhonov(0.5)
routes = pytest.mark.parametrize("method", ["svd", "golub-kahan"])


@routes
@pytest.mark.parametrize(
    ("M", "y", "expected"),
    [
        (A.T, B[:2], [0.2352941176, 0.5098039216, 0.1568627451]),
        ([[2]], [3], [4 / 3]),
        ([[1, 2], [2, 4], [3, 6]], B, [0.2411347518, 0.4822695035]),
        (Z, B + 1j * np.array([1, 0, -1]), [-0.2630272953 - 0.2779156328j, 0.9379652605 + 0.4019851117j]),
        ((60 * A).astype("u1"), np.array([10, 20, 40], "u1"), [-0.0611034985, 0.1944385291]),
        (A, B[:, None], X0[:, None]),
        (pd.DataFrame(A), pd.Series(B), X0),
        (scipy.sparse.coo_matrix(A.astype(int)), B.astype("f4"), X0),
    ],
)
def test_known_solutions(M, y, expected, method):
    x = sip.solve(M, y, HALF, method=method).x
    assert x == pytest.approx(np.array(expected), abs=1e-10)
    assert x.dtype == np.array(expected).dtype


@routes
@pytest.mark.parametrize("filter", [HALF, *FILTERS.values()], ids=repr)
def test_zero(filter, method):
    assert not sip.solve(A, 0 * B, filter, method=method).x.any()
    assert not sip.solve(0 * A, B, filter, method=method).x.any()


@routes
@pytest.mark.parametrize("c", [1e-100, 1e-30, 1e30, 1e100])
def test_units(c, method):
    assert sip.solve(c * A, c * B, sip.Tikhonov(0.5 * c * c), method=method).x == pytest.approx(X0)
    assert sip.solve(A, c * B, HALF, method=method).x / c == pytest.approx(X0)


def test_conditioning():
    H = scipy.linalg.hadamard(4) / 2
    M = H @ np.diag([1, 1e-4, 3e-8, 1e-16]) @ H
    expected = [1.40789481, 2.90789466, 2.59210534, 4.09210519]
    assert sip.solve(M, M @ [1, 2, 3, 5], sip.Tikhonov(1e-15)).x == pytest.approx(expected, abs=1e-7)


def test_least_squares_ignores_the_units_of_columns():
    M, y, units = normal(0, 20, 4), normal(1, 20), np.array([1e-30, 1, 1e25, 1e-8])
    assert sip.solve(M * units, y, sip.Tikhonov(0)).x * units == pytest.approx(np.linalg.lstsq(M, y)[0], rel=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.solve(A * np.nan, B), "matrix A is not finite"),
        (lambda: sip.solve(scipy.sparse.csr_array(A + np.inf), B), "matrix A is not finite"),
        (lambda: sip.solve(A, [1, np.inf, 2]), "y is not finite"),
        (lambda: sip.solve(A, np.ma.masked_equal(B, 2)), "y has masked"),
        (lambda: sip.solve(A, B[:2]), r"y has shape \(2,\)"),
        (lambda: sip.solve(B, B), "two-dimensional"),
        (lambda: sip.Tikhonov(-3), "lam must be"),
        (lambda: sip.TSVD(rank=-1), "rank must be"),
        (lambda: sip.Landweber(2.5), "iterations must be"),
        (lambda: sip.solve(A, B, noise=[1, 0, 1]), "noise .* must be positive"),
        (lambda: sip.solve(A, B, noise=[1, 1]), "noise has shape"),
        (lambda: sip.solve(A, B, sip.Landweber(5, step=0.2)), r"2/‖A‖² = 0\.1446"),
        (lambda: sip.iterate(A, B, sip.Landweber(5, step=0.2)), r"2/‖A‖² = 0\.1446"),
        (lambda: sip.solve(A, B, "tikonov"), "choose from tikhonov"),
        (lambda: sip.solve(A, B, rule="GVC"), "choose from auto"),
        (lambda: sip.solve(A, B, HALF, "gcv"), "already has its parameter"),
        (lambda: sip.solve([[1, -1], [2, -2]], [1, 2], penalty=[[1, -1]]), "null spaces .* intersect"),
        (lambda: sip.solve(A, B, nuisance=[B, 2 * B]), "linearly dependent"),
        (lambda: sip.solve(sampling(MIN), np.ones(5), penalty=sampling(MIN)), "share a null space"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@routes
@pytest.mark.parametrize("rows", [5, 8, 12])
@pytest.mark.parametrize("complex", [False, True])
def test_general_form_against_the_normal_equations(rows, complex, method):
    X, Y, P = skewed(8, complex), sip.Euclidean(11, np.arange(1, 12)), skewed(rows)
    M, L, N = (normal(seed, *shape, complex=complex) for seed, shape in enumerate([(11, 8), (rows, 8), (11, 2)]))
    y, prior, sigma = normal(4, 11, complex=complex), normal(5, 8), np.linspace(1, 3, 11)
    solution = sip.solve(
        sip.asoperator(M, X, Y),
        y,
        HALF,
        noise=sigma,
        penalty=sip.asoperator(L, X, P),
        prior=prior,
        nuisance=N,
        method=method,
    )
    weights, joint = sigma**-2 * 66 / np.sum(sigma**-2), np.hstack([M, N])
    penalty = scipy.linalg.block_diag(P.gram(L, L), np.zeros((2, 2)))
    inverse = np.linalg.solve(joint.conj().T * weights @ joint + 0.5 * penalty, joint.conj().T * weights)
    expected = inverse @ (y - M @ prior) + np.r_[prior, 0, 0]
    assert np.r_[solution.x, solution.nuisance] == pytest.approx(expected, rel=1e-9)
    assert solution.residual_norm == pytest.approx(np.sqrt(weights @ abs(joint @ expected - y) ** 2))
    assert solution.solution_norm == pytest.approx(P.norm(L @ (solution.x - prior)))
    assert solution.dof == pytest.approx(np.trace(joint @ inverse).real)


@pytest.mark.parametrize("name", FILTERS)
def test_every_filter_leaves_the_penalty_null_space_alone(name):
    X = sip.L2((0, 1), 32)
    K = sip.IntegralOperator(lambda s, t: np.exp(-((s - t) ** 2) * 9), X, np.linspace(0, 1, 20))
    for filter in (FILTERS[name], fixed(FILTERS[name], 0.01)):
        solution = sip.solve(K, K @ (lambda t: 2 - 3 * t), filter, penalty=sip.Derivative(X, 2))
        assert solution([0, 0.4]) == pytest.approx([2, 0.8], abs=1e-8)
        assert solution.dof >= 2


def test_null_space_that_explains_all_data():
    solution = sip.solve([[1, 0, 0], [0, 0, 1]], [1, 5], penalty=[[1, -2, 1]])
    assert solution.x == pytest.approx([1, 3, 5])
    assert solution.dof == 2


@pytest.mark.parametrize("count", [80, 900])
@pytest.mark.parametrize("lam", [1e-2, 1e-6])
def test_kernel_least_squares(count, lam):
    x, t = normal(0, count), np.linspace(-3, 3, 9)
    y, H = np.sin(2 * x) + 0.1 * normal(1, count), sip.RKHS(sip.kernels.Gaussian(1.0))
    c = np.linalg.solve(np.exp(-((x[:, None] - x) ** 2)) + lam * count * np.eye(count), y)
    assert sip.solve(sampling(H, x), y, sip.Tikhonov(lam))(t) == pytest.approx(
        np.exp(-((t[:, None] - x) ** 2)) @ c, abs=1e-9
    )


@pytest.mark.parametrize("shift", [1e-15, 1e-11])
def test_repeated_points(shift):
    t, H = np.arange(8.0), sip.RKHS(sip.kernels.Gaussian(np.sqrt(2)))
    assert sip.solve(sampling(H, t // 2), np.sin(t), sip.Tikhonov(shift / 8))(1.5) == pytest.approx(
        -0.27732844, abs=1e-8
    )


@pytest.mark.parametrize("name", [name for name in FILTERS if name != "tsvd"])
@pytest.mark.parametrize("rule", ["auto", "gcv", "discrepancy"])
def test_golub_kahan_gives_the_svd_answer(name, rule):
    M, x, y = summation(300)
    noise = 1.05 * np.std(y - M @ x)
    fast = sip.solve(M, y, FILTERS[name], rule, noise=noise, method="golub-kahan")
    plain = sip.prepare(M, noise=noise, method="svd")
    assert relative_error(fast.x, plain.solve(y, fast.filter).x) < 1e-8
    assert fast.dof == pytest.approx(plain.solve(y, fast.filter).dof, rel=0.15)
    assert relative_error(fast.x, x) < 1.1 * relative_error(plain.solve(y, FILTERS[name], rule).x, x)


def test_route_depends_on_the_problem_and_not_on_the_cache():
    M, _, y = summation(1050)
    operator = sip.asoperator(M)
    first = sip.solve(operator, y)
    assert sip.solve(operator, y, "tsvd").method == "svd"
    assert first.method == "golub-kahan"
    assert np.array_equal(sip.solve(operator, y).x, first.x)


def test_inputs_are_untouched_and_solutions_pickle():
    M, _, y = gravity(20)
    M.flags.writeable = y.flags.writeable = False
    solution = sip.solve(M, y, rule="gcv", penalty=sip.Derivative(sip.Euclidean(20)))
    copy = pickle.loads(pickle.dumps(solution))
    assert np.array_equal(copy.x, solution.x)
    assert copy.curve.optima[0] == pytest.approx(solution.parameter)


def test_import_loads_only_numpy_and_scipy():
    heavy = {"sympy", "mpmath", "matplotlib", "sklearn", "numba", "tqdm"}
    code = f"import sys, spectral_ip; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("options", [{}, {"penalty": np.diff(np.eye(20), axis=0)}, {"bounds": (0, None)}], ids=range(3))
def test_an_operator_is_freed_with_its_solution(options):
    A = sip.asoperator(np.tri(20))
    alive = weakref.ref(A)
    gc.disable()
    try:
        sip.solve(A, np.arange(20) + normal(0, 20), **options)
        del A
        assert alive() is None
    finally:
        gc.enable()

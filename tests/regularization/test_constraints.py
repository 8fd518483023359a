import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from enrolled import gravity, normal, relative_error, skewed

import spectral_ip as sip
from spectral_ip.regularization.routes.convex import minimiser

N = 40
A, T = gravity(N)[0], (np.arange(N) + 0.5) / N
PEAKS = np.exp(-(((T - 0.3) / 0.05) ** 2)) + 0.6 * np.exp(-(((T - 0.7) / 0.07) ** 2))
Y = A @ PEAKS + 2e-3 * normal(0, N)
BOXES = [(0, None), (None, 0.5), (0, 0.5), (np.where(T < 0.5, 0, -np.inf), np.inf), (0, np.where(T < 0.1, 0, np.inf))]


@pytest.fixture(params=["active set", "admm"])
def method(request, monkeypatch):
    if request.param == "admm":
        for name in ("ACTIVE_SET_UP_TO", "RESCUED_UP_TO"):
            monkeypatch.setattr(minimiser, name, 0)
    return request.param


@pytest.mark.parametrize("bounds", BOXES, ids=range(len(BOXES)))
@pytest.mark.parametrize("general", [False, True])
def test_satisfies_the_optimality_conditions(bounds, general, method):
    sigma, L, prior, terms = np.ones(N), np.eye(N), np.zeros(N), np.zeros((N, 0))
    options = {}
    if general:
        sigma, L, prior, terms = 1 + T, np.diff(L, axis=0), T / 9, np.c_[np.sin(20 * T)]
        options = {"noise": sigma, "penalty": L, "prior": prior, "nuisance": terms}
    solution = sip.solve(A, Y, sip.Tikhonov(1e-3), bounds=bounds, tolerance=1e-9, **options)
    x, weights = solution.x, sigma**-2 / np.mean(sigma**-2)
    lower, upper = -np.inf if bounds[0] is None else bounds[0], np.inf if bounds[1] is None else bounds[1]
    gradient = 1e-3 * L.T @ L @ (x - prior) - A.T @ (weights * solution.residual)
    assert solution.method == method
    assert np.abs(x - (x - gradient).clip(lower, upper)).max() < 1e-8
    assert terms.T @ (weights * solution.residual) == pytest.approx(0, abs=1e-12)
    assert ((x == lower) | (x == upper)).sum() >= 2
    assert solution.residual_norm == pytest.approx(np.sqrt(weights @ solution.residual**2))


@pytest.mark.parametrize("filter", [sip.Tikhonov(1e-3), sip.IteratedTikhonov(1e-2, 3)], ids=repr)
def test_inactive_bounds_change_nothing(filter, method):
    X = sip.L2((0, 1), 24)
    B = sip.IntegralOperator(lambda s, t: np.exp(-30 * (s - t) ** 2), X, T)
    free, boxed = (sip.solve(B, Y, filter, bounds=bounds) for bounds in (None, (-50, lambda t: 50 + t)))
    assert relative_error(boxed.x, free.x) < 1e-5
    assert boxed.dof == pytest.approx(free.dof, rel=1e-9 if method == "active set" else 0.35)


def test_dof_is_the_divergence_of_the_fit():
    problem = sip.prepare(A, bounds=(0, 0.7), penalty=np.diff(np.eye(N), axis=0), nuisance=np.ones(N))
    base = problem.solve(Y, sip.Tikhonov(1e-3))
    moved = problem.solve(Y[:, None] + 1e-7 * np.eye(N), sip.Tikhonov(1e-3))
    assert base.dof == pytest.approx(np.trace(moved.fitted - base.fitted[:, None]) / 1e-7, rel=1e-5)


@pytest.mark.parametrize(("a", "b"), [(1e-80, 1e-80), (1e50, 1e-50)])
@pytest.mark.parametrize("upper", [np.inf, 0.5])
def test_units_never_matter(a, b, upper, method):
    plain, scaled = sip.solve(A, Y, bounds=(0, upper)), sip.solve(a * A, b * Y, bounds=(0, upper * b / a))
    assert relative_error(scaled.x * a / b, plain.x) < 1e-4


def test_default_lam_is_near_the_best_and_bounds_help(method):
    solution = sip.solve(A, Y, bounds=(0, None))
    stacked = [np.vstack([A, np.sqrt(lam) * np.eye(N)]) for lam in np.logspace(-7, 0, 29)]
    best = min(relative_error(scipy.optimize.nnls(M, np.r_[Y, 0 * Y])[0], PEAKS) for M in stacked)
    assert relative_error(solution.x, PEAKS) < min(2 * best, relative_error(sip.solve(A, Y).x, PEAKS))


def test_named_rules_see_the_constrained_solution():
    problem = sip.prepare(A, bounds=(0, None), noise=2e-3)
    assert problem.solve(Y, rule="discrepancy").residual_norm == pytest.approx(2e-3 * np.sqrt(N))
    chosen = problem.solve(Y, rule="gcv")
    others = [problem.solve(Y, sip.Tikhonov(chosen.parameter * factor)) for factor in (1, 0.1, 10, 1000)]
    assert np.argmin([fit.residual_norm / (N - fit.dof) for fit in others]) == 0


def test_degenerate_problems():
    assert not sip.solve(A, 0 * Y, bounds=(0, None)).x.any()
    assert sip.solve(A, 0 * Y, bounds=(1, 2)).x == pytest.approx(1)
    assert sip.solve(np.eye(3), [1, -2, 3], bounds=(0, 2)).x == pytest.approx([1, 0, 2])
    assert sip.solve(A, -A.sum(axis=1), bounds=(0, None)).dof == 0


def test_large_sparse_problem():
    n = 3000
    M = scipy.sparse.diags_array([np.exp(-(k**2) / 8) for k in range(-8, 9)], offsets=range(-8, 9), shape=(n, n))
    y = M @ (normal(0, n) > 2) + 0.02 * normal(1, n)
    solution = sip.solve(M, y, sip.Tikhonov(0.05), bounds=(0, None))
    gradient = 0.05 * solution.x - M.T @ solution.residual
    assert solution.method == "admm"
    assert np.abs(np.minimum(solution.x, gradient)).max() < 1e-6


@pytest.mark.parametrize("complex_operator", [False, True])
@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_real_unknowns_from_complex_data(complex_operator, bounds):
    M, y = normal(0, 9, 5, complex=complex_operator), normal(1, 9, complex=True)
    solution = sip.solve(M, y, sip.Tikhonov(0.5), real=True, bounds=bounds)
    stacked, data = np.vstack([M.real, M.imag, np.sqrt(0.5) * np.eye(5)]), np.r_[y.real, y.imag, np.zeros(5)]
    expected = np.linalg.lstsq(stacked, data)[0] if bounds is None else scipy.optimize.nnls(stacked, data)[0]
    assert solution.x.dtype == float
    assert solution.x == pytest.approx(expected)
    assert solution.residual_norm == pytest.approx(np.linalg.norm(M @ solution.x - y))


def test_real_nuisance_terms_may_differ_by_a_phase():
    M, ones = normal(0, 9, 3, complex=True), np.ones(9)
    solution = sip.solve(M, M @ [1, 2, 3] + 4 - 5j, sip.Tikhonov(0), real=True, nuisance=[ones, 1j * ones])
    assert np.r_[solution.x, solution.nuisance] == pytest.approx([1, 2, 3, 4, -5])


@pytest.mark.parametrize("complex", [False, True])
def test_covariance_gives_generalised_least_squares(complex):
    M, y, C = normal(0, 9, 4), normal(1, 9), skewed(9, complex).gram(np.eye(9), np.eye(9))
    weights = np.linalg.inv(C) * 9 / np.trace(np.linalg.inv(C))
    solution = sip.solve(M, y, sip.Tikhonov(0.5), covariance=C)
    assert solution.x == pytest.approx(np.linalg.solve(M.T @ weights @ M + 0.5 * np.eye(4), M.T @ weights @ y))
    assert solution.noise == pytest.approx(np.sqrt(C.diagonal().real))
    assert sip.solve(M, y, covariance=np.diag(T[:9] ** 2)).x == pytest.approx(sip.solve(M, y, noise=T[:9]).x, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "tsvd", "bounds": (0, None)}, "tikhonov and iterated_tikhonov do"),
        ({"bounds": (1, 0)}, "exceeds"),
        ({"bounds": (np.nan, None)}, "lower bound is not finite"),
        ({"bounds": ([0, 1], None)}, "lower bound has shape"),
        ({"bounds": 0}, "a pair"),
        ({"real": True, "prior": 1j}, "must be real"),
        ({"covariance": np.ones((N, N))}, "covariance is not positive definite"),
        ({"covariance": np.eye(N), "noise": 1}, "not both"),
        ({"noise": np.eye(N)}, "covariance="),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sip.solve(A, Y, **options)


@pytest.mark.parametrize(
    "options", [{}, {"bounds": (0, None)}, {"prior": T, "penalty": sip.Derivative(sip.Euclidean(N), 1, "zero")}]
)
def test_discrepancy_with_an_error_in_the_operator(options):
    wrong = A + 1e-3 * normal(5, N, N)
    error, delta = np.linalg.norm(wrong - A, 2), np.linalg.norm(Y - A @ PEAKS)
    x = sip.solve(wrong, Y, rule=sip.Discrepancy(delta, 1.1, operator_error=error), **options).x
    assert np.linalg.norm(wrong @ x - Y) == pytest.approx(1.1 * (delta + error * np.linalg.norm(x)))


def test_bounds_do_not_roughen_a_smooth_solution():
    t = np.linspace(0, 1, 60)
    matrix, x = np.exp(-1000 * (t[:, None] - t) ** 2), np.sin(np.pi * t) ** 4
    y = (matrix @ x)[:, None] + 3e-4 * normal(0, 60, 6)
    bounded, free = (np.linalg.norm(sip.solve(matrix, y, bounds=b).x - x[:, None], axis=0) for b in ((0, None), None))
    assert np.median(bounded / free) < 1.05

"""Nonlinear operators, and their inversion."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.sparse
from scipy import optimize

import spectral_ip as sip

N = 24
X = sip.L2((0, 1), N)
A = sip.IntegralOperator(lambda s, t: np.exp(-abs(s - t) / 0.2), X)
TRUTH = np.sin(3 * X.nodes)
RNG = np.random.default_rng(0)


def exp_jacobian(x):
    return scipy.sparse.diags_array(np.exp(x))


EXP = sip.NonlinearOperator(np.exp, X, jacobian=exp_jacobian)
F = A @ EXP
Y = F(TRUTH) + 1e-3 * RNG.standard_normal(N)


def minimiser(y, lam, prior=0.0, L=None, bounds=(-np.inf, np.inf)):
    """Minimise Tikhonov's functional by SciPy alone."""
    w, matrix = np.sqrt(X.weights), A.to_matrix()
    R = np.diag(w) if L is None else L.codomain.factor(L.to_matrix())

    def residual(x):
        return np.r_[w * (matrix @ np.exp(x) - y), np.sqrt(lam) * R @ (x - prior)]

    return optimize.least_squares(residual, np.full(N, 0.5), bounds=bounds, xtol=1e-14, ftol=1e-14, gtol=1e-14).x


@pytest.mark.parametrize(
    "options", [{}, {"prior": 3.0}, {"penalty": sip.Derivative(X)}, {"bounds": (0.3, 0.9)}, {"start": -4}], ids=str
)
def test_a_given_parameter_gives_the_minimiser(options):
    terms = options.get("prior", 0), options.get("penalty"), options.get("bounds", (-np.inf, np.inf))
    sol = sip.solve(F, Y, sip.Tikhonov(1e-4), **options)
    np.testing.assert_allclose(sol.x, minimiser(Y, 1e-4, *terms), atol=2e-5)
    np.testing.assert_allclose(sol.fitted, F(sol.x), atol=1e-12)
    assert sol.residual_norm == pytest.approx(X.norm(F(sol.x) - Y))


@pytest.mark.parametrize("filter", ["tikhonov", "tsvd", "landweber", "cgls"])
def test_a_linear_map_gives_the_linear_solution(filter):
    y = A @ TRUTH + 1e-3 * np.random.default_rng(1).standard_normal(N)
    linear = sip.solve(A, y, filter, "gcv")
    sol = sip.solve(A @ sip.NonlinearOperator(lambda x: x, X, jacobian=lambda x: np.eye(N)), y, filter, "gcv")
    np.testing.assert_allclose(sol.x, linear.x, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "prior"), [("autoconvolution", 10), ("potential", 200), ("conductivity", 10), ("interface", 0.03)]
)
def test_a_poor_start_does_as_well_as_the_tangent_at_the_truth(name, prior):
    p = sip.problems.named(name, 40)
    assert sip.check_jacobian(p.operator, p.solution) < 1e-6
    assert p.operator.codomain.norm(p.operator(p.solution) - p.data) < p.delta(2e-3)
    y, J, L = p.noisy(0.01), p.tangent, sip.Derivative(p.operator.domain)
    sol = sip.solve(p.operator, y, prior=prior, penalty=L)
    told = sip.solve(J, y - p.operator(p.solution) + J @ p.solution, penalty=L)
    assert p.error(sol.x) < 1.3 * p.error(told.x)
    assert sol.jacobians <= 12


@pytest.mark.parametrize("options", [{"prior": 1, "start": 10}, {"start": 1}, {"prior": 0.05}], ids=str)
def test_starts_and_priors_of_an_autoconvolution(options):
    p = sip.problems.autoconvolution(64)
    assert p.error(sip.solve(p.operator, p.noisy(1e-3), **options).x) < 0.1


def test_the_error_of_a_linearisation_is_not_taken_for_noise():
    p = sip.problems.autoconvolution(64, full=True)
    sol = sip.solve(p.operator, p.noisy(0.01, 3)[:, 2], prior=1, penalty=sip.Derivative(p.operator.domain))
    assert sol.residual_norm < 1.1 * p.delta(0.01)


@pytest.mark.parametrize(("of_x", "of_y"), [(1e-9, 1e12), (1e8, 1e-10)])
def test_finite_differences_in_any_units(of_x, of_y):
    G = sip.NonlinearOperator(lambda x: of_y * F(x / of_x), X)
    np.testing.assert_allclose(sip.solve(G, of_y * Y).x / of_x, sip.solve(F, Y).x, atol=2e-3)


def test_a_step_that_leaves_the_domain_is_shortened():
    G = A @ sip.NonlinearOperator(np.log, X, jacobian=lambda x: np.diag(1 / x))
    sol = sip.solve(G, G(0.1 + 0 * TRUTH), prior=5, penalty=sip.Derivative(X))
    assert sol.history["length"].min() < 1
    np.testing.assert_allclose(sol.x, 0.1, rtol=1e-5)


def test_a_large_jacobian_is_never_formed():
    image = sip.problems.deblur(48)
    blur, x = image.operator, image.solution
    G = blur @ sip.NonlinearOperator(np.exp, blur.domain, jacobian=lambda x: sip.Multiplication(np.exp(x)))
    y = G(x) + 0.02 * np.random.default_rng(0).standard_normal(x.shape)
    sol = sip.solve(G, y, sip.Tikhonov(0.3), tolerance=1e-3)
    gradient = np.exp(sol.x) * (blur.H @ (G(sol.x) - y)) + 0.3 * sol.x
    assert "svd" not in sol.method
    assert np.linalg.norm(gradient) < 0.02 * np.linalg.norm(0.3 * sol.x)


def test_nuisance_terms_and_error_bars():
    sol = sip.solve(F, Y + 5 * np.cos(9 * X.nodes), nuisance=np.cos(9 * X.nodes), noise=1e-3)
    assert sol.nuisance[0] == pytest.approx(5, abs=0.05)
    assert np.mean(abs(sol.x - TRUTH) < 2 * sol.std()) > 0.85
    assert sol.residual.std() < 2e-3


def test_the_algebra_follows_the_chain_rule_and_the_inner_products():
    root = RNG.standard_normal((N, N))
    Z = sip.Euclidean(N, gram=root @ root.T + np.eye(N))
    G = sip.NonlinearOperator(np.sin, X, Z, jacobian=lambda x: np.diag(np.cos(x))) @ (2 * F - A + EXP @ A)
    x, u, v = RNG.standard_normal((3, N))
    np.testing.assert_allclose(G(x), np.sin(2 * (A @ np.exp(x)) - A @ x + np.exp(A @ x)))
    J = G.linearize(x)
    np.testing.assert_allclose(J @ u, (G(x + 1e-6 * u) - G(x - 1e-6 * u)) / 2e-6, atol=1e-8)
    assert Z.inner(v, J @ u) == pytest.approx(X.inner(J.H @ v, u))


def test_wrong_derivatives_are_named():
    matrix = np.tri(N)
    wrong = sip.NonlinearOperator(np.exp, X, jacobian=lambda x: np.diag(1.01 * np.exp(x)))
    with pytest.raises(ValueError, match="misses the difference quotients"):
        sip.check_jacobian(wrong, TRUTH)
    untransposed = scipy.sparse.linalg.LinearOperator((N, N), matrix.dot, matrix.dot)
    with pytest.raises(ValueError, match=r"adjoint|transpose"):
        sip.check_jacobian(sip.NonlinearOperator(matrix.dot, X, jacobian=lambda x: untransposed), TRUTH)
    with pytest.raises(sip.ConvergenceError, match=r"Jacobian .* is wrong"):
        sip.solve(A @ sip.NonlinearOperator(np.exp, X, jacobian=lambda x: -np.diag(np.exp(x))), Y)


def test_an_iteration_that_is_cut_short_carries_its_last_iterate():
    with pytest.raises(sip.ConvergenceError, match="2 steps") as caught:
        sip.solve(F, Y, max_steps=2)
    last = pickle.loads(pickle.dumps(caught.value.solution))
    assert X.norm(F(last.x) - Y) == pytest.approx(last.history["residual_norm"][1])
    np.testing.assert_array_equal(sip.plot.history(last).lines[0].get_ydata(), last.history["parameter"])
    plt.close("all")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.solve(sip.NonlinearOperator(np.log, X), Y), "prior="),
        (lambda: sip.solve(sip.problems.autoconvolution(N).operator, Y), "Jacobian vanishes"),
        (lambda: sip.solve(sip.NonlinearOperator(np.diff, X), Y), "returned shape"),
        (lambda: sip.solve(F, np.c_[Y, Y]), "one right-hand side"),
        (lambda: sip.NonlinearOperator(np.exp, X, jacobian=np.eye(N)), "must be a function"),
        (lambda: sip.path(F, Y), "not a linear"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_compare_takes_nonlinear_problems():
    p = sip.problems.potential(N)
    study = sip.compare(p, "tikhonov", ["gcv", "discrepancy"], draws=2)
    y, case = p.noisy(0.01), study.case(rule="gcv")
    assert case.errors[0] == pytest.approx(p.error(sip.solve(p.operator, y, rule="gcv", **p.options).x))
    lams = study.case(rule="discrepancy").parameters[0] * np.logspace(-1.5, 0.5, 7)
    sweep = [sip.solve(p.operator, y, sip.Tikhonov(lam), **p.options) for lam in lams]
    assert case.oracle_errors[0] == pytest.approx(min(p.error(sol.x) for sol in sweep), rel=0.05)
    assert study.solution(rule="discrepancy").residual_norm == pytest.approx(p.delta(0.01), rel=0.12)


def test_counts_give_the_minimiser_of_the_deviance():
    counts, matrix = np.random.default_rng(0).poisson(40 * F(TRUTH - 1) + 1), 40 * A.to_matrix()

    def functional(x):
        means = matrix @ np.exp(x) + 1
        gradient = 2 * np.exp(x) * (matrix.T @ (1 - counts / means)) + 2 * 3 * X.weights * x
        return 2 * np.sum(means - counts * np.log(means)) + 3 * X.weights @ x**2, gradient

    expected = optimize.minimize(functional, 0 * TRUTH, jac=True, tol=1e-9).x
    sol = sip.solve(40 * F, counts, sip.Tikhonov(3), misfit=sip.Poisson(background=1))
    assert expected.min() < 0
    np.testing.assert_allclose(sol.x, expected, atol=1e-4)
    np.testing.assert_allclose(sol.fitted, 40 * F(sol.x) + 1)


def test_outliers_are_discounted():
    p = sip.problems.potential(60)
    y = p.noisy(1e-3)
    spoilt = y + np.isin(np.arange(60), [7, 30, 41]) * 0.3
    sol = sip.solve(p.operator, spoilt, misfit="robust", **p.options)
    assert np.flatnonzero(sol.robust_weights == 0).tolist() == [7, 30, 41]
    assert p.error(sol.x) < 1.5 * p.error(sip.solve(p.operator, y, **p.options).x)


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_total_variation_keeps_an_edge(unit):
    Z = sip.L2((0, 1), 40, "uniform")
    blur, edge = sip.IntegralOperator(lambda s, t: np.exp(-abs(s - t) / 0.1), Z), 1.0 * (Z.nodes > 0.5)
    G = blur @ sip.NonlinearOperator(lambda x: np.exp(x / unit), Z, jacobian=lambda x: np.diag(np.exp(x / unit) / unit))
    y = G(unit * edge) + 1e-3 * np.random.default_rng(0).standard_normal(40)
    sharp, smooth = (sip.solve(G, y, penalty=L).x / unit for L in (sip.TotalVariation(), sip.Derivative(Z)))
    assert Z.norm(sharp - edge) < 0.3 * Z.norm(smooth - edge)


def test_a_chosen_penalty_and_constraints():
    sol = sip.solve(F, Y, penalty="auto")
    assert X.norm(sol.x - TRUTH) < 0.7 * X.norm(sip.solve(F, Y).x - TRUTH)
    np.testing.assert_allclose(sip.solve(F, Y, sol.filter, penalty=sol.penalty).x, sol.x, atol=2e-3)
    assert X.integrate(sip.solve(F, Y, constraints=(X.weights, 0.66)).x) == pytest.approx(0.66)


@pytest.mark.parametrize("prior", [0, 0.5])
@pytest.mark.parametrize("written", [lambda v: v.round(5), lambda v: v.astype(np.float32).astype(float)])
def test_finite_differences_of_a_simulation_that_keeps_few_digits(written, prior):
    sol = sip.solve(sip.NonlinearOperator(lambda x: written(F(x)), X), Y, prior=prior)
    assert X.norm(sol.x - TRUTH) < 1.3 * X.norm(sip.solve(F, Y, prior=prior).x - TRUTH)


def test_finite_differences_far_from_the_origin():
    J = sip.NonlinearOperator(lambda x: np.exp(x - 1e5), X).linearize(1e5 + TRUTH)
    np.testing.assert_allclose(J.to_matrix(), np.diag(np.exp(TRUTH)), rtol=1e-3)


def test_complex_steps_need_a_holomorphic_map():
    holomorphic, other = (A @ sip.NonlinearOperator(f, X) for f in (np.exp, lambda x: abs(x) * np.exp(1j * x)))
    assert X.norm(sip.solve(holomorphic, holomorphic(1j * TRUTH)).x - 1j * TRUTH) < 1e-4
    with pytest.raises(ValueError, match=r"not holomorphic.*real=True"):
        sip.solve(other, other(1 + TRUTH), prior=1)
    assert X.norm(sip.solve(other, other(1 + TRUTH), prior=1, real=True).x - 1 - TRUTH) < 1e-4

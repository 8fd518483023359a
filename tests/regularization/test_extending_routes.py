"""A route and a rule from outside, one class each, get everything else for nothing."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.optimize
from enrolled import relative_error

import spectral_ip as sip
from spectral_ip.regularization import problem as problems
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.routes import ROUTES, Route
from spectral_ip.regularization.routes.linear import fitted

M = np.tril(np.ones((30, 30))) / 30
TEST = sip.problems.TestProblem(M, np.sin(np.linspace(0, 3, 30)))
Y = TEST.noisy(0.02)


class ByEigenvalues(Route):
    def accepts(self, request, model):
        return model.box is None

    def fit(self, request, data):
        A = data.model.form.operator.to_matrix()
        squares, v = np.linalg.eigh(A.T @ A)
        sigma, v = np.sqrt(squares[::-1]), v[:, ::-1]
        system = sip.SingularSystem(sip.asoperator(A @ v / sigma), sigma, sip.asoperator(v), "toy")
        return fitted(request, Expansion.exact(data, system))


class SixDegrees(sip.Rule):
    def criterion(self, c):
        return (c.dof - 6) ** 2


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr(problems, "ROUTES", [ByEigenvalues(), *ROUTES])


def inverse(lam):
    return np.linalg.solve(M.T @ M + lam * np.eye(30), M.T)


def test_solve_and_error_bars(toy):
    solution = pickle.loads(pickle.dumps(sip.solve(M, Y, rule=SixDegrees(), noise=0.01)))
    G = inverse(solution.parameter)
    assert solution.method == "toy"
    assert np.trace(M @ G) == pytest.approx(6)
    assert relative_error(solution.x, G @ Y) < 1e-10
    assert solution.spread().std() == pytest.approx(0.01 * np.linalg.norm(G, axis=1))
    assert (solution.band().upper > solution.x).all()


def test_path_and_compare(toy):
    path = sip.path(M, Y, parameters=[1e-2, 1e-3])
    assert path[1].method == "toy"
    assert relative_error(path.x[:, 1], inverse(1e-3) @ Y) < 1e-10
    case = sip.compare(TEST, "tikhonov", SixDegrees(), 0.02, draws=1).case()
    assert case.errors[0] == pytest.approx(TEST.error(inverse(case.parameters[0]) @ Y))


def nonnegative(y, lam):
    return scipy.optimize.nnls(np.vstack([M, lam**0.5 * np.eye(30)]), np.r_[y, np.zeros(30)])[0]


def test_path_takes_bounds():
    y = Y - 0.1
    for path in (sip.path(M, y, bounds=(0, None)), sip.path(M, y, parameters=[1e-1, 1e-4], bounds=(0, None))):
        assert path.x == pytest.approx(np.column_stack([nonnegative(y, lam) for lam in path.parameters]), abs=1e-8)
        assert path[1].residual_norm == pytest.approx(np.linalg.norm(M @ path.x[:, 1] - y))
    assert path.parameters == pytest.approx([1e-1, 1e-4])


def test_compare_takes_bounds():
    test = replace(TEST, solution=(TEST.solution - 0.6).clip(0), data=None)
    study = sip.compare(test, rules=["gcv", "quasiopt"], noise_levels=0.02, draws=1, bounds=(0, None))
    case, y = study.case(filter="tikhonov", rule="gcv"), test.noisy(0.02)
    assert case.errors[0] == pytest.approx(test.error(nonnegative(y, case.parameters[0])))
    best = min(test.error(nonnegative(y, lam)) for lam in np.logspace(-6, 0, 100))
    assert case.oracle_errors[0] == pytest.approx(best, rel=0.02)
    assert "needs filter factors" in study.case(filter="tikhonov", rule="quasiopt").reasons[0]


@pytest.mark.parametrize("option", ["noise", "covariance"])
def test_compare_takes_uneven_noise(option):
    sigma = np.logspace(0, 2, 30)
    test = replace(TEST, options={option: sigma if option == "noise" else np.diag(sigma**2)})
    y = test.noisy(0.02)
    assert np.linalg.norm((y - test.data) / sigma) == pytest.approx(0.02 * np.linalg.norm(test.data / sigma))
    x = sip.compare(test, "tikhonov", "discrepancy", 0.02, draws=1).solution().x
    assert np.linalg.norm((y - M @ x) / sigma) == pytest.approx(np.linalg.norm((y - test.data) / sigma))

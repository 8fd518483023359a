"""Rows and columns of very different sizes must not be mistaken for rounding error."""

import numpy as np
import pytest
from enrolled import normal, relative_error

import spectral_ip as sip

POWERS = np.vander(np.linspace(1000, 2000, 30), 7, increasing=True)
COEFFICIENTS = 1500.0 ** -np.arange(7)


@pytest.mark.parametrize(
    "A",
    [sip.vstack([POWERS[:9], POWERS[9:]]), sip.hstack([POWERS[:, :3], POWERS[:, 3:]]), 1 * sip.asoperator(POWERS)],
    ids=["vstack", "hstack", "multiple"],
)
def test_polynomial_fit_from_pieces(A):
    assert sip.solve(A, POWERS @ COEFFICIENTS, sip.Tikhonov(0)).x / COEFFICIENTS == pytest.approx(1, rel=1e-7)


def test_polynomial_fit_with_an_intercept():
    solution = sip.solve(POWERS[:, 1:], POWERS @ COEFFICIENTS, sip.Tikhonov(0), nuisance=np.ones(30))
    assert np.r_[solution.nuisance, solution.x] / COEFFICIENTS == pytest.approx(1, rel=1e-7)
    again = sip.solve(POWERS[:, :3], normal(0, 30), sip.Tikhonov(0), nuisance=np.ones(30))
    assert again.dof == 3


def test_stacked_penalty_is_the_sobolev_norm():
    def solution(X, penalty):
        A = sip.IntegralOperator(lambda s, t: np.exp(-30 * (s - t) ** 2), X, np.linspace(0, 1, 40))
        return sip.solve(A, A @ np.exp, sip.Tikhonov(1.0), penalty=penalty)([0.1, 0.5])

    X = sip.L2((0, 1), 300)
    stacked = sip.vstack([sip.Identity(X), *(sip.Derivative(X, order) for order in (1, 2, 3))])
    assert relative_error(solution(X, stacked), solution(sip.Sobolev((0, 1), 3, 24), None)) < 1e-7


def test_derivative_across_eight_decades():
    X = sip.L2((1e-6, 1e2), 100, "log", density=lambda t: 1 / t)
    A = sip.IntegralOperator(lambda s, t: np.exp(-s / t), X, np.geomspace(1e-5, 10, 50))
    problem = sip.prepare(A, penalty=sip.Derivative(X, 2))
    assert problem.model.form.free == 2
    assert relative_error(problem.solve(A @ (lambda t: 3 + t), sip.Tikhonov(1.0)).x, 3 + X.nodes) < 1e-7


def test_transpose_is_checked_apart_from_the_gram_matrix():
    X = sip.Sobolev((0, 1), 4, 48)
    A = sip.FunctionOperator(np.cumsum, lambda y: np.cumsum(y[::-1])[::-1], X, sip.Euclidean(48))
    assert sip.solve(A, np.arange(1, 49), sip.Tikhonov(1e-6)).x == pytest.approx(1, rel=1e-4)


def test_operator_that_works_in_place():
    class Doubling(sip.Operator):
        def matmat(self, block):
            block *= 2
            return block

        rmatmat = matmat

    x, A = np.ones(3), Doubling(sip.Euclidean(3))
    assert A @ x == pytest.approx(2 * x)
    assert sip.solve(A, x, sip.Tikhonov(0)).x == pytest.approx(x / 2)

"""`penalty="auto"` and `Penalties`."""

import pickle

import numpy as np
import pytest
import scipy.optimize
from enrolled import normal, relative_error

import spectral_ip as sip

T = (np.arange(50) + 0.5) / 50
SUMS = np.tril(np.ones((50, 50))) / 50
SMOOTH = 2 + np.sin(4 * T)
DATA = SUMS @ SMOOTH + 0.01 * normal(0, 50)
D1, D2 = (np.diff(np.eye(50), order, axis=0) for order in (1, 2))


@pytest.mark.parametrize(
    "options",
    [{}, {"filter": "landweber"}, {"noise": 0.01}, {"bounds": (0, None)}, {"nuisance": np.cos(T * 40)}, {"prior": 0.5}],
    ids=lambda options: next(iter(options), "plain"),
)
def test_a_smooth_solution_gains_and_the_penalty_can_be_used_again(options):
    solution = sip.solve(SUMS, DATA, penalty="auto", **options)
    assert relative_error(solution.x, SMOOTH) < 0.7 * relative_error(sip.solve(SUMS, DATA, **options).x, SMOOTH)
    again = sip.solve(SUMS, DATA, penalty=pickle.loads(pickle.dumps(solution.penalty)), **options)
    assert again.x == pytest.approx(solution.x)
    assert "order" in repr(solution.penalty)


def test_it_is_tikhonov_with_that_penalty():
    solution = sip.solve(SUMS, DATA, penalty="auto")
    stacked = np.vstack([SUMS, solution.parameter**0.5 * solution.penalty.to_matrix()])
    assert solution.x == pytest.approx(np.linalg.lstsq(stacked, np.r_[DATA, 0 * T])[0])
    assert sip.check_adjoint(solution.penalty) < 1e-12


def test_a_rough_solution_and_a_regression_keep_the_plain_norm():
    A = normal(0, 200, 60)
    assert sip.solve(A, A @ normal(1, 60) + normal(2, 200), penalty="auto").penalty is None
    A = normal(3, 50, 5) * 30.0 ** np.arange(5)
    assert sip.solve(A, A @ 30.0 ** -np.array([0, 1, 2, 3, 4]) + 0.1 * normal(4, 50), penalty="auto").parameter == 0


def test_coloured_noise_is_not_taken_for_signal():
    problem = sip.problems.gravity(64)
    y = problem.noisy(0.03, 6, noise=sip.problems.Noise(correlation=0.8))
    errors = [problem.error(sip.solve(problem.operator, y, penalty=penalty).x) for penalty in ("auto", None)]
    assert np.log(errors[0] / errors[1]).mean() < 0


def test_a_function_space():
    X = sip.L2((0, 1), 40)
    A = sip.IntegralOperator(np.minimum, X, np.linspace(0, 1, 60))
    y = A @ np.exp + 1e-3 * normal(0, 60)
    errors = [X.norm(sip.solve(A, y, penalty=penalty).x - np.exp(X.nodes)) for penalty in ("auto", None)]
    assert errors[0] < errors[1] / 3


@pytest.mark.parametrize(("boundary", "method"), [("periodic", "fft"), ("reflect", "dct")])
def test_an_image_keeps_its_fast_route(boundary, method):
    t = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    image = 3 + np.sin(t)[:, None] * np.cos(2 * t) + np.exp(3 * np.cos(t - 3)[:, None] + 3 * np.cos(t - 3) - 6)
    A = sip.Convolution(sip.problems.gaussian_psf(2), image.shape, boundary)
    y = A @ image + 0.1 * normal(0, 48, 48)
    solution = sip.solve(A, y, penalty="auto")
    assert solution.method == method
    assert relative_error(solution.x, image) < 0.7 * relative_error(sip.solve(A, y).x, image)
    L = solution.penalty
    gradient = A.H @ (A @ solution.x - y) + solution.parameter * (L.H @ (L @ solution.x))
    assert np.abs(gradient).max() < 1e-8


@pytest.mark.parametrize("penalty", ["auto", sip.Penalties(np.eye(50), D2)], ids=repr)
def test_each_right_hand_side_has_its_own(penalty):
    rough = SUMS @ normal(1, 50) + 1e-4 * normal(2, 50)
    both = sip.solve(SUMS, np.c_[DATA, rough], penalty=penalty)
    for j, y in enumerate([DATA, rough]):
        alone = sip.solve(SUMS, y, penalty=penalty)
        assert both.x[:, j] == pytest.approx(alone.x)
        assert both.column(j).x == pytest.approx(alone.x)
        assert repr(both.penalty[j]) == repr(alone.penalty)
    assert sip.path(SUMS, rough, parameters=[alone.parameter], penalty=penalty)[0].x == pytest.approx(alone.x)


def test_the_weights_maximise_the_gaussian_likelihood():
    y = SUMS @ np.sin(12 * T) + 2e-3 * normal(0, 50)

    def deviance(logs):
        covariance = np.eye(50) + SUMS @ np.linalg.solve(
            10 ** logs[0] * (np.eye(50) + 10 ** logs[1] * D2.T @ D2), SUMS.T
        )
        return 50 * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1]

    best = scipy.optimize.minimize(deviance, [-5, 2], method="Nelder-Mead").x
    weights = sip.solve(SUMS, y, penalty=sip.Penalties(np.eye(50), D2)).penalty.weights
    assert np.log10(weights) == pytest.approx([0, best[1]], abs=0.15)
    rescaled = sip.solve(SUMS, y, penalty=sip.Penalties(1e-20 * np.eye(50), 1e9 * D2)).penalty.weights
    assert rescaled[1] * 1e58 == pytest.approx(weights[1], rel=1e-3)


def test_given_weights_are_kept():
    solution = sip.solve(SUMS, DATA, sip.Tikhonov(0.1), penalty=sip.Penalties(D1, D2, weights=[2, 30]))
    expected = np.linalg.solve(SUMS.T @ SUMS + 0.2 * D1.T @ D1 + 3 * D2.T @ D2, SUMS.T @ DATA)
    assert solution.x == pytest.approx(expected)


def test_refusals():
    with pytest.raises(ValueError, match="two or more"):
        sip.Penalties(D1)
    with pytest.raises(ValueError, match="positive"):
        sip.Penalties(D1, D2, weights=[1, -1])
    with pytest.raises(ValueError, match="'auto'"):
        sip.solve(SUMS, DATA, penalty="smooth")


def test_a_flattened_image_and_zero_data_get_no_smoothness():
    i, j = np.indices((24, 24)) / 24
    image = ((i - 0.4) ** 2 + (j - 0.5) ** 2 < 0.08) + np.exp(-60 * ((i - 0.8) ** 2 + (j - 0.2) ** 2))
    blur = np.exp(-(((np.arange(24)[:, None] - np.arange(24)) / 2) ** 2)) / 3.5
    A = np.kron(blur, blur)
    assert (
        relative_error(sip.solve(A, A @ image.ravel() + 0.02 * normal(0, 576), penalty="auto").x, image.ravel()) < 0.3
    )
    assert sip.solve(SUMS, 0 * DATA, penalty="auto").penalty is None


def test_uneven_weights_do_not_make_a_smooth_solution_rough():
    weights = np.exp(normal(1, 50))
    solution = sip.solve(sip.asoperator(SUMS, sip.Euclidean(50, weights)), DATA, penalty="auto")
    assert relative_error(solution.x, SMOOTH) < 0.05
    stacked = np.vstack([SUMS, solution.parameter**0.5 * solution.penalty.to_matrix()])
    assert solution.x == pytest.approx(np.linalg.lstsq(stacked, np.r_[DATA, 0 * T])[0])
    assert sip.check_adjoint(solution.penalty) < 1e-12

"""Operators with unknown settings."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import optimize

import spectral_ip as sip

t, s = np.linspace(0, 1, 24), np.linspace(0, 1, 80)[:, None]
TRUTH = np.exp(-((t - 0.5) ** 2) / 0.02)
NOISE = np.random.default_rng(0).standard_normal(len(s))


def damped(decay):
    return (0.7 + 0.3 * np.cos(40 * s * (0.3 + t))) * np.exp(-decay * s) / len(t)


def exponentials(rates):
    return np.exp(-s * rates)


Y = damped(1.0) @ TRUTH + 1e-3 * NOISE


def test_few_unknowns_give_classical_nonlinear_least_squares():
    y = exponentials([2, 12]) @ [1, 2] + 2e-3 * NOISE
    found, covariance = optimize.curve_fit(lambda _, *p: exponentials(p[:2]) @ p[2:], s, y, [2, 12, 1, 2])
    sol, std = sip.solve(sip.ParametricOperator(exponentials, [1, 20]), y), np.sqrt(covariance.diagonal())
    assert (abs(np.r_[sol.theta, sol.x] - found) < 0.2 * std).all()
    np.testing.assert_allclose(np.r_[sol.theta_std, sol.std()], std, rtol=0.1)
    assert sol.theta_covariance[0, 1] == pytest.approx(covariance[0, 1], rel=0.2)
    assert (sip.solve(exponentials(sol.theta), y).std() < std[2:] / 2).all()


@pytest.mark.parametrize(
    "options",
    [{}, {"bounds": (0, None)}, {"noise": 1e-3, "filter": "tsvd"}, {"nuisance": np.sin(50 * s[:, 0])}],
    ids=lambda options: "-".join(options),
)
def test_a_decay_is_found(options):
    sol = sip.solve(sip.ParametricOperator(damped, 3.0), Y, **options)
    assert abs(sol.theta - 1) < 2.5 * sol.theta_std < 0.03
    np.testing.assert_allclose(sol.x, sip.solve(damped(sol.theta), Y, **options).x)


def test_units_do_not_matter():
    sol = sip.solve(sip.ParametricOperator(damped, 3.0), Y)
    other = sip.solve(sip.ParametricOperator(lambda k: 1e9 * damped(k * 1e7), 3e-7), 1e-6 * Y)
    assert other.theta * 1e7 == pytest.approx(sol.theta, abs=0.02 * sol.theta_std)
    assert other.theta_std * 1e7 == pytest.approx(sol.theta_std, rel=0.02)
    np.testing.assert_allclose(other.std() * 1e15, sol.std(), rtol=0.05)


def test_what_the_data_cannot_tell_gets_a_wide_error():
    B = sip.ParametricOperator(lambda p: p[1] * damped(p[0]), [2, 1, 1], ([0, 0.5, 0], [5, 2, 10]))
    sol = sip.solve(B, Y)
    assert sol.theta_std[0] < 0.02
    assert (sol.theta - 2 * sol.theta_std <= B.lower + 1e-9)[1:].all()
    assert (sol.theta + 2 * sol.theta_std >= B.upper - 1e-9)[1:].all()
    assert sol.std().max() > 0.2 * sol.x.max()


def test_the_width_of_a_gaussian_blur_of_a_gaussian_peak_is_left_open():
    B = sip.ParametricOperator(lambda w: np.exp(-((s - t) ** 2) / 2 / w**2) / w, 0.1, (0.01, 0.3))
    sol = sip.solve(B, B(0.07) @ TRUTH + 0.1 * NOISE)
    assert abs(sol.theta - 0.07) < 2 * sol.theta_std
    band = sol.band()
    assert np.mean((band.lower < TRUTH) & (band.upper > TRUTH)) > 0.9


def test_the_lowest_of_many_minima_is_found():
    B = sip.ParametricOperator(lambda w: np.c_[np.cos(w * s), np.sin(w * s)], 15, (5, 150))
    sol = sip.solve(B, np.cos(97 * s[:, 0] + 1) + 0.1 * NOISE)
    assert abs(sol.theta - 97) < 3 * sol.theta_std < 0.3


def test_settings_without_an_operator_are_stepped_round():
    sol = sip.solve(sip.ParametricOperator(lambda k: damped(np.sqrt(k)), 50.0), Y)
    assert abs(sol.theta - 1) < 2.5 * sol.theta_std < 0.06


def test_equal_bounds_fix_a_setting():
    sol = sip.solve(sip.ParametricOperator(damped, 1.0, (1, 1)), Y)
    assert sol.theta_std == 0
    np.testing.assert_allclose(sol.std(), sip.solve(damped(1.0), Y).std())


def test_a_search_that_is_cut_short_carries_its_last_solution():
    with pytest.raises(sip.ConvergenceError, match="does not settle") as caught:
        sip.solve(sip.ParametricOperator(damped, 30.0), Y, max_steps=2)
    last = pickle.loads(pickle.dumps(caught.value.solution))
    assert last.theta < 30
    np.testing.assert_array_equal(sip.plot.history(last).lines[0].get_ydata(), last.history["deviance"])
    plt.close("all")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.ParametricOperator(damped, 3.0, (0, 1)), "outside its bounds"),
        (lambda: sip.ParametricOperator(damped(1), 3.0), "must be a function"),
        (lambda: sip.solve(sip.ParametricOperator(damped, 3.0), np.c_[Y, Y]), "one right-hand side"),
        (lambda: sip.solve(sip.ParametricOperator(lambda k: damped(k)[:, : int(k)], 3.0), Y), "keep its spaces"),
        (lambda: sip.prepare(sip.ParametricOperator(damped, 3.0)), "not a linear"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_few_counts_do_not_bias_a_rate():
    counts = np.random.default_rng(0).poisson(20 * np.exp(-6 * s[:, 0]) + 0.3)

    def deviance(p):
        means = p[1] * np.exp(-p[0] * s[:, 0]) + 0.3
        return np.sum(means - counts * np.log(means))

    expected = optimize.minimize(deviance, [6, 20], method="Nelder-Mead").x
    sol = sip.solve(sip.ParametricOperator(exponentials, [2.0]), counts, sip.Tikhonov(0), misfit=sip.Poisson(0.3))
    assert abs(sol.theta[0] - expected[0]) < 0.3 * sol.theta_std[0] < 0.15


def test_outliers_do_not_move_the_settings():
    B = sip.ParametricOperator(damped, 3.0)
    sol, clean = sip.solve(B, Y + 0.1 * np.isin(np.arange(80), [50, 66, 71]), misfit="robust"), sip.solve(B, Y)
    assert np.flatnonzero(sol.robust_weights == 0).tolist() == [50, 66, 71]
    assert abs(sol.theta - clean.theta) < clean.theta_std
    assert sol.theta_std < 1.5 * clean.theta_std


@pytest.mark.parametrize("penalty", ["auto", sip.TotalVariation()], ids=str)
def test_other_penalties(penalty):
    sol = sip.solve(sip.ParametricOperator(damped, 3.0), Y, penalty=penalty)
    assert abs(sol.theta - 1) < 2.5 * sol.theta_std < 0.03
    np.testing.assert_allclose(sol.x, sip.solve(damped(sol.theta), Y, penalty=penalty).x)


def test_a_constraint_tells_a_factor():
    B = sip.ParametricOperator(lambda factor: factor * damped(1.0), 3.0, (0.1, 10))
    sol = sip.solve(B, Y, constraints=(np.ones(len(t)), TRUTH.sum()))
    assert abs(sol.theta - 1) < 2.5 * sol.theta_std < 0.03


def test_a_phase_from_complex_data_and_a_real_unknown():
    def rotated(delay):
        return np.exp(20j * (s + delay) * (1 + t)) / len(t)

    y = rotated(0.01) @ TRUTH + 1e-3 * (NOISE + 1j * NOISE[::-1])
    sol = sip.solve(sip.ParametricOperator(rotated, 0.0), y, real=True)
    assert abs(sol.theta - 0.01) < 2.5 * sol.theta_std < 1e-3
    assert np.mean(abs(sol.x - TRUTH) < 2 * sol.std()) > 0.85


def test_without_an_svd():
    B = sip.ParametricOperator(damped, 1.3, (0, 5))
    sol, exact = sip.solve(B, Y, method="golub-kahan"), sip.solve(B, Y)
    assert abs(sol.theta - exact.theta) < 2 * sol.theta_std
    assert exact.theta_std < sol.theta_std < 5 * exact.theta_std


def test_a_pair_for_each_parameter_is_not_read_as_lower_and_upper_bounds():
    with pytest.raises(ValueError, match="one pair for each parameter"):
        sip.ParametricOperator(exponentials, [0.5, 5], [(0, 3), (1, 30)])

"""Error bars about the true solution."""

import pickle

import numpy as np
import pytest
from enrolled import FILTERS, GAUSS, gravity, normal, relative_error, skewed

import spectral_ip as sip
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.routes import linear
from spectral_ip.regularization.uncertainty import mixture, spread

T = (np.arange(60) + 0.5) / 60
BLUR = np.exp(-200 * (np.linspace(0, 1, 90)[:, None] - T) ** 2) / 8
BLOCKS = 1.0 * (abs(T - 0.3) < 0.15) + np.exp(-300 * (T - 0.7) ** 2)
DATA = BLUR @ BLOCKS + 0.01 * normal(0, 90)


def assert_honest(solution, truth, t=None, share=0.8, size=3):
    """The truth lies within two deviations at most nodes, and they are of the size of the error."""
    error, std = np.abs((solution.x if t is None else solution(t)) - truth), solution.std(t)
    assert np.mean(error < 2 * std) >= share
    assert 0.5 < np.linalg.norm(std) / np.linalg.norm(error) < size


@pytest.fixture(params=["exact", "by bands"])
def route(request, monkeypatch):
    """Each way of weighing the priors."""
    if request.param != "exact":
        monkeypatch.setattr(mixture, "_MOST_WORK", 0)


@pytest.mark.parametrize("name", FILTERS)
def test_every_filter(name):
    solution = sip.solve(BLUR, DATA, FILTERS[name])
    assert_honest(solution, BLOCKS)
    assert np.mean(np.abs(solution.x - BLOCKS) < 2 * solution.spread().std()) < 0.75


TERMS = {
    "plain": {},
    "cgls": {"filter": "cgls"},
    "oversmoothed": {"filter": sip.Tikhonov(3.0)},
    "undersmoothed": {"filter": sip.Tikhonov(1e-7)},
    "noise": {"noise": 0.01},
    "penalty": {"penalty": np.diff(np.eye(60), 2, axis=0)},
    "prior": {"prior": 0.5},
    "nuisance": {"nuisance": np.cos(np.arange(90))},
    "bounds": {"bounds": (0, None)},
}


@pytest.mark.parametrize("name", TERMS)
def test_every_term(name, route):
    assert_honest(sip.solve(BLUR, DATA, **TERMS[name]), BLOCKS)


@pytest.mark.parametrize("name", ["plain", "cgls", "nuisance"])
def test_matrix_free(monkeypatch, name):
    monkeypatch.setattr(linear, "_DECOMPOSE_UP_TO", 0)
    assert_honest(sip.solve(BLUR, DATA, method="golub-kahan", **TERMS[name]), BLOCKS)


def test_complex_data_and_a_skew_inner_product(route):
    assert_honest(sip.solve(BLUR, BLUR @ BLOCKS * 1j + 0.01 * normal(0, 90, complex=True)), 1j * BLOCKS)
    assert_honest(
        sip.solve(BLUR * (1 + 1j), BLUR @ BLOCKS * (1 + 1j) + 0.01 * normal(0, 90, complex=True), real=True), BLOCKS
    )
    assert_honest(sip.solve(sip.asoperator(BLUR, skewed(60, False)), DATA), BLOCKS, size=5)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_units_do_not_matter(scale, route):
    expected = sip.solve(BLUR, DATA).std()
    assert sip.solve(BLUR * scale, DATA).std() * scale == pytest.approx(expected, rel=1e-3)
    assert sip.solve(BLUR, DATA * scale).std() / scale == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", ["shaw", "wing", "abel", "heat"])
def test_the_catalogue(name):
    problem = sip.problems.named(name, 48)
    lower, upper = sip.solve(problem.operator, problem.noisy(1e-3)).band()
    assert np.mean((lower <= problem.solution) & (problem.solution <= upper)) >= 0.85


@pytest.mark.parametrize("size", [0, 1])
def test_stated_noise_counts_though_the_data_do_not_show_it(size, route):
    solution = sip.solve(BLUR, size * BLUR @ np.sin(3 * T), sip.Tikhonov(1e-2), noise=0.1)
    assert np.linalg.norm(solution.std()) > 0.2 * np.linalg.norm(solution.spread().std())


def test_what_the_data_do_not_see_is_in_the_band():
    seen = np.r_[:20, 40:60]
    std = sip.solve(np.eye(60)[seen], np.sin(9 * T[seen]) + 0.01 * normal(0, 40)).std()
    assert std[25:35].min() > 10 * std[seen].max()


def test_between_the_nodes_and_in_an_rkhs():
    t, points = np.linspace(0, 1, 41), np.linspace(0, 1, 80)

    def truth(t):
        return np.abs(t - 0.4)

    A = sip.IntegralOperator(np.minimum, sip.L2((0, 1), 40), points)
    assert_honest(sip.solve(A, A @ truth + 1e-4 * normal(0, 80)), truth(t), t)
    fit = sip.solve(sip.SamplingOperator(GAUSS, points), truth(points) + 0.03 * normal(0, 80))
    assert_honest(fit, truth(t), t)
    assert fit.std(2.0) > 5 * fit.std(0.5)


def test_the_band_does_not_swell_where_gauss_nodes_crowd():
    def std(grid):
        X = sip.L2((0, 1), 48, grid)
        A = sip.IntegralOperator(lambda s, t: np.exp(-50 * (s - t) ** 2), X, np.linspace(0, 1, 100))
        return sip.solve(A, A @ (lambda t: np.maximum(1 - 4 * abs(t - 0.4), 0)) + 2e-3 * normal(0, 100)).std()

    assert std("gauss").max() < 3 * std("uniform").max()


def test_a_large_image_uses_its_structure():
    image = sip.problems.phantom(96)
    A = sip.Convolution(sip.problems.gaussian_psf(2), image.shape, "periodic")
    solution = sip.solve(A, A @ image + 0.01 * normal(0, 96, 96))
    assert solution.error().known is not None
    assert_honest(solution, image, share=0.85)
    assert relative_error(solution.error().samples(200).std(axis=-1), solution.std()) < 0.25


def test_correlated_noise_widens_the_band():
    A, x, _ = gravity(100)
    errors = normal(1, 139)
    white, red = errors[:100], np.convolve(errors, 0.85 ** np.arange(40), "valid")
    widths = [sip.solve(A, A @ x + 0.02 * e / e.std()).functional(np.ones(100)).std for e in (white, red)]
    assert widths[1] > 1.5 * widths[0]


def test_the_five_calls_describe_one_distribution():
    solution, u = sip.solve(BLUR, DATA), normal(2, 60)
    covariance = solution.covariance().to_matrix()
    assert solution.std() == pytest.approx(np.sqrt(covariance.diagonal()))
    assert solution.functional(u).std == pytest.approx(np.sqrt(u @ covariance @ u))
    assert solution.functional(1).std == pytest.approx(np.sqrt(covariance.sum()))
    assert solution.band(0.9).upper == pytest.approx(solution.x + 1.6448536 * solution.std())
    assert solution.propagate(u.dot) == pytest.approx(solution.functional(u), rel=0.08)
    assert pickle.loads(pickle.dumps(solution)).std() == pytest.approx(solution.std())


def test_propagate_follows_a_ratio_and_a_peak():
    t = np.linspace(0, 1, 200)
    solution = sip.solve(np.c_[t**0, t], 2 + 3 * t + 0.05 * normal(0, 200))
    (a, b), covariance = solution.x, solution.covariance().to_matrix()
    slope = np.array([-b / a**2, 1 / a])
    assert solution.propagate(lambda x: x[1] / x[0]) == pytest.approx(
        (b / a, np.sqrt(slope @ covariance @ slope)), rel=0.08
    )
    peak, error = sip.solve(BLUR, DATA).propagate(lambda x: T[35 + x[35:].argmax()])
    assert abs(peak - 0.7) < 2 * error < 0.1
    with pytest.raises(ValueError, match="not finite"):
        sip.solve(BLUR, DATA).propagate(lambda x: np.sqrt(x[-3] + abs(x[-3]) / 2) if x[-3] > 0 else np.nan)


def test_a_residual_that_is_not_noise_is_remarked_on():
    assert "residual is" not in repr(sip.solve(BLUR, DATA))
    assert "not white noise" in repr(sip.solve(BLUR[:, :40], DATA))
    assert "times the stated noise" in repr(sip.solve(BLUR, DATA, noise=0.001))


def test_a_plain_curve_in_a_short_residual_is_remarked_on():
    t = np.linspace(0, 1, 20)
    assert "not white noise" in sip.solve(np.c_[t**0, t], t**2 + 0.002 * normal(0, 20)).remark
    assert not any(sip.solve(np.c_[t**0, t], t + 0.002 * normal(seed, 20)).remark for seed in range(20))


@pytest.mark.parametrize(("psf", "lam", "remarked"), [([1, 2, 1], 16.0, True), ([-1, 2, -1], 0.3, False)])
def test_the_remark_on_many_data_takes_three_refits(monkeypatch, psf, lam, remarked):
    """A high-pass operator leaves the low frequencies of white noise in the residual, which is no fault."""
    A, t = sip.Convolution(np.array(psf, float), 12000, "periodic"), np.arange(12000)
    solution = sip.solve(A, A @ np.sin(t * np.pi / 500) + 0.01 * normal(0, 12000), sip.Tikhonov(lam))
    assert np.corrcoef(solution.residual[1:], solution.residual[:-1])[0, 1] > 0.5
    columns, refit = [], Fit.refit
    monkeypatch.setattr(Fit, "refit", lambda fit, y: columns.append(y.shape[1]) or refit(fit, y))
    assert bool(solution.remark) == remarked
    assert sum(columns) <= 3


def test_the_band_does_not_swell_on_a_graded_mesh():
    nodes = np.linspace(0, 1, 50) ** 2
    weights = np.gradient(nodes)
    M = weights / (1 + (12 * (np.linspace(0, 1, 90)[:, None] - nodes)) ** 2)
    y = M @ np.cos(7 * nodes) + 1e-3 * normal(0, 90)
    weighted = sip.solve(sip.asoperator(M, sip.Euclidean(50, weights)), y)
    assert np.mean(np.abs(weighted.x - np.cos(7 * nodes)) < 2 * weighted.std()) > 0.9
    assert weighted.std().max() < np.abs(weighted.x).max()


def test_a_density_on_a_logarithmic_grid():
    X = sip.L2((1e-3, 10), 60, "log")
    A = sip.IntegralOperator(lambda s, t: np.exp(-s / t), X, np.geomspace(2e-3, 10, 100))
    density = np.exp(-(np.log(X.nodes / 0.1) ** 2) / 2) / X.nodes
    solution = sip.solve(A, A @ density + 0.005 * normal(0, 100))
    assert np.mean(np.abs(solution.x - density) < 2 * solution.std()) > 0.9
    assert X.norm(solution.std()) < 15 * X.norm(solution.x - density)


def test_the_band_holds_what_a_baseline_hides():
    s, t = np.linspace(0, 1, 60), np.linspace(0, 1, 40)
    wide, narrow = 1 / (1 + (25 * (s[:, None] - t)) ** 2), np.exp(-((12 * (s[:, None] - t)) ** 2))
    for A, x in ((wide, 1.0 * (abs(t - 0.5) < 0.3)), (narrow, np.minimum(t, 1 - t) + 0.2 * np.sin(25 * t))):
        assert_honest(sip.solve(A, A @ x + 0.003 * (A @ x).max() * normal(0, 60), nuisance=np.vander(s, 3)), x)


def test_the_deviations_are_computed_once_and_stay_as_they_are(monkeypatch):
    solution = sip.solve(BLUR, DATA)
    expected = solution.std().copy()
    solution.std()[:] = 0
    monkeypatch.setattr(spread, "entry_deviations", None)
    assert solution.band().upper == pytest.approx(solution.x + 1.959964 * expected)

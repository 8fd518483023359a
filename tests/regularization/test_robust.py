"""Outliers; and error bars, paths and studies of fits that are not quadratic."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from enrolled import normal, relative_error

import spectral_ip as sip

N = 60
T = (np.arange(N) + 0.5) / N
A = np.exp(-(((T[:, None] - T) / 0.05) ** 2))
PEAK, STEP = np.exp(-(((T - 0.4) / 0.06) ** 2)), 1.0 * (np.abs(T - 0.4) < 0.15)
WILD = [0, 22, 23, 50]


def spoilt(y, size):
    y = y.copy()
    y[WILD] += size * np.array([1, -1.3, -0.8, 0.7])
    return y


@pytest.mark.parametrize("size", [2, 1e6])
@pytest.mark.parametrize(
    ("x", "options"),
    [(PEAK, {}), (PEAK, {"bounds": (0, None), "noise": 0.01}), (STEP, {"penalty": sip.TotalVariation()})],
    ids=range(3),
)
def test_outliers_are_shown_and_do_no_harm(x, options, size):
    clean = A @ x + 0.01 * normal(0, N)
    found = sip.solve(A, y := spoilt(clean, size), misfit="robust", **options)
    assert np.flatnonzero(found.robust_weights < 0.5).tolist() == WILD
    assert relative_error(found.x, x) < 0.01 + 1.5 * relative_error(sip.solve(A, clean, **options).x, x)
    assert found.residual == pytest.approx(y - A @ found.x)


@pytest.mark.parametrize("level", [1e-2, 1e-4])
def test_a_lone_peak_is_no_outlier(level):
    y = A @ PEAK + level * normal(1, N)
    assert sip.solve(A, y, misfit="robust").x == pytest.approx(sip.solve(A, y).x)


def test_outliers_that_an_integral_could_fit():
    M, x = np.tri(N), np.sin(np.pi * T)
    found = sip.solve(M, spoilt(M @ x + 0.05 * normal(0, N), 50), misfit="robust")
    assert relative_error(found.x, x) < 0.1


@pytest.mark.parametrize("fill", [-9999, 1e20, 9.97e36])
def test_fill_values_of_any_size(fill):
    clean = A @ PEAK + 0.01 * normal(0, N)
    found = sip.solve(A, np.where(np.isin(np.arange(N), [5, 22]), fill, clean), misfit="robust")
    assert relative_error(found.x, PEAK) < 1.5 * relative_error(sip.solve(A, clean).x, PEAK)


@pytest.mark.parametrize(("m", "n", "every"), [(7, 1, 7), (40, 3, 5)])
def test_outliers_that_raise_every_residual(m, n, every):
    M, wild = np.vander(np.linspace(-1, 1, m), n), np.arange(m) % every == 2
    y = M @ np.ones(n) + 0.05 * normal(0, m) + 7 * wild
    assert sip.solve(M, y, misfit="robust").x == pytest.approx(np.linalg.lstsq(M[~wild], y[~wild])[0], abs=1e-3)


def tail(n):
    lag = np.arange(n)[:, None] - np.arange(n)
    return np.exp(-np.abs(lag) / 6) * (lag >= 0)


@pytest.mark.parametrize("seed", range(3))
def test_doubt_does_not_spread_from_the_end_of_a_record(seed):
    exact = tail(120) @ np.linspace(0, 1, 120) ** 2
    found = sip.solve(tail(120), exact + 2e-3 * exact.std() * normal(seed, 120), misfit="robust")
    assert (found.robust_weights[:-3] == 1).all()


@pytest.mark.parametrize("seed", range(3))
def test_spikes_that_a_smooth_fit_cannot_predict_are_no_outliers(seed):
    x = 1.0 * (np.arange(120) % 37 == 20)
    y = tail(120) @ x + 2e-3 * (tail(120) @ x).std() * normal(seed, 120)
    plain, robust = (sip.solve(tail(120), y, penalty=sip.Sparsity(), misfit=misfit).x for misfit in (None, "robust"))
    assert relative_error(robust, x) < 1.3 * relative_error(plain, x)


def test_outliers_that_total_variation_could_fit_are_told_from_edges():
    y = STEP + 0.02 * normal(0, N)
    y[[7, 24, 45]] += 2, -2, 1.5
    found = sip.solve(np.eye(N), y, misfit="robust", penalty=sip.TotalVariation())
    assert np.flatnonzero(found.robust_weights < 0.5).tolist() == [7, 24, 45]
    assert relative_error(found.x, STEP) < 0.03


def test_outliers_on_a_slope_that_total_variation_follows_point_by_point():
    x = np.sin(np.arange(50) / 8)
    y = x + 0.02 * normal(0, 50) + 2 * np.isin(np.arange(50), [9, 30])
    assert relative_error(sip.solve(np.eye(50), y, misfit="robust", penalty=sip.TotalVariation()).x, x) < 0.05


def test_hot_pixels():
    test = sip.problems.deblur(48, 1.5)
    clean, hot = test.operator @ test.solution + 0.003 * normal(0, 48, 48), normal(1, 48, 48) > 1.65
    found = sip.solve(test.operator, clean + hot, misfit="robust")
    assert found.method == "dct"
    assert ((found.robust_weights < 0.5) == hot).all()


def test_each_column_has_its_own_outliers():
    clean = A @ PEAK + 0.01 * normal(1, N)
    both = sip.solve(A, np.c_[spoilt(clean, 3), clean], "tsvd", misfit="robust")
    assert (both.robust_weights < 0.5).sum(axis=0).tolist() == [4, 0]
    assert both.column(0).x == pytest.approx(both.x[:, 0])


def test_correlated_noise_is_refused():
    with pytest.raises(ValueError, match="no covariance"):
        sip.solve(A, T, misfit="robust", covariance=np.eye(N) + 0.3)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": sip.TotalVariation()},
        {"penalty": sip.Sparsity()},
        {"misfit": "poisson"},
        {"misfit": "poisson", "penalty": sip.TotalVariation()},
        {"misfit": "robust"},
    ],
    ids=range(5),
)
def test_bands_hold_the_truth(options):
    x, misfit = 200 * STEP, options.get("misfit")
    y = np.random.default_rng(0).poisson(A @ x) if misfit == "poisson" else A @ x + 5 * normal(0, N)
    found = sip.solve(A, spoilt(y, 900) if misfit == "robust" else y, **options)
    lower, upper = found.band()
    assert np.mean((lower <= x) & (x <= upper)) > 0.85
    assert np.linalg.norm(found.std()) < np.linalg.norm(x)
    assert found.plot()[2].collections
    plt.close("all")


def test_an_image_of_counts_with_empty_regions():
    i, j = np.ogrid[:72, :72]
    x, blur = 300.0 * (np.hypot(i - 20, j - 20) < 10), sip.Convolution(sip.problems.gaussian_psf(1.5), (72, 72))
    found = sip.solve(blur, np.random.default_rng(0).poisson((blur @ x).clip(0)), misfit="poisson")
    assert 0.3 < np.linalg.norm(found.std()) / np.linalg.norm(found.x - x) < 3
    assert found.diagnostics().chi_squared_p > 1e-3


def test_the_scatter_of_a_mean_count():
    found = sip.solve(np.ones((50, 1)), np.arange(50) % 3, sip.Tikhonov(0), misfit="poisson")
    assert found.spread(400).std() == pytest.approx(np.sqrt(found.x / 50), rel=0.15)


def test_a_stated_total_has_no_error():
    found = sip.solve(A, A @ PEAK + 0.01 * normal(0, N), constraints=(np.ones(N), PEAK.sum()))
    assert found.functional(np.ones(N)).std < 1e-10 < found.functional(T).std


def test_a_study_of_penalties_and_misfits():
    variants = {"plain": {}, "tv": {"penalty": sip.TotalVariation()}, "robust": {"misfit": "robust"}}
    study = sip.compare(
        sip.problems.TestProblem(A, STEP), "tikhonov", "auto", noise_levels=[0.01], draws=2, variants=variants
    )
    errors = {name: np.median(study.case(variant=name).errors) for name in variants}
    assert errors["tv"] < errors["plain"] / 2
    assert errors["robust"] == pytest.approx(errors["plain"], rel=0.1)

"""Problems on which a default rule easily goes wrong."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr, spsolve

import spectral_ip as sip


def error(x, truth):
    return np.linalg.norm(np.ravel(x) - np.ravel(truth)) / np.linalg.norm(truth)


def tridiagonal(n, centre, side):
    return sp.diags([side, centre, side], [-1, 0, 1], shape=(n, n), format="csr")


def best_tikhonov_error(A, y, truth):
    U, s, Vh = np.linalg.svd(A, full_matrices=False)
    return min(error(Vh.T @ (s / (s**2 + lam) * (U.T @ y)), truth) for lam in s[0] ** 2 * np.logspace(-12, 1, 53))


def lorentzian_blur():
    k = np.arange(32)
    A, x = 1 / (1 + ((k[:, None] - k) / 3) ** 2), np.sin(np.pi * (k + 0.5) / 32)
    return A, A @ x + 0.01 * (A @ x).max() * np.random.default_rng(0).standard_normal(32), x


def test_large_well_conditioned_system():
    """tridiag(-1, 3, -1), of condition 5, with exact data at n = 1200 gives the plain solution, as at n = 1000."""
    A, x = tridiagonal(1200, 3.0, -1.0), np.sin(np.linspace(0, 7, 1200))
    got = error(sip.solve(A, A @ x).x, x)
    assert got < 1e-4, f"relative error {got:.3g}"


def test_poisson_on_a_40_by_40_grid():
    """The five-point Poisson equation on 40 x 40 gives spsolve's answer, as it does on 24 x 24."""
    T = tridiagonal(40, 2.0, -1.0)
    A, b = sp.kronsum(T, T).tocsr(), np.ones(1600)
    got = error(sip.solve(A, b).x, spsolve(A, b))
    assert got < 1e-3, f"relative error {got:.3g}"


def test_spikes_from_their_running_sum():
    """Spikes from a running sum of 1,100 entries with 0.1% noise have an error near 0.04, as numpy.diff gives."""
    A, x = np.tril(np.ones((1100, 1100))), 1.0 * (np.arange(1100) % 97 == 9)
    y = A @ x + 1e-3 * (A @ x).std() * np.random.default_rng(0).standard_normal(1100)
    got, plain = error(sip.solve(A, y).x, x), error(np.diff(y, prepend=0), x)
    assert got < 3 * plain, f"relative error {got:.3g}, plain differences {plain:.3g}"


def test_known_zero_at_the_origin():
    """Differentiating 50 noisy samples with y(0) set to its exact value 0 has an error near 0.2, as without that."""
    X = sip.L2((0, 1), n=64)
    s = np.linspace(0, 1, 50)
    A = sip.SamplingOperator(X, s) @ sip.IntegralOperator(lambda s, t: t <= s, X)
    y = 1 - np.cos(s) + 0.002 * np.random.default_rng(0).standard_normal(50)
    y[0] = 0
    got = error(sip.solve(A, y).x, X.sample(np.sin))
    assert got < 0.6, f"relative error {got:.3g}"


def test_one_zero_row():
    """The added equation 0 = 0 changes no Tikhonov solution, so the error stays within 3 times the best."""
    A, y, x = lorentzian_blur()
    got, best = error(sip.solve(np.vstack([A, np.zeros(32)]), np.append(y, 0)).x, x), best_tikhonov_error(A, y, x)
    assert got < 3 * best, f"relative error {got:.3g}, best {best:.3g}"


def test_real_data_of_complex_type():
    """y + 0j with real=True is the same problem as y, so the error stays within 3 times the best."""
    A, y, x = lorentzian_blur()
    got, best = error(sip.solve(A, y + 0j, real=True).x, x), best_tikhonov_error(A, y, x)
    assert got < 3 * best, f"relative error {got:.3g}, best {best:.3g}"


def test_error_bars_after_a_repeated_row():
    """With one measurement entered twice, the estimated noise is within a factor 3 of the true 0.01 max(Ax)."""
    A, y, x = lorentzian_blur()
    got, true = sip.solve(np.vstack([A, A[5]]), np.append(y, y[5])).noise, 0.01 * (A @ x).max()
    assert true / 3 < got < 3 * true, f"noise {got:.3g}, true {true:.3g}"


def test_permuted_unknowns():
    """Renumbering the unknowns of a 50-point Poisson equation only renumbers its solution, numpy.linalg.solve's."""
    rng = np.random.default_rng(1)
    A, b = tridiagonal(50, 2.0, -1.0).toarray()[:, rng.permutation(50)], rng.random(50)
    got = error(sip.solve(A, b).x, np.linalg.solve(A, b))
    assert got < 1e-2, f"relative error {got:.3g}"


def test_condition_number_eleven():
    """A 50 x 50 positive definite system of condition 11 gives numpy.linalg.solve's answer, as at condition 9."""
    rng = np.random.default_rng(0)
    Q, b = np.linalg.qr(rng.standard_normal((50, 50)))[0], rng.standard_normal(50)
    A = Q * np.linspace(1, 11, 50) @ Q.T
    got = error(sip.solve(A, b).x, np.linalg.solve(A, b))
    assert got < 1e-6, f"relative error {got:.3g}"


def test_noisy_system_of_condition_nine():
    """An exponential filter of condition 9 with 10% noise is regularised: within 2 times the best error, about 0.15."""
    k = np.arange(200)
    A, x = np.tril(0.8 ** abs(k[:, None] - k)), np.sin(6 * k / 199)
    y = A @ x + 0.1 * np.sqrt(np.mean((A @ x) ** 2)) * np.random.default_rng(0).standard_normal(200)
    got, best = error(sip.solve(A, y).x, x), best_tikhonov_error(A, y, x)
    assert got < 2 * best, f"relative error {got:.3g}, best {best:.3g}"


def test_second_difference_matrix():
    """tridiag(-1, 2, -1) with a rough solution and 5% noise has an error near 0.4, in any order of the unknowns."""
    rng = np.random.default_rng(0)
    A, x = tridiagonal(200, 2.0, -1.0).toarray(), rng.standard_normal(200)
    y = A @ x + 0.05 * (A @ x).std() * rng.standard_normal(200)
    for order in (np.arange(200), rng.permutation(200)):
        assert error(sip.solve(A[:, order], y).x, x[order]) < 0.7


def test_band_pass_wavelet():
    """Layers under a wavelet with no mean lie along small singular values, and are no noise: the best error is 0.07."""
    t = np.linspace(0, 1, 100)
    d = (t[:, None] - t) / 0.02
    A, x = (1 - 2 * d**2) * np.exp(-(d**2)), 1 + (t > 0.3) - 1.5 * (t > 0.7)
    y = A @ x + 0.01 * (A @ x).std() * np.random.default_rng(0).standard_normal(100)
    got = error(sip.solve(A, y).x, x)
    assert got < 0.15, f"relative error {got:.3g}"


def test_tomography_with_a_fine_detector():
    """The Shepp-Logan phantom at 128 x 128, from 120 angles with 2% noise, is within 1.15 times the best error."""
    u, v = (c.ravel() - 63.5 for c in np.indices((128, 128)))
    views = []
    for angle in np.linspace(0, np.pi, 120, endpoint=False):
        low, part = np.divmod(u * np.sin(angle) + v * np.cos(angle) + 91.5, 1)
        where = np.r_[low, low + 1].astype(int), np.tile(np.arange(128**2), 2)
        views.append(sp.csr_array((np.r_[1 - part, part], where), shape=(184, 128**2)))
    A, x = sp.vstack(views, format="csr"), sip.problems.phantom(128).ravel()
    y = A @ x + 0.02 * np.sqrt(np.mean((A @ x) ** 2)) * np.random.default_rng(0).standard_normal(A.shape[0])
    best = min(error(lsqr(A, y, lam**0.5, 1e-5, 1e-5)[0], x) for lam in (4, 16, 64))
    assert error(sip.solve(A, y).x, x) < 1.15 * best


def test_a_tall_system_that_is_fitted_exactly():
    """Seventy equations to spare, all met, outweigh the flat spectrum that looks like noise."""
    rng = np.random.default_rng(0)
    A = (1 + 0.02 * rng.standard_normal((80, 10))) * np.logspace(0, 2, 10)
    x = rng.standard_normal(10) / np.logspace(0, 2, 10)
    assert error(sip.solve(A, A @ x).x, x) < 1e-9


def test_every_row_entered_twice():
    A, y, x = lorentzian_blur()
    assert error(sip.solve(np.vstack([A, A]), np.r_[y, y]).x, x) < 3 * best_tikhonov_error(A, y, x)


def test_a_good_prior_leaves_data_that_are_all_noise():
    rng = np.random.default_rng(0)
    A, x = tridiagonal(100, 3.0, 1.0).toarray(), np.linspace(1, 2, 100)
    y = A @ x + 0.3 * rng.standard_normal(100)
    for options in ({"prior": x + 0.001}, {"penalty": np.diff(np.eye(100), 2, axis=0)}):
        assert error(sip.solve(A, y, **options).x, x) < error(np.linalg.solve(A, y), x) / 3


def test_a_spectral_line_in_the_stop_band_of_a_long_signal():
    rng, d = np.random.default_rng(0), np.arange(-60, 61) / 10
    x = np.sin(2 * np.pi * np.arange(100_000) * 0.003) + (rng.random(100_000) < 0.01)
    A = sip.Convolution((1 - 2 * d**2) * np.exp(-(d**2)), x.shape, "periodic")
    y = A @ x + 0.05 * (A @ x).std() * rng.standard_normal(len(x))
    best = min(error(sip.solve(A, y, sip.Tikhonov(lam)).x, x) for lam in np.logspace(-6, 0, 7))
    assert error(sip.solve(A, y).x, x) < 1.2 * best


def test_the_blurred_image_as_the_prior():
    problem = sip.problems.deblur(96, np.ones((1, 15)) / 15)
    y = problem.noisy(0.03)
    prepared = sip.prepare(problem.operator, prior=y)
    best = min(problem.error(prepared.solve(y, sip.Tikhonov(lam)).x) for lam in np.logspace(-4, 0, 17))
    assert problem.error(prepared.solve(y).x) < 1.1 * best


@pytest.mark.parametrize("m", [2, 3, 6, 7, 30])
def test_a_column_that_is_all_baseline(m):
    ramp = np.arange(m) - (m - 1) / 2
    solution = sip.solve(np.eye(m), np.column_stack([np.ones(m), 1 + ramp]), nuisance=np.ones(m))
    assert solution.x == pytest.approx(np.column_stack([np.zeros(m), ramp]), abs=1e-12)


def test_zero_data_of_a_complex_matrix_without_its_svd():
    A = np.exp(1j * np.outer(np.arange(6), np.arange(4)))
    assert not sip.solve(A, np.zeros(6), method="golub-kahan").x.any()


@pytest.mark.parametrize("stated", ["noise", "covariance"])
@pytest.mark.parametrize("shape", ["peak", "power", "decay"])
def test_noise_in_proportion_to_data_that_span_decades(shape, stated):
    t = np.linspace(1, 10, 80)
    A = np.exp(-((t[:, None] - t) ** 2) / 0.18)
    x = {"peak": np.exp(-((t - 5) ** 2)) + 1e-3, "power": t**-4, "decay": np.exp(-t)}[shape]
    y = A @ x * (1 + 1e-3 * np.random.default_rng(0).standard_normal(80))
    found = sip.solve(A, y, **{stated: 1e-3 * y if stated == "noise" else np.diag((1e-3 * y) ** 2)}).x
    u, s, vh = np.linalg.svd(A / y[:, None])
    best = min(np.linalg.norm(s / (s**2 + lam) * u.sum(axis=0) @ vh - x) for lam in np.logspace(-10, 8, 73))
    assert np.linalg.norm(found - x) < 2.5 * best


def test_graded_columns_do_not_outvote_a_stated_level():
    i = np.arange(1.0, 51)
    A, x = np.diag(0.7**i), i**-0.5
    y = A @ x + 1e-3 * np.random.default_rng(0).standard_normal(50)
    assert np.linalg.norm(sip.solve(A, y, prior=0.99 * x, noise=1e-3).x - x) < 0.03


@pytest.mark.parametrize("prior", [None, 0.1])
def test_the_size_of_a_nuisance_term_does_not_matter(prior):
    y = np.sin(np.arange(200) / 10) + 0.01 * np.random.default_rng(0).standard_normal(200)
    small, large = (sip.solve(np.eye(200), y + c, nuisance=np.ones(200), prior=prior).x for c in (0, 30))
    assert large == pytest.approx(small, abs=1e-8)


@pytest.mark.parametrize("boundary", ["reflect", "periodic"])
@pytest.mark.parametrize("width", [0.75, 0.85])
def test_an_image_whose_noise_was_smoothed_by_interpolation(width, boundary):
    x = 0.5 + scipy.ndimage.gaussian_filter(sip.problems.phantom(64), 0.7)
    A = sip.Convolution(sip.problems.gaussian_psf(1.6), x.shape, boundary)
    noise = scipy.ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(x.shape), width)
    y = A @ x + 0.01 * noise / noise.std()
    best = np.linalg.norm(sip.path(A, y, parameters=np.logspace(0, -8, 17)).x - x[..., None], axis=(0, 1)).min()
    assert np.linalg.norm(sip.solve(A, y).x - x) < 2 * best


def test_a_prior_of_zeros_with_a_derivative_penalty_changes_little():
    t = np.linspace(0, 1, 30)
    A, x = np.exp(-((np.linspace(0, 1, 60)[:, None] - t) ** 2) / 0.01), np.exp(-((t - 0.5) ** 2) / 0.02)
    y = (A @ x + 0.01 * np.std(A @ x) * np.random.default_rng(0).standard_normal((8, 60))).T
    found = sip.solve(A, y, penalty=np.diff(np.eye(30), axis=0), prior=np.zeros(30)).x
    assert np.linalg.norm(found.T - x, axis=1).max() < 0.05 * np.linalg.norm(x)

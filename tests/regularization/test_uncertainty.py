import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from enrolled import FILTERS, GAUSS, fixed, gravity, normal, relative_error, skewed, summation

import spectral_ip as sip
from spectral_ip.regularization.model import standard_form
from spectral_ip.regularization.model.penalty_inverse import Penalty, _NoInverse
from spectral_ip.regularization.routes import linear

M, N = 14, 9
MATRIX, DATA, SIGMA = normal(0, M, N) * 0.5 ** np.arange(N), normal(1, M), np.linspace(0.1, 0.3, M)
GENERAL = {"penalty": np.diff(np.eye(N), axis=0), "nuisance": normal(2, M, 2), "prior": normal(3, N)}


@pytest.mark.parametrize("name", [name for name in FILTERS if name != "cgls"])
@pytest.mark.parametrize("options", [{}, GENERAL], ids=["plain", "general"])
@pytest.mark.parametrize("complex", [False, True])
def test_against_the_matrix_of_the_solver(name, options, complex):
    X = skewed(N, complex)
    problem, filter = sip.prepare(sip.asoperator(MATRIX, X), noise=SIGMA, **options), fixed(FILTERS[name], 0.3)
    zero, units = problem.solve(np.zeros(M), filter), problem.solve(np.eye(M), filter)
    G, solution, u = units.x - zero.x[:, None], problem.solve(DATA, filter), normal(4, N)
    covariance = G * SIGMA**2 @ G.conj().T
    assert solution.spread().std() == pytest.approx(np.sqrt(covariance.diagonal().real))
    assert solution.spread().covariance() @ u == pytest.approx(covariance @ X.lower(u[:, None])[:, 0])
    assert solution.resolution().to_matrix() == pytest.approx(G @ MATRIX)
    assert solution.spread().functional(u).std == pytest.approx(np.linalg.norm(X.inner(u, G) * SIGMA))
    assert X.inner(solution.averaging_kernel(3), u) == pytest.approx((G @ MATRIX @ u)[3])
    if options:
        expected = np.linalg.norm((units.nuisance - zero.nuisance[:, None]) * SIGMA, axis=1)
        assert solution.spread().nuisance_std() == pytest.approx(expected)


def test_least_squares_gives_the_classical_intervals():
    t = np.linspace(0, 1, 12)
    y = 1 + 2 * t + 0.1 * normal(0, 12)
    solution, line = sip.solve(np.c_[t**0, t], y, sip.Tikhonov(0)), scipy.stats.linregress(t, y)
    assert solution.std() == pytest.approx([line.intercept_stderr, line.stderr])
    assert solution.band(0.9).upper - solution.x == pytest.approx(scipy.stats.t.ppf(0.95, 10) * solution.std())


@pytest.mark.parametrize("rows", [M, 6])
def test_posterior_is_the_inverse_hessian(rows):
    matrix, L, terms = MATRIX[:rows], GENERAL["penalty"], GENERAL["nuisance"][:rows]
    posterior = sip.solve(matrix, DATA[:rows], sip.Tikhonov(0.2), noise=0.3, penalty=L, nuisance=terms).posterior()
    joint = np.hstack([matrix, terms])
    expected = 0.09 * np.linalg.inv(joint.T @ joint + 0.2 * scipy.linalg.block_diag(L.T @ L, 0, 0))
    assert posterior.covariance().to_matrix() == pytest.approx(expected[:N, :N])
    assert np.r_[posterior.std(), posterior.nuisance_std()] == pytest.approx(np.sqrt(expected.diagonal()))
    assert relative_error(np.cov(posterior.samples(20000)), expected[:N, :N]) < 0.04


def test_rkhs_posterior_is_the_gaussian_process():
    x, t, sigma, lam = np.linspace(0, 1, 15), np.array([0.03, 0.5, 1.4]), 0.1, 1e-3
    solution = sip.solve(sip.SamplingOperator(GAUSS, x), np.sin(5 * x), sip.Tikhonov(lam), noise=sigma)
    weights = np.linalg.solve(GAUSS.kernel(x) + 15 * lam * np.eye(15), GAUSS.kernel(x, t))
    variance = sigma**2 / (15 * lam) * (1 - np.sum(weights * GAUSS.kernel(x, t), axis=0))
    assert solution.spread().std(t) == pytest.approx(sigma * np.linalg.norm(weights, axis=0), rel=1e-6)
    assert solution.posterior().std(t) == pytest.approx(np.sqrt(variance), rel=1e-6)
    assert solution.posterior().samples(4000, t).std(axis=1) == pytest.approx(np.sqrt(variance), rel=0.06)


def test_off_the_grid():
    X = sip.L2((0, 1), 20)
    A = sip.IntegralOperator(np.minimum, X, np.linspace(0, 1, 30))
    solution = sip.solve(A, A @ np.sin, sip.Tikhonov(1e-5), noise=0.01)
    assert solution.std(X.nodes[[3, 9]]) == pytest.approx(solution.std()[[3, 9]])
    assert X.inner(solution.averaging_kernel(0.4), np.sin) == pytest.approx(solution(0.4))


@pytest.mark.parametrize("options", [{}, {"nuisance": np.ones(40)}], ids=["plain", "nuisance"])
def test_matrix_free_route_agrees(monkeypatch, options):
    A, _, y = summation(40)
    exact = sip.solve(A, y, sip.Tikhonov(1e-2), noise=0.01, **options)
    expected = exact.spread().std(), exact.posterior().std(), exact.averaging_kernel(7)
    monkeypatch.setattr(linear, "_DECOMPOSE_UP_TO", 0)
    solution = sip.solve(A, y, sip.Tikhonov(1e-2), noise=0.01, method="golub-kahan", **options)
    found = solution.spread().std(), solution.posterior().std(), solution.averaging_kernel(7)
    assert max(map(relative_error, found, expected)) < 1e-6
    assert relative_error(solution.spread(draws=30).std(), expected[0]) < 0.25


def test_real_unknowns_count_both_parts_of_the_noise():
    matrix = normal(0, 200, 3, complex=True)
    y = matrix @ [1, 2, 3] + 0.1 / np.sqrt(2) * normal(1, 200, complex=True)
    given, estimated = (sip.solve(matrix, y, sip.Tikhonov(0), real=True, noise=noise) for noise in (0.1, None))
    assert given.std() == pytest.approx(np.sqrt(0.005 * np.linalg.inv((matrix.conj().T @ matrix).real).diagonal()))
    assert estimated.noise == pytest.approx(0.1, rel=0.1)
    assert given.diagnostics().chi_squared == pytest.approx(np.sum(abs(given.residual / 0.1) ** 2))


@pytest.mark.parametrize(
    ("filter", "bounds"), [(sip.CGLS(4), None), (sip.Tikhonov(0.05), (0.1, None))], ids=["cgls", "bounds"]
)
def test_bootstrap_matches_repeated_experiments(filter, bounds):
    A, x, _ = gravity(24)
    problem, data = sip.prepare(A, noise=0.02, bounds=bounds), (A @ x)[:, None] + 0.02 * normal(0, 24, 400)
    solution = problem.solve(data[:, 0], filter)
    assert relative_error(solution.spread().std(), problem.solve(data, filter).x.std(axis=1)) < 0.25
    assert solution.band().lower.min() >= (bounds or [-np.inf])[0]
    with pytest.raises(ValueError, match="linear"):
        solution.resolution()


def test_several_right_hand_sides():
    A, x, y = gravity(20)
    both = sip.solve(A, np.c_[y, 3 * y], "tsvd", prior=np.c_[x / 2, x])
    assert both.std()[:, 1] == pytest.approx(sip.solve(A, 3 * y, "tsvd", prior=x).std())
    assert both.band().lower.shape == (20, 2)
    with pytest.raises(ValueError, match=r"column\(j\)"):
        both.covariance()


def test_refusals():
    with pytest.raises(ValueError, match="cannot be estimated"):
        sip.solve(np.eye(3), [1, 2, 3]).spread()
    with pytest.raises(ValueError, match="only Tikhonov"):
        sip.solve(MATRIX, DATA, "tsvd").posterior()


def test_diagnostics_are_calibrated():
    A, x, _ = gravity(50)
    problem = sip.prepare(A, noise=0.05)
    found = [problem.solve(A @ x + 0.05 * normal(seed, 50), sip.Tikhonov(1e-3)).diagnostics() for seed in range(80)]
    for name in ("chi_squared_p", "whiteness_p"):
        assert scipy.stats.kstest([getattr(d, name) for d in found], "uniform").pvalue > 0.01


def test_diagnostics_notice_faults():
    A, _, y = gravity(100)
    smooth = sip.solve(A, y, sip.Tikhonov(3.0), noise=0.05).diagnostics()
    assert max(smooth.chi_squared_p, smooth.whiteness_p) < 1e-6
    sigma = 0.7 ** np.arange(60)
    for exponent in (0.5, 1.5):
        data = sigma**exponent + 1e-4 * normal(0, 60)
        assert sip.solve(np.diag(sigma), data, noise=1e-4).diagnostics().picard_exponent == pytest.approx(
            exponent, abs=0.2
        )


@pytest.mark.parametrize("boundary", ["periodic", "reflect"])
def test_structure_gives_the_dense_deviations(boundary):
    A = sip.Convolution(np.outer([1, 2, 1], [1, 2, 1]), (6, 8), boundary=boundary)
    dense, y = sip.asoperator(A.to_matrix(), A.domain, A.codomain), normal(0, 6, 8)
    fast, plain = (sip.solve(B, y, sip.Tikhonov(0.5), noise=0.1) for B in (A, dense))
    assert fast.spread().known is not None
    assert fast.spread().std() == pytest.approx(plain.spread().std())
    assert fast.posterior().std() == pytest.approx(plain.posterior().std())


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_the_filters_bias_is_not_taken_for_noise(bounds):
    t = np.linspace(0, 1, 60)
    matrix, noise = np.exp(-1000 * (np.linspace(0, 1, 150)[:, None] - t) ** 2), 1e-4 * normal(0, 150)
    y = matrix @ np.sin(np.pi * t) ** 4 + noise
    solution = sip.solve(matrix, y, bounds=bounds)
    assert solution.residual.std() > 2 * noise.std()
    assert solution.noise == pytest.approx(noise.std(), rel=0.12)
    right, wrong = (sip.solve(matrix, y, bounds=bounds, noise=level).diagnostics() for level in (1e-4, 5e-5))
    assert min(right.noise_p, right.whiteness_p) > 0.01
    assert wrong.noise_ratio == pytest.approx(2, rel=0.15)
    assert wrong.noise_p < 1e-6


@pytest.mark.parametrize(("size", "method"), [(48, "golub-kahan"), (128, "auto")], ids=["projected", "binned"])
def test_noise_of_a_smooth_image(size, method):
    image = np.outer(*[np.sin(np.linspace(0, 3, size)) ** 2] * 2)
    A = sip.Convolution(sip.problems.gaussian_psf(1), image.shape, "reflect")
    assert sip.solve(A, A @ image + 1e-3 * normal(0, size, size), method=method).noise == pytest.approx(1e-3, rel=0.06)


def test_whiteness_follows_the_points_not_their_listing():
    t = np.random.default_rng(0).random(200)
    y = np.sin(3 * t) + 0.05 * np.sin(90 * t) + 0.02 * normal(0, 200)
    assert sip.solve(sip.SamplingOperator(GAUSS, t), y, sip.Tikhonov(1e-4)).diagnostics().whiteness_p < 1e-6


@pytest.mark.parametrize("complex", [False, True])
def test_a_penalty_that_is_applied_as_it_is(monkeypatch, complex):
    A = sip.asoperator(MATRIX * 1e-20, skewed(N, complex))

    def figures():
        solution = sip.solve(A, DATA, sip.Tikhonov(1e-41), noise=SIGMA, **GENERAL | {"prior": None})
        spreads = solution.spread(), solution.posterior()
        found = [solution.averaging_kernel(3), *(s.std() for s in spreads), *(s.nuisance_std() for s in spreads)]
        return solution.method, found

    _, expected = figures()
    monkeypatch.setattr(
        standard_form, "invert_penalty", lambda L: Penalty(_NoInverse(L.domain), L.domain.zeros(0), 0.0)
    )
    method, found = figures()
    assert method == "rational krylov"
    assert max(map(relative_error, found, expected)) < 1e-5


def test_a_band_reaches_past_the_squeezed_scatter_at_a_bound():
    # x = max(0, mean of the data), whose upper 97.5% point about a true 0 is 1.96 standard errors.
    solution = sip.solve(np.ones((4, 1)), [1, -1, 1, -1], sip.Tikhonov(0), noise=2, bounds=(0, None))
    assert np.ravel(solution.spread(2000).band()) == pytest.approx([0, 1.96], abs=0.15)
    assert solution.spread().samples(50).min() == 0

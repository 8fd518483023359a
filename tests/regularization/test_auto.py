import numpy as np
import pytest
import scipy.fft
import scipy.signal
from enrolled import FILTERS, gravity, normal, relative_error, summation

import spectral_ip as sip

A = np.array([[2.0, 1], [1, 3], [0, 1]])


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("M", [np.eye(4), [[2, 1], [1, 3]], A, normal(0, 30, 30), normal(1, 60, 20)], ids=range(5))
def test_default_rule_solves_a_well_posed_system(name, M):
    x = np.arange(1.0, np.shape(M)[1] + 1)
    assert sip.solve(M, M @ x, FILTERS[name]).x == pytest.approx(x, rel=1e-6)


def test_default_rule_inverts_any_data_of_a_well_conditioned_matrix():
    M, y = np.eye(100) + 0.02 * normal(0, 100, 100), normal(1, 100)
    assert sip.solve(M, y).x == pytest.approx(np.linalg.solve(M, y))


KERNELS = {
    "volterra": (lambda s, t: t <= s, None),
    "abel": (lambda s, t: np.where(t < s, (s - t) ** -0.5, 0), 0.5),
    "deriv2": (lambda s, t: np.minimum(s, t) * (np.maximum(s, t) - 1), None),
}


@pytest.mark.parametrize("level", [1e-5, 1e-6, 1e-7, 1e-8])
@pytest.mark.parametrize("truth", [lambda t: t, lambda t: np.sin(np.pi * t)], ids=["ramp", "sine"])
@pytest.mark.parametrize("name", KERNELS)
def test_default_rule_does_not_oversmooth(name, truth, level, request):
    if request.node.callspec.id == "volterra-sine-1e-06":
        reason = "noise that shows in the last two coefficients alone is missed, which doubles the error"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    X = sip.L2((0, 1), 64)
    B = sip.IntegralOperator(KERNELS[name][0], X, singularity=KERNELS[name][1])
    x, ratios = X.sample(truth), []
    for seed in range(7):
        noise = normal(seed, 64) / np.sqrt(X.weights)
        y = B @ x + level * X.norm(B @ x) / X.norm(noise) * noise
        best = X.norm(sip.path(B, y, parameters=np.logspace(-20, 0, 100)).x - x[:, None]).min()
        ratios.append(X.norm(sip.solve(B, y).x - x) / best)
    assert np.median(ratios) <= 1.5


def test_a_stated_level_decides_what_the_data_cannot():
    """Data that a rough x explains exactly, and a smooth one up to noise, are read as they are declared."""
    M, x, _ = summation(30)
    noise = 0.3 * normal(0, 30) * np.linalg.svd(M)[1][-1] * x.std()
    y = M @ x + noise
    assert sip.solve(M, y, noise=0).x == pytest.approx(np.linalg.solve(M, y))
    assert sip.solve(M, y, noise=noise.std() / 1e3).parameter == 0
    assert relative_error(sip.solve(M, y, noise=noise.std()).x, x) < relative_error(np.linalg.solve(M, y), x)
    assert sip.solve(M, y, rule=sip.Auto(use_noise=False), noise=0).x == pytest.approx(sip.solve(M, y).x)


@pytest.mark.parametrize("factor", [1e-3, 0.3, 3, 1e3])
def test_a_misjudged_level_does_little_harm(factor):
    M, x, y = gravity(40)
    stated = sip.solve(M, y, noise=factor * np.std(y - M @ x))
    assert relative_error(stated.x, x) < 1.5 * relative_error(sip.solve(M, y).x, x)


def test_a_covariance_is_believed_too():
    M, x = np.tri(20), normal(0, 20)
    covariance = 0.25 * 0.8 ** abs(np.subtract.outer(range(20), range(20)))
    y = M @ x + np.linalg.cholesky(covariance) @ normal(1, 20)
    assert sip.solve(M, y, covariance=4 * covariance).parameter > sip.solve(M, y, covariance=covariance / 1e4).parameter


def ratios_to_best(M, x, Y):
    """The default rule's errors over those of the best λ, which come from NumPy's SVD."""
    U, s, Vh = np.linalg.svd(M, full_matrices=False)
    gains = s / (s**2 + s[0] ** 2 * np.logspace(-24, 1, 151)[:, None])
    best = np.linalg.norm(Vh.conj().T @ (gains[..., None] * (U.conj().T @ Y)) - x[:, None], axis=1).min(axis=0)
    return np.linalg.norm(sip.solve(M, Y).x - x[:, None], axis=0) / best


def noisy(M, x, errors, level):
    return (M @ x)[:, None] + level * np.linalg.norm(M @ x) * errors / np.linalg.norm(errors, axis=0)


@pytest.mark.parametrize(
    ("name", "n", "grid", "truth"),
    [("abel", 256, "gauss", lambda t: t), ("deriv2", 64, "uniform", lambda t: np.exp(-30 * (t - 0.4) ** 2))],
)
def test_a_level_tail_of_signal_is_not_taken_for_noise(name, n, grid, truth):
    X = sip.L2((0, 1), n, grid)
    root = np.sqrt(X.weights)
    M = root[:, None] * sip.IntegralOperator(KERNELS[name][0], X, singularity=KERNELS[name][1]).to_matrix() / root
    x = root * X.sample(truth)
    assert ratios_to_best(M, x, noisy(M, x, normal(0, n, 8), 1e-8)).max() < 1.5


@pytest.mark.parametrize("taps", [0.8 ** np.arange(30), np.ones(5), [1, -1]], ids=["red", "smoothed", "differenced"])
def test_coloured_noise_is_not_taken_for_signal(taps):
    M, x, _ = gravity(64)
    errors = scipy.signal.lfilter(taps, 1, normal(0, 100, 200), axis=0)[-64:]
    found = ratios_to_best(M, x, noisy(M, x, errors, 0.01))
    assert np.median(found) < 1.3
    assert np.mean(found > 10) <= 0.01


def test_discretisation_error_is_not_taken_for_signal():
    t = (np.arange(64) + 0.5) / 64
    x = sip.solve(np.hypot(t[:, None], t) / 64, ((1 + t**2) ** 1.5 - t**3) / 3).x
    assert relative_error(x, t) < 0.02


def test_an_oscillation_beyond_a_gap_in_the_spectrum_is_kept():
    M, _, _ = summation(200)
    t = (np.arange(200) + 0.5) / 200
    x = 1 + t + np.sin(30 * np.pi * t)
    assert ratios_to_best(M, x, noisy(M, x, normal(0, 200, 10), 0.003)).max() < 1.5


def test_a_last_coefficient_that_is_tiny_by_chance_does_not_hide_the_noise():
    s = np.append(1 / np.arange(1.0, 64), 1e-4)
    x, errors = np.arange(1.0, 65) ** -2, normal(0, 64, 20)
    errors[-1] = 1e-3
    assert np.quantile(ratios_to_best(np.diag(s), x, noisy(np.diag(s), x, errors, 0.1)), 0.9) < 1.5


def test_complex_data():
    M, x, _ = gravity(64)
    Z = M * np.exp(0.1j * np.subtract.outer(np.arange(64), np.arange(64)))
    assert np.median(ratios_to_best(Z, x, noisy(Z, x, normal(0, 64, 30) + 1j * normal(1, 64, 30), 0.01))) < 1.2


@pytest.mark.parametrize("condition", [1e2, 1e4, 1e6])
def test_exact_data_are_inverted(condition):
    U, V = (np.linalg.qr(normal(seed, 40, 40))[0] for seed in (0, 1))
    M, x = U * np.geomspace(1, 1 / condition, 40) @ V, normal(2, 40, 400)
    # Now and then the last coefficients of a random solution grow just so as to mimic a noise floor.
    assert np.mean(np.abs(sip.solve(M, M @ x).x - x).max(axis=0) < 1e-8) >= 0.99


@pytest.mark.parametrize("truth", [np.ones_like, lambda t: t, lambda t: t * (1 - t)])
@pytest.mark.parametrize("n", [20, 200])
def test_a_differential_equation_is_solved(n, truth):
    M, x = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1), truth(np.arange(1, n + 1) / (n + 1))
    assert sip.solve(M, M @ x).x == pytest.approx(x, abs=1e-9)


@pytest.mark.parametrize("name", ["tikhonov", "tsvd", "cgls"])
def test_the_units_of_a_regression_s_columns_do_not_matter(name):
    design, units = normal(0, 50, 5), np.logspace(0, 8, 5)
    y = design.sum(axis=1) + 0.1 * normal(1, 50)
    assert sip.solve(design * units, y, name).x * units == pytest.approx(np.linalg.lstsq(design, y, rcond=None)[0])


@pytest.mark.parametrize("name", ["Longley", "Pontius", "Filip"])
def test_certified_regressions_are_not_shrunk(data_folder, name):
    lines = (data_folder / f"measured/nist_strd_linear/{name}.dat").read_text().splitlines()
    certified, error = np.array([line.split()[1:] for line in lines[30:55] if line.strip().startswith("B")], float).T
    y, *columns = np.loadtxt(lines[60:]).T
    M = np.column_stack([y**0, *columns]) if name == "Longley" else np.vander(columns[0], len(certified), True)
    assert (np.abs(sip.solve(M, y).x - certified) < error).all()


def test_a_column_gets_the_same_parameter_in_any_batch():
    M, x, _ = gravity(48)
    Y = noisy(M, x, normal(0, 48, 80), np.geomspace(1e-9, 1, 80))
    together = sip.solve(M, Y).parameter
    assert [sip.solve(M, Y[:, j]).parameter for j in range(0, 80, 7)] == pytest.approx(together[::7], rel=1e-6, abs=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 50])
@pytest.mark.parametrize("s", [[1], [1, 1, 1], [1, 1e-13], [1, 1, 1e-6, 1e-6], 0.5 ** np.arange(20)], ids=range(5))
def test_degenerate_spectra_have_an_answer(s, rows):
    M = np.vstack([np.diag(s), np.zeros((rows, len(s)))])
    Y = np.column_stack([np.eye(len(M))[:, [0, len(s) - 1, -1]], np.ones(len(M)), M.sum(axis=1)])
    solution = sip.solve(M, Y)
    assert solution.x[:, 0] == pytest.approx(np.eye(len(s))[0], abs=1e-6)
    assert (solution.residual_norm <= np.linalg.norm(Y, axis=0) * (1 + 1e-12)).all()


def test_penalty_that_asks_for_too_much_smoothness():
    # A field with a natural image's spectrum, whose Laplacian grows with frequency.
    radius = np.hypot(*np.ogrid[:128, :128]).clip(1)
    image = scipy.fft.idctn(np.random.default_rng(0).standard_normal((128, 128)) / radius**1.1, norm="ortho")
    p = sip.problems.deblur(image=image, psf=2.0)
    problem, y = sip.prepare(p.operator, penalty=sip.Laplacian(image.shape)), p.noisy(0.001)
    best = min(p.error(problem.solve(y, sip.Tikhonov(lam)).x) for lam in np.logspace(-8, 0, 17))
    assert p.error(problem.solve(y).x) < 1.05 * best


@pytest.mark.parametrize("n", [5, 10, 20, 200])
@pytest.mark.parametrize("order", [1, 2])
def test_differential_equation_is_solved_whatever_its_solution(n, order):
    M = np.eye(n) - np.eye(n, k=-1)
    M = M + M.T if order == 2 else M
    x = np.column_stack([np.ones(n), np.sin(np.arange(n) * 3 / n), np.random.default_rng(0).uniform(size=n)])
    assert sip.solve(M, M @ x).x == pytest.approx(x, abs=1e-9)


def test_band_pass_blur_is_still_filtered():
    t = np.arange(-12, 13) / 1.5
    A, rng = sip.Convolution((1 - t**2) * np.exp(-(t**2) / 2), (200,), "zero"), np.random.default_rng(0)
    x = rng.standard_normal(200)
    assert np.linalg.norm(sip.solve(A, A @ x + 0.05 * rng.standard_normal(200)).x - x) < np.linalg.norm(x)

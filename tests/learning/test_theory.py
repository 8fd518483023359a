"""Risks, noise levels and bounds, on a model whose answers are known."""

import numpy as np
import pytest
import sympy
from enrolled import normal
from scipy import stats

import spectral_ip as sip
from spectral_ip import kernels as k
from spectral_ip import learning as sl

AMPLITUDES, FREQUENCIES = np.array([0.5, 0.25]), np.pi * np.array([0.5, 2.5])
EIGENVALUES = FREQUENCIES**-2


def waves(x, factors=1):
    return np.sin(np.multiply.outer(x, FREQUENCIES)) @ (AMPLITUDES * factors)


RHO = sl.Distribution(stats.uniform(), waves, stats.uniform(-0.25, 0.5))
MODEL = sl.Population(RHO, k.Min())


def fitted(x, y, filter, H=MODEL.space):
    return sip.solve(sip.SamplingOperator(H, x), y, filter).x


def test_risks():
    assert MODEL.excess_risk(lambda x: 0) == pytest.approx(0.15625)
    assert RHO.expected_risk(lambda x: 0) == pytest.approx(0.15625 + 1 / 48)
    assert MODEL.least_risk() == pytest.approx(1 / 48)
    assert RHO.expected_risk(waves, "absolute") == pytest.approx(0.125, rel=1e-4)
    assert RHO.expected_risk(waves, sl.EpsilonInsensitive(0.1)) == pytest.approx(0.15**2 / 0.5, rel=1e-4)
    assert RHO.M == pytest.approx(1) == MODEL.kappa
    x, y = RHO.sample(20000)
    assert abs(RHO.generalization_gap(np.cos, x, y)) < 0.01 < sl.empirical_risk(np.cos, x, y)


def test_labels():
    rho = sl.Distribution(sip.L2((0, 1), density=lambda x: 2 * x), lambda x: 2 * x - 1, "labels")
    assert rho.expected_risk(lambda x: x - 0.5, "zero_one") == pytest.approx(0.25, rel=1e-4)
    assert rho.expected_risk(lambda x: 0.5, "hinge") == pytest.approx(5 / 6)
    x, y = rho.sample(20000)
    assert (x.mean(), y.mean()) == pytest.approx((2 / 3, 1 / 3), abs=0.02)


def test_a_linear_kernel_and_a_quadratic():
    model = sl.Population(sl.Distribution(stats.uniform(), np.square, noise=0.1), k.Linear())
    assert model.projection(2.0) == pytest.approx(1.5)
    assert model.least_risk() == pytest.approx(1 / 80 + 0.01)
    assert model.excess_risk(lambda x: x) == pytest.approx(1 / 48)
    assert model.approximation_error(1 / 3) == pytest.approx(0.375 / np.sqrt(3))
    assert model.distribution.M == np.inf == sl.Population(sl.Distribution(stats.norm(), np.sin), k.Linear()).kappa
    with pytest.raises(ValueError, match="bound M"):
        model.risk_bound(0.1, 100)


def test_population_solution():
    lam, t = 0.01, np.linspace(0, 1, 7)
    residuals = lam / (EIGENVALUES + lam)
    assert MODEL.solution(lam)(t) == pytest.approx(waves(t, 1 - residuals), abs=2e-4)
    assert MODEL.approximation_error(lam) == pytest.approx(np.linalg.norm(AMPLITUDES * residuals) / 2**0.5, rel=5e-4)
    assert MODEL.effective_dimension(lam) == pytest.approx(5 * np.tanh(10), rel=5e-4)
    assert MODEL.largest_leverage(lam) == pytest.approx(10 * np.tanh(10), rel=5e-4)


def test_unstable_quadrature_is_refused():
    rho = sl.Distribution(stats.uniform(), np.sin)
    with pytest.raises(sip.ConvergenceError, match="not stable"):
        rho.refine(lambda n: rho.space(n).integrate(lambda x: 1 / x), (16, 256), "∫1/x")


def test_noise_levels():
    x, y = RHO.sample(40, seed=3)
    levels, K = MODEL.noise_levels(x, y), np.minimum.outer(x, x)
    delta1 = np.sqrt(y @ K @ y / 40**2 - 2 * np.mean(y * waves(x, EIGENVALUES)) + AMPLITUDES**2 @ EIGENVALUES / 2)
    hs = np.sqrt(np.mean(K**2) - 2 * np.mean(x**2 - 2 * x**3 / 3) + 1 / 6)
    S, A = sip.SamplingOperator(MODEL.space, x), MODEL.inclusion(256)
    assert (levels.delta1, levels.delta2_hs) == pytest.approx((delta1, hs), rel=1e-3)
    assert levels.delta2 == pytest.approx((S.H @ S - A.H @ A).norm(), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_theorem_2_and_its_analogues(seed):
    x, y = RHO.sample(60, seed)
    levels = MODEL.noise_levels(x, y)
    for filter in sip.Tikhonov(0.05), sip.Showalter(0.05), sip.Landweber(20, 1.0), sip.NuMethod(5, 1.0):
        gap = abs(np.sqrt(MODEL.excess_risk(fitted(x, y, filter))) - MODEL.approximation_error(filter))
        assert gap <= sl.filter_residual_bound(filter, levels.delta1, levels.delta2_hs, 1, 1)
        assert not isinstance(filter, sip.Tikhonov) or gap <= sl.residual_bound(0.05, levels.delta1, levels.delta2, 1)


def test_filter_constants():
    assert sl.filter_constants(sip.Tikhonov(0.01), 1) == pytest.approx((5, 25), rel=1e-6)
    assert sl.filter_constants(sip.Tikhonov(4), 1) == pytest.approx((1 / 5, 1 / 25), rel=1e-5)
    assert sl.filter_constants(sip.Showalter(1e-4), 3)[0] == pytest.approx(63.817268633895, rel=1e-8)
    assert sl.filter_constants(sip.Landweber(10, 0.25), 2)[0] == pytest.approx(2.08459210 / 2, rel=1e-8)
    # g = 2 − s for two steps, so b = sup √(st).
    assert sl.filter_constants(sip.Landweber(2, 1.0), 1)[1] == pytest.approx(1, rel=2e-5)


def test_no_such_theorem_for_tsvd():
    points = np.array([1 - 1e-6, 1 + 2e-6])
    model = sl.Population(sl.Distribution(points, lambda x: x), k.Linear())
    x, filter = points[:1], sip.TSVD(lam=1.0)
    levels = model.noise_levels(x, x)
    assert max(levels.delta1, levels.delta2_hs) < 1e-5
    assert np.sqrt(model.excess_risk(fitted(x, x, filter, model.space))) - model.approximation_error(filter) > 0.999
    with pytest.raises(ValueError, match="Lipschitz"):
        sl.filter_constants(filter, 1)


def test_printed_bounds():
    u = np.array([1e-9, 0.3, 50])
    assert sl.psi(u**2 / (1 + u)) == pytest.approx(u)
    delta = sl.concentration(70, 0.1, H=3, sigma=0.5)
    assert 2 * np.exp(-70 * delta**2 / (2 * (0.25 + 3 * delta))) == pytest.approx(0.1)
    assert [sl.noise_bounds(n, 0.05, 1, 1)[0] for n in (50, 400)] == pytest.approx([0.629, 0.172], abs=5e-4)
    assert sl.noise_bounds(50, 0.05, 3, 2) == pytest.approx((6 * 0.629, 4 * 0.629), rel=1e-3)
    assert [MODEL.risk_bound(0.01, n, printed=True) for n in (50, 400)] == pytest.approx([1430, 107], rel=5e-3)
    assert sl.risk_bound(0.01, 50, 0.05, 1, 1, 0, printed=True) == pytest.approx(
        4 * sl.risk_bound(0.01, 50, 0.05, 1, 1, 0)
    )


def test_sample_size():
    size, lam = MODEL.sample_size(0.02)
    assert MODEL.risk_bound(lam, size) <= 0.02 < MODEL.risk_bound(lam, size - 1)
    assert min(MODEL.risk_bound(lam * t, size) for t in (0.7, 1.4)) > 0.02
    with pytest.raises(ValueError, match="approximation error"):
        sl.sample_size(0.01, 0.05, 0.1, 1, 1, 0.2)


def test_dimension_bound():
    risks = [MODEL.excess_risk(fitted(*RHO.sample(400, seed), sip.Tikhonov(0.01))) for seed in range(5)]
    assert max(risks) < MODEL.dimension_bound(0.01, 400) < 0.15625
    assert MODEL.dimension_bound(0.01, 20) == np.inf
    # For large ℓ only Lemma 8's first term is left: rms·√(2N·log(4/η)/ℓ).
    assert sl.dimension_bound(10**14, 0.05, 5, 10, 1, 0, 0.5) == pytest.approx(2.5 * np.log(80) / 1e14, rel=1e-4, abs=0)
    # The approximation error adds to the root of that.
    root = np.sqrt(2.5 * np.log(80) / 1e14)
    assert sl.dimension_bound(10**14, 0.05, 5, 10, 1, root, 0.5) == pytest.approx(4 * root**2, rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("schedule", "consistent"),
    [
        (lambda n: 3 * n**-0.49, True),
        (lambda n: sympy.log(n) / n**0.5, True),
        (lambda n: n**-0.5, False),
        (lambda n: n**-4, False),
        (lambda n: 0.01, False),
        (lambda n: -(n**-0.25), False),
    ],
)
def test_schedules(schedule, consistent):
    assert bool(sl.check_schedule(schedule)) is consistent


@pytest.mark.parametrize("radius", [0.0, 0.5, 30.0])
def test_uniform_deviation_over_a_disc(radius):
    rho = sl.Distribution(stats.uniform(), np.square, noise=0.1)
    x, y = rho.sample(9)
    r, angle = np.meshgrid(np.linspace(0, radius, 200), np.linspace(0, 2 * np.pi, 2000))
    a, b = r * np.cos(angle), r * np.sin(angle)
    expected = a**2 + a * b + b**2 / 3 - 2 * a / 3 - b / 2 + 1 / 5 + 0.01
    empirical = ((a[..., None] + b[..., None] * x - y) ** 2).mean(axis=2)
    found = sl.Population(rho, k.Polynomial(1)).uniform_deviation(x, y, radius)
    assert found == pytest.approx(np.abs(expected - empirical).max(), rel=1e-4)


@pytest.mark.parametrize("filter", ["tikhonov", "landweber", "tsvd", "cgls"])
def test_morozov(filter):
    x, y = RHO.sample(300)
    S = sip.SamplingOperator(MODEL.space, x)
    for sigma in None, 0.8 * 48**-0.5, 1.2 * 48**-0.5:
        assert MODEL.excess_risk(sip.solve(S, y, filter, sl.Morozov(sigma)).x) < 0.004


def test_morozov_solves_its_equation():
    x, y = RHO.sample(50)
    fit = sip.solve(sip.SamplingOperator(MODEL.space, x), y, rule=sl.Morozov(0.15, tau=1.5))
    K, r = np.minimum.outer(x, x), fit(x) - y
    hat = np.linalg.solve(K + 50 * fit.parameter * np.eye(50), K)
    assert r @ hat @ r == pytest.approx((1.5 * 0.15) ** 2 * hat.trace())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((sip.L2((0, 2)), np.sin), "total mass"), ((normal(0, 5), np.sin, stats.uniform()), "mean 0")],
)
def test_bad_distributions(arguments, message):
    with pytest.raises(ValueError, match=message):
        sl.Distribution(*arguments)

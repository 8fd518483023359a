"""Each named rule against its definition in dense matrices, and against Hansen's Regularization Tools."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.stats
from enrolled import FILTERS, Quartic, gravity, normal, relative_error, summation

import spectral_ip as sip

FULL, TRUTH, _ = summation(30)
A = FULL[:, ::2] * 2
X, SIGMA = TRUTH[::2], 0.01
Y = A @ X + SIGMA * normal(3, 30)
M, N = A.shape


def inverse(lam):
    return np.linalg.solve(A.T @ A + lam * np.eye(N), A.T)


def least(criterion, low=-6, high=-1):
    grid = np.linspace(low, high, 101)
    start = grid[np.argmin([criterion(10**u) for u in grid])]
    bounds = (max(start - 0.05, low), start + 0.05)
    return 10 ** scipy.optimize.minimize_scalar(lambda u: criterion(10**u), bounds=bounds, options={"xatol": 1e-8}).x


def robust_gcv(lam):
    H = A @ inverse(lam)
    return (0.1 + 0.9 * np.trace(H @ H) / M) * np.sum((Y - H @ Y) ** 2) / (M - np.trace(H)) ** 2


def upre(lam):
    H = A @ inverse(lam)
    return np.sum((Y - H @ Y) ** 2) + 2 * SIGMA**2 * np.trace(H)


def likelihood(lam):
    shape = np.eye(M) + A @ A.T / lam
    return -scipy.stats.multivariate_normal(cov=shape * (Y @ np.linalg.solve(shape, Y)) / M).logpdf(Y)


def quasi_optimality(lam):
    return np.linalg.norm((inverse(lam * 1.001) - inverse(lam / 1.001)) @ Y)


def periodogram(lam):
    power = np.abs(np.fft.fft(Y - A @ inverse(lam) @ Y)[1:16]) ** 2
    return np.linalg.norm(np.cumsum(power) / power.sum() - np.arange(1, 16) / 15)


@pytest.mark.parametrize(
    ("rule", "criterion"),
    [
        ("rgcv", robust_gcv),
        ("upre", upre),
        ("ml", likelihood),
        ("quasiopt", quasi_optimality),
        ("ncp", periodogram),
        (sip.Oracle(X), lambda lam: np.linalg.norm(inverse(lam) @ Y - X)),
        (sip.Oracle(X, "residual"), lambda lam: np.linalg.norm(A @ (inverse(lam) @ Y - X))),
    ],
)
def test_definition(rule, criterion):
    low = np.log10(scipy.linalg.svdvals(A)[-1] ** 2) if rule == "quasiopt" else -6
    assert sip.solve(A, Y, rule=rule, noise=SIGMA).parameter == pytest.approx(least(criterion, low), rel=1e-4)


@pytest.mark.parametrize("filter", [sip.Tikhonov(), sip.IteratedTikhonov(order=3), sip.Showalter(), Quartic()])
def test_lcurve_takes_the_greatest_curvature(filter):
    B, _, y = gravity(40)
    lam = sip.solve(B, y, filter, "lcurve").parameter
    u = np.linspace(-3, 3, 1201)
    path = sip.path(B, y, filter, lam * np.exp(u))
    dx, dy = (np.gradient(np.log(norms), u) for norms in (path.residual_norms, path.solution_norms))
    curvature = (dx * np.gradient(dy, u) - dy * np.gradient(dx, u)) / np.hypot(dx, dy) ** 3
    assert abs(u[curvature.argmax()]) <= 0.005


@pytest.mark.parametrize("name", FILTERS)
def test_no_corner(name):
    with pytest.raises(sip.ParameterChoiceError, match="no corner"):
        sip.solve(np.diag([1, 0.9, 0.8]), np.ones(3), FILTERS[name], "lcurve")


@pytest.mark.parametrize("name", ["tsvd", "cgls", "landweber"])
def test_discrete_quasi_optimality(name):
    B, _, y = gravity(12)
    k = np.arange(1, 3000 if name == "landweber" else 12)
    before = sip.path(B, y, name, 2 * k if name == "landweber" else k - 1).x
    changes = np.linalg.norm(sip.path(B, y, name, k).x - before, axis=0)
    assert sip.solve(B, y, name, "quasiopt").parameter == k[changes.argmin()]


def test_lepskii_balances():
    solution = sip.solve(A, Y, rule="lepskii", noise=SIGMA)
    lams = [lam for lam in solution.curve.parameters if lam < np.inf]
    maps = [inverse(lam) for lam in lams]
    agrees = [
        all(np.linalg.norm((G - H) @ Y) <= 4 * SIGMA * np.linalg.norm(H) for H in maps[i:]) for i, G in enumerate(maps)
    ]
    assert solution.parameter == lams[np.flatnonzero(~np.array(agrees))[-1] + 1]


def test_ivanov_is_least_squares_in_a_ball():
    inside = {"type": "ineq", "fun": lambda x: 4 - x @ x}
    found = scipy.optimize.minimize(lambda x: np.sum((A @ x - Y) ** 2), 0 * X, constraints=inside, tol=1e-15).x
    solution = sip.solve(A, Y, rule=sip.Ivanov(2))
    assert relative_error(solution.x, found) < 1e-5
    assert solution.solution_norm == pytest.approx(2, rel=1e-10)
    assert relative_error(sip.solve(A, Y, rule=sip.Ivanov(1e3)).x, np.linalg.lstsq(A, Y)[0]) < 1e-12


@pytest.mark.parametrize("name", ["tsvd", "landweber", "cgls"])
def test_ivanov_stops_before_leaving_the_ball(name):
    norms = sip.path(A, Y, name, np.arange(200 if name == "landweber" else 15)).solution_norms
    assert sip.solve(A, Y, name, sip.Ivanov(2.9)).parameter == np.argmax(norms > 2.9) - 1
    assert not sip.solve(A, Y, name, sip.Ivanov(1e-3)).x.any()
    assert relative_error(sip.solve(A, Y, name, sip.Ivanov(1e3)).x, np.linalg.lstsq(A, Y)[0]) < 1e-9


def test_ivanov_takes_the_first_crossing():
    p = sip.problems.phillips(32)
    B, y, radius = p.operator, p.noisy(0.01), p.operator.domain.norm(p.solution)
    norms = np.array([B.domain.norm(step.x) for step in sip.iterate(B, y, sip.NuMethod(200))])
    chosen = sip.solve(B, y, "nu", sip.Ivanov(radius)).parameter
    assert chosen == np.argmax(norms > radius) < np.flatnonzero(norms <= radius)[-1]


def test_rounding_does_not_choose_on_a_level_stretch():
    p = sip.problems.phillips(40)
    y = p.noisy(0.02, 3, seed=4)[:, [2]] * (1 + 4e-16 * np.random.default_rng(0).standard_normal((40, 20)))
    counts = sip.solve(p.operator, y, "landweber", "gcv").parameter
    assert counts.min() == counts.max() > 1e20


def test_an_undefined_criterion_is_not_called_flat():
    with pytest.raises(sip.ParameterChoiceError, match="NaN or infinite at every parameter"):
        sip.solve(A, Y, rule=lambda c: c.dof * np.nan)


def test_a_priori():
    rule, sigma = sip.APriori(delta=2e-4, smoothness=1, radius=2), scipy.linalg.svdvals(A)
    lam = 1e-4 ** (2 / 3)
    assert sip.solve(A, Y, rule=rule).parameter == pytest.approx(lam)
    assert sip.solve(A, Y, "tsvd", rule).parameter == np.sum(sigma**2 >= lam)
    assert sip.solve(A, Y, "landweber", rule).parameter == round(sigma[0] ** 2 / lam)
    assert sip.solve(A, Y, rule=sip.APriori(lam=np.square), noise=SIGMA).parameter == pytest.approx(M * SIGMA**2)
    with pytest.raises(sip.ParameterChoiceError, match="no a-priori rule"):
        sip.solve(A, Y, "cgls", rule)


@pytest.mark.parametrize("name", ["tikhonov", "tsvd", "cgls"])
@pytest.mark.parametrize("options", [{}, {"prior": 0.3}, {"penalty": np.eye(N) - np.eye(N, k=1), "prior": 0.3}])
def test_oracle_on_complex_data(name, options):
    B, truth = A * np.exp(0.3j * np.arange(N)), X * (1 - 2j)
    y = B @ truth + SIGMA * normal(0, M, complex=True)
    solution = sip.solve(B, y, name, sip.Oracle(truth), **options)
    errors = [relative_error(x, truth) for x in sip.path(B, y, name, **options).x.T]
    assert 0.95 * min(errors) < relative_error(solution.x, truth) <= min(errors) * (1 + 1e-9)
    assert solution.curve.values.min() == pytest.approx(min(errors))


@pytest.mark.parametrize("name", ["tikhonov", "cgls"])
def test_oracle_on_a_long_spectrum(name):
    problem = sip.problems.deblur(96)
    y = problem.noisy(0.05)
    best = sip.solve(problem.operator, y, name, sip.Oracle(problem.solution))
    near = best.parameter * np.geomspace(0.7, 1.4, 9)
    errors = problem.error(sip.path(problem.operator, y, name, near.round() if name == "cgls" else near).x)
    assert problem.error(best.x) == pytest.approx(errors.min(), rel=1e-4)
    assert best.curve.values.min() == pytest.approx(errors.min(), rel=2e-3)


def test_ncp_on_an_image():
    problem = sip.problems.deblur(32, 1.0)
    y = problem.noisy(0.05)
    chosen, best = (sip.solve(problem.operator, y, rule=rule) for rule in ("ncp", sip.Oracle(problem.solution)))
    assert problem.error(chosen.x) < 1.2 * problem.error(best.x)


def test_a_plain_function_is_a_rule():
    def five_degrees(c):
        return abs(c.dof - 5)

    solution = sip.solve(A, Y, rule=five_degrees)
    assert solution.dof == pytest.approx(5, rel=1e-4)
    assert "five_degrees" in repr(solution)
    with pytest.raises(TypeError, match="one real number for each candidate"):
        sip.solve(A, Y, rule=lambda c: c.dof.sum())


@pytest.mark.parametrize(
    "make",
    [
        lambda: sip.RobustGCV(0),
        lambda: sip.Ivanov(-1),
        lambda: sip.Lepskii(kappa=0),
        lambda: sip.UPRE(np.nan),
        lambda: sip.APriori(delta=1),
        lambda: sip.Oracle(X, "other"),
        lambda: sip.solve(A, Y, rule="upre"),
        lambda: sip.solve(A, Y, rule="lepskii"),
    ],
)
def test_bad_settings(make):
    with pytest.raises(ValueError, match=r"gamma|radius|kappa|delta|smoothness|unknown error"):
        make()


# These choices of the toolbox invert singular values at rounding level, which are zero here.
AT_ROUNDING_LEVEL = {"shaw k_gcv", "heat k_l_curve", "heat k_gcv", "heat lam_gcv", "wing k_ncp"}


@pytest.mark.parametrize("name", list(sip.problems.PROBLEMS)[:9])
def test_regularization_tools(data_folder, name):
    stored = np.load(data_folder / f"reference/regtools/{name}.npz")
    problem, y = sip.prepare(stored["A"]), stored["b_noisy"]
    for rule, theirs in {"gcv": "gcv", "lcurve": "l_curve", "quasiopt": "quasiopt", "ncp": "ncp"}.items():
        for filter, key in (("tikhonov", f"lam_{theirs}"), ("tsvd", f"k_{theirs}")):
            if f"{name} {key}" not in AT_ROUNDING_LEVEL:
                assert problem.solve(y, filter, rule).parameter == pytest.approx(stored[key], rel=1e-3, abs=0), key
    assert relative_error(problem.solve(y, rule=sip.Ivanov(float(stored["lsqi_bound"]))).x, stored["lsqi_x"]) < 1e-9

"""Total variation, sparsity, counts and equations, against independent solvers and closed forms."""

import inspect
import itertools
import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse.linalg
from enrolled import normal, relative_error
from sklearn.linear_model import Lasso

import spectral_ip as sip
from spectral_ip.regularization.routes.convex import minimiser
from spectral_ip.regularization.solve import Options

N = 24
T = (np.arange(N) + 0.5) / N
A = np.exp(-(((np.linspace(0, 1, 30)[:, None] - T) / 0.06) ** 2))
STEPS = 2 + 20.0 * (np.abs(T - 0.4) < 0.15)
Y, COUNTS = A @ STEPS + normal(0, 30), np.random.default_rng(0).poisson(A @ (STEPS - 2) + 0.2)
D1, D2 = (np.diff(np.eye(N), order, axis=0) for order in (1, 2))


@pytest.fixture(params=["direct", "admm"])
def engine(request, monkeypatch):
    if request.param == "admm":
        monkeypatch.setattr(minimiser, "ACTIVE_SET_UP_TO", 0)
        monkeypatch.setattr(minimiser, "RESCUED_UP_TO", 0)
    return request.param


def by_slsqp(W, lam, counts, box, total):
    """Minimise misfit + λ·Σt with −t ≤ Wx ≤ t, which is smooth."""
    p = len(W)

    def value(v):
        means = A @ v[:N] + 0.2 * counts
        if counts:
            misfit, slope = 2 * (means - COUNTS * np.log(means)).sum(), 2 - 2 * COUNTS / means
        else:
            misfit, slope = (means - Y) @ (means - Y), 2 * (means - Y)
        return misfit + lam * v[N:].sum(), np.r_[slope @ A, np.full(p, lam)]

    held = [scipy.optimize.LinearConstraint(np.block([[W, np.eye(p)], [-W, np.eye(p)]]), 0)]
    held += [scipy.optimize.LinearConstraint(np.r_[np.ones(N), np.zeros(p)], total, total)] if total else []
    ends = [box or (0 if counts else None, None)] * N + [(0, None)] * p
    start, options = np.r_[np.full(N, 5.0), np.full(p, 5.0)], {"ftol": 1e-15, "maxiter": 2000}
    return scipy.optimize.minimize(value, start, jac=True, bounds=ends, constraints=held, options=options).x[:N]


@pytest.mark.parametrize(
    ("counts", "box", "total"), list(itertools.product([False, True], [None, (0, 20)], [None, 170]))
)
@pytest.mark.parametrize(
    ("penalty", "W"), [(sip.TotalVariation(), D1), (sip.Sparsity(), np.eye(N)), (sip.Sparsity(D2), D2)], ids=range(3)
)
def test_every_combination_of_terms(penalty, W, counts, box, total, engine):
    options = {"misfit": sip.Poisson(0.2) if counts else None, "constraints": total and (np.ones(N), total)}
    found = sip.solve(A, COUNTS if counts else Y, sip.Tikhonov(0.5), penalty=penalty, bounds=box, **options)
    assert (found.method == "admm") == (engine == "admm")
    assert relative_error(found.x, by_slsqp(W, 0.5, counts, box, total)) < 1e-4
    assert found.solution_norm == pytest.approx(np.abs(W @ found.x).sum())


@pytest.mark.parametrize("variant", ["sparse", "matrix-free", "complex", "batch", "integers", "golub-kahan"])
@pytest.mark.parametrize(
    "terms",
    [
        {"penalty": sip.TotalVariation()},
        {"penalty": sip.Sparsity(D2), "misfit": "robust"},
        {"penalty": "auto", "bounds": (0, 20)},
        {"penalty": sip.Penalties(D1, np.eye(N), weights=[1, 0.1]), "bounds": (0, 20)},
        {"constraints": (np.ones(N), 170)},
    ],
    ids=range(5),
)
def test_the_form_of_the_input_does_not_matter(terms, variant):
    y, phases = np.round(Y).clip(0), np.exp(1j * np.arange(30))
    changes = {
        "sparse": {"A": scipy.sparse.csr_array(A)},
        "matrix-free": {"A": scipy.sparse.linalg.LinearOperator(A.shape, A.dot, A.T.dot, dtype=float)},
        "complex": {"A": phases[:, None] * A, "y": phases * y, "real": "bounds" in terms},
        "batch": {"y": np.c_[y, 0 * y]},
        "integers": {"y": y.astype(np.uint8)},
        "golub-kahan": {"method": "golub-kahan"},
    }[variant]
    if variant == "complex" and terms.get("penalty") == "auto":
        # Twice as many real data change the choice, so the same penalty is given.
        terms = terms | {"penalty": D1}
    given = {"A": A, "y": y, "filter": sip.Tikhonov(0.5)} | terms
    found = sip.solve(**given | changes).x
    assert relative_error(found.reshape(N, -1)[:, 0], sip.solve(**given).x) < 2e-3


@pytest.mark.parametrize("penalty", [sip.TotalVariation(), D1], ids=range(2))
def test_counts_in_a_channel_that_nothing_reaches(penalty, engine):
    options = {"filter": sip.Tikhonov(0.5), "misfit": "poisson", "penalty": penalty}
    found = sip.solve(np.r_[A, np.zeros((1, N))], np.r_[COUNTS, 4], **options)
    assert relative_error(found.x, sip.solve(A, COUNTS, **options).x) < 1e-3


def test_lasso_and_its_degrees_of_freedom(engine):
    M = normal(0, 40, 90)
    y = M[:, :4].sum(axis=1) + 0.3 * normal(1, 40)
    found = sip.solve(M, y, sip.Tikhonov(8), penalty=sip.Sparsity())
    expected = Lasso(0.1, fit_intercept=False, tol=1e-12).fit(M, y).coef_
    assert relative_error(found.x, expected) < 1e-4
    assert ((found.x == 0) == (expected == 0)).all()
    assert found.dof == pytest.approx(np.count_nonzero(expected), rel=1e-6 if engine == "direct" else 0.3)


def test_complex_entries_shrink_by_their_modulus():
    found = sip.solve(np.eye(3), [3 + 4j, 0.5j, -2], sip.Tikhonov(2), penalty=sip.Sparsity())
    assert found.x == pytest.approx([2.4 + 3.2j, 0, -1], abs=1e-4)


@pytest.mark.parametrize("boundary", ["reflect", "periodic"])
@pytest.mark.parametrize("shape", [(12, 40), (6, 40, 3), (5, 40, 6)], ids=["image", "colour", "volume"])
def test_an_edge_loses_what_the_formula_says(shape, boundary):
    """Each half of a line moves by λ/40 towards the other. Colours share that, along the direction of their jump."""
    jump = np.array([1, 2, 2]) / 3 if shape[-1] == 3 else 1.0
    sign = np.where(np.arange(40) < 20, -1.0, 1).reshape(40, *[1] * (len(shape) - 2)) * np.ones(shape)
    blur = sip.Convolution(np.ones((1,) * len(shape)), shape, boundary)
    found = sip.solve(blur, sign * jump, sip.Tikhonov(4), penalty=sip.TotalVariation())
    assert relative_error(found.x, 0.9 * sign * jump) < 1e-4


def test_variation_is_isotropic_and_an_integral():
    X = sip.L2([(0, 2), (0, 1)], n=(20, 15), grid="uniform")
    plane = X.block(lambda t: 3 * t[..., 0] + 4 * t[..., 1], "x")[0].reshape(X.shape)
    found = sip.solve(sip.Identity(X), plane, sip.Tikhonov(1e-12), penalty=sip.TotalVariation())
    assert found.solution_norm == pytest.approx(2 * (19 * 14 * 5 + 19 * 3 + 14 * 4) / 300, rel=1e-6)


def test_a_flattened_image():
    blur = sip.Convolution(sip.problems.gaussian_psf(0.7), (8, 9))
    y = blur @ (normal(0, 8, 9) > 0) + 0.01 * normal(1, 8, 9)
    shaped = sip.solve(blur, y, sip.Tikhonov(0.01), penalty=sip.TotalVariation())
    flat = sip.solve(blur.to_matrix(), y.ravel(), sip.Tikhonov(0.01), penalty=sip.TotalVariation((8, 9)))
    assert relative_error(flat.x, shaped.x.ravel()) < 1e-6


def test_bregman_adds_the_residual_back(engine):
    problem, y = sip.prepare(A, penalty=sip.TotalVariation(), tolerance=1e-6), Y
    for _ in range(3):
        last = problem.solve(y, sip.Tikhonov(100))
        y = y + Y - last.fitted
    assert relative_error(problem.solve(Y, sip.IteratedTikhonov(100, 3)).x, last.x) < 1e-4


def test_richardson_lucy_is_the_textbook_iteration():
    x = np.full(N, COUNTS.sum() / A.sum())
    for _ in range(7):
        x = x * (A.T @ (COUNTS / (A @ x + 0.2))) / A.sum(axis=0)
    assert (COUNTS == 0).any()
    assert sip.solve(A, COUNTS, sip.RichardsonLucy(7), misfit=sip.Poisson(0.2)).x == pytest.approx(x)
    assert isinstance(sip.solve(A, COUNTS, misfit="poisson").filter, sip.RichardsonLucy)


def test_a_refit_finds_the_spikes_and_does_not_shrink_them():
    M, x = normal(0, 50, 120), np.zeros(120)
    x[[7, 40, 99]] = 1, -2, 1.5
    y = M @ x + 0.05 * normal(1, 50)
    found = sip.solve(M, y, penalty=sip.Sparsity(refit=True)).x
    assert np.flatnonzero(found).tolist() == [7, 40, 99]
    assert found[x != 0] == pytest.approx(np.linalg.lstsq(M[:, x != 0], y)[0])


@pytest.mark.parametrize("penalty", [sip.TotalVariation(), sip.Sparsity(D2)], ids=range(2))
@pytest.mark.parametrize(("a", "b"), [(1e-60, 1e-60), (1e40, 1e-40)])
def test_units_never_matter(penalty, a, b, engine):
    plain, scaled = sip.solve(A, Y, penalty=penalty), sip.solve(a * A, b * Y, penalty=penalty)
    assert relative_error(scaled.x * a / b, plain.x) < 1e-4


def blurred_shapes(n=40):
    i, j = np.ogrid[:n, :n]
    x = (np.hypot(i - 14, j - 15) < 9) + 0.5 * ((abs(i - 28) < 7) & (abs(j - 24) < 10))
    return sip.Convolution(sip.problems.gaussian_psf(1.5), x.shape), x


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": sip.TotalVariation()},
        {"bounds": (0, None)},
        {"misfit": "poisson"},
        {"misfit": "poisson", "penalty": sip.TotalVariation()},
    ],
    ids=range(4),
)
def test_the_default_is_near_the_best_on_an_image(options):
    blur, x = blurred_shapes()
    y = np.random.default_rng(0).poisson((blur @ (1000 * x)).clip(0)) if "misfit" in options else None
    y = blur @ (1000 * x) + 5 * normal(0, *x.shape) if y is None else y
    found = sip.solve(blur, y, **options)
    others = np.outer(found.parameter, [1 / 6, 1 / 2, 2, 6])
    others = np.ceil(others) if isinstance(found.filter, sip.RichardsonLucy) else others
    path = sip.path(blur, y, parameters=others, tolerance=1e-2, **options)
    assert relative_error(found.x, 1000 * x) < 1.15 * min(relative_error(one.x, 1000 * x) for one in path)
    assert relative_error(found.x, 1000 * x) < relative_error(sip.solve(blur, y).x, 1000 * x)


def test_bounds_let_spikes_be_sharp():
    t = np.arange(100)
    M, x = np.exp(-(((t[:, None] - t) / 4) ** 2)), np.zeros(100)
    x[[20, 48, 75]] = 1, 0.5, 0.8
    assert relative_error(sip.solve(M, M @ x + 1e-4 * normal(0, 100), bounds=(0, None)).x, x) < 0.02


def test_bounds_that_do_not_bind_keep_the_default():
    assert sip.solve(A, Y, bounds=(-1e3, None)).parameter == pytest.approx(sip.solve(A, Y).parameter)


def test_a_stated_level_is_believed():
    right, high = (sip.solve(A, Y, penalty=sip.TotalVariation(), noise=level) for level in (1, 30))
    assert high.parameter > 2 * right.parameter


def test_named_rules():
    problem = sip.prepare(A, penalty=sip.TotalVariation(), noise=1)
    assert problem.solve(Y, rule="discrepancy").residual_norm == pytest.approx(np.sqrt(30))
    assert problem.solve(Y, rule=sip.Ivanov(30)).solution_norm == pytest.approx(30)
    assert relative_error(problem.solve(Y, rule="upre").x, STEPS) < 0.1
    with pytest.raises(sip.ParameterChoiceError, match="needs filter factors"):
        problem.solve(Y, rule="loo")


def test_work_cut_short_is_not_reported_as_settled():
    blur, x = blurred_shapes(56)
    with pytest.raises(sip.ConvergenceError, match="did not settle") as caught:
        sip.solve(blur, blur @ x, sip.Tikhonov(1e-4), penalty=sip.TotalVariation(), max_steps=1)
    assert caught.value.solution.x.shape == x.shape


def test_a_solution_pickles():
    found = sip.solve(A, COUNTS, misfit="poisson", penalty=sip.TotalVariation())
    assert pickle.loads(pickle.dumps(found)).curve.values == pytest.approx(found.curve.values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"misfit": "poisson", "y": -COUNTS}, "negative counts"),
        ({"misfit": sip.Poisson(-1)}, "cannot be negative"),
        ({"misfit": "poisson", "noise": 1}, "counts carry their own variance"),
        ({"misfit": "huber"}, "unknown misfit"),
        ({"filter": sip.RichardsonLucy(3)}, "needs misfit='poisson'"),
        ({"filter": "tsvd", "penalty": sip.Sparsity()}, "tikhonov and iterated_tikhonov do"),
        ({"penalty": sip.TotalVariation((5, 5))}, "has 24 entries"),
        ({"constraints": (np.ones(N), -1), "bounds": (0, None)}, "infeasible"),
        ({"constraints": ([np.ones(N), T], [1, 2]), "bounds": (0, None)}, "infeasible"),
        ({"constraints": (np.ones((2, N)), [1, 2])}, "contradict"),
        ({"constraints": (np.ones(5), 1)}, "each row needs 24"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sip.solve(A, **{"y": COUNTS} | options)


@pytest.mark.parametrize("call", [sip.solve, sip.path, sip.iterate])
def test_signatures_show_every_option(call):
    def keywords(function):
        parameters = inspect.signature(function).parameters.values()
        return {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY and p.name != "start"}

    assert keywords(call) == keywords(sip.prepare)
    assert list(keywords(call)) == list(Options.__annotations__)

"""The routes for large problems, against the dense SVD and the normal equations."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.signal
import scipy.sparse
import scipy.sparse.linalg
from enrolled import FILTERS, fixed, normal, relative_error, summation

import spectral_ip as sip
from spectral_ip.linalg import bidiagonal
from spectral_ip.operators import decompose
from spectral_ip.regularization.families import binning, spectral
from spectral_ip.regularization.model import penalty_inverse
from spectral_ip.regularization.routes import golub_kahan, truncation

DISC = (np.hypot(*np.ogrid[-2:3, -2:3]) < 2.1) / 13


@pytest.fixture
def nothing_is_dense(monkeypatch):
    """Send small problems down the routes of large ones, so that the SVD can check them."""
    monkeypatch.setattr(decompose, "_SMALL_WORK", 0)
    monkeypatch.setattr(decompose, "_DENSE_ENTRIES", 0)
    monkeypatch.setattr(penalty_inverse, "_DENSE_WORK", 0)


@pytest.fixture(scope="module")
def scan():
    # Evenly spread angles give double singular values, and CGLS's iterates then hang on how rounding splits them.
    problem = sip.problems.tomography(16, np.linspace(0, 1, 20) ** 1.2 * 173)
    return problem, problem.noisy(0.03), sip.prepare(problem.operator, method="svd")


def action(A):
    """The operator with all its structure hidden."""
    return sip.asoperator(A.to_scipy(), A.domain, A.codomain)


def tikhonov(A, L, y, lam):
    A, L = sip.asoperator(A).to_scipy(True) @ np.eye(A.shape[1]), L.to_scipy(True) @ np.eye(L.shape[1])
    return np.linalg.lstsq(np.vstack([A, np.sqrt(lam) * L]), np.r_[y.ravel(), np.zeros(len(L))])[0]


@pytest.mark.usefixtures("nothing_is_dense")
class TestMatrixFree:
    @pytest.mark.parametrize("name", FILTERS)
    def test_fixed_parameter(self, scan, name):
        problem, y, plain = scan
        filter = fixed(FILTERS[name], plain.system.norm * (1.5 if name == "tsvd" else 1))
        solution = sip.solve(action(problem.operator), y, filter)
        assert solution.method == ("lanczos" if name == "tsvd" else "golub-kahan")
        assert relative_error(solution.x, plain.solve(y, filter).x) < 1e-5

    @pytest.mark.parametrize("name", ["tikhonov", "landweber", "cgls"])
    @pytest.mark.parametrize("rule", ["auto", "gcv", "discrepancy", "upre"])
    def test_chosen_parameter(self, scan, name, rule):
        problem, y, _ = scan
        noise = problem.delta(0.03) / np.sqrt(y.size)
        solution = sip.solve(action(problem.operator), y, name, rule, noise=noise)
        plain = sip.prepare(problem.operator, noise=noise, method="svd")
        assert problem.error(solution.x) < 1.1 * problem.error(plain.solve(y, name, rule).x)
        assert relative_error(solution.x, plain.solve(y, solution.filter).x) < 1e-5

    @pytest.mark.parametrize("rule", ["auto", "gcv"])
    def test_truncation_of_low_rank_is_exact(self, rule):
        M, _x, y = summation(300)
        solution = sip.solve(scipy.sparse.csr_array(M), y, "tsvd", rule)
        assert solution.method == "lanczos"
        assert relative_error(solution.x, sip.solve(M, y, solution.filter, method="svd").x) < 1e-8
        assert abs(solution.parameter - sip.solve(M, y, "tsvd", rule, method="svd").parameter) <= 1

    def test_truncation_of_high_rank(self, monkeypatch):
        monkeypatch.setattr(truncation, "_MOST_TRIPLETS", 20)
        problem = sip.problems.deblur(32, DISC)
        y = problem.noisy(0.02)
        solution = sip.solve(action(problem.operator), y, "tsvd")
        assert solution.method == "golub-kahan, soft cut"
        assert problem.error(solution.x) < 1.1 * problem.error(sip.solve(problem.operator, y, "tsvd").x)
        with pytest.raises(sip.ConvergenceError, match="more than 20 triplets"):
            sip.solve(action(problem.operator), y, sip.TSVD(rank=500))

    @pytest.mark.parametrize(
        ("name", "parameters"),
        [("tikhonov", None), ("tikhonov", [0.1, 30, 2]), ("landweber", None), ("cgls", None), ("tsvd", [1, 3, 6])],
    )
    def test_path(self, scan, name, parameters):
        problem, y, plain = scan
        path = sip.path(action(problem.operator), y, name, parameters)
        expected = plain.path(y, name, path.parameters)
        assert len(path) >= (3 if parameters else 15)
        assert np.abs(path.x - expected.x).max() < 1e-5
        assert path.residual_norms == pytest.approx(expected.residual_norms, rel=1e-5)
        assert path[1].x == pytest.approx(expected[1].x, abs=1e-5)

    def test_failure_carries_the_last_iterate(self, scan):
        problem, y, plain = scan
        with pytest.raises(sip.ConvergenceError, match="does not settle in 40 steps") as caught:
            sip.solve(problem.operator, y, sip.Tikhonov(0.1), max_steps=40)
        last = pickle.loads(pickle.dumps(caught.value)).solution
        assert 1e-5 < relative_error(last.x, plain.solve(y, last.filter).x) < 0.1
        assert last.residual_norm == pytest.approx(np.linalg.norm(problem.operator @ last.x - y))

    @pytest.mark.parametrize("name", ["tikhonov", "landweber", "cgls", "tsvd"])
    def test_coloured_noise_is_not_taken_for_signal(self, name):
        t = (np.arange(400) + 0.5) / 400
        A, x = np.minimum.outer(t, t) * (1 - np.maximum.outer(t, t)), t * np.sin(np.pi * t) ** 2
        noise = scipy.signal.lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal(400))
        y = A @ x + 0.01 * np.linalg.norm(A @ x) / np.linalg.norm(noise) * noise
        found, plain = (sip.solve(A, y, name, method=method).x for method in ("golub-kahan", "svd"))
        assert relative_error(found, x) < min(1.1 * relative_error(plain, x), 0.1)

    def test_a_choice_out_of_reach_fails(self):
        d = np.geomspace(1e-12, 1, 6000)
        with pytest.raises(sip.ConvergenceError, match="noise-free") as caught:
            sip.solve(scipy.sparse.diags_array(d), d, rule="gcv", max_steps=140)
        assert relative_error(d * caught.value.solution.x, d) < 0.02

    def test_default_rule_does_not_call_work_cut_short_settled(self):
        d = np.geomspace(1e-12, 1, 6000)
        with pytest.raises(sip.ConvergenceError, match="noise-free") as caught:
            sip.solve(scipy.sparse.diags_array(d), d, max_steps=140)
        assert relative_error(d * caught.value.solution.x, d) < 0.02
        path = sip.path(scipy.sparse.diags_array(d), d, max_steps=140)
        assert relative_error(path[-1].x, d**2 / (d**2 + path.parameters[-1])) < 1e-5

    def test_degrees_of_freedom_stay_within_the_unknowns(self):
        A = np.random.default_rng(0).standard_normal((600, 300))
        for seed in range(4):
            assert 280 < sip.solve(A, A[:, 0], sip.Tikhonov(0), method="golub-kahan", seed=seed).dof <= 300 + 1e-9

    def test_a_late_singular_value_is_waited_for(self):
        sigma = np.r_[np.linspace(1, 0.5, 400), 1e-9]
        solution = sip.solve(scipy.sparse.diags_array(sigma), np.r_[np.ones(400), 1e-3], sip.Tikhonov(1e-12))
        assert solution.x[-1] == pytest.approx(1, rel=1e-3)

    def test_leverages_are_refused(self, scan):
        with pytest.raises(ValueError, match="needs every singular vector"):
            sip.solve(scan[0].operator, scan[1], rule="loo")

    @pytest.mark.parametrize("vectors", [0, 40])
    def test_bases_beyond_the_budget_are_computed_again(self, scan, monkeypatch, vectors):
        problem, y, plain = scan
        for module in (bidiagonal, golub_kahan):
            monkeypatch.setattr(module, "BASIS_BYTES", vectors * 8 * sum(problem.operator.shape))
        both = np.stack([y, y[::-1]], axis=-1)
        solution, expected = (p.solve(both, sip.Tikhonov(0.3)) for p in (sip.prepare(problem.operator), plain))
        assert relative_error(solution.x, expected.x) < 1e-5
        assert solution.dof == pytest.approx(expected.dof, rel=0.1)
        fit = solution.fits[1]
        assert relative_error(fit.family.at(fit.choice.p[None]).z, fit.chosen.z) < 1e-13

    def test_memory_does_not_grow_with_the_steps(self, monkeypatch):
        monkeypatch.setattr(bidiagonal, "BASIS_BYTES", 0)
        A, y = scipy.sparse.diags_array(np.linspace(0, 1, 30_000)), normal(0, 30_000)
        sip.solve(A, y, sip.Tikhonov(1))
        tracemalloc.start()
        solution = sip.solve(A, y, sip.Tikhonov(2e-3))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(solution.fits[0].family.vectors.system.sigma) > 150
        assert peak < 30 * y.nbytes
        assert relative_error(solution.x, A.diagonal() * y / (A.diagonal() ** 2 + 2e-3)) < 1e-5

    @pytest.mark.parametrize("kind", ["sparse", "gradient", "laplacian"])
    @pytest.mark.parametrize("units", [1, 1e-40])
    def test_penalty_on_an_image(self, scan, kind, units):
        problem, y, _ = scan
        L = (sip.Laplacian if kind == "laplacian" else sip.Gradient)((16, 16))
        A, options = units * problem.operator, {"noise": 0.05 * units * np.linspace(1, 2, y.shape[1]), "prior": 0.1}
        given = sip.asoperator(scipy.sparse.csr_array(L.to_matrix()), L.domain) if kind == "sparse" else L
        solution = sip.solve(A, units * y, penalty=given, **options)
        plain = sip.prepare(A, penalty=L, method="svd", **options)
        expected = plain.solve(units * y, solution.filter)
        assert solution.method == "rational krylov"
        assert relative_error(solution.x, expected.x) < 1e-5
        assert solution.solution_norm == pytest.approx(expected.solution_norm, rel=1e-5)
        assert solution.dof == pytest.approx(expected.dof, rel=0.1)
        assert problem.error(solution.x) < 1.1 * problem.error(plain.solve(units * y).x)

    def test_penalty_without_an_inverse(self, scan):
        problem, y, _ = scan
        L = sip.Gradient((16, 16))
        prepared = sip.prepare(problem.operator, penalty=action(L), nuisance=np.ones(y.shape))
        path = prepared.path(y, parameters=[10, 0.5])
        expected = sip.path(
            problem.operator, y, parameters=[10, 0.5], penalty=L, nuisance=np.ones(y.shape), method="svd"
        )
        assert relative_error(path.x, expected.x) < 1e-5
        delta = problem.delta(0.03)
        assert prepared.solve(y, rule=sip.Discrepancy(delta)).residual_norm == pytest.approx(delta, rel=1e-5)
        for refused in (lambda: prepared.solve(y, "landweber"), lambda: next(prepared.iterate(y))):
            with pytest.raises(ValueError, match="no fast pseudoinverse"):
                refused()

    @pytest.mark.parametrize("grid", ["uniform", "log"])
    @pytest.mark.parametrize("order", [1, 2, 3])
    @pytest.mark.parametrize("boundary", ["free", "zero"])
    def test_differences_need_no_svd(self, grid, order, boundary):
        M, _, y = summation(120)
        X = sip.L2((1, 3), 120, grid)
        A, L = sip.asoperator(scipy.sparse.csr_array(M), X), -2 * sip.Derivative(X, order, boundary)
        solution = sip.solve(A, y, sip.Tikhonov(1e-4), penalty=L)
        assert solution.method == "golub-kahan"
        assert "_system" not in vars(L.operator)
        assert relative_error(solution.x, tikhonov(A, L, y, 1e-4) / np.sqrt(X.weights)) < 1e-5

    @pytest.mark.parametrize("shape", [(60, 40), (40, 60)])
    def test_calculus(self, shape):
        X, Y = (sip.Euclidean(n, np.linspace(1, 2, n)) for n in shape[::-1])
        plain = sip.asoperator(1e-30 * normal(0, *shape, complex=True), X, Y)
        A, x, y = action(plain), normal(1, shape[1]), normal(2, shape[0], 2)
        assert A.norm() == pytest.approx(plain.svd().s[0], rel=1e-10, abs=0)
        assert A.hs_norm() == pytest.approx(np.linalg.norm(plain.svd().s), rel=1e-12, abs=0)
        assert A.svd(5).s == pytest.approx(plain.svd().s[:5], rel=1e-10, abs=0)
        for name, argument in [("function", [lambda s: np.exp(2e57j * s)]), ("pinv", []), ("range_projection", [])]:
            ours, expected = (getattr(B, name)(*argument) for B in (A, plain))
            u, v = (x, x) if name == "function" else (y, x if name == "pinv" else y)
            assert relative_error(ours @ u, expected @ u) < 1e-7
            assert relative_error(ours.H @ v, expected.H @ v) < 1e-7
        assert relative_error(A.polar()[0] @ x, plain.polar()[0] @ x) < 1e-7
        assert "_system" not in vars(A)


@pytest.mark.parametrize("boundary", ["periodic", "reflect", "zero"])
@pytest.mark.parametrize("kind", ["gradient", "laplacian", "stack"])
@pytest.mark.parametrize("psf", [DISC, np.ones((1, 3)), 1j * DISC + np.eye(5)], ids=["disc", "motion", "complex"])
def test_penalties_keep_the_structure(boundary, kind, psf):
    A, y = sip.Convolution(psf, (6, 7, 2), boundary), normal(0, 6, 7, 2)
    G = sip.Gradient(A.domain, boundary, axes=(0, 1))
    L = {"gradient": G, "laplacian": sip.Laplacian(A.domain, boundary, (0, 1))}.get(kind)
    L = L or sip.vstack([3 * G, sip.Identity(A.domain)])
    solution = sip.solve(A, y, sip.Tikhonov(0.1), penalty=L)
    assert solution.method == {"periodic": "fft", "reflect": "dct" if psf.dtype == float else "svd"}.get(
        boundary, "svd"
    )
    assert relative_error(solution.x.ravel(), tikhonov(A, L, y, 0.1)) < 1e-10
    matrices = sip.prepare(A.to_matrix(), penalty=L.to_matrix())
    for filter in FILTERS.values():
        ours, expected = sip.solve(A, y, fixed(filter), penalty=L), matrices.solve(y.ravel(), fixed(filter))
        assert relative_error(ours.x.ravel(), expected.x) < 1e-8
        assert ours.dof == pytest.approx(expected.dof)


def test_a_blur_that_loses_the_constant_is_refused_with_a_gradient():
    with pytest.raises(ValueError, match="null spaces"):
        sip.solve(sip.Laplacian((5, 5)), np.ones((5, 5)), penalty=sip.Gradient((5, 5)))


@pytest.mark.parametrize("name", ["tikhonov", "landweber", "cgls", "tsvd"])
@pytest.mark.parametrize("rule", ["auto", "gcv", "discrepancy"])
def test_binning_leaves_the_choice_alone(name, rule, monkeypatch):
    problem = sip.problems.deblur(100, 1.5)
    y, noise = problem.noisy(0.02), problem.delta(0.02) / 100
    monkeypatch.setattr(spectral, "_CHUNK", 3000)
    solution = sip.solve(problem.operator, y, name, rule, noise=noise)
    monkeypatch.setattr(binning, "BIN_FROM", np.inf)
    monkeypatch.setattr(spectral, "_CHUNK", np.inf)
    expected = sip.solve(problem.operator, y, name, rule, noise=noise)
    assert problem.error(solution.x) == pytest.approx(problem.error(expected.x), rel=0.01)
    if rule != "auto":
        assert solution.parameter == pytest.approx(expected.parameter, rel=2e-3)
    same = sip.solve(problem.operator, y, solution.filter)
    assert relative_error(solution.x, same.x) < 1e-12
    for figure in ("residual_norm", "solution_norm", "dof"):
        assert getattr(solution, figure) == pytest.approx(getattr(same, figure), rel=1e-12)


@pytest.mark.parametrize("level", [0, 1])
def test_long_spectra_with_one_value_or_no_data(level):
    y = level * normal(0, 300, 300)
    assert sip.solve(sip.Convolution([[2]], y.shape), y).x == pytest.approx(y / 2)


def test_what_cannot_fit_is_refused():
    A = sip.Convolution(np.tri(3), (2000, 2000))
    for request in (A.svd, A.to_matrix, A.cond, lambda: A.svd(300_000)):
        with pytest.raises(MemoryError, match=r"needs about [\d,]+ GB"):
            request()


def test_large_sparse_products():
    rng = np.random.default_rng(0)
    M = scipy.sparse.csr_array(rng.standard_normal((1500, 900)) * (np.arange(1500) % 9 > 0)[:, None])
    A, x, y = pickle.loads(pickle.dumps(sip.asoperator(M))), normal(0, 900, 2, complex=True), normal(1, 1500, 7)
    assert relative_error(A @ x, M @ x) < 1e-14
    assert relative_error(A.H @ y, M.T @ y) < 1e-14
    assert A.hs_norm() == pytest.approx(np.linalg.norm(M.data))


def test_pylops_operators_take_shaped_data():
    pylops = pytest.importorskip("pylops")
    A, L = pylops.signalprocessing.Convolve2D((9, 7), DISC, offset=(2, 2)), pylops.Gradient((9, 7), kind="forward")
    y = np.random.default_rng(0).standard_normal((9, 7))
    expected = np.linalg.lstsq(np.vstack([A.todense(), L.todense()]), np.r_[y.ravel(), np.zeros(L.shape[0])])[0]
    assert relative_error(sip.solve(A, y, sip.Tikhonov(1), penalty=L).x, expected.reshape(9, 7)) < 1e-10
    assert sip.solve(A, y.ravel(), sip.Tikhonov(1)).x.shape == (63,)


def test_scipy_takes_our_operators():
    X, Y = sip.Euclidean((2, 2), [1, 4]), sip.Euclidean(6, np.arange(1, 7))
    M, y = normal(0, 6, 4, complex=True), normal(1, 6)
    A, lsqr = sip.asoperator(M, X, Y), lambda B, b: scipy.sparse.linalg.lsqr(B, b, 0.5, 1e-14, 1e-14)[0]
    assert lsqr(A, y) == pytest.approx(sip.solve(M, y, sip.Tikhonov(0.25)).x)
    assert A.to_scipy().H @ np.eye(6) == pytest.approx(M.conj().T)
    z = lsqr(A.to_scipy(orthonormal=True), np.sqrt(Y.weights) * y)
    assert z.reshape(2, 2) / np.sqrt(X.weights) == pytest.approx(sip.solve(A, y, sip.Tikhonov(0.25)).x)


def test_second_differences_of_a_long_signal():
    n, lam = 100_000, 1e14
    t = (np.arange(n) + 0.5) / n
    solution = sip.solve(
        scipy.sparse.eye_array(n), t + np.cos(40 * t), sip.Tikhonov(lam), penalty=sip.Derivative(sip.Euclidean(n), 2)
    )
    # Away from the ends, a wave is only damped, and a line is left alone.
    expected = t + np.cos(40 * t) / (1 + lam * (2 * np.sin(20 / n)) ** 4)
    assert solution.method == "golub-kahan"
    assert np.abs(solution.x - expected)[n // 2 - 999 : n // 2 + 999].max() < 1e-4


def test_rules_that_read_x_work_with_a_penalty_applied_as_it_is(monkeypatch):
    A, x, y = summation(60)
    L = scipy.sparse.csr_array(np.vstack([np.diff(np.eye(60), axis=0), 0.1 * np.eye(60)]))
    best = relative_error(sip.solve(A, y, rule=sip.Oracle(x), penalty=L).x, x)
    for name in ("is_small", "is_stored", "banded_inverse"):
        monkeypatch.setattr(f"spectral_ip.regularization.model.penalty_inverse.{name}", lambda L: None)
    monkeypatch.setattr("spectral_ip.regularization.model.penalty_inverse._DENSE_WORK", 0)
    problem = sip.prepare(A, penalty=L)
    found = problem.solve(y, rule=sip.Discrepancy(0.05, operator_error=1e-3))
    assert found.method == "rational krylov"
    assert np.linalg.norm(A @ found.x - y) == pytest.approx(0.05 + 1e-3 * np.linalg.norm(found.x), rel=1e-4)
    assert relative_error(problem.solve(y, rule=sip.Oracle(x)).x, x) == pytest.approx(best, rel=0.01)

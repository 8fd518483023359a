"""Streamed fits on a span of centres, locally and on a Dask cluster."""

import itertools
import pickle
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import scipy.linalg
from enrolled import normal

import spectral_ip as sip
from spectral_ip import kernels as k
from spectral_ip.learning import SpectralClassifier, SpectralRegressor
from spectral_ip.learning.fitting import selection
from spectral_ip.linalg.cholesky import random_pivots

KERNEL = k.Gaussian(2.0)
X, NEW = normal(0, 4000, 3), normal(1, 100, 3) / 2
Y = np.sin(X[:, 0]) * X[:, 1] + 3 + 0.1 * normal(2, 4000)
WEIGHTS = np.random.default_rng(0).integers(0, 3, 4000)


def by_qr(kernel, centers, lam, weights):
    """Solve the stacked least-squares problem in the centres' coefficients, and predict."""
    roots, m = np.sqrt(weights / weights.sum())[:, None], len(centers)
    values, vectors = np.linalg.eigh(kernel(centers))
    penalty = np.c_[np.sqrt(lam * values.clip(0))[:, None] * vectors.T, np.zeros(m)]
    q, r = np.linalg.qr(np.vstack([roots * np.c_[kernel(X, centers), np.ones(len(X))], penalty]))
    c = scipy.linalg.solve_triangular(r, q[: len(X)].T @ (roots[:, 0] * Y))
    return kernel(NEW, centers) @ c[:-1] + c[-1]


@pytest.mark.parametrize("block_size", [137, 1500])
@pytest.mark.parametrize("lam", [1e-4, 1e-12])
@pytest.mark.parametrize(
    ("sigma", "condition", "whitened"),
    [(0.15, 1, (150, 150)), (0.4, 1, (0, 0)), (1, 1e4, (0, 99)), (3, 1e12, (50, 149))],
)
def test_against_qr_of_the_features(sigma, condition, whitened, lam, block_size):
    kernel, centers = k.Gaussian(sigma), X[:150]
    model = SpectralRegressor(kernel, lam=lam, centers=centers, block_size=block_size).fit(X, Y, WEIGHTS)
    assert np.linalg.cond(kernel(centers)) > condition
    assert whitened[0] <= int(model.method_.split()[2]) <= whitened[1]
    assert model.predict(NEW) == pytest.approx(by_qr(kernel, centers, lam, WEIGHTS), abs=1e-6)


@pytest.mark.parametrize(
    ("filter", "rule"), [("tikhonov", "gcv"), ("tsvd", "gcv"), ("showalter", "ml"), ("nu", "rgcv")]
)
def test_rules_see_the_same_problem(filter, rule):
    centers = X[:40]
    features = np.linalg.solve(np.linalg.cholesky(KERNEL(centers)), KERNEL(centers, X)).T
    A = sip.asoperator(features, codomain=sip.Euclidean(4000, 1 / 4000))
    whole = sip.solve(A, Y, filter, rule, nuisance=np.ones(4000))
    model = SpectralRegressor(KERNEL, filter, rule=rule, centers=centers).fit(X, Y)
    assert "streamed" in model.method_
    assert (model.parameter_, model.dof_) == pytest.approx((whole.parameter, whole.dof), rel=1e-3)
    assert model.predict(X) == pytest.approx(features @ whole.x + whole.nuisance, abs=1e-5)


@pytest.mark.parametrize("count", [120, 4000])
def test_solve_s_default_rule_fits_alike_in_any_coordinates(count):
    """It reads the order of the data and of the unknowns, which an estimator changes, so only the fits compare."""
    centers, x, y = X[:40], X[:count], Y[:count]
    features = np.linalg.solve(np.linalg.cholesky(KERNEL(centers)), KERNEL(centers, x)).T
    whole = sip.solve(features, y, nuisance=np.ones(count))
    model = SpectralRegressor(KERNEL, rule="auto", centers=centers).fit(x, y)
    assert np.std(model.predict(x) - whole.fitted) < 0.1 * np.std(whole.residual)


@pytest.mark.parametrize("copies", [1, 20])
def test_time_stamps(copies):
    t = np.tile(np.arange(8.0), copies)
    centers = (1.7e9 + t[:8]) if copies > 1 else "uniform"
    model = SpectralRegressor(k.Gaussian(np.sqrt(2)), lam=1e-3 / 8, n_centers=8, centers=centers, fit_intercept=False)
    assert model.fit(1.7e9 + t[:, None], np.sin(t)).predict([[1.7e9 + 2.5]]) == pytest.approx(0.59055536, abs=1e-8)


def test_cholesky_centres_find_a_rare_cluster():
    x = np.vstack([X / 20, X[:4] / 20 + 10])
    y = (x[:, 0] > 5) * 1.0
    for how, found in ("cholesky", 1), ("uniform", 0):
        model = SpectralRegressor(KERNEL, n_centers=10, centers=how).fit(x, y)
        assert (model.centers_ > 5).any() == found


def test_random_pivots_have_the_sequential_law():
    K, rng = k.Gaussian()([0, 0.5, 2]) * np.outer([1, 2, 1], [1, 2, 1]), np.random.default_rng(0)
    left = K.diagonal() - K**2 / K.diagonal()[:, None]
    law, counts = K.diagonal()[:, None] / K.trace() * left / left.sum(axis=1, keepdims=True), np.zeros((3, 3))
    for _ in range(1000):
        counts[tuple(random_pivots(K.diagonal(), lambda i, j: K[i][:, j], 2, np.ones(3), rng))] += 1e-3
    assert counts == pytest.approx(law, abs=0.04)


def test_large_data_change_route_unasked():
    x = normal(0, 6001, 1)
    model = SpectralRegressor(KERNEL).fit(x, np.sin(x[:, 0]))
    assert "streamed" in model.method_
    assert model.predict(NEW[:, :1]) == pytest.approx(np.sin(NEW[:, 0]), abs=1e-5)


@pytest.mark.parametrize("rule", [None, "gcv"])
@pytest.mark.parametrize("sigma", [0.03, 0.1])
def test_noise_stays_out_of_reach_when_the_centres_span_the_constant(sigma, rule):
    x = np.random.default_rng(1).uniform(size=(20_000, 1))
    truth = np.sin(20 * x[:, 0])
    y = truth + normal(0, 20_000)
    model = SpectralRegressor(k.Gaussian(sigma), rule=rule, n_centers=1000).fit(x, y)
    assert np.std(model.predict(x) - truth) < 0.07
    assert model.path(x, y).errors.min() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("size", "copies", "weight"), [(100, 10, 1), (1000, 4, 1), (1000, 1, 500)])
def test_copies_do_not_cause_overfitting(size, copies, weight):
    x, y, kernel = X[:size, :1], np.sin(X[:size, 0]) + 0.5 * normal(5, size), k.Gaussian(1.0)
    once = SpectralRegressor(kernel).fit(x, y)
    often = SpectralRegressor(kernel, centers=x[:100]).fit(x.repeat(copies, axis=0), y.repeat(copies), weight)
    assert "streamed" in often.method_
    assert np.std(often.predict(x) - np.sin(x[:, 0])) < 1.5 * np.std(once.predict(x) - np.sin(x[:, 0]))


@pytest.mark.parametrize("copies", [50, 1000])
def test_a_table_is_learnt_exactly(copies):
    corners = np.array(list(itertools.product([0, 1], repeat=3)))
    for y in corners.sum(axis=1) % 2, normal(0, 8), normal(1, 8):
        model = SpectralRegressor().fit(np.tile(corners, (copies, 1)), np.tile(y, copies))
        assert model.predict(corners) == pytest.approx(y, abs=1e-4)


def test_zero_weights_do_not_use_up_the_centres():
    weights = np.arange(4000) < 60
    alone = SpectralRegressor(KERNEL, lam=1e-4).fit(X[:60], Y[:60]).predict(NEW)
    for x in X, da.from_array(X, (1000, 3)):
        with dask.config.set(scheduler="sync"):
            model = SpectralRegressor(KERNEL, lam=1e-4, n_centers=60).fit(x, Y, weights)
        assert model.predict(NEW) == pytest.approx(alone, abs=1e-6)


def test_bandwidth_finds_detail_that_a_thin_sample_hides(monkeypatch):
    monkeypatch.setattr(selection, "_SAMPLE", 200)
    monkeypatch.setattr(selection, "_PATCH", 200)
    x = np.linspace(0, 1, 8000)[:, None]
    truth = np.sin(150 * x[:, 0])
    model = SpectralRegressor(n_centers=300).fit(x, truth + 2.5 * normal(0, 8000))
    assert np.std(model.predict(x) - truth) < 0.35


def test_few_centres_get_a_wider_kernel():
    x, y = X[:200, :2], np.sign(X[:200, 0] * X[:200, 1])
    narrow = SpectralRegressor(SpectralRegressor().fit(x, y).kernel_, n_centers=10).fit(x, y)
    assert SpectralRegressor(n_centers=10).fit(x, y).score(x, y) > narrow.score(x, y)


def test_leave_one_out_never_gathers_a_large_dask_array():
    x = da.random.default_rng(0).standard_normal((10_000, 1), chunks=(5000, 1))
    with dask.config.set(scheduler="sync"), pytest.raises(ValueError, match="would gather"):
        SpectralRegressor(KERNEL, rule="loo", n_centers=10).fit(x, x[:, 0])


def test_a_users_kernel_streams_and_is_checked():
    custom = k.Custom(lambda s, t: np.exp(-((s - t) ** 2).sum(-1) / 4))
    ours, theirs = (SpectralRegressor(kernel, n_centers=30).fit(X, Y).predict(NEW) for kernel in (custom, KERNEL))
    assert ours == pytest.approx(theirs, abs=1e-8)
    with pytest.raises(ValueError, match="not positive definite"):
        SpectralRegressor(k.Custom(lambda s, t: 1 + abs(s - t).sum(-1)), n_centers=1).fit(X, Y)


@pytest.mark.parametrize("options", [{"centers": X[:50]}, {"kernel": "gaussian"}])
@pytest.mark.parametrize(("kind", "y"), [(SpectralRegressor, Y), (SpectralClassifier, np.digitize(Y, [2.8, 3.2]))])
def test_partial_fit(kind, y, options):
    cuts = [0, 30, 90, 400, 4000] if "centers" in options else [0, 30, 90]
    model = kind(**{"kernel": KERNEL, **options})
    for a, b in itertools.pairwise(cuts):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[a:b], y[a:b], sample_weight=WEIGHTS[a:b])))
        with pytest.raises(ValueError, match="negative"):
            model.partial_fit(X[:2], y[:2], sample_weight=[1, -1])
    whole = kind(**{"kernel": KERNEL, **options}).fit(X[:b], y[:b], WEIGHTS[:b])
    assert model.lam_ == pytest.approx(whole.lam_)
    assert model.predict(NEW) == pytest.approx(whole.predict(NEW), abs=1e-8)


def test_memory_is_flat_on_a_memory_map(tmp_path):
    data = np.lib.format.open_memmap(tmp_path / "data.npy", "w+", "f4", (400_000, 3))
    data[:] = normal(0, 400_000, 3)
    peaks = []
    for size in 20_000, 400_000:
        tracemalloc.start()
        model = SpectralRegressor(KERNEL, n_centers=20, block_size=2000).fit(data[:size, :2], data[:size, 0])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 500_000
    in_memory = SpectralRegressor(KERNEL, n_centers=20).fit(data[:, :2].astype(float), np.array(data[:, 0]))
    assert model.predict(NEW[:, :2]) == pytest.approx(in_memory.predict(NEW[:, :2]), abs=1e-8)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_cluster_equals_local(client):
    points, weights = normal(0, 40_000, 3), np.tile(WEIGHTS, 10)
    x, largest, target = da.from_array(points, (10_000, 2)), [], np.sin(points[:, 0]) + 0.1 * normal(2, 40_000)

    def watched(graph, keys, **options):
        results = client.get(graph, keys, **options)
        largest.append(len(pickle.dumps(results)))
        return results

    for kind, y in (
        (SpectralRegressor, np.c_[target, points[:, 2]]),
        (SpectralClassifier, np.digitize(target, [0, 0.5])),
    ):
        with dask.config.set(scheduler=watched):
            remote = kind(KERNEL, n_centers=40).fit(x, da.from_array(y, 17_000), weights)
        local, lazy = kind(KERNEL, n_centers=40).fit(points, y, weights), remote.predict(x)
        assert isinstance(lazy, da.Array)
        assert np.abs(lazy.compute() - local.predict(points)).max() < 1e-8
    assert max(largest) < points.nbytes / 4
    with pytest.raises(ValueError, match="X is not finite"):
        remote.fit(da.where(x > 3.5, np.nan, x), y)


def test_a_worker_restarts_in_the_middle(client, tmp_path):
    class Gated(k.Kernel):
        """The kernel, except that a worker's second block waits until the test has restarted a worker."""

        def diagonal(self, x):
            return KERNEL.diagonal(x)

        def matrix(self, x, z):
            if len(x) == 250:
                mark = Path(tmp_path, f"worker-{distributed.get_worker().name}")
                if mark.exists():
                    Path(tmp_path, "waiting").touch()
                    wait_for(Path(tmp_path, "restarted"))
                mark.touch()
            return KERNEL.matrix(x, z)

    def wait_for(path):
        for _ in range(3000):
            if path.exists():
                return
            time.sleep(0.02)
        raise TimeoutError(path)

    def restart():
        wait_for(tmp_path / "waiting")
        name = next(tmp_path.glob("worker-*")).name.removeprefix("worker-")
        outcome = client.restart_workers([int(name)], timeout=60)
        (tmp_path / "restarted").touch()
        return outcome

    with ThreadPoolExecutor(1) as pool:
        restarted = pool.submit(restart)
        remote = SpectralRegressor(Gated(), n_centers=40).fit(da.from_array(X, (250, 3)), Y)
    assert list(restarted.result().values()) == ["OK"]
    assert np.abs(remote.predict(NEW) - SpectralRegressor(KERNEL, n_centers=40).fit(X, Y).predict(NEW)).max() < 1e-8


def test_compare_on_the_cluster(client):
    options = {"filters": ["tikhonov", "tsvd"], "rules": ["gcv", "loo"], "noise_levels": [0.01, 0.1], "draws": 4}
    serial = sip.compare(sip.problems.shaw(n=24), **options)
    remote = sip.compare(sip.problems.shaw(n=24), executor=client.get_executor(), **options)
    assert len(serial.cases) == 8
    assert np.array_equal([case.errors for case in remote.cases], [case.errors for case in serial.cases])

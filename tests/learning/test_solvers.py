"""Cholesky factors and Falkon's iteration give what the singular system does, and the centres suit the problem."""

import dask
import dask.array as da
import numpy as np
import pytest
from enrolled import normal

from spectral_ip import kernels as k
from spectral_ip.learning import SpectralClassifier, SpectralRegressor
from spectral_ip.learning.fitting import centers, design, learner, task

KERNEL = k.Gaussian(3.0)
X, NEW = normal(0, 3000, 5), normal(1, 500, 5)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 1, 3000)


def truth(x):
    return np.sin(x[:, 0]) * x[:, 1] + 3


Y = truth(X) + 0.2 * normal(2, 3000)


@pytest.fixture(autouse=True)
def small_pilot(monkeypatch):
    monkeypatch.setattr(centers, "_PILOT", 300)


@pytest.mark.parametrize("lam", [None, 1e-5])
@pytest.mark.parametrize(("d", "route"), [(1, "low rank"), (5, "cholesky")])
def test_factors_equal_the_singular_system(d, route, lam, monkeypatch):
    data = X[:620, :d], np.c_[Y, np.cos(X[:, 0]) + 0.01 * normal(3, 3000)][:620], WEIGHTS[:620]
    monkeypatch.setattr(task, "_FACTORED_FROM", 600)
    factored = SpectralRegressor(KERNEL, lam=lam).fit(*data)
    monkeypatch.setattr(task.Task, "_suits_factors", lambda *_: False)
    assert route in factored.method_
    assert factored.lam_ == pytest.approx(SpectralRegressor(KERNEL, lam=lam).fit(*data).lam_, rel=0.15)
    plain = SpectralRegressor(KERNEL, lam=factored.lam_[1]).fit(*data)
    assert factored.predict(NEW[:, :d])[:, 1] == pytest.approx(plain.predict(NEW[:, :d])[:, 1], abs=1e-6)
    assert factored.dof_[1] == pytest.approx(plain.dof_[1], rel=1e-6)


def test_degrees_of_freedom_wait_until_read(monkeypatch):
    calls, dof = [], design.Design.dof
    monkeypatch.setattr(design.Design, "dof", lambda *arguments: calls.append(1) or dof(*arguments))
    model = SpectralRegressor(KERNEL, lam=1e-3, fit_intercept=False).fit(X[:50], Y[:50])
    assert not calls
    s = np.linalg.eigvalsh(KERNEL(X[:50]) / 50)
    assert [model.dof_, model.dof_] == pytest.approx([np.sum(s / (s + 1e-3))] * 2)
    assert len(calls) == 1


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kernel", [KERNEL, k.Laplace(3.0), k.Polynomial(2), lambda a, b: KERNEL(a, b)])
def test_falkon_equals_the_direct_route(kernel, intercept):
    options = {"lam": 1e-5, "centers": X[:150], "fit_intercept": intercept}
    iterated = SpectralRegressor(kernel, solver="falkon", **options).fit(X, Y, WEIGHTS)
    direct = SpectralRegressor(kernel, solver="direct", **options).fit(X, Y, WEIGHTS)
    assert "falkon" in iterated.method_
    assert np.std(iterated.predict(NEW) - direct.predict(NEW)) < 0.02 * np.std(direct.predict(NEW) - truth(NEW))


def test_falkon_chooses_lam_for_each_output():
    y = np.c_[Y, 1e6 * (X[:, 0] + 3 * normal(3, 3000))]
    iterated = SpectralRegressor(KERNEL, n_centers=200, solver="falkon").fit(X, y)
    direct = SpectralRegressor(KERNEL, centers=iterated.centers_).fit(X, y)
    assert np.abs(np.log(iterated.lam_ / direct.lam_)).max() < np.log(4)
    ours, best = (np.std(m.predict(NEW) - np.c_[truth(NEW), 1e6 * NEW[:, 0]], axis=0) for m in (iterated, direct))
    assert (ours < 1.15 * best).all()


def test_falkon_on_dask_equals_local():
    model, labels = SpectralClassifier(KERNEL, n_centers=60, solver="falkon"), np.digitize(Y, [2.7, 3.3])
    local = model.fit(X, labels).decision_function(NEW)
    with dask.config.set(scheduler="sync"):
        assert model.fit(da.from_array(X, (1100, 5)), labels).decision_function(NEW) == pytest.approx(local, abs=1e-3)


@pytest.mark.parametrize("options", [{"filter": "tsvd"}, {"rule": "gcv"}, {"lam": 0}])
def test_falkon_refuses_what_it_cannot_do(options):
    with pytest.raises(ValueError, match="Tikhonov"):
        SpectralRegressor(KERNEL, solver="falkon", **options).fit(X, Y)


def test_leverage_finds_a_small_cluster():
    x = np.vstack([X / 20, X[:15] / 20 + 10])
    for how, found in ("leverage", True), ("uniform", False):
        model = SpectralRegressor(KERNEL, n_centers=12, centers=how).fit(x, x[:, 0] + 0.1 * normal(3, 3015))
        assert (model.centers_ > 5).any() == found


def test_accuracy_does_not_fall_past_the_exact_route(monkeypatch):
    monkeypatch.setattr(learner, "DECOMPOSED_UP_TO", 500)
    monkeypatch.setattr(learner, "LEAST_CENTERS", 50)
    x, y, kernel = X[:2000, :2], Y[:2000], k.Gaussian(1.5)
    models = [SpectralRegressor(kernel).fit(x[:size], y[:size]) for size in (500, 510, 2000)]
    models.append(SpectralRegressor(kernel, n_centers="all").fit(x, y))
    before, after, many, exact = (np.std(model.predict(NEW[:, :2]) - truth(NEW)) for model in models)
    assert 50 < models[2].n_centers_ < 500
    assert after < 1.03 * before
    assert many < 1.05 * exact


def test_too_many_centres_are_refused_at_once():
    x = np.broadcast_to(1.0, (10**7, 1))
    with pytest.raises(MemoryError, match="lower n_centers"):
        SpectralRegressor(KERNEL, n_centers=10**7).fit(x, x[:, 0])

"""The estimators as a scikit-learn user meets them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from enrolled import normal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import spectral_ip as sip
from spectral_ip import kernels as k
from spectral_ip.filters import FILTERS
from spectral_ip.learning import Morozov, SpectralClassifier, SpectralRegressor
from spectral_ip.regularization.rules import RULES

KERNEL = k.Gaussian(np.sqrt(2))
X, NEW = normal(0, 120, 2), normal(1, 200, 2) / 2
COUNTS = np.random.default_rng(0).integers(0, 4, 120)


def truth(x):
    return np.sin(2 * x[:, 0]) + x[:, 1]


Y = truth(X) + 0.1 * normal(2, 120)


@pytest.mark.parametrize("estimator", [SpectralRegressor(), SpectralClassifier()])
def test_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 45
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_kernel_ridge_with_weights_and_outputs():
    y = np.column_stack([Y, X[:, 0]])
    ours = SpectralRegressor(KERNEL, lam=1e-3, fit_intercept=False).fit(X, y, COUNTS)
    peer = KernelRidge(alpha=1e-3 * COUNTS.sum(), kernel="rbf", gamma=0.5).fit(X, y, COUNTS)
    assert ours.dual_coef_ == pytest.approx(peer.dual_coef_, abs=1e-8)
    assert ours.predict(NEW) == pytest.approx(peer.predict(NEW), abs=1e-10)


@pytest.mark.parametrize("kernel", [KERNEL, "precomputed", lambda a, b: KERNEL(a, b)])
def test_intercept_is_not_penalised(kernel):
    system = np.block([[KERNEL(X) + 0.12 * np.eye(120), np.ones((120, 1))], [np.ones(120), 0]])
    *c, b = np.linalg.solve(system, np.r_[Y + 50, 0])
    train, test = (KERNEL(X), KERNEL(NEW, X)) if kernel == "precomputed" else (X, NEW)
    model = SpectralRegressor(kernel, lam=1e-3).fit(train, Y + 50)
    assert model.intercept_ == pytest.approx(b)
    assert model.predict(test) == pytest.approx(KERNEL(NEW, X) @ c + b, abs=1e-9)


@pytest.mark.parametrize("n_centers", [None, 25])
@pytest.mark.parametrize("filter", FILTERS)
def test_every_filter(filter, n_centers):
    chosen = SpectralRegressor(KERNEL, filter, n_centers=n_centers).fit(X, Y)
    given = SpectralRegressor(KERNEL, filter, lam=1e-4, n_centers=n_centers).fit(X, Y)
    assert max(np.std(model.predict(NEW) - truth(NEW)) for model in (chosen, given)) < 0.12
    assert 3e-5 < given.lam_ < 3e-4


@pytest.mark.parametrize("n_centers", [None, 25])
@pytest.mark.parametrize(
    "rule",
    [
        *(name for name in RULES if name != "auto" and not hasattr(RULES[name], "delta")),
        sip.Discrepancy(0.2),
        Morozov(0.2),
    ],
)
def test_every_rule_chooses_as_in_solve(rule, n_centers):
    model = SpectralRegressor(KERNEL, rule=rule, n_centers=n_centers).fit(X, Y)
    A = sip.SamplingOperator(sip.RKHS(KERNEL), X)
    if n_centers:
        A = A @ sip.SamplingOperator(A.domain, model.centers_).svd().V
    assert model.lam_ == pytest.approx(sip.solve(A, Y, rule=rule, nuisance=np.ones(120)).parameter, rel=1e-2)


def test_repeated_examples_do_not_cause_interpolation_or_underfitting():
    for model in SpectralRegressor().fit(X, Y, 10), SpectralRegressor(KERNEL).fit(np.r_[X, X], np.r_[Y, Y]):
        assert np.std(model.predict(NEW) - truth(NEW)) < 0.1
    corners = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    assert SpectralClassifier().fit(corners, corners.sum(axis=1) % 2).predict(corners[:4]).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("rule", ["loo", sip.UPRE(0.1), Morozov(0.1)])
def test_named_rules_count_each_copy(rule):
    x, y = X.repeat(COUNTS, axis=0), Y.repeat(COUNTS)
    whole = sip.solve(sip.SamplingOperator(sip.RKHS(KERNEL), x), y, rule=rule, nuisance=np.ones(len(y)))
    assert SpectralRegressor(KERNEL, rule=rule).fit(X, Y, COUNTS).lam_ == pytest.approx(whole.parameter, rel=1e-3)


@pytest.mark.parametrize(("kernel", "rule"), [("gaussian", None), (KERNEL, "loo")])
def test_weights_are_frequencies(kernel, rule):
    weighted = SpectralRegressor(kernel, rule=rule).fit(X, Y, COUNTS)
    repeated = SpectralRegressor(kernel, rule=rule).fit(X.repeat(COUNTS, axis=0), Y.repeat(COUNTS))
    assert weighted.predict(NEW) == pytest.approx(repeated.predict(NEW), abs=1e-9)


@pytest.mark.parametrize("n_centers", [None, 25])
@pytest.mark.parametrize(("a", "b", "offset"), [(1e-200, 1e200, 0), (1e9, 1e-9, 1e6)])
def test_scale_and_offset_never_matter(a, b, offset, n_centers):
    plain = SpectralRegressor(n_centers=n_centers).fit(X, Y)
    moved = SpectralRegressor(n_centers=n_centers).fit(a * (X + offset), b * (Y + offset))
    assert moved.predict(a * (NEW + offset)) / b - offset == pytest.approx(plain.predict(NEW), abs=1e-6)
    assert np.std(plain.predict(NEW) - truth(NEW)) < 0.1


@pytest.mark.parametrize("frequency", [0.3, 40])
def test_bandwidth_follows_the_signal(frequency):
    x, new = np.random.default_rng(0).uniform(0, 3, (2, 300, 1))
    model = SpectralRegressor().fit(x, np.sin(frequency * x[:, 0]) + 0.1 * normal(0, 300))
    assert np.std(model.predict(new) - np.sin(frequency * new[:, 0])) < (0.02 if frequency < 1 else 0.1)


def test_small_samples_never_give_a_wild_fit():
    for seed in range(12):
        x = normal(seed, 20, 1) / 2
        model = SpectralRegressor().fit(x, np.sin(3 * x[:, 0]) + 0.3 * normal(seed + 100, 20))
        assert np.abs(model.predict(np.linspace(-2, 2, 50)[:, None])).max() < 5


def test_degenerate_data():
    assert SpectralRegressor().fit(X, np.full(120, 7.0)).predict(NEW) == pytest.approx(7)
    assert SpectralRegressor().fit(np.ones((120, 2)), Y).predict(NEW) == pytest.approx(Y.mean())
    assert SpectralRegressor(n_centers=5).fit(np.ones((120, 2)), Y).predict(NEW) == pytest.approx(Y.mean())
    assert SpectralRegressor().fit(X[:1], Y[:1]).predict(NEW) == pytest.approx(Y[0])


def test_path_and_exact_leave_one_out():
    x, y, lams = X[:20], Y[:20], [1e-1, 1e-4]
    path = SpectralRegressor(KERNEL).path(x, y, lams)
    for j, lam in enumerate(lams):
        assert path.predict(NEW)[:, j] == pytest.approx(SpectralRegressor(KERNEL, lam=lam).fit(x, y).predict(NEW))
        apart = SpectralRegressor(KERNEL, lam=lam * 20 / 19)
        assert path.errors[j] == pytest.approx(
            -cross_val_score(apart, x, y, cv=20, scoring="neg_mean_squared_error").mean()
        )


def test_grid_search_reaches_kernel_parameters():
    pipeline = make_pipeline(StandardScaler(), SpectralRegressor())
    search = GridSearchCV(pipeline, {"spectralregressor__kernel__sigma": [0.01, 1.5, 300]}, cv=2).fit(X, Y)
    assert search.best_estimator_[-1].kernel_ == k.Gaussian(1.5)
    model = SpectralRegressor(KERNEL + k.Linear(), "iterated_tikhonov")
    changed = clone(model).set_params(kernel__left__sigma=3, filter__order=4)
    assert (changed.kernel, changed.filter.order) == (k.Gaussian(3) + k.Linear(), 4)
    assert model.get_params()["kernel__left__sigma"] == np.sqrt(2)
    with pytest.raises(ValueError, match="no parameter 'gamma'"):
        model.set_params(kernel__gamma=1)


def test_classifier():
    x, y = load_iris(return_X_y=True)
    names = np.array(["setosa", "versicolor", "virginica"])[y]
    assert cross_val_score(SpectralClassifier(), x, names, cv=3).mean() > 0.95
    model = SpectralClassifier(KERNEL).fit(x, names)
    scores = SpectralRegressor(KERNEL, lam=model.lam_).fit(x, 2 * np.eye(3)[y] - 1).predict(x)
    assert model.decision_function(x) == pytest.approx(scores)


@pytest.mark.parametrize("rule", [None, "gcv"])
def test_rare_and_absent_classes_do_not_set_lam(rule):
    labels = (X[:, 0] > 0).astype(int)
    plain = SpectralClassifier(rule=rule).fit(X, labels)
    padded = SpectralClassifier(plain.kernel_, rule=rule).partial_fit(X, labels, classes=range(7))
    assert padded.lam_ == pytest.approx(plain.lam_, rel=1e-3)
    labels[:4] = 2, 3, 4, 5
    assert SpectralClassifier(rule=rule).fit(X, labels).score(NEW, NEW[:, 0] > 0) > 0.9


@pytest.mark.parametrize("count", [2, 3, 4])
def test_one_example_of_each_class(count):
    for seed in range(4):
        x = normal(seed, count, 5)
        assert SpectralClassifier().fit(x, range(count)).predict(x).tolist() == list(range(count))


def test_a_constant_output_leaves_the_others_alone():
    both = SpectralRegressor().fit(X, np.c_[Y, np.full(120, 0.3), np.ones(120)])
    assert both.predict(NEW)[:, 0] == pytest.approx(SpectralRegressor().fit(X, Y).predict(NEW), abs=1e-9)


@pytest.mark.parametrize(("size", "d"), [(50, 3), (20, 40), (7000, 3)])
def test_linear_kernel_is_ridge_regression_on_time_stamps(size, d):
    x, new = normal(0, size, d), normal(1, 9, d)
    y = x[:, 0] - x[:, 1] + normal(2, size)
    model = SpectralRegressor("linear", lam=1e-3).fit(x + 1.7e9, y)
    assert model.predict(new + 1.7e9) == pytest.approx(Ridge(1e-3 * size).fit(x, y).predict(new), abs=1e-5)
    by_hand = model.kernel_(new + 1.7e9, model.centers_) @ model.dual_coef_ + model.intercept_
    assert by_hand == pytest.approx(model.predict(new + 1.7e9))


def test_linear_kernel_keeps_a_small_feature_beside_a_huge_one():
    model = SpectralRegressor("linear").fit(X * [1e9, 1], X[:, 1] + 0.01 * normal(3, 120))
    assert model.predict(NEW * [1e9, 1]) == pytest.approx(NEW[:, 1], abs=0.01)


def test_path_refuses_columns_in_another_order():
    frame = pd.DataFrame(X, columns=["a", "b"])
    path = SpectralRegressor(KERNEL).path(frame, Y, [1e-3])
    assert path.predict(frame) == pytest.approx(path.predict(X))
    with pytest.raises(ValueError, match="columns"):
        path.predict(frame[["b", "a"]])


@pytest.mark.parametrize("n_centers", [None, 2])
@pytest.mark.parametrize(("gram", "cause"), [([[1, 2], [2, 1]], "positive definite"), ([[2, 1], [0, 2]], "symmetric")])
def test_not_a_kernel(gram, cause, n_centers):
    with pytest.raises(ValueError, match=f"not {cause}"):
        SpectralRegressor("precomputed", n_centers=n_centers).fit(gram, [1, 2])


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, (X, Y, COUNTS - 1), "sample_weight must not be negative"),
        ({}, (np.ma.masked_less(X, -2), Y), "X has masked"),
        ({"lam": -1}, (X, Y), "lam"),
        ({"lam": 1, "rule": "gcv"}, (X, Y), "only one of"),
        ({"kernel": "gauss"}, (X, Y), "unknown kernel"),
        ({"n_centers": 0}, (X, Y), "n_centers"),
        ({"centers": np.ones((3, 5))}, (X, Y), "centers has shape"),
    ],
)
def test_a_refused_fit_leaves_the_old_one(options, data, message):
    model = SpectralRegressor(KERNEL).fit(X[:, :1], Y)
    before = model.predict(NEW[:, :1])
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(*data)
    assert np.array_equal(model.predict(NEW[:, :1]), before)


def test_prediction_needs_little_memory():
    model, many = SpectralRegressor(KERNEL).fit(NEW, truth(NEW)), normal(0, 10**6, 2)
    model.predict(many)
    tracemalloc.start()
    model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6 + 3e6

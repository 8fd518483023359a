"""Standard deviations of predictions, and probabilities of classes."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from enrolled import normal
from scipy.special import expit, softmax
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

from spectral_ip import kernels as k
from spectral_ip.learning import SpectralClassifier, SpectralRegressor

KERNEL = k.Gaussian(2.0)
X, NEW = normal(0, 1500, 2), normal(1, 2000, 2)
Y, NEW_Y = (np.sin(2 * x[:, 0]) + x[:, 1] + 0.3 * normal(seed, len(x)) for seed, x in ((2, X), (3, NEW)))


def test_proportional_to_a_gaussian_process():
    ours = SpectralRegressor(KERNEL, lam=0.01 / 80, fit_intercept=False).fit(X[:80], Y[:80])
    peer = GaussianProcessRegressor(RBF(np.sqrt(2)) + WhiteKernel(0.01), alpha=0, optimizer=None).fit(X[:80], Y[:80])
    (mean, std), (peer_mean, peer_std) = (model.predict(3 * NEW[:50], return_std=True) for model in (ours, peer))
    assert mean == pytest.approx(peer_mean, abs=1e-8)
    assert std / std[0] == pytest.approx(peer_std / peer_std[0], rel=1e-7)


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (200, {"kernel": "gaussian"}),
        (200, {"filter": "landweber"}),
        (200, {"kernel": "linear"}),
        (200, {"n_centers": 60}),
        (1500, {}),
        (1500, {"n_centers": 40}),
        (1500, {"n_centers": 25, "lam": 0}),
        (1500, {"n_centers": 100, "solver": "falkon"}),
    ],
)
def test_intervals_hold_their_share(size, options):
    model = SpectralRegressor(**{"kernel": KERNEL, **options}).fit(X[:size], Y[:size])
    mean, std = pickle.loads(pickle.dumps(model)).predict(NEW, return_std=True)
    assert 0.92 < np.mean(np.abs(mean - NEW_Y) < 1.96 * std) < 0.98
    assert model.predict([[30, 30]], return_std=True)[1] > 1.5 * np.median(std)


@pytest.mark.parametrize("filter", ["tikhonov", "fractional_tikhonov"])
def test_few_centres_for_many_examples_keep_the_noise(filter):
    x = normal(0, 20_000, 3)
    model = SpectralRegressor(KERNEL, filter, n_centers=100).fit(x, np.sin(x[:, 0]) + 0.1 * normal(1, 20_000))
    assert model.lam_ > 0
    assert np.quantile(model.predict(x[:500], return_std=True)[1], [0.1, 0.9]) == pytest.approx(0.1, rel=0.25)


def test_copies_do_not_narrow_the_intervals():
    x = np.r_[X[:150], X[:150] + 1e-6 * NEW[:150]]
    mean, std = SpectralRegressor(KERNEL).fit(x, np.tile(Y[:150], 2)).predict(NEW, return_std=True)
    assert 0.92 < np.mean(np.abs(mean - NEW_Y) < 1.96 * std) < 0.98


def test_each_output_has_its_own_units():
    std = SpectralRegressor(KERNEL).fit(X[:80], np.c_[Y, 1e6 * Y, 0 * Y][:80]).predict(NEW[:9], return_std=True)[1]
    assert std == pytest.approx(std[:, :1] * [1, 1e6, 0], rel=1e-6)


def test_dask_gives_the_same_lazily():
    x, new = da.from_array(X, (400, 2)), da.from_array(NEW[:100], (30, 2))
    regressor, classifier = SpectralRegressor(KERNEL, n_centers=30), SpectralClassifier(KERNEL, n_centers=30)
    std = regressor.fit(X, Y).predict(NEW[:100], return_std=True)[1]
    chances = classifier.set_params(class_weight="balanced").fit(X, Y > 1).predict_proba(NEW[:100])
    with dask.config.set(scheduler="sync"):
        assert regressor.fit(x, Y).predict(new, return_std=True)[1].compute() == pytest.approx(std, rel=1e-6)
        assert classifier.fit(x, Y > 1).predict_proba(new).compute() == pytest.approx(chances, abs=1e-3)


def test_error_bars_that_cannot_be_known_are_refused():
    with pytest.raises(ValueError, match="at least two"):
        SpectralRegressor().fit(X[:1], Y[:1]).predict(NEW, return_std=True)
    with pytest.raises(ValueError, match="give the kernel"):
        SpectralRegressor("precomputed").fit(KERNEL(X[:9]), Y[:9]).predict(KERNEL(X[:9]), return_std=True)


@pytest.mark.parametrize("options", [{}, {"n_centers": 30}])
@pytest.mark.parametrize("law", [lambda x: expit(3 * x[:, :1] * [-1, 1]), lambda x: softmax(2 * np.c_[x, 0 * x], 1)])
def test_probabilities_are_calibrated(law, options):
    chances, true = [], np.tile(law(NEW), (5, 1))
    # One sample's own luck moves the probabilities by about 0.05, so several are pooled.
    for seed, x in enumerate(np.split(X, 5)):
        labels = (np.random.default_rng(seed).uniform(size=(300, 1)) > law(x).cumsum(axis=1)).sum(axis=1)
        model = SpectralClassifier(KERNEL, **options).fit(x, labels)
        chances.append(model.predict_proba(NEW))
        assert np.array_equal(chances[-1].argmax(axis=1), model.predict(NEW))
    for fifth in range(5):
        told = np.floor(5 * np.vstack(chances)) == fifth
        assert true[told].mean() == pytest.approx(np.vstack(chances)[told].mean(), abs=0.05)

"""The default fit on tables as people have them: odd units, copies, gaps, weights and sorted batches."""

import numpy as np
import pytest
from enrolled import normal

from spectral_ip import kernels as k
from spectral_ip.learning import SpectralClassifier, SpectralRegressor


def smooth(size, d, noise):
    x = normal(0, size + 500, d)
    f = np.sin(x[:, 0]) + x[:, 1] / 2
    return x[:size], f[:size] + noise * normal(1, size), x[size:], f[size:]


def error(model, x, f):
    return np.sqrt(np.mean((model.predict(x) - f) ** 2))


@pytest.mark.parametrize("n_centers", [None, 40])
@pytest.mark.parametrize("jitter", [1e-7, 1e-2])
def test_near_copies_fit_as_the_rows_alone_do(jitter, n_centers):
    x, y, new, f = smooth(120, 5, 0.5)
    twice = SpectralRegressor(n_centers=n_centers).fit(np.r_[x, x + jitter * normal(2, 120, 5)], np.r_[y, y])
    assert error(twice, new, f) < 1.3 * error(SpectralRegressor(n_centers=n_centers).fit(x, y), new, f)


@pytest.mark.parametrize(("copies", "in_x", "in_y"), [(2, 0, 0.005), (25, 1e-3, 0)])
def test_rounded_and_numerous_copies(copies, in_x, in_y):
    x, y, new, f = smooth(30, 2, 0.5)
    size = 30 * copies
    many = np.tile(x, (copies, 1)) + in_x * normal(2, size, 2), np.tile(y, copies) + in_y * normal(3, size)
    assert error(SpectralRegressor().fit(*many), new, f) < 1.3 * error(SpectralRegressor().fit(x, y), new, f)


@pytest.mark.parametrize("noise", [1e-3, 0.1])
def test_repeated_measurements_of_a_table_all_count(noise):
    cells, values = np.indices((3, 2, 2)).reshape(3, -1).T, normal(0, 12)
    model = SpectralRegressor().fit(np.tile(cells, (10, 1)), np.tile(values, 10) + noise * normal(1, 120))
    assert error(model, cells, values) < max(noise / 2, 0.01)


def test_a_wild_entry_does_not_hide_its_column():
    x, y, new, f = smooth(150, 3, 0.1)
    wild = np.vstack([[99999, 0, 0], x[1:]])
    assert error(SpectralRegressor().fit(wild, y), new, f) < 1.5 * error(SpectralRegressor().fit(x, y), new, f)


@pytest.mark.parametrize("seed", range(2))
def test_gap_in_a_series_with_correlated_noise(seed):
    t = np.arange(300) / 52
    y = 1.5 * t + 3 * np.sin(2 * np.pi * t) + 0.8 * np.sin(4 * np.pi * t)
    y += 0.3 * np.convolve(normal(seed, 303), [1, 0.4, 0.3, 0.2], "valid")
    gap = (t >= 2) & (t < 3)
    assert error(SpectralRegressor().fit(t[~gap, None], y[~gap]), t[gap, None], y[gap]) < np.ptp(y) / 2


@pytest.mark.parametrize("kind", [SpectralRegressor, SpectralClassifier])
def test_units_of_columns_and_weights_never_matter(kind):
    x, y, new, _ = smooth(100, 3, 0.1)
    y, units = (y, [1e-3, 1, 1e5]) if kind is SpectralRegressor else (y > 0, [1e9, 7, 1e-4])
    weights = np.random.default_rng(0).uniform(0.3, 1, 100)
    plain, moved = kind().fit(x, y, weights), kind().fit(x * units, y, 10 * weights)
    assert moved.kernel_(new * units, moved.centers_) @ moved.dual_coef_ == pytest.approx(
        plain.kernel_(new, plain.centers_) @ plain.dual_coef_, abs=1e-6
    )


def test_irrelevant_columns_cost_little():
    x, y, new, f = smooth(200, 14, 0.1)
    padded = SpectralRegressor().fit(x, y)
    assert error(padded, new, f) < 2 * error(SpectralRegressor().fit(x[:, :2], y), new[:, :2], f)
    assert np.argmin(padded.kernel_.sigma) == 0


def test_columns_that_matter_alike_share_one_scale():
    x = normal(0, 150, 4)
    sigma = SpectralRegressor().fit(x * [1, 10, 100, 1000], np.sin(x).sum(axis=1) + 0.5 * normal(1, 150)).kernel_.sigma
    assert np.ptp(sigma / (x * [1, 10, 100, 1000]).std(axis=0)) < 1e-9


def test_balancing_helps_a_rare_class():
    y, labels = np.arange(300) < 12, np.arange(2000) % 2 == 0
    x, new = normal(0, 300, 4) + y[:, None], normal(1, 2000, 4) + labels[:, None]
    balanced = SpectralClassifier(class_weight="balanced").fit(x, y)
    # The best possible is Φ(1) = 0.84.
    assert balanced.score(new, labels) > 0.75
    by_hand = SpectralClassifier().fit(x, y, np.where(y, 1, 12 / 288))
    assert balanced.decision_function(new) == pytest.approx(by_hand.decision_function(new), abs=1e-8)
    with pytest.raises(ValueError, match="label 'rare'"):
        SpectralClassifier(class_weight={"rare": 3}).fit(x, y)


@pytest.mark.parametrize("kernel", ["gaussian", k.Gaussian(2.0)])
def test_sorted_batches_fit_as_shuffled_ones_do(kernel):
    x = np.random.default_rng(0).uniform(0, 20, (1200, 1))
    f, errors = np.sin(x[:, 0]), []
    y = f + 0.1 * normal(1, 1200)
    for order in np.arange(1200), np.argsort(x[:, 0]):
        model = SpectralRegressor(kernel, n_centers=30)
        for batch in np.array_split(order, 6):
            model.partial_fit(x[batch], y[batch])
        errors.append(error(model, x, f))
    assert errors[1] < 2 * errors[0]


def test_a_batch_that_the_sums_cannot_follow_is_refused():
    x = np.linspace(0, 3, 300)[:, None]
    model = SpectralRegressor(n_centers=4).fit(x, x[:, 0] + 0.01 * normal(0, 300))
    before = model.predict(x)
    with pytest.raises(ValueError, match="centres"):
        model.partial_fit(2 * x + 3, np.sin(6 * x[:, 0]))
    assert np.array_equal(model.predict(x), before)


@pytest.mark.parametrize(("name", "most"), [("yacht", 0.5), ("concrete", 6.6), ("ionosphere", 0.065)])
def test_measured_tables(name, most, data_folder):
    table, errors = np.load(data_folder / f"measured/tabular/{name}.npz"), []
    x, y = table["X"], table["y"]
    for seed in range(1, 6):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [min(3 * len(y) // 4, 400)])
        if name == "ionosphere":
            errors.append(1 - SpectralClassifier().fit(x[train], y[train]).score(x[test], y[test]))
        else:
            errors.append(error(SpectralRegressor().fit(x[train], y[train]), x[test], y[test]))
    assert np.mean(errors) <= most


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_a_code_for_missing_does_not_hide_its_column(share):
    x, y, new, f = smooth(150, 2, 0.1)
    coded = np.where(np.random.default_rng(0).random(x.shape) < share, -999, x)
    assert error(SpectralRegressor().fit(coded, y), new, f) < 0.15
    assert SpectralClassifier().fit(coded, y > 0).score(new, f > 0) > 0.9


@pytest.mark.parametrize("factored_from", [100, 1100])
def test_rare_and_outlying_targets_are_not_interpolated(factored_from, monkeypatch):
    monkeypatch.setattr("spectral_ip.learning.fitting.task._FACTORED_FROM", factored_from)
    rng = np.random.default_rng(0)
    x = rng.standard_normal((900, 4))
    rare = np.sin(2 * x[:, 0]) + x[:, 1] + 0.2 * rng.standard_normal(900) > 2.2
    model = SpectralClassifier().fit(x[:300], rare[:300])
    assert 1 - model.score(x[300:], rare[300:]) < rare[300:].mean()

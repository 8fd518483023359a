"""The table of docs/learning.md: the estimators with no arguments on raw columns, beside tuned peers.

Yacht: Gerritsma, Onnink and Versluis (1981). Concrete: Yeh (1998). Ionosphere: Sigillito, Wing, Hutton and Baker
(1989). All three are from the UCI repository. CO₂ at Mauna Loa: Keeling and Whorf. Diabetes and wine come with
scikit-learn.
"""

import numpy as np
from reporting import conclude, data
from sklearn import datasets
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from spectral_ip.learning import SpectralClassifier, SpectralRegressor


def table(name):
    if name in ("diabetes", "wine"):
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    arrays = np.load(data(f"measured/tabular/{name}.npz"))
    return arrays["X"], arrays["y"]


def tuned(peer, name, values, x, y, new):
    scaler, grid = StandardScaler().fit(x), {"gamma": np.geomspace(0.03, 3, 5) / x.shape[1], name: values}
    return GridSearchCV(peer, grid, cv=3).fit(scaler.transform(x), y).predict(scaler.transform(new))


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def regression(x, y, new, expected):
    mean, std = SpectralRegressor().fit(x, y).predict(new, return_std=True)
    peer = y.mean() + tuned(KernelRidge(kernel="rbf"), "alpha", np.geomspace(1e-5, 1, 6), x, y - y.mean(), new)
    return rms(mean - expected), rms(peer - expected), np.mean(np.abs(mean - expected) < 1.96 * std)


def classification(x, y, new, expected):
    model, peer = SpectralClassifier().fit(x, y), tuned(SVC(), "C", np.geomspace(0.1, 100, 4), x, y, new)
    return 1 - model.score(new, expected), np.mean(peer != expected), 1 - model.predict_proba(new).max(axis=1).mean()


def averaged(trial, x, y):
    orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(1, 6))
    splits = (np.split(order, [min(3 * len(y) // 4, 400)]) for order in orders)
    return np.mean([trial(x[train], y[train], x[test], y[test]) for train, test in splits], axis=0)


checks = {}
print("| Table | Test error | Tuned peer | What the model said |\n|---|---|---|---|")
for name in "yacht", "concrete", "diabetes":
    ours, peer, held = averaged(regression, *table(name))
    print(f"| {name} | {ours:.3g} | {peer:.3g} | its 95% intervals held {held:.1%} |", flush=True)
    checks[f"{name}: within 5% of the peer, and the intervals hold 90 to 98%"] = (
        ours < 1.05 * peer and 0.9 < held < 0.98
    )
for name in "ionosphere", "wine":
    ours, peer, foretold = averaged(classification, *table(name))
    print(f"| {name} | {ours:.1%} | {peer:.1%} | its probabilities foretold {foretold:.1%} |", flush=True)
    checks[f"{name}: within 2 points of the peer, and 3 of its own forecast"] = (
        ours < peer + 0.02 and abs(ours - foretold) < 0.03
    )
years, ppm = (column[-500:] for column in table("co2"))
gap = np.isin(np.arange(500), range(100, 152))
ours, peer, held = regression(years[~gap], ppm[~gap], years[gap], ppm[gap])
print(f"| CO₂, one gap of a year | {ours:.3g} | {peer:.3g} | its 95% intervals held {held:.1%} |")
conclude(checks | {"the gap in the CO₂ record is within 8 ppm": ours < 8})

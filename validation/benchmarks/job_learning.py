"""Kernel regression with λ chosen, exact and streamed, and the kernel product, beside scikit-learn and PyKeOps."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import Row, job, relative_error, timed

import spectral_ip as sip
from spectral_ip.learning.fitting.nystrom import Span


def examples(size, dimension, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((size, dimension))
    return x, np.sin(x[:, 0]) + x[:, 0] * x[:, 1] / 2 + 0.1 * rng.standard_normal(size)


def squared_error(model, dimension):
    x, y = examples(20_000, dimension, 1)
    return np.mean((model.predict(x) - y) ** 2)


def regressor(width, **options):
    return sip.learning.SpectralRegressor(sip.kernels.Gaussian(np.sqrt(width)), **options)


def ridge(width, **options):
    from sklearn.kernel_ridge import KernelRidge

    return KernelRidge(kernel="rbf", gamma=1 / width, **options)


def beside_grid_search(name, ours, model, width, target, slack):
    from sklearn.model_selection import GridSearchCV

    dimension = model.n_features_in_
    x, y = examples(4000, dimension, 0)
    search = GridSearchCV(ridge(width), {"alpha": np.logspace(-6, 1, 20)}, cv=5)
    peer, _ = timed(lambda: search.fit(x, y), repeats=1, warm_up=lambda: ridge(width).fit(x, y))
    ratio = squared_error(model, dimension) / squared_error(search, dimension)
    return Row(name, ours, "`GridSearchCV(KernelRidge)`", peer, target, f"test error {ratio:.3f}×", ratio < slack)


def first_fit():
    (x, y), model = examples(4000, 2, 0), regressor(2)
    return timed(lambda: model.fit(x, y), repeats=1, warm_up=int)


@job("kernel-path")
def kernel_path():
    times, models = zip(*(alone(first_fit) for _ in range(3)), strict=True)
    yield beside_grid_search("kernel-path", np.median(times), models[0], 2, 200, 1.1)


@job("kernel-full")
def kernel_full():
    x, y = examples(4000, 10, 0)
    yield beside_grid_search("kernel-full", *timed(lambda: regressor(20).fit(x, y), repeats=3), 20, 18, 1.02)


@job("kernel-fixed")
def kernel_fixed():
    (x, y), new = examples(4000, 10, 0), examples(2000, 10, 1)[0]
    ours, model = timed(lambda: regressor(20, lam=1e-5, fit_intercept=False).fit(x, y))
    peer, expected = timed(lambda: ridge(20, alpha=4000 * 1e-5).fit(x, y), repeats=3)
    gap = relative_error(model.predict(new), expected.predict(new))
    yield Row("kernel-fixed", ours, "`KernelRidge`", peer, 1, f"{gap:.0e} from `KernelRidge`", gap < 1e-9)


def peak_memory():
    """Return this process's peak resident memory in GB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1e-9 if sys.platform == "darwin" else 1.024e-6)


def streamed(size, whiten_all=False):
    if whiten_all:
        Span.head = lambda span, pilot: len(span.centers)
    x, y = examples(size, 8, 0)
    model = regressor(16, n_centers=1000)
    seconds, _ = timed(lambda: model.fit(x, y), 1 if size > 10**6 else 3, lambda: model.fit(x[:20_000], y[:20_000]))
    return seconds, peak_memory(), (x.nbytes + y.nbytes) / 1e9, model


def pipeline(size, centers, lam):
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import Ridge

    x, y = examples(size, 8, 0)
    features, linear = Nystroem(gamma=1 / 16, n_components=len(centers)), Ridge(alpha=size * lam)

    def fit(count):
        linear.fit(features.fit(centers).transform(x[:count]), y[:count])

    seconds, _ = timed(lambda: fit(size), 1, lambda: fit(20_000))
    x, y = examples(20_000, 8, 1)
    return seconds, peak_memory(), np.mean((linear.predict(features.transform(x)) - y) ** 2)


def alone(function, *arguments):
    """Run in a process forked from a small server, so that the peak memory is the job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


@job("nystrom")
def nystrom():
    ours, memory, data, model = alone(streamed, 500_000)
    peer, peer_memory, peer_error = alone(pipeline, 500_000, model.centers_, model.lam_)
    name, ratio = f"`Nystroem` + `Ridge`, {peer_memory:.1f} GB", squared_error(model, 8) / peer_error
    check = f"{memory:.2f} GB in all; test error {ratio:.3f}×; {model.method_.split(', ')[-1]}"
    yield Row("nystrom", ours, name, peer, 2.5, check, ratio < 1.02 and memory < 0.6)

    seconds, _, _, whitened = alone(streamed, 500_000, True)
    new = examples(20_000, 8, 1)[0]
    gap = relative_error(model.predict(new), whitened.predict(new))
    yield Row("nystrom, all whitened", seconds, name, peer, None, f"{gap:.0e} from `nystrom`", gap < 1e-6)

    seconds, large_memory, large_data, model = alone(streamed, 5_000_000)
    beyond, before = large_memory - large_data, memory - data
    check = f"{beyond:.2f} GB beyond the data, against {before:.2f}"
    good = beyond < 1.2 * before and seconds < 12 * ours and squared_error(model, 8) < 1.02 * peer_error
    yield Row("nystrom ×10", seconds, "ten times `nystrom`", 10 * ours, None, check, good)


def intricate(size, seed):
    """Examples of a function with kinks and interactions, which thousands of centres do not exhaust."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((size, 8))
    f = np.sin(x[:, 0] * x[:, 1]) + np.cos(x[:, 2] + x[:, 3]) * x[:, 4] + np.abs(x[:, 5:]).sum(axis=1) / 2
    return x, f + 0.1 * rng.standard_normal(size)


def on_centers(count, solver):
    (x, y), (new, expected) = intricate(200_000, 0), intricate(20_000, 1)
    model = regressor(9, n_centers=count, centers="leverage", solver=solver)
    seconds, _ = timed(lambda: model.fit(x, y), repeats=1, warm_up=int)
    return seconds, peak_memory(), np.mean((model.predict(new) - expected) ** 2), model.method_.split(", ")[-1]


@job("falkon")
def falkon():
    ours, memory, error, steps = alone(on_centers, 10_000, "falkon")
    peer, peer_memory, peer_error, _ = alone(on_centers, 3000, "direct")
    name = f"the direct route on 3,000 centres, {peer_memory:.1f} GB"
    check = f"{memory:.1f} GB; {steps}; test error {error:.4f} against {peer_error:.4f}"
    yield Row("falkon", ours, name, peer, None, check, error < peer_error and memory < 2)


@job("kernel-product")
def kernel_product():
    from pykeops.numpy import LazyTensor

    rng = np.random.default_rng(0)
    x, centers, c = rng.standard_normal((100_000, 3)), rng.standard_normal((2000, 3)), rng.standard_normal(2000)

    def keops():
        squares = ((LazyTensor(x[:, None]) - LazyTensor(centers[None])) ** 2).sum(-1)
        return (((-squares / 2).exp() * LazyTensor(c[None, :, None])).sum(1, backend="CPU"))[:, 0]

    ours, values = timed(lambda: sip.RKHS(sip.kernels.Gaussian(np.sqrt(2))).expansion(centers, c)(x), repeats=9)
    peer, expected = timed(keops)
    gap = np.abs(values - expected).max() / np.abs(expected).max()
    yield Row("kernel-product", ours, "PyKeOps on the CPU", peer, 3, f"{gap:.0e} from PyKeOps", gap < 1e-12)

"""Kernels against scikit-learn and mpmath, on the NumPy and the compiled route."""

import pickle
import subprocess
import sys
import threading
import tracemalloc

import mpmath
import numpy as np
import pytest
import threadpoolctl
from enrolled import normal
from sklearn.gaussian_process import kernels as peer

import spectral_ip as sip
from spectral_ip import kernels as k
from spectral_ip.kernels import radial
from spectral_ip.linalg.threads import each_block

LENGTHS = np.array([0.7, 2.0, 1.3])
PEERS = [
    (k.Gaussian(1.7), peer.RBF(1.7 / np.sqrt(2))),
    (k.Gaussian(LENGTHS), peer.RBF(LENGTHS / np.sqrt(2))),
    (k.Laplace(0.8), peer.Matern(0.8, nu=0.5)),
    *((k.Matern(LENGTHS, nu), peer.Matern(LENGTHS, nu=nu)) for nu in (0.5, 1.5, 2.5, 3.2)),
    (k.Linear(), peer.DotProduct(0)),
    (k.Polynomial(3, 4.0), peer.DotProduct(2) ** 3),
    (2 * k.Laplace() * k.Linear() + 3, 2 * peer.Matern(nu=0.5) * peer.DotProduct(0) + 3),
    (k.Features([lambda x: x[:, 0], lambda x: x[:, 1], lambda x: x[:, 2], lambda x: 1]), peer.DotProduct(1)),
    (k.Features(np.negative), peer.DotProduct(0)),
    (k.Custom(lambda s, t: np.exp(-((s - t) ** 2).sum(-1) / 2)), peer.RBF()),
    (k.Custom(peer.RBF(2.0), pairwise=True), peer.RBF(2.0)),
]


@pytest.fixture(params=["numpy", "compiled"])
def route(request, monkeypatch):
    monkeypatch.setattr(radial, "FUSED_FROM", 1 if request.param == "compiled" else np.inf)


@pytest.mark.parametrize(("kernel", "reference"), PEERS, ids=lambda kernel: type(kernel).__name__)
def test_values(kernel, reference, route):
    x, z = normal(0, 9, 3), normal(1, 530, 3)
    K = reference(x, z)
    assert kernel(x, z) == pytest.approx(K, rel=1e-12, abs=1e-13)
    assert kernel.diagonal(x) == pytest.approx(reference.diag(x))
    assert kernel(x).diagonal() == pytest.approx(reference.diag(x))
    assert kernel.kappa(x) == pytest.approx(np.sqrt(reference.diag(x).max()))
    for c in normal(2, 530), normal(2, 530, 2, complex=True), normal(2, 530, 7):
        assert kernel.product(x, z, c) == pytest.approx(K @ c, rel=1e-11, abs=1e-11)


def test_periodic_far_from_the_origin(route):
    t = np.arange(8.0)[:, None] / 4
    expected = peer.ExpSineSquared(0.6, 1.3)(t)
    assert k.Periodic(0.6, period=1.3)(1.7e9 + t) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("dimension", [1, 40])
@pytest.mark.parametrize("unit", [2.0**-600, 1.0, 2.0**600])
def test_two_clusters_of_time_stamps(dimension, unit, route):
    near = np.random.default_rng(0).integers(0, 2, (6, dimension)) / 4
    x = np.vstack([near, near + 1.7e9]) * unit
    for kernel in k.Gaussian, k.Laplace:
        assert kernel(1.3 * unit)(x) == pytest.approx(np.kron(np.eye(2), kernel(1.3)(near)), rel=1e-13, abs=0)


def test_exponential_has_double_accuracy(route):
    t = np.r_[0, np.geomspace(1e-12, 700, 400)]
    exact = [float(mpmath.exp(-mpmath.mpf(value))) for value in t]
    assert k.Laplace()(t, [0.0])[:, 0] == pytest.approx(exact, rel=5e-16, abs=0)
    assert not k.Matern(nu=2.5)([1e3, 1e200], [0.0]).any()


def test_kernels_are_values():
    kernel = 2 * k.Matern([1, 2], nu=2.5) + k.Periodic(period=3) * k.Polynomial()
    assert pickle.loads(pickle.dumps(kernel)) == kernel != k.Gaussian()
    assert k.Linear() + k.Min() != k.Linear() * k.Min()
    assert len({k.Gaussian(np.array([1, 2])), k.Gaussian((1.0, 2.0)), k.Laplace((1, 2))}) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: k.Gaussian([1, 0]), "sigma"),
        (lambda: k.Gaussian([1, 2])(np.ones((2, 3))), "2 entries"),
        (lambda: k.Gaussian()(np.ones((2, 3)), np.ones((2, 1))), "coordinates"),
        (lambda: -1 * k.Linear(), "factor"),
        (lambda: k.Linear() + -1, "constant"),
        (lambda: k.Polynomial(1.5), "degree"),
        (lambda: k.Min()([-1.0]), "x ≥ 0"),
        (lambda: k.Custom(lambda s, t: [s, t, s])([1, 2]), "shape"),
        (lambda: k.Custom(lambda s, t: np.sqrt(s - t))([1, 2]), "kernel is not finite"),
    ],
)
def test_bad_kernels(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("size", [20, 700])
@pytest.mark.parametrize("fault", ["symmetric", "positive definite"])
def test_one_bad_entry_is_found_on_both_routes(size, fault):
    gram = k.Gaussian(2.0)(np.linspace(0, 1, size))
    gram[7, 11] += 0.01
    gram[11, 7] += 0.01 * (fault != "symmetric")
    with pytest.raises(ValueError, match=f"not {fault}"):
        sip.SamplingOperator(sip.RKHS(k.Precomputed(gram)), np.arange(size)).svd()


def test_a_function_that_is_no_kernel_has_no_norm():
    H = sip.RKHS(k.Custom(lambda s, t: 1 + abs(s - t)))
    with pytest.raises(ValueError, match="not positive definite"):
        H.norm(H.expansion([0, 1], [1, -1]))
    with pytest.raises(ValueError, match="not positive definite"):
        sip.solve(sip.SamplingOperator(sip.RKHS(k.Custom(lambda s, t: 0 * s * t - 1)), [0, 1]), [1, 2])


def test_single_precision_gram_is_accepted():
    gram = k.Gaussian(2.0)(normal(0, 200, 2))
    s = sip.SamplingOperator(sip.RKHS(k.Precomputed(gram.astype("f4"))), np.arange(200)).svd().s
    assert s[:5] ** 2 == pytest.approx(np.linalg.eigvalsh(gram / 200)[:-6:-1], rel=1e-6)


def test_low_rank_route_never_holds_the_gram_matrix():
    S = sip.SamplingOperator(sip.RKHS(k.Gaussian()), normal(0, 6000))
    tracemalloc.start()
    system = S.svd()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "low rank" in system.method
    assert peak < 8 * 6000**2 / 2
    assert np.sum(system.s**2) == pytest.approx(1, abs=1e-11)


@pytest.mark.parametrize("limit", [1, 2])
def test_threads_follow_threadpoolctl(limit):
    meeting, seen = threading.Barrier(limit, timeout=20), []

    def work(rows):
        meeting.wait()
        return rows.start, threading.get_ident(), max(pool["num_threads"] for pool in blas.info())

    blas = threadpoolctl.ThreadpoolController().select(user_api="blas")
    with blas.limit(limits=limit):
        each_block(work, 8, 1, seen.append)
        assert {pool["num_threads"] for pool in blas.info()} == {limit}
    starts, threads, inside = zip(*seen, strict=True)
    assert (starts, len(set(threads)), set(inside)) == (tuple(range(8)), limit, {1})


def test_the_core_works_without_the_extra():
    script = """
import sys, numpy as np, spectral_ip as sip
sip.learning.psi(1.0)
assert not {"sklearn", "numba", "dask"} & set(sys.modules)
sys.modules.update(sklearn=None, numba=None)
assert sip.kernels.Gaussian()(np.arange(1100.0)).trace() == 1100
sip.learning.SpectralRegressor
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[learn]"' in result.stderr.splitlines()[-1]


def test_many_dimensions_away_from_the_origin(route):
    x, z = 3 + normal(0, 9, 40), 3 + normal(1, 30, 40)
    assert k.Gaussian(9.0)(x, z) == pytest.approx(peer.RBF(9 / np.sqrt(2))(x, z), rel=1e-12)

"""The same answers under unusual streams, floating-point settings, thread limits and installations of numba."""

import contextlib
import io
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
import scipy.fft
import scipy.sparse
import threadpoolctl
import tqdm
from enrolled import OPERATORS, SPACES, normal

import spectral_ip as sip
from spectral_ip import learning
from spectral_ip.linalg import sparse as strips
from spectral_ip.linalg import threads

SHAW = sip.problems.shaw(16)

NO_CACHE = """
import numba.core.caching
numba.core.caching.CacheImpl._locator_classes = []
"""
BROKEN = """
import sys
class Broken:
    def find_spec(self, name, *rest):
        if name == "llvmlite":
            raise OSError("the shared library could not be loaded")
sys.meta_path.insert(0, Broken())
"""


@pytest.mark.parametrize(
    ("setup", "variables", "compiled"),
    [(NO_CACHE, {}, True), (BROKEN, {}, False), ("", {"NUMBA_DISABLE_JIT": "1"}, False)],
    ids=["no cache", "broken", "disabled"],
)
def test_numba_that_is_not_quite_there(setup, variables, compiled):
    script = f"""{setup}
import sys, numpy as np, spectral_ip as sip
x, sip.kernels.radial.FUSED_FROM = np.linspace(0, 1, 1100), 10**6
assert np.allclose(sip.kernels.Gaussian(0.5)(x), np.exp(-4 * np.subtract.outer(x, x) ** 2))
assert ("spectral_ip.kernels.fused" in sys.modules) == {compiled}
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)


def closed():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize("stream", [None, closed()], ids=["none", "closed"])
def test_long_work_without_standard_error(stream, monkeypatch):
    bar = tqdm.tqdm
    monkeypatch.setattr(tqdm, "tqdm", lambda **options: bar(**options | {"delay": 0}))
    with contextlib.redirect_stderr(stream):
        assert len(sip.compare(SHAW, "tikhonov", "gcv", draws=2).cases[0].errors) == 2


@pytest.fixture(scope="module")
def printed():
    study = sip.compare(SHAW, {"λ-filter 滤": "tikhonov"}, ["gcv", sip.Discrepancy(tau=1e-9)], [0.1, 0.01, 0.001], 2)
    solution, rho = sip.solve(SHAW.operator, SHAW.noisy(), noise=0.01), learning.Distribution(sip.L2((0, 1)), np.sin)
    return [
        *SPACES.values(),
        *(make() for make in OPERATORS.values()),
        *(study, study.rates(), study.draws(), study.cases, SHAW, SHAW.operator.svd(), sip.kernels.Precomputed([[1]])),
        *(solution, solution.problem, solution.curve, solution.diagnostics(), solution.spread()),
        *(rho, learning.Population(rho, sip.kernels.Min()), learning.check_schedule(lambda n: 1 / n)),
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "utf-8"])
def test_everything_prints(printed, encoding, monkeypatch):
    monkeypatch.setattr("locale.getpreferredencoding", lambda _: "utf-8")
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as stream:
        print(*printed, flush=True)
    text = stream.buffer.getvalue().decode(encoding)
    assert ("error ∝ δ^exponent" if encoding == "utf-8" else "error ~ delta^exponent") in text


X = normal(0, 60, 1) * 20
UNDERFLOWING = {
    "default rule": lambda: sip.solve(SHAW.operator, SHAW.noisy()).x,
    "curve": lambda: sip.solve(SHAW.operator, SHAW.noisy(), "showalter", "gcv").curve.optima,
    "path": lambda: sip.path(SHAW.operator, SHAW.data, "showalter").residual_norms,
    "steps": lambda: [step.x for step in sip.iterate(np.diag([1, 1e-200]), [1, 1e-200], sip.Landweber(2))],
    "diagnostics": lambda: sip.solve(SHAW.operator, SHAW.noisy(), bounds=(0, None)).diagnostics().correlation,
    "problem": lambda: sip.problems.PROBLEMS["heat"](100, grid="uniform").data,
    "study": lambda: sip.compare("baart", "landweber", draws=2).table()["error_median"],
    "integral": lambda: sip.IntegralOperator(np.minimum, sip.L2((0, 1), 8)).norm(),
    "kernel": lambda: sip.kernels.Gaussian()(X),
    "fit": lambda: learning.SpectralRegressor().fit(X, np.sin(X[:, 0])).predict(X),
    "partial fit": lambda: learning.SpectralRegressor().partial_fit(X, np.sin(X[:, 0])).dual_coef_,
}


@pytest.mark.parametrize("name", UNDERFLOWING)
def test_floating_point_errors_set_to_raise(name):
    with np.errstate(all="raise"):
        strict = UNDERFLOWING[name]()
        assert np.geterr()["under"] == "raise"
    assert np.array_equal(strict, UNDERFLOWING[name]())


def test_public_functions_still_pickle():
    for function in sip.solve, sip.problems.PROBLEMS["shaw"], sip.problems.NOISES["worst"], learning.svm:
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("limit", [1, 3])
@pytest.mark.parametrize("boundary", ["periodic", "reflect", "zero"])
def test_transforms_keep_to_the_thread_budget(limit, boundary):
    asked = set()

    class Recorder:
        __ua_domain__ = "numpy.scipy.fft"

        @staticmethod
        def __ua_function__(method, arguments, options):
            asked.add(options.get("workers") or 1)
            return NotImplemented

    A, x = sip.Convolution(np.hanning(301), 2**16, boundary), normal(0, 2**16)
    with threadpoolctl.threadpool_limits(limit), scipy.fft.set_backend(Recorder):
        A.H @ (A @ x) if boundary == "zero" else sip.solve(A, x, sip.Tikhonov(1.0))
    assert asked - {1} == {limit} - {1}


@pytest.mark.parametrize("limit", [1, 2])
def test_sparse_products_keep_to_the_thread_budget(limit, monkeypatch):
    meeting, seen, product = threading.Barrier(limit, timeout=20), set(), strips._product

    def watched(*arguments):
        meeting.wait()
        seen.add(threading.get_ident())
        return product(*arguments)

    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(strips, "STRIP_ENTRIES", 4)
    monkeypatch.setattr(strips, "_product", watched)
    M, x = normal(0, 8, 5), normal(1, 5, 1)
    with threadpoolctl.threadpool_limits(limit):
        assert strips.Strips(scipy.sparse.csr_array(M)).times(x) == pytest.approx(M @ x)
    assert len(seen) == limit


def test_the_budget_is_shared_out_but_not_lost():
    inside = []
    with threadpoolctl.threadpool_limits(3):
        with threads.serial_blas():
            assert threads.thread_budget() == 3
        threads.each_block(lambda rows: threads.thread_budget(), 4, 1, inside.append)
        assert (inside, threads.thread_budget()) == ([1] * 4, 3)

"""Every entry point that takes numbers, with every container that users hold them in."""

from collections import deque
from decimal import Decimal
from fractions import Fraction

import astropy.units
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pint
import pyarrow
import pylops
import pytest
from astropy.nddata import NDDataArray
from astropy.table import Column, MaskedColumn
from astropy.utils.masked import Masked
from enrolled import normal, relative_error
from scipy import sparse

import spectral_ip as sip
from spectral_ip import learning
from spectral_ip.learning import SpectralClassifier, SpectralRegressor

N, HALF, METRE = 6, sip.Tikhonov(0.5), pint.UnitRegistry().metre
V = np.array([1, 2, 3, 5, 6, 7]) / 8
M = np.minimum.outer(V, V)
X, K = sip.L2((0, 1), N), sip.kernels.Gaussian(0.5)
ROWS = np.column_stack([V, V[::-1] ** 2])


def regressor():
    return SpectralRegressor(K, lam=0.01)


def lazy(rows):
    return da.from_array(rows, chunks=4)


OF_A_VECTOR = {
    "y": lambda v: sip.solve(M, v, HALF).x,
    "noise": lambda v: sip.solve(M, V, HALF, noise=v).x,
    "prior": lambda v: sip.solve(M, V, HALF, prior=v).x,
    "nuisance": lambda v: sip.solve(M, V**2, HALF, nuisance=v).x,
    "bound": lambda v: sip.solve(M, V, HALF, bounds=(v, None)).x,
    "parameters": lambda v: sip.path(M, V, parameters=v).x,
    "truth": lambda v: sip.solve(M, V, rule=sip.Oracle(v)).x,
    "weights": lambda v: sip.Euclidean(N, v).norm(V),
    "nodes": lambda v: sip.L2.from_quadrature(v, 1.0).integrate(np.exp),
    "evaluation": lambda v: X.evaluate(np.exp, v),
    "sampling": lambda v: sip.SamplingOperator(X, v) @ np.exp,
    "integration": lambda v: sip.IntegralOperator(np.add, X, v) @ np.exp,
    "multiplier": lambda v: sip.Multiplication(v) @ V,
    "psf": lambda v: sip.Convolution(v, N) @ V,
    "argument": lambda v: sip.asoperator(M) @ v,
    "value of a function": lambda v: sip.FunctionOperator(lambda x: v, np.conj, sip.Euclidean(N)) @ V,
    "sigma": lambda v: sip.kernels.Gaussian(v)(M),
    "coefficients": lambda v: sip.RKHS(K).expansion(V, v)(0.3),
    "sample": lambda v: sip.Inclusion(sip.RKHS(K), v).norm(),
    "test problem": lambda v: sip.problems.TestProblem(M, v).data,
    "svm": lambda v: learning.minimize_risk(sip.RKHS(K), V, v, lam=0.1)(0.3),
    "targets": lambda v: regressor().fit(ROWS, v).predict(ROWS),
    "score": lambda v: regressor().fit(ROWS, V).score(ROWS, v),
    "accuracy": lambda v: SpectralClassifier(K, lam=1).fit(ROWS, V > 0.2).score(ROWS, V > 0.5, v),
    "sample_weight": lambda v: regressor().fit(ROWS, V, v).predict(ROWS),
    "targets beside dask": lambda v: regressor().fit(lazy(ROWS), v).predict(ROWS),
    "sample_weight beside dask": lambda v: regressor().fit(lazy(ROWS), V, v).predict(ROWS),
}
OF_A_MATRIX = {
    "A": lambda m: sip.solve(m, V, HALF).x,
    "columns of y": lambda m: sip.solve(M, m, HALF).x,
    "penalty": lambda m: sip.solve(M, V, HALF, penalty=m).x,
    "covariance": lambda m: sip.solve(M, V, HALF, covariance=m).x,
    "gram": lambda m: sip.Euclidean(N, gram=m).norm(V),
    "kron": lambda m: sip.kron(m, M) @ M,
    "points": lambda m: K(m),
    "precomputed": lambda m: sip.kernels.Precomputed(m)([0, 2]),
    "image": lambda m: sip.problems.deblur(image=m).data,
    "fit": lambda m: regressor().fit(m, V).dual_coef_,
    "fit beside dask": lambda m: regressor().fit(m, lazy(V)).dual_coef_,
    "predict": lambda m: np.asarray(regressor().fit(M, V).predict(m)),
    "classify": lambda m: SpectralClassifier(K, lam=0.01).fit(m, V > 0.5).dual_coef_,
}
ENTRIES = [
    pytest.param(call, given, id=name)
    for table, given in ((OF_A_VECTOR, V), (OF_A_MATRIX, M))
    for name, call in table.items()
]


def objects(convert):
    return np.frompyfunc(convert, 1, 1)


def labelled(a):
    return (pd.Series if a.ndim == 1 else pd.DataFrame)(a, index=[3, 0, 5, 1, 4, 2])


def hidden(a):
    return np.ma.masked_equal(a, V[2])


class OnDisk:
    """Like a netCDF variable, it shows its mask only once it is read."""

    def __init__(self, a):
        self.a = a

    def __array__(self, dtype=None, copy=None):
        return self.a


HARMLESS = [
    np.ndarray.tolist,
    list,
    np.ma.asarray,
    Column,
    OnDisk,
    labelled,
    lazy,
    objects(Fraction),
    objects(Decimal),
    lambda a: a.astype(np.float32),
    lambda a: a.astype(">f8"),
    lambda a: a * astropy.units.one,
    lambda a: labelled(a).astype("float64[pyarrow]"),
    lambda a: labelled(a).astype("Float64"),
    lambda a: dd.from_pandas(labelled(a), 2, sort=False),
]
WITH_UNITS = [
    lambda a: a * astropy.units.mV,
    lambda a: a * astropy.units.percent,
    lambda a: a * METRE,
    lambda a: list(a * astropy.units.mV),
    lambda a: list(a * METRE),
    lambda a: Column(a, unit="s"),
    lambda a: pd.Series(a.ravel() * astropy.units.mV),
    lambda a: NDDataArray(a, unit="s"),
    lambda a: METRE._REGISTRY.Quantity(lazy(a), METRE),
    lambda a: lazy(a).map_blocks(lambda block: block * METRE, meta=a[:0]),
]
WITH_MASKS = [
    hidden,
    lambda a: list(hidden(a)),
    lambda a: deque(hidden(a)),
    lambda a: [list(row) if np.ndim(row) else row for row in hidden(a)],
    lambda a: OnDisk(hidden(a)),
    lambda a: da.ma.masked_equal(lazy(a), V[2]),
    lambda a: Masked(a, hidden(a).mask),
    lambda a: MaskedColumn(hidden(a)),
    lambda a: NDDataArray(a, mask=hidden(a).mask),
]


@pytest.fixture(autouse=True)
def _without_threads():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize(("call", "given"), ENTRIES)
def test_a_container_changes_nothing(call, given):
    expected = call(given)
    for i, wrap in enumerate(HARMLESS):
        assert call(wrap(given)) == pytest.approx(expected, rel=1e-12), i


@pytest.mark.parametrize(("call", "given"), ENTRIES)
def test_units_and_masks_are_refused(call, given):
    for wraps, cause in (WITH_UNITS, "has the unit"), (WITH_MASKS, "has masked entries"):
        for wrap in wraps:
            with pytest.raises((TypeError, ValueError), match=cause):
                call(wrap(given))


@pytest.mark.parametrize(("call", "given"), ENTRIES)
def test_imaginary_parts_of_objects_are_kept_or_refused(call, given):
    def outcome(values):
        try:
            return call(values)
        except (TypeError, ValueError):
            return "refused"

    z = given * (1 + 0.5j)
    assert np.array_equal(outcome(objects(np.complex128)(z)), outcome(z))


@pytest.mark.parametrize(
    "call",
    [
        sip.Tikhonov,
        sip.Discrepancy,
        sip.kernels.Laplace,
        lambda c: sip.L2((0 * c, c)),
        lambda c: sip.Identity(X) * c,
        lambda c: sip.solve(M, V, noise=c),
        lambda c: sip.solve(M, V, prior=c),
        lambda c: sip.solve(M, V, bounds=(None, c)),
        lambda c: regressor().fit(lazy(ROWS), V, c),
    ],
)
@pytest.mark.parametrize("unit", [astropy.units.mV, METRE], ids=str)
def test_a_number_with_a_unit_is_refused(call, unit):
    with pytest.raises(TypeError, match="has the unit"):
        call(2.0 * unit)


@pytest.mark.parametrize(
    "call",
    [
        lambda c: sip.solve(M, V, sip.NuMethod(3, nu=c)).x,
        lambda c: sip.solve(M, V, sip.IteratedTikhonov(1.0, c), bounds=(0, None)).x,
        lambda c: sip.solve(M, V, sip.IteratedTikhonov(1.0, c)).x,
        lambda c: sip.solve(M / 99, V, sip.Landweber(3, step=c)).x,
        lambda c: sip.solve(M, 1e5 * V, rule=sip.Discrepancy(c, tau=c)).x,
        lambda c: sip.solve(M, 1e5 * V, rule=sip.Ivanov(c)).x,
        lambda c: sip.kernels.Matern(nu=c / type(c)(8))(V),
        lambda c: (sip.asoperator(M) / c) @ V,
        lambda c: (sip.RKHS(K).expansion(V, V) / c)(V),
    ],
)
def test_a_narrow_scalar_is_widened(call):
    for narrow in np.uint8, np.float16, np.float32:
        assert np.array_equal(call(narrow(100)), call(100))


def test_a_label_named_like_an_attribute_is_only_a_label():
    names = ["unit", "units", "mask", "a", "b", "c"]
    x = sip.solve(pd.DataFrame(M, columns=names), pd.Series(V, names), HALF).x
    assert x == pytest.approx(np.linalg.solve(M @ M + 0.5 * np.eye(N), M @ V))


FRAMES = [lambda f: f, lambda f: dd.from_pandas(f, 2), pyarrow.Table.from_pandas]


@pytest.mark.parametrize("targets", [V, lazy(V)], ids=["numpy", "dask"])
@pytest.mark.parametrize("first", FRAMES)
@pytest.mark.parametrize("second", FRAMES)
def test_columns_in_another_order_are_refused(first, second, targets):
    frame = pd.DataFrame(ROWS, columns=["a", "b"])
    model, path = regressor().fit(first(frame), targets), regressor().path(first(frame), targets)
    assert model.predict(second(frame)) == pytest.approx(regressor().fit(ROWS, V).predict(ROWS))
    for predict in model.predict, path.predict:
        with pytest.raises(ValueError, match=r"feature names|columns"):
            predict(second(frame[["b", "a"]]))


@pytest.mark.parametrize("rows", [ROWS, lazy(ROWS)])
def test_one_weight_for_all_examples(rows):
    expected = regressor().fit(ROWS, V, np.full(N, 3)).predict(ROWS)
    assert regressor().fit(rows, V, 3).predict(ROWS) == pytest.approx(expected)


def test_masked_labels_in_a_stream_are_refused():
    x = normal(0, 400, 1)
    labels = da.ma.masked_array(da.from_array(x[:, 0] > 0, 100), np.arange(400) == 333)
    with pytest.raises(ValueError, match="y has masked"):
        SpectralClassifier(K, n_centers=5).fit(x, labels)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, bool, np.float32])
@pytest.mark.parametrize("format", ["coo", "csr", "csc", "bsr"])
def test_repeated_sparse_entries_add_without_overflow(dtype, format):
    data = np.full(4, 100).astype(dtype)
    if format == "coo":
        A = sparse.coo_matrix((data, ([0, 0, 0, 1], [0, 0, 0, 1])))
    else:
        entries = data.reshape(-1, 1, 1) if format == "bsr" else data
        A = getattr(sparse, f"{format}_array")((entries, [0, 0, 0, 1], [0, 3, 4]), shape=(2, 2))
    expected = np.diag([3, 1]) * float(data[0])
    assert np.array_equal(sip.asoperator(A).to_matrix(), expected)
    assert sip.Euclidean(2, gram=A).norm([1, 1]) ** 2 == pytest.approx(expected.sum())
    assert np.array_equal(A.data.ravel(), data)


def test_sparse_covariance_and_data():
    C = sparse.diags_array([0.3, 1.0, 0.3], offsets=[-1, 0, 1], shape=(N, N))
    W = np.linalg.inv(C.toarray())
    x = sip.solve(M[:, :3], sparse.csr_array(V[:, None]), sip.Tikhonov(0), covariance=C).x
    assert x[:, 0] == pytest.approx(np.linalg.solve(M[:3] @ W @ M[:, :3], M[:3] @ W @ V), abs=1e-12)


def test_a_covariance_computed_in_single_precision():
    B, d = normal(0, N, 40).astype("f4"), np.linspace(1, 2, 40, dtype="f4")
    C = B * d @ B.T
    assert not np.array_equal(C, C.T)
    assert sip.Euclidean(N, gram=C).norm(V) ** 2 == pytest.approx(V @ C @ V, rel=1e-7)


def test_bounds_as_a_column():
    x = sip.solve(np.eye(N), np.full((N, 1), 0.5), sip.Tikhonov(0), bounds=(V[:, None], None)).x
    assert x[:, 0] == pytest.approx(V.clip(0.5))


@pytest.mark.parametrize("ends", [(0, 0.1), (0.7, 0.9), (-0.3, -0.1), (100.1, 100.3)])
@pytest.mark.parametrize(("interval", "points"), [("f8", "f4"), ("f4", "f8")])
def test_single_precision_ends_count_as_the_ends(ends, interval, points):
    side, t = np.array(ends, interval), np.array(ends, points)
    for space in sip.L2(side, 8), sip.L2(side, 8, "uniform"), sip.L2.from_quadrature(side, 1.0):
        assert sip.SamplingOperator(space, t) @ (lambda t: t) == pytest.approx(ends, rel=1e-7, abs=1e-15)
    assert sip.L2([side, side], 3).evaluate(lambda p: p[:, 0], t) == pytest.approx(ends[0], rel=1e-7, abs=1e-15)


@pytest.mark.parametrize(("ends", "t"), [((0, 0.1), 0.1 + 1e-10), ((0, 1), 1 + 1e-5), ((1.7e9, 1.7e9 + 10), 1.7e9 - 1)])
def test_other_points_beyond_the_ends_are_refused(ends, t):
    with pytest.raises(ValueError, match="outside the interval"):
        sip.L2(ends, 4).evaluate(np.ones(4), t)


def real_fft_by_hand():
    weights = np.r_[16, np.full(7, 8), 16]
    return sip.FunctionOperator(np.fft.rfft, lambda y: np.fft.irfft(weights * y), sip.Euclidean(16), sip.Euclidean(9))


@pytest.mark.parametrize(
    "make",
    [
        lambda: pylops.signalprocessing.FFT(16, real=True),
        lambda: pylops.Diagonal(np.arange(9) + 1j, dtype=complex) @ pylops.signalprocessing.FFT(16, real=True),
        lambda: pylops.signalprocessing.FFT(30, real=True).H,
        lambda: pylops.Conj(16) @ pylops.MatrixMult(normal(0, 16, 16, complex=True), dtype=complex),
        real_fft_by_hand,
    ],
)
def test_operators_that_are_linear_over_the_reals(make):
    A = make()
    matrix = np.column_stack([A @ column for column in np.eye(16)])
    y = A @ normal(1, 16)
    expected = np.linalg.solve((matrix.conj().T @ matrix).real + 0.5 * np.eye(16), (matrix.conj().T @ y).real)
    for options in {}, {"method": "golub-kahan"}, {"bounds": (-9, 9)}:
        solution = sip.solve(A, y, HALF, real=True, **options)
        assert solution.x.dtype == float
        assert relative_error(solution.x, expected) < 1e-7
    with pytest.raises(ValueError, match=r"linear over the reals only.*real=True"):
        sip.solve(A, y, HALF)


def test_real_unknowns_do_not_excuse_a_wrong_transpose():
    Z = normal(0, 5, 3, complex=True)
    A = sip.FunctionOperator(Z.dot, Z.T.dot, sip.Euclidean(3), sip.Euclidean(5))
    with pytest.raises(ValueError, match=r"adjoint .* is wrong"):
        sip.solve(A, np.ones(5), real=True)

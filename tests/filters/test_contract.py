import dataclasses
import pickle

import mpmath
import numpy as np
import pytest
from enrolled import FILTERS, fixed, gravity, normal, relative_error, summation
from hypothesis import given
from hypothesis import strategies as st

import spectral_ip as sip

every = pytest.mark.parametrize("name", FILTERS)
functions = pytest.mark.parametrize("name", [name for name in FILTERS if name != "cgls"])


@functions
@given(s=st.floats(1e-12, 1))
def test_residual_identity(name, s):
    filter = fixed(FILTERS[name])
    assert filter.r(s) + s * filter.g(s) == pytest.approx(1, abs=1e-14)


def hypergeometric(k, nu):
    return lambda s: mpmath.hyp2f1(-k, k + 2 * nu, 2 * nu + 0.5, s, maxprec=10**5)


@pytest.mark.parametrize(
    ("filter", "residual"),
    [
        (sip.Tikhonov(0.25), lambda s: 1 / (1 + 4 * s)),
        (sip.IteratedTikhonov(0.25, order=7), lambda s: (1 + 4 * s) ** -7),
        (sip.Showalter(0.25), lambda s: mpmath.exp(-4 * s)),
        (sip.Landweber(10**9), lambda s: (1 - s) ** 10**9),
        (sip.NuMethod(9), hypergeometric(9, 1)),
        (sip.NuMethod(512, nu=0.5), hypergeometric(512, 0.5)),
        (sip.NuMethod(1001, nu=2), hypergeometric(1001, 2)),
    ],
)
def test_no_cancellation(filter, residual):
    s = np.array([1e-30, 1e-17, 1e-10, 1e-7, 1e-5, 1e-2, 0.3, 0.9, 1])
    with mpmath.workdps(80):
        r = [residual(mpmath.mpf(v)) for v in s]
        g = [(1 - value) / mpmath.mpf(v) for value, v in zip(r, s, strict=True)]
    assert filter.g(s) == pytest.approx(np.array(g, float), rel=1e-12)
    assert filter.r(s) == pytest.approx(np.array(r, float), rel=1e-9, abs=1e-14)


@every
def test_path_runs_from_zero_towards_least_squares(name):
    A, _, y = summation(20)
    path = sip.path(A, y, FILTERS[name])
    assert path.residual_norms[-1] < 0.05 * path.residual_norms[0]
    assert path.dof[0] < 3 < 12 < path.dof[-1]
    assert path.residual_norms == pytest.approx(np.linalg.norm(A @ path.x - y[:, None], axis=0), abs=1e-12)
    assert path.solution_norms == pytest.approx(np.linalg.norm(path.x, axis=0))
    middle = path[len(path) // 2]
    assert relative_error(sip.solve(A, y, middle.filter).x, path.x[:, len(path) // 2]) < 1e-12
    assert sip.path(A, y, FILTERS[name], [middle.parameter]).x[:, 0] == pytest.approx(middle.x)


@every
def test_is_frozen_and_pickles(name):
    filter = fixed(FILTERS[name])
    assert pickle.loads(pickle.dumps(filter)).parameter == filter.parameter
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(filter, filter.parameter_name, 1)


@pytest.mark.parametrize(
    "filter",
    [
        sip.Landweber(60),
        sip.Landweber(7, step=0.04),
        sip.NuMethod(600),
        sip.NuMethod(9, 0.01, 2),
        sip.CGLS(8),
        sip.IteratedTikhonov(1e-3, 3),
    ],
    ids=repr,
)
@pytest.mark.parametrize("penalised", [False, True])
def test_stepping_agrees_with_the_filter(filter, penalised):
    A, x, y = gravity(30)
    y = np.column_stack([y, 1j * normal(0, 30), 0 * y])
    options = {"penalty": 9 * np.diff(np.eye(30), axis=0), "prior": x / 2} if penalised else {}
    *_, last = sip.iterate(A, y, filter, **options)
    solution = sip.solve(A, y, filter, **options)
    assert relative_error(last.x, solution.x) < 1e-9
    assert last.residual_norm == pytest.approx(solution.residual_norm, abs=1e-10)


def test_landweber_by_hand():
    A, _, y = summation(12)
    x = np.zeros(12)
    for _ in range(25):
        x += 4 * A.T @ (y - A @ x)
    assert relative_error(sip.solve(A, y, sip.Landweber(25, step=4)).x, x) < 1e-13


def test_cgls_ends_at_least_squares():
    A, _, y = summation(80)
    assert relative_error(sip.solve(A, y, sip.CGLS(500)).x, np.linalg.solve(A, y)) < 1e-9


def test_rank_never_splits_equal_values():
    Q = np.linalg.qr(normal(0, 4, 4))[0]
    solution = sip.solve(Q * [3, 1, 1, 0.5], Q.sum(axis=1), sip.TSVD(rank=2))
    assert solution.parameter == 3
    assert solution.x == pytest.approx([1 / 3, 1, 1, 0])
    assert sip.solve(np.diag([3, 1, 0.5]), np.ones(3), sip.TSVD(threshold=1)).parameter == 2


def test_filter_with_a_constant_that_has_units():
    class Floored(sip.Filter):
        def g(self, s, m):
            return 1 / (s + self.lam + 0.3)

    A, _, y = gravity(12)
    assert sip.solve(A, y, Floored(0.2)).x == pytest.approx(sip.solve(A, y, sip.Tikhonov(0.5)).x)


def test_inconsistent_filter_is_refused():
    class Slip(sip.Tikhonov):
        def r(self, s, m):
            return s / (s + self.lam)

    with pytest.raises(ValueError, match="inconsistent"):
        sip.solve(np.eye(2), [1, 2], Slip(1))

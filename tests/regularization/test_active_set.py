"""Bounded solutions are the minimisers, also where double precision cannot see the gradient."""

import mpmath
import numpy as np
import pytest
import scipy.optimize
from enrolled import gravity, normal, relative_error

import spectral_ip as sip
from spectral_ip.linalg.boxed import BoxedLeastSquares


def minimiser(A, y, lam, x, upper):
    """Return the solution with the active bounds of x, in 60 digits, once it is shown to be the minimiser."""
    with mpmath.workdps(60):
        A, y, x = (np.frompyfunc(mpmath.mpf, 1, 1)(a) for a in (A, y, x))
        H, free = A.T @ A + lam * np.eye(len(x)), (x > 0) & (x < upper)
        right = (A.T @ y - H[:, ~free] @ x[~free])[free]
        x[free] = list(mpmath.lu_solve(H[free][:, free].tolist(), right.tolist()))
        gradient = H @ x - A.T @ y
    assert ((x >= 0) & (x <= upper)).all()
    assert (gradient[x == 0] > 0).all()
    assert (gradient[x == upper] < 0).all()
    return x.astype(float)


@pytest.mark.parametrize(("n", "upper"), [(30, np.inf), (30, 1.0), (36, 0.8), (40, 1.2)])
@pytest.mark.parametrize("level", [1e-3, 1e-9])
def test_against_sixty_digits(n, upper, level):
    A, x, _ = gravity(n)
    y = A @ (1.3 * x - 0.2).clip(0, upper) + level * normal(0, n)
    found = sip.solve(A, y, sip.Tikhonov(level**2), bounds=(0, upper)).x
    assert relative_error(found, minimiser(A, y, level**2, found, upper)) < 1e-5


@pytest.mark.parametrize("box", [(0, np.inf), (-np.inf, 0.5), (0, 0.5)])
@pytest.mark.parametrize("start", [np.zeros(20), np.ones(20), normal(0, 20)])
def test_any_start_leads_to_the_answer_of_scipy(box, start):
    A, _, y = gravity(20, 0.1)
    M, b = np.vstack([A, 0.01 * np.eye(20)]), np.r_[y, np.zeros(20)]
    found = BoxedLeastSquares(M, M.T @ M).solve(b, *np.outer(box, np.ones(20)), start)
    assert found == pytest.approx(scipy.optimize.lsq_linear(M, b, box, "bvls", tol=1e-15).x, abs=1e-7)


def test_a_box_round_zero():
    A, y = normal(0, 12, 8), 30 * normal(1, 12)
    x = sip.solve(A, y, sip.Tikhonov(0), bounds=(-2, 3)).x
    assert (x.min(), x.max()) == (-2, 3)
    assert x == pytest.approx((x - A.T @ (A @ x - y)).clip(-2, 3))

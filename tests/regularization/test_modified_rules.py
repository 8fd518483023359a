"""The rules of Raus and Gfrerer, of monotone error and of Hanke and Raus, and what a user's own rule can read."""

import numpy as np
import pytest
from enrolled import gravity, normal
from scipy.optimize import brentq, minimize_scalar

import spectral_ip as sip

SQUARE, TRUTH, _ = gravity(40)
A = np.vstack([SQUARE, SQUARE[::2] / 2])
NOISE = 0.05 * normal(3, 60)
Y, DELTA = A @ TRUTH + NOISE, 1.05 * np.linalg.norm(NOISE)
U, S, _ = np.linalg.svd(A)
S2, BETA = np.pad(S**2, (0, 20)), U.T @ Y


def residual(log_lam, passes):
    """The residual of iterated Tikhonov, by matrices alone."""
    R = np.linalg.inv(np.eye(60) + A @ A.T / np.exp(log_lam))
    return np.linalg.matrix_power(R, passes) @ Y


@pytest.mark.parametrize("order", [1, 3])
def test_by_their_definitions(order):
    def product(u):
        return residual(u, order) @ residual(u, order + 1)

    def chosen(rule):
        return np.log(sip.solve(A, Y, sip.IteratedTikhonov(order=order), rule).parameter)

    root = brentq(lambda u: product(u) - DELTA**2, -9, 5)
    assert chosen(sip.RausGfrerer(DELTA)) == pytest.approx(root, abs=1e-7)
    root = brentq(lambda u: product(u) / np.linalg.norm(residual(u, order + 1)) - DELTA, -9, 5)
    assert chosen(sip.MonotoneError(DELTA)) == pytest.approx(root, abs=1e-6)
    least = minimize_scalar(lambda u: product(u) / np.exp(u), bounds=(-9, 3)).x
    assert chosen("hanke_raus") == pytest.approx(least, abs=1e-3)


def test_landweber_by_hand():
    x, residuals = np.zeros(40), [Y]
    for _ in range(3000):
        x = x + A.T @ residuals[-1] / S[0] ** 2
        residuals.append(Y - A @ x)
    rho, norms = np.array(residuals), np.linalg.norm(residuals, axis=1)
    margins = np.vecdot(rho[:-1] + rho[1:], rho[:-1]) / (2 * norms[:-1])
    assert sip.solve(A, Y, "landweber", sip.MonotoneError(DELTA)).parameter == (margins <= DELTA).argmax()
    assert sip.solve(A, Y, "landweber", sip.RausGfrerer(DELTA)).parameter == (norms <= DELTA).argmax()
    assert sip.solve(A, Y, "landweber", "hanke_raus").parameter == 1 + (norms[1:] ** 2 * np.arange(1, 3001)).argmin()


@pytest.mark.parametrize("name", ["tikhonov", "showalter", "landweber", "tsvd", "cgls"])
def test_the_error_falls_until_monotone_error_stops(name):
    stop = sip.solve(A, Y, name, sip.MonotoneError(DELTA)).parameter
    parameters = np.arange(stop + 1) if stop % 1 == 0 else stop * np.logspace(4, 0, 50)
    errors = np.linalg.norm(sip.path(A, Y, name, parameters).x.T - TRUTH, axis=1)
    assert (np.diff(errors) < 0).all()
    assert errors[-1] < 0.1 * errors[0]


@pytest.mark.parametrize("name", ["tikhonov", "landweber", "tsvd", "cgls"])
@pytest.mark.parametrize(
    "test", [lambda c: c.residual_norm - 1.2 * c.delta, lambda c: c.residual_norm <= 1.2 * c.delta]
)
def test_first_crossing(name, test):
    own, known = (
        sip.solve(A, Y, name, rule, noise=0.05) for rule in (sip.FirstCrossing(test), sip.Discrepancy(tau=1.2))
    )
    assert own.parameter == pytest.approx(known.parameter, rel=1e-8)


def test_a_crossing_that_never_comes_and_a_noise_level_that_is_missing():
    with pytest.raises(sip.ParameterChoiceError, match="never stops"):
        sip.solve(A, Y, rule=sip.FirstCrossing(lambda c: c.residual_norm < 0))
    with pytest.raises(ValueError, match="needs the noise level"):
        sip.solve(A, Y, rule=sip.FirstCrossing(lambda c: c.residual_norm < c.delta))


@pytest.mark.parametrize("name", ["tikhonov", "nu", "tsvd", "cgls"])
@pytest.mark.parametrize("options", [{}, {"nuisance": np.ones(60)}], ids=list)
def test_sums_over_the_spectrum(name, options):
    c = sip.path(7 * A, 1e3 * Y, name, [3], **options).candidates
    assert c.data_sum(lambda s, f, r: r**2) == pytest.approx(c.residual_norm**2)
    assert c.data_sum(lambda s, f, r: f**2 / s) == pytest.approx(c.solution_norm**2)
    assert c.trace_sum(lambda s, f, r: f) == pytest.approx(c.dof)
    assert c.trace_sum(lambda s, f, r: 1) == pytest.approx(60)
    if not options:
        assert c.data_sum(lambda s, f, r: s**2) == pytest.approx(49**2 * 1e6 * S2**2 @ BETA**2)


def test_equivalent_lambda():
    def lam(filter, parameter):
        return sip.path(A, Y, filter, [parameter]).candidates.lam.item()

    assert [lam(filter, 0.3) for filter in ("tikhonov", "showalter", sip.IteratedTikhonov(order=3))] == pytest.approx(
        [0.3, 0.3, 0.1]
    )
    assert lam("landweber", 50) == pytest.approx(S2[0] / 50)
    assert lam("tsvd", 4) == pytest.approx(S2[3])
    # One step of CGLS is a multiple of A*y.
    assert lam("cgls", 1) == pytest.approx(S2**2 @ BETA**2 / (S2 @ BETA**2))

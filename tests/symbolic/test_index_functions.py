import numpy as np
import pytest
import sympy as sp

import spectral_ip as sip
from spectral_ip.filters import ARRAYS
from spectral_ip.symbolic import theory


def logarithmic(s, m):
    return 1 / m.log(m.e / s)


def second_order(s, m):
    return (-m.log(s)) ** -2


def mixed(s, m):
    return m.sqrt(s) * m.log(m.e**3 / s)


@pytest.mark.parametrize(
    ("filter", "phi", "norm", "exponent"),
    [
        (sip.Tikhonov(), logarithmic, 1.0, 0),
        (sip.Tikhonov(), second_order, 0.6, 0),
        (sip.Tikhonov(), lambda s, m: s**2 * m.log(m.e / s), 1.0, sp.Rational(2, 3)),
        (sip.Landweber(), second_order, 0.25, 0),
        (sip.Landweber(step=0.4), mixed, 1.5, sp.S.Half),
        (sip.NuMethod(nu=1), logarithmic, 0.5, 0),
    ],
)
def test_the_guarantee_holds_in_a_solve_and_is_of_the_right_size(filter, phi, norm, exponent):
    sigma, delta, rho = norm * np.geomspace(1, 1e-6, 120), 1e-5, 2.0
    rate = theory(filter, timeout=60).rate(phi)
    parameter, guarantee = rate.at(delta, rho, norm=norm)
    truth = rho * np.diag(phi(sigma**2, ARRAYS))
    errors = [
        np.linalg.norm(sip.solve(np.diag(sigma), data, filter.at(parameter)).x - x, axis=0).max()
        for data, x in ((sigma * truth, truth), (delta * np.eye(120), 0))
    ]
    assert 0.3 * guarantee < sum(errors) <= guarantee
    assert rate.exponent == exponent
    assert rate.latex().isascii()


@pytest.mark.parametrize("phi", [logarithmic, second_order])
def test_the_bias_is_exact_for_a_given_parameter_and_bounded_for_all(phi):
    known = theory("tikhonov", timeout=60)
    bound = known.bias(phi)
    s = np.geomspace(1e-14, float(bound.domain.end), 400_001)
    # r(λ) = 1/2, and the constant is at most 4/e.
    for lam in (1e-9, 1e-2, 0.2, 30.0):
        truth = max(phi(s, ARRAYS) * lam / (s + lam))
        assert truth <= float(bound.enclosure.upper.subs(known.parameter, lam)) < 3 * truth
    found = theory(sip.Tikhonov(1e-2), timeout=60).bias(phi)
    assert float(found.value) == pytest.approx(max(phi(s, ARRAYS) * 1e-2 / (s + 1e-2)), rel=1e-8)


@pytest.mark.parametrize(
    ("phi", "options", "error", "message"),
    [
        (second_order, {"norm": 2}, ValueError, "no index function"),
        (lambda s, m: 1 + s, {}, ValueError, "tend to 0"),
        (lambda s, m: m.exp(-s), {}, ValueError, "does not increase"),
        (lambda s, m: s + m.where(s > 0.1, 1, 0), {}, ValueError, "jumps"),
        (lambda s, m: 1 / np.log(np.e / s), {}, TypeError, "namespace"),
        (1, {"norm": 2}, ValueError, "index function"),
    ],
)
def test_what_is_no_index_function_is_refused(phi, options, error, message):
    with pytest.raises(error, match=message):
        theory("tikhonov", timeout=60).rate(phi, **options)


def test_a_rate_is_not_used_beyond_the_norm_that_it_was_proved_for():
    with pytest.raises(ValueError, match="proved for"):
        theory("tikhonov", timeout=60).rate(logarithmic).at(1e-3, norm=1.1)

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp

import spectral_ip as sip
from spectral_ip.filters import ARRAYS
from spectral_ip.symbolic import theory
from spectral_ip.symbolic.filter_theory.namespaces import MPMATH, SYMPY


class Clipped(sip.Filter):
    """A user's filter with only g."""

    def g(self, s, m):
        return 1 / m.maximum(s, self.lam)


@pytest.mark.parametrize(
    ("filter", "constant", "value"),
    [
        (sip.IteratedTikhonov(1, order=5), "noise", "1.34496021497923888479841"),
        (sip.IteratedTikhonov(1, order=3), 0.25, "0.422947192071183822677687"),
        (sip.Showalter(1), "noise", "0.6381726863389514809353692"),
        (sip.Landweber(50), "noise", "4.541178810293305237686896"),
        (sip.NuMethod(5, nu=0.5), "factor", "1.223412401344212712409314"),
        (sip.NuMethod(10, nu=0.5), "gain", "73.33333333333333333333333"),
        (sip.NuMethod(5, nu=0.5), 0.5, "0.09090909090909090909090909"),
    ],
)
def test_constants_to_twenty_digits(filter, constant, value):
    known = theory(filter, timeout=60)
    found = getattr(known, constant) if isinstance(constant, str) else known.bias(constant)
    for number in (found.value.evalf(30), *found.enclosure):
        assert abs(number / sp.Rational(value) - 1) < 1e-22


@pytest.mark.parametrize(
    ("filter", "qualification"),
    [("tikhonov", 1), (sip.IteratedTikhonov(order=3), 3), ("tsvd", sp.oo), ("landweber", sp.oo), (Clipped(), sp.oo)],
)
def test_qualification_and_rate(filter, qualification):
    known = theory(filter, timeout=60)
    assert known.identity
    assert known.qualification == qualification
    assert known.filter.qualification in (None, float(qualification), qualification)
    assert known.rate(2).exponent == (sp.Rational(2, 3) if qualification == 1 else sp.Rational(4, 5))
    assert known.rate(2).saturated is (qualification == 1)


@pytest.mark.parametrize("filter", [sip.Tikhonov(), sip.Landweber(step=0.1), sip.NuMethod(nu=2), Clipped()])
@pytest.mark.parametrize("p", [0.5, 3])
def test_the_guaranteed_error_holds_in_a_solve_and_is_nearly_reached(filter, p):
    sigma, delta, rho = 3 * np.geomspace(1, 1e-5, 150), 1e-4, 2.0
    parameter, guarantee = theory(filter, timeout=60).rate(p).at(delta, rho, norm=3)
    # One source and one error for each singular value, as separate right-hand sides.
    truth = rho * np.diag(sigma ** (2 * p))
    errors = [
        np.linalg.norm(sip.solve(np.diag(sigma), data, filter.at(parameter)).x - x, axis=0).max()
        for data, x in ((sigma * truth, truth), (delta * np.eye(150), 0))
    ]
    assert sum(errors) <= guarantee * (1 + 1e-9)
    # An iteration's noise constant for all k is only an upper bound; the others are sharp.
    assert isinstance(filter, sip.IterativeFilter) or sum(errors) > 0.9 * guarantee


@pytest.mark.parametrize("nu", [0.25, 0.5, 1, 3])
def test_the_classical_bounds_on_the_nu_method_hold(nu):
    known, s = theory(sip.NuMethod(nu=nu)), np.linspace(0, 1, 4001) ** 2
    for k in (1, 2, 7, 40):
        g, r = sip.NuMethod(k, nu=nu).g(s), sip.NuMethod(k, nu=nu).r(s)
        for found, values in ((known.noise, s**0.5 * g), (known.gain, g), (known.bias(nu), s**nu * r)):
            assert abs(values).max() <= float(found.enclosure.upper.subs(known.parameter, k))


def test_a_wrong_residual_is_caught_and_gets_no_rate():
    class Slip(Clipped):
        def r(self, s, m):
            return self.lam / (s + self.lam)

    assert theory(Slip()).identity.verdict == "refuted"
    with pytest.raises(ValueError, match="r = 1"):
        theory(Slip()).rate(1)
    assert theory(Slip()).saturation is None


@pytest.mark.parametrize("lam", [None, 0.5])
@pytest.mark.parametrize(("power", "saturation"), [(0.25, None), (0.5, sp.Rational(2, 3))])
def test_a_saturation_rate_needs_a_finite_noise_constant(power, saturation, lam):
    class Fractional(sip.Filter):
        def g(self, s, m):
            return (s / (s + self.lam)) ** power / s

    known = theory(Fractional(lam), timeout=60)
    assert (known.noise.value is sp.oo) is (saturation is None)
    assert (known.qualification, known.saturation) == (1, saturation)


def test_an_equality_in_a_filter_is_not_lost():
    class Spiked(sip.Filter):
        def g(self, s, m):
            return m.where(s == 0, 5 / self.lam, 1 / (s + self.lam))

    known = theory(Spiked())
    assert known.gain.value == 5 / known.parameter


def test_a_tiny_constant_in_a_filter_is_not_rounded():
    class Shifted(sip.Filter):
        def g(self, s, m):
            return 1 / (s + m.maximum(m.log1p(self.lam), self.lam / 2))

    assert float(theory(Shifted(1e-10)).gain.enclosure.upper) == pytest.approx(1 / np.log1p(1e-10), rel=1e-12)


def test_filters_without_a_theory_are_refused():
    class OnArrays(sip.Filter):
        def g(self, s, m):
            return -np.expm1(-s / self.lam) / s

    with pytest.raises(TypeError, match="depends on the data"):
        theory("cgls")
    with pytest.raises(TypeError, match="namespace"):
        theory(OnArrays())
    with pytest.raises(ValueError, match="positive"):
        theory("tikhonov").bias(-1)


@pytest.mark.parametrize("x", [0, 0.375, -0.5])
def test_the_three_namespaces_agree(x):
    arguments = {"pow1p": (x, 7), "powrel": (x, -3), "minimum": (x, 0.25), "maximum": (x, 0.25), "log": (1 + x,)}
    arguments |= {"sqrt": (1 + x,), "jacobi": (6, 1.5, abs(x)), "jacobirel": (6, 1.5, abs(x)), "where": (x > 0, 1, 2)}
    arguments |= {"gamma": (1 + x,), "loggamma": (3 + x,), "besselj": (1, x)}
    arguments |= {"bessel": (1.25, 20 * x), "besselrel": (0.25, 9 * x * x)}
    assert [float(m.pi * m.e) for m in (ARRAYS, SYMPY, MPMATH)] == pytest.approx([np.pi * np.e] * 3)
    for name in (name for name, member in vars(type(ARRAYS)).items() if callable(member) and name[0] != "_"):
        given = arguments.get(name, (x,))
        expected = pytest.approx(float(getattr(ARRAYS, name)(*given)), rel=1e-12)
        for namespace, number in ((SYMPY, sp.Rational), (MPMATH, mpmath.mpf)):
            assert name in vars(type(namespace))
            assert (
                float(getattr(namespace, name)(*(a if isinstance(a, bool) else number(a) for a in given))) == expected
            )


@pytest.mark.parametrize("nu", [-0.5, 0, 0.25, 1, 2.5, 12, 60])
def test_the_bessel_functions_keep_their_digits_from_zero_to_far_out(nu):
    x = np.array([0, 1e-200, 1e-9, 0.3, 1.4, 2.1, 7.3, 15.7, 50, 3e3, 1e6])
    with mpmath.workdps(40):
        residual, quotient = ([float(f(nu, mpmath.mpf(v))) for v in x] for f in (MPMATH.bessel, MPMATH.besselrel))
    assert ARRAYS.bessel(nu, x) == pytest.approx(residual, abs=1e-13)
    assert ARRAYS.besselrel(nu, x) == pytest.approx(quotient, rel=1e-12)


def test_a_theory_and_a_rate_render_and_survive_pickling():
    known = pickle.loads(pickle.dumps(theory("tikhonov")))
    assert r"\frac{1}{2 \sqrt{\lambda}}" in known._repr_latex_()
    rate = pickle.loads(pickle.dumps(known.rate(0.5)))
    assert r"\lambda = \frac{\delta}{\rho}" in rate._repr_latex_()
    assert rate.at(1e-4, rho=4) == pytest.approx((2.5e-5, 0.02))


def test_a_fraction_written_as_a_float_is_that_fraction():
    class Fractional(sip.Filter):
        def g(self, s, m):
            return s ** (2 / 3) / (s ** (5 / 3) + self.lam ** (5 / 3))

        def r(self, s, m):
            return self.lam ** (5 / 3) / (s ** (5 / 3) + self.lam ** (5 / 3))

    assert theory(Fractional(0.1)).identity
    assert theory(Fractional()).qualification == sp.Rational(5, 3)


def test_constants_and_rates_export_to_latex():
    known = theory("tikhonov")
    assert r"\frac{1}{2 \sqrt{\lambda}}" in known.latex()
    assert r"\delta^{\frac{2}{3}}" in known.rate(1).latex()


def test_a_smoothness_is_not_compared_by_its_rounded_value():
    # sympy rounds the logarithm to 0, and so takes this gap for negative.
    tiny = sp.Rational(1, 2**60)
    gap, known = sp.log(1 + tiny) - tiny / 2, theory("tikhonov")
    above, below = known.rate(1 + gap), known.rate(1 - gap)
    assert (above.saturated, above.exponent, below.saturated) == (True, sp.Rational(2, 3), False)
    assert sp.cancel(known.rate(gap).exponent - 2 * gap / (2 * gap + 1)) == 0
    assert not known.rate(sp.sin(1) ** 2 + sp.cos(1) ** 2).saturated
    with pytest.raises(ValueError, match="positive number"):
        known.bias(-gap)

"""Lemmas that the exact analysis cannot settle alone: one for each further method, and the traps of each."""

import itertools

import pytest
import sympy as sp
from flint import fmpq
from symbolic.balls import order, precisely, value
from symbolic.generated import interval

from spectral_ip.symbolic import supremum, verify_bound, verify_identity, verify_supremum
from spectral_ip.symbolic.arithmetic.special import LogGamma, NormalBessel, familiar
from spectral_ip.symbolic.suprema.reductions.envelopes import envelopes

t, p, j = sp.symbols("t p j")
VERIFY = {"bound": verify_bound, "sup": verify_supremum, "identity": verify_identity}


def decided(kind, f, claimed, domain, span=None):
    f, claimed = (sp.sympify(text, rational=True) for text in (f, claimed))
    return VERIFY[kind](f, claimed, t, interval(domain), where={p: interval(span)} if span else None, timeout=30)


@pytest.mark.parametrize(
    "lemma",
    [
        ("bound", "Sum(1/(1 + t*j**2), (j, 1, oo))", "pi/(2*sqrt(t))", "(0, oo)"),
        ("bound", "Sum(1/(1 + t*exp(j)), (j, 1, oo))", "log(1 + 1/t)", "(0, oo)"),
        ("bound", "Sum(1/(1 + t*j**2), (j, 1, n))", "Min(n, pi/(2*sqrt(t)))", "(0, oo)"),
        ("identity", "Sum(t*(1 - t)**j, (j, 0, n - 1))", "1 - (1 - t)**n", "[0, 1]"),
        ("sup", "Integral(exp(-t*j), (j, 0, p))", "p", "(0, oo)"),
        ("bound", "(1 - (1 + t)**-p)/sqrt(t)", "sqrt(p)", "(0, oo)"),
        ("bound", "Abs(t**p - a**p)", "Abs(t - a)**p", "[0, oo)", "(0, 1]"),
        ("bound", "sin(p*t)", "1", "[0, 1]"),
        ("bound", "Abs(sin(p*t))", "p*sin(t)", "[0, pi/2]", "[1, oo)"),
        ("sup", "1 - exp(-p*t)*(cos(t) + p*sin(t))", "1 + exp(-p*pi)", "[0, oo)"),
        ("sup", "1/sqrt(1 + 2*t*cos(p) + t**2)", "1/sin(p)", "[0, oo)", "(pi/2, pi)"),
        ("sup", "gamma(t + 1/2)/gamma(t)/sqrt(t)", "1", "(0, oo)"),
        ("sup", "t*exp(t**2)*erfc(t)", "1/sqrt(pi)", "[0, oo)"),
        ("sup", "LambertW(t)/t", "1", "(0, oo)"),
    ],
    ids=lambda lemma: lemma[1],
)
def test_a_true_lemma_is_proved(lemma):
    result = decided(*lemma)
    assert result, result.explain()
    assert "**" not in result.latex()


@pytest.mark.parametrize(
    "lemma",
    [
        ("Sum(1/(1 + t*j**2), (j, 1, oo))", "0.999*pi/(2*sqrt(t))", "(0, oo)"),
        ("Abs(t**p - a**p)", "p*Abs(t - a)", "[0, 1]", "[999/1000, 1]"),
        ("Abs(cos(t)**(p + 1)*sin(p*t))", "0.99", "[0, pi/2]"),
        ("t*log(t)", "0", "[0, 1 + 10**-200]"),
    ],
    ids=lambda lemma: lemma[0],
)
def test_a_near_miss_is_refuted_at_a_point_where_it_fails(lemma):
    witness = decided("bound", *lemma).witness
    f, bound = (sp.sympify(text, rational=True) for text in lemma[:2])
    with precisely():
        at = {symbol: value(x, {}) for symbol, x in (witness.parameters | {t: witness.point}).items()}
        assert order(value(f, at), value(bound, at)) > 0


@pytest.mark.parametrize(
    "lemma",
    [
        # The last term is out of line with the others.
        ("Sum(Piecewise((exp(-j), j < n), (t, True)), (j, 1, n))", "1", "[0, 1]"),
        # The function rises with the sum, but for a jump where the sum passes its value at t = 1.
        ("Sum(1/(t + j)**3, (j, 1, oo)) + Heaviside(1/5 - Sum(1/(t + j)**3, (j, 1, oo)))", "1", "[1/2, 9]"),
        ("Sum(-1/j, (j, 1, t))", "-log(t)", "[1, 9]"),
    ],
    ids=lambda lemma: lemma[0],
)
def test_a_sum_is_not_compared_with_an_integral_where_that_fails(lemma):
    result = decided("bound", *lemma)
    assert not result
    assert "as written" not in (result.reason or "")


@pytest.mark.parametrize(
    "lemma",
    [
        # It is coth(πt/2)/(1 + t²), which is too near the bound for the audit's quadrature to tell.
        ("Integral(exp(-t*j)*Abs(sin(j)), (j, 0, oo))", "1/(1 + t**2)", "[3, oo)"),
        ("Integral(Abs(sin(j)), (j, 0, t))", "2", "[0, oo)"),
    ],
    ids=lambda lemma: lemma[0],
)
def test_an_absolute_value_is_not_taken_out_of_an_integral(lemma):
    result = decided("bound", *lemma)
    assert not result
    assert "as written" not in (result.reason or "")


def test_a_growing_oscillation_is_not_judged_by_its_first_period():
    found = supremum(sp.exp(p * t) * sp.sin(t), t, sp.Interval(0, sp.oo))
    assert found.value in (None, sp.oo)
    assert "as written" not in (found.reason or "")


def test_each_envelope_holds():
    u, n = sp.symbols("u n", positive=True)
    parts = [kind(side * u) for kind in (sp.sin, sp.cos, sp.erf, sp.exp, sp.atan) for side in (1, -1)]
    parts += [sp.log(u), sp.LambertW(u), u**n, u**-n, sp.sin(u) ** 2, *(LogGamma(k, u) for k in range(3))]
    parts += [NormalBessel(nu, u) for nu in sp.sympify(["-1/2", "0", "1/3", "1/2", "1", "7/2"])]
    points = sp.sympify(["1/1000", "1/3", "0.78", "1.5", "2", "3.1", "3.6", "8", "50"], rational=True)
    checked = 0

    def ball(e, at):
        e = e.replace(NormalBessel, lambda nu, x: sp.gamma(nu + 1) * (2 / x) ** nu * sp.besselj(nu, x))
        return value(familiar(e), {symbol: fmpq(x.p, x.q) for symbol, x in at.items()})

    with precisely(200):
        for part, x, power in itertools.product(parts, points, (sp.Rational(1, 3), sp.Integer(4))):
            at = {u: x, n: power}
            if part.has(n) or power == 4:
                for lower, upper, _ in envelopes(part, lambda e, at=at: bool(e.xreplace(at) > 0)):
                    for pair in ((lower, part), (part, upper)):
                        if None not in pair:
                            a, b = (ball(sp.sympify(e), at) for e in pair)
                            assert not a > b, (pair, at)
                            checked += bool(a < b)
    assert checked > 700

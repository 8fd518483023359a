import math
import pickle

import flint
import numpy as np
import pytest
import sympy as sp

from spectral_ip.symbolic import Root, supremum, verify_bound, verify_supremum
from spectral_ip.symbolic.arithmetic.printing import say

t, lam, p = sp.symbols("t lam p")
HALF_LINE, UNIT = sp.Interval(0, sp.oo), sp.Interval(0, 1)


@pytest.mark.parametrize("assumptions", [{}, {"real": True}, {"positive": True}])
def test_the_answer_is_in_the_callers_symbols(assumptions):
    x, a = sp.symbols("x a", **assumptions)
    found = supremum(x / (x**2 + a), x, HALF_LINE)
    assert (found.value, found.attained, found.at) == (1 / (2 * sp.sqrt(a)), True, sp.sqrt(a))
    assert [float(end.subs(a, 4)) for end in found.enclosure] == [0.25, 0.25]


def test_cases_of_a_parameter():
    found = supremum(t**p / (1 + t), t, HALF_LINE)
    assert [found.value.subs(p, v) for v in (sp.S.Half, 1, 2)] == [sp.S.Half, 1, sp.oo]
    assert [bool(found.attained.subs(p, v)) for v in (sp.S.Half, 1, 2)] == [True, False, False]


def test_a_parameter_that_may_be_zero_gets_its_own_branch():
    found = supremum(1 - t**p, t, sp.Interval.Lopen(0, 1), where={p: UNIT})
    assert [found.value.subs(p, v) for v in (0, 1)] == [0, 1]
    assert [bool(found.attained.subs(p, v)) for v in (0, 1)] == [True, False]
    assert found.enclosure.upper.subs(p, 0).is_zero
    assert supremum(t * (1 + p), t, UNIT, where={p: UNIT}).value == 1 + p


@pytest.mark.parametrize("f", [lam + t / 3, t / lam, sp.sqrt(2) * t * (lam + sp.Rational(1, 3))])
def test_an_enclosure_with_a_parameter_survives_rounding(f):
    lower, upper = (sp.Rational(end.subs(lam, 7)) for end in supremum(f, t, UNIT).enclosure)
    assert lower <= f.subs({t: 1, lam: 7}) <= upper < lower + sp.Rational(1, 10**29)


def test_a_value_without_a_formula_is_exact_and_enclosed_to_the_digits_asked_for():
    found = supremum(t - t**2 - t**6, t, UNIT, digits=200)
    assert found.value.has(Root)
    place = sp.CRootOf(6 * t**5 + 2 * t - 1, 0)
    truth = (place - place**2 - place**6).evalf(260)
    lower, upper = found.enclosure
    assert lower <= truth <= upper
    assert upper - lower < sp.Rational(1, 10**200)
    assert verify_supremum(t - t**2 - t**6, place - place**2 - place**6, t, UNIT)
    assert pickle.loads(pickle.dumps(found)) == found


def test_a_transcendental_enclosure_against_arb():
    saved, flint.ctx.prec = flint.ctx.prec, 600
    w = -flint.arb(0.5) - (-flint.arb(-0.5).exp() / 2).lambertw(-1)
    truth = sp.Rational(((1 - (-w).exp()) / w.sqrt()).str(150, radius=False))
    flint.ctx.prec = saved
    lower, upper = supremum((1 - sp.exp(-t)) / sp.sqrt(t), t, HALF_LINE, digits=100).enclosure
    assert lower < truth < upper < lower + sp.Rational(1, 10**100)


def test_without_an_exact_value_there_is_still_an_enclosure():
    found = supremum(t * sp.sin(1 / t) * (t - 1), t, sp.Interval.Lopen(0, 1), digits=12, timeout=30)
    x = np.linspace(0.2, 0.25, 200_001)
    assert not found
    assert found.reason
    assert [float(end) for end in found.enclosure] == pytest.approx([max(x * np.sin(1 / x) * (x - 1))] * 2, rel=1e-10)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (("t", t, UNIT), {}, TypeError, "never evaluated"),
        ((t, "t", UNIT), {}, TypeError, "Symbol"),
        ((t, t, (0, 1)), {}, TypeError, "Interval"),
        ((sp.nan, t, UNIT), {}, ValueError, "real"),
        ((sp.I * t, t, UNIT), {}, ValueError, "real"),
        ((sp.sqrt(t - sp.S.Half), t, UNIT), {}, ValueError, "not real"),
        ((sp.Piecewise((t, t < sp.S.Half)), t, UNIT), {}, ValueError, "no branch"),
        ((sp.Function("f")(t), t, UNIT), {}, TypeError, "undefined function"),
        ((t, sp.Symbol("t", positive=True), UNIT), {}, ValueError, "two different symbols"),
        ((t * sp.Symbol("a", negative=True), t, UNIT), {}, ValueError, "positive"),
        ((t, t, UNIT), {"where": {p: UNIT}}, ValueError, "not a parameter"),
        ((t * p, t, UNIT), {"where": {p: sp.Interval(-1, 1)}}, ValueError, "positive"),
        ((abs(x := sp.Symbol("x", positive=True)), x, sp.Interval(-2, 1)), {}, ValueError, "declare it real"),
        ((t, t, UNIT), {"digits": 0}, ValueError, "digits"),
        ((t, t, UNIT), {"timeout": float("nan")}, ValueError, "timeout"),
    ],
)
def test_bad_input_is_refused(arguments, options, error, message):
    with pytest.raises(error, match=message):
        supremum(*arguments, **options)


def test_text_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    with pytest.raises(TypeError):
        verify_bound(t, code, t, UNIT)
    named = sp.Symbol(code)
    assert verify_supremum(t * sp.exp(-t / named), named / sp.E, t, HALF_LINE)
    assert not list(tmp_path.iterdir())


def test_latex_renders_and_keeps_names_as_text():
    proved = verify_bound(t / (t**2 + lam), 1 / sp.sqrt(lam), t, HALF_LINE)
    assert r"\frac{t}{\lambda + t^{2}} \le \frac{1}{\sqrt{\lambda}}" in proved._repr_latex_()
    assert proved.latex().count(r"\item") == len(proved.steps)
    odd = sp.Symbol(r"\input{x}%")
    for result in (supremum(odd * t, t, UNIT), verify_bound(odd * t, odd, t, UNIT)):
        assert r"\input" not in result.latex()
        assert r"\textbackslash{}input\{x\}\%" in result.latex()


def test_a_constant_with_a_root_is_typeset_as_its_digits():
    u = t / lam
    found = supremum(u * (1 - u) * (2 - u) * (3 + u) * (1 + u**2) * lam, t, sp.Interval(0, lam))
    assert found.value.has(Root)
    x = np.linspace(0.55, 0.56, 100_001)
    digits = f"{(x * (1 - x) * (2 - x) * (3 + x) * (1 + x**2)).max():.9f}"
    assert found.formula().endswith(rf"= ({digits}\ldots) \lambda")
    assert rf"The supremum is \(({digits}\ldots) \lambda\)" in found.latex()
    assert max(line.count(r"\ldots") for line in found.latex().splitlines()) <= 2


def test_long_terms_that_cancel_keep_their_digits_in_a_step():
    x = sp.Symbol("x", real=True)
    root = Root(x**2 - 2, sp.S.One, sp.Integer(2), 1)
    small = root - sp.Rational(math.isqrt(2 * 10**600) // 10**280 * 10**280 + 1, 10**300)
    # √2 is 1.41421356237309504880 16887242097…
    assert say("{}", small).tex == r"\(1.68872421\ldots \cdot 10^{-21}\)"


@pytest.mark.parametrize(
    ("name", "typeset"), [("λ", r"\lambda"), ("lam_1", r"\lambda_{1}"), ("σ2", r"\sigma_{2}"), ("_x", r"\text{\_x}")]
)
def test_awkward_names_are_typeset(name, typeset):
    found = supremum(sp.Symbol(name) * t, t, UNIT)
    assert found.formula().endswith(f"= {typeset}")
    assert found.latex().isascii()

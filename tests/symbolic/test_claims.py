"""True and false claims, near misses among them. Each must be decided, and each witness must hold."""

import pytest
import sympy as sp

from spectral_ip.symbolic import verify_bound, verify_identity, verify_limit, verify_supremum

W = -sp.S.Half - sp.LambertW(-sp.exp(-sp.S.Half) / 2, -1)
CLAIMS = [
    ("sup", "t/(t**2+lam)", "[0, oo)", "1/(2*sqrt(lam))", True),
    ("bound", "t/(t**2+lam)", "[0, oo)", "1/sqrt(lam)", True),
    ("bound", "t/(t**2+lam)", "[0, oo)", "(1/2-10**-12)/sqrt(lam)", False),
    ("sup", "t/(t**2+lam)", "[0, oo)", "(1/2+10**-12)/sqrt(lam)", False),
    ("bound", "t/(t**2+lam)", "[0, oo)", "1/(2*lam)", False),
    ("sup", "t/(t**2+lam)", "[0, 1]", "1/(2*sqrt(lam))", False),
    ("sup", "s/(s+lam)", "[0, oo)", "1", True),
    ("max", "s/(s+lam)", "[0, oo)", "1", False),
    ("bound", "s/(s+lam)", "[0, oo)", "1-10**-12", False),
    ("sup", "s**(1/4)*lam/(s+lam)", "[0, oo)", "3**(3/4)*lam**(1/4)/4", True),
    ("bound", "s**2*lam/(s+lam)", "[0, oo)", "lam**2", False),
    (
        "sup",
        "(1-(lam/(s+lam))**2)/sqrt(s)",
        "(0, oo)",
        "sqrt((sqrt(17)-3)/2)*2*(sqrt(17)+1)/(sqrt(17)-1)**2/sqrt(lam)",
        True,
    ),
    ("max", "s*(1-s)**10", "[0, 1]", "10**10/11**11", True),
    ("sup", "sqrt(s)*(2-s)", "[0, 1]", "4*sqrt(6)/9", True),
    ("bound", "6*s/5", "[0, 1]", "1", False),
    ("sup", "s*exp(-s/lam)", "[0, oo)", "lam/E", True),
    ("sup", "s**nu*exp(-s/lam)", "[0, oo)", "(nu*lam/E)**nu", True),
    ("sup", "(1-exp(-s/lam))/s", "(0, oo)", "1/lam", True),
    ("sup", "(1-exp(-s/lam))/sqrt(s)", "(0, oo)", "2*sqrt(w)/(1+2*w)/sqrt(lam)", True),
    ("bound", "(1-exp(-s/lam))/sqrt(s)", "(0, oo)", "638172686339/10**12/sqrt(lam)", True),
    ("bound", "(1-exp(-s/lam))/sqrt(s)", "(0, oo)", "638172686338/10**12/sqrt(lam)", False),
    ("bound", "t/(t**2+1)+1/(1+10**18*(t-31/7)**2)", "[0, oo)", "51/100", False),
    ("bound", "t/(t**2+1)+exp(-10**18*(t-31/7)**2)", "[0, oo)", "51/100", False),
    ("bound", "log(1+t)/1000", "[0, oo)", "1", False),
    ("bound", "1/(t**5-t-1)**2", "[0, oo)", "10**30", False),
    ("sup", "1-sqrt(t**2-2*t+1)", "[0, 3]", "0", False),
    ("bound", "log(1+t)/t", "(0, oo)", "1", True),
    ("sup", "(sqrt(t**2+4*t)-t)/(2*sqrt(t))", "(0, oo)", "1", True),
    ("sup", "t**p*(1-t)**k", "[0, 1]", "(1+k/p)**(-p)*(1+p/k)**(-k)", True),
    ("sup", "t**p*(1-t)**k", "[0, 1]", "p**p*k**k/(k+p+1)**(k+p)", False),
    ("bound", "t**p*(1-t)**k", "[0, 1]", "(p/(E*k))**p", True),
    ("bound", "t*(1-t)**k", "[0, 1]", "1/(E*(k+1))", False),
    ("bound", "t**p*lam/(t+lam)", "[0, oo)", "lam**p", False),
    ("sup", "t/(t**2+lam)", "[0, 1]", "Piecewise((1/(2*sqrt(lam)),lam<=1),(1/(1+lam),True))", True),
    ("sup", "t/(t**2+lam)", "[0, 1]", "Piecewise((1/(2*sqrt(lam)),lam<=1+10**-9),(1/(1+lam),True))", False),
    ("bound", "t/(t**2+lam)", "[0, oo)", "(1+(lam-1000)**2)/(2*sqrt(lam))-10**-20", False),
    ("sup", "t/(t**2+lam)", "[0, oo)", "(1+10**-900)/(2*sqrt(lam))", False),
    ("bound", "t*exp(-t)/(t**2+lam)", "[0, oo)", "1/(2*sqrt(lam))", True),
    ("sup", "(1+t)/(1+t**2)", "[0, oo)", "sqrt(3+2*sqrt(2))/2", True),
    ("sup", "(1+t)/(1+t**2)", "[0, oo)", "sqrt(3+2*sqrt(2)+10**-200)/2", False),
    ("sup", "log(t)/(1+t)", "(0, oo)", "LambertW(1/E)", True),
    ("sup", "log(1+t)**3/t", "(0, oo)", "log(-3/LambertW(-3/E**3))**3/(-3/LambertW(-3/E**3)-1)", True),
    ("sup", "-d/sqrt(t)-t**p", "(0, oo)", "-(2*p+1)*(d/(2*p))**(2*p/(2*p+1))", True),
    ("sup", "(1+1/t)**t", "(0, oo)", "E", True),
    ("sup", "(t-log(1+t))/t**2", "(0, oo)", "1/2", True),
    ("sup", "(exp(t)-1-t)/t**2", "(-oo, 0)", "1/2", True),
    ("sup", "sin(t)/t", "(0, oo)", "1", True),
    ("max", "sqrt(t)*Abs(1-4*t+16*t**2/5)", "[0, 1]", "1/5", True),
    ("max", "(t**2-t**3)/(t-1)+2*t", "[0, 3]", "1", False),
    ("max", "Piecewise((t,t<1),(0,True))", "[0, 2]", "1", False),
    ("bound", "Piecewise((5,Eq(t**5-t,1)),(t,True))", "[0, 2]", "4", False),
    ("bound", "Piecewise((t,t>0),(7,True))", "[0, 2]", "4", False),
    ("bound", "Piecewise((t,t>0),(7,True))", "(0, 2]", "4", True),
    ("bound", "Piecewise((1/t,(t>0)&(1/t<2)),(0,True))", "[0, 2]", "2", True),
    ("bound", "1/(exp(t)-t-2)**2", "[0, 5]", "10**50", False),
    ("bound", "t/(1+t**2)+10**-30*log(1+t)", "[0, oo)", "1", False),
    ("bound", "exp(-(log(t)+500)**2)", "(0, 1]", "1/2", False),
    ("bound", "(1-(1-t)**50)/sqrt(t)", "(0, 1]", "454117881029331/10**14", True),
    ("bound", "(1-(1-t)**50)/sqrt(t)", "(0, 1]", "454117881029330/10**14", False),
    ("bound", "t*(1-t)**100000", "[0, 1]", "1/(100001*E)", False),
    ("bound", "(1-t)**k", "[0, 1]", "exp(-k*t)", True),
    ("bound", "(1-exp(-t))/t", "(0, oo)", "1/(1+t)", False),
    ("bound", "sin(1/t)", "(0, 1]", "999/1000", False),
    ("bound", "1/t", "[lam, 1]", "1/lam", True),
    ("sup", "t/(lam-1)**2", "[0, 1]", "1/(lam-1)**2", True),
    ("bound", "(1-(1-t)**k)/sqrt(t)", "(0, 1]", "sqrt(k)", False),
    ("sup", "t-floor(t)", "[0, 3]", "1", True),
    ("max", "Mod(t,2/3)", "[0, 2]", "2/3", False),
    ("bound", "floor(t)", "[0, 3)", "2", True),
    ("sup", "floor(t)", "[0, 3]", "2", False),
    ("max", "floor(t**2)-t", "[-2, 2]", "6", True),
    ("sup", "ceiling(t)/t", "[1, 5]", "2", True),
    ("max", "acos(t)+t", "[-1, 1]", "pi-1", True),
    ("max", "sec(t)", "[0, 1]", "1/cos(1)", True),
]
t, lam, p = sp.symbols("t lam p")
HALF_LINE = sp.Interval(0, sp.oo)


def parsed(text):
    return sp.sympify(text, rational=True, locals={"w": W})


@pytest.mark.parametrize(("kind", "function", "interval", "claimed", "true"), CLAIMS)
def test_claim(kind, function, interval, claimed, true):
    f, value = parsed(function), parsed(claimed)
    x = t if f.has(t) else sp.Symbol("s")
    domain = sp.Interval(*parsed(interval[1:-1]), interval[0] == "(", interval[-1] == ")")
    if kind == "bound":
        result = verify_bound(f, value, x, domain, timeout=60)
    else:
        result = verify_supremum(f, value, x, domain, attained=kind == "max", timeout=60)
    assert result.verdict == ("proved" if true else "refuted"), result.explain()
    assert bool(result) is true
    assert result.steps
    assert (result.witness is None) is true
    if kind == "bound" and not true and f.has(sp.Eq):
        assert abs((x**5 - x - 1).subs(x, result.witness.point.evalf(60))) < 1e-55
    elif kind == "bound" and not true:
        point = {**result.witness.parameters, x: result.witness.point}
        if not f.has(sp.Piecewise):
            point = {symbol: number.evalf(200) for symbol, number in point.items()}
        assert domain.contains(point[x])
        assert (f - value).subs(point).evalf(60) > 0


def test_a_range_for_a_parameter_changes_the_verdict():
    f, value = t**p * lam / (t + lam), p**p * (1 - p) ** (1 - p) * lam**p
    assert verify_supremum(f, value, t, HALF_LINE, where={p: sp.Interval.Lopen(0, 1)})
    assert verify_supremum(f, value, t, HALF_LINE, attained=True, where={p: sp.Interval.open(0, 1)})
    at_the_end = verify_supremum(f, value, t, HALF_LINE, attained=True, where={p: sp.Interval.Lopen(0, 1)})
    assert at_the_end.witness.parameters[p] == 1
    assert verify_supremum(f, value, t, HALF_LINE).verdict == "refuted"


def test_an_integer_parameter_is_refuted_only_at_an_integer():
    k = sp.Symbol("k", positive=True, integer=True)
    assert verify_bound(t * (2 * k - 1) * (4 - 5 * k), 0, t, sp.Interval(0, 1))
    assert verify_bound(-t * (k - 2) * (k - 3), 0, t, sp.Interval(0, 1))
    assert verify_bound(-t * (k - 2) * (k - 4), 0, t, sp.Interval(0, 1)).witness.parameters == {k: 3}
    assert verify_bound((1 - (1 - t) ** k) / t, k, t, sp.Interval(0, 1), timeout=60)
    assert verify_bound(k * t, sp.Rational(7, 2), t, sp.Interval(0, 1)).witness.parameters == {k: 4}


def test_an_even_parameter_takes_even_values():
    k = sp.Symbol("k", positive=True, even=True)
    assert verify_bound(t / k, sp.S.Half, t, sp.Interval(0, 1))
    assert verify_bound(t / k, sp.Rational(1, 3), t, sp.Interval(0, 1)).witness.parameters == {k: 2}


def test_a_range_that_includes_zero_is_checked_at_zero():
    unit = sp.Interval(0, 1)
    assert verify_limit(t**-p, 0, t, HALF_LINE, where={p: sp.Interval.Lopen(0, 1)})
    assert verify_limit(t**-p, 0, t, HALF_LINE, where={p: unit}).witness.parameters == {p: 0}
    assert verify_supremum(1 - t**p, 1, t, unit, where={p: unit}).witness.parameters == {p: 0}
    assert verify_bound(t**p * lam / (t + lam), lam**p, t, HALF_LINE, where={p: unit, lam: sp.Interval.Lopen(0, 1)})
    assert verify_bound(t / (t**2 + lam), 1 / (2 * sp.sqrt(lam)), t, HALF_LINE, where={lam: unit})


def test_a_part_that_is_not_real_cannot_cancel_between_the_sides():
    assert verify_bound(sp.sqrt(t), sp.sqrt(t) + 1, t, HALF_LINE)
    with pytest.raises(ValueError, match="not real"):
        verify_bound(sp.sqrt(t - 2), sp.sqrt(t - 2) + 1, t, HALF_LINE)


def test_floats_are_the_decimals_that_they_print_as():
    unit = sp.Interval(0, 1)
    assert verify_supremum(0.3 * t, sp.Rational(3, 10), t, unit)
    assert verify_supremum(t / (t**2 + lam), 0.5 / lam**0.5, t, HALF_LINE)
    assert verify_bound(t / 3, 1 / 3, t, unit).verdict == "refuted"
    assert verify_bound(t / 2, sp.Float("0.49999999999999999999999", 30), t, unit).verdict == "refuted"


def test_identities_and_limits():
    assert verify_identity(sp.sqrt(t**2 + 2 * t + 1), t + 1, t, HALF_LINE)
    assert verify_identity(sp.sqrt(t**2 - 2 * t + 1), t - 1, t, HALF_LINE).witness.point < 1
    assert verify_limit((1 + lam / t) ** t, sp.exp(lam), t, HALF_LINE)
    assert verify_limit(t * (sp.sqrt(t**2 + 1) - t), sp.S.Half, t, HALF_LINE)
    assert verify_limit(t**p / (1 + t), 0, t, HALF_LINE).witness.parameters[p] >= 1
    assert verify_limit(sp.sin(t), 0, t, HALF_LINE).verdict == "undecided"


def test_an_undecided_claim_is_false_and_says_why():
    result = verify_bound(sp.airyai(t), 1, t, HALF_LINE)
    assert result.verdict == "undecided"
    assert not result
    assert "airyai" in result.reason

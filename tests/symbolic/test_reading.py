"""Claims that sympy would change while reading or substituting: by rounding, by dropping a pole or an argument."""

import pytest
import sympy as sp

from spectral_ip.symbolic import supremum, verify_bound, verify_identity, verify_limit, verify_supremum
from spectral_ip.symbolic.worker import call

t, p, lam = sp.symbols("t p lam")
k = sp.Symbol("k", integer=True, positive=True)
UNIT, HALF_LINE = sp.Interval(0, 1), sp.Interval(0, sp.oo)


def written(text):
    return sp.parse_expr(text, {"k": k}, evaluate=False)


def verdict(verify, *args, **options):
    result = verify(*args, timeout=60, **options)
    return result.verdict if result.verdict != "undecided" else result.reason


@pytest.mark.parametrize(
    "kink",
    [
        lambda a, b: sp.Abs(a - b),
        lambda a, b: sp.sqrt((a - b) ** 2),
        lambda a, b: sp.Max(a - b, 0),
        lambda a, b: sp.Min(a, 2 * b) - b,
        lambda a, b: sp.sign(a - b),
        lambda a, b: sp.Heaviside(a - b),
        lambda a, b: sp.floor(a / b),
        lambda a, b: sp.Piecewise((1, a > b), (-1, True)),
    ],
)
@pytest.mark.parametrize(("x", "where"), [(2**-k, {k: sp.Interval(50, 51)}), (p, {p: sp.Interval(1e-30, 1e-20)})])
def test_no_branch_is_taken_from_rounded_numbers(kink, x, where):
    # Each is positive, since log(1 + x) > x/2 for small x.
    f = t * kink(sp.log(1 + x), x / 2)
    assert verdict(verify_bound, f, 0, t, UNIT, where=where) == "refuted"
    assert verdict(verify_bound, -f, 0, t, UNIT, where=where) == "proved"


def test_a_minimum_is_at_most_its_own_term_at_a_tiny_end():
    f = t * sp.Min(sp.log(1 + lam), lam / 2)
    assert verdict(verify_bound, f, lam / 2, t, UNIT, where={lam: sp.Interval(1e-10, 1)}) == "proved"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Abs(log(1 + x) - x/2) - log(1 + x) + x/2", 0),
        ("Max(log(1 + x), x/2) - log(1 + x)", 0),
        ("sign(log(1 + x) - x/2)", 1),
        ("floor(2*log(1 + x)/x)", 1),
        ("ceiling(log(1 + x)/x)", 1),
        ("log(1 + x) > x/2", True),
        ("Eq(log(1 + x), 0)", False),
        ("(log(1 + x) - x/2).is_positive", True),
        ("(sin(1)**2 + cos(1)**2 - 1).is_positive", None),
    ],
)
def test_in_the_worker_sympy_itself_knows_only_proved_signs(text, expected):
    assert call(sp.parse_expr, text, {"x": sp.Rational(1, 2**50)}, timeout=60) == expected


@pytest.mark.parametrize(
    ("text", "domain", "value"),
    [
        ("t*log(8, 2)", UNIT, 3),
        ("log(t, 2)", sp.Interval(1, 8), 3),
        ("log(9, t)", sp.Interval(3, 9), 2),
        ("t*sqrt(4)*2**(1 + 1)", UNIT, 8),
        ("Heaviside(t, 5)", UNIT, 5),
        ("Abs(exp(-t/lam))", HALF_LINE, 1),
    ],
)
def test_every_argument_of_a_node_counts(text, domain, value):
    assert supremum(written(text), t, domain, timeout=60).value == value


@pytest.mark.parametrize(
    "node",
    [
        sp.LambertW(1, 1),
        sp.LambertW(1, k),
        sp.AccumBounds(0, 5),
        sp.Integral(p, p),
        sp.Sum(1 / (p + k), (p, 1, 2), (k, 1, 2)),
        sp.Derivative(t**2, t),
        sp.exp_polar(1),
        sp.zeta(k + 1),
        sp.besselj(p - 1, 1),
        sp.polygamma(p, 1),
        sp.atan(sp.oo, evaluate=False),
        sp.Piecewise((1, sp.Contains(t, sp.S.Integers)), (0, True)),
    ],
)
def test_a_node_that_is_not_understood_is_refused_even_where_it_would_cancel(node):
    f = sp.Mul(t, node, evaluate=False)
    assert "not supported" in verdict(verify_identity, f, f, t, UNIT)
    assert "not supported" in supremum(f, t, UNIT, timeout=60).reason


@pytest.mark.parametrize(
    ("f", "domain", "value"),
    [
        (-1 / sp.cot(t), UNIT, 0),
        (-1 / sp.csch(t), UNIT, 0),
        (sp.tan(t) * sp.cos(t), sp.Interval(0, 2), 1),
        (written("t*(1 - t)/t"), UNIT, 1),
        (written("-exp(log(t))"), UNIT, 0),
        (written("t + 1/(t - 1) - 1/(t - 1)"), UNIT, 1),
        (t * sp.exp(-t / lam) * (1 - t / lam) / (lam - t), HALF_LINE, 1 / sp.E),
    ],
)
def test_a_pole_that_cancels_stays_out(f, domain, value):
    assert verdict(verify_supremum, f, value, t, domain) == "proved"
    assert verdict(verify_supremum, f, value, t, domain, attained=True) == "refuted"


@pytest.mark.parametrize("end", [0, 1])
def test_a_pole_stays_out_where_a_parameter_makes_its_term_vanish(end):
    found = supremum(-t - (p - end) / t, t, UNIT, where={p: sp.Interval(end, end + 1)}, timeout=60)
    assert (found.value.subs(p, end), found.attained.subs(p, end)) == (0, False)


@pytest.mark.parametrize("pole", [1 / t, sp.log(t), sp.cot(t)])
def test_a_pole_that_both_sides_share_is_no_counterexample(pole):
    assert verdict(verify_identity, pole + sp.sign(t), pole + 1, t, UNIT) == "proved"
    assert verdict(verify_bound, pole - sp.sign(t), pole - 1, t, UNIT) == "proved"


@pytest.mark.parametrize("zero", [p, p - 1, sp.log(p), p**2 - 2, p**5 - p - 1])
def test_a_pole_in_a_parameter_is_no_counterexample(zero):
    f = t * (1 - sp.sign(1 / (1 + 1 / zero**2)))
    assert verdict(verify_bound, f, 0, t, UNIT, where={p: sp.Interval(0, 2)}) == "proved"


@pytest.mark.parametrize("f", [written("sqrt(t - 2)**2"), written("exp(log(t - 2))"), written("0*sqrt(t - 2)")])
def test_a_part_that_is_not_real_cannot_cancel(f):
    with pytest.raises(ValueError, match="not real"):
        verify_bound(f, 0, t, UNIT, timeout=60)


def test_a_value_that_is_infinite_in_some_cases():
    f, cases = t**p * lam / (t + lam), [(0, p < 1), (lam, sp.Eq(p, 1))]
    assert verdict(verify_limit, f, sp.Piecewise(*cases, (sp.oo, True)), t, HALF_LINE) == "proved"
    assert verdict(verify_limit, f, sp.Piecewise(*cases, (-sp.oo, True)), t, HALF_LINE) == "refuted"
    assert verdict(verify_limit, (p - 1) * t, (p - 1) * sp.oo, t, HALF_LINE) == "proved"
    assert verdict(verify_supremum, f, supremum(f, t, HALF_LINE, timeout=60).value, t, HALF_LINE) == "proved"


def test_a_limit_is_not_refuted_where_the_domain_is_empty():
    assert verdict(verify_limit, t * sp.Max(lam, 1), 1, t, sp.Interval(lam, 1)) == "proved"

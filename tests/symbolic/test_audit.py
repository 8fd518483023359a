"""The audit, given results that a faulty proof might return."""

from fractions import Fraction

import mpmath
import pytest
import sympy as sp

from spectral_ip.symbolic import Enclosure, Verdict, Witness, prover, supremum, verify_bound, verify_limit
from spectral_ip.symbolic.arithmetic import reading
from spectral_ip.symbolic.audit import audited_supremum, audited_verdict
from spectral_ip.symbolic.audit.arithmetic import NoValue, arithmetic
from spectral_ip.symbolic.audit.evaluation import Place
from spectral_ip.symbolic.statement import Landmarks, Statement

t, p = sp.symbols("t p")
k = sp.Symbol("k", integer=True, positive=True)
R, UNIT, HALF_LINE = sp.Rational, sp.Interval(0, 1), sp.Interval(0, sp.oo)
POSITIVE = {p: sp.Interval.open(0, sp.oo)}


def statement(kind, f, claimed, domain=UNIT, where=None):
    return Statement(kind, sp.sympify(f), sp.sympify(claimed), t, domain, where or {})


def stands(claim, verdict, peaks=(), cases=()):
    result = audited_verdict(claim, verdict, Landmarks(list(cases), [], list(map(sp.sympify, peaks))))
    assert result is verdict or "disagrees" in result.reason
    return result is verdict


@pytest.mark.parametrize(
    ("kind", "f", "wrong", "right", "domain", "where"),
    [
        ("bound", t * sp.Abs(sp.log(1 + 2**-k) - 2**-k / 2), 0, 2**-k, UNIT, {k: sp.Interval(50, 51)}),
        ("bound", sp.parse_expr("t*log(8, 2)", evaluate=False), R(5, 2), 3, UNIT, {}),
        ("bound", t * p, 10**20, p, UNIT, POSITIVE),
        ("bound", t / p, 10**20, 1 / p, UNIT, POSITIVE),
        ("bound", t * sp.Heaviside(-p), 0, R(1, 2), UNIT, {p: UNIT}),
        ("bound", t / (1 + t), 1 - R(1, 10**20), 1, HALF_LINE, {}),
        ("bound", sp.Sum(1 / (1 + t * k**2), (k, 1, sp.oo)), 1.55 / sp.sqrt(t), sp.pi / sp.sqrt(4 * t), UNIT, {}),
        ("bound", sp.Sum(t**p, (p, 1, k)), k - R(1, 100), k, UNIT, {k: sp.Interval(1, 9)}),
        ("bound", sp.Integral(sp.exp(-(p**2)), (p, t, sp.oo)), 0.88, 0.89, UNIT, {}),
        ("bound", 2 * sp.besselj(1, t) / t, 1 - R(1, 10**9), 1, HALF_LINE, {}),
        ("bound", sp.gamma(t + R(1, 2)) / sp.gamma(t), 0.999 * sp.sqrt(t), sp.sqrt(t), HALF_LINE, {}),
        ("bound", t * sp.exp(t**2) * sp.erfc(t), 0.56, 1 / sp.sqrt(sp.pi), HALF_LINE, {}),
        ("bound", sp.LambertW(t), 0.999 * t, t, HALF_LINE, {}),
        ("bound", sp.sin(p * t), 0.999 * p * t, p * t, HALF_LINE, POSITIVE),
        ("identity", sp.Abs(t - 1), 1 - t, sp.sqrt((t - 1) ** 2), HALF_LINE, {}),
        ("sup", t * sp.exp(-t), R(2, 5), 1 / sp.E, HALF_LINE, {}),
        ("sup", t / (1 + t), 1 + R(1, 10**9), 1, HALF_LINE, {}),
        ("sup", t / (1 + t), sp.oo, 1, HALF_LINE, {}),
        ("limit", (1 + p / t) ** t, sp.exp(p) + R(1, 10**6), sp.exp(p), HALF_LINE, POSITIVE),
        ("limit", sp.log(1 + t), -sp.oo, sp.oo, HALF_LINE, {}),
    ],
)
def test_a_false_claim_is_not_left_proved(kind, f, wrong, right, domain, where):
    assert not stands(statement(kind, f, wrong, domain, where), Verdict("proved"), [1, sp.oo])
    assert stands(statement(kind, f, right, domain, where), Verdict("proved"), [1, sp.oo])


def test_the_proofs_own_cuts_and_cases_are_tested():
    spike = statement("bound", sp.Piecewise((2, sp.Eq(t, p / 5) & sp.Eq(p, R(7, 3))), (0, True)), 1, UNIT, POSITIVE)
    assert stands(spike, Verdict("proved"))
    assert not stands(spike, Verdict("proved"), [p / 5], [{"p": R(7, 3)}])


@pytest.mark.parametrize(("f", "peak"), [(-1 / sp.cot(t), 0), (-1 / sp.tan(2 * t) ** 2, sp.pi / 4)])
def test_a_maximum_at_a_pole_is_not_left_proved(f, peak):
    assert not stands(statement("max", f, 0), Verdict("proved"), [peak])
    assert stands(statement("sup", f, 0), Verdict("proved"), [peak])


def test_a_function_that_is_not_real_is_not_left_proved():
    assert not stands(statement("bound", sp.sqrt(t - 2), sp.sqrt(t - 2) + 1), Verdict("proved"))


@pytest.mark.parametrize(
    ("claim", "parameters", "point", "value", "claimed", "valid"),
    [
        (statement("bound", t * p, 1, UNIT, POSITIVE), {p: 2}, 1, 2, 1, True),
        (statement("bound", t * p, 1, UNIT, POSITIVE), {p: 2}, R(1, 2), 1, 1, False),
        (statement("bound", t * p, 1, UNIT, POSITIVE), {p: 2}, 1, 3, 1, False),
        (statement("bound", t * p, 1, UNIT, POSITIVE), {p: 1}, 2, 2, 1, False),
        (statement("bound", t * p, 1, UNIT, {p: UNIT}), {p: 2}, 1, 2, 1, False),
        (statement("bound", t * k, 1, UNIT, {k: HALF_LINE}), {k: R(3, 2)}, 1, R(3, 2), 1, False),
        (statement("bound", t - sp.sign(1 / (1 + 1 / p)), 0, UNIT, {p: UNIT}), {p: 0}, 1, 1, 0, False),
        (statement("bound", 1 - 1 / sp.tan(2 * t) ** 2, 0), {}, sp.pi / 4, 1, 0, False),
        (statement("identity", 1 / t + sp.sign(t), 1 / t + 1), {}, 0, 1, 0, False),
        (statement("sup", t, 2), {}, 1, 1, 2, True),
        (statement("sup", t, 1), {}, R(1, 2), R(1, 2), 1, False),
        (statement("sup", t, 1), {}, None, R(1, 2), 1, False),
        (statement("max", t, 1), {}, 1, 1, 1, False),
        (statement("max", t, 1, sp.Interval.Ropen(0, 1)), {}, 1, 1, 1, True),
        (statement("limit", t, 1, HALF_LINE), {}, sp.oo, sp.oo, 1, True),
        (statement("limit", t, sp.oo, HALF_LINE), {}, sp.oo, sp.oo, sp.oo, False),
        (statement("limit", t, sp.oo, HALF_LINE), {}, sp.oo, 5, sp.oo, False),
    ],
)
def test_a_witness_must_be_what_it_is_said_to_be(claim, parameters, point, value, claimed, valid):
    witness = Witness(*sp.sympify([parameters, point, value, claimed]))
    assert stands(claim, Verdict("refuted", witness=witness)) is valid


@pytest.mark.parametrize(
    "fault", [{}, {"value": R(1, 5)}, {"value": R(1, 3)}, {"attained": False}, {"at": R(1, 3)}, {"value": None}]
)
def test_a_wrong_supremum_is_withdrawn(fault):
    fields = {"value": R(1, 4), "attained": True, "at": R(1, 2), "enclosure": Enclosure(R(0), R(1, 5))} | fault
    assert (audited_supremum(statement("sup", t * (1 - t), 0), fields, Landmarks()) is fields) is not bool(fault)


def test_every_public_call_is_audited(monkeypatch):
    fields = {"value": R(1, 2), "attained": True, "at": R(1, 2), "enclosure": Enclosure()}
    monkeypatch.setattr(prover, "call", lambda function, *args, timeout: function(*args))
    monkeypatch.setattr(prover, "verdict_with_zeros", lambda *_: Verdict("proved"))
    monkeypatch.setattr(prover, "supremum_with_zeros", lambda *_: fields)
    for result in (verify_bound(t, 0, t, UNIT), verify_limit(t, 0, t, UNIT), supremum(t, t, UNIT)):
        assert not result
        assert "as written disagrees" in result.reason


@pytest.mark.parametrize(
    ("f", "end", "limit"),
    [
        ((1 - t) ** (p**2), 1, 0),
        (t / (t + sp.exp(300)), sp.oo, 1),
        (sp.log(sp.log(t + 3)) / 10**30, sp.oo, sp.oo),
        (sp.exp(-((sp.log(t) - 500) ** 2)), sp.oo, 0),
    ],
)
def test_a_limit_that_is_reached_late_stands(f, end, limit):
    assert stands(statement("limit", f, limit, sp.Interval.open(0, end), POSITIVE), Verdict("proved"))


NODES = sorted({*reading._REWRITTEN, *reading._KEPT} - {(reading.JacobiQuotient, 3)}, key=str)
ARGUMENTS = dict.fromkeys(("gamma", "loggamma", "factorial", "beta", "besselj", "NormalBessel"), (R(2, 3), R(5, 2)))
ARGUMENTS |= dict.fromkeys(("polygamma", "LogGamma"), (R(0), R(1), R(3)))


@pytest.mark.parametrize(("kind", "count"), NODES)
def test_the_gate_and_the_audit_give_each_function_its_true_value(kind, count):
    m, compared = arithmetic(256), 0
    for x in ARGUMENTS.get(kind.__name__, (R(-7, 3), R(-1, 4), R(2, 3), R(5, 2))):
        node = kind(t) if count == 1 else kind(t, p, evaluate=False)
        point = {t: x, p: R(3, 2)}
        place = Place(m, {symbol.name: Fraction(v.p, v.q) for symbol, v in point.items()})
        truth = node.subs(point).doit().evalf(60)
        if not truth.is_real:
            continue
        compared += 1
        lo, hi = m.ends(place(node))
        with mpmath.workdps(70):
            assert max(abs(mpmath.mpf(end) - mpmath.mpf(truth)) for end in (lo, hi)) < 1e-55
        assert abs(reading.read(node, point).replace(reading.Provided, lambda e, *_: e).evalf(60) - truth) < 1e-55
    assert compared


@pytest.mark.parametrize(
    "f", [1 / t, sp.log(t), sp.cot(t), sp.csch(t), sp.Mod(1, t), sp.atanh(t + 1), sp.log(2, t + 1)]
)
def test_the_audit_finds_no_value_at_a_pole(f):
    with pytest.raises(NoValue):
        Place(arithmetic(64), {"t": Fraction(0)})(f)

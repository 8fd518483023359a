"""Made-up functions and near misses, judged by Arb's ball arithmetic, which shares no code with the prover."""

import heapq
import itertools
import random

import flint
import pytest
import sympy as sp
from flint import arb

from spectral_ip.symbolic import supremum, verify_bound, verify_limit, verify_supremum

t, lam = sp.symbols("t lam")
R = sp.Rational


def ball(number):
    return arb(flint.fmpq(int(number.p), int(number.q)))


def jet(e, x):
    """Balls round the value and the slope of e, for t in the ball x."""
    if e == t:
        return x, arb(1)
    if e.is_Rational:
        return ball(e), arb(0)
    if e is sp.E:
        return arb(1).exp(), arb(0)
    (u, du), *rest = (jet(arg, x) for arg in e.args)
    if e.is_Add or e.is_Mul:
        for v, dv in rest:
            u, du = (u + v, du + dv) if e.is_Add else (u * v, du * v + u * dv)
        return u, du
    if e.is_Pow and e.exp.is_Integer:
        u, du = (u, du) if e.exp > 0 else (1 / u, -du / u / u)
        lower = arb(1)
        for _ in range(abs(e.exp) - 1):
            lower *= u
        return lower * u, abs(int(e.exp)) * lower * du
    if e.is_Pow:
        n = rest[0][0]
        return u**n, n * u ** (n - 1) * du
    if isinstance(e, sp.Abs):
        return abs(u), du if u > 0 else -du if u < 0 else du.union(-du)
    if isinstance(e, sp.Min):
        v, dv = rest[0]
        return u.min(v), du if u < v else dv if v < u else du.union(dv)
    value, slope = {
        sp.exp: lambda: (u.exp(), u.exp()),
        sp.log: lambda: (u.log(), 1 / u),
        sp.sin: lambda: (u.sin(), u.cos()),
        sp.atan: lambda: (u.atan(), 1 / (1 + u * u)),
    }[e.func]()
    return value, slope * du


def oracle(f, a, b):
    """Rational bounds, 1e-24 apart, on the maximum over [a, b]."""
    saved, flint.ctx.prec = flint.ctx.prec, 200
    floor = max(jet(f, ball(end))[0].lower() for end in (a, b))
    heap, order = [], itertools.count()
    pending = [(ball(a), ball(b))]
    while True:
        for lo, hi in pending:
            x, centre = lo.union(hi), (lo + hi) / 2
            value, (whole, slope) = jet(f, centre)[0], jet(f, x)
            floor = max(floor, value.lower())
            tops = [top.upper() for top in (whole, value + slope * (x - centre)) if top.is_finite()]
            heapq.heappush(heap, (-min(tops, default=arb(10**300)), next(order), lo, hi))
        top, _, lo, hi = heapq.heappop(heap)
        if -top - floor < 1e-24:
            ends = [R(int(m)) * R(2) ** int(n) for m, n in (floor.man_exp(), (-top).man_exp())]
            flint.ctx.prec = saved
            return ends
        pending = [(lo, (lo + hi) / 2), ((lo + hi) / 2, hi)]


def made_up(rng, sizes):
    """A continuous function on [1/4, 4], from the parts that regularization theory uses."""

    def number():
        return R(rng.randint(1, 9), rng.choice([1, 2, 3, 4, 7]))

    parts = [
        lambda: t ** rng.choice([1, 2, R(1, 2), R(1, 3), R(3, 2), -1]),
        lambda: (t + number()) ** rng.choice([-1, -2, R(1, 2), -R(1, 2)]),
        lambda: 1 / ((t - number()) ** 2 + number()),
        lambda: (1 - t / 5) ** rng.choice([2, 5, R(1, 2)]),
        lambda: t - number(),
        lambda: sp.exp(-number() * t),
        lambda: 1 - sp.exp(-number() * t),
        lambda: sp.log(1 + number() * t),
        lambda: sp.log(t),
        lambda: sp.Abs(t - number()),
        lambda: sp.Min(t, number()) - t / 3,
        lambda: rng.choice([sp.sin, sp.atan])(number() * t),
        lambda: 1 / (1 + 10 ** rng.choice([4, 12]) * (t - number()) ** 2),
    ]
    terms = [sp.Mul(*(rng.choice(parts)() for _ in range(rng.choice(n)))) for n in sizes]
    return terms[0] + rng.choice([-1, 1]) * number() * terms[1]


def check(seed, timeout=10):
    """Assert that nothing said about one function is wrong; return the verdicts."""
    rng = random.Random(seed)
    # Each of these maps (0, ∞) onto (0, 1), which keeps the supremum and brings in a parameter, tails and 0/0.
    x = t / lam
    onto = rng.choice([None, None, None, x / (1 + x), sp.exp(-x), 1 / sp.sqrt(1 + x), sp.log(1 + x) / x])
    f, a, b = made_up(rng, ([2, 3], [0, 1, 1, 2]) if onto is None else ([1, 2], [0, 0, 1])), R(1, 4), R(4)
    lo, hi = oracle(f, a, b)
    domain = sp.Interval(a, b) if onto is None else sp.Interval.open(0, sp.oo)
    f = f if onto is None else f.xreplace({t: a + (b - a) * onto})

    found = supremum(f, t, domain, timeout=2)
    assert "failed" not in (found.reason or "")
    assert found.enclosure.lower <= hi
    assert found.enclosure.upper >= lo
    miss = R(1, 10 ** rng.choice([2, 9, 14, 20]))
    claims = [(verify_bound, hi + miss, "refuted"), (verify_bound, lo - miss, "proved")]
    claims.append((verify_supremum, rng.choice([hi + miss, lo - miss]), "proved"))
    if found:
        claims.append((verify_supremum, found.value, "refuted"))
    verdicts = []
    for verify, claimed, wrong in claims:
        result = verify(f, claimed, t, domain, timeout=timeout)
        assert result.verdict != wrong, result.explain()
        if result.verdict == "refuted" and claimed < lo:
            witness = result.witness
            assert domain.contains(witness.point)
            assert f.evalf(50, subs={**witness.parameters, t: witness.point}) > claimed
        verdicts.append(result.verdict)
    return verdicts


def test_no_verdict_on_a_made_up_function_is_wrong():
    verdicts = [verdict for seed in range(1, 8) for verdict in check(seed)]
    assert verdicts.count("undecided") <= len(verdicts) / 5


@pytest.mark.parametrize("seed", range(10))
def test_a_limit_agrees_with_a_value_very_near_the_end(seed):
    rng = random.Random(seed)
    small = [sp.log(1 + 1 / t), sp.exp(1 / t) - 1, sp.sqrt(t**2 + 2) - t, sp.atan(1 / t), 1 / (t + 3)]
    small += [(1 + 3 / t) ** R(1, 3) - 1, 1 - sp.exp(-1 / t), sp.log(t + 2) - sp.log(t + 1), 1 / sp.sqrt(t**2 + t)]
    a, b, c, d = rng.sample(small, 4)
    f = rng.choice(
        [(a - b) * t**2, (a - b) / (c - d), (1 + a) ** (1 / b), (a / b - 1) / c, (a - b) * t / sp.log(1 + c)]
    )
    saved, flint.ctx.prec = flint.ctx.prec, 3000
    near = R(jet(f, arb(10) ** 60)[0].mid().str(50, radius=False))
    flint.ctx.prec = saved
    witness = verify_limit(f, sp.pi, t, sp.Interval(10, sp.oo)).witness
    if witness.value.is_infinite:
        assert near * sp.sign(witness.value) > 1e50
    else:
        assert abs(witness.value - near).evalf(60) < 1e-40


@pytest.mark.parametrize("seed", range(6))
def test_a_formula_by_cases_is_right_at_each_parameter(seed):
    rng = random.Random(seed)
    c = R(rng.randint(1, 9), 3)
    f = rng.choice([t, sp.sqrt(t), sp.Abs(t - c), t**2 - c * t, c - t]) * rng.choice(
        [1 / (t + lam), 1 / (t**2 + lam), sp.exp(-t / lam), lam - t, t**lam, sp.Min(t, lam) + t]
    )
    found = supremum(f, t, sp.Interval(R(1, 4), 4))
    assert found, found.reason
    for value in (R(1, 16), R(1, 4), c, R(1), R(4), R(16), R(rng.randint(1, 99), 13)):
        lo, hi = oracle(f.subs(lam, value), R(1, 4), R(4))
        assert lo - R(1, 10**30) <= found.value.subs(lam, value).evalf(45) <= hi + R(1, 10**30)

"""Generated inequalities that need a reduction, a comparison or an envelope, and their judgement by python-flint.

Most are classical lemmas that are then spoilt or slackened: by a factor, by a wider range of a parameter, or by
exchanging the sides. The others are products of waves and special functions against a plain bound.
"""

import itertools
import math
import random
from contextlib import suppress
from dataclasses import dataclass

import sympy as sp
from flint import arb, fmpq

from spectral_ip import symbolic

from .balls import NoValue, Unsure, order, precisely, value
from .generated import inside, interval

# The function, its bound, the domain of t, and the ranges of p to draw from. N is drawn from 1, 2 and 3.
LEMMAS = {
    "sums": [
        ("Sum(1/(1 + t*j**(N + 1)), (j, 1, oo))", "pi/((N + 1)*sin(pi/(N + 1)))*t**(-1/(N + 1))", "(0, oo)", []),
        ("Sum(1/(1 + t*j**p), (j, 1, oo))", "p/(p - 1)*t**(-1/p)", "(0, oo)", ["[2, 4]", "(1, oo)"]),
        ("Sum(1/(1 + t*exp(N*j)), (j, 1, oo))", "log(1 + 1/t)/N", "(0, oo)", []),
        ("Sum(exp(-t*j**N), (j, 1, oo))", "gamma(1 + 1/N)*t**(-1/N)", "(0, oo)", []),
        ("Sum(t*j**2/(1 + t*j**2)**2, (j, N - 1, oo))", "pi/(4*sqrt(t)) + 1/4", "(0, oo)", []),
        ("Sum(1/(j + t)**N, (j, 1, k))", "log(1 + k/t)", "(0, oo)", []),
        ("sqrt(t)*Sum((1 - t)**j, (j, 0, k - 1))", "sqrt(k)", "[0, 1]", []),
        ("Sum(log(j + t), (j, 1, k))", "(k + t + 1)*log(k + t + 1) - (t + 1)*log(t + 1) - k", "(0, oo)", []),
        ("Sum(j**-t, (j, N, oo))", "N**-t + N**(1 - t)/(t - 1)", "(1, oo)", []),
    ],
    "integrals": [
        ("Integral(1/(1 + t*j**2)**N, (j, 0, oo))", "pi/(2*sqrt(t))", "(0, oo)", []),
        ("Integral(exp(-j**(N + 1)), (j, t, oo))", "exp(-t**(N + 1))/((N + 1)*t**N)", "(0, oo)", []),
        ("Integral(exp(-j)/(j + t)**N, (j, 0, oo))", "t**-N", "(0, oo)", []),
        ("Integral(j**p*t/(j + t), (j, 0, 1))", "t/p", "(0, oo)", ["(0, oo)", "[1, 2]"]),
    ],
    "moving maximisers": [
        ("(1 - (1 + t)**-p)/sqrt(t)", "sqrt(p)", "(0, oo)", ["(0, oo)", "[1, oo)"]),
        ("(1 - (1 - t)**p)/t**(1/(N + 1))", "p**(1/(N + 1))", "(0, 1]", ["[1, oo)", "[1/2, oo)"]),
        ("exp(-p*t) - (1 - t)**p", "1/(E*p)", "[0, 1]", ["[1, oo)", "[1/2, 2]"]),
        ("(p/(t + p))**N*log(1 + t)", "log(1 + p)", "[0, oo)", ["(0, oo)", "(0, 1]"]),
        ("p/(t + p)/(-log(t))**(N/2)", "(-log(p))**(-N/2)", "(0, exp(-1)]", ["(0, exp(-1)]", "(0, 1/2]"]),
        ("(1 + t)**p", "1 + t**p", "[0, oo)", ["(0, 1]", "(0, 11/10]"]),
        ("t*N", "t**(1 + p)/(1 + p) + p*N**(1 + 1/p)/(1 + p)", "[0, oo)", ["(0, oo)"]),
    ],
    "waves": [
        ("Abs(sin(p*t))", "p*sin(t)", "[0, pi/2]", ["[1, oo)", "[9/10, 2]"]),
        ("exp(-p*t)*(cos(N*t) + p/N*sin(N*t))", "1", "[0, oo)", ["(0, oo)"]),
        ("-exp(-p*t)*(cos(t) + p*sin(t))", "exp(-p*pi)", "[0, oo)", ["(0, oo)"]),
        ("p*sin(t) + N*cos(t)", "sqrt(p**2 + N**2)", "[0, oo)", ["(0, oo)"]),
        ("Abs(sin(t))/t**p", "1", "(0, oo)", ["(0, 1]", "(0, 11/10]"]),
        ("(1 - cos(p*t))/t**2", "p**2/2", "(0, oo)", ["(0, oo)"]),
    ],
    "special functions": [
        ("gamma(N + 1)*(2/t)**N*Abs(besselj(N, t))", "1", "(0, oo)", []),
        ("sqrt(t)*Abs(besselj(N - 1, t))", "8251/10000", "(0, oo)", []),
        ("besselj(N - 1, t)**2 + besselj(N, t)**2", "1/N**2", "[0, oo)", []),
        ("gamma(t + p)/gamma(t)", "t**p", "(0, oo)", ["(0, 1)", "(0, 11/10]"]),
        ("gamma(t + 1)/gamma(t + 1/2)", "sqrt(t + 1/(N + 1))", "(0, oo)", []),
        ("gamma(t + 1)", "sqrt(2*pi*t)*(t/E)**t*exp(1/((10 + N)*t))", "(0, oo)", []),
        ("exp(t**2)*erfc(t)", "1/(1 + N*t/sqrt(pi))", "[0, oo)", []),
        ("LambertW(t)", "log(1 + t/N)", "[0, oo)", []),
    ],
}
PARTS = [
    *("sin(p*t)", "cos(p*t)", "sin(t)/t", "besselj(0, p*t)", "besselj(1, t)", "erf(p*t)", "erfc(t)", "exp(-p*t)"),
    *("p/(t + p)", "(1 + t)**-p", "atan(p*t)", "1/gamma(t + 1)", "sin(t)**2", "(cos(t) + p*sin(t))", "t**p/(1 + t)"),
    *("LambertW(t)/t", "Abs(cos(t))", "(1 - exp(-t))**p", "(2 + sin(p*t))**-1", "log(1 + p*t)/t"),
]
PLAIN = ["1", "1", "2", "1/2", "p", "1 + p", "p*t", "1 + t", "1/t", "Min(1, p*t)"]
FACTORS = ["1", "1", "1", "1001/1000", "2", "999/1000", "9/10"]
t, p, j = sp.Symbol("t", real=True), sp.Symbol("p", positive=True), sp.Symbol("j", positive=True)
k = sp.Symbol("k", positive=True, integer=True)


def ladder(span, step):
    """Numbers of an interval: its closed ends, and distances from them that fall by a factor of 2^step."""
    lo, hi = (value(end, {}) for end in (span.start, span.end))
    distances = [fmpq(*(2.0 ** (n * step)).as_integer_ratio()) for n in range(-int(20 / step), int(20 / step) + 1)]
    inner = [lo + d if isinstance(hi, float) else (lo + hi * d) / (1 + d) for d in distances]
    return [lo] * (not span.left_open) + inner + [hi] * (not span.right_open)


@dataclass
class Lemma:
    family: str
    f: sp.Expr
    bound: sp.Expr
    domain: sp.Interval
    where: dict

    def ask(self, timeout):
        return symbolic.verify_bound(self.f, self.bound, t, self.domain, where=self.where, timeout=timeout)

    def sides(self, at, x):
        return value(self.f, at | {t: x}), value(self.bound, at | {t: x})

    def excess(self, at, x):
        """A number that is positive only where the inequality certainly fails, and −∞ if that is not known."""
        with suppress(NoValue, Unsure):
            f, bound = self.sides(at, x)
            if side := order(f, bound):
                size = 1 if bound == 0 else abs(f) + abs(bound)
                return side * max(abs(float(arb(f - bound) / size)), 1e-300)
        return -math.inf

    def highest(self, at, is_dear):
        """The largest excess on a grid, and on ever finer grids round each of its best few peaks."""
        points = ladder(self.domain, 5 if is_dear else 0.5)
        heights = [self.excess(at, x) for x in points]
        peaks = [n for n in range(1, len(points) - 1) if heights[n - 1] < heights[n] >= heights[n + 1]]
        for n in () if is_dear else sorted(peaks, key=heights.__getitem__)[-3:]:
            lo, hi = points[n - 1], points[n + 1]
            for _ in range(5):
                finer = [lo + (hi - lo) * fmpq(i, 6) for i in range(7)]
                height, best = max((self.excess(at, finer[i]), i) for i in range(1, 6))
                lo, hi = finer[best - 1], finer[best + 1]
                heights.append(height)
        return max(heights)

    def judged(self, result):
        """One of "right", "wrong", "undecided" and, where the balls cannot tell, "unjudged"."""
        if result.witness:
            at, x = {q: value(v, {}) for q, v in result.witness.parameters.items()}, value(result.witness.point, {})
            try:
                admitted = all(inside(at[q], span, {}) for q, span in self.where.items()) and inside(x, self.domain, {})
                return "right" if admitted and order(*self.sides(at, x)) > 0 else "wrong"
            except (NoValue, Unsure):
                return "unjudged"
        if not result:
            return "undecided"
        is_dear = self.family in ("sums", "integrals")
        axes = [
            map(fmpq, (1, 2, 40)) if q == k else ladder(span, 20 if is_dear else 5) for q, span in self.where.items()
        ]
        top = max(self.highest(dict(zip(self.where, row, strict=True)), is_dear) for row in itertools.product(*axes))
        return "wrong" if top > 0 else "right" if top > -math.inf else "unjudged"


def lemma(seed):
    rng = random.Random(seed)
    family = [*LEMMAS, "products"][seed % (len(LEMMAS) + 1)]
    if family == "products":
        f, bound = "*".join(rng.sample(PARTS, 2)), rng.choice(PLAIN)
        domain, ranges = rng.choice(["(0, oo)", "(0, 1]", "[2, oo)"]), ["(0, oo)", "(0, 1]", "[1, 2]"]
    else:
        f, bound, domain, ranges = rng.choice(LEMMAS[family])
    names = {"t": t, "p": p, "j": j, "k": k, "N": sp.Integer(rng.randint(1, 3))}
    f, bound = (sp.sympify(text, names, rational=True) for text in (f, f"{rng.choice(FACTORS)}*({bound})"))
    f, bound = rng.choice([(f, bound)] * 4 + [(f - bound, sp.S.Zero), (f / bound, sp.S.One), (bound / 2 - 1, f)])
    present = sp.Tuple(f, bound).free_symbols
    where = {q: interval(rng.choice(ranges) if q == p else "[1, oo)") for q in (p, k) if q in present}
    return Lemma(family, f, bound, interval(domain), where)


def check(seed, timeout):
    """Return a generated lemma, the prover's result and the judgement of it."""
    drawn = lemma(seed)
    result = drawn.ask(timeout)
    with precisely(400):
        return drawn, result, drawn.judged(result)

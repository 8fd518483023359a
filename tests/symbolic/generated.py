"""Generated claims with parameters, and their judgement by python-flint.

Most functions are A·shape(t) + B. The shape's extremes are known, so at any values of the parameters the truth follows
from A and B alone. Those are built from kinks, poles and near cancellations. The other functions mix the variable with
the parameters freely, and are judged point by point.
"""

import itertools
import random
from contextlib import suppress
from dataclasses import dataclass

import sympy as sp
from flint import fmpq

from spectral_ip import symbolic

from .balls import BITS, NoValue, Unsure, order, precisely, sign, value

# The function of u, its domain, its infimum and supremum with whether each is attained, and its limit on the right.
SHAPES = [
    ("u", "[0, 1]", "0", True, "1", True, "1"),
    ("u/(1 + u)", "[0, oo)", "0", True, "1", False, "1"),
    ("u/(1 + u**2)", "(0, oo)", "0", False, "1/2", True, "0"),
    ("u*exp(-u)", "[0, oo)", "0", True, "exp(-1)", True, "0"),
    ("(1 - exp(-u))/u", "[0, oo)", "0", False, "1", False, "0"),
    ("log(1 + u)", "[0, oo)", "0", True, "oo", False, "oo"),
    ("1/u", "[0, 2]", "1/2", True, "oo", False, "1/2"),
    ("Abs(u - 1) - 1/2", "[0, 3)", "-1/2", True, "3/2", False, "3/2"),
    ("Min(u, 1 - u)", "[0, 1]", "0", True, "1/2", True, "0"),
    ("u - floor(u)", "[0, 2]", "0", True, "1", False, "1"),
    ("Piecewise((u, u < 1), (-1, True))", "[0, 2]", "-1", True, "1", False, "-1"),
    ("log(u, 2)", "[1, 8]", "0", True, "3", True, "3"),
    ("log(8, u)", "[2, 8)", "1", False, "3", True, "1"),
    ("1/cot(u)", "[0, 1]", "0", False, "tan(1)", True, "tan(1)"),
    ("1/csch(u)", "[0, 1]", "0", False, "sinh(1)", True, "sinh(1)"),
    ("tan(u)*cos(u)", "[0, 2]", "0", True, "1", False, "sin(2)"),
    ("1/(1 + 1/u)", "[0, 1]", "0", False, "1/2", True, "1/2"),
    ("u*(1 - u)/u", "[0, 1]", "0", True, "1", False, "0"),
    ("(u**2 - 1)/(u - 1)", "[0, 1]", "1", True, "2", False, "2"),
    ("exp(log(u))", "[0, 1]", "0", False, "1", True, "1"),
    ("u + 1/(u - 1) - 1/(u - 1)", "[0, 1]", "0", True, "1", False, "1"),
    ("sign(u**2/u) + u", "[0, 1]", "1", False, "2", True, "2"),
    ("0*log(u) - u**2", "[0, 2]", "-4", True, "0", False, "-4"),
]
REAL_RANGES = [
    *("(0, oo)", "[0, 1]", "(0, 1]", "[1, 2]", "[1/2, 3)", "[0, oo)", "[1e-10, 1]", "[10**-30, 10**-20]"),
    *("(0, 10**-12]", "[0, 10**-16]", "[10**12, oo)", "[1, 10**25]", "[10**15, 10**16]", "[1, 1 + 10**-20]"),
]
INTEGER_RANGES = ["(0, oo)", "[1, 3]", "[50, 51]", "[0, 2]", "(1, 4)", "[3/2, 7/2]", "[60, oo)", "[20, 120]"]
# Each is x + O(x²), or x²/2 + O(x⁴).
NEAR = ["log(1 + x)", "exp(x) - 1", "2*sqrt(1 + x) - 2", "atan(x)", "x/(1 + x)", "1 - exp(-x)", "tanh(x)", "asinh(x)"]
NEAR += ["log(1 + x, 2)*log(2)", "x", "log(1 + x)", "cosh(x) - 1", "log(1 + x + x**2)"]
KINKS = [
    *("Abs(a - b)", "Min(a, b)", "Max(a, b)", "Piecewise((a, a < b), (-b, True))", "sign(a - b)", "a - b"),
    *("Heaviside(a - b)", "sqrt((a - b)**2)", "Max(a - b, 0)", "Piecewise((1, a >= b), (2, True))", "Min(1, a/b)"),
]
POLES = [
    *("sign(1/(1 + 1/d))", "1 - Abs(sign(d**2/d))", "1/(1/d)", "d/d", "1/d**2", "exp(-1/d**2)", "atan(1/d)", "d**0"),
    *("Piecewise((2, Eq(d, 0)), (1, True))", "Piecewise((1, 1/d > 0), (-1, True))", "Heaviside(d, 3)", "1/coth(d)"),
]
PLAIN = ["log(8, 2)", "log(1/9, 3)", "q", "-q", "1 - q", "log(1 + q, 10)", "2**(1 + 1)/q", "sqrt(4)*q", "Mod(7, 2 + 2)"]
PARTS = [
    *("t", "q*t", "t**q", "1/(t + q)", "exp(-q*t)", "Abs(t - q)", "Min(t, q)", "log(1 + q*t)", "sign(t - q)", "1/t"),
    *("sqrt(t + q)", "(t - q)/(t - q)", "Heaviside(q - t)", "log(t + 1, 2)", "1/(1/t + 1/q)", "sign(t)", "t - q"),
    *("Piecewise((t, t <= q), (0, True))", "Max(log(1 + q), t*q)", "1/(t - q)**2", "q", "ceiling(t)"),
]


def parsed(template, symbols, evaluate=True, **parts):
    """A template with its one-letter names replaced by text."""
    words = ("".join(group) for _, group in itertools.groupby(template, str.isalpha))
    text = "".join(f"({parts[word]})" if word in parts else word for word in words)
    return text if symbols is None else sp.parse_expr(text, symbols, evaluate=evaluate)


def interval(text, scale=1):
    lo, hi = sp.sympify(text[1:-1])
    return sp.Interval(lo * scale, hi * scale, text[0] == "(", text[-1] == ")")


def inside(x, span, at):
    left, right = order(x, value(span.start, at)), order(value(span.end, at), x)
    return left >= bool(span.left_open) and right >= bool(span.right_open)


def spread(span, at, *others):
    """Numbers of an interval: its ends, next to them, and across the orders of magnitude between."""
    lo, hi = (value(end, at) for end in (span.start, span.end))
    far = lo + fmpq(10) ** 40 if isinstance(hi, float) else hi
    shares = [fmpq(1, 10**n) for n in (45, 40, 39, 30, 20, 12, 6, 2)] + [fmpq(n, 7) for n in range(8)]
    found = [lo + share * (far - lo) for share in shares] + [far - share * (far - lo) for share in shares[::3]]
    return [x for x in [*found, *others, *(fmpq(n, 2) for n in range(9))] if inside(x, span, at)]


@dataclass
class Case:
    """A claim. `known` is A, B and the shape's row, where the function has that form."""

    kind: str
    f: sp.Expr
    claimed: sp.Expr
    t: sp.Symbol
    domain: sp.Interval
    where: dict
    known: tuple | None

    def ask(self, timeout):
        options = {"where": self.where, "timeout": timeout}
        if self.kind == "supremum":
            return symbolic.supremum(self.f, self.t, self.domain, **options)
        if self.kind in ("sup", "max"):
            options["attained"] = self.kind == "max"
        verify = getattr(symbolic, f"verify_{'supremum' if 'attained' in options else self.kind}")
        return verify(self.f, self.claimed, self.t, self.domain, **options)

    def admits(self, p, x):
        whole = not p.is_integer or (isinstance(x, fmpq) and x.q == 1 and not (p.is_even and x.p % 2))
        return whole and inside(x, self.where[p], {}) and not (p.is_positive and x == 0)

    def parameters(self):
        axes = []
        for p, span in self.where.items():
            found = spread(span, {})
            if p.is_integer:
                found = [fmpq(x.floor()) + n for x in found for n in (0, 1, 2) if x < 200]
            axes.append([x for x in dict.fromkeys(found) if self.admits(p, x)])
        return (dict(zip(self.where, values, strict=True)) for values in itertools.product(*axes))

    def truth(self, at):
        """The supremum, whether it is attained, and the limit."""
        a, b, (*_, low, low_attained, high, high_attained, last) = self.known
        a, b = value(a, at), value(b, at)
        if not sign(a):
            if not a == 0:
                raise Unsure
            return b, True, b
        top, attained = (high, high_attained) if a > 0 else (low, low_attained)
        top, last = (value(sp.sympify(text), {}) for text in (top, last))
        top, last = (x * sign(a) if isinstance(x, float) else a * x + b for x in (top, last))
        return top, attained, last

    def fails_at(self, at, x):
        at = at | {self.t: x}
        found = order(value(self.f, at), value(self.claimed, at))
        return found != 0 if self.kind == "identity" else found > 0

    def holds(self, at):
        """Whether the claim is true at these parameters; without `known`, as far as sample points show."""
        if self.known is None:
            for x in spread(self.domain, at, *at.values()):
                with suppress(NoValue, Unsure):
                    if self.fails_at(at, x):
                        return False
            return True
        top, attained, last = self.truth(at)
        found = order(last if self.kind == "limit" else top, value(self.claimed, at))
        return found <= 0 if self.kind == "bound" else found == 0 and (attained or self.kind != "max")

    def is_found(self, result, at):
        top, attained, _ = self.truth(at)
        said = result.attained if isinstance(result.attained, bool | None) else value(result.attained, at)
        return order(value(result.value, at), top) == 0 and said in (None, attained)

    def is_witness(self, witness):
        at = {p: value(x, {}) for p, x in witness.parameters.items()}
        if at.keys() != self.where.keys() or not all(self.admits(p, x) for p, x in at.items()):
            return False
        if self.kind not in ("bound", "identity"):
            return not self.holds(at)
        x = value(witness.point, {})
        # A point may be nearer to an end or a pole than the balls resolve, and then the known supremum decides.
        if self.known and witness.point.has(sp.exp):
            return not self.holds(at)
        return inside(x, self.domain, at) and self.fails_at(at, x)

    def judged(self, result):
        """One of "right", "wrong", "undecided" and, where the balls cannot tell, "unjudged"."""
        if witness := getattr(result, "witness", None):
            try:
                if self.is_witness(witness):
                    return "right"
                # A gap such as 2^(−10¹⁸) is lost when the balls add it to 1.
                powers = sp.Tuple(witness.value, witness.claimed).atoms(sp.exp, sp.Pow)
                return "unjudged" if any(abs(value(e, {})) * 2 ** (BITS // 2) < 1 for e in powers) else "wrong"
            except (NoValue, Unsure) as error:
                return "wrong" if isinstance(error, NoValue) else "unjudged"
        if not result:
            return "undecided"
        checks = []
        for at in self.parameters():
            with suppress(NoValue, Unsure):
                checks.append(self.is_found(result, at) if self.kind == "supremum" else self.holds(at))
        return "unjudged" if not checks else "right" if all(checks) else "wrong"


def coefficient(rng, name, span, integer):
    """Text for a function of one parameter, and for others that it may be mistaken for."""
    end = sp.nsimplify(rng.choice([span.start, span.start, span.end if span.end.is_finite else 1, 1]), rational=True)
    kind = rng.random()
    if kind < 0.55:
        small = [f"2**-{name}", f"2**-{name}", f"1/10**{name}", f"1/{name}"] if integer else [name, f"1/{name}"]
        x = rng.choice(small) if integer else small[bool(span.start >= 1 and span.end > 3)]
        a, b = parsed(rng.choice(NEAR), None, x=x), f"{rng.choice(['1/2', '1/2', '1', '1', '2', '999/1000'])}*({x})"
        return parsed(rng.choice(KINKS), None, a=a, b=b), [a, b, f"{a} - {b}", f"{b} - ({a})", "0", "1"]
    if kind < 0.85:
        return parsed(rng.choice(POLES), None, d=f"{name} - {end}" if end else name), ["0", "1", "-1", name]
    return f"{name}*({parsed(rng.choice(PLAIN), None, q=name)})", [f"3*{name}", f"5*{name}/2", f"{name}*log(8)"]


def attempt(rng):
    integer, evaluate = rng.random() < 0.35, rng.random() < 0.5
    declared = [{"positive": True}, {"nonnegative": True}, {"positive": True, "even": True}]
    facts = {"integer": True} | rng.choice(declared) if integer else rng.choice([{}, {"real": True}, declared[0]])
    t, p, lam = sp.Symbol("t", real=True), sp.Symbol("p", **facts), sp.Symbol("lam", positive=True)
    symbols, span = {"t": t, "p": p, "lam": lam}, interval(rng.choice(INTEGER_RANGES if integer else REAL_RANGES))
    miss = rng.choice(["0"] * 5 + [f"{side}10**-{n}" for side in "+-" for n in (3, 40)])
    if rng.random() < 0.1:
        miss = f"Piecewise(({rng.choice('+-')}1/7, Eq(p, {sp.nsimplify(span.start, rational=True)})), (0, True))"
    if rng.random() < 0.25:
        kind, domain, known = rng.choice(["bound", "identity"]), interval(rng.choice(["[0, 1]", "(0, 2]"])), None
        a, b, c = (parsed(part, None, q="p") for part in rng.sample(PARTS, 3))
        text = parsed(rng.choice(["a*b", "a + b", "a - b", "a*b + c"]), None, a=a, b=b, c=c)
        f = parsed(text, symbols, evaluate)
        others = [
            text,
            parsed(text, None, t=rng.choice("01p")),
            text.replace(f"({b})", rng.choice(["(0)", "(1)", "(t)"])),
        ]
        claimed = parsed(f"{rng.choice(others)} + {miss}", symbols, rng.random() < 0.5)
    else:
        kind, row = rng.choice(["bound", "bound", "sup", "max", "limit", "supremum"]), rng.choice(SHAPES)
        scale = rng.choice([1, 1, 1, lam])
        text, mistakes = coefficient(rng, "p", span, integer)
        side, offset = rng.choice(["", "", "-"]), rng.choice(["0", "0", "0", "p", "1"])
        a, b, domain = parsed(f"{side}({text})", symbols, evaluate), parsed(offset, symbols), interval(row[1], scale)
        shape = parsed(row[0], symbols, False, u=t / scale)
        f, known = sp.Add(sp.Mul(a, shape, evaluate=False), b, evaluate=False), (a, b, row)
        said = f"{side}({rng.choice([text, text, rng.choice(mistakes)])})"
        low, high = (row[6], row[6]) if kind == "limit" else (row[2], row[4])
        ends = [f"{'-' * (n == 0)}oo" if x == "oo" else f"a*({x}) + b" for n, x in enumerate((low, high))]
        forms = [f"Piecewise(({ends[1]}, a > 0), ({ends[0]}, a < 0), (b, True))", ends[not side]]
        claimed = parsed(rng.choice(forms), symbols, "oo" in ends or rng.random() < 0.7, a=said, b=f"{offset} + {miss}")
        claimed = sp.S.Zero if kind == "supremum" else claimed
    present = sp.Tuple(f, claimed, domain).free_symbols
    if p not in present or sp.Tuple(f, claimed).has(sp.nan, sp.zoo, sp.I, sp.AccumBounds, sp.atan2, sp.arg, sp.ITE):
        return None
    where = {p: span} | ({lam: interval(rng.choice(REAL_RANGES[6:8] + REAL_RANGES[:1]))} if lam in present else {})
    return Case(kind, f, claimed, t, domain, where, known)


def case(seed):
    rng = random.Random(seed)
    while True:
        # sympy itself refuses some of what is drawn, such as a comparison with 1/0.
        with suppress(TypeError, ValueError):
            if found := attempt(rng):
                return found


def check(seed, timeout):
    """Return a generated case, the prover's result and the judgement of it."""
    drawn = case(seed)
    result = drawn.ask(timeout)
    with precisely():
        return drawn, result, drawn.judged(result)

"""The steps of De Vito et al., *Learning from Examples as an Inverse Problem* (2005), each put to the prover.

Numbers in brackets are that paper's equations. The last entries are from Poggio's lecture *The Learning
Problem and Regularization* (MIT 9.520, 2011). A statement that fails as printed stands before its correction.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp

from ..prover import POSITIVE, verify_bound, verify_identity, verify_limit, verify_supremum
from ..results import Displayed, Verdict, Witness, escaped, tex

t, c = sp.symbols("t c", real=True)
lam, ell, eta, b, kappa, M, L, sigma, H, norm, R = sp.symbols("lam ell eta b kappa M L sigma H norm R", positive=True)
HALF_LINE, REALS = sp.Interval(0, sp.oo), sp.Interval(-sp.oo, sp.oo)
CONFIDENCE = {eta: sp.Interval.open(0, 1)}


@dataclass(frozen=True, repr=False)
class Entry:
    """One statement of the catalogue.

    Attributes
    ----------
    place
        The equation or theorem in the source.
    statement
        The statement in words.
    expected
        "proved", or "refuted" for a slip.
    result
        The prover's verdict, with its steps.
    """

    place: str
    statement: str
    expected: str
    result: Verdict

    @property
    def as_expected(self) -> bool:
        """Whether the prover's verdict is the expected one."""
        return self.result.verdict == self.expected

    def __repr__(self) -> str:
        warning = "" if self.as_expected else f"  <-- expected {self.expected}"
        return f"{self.result.verdict:9} {self.place:14} {self.statement}{warning}"


@dataclass(frozen=True, repr=False)
class Catalogue(Displayed):
    """The entries in the paper's order. It is true if every verdict is the expected one."""

    entries: tuple[Entry, ...]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __bool__(self) -> bool:
        return all(entry.as_expected for entry in self)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def formula(self) -> str:
        rows = (rf"\text{{{escaped(e.place)}}} & {e.result.claim_latex} & \text{{{e.result.verdict}}}" for e in self)
        return r"\begin{array}{lll}" + r" \\ ".join(rows) + r"\end{array}"

    def latex(self) -> str:
        """Every entry with its steps, to paste into a LaTeX document."""
        return "\n".join(f"\\paragraph{{{escaped(e.place)}}} {escaped(e.statement)}\n{e.result.latex()}" for e in self)


def _psi(x: sp.Expr) -> sp.Expr:
    return (x + sp.sqrt(x**2 + 4 * x)) / 2


def _resolvents(commuted: bool) -> Verdict:
    """(18), in the free algebra of the resolvents R = (T + λ)⁻¹ and Rx = (Tx + λ)⁻¹, which do not commute."""
    T, Tx, r, rx, g, gx = sp.symbols("T T_x R R_x g g_x", commutative=False)
    left = rx * gx - r * g
    right = (r * rx * (T - Tx) if commuted else r * (T - Tx) * rx) * gx + r * (gx - g)
    legend = "R and R_x are the inverses of T + lam and T_x + lam; g and g_x stand for A*g and A_x*y."
    found = Verdict("undecided", f"{left} = {right}", f"{tex(left)} = {tex(right)}", (legend,))
    if sp.expand((left - right).xreplace({T: r**-1 - lam, Tx: rx**-1 - lam})) == 0:
        step = "Put T = R**-1 - lam and T_x = R_x**-1 - lam, and expand with no factors exchanged: all terms cancel."
        return replace(found, verdict="proved", steps=(legend, step))
    values = {T: sp.diag(1, 0), Tx: sp.ones(2), g: sp.eye(2), gx: sp.eye(2)}
    values |= {r: (values[T] + sp.eye(2)).inv(), rx: (values[Tx] + sp.eye(2)).inv()}
    matrices = {symbol: sp.MatrixSymbol(symbol.name, 2, 2) for symbol in values}
    explicit = {matrices[symbol]: sp.ImmutableMatrix(value) for symbol, value in values.items()}
    sides = [side.xreplace(matrices).xreplace(explicit).doit() for side in (left, right)]
    if sides[0] == sides[1]:
        return replace(found, reason="the terms do not cancel, but the matrices tried agree")
    step = f"With lam = 1, T = diag(1, 0), T_x all ones and g = g_x = I, the sides are {sides[0]} and {sides[1]}."
    return replace(
        found,
        verdict="refuted",
        steps=(legend, step),
        witness=Witness(values | {lam: sp.S.One}, None, *sides),
    )


def _theorem_2() -> Iterator[Entry]:
    yield Entry("(18)", "the resolvent identity, for operators that do not commute", "proved", _resolvents(False))
    yield Entry("(18)", "the same with two factors exchanged", "refuted", _resolvents(True))
    f, peak, spectrum = t / (t**2 + lam), 1 / (2 * sp.sqrt(lam)), sp.Interval(0, norm)
    yield Entry(
        "(19), (20)",
        "as printed: sup t/(t^2 + lam) over [0, norm] equals 1/(2 sqrt(lam))",
        "refuted",
        verify_supremum(f, peak, t, spectrum),
    )
    # The inclusion for K = min(x, x') has singular values 2/π, 2/(3π), ..., with none between the first two.
    gapped = sp.Piecewise((0, (t > 2 / (3 * sp.pi)) & (t < 2 / sp.pi)), (f, True))
    tenth = {lam: sp.Rational(1, 10)}
    yield Entry(
        "(19), (20)",
        "equality for the kernel min(x, x') at lam = 0.1",
        "refuted",
        verify_supremum(gapped.subs(tenth), peak.subs(tenth), t, sp.Interval(0, 2 / sp.pi)),
    )
    yield Entry("(19), (20)", "corrected: it is at most 1/(2 sqrt(lam))", "proved", verify_bound(f, peak, t, spectrum))
    yield Entry(
        "(19), (20)",
        "the bound is attained over [0, oo)",
        "proved",
        verify_supremum(f, peak, t, HALF_LINE, attained=True),
    )
    residual = lam / (t**2 + lam)
    yield Entry("Proposition 4", "the residual is at most 1", "proved", verify_bound(residual, 1, t, HALF_LINE))
    yield Entry(
        "Proposition 4",
        "it vanishes at each sigma > 0 as lam = 1/ell does",
        "proved",
        verify_limit(residual.subs({t: sigma, lam: 1 / ell}), 0, ell, POSITIVE),
    )


def _concentration() -> Iterator[Entry]:
    psi = _psi(t)
    yield Entry(
        "Lemma 8",
        "psi is a right inverse of t^2/(1 + t)",
        "proved",
        verify_identity(psi**2 / (1 + psi), t, t, HALF_LINE),
    )
    yield Entry(
        "Lemma 8",
        "psi is a left inverse of t^2/(1 + t)",
        "proved",
        verify_identity(_psi(t**2 / (1 + t)), t, t, HALF_LINE),
    )
    remainder = sp.Abs(psi - sp.sqrt(t) - t / 2)
    yield Entry(
        "Lemma 8",
        "psi = sqrt(t) + t/2, to within t^(3/2)/8",
        "proved",
        verify_bound(remainder, t * sp.sqrt(t) / 8, t, HALF_LINE),
    )
    delta = sigma**2 / H * _psi(2 * H**2 / (ell * sigma**2) * sp.log(2 / eta))
    exponent = ell * delta**2 / (2 * (sigma**2 + delta * H))
    yield Entry(
        "(25)",
        "delta makes Yurinsky's tail bound equal to eta",
        "proved",
        verify_identity(exponent, sp.log(2 / eta), ell, POSITIVE, where=CONFIDENCE),
    )
    bounded = L / 2 * _psi(8 / ell * sp.log(2 / eta))
    yield Entry(
        "(25) to (26)",
        "H = 2L and sigma = L give (26)",
        "proved",
        verify_identity(delta.subs({H: 2 * L, sigma: L}), bounded, ell, POSITIVE, where=CONFIDENCE),
    )
    # For the Gaussian kernel the integrand K(x, x) of the trace is constant, whatever the measure.
    diagonal = sp.exp(-((t - c) ** 2) / sigma**2).subs(c, t)
    trace = sp.integrate(diagonal, (t, 0, 1))
    equal = verify_supremum(diagonal, trace, t, sp.Interval(0, 1))
    strict = Verdict(
        "undecided",
        f"{trace} < sup of {diagonal}",
        r"\operatorname{Tr} A^*A < \kappa^2",
        equal.steps,
        reason=equal.reason,
    )
    if equal:
        step = f"For the Gaussian kernel both the trace and kappa**2 are {trace}."
        strict = replace(
            strict,
            verdict="refuted",
            steps=(*equal.steps, step),
            witness=Witness({sigma: sp.S.One}, None, trace, trace),
        )
    yield Entry("Proposition 6", "as printed: Tr A*A < kappa^2", "refuted", strict)
    yield Entry("Proposition 6", "corrected to <=: the Gaussian kernel has Tr A*A = kappa^2", "proved", equal)


def _theorem_5() -> Iterator[Entry]:
    psi = _psi(8 / ell * sp.log(4 / eta))
    derived = (M * kappa / 2 * psi) / (2 * sp.sqrt(lam)) + M * (kappa**2 / 2 * psi) / (4 * lam)
    weight = M * kappa / (2 * sp.sqrt(lam)) + M * kappa**2 / (4 * lam)
    printed = weight * psi
    yield Entry(
        "(16)",
        "Theorems 2 and 3 imply its sample term",
        "proved",
        verify_bound(derived, printed, ell, POSITIVE, where=CONFIDENCE),
    )
    yield Entry(
        "(16)",
        "they give exactly that term",
        "refuted",
        verify_identity(derived, printed, ell, POSITIVE, where=CONFIDENCE),
    )
    yield Entry(
        "(16)",
        "corrected: they give half of it",
        "proved",
        verify_identity(derived, printed / 2, ell, POSITIVE, where=CONFIDENCE),
    )
    ratio = printed / (M * kappa**2 * sp.sqrt(sp.log(4 / eta) / (2 * lam**2 * ell)))
    yield Entry(
        "(16)",
        "its second line has the same leading term at a fixed lam",
        "refuted",
        verify_limit(ratio, 1, ell, POSITIVE, where=CONFIDENCE),
    )
    schedule = {lam: ell**-b}
    yield Entry(
        "(16)",
        "corrected: it has if lam = ell^-b tends to 0",
        "proved",
        verify_limit(ratio.subs(schedule), 1, ell, POSITIVE, where=CONFIDENCE),
    )
    for statement, span, expected in (
        ("0 < b < 1/2", sp.Interval.open(0, sp.S.Half), "proved"),
        ("0 < b <= 1/2", sp.Interval.Lopen(0, sp.S.Half), "refuted"),
    ):
        yield Entry(
            "Theorem 5",
            f"the sample term vanishes for lam = ell^-b, {statement}",
            expected,
            verify_limit(printed.subs(schedule), 0, ell, POSITIVE, where=CONFIDENCE | {b: span}),
        )
    yield Entry(
        "Theorem 5",
        "as printed, for any lam = O(ell^-b), such as ell^-4",
        "refuted",
        verify_limit(printed.subs(lam, ell**-4), 0, ell, POSITIVE, where=CONFIDENCE),
    )
    # In units with κ = 1, and with t = (8/ℓ)·log(4/η), the bound is a constant over λ√ℓ.
    unit = sp.Interval.Lopen(0, 1)
    yield Entry(
        "Theorem 5",
        "corrected: for small lam it is O(1/(lam sqrt(ell))), which must vanish",
        "proved",
        verify_bound(weight.subs(kappa, 1) * _psi(t), 3 * M * sp.sqrt(t) / (2 * lam), t, unit, where={lam: unit}),
    )


def _lecture() -> Iterator[Entry]:
    # One example with y = 1 and K = 1. The dual's optimum must equal the primal's, and Σyα = 0 forces α = 0.
    primal = sp.Max(0, 1 - c) / (2 * lam) + c**2 / 2
    yield Entry(
        "SVM dual",
        "as printed, with sum y*alpha = 0: one example has optimum 0",
        "refuted",
        verify_supremum(-primal, 0, c, REALS),
    )
    optimum = sp.Piecewise((sp.S.Half, lam <= sp.S.Half), (1 / (2 * lam) - 1 / (8 * lam**2), True))
    yield Entry(
        "SVM dual",
        "corrected: the optimum without that constraint, for C = 1/(2 n lam)",
        "proved",
        verify_supremum(t - t**2 / 2, optimum, t, sp.Interval(0, 1 / (2 * lam))),
    )
    yield Entry("SVM dual", "which is the primal's optimum", "proved", verify_supremum(-primal, -optimum, c, REALS))
    # ℓ examples, all with x = y = 1.
    tikhonov, posterior = (1 - c) ** 2 + lam * c**2, ell * (1 - c) ** 2 / 2 + b * c**2 / 2
    for statement, own, expected in (
        ("as printed: its lam is", lam, "refuted"),
        ("corrected: its lam is n times", ell * lam, "proved"),
    ):
        yield Entry(
            "MAP",
            f"{statement} Tikhonov's",
            expected,
            verify_identity(posterior.subs(b, own), ell / 2 * tikhonov, c, REALS),
        )
    inside = sp.Piecewise((t, t**2 <= R), (0, True))
    for statement, radius, expected in (
        ("as printed: |f|^2 <= R is a ball of radius R", R, "refuted"),
        ("corrected: its radius is sqrt(R)", sp.sqrt(R), "proved"),
    ):
        yield Entry("Ivanov", statement, expected, verify_supremum(inside, radius, t, HALF_LINE))


def catalogue() -> Catalogue:
    """Put the steps of a paper and a lecture to the prover, each slip beside its correction. It takes a few seconds.

    Returns
    -------
    Catalogue
        It prints as a table, and is true if every verdict is the expected one.

    References
    ----------
    De Vito, Rosasco, Caponnetto, De Giovannini and Odone, *Learning from Examples as an Inverse Problem* (2005).
    Poggio, *The Learning Problem and Regularization* (MIT 9.520, 2011).
    """
    return Catalogue((*_theorem_2(), *_concentration(), *_theorem_5(), *_lecture()))

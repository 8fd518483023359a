"""What the prover returns."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE

# pdfLaTeX cannot read Greek letters as they stand. sympy knows each by its name.
_GREEK = {c: unicodedata.name(c).split()[-1].lower() for c in "αβγδεζηθικλμνξπρστυφχψω"} | {
    c: unicodedata.name(c).split()[-1].title().replace("Lamda", "Lambda") for c in "ΓΔΘΛΞΠΣΦΨΩ"
}
_ESCAPES = {c: rf"\({sp.latex(sp.Symbol(name))}\)" for c, name in _GREEK.items()}
_ESCAPES |= {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def escaped(text: str) -> str:
    """Text that LaTeX prints as it stands."""
    return "".join(_ESCAPES.get(c, c) for c in text)


def _name_tex(name: str) -> str:
    plain = re.sub(r"^lam(?![A-Za-z])", "lambda", "".join(_GREEK.get(c, c) for c in name))
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?", plain):
        return str(sp.latex(sp.Symbol(plain)))
    return rf"\text{{{escaped(name)}}}"


def _symbol_names(e: sp.Basic) -> dict[sp.Symbol, str]:
    """The LaTeX of each symbol. `lam` is λ, and a name is never read as a command."""
    return {s: _name_tex(s.name) for s in e.atoms(sp.Symbol)}


class _Typesetter(LatexPrinter):  # type: ignore[misc]
    """Writes a constant that holds a root as its digits. The step that finds the root gives its equation."""

    def __init__(self, whole: sp.Basic, names: dict[sp.Symbol, str]) -> None:
        super().__init__({"symbol_names": names})
        self.whole, self.roots = whole, [atom for atom in whole.atoms() if hasattr(atom, "equation")]

    def _print(self, expr: Any, **options: Any) -> Any:
        if self.roots and not options and isinstance(expr, sp.Expr) and (expr.is_number or expr.is_Mul):
            constant, rest = expr.as_independent(*expr.free_symbols, as_Add=False) if expr.free_symbols else (expr, 1)
            if constant.has(*self.roots) and (digits := self._digits(constant)):
                if rest != 1:
                    return f"({digits}) {self.parenthesize(rest, PRECEDENCE['Mul'], strict=True)}"
                # A sum is given its brackets by whatever holds it.
                return digits if expr is self.whole or expr.is_Add else f"({digits})"
        return super()._print(expr, **options)

    def _digits(self, constant: sp.Expr) -> str | None:
        """The first digits, or None for a constant that cancels to 0."""
        with suppress(sp.PrecisionExhausted):
            if (number := constant.evalf(10, strict=True)).is_Float:
                mantissa, times, power = self._print(number).partition(r" \cdot")
                return rf"{mantissa}\ldots{times}{power}"
        return None


def tex(e: sp.Basic, names: dict[sp.Symbol, str] | None = None) -> str:
    """An expression in LaTeX, with any `names` for particular symbols."""
    return str(_Typesetter(e, _symbol_names(e) | (names or {})).doprint(e))


class Step(str):
    """A step of a proof as text. `tex` is the same step in LaTeX."""

    tex: str

    def __new__(cls, text: str, tex: str = "") -> Step:
        step = super().__new__(cls, text)
        step.tex = tex or escaped(text)
        return step


class Displayed:
    """Shows a result's `formula` in notebooks."""

    def formula(self) -> str:
        """The result as LaTeX mathematics, without delimiters."""
        raise NotImplementedError

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.formula()}$"

    def latex(self) -> str:
        """The result and any steps of its proof, to paste into a LaTeX document."""
        steps = (step if isinstance(step, Step) else Step(step) for step in getattr(self, "steps", ()))
        items = "".join(f"  \\item{{}} {step.tex}\n" for step in steps)
        return f"\\[ {self.formula()} \\]\n" + (f"\\begin{{enumerate}}\n{items}\\end{{enumerate}}\n" if items else "")


class Enclosure(NamedTuple):
    """Proved bounds on a supremum.

    Attributes
    ----------
    lower, upper
        sympy floats, or formulas where there are parameters. An end that was not found is infinite.
    """

    lower: sp.Expr = -sp.oo
    upper: sp.Expr = sp.oo

    def __repr__(self) -> str:
        return f"[{self.lower}, {self.upper}]"


@dataclass(frozen=True)
class Witness:
    """Where a claim fails.

    Attributes
    ----------
    parameters
        A value for each parameter.
    point
        A value of the variable at which the function exceeds the claim. Where a supremum is claimed too
        high, or attained when it is not, this is where the true one is reached or approached.
    value
        The function at `point`, or in the second case the true supremum or a bound on it.
    claimed
        The claimed value at these parameters.
    """

    parameters: dict[sp.Symbol, sp.Expr]
    point: sp.Expr | None
    value: sp.Expr
    claimed: sp.Expr


@dataclass(frozen=True, repr=False)
class Supremum(Displayed):
    """The supremum of a function. It is true only if `value` is known.

    Attributes
    ----------
    expression, variable, domain
        What was asked.
    value
        The exact value: `sympy.oo` if the function is unbounded, a `Piecewise` if the formula depends on
        the parameters' range, None if none was found.
    attained
        Whether it is a maximum; a sympy condition if that depends on the parameters; None if unknown.
    at
        A point where the value is taken or, if it is not attained, approached.
    enclosure
        Rigorous bounds, also when `value` is None.
    steps
        The proof.
    reason
        What stopped the search for an exact value.
    """

    expression: sp.Expr
    variable: sp.Symbol
    domain: sp.Interval
    value: sp.Expr | None = None
    attained: bool | sp.Basic | None = None
    at: sp.Expr | None = None
    enclosure: Enclosure = field(default_factory=Enclosure)
    steps: tuple[str, ...] = ()
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.value is not None

    def __repr__(self) -> str:
        if self.value is None:
            return f"Supremum(undecided, in {self.enclosure}: {self.reason})"
        return f"Supremum(value={self.value}, attained={self.attained}, at={self.at})"

    def formula(self) -> str:
        left = supremum_tex(self.expression, self.variable, self.domain)
        if self.value is None:
            return rf"{left} \in \left[{tex(self.enclosure.lower)}, {tex(self.enclosure.upper)}\right]"
        return f"{left} = {tex(self.value)}"


def supremum_tex(f: sp.Expr, t: sp.Symbol, domain: sp.Interval, operator: str = "sup") -> str:
    """sup f over the domain, in LaTeX."""
    body = rf"\left({tex(f)}\right)" if f.is_Add else tex(f)
    return rf"\{operator}_{{{tex(t)} \in {tex(domain)}}} {body}"


@dataclass(frozen=True, repr=False)
class Verdict(Displayed):
    """The decision on a claim. It is true only if the claim is proved.

    Attributes
    ----------
    verdict
        "proved", "refuted" or "undecided".
    claim, claim_latex
        The claim, as text and as LaTeX mathematics.
    steps
        The proof or the refutation.
    witness
        Where a refuted claim fails.
    reason
        What stopped an undecided one.
    enclosure
        Rigorous bounds on the supremum, as far as they were found.
    """

    verdict: Literal["proved", "refuted", "undecided"]
    claim: str = ""
    claim_latex: str = ""
    steps: tuple[str, ...] = ()
    witness: Witness | None = None
    reason: str | None = None
    enclosure: Enclosure = field(default_factory=Enclosure)

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __repr__(self) -> str:
        if self.verdict == "undecided":
            return f"undecided: {self.claim} ({self.reason}; the enclosure is {self.enclosure})"
        return f"{self.verdict}: {self.claim}" + (f". {self.steps[-1]}" if self.witness else "")

    def formula(self) -> str:
        return rf"{self.claim_latex} \qquad \text{{({self.verdict})}}"

    def explain(self) -> str:
        """The verdict and its numbered steps, as text."""
        head = repr(self) if self.verdict == "undecided" else f"{self.verdict}: {self.claim}"
        return "\n".join([head, *(f"{n:3}. {step}" for n, step in enumerate(self.steps, 1))])

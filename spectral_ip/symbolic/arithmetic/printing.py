"""Expressions and the steps of a proof, as text and as LaTeX."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from mpmath import libmp as raw

from ..results import Step, escaped, tex
from .intervals import tight
from .roots import Root
from .special import familiar

_LONGEST = 240
_SIGNS = {"<=": r"\le", ">=": r"\ge", "->": r"\to", "*": r"\cdot"}


class _Printer(sp.StrPrinter):  # type: ignore[misc]
    """Writes a root as its digits. The step that finds it gives its equation."""

    def _print_Dummy(self, expr: sp.Dummy) -> str:
        return str(expr.name)

    def _print(self, expr: Any, **options: Any) -> Any:
        return f"root[{expr.evalf(10)}]" if isinstance(expr, Root) else super()._print(expr, **options)


def show(e: object) -> str:
    """An expression as text for a step, cut short if it would fill the screen."""
    text = _Printer().doprint(familiar(e))
    return text if len(text) <= _LONGEST else f"{text[:150]} ... {text[-60:]}"


def _typeset(e: sp.Basic) -> str:
    """As `show`, in LaTeX. Each long sum keeps its first terms, and each long number its first digits."""
    e = familiar(e)
    if len(_Printer().doprint(e)) > 2 * _LONGEST:
        rest = sp.Symbol("dots")
        # A constant with a root is printed as its digits, for which it must stay whole and exact.
        kept = {part: part for part in sp.preorder_traversal(e) if part.is_number and part.has(Root)}
        e = e.replace(lambda s: s.is_Add and len(s.args) > 6 and s not in kept, lambda s: sp.Add(*s.args[:3], rest))
        e = e.xreplace(kept | {n: sp.Float(n, 12) for n in e.atoms(sp.Rational) if max(abs(n.p), n.q) > 10**30})
        return tex(e, {rest: r"\cdots"})
    return tex(e)


@dataclass(frozen=True)
class Phrase:
    """Words with a `{}` for each part, and mathematics between dollar signs. It is printed only when it is needed."""

    template: str
    parts: tuple[object, ...]

    def __str__(self) -> str:
        return self.template.replace("$", "").format(*(show(p) if isinstance(p, sp.Basic) else p for p in self.parts))

    @property
    def tex(self) -> str:
        parts, stretches = iter(self.parts), []
        for index, stretch in enumerate(self.template.split("$")):
            mathematics = index % 2 == 1
            for plain, typeset in _SIGNS.items() if mathematics else ():
                stretch = stretch.replace(plain, typeset)
            filled = stretch.format(*(_part_tex(next(parts), mathematics) for _ in range(stretch.count("{}"))))
            stretches.append(rf"\({filled}\)" if mathematics else filled)
        return "".join(stretches)


def _part_tex(part: object, mathematics: bool) -> str:
    if isinstance(part, sp.Basic):
        return _typeset(part) if mathematics else rf"\({_typeset(part)}\)"
    return part.tex if isinstance(part, Phrase | Step) else escaped(str(part))


def phrase(template: str, *parts: object) -> Phrase:
    """A `Phrase` whose parts are expressions, plain words or other phrases."""
    return Phrase(template, parts)


def listed(parts: Iterable[object], separator: str = ", ") -> Phrase:
    """The parts one after another."""
    parts = tuple(parts)
    return Phrase(separator.join(["{}"] * len(parts)), parts)


def brief(e: sp.Expr) -> object:
    """A constant's digits if its formula is long."""
    if sp.count_ops(e) < 25 or not e.is_number:
        return e
    digits = raw.to_str(tight(e, 50)[0], 12)
    return Step(f"{digits}...", rf"\({tex(sp.Float(digits, 12))}\ldots\)") if digits[-1].isdigit() else e


def assigned(values: dict[sp.Symbol, sp.Expr]) -> Phrase:
    """p = 1, q = 2."""
    return listed(phrase("${} = {}$", p, value) for p, value in values.items())


def say(template: str, *parts: object) -> Step:
    """A finished step of a proof."""
    words = Phrase(template, parts)
    return Step(str(words), words.tex)

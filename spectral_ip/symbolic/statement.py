"""What is asked, and where a proof looked. This is all that the proofs and their audit have in common."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import sympy as sp

Kind = Literal["bound", "identity", "sup", "max", "limit"]


@dataclass(frozen=True)
class Statement:
    """A claim exactly as the caller wrote it. `where` has an interval for every parameter."""

    kind: Kind
    f: sp.Expr
    claimed: sp.Expr
    t: sp.Symbol
    domain: sp.Interval
    where: Mapping[sp.Symbol, sp.Interval]


@dataclass
class Landmarks:
    """Places worth a second look. They are suggestions: none is taken to be right, or even to be in range.

    Attributes
    ----------
    cases
        Values of the parameters, by name, in each case of the proof. One that is missing is 0.
    cuts, peaks
        Formulas for the points at which the domain was cut, and at which the supremum was found.
    """

    cases: list[dict[str, sp.Expr]] = field(default_factory=list)
    cuts: list[sp.Expr] = field(default_factory=list)
    peaks: list[sp.Expr] = field(default_factory=list)

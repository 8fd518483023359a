"""Proved constants: suprema, inequalities, the theory of filters, and arbitrary precision."""

from .guarantees import FilterTheory, theory
from .paper import Catalogue, Entry, catalogue
from .precise import PreciseOperator, PreciseSolution
from .prover import supremum, verify_bound, verify_identity, verify_limit, verify_supremum
from .rates import Rate
from .results import Enclosure, Supremum, Verdict, Witness
from .roots import Root

__all__ = [
    "Catalogue",
    "Enclosure",
    "Entry",
    "FilterTheory",
    "PreciseOperator",
    "PreciseSolution",
    "Rate",
    "Root",
    "Supremum",
    "Verdict",
    "Witness",
    "catalogue",
    "supremum",
    "theory",
    "verify_bound",
    "verify_identity",
    "verify_limit",
    "verify_supremum",
]

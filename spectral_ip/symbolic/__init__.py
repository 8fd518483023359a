"""Proved constants: suprema, inequalities, the theory of filters, and arbitrary precision."""

from .arithmetic.roots import Root
from .filter_theory.guarantees import FilterTheory, theory
from .filter_theory.rates import Rate
from .papers.catalogue import Catalogue, Entry, catalogue
from .precise import PreciseOperator, PreciseSolution
from .prover import supremum, verify_bound, verify_identity, verify_limit, verify_supremum
from .results import Enclosure, Supremum, Verdict, Witness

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

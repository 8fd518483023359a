"""Proved constants: suprema, inequalities and the theory of filters."""

from .prover import supremum, verify_bound, verify_supremum
from .results import Enclosure, Supremum, Verdict, Witness
from .roots import Root

__all__ = [
    "Enclosure",
    "Root",
    "Supremum",
    "Verdict",
    "Witness",
    "supremum",
    "verify_bound",
    "verify_supremum",
]

"""What every parameter-choice rule is."""

from abc import ABC, abstractmethod
from typing import ClassVar

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.search import Choice, Objective, minimize


class Rule(ABC):
    """A way to choose a filter's parameter.

    A subclass writes `criterion`, which is then minimised. A rule that is not a minimum also overrides `choose`.
    """

    needs: ClassVar[frozenset[str]] = frozenset()
    """What it reads from `family.expansion` beyond the spectrum: "residual", "solution" or "leverages"."""

    @property
    def name(self) -> str:
        """The name in messages, tables and plots."""
        return type(self).__name__

    @abstractmethod
    def criterion(self, c: Candidates) -> Array:
        """Return one value for each candidate and right-hand side."""

    def choose(self, family: Family) -> Choice:
        """Return a position in the family for each right-hand side."""
        return minimize(Objective(self.name, self.criterion, family))

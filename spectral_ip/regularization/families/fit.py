"""A family at the positions chosen."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import Operator, SingularSystem
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.model.model import Model
from spectral_ip.spaces import Block


@dataclass(frozen=True, eq=False)
class Choice:
    """What a rule returns: a position for each right-hand side, and its curve if there is one.

    Where the rule has no answer, `failures` maps that column to the reason. `tentative` says that the rule might
    well choose otherwise if it saw more of the spectrum.
    """

    p: Array
    curves: list[Any]
    failures: dict[int, str] = field(default_factory=dict)
    tentative: bool = False


class Refit(NamedTuple):
    """Solutions, their nuisance coefficients and their fitted data, as blocks."""

    x: Block
    nuisance: Array | None
    fitted: Block


class Sensitivity(NamedTuple):
    """How the standard form's solution z follows its data.

    Attributes
    ----------
    to_z : Operator
        δȳ ↦ δz.
    system, gains
        The whole singular system of Ā and that map's factor on each triplet, if they are affordable.
    from_prior : Operator, optional
        Where the penalty has no inverse, the map to δz from a change of √λ·Lx₀.
    """

    to_z: Operator
    system: SingularSystem | None = None
    gains: Array | None = None
    from_prior: Operator | None = None


class Solver(Protocol):
    """What a route leaves with a fit of one right-hand side, so that it can be repeated. It must pickle."""

    def refit(self, fit: "Fit", y: Block) -> tuple[Block, Array | None]:
        """Return x and the nuisance coefficients for a block of other data."""

    def sensitivity(self, fit: "Fit") -> Sensitivity:
        """Return the fit's tangent map."""

    def is_quick(self, fit: "Fit") -> bool:
        """Return whether hundreds of refits are affordable."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A family with a position for each right-hand side. If it did not settle, `unsettled` says why.

    `guide()` returns the default Tikhonov fit of the same data, where the family does not hold one itself.
    """

    family: Family
    choice: Choice
    solver: Solver
    unsettled: str = ""
    guide: Callable[[], "Fit"] | None = None

    @property
    def model(self) -> Model:
        return self.family.data.model

    @cached_property
    def chosen(self) -> Candidates:
        return self.family.reported(self.choice.p[None])

    @property
    def filter(self) -> Filter:
        """The filter with the first right-hand side's parameter."""
        return self.family.filter if self._as_given else self.family.filter_at(self.choice.p[0])

    @property
    def parameters(self) -> Array:
        """The parameter of each right-hand side."""
        if self._as_given:
            return np.full(len(self.choice.p), self.family.filter.parameter)
        return self.family.parameters(self.choice.p)

    @property
    def _as_given(self) -> bool:
        """Whether the filter came with the parameter to report, which a way through positions would round."""
        return self.family.filter.parameter is not None and not self.family.filter.truncates

    @cached_property
    def solutions(self) -> tuple[Block, Array | None]:
        """x, and the coefficients of the nuisance terms if there are any."""
        return self.chosen.solutions()

    @cached_property
    def sensitivity(self) -> Sensitivity:
        """The tangent map from the data to the solution, if the family is linear."""
        return self.solver.sensitivity(self)

    def refit(self, y: Block) -> Refit:
        """Solve for a block of other data, at the same parameter."""
        x, terms = self.solver.refit(self, y)
        return Refit(x, terms, self.model.predict(x, terms))

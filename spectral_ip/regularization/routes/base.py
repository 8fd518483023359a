"""What every route is, and what it is asked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array, as_count, as_positive
from spectral_ip.linalg.bidiagonal import MOST_STEPS
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.base import Family
from spectral_ip.regularization.families.fit import Choice, Fit
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.rules.choose import Chooser

METHODS = ("auto", "svd", "golub-kahan")


@dataclass(frozen=True)
class Settings:
    """The options of `prepare` that say how to compute."""

    method: str = "auto"
    seed: int = 0
    tolerance: float | None = None
    max_steps: int = MOST_STEPS

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        object.__setattr__(self, "max_steps", as_count(self.max_steps, "max_steps", least=1))
        if self.tolerance is not None and as_positive(self.tolerance, "tolerance") >= 1:
            raise ValueError(f"tolerance is relative and must be less than 1, not {self.tolerance}")


@dataclass(frozen=True, eq=False)
class Request:
    """What is wanted of some data.

    Attributes
    ----------
    filter : Filter
    chooser : Chooser or None
        None leaves the filter at its own parameter.
    columns : float
        The number of right-hand sides in all.
    settings : Settings
    guide : Chooser
        The default rule, for a route that needs to know roughly where the parameter will lie.
    routes : sequence of Route
        In the order in which they are tried.
    """

    filter: Filter
    chooser: Chooser | None
    columns: float
    settings: Settings
    guide: Chooser
    routes: Sequence[Route]

    def at(self, filter: Filter) -> Request:
        """Return the request for a filter at its own parameter."""
        return replace(self, filter=filter, chooser=None)

    def guided(self) -> Request:
        """Return the request with the default rule."""
        return replace(self, chooser=self.guide)

    def choose(self, family: Family) -> Choice:
        """Return the positions in a family: the chooser's, or that of the filter's own parameter."""
        if self.chooser is not None:
            return self.chooser(family)
        position = 0.0 if self.filter.parameter is None else family.position(self.filter)
        return Choice(np.full(family.count, position), [None] * family.count)

    def route(self, model: Model) -> Route:
        """Return the route that is tried first. It depends on the problem, never on what is cached."""
        return next(route for route in self.routes if route.accepts(self, model))

    def fits(self, data: Data) -> Iterator[Fit]:
        """Yield fits that cover the columns of the data in order."""
        done = 0
        for route in (route for route in self.routes if route.accepts(self, data.model)):
            while (fit := route.fit(self, data.columns(slice(done, None)) if done else data)) is not None:
                yield settled(fit)
                if (done := done + fit.family.count) == data.count:
                    return


class Route(ABC):
    """One way to compute."""

    direct: ClassVar[bool] = False
    """Whether its families hold a whole expansion, which serves any other filter and rule as well."""

    @abstractmethod
    def accepts(self, request: Request, model: Model) -> bool:
        """Return whether to try this route; raise ValueError if no route can serve."""

    @abstractmethod
    def fit(self, request: Request, data: Data) -> Fit | None:
        """Return the fit of the first column or columns, or None to leave them all to the next route."""

    def path(self, request: Request, data: Data, wanted: list[Filter] | None) -> tuple[Fit, Array]:
        """Return a fit of one column, whose family holds the `wanted` filters, and a default path's positions in it."""
        fit = self.fit(request, data)
        assert fit is not None
        return fit, fit.family.across()


def settled(fit: Fit) -> Fit:
    """Return the fit, or raise `ConvergenceError` with it as the `solution`. A rule's own failure comes first."""
    if fit.unsettled and not fit.choice.failures:
        raise ConvergenceError(fit.unsettled, fit)
    return fit


def first_settled_or_not(fits: Iterator[Fit]) -> Fit:
    """Return the first fit, or its last iterate if it does not settle. That serves where it only guides another."""
    try:
        return next(fits)
    except ConvergenceError as error:
        if not isinstance(error.solution, Fit):
            raise
        return error.solution

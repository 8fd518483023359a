"""The linear problem that stands for F(x) = y near a point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import Operator
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.nonlinear.maps import NonlinearOperator
from spectral_ip.regularization.model.counts import require_counts
from spectral_ip.regularization.outer.chosen_penalty import ChosenPenalty, chooser_of
from spectral_ip.regularization.outer.newton.step import Point
from spectral_ip.regularization.outer.quadratic import with_variances
from spectral_ip.regularization.problem import Problem


@dataclass
class Tangents:
    """F′(x)·x⁺ = y − F(x) + F′(x)·x, with the terms of `options`.

    Counts are weighted by their present means, which is Fisher's scoring for the Poisson deviance. So it is F(x) that
    must not be negative, and x is free.

    Attributes
    ----------
    background : array or None
        That of counts.
    jacobians : int
        How many were evaluated.
    stand_in : dict
        A plain penalty for the first steps, if the real one is not quadratic or is yet to be chosen.
    """

    F: NonlinearOperator
    y: Array
    prepare: Callable[..., Problem]
    options: dict[str, Any]
    point: Point

    def __post_init__(self) -> None:
        self.jacobians = 0
        self.move_to(self.point)
        if rough_norm(self._jacobian) == 0 and (self.y != self.point.value).any():
            raise ValueError("the Jacobian vanishes where the iteration starts; pass a first guess as prior=")
        of_noise = {key: self.options.get(key) for key in ("misfit", "noise", "covariance", "nuisance")}
        self.background = self.prepare(self._jacobian, **of_noise).model.background if of_noise["misfit"] else None
        if self.background is not None:
            require_counts(self.y)
            self.options = {**self.options, "misfit": None}
        problem = self.problem()
        plain = problem.model.sparse is None and not isinstance(problem, ChosenPenalty)
        self.stand_in = {} if plain else {"penalty": problem.model.form.penalty_operator}

    def move_to(self, point: Point) -> None:
        """Linearise here."""
        self.point, self.jacobians = point, self.jacobians + 1
        self._jacobian: Operator = self.F.linearize(point.x.reshape(self.F.domain.shape))
        self._kept: tuple[dict[str, Any], Problem] | None = None

    def problem(self, **changes: Any) -> Problem:
        """Return the linear problem, with these options changed."""
        if self._kept is None or self._kept[0].keys() != changes.keys():
            options = {**self.options, **changes}
            problem = self.prepare(self._jacobian, **options)
            if self.background is not None:
                problem = with_variances(problem, self.point.value + self.background)
                if choose := chooser_of(options.get("penalty")):
                    problem = ChosenPenalty(problem, choose)
            self._kept = changes, problem
        return self._kept[1]

    def data(self) -> Any:
        """Return its right-hand side."""
        image = self._jacobian.matmat(self.point.x)
        return self.F.codomain.element(self.y - self.fitted(self.point._replace(extra=None)) + image, True)

    def fitted(self, point: Point) -> Array:
        """Return F(x) with the nuisance terms and the background."""
        return np.asarray(sum((part for part in (point.extra, self.background) if part is not None), point.value))

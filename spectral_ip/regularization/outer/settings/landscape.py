"""The marginal likelihood as a function of an operator's settings θ."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from spectral_ip.filters import Tikhonov
from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import Derivative, Gradient, Operator
from spectral_ip.operators.decompose import can_be_dense
from spectral_ip.operators.nonlinear.parametric import ParametricOperator
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.outer.settings.marginal import LIKELY, POSSIBLE, Marginal
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import MarginalLikelihood
from spectral_ip.spaces import CoordinateSpace, Space, coordinates


class Evidence:
    """How well one operator explains the data, with x integrated out.

    The likelihood is that of the quadratic terms. Bounds then charge what they add to Tikhonov's least functional.
    """

    def __init__(self, problem: Problem, y: Any) -> None:
        self._expansion = _expanded(problem, y)
        self._marginal = Marginal(self._expansion.spectrum)
        self._charge = self._charge_of_bounds(problem, y)
        self._likely = self._marginal.explain(LIKELY)
        self.deviance = self._deviance(*self._likely[1:])

    def lenient_deviance(self) -> float:
        """Return the deviance if x may have nearly any smoothness."""
        return self._deviance(*self._marginal.explain(POSSIBLE)[1:])

    def _deviance(self, energy: float, complexity: float) -> float:
        return self._marginal.deviance(energy + float(self._charge @ self._charge), complexity)

    def residual(self, reference: float) -> Array:
        """Return a real vector whose squared norm changes as the deviance does, near this reference value of it."""
        expansion, marginal, (r, _, complexity) = self._expansion, self._marginal, self._likely
        taken = (1 - np.sqrt(r[: len(expansion.coefficients), None])) * expansion.coefficients
        left = expansion.data.reduced - expansion.system.left.matmat(taken)
        white = coordinates(expansion.form.operator.codomain, "ParametricOperator").factor(left)[:, 0]
        vector = np.r_[_real(white) / expansion.spectrum.scale[0], self._charge]
        if marginal.variance is not None:
            return np.append(vector * np.sqrt(marginal.parts / marginal.variance), np.sqrt(marginal.parts * complexity))
        count = marginal.parts * expansion.spectrum.m
        size = np.sqrt(count) * np.exp(np.clip((self.deviance - reference) / count / 2, -200, 200))
        scaled: Array = vector * (size / (np.linalg.norm(vector) or 1))
        return scaled

    def _charge_of_bounds(self, problem: Problem, y: Any) -> Array:
        """Return a vector whose squared norm is that charge: the functional's rise from its minimum."""
        if problem.model.box is None:
            return np.zeros(0)
        form, spectrum = self._expansion.form, self._expansion.spectrum
        root = spectrum.norm * np.exp(-self._marginal.level / 2)
        bound, free = (each.solve(y, Tikhonov(root**2)) for each in (problem, _relaxed(problem)))
        move, L = np.reshape(bound.x - free.x, (-1, 1)), form.penalty_operator
        moves = [
            (problem.model.white, np.reshape(bound.fitted - free.fitted, (-1, 1))),
            (problem.operator.domain, root * move) if L is None else (L.codomain, root * L.matmat(move)),
        ]
        parts = [_real(coordinates(space, "bounds").factor(column)[:, 0]) for space, column in moves]
        charge: Array = np.concatenate(parts) / spectrum.scale[0]
        return charge


def _real(vector: Array) -> Array:
    return np.r_[vector.real, vector.imag] if np.iscomplexobj(vector) else vector


def _relaxed(problem: Problem) -> Problem:
    """Return the problem without its bounds. Differences in θ need exact spectra, so it takes an SVD if it can."""
    settings, form = problem.settings, problem.model.form
    in_coordinates = isinstance(form.operator.domain, CoordinateSpace)
    if settings.method == "auto" and in_coordinates and not form.implicit and can_be_dense(form.operator):
        settings = replace(settings, method="svd")
    return Problem(replace(problem.model, box=None), settings)


def _expanded(problem: Problem, y: Any) -> Expansion:
    problem, rule = _relaxed(problem), MarginalLikelihood()
    # Only a route that refines needs the rule, to know how much of the spectrum matters.
    direct = problem.is_direct(Tikhonov(), rule, 1)
    return next(problem.fits(y, Tikhonov(np.inf)) if direct else problem.fits(y, Tikhonov(), rule)).family.vectors


@dataclass
class Landscape:
    """The evidence at any θ, and a record of the deviances seen."""

    operator: ParametricOperator
    y: Any
    prepare: Callable[..., Problem]
    unpenalised: bool
    tick: Callable[[], Any]
    visits: list[tuple[Array, float]] = field(default_factory=list)
    _last: tuple[bytes, Evidence | None] = b"", None

    def __call__(self, theta: Array) -> Evidence | None:
        """Return the evidence, or None where there is no operator. The first θ, the user's own, must have one."""
        if theta.tobytes() != self._last[0]:
            self.tick()
            evidence = self._attempt(theta) if self.visits else Evidence(self.prepare(self.operator(theta)), self.y)
            self._last = theta.tobytes(), evidence
            self.visits.append((theta, np.inf if evidence is None else evidence.deviance))
        return self._last[1]

    def _attempt(self, theta: Array, **options: Any) -> Evidence | None:
        if (A := self.operator.attempt(theta)) is None:
            return None
        try:
            return Evidence(self.prepare(A, **options), self.y)
        except ValueError:
            # The terms were accepted at the start, so it is this operator that is degenerate.
            return None

    def opinions(self) -> list[Callable[[Array], float]]:
        """Return the lenient deviances, any of which may leave a θ in doubt.

        With no penalty, x is smooth only as the singular vectors are, which may all vanish at an edge where x does not.
        The operator would be blamed for that, so a penalty on the slope gives a second opinion.
        """
        ways: list[Callable[[Array], Evidence | None]] = [self]
        if self.unpenalised and (slope := _slope(self.operator.domain)) is not None:
            ways.append(partial(self._attempt, penalty=slope))
        return [partial(_lenient, way) for way in ways]

    @property
    def best(self) -> tuple[Array, float]:
        """The θ with the least deviance so far, and that deviance."""
        return min(self.visits, key=lambda visit: visit[1])


def _lenient(evidence_at: Callable[[Array], Evidence | None], theta: Array) -> float:
    evidence = evidence_at(theta)
    return np.inf if evidence is None else evidence.lenient_deviance()


def _slope(space: Space) -> Operator | None:
    for kind in (Derivative, Gradient):
        with suppress(TypeError, ValueError):
            return kind(space)
    return None

"""The marginal likelihood as a function of an operator's settings θ."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spectral_ip.filters import Tikhonov
from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import Operator
from spectral_ip.operators.decompose import is_small
from spectral_ip.operators.frequencies import band_sizes
from spectral_ip.operators.nonlinear.parametric import ParametricOperator
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.outer.quadratic import quadratic_fit
from spectral_ip.regularization.outer.settings.marginal import LIKELY, POSSIBLE, Marginal
from spectral_ip.regularization.outer.smoothness import smoothness_of
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import MarginalLikelihood
from spectral_ip.regularization.rules.auto.hypotheses import smooth
from spectral_ip.spaces import CoordinateSpace, coordinates

_FEW = 8
"""Fewer unknowns are not the samples of a function."""
_SMOOTH = ((3, 3, 300),)
"""Three derivatives beyond three half periods, and any mean."""


class Evidence:
    """How well one operator explains the data, with x integrated out.

    The likelihood is that of the quadratic terms. Bounds and constraints charge what they add to the least functional.
    """

    def __init__(self, problem: Problem, y: Any) -> None:
        self._expansion, self.exact = _expanded(problem, y)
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
        if problem.model.is_quadratic:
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
    """Return the problem without its bounds. Differences in θ need exact spectra, so it takes a quick SVD."""
    settings, form = problem.settings, problem.model.form
    in_coordinates = isinstance(form.operator.domain, CoordinateSpace)
    if settings.method == "auto" and in_coordinates and not form.implicit and is_small(form.operator):
        settings = replace(settings, method="svd")
    return Problem(problem.model.relaxed(), settings)


def _expanded(problem: Problem, y: Any) -> tuple[Expansion, bool]:
    """Return the data's expansion, and whether it is exact."""
    problem, rule = _relaxed(problem), MarginalLikelihood()
    if problem.is_direct(Tikhonov(), rule, 1):
        return next(problem.fits(y, Tikhonov(np.inf))).family.vectors, True
    # A route that refines needs the rule, to know how much of the spectrum matters. The digits of x do not.
    return quadratic_fit(
        Problem(problem.model, replace(problem.settings, tolerance=1e-2)), y, rule
    ).family.vectors, False


@dataclass
class Landscape:
    """The evidence at any θ for the problems that `prepare` makes, and a record of the deviances seen."""

    operator: ParametricOperator
    y: Any
    prepare: Callable[[Operator], Problem]
    tick: Callable[[], Any]
    visits: list[tuple[Array, float]] = field(default_factory=list)
    _last: tuple[bytes, Evidence | None] = b"", None

    def __call__(self, theta: Array) -> Evidence | None:
        """Return the evidence, or None where there is no operator. The first θ must have one."""
        if theta.tobytes() != self._last[0]:
            self.tick()
            evidence = self._attempt(theta) if self.visits else Evidence(self.prepare(self.operator(theta)), self.y)
            self._last = theta.tobytes(), evidence
            self.visits.append((theta, np.inf if evidence is None else evidence.deviance))
        return self._last[1]

    def _attempt(self, theta: Array) -> Evidence | None:
        if (A := self.operator.attempt(theta)) is None:
            return None
        try:
            return Evidence(self.prepare(A), self.y)
        except ValueError:
            # The terms were accepted at the start, so it is this operator that is degenerate.
            return None

    def lenient(self, theta: Array) -> float:
        """Return the deviance if x may have nearly any smoothness."""
        evidence = self(theta)
        return np.inf if evidence is None else evidence.lenient_deviance()

    def smoothed(self, theta: Array) -> "Landscape | None":
        """Return the landscape under a prior of very smooth x, begun at this θ, if x can be smooth.

        Otherwise x is smooth only as the singular vectors are, which may vanish at an edge where x does not, or may not
        be in order of frequency. The operator would be blamed for that.
        """
        A = self.operator(theta)
        if not isinstance(X := A.domain, CoordinateSpace) or X.dim < _FEW:
            return None
        L = smoothness_of(A, smooth(_SMOOTH, len(band_sizes(X.shape)))[0], "very smooth")
        other = Landscape(self.operator, self.y, lambda A: self.prepare(A).with_penalty(L), self.tick)
        try:
            other(theta)
        except ValueError:
            return None
        return other

    @property
    def best(self) -> tuple[Array, float]:
        """The θ with the least deviance so far, and that deviance."""
        return min(self.visits, key=lambda visit: visit[1])

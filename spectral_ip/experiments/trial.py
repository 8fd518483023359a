"""One piece of a comparison: some draws of one problem, solved with one filter under every rule."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.operators.singular import EXACT
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.expansion import Expansion, Fit
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import Oracle, Rule
from spectral_ip.regularization.search import Criterion
from spectral_ip.spaces import CoordinateSpace


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each draw's relative error and parameter under one rule, and the reasons of those that had no answer."""

    errors: Array
    parameters: Array
    reasons: dict[int, str]

    @classmethod
    def joined(cls, parts: Sequence["Outcome"]) -> "Outcome":
        starts = np.cumsum([0, *(len(part.errors) for part in parts)]).tolist()
        reasons = {
            start + j: why for start, part in zip(starts, parts, strict=False) for j, why in part.reasons.items()
        }
        return cls(np.concatenate([p.errors for p in parts]), np.concatenate([p.parameters for p in parts]), reasons)


@dataclass(frozen=True, eq=False)
class Trial:
    """Calling it returns the oracle's outcome, and then each rule's. A rule of None applies the filter as it is.

    Trials of the same data may share `expansions`, and with them all that the default rule infers from a spectrum.
    """

    problem: Problem
    data: Array
    filter: Filter
    rules: tuple[Rule | None, ...]
    oracle: Oracle
    expansions: list[Expansion] = field(default_factory=list)
    _measures: dict[Expansion, Criterion] = field(default_factory=dict)

    def __call__(self) -> list[Outcome]:
        free = self.filter.at(None)
        shared = [expansion.family(free) for expansion in self.expansions]
        best = self._outcome(self.data, free, self.oracle, shared)
        others = (best if r is self.oracle else self._outcome(self.data, self.filter, r, shared) for r in self.rules)
        outcomes = [best, *others]
        self.expansions[:] = [family.expansion for family in shared]
        return outcomes

    def _outcome(self, data: Array, filter: Filter, rule: Rule | None, shared: list[Family]) -> Outcome:
        """`shared` holds the families of the first exact fits of these data, which later rules use again."""
        form, router, count = self.problem.form, self.problem.router, data.shape[1]
        try:
            exact = rule is not None and router.is_exact(filter, rule, count)
            if exact and shared:
                fits = [family.expansion.fit(filter, rule, family) for family in shared]
            else:
                fits = list(router.fits(form.reduce(data), filter, rule))
                shared.extend(fit.family for fit in fits if exact)
        except (ParameterChoiceError, ConvergenceError, MemoryError) as error:
            if count > 1:
                return Outcome.joined([self._outcome(data[:, [j]], filter, rule, []) for j in range(count)])
            return Outcome(np.full(1, np.nan), np.full(1, np.nan), {0: str(error)})
        parts, start = [], 0
        for fit in fits:
            stop, failed = start + len(fit.choice.p), list(fit.choice.failures)
            errors = self._errors(fit, data[:, start:stop])
            parameters = fit.chosen.parameter[0].astype(float)
            errors[failed] = parameters[failed] = np.nan
            parts.append(Outcome(errors, parameters, fit.choice.failures))
            start = stop
        return Outcome.joined(parts)

    def _errors(self, fit: Fit, data: Array) -> Array:
        A, expansion = self.problem.operator, fit.expansion
        if _is_plain_sum(expansion):
            if expansion not in self._measures:
                self._measures[expansion] = self.oracle.measure(expansion)
            return np.array(self._measures[expansion](fit.chosen)[0])
        x = expansion.form.restore(fit.z, data)[0]
        truth = A.domain.block(self.oracle.truth, "solution")[0]
        gap = x - truth * np.ones(x.shape[1])
        if self.oracle.error == "residual":
            errors: Array = A.codomain.norms(A.matmat(gap)) / A.codomain.norms(A.matmat(truth))
        else:
            errors = A.domain.norms(gap) / A.domain.norms(truth)
        return errors


def _is_plain_sum(expansion: Expansion) -> bool:
    """Whether x − x₀ is just the filtered sum of singular vectors, so that its error can be had without forming it."""
    form, system = expansion.form, expansion.system
    plain = form.penalty is None and form.free == 0 and isinstance(form.operator.domain, CoordinateSpace)
    return plain and system.method in ("svd", "range finder") and system.cutoff != EXACT


def knowing_noise(problem: Problem, delta: float) -> Problem:
    """Return the problem with ‖noise‖ = δ told to its rules. Unlike `noise=`, this keeps the factorisation."""
    told = copy.copy(problem)
    told.router = copy.copy(problem.router)
    told.form = told.router.form = copy.copy(problem.form)
    told.form.noise = delta / np.sqrt(getattr(problem.form.operator.codomain, "dim", 1))
    return told

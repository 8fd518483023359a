"""One piece of a comparison: some draws of one problem, solved with one filter under every rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.operators.singular import EXACT
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.kinds import bind
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import Oracle, Rule
from spectral_ip.regularization.rules.choose import choose
from spectral_ip.regularization.rules.search import Criterion
from spectral_ip.spaces import CoordinateSpace


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each draw's relative error and parameter under one rule, and the reasons of those that had no answer."""

    errors: Array
    parameters: Array
    reasons: dict[int, str]

    @classmethod
    def failed(cls, count: int, reason: str) -> "Outcome":
        return cls(np.full(count, np.nan), np.full(count, np.nan), dict.fromkeys(range(count), reason))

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

    Trials of the same data may share `direct` fits, and with them all that the default rule infers from a spectrum.
    """

    problem: Problem
    data: Array
    filter: Filter
    rules: tuple[Rule | None, ...]
    oracle: Oracle
    direct: list[Fit] = field(default_factory=list)
    _measures: dict[Expansion, Criterion] = field(default_factory=dict)

    def __call__(self) -> list[Outcome]:
        free = self.filter.at(None)
        shared = [replace(fit, family=bind(free, fit.family.vectors)) for fit in self.direct]
        best = self._outcome(self.data, free, self.oracle, shared)
        others = (best if r is self.oracle else self._outcome(self.data, self.filter, r, shared) for r in self.rules)
        outcomes = [best, *others]
        self.direct[:] = shared
        return outcomes

    def _outcome(self, data: Array, filter: Filter, rule: Rule | None, shared: list[Fit]) -> Outcome:
        """`shared` holds the first direct fits of these data, whose families later rules use again."""
        count = data.shape[-1]
        try:
            direct = rule is not None and self.problem.is_direct(filter, rule, count)
            if rule is not None and direct and shared:
                fits = [replace(fit, choice=choose(rule, fit.family)) for fit in shared]
            else:
                fits = list(self.problem.fits(data, filter, rule))
                shared.extend(fits if direct else [])
            return Outcome.joined([self._judged(fit) for fit in fits])
        except (ParameterChoiceError, ConvergenceError, MemoryError) as error:
            if count > 1:
                return Outcome.joined([self._outcome(data[..., [j]], filter, rule, []) for j in range(count)])
            return Outcome.failed(1, str(error))

    def _judged(self, fit: Fit) -> Outcome:
        errors, parameters, failed = self._errors(fit), fit.parameters.astype(float), list(fit.choice.failures)
        errors[failed] = parameters[failed] = np.nan
        return Outcome(errors, parameters, fit.choice.failures)

    def _errors(self, fit: Fit) -> Array:
        if self.oracle.norm.named and "vectors" in fit.family.offers and _is_plain_sum(expansion := fit.family.vectors):
            if expansion not in self._measures:
                self._measures[expansion] = self.oracle.measure(expansion)
            return np.array(self._measures[expansion](fit.chosen)[0])
        return self.oracle.errors(fit.model, fit.solutions[0])


def _is_plain_sum(expansion: Expansion) -> bool:
    """Whether x − x₀ is just the filtered sum of singular vectors, so that its error can be had without forming it."""
    form, system = expansion.form, expansion.system
    plain = form.penalty is None and form.free == 0 and isinstance(form.operator.domain, CoordinateSpace)
    return plain and system.method in ("svd", "range finder") and system.cutoff != EXACT

"""Filters and rules on samples of a known distribution: the excess risk against the number of examples."""

import itertools
import zlib
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from spectral_ip.experiments.methods import labelled, labelled_filters, rules_for
from spectral_ip.experiments.rates import Theory
from spectral_ip.experiments.running import gathered, least_errors
from spectral_ip.experiments.study import Case, Study
from spectral_ip.experiments.trial import Outcome
from spectral_ip.filters import Filter
from spectral_ip.learning import Population, risk_bound
from spectral_ip.linalg.arrays import Array, as_array, as_count
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.underflow import allow_underflow
from spectral_ip.operators import Inclusion, SamplingOperator
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.rules.search import minimize
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.solve import prepare

_NODES = (2**8, 2**13)
"""The least and most nodes on which a risk is integrated."""
_SPECTRUM_NODES = 2**10


class LearningCurves(Study):
    """A `Study` of populations. Its errors are excess risks, and `sample_size` takes the place of `noise_level`."""

    level: ClassVar[str] = "sample_size"
    symbol: ClassVar[str] = "ℓ"

    @property
    def measured(self) -> str:
        return "excess risk"

    def sample(self, draw: int = 0, **wanted: Any) -> tuple[Array, Array]:
        """Return x and y of one draw, for the `problem` and `sample_size` named."""
        part = self.select(**wanted)
        if vague := {"problem", "sample_size"} & set(part.varying()):
            raise ValueError(f"also give {' and '.join(sorted(vague))}")
        case = part.cases[0]
        return _sample(self.problems[case.problem], case.problem, case.sample_size, draw, self.seed)

    def bounds(self, problem: str, eta: float = 0.05) -> Array:
        """Return Theorem 5's bound on Tikhonov's excess risk at each sample size in order, at its best λ.

        It holds with probability 1 − η, and is ∞ if y or the kernel is unbounded.
        """
        population, sizes = self.problems[problem], sorted(self.values("sample_size"))
        M, kappa = population.distribution.M, population.kappa
        if not M * kappa < np.inf:
            return np.full(len(sizes), np.inf)
        # The sample error falls as 1/(λ√ℓ), so a λ far below κ²/√ℓ is never the best.
        lams = kappa**2 * np.geomspace(0.1 / np.sqrt(sizes[-1]), 100, 60)
        errors = [population.approximation_error(lam) for lam in lams]
        found = [
            [risk_bound(lam, size, eta, M, kappa, e) for lam, e in zip(lams, errors, strict=True)] for size in sizes
        ]
        least: Array = np.min(found, axis=1)
        return least

    def plot(self, ax: Any = None) -> Any:
        """See `plot.rates`."""
        from spectral_ip.plot.convergence import rates

        return rates(self, ax=ax)

    def _solve(self, case: Case, draw: int, filter: Filter) -> Solution:
        x, y = self.sample(draw, problem=case.problem, sample_size=case.sample_size)
        return _prepared(self.problems[case.problem].space, x).solve(y, filter)


def learning_curves(
    populations: Any,
    filters: Any,
    rules: Any,
    sample_sizes: Any,
    draws: int | None,
    seed: int,
    executor: Executor | None,
    progress: bool,
) -> LearningCurves:
    """See `compare`."""
    models = labelled(populations, "problems", _as_population, lambda population: "population")
    methods = labelled_filters("tikhonov" if filters is None else filters)
    rules_of = rules_for(methods, ("gcv", "oracle") if rules is None else rules)
    if any(rule == "ivanov" for own in rules_of.values() for rule in own.values()):
        raise ValueError("a regression function need have no norm in the hypothesis space; give Ivanov(radius)")
    sizes, count = _as_sizes(sample_sizes), as_count(20 if draws is None else draws, "draws", least=1)
    require_memory(4 * max(sizes) ** 2, f"a sample of {max(sizes):,} examples", "use smaller sample_sizes")
    plan = tuple((filter, tuple(rules_of[label].values())) for label, filter in methods.items())

    def trials() -> Iterator[tuple[Any, _Sample]]:
        for (name, population), size in itertools.product(models.items(), sizes):
            samples = (_sample(population, name, size, draw, seed) for draw in range(count))
            first = next(samples)
            A, noise = _resolving(population, *first), np.sqrt(population.least_risk())
            target = A.codomain.block(population.projection, "Pg")[0]
            for x, y in itertools.chain([first], samples):
                yield (name, size), _Sample(A, target, noise, x, y, plan)

    solves = len(models) * len(sizes) * count * (sum(len(own) + 1 for _, own in plan) - 1)
    found, cases = gathered(trials(), executor, solves, progress), []
    for name, population in models.items():
        start = 0
        for label, filter in methods.items():
            end, best = start + 1 + len(rules_of[label]), _BestRisk(population, filter)
            for (i, title), size in itertools.product(enumerate(rules_of[label], start + 1), sizes):
                own, least = found[name, size][i], least_errors(found[name, size][start:end])
                figures = own.errors, least, own.parameters, own.reasons
                cases.append(Case(name, label, title, np.nan, *figures, best, sample_size=size))
            start = end
    return LearningCurves(tuple(cases), models, methods, "excess risk", "", seed)


@dataclass(frozen=True, eq=False)
class _LeastRisk(Rule):
    """Minimise ‖Af − Pg‖², given A on the sample's singular vectors and Pg, both in orthonormal coordinates."""

    needs: ClassVar[frozenset[str]] = frozenset({"vectors"})
    images: Array = field(repr=False)
    target: Array = field(repr=False)

    @property
    def name(self) -> str:
        return "Oracle"

    def criterion(self, c: Candidates) -> Array:
        gaps = self.images @ c.gains[..., 0] - self.target
        risks: Array = np.square(gaps).sum(axis=0)[:, None]
        return risks

    def choose(self, family: Family) -> Choice:
        return minimize(self.objective(family), textbook=False)


@dataclass(frozen=True, eq=False)
class _Sample:
    """One sample. Calling it returns, for each filter in turn, the oracle's outcome and then each rule's."""

    inclusion: Inclusion
    target: Array
    noise: float
    points: Array
    data: Array
    plan: tuple[tuple[Filter, tuple[Rule | str | None, ...]], ...]

    def __call__(self) -> list[Outcome]:
        problem, X = _prepared(self.inclusion.domain, self.points).with_noise(self.noise), self.inclusion.codomain
        right = problem.system.right
        images = self.inclusion.matmat(right.matmat(np.eye(len(problem.system.sigma))))
        oracle, outcomes = _LeastRisk(X.factor(images), X.factor(self.target)), []
        for filter, rules in self.plan:
            best = self._outcome(problem, filter.at(None), oracle, oracle)
            outcomes += [
                best,
                *(best if isinstance(r, str) else self._outcome(problem, filter, r, oracle) for r in rules),
            ]
        return outcomes

    def _outcome(self, problem: Problem, filter: Filter, rule: Rule | None, oracle: _LeastRisk) -> Outcome:
        try:
            fit = next(problem.fits(self.data, filter, rule))
        except (ParameterChoiceError, ConvergenceError) as error:
            return Outcome.failed(1, str(error))
        if fit.choice.failures:
            return Outcome.failed(1, fit.choice.failures[0])
        return Outcome(oracle.criterion(fit.chosen)[0], fit.parameters.astype(float), {})


@dataclass(frozen=True, eq=False)
class _BestRisk(Theory):
    """min over the parameter of ‖r(AA*)Pg‖² + (σ²/ℓ)·Σfᵢ², on the population's spectrum: the risk's leading term.

    For Pg = (AA*)ʳw and eigenvalues i⁻ᵇ it falls as ℓ^(−2rb/(2rb + 1)), with r no greater than the qualification.
    """

    population: Population
    filter: Filter

    def exponents(self, levels: Array) -> Array:
        below, above = (self.curve(levels * factor, levels) for factor in (0.5, 2))
        slopes: Array = np.log(above / below) / np.log(4)
        return slopes

    def curve(self, levels: Array, errors: Array) -> Array:
        if self.filter.parameter is not None or self.population.least_risk() < 1e-14 * self._terms[0][0]:
            # Without noise, it is the random design that limits the risk.
            return np.full(len(levels), np.nan)
        bias, variance = self._terms
        risks = (bias[:, None] + variance[:, None] / levels).min(axis=0)
        # If y is pure noise, the best fit is 0 at every ℓ, and there is no rate.
        return np.where(risks > 0, risks, np.nan)

    @cached_property
    def _terms(self) -> tuple[Array, Array]:
        A = self.population.inclusion(_SPECTRUM_NODES)
        family = prepare(A, method="svd").path(self.population.projection, self.filter.at(None)).candidates.family
        c = family.at(family.grid(32)[:, None])
        return c.residual_norm[:, 0] ** 2, self.population.least_risk() * c.trace(lambda q: q.f**2)[:, 0]


def _prepared(space: Any, x: Array) -> Problem:
    return prepare(SamplingOperator(space, x), method="svd")


def _sample(population: Population, name: str, size: int, draw: int, seed: int) -> tuple[Array, Array]:
    return population.distribution.sample(size, [seed, zlib.crc32(name.encode()), size, draw])


def _resolving(population: Population, x: Array, y: Array) -> Inclusion:
    """Return A on enough nodes to give the risk of a fit to this sample, to the distribution's tolerance."""
    f, tried = _prepared(population.space, x).solve(y, rule="gcv").x, []

    def risk(n: int) -> float:
        tried.append(A := population.inclusion(n))
        return float(A.codomain.norm(A @ f - A.codomain.sample(population.projection, "Pg")) ** 2)

    population.distribution.refine(risk, _NODES, "the excess risk", 1e-14 * population.distribution.mean_square)
    return tried[-1]


def _as_population(population: Any) -> Population:
    if not isinstance(population, Population):
        raise TypeError(f"sample_sizes goes with a learning.Population, not {type(population).__name__}")
    return population


def _as_sizes(sample_sizes: Any) -> list[int]:
    sizes = [
        as_count(size, "a sample size", least=2) for size in as_array(sample_sizes, "sample_sizes", real=True).flat
    ]
    if not sizes:
        raise ValueError("sample_sizes is empty")
    return list(dict.fromkeys(sizes))


allow_underflow({"__all__": [], "__name__": __name__}, LearningCurves)

"""Any filters under any rules, on any problems, in one call."""

import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.experiments.catalogue import named
from spectral_ip.experiments.methods import labelled, labelled_filters, rules_for
from spectral_ip.experiments.noise import NoiseLike, as_noise
from spectral_ip.experiments.nonlinear_trial import NonlinearTrial
from spectral_ip.experiments.problem import TestProblem
from spectral_ip.experiments.rates import Guarantee
from spectral_ip.experiments.running import Job, gathered, least_errors
from spectral_ip.experiments.study import Case, Study
from spectral_ip.experiments.trial import Outcome, Trial
from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array, as_array, as_count
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.threads import serial_blas
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import Ivanov, Oracle, Rule
from spectral_ip.regularization.solve import prepare
from spectral_ip.spaces import coordinates

DEFAULT_FILTERS = ("tikhonov", "tsvd", "landweber", "cgls")
DEFAULT_RULES = ("auto", "gcv", "lcurve", "quasiopt", "discrepancy")

_VARIATIONAL_FILTERS = ("tikhonov", "iterated_tikhonov")
_BATCH_ENTRIES = 2**17
_SMALL = 512


def compare(
    problems: Any,
    filters: Any = None,
    rules: Any = None,
    noise_levels: Any = None,
    draws: int | None = None,
    *,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    sample_sizes: Any = None,
    noise: NoiseLike = "exact",
    error: Any = "reconstruction",
    seed: int = 0,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Solve problems × variants × filters × rules × noise levels × draws, and measure each error beside the oracle's.

    The first three arguments each take one item, a list, or a dict from labels to items.

    Parameters
    ----------
    problems : TestProblem, str or learning.Population
        A population goes with `sample_sizes`.
    filters : Filter or str, optional
        One whose parameter is set is applied as it is, under the rule "fixed". The default is tikhonov, tsvd, landweber
        and cgls; where a term is not quadratic, tikhonov and iterated_tikhonov; for a population, tikhonov.
    rules : Rule, str or function of the candidates, optional
        Those that need δ are told it. "ivanov" is told the norm of the solution, and "oracle" the solution. The default
        is auto, gcv, lcurve, quasiopt and discrepancy; for a population, gcv and oracle.
    noise_levels : float or sequence of float, optional
        δ/‖data‖; by default 0.01.
    draws : int, optional
        Every method gets the same draws: those of `problem.noisy(level, draws, noise=noise, seed=seed)`. The default is
        100, or 20 samples of a population.
    variants : dict, optional
        Labelled sets of keywords of `prepare`, such as `{"plain": {}, "positive": {"bounds": (0, None)}}`.
    sample_sizes : sequence of int, optional
        The numbers of examples to draw from a population. The error is then the excess risk.
    noise : {"exact", "white", "coloured", "worst"}, Noise or callable
    error : {"reconstruction", "residual"}, Operator, float or callable
        The norm of e = x − x_true, which is divided by that of x_true: ‖e‖ or ‖Ae‖; ‖Le‖ for an operator or matrix L;
        ‖(A*A)ᵃe‖ for a number a; or any function of e.
    seed : int
    executor : concurrent.futures.Executor, optional
        Runs the solves, with the same results. Processes need filters, rules and operators that pickle.
    progress : bool
        Whether to show a bar once the work has taken three seconds.
    **options
        Keywords of `prepare` for every problem, such as `bounds`, `penalty` or `covariance`.

    Returns
    -------
    Study

    Raises
    ------
    ValueError
        If a filter can serve no variant of a problem. Where a rule has no answer, the study notes the reason.

    Examples
    --------
    >>> import spectral_ip as sip
    >>> study = sip.compare("gravity", ["tikhonov", "tsvd"], "discrepancy", draws=5)
    >>> study.table()["filter"]
    ['tikhonov', 'tsvd']
    """
    seed = as_count(seed, "seed")
    if sample_sizes is not None:
        from spectral_ip.experiments.learning_curves import learning_curves

        usual = noise == "exact" and isinstance(error, str) and error == "reconstruction"
        if noise_levels is not None or variants is not None or options or not usual:
            raise ValueError(
                "a population has its own noise and is judged by the excess risk, so sample_sizes goes without "
                "noise_levels, noise, error, variants or options"
            )
        return learning_curves(problems, filters, rules, sample_sizes, draws, seed, executor, progress)

    given = labelled(problems, "problems", _as_problem, lambda problem: problem.name)
    tests, sets = {name: test.with_options(options) for name, test in given.items()}, _as_variants(variants)
    setups = {
        (name, variant): _Setup.of(test.with_options(changes), error, shared=executor is not None)
        for (name, test), (variant, changes) in itertools.product(tests.items(), sets.items())
    }
    methods = labelled_filters(_default_filters(list(setups.values())) if filters is None else filters)
    rules_of = rules_for(methods, DEFAULT_RULES if rules is None else rules)
    levels, model = _as_levels(0.01 if noise_levels is None else noise_levels), as_noise(noise)
    count = as_count(100 if draws is None else draws, "draws", least=1)
    solves = len(setups) * len(levels) * count * sum(map(len, rules_of.values()))
    require_memory(8 * solves, f"a study of {solves:,} solves", "use fewer draws")
    for name, filter in itertools.product(tests, methods.values()):
        if all(refusals := [setups[name, variant].refusal(filter) for variant in sets]):
            raise ValueError(refusals[0])

    def trials() -> Iterator[tuple[Any, Job]]:
        for (name, test), level in itertools.product(tests.items(), levels):
            batches = count if test.is_nonlinear else min(count * test.data.size // _BATCH_ENTRIES + 1, count)
            for i in range(batches):
                data = test.noisy(
                    level, range(i * count // batches, (i + 1) * count // batches), noise=model, seed=seed
                )
                for variant in sets:
                    setup = setups[name, variant]
                    delta = setup.delta(test, level, data)
                    problem, direct = setup.problem.with_noise(delta), list[Fit]()
                    for label, filter in methods.items():
                        told, shared = setup.informed(rules_of[label]), direct if executor is None else []
                        trial: Job = Trial(problem, data, filter, told, setup.oracle, shared)
                        if test.is_nonlinear:
                            trial = NonlinearTrial(setup.test, delta, data, filter, told, setup.oracle)
                        reason = setup.refusal(filter)
                        yield (name, variant, label, level), _Refused(data, len(told), reason) if reason else trial

    small = executor is None and all(max(test.data.size, np.size(test.solution)) <= _SMALL for test in tests.values())
    with serial_blas() if small else nullcontext():
        found = gathered(trials(), executor, solves, progress)

    cases = []
    for ((name, variant), setup), (label, filter) in itertools.product(setups.items(), methods.items()):
        for i, (title, rule) in enumerate(zip(rules_of[label], setup.informed(rules_of[label]), strict=True), 1):
            theory = Guarantee(setup.test, filter, rule and rule.tuning, setup.oracle.norm.power)
            for level in levels:
                outcomes = found[name, variant, label, level]
                own, least = outcomes[i], least_errors(outcomes)
                cases.append(
                    Case(name, label, title, level, own.errors, least, own.parameters, own.reasons, theory, variant)
                )
    return Study(tuple(cases), tests, methods, next(iter(setups.values())).oracle.norm.name, noise, seed, sets)


@dataclass(frozen=True, eq=False)
class _Setup:
    """One variant of one test problem, prepared."""

    test: TestProblem
    problem: Problem
    oracle: Oracle

    @classmethod
    def of(cls, test: TestProblem, error: Any, shared: bool) -> "_Setup":
        coordinates(test.operator.codomain, "compare")
        options = {key: value for key, value in test.options.items() if key != "start" or not test.is_nonlinear}
        problem = prepare(test.tangent, **options)
        if shared:
            problem.factorise()
        return cls(test, problem, Oracle(test.solution, error))

    def refusal(self, filter: Filter) -> str:
        """Return why no route serves this filter, if none does."""
        try:
            self.problem.is_direct(filter, None, 1)
        except ValueError as error:
            return str(error)
        return ""

    def delta(self, drawn: TestProblem, level: float, data: Array) -> float:
        """Return δ for these draws of a problem. A variant that weights the data otherwise gets it in its own norm."""
        if level == 0 or all(self.test.options.get(key) is drawn.options.get(key) for key in ("noise", "covariance")):
            return drawn.delta(level)
        noise = data - drawn.data[..., None]
        own, other = (np.linalg.norm(test.data_space.norm(noise)) for test in (self.test, drawn))
        return drawn.delta(level) * float(own / other)

    def informed(self, rules: dict[str, Rule | str | None]) -> tuple[Rule | None, ...]:
        """Return the rules, with those that are told about the solution in place of their names."""
        told = {"oracle": lambda: self.oracle, "ivanov": self._ivanov}
        return tuple(told[rule]() if isinstance(rule, str) else rule for rule in rules.values())

    def _ivanov(self) -> Rule:
        X, prior, L = self.problem.operator.domain, self.problem.model.prior, self.problem.model.form.penalty_operator
        change = X.block(self.test.solution, "solution")[0]
        change = change if prior is None else change - prior
        return Ivanov(float((X.norms(change) if L is None else L.codomain.norms(L.matmat(change)))[0]))


@dataclass(frozen=True, eq=False)
class _Refused:
    """Stands for the trial of a filter that this variant cannot take."""

    data: Array
    rules: int
    reason: str

    def __call__(self) -> list[Outcome]:
        return [Outcome.failed(self.data.shape[-1], self.reason)] * (1 + self.rules)


def _default_filters(setups: list[_Setup]) -> list[str]:
    def served(names: tuple[str, ...]) -> list[str]:
        filters = labelled_filters(names)
        return [name for name, filter in filters.items() if not any(setup.refusal(filter) for setup in setups)]

    usual = served(DEFAULT_FILTERS)
    return usual if len(usual) == len(DEFAULT_FILTERS) else served(_VARIATIONAL_FILTERS) or ["tikhonov"]


def _as_problem(problem: Any) -> TestProblem:
    if not isinstance(problem, str | TestProblem):
        raise TypeError(
            "a problem must be a name, one such as problems.shaw(n=64), your own as "
            "problems.TestProblem(operator, solution), or with sample_sizes= a learning.Population, "
            f"not {type(problem).__name__}"
        )
    return named(problem) if isinstance(problem, str) else problem


def _as_variants(variants: Any) -> dict[str, Mapping[str, Any]]:
    if variants is None:
        return {"": {}}
    if not isinstance(variants, Mapping) or not variants or not all(isinstance(v, Mapping) for v in variants.values()):
        raise TypeError(
            "variants must be a dict from labels to dicts of keywords, "
            "such as {'plain': {}, 'positive': {'bounds': (0, None)}}"
        )
    return labelled(variants, "variants", dict, str)


def _as_levels(noise_levels: Any) -> list[float]:
    levels = as_array(noise_levels, "noise_levels", real=True).ravel()
    if len(levels) == 0 or levels.min() < 0:
        raise ValueError(f"noise_levels must be one or more non-negative numbers, not {noise_levels}")
    return list(dict.fromkeys(levels.tolist()))

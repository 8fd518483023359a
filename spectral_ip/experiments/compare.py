"""Any filters under any rules, on any problems, in one call."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from spectral_ip.experiments.catalogue import named
from spectral_ip.experiments.noise import NoiseLike, as_noise
from spectral_ip.experiments.problem import TestProblem
from spectral_ip.experiments.rates import worst_case_exponent
from spectral_ip.experiments.study import Case, Study
from spectral_ip.experiments.trial import Outcome, Trial
from spectral_ip.filters import Filter, as_filter
from spectral_ip.linalg.arrays import as_array, as_count
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.threads import serial_blas
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import RULES, Auto, Ivanov, Oracle, Rule, as_rule
from spectral_ip.regularization.solve import prepare
from spectral_ip.spaces import coordinates

DEFAULT_FILTERS = ("tikhonov", "tsvd", "landweber", "cgls")
DEFAULT_RULES = ("auto", "gcv", "lcurve", "quasiopt", "discrepancy")
INFORMED_RULES = ("ivanov", "oracle")
"""Names of the rules that `compare` tells about the true solution: its norm, or all of it."""

_BATCH_ENTRIES = 2**17
_PENDING_ENTRIES = 2**27
_SMALL = 512


def compare(
    problems: Any,
    filters: Any = DEFAULT_FILTERS,
    rules: Any = DEFAULT_RULES,
    noise_levels: Any = 0.01,
    draws: int = 100,
    *,
    noise: NoiseLike = "exact",
    error: str = "reconstruction",
    seed: int = 0,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Solve problems × filters × rules × noise levels × draws, and measure each error beside the oracle's.

    The first three arguments each take one item, a list, or a dict from labels to items.

    Parameters
    ----------
    problems : TestProblem or str
    filters : Filter or str
        One whose parameter is set is applied as it is, under the rule "fixed".
    rules : Rule, str or function of the candidates
        Those that need δ are told it. "ivanov" is told the norm of the solution, and "oracle" the solution.
    noise_levels : float or sequence of float
        δ/‖data‖.
    draws : int
        Every filter and rule gets the same draws: those of `problem.noisy(level, draws, noise=noise, seed=seed)`.
    noise : {"exact", "white", "coloured", "worst"}, Noise or callable
    error : {"reconstruction", "residual"}
        ‖x − x_true‖/‖x_true‖ or ‖A(x − x_true)‖/‖Ax_true‖.
    seed : int
    executor : concurrent.futures.Executor, optional
        Runs the solves, with the same results. Processes need filters, rules and operators that pickle.
    progress : bool
        Whether to show a bar once the work has taken three seconds.
    **options
        Keywords of `prepare` for every problem, such as `bounds`, `penalty` or `covariance`. With bounds, the default
        filters are Tikhonov's and its iterated form.
    """
    tests = _labelled(problems, "problems", _as_problem, lambda problem: problem.name)
    if options:
        tests = {name: replace(test, options={**test.options, **options}) for name, test in tests.items()}
    if filters is DEFAULT_FILTERS and any(test.options.get("bounds") is not None for test in tests.values()):
        filters = ("tikhonov", "iterated_tikhonov")
    methods = _labelled(filters, "filters", as_filter, lambda filter: _describe(filter, type(filter).__name__))
    choosers = _labelled(rules, "rules", _as_rule, lambda rule: _describe(rule, rule.name))
    levels, draws = _as_levels(noise_levels), as_count(draws, "draws", least=1)
    model, seed = as_noise(noise), as_count(seed, "seed")
    rules_of = {name: choosers if f.parameter is None else {"fixed": None} for name, f in methods.items()}
    solves = len(tests) * len(levels) * draws * sum(map(len, rules_of.values()))
    require_memory(8 * solves, f"a study of {solves:,} solves", "use fewer draws")
    prepared = {name: _prepared(test, shared=executor is not None) for name, test in tests.items()}
    oracles = {name: Oracle(test.solution, error) for name, test in tests.items()}
    informed = {
        (name, label): tuple(_informed(rule, prepared[name], oracles[name]) for rule in rules_of[label].values())
        for name, label in itertools.product(tests, methods)
    }

    def trials() -> Iterator[tuple[Any, Trial]]:
        for (name, test), level in itertools.product(tests.items(), levels):
            problem, size = prepared[name].with_noise(test.delta(level)), test.data.size
            batches = min(draws * size // _BATCH_ENTRIES + 1, draws)
            for i in range(batches):
                which = range(i * draws // batches, (i + 1) * draws // batches)
                data = test.noisy(level, which, noise=model, seed=seed)
                direct: list[Fit] = []
                for label, filter in methods.items():
                    shared = direct if executor is None else []
                    trial = Trial(problem, data, filter, informed[name, label], oracles[name], shared)
                    yield (name, label, level), trial

    results: dict[Any, list[list[Outcome]]] = {}
    small = executor is None and all(max(test.data.size, np.size(test.solution)) <= _SMALL for test in tests.values())
    bar = progress_bar("comparing", solves, "solves", progress)
    with bar, serial_blas() if small else nullcontext():
        for key, outcomes in _run(trials(), executor):
            results.setdefault(key, []).append(outcomes)
            bar.update(sum(len(outcome.errors) for outcome in outcomes[1:]))

    cases = []
    for name, label in itertools.product(tests, methods):
        found = {
            level: [Outcome.joined(parts) for parts in zip(*results[name, label, level], strict=True)]
            for level in levels
        }
        # The oracle's search is local in the end, so where a rule happens to beat it, that is the best known.
        best = {
            level: np.minimum(o[0].errors, np.fmin.reduce([each.errors for each in o])) for level, o in found.items()
        }
        for i, (title, rule) in enumerate(zip(rules_of[label], informed[name, label], strict=True), 1):
            theory = worst_case_exponent(tests[name].smoothness, methods[label], rule, error)
            for level in levels:
                own = found[level][i]
                cases.append(
                    Case(name, label, title, level, own.errors, best[level], own.parameters, own.reasons, theory)
                )
    return Study(tuple(cases), tests, methods, error, noise, seed)


def _run(trials: Iterable[tuple[Any, Trial]], executor: Executor | None) -> Iterator[tuple[Any, list[Outcome]]]:
    """Yield the outcomes in order, with only so many trials submitted ahead that their data fit in memory."""
    if executor is None:
        yield from ((key, trial()) for key, trial in trials)
        return
    pending: deque[tuple[Any, Future[list[Outcome]]]] = deque()
    try:
        for key, trial in trials:
            pending.append((key, executor.submit(Trial.__call__, trial)))
            while pending and (pending[0][1].done() or len(pending) * trial.data.size > _PENDING_ENTRIES):
                key, future = pending.popleft()
                yield key, future.result()
        while pending:
            key, future = pending.popleft()
            yield key, future.result()
    finally:
        for _, future in pending:
            future.cancel()


def _prepared(test: TestProblem, shared: bool) -> Problem:
    coordinates(test.operator.codomain, "compare")
    problem = prepare(test.operator, **test.options)
    if shared:
        problem.factorise()
    return problem


def _informed(rule: Rule | str | None, problem: Problem, oracle: Oracle) -> Rule | None:
    if isinstance(rule, Auto):
        # It is judged as it is mostly used: without the noise level, which the other rules are told.
        return replace(rule, use_noise=False)
    if not isinstance(rule, str):
        return rule
    if rule == "oracle":
        return oracle
    X, prior, L = problem.operator.domain, problem.model.prior, problem.model.form.penalty_operator
    change = X.block(oracle.truth, "solution")[0]
    change = change if prior is None else change - prior
    return Ivanov(float((X.norms(change) if L is None else L.codomain.norms(L.matmat(change)))[0]))


def _labelled(items: Any, what: str, convert: Callable[[Any], Any], describe: Callable[[Any], str]) -> dict[str, Any]:
    """Return the items by their labels: a dict's keys, the names given, or else descriptions."""
    labelled: dict[str, Any] = {}
    several = isinstance(items, Iterable) and not isinstance(items, str)
    for key, item in (
        items.items() if isinstance(items, Mapping) else ((None, i) for i in (items if several else [items]))
    ):
        value = convert(item)
        label = str(key) if key is not None else item if isinstance(item, str) else describe(value)
        numbered = itertools.chain([label], (f"{label} ({i})" for i in itertools.count(2)))
        labelled[next(name for name in numbered if name not in labelled)] = value
    if not labelled:
        raise ValueError(f"{what} is empty")
    return labelled


def _describe(item: Filter | Rule, name: str) -> str:
    """Return the name, with the numbers that differ from their defaults."""
    defaults = {key: field.default for key, field in getattr(item, "__dataclass_fields__", {}).items()}
    numbers = [f"{k}={v:g}" for k, v in vars(item).items() if isinstance(v, int | float) and v != defaults.get(k)]
    return f"{name}({', '.join(numbers)})" if numbers else name


def _as_problem(problem: Any) -> TestProblem:
    if not isinstance(problem, str | TestProblem):
        raise TypeError(
            "a problem must be a name, one such as problems.shaw(n=64), or your own as "
            f"problems.TestProblem(operator, solution), not {type(problem).__name__}"
        )
    return named(problem) if isinstance(problem, str) else problem


def _as_rule(rule: Any) -> Rule | str:
    if isinstance(rule, str) and rule not in RULES:
        if rule not in INFORMED_RULES:
            raise ValueError(f"unknown rule {rule!r}; choose from {', '.join([*RULES, *INFORMED_RULES])}")
        return rule
    return as_rule(rule)


def _as_levels(noise_levels: Any) -> list[float]:
    levels = as_array(noise_levels, "noise_levels", real=True).ravel()
    if len(levels) == 0 or levels.min() < 0:
        raise ValueError(f"noise_levels must be one or more non-negative numbers, not {noise_levels}")
    return list(dict.fromkeys(levels.tolist()))

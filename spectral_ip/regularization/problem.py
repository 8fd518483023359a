"""`prepare`, and the one-call forms `solve`, `path` and `iterate`."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

from spectral_ip.filters import TSVD, Filter, as_filter
from spectral_ip.linalg.arrays import Array, as_array, as_count
from spectral_ip.linalg.bidiagonal import MOST_STEPS
from spectral_ip.operators import Operator, asoperator
from spectral_ip.operators.functional import shaped_like
from spectral_ip.regularization.binning import exact_candidates
from spectral_ip.regularization.bounded import BoundedSolver, as_box
from spectral_ip.regularization.constraints import solve_bounded
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.expansion import Fit
from spectral_ip.regularization.iterations import Iterate, steps
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.routes import Router
from spectral_ip.regularization.rules import Rule, as_rule
from spectral_ip.regularization.search import Criterion
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.standard_form import StandardForm
from spectral_ip.spaces import Block, coordinates

FilterLike: TypeAlias = Filter | type[Filter] | str
RuleLike: TypeAlias = Rule | type[Rule] | Criterion | str | None


class Problem:
    """An operator with its noise weights, penalty and prior, factorised once for any data, filter and rule."""

    def __init__(self, A: Operator, router: Router, box: tuple[Array, Array] | None, real: bool) -> None:
        self.operator, self.form, self.router, self.box, self.real = A, router.form, router, box, real

    @cached_property
    def bounded(self) -> BoundedSolver:
        """The solver for the bounds."""
        assert self.box is not None
        return BoundedSolver(self.form, self.box, self.router.seed)

    @cached_property
    def _split(self) -> "Problem":
        """The same problem with real and imaginary parts as separate data."""
        router = replace(self.router, form=self.form.with_split_data())
        return Problem(self.operator, router, self.box, self.real)

    def solve(self, y: Any, filter: FilterLike = "tikhonov", rule: RuleLike = None) -> Solution:
        """See `solve`."""
        data, single = self._data(y)
        if self._must_split(data):
            return self._split.solve(y, filter, rule)
        filter = as_filter(filter)
        if filter.parameter is not None and rule is not None:
            raise ValueError(f"{filter} already has its parameter; leave that out for the rule to choose it")
        chooser = as_rule(rule) if filter.parameter is None else None
        if self.box is not None:
            return solve_bounded(self, data, single, filter, chooser)
        fits: list[Fit] = []
        with self._reporting(data, fits, chooser):
            fits.extend(self.router.fits(self.form.reduce(data), filter, chooser))
        done = 0
        for fit in fits:
            for column, reason in fit.choice.failures.items():
                raise ParameterChoiceError(reason if single else f"column {done + column} of y: {reason}")
            done += len(fit.choice.p)
        return Solution.of(self, data, single, fits, chooser)

    def path(self, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None) -> Path:
        """See `path`."""
        data, _ = self._data(y)
        self._refuse_bounds("path")
        if self._must_split(data):
            return self._split.path(y, filter, parameters)
        filter = as_filter(filter)
        if data.shape[1] != 1:
            raise ValueError("path takes one right-hand side at a time")
        if filter.parameter is not None:
            raise ValueError(f"{filter} already has its parameter; pass the values wanted as parameters=")
        values = None if parameters is None else as_array(parameters, "parameters", real=True).ravel()
        wanted = None if values is None else [_checked_at(filter, value) for value in values]
        with self._reporting(data, [], None):
            expansion, p = self.router.path(self.form.reduce(data), filter, wanted)
        family = expansion.family(filter)
        if len(p) == 0:
            raise ValueError("there is no path: parameters is empty, or the operator is zero")
        return Path(self, data, expansion.fit(family.filter_at(p[0]), None), exact_candidates(family, p[:, None]))

    def iterate(self, y: Any, filter: FilterLike = "landweber") -> Iterator[Iterate]:
        """See `iterate`."""
        data, single = self._data(y)
        self._refuse_bounds("iterate")
        if self._must_split(data):
            return self._split.iterate(y, filter)
        A, reduced = self.form.operator, self.form.reduce(data).block

        def report(k: int, z: Block) -> Iterate:
            x = self.operator.domain.element(self.form.restore(z, data)[0] * 1, single)
            residual = A.codomain.norms(reduced - A.matmat(z))
            return Iterate(k, x, residual.item() if single else residual)

        return (report(k, z) for k, z in enumerate(steps(A, reduced, as_filter(filter)), 1))

    def column(self, j: int) -> "Problem":
        """Return the problem of one right-hand side, which differs only if each has its own prior."""
        if self.form.prior is None or self.form.prior.shape[1] == 1:
            return self
        router = copy.copy(self.router)
        router.form = copy.copy(self.form)
        router.form.prior = self.form.prior[:, [j]]
        return Problem(self.operator, router, self.box, self.real)

    @contextmanager
    def _reporting(self, data: Block, settled: list[Fit], rule: Rule | None) -> Iterator[None]:
        """Make the last iterate of the first right-hand side that does not settle a whole `Solution`."""
        try:
            yield
        except ConvergenceError as error:
            if isinstance(error.solution, Fit):
                j = len(settled)
                error.solution = Solution.of(self.column(j), data[:, [j]], True, [error.solution], rule)
            raise

    def _must_split(self, data: Block) -> bool:
        return self.real and data.dtype.kind == "c" and not self.form.split

    def _refuse_bounds(self, name: str) -> None:
        if self.box is not None:
            raise ValueError(f"{name} does not take bounds; call solve with each Tikhonov(lam)")

    def _data(self, y: Any) -> tuple[Block, bool]:
        block, single = self.operator.codomain.block(y, "y")
        return block * 1, single

    def __repr__(self) -> str:
        return f"Problem({self.operator}, {self.form.free} unpenalised terms)"


def _checked_at(filter: Filter, value: float) -> Filter:
    if isinstance(filter, TSVD):
        return TSVD(rank=as_count(value, "rank"))
    fixed = filter.at(value)
    fixed.__post_init__()
    return fixed


def prepare(
    A: Any,
    *,
    noise: Any = None,
    covariance: Any = None,
    penalty: Any = None,
    prior: Any = None,
    nuisance: Any = None,
    bounds: Any = None,
    real: bool = False,
    method: str = "auto",
    seed: int = 0,
    tolerance: float | None = None,
    max_steps: int = MOST_STEPS,
) -> Problem:
    """Set up min ‖Ax + Nc − y‖² + λ‖L(x − x₀)‖², to be solved for many y.

    Parameters
    ----------
    A : Operator, array, sparse matrix, or SciPy or PyLops operator
    noise : float or array, optional
        The standard deviation of each data entry. It weights the data, and gives rules their noise level.
    covariance : matrix, optional
        The covariance of the flattened data, for correlated noise, in place of `noise`.
    penalty : Operator or matrix, optional
        L, which may have a null space. The default is the domain's own norm.
    prior : element of the domain, optional
        x₀.
    nuisance : data element, a list of them, or an array with a trailing axis, optional
        The columns of N: terms such as a baseline, fitted without penalty.
    bounds : pair, optional
        (lower, upper), each None, a number, an element or a callable. They bind the entries of x, and make it real.
    real : bool
        Seek real x and nuisance coefficients, though the operator or the data are complex.
    method : {"auto", "svd", "golub-kahan"}
        "svd" pays for a whole decomposition even of a large operator, which suits many later solves.
    seed : int
        For the random probes of the Golub–Kahan route.
    tolerance, max_steps : float and int
        That route stops when x changes by less than `tolerance`, by default 5e-6 (1e-8 for a dense matrix), relative
        to its norm. If it reaches `max_steps` first, it raises `ConvergenceError`.
    """
    A, real = asoperator(A), real or bounds is not None
    box = None if bounds is None else as_box(bounds, coordinates(A.domain, "bounds"))
    form = StandardForm(A, noise, penalty, prior, nuisance, covariance, real)
    return Problem(A, Router(form, method, seed, tolerance, max_steps), box, real)


def solve(A: Any, y: Any, filter: FilterLike = "tikhonov", rule: RuleLike = None, **options: Any) -> Solution:
    """Return the regularised solution x = g(A*A)A*y of Ax = y.

    Parameters
    ----------
    A : Operator, array, sparse matrix, or SciPy or PyLops operator
    y : element of the codomain
        A trailing axis holds separate right-hand sides, each of which gets its own parameter.
    filter : Filter or str
        With its parameter set, as in `Tikhonov(1e-4)`, it is applied as it is.
    rule : Rule or str, optional
        Chooses the parameter otherwise. The default needs no noise level.
    **options
        `noise`, `penalty`, `prior` and the others of `prepare`.

    Raises
    ------
    ParameterChoiceError
        If the rule has no answer. The default rule always has one.
    """
    for name, example in (("lam", "Tikhonov(lam)"), ("rank", "TSVD(rank)"), ("iterations", "Landweber(iterations)")):
        if name in options:
            raise TypeError(f"{name} belongs to the filter: write solve(A, y, {example})")
    return prepare(shaped_like(A, y), **options).solve(y, filter, rule)


def path(A: Any, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None, **options: Any) -> Path:
    """Return the solutions at these `parameters`, or across the whole spectrum from the most regularised on."""
    return prepare(shaped_like(A, y), **options).path(y, filter, parameters)


def iterate(A: Any, y: Any, filter: FilterLike = "landweber", **options: Any) -> Iterator[Iterate]:
    """Yield the steps of Landweber, the ν-method, CGLS or iterated Tikhonov, using only A and A*.

    It stops at the filter's number of iterations. Without one it goes on for ever, or until CGLS has converged.
    """
    return prepare(shaped_like(A, y), **options).iterate(y, filter)

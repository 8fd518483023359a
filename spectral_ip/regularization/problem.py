"""`prepare`, and the one-call forms `solve`, `path` and `iterate`."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from spectral_ip.filters import TSVD, Filter, as_filter
from spectral_ip.linalg.arrays import Array, as_array, as_count
from spectral_ip.operators import Operator, asoperator
from spectral_ip.regularization.bounded import BoundedSolver, as_box
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.constraints import solve_bounded
from spectral_ip.regularization.errors import ParameterChoiceError
from spectral_ip.regularization.expansion import Expansion
from spectral_ip.regularization.iterations import Iterate, steps
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.routes import Router
from spectral_ip.regularization.rules import Rule, as_rule
from spectral_ip.regularization.search import DENSITY
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.standard_form import StandardForm
from spectral_ip.spaces import Block, coordinates

FilterLike: TypeAlias = Filter | type[Filter] | str
RuleLike: TypeAlias = Rule | type[Rule] | str | None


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
        router = Router(self.form.with_split_data(), self.router.method, self.router.seed)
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
        fits, done = list(self.router.fits(self.form.reduce(data), filter, chooser)), 0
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
        expansion = Expansion.exact(self.form, self.router.system, self.form.reduce(data))
        family = expansion.family(filter)
        if parameters is None:
            grid = family.grid(DENSITY)
            p = grid[family.textbook(grid) | (isinstance(filter, TSVD) & (grid > 0))]
        else:
            values = as_array(parameters, "parameters", real=True).ravel()
            p = np.array([expansion.family(_checked_at(filter, value)).position() for value in values])
        if len(p) == 0:
            raise ValueError("there is no path: parameters is empty, or the operator is zero")
        return Path(self, data, expansion.fit(family.filter_at(p[0]), None), Candidates(family, p[:, None]))

    def iterate(self, y: Any, filter: FilterLike = "landweber") -> Iterator[Iterate]:
        """See `iterate`."""
        data, single = self._data(y)
        self._refuse_bounds("iterate")
        if self._must_split(data):
            return self._split.iterate(y, filter)
        A, reduced = self.form.operator, self.form.reduce(data)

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
    """
    A, real = asoperator(A), real or bounds is not None
    box = None if bounds is None else as_box(bounds, coordinates(A.domain, "bounds"))
    form = StandardForm(A, noise, penalty, prior, nuisance, covariance, real)
    return Problem(A, Router(form, method, seed), box, real)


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
    return prepare(A, **options).solve(y, filter, rule)


def path(A: Any, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None, **options: Any) -> Path:
    """Return the solutions at these `parameters`, or across the whole spectrum from the most regularised on."""
    return prepare(A, **options).path(y, filter, parameters)


def iterate(A: Any, y: Any, filter: FilterLike = "landweber", **options: Any) -> Iterator[Iterate]:
    """Yield the steps of Landweber, the ν-method, CGLS or iterated Tikhonov, using only A and A*.

    It stops at the filter's number of iterations. Without one it goes on for ever, or until CGLS has converged.
    """
    return prepare(A, **options).iterate(y, filter)

"""`prepare`, and the one-call forms `solve`, `path` and `iterate`."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from spectral_ip.filters import TSVD, Filter, as_filter
from spectral_ip.linalg.arrays import as_array, as_count
from spectral_ip.operators import asoperator
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.errors import ParameterChoiceError
from spectral_ip.regularization.expansion import Expansion
from spectral_ip.regularization.iterations import Iterate, steps
from spectral_ip.regularization.routes import Router
from spectral_ip.regularization.rules import Rule, as_rule
from spectral_ip.regularization.search import DENSITY
from spectral_ip.regularization.solution import Path, Solution
from spectral_ip.regularization.standard_form import StandardForm
from spectral_ip.spaces import Block

FilterLike: TypeAlias = Filter | type[Filter] | str
RuleLike: TypeAlias = Rule | type[Rule] | str | None


class Problem:
    """An operator with its noise weights, penalty and prior, factorised once for any data, filter and rule."""

    def __init__(self, A: Any, form: StandardForm, router: Router) -> None:
        self.operator, self.form, self.router = A, form, router

    def solve(self, y: Any, filter: FilterLike = "tikhonov", rule: RuleLike = None) -> Solution:
        """See `solve`."""
        data, single = self._data(y)
        filter = as_filter(filter)
        if filter.parameter is not None and rule is not None:
            raise ValueError(f"{filter} already has its parameter; leave that out for the rule to choose it")
        chooser = as_rule(rule) if filter.parameter is None else None
        fits, done = list(self.router.fits(self.form.reduce(data), filter, chooser)), 0
        for fit in fits:
            for column, reason in fit.choice.failures.items():
                raise ParameterChoiceError(reason if single else f"column {done + column} of y: {reason}")
            done += len(fit.choice.p)
        return Solution.of(self, data, single, fits, chooser)

    def path(self, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None) -> Path:
        """See `path`."""
        data, _ = self._data(y)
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
        A, reduced = self.form.operator, self.form.reduce(data)

        def report(k: int, z: Block) -> Iterate:
            x = self.operator.domain.element(self.form.restore(z, data)[0] * 1, single)
            residual = A.codomain.norms(reduced - A.matmat(z))
            return Iterate(k, x, residual.item() if single else residual)

        return (report(k, z) for k, z in enumerate(steps(A, reduced, as_filter(filter)), 1))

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
    penalty: Any = None,
    prior: Any = None,
    nuisance: Any = None,
    method: str = "auto",
    seed: int = 0,
) -> Problem:
    """Set up min ‖Ax + Nc − y‖² + λ‖L(x − x₀)‖², to be solved for many y.

    Parameters
    ----------
    A : Operator, array, sparse matrix, or SciPy or PyLops operator
    noise : float or array, optional
        The standard deviation of each data entry. It weights the data, and gives rules their noise level.
    penalty : Operator or matrix, optional
        L, which may have a null space. The default is the domain's own norm.
    prior : element of the domain, optional
        x₀.
    nuisance : data element, a list of them, or an array with a trailing axis, optional
        The columns of N: terms such as a baseline, fitted without penalty.
    method : {"auto", "svd", "golub-kahan"}
        "svd" pays for a whole decomposition even of a large operator, which suits many later solves.
    seed : int
        For the random probes of the Golub–Kahan route.
    """
    A = asoperator(A)
    form = StandardForm(A, noise, penalty, prior, nuisance)
    return Problem(A, form, Router(form, method, seed))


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
    return prepare(A, **options).solve(y, filter, rule)


def path(A: Any, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None, **options: Any) -> Path:
    """Return the solutions at these `parameters`, or across the whole spectrum from the most regularised on."""
    return prepare(A, **options).path(y, filter, parameters)


def iterate(A: Any, y: Any, filter: FilterLike = "landweber", **options: Any) -> Iterator[Iterate]:
    """Yield the steps of Landweber, the ν-method, CGLS or iterated Tikhonov, using only A and A*.

    It stops at the filter's number of iterations. Without one it goes on for ever, or until CGLS has converged.
    """
    return prepare(A, **options).iterate(y, filter)

"""A model prepared for any data, filter and rule."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from spectral_ip.filters import Filter, as_filter
from spectral_ip.linalg.arrays import as_array
from spectral_ip.operators import SingularSystem
from spectral_ip.operators.decompose import is_small
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.iterations import Iterate, steps
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.routes import ROUTES
from spectral_ip.regularization.routes.base import Request, Settings
from spectral_ip.regularization.rules import Auto, Rule, as_rule
from spectral_ip.regularization.rules.choose import Chooser
from spectral_ip.regularization.rules.search import Criterion
from spectral_ip.regularization.solution import Solution
from spectral_ip.spaces import Block

FilterLike: TypeAlias = Filter | type[Filter] | str
RuleLike: TypeAlias = Rule | type[Rule] | Criterion | str | None


class Problem:
    """An operator with its noise weights, penalty and prior, factorised once for any data, filter and rule.

    `prepare` makes one.

    Attributes
    ----------
    operator : Operator

    Examples
    --------
    >>> problem = sip.prepare(np.diag([1.0, 2.0]))
    >>> problem.solve([2, 5], sip.Tikhonov(1)).x
    array([1., 2.])
    """

    def __init__(self, model: Model, settings: Settings) -> None:
        self.operator, self.model, self.settings = model.operator, model, settings

    def solve(self, y: Any, filter: FilterLike = "tikhonov", rule: RuleLike = None) -> Solution:
        """See `solve`."""
        (data, single), filter = self._data(y), self.model.default_for(as_filter(filter))
        if filter.parameter is not None and rule is not None:
            raise ValueError(f"{filter} already has its parameter; leave that out for the rule to choose it")
        chosen = as_rule(rule) if filter.parameter is None else None
        fits: list[Fit] = []
        with self._reporting(chosen):
            for fit in self._request(filter, chosen, data.count).fits(data):
                for column, reason in fit.choice.failures.items():
                    done = sum(earlier.family.count for earlier in fits)
                    raise ParameterChoiceError(reason if single else f"column {done + column} of y: {reason}")
                fits.append(fit)
        solution = Solution.of(self, data.y, single, fits, chosen)
        return solution if single else replace(solution, filter=filter)

    def path(self, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None) -> Path:
        """See `path`."""
        (data, _), filter = self._data(y), self.model.default_for(as_filter(filter))
        if data.count != 1:
            raise ValueError("path takes one right-hand side at a time")
        if filter.parameter is not None:
            raise ValueError(f"{filter} already has its parameter; pass the values wanted as parameters=")
        values = None if parameters is None else as_array(parameters, "parameters", real=True).ravel()
        wanted = None if values is None else [filter.reporting(value) for value in values]
        request = self._request(filter, None, np.inf)
        with self._reporting(None):
            fit, p = request.route(data.model).path(request, data, wanted)
        if wanted is not None:
            p = np.array([fit.family.position(one) for one in wanted])
        if len(p) == 0:
            raise ValueError("there is no path: parameters is empty, or the operator is zero")
        return Path(self, fit, fit.family.reported(p[:, None]))

    def iterate(self, y: Any, filter: FilterLike = "landweber") -> Iterator[Iterate]:
        """See `iterate`."""
        data, single = self._data(y)
        if not self.model.is_quadratic:
            raise ValueError(
                "iterate does not take bounds, constraints, counts, TotalVariation or Sparsity; call solve or path"
            )
        A = data.model.form.operator

        def report(k: int, z: Block) -> Iterate:
            x = self.operator.domain.element(data.restore(z)[0] * 1, single)
            residual = A.codomain.norms(data.reduced - A.matmat(z))
            return Iterate(k, x, residual.item() if single else residual)

        return (report(k, z) for k, z in enumerate(steps(A, data.reduced, as_filter(filter)), 1))

    def fits(self, y: Any, filter: Filter, rule: Rule | None = None) -> Iterator[Fit]:
        """Yield the fits that cover the columns of y, each with its family. A rule's failures are noted, not raised."""
        data = self._data(y)[0]
        return self._request(filter, rule, data.count).fits(data)

    def is_direct(self, filter: Filter, rule: Rule | None, columns: int) -> bool:
        """Return whether such fits hold a whole expansion of the data, which serves other filters and rules too."""
        return self._request(filter, rule, columns).route(self.model).direct

    @property
    def system(self) -> SingularSystem:
        """The nonzero singular system of the standard form."""
        return self.model.form.system

    def factorise(self) -> None:
        """Decompose a small operator now, so that copies sent to other processes take the result along."""
        A = self.model.form.operator
        if self.settings.method != "golub-kahan" and A.cheap_svd is None and is_small(A):
            A.svd()

    def column(self, j: int) -> "Problem":
        """Return the problem of one right-hand side, which differs only if each has its own prior."""
        return type(self)(self.model.columns([j]), self.settings)

    def with_noise(self, delta: float) -> "Problem":
        """Return the problem with ‖noise‖ = δ, in the weighted norm. It shares this one's factorisation."""
        level = delta / np.sqrt(getattr(self.model.form.weighted.codomain, "dim", 1))
        return type(self)(replace(self.model, noise=level), self.settings)

    def with_penalty(self, penalty: Any) -> "Problem":
        """Return the problem with another penalty, which is not one to be chosen."""
        return self if penalty is self.model.penalty else type(self)(self.model.with_penalty(penalty), self.settings)

    def _request(self, filter: Filter, rule: Rule | None, columns: float) -> Request:
        chooser = None if rule is None else Chooser(rule)
        return Request(self.model.default_for(filter), chooser, columns, self.settings, Chooser(Auto()), tuple(ROUTES))

    def _data(self, y: Any) -> tuple[Data, bool]:
        block, single = self.operator.codomain.block(y, "y")
        return Data.of(self.model.for_data(block), block * 1), single

    @contextmanager
    def _reporting(self, rule: Rule | None) -> Iterator[None]:
        """Make the last iterate of a right-hand side that does not settle a whole `Solution`."""
        try:
            yield
        except ConvergenceError as error:
            if isinstance(fit := error.solution, Fit):
                error.solution = Solution.of(Problem(fit.model, self.settings), fit.family.data.y, True, [fit], rule)
            raise

    def __repr__(self) -> str:
        return f"Problem({self.operator}, {self.model.form.free} unpenalised terms)"

"""The choice between a singular system and a Krylov projection. It depends on the problem, never on what is cached."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from spectral_ip.filters import TSVD, Filter
from spectral_ip.operators import SingularSystem
from spectral_ip.operators.decompose import is_small, is_stored
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.expansion import Expansion, Fit
from spectral_ip.regularization.krylov import Projection
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.standard_form import StandardForm
from spectral_ip.spaces import Block

METHODS = ("auto", "svd", "golub-kahan")
_FEW_COLUMNS = 4
_BATCH_ENTRIES = 2**16
_DENSE_ENTRIES = 2.5e7
_MOST_STEPS = 2000


class Router:
    """Fits data by the fastest route that the standard form allows."""

    def __init__(self, form: StandardForm, method: str, seed: int) -> None:
        if method not in METHODS:
            raise ValueError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
        self.form, self.method, self.seed = form, method, seed

    @cached_property
    def system(self) -> SingularSystem:
        """The nonzero singular system of Ā."""
        system = self.form.operator.svd()
        if system.outside:
            raise ValueError(
                "the operator is not compact: it is a multiple of the identity on most of the RKHS; use pinv()"
            )
        return self.form.trusted(system)

    def fits(self, data: Block, filter: Filter, rule: Rule | None) -> Iterator[Fit]:
        """Yield fits that cover the columns of the data in order."""
        count, done = data.shape[1], 0
        if self._projects(filter, count) and not (rule and "leverages" in rule.needs):
            while done < count and (fit := self._projected(data[:, [done]], filter, rule)) is not None:
                yield fit
                done += 1
        if done < count:
            batch = max(_BATCH_ENTRIES // max(len(self.system.sigma), 1), 1)
            for start in range(done, count, batch):
                yield Expansion.exact(self.form, self.system, data[:, start : start + batch]).fit(filter, rule)

    @property
    def _can_be_dense(self) -> bool:
        return is_stored(self.form.operator) or bool(np.prod(self.form.operator.shape, dtype=float) <= _DENSE_ENTRIES)

    def _projects(self, filter: Filter, count: int) -> bool:
        A = self.form.operator
        if self.method != "auto" or isinstance(filter, TSVD):
            return self.method == "golub-kahan" and not isinstance(filter, TSVD)
        if A.cheap_svd is not None or is_small(A):
            return False
        return not self._can_be_dense or (count <= _FEW_COLUMNS and min(A.shape) > 500)

    def _projected(self, data: Block, filter: Filter, rule: Rule | None) -> Fit | None:
        """Return the fit by Golub–Kahan, or None where the SVD turns out to be the faster way."""
        A = self.form.operator
        if not data.any():
            nothing = SingularSystem.empty(A.domain, A.codomain, "golub-kahan")
            return Expansion.exact(self.form, nothing, data).fit(filter, rule)
        fallback = self.method == "auto" and self._can_be_dense
        most_steps = min(A.shape) // 4 if fallback else _MOST_STEPS
        fit, settled = Projection(self.form, data, self.seed).settle(filter, rule, 1e-8, most_steps)
        if not settled and not fallback and not fit.choice.failures:
            raise ConvergenceError(f"Golub–Kahan did not settle in {most_steps} steps; regularise more", fit)
        return fit if settled or not fallback else None

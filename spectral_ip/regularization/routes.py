"""The choice between a singular system and a Krylov projection. It depends on the problem, never on what is cached."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.filters import TSVD, Filter, Tikhonov
from spectral_ip.linalg.arrays import Array, as_count, as_positive
from spectral_ip.linalg.bidiagonal import BASIS_BYTES, MOST_STEPS
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.operators import SingularSystem
from spectral_ip.operators.decompose import can_be_dense, is_small, is_stored
from spectral_ip.regularization import binning, truncation
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.expansion import Expansion, Fit
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.krylov import METHOD, Effort, Projection
from spectral_ip.regularization.penalty import NO_INVERSE
from spectral_ip.regularization.pencil import Pencil
from spectral_ip.regularization.portrait import Vectors
from spectral_ip.regularization.rules import Auto, Rule
from spectral_ip.regularization.search import DENSITY
from spectral_ip.regularization.standard_form import Reduced, StandardForm

METHODS = ("auto", "svd", METHOD)
_FEW_COLUMNS = 4
_BATCH_ENTRIES = 2**16


@dataclass(eq=False)
class Router:
    """Fits data by the fastest route that the standard form allows. The fields are those of `prepare`."""

    form: StandardForm
    method: str = "auto"
    seed: int = 0
    tolerance: float | None = None
    max_steps: int = MOST_STEPS

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        self.max_steps = as_count(self.max_steps, "max_steps", least=1)
        if self.tolerance is not None and as_positive(self.tolerance, "tolerance") >= 1:
            raise ValueError(f"tolerance is relative and must be less than 1, not {self.tolerance}")

    @cached_property
    def system(self) -> SingularSystem:
        """The nonzero singular system of Ā."""
        system = self.form.operator.svd()
        if system.outside:
            raise ValueError(
                "the operator is not compact: it is a multiple of the identity on most of the RKHS; use pinv()"
            )
        return self.form.trusted(system)

    @cached_property
    def _vectors(self) -> Vectors:
        return Vectors(self.form, replace(self.form.operator.svd(), cutoff=self.system.cutoff))

    def fits(self, data: Reduced, filter: Filter, rule: Rule | None) -> Iterator[Fit]:
        """Yield fits that cover the columns of the data in order.

        If one does not settle, `ConvergenceError` follows it, with the fit as its `solution`.
        """
        count, done = data.block.shape[1], 0
        if self._projects(filter, rule, count):
            while done < count and (fit := self._projected(data.columns([done]), filter, rule, count)) is not None:
                yield fit
                done += 1
        if done < count:
            batch = max(_BATCH_ENTRIES // max(len(self.system.sigma), 1), 1)
            for start in range(done, count, batch):
                block = data.columns(slice(start, start + batch))
                yield Expansion.exact(self.form, self.system, block, self._vectors).fit(filter, rule)

    def is_exact(self, filter: Filter, rule: Rule | None, count: int) -> bool:
        """Whether this many right-hand sides are expanded in the singular system, which then serves other rules too."""
        return not self._projects(filter, rule, count)

    def path(self, data: Reduced, filter: Filter, wanted: list[Filter] | None) -> tuple[Expansion, Array]:
        """Return an expansion of one right-hand side, and the positions in it of the `wanted` filters.

        By default they cross the spectrum; matrix-free, they pass the default rule's choice and end where settled.
        """
        if self._projects(filter, None, np.inf) and data.block.any() and wanted != []:
            with progress_bar("Golub–Kahan") as bar:
                expansion, p = self._projected_path(data, filter, wanted, self._effort(bar))
        else:
            system = self._nothing if self._projects(filter, None, np.inf) else self.system
            expansion = Expansion.exact(self.form, system, data)
            p = _across(expansion.family(filter))
        return expansion, p if wanted is None else _positions(expansion, wanted)

    @property
    def _by_solves(self) -> bool:
        """Whether Tikhonov takes the rational route.

        On an image, a penalty's inverse has thousands of large singular values, each of which costs Golub–Kahan a step.
        """
        symbol = None if self.form.penalty is None else self.form.penalty.symbol
        on_an_image = symbol is not None and len(symbol.axes) > 1
        return self.form.implicit or (on_an_image and self.method == "auto" and not can_be_dense(self.form.operator))

    @property
    def _nothing(self) -> SingularSystem:
        return SingularSystem.empty(self.form.operator.domain, self.form.operator.codomain, METHOD)

    def _projects(self, filter: Filter, rule: Rule | None, count: float) -> bool:
        A, leverages = self.form.operator, rule is not None and "leverages" in rule.needs
        if self.form.implicit and (type(filter) is not Tikhonov or self.method == "svd"):
            raise ValueError(NO_INVERSE)
        if self.form.implicit or self.method != "auto":
            projects = self.method != "svd"
        elif A.cheap_svd is not None or is_small(A):
            return False
        else:
            quick = count <= _FEW_COLUMNS and min(A.shape) > 500 and not isinstance(filter, TSVD)
            projects = quick or not can_be_dense(A)
        if rule is not None and leverages and projects and (self.form.implicit or not (can_be_dense(A) or A.cheap_svd)):
            raise ValueError(
                f"{rule.name} needs every singular vector, and the operator is too large for a dense SVD; "
                "use GCV, which averages the leverages, or insist with method='svd'"
            )
        return projects and not leverages

    def _effort(self, bar: Any) -> Effort:
        # A dense matrix promises the SVD's answer; for the others each further digit costs real time.
        tolerance = self.tolerance or (1e-8 if is_stored(self.form.weighted) else 5e-6)
        return Effort(tolerance, self.max_steps, bar.update)

    def _projected(self, data: Reduced, filter: Filter, rule: Rule | None, count: int) -> Fit | None:
        """Return the fit from the operator's action, or None where the SVD turns out to be the faster way."""
        if not data.block.any():
            return Expansion.exact(self.form, self._nothing, data).fit(filter, rule)
        A = self.form.operator
        fallback = self.method == "auto" and not self.form.implicit and can_be_dense(A)
        with progress_bar("Golub–Kahan") as bar:
            effort = self._effort(bar)
            if isinstance(filter, Tikhonov) and self._by_solves:
                return self._checked(*Pencil(self.form, data, self.seed, effort).settle(filter, rule))
            if isinstance(filter, TSVD):
                return self._truncated(data, filter, rule, effort)
            effort = replace(effort, steps=min(effort.steps, min(A.shape) // 4)) if fallback else effort
            projection = Projection(self.form, data, self.seed, effort, rule is not None)
            fit, settled = projection.settle(filter, rule)
        if fallback and not settled:
            return None
        if count > 1 and count * projection.process.nbytes > BASIS_BYTES:
            # The solution is cached before the basis that it comes from is freed.
            _ = fit.z
            projection.process.release()
        return self._checked(fit, settled)

    def _truncated(self, data: Reduced, filter: TSVD, rule: Rule | None, effort: Effort) -> Fit:
        """Return the exact truncation if its rank is low, and otherwise the truncation of a projection."""
        rank = filter.rank
        if rank is not None and (fit := truncation.by_triplets(self.form, data, filter, None, rank)):
            return fit
        rough = replace(effort, tolerance=max(effort.tolerance, 1e-4))
        projection = Projection(self.form, data, self.seed, rough, rule is not None)
        if rank is not None:
            smooth, settled = projection.fit(Tikhonov(0), None, None), False
        else:
            edge = None if rule else filter.lam if filter.threshold is None else filter.threshold**2
            smooth, settled = projection.settle(Tikhonov(edge), rule)
            if smooth.choice.failures:
                return smooth
            if fit := truncation.by_triplets(self.form, data, filter, rule, smooth.chosen.dof.item()):
                return fit
            # More Ritz values make a sharper cut.
            projection.advance(max(projection.process.steps, 128))
            smooth = projection.expansion(Tikhonov(), smooth, deep=True).fit(Tikhonov(0), None)
        fit = truncation.soft_cut(smooth.expansion).fit(filter, rule)
        if rule is None:
            raise ConvergenceError(
                f"{filter} needs more than {truncation.most_triplets(self.form)} triplets, too many to compute "
                "matrix-free; let a rule choose the rank, use a smooth filter, or pay for method='svd'",
                fit,
            )
        return self._checked(fit, settled)

    def _projected_path(
        self, data: Reduced, filter: Filter, wanted: list[Filter] | None, effort: Effort
    ) -> tuple[Expansion, Array]:
        if isinstance(filter, TSVD):
            longest = filter if wanted is None else TSVD(rank=max(one.parameter for one in wanted))
            expansion = self._truncated(data, longest, None if wanted else Auto(), effort).expansion
            return expansion, _across(expansion.family(filter))
        if isinstance(filter, Tikhonov) and self._by_solves:
            pencil = Pencil(self.form, data, self.seed, effort)
            if wanted is None:
                best = self._checked(*pencil.settle(filter, Auto())).chosen.parameter.item()
                wanted = [filter.at(lam) for lam in best * np.logspace(3, -1, 17)]
            converged = [pencil.solve_at(one.lam) for one in wanted]
            expansion = self._checked(pencil.expansion().fit(wanted[-1], None), all(converged)).expansion
            return expansion, _positions(expansion, wanted)
        projection = Projection(self.form, data, self.seed, effort, wanted is None)
        if wanted is not None:
            weakest = wanted[_positions(projection.expansion(filter, None), wanted).argmax()]
            return self._checked(*projection.settle(weakest, None)).expansion, np.zeros(0)
        fit = projection.settle(filter, Auto())[0]
        steps = projection.process.steps
        projection.advance(2 * steps)
        projection.advance(steps // 4 + 8)
        family = projection.expansion(filter, fit, deep=True).family(filter)
        p = _across(family)
        return family.expansion, p[np.logical_and.accumulate(projection.settled(family, p))]

    def _checked(self, fit: Fit, settled: bool) -> Fit:
        if not settled and not fit.choice.failures:
            raise ConvergenceError(
                f"the solution does not settle in {self.max_steps} steps; regularise more (on noise-free data a rule "
                "hardly does), raise max_steps or tolerance, pay for method='svd', "
                "or take the last iterate from this error's solution",
                fit,
            )
        return fit


def _positions(expansion: Expansion, filters: list[Filter]) -> Array:
    return np.array([expansion.family(filter).position() for filter in filters])


def _across(family: Family) -> Array:
    """Return positions across the spectrum, from the most regularised on."""
    if isinstance(family.filter, TSVD):
        return binning.cuts(family.spectrum)[1:] * 1.0
    grid = family.grid(DENSITY)
    positions: Array = grid[family.textbook(grid)]
    return positions

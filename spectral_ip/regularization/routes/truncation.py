"""The truncated SVD of an operator that is known only by its action."""

from dataclasses import replace
from typing import Any

import numpy as np

from spectral_ip.filters import Filter, Tikhonov
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.bidiagonal import BASIS_BYTES
from spectral_ip.operators.decompose import lanczos_system
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.model.standard_form import StandardForm
from spectral_ip.regularization.routes.base import Request
from spectral_ip.regularization.routes.golub_kahan import Projection
from spectral_ip.regularization.routes.linear import fitted
from spectral_ip.regularization.routes.matrix_free import Effort, MatrixFree, judged

SOFT_CUT = "golub-kahan, soft cut"
_MOST_TRIPLETS = 512


class Truncation(MatrixFree):
    """Computes the exact truncation if its rank is low, and otherwise truncates a projection."""

    def accepts(self, request: Request, model: Model) -> bool:
        return super().accepts(request, model) and request.filter.truncates

    def grow(self, request: Request, data: Data, effort: Effort) -> Fit:
        filter: Any = request.filter
        if filter.rank is not None and (fit := by_triplets(request, data, filter.rank)):
            return fit
        rough = replace(effort, tolerance=max(effort.tolerance, 1e-4))
        projection = Projection(data, request.settings.seed, rough, request.chooser is not None)
        if filter.rank is not None:
            expansion, has_settled = projection.expansion(Tikhonov(), None, 0.5), False
        else:
            edge = filter.lam if filter.threshold is None else filter.threshold**2
            smooth, has_settled = projection.settle(replace(request, filter=Tikhonov(edge)))
            if smooth.choice.failures:
                return smooth
            if fit := by_triplets(request, data, smooth.chosen.dof.item()):
                return fit
            # More Ritz values make a sharper cut.
            projection.advance(max(projection.process.steps, 128))
            expansion = projection.expansion(Tikhonov(), smooth, deep=True)
        fit = fitted(request, soft_cut(expansion))
        if request.chooser is not None:
            return judged(fit, has_settled, request)
        reason = (
            f"{filter} needs more than {most_triplets(data.model.form)} triplets, too many to compute "
            "matrix-free; let a rule choose the rank, use a smooth filter, or pay for method='svd'"
        )
        return replace(fit, unsettled=reason)

    def grow_path(self, request: Request, data: Data, wanted: list[Filter] | None, effort: Effort) -> tuple[Fit, Array]:
        longest = request.guided() if wanted is None else request.at(max(wanted, key=lambda one: one.parameter))
        fit = self.grow(longest, data, effort)
        return fit, fit.family.across()


def most_triplets(form: StandardForm) -> int:
    """Return how many leading triplets it is reasonable to compute."""
    return min(_MOST_TRIPLETS, BASIS_BYTES // (8 * sum(form.operator.shape)))


def by_triplets(request: Request, data: Data, guess: float) -> Fit | None:
    """Return the exact fit from enough leading triplets, starting at `guess`, or None if it takes too many.

    A rule sees twice as many as it keeps, and counts the rest of the data as lying outside the range.
    """
    form = data.model.form
    most, full, margin = most_triplets(form), min(form.operator.shape), 2 if request.chooser else 1
    if guess >= most:
        return None
    count = int(margin * guess) + 16
    while True:
        count = min(count, margin * most + 16, full)
        system = form.trusted(lanczos_system(form.operator, count))
        fit = fitted(request, Expansion.exact(data, system))
        whole = count == full or len(system.sigma) < count
        if whole or (not fit.choice.failures and margin * (fit.chosen.dof.max() - form.free) < count):
            return fit
        if count > margin * most:
            return None
        count *= 2


def soft_cut(expansion: Expansion) -> Expansion:
    """Return a projection's expansion with its trace moved onto the Ritz values, so that a cut divides both alike.

    Each Ritz vector blends the singular vectors near its value, so the cut is as soft as their spacing.
    """
    spectrum, count = expansion.spectrum, len(expansion.system.sigma)
    s, order = spectrum.s[:count], np.argsort(-spectrum.s)
    order = order[spectrum.trace[order] > 0]
    weights = spectrum.trace[order]
    # The distribution function passes through the middle of each step of a Gauss rule.
    above = np.interp(-_between(s), -np.sqrt(spectrum.s[order]), np.cumsum(weights) - weights / 2)
    trace = np.diff(above, prepend=0, append=weights.sum())
    moved = replace(spectrum, s=s, data=spectrum.data[:count], trace=trace)
    return replace(expansion, system=replace(expansion.system, method=SOFT_CUT), spectrum=moved)


def _between(s: Array) -> Array:
    middles: Array = (np.sqrt(s[1:]) + np.sqrt(s[:-1])) / 2
    return middles

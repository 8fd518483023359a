"""What the routes share that know the operator only by its action."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.operators import SingularSystem
from spectral_ip.operators.decompose import can_be_dense, is_small, is_stored
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.model.penalty_inverse import NO_INVERSE
from spectral_ip.regularization.routes.base import Request, Route, settled
from spectral_ip.regularization.routes.linear import fitted

METHOD = "golub-kahan"
_FEW_COLUMNS = 4


@dataclass(frozen=True)
class Effort:
    """How long an iteration goes on: until the solution's relative change is under `tolerance`, or for `steps`."""

    tolerance: float
    steps: int
    tick: Callable[[], Any] = int


class MatrixFree(Route):
    """A route that projects one column at a time on a space which grows until the solution settles."""

    def accepts(self, request: Request, model: Model) -> bool:
        if not _is_wanted(request, model):
            return False
        if request.chooser is None or "leverages" not in request.chooser.needs:
            return True
        A = model.form.operator
        if model.form.implicit or not (can_be_dense(A) or A.cheap_svd):
            raise ValueError(
                f"{request.chooser.name} needs every singular vector, and the operator is too large for a dense SVD; "
                "use GCV, which averages the leverages, or insist with method='svd'"
            )
        return False

    def fit(self, request: Request, data: Data) -> Fit | None:
        data = data.columns([0])
        if not data.reduced.any():
            return _without_spectrum(request, data)
        with progress_bar("Golub–Kahan") as bar:
            return self.grow(request, data, _effort(request, data.model, bar))

    def path(self, request: Request, data: Data, wanted: list[Filter] | None) -> tuple[Fit, Array]:
        if not data.reduced.any() or wanted == []:
            fit = _without_spectrum(request, data)
            return fit, fit.family.across()
        with progress_bar("Golub–Kahan") as bar:
            fit, p = self.grow_path(request, data, wanted, _effort(request, data.model, bar))
        return fitted(request, settled(fit).family.vectors), p

    @abstractmethod
    def grow(self, request: Request, data: Data, effort: Effort) -> Fit | None:
        """Return the fit of one column that is not zero, or None where the SVD turns out to be the faster way."""

    @abstractmethod
    def grow_path(self, request: Request, data: Data, wanted: list[Filter] | None, effort: Effort) -> tuple[Fit, Array]:
        """Return what `path` does. By default the positions pass the guide's choice, and end where they are settled."""


def judged(fit: Fit, has_settled: bool, request: Request) -> Fit:
    """Return the fit, marked if it has not settled."""
    reason = (
        f"the solution does not settle in {request.settings.max_steps} steps; regularise more (on noise-free data a "
        "rule hardly does), raise max_steps or tolerance, pay for method='svd', "
        "or take the last iterate from this error's solution"
    )
    return fit if has_settled else replace(fit, unsettled=reason)


def _is_wanted(request: Request, model: Model) -> bool:
    A, method = model.form.operator, request.settings.method
    if model.form.implicit and (request.filter.passes != 1 or method == "svd"):
        raise ValueError(NO_INVERSE)
    if model.form.implicit or method != "auto":
        return method != "svd"
    if A.cheap_svd is not None or is_small(A):
        return False
    quick = request.columns <= _FEW_COLUMNS and min(A.shape) > 500 and not request.filter.truncates
    return quick or not can_be_dense(A)


def _effort(request: Request, model: Model, bar: Any) -> Effort:
    # A dense matrix promises the SVD's answer; for the others each further digit costs real time.
    tolerance = request.settings.tolerance or (1e-8 if is_stored(model.form.weighted) else 5e-6)
    return Effort(tolerance, request.settings.max_steps, bar.update)


def _without_spectrum(request: Request, data: Data) -> Fit:
    A = data.model.form.operator
    return fitted(request, Expansion.exact(data, SingularSystem.empty(A.domain, A.codomain, METHOD)))

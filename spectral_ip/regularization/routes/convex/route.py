"""The route for a model with bounds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import progress_bar, with_progress
from spectral_ip.regularization.families.fit import Fit, Sensitivity
from spectral_ip.regularization.families.solved import Solved, SolvedFamily
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.routes.base import Request, Route
from spectral_ip.regularization.routes.convex.box import BoxSolver
from spectral_ip.spaces import Block


class Convex(Route):
    """Minimises the functional itself, at each λ that a rule asks about."""

    def accepts(self, request: Request, model: Model) -> bool:
        if model.box is not None and request.filter.passes is None:
            name = type(request.filter).__name__
            raise ValueError(f"{name} has no form with bounds; tikhonov and iterated_tikhonov do")
        return model.box is not None

    def fit(self, request: Request, data: Data) -> Fit:
        data = data.columns([0])
        minimise = _WithinBounds.of(request, data.model)
        family = SolvedFamily(request.filter, data, minimise, partial(_relaxed, request, data))
        if request.chooser is not None and not family.spectrum.data.any():
            request = request.guided()
        with progress_bar("solves within bounds") as bar:
            minimise.tick = bar.update
            fit = Fit(family, request.choose(family), minimise)
        # The fit keeps the minimiser, and a bar cannot be pickled.
        minimise.tick = int
        return fit


def _relaxed(request: Request, data: Data) -> Fit:
    free = replace(request.guided(), filter=request.filter.at(None), columns=1)
    return next(free.fits(replace(data, model=replace(data.model, box=None))))


@dataclass(eq=False)
class _WithinBounds:
    """The family's minimiser, and the fit's solver."""

    solver: BoxSolver
    prior: Array
    order: int
    tick: Callable[[], Any] = int

    @classmethod
    def of(cls, request: Request, model: Model) -> "_WithinBounds":
        box, order = model.box, request.filter.passes
        assert box is not None
        assert order is not None
        solver = model.form.kept("box", lambda: BoxSolver(model.form, box, request.settings.seed))
        return cls(solver, np.zeros(len(box[0])) if model.prior is None else model.prior[:, 0], order)

    def __call__(self, y: Array, lam: float, start: Array | None) -> Solved:
        self.tick()
        return self.solver.solve(y, self.prior, lam, self.order, self.prior if start is None else start)

    def misfit(self, x: Array, y: Array) -> float:
        return self.solver.misfit(x, y)

    def refit(self, fit: Fit, y: Block) -> tuple[Block, Array | None]:
        y, start = fit.model.embed(y), fit.solutions[0][:, 0]
        x = np.column_stack([self(column, fit.parameters[0], start).x for column in with_progress(y.T, "refits")])
        return x, fit.model.form.fit_terms(x, y)

    def is_quick(self, fit: Fit) -> bool:
        return fit.chosen.method == "active set"

    def sensitivity(self, fit: Fit) -> Sensitivity:
        raise ValueError("with bounds the solution is not linear in the data")

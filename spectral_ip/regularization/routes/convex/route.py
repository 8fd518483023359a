"""The route for a model with terms that are not quadratic."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spectral_ip.filters import Filter, Tikhonov
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.threads import blas_for
from spectral_ip.operators.decompose import is_small
from spectral_ip.regularization.families.fit import Fit, Sensitivity
from spectral_ip.regularization.families.solved import SolvedFamily, SteppedFamily
from spectral_ip.regularization.model.counts import LEAST_VARIANCE, RichardsonLucy
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.routes.base import Request, Route, first_settled_or_not
from spectral_ip.regularization.routes.convex.minimiser import Minimiser
from spectral_ip.regularization.routes.convex.program import Program
from spectral_ip.regularization.routes.convex.richardson_lucy import Steps
from spectral_ip.spaces import Block

_TOLERANCE, _TOLERANCE_IF_CHOSEN = 2e-5, 2e-3
_STEPS_PER_STEP = 10
"""A splitting step is cheap and keeps no vectors, so `max_steps` allows this many for each."""
_GUIDE_TOLERANCE, _GUIDE_STEPS, _STEPS_FOR_A_START = 1e-2, 300, 64


class Convex(Route):
    """Minimises the functional itself, at each λ that a rule asks about."""

    def accepts(self, request: Request, model: Model) -> bool:
        if isinstance(request.filter, RichardsonLucy):
            if not model.is_plain_counts:
                raise ValueError("RichardsonLucy needs misfit='poisson', and no penalty, constraints or other bounds")
        elif not model.is_quadratic and request.filter.passes is None:
            raise ValueError(
                f"{type(request.filter).__name__} has no form with bounds, constraints, counts or a penalty that is "
                "not quadratic; tikhonov and iterated_tikhonov do"
            )
        return not model.is_quadratic

    def fit(self, request: Request, data: Data) -> Fit:
        family, solver = _family(request, data.columns([0]), request.chooser is not None)
        with progress_bar("minimising") as bar, blas_for(0):
            solver.tick = bar.update
            try:
                idle = request.chooser is not None and family.is_idle()
                fit = Fit(family, (request.guided() if idle else request).choose(family), _Refits(solver))
                return replace(fit, unsettled="" if fit.choice.failures else family.settle(fit.choice.p[0]))
            finally:
                # The fit keeps the solver, and a bar cannot be pickled.
                solver.tick = int

    def path(self, request: Request, data: Data, wanted: list[Filter] | None) -> tuple[Fit, Array]:
        family, solver = _family(request, data, wanted is None)
        return Fit(family, request.choose(family), _Refits(solver)), family.across() if wanted is None else np.zeros(0)


def _family(request: Request, data: Data, chosen: bool) -> tuple[SolvedFamily, Minimiser | Steps]:
    model, settings = data.model, request.settings
    y = model.embed(data.y)
    program = Program(model, y)
    kinked = model.sparse is not None or model.background is not None
    loose = replace(settings, tolerance=_GUIDE_TOLERANCE, max_steps=_GUIDE_STEPS)
    if kinked and model.form.operator.cheap_svd is None and not is_small(model.form.operator):
        # The guide of another functional only starts the search, so it is not worth a decomposition.
        loose = replace(loose, method="golub-kahan", max_steps=_STEPS_FOR_A_START)
    guide = partial(_relaxed, replace(request, settings=loose), data)
    relaxed = partial(_relaxed if model.background is None else _relaxed_counts, request, data)
    if model.background is not None:
        data = Data.of(model.with_variances(data.y + LEAST_VARIANCE), data.y)
    if request.filter.passes is None:
        steps = Steps(program, y, settings.seed)
        return SteppedFamily(request.filter, data, steps, guide, relaxed), steps
    # A chosen λ is uncertain by far more than the last digits of x, which are slow to come where the terms have kinks.
    tolerance = settings.tolerance or (_TOLERANCE_IF_CHOSEN if chosen and kinked else _TOLERANCE)
    most = _STEPS_PER_STEP * settings.max_steps
    minimiser = Minimiser(program, y, request.filter.passes, tolerance, most, settings.seed)
    if chosen and settings.tolerance is None:
        minimiser.tolerated = _TOLERANCE_IF_CHOSEN
    return SolvedFamily(request.filter, data, minimiser, guide, relaxed), minimiser


def _relaxed(request: Request, data: Data) -> Fit:
    """Return the default fit of the quadratic stand-in, as far as it settles."""
    model = data.model
    filter = request.filter.at(None) if request.filter.passes and not model.form.implicit else Tikhonov()
    y = data.y if model.background is None else data.y - model.background
    return first_settled_or_not(replace(request.guided(), filter=filter, columns=1).fits(Data.of(model.relaxed(), y)))


def _relaxed_counts(request: Request, data: Data) -> Fit:
    """Return that fit for Gaussian noise of the counts' variances. Uneven ones would cost a large problem its speed.

    Empty channels have no noise at all, which would pass for exact data. So a little is added to every channel.
    """
    y = data.y + np.sqrt(LEAST_VARIANCE) * np.random.default_rng(request.settings.seed).standard_normal(data.y.shape)
    if is_small((model := data.model).operator):
        return _relaxed(request, Data.of(model.with_variances(data.y + LEAST_VARIANCE), y))
    level = model.white.norms(np.sqrt(data.y + LEAST_VARIANCE))[0] / np.sqrt(len(y))
    return _relaxed(request, Data.of(replace(model, noise=float(level)), y))


@dataclass(frozen=True)
class _Refits:
    solver: Minimiser | Steps

    def refit(self, fit: Fit, y: Block) -> tuple[Block, Array | None]:
        program, y = self.solver.program, fit.model.embed(y)
        with blas_for(0):
            x = np.column_stack([program.x(u) for u in self.solver.refit(fit.parameters[0], program.rows(y))])
        return x, fit.model.form.fit_terms(x, y)

    def is_quick(self, fit: Fit) -> bool:
        return fit.chosen.method == "active set" and self.solver.program.n <= 400

    def sensitivity(self, fit: Fit) -> Sensitivity:
        raise ValueError("with bounds, counts or a penalty that is not quadratic, x is not linear in the data")

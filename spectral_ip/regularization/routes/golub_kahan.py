"""The Golub–Kahan route: a spectrum from the operator's action alone."""

from dataclasses import replace

import numpy as np

from spectral_ip.filters import Filter, IterativeFilter
from spectral_ip.linalg.arrays import Array, column_norms, rounding_level
from spectral_ip.linalg.bidiagonal import BASIS_BYTES, LEFT, RIGHT, Bidiagonalization, Ritz, Sketch, TraceQuadrature
from spectral_ip.linalg.probes import trace_probes
from spectral_ip.operators import Operator, SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.decompose import can_be_dense, whitened
from spectral_ip.operators.elementary import Basis
from spectral_ip.regularization.families.base import Family
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.kinds import bind
from spectral_ip.regularization.families.portrait import Portrait, Vectors, sketchers
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.model.model import Data
from spectral_ip.regularization.routes.base import Request
from spectral_ip.regularization.routes.linear import fitted
from spectral_ip.regularization.routes.matrix_free import METHOD, Effort, MatrixFree, judged
from spectral_ip.spaces import Block, Euclidean, coordinates

_FIRST_STEPS = 32
_PATIENCE = 256
"""The steps for which a tentative choice is given more of the spectrum to see."""
_CONVERGED = 1e-5
_MARGIN = 8
_PESSIMISM = 100
"""About how far the bound from the residual overstates the error."""


class GolubKahan(MatrixFree):
    """Applies any filter to the Ritz values of a Krylov space."""

    def grow(self, request: Request, data: Data, effort: Effort) -> Fit | None:
        A = data.model.form.operator
        if may_decline := request.settings.method == "auto" and can_be_dense(A):
            effort = replace(effort, steps=min(effort.steps, min(A.shape) // 4))
        projection = Projection(data, request.settings.seed, effort, request.chooser is not None)
        fit, has_settled = projection.settle(request)
        if may_decline and not has_settled:
            return None
        if request.columns > 1 and request.columns * projection.process.nbytes > BASIS_BYTES:
            # The solution is cached before the basis that it comes from is freed.
            _ = fit.chosen.z
            projection.process.release()
        return judged(fit, has_settled, request)

    def grow_path(self, request: Request, data: Data, wanted: list[Filter] | None, effort: Effort) -> tuple[Fit, Array]:
        projection = Projection(data, request.settings.seed, effort, wanted is None)
        if wanted is not None:
            first = bind(request.filter, projection.expansion(request.filter, None))
            return judged(*projection.settle(request.at(max(wanted, key=first.position))), request), np.zeros(0)
        fit = projection.settle(request.guided())[0]
        steps = projection.process.steps
        projection.advance(2 * steps)
        projection.advance(steps // 4 + 8)
        fit = fitted(request, projection.expansion(request.filter, fit, deep=True))
        p = fit.family.across()
        return fit, p[np.logical_and.accumulate(projection.settled(fit.family, p))]


class RitzVectors(Operator):
    """c ↦ (the left or right Krylov basis)·rotation·c."""

    exact_transpose = True

    def __init__(self, process: Bidiagonalization, side: int, rotation: Array, length: int) -> None:
        super().__init__(Euclidean(rotation.shape[1]), Euclidean(length))
        self._process, self._side, self._rotation = process, side, rotation

    def matmat(self, block: Block) -> Block:
        return self._process.combine(self._side, self._rotation @ block)

    def rmatmat(self, block: Block) -> Block:
        return self._rotation.T @ self._process.project(self._side, len(self._rotation), block)


class Projection:
    """One right-hand side's Krylov space, grown until the solution in it has settled.

    The Ritz values give the data measure. The trace measure is that of the whole operator: converged Ritz values
    count once, and random probes estimate the rest. If `portrayed`, they also show a rule what its vectors are like.
    """

    def __init__(self, data: Data, seed: int, effort: Effort, portrayed: bool) -> None:
        self._data, self._seed, self._effort = data, seed, effort
        self.form = form = data.model.form
        self._X, self._Y = (coordinates(space, METHOD) for space in (form.operator.domain, form.operator.codomain))
        self._B, self._sketchers = whitened(form.operator), sketchers(form) if portrayed else None
        self.process = Bidiagonalization(self._B.matmat, self._B.rmatmat, self._Y.factor(data.reduced), effort.steps)
        self._ritz = self._earlier = Ritz.of([], [])
        self._probes: TraceQuadrature | None = None
        self._counted, self._fitted_at, self._probed = np.zeros(0), 0, 0
        self.advance(_FIRST_STEPS)

    def settle(self, request: Request) -> tuple[Fit, bool]:
        """Return the fit, and whether its solution has settled."""
        fit = self.fit(request, None)
        while not self.process.exhausted and self.process.steps < self._effort.steps:
            self.advance(max(8, self.process.steps // (8 if self.process.steps < 500 else 4)))
            # The rule and the probes cost as much as many steps, so they wait until the old choice has converged.
            if (request.chooser and self.process.steps >= 3 * self._fitted_at) or self._is_settled(fit):
                earlier, fit = fit, self.fit(request, fit)
                if self._is_settled(fit) and (not fit.choice.tentative or self.process.steps >= _PATIENCE):
                    return fit, True
                if self._is_receding(earlier, fit):
                    return fit, False
                if self._is_settled(fit):
                    self.advance(self.process.steps)
        fit = self.fit(request, fit)
        return fit, self.process.exhausted or self._is_settled(fit)

    def advance(self, steps: int) -> None:
        """Take this many more steps, within the effort allowed."""
        if (steps := min(steps, self._effort.steps - self.process.steps)) > 0:
            self.process.advance(steps, self._effort.tick)
            self._earlier, self._ritz = self._ritz, Ritz.of(self.process.alpha, self.process.beta)

    def settled(self, family: Family, p: Array) -> Array:
        """Return whether the solution at each position has stopped changing, and has a residual to match."""
        if self.process.exhausted:
            return np.ones(len(p), bool)
        if family.depends_on_data:
            # CGLS's k-th iterate lies in the first k steps, and with repeated singular values rounding alone moves it.
            # The margin lets a rule see past it.
            return 1.5 * p + _MARGIN <= self.process.steps
        norm, solutions = family.spectrum.norm, []
        for ritz in (self._ritz, self._earlier):
            s = ((ritz.sigma / norm) ** 2).clip(1e-200)
            own = replace(family.spectrum, s=s, data=ritz.u[0, :, None] ** 2, trace=np.ones(len(s)))
            factors = bind(family.filter, own).factors(p[:, None])[:, 0]
            solutions.append(ritz.v @ (factors * ritz.u[0] / np.sqrt(s)).T)
        now, before = solutions
        change, size = column_norms(now - np.pad(before, ((0, len(now) - len(before)), (0, 0)))), column_norms(now)
        # A small singular value that has not shown yet leaves the solution still. The normal equations' residual,
        # times the filter's greatest gain, bounds what it could add.
        residual = self.process.coupling / norm * (self.process.beta[-1] / norm) * np.abs(now[-1])
        error = residual * family.gain_at(1e-30, p[:, None])[:, 0]
        limit = self._effort.tolerance * size
        settled: Array = (change <= limit) & ((error <= _PESSIMISM * limit) | (residual <= 1e-14 * size))
        return settled

    def _is_settled(self, fit: Fit) -> bool:
        return not fit.choice.failures and bool(self.settled(fit.family, fit.choice.p)[0])

    def _is_receding(self, earlier: Fit, fit: Fit) -> bool:
        """Whether the choice follows the least Ritz value down, far beyond what the steps allowed can resolve.

        Noise-free data do that. The steps needed are at least the lesser of the degrees of freedom and √gain.
        """
        most, family = self._effort.steps, fit.family
        if fit.choice.failures or earlier.choice.failures or family.depends_on_data or 4 * self.process.steps < most:
            return False
        needed = min(fit.chosen.dof.item(), np.sqrt(family.gain_at(1e-30, fit.choice.p[:, None]).item()) / 3)
        falling = self._ritz.sigma[-1] < 0.95 * self._earlier.sigma[-1]
        return bool(needed > most and falling and _gain(fit) > 4 * _gain(earlier))

    def fit(self, request: Request, earlier: Fit | None) -> Fit:
        """Fit in the present space, with a trace that is accurate down to the parameter chosen."""
        # An earlier choice came from a rougher spectrum, so the probes go only part of the way on its word.
        fit = fitted(request, self.expansion(request.filter, earlier, 0.5))
        if earlier is not None and self._probe_steps(fit) > self._probed:
            fit = fitted(request, self.expansion(request.filter, fit))
        return fit

    def expansion(self, filter: Filter, earlier: Fit | None, share: float = 1.0, deep: bool = False) -> Expansion:
        """Return the data's expansion in the present space.

        The probes take the steps that the earlier fit calls for, up to a `share` of the space's; if `deep`, all.
        """
        self._fitted_at = self.process.steps
        counts, probes = self._trace(earlier, share, deep)
        spectrum, kept = self._spectrum(filter, counts, probes)
        system = self._system(kept)
        # Once the probes have nothing left to stand for, the projection is a whole singular system.
        if spectrum.trace[kept.sum() :].sum() < 0.5 and counts[kept].all():
            portrait = Portrait(Vectors(self.form, system), spectrum.norm, self._data)
        else:
            portrait = Portrait(self._converged, spectrum.norm, self._data, probes, spectrum.resolved(len(probes), 1.5))
        coefficients = self.process.size * self._ritz.u[0, kept, None]
        return Expansion(self._data, system, coefficients, replace(spectrum, portrait=portrait))

    def _spectrum(self, filter: Filter, counts: Array, probes: tuple[Sketch, ...]) -> tuple[Spectrum, Array]:
        """Return the two measures, and which Ritz values stand above rounding level."""
        process, ritz, cutoff = self.process, self._ritz, rounding_level(max(self._B.shape))
        nodes = np.concatenate([probe.sigma for probe in probes])
        weights = np.concatenate([probe.weights**2 for probe in probes])
        norm = float(max(ritz.sigma.max(initial=0), nodes.max(initial=0)))
        if isinstance(filter, IterativeFilter) and not process.exhausted:
            # The default step is 1/‖A‖², which the largest Ritz value only approaches.
            norm = max(norm, self.form.operator.norm())
        norm = norm or 1.0
        kept = ritz.sigma > cutoff * norm
        # A probe's part in the null space shows as a node at rounding level, far below anything that the data resolve.
        real = (nodes > max(cutoff * norm, 1e-3 * ritz.sigma[kept].min(initial=norm))) & (weights > 1e-12)
        # A tall operator's rank is at most its width, which a random estimate may overshoot.
        room = max(self._X.dim - counts[kept].sum(), 0)
        trace = np.concatenate([counts[kept], weights[real] * min(room / (weights[real].sum() or 1), 1)])
        spectrum = Spectrum(
            (np.concatenate([ritz.sigma[kept], nodes[real]]) / norm) ** 2,
            np.concatenate([ritz.u[0, kept] ** 2, np.zeros(real.sum())])[:, None],
            trace,
            np.array([ritz.outside + (ritz.u[0, ~kept] ** 2).sum()]),
            max(self._Y.dim - self.form.free - trace.sum(), 0),
            norm,
            np.array([process.size]),
            self.form.free,
            self._data.model.noise,
            cutoff,
            process.dtype.kind == "c",
            self._data.removed(np.array([process.size])),
        )
        return spectrum, kept

    def _system(self, which: Array) -> SingularSystem:
        ritz = self._ritz
        left, right = (
            Product(Basis(space), RitzVectors(self.process, side, rotation[:, which], space.dim))
            for space, side, rotation in ((self._Y, LEFT, ritz.u), (self._X, RIGHT, ritz.v))
        )
        return SingularSystem(left, ritz.sigma[which], right, METHOD, rounding_level(max(self._B.shape)))

    def _trace(self, earlier: Fit | None, share: float, deep: bool) -> tuple[Array, tuple[Sketch, ...]]:
        """Return how often each Ritz value counts, and the probes' quadratures for the rest."""
        process, ritz = self.process, self._ritz
        converged = (process.coupling * np.abs(ritz.u[-1]) <= _CONVERGED * ritz.sigma) & process.orthonormal
        # Starting the probes again pays only if it takes a good share of the trace out of their hands.
        gained = converged.sum() - len(self._counted)
        enough = 0.0
        if earlier is not None and not process.exhausted:
            enough = max(earlier.chosen.dof.item() / 10, len(self._counted) / 2)
        if self._probes is None or gained > enough:
            known = process.combine(LEFT, ritz.u[:, converged]) if converged.any() else self._Y.zeros(0)
            if self.form.complement is not None:
                known = np.hstack([known, self._Y.factor(self.form.complement.basis)])
            signs = trace_probes(len(known), self._seed)
            self._probes = TraceQuadrature(self._B.matmat, self._B.rmatmat, signs, known, self._sketchers)
            self._converged = Vectors(self.form, self._system(converged))
            self._counted, self._probed = ritz.sigma[converged], 0
        steps = process.steps if deep else self._probe_steps(earlier)
        self._probed = max(self._probed, steps if process.exhausted else min(steps, int(share * process.steps)))
        return self._counts(), self._probes.rule(self._probed, self._effort.tick)

    def _counts(self) -> Array:
        counts = np.zeros(len(self._ritz.sigma))
        if len(self._counted):
            np.add.at(counts, np.abs(self._ritz.sigma - self._counted[:, None]).argmin(axis=1), 1)
        return counts

    def _probe_steps(self, earlier: Fit | None) -> int:
        """Return enough steps to resolve the filter's transition, given the largest value left after deflation."""
        steps, left = max(self.process.steps, _FIRST_STEPS), self._counts() == 0
        if earlier is None or not left.any():
            return steps if self.process.exhausted else 8
        if earlier.choice.tentative or earlier.chosen.r.max(initial=0) < 0.5:
            return steps
        gain = _gain(earlier) * (self._ritz.sigma[left][0] / earlier.family.spectrum.norm) ** 2
        return int(np.clip(1.5 * np.sqrt(gain) + 8, steps / 8, steps))


def _gain(fit: Fit) -> float:
    """Return the filter's greatest g(s) on the atoms."""
    return float(np.max(fit.chosen.f / fit.family.spectrum.s, initial=0))

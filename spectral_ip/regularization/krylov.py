"""The Golub–Kahan route: a spectrum from the operator's action alone."""

from dataclasses import replace

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array, column_norms, rounding_level
from spectral_ip.linalg.bidiagonal import Bidiagonalization, lower_bidiagonal_svd, trace_quadrature
from spectral_ip.operators import SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.decompose import whitened
from spectral_ip.operators.elementary import Basis
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.regularization.expansion import Expansion, Fit
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.spectrum import Spectrum
from spectral_ip.regularization.standard_form import StandardForm
from spectral_ip.spaces import Euclidean, coordinates

METHOD = "golub-kahan"
_FIRST_STEPS = 32
_PROBES = 4
_CONVERGED = 1e-5


class Projection:
    """One right-hand side's Krylov space, grown until the solution in it has settled.

    The Ritz values give the data measure. The trace measure is that of the whole operator: each converged Ritz value
    counts once, and random probes estimate the rest.
    """

    def __init__(self, form: StandardForm, data: Array, seed: int) -> None:
        self.form, self.data, self._seed = form, data, seed
        self._X, self._Y = (coordinates(space, METHOD) for space in (form.operator.domain, form.operator.codomain))
        self._B = whitened(form.operator)
        self._process = Bidiagonalization(self._B.matmat, self._B.rmatmat, self._Y.factor(data))

    def settle(self, filter: Filter, rule: Rule | None, tolerance: float, most_steps: int) -> tuple[Fit, bool]:
        """Return the fit, and whether its solution changed by less than `tolerance` over the last steps."""
        self._advance(_FIRST_STEPS)
        fit = self._fit(filter, rule, None)
        while not self._process.exhausted and self._process.steps < most_steps:
            earlier = self._ritz
            self._advance(max(8, self._process.steps // 8))
            # The rule and the probes cost as much as many steps, so they wait until the old choice has converged.
            stale = self._process.steps >= 3 * self._fitted_at
            if stale or self._change(fit, earlier) <= tolerance:
                fit = self._fit(filter, rule, fit)
                if not fit.choice.failures and self._change(fit, earlier) <= tolerance:
                    return fit, True
        return self._fit(filter, rule, fit), self._process.exhausted

    def _advance(self, steps: int) -> None:
        self._process.advance(steps)
        self._ritz = lower_bidiagonal_svd(np.array(self._process.alpha), np.array(self._process.beta))

    def _change(self, fit: Fit, earlier: tuple[Array, Array, Array, float]) -> float:
        """Return the relative distance between the solutions, at the fit's parameter, now and some steps ago."""
        if fit.choice.failures:
            return np.inf
        spectrum, solutions = fit.family.spectrum, []
        for u, sigma, v, _ in (self._ritz, earlier):
            ritz = replace(spectrum, s=(sigma / spectrum.norm) ** 2, data=u[0, :, None] ** 2, trace=np.ones(len(sigma)))
            factors = type(fit.family)(fit.family.filter, ritz).factors(fit.choice.p[None])[0, 0]
            solutions.append(v @ (factors * u[0] / np.sqrt(ritz.s)))
        now, before = solutions
        distance, size = column_norms(np.column_stack([now - np.pad(before, (0, len(now) - len(before))), now]))
        return float(distance / size) if size else 0.0

    def _fit(self, filter: Filter, rule: Rule | None, earlier: Fit | None) -> Fit:
        process, (u, sigma, v, outside) = self._process, self._ritz
        k = self._fitted_at = process.steps
        cutoff = rounding_level(max(self._B.shape))
        converged = process.coupling * np.abs(u[-1]) <= _CONVERGED * sigma
        nodes, weights = self._trace(process.left[: k + 1].T @ u[:, converged], self._probe_steps(converged, earlier))
        norm = float(max(sigma.max(initial=0), nodes.max(initial=0))) or 1.0
        kept, real = sigma > cutoff * norm, nodes > cutoff * norm
        trace = np.concatenate([converged[kept], weights[real]])
        spectrum = Spectrum(
            (np.concatenate([sigma[kept], nodes[real]]) / norm) ** 2,
            np.concatenate([u[0, kept] ** 2, np.zeros(real.sum())])[:, None],
            trace,
            np.array([outside + (u[0, ~kept] ** 2).sum()]),
            max(self._Y.dim - self.form.free - trace.sum(), 0),
            norm,
            np.array([process.size]),
            self.form.free,
            self.form.noise,
            cutoff,
            np.iscomplexobj(process.left),
        )
        left, right = (
            Product(Basis(space), synthesis(Euclidean(space.dim), basis.T), synthesis(Euclidean(len(q)), q[:, kept]))
            for space, basis, q in ((self._Y, process.left[: k + 1], u), (self._X, process.right[:k], v))
        )
        system = SingularSystem(left, sigma[kept], right, METHOD, cutoff)
        return Expansion(self.form, system, self.data, process.size * u[0, kept, None], spectrum).fit(filter, rule)

    def _probe_steps(self, converged: Array, earlier: Fit | None) -> int:
        """Return enough steps to resolve the filter's transition, given the largest value left after deflation."""
        sigma, steps = self._ritz[1], max(self._process.steps, _FIRST_STEPS)
        if earlier is None or converged.all():
            return steps if self._process.exhausted else 8
        spectrum = earlier.family.spectrum
        gain = np.max(earlier.chosen.f / spectrum.s) * (sigma[~converged][0] / spectrum.norm) ** 2
        return steps if earlier.chosen.r.max() < 0.5 else int(np.clip(3 * np.sqrt(gain) + 8, steps / 8, steps))

    def _trace(self, known: Array, steps: int) -> tuple[Array, Array]:
        if self.form.complement is not None:
            known = np.hstack([known, self._Y.factor(self.form.complement.basis)])

        def deflate(block: Array) -> Array:
            rest: Array = block - known @ (known.conj().T @ block)
            return rest

        probes = np.random.default_rng(self._seed).choice([-1.0, 1.0], (self._Y.dim, _PROBES))
        nodes, weights = trace_quadrature(self._B.matmat, self._B.rmatmat, probes, deflate, steps)
        # The probes' total mass is random, but the dimension that they stand for is known.
        mass = (column_norms(deflate(probes)) ** 2).mean()
        return nodes, weights * (self._Y.dim - known.shape[1]) / mass if mass else weights

"""How noise in the data reaches a solution."""

from __future__ import annotations

from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_count
from spectral_ip.operators import Identity, Operator, SingularSystem
from spectral_ip.operators.algebra import Product, Sum
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.singular import Factored
from spectral_ip.regularization.uncertainty.pointwise import entry_deviations
from spectral_ip.regularization.uncertainty.residuals import Residuals
from spectral_ip.regularization.uncertainty.spread import DRAWS, EXACT_UP_TO, Source, Spread, sampling_at
from spectral_ip.spaces import CoordinateSpace, Euclidean, coordinates

_DRAWS_BY_SOLVING, _BOOTSTRAP, _LARGE_BOOTSTRAP = 50, 200, 50


class Propagation(Residuals):
    """The maps from noise to error, for a solution with one right-hand side."""

    def entry_noise(self) -> Any:
        """Return the standard deviation of each data entry, as one number if they are all alike."""
        Y = coordinates(self.model.white, "noise")
        if Y.weights is None:
            unit = entry_deviations(Identity(Y), 0, Y.dim, 0).reshape(Y.shape)
        else:
            unit = Y.weights.flat[0] ** -0.5 if np.ptp(Y.weights) == 0 else Y.weights**-0.5
        return self.complex_level * unit

    def noise(self, draws: int | None) -> Spread:
        """Return the spread that noise alone causes, at a fixed parameter."""
        if not self.fit.family.linear:
            return self._bootstrap(draws)
        to_z, _, gains, _ = self.fit.sensitivity
        return self.spread("noise", self.sources(to_z), draws, self.structured(gains))

    def posterior(self, draws: int | None) -> Spread:
        """Return the posterior under the prior L(x − x₀) ~ N(0, η²/λ)."""
        if self.fit.filter.passes != 1 or not self.fit.family.linear:
            raise ValueError("only Tikhonov without bounds is a Gaussian posterior's mean; use std() or band() instead")
        lam, A, (to_z, system, _, from_prior) = self.fit.filter.parameter, self.form.operator, self.fit.sensitivity
        if lam == np.inf:
            return self.noise(draws)
        if lam == 0:
            if system is None or len(system.sigma) < getattr(A.domain, "dim", np.inf):
                raise ValueError("with λ = 0 the prior is flat, and the posterior is unbounded on the null space")
            return self.noise(draws)
        if system is None:
            # Perturbing both the data and the prior's centre draws from the posterior.
            from_prior = from_prior or (Product(to_z, A) - Identity(A.domain)) / np.sqrt(lam)
            return self.spread("posterior", (*self.sources(to_z), self.form.lift(from_prior)), draws, None)
        values = 1 / np.hypot(system.sigma, np.sqrt(lam))
        root = Factored(SingularSystem(system.right, values, system.right, system.method, outside=lam**-0.5))
        return self.spread("posterior", self.sources(root), draws, self.structured(values, lam**-0.5))

    def resolution(self) -> Operator:
        """Return R with E[x] − x₀ = R(x_true − x₀)."""
        if not self.fit.family.linear:
            raise ValueError(
                "resolution needs a linear filter; with bounds or CGLS the solution is not linear in the data"
            )
        return Product(Sum(*(source.x for source in self.sources(self.fit.sensitivity.to_z))), self.form.weighted)

    def averaging_kernel(self, t: Any) -> Any:
        """Return the element k with E[x(t)] = ⟨k, x_true⟩."""
        R = self.resolution()
        if isinstance(R.domain, Euclidean):
            functional, index = np.zeros(R.domain.shape), np.atleast_1d(t)
            if index.dtype.kind not in "iu" or index.shape != (functional.ndim,):
                raise ValueError(f"on {R.domain}, t is the index of one entry, with an integer for each axis, not {t}")
            functional[tuple(index)] = 1
            return R.domain.element(R.domain.riesz(R.rmatmat(functional.reshape(-1, 1))), True)
        sampling, shape = sampling_at(self.model, self.x, t)
        reading = sampling.rmatmat(np.eye(int(np.prod(shape))))
        return R.domain.element(R.domain.riesz(R.rmatmat(reading)), shape == ())

    def sources(self, to_z: Operator) -> tuple[Source, ...]:
        """Return the maps from the data to x and the nuisance coefficients: through z, and through the free terms."""
        free = self.form.free_part()
        return (Source(*self.form.lift(to_z)), *([] if free is None else [Source(*free)]))

    def structured(self, gains: Array | None, outside: float = 0.0) -> Array | None:
        """Return the deviations of V·diag(gains)·ξ + outside·(I − VV*)ξ, if V's form gives its squared entries."""
        X, system = self.form.operator.domain, self.fit.sensitivity.system
        weights = getattr(X, "weights", None)
        if gains is None or system is None or self.form.penalty is not None or weights is None:
            return None
        scale = max(gains.max(initial=0), outside) or 1.0
        sums = system.right.squared_matmat(np.column_stack([(gains / scale) ** 2, np.ones(len(gains))]))
        if sums is None:
            return None
        beyond = (1 / weights.ravel() - sums[:, 1]).clip(0) if len(gains) < weights.size else 0
        deviations: Array = scale * np.sqrt(sums[:, 0].clip(0) + (outside / scale) ** 2 * beyond)
        return deviations

    def spread(self, kind: str, sources: Any, draws: int | None, known: Array | None, level: Any = None) -> Spread:
        """Return the spread of these sources; by default at the level of the noise."""
        by_solving = self.fit.sensitivity.system is None
        draws = as_count(draws or (_DRAWS_BY_SOLVING if by_solving else DRAWS), "draws", least=2)
        sources = tuple(Source(*source) for source in sources)
        level, dof = level or self.level
        exact_up_to = draws if by_solving else EXACT_UP_TO
        return Spread(self.model, self.x, self.seed, kind, sources, level, dof, draws, exact_up_to, known)

    def _bootstrap(self, draws: int | None) -> Spread:
        X = self.model.operator.domain
        large = isinstance(X, CoordinateSpace) and X.dim > 1000
        draws = as_count(draws or (_LARGE_BOOTSTRAP if large else _BOOTSTRAP), "draws", least=2)
        # A fit lacks the small components that steer CGLS's polynomial. Round the data, bounds would hold too often.
        centre = self.y if self.fit.family.depends_on_data else self.y - self.cleaned
        again = self.fit.refit(self.simulate(centre, draws))
        centring = (np.eye(draws) - 1 / draws) / np.sqrt(draws - 1)
        x = synthesis(X, again.x @ centring)
        terms = None if again.nuisance is None else synthesis(Euclidean(len(again.nuisance)), again.nuisance @ centring)
        return Spread(
            self.model,
            self.x,
            self.seed,
            "bootstrap",
            (Source(x, terms),),
            1.0,
            min(self.level[1], draws - 1),
            draws,
            draws,
        )

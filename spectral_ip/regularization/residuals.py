"""What a solution's residual says about the noise, and the same fit of other data."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spectral_ip.filters import CGLS
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.spread import white_noise
from spectral_ip.spaces import Block, coordinates

if TYPE_CHECKING:
    from spectral_ip.regularization.solution import Solution


class Refit(NamedTuple):
    """Solutions, their nuisance coefficients and their fitted data, as blocks."""

    x: Block
    nuisance: Array | None
    fitted: Array


class Residuals:
    """The residual (I − H)y of one right-hand side, and the twiced residual (I − H)²y.

    The parameter that is best for x leaves a bias in the residual, which can be several times the noise. Fitting the
    residual once more (Tukey's twicing) takes that out, so the noise is judged on what is then left.
    """

    def __init__(self, solution: Solution) -> None:
        self.solution, self.problem, self.form = solution, solution.problem, solution.problem.form
        self.linear = self.problem.box is None and not isinstance(solution.filter, CGLS)
        self.Y = coordinates(self.form.weighted.codomain, "an error estimate")
        self.y: Array = np.reshape(solution.y, (-1, 1))

    def moments(self, passes: int) -> tuple[float, float]:
        """Return the mean and half the variance of ‖(I − H)^passes·ξ‖², for white noise ξ."""
        solution = self.solution
        if self.problem.box is not None:
            order, exact = 2 * passes * getattr(solution.filter, "order", 1), solution.method == "active set"
            return (self.Y.dim - self.problem.bounded.dof(solution.x.ravel(), solution.parameter, order, exact),) * 2
        c, r = solution.fits[0].chosen, self._factors
        mean, half_variance = (float(r ** (k * passes) @ c.spectrum.trace + c.spectrum.missing) for k in (2, 4))
        return mean, half_variance

    @cached_property
    def _factors(self) -> Array:
        """The eigenvalues of I − H; for CGLS, their envelope."""
        c = self.solution.fits[0].chosen
        envelope = c.family.trace_residuals(c.p)
        return np.ravel(c.r if envelope is None else envelope)

    @cached_property
    def estimate(self) -> tuple[float, float] | None:
        """The noise along a unit vector and Satterthwaite's degrees of freedom, unless the data are interpolated."""
        mean, half_variance = self.moments(2)
        if mean < 0.25 and self.moments(1)[0] < 0.25:
            return None
        if self.problem.box is None:
            c = self.solution.fits[0].chosen
            size = c.spectrum.scale[0] * np.sqrt(self._factors**4 @ c.spectrum.data[:, 0] + c.spectrum.outside[0])
        else:
            size = self.Y.norms(self.form.embed(self.cleaned))[0]
        return (float(size / np.sqrt(mean)), max(mean**2 / half_variance, 1)) if mean > 0 else None

    @cached_property
    def level(self) -> tuple[float, float]:
        """The noise along a unit vector, as given or else estimated, and the degrees of freedom of that figure."""
        if self.form.noise is not None:
            return self.form.noise, np.inf
        if self.estimate is None:
            raise ValueError(
                "the solution all but interpolates the data, so the noise cannot be estimated; pass noise="
            )
        return self.estimate

    @property
    def complex_level(self) -> float:
        """The same with real and imaginary parts counted together."""
        return float(self.level[0] * (2**0.5 if self.form.split else 1))

    @cached_property
    def cleaned(self) -> Array:
        """The solution's twiced residual, as a block."""
        return self.clean(self.y, np.reshape(self.solution.fitted, (-1, 1)))

    def clean(self, y: Array, fitted: Array) -> Array:
        """Return the twiced residual of y, given its fit. CGLS would go on to fit the noise, so it has one pass."""
        residual: Array = y - (fitted if isinstance(self.solution.filter, CGLS) else self.refit(2 * y - fitted).fitted)
        return residual

    def simulate(self, signal: Array, draws: int) -> Array:
        """Return a block of copies of the signal, each with fresh noise."""
        rng, like = np.random.default_rng(self.problem.router.seed), self.y + 0j if self.form.split else self.y - signal
        data: Array = signal + self.complex_level * white_noise(self.form.white, draws, like, rng)
        return data

    def refit(self, data: Array) -> Refit:
        """Solve for a block of other data, at the solution's parameter."""
        A, form = self.problem.operator, self.form
        if self.problem.box is None:
            again = self.problem.solve(A.codomain.element(data, False), self.solution.filter)
            return Refit(A.domain.block(again.x, "x")[0], again.nuisance, again.fitted.reshape(data.shape))
        x = self._within_bounds(form.embed(data))
        terms = form.fit_terms(x, data)
        return Refit(x, terms, A.matmat(x) + (0 if terms is None else form.nuisance @ terms))

    def _within_bounds(self, data: Array) -> Array:
        """Start each solve from the solution, and spare the degrees of freedom."""
        solution, start, columns = self.solution, self.solution.x.ravel(), []
        prior = 0 * start if self.form.prior is None else self.form.prior[:, 0]
        with progress_bar("refits", data.shape[1]) as bar:
            for y in data.T:
                fit = self.problem.bounded.solve(
                    y, prior, solution.parameter, getattr(solution.filter, "order", 1), start
                )
                if not fit.converged:
                    raise ConvergenceError("the projected iteration did not settle on a refit; regularise more", fit)
                columns.append(fit.x)
                bar.update()
        return np.column_stack(columns)

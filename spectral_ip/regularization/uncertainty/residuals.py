"""What a fit's residual says about the noise."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.uncertainty.spread import white_noise
from spectral_ip.spaces import coordinates


class Residuals:
    """The residual (I − H)y of one right-hand side, and the twiced residual (I − H)²y.

    The parameter that is best for x leaves a bias in the residual, which can be several times the noise. Fitting the
    residual once more (Tukey's twicing) takes that out, so the noise is judged on what is then left.
    """

    def __init__(self, fit: Fit, seed: int) -> None:
        self.fit, self.model, self.form, self.seed = fit, fit.model, fit.model.form, seed
        self.Y = coordinates(self.form.weighted.codomain, "an error estimate")
        self.y: Array = fit.family.data.y
        self.x = self.model.operator.domain.element(fit.solutions[0], True)

    @cached_property
    def estimate(self) -> tuple[float, float] | None:
        """The noise along a unit vector and Satterthwaite's degrees of freedom, unless y is interpolated."""
        c = self.fit.chosen
        mean, half_variance = c.leftover(2)
        if mean < 0.25 and c.leftover(1)[0] < 0.25:
            return None
        if "factors" in self.fit.family.offers:
            size = c.spectrum.scale[0] * np.sqrt(
                c.unfitted.ravel() ** 4 @ c.spectrum.data[:, 0] + c.spectrum.outside[0]
            )
        else:
            size = self.Y.norms(self.model.embed(self.cleaned))[0]
        return (float(size / np.sqrt(mean)), max(mean**2 / half_variance, 1)) if mean > 0 else None

    @cached_property
    def level(self) -> tuple[float, float]:
        """The noise along a unit vector, as given or else estimated, and the degrees of freedom of that figure."""
        if self.model.noise is not None:
            return self.model.noise, np.inf
        if self.estimate is None:
            raise ValueError(
                "the solution all but interpolates the data, so the noise cannot be estimated; pass noise="
            )
        return self.estimate

    @property
    def complex_level(self) -> float:
        """The same with real and imaginary parts counted together."""
        return float(self.level[0] * (2**0.5 if self.model.split else 1))

    @cached_property
    def cleaned(self) -> Array:
        """The solution's twiced residual, as a block."""
        return self.clean(self.y, self.model.predict(*self.fit.solutions))

    def clean(self, y: Array, fitted: Array) -> Array:
        """Return the twiced residual of y, given its fit.

        CGLS would go on to fit the noise, and counts would turn negative, so those have one pass.
        """
        once = self.fit.family.depends_on_data or self.model.background is not None
        again = fitted if once else self.fit.refit(2 * y - fitted).fitted
        residual: Array = y - again
        return residual

    def simulate(self, signal: Array, draws: int) -> Array:
        """Return a block of copies of the signal, each with fresh noise."""
        rng, like = np.random.default_rng(self.seed), self.y + 0j if self.model.split else self.y - signal
        if self.model.background is not None:
            return 1.0 * rng.poisson(signal.clip(0), (len(signal), draws))
        data: Array = signal + self.complex_level * white_noise(self.model.white, draws, like, rng)
        return data

"""A discrepancy principle for learning."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.filters import Tikhonov
from spectral_ip.linalg.arrays import Array, as_positive
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.families.kinds import bind
from spectral_ip.regularization.rules import GCV, Rule
from spectral_ip.regularization.rules.search import Objective, first_crossing
from spectral_ip.spaces import coordinates


@dataclass(frozen=True)
class Morozov(Rule):
    """Take the most regularised solution with ‖(A*A + λ)^(−½)·A*(Af − y)‖ ≤ τσ·√(N(λ)/ℓ).

    The right side is what noise alone gives. The plain residual is nearly all noise, so an error of a few per cent in
    σ ruins the plain principle; this norm sees only the N(λ) directions that the fit can use. For filters other than
    Tikhonov's, λ stands for 1/sup g.

    Parameters
    ----------
    sigma : float, optional
        The standard deviation of each output. By default it is `solve`'s `noise`, or else estimated by GCV.
    tau : float
        A safety factor.
    """

    sigma: float | None = None
    tau: float = 1.0

    def __post_init__(self) -> None:
        as_positive(self.tau, "tau")
        if self.sigma is not None:
            as_positive(self.sigma, "sigma")

    def criterion(self, c: Candidates) -> Array:
        s = c.spectrum.s
        weights = s / (1 + s * gain(c)[..., None])
        return np.asarray(np.sqrt(c.integrate(weights * c.r**2) / (weights @ c.spectrum.trace)) * c.spectrum.scale)

    def choose(self, family: Family) -> Choice:
        spectrum = family.spectrum
        level: Array | float | None = spectrum.noise
        if self.sigma is not None:
            Y = coordinates(family.vectors.form.operator.codomain, self.name)
            level = self.sigma * Y.norm(np.ones(Y.shape)) / np.sqrt(Y.dim)
        if level is None:
            ridge = bind(Tikhonov(), spectrum)
            fit = Candidates(ridge, GCV().choose(ridge).p[None])
            level = (fit.residual_norm / np.sqrt(fit.residual_dof.clip(1e-300)))[0]
        return first_crossing(
            Objective(self.name, self.criterion, family),
            np.asarray(self.tau * level),
            lambda column, values: "no solution meets Morozov's principle; raise sigma or tau",
        )


def gain(c: Candidates) -> Array:
    """Return sup g, in units of 1/σ₁². It is 1/λ for Tikhonov, and plays that part for every filter.

    Where g is unbounded near 0, 4·sup s·g² takes its place. For Tikhonov that is 1/λ too.
    """
    s = c.spectrum.s
    near_zero, at_zero = (c.family.gain_at(tiny * s.min(initial=1), c.p) for tiny in (1e-16, 1e-48))
    largest = np.maximum((c.f / s).max(axis=2, initial=0), near_zero)
    unbounded = at_zero / 2 > near_zero
    if unbounded.any():
        # The supremum lies below the spectrum when λ does.
        below = [t * c.family.gain_at(t, c.p) ** 2 for t in s.min(initial=1) * 0.01 ** np.arange(1, 9)]
        amplified = np.maximum((c.f**2 / s).max(axis=2, initial=0), np.max(below, axis=0))
        largest = np.where(unbounded, 4 * amplified, largest)
    return np.asarray(largest)

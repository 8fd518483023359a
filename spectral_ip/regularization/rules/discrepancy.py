"""Morozov's discrepancy principle."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import Array, as_positive
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.search import Choice, Objective, first_crossing


@dataclass(frozen=True)
class Discrepancy(Rule):
    """Take the most regularised solution with ‖Ax − y‖ ≤ τδ.

    Parameters
    ----------
    delta : float, optional
        The norm of the noise, in the data space's norm. By default it comes from `solve`'s `noise`.
    tau : float
        A safety factor.
    """

    delta: float | None = None
    tau: float = 1.0

    def __post_init__(self) -> None:
        as_positive(self.tau, "tau")
        if self.delta is not None:
            as_positive(self.delta, "delta", zero=True)

    def criterion(self, c: Candidates) -> Array:
        return c.residual_norm

    def choose(self, family: Family) -> Choice:
        spectrum, delta = family.spectrum, self.delta
        if delta is None:
            if spectrum.noise is None:
                raise ValueError("the discrepancy principle needs the noise level: pass noise=σ, or Discrepancy(delta)")
            delta = spectrum.noise * np.sqrt(spectrum.m + spectrum.free)
        target = self.tau * delta

        def no_root(column: int, residuals: Array) -> str:
            return (
                f"no solution fits the data to τδ = {target:.2e}: the least residual is {residuals.min():.2e}. "
                "The noise is larger than stated or the model misses part of the data; raise δ or use the default rule"
            )

        return first_crossing(Objective(self.name, self.criterion, family), np.array(target), no_root)

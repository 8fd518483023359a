"""Whether a solution's residual looks like the noise, and whether the data can be inverted at all."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from spectral_ip.filters import Tikhonov
from spectral_ip.linalg.arrays import Array, magnitudes
from spectral_ip.regularization.rules import Auto
from spectral_ip.spaces import coordinates

if TYPE_CHECKING:
    from spectral_ip.regularization.uncertainty import Propagation


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """Checks of one solution. A p-value is the chance that noise alone gives a figure at least so extreme.

    Attributes
    ----------
    chi_squared, expected_chi_squared, chi_squared_p
        Σ|rᵢ/σᵢ|², its mean for an unbiased fit, and a two-sided p-value. Without a given noise level, the first and
        last are None.
    correlation, whiteness_p
        The correlation of neighbouring weighted residuals, and its p-value among fits of simulated white noise.
    signal_terms : int
        The number of leading coefficients ⟨y, uᵢ⟩ that stand above the noise.
    picard_exponent, picard_std : float or None
        The a of |⟨y, uᵢ⟩| ∝ σᵢᵃ over those terms and its standard error, if there are enough of them. The Picard
        condition asks for a ≥ 1.
    """

    chi_squared: float | None
    expected_chi_squared: float
    chi_squared_p: float | None
    correlation: float
    whiteness_p: float
    signal_terms: int
    picard_exponent: float | None
    picard_std: float | None

    def __repr__(self) -> str:
        fit = "not known without noise="
        if self.chi_squared is not None:
            fit = f"{self.chi_squared:.4g}, expected {self.expected_chi_squared:.4g} (p = {self.chi_squared_p:.2g})"
        decay = (
            ""
            if self.picard_exponent is None
            else f", falling like σ^({self.picard_exponent:.2f} ± {self.picard_std:.2f})"
        )
        return (
            f"χ²:        {fit}\n"
            f"whiteness: neighbours correlate by {self.correlation:.2f} (p = {self.whiteness_p:.2g})\n"
            f"Picard:    {self.signal_terms} coefficients above the noise{decay}"
        )


def diagnose(propagation: Propagation) -> Diagnostics:
    """Return the diagnostics of a solution."""
    solution, form = propagation.solution, propagation.form
    mean, half_variance = propagation.residual_moments
    chi_squared = p = None
    if form.noise is not None:
        chi_squared = (solution.residual_norm / form.noise) ** 2
        if half_variance > 0:
            halves = 1 if np.iscomplexobj(solution.residual) and not form.split else 2
            tails = (
                f(mean**2 / half_variance / halves, chi_squared * mean / half_variance / halves)
                for f in (special.gammainc, special.gammaincc)
            )
            p = 2 * float(min(tails))
        # Real and imaginary parts were counted apart, each against σ²/2.
        chi_squared, mean = (value / (2 if form.split else 1) for value in (chi_squared, mean))
    correlation, whiteness_p = _whiteness(propagation)
    return Diagnostics(chi_squared, mean, p, correlation, whiteness_p, *_picard(propagation))


def _whiteness(propagation: Propagation) -> tuple[float, float]:
    """Fitting leaves even white noise anticorrelated, so the test is calibrated by fitting simulated noise."""
    solution, Y = propagation.solution, coordinates(propagation.form.white, "diagnostics")

    def correlations(residuals: Array) -> Array:
        white = Y.factor(residuals.reshape(Y.dim, -1))
        white = Y.element(white / magnitudes(white), False)
        axes = tuple(range(len(Y.shape)))
        rows = [np.moveaxis(white, axis, 0) for axis in axes]
        neighbours = sum((row[1:] * row[:-1].conj()).real.sum(axis=axes) for row in rows) / len(axes)
        ratios: Array = neighbours / (np.abs(white) ** 2).sum(axis=axes).clip(min=1e-300)
        return ratios

    draws = int(np.clip(1e5 / Y.dim, 8, 200 if propagation.linear else 40))
    signal = solution.fitted
    if propagation.linear:
        # Solving again would smooth the fit twice, and add that bias to the residual.
        prior = propagation.form.prior
        signal = signal * 0 + (0 if prior is None else solution.problem.operator.matmat(prior).reshape(Y.shape))
    observed, simulated = (
        correlations(solution.residual)[0],
        correlations(propagation.resolved_again(signal, draws).residual),
    )
    scatter = simulated.std(ddof=1) * np.sqrt(1 + 1 / draws)
    score = abs(observed - simulated.mean()) / scatter if scatter else 0.0
    return float(observed), 2 * float(special.stdtr(draws - 1, -score))


def _picard(propagation: Propagation) -> tuple[int, float | None, float | None]:
    solution = propagation.solution
    y = solution.problem.operator.codomain.block(solution.y, "y")[0]
    fits = solution.fits or solution.problem.router.fits(propagation.form.reduce(y), Tikhonov(), Auto())
    spectrum = next(iter(fits)).family.spectrum
    if not spectrum.data.any():
        return 0, None, None
    # Bins of growing rank average out the scatter of single coefficients.
    bins = np.unique(np.floor(2 * np.log2(spectrum.ranks + 1)), return_inverse=True)[1]
    count, energy, log_s = (
        np.bincount(bins, w) for w in (spectrum.trace, spectrum.data[:, 0], spectrum.trace * np.log(spectrum.s))
    )
    noise = (propagation.level[0] / spectrum.scale[0]) ** 2
    above = np.flatnonzero((energy > noise * (1.5 * count + 7 * np.sqrt(count))) & (count > 0))
    terms = round(count[: above[-1] + 1].sum()) if len(above) else 0
    centres = log_s[above] / count[above]
    if len(above) < 3 or np.ptp(centres) < np.log(4):
        return terms, None, None
    line, scatter = np.polyfit(centres, np.log(energy[above] / count[above] - noise), 1, cov=True)
    return terms, float(line[0]), float(np.sqrt(scatter[0, 0]))

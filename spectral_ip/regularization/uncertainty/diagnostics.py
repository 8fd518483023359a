"""Whether a solution's residual looks like the noise, and whether the data can be inverted at all."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import special

from spectral_ip.linalg.arrays import Array, magnitudes, rounding_level
from spectral_ip.linalg.printing import legible
from spectral_ip.operators import Operator, SamplingOperator
from spectral_ip.operators.algebra import Product, Scaled
from spectral_ip.regularization.families.solved import SolvedFamily
from spectral_ip.regularization.model.counts import expected_deviance
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.uncertainty.residuals import Residuals
from spectral_ip.spaces import FunctionSpace, coordinates

_EXACT = 1e-7
"""A residual that is a smaller share of the data needs no remark."""
_MANY = 10_000
"""With more data than this, one simulation tells how the residuals of white noise correlate."""


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """Checks of one solution. A p-value is the chance that noise alone gives a figure at least so extreme.

    Attributes
    ----------
    chi_squared, expected_chi_squared, chi_squared_p
        Σ|rᵢ/σᵢ|², its mean for an unbiased fit, and a two-sided p-value. Without a positive given noise level, the
        first and last are None. For counts it is the deviance.
    noise_ratio, noise_p : float or None
        The estimated noise over the given one, and a two-sided p-value. Unlike χ², it leaves out the filter's bias.
    correlation, whiteness_p
        The correlation of neighbouring weighted residuals, also without that bias, and its p-value among fits of
        simulated white noise. For exact data that is NaN.
    signal_terms : int
        The number of leading coefficients ⟨y, uᵢ⟩ that stand above the noise.
    picard_exponent, picard_std : float or None
        The a of |⟨y, uᵢ⟩| ∝ σᵢᵃ over those terms and its standard error, if there are enough of them. The Picard
        condition asks for a ≥ 1.
    """

    chi_squared: float | None
    expected_chi_squared: float
    chi_squared_p: float | None
    noise_ratio: float | None
    noise_p: float | None
    correlation: float
    whiteness_p: float
    signal_terms: int
    picard_exponent: float | None
    picard_std: float | None

    @legible
    def __repr__(self) -> str:
        fit = "not known without a positive noise="
        if self.chi_squared is not None:
            fit = f"{self.chi_squared:.4g}, expected {self.expected_chi_squared:.4g} (p = {self.chi_squared_p:.2g})"
        if self.noise_ratio is not None:
            fit += f"\nnoise:     {self.noise_ratio:.3g} times the level given (p = {self.noise_p:.2g})"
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


def diagnose(residuals: Residuals) -> Diagnostics:
    """Return the diagnostics of a solution."""
    fit, model = residuals.fit, residuals.model
    mean, half_variance = fit.chosen.leftover(1)
    chi_squared = p = ratio = ratio_p = None
    if model.background is not None:
        mean *= expected_deviance(model.predict(*fit.solutions)) / len(residuals.y)
        chi_squared = fit.chosen.residual_norm.item() ** 2
        p = _two_sided(chi_squared / mean, mean) if mean > 0 else None
    elif model.noise:
        parts = 2 if np.iscomplexobj(residuals.y - model.predict(*fit.solutions)) and not model.split else 1
        chi_squared = (fit.chosen.residual_norm.item() / model.noise) ** 2
        if half_variance > 0:
            p = _two_sided(chi_squared / mean, parts * mean**2 / half_variance)
        if residuals.estimate is not None:
            ratio = residuals.estimate[0] / model.noise
            ratio_p = _two_sided(ratio**2, parts * residuals.estimate[1])
        # Real and imaginary parts were counted apart, each against σ²/2.
        chi_squared, mean = (value / (2 if model.split else 1) for value in (chi_squared, mean))
    correlation, whiteness_p = _whiteness(residuals)
    return Diagnostics(chi_squared, mean, p, ratio, ratio_p, correlation, whiteness_p, *_picard(residuals))


def complaint(residuals: Residuals) -> str:
    """Return in a few words why the residual is plainly not noise, or nothing.

    A quick look comes first. What it finds is then checked without the filter's bias, where refits are cheap.
    """
    fit, model = residuals.fit, residuals.model
    residual = residuals.y - model.predict(*fit.solutions)
    size, count = model.white.norms(residual)[0], residuals.Y.dim
    if size <= _EXACT * model.white.norms(residuals.y)[0]:
        return ""
    if model.noise:
        excess = size / model.noise / np.sqrt(count)
        if excess < 0.5:
            return ""
        if excess > 2 + 4 / np.sqrt(count) and residuals.estimate and residuals.estimate[0] > 2 * model.noise:
            return f"the residual is {excess:.2g} times the stated noise"
    correlation = _correlations(model, residual)[0]
    if correlation < 0.5 or model.noise == 0:
        return ""
    if model.noise is None and residuals.estimate is None:
        return ""
    if not fit.solver.is_quick(fit):
        plain = correlation > max(0.8, 3.5 / np.sqrt(count)) and fit.chosen.dof.item() < count / 2
    elif count > _MANY:
        correlation = _correlations(model, residuals.cleaned)[0]
        plain = correlation > 0.5 and correlation > _of_white_noise(residuals, 1)[0] + 10 / np.sqrt(count)
    else:
        correlation, p = _whiteness(residuals)
        plain = correlation > 0.5 and p < 1e-3
    return f"the residual is not white noise: neighbours correlate by {correlation:.2f}" if plain else ""


def observed_at(A: Operator) -> Array | None:
    """Return the abscissae of the data, if they lie on a line and the operator knows them."""
    while isinstance(A, Product | Scaled) and not isinstance(A.codomain, FunctionSpace):
        A = next((part for part in A.parts if isinstance(part, SamplingOperator)), A.parts[0])
    points = A.codomain.nodes if isinstance(A.codomain, FunctionSpace) else getattr(A, "points", None)
    return None if points is None or np.size(points) != getattr(A.codomain, "dim", 0) else np.ravel(points)


def _two_sided(ratio: float, dof: float) -> float:
    """Return the p-value of χ²/dof."""
    return 2 * float(min(tail(dof / 2, ratio * dof / 2) for tail in (special.gammainc, special.gammaincc)))


def _correlations(model: Model, block: Array) -> Array:
    """Return the correlation of neighbouring entries of each weighted residual."""
    Y, points = coordinates(model.white, "diagnostics"), observed_at(model.operator)
    order = np.argsort(points, kind="stable") if points is not None and len(points) == Y.dim else slice(None)
    white = Y.factor(block)[order]
    white = Y.element(white / magnitudes(white), False)
    axes = tuple(range(len(Y.shape)))
    rows = [np.moveaxis(white, axis, 0) for axis in axes]
    neighbours = sum((row[1:] * row[:-1].conj()).real.sum(axis=axes) for row in rows) / len(axes)
    ratios: Array = neighbours / (np.abs(white) ** 2).sum(axis=axes).clip(min=1e-300)
    return ratios


def _whiteness(residuals: Residuals) -> tuple[float, float]:
    """Fitting leaves even white noise anticorrelated, so the test is calibrated by fitting simulated noise."""
    fit, model = residuals.fit, residuals.model
    observed = _correlations(model, residuals.cleaned)[0]
    if model.noise == 0:
        return float(observed), np.nan
    most = 200 if fit.family.linear else 40
    draws = int(np.clip(1e5 / len(residuals.y), 8, most)) if fit.solver.is_quick(fit) else 8
    simulated = _of_white_noise(residuals, draws)
    scatter = simulated.std(ddof=1) * np.sqrt(1 + 1 / draws)
    score = abs(observed - simulated.mean()) / scatter if scatter else 0.0
    return float(observed), 2 * float(special.stdtr(draws - 1, -score))


def _of_white_noise(residuals: Residuals, draws: int) -> Array:
    """Return the correlations that the same fit leaves in the residuals of simulated white noise."""
    fit, model, A = residuals.fit, residuals.model, residuals.model.operator
    signal = residuals.y - residuals.cleaned
    if fit.family.linear:
        # Solving again would smooth the fit twice, and add that bias to the residual.
        signal = signal * 0 + (0 if model.prior is None else A.matmat(model.prior))
    data = residuals.simulate(signal, draws)
    return _correlations(model, residuals.clean(data, fit.refit(data).fitted))


def _picard(residuals: Residuals) -> tuple[int, float | None, float | None]:
    family = residuals.fit.family
    spectrum = (family if residuals.model.background is None else cast(SolvedFamily, family).relaxed.family).spectrum
    if not spectrum.data.any():
        return 0, None, None
    # Bins of growing rank average out the scatter of single coefficients.
    bins = np.unique(np.floor(2 * np.log2(spectrum.ranks + 1)), return_inverse=True)[1]
    count, energy, log_s = (
        np.bincount(bins, w) for w in (spectrum.trace, spectrum.data[:, 0], spectrum.trace * np.log(spectrum.s))
    )
    # Even exact data are rounded.
    noise = max((residuals.level[0] / spectrum.scale[0]) ** 2, rounding_level(1) ** 2 * spectrum.data.sum())
    above = np.flatnonzero((energy > noise * (1.5 * count + 7 * np.sqrt(count))) & (count > 0))
    terms = round(count[: above[-1] + 1].sum()) if len(above) else 0
    centres = log_s[above] / count[above]
    if len(above) < 3 or np.ptp(centres) < np.log(4):
        return terms, None, None
    line, scatter = np.polyfit(centres, np.log(energy[above] / count[above] - noise), 1, cov=True)
    return terms, float(line[0]), float(np.sqrt(scatter[0, 0]))

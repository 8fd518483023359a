"""Rules that compare solutions with each other: quasi-optimality and Lepskii's balancing."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spectral_ip.linalg.arrays import Array, as_positive
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules.base import NoiseAwareRule, Rule
from spectral_ip.regularization.rules.search import Finding, minimize, search

_MOST_COMPARED = 256


@dataclass(frozen=True)
class QuasiOptimality(Rule):
    """Minimise the change that a second pass of the filter would make: ‖Σ fᵢrᵢ⟨y, uᵢ⟩vᵢ/σᵢ‖.

    That is ‖λ·dx/dλ‖ for Tikhonov and ‖x₂ₖ − xₖ‖ for Landweber. TSVD and CGLS use ‖xₖ − xₖ₋₁‖. The change vanishes
    beyond both ends of the spectrum, so the search stays within it. The curve is in units of ‖y‖/σ₁.

    On a slowly decaying spectrum, as of an image, CGLS's steps keep shrinking, so the rule stops it far too late.

    References
    ----------
    Tikhonov and Glasko (1965).
    """

    needs: ClassVar[frozenset[str]] = frozenset({"factors"})
    linear: ClassVar[bool] = True

    def criterion(self, c: Candidates) -> Array:
        norms: Array = np.sqrt(c.change)
        return norms

    def choose(self, family: Family) -> Choice:
        return minimize(self.objective(family), beyond=False)


@dataclass(frozen=True)
class Lepskii(NoiseAwareRule):
    """Take the most regularised xᵢ from which on ‖xᵢ − xⱼ‖ ≤ κ·ρⱼ for all later j, on a geometric grid.

    ρⱼ² = (δ²/m)·Σ f²/σ² is the mean square of the noise that reaches xⱼ. The curve is the largest ‖xᵢ − xⱼ‖/ρⱼ.

    Parameters
    ----------
    delta : float, optional
        The norm of the noise. By default it comes from `solve`'s `noise`.
    kappa : float
        The theory's 4 is safe, and smooths too much.

    References
    ----------
    Lepskii (1990); Mathé and Pereverzev (2003).
    """

    needs: ClassVar[frozenset[str]] = frozenset({"factors"})
    lag: ClassVar[float | None] = 0.0
    kappa: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        as_positive(self.kappa, "kappa")

    def criterion(self, c: Candidates) -> Array:
        """Compare each of the candidates, which must be in order, with those after it."""
        s = c.spectrum.s
        factors, noise = c.f, c.trace(lambda q: q.f**2 / s) * self.variance(c.spectrum)
        worst = np.zeros((len(c.p), c.spectrum.data.shape[1]))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            for i in range(len(c.p) - 1):
                distances = c.integrate((factors[i + 1 :] - factors[i]) ** 2 / s)
                worst[i] = np.where(distances > 0, distances / noise[i + 1 :], 0).max(axis=0)
        return np.sqrt(worst)

    def choose(self, family: Family) -> Choice:
        def look(grid: Array, trusted: float) -> Finding:
            if len(grid) > _MOST_COMPARED and not family.depends_on_data:
                grid = grid[np.unique(np.geomspace(1, len(grid), _MOST_COMPARED).round().astype(int)) - 1]
            values = self.criterion(family.at(grid[:, None]))
            p = grid[(np.maximum.accumulate(values[::-1])[::-1] <= self.kappa).argmax(axis=0)]
            return Finding(grid, values, p, p <= trusted / 2, optima=p[None])

        return search(self.objective(family), look)

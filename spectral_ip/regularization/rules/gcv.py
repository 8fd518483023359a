"""Rules that estimate the error of prediction."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.rules.base import NoiseAwareRule, Rule


@dataclass(frozen=True)
class GCV(Rule):
    """Minimise ‖Ax − y‖²/(m − dof)²: generalised cross-validation. The curve is in units of ‖y‖².

    m is the number of data, and dof the sum of the filter factors. It needs no noise level, but white noise.

    Raises
    ------
    ParameterChoiceError
        In a solve, if the criterion is flat.

    References
    ----------
    Golub, Heath and Wahba (1979).

    Examples
    --------
    >>> import spectral_ip as sip
    >>> p = sip.problems.gravity()
    >>> sip.solve(p.operator, p.noisy(0.01), "tsvd", sip.GCV()).parameter < 20
    True
    """

    linear: ClassVar[bool] = True

    def criterion(self, c: Candidates) -> Array:
        # Once the residual is about to underflow, the ratio means nothing.
        return np.where(c.residual_dof > 1e-100, c.misfit / c.residual_dof**2, np.inf)


@dataclass(frozen=True)
class RobustGCV(GCV):
    """Minimise (γ + (1 − γ)·Σfᵢ²/m)·GCV, which charges for the influence of each datum. γ = 1 is plain GCV.

    Parameters
    ----------
    gamma : float
        γ in (0, 1]. A smaller one regularises more.

    Raises
    ------
    ParameterChoiceError
        In a solve, if the criterion is flat.

    References
    ----------
    Lukas (2006).
    """

    needs: ClassVar[frozenset[str]] = frozenset({"factors"})
    gamma: float = 0.1

    def __post_init__(self) -> None:
        if not 0 < self.gamma <= 1:
            raise ValueError(f"gamma must lie in (0, 1], not {self.gamma}")

    def criterion(self, c: Candidates) -> Array:
        influence = c.trace(lambda q: q.f**2) + c.spectrum.free
        values: Array = (self.gamma + (1 - self.gamma) * influence / c.m) * super().criterion(c)
        return values


@dataclass(frozen=True)
class UPRE(NoiseAwareRule):
    """Minimise ‖Ax − y‖² + (2·dof − m)·δ²/m, which is unbiased for ‖A(x − x_true)‖². The curve is in units of ‖y‖².

    Parameters
    ----------
    delta : float, optional
        The norm of the noise, in the data space's norm. By default it comes from `solve`'s `noise`.

    References
    ----------
    Mallows (1973).
    """

    linear: ClassVar[bool] = True

    def criterion(self, c: Candidates) -> Array:
        values: Array = c.misfit + (2 * c.dof - c.m) * self.variance(c.spectrum)
        return values

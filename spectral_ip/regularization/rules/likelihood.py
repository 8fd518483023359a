"""Marginal likelihood."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.errors import ParameterChoiceError
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules.base import Rule


@dataclass(frozen=True)
class MarginalLikelihood(Rule):
    """Minimise ⟨y, r·y⟩/det(r)^(1/m), where r = 1 − f. The curve is in units of ‖y‖².

    The solution is the posterior mean when the coefficients of y have variances η²/rᵢ, and this maximises their
    likelihood over the parameter and η. So it has a meaning only where r > 0.

    Raises
    ------
    ParameterChoiceError
        In a solve with TSVD, CGLS, an accelerated iteration, or Landweber at its default step.

    References
    ----------
    Wahba (1985).
    """

    needs: ClassVar[frozenset[str]] = frozenset({"factors"})
    linear: ClassVar[bool] = True

    def criterion(self, c: Candidates) -> Array:
        energy = c.moment(lambda q: q.r) + c.spectrum.outside
        values: Array = energy * np.exp(-c.trace(lambda q: np.log(q.r)) / c.spectrum.m)
        return values

    def choose(self, family: Family) -> Choice:
        if family.depends_on_data or not _stays_positive(family):
            raise ParameterChoiceError(
                f"marginal likelihood needs r(s) > 0 on the whole spectrum, which {type(family.filter).__name__} does "
                "not have; use it with Tikhonov, iterated Tikhonov, Showalter or Landweber with a step below 1/‖A‖²"
            )
        return super().choose(family)


def _stays_positive(family: Family) -> bool:
    """Whether r > 0 at the first position, and never turns negative. Later it may well underflow."""
    if family.residuals(np.ones((1, 1))).min() <= 1e-12:
        return False
    return bool(family.residuals(family.grid(1)[:, None]).min() >= -1e-12)

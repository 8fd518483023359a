"""Generalised cross-validation."""

from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.candidates import Candidates
from spectral_ip.regularization.rules.base import Rule


@dataclass(frozen=True)
class GCV(Rule):
    """Minimise ‖Ax − y‖²/(m − dof)². The curve is in units of ‖y‖²."""

    def criterion(self, c: Candidates) -> Array:
        # Once the residual is about to underflow, the ratio means nothing.
        return np.where(c.residual_dof > 1e-100, c.misfit / c.residual_dof**2, np.inf)

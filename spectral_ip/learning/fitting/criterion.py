"""The estimators' default criterion for λ: an estimate of the test error, steadied by the marginal likelihood.

Cross-validation needs no model, but where neighbours are dependent it favours a fit that is wild away from them. The
likelihood charges for such a fit, but trusts the kernel. Their geometric mean fails only where both do.
"""

from dataclasses import dataclass

import numpy as np

from spectral_ip.learning.fitting.copies import Observations
from spectral_ip.linalg.arrays import Array

FAINTEST = 0.01
"""The least σ₁²/λ of a classifier. With one example of each class the criterion favours f = 0, which ranks nothing."""


def cross_validation(misfit: Array, spare: Array, count: float) -> Array:
    """Return GCV, for a fit that leaves `spare` of `count` degrees of freedom to the residual."""
    return np.where(spare > 1e-100, misfit / (spare.clip(1e-100) / count) ** 2, np.inf)


def is_misled(left_out: Array, estimate: Array, sizes: Array, shared: bool) -> Array:
    """Return for each output whether its leave-one-out error belies GCV's estimate, both in units of its squared size.

    GCV takes every leverage for their mean. So it overlooks the errors of outlying examples, among which a rare class
    or the large values of a skewed y mostly lie. That matters only if the fit then leaves much of y unexplained.
    """
    errors = np.array([left_out, estimate, np.full(len(sizes), 0.05)])
    left_out, estimate, slight = pooled(errors, sizes) if shared else errors
    return np.asarray(left_out > np.maximum(1.5 * estimate, slight))


def steadied(error: Array, energy: Array, volume: Array, seen: Observations, free: int) -> Array:
    """Return the criterion, from the estimated test error, ⟨y, r·y⟩ and −log det r, with r = λ/(s + λ).

    The likelihood reads weights as precisions, which they may not be, so it counts only as far as they are even.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        surprise = energy**seen.evenness * np.exp(volume / max(seen.independent - free, 1))
        values = np.sqrt(error) * np.sqrt(surprise)
    return np.where(np.isnan(values), np.inf, values)


def pooled(values: Array, sizes: Array) -> Array:
    """Return a criterion in units of each output's squared size, summed over the outputs and given to them all."""
    weights = np.square(sizes / sizes.max()) if sizes.any() else np.ones(len(sizes))
    total = np.where(weights > 0, values, 0) @ weights
    return np.asarray(total[:, None].repeat(len(weights), axis=1))


@dataclass(frozen=True, eq=False)
class Measures:
    """Eigenvalues s of the weighted Gram matrix, or nodes that stand for them, with what lies at each and at 0.

    Attributes
    ----------
    s, trace : (n,) arrays
        The nodes and their multiplicities.
    data, outside : (n, k) and (k,) arrays
        Each output's share of energy at s, and at 0.
    """

    s: Array
    trace: Array
    data: Array
    outside: Array

    def likelihood(self, gain: Array) -> tuple[Array, Array]:
        """Return ⟨y, r·y⟩ and −log det r, for values of 1/λ of shape (P, 1 or k)."""
        inverse = 1 + self.s * gain[..., None]
        return self._integral(1 / inverse), np.log(inverse) @ self.trace

    def criterion(self, gain: Array, seen: Observations, free: int) -> Array:
        """Return the criterion of Tikhonov's fits."""
        r = 1 / (1 + self.s * gain[..., None])
        spare = r @ self.trace + (seen.effective - free - self.trace.sum())
        error = cross_validation(self._integral(r**2), spare, seen.effective)
        return steadied(error, *self.likelihood(gain), seen, free)

    def _integral(self, values: Array) -> Array:
        inside = values[:, 0] @ self.data if values.shape[1] == 1 else np.vecdot(values, self.data.T)
        return np.asarray(inside + self.outside)

"""Probabilities of classes from their scores."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize
from scipy.special import log_softmax

from spectral_ip.learning.fitting.examples import Block, each_class
from spectral_ip.linalg.arrays import Array


@dataclass(frozen=True)
class Link:
    """pₖ ∝ softplus((fₖ + 1)/2τ)^γ·exp(βfₖ), for scores f of targets ±1.

    Regression estimates 2p − 1, so the first factor alone, with τ → 0 and γ = 1, is right in the limit. The second
    is the softmax, which undoes the smoothing of sharp boundaries. Both keep the order of the scores.
    """

    tau: float
    gamma: float
    beta: float

    @classmethod
    def of(cls, block: Block, counts: Array, errors: Array) -> "Link":
        """Return the link under which the labels are most likely, given the errors of examples left out."""
        hits, scores = each_class(block.y) > 0, block.y - errors
        # The only example of a class cannot be recognised without itself.
        members = hits @ (counts @ hits)
        weights = block.weights / block.weights.sum() * counts.sum() * (members > 1)
        # Laplace's rule: ℓ labels without a miss still leave a chance of about 1/ℓ for one.
        doubt = 1 / (counts.sum() + 2)
        targets = weights[:, None] * np.where(hits, 1 - doubt, doubt / (hits.shape[1] - 1))
        usual = np.log([0.1, 1.0, 0.5])

        def loss(logs: Array) -> float:
            prior = np.square(logs - usual).sum() / 8
            return float((prior - (targets * cls(*np.exp(logs))._logarithms(scores)).sum()) / counts.sum())

        # This search only compares values, so rounding errors in the scores do not move its answer.
        options = {"initial_simplex": usual + np.eye(4, 3), "xatol": 1e-2, "fatol": 1e-5}
        bounds = [(-5, 1), (-3, 7), (-5, 5)]
        found = scipy.optimize.minimize(loss, usual, method="Nelder-Mead", bounds=bounds, options=options)
        return cls(*np.exp(found.x))

    def __call__(self, scores: Array) -> Array:
        return np.asarray(np.exp(self._logarithms(scores)))

    def _logarithms(self, scores: Array) -> Array:
        t = (each_class(scores) + 1) / (2 * self.tau)
        log_softplus = np.where(t < -30, t, np.log(np.logaddexp(0, t.clip(-30))))
        return np.asarray(log_softmax(self.gamma * log_softplus + self.beta * each_class(scores), axis=1))

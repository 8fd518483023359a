"""An approximate inverse of B*B + λL*L on an image: its diagonal in the basis of the nearest fast transform."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from spectral_ip.linalg.arrays import EPS, Array, squared
from spectral_ip.linalg.probes import random_signs
from spectral_ip.operators import Operator
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.decompose import whitened
from spectral_ip.operators.harmonic import Waves

_PROBES, _WINDOW = 8, 5
"""Each entry of a diagonal is a mean over probes and neighbouring frequencies: 200 terms in the plane, so ±10%."""
_SCATTER = 3
"""The ratio of the largest such mean to the smallest, if the diagonal is in truth constant."""
_BIAS = 0.01
"""A bound on what that scatter takes from the mean logarithm of a diagonal."""


class NearestTransform:
    """T. Chan's optimal preconditioner, with the diagonal of B*B estimated as the mean of |B*ξ|² over random ξ.

    The unknowns are coefficients in `waves`, where L is diag(`penalty`); ‖B‖ and ‖L‖ are near 1. The Fourier basis
    competes with that one, since it suits a blur that is not symmetric. A diagonal's determinant is never below its
    matrix's, so the basis that gives the smaller one is the nearer.
    """

    def __init__(self, B: Operator, penalty: Array, waves: Waves) -> None:
        self._seen, rng = penalty[:, None] > 0, np.random.default_rng(0)
        images = B.rmatmat(random_signs(rng, B.shape[0], _PROBES))
        own = self._mean_squares(images, waves)
        self._own = own, penalty[:, None] ** 2
        # Scatter would spread a repeated eigenvalue, such as a mask's, and that costs steps. So the top is levelled.
        self._levelled = np.where(_SCATTER * own >= own.max(), 1, own / own.max())
        self._fourier: tuple[Array, Array] | None = None
        if waves.kind in ("cosine", "sine"):
            other = Waves(waves.codomain, "fourier" if np.iscomplexobj(images) else "hartley", waves.axes)
            self._change = Product(whitened(other.H), whitened(waves))
            rough = penalty[:, None] * random_signs(rng, len(penalty), _PROBES)
            first, second = (self._mean_squares(self._change.matmat(block), other) for block in (images, rough))
            self._fourier = first, second

    def at(self, lam: float) -> Callable[[Array], Array]:
        """Return the preconditioner for one λ."""
        if self._fourier is not None:
            own, fourier = (blur + lam * penalty for blur, penalty in (self._own, self._fourier))
            if np.log(fourier).mean() < np.log(own).mean() - _BIAS:
                return lambda r: self._seen * self._change.rmatmat(self._change.matmat(r) / fourier)
        diagonal = self._levelled + lam * self._own[1]
        return lambda r: r / diagonal

    @staticmethod
    def _mean_squares(block: Array, waves: Waves) -> Array:
        squares = squared(block).mean(axis=1).reshape(waves.codomain.shape)
        ends = "reflect" if waves.kind in ("cosine", "sine") else "wrap"
        means: Array = ndimage.uniform_filter(squares, _WINDOW, mode=ends, axes=waves.axes).reshape(-1, 1)
        return means.clip(EPS * (means.max() or 1))

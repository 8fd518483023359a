"""`penalty="auto"`: the spectrum of x that explains the data best, as a penalty."""

from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.printing import legible
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators import Identity, Operator
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.frequencies import Cosines, band_sizes, bands_of
from spectral_ip.operators.harmonic import Waves, is_even, spacings
from spectral_ip.operators.hooks import RightInverse
from spectral_ip.regularization.outer.quadratic import quadratic_fit
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import Auto
from spectral_ip.regularization.uncertainty import priors
from spectral_ip.regularization.uncertainty.belief import follows_the_operator
from spectral_ip.regularization.uncertainty.error import Evidenced
from spectral_ip.spaces import CoordinateSpace, Euclidean, coordinates

_WIDEST = 1e7
"""The greatest ratio of two weights, which keeps half of the digits for the operator."""


class Smoothness(Operator):
    """x ↦ its cosine coefficients, each times the weight of its band of frequencies.

    If `periodic`, whole waves take the place of cosines, so that one FFT diagonalises it and a periodic blur.

    The cosines are those of the entries of x, since uneven weights would make a smooth x rough. On a logarithmic grid
    either x or t·x may be the smooth one, so there they are those of the orthonormal coordinates, which lie between.
    """

    exact_transpose = True
    domain: CoordinateSpace

    def __init__(self, space: CoordinateSpace, weights: Array, kind: str, periodic: bool) -> None:
        super().__init__(space, Euclidean(space.dim))
        self.kind, self._weights, self._periodic = kind, weights, periodic
        axes = tuple(range(len(space.shape)))
        self._held_in = space
        if not _is_uniform(space) and len(priors.frames(space)) == 1:
            weight = space.norm(np.ones(space.shape)) ** 2 / space.dim
            self._held_in = Euclidean(space.shape, np.full(space.shape, weight))
        self._waves = Waves(space, "hartley", axes) if periodic else Cosines(self._held_in, np.ones_like(weights))
        self._column = weights[bands_of(space.shape, periodic), None]

    def matmat(self, block: Array) -> Array:
        weighted: Array = self._column * self._waves.adjmat(block)
        return weighted

    def rmatmat(self, block: Array) -> Array:
        return self._held_in.lower(self._waves.matmat(self._column * block))

    def _modulus(self) -> Symbol | None:
        if not _is_uniform(self.domain):
            return None
        return Symbol("fourier" if self._periodic else "cosine", self._column.reshape(self.domain.shape))

    def _right_inverse(self) -> RightInverse:
        inverse = Product(Identity(self._held_in, self.domain), Cosines(self._held_in, 1 / self._weights))
        return inverse, self.domain.zeros(0)

    @legible
    def __repr__(self) -> str:
        return f"Smoothness({self.kind}, on {self.domain})"


def likeliest_smoothness(problem: Problem, y: Any) -> Smoothness | None:
    """Return the penalty whose prior has the most evidence, or None if that is the domain's own norm."""
    X = coordinates(problem.operator.domain, "penalty='auto'")
    evidenced = Evidenced(quadratic_fit(problem, y, Auto()))
    if not evidenced.expansion.coefficients.any() or follows_the_operator(evidenced.expansion):
        return None
    mass = evidenced.weighed().mass
    best = int(mass.argmax())
    if best == 0 or mass.sum() < 0.5:
        return None
    variances = priors.of_solution(len(band_sizes(X.shape)), evidenced.expansion.spectrum.m).rows[best]
    return smoothness_of(problem.operator, variances, priors.describe(best))


def smoothness_of(A: Operator, variances: Array, kind: str) -> Smoothness:
    """Return the penalty for a prior on A's domain with these variances in the bands of frequencies."""
    X, weights = coordinates(A.domain, "a smooth prior"), np.sqrt(variances.max() / variances).clip(max=_WIDEST)
    blur = A._symbol()
    periodic = blur is not None and blur.kind == "fourier" and _is_uniform(X)
    return Smoothness(X, weights, kind, periodic)


def _is_uniform(X: CoordinateSpace) -> bool:
    return is_even(X) and spacings(X) is not None

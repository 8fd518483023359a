"""A Cholesky factor of the shifted Gram matrix, and all that follows from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from spectral_ip.learning.fitting.criterion import Measures
from spectral_ip.linalg.arrays import Array, column_norms

LEAST_LAM = 1e-12
"""The least λ, over the trace of the Gram matrix, at which a factor leaves several digits."""

_PROBES, _STEPS = 8, 10


@dataclass(frozen=True, eq=False)
class Ridge:
    """The factor LLᵀ = M + λ of a weighted Gram matrix M, and the direction q of an unpenalised constant, if any.

    The fit to y is Ma + bq, with a = Py and P the inverse of M + λ on the complement of q. Its residual is λa.
    """

    lower: Array
    lam: float
    constant: Array | None

    @classmethod
    def of(cls, gram: Array, lam: float, constant: Array | None) -> "Ridge":
        """Factor the lower triangle in place, or raise `LinAlgError` if λ is lost in its rounding errors."""
        gram[np.diag_indices(len(gram))] += lam
        lower, failed = lapack.dpotrf(gram, lower=True, overwrite_a=True, clean=False)
        if failed or not np.isfinite(lower.diagonal()).all():
            raise np.linalg.LinAlgError("the Gram matrix is not positive definite to rounding")
        return cls(lower, lam, constant)

    def half(self, block: Array, trans: int = 0) -> Array:
        """Return L⁻¹·block, or L⁻ᵀ·block."""
        return np.asarray(lapack.dtrtrs(self.lower, block, lower=True, trans=trans)[0])

    @cached_property
    def _constant(self) -> tuple[Array, float]:
        """The direction and the length of L⁻¹q. Without a constant, no direction and an infinite length."""
        if self.constant is None:
            return np.zeros(len(self.lower)), np.inf
        image = self.half(self.constant[:, None])
        length = column_norms(image).item()
        return image[:, 0] / length, length

    def solve(self, y: Array) -> tuple[Array, Array]:
        """Return a and b."""
        (direction, length), image = self._constant, self.half(y)
        along = direction @ image
        return self.half(image - np.outer(direction, along), trans=1), along / length

    @cached_property
    def spare(self) -> Array:
        """1 − Hᵢᵢ = λ·Pᵢᵢ, for the influence matrix H."""
        inverse, diagonal = lapack.dtrtri(self.lower, lower=True)[0], np.empty(len(self.lower))
        for j in range(len(diagonal)):
            diagonal[j] = inverse[j:, j] @ inverse[j:, j]
        return np.asarray(self.lam * (diagonal - self.half(self._constant[0][:, None], 1)[:, 0] ** 2).clip(0))

    def explained(self, columns: Array) -> Array:
        """Return by how much the data lower the variance of f(x) + b, given the weighted K(·, x) as columns."""
        (direction, length), image = self._constant, self.half(columns)
        return np.asarray(np.einsum("ij,ij->j", image, image) - (1 / length - direction @ image) ** 2)

    def measures(self, y: Array) -> Measures:
        """Return Gauss quadratures for the spectrum, from block Lanczos on P started at y and at random signs."""
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(y), _PROBES))
        starts = without(self.constant, np.hstack([y, probes]))
        basis, images, new = np.empty((len(y), 0)), [], starts
        for _ in range(_STEPS):
            new = _orthonormal(new, basis, self.constant)
            basis, new = np.hstack([basis, new]), self.solve(new)[0]
            images.append(new)
        inverses, vectors = np.linalg.eigh(basis.T @ np.hstack(images))
        data, trace = np.split(np.square(vectors.T @ (basis.T @ starts)), [y.shape[1]], axis=1)
        trace = trace.sum(axis=1) * (len(y) - (self.constant is not None)) / trace.sum()
        return Measures((1 / inverses - self.lam).clip(0), trace, data, np.zeros(y.shape[1]))


def without(constant: Array | None, block: Array) -> Array:
    """Return the block less its projection on the constant, if there is one."""
    return block if constant is None else block - np.outer(constant, constant @ block / (constant @ constant))


def _orthonormal(block: Array, basis: Array, constant: Array | None) -> Array:
    # Twice, since columns that the basis already holds leave only rounding error, which the first pass blows up.
    for _ in range(2):
        block = without(constant, block)
        block = scipy.linalg.qr(block - basis @ (basis.T @ block), mode="economic", check_finite=False)[0]
    return block

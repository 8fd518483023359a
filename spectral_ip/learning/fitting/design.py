"""Weighted examples in orthonormal coordinates of the data space, as a Gram matrix and its columns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from spectral_ip.kernels import Kernel
from spectral_ip.kernels.custom import checked_diagonal, checked_gram
from spectral_ip.learning.fitting.nystrom import Span
from spectral_ip.learning.fitting.ridge import LEAST_LAM, Ridge
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.cholesky import pivoted_cholesky
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.threads import each_block, row_blocks


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """The sampling operator A on a kernel's RKHS, and the image `constant` of an intercept, if one is fitted."""

    kernel: Kernel
    constant: Array | None

    @abstractmethod
    def gram(self) -> Array:
        """Return a new column-ordered array whose lower triangle is that of AA*."""

    @abstractmethod
    def columns(self, x: Array) -> Array:
        """Return A·K(·, xᵢ) as columns."""

    @abstractmethod
    def adjoint(self, a: Array) -> Array:
        """Return the coefficients of A*a at the centres."""

    def ridge(self, lam: float) -> Ridge:
        """Return the factor at λ, or at the nearest λ that is finite and stands clear of rounding error."""
        gram = self.gram()
        trace = gram.trace() or 1.0
        lam = float(np.clip(lam, LEAST_LAM * trace, 1e8 * trace))
        while True:
            try:
                return Ridge.of(gram, lam, self.constant)
            except np.linalg.LinAlgError:
                if not lam < trace:
                    raise
                gram, lam = self.gram(), 100 * lam

    def dof(self, lams: Array) -> Array:
        """Return the degrees of freedom of Tikhonov's fit at each λ."""
        distinct, place = np.unique(lams, return_inverse=True)
        return np.array([(1 - self.ridge(lam).spare).sum() for lam in distinct])[place]

    def variance(self, ridge: Ridge, x: Array) -> Array:
        """Return the posterior variance of f(x) + b, for a Gaussian process with this kernel."""
        blocks = row_blocks(len(x), max(2**21 // len(ridge.lower), 256))
        explained = np.concatenate([ridge.explained(self.columns(x[rows])) for rows in blocks])
        return np.asarray((checked_diagonal(self.kernel, x) - explained).clip(0))


@dataclass(frozen=True, eq=False)
class AtPoints(Design):
    """(Af)ᵢ = rootsᵢ·f(xᵢ), on the whole RKHS."""

    x: Array
    roots: Array

    @classmethod
    def of(cls, kernel: Kernel, x: Array, weights: Array, intercept: bool) -> "AtPoints":
        roots = np.sqrt(weights / weights.sum())
        return cls(kernel, roots if intercept else None, x, roots)

    def gram(self) -> Array:
        x, roots = self.x, self.roots
        require_memory(2 * len(x) ** 2, f"the Gram matrix of {len(x):,} points", "use n_centers, or a wider kernel")
        if not self.kernel.proven:
            return np.asfortranarray((checked_gram(self.kernel, x) * roots * roots[:, None]).T)
        return lower_gram(self.kernel, x, roots)

    def columns(self, x: Array) -> Array:
        return np.asarray((self.kernel.matrix(x, self.x) * self.roots).T)

    def adjoint(self, a: Array) -> Array:
        return np.asarray(self.roots[:, None] * a)

    def low_rank(self) -> Array | None:
        """Return F with AA* = FFᵀ to rounding, if one with few columns exists. The kernel must be proven."""
        x, most = self.x, min(len(self.x) // 3, 2000)
        if most < 200:
            return None
        require_memory(4 * most * len(x), f"a low-rank factor for {len(x):,} points", "use n_centers")
        factor = pivoted_cholesky(self.kernel.diagonal(x), lambda i, j: self.kernel.matrix(x[i], x[j]), most)
        return None if factor is None else factor * self.roots[:, None]


@dataclass(frozen=True, eq=False)
class OnSpan(Design):
    """A on the span of some centres, as the matrix `features` in the span's orthonormal basis."""

    span: Span
    features: Array

    def gram(self) -> Array:
        return np.asarray(blas.dsyrk(1.0, self.features, lower=True))

    def columns(self, x: Array) -> Array:
        return np.asarray(self.features @ self.span.features(x).T)

    def adjoint(self, a: Array) -> Array:
        return np.asarray(self.span.whitener @ (self.features.T @ a))


def lower_gram(kernel: Kernel, x: Array, roots: Array) -> Array:
    """Return a column-ordered array whose lower triangle is that of rootsᵢ·K(xᵢ, xⱼ)·rootsⱼ."""
    gram = np.zeros((len(x), len(x)))

    def fill(rows: slice) -> None:
        values = kernel.matrix(x[rows], x[rows.start :])
        values *= roots[rows, None]
        np.multiply(values, roots[rows.start :], out=gram[rows, rows.start :])

    each_block(fill, len(x), max(2**18 // len(x), 64), threaded=kernel.proven)
    return gram.T

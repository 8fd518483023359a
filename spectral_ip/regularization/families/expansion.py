"""Data expanded in singular vectors, and the solutions that follow."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.operators import MatrixOperator, Operator, SingularSystem
from spectral_ip.operators.algebra import Product, factors
from spectral_ip.operators.elementary import Placement
from spectral_ip.operators.singular import EXACT
from spectral_ip.regularization.families import binning
from spectral_ip.regularization.families.portrait import Portrait, Vectors
from spectral_ip.regularization.families.spectrum import DeferredSpectrum, Spectrum
from spectral_ip.regularization.model.model import Data
from spectral_ip.regularization.model.standard_form import StandardForm
from spectral_ip.spaces import RKHS, Block, CoordinateSpace


@dataclass(frozen=True, eq=False)
class Expansion:
    """ȳ = Uβ + what lies outside the range. The spectrum's first atoms are the system's singular values."""

    data: Data
    system: SingularSystem
    coefficients: Array
    spectrum: Spectrum

    @classmethod
    def exact(cls, data: Data, system: SingularSystem, vectors: Vectors | None = None) -> "Expansion":
        """Expand the data in a whole singular system of Ā, with its zero values already left out."""
        form, reduced = data.model.form, data.reduced
        Y, rank, norm = form.operator.codomain, len(system.sigma), system.norm or 1.0
        scale = Y.norms(reduced)
        scale = np.where(scale > 0, scale, 1)
        # Data in an RKHS have no finite dimension; all that lies beyond the range counts as one.
        missing = max(Y.dim - form.free - rank, 0) if isinstance(Y, CoordinateSpace) else 1
        coefficients, outside = _split(system.left, reduced) if missing else (system.left.adjmat(reduced), 0 * scale)
        spectrum = DeferredSpectrum.of(
            system.sigma,
            coefficients,
            np.broadcast_to(1.0, rank) if rank > binning.BIN_FROM else np.ones(rank),
            (outside / scale) ** 2,
            missing,
            norm,
            scale,
            form.free,
            data.model.noise,
            system.cutoff,
            np.iscomplexobj(coefficients),
            data.removed(scale),
            Portrait(vectors or Vectors(form, system), norm, data),
        )
        return cls(data, system, coefficients, spectrum)

    @property
    def form(self) -> StandardForm:
        return self.data.model.form

    def columns(self, which: Array) -> "Expansion":
        """Return the expansion of some of the right-hand sides."""
        coefficients, spectrum = self.coefficients[:, which], self.spectrum.columns(which)
        return Expansion(self.data.columns(which), self.system, coefficients, spectrum)

    def filtered(self, factors: Array, gain_at: Callable[[float], Array]) -> Block:
        """Return z for one row of filter factors for each right-hand side, or for many rows of a single one.

        `gain_at(s)` is the filter's g below the spectrum.
        """
        rank, A = len(self.system.sigma), self.form.operator
        f = factors[..., :rank].reshape(factors.shape[0] * factors.shape[1], rank).T
        gains = f / self.system.sigma[:, None]
        z = self.system.right.matmat(gains * self.coefficients)
        unfiltered = self.system.cutoff == EXACT and rank > 0 and (f == 1).all(axis=0)
        if np.any(unfiltered) and isinstance(A, MatrixOperator):
            # One step of refinement gives the small entries of a badly scaled least-squares solution QR's accuracy.
            residual = self.data.reduced - A.matrix @ z.astype(np.result_type(z, np.longdouble))
            misfit = self.system.left.adjmat(residual.astype(z.dtype))
            z = z + self.system.right.matmat(gains * misfit * unfiltered)
        if self._has_faint_tail:
            edge = self.system.cutoff**2
            gain = gain_at(edge).ravel()
            # Where the filter would invert the tail, its rounding errors outweigh it.
            gain = np.where(gain * edge < 1e-3, gain, 0) / self.spectrum.norm
            tail = self.data.reduced - self.system.left.matmat(self.coefficients)
            z = z + A.adjmat(tail * gain / self.spectrum.norm)
        return z

    @property
    def _has_faint_tail(self) -> bool:
        """Whether a Gram matrix's eigenvalues run down into the cut-off, which at √ε is high enough to matter.

        The tail then contributes g(0)·A*(y − UU*y). After a wide gap it is a true null space, and contributes nothing.
        """
        A, spectrum = self.form.operator, self.spectrum
        by_gram = isinstance(A.domain, RKHS) and isinstance(A.codomain, CoordinateSpace)
        return by_gram and spectrum.missing > 0 and bool(spectrum.s.min(initial=1) < 1e6 * self.system.cutoff**2)


def _split(U: Operator, data: Block) -> tuple[Array, Array]:
    """Return U*·data, and the norm of what lies outside the range of U."""
    *whole, last = factors(U)
    if isinstance(last, Placement) and last.indices.dtype == bool and last.shape[0] == getattr(U.codomain, "dim", 0):
        # U is part of a whole basis, whose other coefficients are the rest. That saves a transform.
        coefficients = Product(*whole).adjmat(data)
        return last.rmatmat(coefficients), column_norms(Placement(~last.indices, last.shape[0]).rmatmat(coefficients))
    coefficients = U.adjmat(data)
    return coefficients, U.codomain.norms(data - U.matmat(coefficients))

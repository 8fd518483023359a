"""Data expanded in singular vectors, and the solutions that follow."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array, column_norms, squared
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators import MatrixOperator, Operator, SingularSystem
from spectral_ip.operators.algebra import Product, factors
from spectral_ip.operators.elementary import Placement
from spectral_ip.operators.singular import EXACT
from spectral_ip.regularization import binning
from spectral_ip.regularization.candidates import Candidates, bind
from spectral_ip.regularization.family import Family
from spectral_ip.regularization.portrait import Portrait, Vectors
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.search import Choice
from spectral_ip.regularization.spectrum import Spectrum
from spectral_ip.regularization.standard_form import Reduced, StandardForm
from spectral_ip.spaces import RKHS, Block, CoordinateSpace


@dataclass(frozen=True, eq=False)
class Expansion:
    """ȳ = Uβ + what lies outside the range. The spectrum's first atoms are the system's singular values."""

    form: StandardForm
    system: SingularSystem
    data: Block
    coefficients: Array
    spectrum: Spectrum

    @classmethod
    def exact(
        cls, form: StandardForm, system: SingularSystem, reduced: Reduced, vectors: Vectors | None = None
    ) -> "Expansion":
        """Expand the data in a whole singular system of Ā, with its zero values already left out."""
        Y, rank, norm = form.operator.codomain, len(system.sigma), system.norm or 1.0
        data, scale = reduced.block, Y.norms(reduced.block)
        scale = np.where(scale > 0, scale, 1)
        # Data in an RKHS have no finite dimension; all that lies beyond the range counts as one.
        missing = max(Y.dim - form.free - rank, 0) if isinstance(Y, CoordinateSpace) else 1
        coefficients, outside = _split(system.left, data) if missing else (system.left.adjmat(data), 0 * scale)
        spectrum = Spectrum(
            (system.sigma / norm) ** 2,
            squared(coefficients / scale, overwrite=True),
            np.broadcast_to(1.0, rank) if rank > binning.BIN_FROM else np.ones(rank),
            (outside / scale) ** 2,
            missing,
            norm,
            scale,
            form.free,
            form.noise,
            system.cutoff,
            np.iscomplexobj(coefficients),
            reduced.removed(scale),
            Portrait(vectors or Vectors(form, system), norm, data),
        )
        return cls(form, system, data, coefficients, spectrum)

    def columns(self, which: Array) -> "Expansion":
        """Return the expansion of some of the right-hand sides."""
        data, coefficients = self.data[:, which], self.coefficients[:, which]
        return replace(self, data=data, coefficients=coefficients, spectrum=self.spectrum.columns(which))

    def family(self, filter: Filter) -> Family:
        """Return the filter's solutions for these data."""
        family = bind(filter, self.spectrum)
        family.expansion = self
        return family

    def fit(self, filter: Filter, rule: Rule | None, family: Family | None = None) -> "Fit":
        """Apply the filter at its own parameter, or at the one the rule chooses; an earlier fit may lend its family."""
        family, k = family or self.family(filter), self.coefficients.shape[1]
        if rule is None:
            return Fit(self, family, Choice(np.full(k, family.position()), [None] * k))
        # Data with nothing in the range have the solution 0 at every parameter.
        live = np.flatnonzero(self.spectrum.data.any(axis=0))
        if len(live) == k:
            return Fit(self, family, binning.choose(rule, family))
        choice = Choice(np.zeros(k), [None] * k)
        if len(live):
            partial = binning.choose(rule, self.columns(live).family(filter))
            for i, j in enumerate(live):
                choice.p[j], choice.curves[j] = partial.p[i], partial.curves[i]
            choice.failures.update({live[i]: reason for i, reason in partial.failures.items()})
        return Fit(self, family, choice)

    def solutions(self, c: Candidates) -> Block:
        """Return z for one candidate of each right-hand side, or for many candidates of a single one."""
        rank, A = len(self.system.sigma), self.form.operator
        if isinstance(c, binning.Blockwise):
            require_memory(4 * len(c.p) * rank, f"{len(c.p):,} solutions of {rank:,} entries", "take them one by one")
            return self.system.right.matmat(c.filtered(self.coefficients, self.system.sigma))
        f = c.f[..., :rank].reshape(c.f.shape[0] * c.f.shape[1], rank).T
        gains = f / self.system.sigma[:, None]
        z = self.system.right.matmat(gains * self.coefficients)
        if self.system.cutoff == EXACT and isinstance(A, MatrixOperator) and (unfiltered := (f == 1).all(axis=0)).any():
            # One step of refinement gives the small entries of a badly scaled least-squares solution QR's accuracy.
            residual = self.data - A.matrix @ z.astype(np.result_type(z, np.longdouble))
            misfit = self.system.left.adjmat(residual.astype(z.dtype))
            z = z + self.system.right.matmat(gains * misfit * unfiltered)
        if self._has_faint_tail:
            edge = self.system.cutoff**2
            gain = c.family.gain_at(edge, c.p).ravel()
            # Where the filter would invert the tail, its rounding errors outweigh it.
            gain = np.where(gain * edge < 1e-3, gain, 0) / self.spectrum.norm
            tail = self.data - self.system.left.matmat(self.coefficients)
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


@dataclass(frozen=True, eq=False)
class Fit:
    """An expansion with a position chosen for each right-hand side."""

    expansion: Expansion
    family: Family
    choice: Choice

    @cached_property
    def chosen(self) -> Candidates:
        return binning.exact_candidates(self.family, self.choice.p[None])

    @cached_property
    def z(self) -> Block:
        return self.expansion.solutions(self.chosen)

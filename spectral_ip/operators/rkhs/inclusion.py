"""The inclusion of an RKHS in L²(ν), and the projection on the closure of its range."""

from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.linalg.arrays import column_norms
from spectral_ip.linalg.printing import legible
from spectral_ip.operators.base import Operator
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.rkhs.sampling import SamplingOperator
from spectral_ip.spaces import L2, RKHS, Block, KernelExpansion
from spectral_ip.spaces.measures import as_measure


class RangeProjection(Operator):
    """P, with how it was found.

    Attributes
    ----------
    reason : str
    cutoff : float or None
        The σ/σ₁ below which directions were left out, or None if P is exact.
    """

    exact_transpose = True

    def __init__(self, projection: Operator, reason: str, cutoff: float | None = None) -> None:
        super().__init__(projection.domain)
        self.parts, self.reason, self.cutoff = (projection,), reason, cutoff

    def matmat(self, block: Block) -> Block:
        return self.parts[0].matmat(block)

    def rmatmat(self, block: Block) -> Block:
        return self.parts[0].rmatmat(block)

    @legible
    def __repr__(self) -> str:
        return f"<RangeProjection in {self.domain}: {self.reason}>"


class Inclusion(SamplingOperator):
    """A: H → L²(ν), (Af)(x) = f(x), whose adjoint is A*φ = ∫φ(x)·K(·, x) dν(x).

    AA* is the kernel's integral operator, so `svd()` is its Nyström eigendecomposition, with eigenvalues s².

    Parameters
    ----------
    domain : RKHS
    measure
        ν: an `L2` space, which is then the codomain; a quadrature rule as a tuple (nodes, weights); a `scipy.stats`
        distribution, or a list of independent ones; or an array that holds a sample.
    n : int, optional
        The number of nodes in all. For a distribution it defaults to 256 on the line, and 1,024 otherwise.

    Raises
    ------
    TypeError
        If the domain is not an RKHS.
    """

    domain: RKHS
    codomain: L2

    def __init__(self, domain: RKHS, measure: Any, n: int | None = None) -> None:
        if not isinstance(domain, RKHS):
            raise TypeError(f"domain must be an RKHS, not {domain!r}")
        X = measure
        if n is not None or not isinstance(measure, L2):
            nu = as_measure(measure)
            X = nu.space((256 if len(nu.ends()) == 1 else 1024) if n is None else n)
        super().__init__(domain, X.node_list, X)

    def trace(self) -> float:
        """Return Tr A*A = ∫K(x, x) dν."""
        return float(self.codomain.weights.ravel() @ self.domain.kernel.diagonal(self.points))

    def eigenfunctions(self, count: int | None = None) -> KernelExpansion:
        """Return the integral operator's leading eigenfunctions, orthonormal in L²(ν); they evaluate anywhere.

        Parameters
        ----------
        count : int, optional
            By default all that are above rounding level.
        """
        system = self.svd(count)
        functions: KernelExpansion = system.V.matmat(np.diag(1 / system.s))
        return functions

    def range_projection(self, cutoff: float | None = None) -> RangeProjection:
        """Return P, the projection on the closure of H in L²(ν).

        It is exact for a kernel known to be dense, whatever the numerical rank, and for one of finite rank. For other
        kernels, or with a `cutoff`, it keeps the singular values above a cut-off, which the result states.

        Parameters
        ----------
        cutoff : float, optional
            The σ/σ₁ up to which directions are left out.
        """
        kernel, X = self.domain.kernel, self.codomain
        if cutoff is None and kernel.dense_on(self.points):
            return RangeProjection(self._on_all_functions(), "exact, since the kernel is dense")
        if cutoff is None and (basis := kernel.span(self.points)) is not None:
            norms = column_norms(X.factor(basis))
            system = synthesis(X, basis / np.where(norms > 0, norms, 1)).svd()
            projection = system.H.partial_isometry(onto_domain=True)
            return RangeProjection(projection, f"exact, on the kernel's {system.rank} features")
        used = max(self.svd().cutoff, cutoff or 0)
        reason = f"on the {self.svd().kept(used).sum()} singular values above the cut-off {used:.2g}·σ₁"
        return RangeProjection(super().range_projection(cutoff), reason, used)

    def _on_all_functions(self) -> Operator:
        """Return the identity, except that a function has one value at a repeated node, and 0 where K(x, x) = 0."""
        X, weights = self.codomain, self.codomain.weights.ravel()
        place = np.unique(self.points, axis=0, return_inverse=True)[1].ravel()
        member = sparse.csr_array((np.ones(X.dim), (np.arange(X.dim), place)))
        share = weights / np.bincount(place, weights)[place] * (self.domain.kernel.diagonal(self.points) > 0)
        return MatrixOperator.sharing(sparse.csr_array(member @ member.T @ sparse.diags_array(share)), X, X)

    def _sampled(self, sampling: SamplingOperator) -> Operator:
        return SamplingOperator(self.domain, sampling.points, sampling.codomain)

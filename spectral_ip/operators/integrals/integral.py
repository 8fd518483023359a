"""Integral operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import as_points, as_positive
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators.base import Operator
from spectral_ip.operators.integrals.integration import Integrand
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.rkhs.sampling import SamplingOperator
from spectral_ip.spaces import L2, FunctionSpace, Space, sample_space


class IntegralOperator(MatrixOperator):
    """(Ax)(s) = ∫ k(s, t)·x(t) dν(t).

    On Gauss–Legendre nodes it is spectrally accurate, also where k has kinks, jumps or a logarithm. In several
    dimensions it is the plain sum over the nodes, and a kernel that they do not resolve is refused.

    Parameters
    ----------
    kernel : callable
        k(s, t), on arrays that broadcast or on single points, or one of `kernels`. In several dimensions the
        coordinates are on the last axis.
    domain : L2 or Sobolev
    codomain : Space or array, optional
        A function space, or the points s that are observed. The default is the domain.
    singularity : float, optional
        α in (0, 1) if k is |s − t|^(−α) times a function that is smooth on each side of s = t.
    breakpoints : sequence of float, or callable, optional
        Values of t at which k is not smooth, or a function of s that returns them. This saves the search for them,
        which could miss a feature away from s = t that is narrower than a hundredth of the interval.

    Examples
    --------
    >>> X = L2((0, 1), n=64)
    >>> abel = IntegralOperator(lambda s, t: np.where(t < s, (s - t) ** -0.5, 0), X, singularity=0.5)
    >>> band = IntegralOperator(lambda s, t: abs(s - t) < 0.2, X, breakpoints=lambda s: (s - 0.2, s + 0.2))
    """

    domain: FunctionSpace

    def __init__(
        self,
        kernel: Callable[[Any, Any], Any],
        domain: Space,
        codomain: Any = None,
        *,
        singularity: float | None = None,
        breakpoints: Any = None,
    ) -> None:
        if not isinstance(domain, FunctionSpace):
            raise TypeError(f"domain must be an L2 or Sobolev space, not {domain!r}")
        codomain = domain if codomain is None else codomain
        if isinstance(codomain, FunctionSpace):
            self.points = as_points(codomain.node_list, "nodes")
        elif isinstance(codomain, Space):
            raise TypeError(f"codomain must be an L2 or Sobolev space, or an array of points, not {codomain}")
        else:
            self.points = as_points(codomain, "points")
            codomain = sample_space(len(self.points))
        m, n = len(self.points), domain.dim
        require_memory(4 * m * n, f"a {m:,} × {n:,} integral operator", "use fewer nodes, Convolution or kron")
        self._integrand = Integrand(kernel, singularity, breakpoints)
        self._hold(self._integrand.matrix(self.points, domain), domain, codomain)

    def resolved_rank(self, rtol: float = 1e-6) -> int:
        """Return how many leading singular values change by less than `rtol` of themselves on a finer grid."""
        codomain = self.codomain.refined() if isinstance(self.codomain, FunctionSpace) else self.points
        coarse, fine = (A.svd().nonzero().s for A in (self, self._between(self.domain.refined(), codomain)))
        count = min(len(coarse), len(fine))
        agree = np.abs(coarse[:count] - fine[:count]) <= as_positive(rtol, "rtol") * fine[:count]
        return int(np.argmin(np.append(agree, False)))

    def _between(self, domain: Space, codomain: Any) -> "IntegralOperator":
        k = self._integrand
        return IntegralOperator(k.kernel, domain, codomain, singularity=k.singularity, breakpoints=k.breakpoints)

    def _sampled(self, sampling: SamplingOperator) -> Operator:
        sampled = self._between(self.domain, sampling.points)
        sampled.codomain = sampling.codomain
        return sampled

    def _adjoint_sampled(self, sampling: SamplingOperator) -> Operator | None:
        # Between L² spaces the adjoint has the kernel conj k(t, s), which can be integrated at any points too.
        k, Y = self._integrand, self.codomain
        if not (isinstance(self.domain, L2) and isinstance(Y, L2)) or k.breakpoints is not None:
            return None
        return MatrixOperator.sharing(k.transposed().matrix(sampling.points, Y), Y, sampling.codomain)

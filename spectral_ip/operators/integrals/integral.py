"""Integral operators."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import as_points
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators.base import Operator
from spectral_ip.operators.calculus.eigen import skewness
from spectral_ip.operators.elementary import Multiplication
from spectral_ip.operators.hooks import Finer
from spectral_ip.operators.integrals.integration import Integrand
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.rkhs.sampling import SamplingOperator
from spectral_ip.spaces import L2, FunctionSpace, Space, sample_space


class IntegralOperator(MatrixOperator):
    """(Ax)(s) = ∫ k(s, t)·x(t) dν(t).

    On Gauss nodes it is spectrally accurate, also where k has kinks, jumps, narrow peaks or a weak singularity, on an
    interval or on a box of up to three dimensions. A jump along a curve gets three digits or more. On an interval a
    simple pole at s = t gives the principal value.

    Parameters
    ----------
    kernel : callable
        k(s, t), on arrays that broadcast or on single points, or one of `kernels`. In several dimensions the
        coordinates are on the last axis.
    domain : L2 or Sobolev
    codomain : Space or array, optional
        A function space, or the points s that are observed. The default is the domain.
    singularity : float, optional
        α, if k is |s − t|^(−α) times a function that is smooth on each side of s = t. On an interval it is needed
        between about ½ and 1. On a box any α below the dimension is found without it.
    breakpoints : sequence of float, or callable, optional
        Values of t at which k is not smooth, or a function of s that returns them. This saves the search for them,
        which could miss a feature away from s = t that is narrower than a hundredth of the interval. On any grid,
        `()` asks for the integrals in place of the plain sum over the nodes.

    Raises
    ------
    ValueError
        If the integrals diverge, or do not settle.

    Notes
    -----
    On uniform and log grids on an interval a bounded kernel gets the plain k(sᵢ, tⱼ)wⱼ, which is not checked. On a
    box, a sample of rows decides between that sum and adaptive integration. On the nodes of `L2.from_quadrature` it
    is always the sum. A pickled operator whose kernel was a lambda keeps its matrix, but can no longer be sampled
    or refined.

    References
    ----------
    Atkinson, The Numerical Solution of Integral Equations of the Second Kind (1997), chapter 4.

    Examples
    --------
    >>> X = sip.L2((0, 1), n=64)
    >>> abel = sip.IntegralOperator(lambda s, t: np.where(t < s, (s - t) ** -0.5, 0), X, singularity=0.5)
    >>> band = sip.IntegralOperator(lambda s, t: abs(s - t) < 0.2, X, breakpoints=lambda s: (s - 0.2, s + 0.2))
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

    def _refined(self, finer: Finer) -> Operator:
        if (Y := finer(self.codomain)) is not self.codomain and self._at_nodes:
            return self._between(finer(self.domain), Y)
        refined = self._between(finer(self.domain), self.points)
        refined.codomain = self.codomain
        return refined

    @property
    def _at_nodes(self) -> bool:
        Y = self.codomain
        return isinstance(Y, FunctionSpace) and np.array_equal(self.points.ravel(), Y.nodes.ravel())

    def _trace(self) -> Any:
        return self._trace_times([])

    def _trace_times(self, factors: list[Operator]) -> Any:
        """Return ∫k(t, t)·m(t) dν, for multiplications. The matrix would miss the eigenvalues beyond its size."""
        X, multipliers = self.domain, [M.values[:, 0] for M in factors if isinstance(M, Multiplication) and M.monomial]
        if len(multipliers) < len(factors) or not (X.grid.sides and self._at_nodes and self._integrand.is_known):
            return None
        return np.asarray(X.quadrature.ravel() @ math.prod(multipliers, start=self._integrand.diagonal(X)))

    def _excusable_skew(self) -> float:
        # The rows are exact at the nodes, so a Hermitian kernel that is not smooth gives a slightly skew matrix.
        X = self.domain
        own = isinstance(X, L2) and self.codomain == X and self._integrand.is_known
        return skewness(self) if own and self._integrand.is_hermitian(X) else 0.0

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

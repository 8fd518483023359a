"""The exact inverse problem Af = g behind a learning problem, and how far a sample is from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse.linalg import eigs

from spectral_ip.filters import Filter, Tikhonov
from spectral_ip.kernels import Kernel
from spectral_ip.kernels.custom import checked_gram
from spectral_ip.learning import bounds
from spectral_ip.learning.bayes import unexplained
from spectral_ip.learning.distribution import SUMS, Distribution, rows_of
from spectral_ip.learning.losses import Function, as_sample, values_at
from spectral_ip.linalg.arrays import Array, as_points, as_positive
from spectral_ip.linalg.cholesky import semidefinite_factor
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators import Inclusion
from spectral_ip.operators.rkhs.inclusion import RangeProjection
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.solve import solve
from spectral_ip.spaces import RKHS, KernelExpansion

_GRAMS = (2**7, 2**12)
"""The least and most nodes for a figure that needs their Gram matrix."""


@dataclass(frozen=True)
class NoiseLevels:
    """δ₁ = ‖A_x*y − A*g‖, and δ₂ = ‖A_x*A_x − A*A‖ in the operator norm and in the Hilbert–Schmidt norm."""

    delta1: float
    delta2: float
    delta2_hs: float


class Population:
    """A distribution with a hypothesis space H. Every figure is refined until it is stable, or raises an error.

    Parameters
    ----------
    distribution : Distribution
    space : RKHS or Kernel
        H.

    References
    ----------
    De Vito, Rosasco, Caponnetto, De Giovannini and Odone, *Learning from Examples as an Inverse Problem* (2005).

    Examples
    --------
    >>> rho = sip.learning.Distribution(sip.L2((0, 1)), np.sin, noise=0.1)
    >>> round(sip.learning.Population(rho, sip.kernels.Min()).effective_dimension(0.01), 1)  # tanh(10)·10/2
    5.0
    """

    def __init__(self, distribution: Distribution, space: RKHS | Kernel) -> None:
        self.distribution, self.space = distribution, space if isinstance(space, RKHS) else RKHS(space)
        self._inclusions: dict[int, Inclusion] = {}

    def inclusion(self, n: int = 256) -> Inclusion:
        """Return A on about n nodes."""
        if n not in self._inclusions:
            self._inclusions[n] = Inclusion(self.space, self.distribution.space(n))
        return self._inclusions[n]

    @cached_property
    def kappa(self) -> float:
        """κ = sup √K(x, x) on the support of ν."""
        return float(np.sqrt(self.distribution.supremum(lambda x: self.space.kernel.diagonal(as_points(x, "x")))))

    @cached_property
    def P(self) -> RangeProjection:
        """The projection on the closure of H in L²(ν). It says whether it is exact, or which cut-off it used."""
        return self.inclusion(SUMS[0]).range_projection()

    @cached_property
    def projection(self) -> Function:
        """Pg, as a function."""
        A, g = self.inclusion(SUMS[0]), self.distribution.regression
        return g if self.space.kernel.dense_on(A.points) else A.pinv() @ (self.P @ g)

    def least_risk(self) -> float:
        """Return the infimum of I[f] over H: ‖g − Pg‖² + I[g], equation (12)."""
        return self.distribution.expected_risk(self.projection)

    def excess_risk(self, f: Function) -> float:
        """Return I[f] − inf I = ‖Af − Pg‖² for f in H, equation (13).

        Parameters
        ----------
        f : callable
            A function of points.

        Returns
        -------
        float

        Raises
        ------
        ConvergenceError
            If the figure does not settle as the nodes are doubled.
        """
        return float(self._refine(lambda n: self._distance(f, n), "the excess risk", self._faint, SUMS) ** 2)

    def solution(self, lam: float | Filter) -> KernelExpansion:
        """Return f^λ = (A*A + λ)⁻¹A*g, or the solution of another filter with its parameter set.

        Parameters
        ----------
        lam : float or Filter
            Tikhonov's λ, or a filter with its parameter set.

        Returns
        -------
        KernelExpansion

        Raises
        ------
        ConvergenceError
            If the figure does not settle as the nodes are doubled.
        """
        found = []

        def figures(n: int) -> Array:
            found.append(self._solved(lam, n))
            return np.array([self._distance(found[-1].x, n), found[-1].solution_norm])

        self._refine(figures, "the population solution", np.array([self._faint, self._faint / self._kernel_size]))
        solution: KernelExpansion = found[-1].x
        return solution

    def approximation_error(self, lam: float | Filter) -> float:
        """Return ‖Af^λ − Pg‖.

        Parameters
        ----------
        lam : float or Filter
            Tikhonov's λ, or a filter with its parameter set.

        Returns
        -------
        float

        Raises
        ------
        ConvergenceError
            If the figure does not settle as the nodes are doubled.
        """
        return float(self._refine(lambda n: self._distance(self._solved(lam, n).x, n), "‖Af^λ − Pg‖", self._faint))

    def effective_dimension(self, lam: float) -> float:
        """Return N(λ) = Tr A*A(A*A + λ)⁻¹.

        Parameters
        ----------
        lam : float
            λ > 0.

        Returns
        -------
        float

        Raises
        ------
        ConvergenceError
            If the figure does not settle as the nodes are doubled.
        """
        return float(self._refine(lambda n: self._solved(as_positive(lam, "lam"), n).dof, "N(λ)"))

    def largest_leverage(self, lam: float) -> float:
        """Return N∞(λ) = sup ⟨K_x, (A*A + λ)⁻¹K_x⟩, which lies between N(λ) and κ²/λ.

        Parameters
        ----------
        lam : float
            λ > 0.

        Returns
        -------
        float

        Raises
        ------
        ConvergenceError
            If the figure does not settle as the nodes are doubled.
        """
        lam = as_positive(lam, "lam")

        def top(n: int) -> float:
            system = self.inclusion(n).svd()
            return self.distribution.supremum(lambda x: unexplained(system, lam, as_points(x, "x")), 2 * n) / lam

        return float(self._refine(top, "N∞(λ)")) if self.kappa < np.inf else np.inf

    def noise_levels(self, x: Any, y: Any) -> NoiseLevels:
        """Return the noise levels that this sample really has.

        Parameters
        ----------
        x : array of shape (ℓ, d), or (ℓ,) on the line
        y : array of shape (ℓ,)

        Returns
        -------
        NoiseLevels

        Raises
        ------
        ConvergenceError
            If the figure does not settle as the nodes are doubled.
        """

        def levels(n: int) -> Array:
            gram, masses, data = self._difference(x, y, n)
            # A_x*A_x − A*A has the nonzero eigenvalues of this matrix.
            matrix = masses[:, None] * gram
            squares = np.array([data @ gram @ data, np.einsum("ij,ji", matrix, matrix)])
            delta1, hs = np.sqrt(squares.clip(0))
            if len(gram) < 64 or hs == 0:
                return np.array([delta1, np.abs(np.linalg.eigvals(matrix)).max(), hs])
            start = np.random.default_rng(0).standard_normal(len(gram))
            largest = eigs(matrix / hs, 1, v0=start, ncv=12, tol=1e-9, return_eigenvectors=False)
            return np.array([delta1, hs * abs(largest[0]), hs])

        floor = self._kernel_size * np.array([self._faint, 1e-7 * self._kernel_size, 1e-7 * self._kernel_size])
        return NoiseLevels(*self._refine(levels, "(δ₁, δ₂)", floor).tolist())

    def uniform_deviation(self, x: Any, y: Any, radius: float) -> float:
        """Return sup |I[f] − I_S[f]| for the square loss, over the ball ‖f‖ ≤ radius.

        I_S − I is a quadratic in f, so this is two trust-region problems, each solved exactly by its dual.

        Parameters
        ----------
        x : array of shape (ℓ, d), or (ℓ,) on the line
        y : array of shape (ℓ,)
        radius : float

        Returns
        -------
        float

        Raises
        ------
        ConvergenceError
            If the figure does not settle as the nodes are doubled.
        """
        radius = as_positive(radius, "radius", zero=True)
        constant = np.mean(as_sample(x, y)[1] ** 2) - self.distribution.mean_square

        def deviation(n: int) -> float:
            gram, masses, data = self._difference(x, y, n)
            L = semidefinite_factor(gram)[0] * radius
            values, vectors = np.linalg.eigh(L.T @ (masses[:, None] * L))
            slopes = data @ L @ vectors
            return float(max(sign * constant + _ball_maximum(sign * values, slopes) for sign in (1, -1)))

        return float(self._refine(deviation, "the uniform deviation", self._faint**2))

    def risk_bound(self, lam: float, size: int, eta: float = 0.05, printed: bool = False) -> float:
        """Return Theorem 5's bound on the excess risk; see `bounds.risk_bound`.

        Parameters
        ----------
        lam : float
            λ > 0.
        size : int
            The number ℓ of examples.
        eta : float
            The probability η, between 0 and 1, that the bound fails.
        printed : bool
            Whether to keep the spare factor of 2 in equation (16).

        Returns
        -------
        float
        """
        return bounds.risk_bound(
            lam, size, eta, self.distribution.M, self.kappa, self.approximation_error(lam), printed
        )

    def dimension_bound(self, lam: float, size: int, eta: float = 0.05) -> float:
        """Return the bound on the excess risk from N(λ); see `bounds.dimension_bound`.

        Parameters
        ----------
        lam : float
            λ > 0.
        size : int
            The number ℓ of examples.
        eta : float
            The probability η, between 0 and 1, that the bound fails.

        Returns
        -------
        float
        """
        rho, f = self.distribution, self.solution(as_positive(lam, "lam"))
        rms = np.sqrt(rho.largest(lambda x, finite: (f(x) - rho.g(x, finite)) ** 2 + rho.variance(x)))
        N, top = self.effective_dimension(lam), self.largest_leverage(lam)
        return bounds.dimension_bound(size, eta, N, top, rho.largest_error(f), self.approximation_error(lam), rms)

    def sample_size(self, epsilon: float, eta: float = 0.05, printed: bool = False) -> tuple[int, float]:
        """Return the least ℓ with which Theorem 5 promises an excess risk of at most ε, and the λ that it takes.

        Parameters
        ----------
        epsilon : float
            The excess risk ε to reach.
        eta : float
            The probability η, between 0 and 1, that the bound fails.
        printed : bool
            Whether to keep the spare factor of 2 in equation (16).

        Returns
        -------
        size : int
        lam : float

        Raises
        ------
        ConvergenceError
            If no λ brings the approximation error below √ε.
        """
        root, M, found = np.sqrt(as_positive(epsilon, "epsilon")), self.distribution.M, list[tuple[int, float]]()
        for lam in self._kernel_size**2 * np.geomspace(100, 1e-12, 14 * 16 + 1):
            if (error := self.approximation_error(lam)) < root:
                found.append((bounds.sample_size(epsilon, eta, lam, M, self.kappa, error, printed), float(lam)))
                # Even with no approximation error, a smaller λ could not do better.
                if bounds.sample_size(epsilon, eta, lam, M, self.kappa, 0, printed) > min(found)[0]:
                    break
        if not found:
            raise ConvergenceError(f"the approximation error stays above √ε = {root:.3g} down to rounding level")
        return min(found)

    def _refine(self, figure: Any, what: str, floor: Any = 0.0, nodes: tuple[int, int] = _GRAMS) -> Any:
        return self.distribution.refine(figure, nodes, what, floor)

    @cached_property
    def _faint(self) -> float:
        """The size of y below which a norm through a Gram matrix is rounding error."""
        return 1e-7 * float(np.sqrt(self.distribution.mean_square))

    @cached_property
    def _kernel_size(self) -> float:
        return float(np.sqrt(self.inclusion(SUMS[0]).trace())) or 1.0

    def _solved(self, lam: float | Filter, n: int) -> Any:
        filter = lam if isinstance(lam, Filter) else Tikhonov(as_positive(lam, "lam"))
        if filter.parameter is None:
            raise ValueError(f"{filter} needs its parameter: exact data give a rule nothing to choose by")
        return solve(self.inclusion(n), self.distribution.regression, filter)

    def _distance(self, f: Function, n: int) -> float:
        A = self.inclusion(n)
        X, finite = A.codomain, self.P.cutoff is None and self.projection is not self.distribution.regression
        target = A.range_projection() @ self.distribution.regression if finite else X.sample(self.projection, "Pg")
        return float(X.norm(values_at(f, A.points).reshape(X.shape) - target))

    def _difference(self, x: Any, y: Any, n: int) -> tuple[Array, Array, Array]:
        """Return the Gram matrix of the sample and the nodes, and on them the sample's measure less ν, and y less g."""
        (points, outputs), X = as_sample(x, y), self.distribution.space(n)
        nodes, weights, size = rows_of(X), X.weights.ravel(), len(points)
        if points.shape[1] != nodes.shape[1]:
            raise ValueError(f"x has {points.shape[1]} coordinates, but ν has {nodes.shape[1]}")
        require_memory(3 * (size + X.dim) ** 2, f"the noise levels of {size:,} examples", "use `noise_bounds`")
        gram = checked_gram(self.space.kernel, np.vstack([points, nodes]))
        return (
            gram,
            np.r_[np.full(size, 1 / size), -weights],
            np.r_[outputs / size, -weights * self.distribution.g(nodes)],
        )

    def __repr__(self) -> str:
        return f"Population({self.distribution}, {self.space})"


def _ball_maximum(d: Array, b: Array) -> float:
    """Return the maximum of Σ dᵢuᵢ² + 2bᵢuᵢ over ‖u‖ ≤ 1: the least μ + Σ bᵢ²/(μ − dᵢ) over μ ≥ max(d, 0)."""
    top, size = d.max(initial=0), np.linalg.norm(b)
    if size == 0:
        return float(top)
    gaps, unit = (top - d) / size, b / size
    dual = minimize_scalar(lambda u: np.exp(u) + unit**2 @ (1 / (np.exp(u) + gaps)), bounds=(-40, 0.1))
    return float(top + size * dual.fun)

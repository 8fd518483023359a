"""The Bayesian reading of regularised least squares."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.filters import Tikhonov
from spectral_ip.linalg.arrays import Array, as_positive
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.operators import SamplingOperator, SingularSystem
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.solve import prepare
from spectral_ip.spaces import RKHS
from spectral_ip.spaces.grids import point_rows


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """A Gaussian process after the data. Calling it gives its mean, the MAP estimate, which `solution` holds."""

    solution: Solution

    @property
    def lam(self) -> float:
        """Tikhonov's λ = σ²/ℓ. The λ of the lecture's MAP estimate, σ², is ℓ times this."""
        return float(self.solution.parameter)

    def __call__(self, t: Any) -> Any:
        return self.solution(t)

    def variance(self, t: Any) -> Any:
        """Return Var f(t) = K(t, t) − kₜᵀ(K + σ²I)⁻¹kₜ. A new output there has σ² more.

        Parameters
        ----------
        t : float or array
            Points.

        Returns
        -------
        float or array
            One value for each point.
        """
        points, shape = self._rows(t)
        return unexplained(self.solution.problem.model.form.system, self.lam, points).reshape(shape)[()]

    def std(self, t: Any) -> Any:
        """Return the root of `variance`.

        Parameters
        ----------
        t : float or array
            Points.

        Returns
        -------
        float or array
        """
        return np.sqrt(self.variance(t))

    def covariance(self, t: Any) -> Array:
        """Return the matrix Cov(f(tᵢ), f(tⱼ)).

        Parameters
        ----------
        t : float or array
            Points.

        Returns
        -------
        array of shape (n, n)
        """
        points, _ = self._rows(t)
        known = _explained(self.solution.problem.model.form.system, self.lam)
        values = known(points)
        return np.asarray(known.kernel.matrix(points, points) - values @ values.T)

    def _rows(self, t: Any) -> tuple[Array, tuple[int, ...]]:
        sampling: Any = self.solution.problem.operator
        return point_rows(t, sampling.points.shape[1], "t")

    def __repr__(self) -> str:
        return f"Posterior({self.solution.problem.operator.domain}, lam={self.lam:.4g}, dof={self.solution.dof:.4g})"


def posterior(space: RKHS, x: Any, y: Any, noise: Any) -> Posterior:
    """Return the posterior of f ~ GP(0, K), given yᵢ = f(xᵢ) + normal noise with standard deviation `noise`.

    Parameters
    ----------
    space : RKHS
        Its kernel K is the prior covariance.
    x : array of shape (ℓ, d), or (ℓ,) on the line
    y : array of shape (ℓ,)
    noise : float
        The standard deviation σ > 0.

    Returns
    -------
    Posterior

    Examples
    --------
    >>> belief = sip.learning.posterior(sip.RKHS(sip.kernels.Gaussian(1.0)), [0.0], [2.0], noise=1.0)
    >>> round(float(belief(0.0)), 4), round(float(belief.variance(0.0)), 4)
    (1.0, 0.5)
    """
    if noise is None or not isinstance(space, RKHS):
        raise TypeError("posterior takes an RKHS, the examples and the noise's standard deviation")
    problem = prepare(SamplingOperator(space, x), noise=noise)
    return Posterior(problem.solve(y, Tikhonov(as_positive(problem.model.noise, "noise") ** 2)))


def unexplained(system: SingularSystem, lam: float, points: Array) -> Array:
    """Return λ·⟨K_x, (A*A + λ)⁻¹K_x⟩ = K(x, x) − Σ vᵢ(x)²·sᵢ/(sᵢ + λ) at each point."""
    known, result = _explained(system, lam), np.empty(len(points))
    for rows in row_blocks(len(points), max(2**21 // max(len(known.centers), 1), 1)):
        result[rows] = known.kernel.diagonal(points[rows]) - np.square(known(points[rows])).sum(axis=1)
    return result.clip(0)


def _explained(system: SingularSystem, lam: float) -> Any:
    return system.right.matmat(np.diag(system.sigma / np.sqrt(system.sigma**2 + lam)))

"""Filters whose parameter is a number of iterations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from spectral_ip.filters.base import Filter, IterativeFilter
from spectral_ip.filters.namespace import ARRAYS, Namespace
from spectral_ip.linalg.arrays import as_count, as_positive
from spectral_ip.linalg.jacobi import jacobi_recurrence


@dataclass(frozen=True)
class Landweber(IterativeFilter):
    """r(s) = (1 − s)ᵏ: k steps of gradient descent from zero.

    Each step is x ← x + τA*(y − Ax). It is applied as a function of s, so any number of iterations costs the same.

    Parameters
    ----------
    iterations : int, optional
        k. If it is left out, a rule chooses it.
    step : float, optional
        τ, below 2/‖A‖². The default is 1/‖A‖².

    References
    ----------
    Landweber (1951).

    Examples
    --------
    >>> import spectral_ip as sip
    >>> sip.solve([[1.0]], [8.0], sip.Landweber(2, step=0.5)).x
    array([6.])
    """

    step_limit: ClassVar[float] = 2.0

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.powrel(-s, self.iterations)

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.pow1p(-s, self.iterations)

    def momentum(self, k: int) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def qualification(self) -> Any:
        return math.inf


@dataclass(frozen=True)
class NuMethod(IterativeFilter):
    """r(s) ∝ P_k^(2ν−½,−½)(1 − 2s): Brakhage's ν-method, which needs about the square root of Landweber's steps.

    Parameters
    ----------
    iterations : int, optional
        k. If it is left out, a rule chooses it.
    step : float, optional
        τ, at most the default 1/‖A‖².
    nu : float
        ν > 0, which is its qualification.

    References
    ----------
    Brakhage (1987).
    """

    nu: Any = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        as_positive(self.nu, "nu")

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.jacobirel(self.iterations, self._alpha, s)

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.jacobi(self.iterations, self._alpha, s)

    def momentum(self, k: int) -> tuple[float, float]:
        return jacobi_recurrence(k, self._alpha)

    @property
    def qualification(self) -> Any:
        return self.nu

    @property
    def _alpha(self) -> Any:
        return (4 * self.nu - 1) / 2


@dataclass(frozen=True)
class Nesterov(IterativeFilter):
    """Nesterov's accelerated Landweber iteration: x_{k+1} = z + τA*(y − Az), z = x_k + (k − 1)/(k + β)·(x_k − x_{k−1}).

    Its residual is r(s) = (1 − s)^((k+1)/2)·C(√(1 − s))/C(1), for Gegenbauer's polynomial C of degree k − 1 and order
    (β + 1)/2 (Kindermann, 2021), so any number of iterations costs the same. It needs about the square root of
    Landweber's steps. Its qualification is q = (β + 1)/4, and a smoothness μ beyond that acts as (μ + q)/2.

    Parameters
    ----------
    iterations : int, optional
        k. If it is left out, a rule chooses it.
    step : float, optional
        τ, at most the default 1/‖A‖².
    beta : float
        The damping β > 0.
    """

    beta: Any = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        as_positive(self.beta, "beta")

    def update(self, k: int, descent: Callable[[Any], Any], x: Any, previous: Any) -> Any:
        z = x + (x - previous) * ((k - 2) / (k - 1 + self.beta))
        return z + descent(z)

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.powrel(-s, self._power) + m.pow1p(-s, self._power) * self._even_part(m.jacobirel, s)

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.pow1p(-s, self._power) * self._even_part(m.jacobi, s)

    @property
    def qualification(self) -> Any:
        return (self.beta + 1) / 4

    def bias_order(self, mu: Any, qualification: float) -> Any:
        return np.minimum(mu, (mu + qualification) / 2)

    @property
    def _power(self) -> Any:
        return (self.iterations + self.iterations % 2) / 2

    def _even_part(self, jacobi: Any, s: Any) -> Any:
        """Return C/C(1), times √(1 − s) if its degree is odd: then it is a mean of its neighbours of even degree."""
        k, odd = self.iterations, self.iterations % 2
        degree, alpha = (k - odd) / 2, self.beta / 2
        # It is the share of the lower neighbour, and 0 if k is odd or 0.
        lower = (1 - odd) * _sign(k) * (k - 1) / (2 * k - _sign(k) + self.beta)
        upper = jacobi(degree, alpha, s)
        return upper + lower * (jacobi(degree - _sign(degree), alpha, s) - upper)


def _sign(count: Any) -> Any:
    """Return 0 for 0, and 1 for any other count, be it an array or a symbol."""
    return 1 - 0**count


@dataclass(frozen=True)
class CGLS(Filter):
    """Conjugate gradients on the normal equations: the least residual in the k-th Krylov space of A*A and A*y.

    Its polynomial depends on the data, so it has no `g` of its own. Iterates are those of exact arithmetic.

    Its degrees of freedom count r up to the polynomial's first zero, and 0 beyond. A search takes 32 steps, and doubles
    that until the choice lies in the first half.

    Parameters
    ----------
    iterations : int, optional
        k. If it is left out, a rule chooses it.

    References
    ----------
    Hestenes and Stiefel (1952).
    """

    parameter_name: ClassVar[str] = "iterations"
    depends_on_data: ClassVar[bool] = True
    iterations: Any = None

    def __post_init__(self) -> None:
        if self.iterations is not None:
            as_count(self.iterations, "iterations")

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        raise TypeError("CGLS depends on the data, so it is not a function of s alone")

    @property
    def qualification(self) -> Any:
        return math.inf

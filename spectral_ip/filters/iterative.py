"""Filters whose parameter is a number of iterations."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from spectral_ip.filters.base import Filter, IterativeFilter
from spectral_ip.filters.namespace import ARRAYS, Namespace
from spectral_ip.linalg.arrays import as_count, as_positive
from spectral_ip.linalg.jacobi import jacobi_recurrence


@dataclass(frozen=True)
class Landweber(IterativeFilter):
    """r(s) = (1 − s)ᵏ: k steps of gradient descent from zero."""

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
    """r(s) ∝ P_k^(2ν−½,−½)(1 − 2s): Brakhage's ν-method, which needs about the square root of Landweber's steps."""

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
class CGLS(Filter):
    """Conjugate gradients on the normal equations: the least residual in the k-th Krylov space of A*A and A*y.

    Its polynomial depends on the data, so it has no `g` of its own. Iterates are those of exact arithmetic.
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

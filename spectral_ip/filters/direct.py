"""Filters with a real parameter λ, in the units of s = σ²."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from spectral_ip.filters.base import Filter
from spectral_ip.filters.namespace import ARRAYS, Namespace
from spectral_ip.linalg.arrays import as_count, as_positive


@dataclass(frozen=True)
class Tikhonov(Filter):
    """g(s) = 1/(s + λ): the minimiser of ‖Ax − y‖² + λ‖x‖²."""

    lam: Any = None

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return 1 / (s + self.lam)

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return self.lam / (s + self.lam)

    @property
    def qualification(self) -> Any:
        return 1

    @property
    def passes(self) -> int | None:
        # A subclass may have its own g.
        return 1 if type(self) is Tikhonov else None

    def log_derivatives(self, z: Any, f: Any, r: Any) -> tuple[Any, Any] | None:
        return (f * r, f * r * (r - f)) if self.passes else None


@dataclass(frozen=True)
class IteratedTikhonov(Filter):
    """r(s) = (λ/(s + λ))^order: Tikhonov applied `order` times, each time to what is left of the data."""

    lam: Any = None
    order: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "order", as_count(self.order, "order", least=1))

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return -m.powrel(s / self.lam, -self.order) / self.lam

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return (self.lam / (s + self.lam)) ** self.order

    @property
    def qualification(self) -> Any:
        return self.order

    @property
    def passes(self) -> int | None:
        return self.order if type(self) is IteratedTikhonov else None

    def log_derivatives(self, z: Any, f: Any, r: Any) -> tuple[Any, Any] | None:
        slope = self.order * z / (1 + z) * r
        return (slope, slope * (1 - self.order * z) / (1 + z)) if self.passes else None


@dataclass(frozen=True)
class Showalter(Filter):
    """r(s) = exp(−s/λ): the gradient flow x′ = A*(y − Ax), stopped at time 1/λ."""

    lam: Any = None

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.exprel(-s / self.lam) / self.lam

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.exp(-s / self.lam)

    @property
    def qualification(self) -> Any:
        return math.inf

    def log_derivatives(self, z: Any, f: Any, r: Any) -> tuple[Any, Any] | None:
        return (z * r, z * r * (1 - z)) if type(self) is Showalter else None


@dataclass(frozen=True)
class TSVD(Filter):
    """g(s) = 1/s for s ≥ λ and 0 below: the truncated SVD.

    Give at most one of the parameters. A rank that would split equal singular values is raised to keep them all.

    Parameters
    ----------
    rank : int, optional
        The number of singular values kept.
    lam : float, optional
        Keep σ² ≥ lam.
    threshold : float, optional
        Keep σ ≥ threshold.
    """

    truncates: ClassVar[bool] = True
    rank: int | None = None
    lam: Any = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(value is not None for value in (self.rank, self.lam, self.threshold)) > 1:
            raise ValueError("TSVD takes only one of rank, lam and threshold")
        if self.rank is not None:
            as_count(self.rank, "rank")
        if self.threshold is not None:
            as_positive(self.threshold, "threshold", zero=True)

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.where(s >= self._edge, 1 / s, 0)

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return m.where(s >= self._edge, 0, 1)

    @property
    def qualification(self) -> Any:
        return math.inf

    @property
    def parameter(self) -> Any:
        return next((value for value in (self.rank, self.lam, self.threshold) if value is not None), None)

    def at(self, parameter: Any) -> Self:
        return self._with(rank=None, lam=parameter, threshold=None)

    def reporting(self, parameter: Any) -> Self:
        return self._with(rank=as_count(parameter, "rank"), lam=None, threshold=None)

    @property
    def _edge(self) -> Any:
        if self.lam is None and self.threshold is None:
            raise ValueError("TSVD is a function of s only with lam or threshold; a rank needs a spectrum")
        return self.lam if self.threshold is None else self.threshold**2

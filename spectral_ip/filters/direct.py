"""Filters with a real parameter λ, in the units of s = σ²."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from spectral_ip.filters.base import Filter
from spectral_ip.filters.namespace import ARRAYS, Namespace
from spectral_ip.linalg.arrays import as_count, as_positive


@dataclass(frozen=True)
class Tikhonov(Filter):
    """g(s) = 1/(s + λ): the minimiser of ‖Ax − y‖² + λ‖x‖².

    Parameters
    ----------
    lam : float, optional
        λ ≥ 0. If it is left out, a rule chooses it.

    References
    ----------
    Tikhonov (1963); Phillips (1962).

    Examples
    --------
    >>> import spectral_ip as sip
    >>> sip.solve([[2.0]], [10.0], sip.Tikhonov(1.0)).x
    array([4.])
    """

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
    """r(s) = (λ/(s + λ))^order: Tikhonov applied `order` times, each time to what is left of the data.

    Its qualification is its order.

    Parameters
    ----------
    lam : float, optional
        λ ≥ 0. If it is left out, a rule chooses it.
    order : int
        The number of passes, at least 1.

    References
    ----------
    King and Chillingworth (1979).
    """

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
class FractionalTikhonov(Filter):
    """s·g(s) = (s/(s + λ))^power: the fractional Tikhonov method of Klann and Ramlau (2008).

    A power below 1 smooths less than Tikhonov's method, which has the power 1. The qualification is 1 for every power.

    Such a filter is not smooth at σ = 0, so on a large operator without structure it needs many more products with A
    than the others do. There, give `solve` a `tolerance` such as 1e-2.

    Parameters
    ----------
    lam : float, optional
        λ ≥ 0. If it is left out, a rule chooses it.
    power : float
        At least ½, below which the noise would be amplified without bound.
    """

    lam: Any = None
    power: Any = 0.75

    def __post_init__(self) -> None:
        super().__post_init__()
        if as_positive(self.power, "power") < 0.5:
            raise ValueError(f"power must be at least 0.5, or the filter does not regularise, not {self.power}")

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return (s / (s + self.lam)) ** (self.power - 1) / (s + self.lam)

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return -m.expm1(-self.power * m.log1p(self.lam / s))

    @property
    def qualification(self) -> Any:
        return 1


@dataclass(frozen=True)
class Lavrentiev(Filter):
    """x = (A + λ)⁻¹y: Lavrentiev's method, for a self-adjoint, positive A. Any other operator is refused.

    λ has the units of σ, and r(s) = λ/(√s + λ). Unlike other filters it does not suppress what lies in the null space,
    but divides it by λ. It takes a prior, but no penalty, nuisance terms or weights, which would break the symmetry.

    Parameters
    ----------
    lam : float, optional
        λ ≥ 0. If it is left out, a rule chooses it.

    References
    ----------
    Lavrentiev, Some Improperly Posed Problems of Mathematical Physics (1967).

    Examples
    --------
    >>> import spectral_ip as sip
    >>> sip.solve([[2.0]], [9.0], sip.Lavrentiev(1.0)).x
    array([3.])
    """

    self_adjoint: ClassVar[bool] = True
    lam: Any = None

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return 1 / (m.sqrt(s) * (m.sqrt(s) + self.lam))

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return self.lam / (m.sqrt(s) + self.lam)

    @property
    def qualification(self) -> Any:
        return 0.5


@dataclass(frozen=True)
class Showalter(Filter):
    """r(s) = exp(−s/λ): the gradient flow x′ = A*(y − Ax), stopped at time 1/λ.

    Parameters
    ----------
    lam : float, optional
        λ ≥ 0. If it is left out, a rule chooses it.

    References
    ----------
    Showalter (1967).
    """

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

    Raises
    ------
    ValueError
        If more than one parameter is given.

    References
    ----------
    Hansen (1987).

    Examples
    --------
    >>> import spectral_ip as sip
    >>> sip.solve([[2.0, 0], [0, 0.01]], [6.0, 1.0], sip.TSVD(rank=1)).x.round(12) + 0
    array([3., 0.])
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

"""Spectral filters: g(s) and the residual r(s) = 1 − s·g(s), for s = σ²."""

from spectral_ip.filters.base import Filter, IterativeFilter
from spectral_ip.filters.direct import TSVD, IteratedTikhonov, Showalter, Tikhonov
from spectral_ip.filters.iterative import CGLS, Landweber, NuMethod
from spectral_ip.filters.namespace import ARRAYS, Namespace

__all__ = [
    "ARRAYS",
    "CGLS",
    "FILTERS",
    "TSVD",
    "Filter",
    "IteratedTikhonov",
    "IterativeFilter",
    "Landweber",
    "Namespace",
    "NuMethod",
    "Showalter",
    "Tikhonov",
    "as_filter",
]

FILTERS: dict[str, type[Filter]] = {
    "tikhonov": Tikhonov,
    "iterated_tikhonov": IteratedTikhonov,
    "tsvd": TSVD,
    "landweber": Landweber,
    "nu": NuMethod,
    "showalter": Showalter,
    "cgls": CGLS,
}


def as_filter(filter: Filter | type[Filter] | str) -> Filter:
    """Return the filter that a name, a class or an instance stands for."""
    if isinstance(filter, str):
        if filter not in FILTERS:
            raise ValueError(f"unknown filter {filter!r}; choose from {', '.join(FILTERS)}")
        filter = FILTERS[filter]
    if isinstance(filter, type) and issubclass(filter, Filter):
        filter = filter()
    if not isinstance(filter, Filter):
        raise TypeError(f"filter must be a name or a Filter such as Tikhonov(1e-4), not {filter!r}")
    return filter

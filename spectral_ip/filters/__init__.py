"""Spectral filters: g(s) and the residual r(s) = 1 − s·g(s), for s = σ²."""

from spectral_ip.filters.base import Filter, IterativeFilter
from spectral_ip.filters.direct import TSVD, FractionalTikhonov, IteratedTikhonov, Lavrentiev, Showalter, Tikhonov
from spectral_ip.filters.iterative import CGLS, Landweber, Nesterov, NuMethod
from spectral_ip.filters.namespace import ARRAYS, Namespace
from spectral_ip.filters.recurrence import RecurrenceFilter

__all__ = [
    "ARRAYS",
    "CGLS",
    "FILTERS",
    "TSVD",
    "Filter",
    "FractionalTikhonov",
    "IteratedTikhonov",
    "IterativeFilter",
    "Landweber",
    "Lavrentiev",
    "Namespace",
    "Nesterov",
    "NuMethod",
    "RecurrenceFilter",
    "Showalter",
    "Tikhonov",
    "as_filter",
]

FILTERS: dict[str, type[Filter]] = {
    "tikhonov": Tikhonov,
    "iterated_tikhonov": IteratedTikhonov,
    "fractional_tikhonov": FractionalTikhonov,
    "tsvd": TSVD,
    "landweber": Landweber,
    "nu": NuMethod,
    "nesterov": Nesterov,
    "showalter": Showalter,
    "cgls": CGLS,
}
"""The filters that have a name and suit every operator."""
NAMED_FILTERS: dict[str, type[Filter]] = {**FILTERS, "lavrentiev": Lavrentiev}


def as_filter(filter: Filter | type[Filter] | str) -> Filter:
    """Return the filter that a name, a class or an instance stands for."""
    if isinstance(filter, str):
        if filter not in NAMED_FILTERS:
            raise ValueError(f"unknown filter {filter!r}; choose from {', '.join(NAMED_FILTERS)}")
        filter = NAMED_FILTERS[filter]
    if isinstance(filter, type) and issubclass(filter, Filter):
        filter = filter()
    if not isinstance(filter, Filter):
        raise TypeError(f"filter must be a name or a Filter such as Tikhonov(1e-4), not {filter!r}")
    return filter

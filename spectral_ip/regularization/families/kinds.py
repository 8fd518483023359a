"""Which kind of family a filter has."""

from typing import cast

from spectral_ip.filters import Filter, IterativeFilter, RecurrenceFilter
from spectral_ip.regularization.families.cgls import CGLSFamily
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.recurrence import RecurrenceFamily
from spectral_ip.regularization.families.spectral import CountFamily, RealFamily, SpectralFamily
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.families.truncation import TruncationFamily


def bind(filter: Filter, source: Spectrum | Expansion) -> SpectralFamily:
    """Return the filter's family of solutions for a spectrum or an expansion."""
    if filter.depends_on_data:
        return CGLSFamily(filter, source)
    if filter.truncates:
        return TruncationFamily(filter, source)
    if not filter.closed_form:
        return RecurrenceFamily(cast(RecurrenceFilter, filter), source)
    if filter.parameter_name == "iterations":
        return CountFamily(cast(IterativeFilter, filter), source)
    return RealFamily(filter, source)

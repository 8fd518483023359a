"""Which kind of family a filter has."""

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
    if isinstance(filter, RecurrenceFilter):
        return RecurrenceFamily(filter, source)
    if isinstance(filter, IterativeFilter):
        return CountFamily(filter, source)
    return RealFamily(filter, source)

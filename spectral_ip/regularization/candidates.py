"""Solutions as a rule sees them: integrals against the spectrum, with no vector ever formed."""

from functools import cached_property

import numpy as np

from spectral_ip.filters import CGLS, TSVD, Filter, IterativeFilter
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.cgls import KrylovFamily
from spectral_ip.regularization.family import CountFamily, Family, RealFamily, TruncationFamily
from spectral_ip.regularization.spectrum import Spectrum


def bind(filter: Filter, spectrum: Spectrum) -> Family:
    """Return the filter's family of solutions for this spectrum."""
    if isinstance(filter, CGLS):
        return KrylovFamily(filter, spectrum)
    if isinstance(filter, TSVD):
        return TruncationFamily(filter, spectrum)
    if isinstance(filter, IterativeFilter):
        return CountFamily(filter, spectrum)
    return RealFamily(filter, spectrum)


class Candidates:
    """P candidate solutions for each of k right-hand sides. Every figure broadcasts to shape (P, k)."""

    def __init__(self, family: Family, p: Array) -> None:
        self.family, self.spectrum, self.p = family, family.spectrum, p

    @cached_property
    def f(self) -> Array:
        """The filter factors, of shape (P, 1 or k, n)."""
        return self.family.factors(self.p)

    @cached_property
    def r(self) -> Array:
        """The residual factors 1 − f."""
        return self.family.residuals(self.p)

    @property
    def parameter(self) -> Array:
        """The parameters, in the user's units."""
        return self.family.parameters(self.p)

    @property
    def m(self) -> float:
        """The number of data."""
        return self.spectrum.m + self.spectrum.free

    @cached_property
    def misfit(self) -> Array:
        """‖Ax − y‖²/scale², which stays in range whatever the units."""
        misfit: Array = self.integrate(self.r**2) + self.spectrum.outside
        return misfit

    @cached_property
    def size(self) -> Array:
        """‖x‖²·σ₁²/scale², likewise."""
        return self.integrate(self.f**2 / self.spectrum.s)

    @property
    def residual_norm(self) -> Array:
        """‖Ax − y‖."""
        norms: Array = np.sqrt(self.misfit) * self.spectrum.scale
        return norms

    @property
    def solution_norm(self) -> Array:
        """‖L(x − x₀)‖."""
        norms: Array = np.sqrt(self.size) * (self.spectrum.scale / self.spectrum.norm)
        return norms

    @cached_property
    def dof(self) -> Array:
        """The degrees of freedom: the sum of the filter factors, and one for each unpenalised term."""
        r = self.family.trace_residuals(self.p)
        dof: Array = (self.f if r is None else 1 - r) @ self.spectrum.trace + self.spectrum.free
        return dof

    @cached_property
    def residual_dof(self) -> Array:
        """m − dof, without cancellation."""
        r = self.family.trace_residuals(self.p)
        dof: Array = (self.r if r is None else r) @ self.spectrum.trace + self.spectrum.missing
        return dof

    def integrate(self, values: Array) -> Array:
        """Return Σᵢ valuesᵢ·dataᵢ, for values shaped like `f`."""
        data = self.spectrum.data
        total: Array = values[:, 0] @ data if values.shape[1] == 1 else np.einsum("pkn,nk->pk", values, data)
        return total

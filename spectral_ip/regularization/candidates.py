"""Solutions as a rule sees them: integrals against the spectrum, with no vector ever formed."""

from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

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
        misfit: Array = self._recorded("misfit", self.moment, lambda q: q.r**2) + self.spectrum.outside
        return misfit

    @cached_property
    def size(self) -> Array:
        """‖x‖²·σ₁²/scale², likewise."""
        return self._recorded("size", self.moment, lambda q: q.f**2 / self.spectrum.s)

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

    @property
    def unknown_norm(self) -> Array:
        """‖x‖. With a penalty or a prior it takes the vectors themselves."""
        form = self.family.expansion.form
        if form.penalty is None and form.prior is None:
            return self.solution_norm
        if (form.penalty is not None and form.penalty.null.shape[1]) or (
            form.prior is not None and form.prior.shape[1] > 1
        ):
            raise ValueError(
                "a rule that reads ‖x‖ needs a penalty without a null space, and one prior for all the data"
            )
        x = form.lift(self.family.expansion.system.right)[0].matmat(self.gains.reshape(len(self.gains), -1))
        norms: Array = form.weighted.domain.norms(x if form.prior is None else x + form.prior)
        return norms.reshape(len(self.p), -1)

    @property
    def gains(self) -> Array:
        """The solutions' coefficients along the right singular vectors, of shape (rank, P, k)."""
        expansion = self.family.expansion
        sigma = expansion.system.sigma
        gains: Array = np.moveaxis(self.f[..., : len(sigma)], 2, 0) * (expansion.coefficients / sigma[:, None])[:, None]
        return gains

    @cached_property
    def dof(self) -> Array:
        """The degrees of freedom: the sum of the filter factors, and one for each unpenalised term."""
        return self.trace(lambda q: q.f) + self.spectrum.free

    @cached_property
    def residual_dof(self) -> Array:
        """m − dof, without cancellation."""
        return self._recorded("residual_dof", self.trace, lambda q: q.r) + self.spectrum.missing

    def _recorded(self, name: str, total: Callable[[Any], Array], formula: Callable[[Any], Any]) -> Array:
        """Return total(formula), which CGLS has already noted on its way."""
        return self.family.figure(name, self.p) if isinstance(self.family, KrylovFamily) else total(formula)

    @property
    def exhausted(self) -> Array:
        """Where CGLS has fitted all the data, so that its residual is rounding error and says nothing."""
        return self.residual_dof < 0.5 if self.family.depends_on_data else np.array(False)

    def moment(self, formula: Callable[[Any], Any], measure: Array | None = None) -> Array:
        """Return Σᵢ formula(q)ᵢ·measureᵢ, for a formula in the factors `q.f` and `q.r`; by default against the data."""
        measure = self.spectrum.data if measure is None else measure
        if isinstance(self.family, TruncationFamily):
            ends = (np.reshape(formula(SimpleNamespace(f=f, r=1 - f)), (-1, 1)) for f in np.array([1.0, 0.0]))
            kept, dropped = (weight * measure if weight.any() else None for weight in ends)
            return self.family.split_sums(kept, dropped, self.p)
        return self.integrate(formula(self), measure)

    def trace(self, formula: Callable[[Any], Any]) -> Array:
        """Return the same sum against the multiplicities."""
        r = self.family.trace_residuals(self.p)
        if r is None:
            return self.moment(formula, self.spectrum.trace[:, None])
        return self.integrate(formula(_Envelope(r)), self.spectrum.trace[:, None])

    def integrate(self, values: Array, measure: Array | None = None) -> Array:
        """Return Σᵢ valuesᵢ·measureᵢ, for values shaped like `f`; by default against the data."""
        measure = self.spectrum.data if measure is None else measure
        if values.shape[1] == 1:
            total: Array = values[:, 0] @ measure
        else:
            total = np.vecdot(values, np.ascontiguousarray(measure.T))
        return total


class _Envelope:
    def __init__(self, r: Array) -> None:
        self.r = r

    @property
    def f(self) -> Array:
        return 1 - self.r


def candidates(family: Family, p: Array) -> Candidates:
    """Return the family's solutions at these positions."""
    found: Candidates = (family.candidate_type or Candidates)(family, p)
    return found

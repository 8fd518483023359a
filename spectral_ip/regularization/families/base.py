"""What a rule sees: a family of solutions, and the figures of some of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.filters.orders import observed_qualification
from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.errors import ParameterChoiceError
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.model.model import Data
from spectral_ip.spaces import Block

OFFERS = {
    "factors": "filter factors",
    "solutions": "the solutions themselves",
    "vectors": "filter factors and singular vectors",
    "leverages": "filter factors and every singular vector",
}
"""What a family may offer, and a rule need, beyond the residual, the norm and the degrees of freedom."""
ORIGIN = 1e-100
"""An s at which g has its limit for s → 0, if it has one."""


def lacking(who: str, need: str) -> ParameterChoiceError:
    """Return the refusal of a rule that needs what a family does not offer."""
    return ParameterChoiceError(
        f"{who} needs {OFFERS.get(need, repr(need))}, which these solutions do not have: only a linear filter without "
        "bounds does. Use the default rule, gcv, upre, discrepancy or Ivanov"
    )


class Coarsened(NamedTuple):
    """A family on a shorter spectrum, and the map from its positions to those of the original."""

    family: "Family"
    positions: Callable[[Array], Array]


class Outlook(NamedTuple):
    """A quick family that resembles a slow one, with its positions for where that one stands and where it ends."""

    family: "Family"
    reached: float
    last: float


class Family(ABC):
    """All the solutions that one filter gives for k right-hand sides.

    They are indexed by a position p ≥ 0, which is 0 for x = x₀ and grows as the regularization weakens. Arrays of
    positions have shape (P, 1), shared by the right-hand sides, or (P, k).
    """

    discrete: ClassVar[bool] = True
    """Whether positions are integers."""
    parameter_name: ClassVar[str] = "iterations"
    depends_on_data: ClassVar[bool] = False
    """Whether the right-hand sides have different filter factors at the same position."""
    costly: ClassVar[bool] = False
    """Whether each position costs a solve."""
    stepped: ClassVar[bool] = False
    """Whether a position is reached only through all those before it."""
    resolution: ClassVar[float] = 0.0
    """The width in log p below which a minimum is not worth refining."""
    filter: Filter

    @property
    @abstractmethod
    def offers(self) -> frozenset[str]:
        """Those of `OFFERS` that it has."""

    @property
    @abstractmethod
    def spectrum(self) -> Spectrum:
        """The spectrum of the problem, without any terms that are not quadratic."""

    @property
    def data(self) -> Data:
        """The right-hand sides, with their model."""
        return self.vectors.data

    @property
    def vectors(self) -> Expansion:
        """The singular vectors, and the data's coefficients along them."""
        raise lacking("this", "vectors")

    @property
    def count(self) -> int:
        """The number of right-hand sides."""
        return self.spectrum.count

    @property
    def linear(self) -> bool:
        """Whether x is affine in the data."""
        return "factors" in self.offers and not self.depends_on_data

    @cached_property
    def qualification(self) -> float:
        """The qualification that the filter states, or else the one that its values show."""
        stated = self.filter.qualification
        return observed_qualification(self.filter) if stated is None else float(stated)

    def at(self, p: Array) -> "Candidates":
        """Return the solutions at these positions."""
        return Candidates(self, p)

    def reported(self, p: Array) -> "Candidates":
        """Return the same, for their norms, degrees of freedom and x alone."""
        return self.at(p)

    def factors(self, p: Array) -> Array:
        """Return the filter factors f = s·g(s), of shape (P, 1 or k, n)."""
        raise lacking("this rule", "factors")

    def residuals(self, p: Array) -> Array:
        """Return r(s) = 1 − f, in the same shape."""
        return 1 - self.factors(p)

    def gain_at(self, s: float, p: Array) -> Array:
        """Return g at an s below the spectrum."""
        return np.zeros(p.shape)

    @property
    def bounded(self) -> bool:
        """Whether g stays bounded as s → 0."""
        return True

    def greatest_gain(self, p: Array) -> Array:
        """Return sup g, which plays the part of σ₁²/λ."""
        on_atoms = (self.factors(p).clip(max=1) / self.spectrum.s).max(axis=-1, initial=0)
        gains: Array = np.maximum(on_atoms, self.gain_at(ORIGIN, p))
        return gains

    @abstractmethod
    def grid(self, density: int) -> Array:
        """Return increasing positions from 0, about `density` to each decade of s."""

    def grids(self, density: int) -> Iterator[tuple[Array, float]]:
        """Yield ever longer grids, each with the position up to which an optimum on it can be trusted.

        If that is finite for the last of them, the family has been cut short.
        """
        yield self.grid(density), np.inf

    def outlook(self, p: float) -> Outlook | None:
        """Return a quick family that resembles this one, if the solutions past p are slow to reach."""
        return None

    @abstractmethod
    def textbook(self, p: Array) -> Array:
        """Return which positions regularise at a scale between σ₁ and max(σₙ, 16εσ₁)."""

    def across(self) -> Array:
        """Return the positions of a path, from the most regularised on."""
        grid = self.grid(8)
        positions: Array = grid[self.textbook(grid)]
        return positions

    def last(self) -> Any:
        """Return the position past which there are no more solutions, for all right-hand sides or for each."""
        return np.inf

    def position_of(self, scale: float) -> float:
        """Return the position that regularises like Tikhonov with λ = σ₁²/scale."""
        return scale

    def position(self, filter: Filter) -> float:
        """Return the position of this filter's parameter."""
        return float(filter.parameter)

    def parameters(self, p: Array) -> Array:
        """Return the parameters, in the user's units, at these positions."""
        return p.astype(int) if p.max(initial=0) < 2**62 else p

    def filter_at(self, p: float) -> Filter:
        """Return the filter with the parameter of this position."""
        return self.filter.reporting(self.parameters(np.array(p)).item())

    def sum_cost(self, columns: int) -> int:
        """Return the entries that a sum against the spectrum takes, for a row of positions with so many columns."""
        return len(self.spectrum.s) * columns

    def live(self) -> tuple[Array, "Family"]:
        """Return the right-hand sides whose solution depends on the position, and the family of those."""
        return np.arange(self.count), self

    def coarsened(self, by_sums: bool) -> Coarsened | None:
        """Return a copy that is quicker to search, if any; `by_sums` says that the search reads only sums."""
        return None


class Candidates:
    """P candidate solutions for each of k right-hand sides. Every figure broadcasts to shape (P, k).

    A rule of your own is a function of these, and does not make them itself. It reads `residual_norm`, `solution_norm`,
    `dof`, `lam`, `delta` and `m`, or any sum over the spectrum through `data_sum` and `trace_sum`.

    Parameters
    ----------
    family : Family
        All the solutions of one filter.
    p : array
        The positions of the candidates in the family.
    """

    def __init__(self, family: Family, p: Array) -> None:
        self.family, self.p = family, p

    @property
    def spectrum(self) -> Spectrum:
        """The measures against which the figures are summed."""
        return self.family.spectrum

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
    def lam(self) -> Array:
        """The equivalent λ = 1/sup g, in the units of σ² for every filter. It is ∞ at x = x₀."""
        if "factors" not in self.family.offers and self.family.parameter_name == "lam":
            return self.parameter
        with np.errstate(divide="ignore", over="ignore"):
            lam: Array = (self.spectrum.norm / np.sqrt(self.family.greatest_gain(self.p))) ** 2
        return lam

    @property
    def delta(self) -> float:
        """δ, the norm of the noise that `solve`'s `noise` or `covariance` states."""
        if self.spectrum.noise is None:
            raise ValueError("this rule needs the noise level: pass noise=σ")
        return float(self.spectrum.noise * np.sqrt(self.m))

    @property
    def m(self) -> float:
        """The number of data."""
        return self.spectrum.m + self.spectrum.free

    @cached_property
    def misfit(self) -> Array:
        """‖Ax − y‖²/scale², which stays in range whatever the units."""
        misfit: Array = self.moment(lambda q: q.r**2) + self.spectrum.outside
        return misfit

    @cached_property
    def size(self) -> Array:
        """‖x‖²·σ₁²/scale², likewise."""
        return self.moment(lambda q: q.f**2 / self.spectrum.s)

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
        model = self.family.data.model
        form, prior = model.form, model.prior
        if form.penalty is None and prior is None:
            return self.solution_norm
        if (form.penalty is not None and form.penalty.null.shape[1]) or (prior is not None and prior.shape[1] > 1):
            raise ValueError(
                "a rule that reads ‖x‖ needs a penalty without a null space, and one prior for all the data"
            )
        x = form.lift(self.family.vectors.system.right)[0].matmat(self.gains.reshape(len(self.gains), -1))
        norms: Array = form.weighted.domain.norms(x if prior is None else x + prior)
        return norms.reshape(len(self.p), -1)

    @property
    def gains(self) -> Array:
        """The solutions' coefficients along the right singular vectors, of shape (rank, P, k)."""
        expansion = self.family.vectors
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
        return self.trace(lambda q: q.r) + self.spectrum.missing

    @property
    def change(self) -> Array:
        """The squared change in x that a second pass of the filter would make, in the units of `size`."""
        return self.integrate((self.f * self.r) ** 2 / self.spectrum.s)

    @property
    def exhausted(self) -> Array:
        """Where CGLS has fitted all the data, so that its residual is rounding error and says nothing."""
        return np.array(False)

    @property
    def unfitted(self) -> Array:
        """The r that counts degrees of freedom: the eigenvalues of I − H, for the influence matrix H."""
        return self.r

    def data_sum(self, h: Callable[[Array, Array, Array], Any]) -> Array:
        """Return Σᵢ h(sᵢ, fᵢ, rᵢ)·|⟨uᵢ, y⟩|², with s = σ² in the user's units.

        The data outside the range count with h(0, 0, 1), unless that is undefined. So r² gives ‖Ax − y‖².
        """
        inside = self.integrate(self._weights(h, self.r, self.f))
        total: Array = (inside + self._at_end(h, 0.0, 0.0) * self.spectrum.outside) * self.spectrum.scale**2
        return total

    def trace_sum(self, h: Callable[[Array, Array, Array], Any]) -> Array:
        """Return Σᵢ h(sᵢ, fᵢ, rᵢ) over the dimensions of the data, likewise. So f gives `dof`.

        An unpenalised term counts with h(∞, 1, 0).
        """
        spectrum, r = self.spectrum, self.unfitted
        f = 1 - r if self.family.depends_on_data else self.f
        ends = self._at_end(h, 0.0, 0.0) * spectrum.missing + self._at_end(h, np.inf, 1.0) * spectrum.free
        total: Array = self.integrate(self._weights(h, r, f), spectrum.trace[:, None]) + ends
        return total

    def _weights(self, h: Callable[[Array, Array, Array], Any], r: Array, f: Array) -> Array:
        values = np.asarray(h(self.spectrum.s * self.spectrum.norm**2, f.copy(), r.copy()), float)
        return np.broadcast_to(values, np.broadcast_shapes(values.shape, f.shape))

    def _at_end(self, h: Callable[[Array, Array, Array], Any], s: float, f: float) -> Array:
        with np.errstate(all="ignore"):
            values = np.asarray(h(np.array([s]), np.full((1, 1, 1), f), np.full((1, 1, 1), 1 - f)), float)
        values = np.broadcast_to(values, np.broadcast_shapes(values.shape, (1, 1, 1)))[..., 0]
        return np.where(np.isfinite(values), values, 0)

    def moment(self, formula: Callable[[Any], Any], measure: Array | None = None) -> Array:
        """Return Σᵢ formula(q)ᵢ·measureᵢ, for a formula in the factors `q.f` and `q.r`; by default against the data."""
        return self.integrate(formula(self), measure)

    def trace(self, formula: Callable[[Any], Any]) -> Array:
        """Return the same sum against the multiplicities."""
        return self.moment(formula, self.spectrum.trace[:, None])

    def integrate(self, values: Array, measure: Array | None = None) -> Array:
        """Return Σᵢ valuesᵢ·measureᵢ, for values shaped like `f`; by default against the data."""
        measure = self.spectrum.data if measure is None else measure
        if values.shape[1] == 1:
            total: Array = values[:, 0] @ measure
        else:
            total = np.vecdot(values, np.ascontiguousarray(measure.T))
        return total

    def leftover(self, passes: int) -> tuple[float, float]:
        """Return the mean and half the variance of ‖(I − H)^passes·ξ‖², for white noise ξ and a single candidate."""
        r, spectrum = self.unfitted.ravel(), self.spectrum
        mean, half_variance = (float(r ** (k * passes) @ spectrum.trace + spectrum.missing) for k in (2, 4))
        return mean, half_variance

    @cached_property
    def z(self) -> Block:
        """The solutions of the standard form: one for each right-hand side, or many of a single one."""
        return self.family.vectors.filtered(self.f, lambda s: self.family.gain_at(s, self.p))

    def solutions(self) -> tuple[Block, Array | None]:
        """Return x in the same order, and the coefficients of the nuisance terms if there are any."""
        return self.family.data.restore(self.z)

    @property
    def method(self) -> str:
        """How they are computed."""
        return self.family.vectors.system.method

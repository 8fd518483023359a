"""What `solve` returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import Operator
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.routes.base import Settings
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.uncertainty.diagnostics import Diagnostics, complaint, diagnose
from spectral_ip.regularization.uncertainty.error import error
from spectral_ip.regularization.uncertainty.propagation import Propagation
from spectral_ip.regularization.uncertainty.spread import Band, Estimate, Spread
from spectral_ip.spaces import Block, CoordinateSpace


class Prepared(Protocol):
    """What a solution needs of the `Problem` that it came from."""

    operator: Operator
    model: Model
    settings: Settings

    def column(self, j: int) -> Prepared: ...

    def solve(self, y: Any, filter: Filter) -> Solution: ...


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A regularised solution. With several right-hand sides, each figure is an array with one entry for each.

    Attributes
    ----------
    x : element of the domain
        On a function space, `solution(t)` evaluates it.
    parameter
        λ, a rank or a number of iterations. λ = ∞ stands for x = x₀.
    residual_norm, solution_norm
        ‖Ax − y‖, with the noise weights if there are any, and ‖L(x − x₀)‖.
    dof
        The effective number of fitted parameters.
    nuisance
        The coefficients of the nuisance terms, or None.
    filter : Filter
        With one right-hand side, its parameter is set.
    rule : Rule or None
    curve : Curve, a tuple of them, or None
        The rule's criterion.
    method : str
        The route taken.
    problem, y
        What was solved.
    """

    x: Any
    parameter: Any
    residual_norm: Any
    solution_norm: Any
    dof: Any
    nuisance: Array | None
    filter: Filter
    rule: Rule | None
    curve: Any
    method: str
    problem: Prepared
    y: Any
    fits: tuple[Fit, ...] = field(default=())

    @classmethod
    def of(cls, problem: Prepared, y: Block, single: bool, fits: list[Fit], rule: Rule | None) -> Solution:
        """Assemble the solution from fits that cover the columns of y."""
        A, first = problem.operator, fits[0]
        x, terms = zip(*(fit.solutions for fit in fits), strict=True)
        curves = tuple(curve for fit in fits for curve in fit.choice.curves)

        def figure(read: Callable[[Fit], Array]) -> Any:
            values = np.concatenate([read(fit) for fit in fits], axis=-1)
            return values.item() if single else values.ravel()

        return cls(
            x=A.domain.element(A.domain.join(x), single),
            parameter=first.filter.parameter if single else figure(lambda fit: fit.parameters),
            residual_norm=figure(lambda fit: fit.chosen.residual_norm),
            solution_norm=figure(lambda fit: fit.chosen.solution_norm),
            dof=figure(lambda fit: fit.chosen.dof),
            nuisance=None if terms[0] is None else np.hstack(terms)[:, 0 if single else slice(None)],
            filter=first.filter if single else first.family.filter,
            rule=rule,
            curve=rule and (curves[0] if single else curves),
            method=" and ".join(dict.fromkeys(fit.chosen.method for fit in fits)),
            problem=problem,
            y=A.codomain.element(y, single),
            fits=tuple(fits),
        )

    def __call__(self, t: Any) -> Any:
        """Return x at the points t. With bounds, interpolation between the nodes is not let past them."""
        return self.problem.model.evaluate(self.x, t)

    @cached_property
    def fitted(self) -> Any:
        """Ax, with the nuisance terms."""
        A, terms = self.problem.operator, self.nuisance
        x, single = A.domain.block(self.x, "x")
        fitted = self.problem.model.predict(x, None if terms is None else terms.reshape(len(terms), -1))
        return A.codomain.element(fitted, single)

    @property
    def residual(self) -> Any:
        """y − fitted."""
        return self.y - self.fitted

    @property
    def penalty(self) -> Any:
        """The penalty as given, or as chosen, for use in another solve; a tuple if the right-hand sides' differ."""
        first, *others = each = tuple(fit.model.penalty for fit in self.fits)
        return first if all(other is first for other in others) else each

    def column(self, j: int) -> Solution:
        """Return the solution of one of several right-hand sides."""
        if self._single:
            raise ValueError("this solution has just one right-hand side")
        alone = self.problem.column(j).solve(self.y[..., j], self.filter.reporting(self.parameter[j].item()))
        return replace(alone, rule=self.rule, curve=self.curve and self.curve[j])

    @property
    def noise(self) -> Any:
        """The standard deviation of each data entry: as given, or else estimated from the residual."""
        if not self._single:
            return self._each(lambda one: one.noise)
        return self._propagation.entry_noise()

    def spread(self, draws: int | None = None) -> Spread:
        """Return the scatter of x that the noise causes at this parameter. It leaves out the bias.

        It is exact for linear filters, unless the problem is so large that `draws` random probes stand in. With bounds
        or CGLS it comes from `draws` bootstrap solutions.
        """
        return self._noise if draws is None else self._propagation.noise(draws)

    def std(self, t: Any = None) -> Any:
        """Return the root mean square error of each entry of x, or of x at the points t.

        It is the error about the true solution: noise, bias, the part of x that the data do not see, and the doubt
        about its smoothness and about the noise. For full-rank least squares it is the classical standard error.
        """
        return self._error.std(t) if self._single else self._each(lambda one: one.std(t))

    def band(self, level: float = 0.95, t: Any = None) -> Band:
        """Return (lower, upper): intervals that hold the true x with probability `level`, at the nodes or at points t.

        Raises
        ------
        ValueError
            If x is complex; `std` is then the radius of its error.
        """
        return self._error.band(level, t) if self._single else Band(*self._each(lambda one: one.band(level, t)))

    def covariance(self) -> Operator:
        """Return the operator C for which ⟨u, Cu⟩ is the mean square error of ⟨u, x⟩."""
        return self._error.covariance()

    def functional(self, u: Any) -> Estimate:
        """Return ⟨u, x⟩ and its error about the true value; on L², that of ∫u·x."""
        return self._error.functional(u)

    def propagate(self, function: Callable[[Any], Any]) -> Estimate:
        """Return function(x), and its root mean square change over random draws of the error.

        Parameters
        ----------
        function : callable
            It takes an array like x, and returns a number or an array: a mean size, a peak's position.

        Returns
        -------
        Estimate
            With `value` and `std`.

        Raises
        ------
        ValueError
            If the function is not finite at x, or at over a tenth of the draws.

        Examples
        --------
        >>> line = sip.solve([[1, 0], [1, 1], [1, 2], [1, 3]], [1.0, 3.1, 4.9, 7.0], sip.Tikhonov(0))
        >>> root, error = line.propagate(lambda x: -x[0] / x[1])
        >>> print(f"{root:.2f} ± {error:.2f}")
        -0.52 ± 0.05
        """
        return self._error.propagate(function)

    def error(self) -> Spread:
        """Return the distribution behind `std` and `band`, which also gives samples and the nuisance terms' errors."""
        return self._error

    def resolution(self) -> Operator:
        """Return the operator R with E[x] − x₀ = R(x_true − x₀); I − R is the bias."""
        return self._propagation.resolution()

    def averaging_kernel(self, t: Any) -> Any:
        """Return the element k with E[x(t)] = ⟨k, x_true⟩, for x₀ = 0. On a Euclidean space, t is an index."""
        return self._propagation.averaging_kernel(t)

    def posterior(self, draws: int | None = None) -> Spread:
        """Return Tikhonov's Bayesian posterior. Its band includes the bias, on average over the prior."""
        return self._propagation.posterior(draws)

    def diagnostics(self) -> Diagnostics:
        """Return χ², the whiteness of the residual and the Picard condition."""
        return diagnose(self._propagation)

    def plot(self, **options: Any) -> Any:
        """Draw the data and fit, the residual, and the solution with its band; see `plot.summary`."""
        from spectral_ip.plot.summary import summary

        return summary(self, **options)

    @property
    def _single(self) -> bool:
        return np.ndim(self.dof) == 0

    def _each(self, figure: Callable[[Solution], Any]) -> Array:
        return np.stack([figure(self.column(j)) for j in range(len(self.dof))], axis=-1)

    @cached_property
    def _propagation(self) -> Propagation:
        if not self._single:
            raise ValueError("this needs one right-hand side; pick it with column(j)")
        return Propagation(self.fits[0], self.problem.settings.seed)

    @cached_property
    def _noise(self) -> Spread:
        return self._propagation.noise(None)

    @cached_property
    def _error(self) -> Spread:
        return error(self._propagation)

    @cached_property
    def remark(self) -> str:
        """Why the residual is plainly not noise, or else empty. The model may be wrong, or λ too large."""
        on_coordinates = isinstance(self.problem.operator.codomain, CoordinateSpace)
        return complaint(self._propagation) if self._single and on_coordinates else ""

    def __repr__(self) -> str:
        figures = {
            self.fits[0].family.parameter_name: self.parameter,
            "residual_norm": self.residual_norm,
            "dof": self.dof,
        }
        shown = ", ".join(f"{name}={brief(value)}" for name, value in figures.items())
        rule = "" if self.rule is None else f" by {self.rule.name}"
        remark = self.remark and f"; {self.remark}"
        return f"Solution({type(self.filter).__name__}{rule}, {shown}, method={self.method!r}{remark})"


def brief(value: Any) -> str:
    """Return a number, or the ends of an array, to four digits; counts are given in full."""
    form = ".0f" if np.asarray(value).dtype.kind == "i" else ".4g"
    formats: Any = {"all": lambda v: format(v, form)}
    return np.array2string(np.asarray(value, float), threshold=4, edgeitems=2, formatter=formats)

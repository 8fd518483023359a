"""Rules that are told about the solution: its smoothness, or all of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from spectral_ip.filters.index import Smoothness, as_smoothness, balanced_root
from spectral_ip.linalg.arrays import Array, as_positive, squared
from spectral_ip.regularization.errors import ParameterChoiceError
from spectral_ip.regularization.families import binning
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.families.kinds import bind
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.rules.base import NoiseAwareRule, Rule, Tuning
from spectral_ip.regularization.rules.norms import ErrorNorm
from spectral_ip.regularization.rules.search import Criterion, Objective, minimize
from spectral_ip.spaces import Block


@dataclass(frozen=True, kw_only=True)
class APriori(NoiseAwareRule):
    """Take λ from δ alone, without looking at the data: by default λ = (δ/radius)^(2/(2μ+1)).

    That is optimal in order for x = (A*A)^μ w with ‖w‖ ≤ radius. For x = φ(A*A)w, λ solves √λ·φ(λ) = δ/radius. λ is in
    the units of σ² for every filter: TSVD keeps σ² ≥ λ, and an iteration runs until g(0) is about 1/λ.

    Parameters
    ----------
    delta : float, optional
        The norm of the noise. By default it comes from `solve`'s `noise`.
    smoothness : float or callable
        μ, or an index function φ(s) or φ(s, m).
    radius : float
        The bound on ‖w‖.
    lam : callable, optional
        Any other λ(δ), in place of these two.

    Raises
    ------
    ValueError
        Unless exactly one of `smoothness` and `lam` is given.
    ParameterChoiceError
        In a solve with CGLS, whose steps depend on the data.

    References
    ----------
    Engl, Hanke and Neubauer, Regularization of Inverse Problems (1996).

    Examples
    --------
    >>> import spectral_ip as sip
    >>> rule = sip.APriori(delta=1e-3, smoothness=0.5)
    >>> round(sip.solve([[1.0]], [1.0], rule=rule).parameter, 9)
    0.001
    """

    smoothness: Smoothness | None = None
    radius: float = 1.0
    lam: Callable[[float], float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        as_positive(self.radius, "radius")
        if (self.smoothness is None) == (self.lam is None):
            raise ValueError("APriori takes either smoothness=μ or a function lam=λ(δ)")
        if self.smoothness is not None:
            as_smoothness(self.smoothness)
        elif not callable(self.lam):
            raise TypeError("lam must be a function of δ; give a fixed λ to the filter, as in Tikhonov(lam)")

    @property
    def tuning(self) -> Tuning | None:
        return (
            None if self.smoothness is None or self.delta is not None else Tuning(told=(self.smoothness, self.radius))
        )

    def criterion(self, c: Candidates) -> Array:
        distance: Array = np.abs(np.log(c.p / self._position(c.family)))
        return distance

    def choose(self, family: Family) -> Choice:
        k = family.count
        return Choice(np.full(k, self._position(family)), [None] * k)

    def _position(self, family: Family) -> float:
        if family.depends_on_data:
            raise ParameterChoiceError("CGLS has no a-priori rule, since its steps depend on the data; use discrepancy")
        delta = self.noise_norm(family.spectrum)
        if self.lam is None:
            root = balanced_root(self.smoothness or 0.0, delta / self.radius, family.spectrum.norm)
        else:
            root = np.sqrt(as_positive(self.lam(delta), "λ(δ)", zero=True))
        return family.position_of(1 / float(np.clip(root / family.spectrum.norm, 1e-70, 1e70)) ** 2)


@dataclass(frozen=True, eq=False)
class Oracle(Rule):
    """Minimise the true error: the best that any rule could do with this filter. The curve is the relative error.

    Terms that are fitted without penalty are counted at their noise-free values.

    Parameters
    ----------
    truth : element of the domain
        The true solution.
    error : {"reconstruction", "residual"}, Operator, float or callable
        The norm of e = x − truth: ‖e‖ or ‖Ae‖; ‖Le‖ for an operator or matrix L; ‖(A*A)ᵃe‖ for a number a; or any
        function of e.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"solutions"})
    truth: Any = field(repr=False)
    error: Any = "reconstruction"

    def __post_init__(self) -> None:
        ErrorNorm(self.error)

    @property
    def norm(self) -> ErrorNorm:
        """The norm in which the error is measured."""
        return ErrorNorm(self.error)

    def errors(self, model: Model, x: Block) -> Array:
        """Return the relative errors of a block of solutions."""
        truth = self._truth(model)
        return self.norm.relative(model, truth)(x - truth * np.ones(x.shape[1]))

    def criterion(self, c: Candidates) -> Array:
        return self.objective(c.family).criterion(c)

    def choose(self, family: Family) -> Choice:
        return minimize(self.objective(family), textbook=False)

    def measure(self, expansion: Expansion) -> Criterion:
        """Return the error of candidates from their filter factors alone. It takes no penalty, and a named norm."""
        found, wanted, beyond = self._coefficients(expansion)
        return partial(_directly, np.ascontiguousarray(found.T), wanted.T, beyond)

    def _truth(self, model: Model) -> Any:
        X = model.operator.domain
        truth, single = X.block(self.truth, "truth")
        if not single:
            raise ValueError(f"truth must be one element of {X}")
        return truth

    def _coefficients(self, expansion: Expansion) -> tuple[Array, Array, Array]:
        """Return the coefficients that the data give and the true ones, and the square of what lies beyond them."""
        form, system, model = expansion.form, expansion.system, expansion.data.model
        A, truth = form.weighted, self._truth(model)
        target = truth if model.prior is None else truth - model.prior
        if self.norm.power:
            target = A.matmat(target) if form.complement is None else form.complement.matmat(A.matmat(target))
            basis, found, size = system.left, expansion.coefficients, A.codomain.norms(A.matmat(truth))
        else:
            basis, found, size = system.right, expansion.coefficients / system.sigma[:, None], A.domain.norms(truth)
        size, wanted = np.where(size > 0, size, 1), basis.adjmat(target)
        return found / size, wanted / size, (basis.codomain.norms(target - basis.matmat(wanted)) / size) ** 2

    def objective(self, family: Family) -> Objective:
        model, residual = family.data.model, bool(self.norm.power)
        truth = self._truth(model)
        if "vectors" not in family.offers:
            return Objective(self.name, partial(_by_solutions, truth, self.norm.relative(model, truth)), family)
        form, expansion = model.form, family.vectors
        # The coefficients miss what a penalty does to the norm of x, and the part of Ax that nuisance terms can mimic.
        if not self.norm.named or (form.terms.shape[1] > 0 if residual else form.penalty is not None):
            return Objective(self.name, partial(_by_vectors, truth, self.norm.relative(model, truth)), family)
        long = binning.is_long(family.spectrum)
        if family.depends_on_data and not long:
            return Objective(self.name, self.measure(expansion), family)
        found, wanted, beyond = self._coefficients(expansion)
        noise = found - wanted
        padding = ((0, len(family.spectrum.s) - len(wanted)), (0, 0))
        measures = [np.pad(m, padding) for m in (squared(noise), (noise.conj() * wanted).real, squared(wanted))]
        if long and not family.filter.truncates:
            # The three measures are binned along with the data, on the same nodes.
            few = binning.binned(replace(family.spectrum, data=np.hstack([family.spectrum.data, *measures])))
            data, *measures = np.split(few.data, noise.shape[1] * np.arange(1, 4), axis=1)
            family = bind(family.filter, replace(few, data=data))
        return Objective(self.name, partial(_by_coefficients, measures, beyond), family, linear=True)


def _directly(found: Array, wanted: Array, beyond: Array, c: Candidates) -> Array:
    squares = []
    # One candidate at a time stays in the processor's cache.
    for f in c.f:
        gap = f[:, : wanted.shape[1]] * found - wanted
        squares.append(np.vecdot(gap, gap).real)
    errors: Array = np.sqrt(np.array(squares) + beyond)
    return errors


def _by_coefficients(measures: list[Array], beyond: Array, c: Candidates) -> Array:
    """Return ‖f·noise − r·truth‖, whose three terms do not cancel as those of ‖f·data − truth‖ would."""
    noise, both, truth = measures
    square = c.moment(lambda q: q.f**2, noise) - 2 * c.moment(lambda q: q.f * q.r, both)
    errors: Array = np.sqrt((square + c.moment(lambda q: q.r**2, truth) + beyond).clip(0))
    return errors


def _by_vectors(truth: Block, norms: Callable[[Block], Array], c: Candidates) -> Array:
    model, gains = c.family.data.model, c.gains
    to_x = model.form.lift(c.family.vectors.system.right)[0]
    # x is affine in the coefficients, and this is its value where they vanish.
    start = model.operator.domain.zeros(1) if model.prior is None else model.prior
    if (free := model.form.free_part()) is not None:
        start = start + free[0].matmat(model.form.weighted.matmat(truth - start))
    return norms(to_x.matmat(gains.reshape(len(gains), -1)) + (start - truth)).reshape(-1, c.family.count)


def _by_solutions(truth: Block, norms: Callable[[Block], Array], c: Candidates) -> Array:
    return norms(c.solutions()[0] - truth).reshape(-1, c.family.count)

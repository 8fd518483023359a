"""The error of a solution about the true x: noise, bias, what the data do not see, and the doubt about all three."""

from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import Identity, Operator
from spectral_ip.operators.algebra import Product, Sum
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.frequencies import Cosines
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.solved import SolvedFamily
from spectral_ip.regularization.model.standard_form import Complement
from spectral_ip.regularization.uncertainty.belief import Belief
from spectral_ip.regularization.uncertainty.mixture import Mixture
from spectral_ip.regularization.uncertainty.propagation import Propagation
from spectral_ip.regularization.uncertainty.spread import Source, Spread
from spectral_ip.regularization.uncertainty.within_bounds import within_bounds
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, Space

_STRUCTURED_FROM = 2000
_NEARLY_LEAST_SQUARES = 0.25


class Evidenced:
    """A fit of one right-hand side, with the linear fit and the expansion from which its error is judged."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.linear = fit if fit.family.linear else self._guide

    @cached_property
    def _guide(self) -> Fit:
        return cast(SolvedFamily, self.fit.family).relaxed if self.fit.guide is None else self.fit.guide()

    @cached_property
    def expansion(self) -> Expansion:
        """The data in a whole singular system if that is affordable, and otherwise as the default rule saw them."""
        own, system = self.linear.family.vectors, self.linear.sensitivity.system
        if system is not None:
            return own if own.system is system else Expansion.exact(own.data, system)
        try:
            return own if self.linear.choice.curves[0] else self._guide.family.vectors
        except ConvergenceError as error:
            # The spectrum is known long before the solution of noise-free data settles.
            return cast(Fit, error.solution).family.vectors

    def weighed(self) -> Mixture | Belief:
        """Return the posterior over the spectra of x and of the noise."""
        if len(self.expansion.spectrum.s) == 0:
            raise ValueError(
                "the operator or the data are zero, so they say nothing of x; spread() has the noise alone"
            )
        exact = self.linear.sensitivity.system is not None and Mixture.is_affordable(self.expansion)
        return Mixture(self.expansion) if exact else Belief(self.expansion)


def error(propagation: Propagation) -> Spread:
    """Return the distribution of x_true − x. Both satisfy the model's equations, so it has no part along their rows."""
    spread, equations = _error(propagation), propagation.model.equations
    if equations is None or not len(equations.target):
        return spread
    X, plain = spread.model.operator.domain, Euclidean(np.shape(spread.x))
    along = Product(Identity(plain, X), Complement(plain, equations.matrix.conj().T), Identity(X, plain))
    sources = tuple(source._replace(x=Product(along, source.x)) for source in spread.sources)
    return replace(spread, sources=sources, known=None)


def _error(propagation: Propagation) -> Spread:
    left_out = _left_out(propagation)
    if left_out < 1e-6:
        return propagation.noise(None)
    if left_out < _NEARLY_LEAST_SQUARES and propagation.fit.family.linear:
        return _from_least_squares(propagation)
    evidenced = Evidenced(propagation.fit)
    weighed = evidenced.weighed()
    if isinstance(weighed, Mixture):
        return _from_posterior(propagation, evidenced.expansion, weighed)
    linear = Propagation(evidenced.linear, propagation.seed)
    spread = _predicted(linear, evidenced.expansion.spectrum.scale[0], weighed)
    if evidenced.linear is propagation.fit:
        return spread
    offset = _offsets(*evidenced.linear.solutions, propagation.fit, spread.level)
    known = None if spread.known is None else np.hypot(spread.known, np.abs(offset.x.to_matrix()[:, 0]))
    return replace(spread, model=propagation.model, x=propagation.x, sources=(*spread.sources, offset), known=known)


def _left_out(propagation: Propagation) -> float:
    """Return how many unknowns the filter leaves unfitted, or ∞ if least squares could not tell the noise."""
    unknowns = getattr(propagation.model.operator.domain, "dim", np.inf) + propagation.form.terms.shape[1]
    if propagation.model.noise is None and propagation.Y.dim <= unknowns:
        return np.inf
    return float(unknowns - propagation.fit.chosen.dof.item())


def _from_least_squares(propagation: Propagation) -> Spread:
    """Return the classical errors, which need no prior, plus the squared distance from the least-squares solution."""
    (to_z, system, _, _), data = propagation.fit.sensitivity, propagation.fit.family.data
    to_z = to_z if system is None else system.pinv()
    plain = data.restore(to_z.matmat(data.reduced))
    spread = propagation.spread("error", propagation.sources(to_z), None, None)
    sources = (*(source.times(spread.level) for source in spread.sources), _offsets(*plain, propagation.fit, 1.0))
    return replace(spread, sources=sources, level=1.0)


def _from_posterior(propagation: Propagation, expansion: Expansion, mixture: Mixture) -> Spread:
    """Return the posterior's covariance, plus the squared distance of its means from the solution."""
    form, data = expansion.form, expansion.data
    means, roots = mixture.posterior()
    means, terms = form.complete(means, data.rest)
    means = means if data.model.prior is None else means + data.model.prior
    sources = [Source(*form.completed(root)) for root in roots]
    if (free := form.free_part()) is not None:
        noise = _coloured(form.weighted.codomain, np.sqrt(mixture.noise) * expansion.spectrum.scale[0])
        sources.append(Source(*free).after(noise))
    if (inside := within_bounds(propagation.model, means, sources, propagation.seed)) is not None:
        means, terms, sources = inside, form.fit_terms(inside, data.model.embed(data.y)), []
    sources.append(_offsets(means, terms, propagation.fit, 1.0))
    return Spread(propagation.model, propagation.x, propagation.seed, "error", tuple(sources))


def _predicted(linear: Propagation, scale: float, belief: Belief) -> Spread:
    """Return the error that this linear filter makes on average, where x and the noise have the spectra believed."""
    A, (to_z, system, gains, _) = linear.form.weighted, linear.fit.sensitivity
    maps = linear.sources(to_z)
    terms = [source.nuisance for source in maps if source.nuisance is not None]
    solve = Source(Sum(*(source.x for source in maps)), Sum(*terms) if terms else None)
    missed = solve.after(A)._replace(x=Product(solve.x, A) - Identity(A.domain))
    noise, x = _coloured(A.codomain, np.sqrt(belief.noise)), _coloured(A.domain, np.sqrt(belief.x) * belief.unit)
    known = None
    if system is not None and gains is not None and linear.form.penalty is None and len(gains) > _STRUCTURED_FROM:
        of_x, of_noise = belief.along(np.append((system.sigma * belief.unit) ** 2, 1e-300))
        variances = (1 - gains * system.sigma) ** 2 * of_x[:-1] + (gains / belief.unit) ** 2 * of_noise[:-1]
        known = linear.structured(np.sqrt(variances) * belief.unit, np.sqrt(of_x[-1]) * belief.unit)
    return linear.spread("error", (solve.after(noise), missed.after(x)), None, known, (scale, np.inf))


def _coloured(space: Space, deviations: Array) -> Operator:
    if isinstance(space, CoordinateSpace):
        return Cosines(space, deviations)
    return Identity(space) * float(deviations[0])


def _offsets(x: Block, terms: Array | None, fit: Fit, unit: float) -> Source:
    """Return the source whose covariance is the mean square of these solutions' distances from the fit's."""
    (own, own_terms), count = fit.solutions, x.shape[1]
    share = 1 / unit / np.sqrt(count)
    to_x = synthesis(fit.model.operator.domain, (x - own * np.ones(count)) * share)
    return Source(to_x, None if terms is None else synthesis(Euclidean(len(terms)), (terms - own_terms) * share))

"""A Gaussian spread about a solution: its error bars, covariance and samples."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from spectral_ip.linalg.arrays import Array, as_count, as_positive, column_norms
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.operators import Operator, SamplingOperator
from spectral_ip.operators.algebra import Product, Sum
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.uncertainty.pointwise import entry_deviations
from spectral_ip.spaces import CoordinateSpace, coordinates
from spectral_ip.spaces.base import normal_like
from spectral_ip.spaces.grids import point_rows

DRAWS, EXACT_UP_TO = 200, 5000
_PROPAGATED, _PROPAGATED_ENTRIES = 1000, 2**22


class Estimate(NamedTuple):
    """A value and its standard deviation."""

    value: Any
    std: Any


class Band(NamedTuple):
    """The edges of a pointwise interval."""

    lower: Array
    upper: Array


class Source(NamedTuple):
    """One independent cause of error: the maps from white noise to x, and to the nuisance coefficients."""

    x: Operator
    nuisance: Operator | None

    def after(self, B: Operator) -> Source:
        """Return the source whose noise first passes through B."""
        return Source(Product(self.x, B), self.nuisance and Product(self.nuisance, B))

    def times(self, factor: float) -> Source:
        """Return a multiple of this source."""
        return Source(self.x * factor, self.nuisance and self.nuisance * factor)

    def white_matrix(self) -> Array:
        """Return the matrix from independent standard normal numbers to the entries of x."""
        Z = coordinates(self.x.domain, "a dense error estimate")
        matrix: Array = self.x.matmat(Z.factor(np.eye(Z.dim), inverse=True))
        return matrix


@dataclass(frozen=True, eq=False, repr=False)
class Spread:
    """The distribution x + level·Σ Bξ, for independent white noises ξ.

    Attributes
    ----------
    level : float
        The noise's standard deviation along a unit vector.
    level_dof : float
        The degrees of freedom behind an estimated level, and ∞ for a given one.
    draws, exact_up_to : int
        See `entry_deviations`.
    known : array, optional
        The deviations at the nodes for level 1, where structure gives them.
    """

    model: Model
    x: Any
    seed: int
    kind: str
    sources: tuple[Source, ...]
    level: float = 1.0
    level_dof: float = np.inf
    draws: int = DRAWS
    exact_up_to: int = EXACT_UP_TO
    known: Array | None = None

    def std(self, t: Any = None) -> Any:
        """Return the standard deviation of each entry of x, or of x at the points t."""
        return self._at_nodes.copy() if t is None else self._std(t)

    @functools.cached_property
    def _at_nodes(self) -> Any:
        return self._std(None) if self.known is None else self.level * self.known.reshape(np.shape(self.x))

    def _std(self, t: Any) -> Any:
        maps, shape = self._read_at(t)
        return self._deviations(maps).reshape(shape)[()]

    def band(self, level: float = 0.95, t: Any = None) -> Band:
        """Return the interval that holds each value with probability `level`; Student's if the noise was estimated."""
        if as_positive(level, "level") >= 1:
            raise ValueError(f"level is a probability below 1, such as 0.95, not {level}")
        centre = self._centre(t)
        half = special.stdtrit(min(self.level_dof, 1e12), (1 + level) / 2) * self.std(t)
        if np.iscomplexobj(centre):
            raise ValueError("a complex solution has no interval; std() gives the radius √E|error|²")
        below = above = half
        if self.model.box is not None and self.kind == "bootstrap":
            # A bound squeezes the scatter on one side, so the other side reaches further than the deviation says.
            draws = self._read_at(t)[0][0].to_matrix() * np.sqrt(self.draws - 1)
            quantiles = np.quantile(draws, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=1)
            below, above = np.maximum(half, np.diff(quantiles, axis=0).reshape(2, *np.shape(centre)))
        edges = np.stack([centre - below, centre + above], axis=-1)
        return Band(*np.moveaxis(self._within_bounds(edges, t), -1, 0))

    def covariance(self) -> Operator:
        """Return the operator C with Var⟨u, x⟩ = ⟨u, Cu⟩."""
        return Sum(*((self.level * source.x) @ (self.level * source.x).H for source in self.sources))

    def functional(self, u: Any) -> Estimate:
        """Return ⟨u, x⟩ and its standard deviation, for an element u of the domain; on L², ∫u·x."""
        X = self.model.operator.domain
        if isinstance(X, CoordinateSpace) and np.isscalar(u):
            u = np.full(X.shape, u)
        sizes = [source.x.domain.norm(source.x.H @ u) for source in self.sources]
        return Estimate(X.inner(u, self.x), self.level * functools.reduce(np.hypot, sizes))

    def propagate(self, function: Callable[[Any], Any]) -> Estimate:
        """Return function(x), and its root mean square change over random draws of the error.

        The function takes an array like x, and returns a number or an array. It need not be smooth.
        """
        X = coordinates(self.model.operator.domain, "propagate")
        value, rng, changes = np.asarray(function(self.x.copy())), np.random.default_rng(self.seed), []
        if not np.isfinite(value).all():
            raise ValueError("the function is not finite at the solution")
        count = _PROPAGATED if X.dim <= self.exact_up_to else min(self.draws, 50)
        for part in row_blocks(count, max(_PROPAGATED_ENTRIES // X.dim, 1)):
            errors = self._errors([source.x for source in self.sources], len(range(count)[part]), rng)
            with np.errstate(all="ignore"):
                changes += [np.asarray(function(self.x + e.reshape(X.shape))) - value for e in errors.T]
        finite = np.array([change for change in changes if np.isfinite(change).all()])
        if len(finite) < 0.9 * count:
            raise ValueError(
                f"the function is not finite on {1 - len(finite) / count:.0%} of the solutions that the data allow; "
                "they may be negative, or outside the bounds"
            )
        deviations = column_norms(finite.reshape(len(finite), -1) * 1.0) / np.sqrt(len(finite))
        return Estimate(value[()], deviations.reshape(value.shape)[()])

    def nuisance_std(self) -> Array:
        """Return the standard deviation of each nuisance coefficient."""
        maps = [source.nuisance for source in self.sources if source.nuisance is not None]
        if not maps:
            raise ValueError("the problem has no nuisance terms")
        return self._deviations(maps)

    def samples(self, count: int, t: Any = None, seed: int = 0) -> Array:
        """Return random draws of x, or of x at the points t, along a trailing axis."""
        maps, shape = self._read_at(t)
        errors = self._errors(maps, as_count(count, "count", least=1), np.random.default_rng(seed))
        return self._within_bounds(np.asarray(self._centre(t))[..., None] + errors.reshape(*shape, count), t)

    def _errors(self, maps: list[Operator], count: int, rng: np.random.Generator) -> Array:
        like, draws = np.asarray(getattr(self.x, "coefficients", self.x)), []
        for B in maps:
            if isinstance(B.domain, CoordinateSpace):
                draws.append(B.matmat(white_noise(B.domain, count, like, rng)))
            else:
                system = B.svd()
                draws.append(system.left.matmat(system.sigma[:, None] * _white((len(system.sigma), count), like, rng)))
        errors: Array = self.level * functools.reduce(np.add, draws)
        return errors

    def _centre(self, t: Any) -> Any:
        return self.x if t is None else self.model.evaluate(self.x, t)

    def _within_bounds(self, values: Array, t: Any) -> Array:
        """Clip values of x, with a trailing axis, to the bounds if there are any."""
        if (box := self.model.box) is None:
            return values
        sides = (side.reshape(*values.shape[:-1], 1) for side in box) if t is None else (box[0].min(), box[1].max())
        clipped: Array = values.clip(*sides)
        return clipped

    def _read_at(self, t: Any) -> tuple[list[Operator], tuple[int, ...]]:
        X = self.model.operator.domain
        if t is None:
            if not isinstance(X, CoordinateSpace):
                raise ValueError("an RKHS has no nodes, so give the points t")
            return [source.x for source in self.sources], X.shape
        sampling, shape = sampling_at(self.model, self.x, t)
        return [Product(sampling, source.x) for source in self.sources], shape

    def _deviations(self, maps: list[Operator]) -> Array:
        parts = (entry_deviations(B, self.draws, self.exact_up_to, self.seed) for B in maps)
        deviations: Array = self.level * functools.reduce(np.hypot, parts)
        return deviations

    def __repr__(self) -> str:
        return f"Spread({self.kind}, on {self.model.operator.domain})"


def sampling_at(model: Model, x: Any, t: Any) -> tuple[Operator, tuple[int, ...]]:
    """Return the operator that evaluates the solution's space at t, and the shape of its values."""
    shape = np.shape(model.evaluate(x, t))
    points, _ = point_rows(t, np.size(t) // max(int(np.prod(shape)), 1), "t")
    return SamplingOperator(model.operator.domain, points), shape


def white_noise(space: Any, count: int, like: Any, rng: np.random.Generator) -> Array:
    """Return noise with variance 1 along every unit vector of the space; complex if `like` is."""
    Y = coordinates(space, "noise")
    return Y.factor(_white((Y.dim, count), like, rng), inverse=True)


def _white(shape: tuple[int, int], like: Any, rng: np.random.Generator) -> Array:
    return normal_like(np.empty(shape, like.dtype), rng) / (np.sqrt(2) if np.iscomplexobj(like) else 1)

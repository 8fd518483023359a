"""What the singular vectors look like, as far as the default rule asks: how smooth they are, and how long.

Two vectors of the unknowns go with a triplet: A*u/σ, along which x is measured, and the change in x that v makes.
Without a penalty both are v.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from spectral_ip.linalg.arrays import EPS, Array, squared
from spectral_ip.linalg.bidiagonal import Sketch
from spectral_ip.operators import Operator, SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.elementary import Basis, Identity
from spectral_ip.operators.frequencies import (
    band_energies,
    band_sizes,
    column_energies,
    columns_of,
    cosine_sample,
    modes,
    shape_of,
)
from spectral_ip.operators.harmonic import Waves
from spectral_ip.regularization.model.model import Data
from spectral_ip.regularization.model.standard_form import StandardForm
from spectral_ip.spaces import CoordinateSpace, Space, coordinates

_MOST_MODES = 8192
_VECTOR_ENTRIES = 2**25


class Tables(NamedTuple):
    """Sums over some triplets, with a row for each group of them.

    Attributes
    ----------
    mass : (J,) array
        The number of triplets.
    y : (J, frequencies) array
        The energy of the left vectors in each band of frequencies of the data.
    x : (J, frequencies) array
        The energy along them, over σ₁², of the image of an x with unit variance in each band of its frequencies.
    s : (J,) array
        Their σ²/σ₁².
    length : (J,) array
        The squared norms of the changes in x that the right vectors make.
    """

    mass: Array
    y: Array
    x: Array
    s: Array
    length: Array


@dataclass(frozen=True, eq=False)
class Vectors:
    """Known singular triplets, which are looked at when first needed. Of very many, a sample stands for all."""

    form: StandardForm
    system: SingularSystem

    @functools.cached_property
    def sample(self) -> tuple[Array, Array]:
        """The positions of the triplets looked at, and how many each stands for."""
        system, A = self.system, self.form.weighted
        if (axes := modes(system.left)) is not None:
            columns, mass = _grid(axes, _MOST_MODES)
        else:
            # Vectors that are not held as a matrix must each be computed.
            longest, rank = max(math.prod(shape_of(space)) for space in (A.domain, A.codomain)), len(system.sigma)
            columns, mass = _grid((rank,), rank if system.left._storage() else max(_VECTOR_ENTRIES // longest, 32))
        kept = system.sigma[columns] > system.cutoff * system.norm
        return columns[kept], mass[kept]

    @functools.cached_property
    def energies(self) -> tuple[Array, Array, Array]:
        """The energies of u and of A*u/σ in each band of frequencies, and the squared norm of the change in x."""
        form, system, columns = self.form, self.system, self.sample[0]
        y = column_energies(system.left, columns)
        if form.penalty is None:
            return y, column_energies(system.right, columns), np.ones(len(y))
        if isinstance(system.left, Waves) and form.penalty.symbol is not None:
            # One transform diagonalises the operator and the penalty.
            length = (
                np.broadcast_to(form.penalty.symbol.values, system.left.codomain.shape).flat[columns] / form.reach
            ) ** 2
            return y, y / length[:, None], length
        change, dual = _unknowns(form, system.right)
        return y, column_energies(dual, columns), change.codomain.norms(columns_of(change, columns)) ** 2

    @functools.cached_property
    def spread(self) -> float:
        """The norm of the operator's largest column over that of its smallest, if all the vectors were looked at."""
        system, X, columns = self.system, self.form.weighted.domain, self.sample[0]
        if (
            self.form.penalty
            or not isinstance(X, CoordinateSpace)
            or system.right.monomial
            or modes(system.right)
            or len(columns) < X.dim
        ):
            return 1.0
        squares = squared(X.factor(columns_of(system.right, columns))) @ (system.sigma[columns] / system.norm) ** 2
        return float(np.sqrt(squares.max() / squares.min()))


@dataclass(frozen=True, eq=False)
class Portrait:
    """The known triplets and, where the trace is estimated, the probes that stand for the others.

    Attributes
    ----------
    vectors : Vectors
    norm : float
        σ₁.
    data : Data
    probes : tuple of Sketch
        Their parts along the nodes of their quadratures, seen through `sketchers`.
    nodes : array or None
        If the spectrum is a quadrature, the values of s between which both its measures are resolved.
    """

    vectors: Vectors
    norm: float
    data: Data
    probes: tuple[Sketch, ...] = ()
    nodes: Array | None = None

    def pooled(self, hats: Callable[[Array], Array]) -> Tables:
        """Return the sums for each band of the spectrum. `hats(s)` has the shares of each s in each band."""
        parts = [self._of_probe(probe, hats) for probe in self.probes]
        if len(self.vectors.system.sigma):
            parts.append(self._of_vectors(hats))
        return Tables(*(functools.reduce(np.add, sums) for sums in zip(*parts, strict=True)))

    def copies(self) -> Array | float:
        """Return how many equations of each right-hand side only repeat others. Those of a transform never do."""
        if modes(self.vectors.system.left) or not isinstance(self.data.reduced, np.ndarray):
            return 0.0
        return self.vectors.form.repeats.copies(self.data.reduced)

    @property
    def y_sizes(self) -> Array:
        """The dimensions of the data in each band of frequencies, without the unpenalised terms."""
        form = self.vectors.form
        Y, sizes = form.weighted.codomain, band_sizes(shape_of(form.weighted.codomain))
        if form.complement is None or not isinstance(Y, CoordinateSpace):
            return sizes
        rest: Array = sizes - band_energies(form.complement.basis, Y).sum(axis=0)
        return rest.clip(0)

    @functools.cached_property
    def unevenness(self) -> float:
        """How unlike the stated noise levels are, from 0 to 1."""
        model = self.data.model
        if (Y := model.white) is model.operator.codomain or not isinstance(Y, CoordinateSpace):
            return 0.0
        scales = Y.norms(np.eye(Y.dim)) if Y.weights is None else np.sqrt(Y.weights)
        return float(max(1 - scales.mean() ** 2 / np.mean(scales**2), 0))

    def _of_vectors(self, hats: Callable[[Array], Array]) -> Tables:
        (columns, mass), (y, x, length) = self.vectors.sample, self.vectors.energies
        s = (self.vectors.system.sigma[columns] / self.norm) ** 2
        shares = hats(s) * mass
        return Tables(shares.sum(axis=1), shares @ y, shares * s @ x, shares @ s, shares @ length)

    def _of_probe(self, probe: Sketch, hats: Callable[[Array], Array]) -> Tables:
        """Filter the probe into each band. Smooth windows keep a band's vector from leaking into distant ones."""
        A, sigma = self.vectors.form.weighted, probe.sigma / self.norm
        of_x, of_y = (cosine_sample(shape_of(space)) for space in (A.domain, A.codomain))
        penalised = self.vectors.form.penalty is not None
        windows = np.sin(np.pi / 2 * hats(sigma**2)) * probe.weights
        mass, y = squared(windows).sum(axis=1), of_y.energies(windows @ probe.left)
        x, *lifted = (
            of_x.energies(windows @ part / self.norm) for part in np.split(probe.right, 1 + penalised, axis=1)
        )
        length = (lifted[0].sum(axis=1) + EPS**4) / (squared(windows) @ sigma**2 + EPS**4) if lifted else 1
        return Tables(
            mass, y * (mass / (y.sum(axis=1) + 1e-300))[:, None], x, squared(windows) @ sigma**2, mass * length
        )


def sketchers(form: StandardForm) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """Return the maps from left and right vectors of Ā, in orthonormal coordinates, to samples of their cosines."""
    Y = coordinates(form.weighted.codomain, "a sketch")
    return functools.partial(cosine_sample(Y.shape).of, space=Y), functools.partial(_sketch_unknowns, form)


def _sketch_unknowns(form: StandardForm, v: Array) -> Array:
    """Return the cosines of A*u/σ, and with a penalty also those of the change in x."""
    basis = Basis(coordinates(form.operator.domain, "a sketch"))
    if form.penalty is None:
        return _cosines(basis.codomain, basis.matmat(v))
    change, dual = _unknowns(form, basis)
    return _cosines(form.weighted.domain, dual.matmat(v), change.matmat(v))


def sketch_of(form: StandardForm, u: Array, z: Array) -> tuple[Array, Array]:
    """Return the rows of a penalised problem's `Sketch`, from left vectors and from right vectors times their σ."""
    A, change = form.weighted, _unknowns(form, Identity(form.operator.domain))[0]
    return _cosines(A.codomain, u), _cosines(A.domain, A.adjmat(u) * form.reach, change.matmat(z))


def _cosines(space: Space, *blocks: Array) -> Array:
    X = coordinates(space, "a sketch")
    return np.hstack([cosine_sample(X.shape).of(X.factor(block), X) for block in blocks])


def _unknowns(form: StandardForm, right: Operator) -> tuple[Operator, Operator]:
    """Return the maps from coefficients to the change w in x, and to A*u/σ = L*Lw, for a penalty scaled to norm 1."""
    assert form.penalty is not None
    assert form.penalty_operator is not None
    L, w = form.penalty_operator, right if form.implicit else Product(form.penalty.inverse, right)
    return form.lift(right)[0] / form.reach, Product(L.H * form.reach, L, w)


@functools.lru_cache(maxsize=16)
def _grid(shape: tuple[int, ...], most: int) -> tuple[Array, Array]:
    """Return about `most` flat indices on a grid that is densest at the ends of each axis, and their cells' sizes."""
    count = round(most ** (1 / max(sum(n > 4 for n in shape), 1)))
    cuts = [
        np.arange(n + 1) if n <= count else np.unique(np.round(n * expit(np.linspace(-1, 1, count) * np.log(3 * n))))
        for n in shape
    ]
    middles = np.ix_(*(((edges[:-1] + edges[1:]) // 2).astype(int) for edges in cuts))
    cells: Array = functools.reduce(np.multiply.outer, [np.diff(edges) * 1.0 for edges in cuts])
    return np.ravel(np.ravel_multi_index(middles, shape)), cells.ravel()

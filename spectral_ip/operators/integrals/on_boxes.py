"""The matrix of an integral operator in several dimensions: the plain sum over the nodes, unless that misses."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import chebyshev

from spectral_ip.linalg.arrays import Array
from spectral_ip.operators.integrals.cubature import GOALS, Cubature
from spectral_ip.spaces import FunctionSpace
from spectral_ip.spaces.grids import Interval

Values = Callable[..., Array]
"""k(s, t, finite=True), for a column s, and t with one row or one for each s."""
_SAMPLE = 24
_ON_CELLS, _BY_ENTRY, _IN_MANY_DIMENSIONS = 1e-3, 2e-2, 1e-2


def box_matrix(k: Values, s: Array, X: FunctionSpace, declared: bool) -> Array:
    """Return the matrix from values at the nodes to the integrals at s. If k is `declared` rough, nothing is summed."""
    sides, nodes = X.grid.sides, X.node_list.reshape(X.dim, -1)

    def integrands(rows: Array, t: Array) -> Array:
        t = t[..., 0] if len(sides) == 1 else t
        values = k(s[rows, None], t)
        return values if X.density is None else values * X.density_at(t.reshape(-1, *t.shape[2:])).reshape(values.shape)

    plain = k(s[:, None], X.node_list[None], finite=False) * X.quadrature.ravel()
    finite, sizes = np.isfinite(plain).all(), np.nan_to_num(np.abs(plain), copy=False)
    sample = _sample_of_rows(sizes)
    if finite and not declared and not _reaches_the_corners(integrands, sample, sides):
        return plain
    if len(sides) not in GOALS:
        return _checked_by_refining(k, s[sample], X, plain, sample, declared)
    # Kernels are rough at t = s. If s is no point of the domain, the largest entry shows where.
    points = s.reshape(len(s), -1)
    cubature = Cubature(integrands, sides, points if points.shape[1] == len(sides) else nodes[sizes.argmax(axis=1)], s)
    del sizes
    integrals, errors = cubature.rows(sample)
    if finite and not declared and _agree(plain[sample], integrals, errors, sides):
        return plain
    matrix, rest = plain.astype(np.result_type(plain, integrals), copy=False), np.delete(np.arange(len(s)), sample)
    matrix[sample] = integrals
    if len(rest):
        matrix[rest] = cubature.rows(rest)[0]
    return matrix


def _sample_of_rows(sizes: Array) -> Array:
    """Return the rows with the largest entries, those that are most concentrated, and others at random."""
    peaks = sizes.max(axis=1)
    with np.errstate(all="ignore"):
        orders = np.argsort(-peaks), np.argsort(-peaks / sizes.sum(axis=1))
    chosen = [order[: _SAMPLE // 4] for order in orders]
    return np.unique(np.r_[*chosen, np.random.default_rng(0).permutation(len(peaks))[: _SAMPLE // 2]])


def _reaches_the_corners(integrands: Values, rows: Array, sides: Sequence[Interval]) -> bool:
    """Whether the integrand has values beyond the outermost nodes, which one that interpolates a table may not."""
    corners = np.array(
        list(itertools.product(*(side.from_reference(np.array([-1, 1]) * (1 - 1e-7)) for side in sides)))
    )
    try:
        integrands(rows, np.tile(corners, (len(rows), 1, 1)))
    except ValueError:
        return False
    return True


def _agree(plain: Array, integrals: Array, errors: Array, sides: Sequence[Interval]) -> bool:
    """Whether the rows give the same for polynomials of low degree, and are near each other entry by entry."""
    tests = [chebyshev.chebvander(side.reference, 2) * side.envelope(side.nodes)[:, None] for side in sides]
    polynomials = functools.reduce(np.kron, tests)
    sizes, gaps = np.abs(integrals) @ polynomials[:, 0], plain - integrals
    sizes = sizes.clip(1e-6 * sizes.max())
    tolerance = _ON_CELLS if any(side.has_cells for side in sides) else 10 * GOALS[len(sides)]
    smooth = np.abs(gaps @ polynomials).max(axis=1) <= tolerance * sizes + np.minimum(errors, 1e-6 * sizes)
    return bool(smooth.all() and (np.abs(gaps) @ polynomials[:, 0] <= _BY_ENTRY * sizes).all())


def _checked_by_refining(k: Values, s: Array, X: FunctionSpace, plain: Array, sample: Array, declared: bool) -> Array:
    """Return the plain matrix if a finer grid gives the sample's rows the same sums."""
    finer = X.refined(1 + 1 / min(X.shape))
    terms = k(s[:, None], finer.node_list[None], finite=False) * finer.quadrature.ravel()
    if not declared and np.isfinite(plain).all():
        gap = np.abs(terms.sum(axis=1) - plain[sample].sum(axis=1)).max()
        if gap <= _IN_MANY_DIMENSIONS * np.abs(terms).sum(axis=1).max():
            return plain
    raise ValueError(
        f"the kernel is not resolved on {X.grid}. In over three dimensions it must be finite, and smooth on the scale "
        "of the nodes. Use more nodes, kron if it is a product, or nodes and weights of your own in L2.from_quadrature"
    )

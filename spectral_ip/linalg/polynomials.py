"""Polynomials on [−1, 1], held by their values at the Gauss–Legendre nodes."""

from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse, special

from spectral_ip.linalg.arrays import Array


@lru_cache(maxsize=64)
def gauss_legendre(n: int) -> tuple[Array, Array]:
    """Return the nodes and weights of the n-point rule."""
    nodes = special.roots_legendre(n)[0]
    # SciPy's weights near the ends lose digits as n grows; Christoffel's sum of squares does not.
    parts = np.array_split(nodes, n // 1024 + 1)
    weights = 1 / np.concatenate([(legendre_basis(part, n) ** 2).sum(axis=1) for part in parts])
    nodes.flags.writeable = weights.flags.writeable = False
    return nodes, weights


def legendre_basis(points: Array, n: int, derivative: int = 0) -> Array:
    """Return the first n orthonormal Legendre polynomials at `points`, one per column.

    They are differentiated `derivative` times; a negative count integrates from −1.
    """
    scale = np.sqrt(np.arange(n) + 0.5)
    if derivative == 0:
        values: Array = legendre.legvander(points, n - 1) * scale
        return values
    basis = np.diag(scale)
    series = legendre.legder(basis, derivative) if derivative > 0 else legendre.legint(basis, -derivative, lbnd=-1)
    return legendre.legvander(points, len(series) - 1) @ series


def to_legendre(n: int) -> Array:
    """Return the matrix that takes values at the nodes to orthonormal Legendre coefficients."""
    return np.linalg.inv(legendre_basis(gauss_legendre(n)[0], n))


def barycentric_matrix(points: Array, n: int) -> Array:
    """Return the matrix that takes values at the nodes to the interpolant's values at `points`."""
    nodes, weights = gauss_legendre(n)
    gaps = points[:, None] - nodes
    hits = gaps == 0
    terms = (-1.0) ** np.arange(n) * np.sqrt((1 - nodes**2) * weights) / np.where(hits, 1, gaps)
    terms = np.where(hits.any(axis=1, keepdims=True), hits, terms)
    matrix: Array = terms / terms.sum(axis=1, keepdims=True)
    return matrix


def local_interpolation_matrix(points: Array, nodes: Array, degree: int) -> sparse.csr_array:
    """Return the sparse matrix of piecewise Lagrange interpolation between distinct nodes in any order."""
    order = np.argsort(nodes)
    width = min(degree + 1, len(nodes))
    first = np.clip(np.searchsorted(nodes[order], points) - width // 2, 0, len(nodes) - width)
    stencil = order[first[:, None] + np.arange(width)]
    near = nodes[stencil]
    values = np.ones(stencil.shape)
    for i, j in zip(*np.nonzero(1 - np.eye(width)), strict=True):
        values[:, i] *= (points - near[:, j]) / (near[:, i] - near[:, j])
    starts = width * np.arange(len(points) + 1)
    return sparse.csr_array((values.ravel(), stencil.ravel(), starts), shape=(len(points), len(nodes)))


def chebyshev_moments(points: Array, weights: Array, n: int) -> Array:
    """Return Σ_q weights[i, q]·T_k(points[i, q]) for k < n, one row per i.

    With z = exp(i·arccos t), T_k = Re z^k. Writing k = aB + b with B ≈ √n turns each row into one small matrix
    product, so only 2√n powers are taken per point.
    """
    if np.iscomplexobj(weights):
        return chebyshev_moments(points, weights.real, n) + 1j * chebyshev_moments(points, weights.imag, n)
    base = int(np.ceil(np.sqrt(n)))
    z = points + 1j * np.sqrt(((1 - points) * (1 + points)).clip(0))
    low, high = np.empty((2, base, *z.shape), complex)
    low[0], high[0] = 1, weights
    for b in range(1, base):
        np.multiply(low[b - 1], z, out=low[b])
    stride = (low[-1] * z).conj()
    for a in range(1, base):
        np.multiply(high[a - 1], stride, out=high[a])
    # Seen as pairs of reals, a dot product with the conjugate powers is the real part wanted.
    moments: Array = high.view(float).transpose(1, 0, 2) @ low.view(float).transpose(1, 2, 0)
    return moments.reshape(len(z), -1)[:, :n]


def recurrence_of(points: Array, masses: Array, n: int) -> tuple[Array, Array]:
    """Return a and b of a measure's first n orthonormal polynomials: bₖ₊₁pₖ₊₁ = (u − aₖ)pₖ − bₖpₖ₋₁, and p₀ = 1/b₀."""
    a, b, before, now = np.zeros(n), np.zeros(n), np.zeros(len(points)), np.sqrt(masses)
    for k in range(n):
        b[k] = np.linalg.norm(now)
        now = now / b[k]
        a[k] = now**2 @ points
        before, now = now, (points - a[k]) * now - b[k] * before
    return a, b


def recurrence_basis(points: Array, a: Array, b: Array, derivative: bool = False) -> Array:
    """Return those polynomials at the points, along a last axis. A first axis holds them and any derivative."""
    p = np.zeros((len(a) + 1, 1 + derivative, *points.shape))
    p[0, 0] = 1 / b[0]
    for k in range(len(a) - 1):
        p[k + 1] = (points - a[k]) * p[k] - b[k] * p[k - 1]
        p[k + 1, 1:] += p[k, :-1]
        p[k + 1] /= b[k + 1]
    return np.moveaxis(p[:-1], 0, -1)

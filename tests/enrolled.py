"""Everything that the contract suites run on. One line here enrols a new space, operator, filter or rule."""

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import spectral_ip as sip
from spectral_ip.filters import FILTERS as NAMED_FILTERS
from spectral_ip.regularization.rules import RULES as NAMED_RULES
from spectral_ip.spaces import DirectSum


def normal(seed, *shape, complex=False):
    rng = np.random.default_rng(seed)
    return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if complex else 0)


def skewed(n, complex=False):
    """A space whose Gram matrix is not diagonal."""
    root = normal(n, n, n, complex=complex) + 2 * np.sqrt(n) * np.eye(n)
    return sip.Euclidean(n, gram=root.conj().T @ root)


def tridiagonal(beside, on, n):
    return scipy.sparse.diags_array([np.conj(beside) * 1.0, on * 1.0, beside * 1.0], offsets=[-1, 0, 1], shape=(n, n))


def element(space, seed, complex=False):
    if isinstance(space, sip.RKHS):
        return space.expansion(np.random.default_rng(seed).uniform(0.05, 1, 4), normal(seed, 4, complex=complex))
    return normal(seed, *space.shape, complex=complex)


def gap(space, u, v):
    """The distance between elements. In an RKHS, norms resolve only √ε, so values are compared."""
    if isinstance(space, sip.RKHS):
        return np.abs((u - v)(np.linspace(0, 1, 23))).max()
    return space.norm(u - v)


def relative_error(x, reference):
    return np.linalg.norm(x - reference) / np.linalg.norm(reference)


X, W = sip.L2((0, 1), n=10), sip.Sobolev((0, 1), order=1, n=10)
GAUSS, MIN = sip.RKHS(sip.kernels.Gaussian(sigma=0.2)), sip.RKHS(sip.kernels.Min())
BOX = sip.L2([(0, 1), (1, 3)], n=(3, 4))
HALF_LINE, CHEBYSHEV = sip.L2((0, np.inf), 8), sip.L2((-1, 1), 8, density=lambda t: (1 - t**2) ** -0.5)
MESH = sip.Euclidean(6, gram=tridiagonal(1, 4, 6))
POINTS = np.array([0.1, 0.3, 0.55, 0.8, 1.0])

SPACES = {
    "plain": sip.Euclidean(5),
    "weighted image": sip.Euclidean((2, 3), weights=[1, 2, 5]),
    "real gram": skewed(5),
    "complex gram": skewed(5, True),
    "gauss": X,
    "uniform": sip.L2((-1, 2), 9, "uniform"),
    "log": sip.L2((1e-3, 10), 9, "log", density=lambda t: 1 / t),
    "box": BOX,
    "cloud": sip.L2.from_quadrature(normal(0, 7, 2), np.arange(1, 8)),
    "sobolev": sip.Sobolev((0, 2), order=2, n=8),
    "sobolev box": sip.Sobolev([(0, 1), (1, 3)], order=1, n=(3, 4)),
    "fractional sobolev box": sip.Sobolev([(0, 1), (1, 3)], order=1.5, n=(5, 4)),
    "negative sobolev": sip.Sobolev((0, 2), order=-0.5, n=8),
    "half-line": HALF_LINE,
    "line with a density": sip.L2((-np.inf, np.inf), 7, density=lambda t: np.exp(-(t**2))),
    "chebyshev": CHEBYSHEV,
    "singular cells": sip.L2((0, 1), 9, "uniform", lambda t: t**-0.5),
    "sparse gram": MESH,
    "complex sparse gram": sip.Euclidean(6, gram=tridiagonal(1j, 3, 6)),
    "hilbert scale": sip.hilbert_scale(tridiagonal(-1, 2, 6), 0.75),
    "hilbert scale of functions": sip.hilbert_scale(-sip.Laplacian(X, "zero"), -0.25),
    "direct sum": DirectSum([skewed(3), X]),
    "gaussian rkhs": GAUSS,
    "min rkhs": MIN,
}


def matrix(m, n, complex=False, rank=None):
    rank = rank or min(m, n)
    entries = normal(1, m, rank, complex=complex) @ normal(2, rank, n, complex=complex)
    return sip.asoperator(entries, skewed(n, complex), skewed(m, complex))


def volterra(*spaces):
    return sip.IntegralOperator(lambda s, t: t <= s, *spaces)


def sampling(space, points=POINTS):
    return sip.SamplingOperator(space, points)


def blur(boundary):
    return sip.Convolution(normal(0, 2, 3), (4, 5), boundary)


class Shift(sip.Operator):
    def matmat(self, block):
        return 2j * np.roll(block, 1, axis=0)

    def rmatmat(self, block):
        return -2j * np.roll(block, -1, axis=0)


OPERATORS = {
    "tall": lambda: matrix(7, 4),
    "wide": lambda: matrix(4, 7),
    "complex tall": lambda: matrix(7, 4, True),
    "complex wide": lambda: matrix(4, 7, True),
    "rank deficient": lambda: matrix(6, 6, True, rank=3),
    "zero": lambda: 0 * matrix(4, 5),
    "graded columns": lambda: sip.asoperator(normal(3, 8, 4, complex=True) * [1, 1e-4, 1e-2, 0.1]),
    "sparse": lambda: sip.asoperator(scipy.sparse.eye_array(4, 6, k=1) * 3j, skewed(6), skewed(4)),
    "scipy": lambda: sip.asoperator(scipy.sparse.linalg.aslinearoperator(normal(0, 5, 3)), skewed(3, True)),
    "functions": lambda: sip.FunctionOperator(lambda x: x.sum(0), lambda y: np.tile(y, (3, 1)), BOX, skewed(4)),
    "subclass": lambda: Shift(skewed(5, True)),
    "identity": lambda: sip.Identity(W),
    "embedding": lambda: sip.Identity(W, X),
    "multiplication": lambda: sip.Multiplication(lambda t: np.exp(3j * t) * (t > 0.3), X),
    "multiplication on sobolev": lambda: sip.Multiplication(lambda t: 1 + t, W),
    "derivative": lambda: sip.Derivative(X),
    "derivative on sobolev": lambda: sip.Derivative(W, 2),
    "derivative, zero ends": lambda: sip.Derivative(X, 1, "zero"),
    "third derivative, zero ends": lambda: sip.Derivative(sip.L2((0, 4), 6), 3, "zero"),
    "differences": lambda: sip.Derivative(sip.L2((1, 9), 7, "log"), 2, "zero"),
    "finite rank": lambda: sip.FiniteRankOperator([np.sin, np.cos, np.sin], [np.exp, np.cos, np.tan], W, X, [1, 2j, 3]),
    "finite rank on rkhs": lambda: sip.FiniteRankOperator(
        [element(MIN, 1), element(MIN, 2)], [element(GAUSS, 3), element(GAUSS, 4, True)], GAUSS, MIN
    ),
    "volterra": lambda: volterra(X),
    "integral on sobolev": lambda: volterra(W, X),
    "complex integral at points": lambda: sip.IntegralOperator(lambda s, t: np.exp(9j * s * t), X, POINTS),
    "integral on a box": lambda: sip.IntegralOperator(lambda s, t: np.exp(-(s * t).sum(-1) / 2), BOX),
    "sampling": lambda: sampling(X),
    "sampling sobolev": lambda: sampling(W),
    "sampling rkhs": lambda: sampling(GAUSS),
    "repeated points": lambda: sampling(MIN, [0.2, 0.5, 0.5, 0.9, 0.2]),
    "inclusion": lambda: sip.Inclusion(MIN, X),
    "integral on rkhs": lambda: volterra(X) @ sip.Inclusion(MIN, X),
    "range projection": lambda: sip.Inclusion(sip.RKHS(sip.kernels.Polynomial(2)), X).range_projection(),
    "synthesis": lambda: sampling(MIN).H,
    "sum": lambda: matrix(5, 4) - 0.5 * matrix(5, 4, rank=1),
    "multiple": lambda: (2 - 1j) * matrix(4, 6, True),
    "adjoint": lambda: matrix(4, 6, True).H,
    "product": lambda: sampling(X) @ volterra(X) @ sip.Identity(W, X),
    "vstack": lambda: sip.vstack([volterra(W, X), sampling(W)]),
    "hstack": lambda: sip.hstack([matrix(4, 3), matrix(4, 2)]),
    "pseudoinverse": lambda: matrix(5, 6, True, rank=3).pinv(),
    "function": lambda: matrix(3, 5).function(lambda s: np.cos(s) - 2),
    "periodic blur": lambda: blur("periodic"),
    "complex periodic blur": lambda: sip.Convolution(normal(0, 4, complex=True), 7, "periodic"),
    "reflecting blur": lambda: blur("reflect"),
    "blur with zero edges": lambda: blur("zero"),
    "symmetric blur in colour": lambda: sip.Convolution([[1, 0, 1], [2, 5, 2], [1, 0, 1]], (4, 3, 2)),
    "separable blur": lambda: sip.Convolution(np.outer([1, -3], [2, 1, 1]), sip.Euclidean((3, 4, 2), 5), "zero"),
    "blur algebra": lambda: blur("periodic").H @ blur("periodic") - 2j * sip.Laplacian((4, 5), "periodic"),
    "kronecker": lambda: sip.kron(matrix(3, 4, True), matrix(4, 2)),
    "kronecker of three": lambda: sip.kron(volterra(sip.L2((0, 1), 3)), normal(0, 2, 3), sip.Convolution([1, 3, 1], 3)),
    "gradient": lambda: sip.Gradient(sip.L2([(0, 1), (0, 5)], (3, 4), "uniform")),
    "laplacian": lambda: sip.Laplacian((3, 4), "zero"),
    "gradient on gauss nodes": lambda: sip.Gradient(BOX),
    "gradient on a sobolev box": lambda: sip.Gradient(SPACES["sobolev box"], "zero"),
    "neumann laplacian": lambda: sip.Laplacian(sip.L2([(0, 1), (1, 3)], (3, 4), ["gauss", "log"]), "reflect"),
    "free laplacian": lambda: sip.Laplacian(BOX),
    "derivative along an axis": lambda: sip.Derivative(BOX, axis=1),
    "derivative in log t": lambda: sip.Derivative(sip.L2((1, 9), 7, "log"), 2, variable="log"),
    "derivative on a half-line": lambda: sip.Derivative(HALF_LINE, 1, "zero"),
    "seminorm": lambda: sip.Seminorm((lambda D: D.conj().T @ D)(tridiagonal(1j, 2, 6).tocsr()[1:-1]), MESH),
    "laplace transform": lambda: sip.IntegralOperator(lambda s, t: np.exp(-s * t), HALF_LINE),
    "hilbert transform": lambda: sip.IntegralOperator(lambda s, t: 1 / (s - t), CHEBYSHEV, POINTS[:-1]),
    "potential on a box": lambda: sip.IntegralOperator(lambda s, t: 1 / np.linalg.norm(s - t, axis=-1), BOX),
    "causal": lambda: sip.Convolution.causal([1, 0.5, 0.25], 6),
    "transfer function": lambda: sip.Convolution.from_transfer(lambda f: 1 / (1 + 5j * f), 6),
    "inverse": lambda: matrix(5, 5, True).inv(),
    "sparse inverse": lambda: sip.asoperator(tridiagonal(1j, 3, 6), MESH, skewed(6)).inv(),
    "inverse blur": lambda: sip.Convolution([1, 4, 2], 5, "periodic") ** -2,
    "fractional power": lambda: (matrix(3, 5).H @ matrix(3, 5)) ** 0.3,
    "fractional laplacian": lambda: (-sip.Laplacian((3, 4))) ** 0.5,
    "rkhs sum": lambda: sampling(MIN) + 1j * sampling(MIN, POINTS**2 / 2),
    "rkhs stack": lambda: sip.vstack([sampling(GAUSS), sampling(GAUSS, [0.0, 0.4])]),
    "rkhs product": lambda: sampling(MIN).H @ sampling(GAUSS, POINTS[::-1]),
    "rkhs identity": lambda: -2 * sip.Identity(MIN),
    "rkhs shifted": lambda: sampling(MIN).H @ sampling(MIN, POINTS / 2) + 0.3j * sip.Identity(MIN),
}


class Quartic(sip.Filter):
    """A user's filter, whose λ has the units of s²."""

    def g(self, s, m):
        return s / (s**2 + self.lam)


class Damped(sip.RecurrenceFilter):
    """A user's iteration, which has no closed form."""

    def update(self, k, descent, x, previous):
        return x + descent(x) + (k - 1) / (k + 4) * (x - previous)


FILTERS = {**{name: cls() for name, cls in NAMED_FILTERS.items()}, "nu=2.5": sip.NuMethod(nu=2.5), "user's": Quartic()}
RULES = dict(NAMED_RULES)


def fixed(filter, norm=1.0):
    """The filter with a moderate parameter, for an operator of this norm."""
    if isinstance(filter, sip.TSVD):
        return sip.TSVD(threshold=0.21 * norm)
    if filter.parameter_name == "iterations":
        return filter.at(3)
    return filter.at((0.2 * norm) ** (4 if isinstance(filter, Quartic) else 2))


def gravity(n, level=0.01, seed=0):
    """A smooth kernel's matrix, a solution and noisy data."""
    t = (np.arange(n) + 0.5) / n
    return _with_data(0.25 / (0.25**2 + (t[:, None] - t) ** 2) ** 1.5 / n, t, level, seed)


def summation(n, level=0.01, seed=0):
    """The same with the Volterra matrix, which has full rank."""
    return _with_data(np.tri(n) / n, (np.arange(n) + 0.5) / n, level, seed)


def _with_data(A, t, level, seed):
    x = np.sin(np.pi * t) + np.sin(2 * np.pi * t) / 2
    return A, x, A @ x + level * np.sqrt(np.mean((A @ x) ** 2)) * normal(seed, len(t))

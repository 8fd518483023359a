"""Every entry point that takes a function, with the ways in which users write one."""

import functools
import math
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.stats
import sympy
from enrolled import normal
from scipy import special
from scipy.spatial.distance import cdist

import spectral_ip as sip
from spectral_ip import kernels, learning

X, CELLS, BOX = sip.L2((0, 1), 12), sip.L2((0, 1), 40, "uniform"), sip.L2([(0, 1), (0, 1)], 8)
POINTS = np.array([0.1, 0.2, 0.45, 0.7, 0.9])
S, T = sympy.symbols("s t")


def reusing(function):
    """The function, returning the same array for every result of one shape."""
    buffers = {}

    def reuse(*arguments):
        value = np.asarray(function(*arguments))
        buffer = buffers.setdefault((value.shape, value.dtype), value.copy())
        buffer[...] = value
        return buffer

    return reuse


def overwriting(function):
    def overwrite(*arguments):
        value = np.array(function(*arguments))
        for argument in arguments:
            argument *= 0
        return value

    return overwrite


def ramp(t):
    return np.maximum(1, 0.5 + t)


def drawn(plot):
    lines = [line for ax in np.atleast_1d(plot) for line in ax.lines if line.get_label() == "truth"]
    plt.close("all")
    return lines[0].get_ydata()


def fitted():
    return sip.solve(sip.SamplingOperator(sip.RKHS(kernels.Gaussian()), POINTS), POINTS, sip.Tikhonov(0.1))


OF_ONE_POINT = {
    "element": lambda f: X.sample(f) + X.nodes,
    "two elements": lambda f: X.inner(f, lambda t: f(t * 0 + 0.9)),
    "prior": lambda f: sip.solve(sip.Identity(X), np.exp, sip.Tikhonov(1), prior=f).x,
    "bound": lambda f: sip.solve(sip.Identity(X), np.zeros(12), sip.Tikhonov(1), bounds=(f, None)).x,
    "multiplier": lambda f: sip.SamplingOperator(X, POINTS) @ sip.Multiplication(f, X) @ np.exp,
    "density": lambda f: sip.L2((0, 1), 40, "uniform", f).integrate(np.exp),
    "density under a derivative": lambda f: sip.Derivative(sip.L2((0, 1), 40, "uniform", f)).codomain.weights,
    "density under an integral": lambda f: sip.IntegralOperator(np.minimum, sip.L2((0, 1), 24, density=f)) @ np.exp,
    "samples of a density": lambda f: sip.spaces.measures.as_measure(sip.L2((0, 1), density=f)).draw(
        9, np.random.default_rng(0)
    ),
    "feature": lambda f: kernels.Features([f, np.sin])(POINTS, POINTS[::-1]),
    "function of an operator": lambda f: sip.Multiplication(POINTS).function(f) @ POINTS,
    "decay": lambda f: sip.problems.diagonal(5, f).data,
    "regression": lambda f: learning.Distribution(X, f, scipy.stats.uniform(-1, 2)).largest_error(np.sin),
    "hypothesis": lambda f: learning.Distribution(X, np.sin).largest_error(f),
    "risk": lambda f: learning.empirical_risk(f, POINTS, POINTS),
    "summary": lambda f: drawn(fitted().plot(truth=f)),
    "reconstruction": lambda f: drawn(sip.plot.reconstruction(fitted(), f)),
}
RAMPS = [
    lambda t: max(1, 0.5 + t),
    lambda t: 1 if t < 0.5 else math.fsum([0.5, t]),
    lambda t: np.max(np.append(0.5 + t, 1)),
    lambda t: ramp(t).tolist(),
    np.vectorize(lambda t: max(1, 0.5 + t)),
    sympy.lambdify(T, sympy.Max(1, T + 0.5), "math"),
    sympy.lambdify(T, sympy.Piecewise((1, (T > -1) & (T < 0.5)), (T + 0.5, True))),
    reusing(ramp),
    overwriting(ramp),
]


@pytest.mark.parametrize("name", OF_ONE_POINT)
def test_any_way_of_writing_a_function_of_one_point(name):
    expected = OF_ONE_POINT[name](ramp)
    for i, f in enumerate(RAMPS[-3:] if name in ("summary", "two elements") else RAMPS):
        assert OF_ONE_POINT[name](f) == pytest.approx(expected, rel=1e-12), i


@pytest.mark.parametrize("name", OF_ONE_POINT)
def test_a_function_of_the_whole_list_is_refused(name):
    for f in lambda t: 1 + t / t.max(), lambda t: 1 + t * np.linalg.norm(t), lambda t: 1 + np.cumsum(t):
        with pytest.raises(ValueError, match="depends on the other points"):
            OF_ONE_POINT[name](f)
        plt.close("all")


def hat(s, t):
    return np.maximum(0, 1 - 2 * np.abs(s - t))


def shifting(s, t):
    t -= s
    return hat(0, t)


def filling(s, t):
    values = np.zeros_like(t)
    near = abs(s - t) < 0.5
    values[near] = 1 - 2 * abs(s - t)[near]
    return values


OF_TWO_POINTS = {
    "integral": lambda k: sip.IntegralOperator(k, X, POINTS[::2]) @ np.exp,
    "integral on cells": lambda k: sip.IntegralOperator(k, CELLS, POINTS[::-1]).to_matrix(),
    "sampled adjoint": lambda k: (sip.SamplingOperator(CELLS, POINTS) @ sip.IntegralOperator(k, CELLS).H).to_matrix(),
    "custom": lambda k: kernels.Custom(k)(POINTS[::-1], POINTS),
    "diagonal": lambda k: kernels.Custom(k).diagonal(POINTS[:, None].copy()),
}
HATS = [
    lambda s, t: max(0, 1 - 2 * abs(s - t)),
    lambda s, t: np.maximum(0, 1 - 2 * np.linalg.norm(s - t)),
    np.vectorize(lambda s, t: max(0, 1 - 2 * abs(s - t))),
    sympy.lambdify((S, T), sympy.Piecewise((1 - 2 * abs(S - T), (T < S + 0.5) & (T > S - 0.5)), (0, True))),
    reusing(hat),
    overwriting(hat),
    shifting,
    filling,
]


@pytest.mark.parametrize("name", OF_TWO_POINTS)
def test_any_way_of_writing_a_kernel_on_the_line(name):
    expected = OF_TWO_POINTS[name](hat)
    for i, k in enumerate(HATS):
        assert OF_TWO_POINTS[name](k) == pytest.approx(expected, abs=1e-13), i


@pytest.mark.parametrize("name", list(OF_TWO_POINTS)[1:4])
def test_truncation_by_a_hidden_vectorize_is_refused(name):
    inner = np.vectorize(lambda s, t: 1 if t < 0.15 else 1.5 + s)
    for k in functools.partial(inner), lambda s, t: inner(s, t) / 3:
        with pytest.raises(ValueError, match="otypes"):
            OF_TWO_POINTS[name](k)


@pytest.mark.parametrize(
    "k",
    [
        lambda s, t: np.exp(-(np.linalg.norm(s - t) ** 2)),
        lambda s, t: np.exp(-np.sum((s - t) ** 2, axis=1 if np.ndim(s) > 1 else 0)),
        lambda s, t: np.exp(-((s[:, 0] - t[:, 0]) ** 2) - (s[:, 1] - t[:, 1]) ** 2),
        lambda s, t: np.exp(-((s[0] - t[0]) ** 2) - (s[1] - t[1]) ** 2),
        lambda s, t: np.exp(-(s - t) @ (s - t)),
        lambda s, t: np.exp(-((s - t) ** 2).sum(-1, keepdims=True)),
        lambda s, t: math.exp(-(math.dist(s, t) ** 2)),
        lambda s, t: np.pi * scipy.stats.multivariate_normal([0, 0], 0.5).pdf(s - t),
        np.vectorize(lambda s, t: math.exp(-(math.dist(s, t) ** 2)), signature="(d),(d)->()"),
    ],
)
def test_any_way_of_writing_a_kernel_in_the_plane(k):
    # Two points in two dimensions give every axis the same length.
    for m, n in (1, 1), (1, 2), (2, 1), (2, 2), (3, 2), (4, 5):
        x, z = normal(0, m, 2), normal(1, n, 2)
        assert kernels.Custom(k)(x, z) == pytest.approx(np.exp(-cdist(x, z, "sqeuclidean")), rel=1e-13)
        assert kernels.Custom(k).diagonal(x) == pytest.approx(np.ones(m))
    if not isinstance(k, np.vectorize):
        small = sip.L2([(0, 1), (0, 1)], 4)
        expected = np.pi / 4 * (special.erf(x[:1]) + special.erf(1 - x[:1])).prod(axis=1)
        assert sip.IntegralOperator(k, small, x[:1]) @ np.ones((4, 4)) == pytest.approx(expected, rel=1e-9)


def test_a_reduction_that_is_zero_nearly_everywhere():
    dot = BOX.sample(lambda p: float(np.linalg.norm(p - BOX.nodes[2, 5]) < 1e-3))
    assert np.argwhere(dot).tolist() == [[2, 5]]
    assert np.array_equal(kernels.Custom(np.array_equal)(POINTS), np.eye(5))
    with pytest.raises(ValueError, match="axis=-1"):
        BOX.sample(lambda p: p[..., 0] * (np.linalg.norm(p - 0.5) < 0.4))
    with pytest.raises(ValueError, match="axis=-1"):
        sip.IntegralOperator(lambda s, t: s[..., 0] * np.exp(-100 * np.sum((s - t) ** 2)), BOX)


def test_pairwise_kernels():
    def gaussian(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean"))

    x, y = normal(0, 9, 3), normal(1, 9)
    expected = gaussian(x, x) @ np.linalg.solve(gaussian(x, x) + 0.9 * np.eye(9), y)
    for k in reusing(gaussian), overwriting(gaussian), lambda a, b: np.exp(-np.sum((a - b) ** 2)):
        model = learning.SpectralRegressor(k, lam=0.1, fit_intercept=False).fit(x, y)
        assert model.predict(x) == pytest.approx(expected)
    with pytest.raises(ValueError, match="depends on the other points"):
        kernels.Custom(lambda a, b: np.exp(-cdist(a, b) / (1 + cdist(a, b).mean())), pairwise=True)(x)


@pytest.mark.parametrize(
    "dictionary",
    [
        lambda x: [1, x, x**2],
        lambda x: np.array([x**0, x, x**2]),
        reusing(lambda x: np.vander(x, 3)),
        overwriting(lambda x: np.vander(x, 3)),
        [lambda x: 1, overwriting(np.positive), lambda x: x.max() ** 2],
    ],
)
@pytest.mark.parametrize("count", [1, 3, 5])
def test_dictionaries(dictionary, count):
    x, z, kernel = POINTS[:count], 1 - POINTS[:count], kernels.Features(dictionary)
    expected = 1 + np.outer(x, z) + np.outer(x, z) ** 2
    assert kernel(x, z) == pytest.approx(expected)
    assert sip.RKHS(kernel).expansion(z, x)(x) == pytest.approx(expected @ x)


def test_breakpoints_of_a_single_point():
    def edges(s):
        return max(s - 0.001, 0), 0.001 + s

    for f in edges, overwriting(lambda s: s + 0.001):
        A = sip.IntegralOperator(lambda s, t: (s <= t) & (t < s + 0.001), X, POINTS, breakpoints=f)
        assert A @ np.ones(12) == pytest.approx(np.full(5, 0.001))


def test_a_scalar_kernel_that_is_singular_on_the_diagonal():
    A, s = sip.IntegralOperator(lambda s, t: math.log(abs(s - t)), sip.L2((0, 1), 3)), sip.L2((0, 1), 3).nodes
    assert A @ np.ones(3) == pytest.approx(s * np.log(s) + (1 - s) * np.log(1 - s) - 1)


def test_rounding_is_not_taken_for_a_dependence():
    x = X.sample(np.exp)
    assert CELLS.norm(lambda t: X.evaluate(x, t) - X.evaluate(3 * x, t) / 3) < 1e-14


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda t: math.sqrt(0.5 - t), r"failed on arrays .* at the single point 0\.56.*(domain|nonnegative)"),
        (lambda t: np.stack([t, t], axis=-1), r"returned shape \(12, 2\)"),
        (lambda t: None, "not finite"),
        (np.ma.arccosh, "masked"),
    ],
)
def test_a_failure_is_explained(f, cause):
    with pytest.raises(ValueError, match=cause):
        X.sample(f)


M = normal(0, 4, 4)


def dropping(action):
    return lambda block: action(block.real)


@pytest.mark.parametrize("habit", [reusing, overwriting, dropping, lambda f: lambda b: np.asmatrix(f(b))])
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_habits_of_an_operator_s_subclass(habit):
    class Mixin:
        matmat, rmatmat = staticmethod(habit(M.dot)), staticmethod(habit(M.T.dot))

    class Mine(Mixin, sip.Operator):
        pass

    class Further(Mine):
        def matmat(self, block):
            return super().matmat(block)

    identity = np.eye(4)
    for A in Mine(sip.Euclidean(4)), Further(sip.Euclidean(4)):
        for B, matrix in [
            (A + A @ A, M + M @ M),
            (A.H - 2j * A, M.T - 2j * M),
            (sip.vstack([A, A @ A]), np.vstack([M, M @ M])),
            (sip.hstack([A, A]), np.hstack([M, M])),
            (sip.kron(A, A), np.kron(M, M)),
        ]:
            x = normal(1, matrix.shape[1], complex=True)
            assert B.matvec(x) == pytest.approx(matrix @ x)
        y = normal(2, 4, complex=True)
        for method in "svd", "golub-kahan":
            x = sip.solve(A, y, sip.Tikhonov(0.5), penalty=A, method=method).x
            assert x == pytest.approx(np.linalg.solve(1.5 * M.T @ M, M.T @ y), rel=1e-5)
        assert A.function(np.sqrt) @ (A.function(np.sqrt) @ identity) == pytest.approx(M.T @ M)


class Phase(sip.Operator):
    def matmat(self, block, sign=1):
        return sign * 1j * block

    def rmatmat(self, block):
        return self.matmat(1j * self.matmat(1j * self.matmat(block, -1)))


def test_a_subclass_may_call_itself_and_pickles():
    A = pickle.loads(pickle.dumps(Phase(sip.Euclidean(2))))
    assert sip.solve(A, [1j, 2], sip.Tikhonov(0)).x == pytest.approx([1, -2j])


def test_a_subclass_may_reshape_what_its_parent_gives():
    class Whole(sip.Operator):
        matmat, rmatmat = staticmethod(M.dot), staticmethod(M.T.dot)

    class Top(Whole):
        def matmat(self, block):
            return super().matmat(block)[:2]

        def rmatmat(self, block):
            return super().rmatmat(np.vstack([block, 0 * block]))

    x = sip.solve(Top(sip.Euclidean(4), sip.Euclidean(2)), [1, 2j], sip.Tikhonov(0)).x
    assert x == pytest.approx(np.linalg.pinv(M[:2]) @ [1, 2j])


def test_a_transpose_that_overrides_ours_is_checked():
    class Lazy(sip.MatrixOperator):
        def rmatmat(self, block):
            return self.matmat(block)

    with pytest.raises(ValueError, match=r"adjoint .* is wrong"):
        sip.solve(Lazy(M), np.ones(4))


@pytest.mark.parametrize("habit", [reusing, overwriting])
def test_habits_of_a_kernel_s_subclass(habit):
    class Mine(kernels.Kernel):
        matrix, diagonal = (
            staticmethod(habit(kernels.Laplace().matrix)),
            staticmethod(habit(kernels.Laplace().diagonal)),
        )

    x, y = normal(0, 9, 2), normal(1, 9)
    ours, theirs = (learning.SpectralRegressor(k + k * k).fit(x, y).predict(x) for k in (kernels.Laplace(), Mine()))
    assert theirs == pytest.approx(ours)
    assert np.array_equal(x, normal(0, 9, 2))


@pytest.mark.parametrize("habit", [reusing, overwriting])
def test_habits_of_a_space_s_subclass(habit):
    scale = {False: habit(lambda block: block * 2), True: habit(lambda block: block / 2)}

    class Mine(sip.CoordinateSpace):
        shape = (4,)

        def factor(self, block, *, inverse=False, adjoint=False):
            return scale[inverse](block)

        def _key(self):
            return ()

    u, v = M[0].copy(), M[1].copy()
    assert Mine().inner(u, v) == pytest.approx(4 * M[0] @ M[1])
    assert sip.asoperator(M, Mine()).H @ u == pytest.approx(M.T @ M[0] / 4)
    assert np.array_equal([u, v], M[:2])


def test_a_noise_model_that_reuses_its_output():
    problem, buffer = sip.problems.shaw(8), np.empty(8)
    fresh = problem.noisy(1, 3, noise=lambda problem, delta, rng: rng.random(8))
    assert np.array_equal(problem.noisy(1, 3, noise=lambda problem, delta, rng: rng.random(out=buffer)), fresh)


def test_a_filter_that_works_in_place():
    class Mine(sip.Filter):
        def g(self, s, m):
            s *= 2
            return 2 / (s + 2 * self.lam)

    x = sip.solve(M, np.ones(4), Mine(0.5)).x
    assert x == pytest.approx(np.linalg.solve(M.T @ M + 0.5 * np.eye(4), M.sum(axis=0)))

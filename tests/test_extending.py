"""Operators, filters and rules that users write, and the mistakes that are easy to make in them."""

import functools

import numpy as np
import pytest
import sympy as sp
from scipy.fft import idct

import spectral_ip as sip

N = 32
X = sip.L2((0, 1), N, "uniform")
MODES, VALUES = idct(np.eye(N), axis=0, norm="ortho"), 1 / (1 + np.arange(N)) ** 2
MATRIX = MODES * VALUES @ MODES.T
DATA = MATRIX @ np.exp(X.nodes) + 1e-4 * np.random.default_rng(0).standard_normal(N)


class Custom(sip.Operator):
    def __init__(self, action=MATRIX.dot, transpose=MATRIX.dot, system=None, space=X):
        super().__init__(space)
        self.action, self.transpose, self.system = action, transpose, system

    def matmat(self, block):
        return self.action(block)

    def rmatmat(self, block):
        return self.transpose(block)

    def structure(self):
        return self.system


def system(sigma=VALUES, scale=N**0.5, count=N):
    V = sip.asoperator(scale * MODES[:, :count], codomain=X)
    return sip.SingularSystem(V, sigma, V, "mine")


@pytest.mark.parametrize("kind", [np.array, list])
def test_a_right_structure_is_used_and_its_values_stay_the_callers(kind):
    sigma = kind(VALUES)
    A = Custom(system=system(sigma))
    sigma[0] = 7
    solution = sip.solve(A, DATA, sip.Tikhonov(1e-5))
    assert solution.method == "mine"
    assert np.allclose(solution.x, np.linalg.solve(MATRIX @ MATRIX + 1e-5 * np.eye(N), MATRIX @ DATA), rtol=1e-9)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (system(scale=1), "not orthonormal"),
        (system(VALUES**2), "misses Ax"),
        (system(VALUES[:8], count=8), "misses Ax"),
        (system(-VALUES), "negative"),
        (system(VALUES * np.nan), "not finite"),
        (system(VALUES[:8]), r"operator from Euclidean\(8\)"),
        (sip.SingularSystem(MODES, VALUES, MODES, "mine"), "not ndarray"),
        (np.linalg.svd(MATRIX), "must be a SingularSystem"),
    ],
)
def test_a_wrong_structure_is_refused(given, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        sip.solve(Custom(system=given), DATA)


def test_rounding_error_in_a_structure_is_not_inverted():
    sigma = np.r_[VALUES[:8], np.full(N - 8, 1e-17)]
    matrix = MODES * sigma @ MODES.T
    A = Custom(matrix.dot, matrix.dot, system(sigma))
    assert np.allclose(A.pinv() @ DATA, np.linalg.pinv(matrix, 1e-12) @ DATA)


@pytest.mark.parametrize("action", [lambda b: VALUES * b, np.cumsum, lambda b: b[1:], lambda b: None])
def test_a_product_of_the_wrong_shape_is_named(action):
    for call in (lambda A: A @ DATA, lambda A: sip.solve(A, DATA)):
        with pytest.raises(ValueError, match=r"^matmat of .* to one of shape \(32, 1\)"):
            call(Custom(action))
    with pytest.raises(ValueError, match=r"^rmatmat of"):
        sip.solve(Custom(transpose=action), DATA)


def test_an_offset_is_named():
    with pytest.raises(ValueError, match="not linear"):
        sip.solve(Custom(lambda b: MATRIX @ b + 1), DATA)


@pytest.mark.parametrize("n", [40, 6000])
def test_an_interrupted_solve_leaves_nothing_behind(n):
    calls, fuse = 0, 0

    def integrate(block):
        nonlocal calls
        if (calls := calls + 1) == fuse:
            raise KeyboardInterrupt
        return np.cumsum(block, axis=0) / n

    def prepared():
        return sip.prepare(Custom(integrate, lambda b: integrate(b[::-1])[::-1], space=sip.Euclidean(n)))

    y, filter = np.linspace(0, 1, n) ** 2, sip.Tikhonov(1e-2)
    problem = prepared()
    before = calls
    expected = problem.solve(y, filter).x
    total = calls - before
    for stop in (1, total // 2, total):
        problem = prepared()
        fuse = calls + stop
        with pytest.raises(KeyboardInterrupt):
            problem.solve(y, filter)
        assert np.array_equal(problem.solve(y, filter).x, expected)


class Logarithmic(sip.IterativeFilter):
    """Landweber's filter, in a form that is 0·∞ at k = 0 and s = 1."""

    def g(self, s, m):
        return -m.expm1(self.iterations * m.log1p(-s)) / s


def test_an_iterative_filter_needs_no_value_at_zero_iterations():
    ours, theirs = (sip.solve(MATRIX, DATA, filter, rule="gcv") for filter in ("landweber", Logarithmic()))
    assert np.allclose(theirs.x, ours.x, rtol=1e-4)
    assert f"iterations={theirs.parameter}," in repr(theirs)
    assert not sip.solve(MATRIX, DATA, Logarithmic(0)).x.any()


def test_an_inconsistent_iterative_filter_is_refused():
    class Wrong(Logarithmic):
        def r(self, s, m):
            return m.pow1p(-s, self.iterations + 1)

    with pytest.raises(ValueError, match="inconsistent"):
        sip.solve(MATRIX, DATA, Wrong(), rule="gcv")


def test_a_rule_of_the_wrong_shape_is_named():
    class Flattened(sip.Rule):
        def __init__(self, power):
            self.power = power

        def criterion(self, c):
            return c.residual_norm.sum() ** self.power

    assert repr(Flattened(2)) == "Flattened(power=2)"
    with pytest.raises(TypeError, match="Flattened must return one real number for each candidate"):
        sip.solve(MATRIX, DATA, rule=Flattened(2))


@pytest.mark.parametrize("grid", ["gauss", "uniform"])
def test_bounds_hold_between_the_nodes(grid):
    space, t = sip.L2((0, 1), 40, grid), np.linspace(0, 1, 500)
    A = sip.IntegralOperator(lambda s, t: np.exp(-100 * (s - t) ** 2), space)
    solution = sip.solve(A, A @ (lambda t: abs(t - 0.4) < 0.1), sip.Tikhonov(1e-8), bounds=(0, 1))
    assert space.evaluate(solution.x, t).min() < -0.01
    assert (solution(t).min(), solution(t).max()) == (0, 1)
    assert np.allclose(solution(space.nodes), solution.x)


@pytest.mark.parametrize("upper", [None, 1])
def test_an_active_set_that_runs_out_of_steps_raises(monkeypatch, upper):
    monkeypatch.setattr("spectral_ip.linalg.boxed._STEPS_PER_ENTRY", 0)
    p = sip.problems.shaw(32)
    with pytest.raises(sip.ConvergenceError, match="ran out of steps"):
        sip.solve(p.operator, p.noisy(0.01), sip.Tikhonov(1e-10), bounds=(0, upper))


def test_logarithms_of_algebraic_numbers_cancel():
    t, root = sp.Symbol("t"), sp.sqrt(3)
    verify = functools.partial(sip.symbolic.verify_supremum, t * (sp.log(3 + root) + sp.log(3 - root)))
    assert verify(sp.log(6), t, sp.Interval(0, 1)).verdict == "proved"
    assert verify(sp.log(6 + sp.Rational(1, 10**100)), t, sp.Interval(0, 1)).verdict == "refuted"

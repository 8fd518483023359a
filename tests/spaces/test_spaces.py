import numpy as np
import pytest
from enrolled import GAUSS, MIN, normal

import spectral_ip as sip


@pytest.mark.parametrize(("order", "expected"), [(0, 1 / 3), (1, 4 / 3), (3, 4 / 3)])
def test_sobolev_norm_of_t(order, expected):
    assert sip.Sobolev((0, 1), order, n=24).norm(lambda t: t) ** 2 == pytest.approx(expected, rel=1e-11)


def test_sobolev_norm_of_an_exponential():
    expected = (1 + 4 + 16) * (np.exp(12) - np.exp(-4)) / 4
    assert sip.Sobolev((-1, 3), 2).norm(lambda t: np.exp(2 * t)) ** 2 == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(("grid", "n", "tolerance"), [("gauss", 30, 1e-13), ("uniform", 400, 1e-5), ("log", 400, 1e-5)])
def test_integrates_and_interpolates(grid, n, tolerance):
    X, t = sip.L2((1, 3), n, grid), np.array([1, 1.234, 2, 3])
    assert X.inner(np.sin, np.cos) == pytest.approx((np.sin(3) ** 2 - np.sin(1) ** 2) / 2, rel=tolerance)
    assert X.evaluate(X.sample(np.sin), t) == pytest.approx(np.sin(t), abs=tolerance)
    assert X.evaluate(np.sin, X.nodes[3]) == pytest.approx(np.sin(X.nodes[3]), abs=1e-14)


def test_density():
    assert sip.L2((1e-4, 1), 20, "log", lambda t: 1 / t).integrate(lambda t: 1) == pytest.approx(np.log(1e4))


def test_box_with_mixed_grids():
    X, points = sip.L2([(0, 1), (1, 2)], (12, 40), ("gauss", "uniform")), np.array([[0.3, 1.7], [1, 2]])

    def f(p):
        return np.exp(p[:, 0]) * p[:, 1]

    assert X.integrate(f) == pytest.approx(1.5 * (np.e - 1), rel=1e-13)
    assert X.evaluate(X.sample(f), points) == pytest.approx(f(points), rel=1e-12)


def test_given_nodes_interpolate_linear_functions():
    line, nodes = sip.L2.from_quadrature([3, 0, 1], [1, 1, 2]), normal(0, 30, 2)
    assert line.evaluate(lambda t: 2 * t + 1, [0.5, 2.5]) == pytest.approx([2, 6])
    assert sip.L2.from_quadrature(nodes, 1.0).evaluate(nodes @ [1, 2], [0.1, 0.2]) == pytest.approx(0.5)


def test_reproducing_property():
    f = GAUSS.expansion([0.1, 0.4], [1, -2]) + 3 * GAUSS.expansion([0.4, 0.9], [1, 1])
    expected = np.exp(-25 * (0.3 - np.array([0.1, 0.4, 0.9])) ** 2) @ [1, 1, 3]
    assert f(0.3) == pytest.approx(expected)
    assert GAUSS.inner(GAUSS.expansion([0.3], [1]), f) == pytest.approx(expected)


def test_min_kernel_norm_is_that_of_the_derivative():
    assert MIN.norm(MIN.expansion([0.25, 1], [1, 2])) ** 2 == pytest.approx(0.25 * 9 + 0.75 * 4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sip.Euclidean(2, [1, 0]), "weights must be positive"),
        (lambda: sip.Euclidean(2, [1, 2, 3]), "weights have shape"),
        (lambda: sip.Euclidean(2, gram=[[1, 2], [2, 1]]), "not positive definite"),
        (lambda: sip.Euclidean(2, gram=[[2, 1], [0, 2]]), "not Hermitian"),
        (lambda: sip.L2((1, 0)), "a < b"),
        (lambda: sip.Sobolev((0, 1), 4, 200), "beyond double precision"),
        (lambda: sip.L2((0, np.nan)), "interval is not finite"),
        (lambda: sip.L2((0, 1), grid="log"), "positive numbers"),
        (lambda: sip.L2((0, 1), n=2.5), "n must be an integer"),
        (lambda: sip.L2((0, 1)).evaluate(np.sin, 1.001), "outside the interval"),
        (lambda: sip.L2.from_quadrature([0, 1], [1, -1]), "weights must be positive"),
        (lambda: sip.SamplingOperator(MIN, [-1, 1]), "x ≥ 0"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()

"""Integral operators on boxes, against closed forms."""

import numpy as np
import pytest
from scipy import integrate, interpolate, special

import spectral_ip as sip

SQUARE, INSIDE = [(0, 1), (0, 1)], np.array([[0.41, 0.52], [0.6, 0.37], [0.5, 0.5]])


def r(s, t):
    return np.linalg.norm(s - t, axis=-1)


def gaussian(width):
    def integral(s):
        return np.prod(width * np.sqrt(np.pi) / 2 * (special.erf(s / width) + special.erf((1 - s) / width)), axis=-1)

    return lambda s, t: np.exp(-((r(s, t) / width) ** 2)), integral


def potential(s):
    """∫ 1/‖s − t‖ over the unit square, as the sum over the four rectangles that meet at s."""
    x, y = np.array([s[:, 0], 1 - s[:, 0]])[:, None], np.array([s[:, 1], 1 - s[:, 1]])
    return (x * np.arcsinh(y / x) + y * np.arcsinh(x / y)).sum(axis=(0, 1))


KERNELS = {
    "volterra": (lambda s, t: (t <= s).all(-1), lambda s: s.prod(-1)),
    "potential": (lambda s, t: 1j / r(s, t), lambda s: 1j * potential(s)),
    "narrow": gaussian(0.01),
    "product of abel's": (
        lambda s, t: abs(s - t).prod(-1) ** -0.5,
        lambda s: (2 * s**0.5 + 2 * (1 - s) ** 0.5).prod(-1),
    ),
    "moderate": gaussian(0.06),
    "wide": gaussian(0.5),
}


@pytest.mark.parametrize(("n", "grid", "unit"), [(6, "gauss", 1e-100), (40, "gauss", 1), (16, "uniform", 1e100)])
@pytest.mark.parametrize("name", KERNELS)
def test_integral_of_a_constant(name, n, grid, unit):
    (k, integral), X = KERNELS[name], sip.L2(SQUARE, n, grid)
    A = sip.IntegralOperator(lambda s, t: unit * k(s, t), X, INSIDE[:2], breakpoints=() if grid == "uniform" else None)
    assert A @ np.ones(X.shape) / unit == pytest.approx(integral(INSIDE[:2]), rel=1e-7, abs=0)


def test_needle_with_a_curved_edge():
    A = sip.IntegralOperator(lambda s, t: 1 + 1e5 * (r(s, t) < 1e-3), sip.L2(SQUARE, 6), INSIDE)
    assert A @ np.ones((6, 6)) == pytest.approx(1 + 0.1 * np.pi, rel=1e-5)


def test_volterra_has_the_products_of_its_sides_singular_values():
    sigma = 1 / ((np.arange(4) + 0.5) * np.pi)
    A = sip.IntegralOperator(KERNELS["volterra"][0], sip.L2(SQUARE, 20))
    assert A.svd(6).s == pytest.approx(np.sort(np.outer(sigma, sigma), axis=None)[:-7:-1], abs=1e-12)
    assert sip.IntegralOperator(KERNELS["volterra"][0], sip.L2([(0, 1)] * 3, 6)).norm() == pytest.approx(8 / np.pi**3)


@pytest.mark.parametrize("alpha", [0.3, 1, 1.5, 1.9])
def test_weak_singularity_on_a_function_that_is_not_constant(alpha):
    def ray(angle):
        direction = np.array([np.cos(angle), np.sin(angle)])
        end = 0.5 / np.abs(direction).max()
        return integrate.quad(lambda h: np.exp(h * direction @ [1, 2]), 0, end, weight="alg", wvar=(1 - alpha, 0))[0]

    expected = sum(integrate.quad(ray, j * np.pi / 4, (j + 1) * np.pi / 4)[0] for j in range(8))
    A = sip.IntegralOperator(lambda s, t: r(s, t) ** -alpha, sip.L2(SQUARE, 14), [[0.5, 0.5]])
    assert A @ (lambda t: np.exp((t - 0.5) @ [1, 2])) == pytest.approx(expected, rel=1e-7)


def test_potential_at_every_node_on_the_edge_and_in_a_cube():
    k, X = (lambda s, t: 1 / r(s, t)), sip.L2(SQUARE, 8, "uniform")
    assert (sip.IntegralOperator(k, X) @ np.ones(X.shape)).ravel() == pytest.approx(potential(X.node_list), rel=1e-9)
    assert sip.IntegralOperator(k, X, [[0, 0]]) @ np.ones(X.shape) == pytest.approx(2 * np.arcsinh(1), rel=1e-8)
    cube = sip.IntegralOperator(k, sip.L2([(0, 1)] * 3, 4), [[0.5] * 3], singularity=1)
    assert cube @ np.ones((4, 4, 4)) == pytest.approx(3 * np.log(2 + 3**0.5) - np.pi / 2, rel=1e-7)


def test_buried_slab():
    X, s, h = sip.L2([(0, 8250), (0, 1000)], (60, 16), "uniform"), np.linspace(0, 8250, 13)[1:-1], 1000 / 16
    A = sip.IntegralOperator(lambda s, p: p[..., 1] / ((s - p[..., 0]) ** 2 + p[..., 1] ** 2), X, s)
    pull = sum(h * np.arctan(a / h) + a / 2 * np.log1p((h / a) ** 2) for a in (s, 8250 - s))
    assert A @ (lambda p: p[..., 1] < h) == pytest.approx(pull, rel=1e-7)


def test_wire_seen_from_many_points_far_away_and_one_very_near():
    points = np.array([[0.5, 1]] * 99 + [[0.3, 1e-4]])
    A = sip.IntegralOperator(lambda s, t: 1 / np.hypot(s[..., 0] - t, s[..., 1]), sip.L2((0, 1), 16), points)
    x, y = points.T
    assert A @ np.ones(16) == pytest.approx(np.arcsinh(x / y) + np.arcsinh((1 - x) / y), rel=1e-10)


def test_quadrant_and_a_singular_density():
    quadrant = sip.IntegralOperator(lambda s, t: np.exp(-(s * t).sum(-1)), sip.L2([(0, np.inf)] * 2, 32), INSIDE)
    assert quadrant @ (lambda t: np.exp(-t.sum(-1))) == pytest.approx(1 / (1 + INSIDE).prod(-1), rel=1e-9)
    X = sip.L2([(-1, 1)] * 2, 10, density=lambda t: (1 - t * t).prod(-1) ** -0.5)
    A = sip.IntegralOperator(lambda s, t: np.exp((s * t).sum(-1)), X, INSIDE[:1])
    assert A @ np.ones(X.shape) == pytest.approx(np.pi**2 * special.i0(INSIDE[0]).prod(), rel=1e-10)


@pytest.mark.parametrize(
    ("kernel", "X", "options", "message"),
    [
        (lambda s, t: r(s, t) ** -2, sip.L2(SQUARE, 6), {}, "diverges"),
        (lambda s, t: r(t, 0.3) ** -2, sip.L2(SQUARE, 6), {}, "cannot be integrated"),
        (lambda s, t: 1 / abs(s - t)[..., 0], sip.L2(SQUARE, 6), {}, "cannot be integrated"),
        (r, sip.L2(SQUARE, 6), {"singularity": 2}, "must be below 2"),
        (r, sip.L2(SQUARE, 6), {"breakpoints": [0.5]}, "on an interval"),
        (KERNELS["volterra"][0], sip.L2([(0, 1)] * 4, 4), {}, "over three dimensions"),
    ],
)
def test_refusals(kernel, X, options, message):
    with pytest.raises(ValueError, match=message):
        sip.IntegralOperator(kernel, X, np.full((1, len(X.shape)), 0.6), **options)


def test_a_kink_a_density_and_a_log_grid_pass():
    assert sip.IntegralOperator(lambda s, t: 1 / (1 + r(s, t)), sip.L2(SQUARE, 8)).norm() == pytest.approx(0.678, 2e-3)
    X = sip.L2([(1e-3, 10), (1e-3, 10)], 20, "log", lambda p: 1 / p.prod(-1))
    A = sip.IntegralOperator(lambda s, t: np.exp(-(s / t).sum(-1)), X, INSIDE)
    expected = (special.exp1(INSIDE / 10) - special.exp1(INSIDE / 1e-3)).prod(axis=1)
    assert A @ np.ones(X.shape) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("cells", [1, 2, 4, 12])
def test_rows_on_cells_are_right_to_a_thousandth_whichever_way_they_are_made(cells):
    (k, integral), X = gaussian(cells / 12), sip.L2(SQUARE, 12, "uniform")
    assert (sip.IntegralOperator(k, X) @ np.ones(X.shape)).ravel() == pytest.approx(integral(X.node_list), rel=1.1e-3)


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("grid", ["gauss", "uniform"])
def test_a_table_at_the_nodes_need_not_reach_the_ends(strict, grid):
    t = sip.L2((0, 1), 10, grid).nodes
    line = interpolate.RegularGridInterpolator([t], 1 + t, bounds_error=strict)
    plane = interpolate.RegularGridInterpolator([t, t], np.outer(1 + t, 1 + t), bounds_error=strict)
    assert sip.L2((0, 1), 10, grid, line).integrate(np.ones(10)) == pytest.approx(1.5)
    A = sip.IntegralOperator(lambda s, t: s * plane(t), sip.L2(SQUARE, 10, grid), [1, 2])
    assert A @ np.ones((10, 10)) == pytest.approx([2.25, 4.5])


def test_given_nodes_are_summed_as_they_are():
    X = sip.L2(SQUARE, 6)
    A = sip.IntegralOperator(KERNELS["volterra"][0], sip.L2.from_quadrature(X.node_list, X.weights.ravel()), INSIDE)
    assert (A @ np.ones(36))[2] == pytest.approx(0.25)

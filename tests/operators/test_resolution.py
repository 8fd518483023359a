"""Quadrature on boxes and under densities is right to a percent, or refused."""

import numpy as np
import pytest
from scipy import interpolate, special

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
    "disc": (lambda s, t: r(s, t) < 0.3, lambda s: np.full(len(s), 0.09 * np.pi)),
    "needle": (lambda s, t: 1 + 1e5 * (r(s, t) < 1e-3), lambda s: np.full(len(s), 1 + 0.1 * np.pi)),
    "potential": (lambda s, t: 1j / r(s, t), lambda s: 1j * potential(s)),
    "narrow": gaussian(0.01),
    "moderate": gaussian(0.06),
    "wide": gaussian(0.5),
}


@pytest.mark.parametrize("grid", ["gauss", "uniform"])
@pytest.mark.parametrize("n", [6, 16, 40])
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_refuses_what_the_plain_sum_gets_wrong(name, n, grid, unit):
    (k, integral), X = KERNELS[name], sip.L2(SQUARE, n, grid)
    plain = k(INSIDE[:, None], X.node_list) @ X.weights.ravel()
    error = np.linalg.norm(plain - integral(INSIDE)) / np.linalg.norm(integral(INSIDE))
    # However small the cells, the one with the singularity is wrong.
    if error < (0.005 if grid == "gauss" else 0.01 * (name != "potential")):
        assert sip.IntegralOperator(lambda s, t: unit * k(s, t), X, INSIDE) @ np.ones(X.shape) == pytest.approx(
            unit * plain, rel=1e-12, abs=0
        )
    else:
        with pytest.raises(ValueError, match="kernel is not resolved"):
            sip.IntegralOperator(lambda s, t: unit * k(s, t), X, INSIDE)


@pytest.mark.parametrize(
    ("kernel", "X", "points"),
    [
        (KERNELS["volterra"][0], sip.L2(SQUARE, 40), None),
        (KERNELS["volterra"][0], sip.L2([(0, 1)] * 3, 7), None),
        (sip.kernels.Gaussian(0.02), sip.L2(SQUARE, 12), None),
        (lambda s, t: np.exp(-((t[..., 0] - s) ** 2) * 1e4), sip.L2(SQUARE, 12), [0.3, 0.5]),
        # The pull of the top layer of cells is off by 10%, though that of the whole box is right to 0.3%.
        (
            lambda s, p: p[..., 1] / ((s - p[..., 0]) ** 2 + p[..., 1] ** 2),
            sip.L2([(0, 8), (0, 1)], (240, 32), "uniform"),
            [4],
        ),
        # A wire seen from many points far away and one very near.
        (lambda s, t: 1 / np.hypot(s[..., 0] - t, s[..., 1]), sip.L2((0, 1), 16), [[0.5, 1]] * 999 + [[0.3, 1e-4]]),
    ],
)
def test_other_kernels_that_are_not_resolved(kernel, X, points):
    with pytest.raises(ValueError, match="kernel is not resolved"):
        sip.IntegralOperator(kernel, X, points)


def test_a_kink_a_density_and_a_log_grid_pass():
    assert sip.IntegralOperator(lambda s, t: 1 / (1 + r(s, t)), sip.L2(SQUARE, 8)).norm() == pytest.approx(0.678, 2e-3)
    X = sip.L2([(1e-3, 10), (1e-3, 10)], 20, "log", lambda p: 1 / p.prod(-1))
    A = sip.IntegralOperator(lambda s, t: np.exp(-(s / t).sum(-1)), X, INSIDE)
    expected = (special.exp1(INSIDE / 10) - special.exp1(INSIDE / 1e-3)).prod(axis=1)
    assert A @ np.ones(X.shape) == pytest.approx(expected, rel=1e-3)


def test_the_edge_of_an_image_counts_only_for_its_share_of_the_rows():
    (k, integral), X = gaussian(1 / 48), sip.L2(SQUARE, 48, "uniform")
    sums, exact = (sip.IntegralOperator(k, X) @ np.ones(X.shape)).ravel(), integral(X.node_list)
    assert np.abs(sums / exact - 1).max() > 0.03
    assert np.linalg.norm(sums - exact) < 0.01 * np.linalg.norm(exact)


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


@pytest.mark.parametrize(
    ("sides", "density"),
    [
        ((-1, 1), lambda t: 1 / np.sqrt(1 - t**2)),
        ((0, 1), lambda t: t**-0.4),
        ((0, 1), lambda t: 1 / t),
        ((1e9, 1e9 + 1), lambda t: (1e9 + 1 - t) ** -0.5),
        ((0, 1), lambda t: abs(t - 0.3) ** -0.5),
        ((0, 1), lambda t: 1 + 1e3 * np.exp(-(((t - 0.3) / 5e-4) ** 2))),
        ([(0, 1), (-1, 1)], lambda p: 1 / np.sqrt(1 - p[..., 1] ** 2)),
        ([(-1, 1), (-1, 1)], lambda p: 1 / np.linalg.norm(p, axis=-1)),
    ],
)
@pytest.mark.parametrize(("n", "grid"), [(64, "gauss"), (200, "gauss"), (200, "uniform")])
def test_singular_densities_are_refused(sides, density, n, grid):
    with pytest.raises(ValueError, match="density is not resolved"):
        sip.L2(sides, n, grid, density)


@pytest.mark.parametrize(
    ("arguments", "mass"),
    [
        (((-1, 1), 64, "gauss", lambda t: np.sqrt(1 - t**2)), np.pi / 2),
        (((-8, 8), 24, "gauss", lambda t: np.exp(-(t**2) / 2)), np.sqrt(2 * np.pi)),
        (((0, 1), 10, "uniform", np.square), 1 / 3),
        (((0, 1), 400, "gauss", lambda t: 1 + (t > 0.3)), 1.7),
        (((1e-12, 1), 4, "log", lambda t: 1 / t), 12 * np.log(10)),
        (((1e-12, 1), 100, "log", lambda t: t**-0.5), 2),
        (([(0, 1)] * 3, 5, "gauss", lambda p: p.prod(-1)), 1 / 8),
    ],
)
def test_resolved_densities_pass(arguments, mass):
    assert sip.L2(*arguments).integrate(lambda t: 1) == pytest.approx(mass, rel=3e-3)

"""L² on unbounded intervals and under densities."""

import pickle

import numpy as np
import pytest
from scipy import special

import spectral_ip as sip

INF = np.inf


def chebyshev(t):
    return 1 / np.sqrt(1 - t**2)


@pytest.mark.parametrize(
    ("sides", "density", "mass"),
    [
        ((-1, 1), chebyshev, np.pi),
        ((-1, 1), lambda t: np.sqrt(1 - t**2), np.pi / 2),
        ((0, 1e-30), lambda t: t**-0.9, 1e-2),
        ((2, 3), lambda t: (3 - t) ** (-1 / np.pi), 1 / (1 - 1 / np.pi)),
        ((0, 1), lambda t: -np.log(t), 1),
        ((0, 1), lambda t: 1 + (1 - t) ** -0.5, 3),
        ((0, 1), lambda t: t**-0.5 * (1 + (t > 0.25)), 3),
        ([(0, 1), (-1, 1)], lambda p: chebyshev(p[..., 1]), np.pi),
    ],
)
@pytest.mark.parametrize(("n", "grid"), [(1, "gauss"), (64, "gauss"), (50, "uniform")])
def test_densities_that_are_singular_at_an_end(sides, density, mass, n, grid):
    assert sip.L2(sides, n, grid, density).integrate(lambda t: 1) == pytest.approx(mass, rel=1e-10)


def test_the_chebyshev_density_has_its_own_gauss_rule():
    X = pickle.loads(pickle.dumps(sip.L2((-1, 1), 20, density=chebyshev))).refined()
    assert X.nodes == pytest.approx(-np.cos((np.arange(40) + 0.5) * np.pi / 40), abs=1e-13)
    assert X.weights == pytest.approx(np.pi / 40, rel=1e-11)
    assert X.evaluate(np.exp, [-1, 0.3, 1]) == pytest.approx(np.exp([-1, 0.3, 1]), rel=1e-12)


@pytest.mark.parametrize(
    ("sides", "density", "f", "integral"),
    [
        ((0, INF), None, lambda t: np.exp(-t) * np.cos(t), 0.5),
        ((1, INF), None, lambda t: t**-2.0, 1),
        ((-INF, 2), None, np.exp, np.e**2),
        ((-INF, INF), None, lambda t: np.exp(-(t**2)), np.sqrt(np.pi)),
        ((-INF, INF), None, lambda t: 1 / (1 + t**2), np.pi),
        ((0, INF), np.square, lambda t: np.exp(-t), 2),
        ((0, INF), lambda t: np.exp(-t) / np.sqrt(t), np.square, special.gamma(2.5)),
        ((-INF, INF), lambda t: np.exp(t) / (1 + np.exp(t)) ** 2, np.square, np.pi**2 / 3),
    ],
)
def test_unbounded_intervals(sides, density, f, integral):
    X, t = sip.L2(sides, 100, density=density), np.array([1, 1.3, 2])
    assert X.integrate(f) == pytest.approx(integral, rel=1e-10)
    assert X.evaluate(f, t) == pytest.approx(f(t), abs=1e-9)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_scale_carries_the_units(unit):
    X = sip.L2((unit, INF), scale=unit)
    assert X.norm(lambda t: np.exp(-t / unit)) ** 2 / unit == pytest.approx(np.exp(-2) / 2, rel=1e-13)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.L2((0, INF), grid="uniform"), "no uniform grid"),
        (lambda: sip.L2((0, 1), scale=2), "only to an unbounded"),
        (lambda: sip.L2((0, INF), scale=-1), "scale must be"),
        (lambda: sip.L2((INF, 0)), "interval"),
        (lambda: sip.L2((0, INF), density=np.exp), "faster than a power"),
        (lambda: sip.L2((0, INF), density=lambda t: np.exp(-t) / t), "divergent"),
        (lambda: sip.L2((0, INF)).evaluate(np.sin, -1), "outside"),
        (lambda: sip.Sobolev((0, INF)), "not finite"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("sides", "density"),
    [
        ((0, 1), lambda t: 1 / t),
        ((0, 1), lambda t: abs(t - 0.3) ** -0.5),
        ((0, 1), lambda t: 1 + 1e3 * np.exp(-(((t - 0.3) / 5e-4) ** 2))),
        ([(0, 1), (0, 1)], lambda p: (p[..., 0] * abs(p[..., 1] - 0.3)) ** -0.5),
        ([(-1, 1), (-1, 1)], lambda p: 1 / np.linalg.norm(p, axis=-1)),
    ],
)
@pytest.mark.parametrize(("n", "grid"), [(64, "gauss"), (200, "gauss"), (200, "uniform")])
def test_other_singular_densities_are_refused(sides, density, n, grid):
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


@pytest.mark.parametrize("unit", [1e-15, 1e-6, 1, 1e6, 1e15])
def test_a_density_sets_the_scale(unit):
    half = sip.L2((-INF, unit), 20, density=lambda t: np.exp(t / unit - 1))
    line = sip.L2((-INF, INF), 20, density=lambda t: np.exp(-((t / unit) ** 2)))
    assert half.integrate(lambda t: (1 - t / unit) ** 2) / unit == pytest.approx(2, rel=1e-8)
    assert line.integrate(lambda t: (t / unit) ** 2) / unit == pytest.approx(np.sqrt(np.pi) / 2, rel=1e-8)

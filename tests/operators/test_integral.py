import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from enrolled import volterra

import spectral_ip as sip

SPECTRA = json.loads((Path(__file__).parents[1] / "spectra.json").read_text())
X = sip.L2((0, 1), n=64)
POINTS = np.array([0, 1e-7, 0.1234, 0.5, 0.9, 1])


def abel(s, t):
    return np.where(t < s, (np.pi * (s - t)) ** -0.5, 0)


@pytest.mark.parametrize(
    ("name", "kernel", "space"),
    [
        ("volterra", lambda s, t: t <= s, X),
        ("min", np.minimum, X),
        ("brownian_bridge", lambda s, t: np.minimum(s, t) - s * t, X),
        ("exponential", lambda s, t: np.exp(-abs(s - t)), X),
        ("periodic_sobolev_m1", lambda s, t: ((s - t) ** 2 - abs(s - t) + 1 / 6) / 2, X),
        ("prolate_c4", lambda s, t: 4 / np.pi * np.sinc(4 * (s - t) / np.pi), sip.L2((-1, 1), 64)),
        ("prolate_c4", lambda s, t: np.sin(4 * (s - t)) / (np.pi * (s - t)), sip.L2((-1, 1), 64)),
        ("laplace_0_1", lambda s, t: np.exp(-s * t), X),
    ],
)
def test_spectrum(name, kernel, space):
    assert sip.IntegralOperator(kernel, space).svd(8).s == pytest.approx(
        SPECTRA[name], abs=1e-13 * SPECTRA[name][0], rel=0
    )


def test_abel_spectrum():
    assert sip.IntegralOperator(abel, X, singularity=0.5).svd(8).s == pytest.approx(SPECTRA["abel_half"], abs=1e-7)


@pytest.mark.parametrize("grid", ["gauss", "uniform"])
def test_undeclared_singularity_is_refused(grid):
    with pytest.raises(ValueError, match=r"−0\.50.*singularity="):
        sip.IntegralOperator(lambda s, t: abs(s - t) ** -0.5, sip.L2((0, 1), 16, grid))


@pytest.mark.parametrize("grid", ["gauss", "uniform"])
def test_singular_kernels_integrate_a_constant(grid):
    space, s = sip.L2((0, 1), 20, grid), POINTS[2:-1]
    assert sip.IntegralOperator(abel, space, s, singularity=0.5) @ np.ones(20) == pytest.approx(
        2 * np.sqrt(s / np.pi), rel=1e-8
    )
    logarithm = sip.IntegralOperator(lambda s, t: np.log(abs(s - t)), space, s, singularity="log")
    assert logarithm @ np.ones(20) == pytest.approx(s * np.log(s) + (1 - s) * np.log(1 - s) - 1, rel=1e-8)


def test_breakpoints():
    moving = sip.IntegralOperator(lambda s, t: abs(s - t) < 0.2, X, POINTS, breakpoints=lambda s: (s - 0.2, s + 0.2))
    assert moving @ np.exp == pytest.approx(
        np.exp((POINTS + 0.2).clip(0, 1)) - np.exp((POINTS - 0.2).clip(0, 1)), rel=1e-13
    )
    still = sip.IntegralOperator(lambda s, t: s * (t > 0.3), X, POINTS, breakpoints=[0.3])
    assert still @ np.exp == pytest.approx(POINTS * (np.e - np.exp(0.3)), abs=1e-13)


def test_kernel_narrower_than_the_grid():
    A = sip.IntegralOperator(lambda s, t: np.exp(-(((s - t) / 0.004) ** 2)), X, [0.3, 0.5])
    assert A @ np.ones(64) == pytest.approx(0.004 * np.sqrt(np.pi), rel=1e-11)


def test_sampling_integrates_at_the_points():
    # An interpolant of the rough function's integral would be off in the fourth digit.
    S, V, rough = sip.SamplingOperator(X, POINTS), volterra(X), np.polynomial.Legendre.basis(63, domain=(0, 1))
    exact = rough.integ(lbnd=0)(POINTS)
    M = sip.Multiplication(np.exp, X)
    for B, expected in [
        (S @ V, exact),
        (S @ (V + 2 * V), 3 * exact),
        (S @ V.H, -exact),
        (S @ (M @ V), np.exp(POINTS) * exact),
    ]:
        assert B @ rough == pytest.approx(expected, abs=1e-13)
    gram = np.minimum.outer(POINTS, POINTS) / len(POINTS)
    assert (S @ V).svd(3).s == pytest.approx(np.sqrt(np.linalg.eigvalsh(gram)[::-1][:3]), rel=0.02)


def test_resolved_rank_counts_the_right_values():
    A = volterra(X)
    errors = abs(A.svd().s * (np.arange(64) + 0.5) * np.pi - 1)
    assert A.resolved_rank(1e-6) == np.argmax(errors > 1e-6) > 25


@pytest.mark.parametrize("kernel", [lambda s, t: np.nan * s * t, lambda s, t: np.sqrt(s - t)])
def test_kernel_that_is_not_finite(kernel):
    with pytest.raises(ValueError, match="kernel is not finite"):
        sip.IntegralOperator(kernel, X)


def test_scalar_kernel_is_explained():
    with pytest.raises(TypeError, match="NumPy functions"):
        sip.IntegralOperator(lambda s, t: min(s, t), X)


def test_pickles_though_its_kernel_is_a_lambda():
    A = volterra(X)
    assert np.array_equal(pickle.loads(pickle.dumps(A)) @ np.cos, A @ np.cos)

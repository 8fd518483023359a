import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from enrolled import volterra
from scipy import special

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
@pytest.mark.parametrize(("singularity", "tolerance"), [(0.5, 1e-12), (None, 1e-6), (0.2, 1e-6)])
def test_abel_integrates_a_constant_whatever_is_declared(grid, singularity, tolerance):
    A = sip.IntegralOperator(abel, sip.L2((0, 1), 20, grid), POINTS, singularity=singularity)
    assert A @ np.ones(20) == pytest.approx(2 * np.sqrt(POINTS / np.pi), rel=tolerance)


@pytest.mark.parametrize("grid", ["gauss", "uniform"])
def test_logarithm(grid):
    A = sip.IntegralOperator(lambda s, t: np.log(abs(s - t)), sip.L2((0, 1), 20, grid))
    s = A.domain.nodes
    assert A @ np.ones(20) == pytest.approx(s * np.log(s) + (1 - s) * np.log(1 - s) - 1, rel=1e-11)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (lambda s, t: abs(s - t) < 0.005, 0.01),
        (lambda s, t: abs(s - t - 0.05) < 0.03, 0.06),
        (lambda s, t: np.exp(-(((s - t) / 1e-4) ** 2)), 1e-4 * np.sqrt(np.pi)),
        (lambda s, t: np.exp(-1e6 * t), 1e-6),
        (lambda s, t: t**-0.5, 2),
        (lambda s, t: np.exp(900j * t), np.expm1(900j) / 900j),
        (np.vectorize(lambda s, t: 0 if t < 0.5 else 0.25), 0.125),
        (sip.kernels.Gaussian(1e-2), 1e-2 * np.sqrt(np.pi)),
    ],
)
def test_finds_features_by_itself(kernel, expected):
    assert sip.IntegralOperator(kernel, X, [0.13, 0.5, 0.77]) @ np.ones(64) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize(
    ("kernel", "singularity"),
    [(lambda s, t: 1 / t, None), (lambda s, t: 1 / abs(s - t), 0.5), (lambda s, t: abs(s - t) ** -0.8, None)],
)
def test_refuses_what_it_cannot_integrate(kernel, singularity):
    with pytest.raises(ValueError, match=r"cannot be integrated.*singularity="):
        sip.IntegralOperator(kernel, X, [0.3, 0.6], singularity=singularity)


@pytest.mark.parametrize("space", [sip.L2((0, 1), 12, "uniform"), sip.L2([(0, 0.4), (0, 0.3)], 12)], ids=repr)
def test_takes_the_library_kernels(space):
    kernel = sip.kernels.Gaussian(0.3)
    assert sip.IntegralOperator(kernel, space).to_matrix() == pytest.approx(
        kernel(space.node_list) * space.weights.ravel()
    )


def test_large_rough_operator_is_exact_on_polynomials():
    space, rough = sip.L2((0, 1), 300), np.polynomial.Legendre.basis(299, domain=(0, 1))
    assert volterra(space) @ rough == pytest.approx(rough.integ(lbnd=0)(space.nodes), abs=1e-13)


def test_breakpoints():
    moving = sip.IntegralOperator(lambda s, t: abs(s - t) < 0.2, X, POINTS, breakpoints=lambda s: (s - 0.2, s + 0.2))
    assert moving @ np.exp == pytest.approx(
        np.exp((POINTS + 0.2).clip(0, 1)) - np.exp((POINTS - 0.2).clip(0, 1)), rel=1e-13
    )
    still = sip.IntegralOperator(lambda s, t: s * (t > 0.3), X, POINTS, breakpoints=[0.3])
    assert still @ np.exp == pytest.approx(POINTS * (np.e - np.exp(0.3)), abs=1e-13)


def test_sampling_integrates_at_the_points():
    # An interpolant of the rough function's integral would be off in the fourth digit.
    S, V, rough = sip.SamplingOperator(X, POINTS), volterra(X), np.polynomial.Legendre.basis(63, domain=(0, 1))
    exact = rough.integ(lbnd=0)(POINTS)
    M = sip.Multiplication(np.exp, X)
    for B, expected in [
        (S @ V, exact),
        (S @ (V + 2 * V), 3 * exact),
        (S @ V.H, -exact),
        (S @ (V + 2 * V).H, -3 * exact),
        ((S + S) @ V, 2 * exact),
        (sip.vstack([S, 2 * S]) @ V, np.r_[exact, 2 * exact]),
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


def test_pickles_though_its_kernel_is_a_lambda():
    A = volterra(X)
    assert np.array_equal(pickle.loads(pickle.dumps(A)) @ np.cos, A @ np.cos)
    assert sip.SamplingOperator(X, [0.5]) @ copy.deepcopy(A) @ np.cos == pytest.approx(np.sin(0.5))


def test_laplace_transform_on_the_half_line():
    H = sip.L2((0, np.inf))
    A, s = sip.IntegralOperator(lambda s, t: np.exp(-s * t), H), H.nodes
    assert A @ (lambda t: np.exp(-t) * np.sin(t)) == pytest.approx(1 / (1 + (1 + s) ** 2), abs=1e-9)
    assert A @ (lambda t: 1 / (1 + t)) == pytest.approx(special.hyperu(1, 1, s), abs=1e-9)
    assert sip.SamplingOperator(H, [0, 1e6]) @ A @ (lambda t: np.exp(-t)) == pytest.approx([1, 1 / (1 + 1e6)], rel=1e-9)
    assert 0.9 < A.norm() / np.sqrt(np.pi) < 1


@pytest.mark.parametrize(("kernel", "message"), [(np.multiply, "grows"), (lambda s, t: np.cos(s * t), "oscillate")])
def test_kernels_that_do_not_decay(kernel, message):
    with pytest.raises(ValueError, match=message):
        sip.IntegralOperator(kernel, sip.L2((0, np.inf), 8))


def hilbert(s, t):
    return 1 / (np.pi * (t - s))


@pytest.mark.parametrize("k", [1, 2, 7, 31])
def test_finite_hilbert_transform_of_chebyshev_polynomials(k):
    T, U, P = (sip.L2((-1, 1), 32, density=lambda t, p=p: (1 - t * t) ** p) for p in (-0.5, 0.5, 0))
    first, second = (lambda t: special.eval_chebyt(k, t)), (lambda t: special.eval_chebyu(k - 1, t))
    assert sip.IntegralOperator(hilbert, T, U) @ first == pytest.approx(second(U.nodes), abs=1e-10)
    assert sip.IntegralOperator(hilbert, U, T, singularity=1) @ second == pytest.approx(-first(T.nodes), abs=1e-10)
    in_the_kernel = sip.IntegralOperator(lambda s, t: hilbert(s, t) / np.sqrt(1 - t * t), P)
    assert in_the_kernel @ first == pytest.approx(second(P.nodes), abs=1e-10)


@pytest.mark.parametrize("grid", ["gauss", "uniform"])
def test_principal_value_beside_a_logarithm(grid):
    s = np.array([0.05, 0.5, 0.525, 0.9])
    A = sip.IntegralOperator(lambda s, t: 1 / (t - s) + np.log(abs(s - t)), sip.L2((0, 1), 20, grid), s)
    expected = np.log((1 - s) / s) + s * np.log(s) + (1 - s) * np.log(1 - s) - 1
    assert A @ np.ones(20) == pytest.approx(expected, abs=1e-7)


def test_hilbert_transform_on_the_line():
    R = sip.L2((-np.inf, np.inf), 100)
    assert sip.IntegralOperator(hilbert, R, POINTS) @ (lambda t: 1 / (1 + t * t)) == pytest.approx(
        -POINTS / (1 + POINTS**2), abs=1e-10
    )


@pytest.mark.parametrize(
    ("kernel", "s"), [(lambda s, t: 1 / abs(s - t), 0.3), (hilbert, 1), (lambda s, t: (s - t) ** -2, 0.3)]
)
def test_no_principal_value(kernel, s):
    with pytest.raises(ValueError, match="cannot be integrated"):
        sip.IntegralOperator(kernel, X, [s], singularity=1)


@pytest.mark.parametrize(
    ("kernel", "x", "exact"),
    [
        (lambda s, t: t > 2 * s, lambda t: np.exp(-t), lambda s: np.exp(-2 * s)),
        (lambda s, t: np.minimum(1, t / (3 * s)), lambda t: np.exp(-t), lambda s: -np.expm1(-3 * s) / (3 * s)),
        (
            lambda s, t: np.where(t > s, 2 * t / np.sqrt(t * t - s * s), 0),
            lambda t: np.exp(-t * t),
            lambda s: np.sqrt(np.pi) * np.exp(-s * s),
        ),
    ],
)
def test_a_tail_that_does_not_decay_hides_no_feature(kernel, x, exact):
    s = np.array([0.1, 0.5, 1.5, 3])
    assert sip.IntegralOperator(kernel, sip.L2((0, np.inf)), s) @ x == pytest.approx(exact(s), abs=1e-7)


@pytest.mark.parametrize("offset", [0, 1e-12, 1e-7, 0.013])
@pytest.mark.parametrize("grid", ["gauss", "uniform"])
def test_principal_value_at_and_beside_the_edges_of_cells(grid, offset):
    s = np.append(np.linspace(-0.9, 0.9, 19), np.sqrt(0.5)) + offset
    A = sip.IntegralOperator(lambda s, t: 1 / (t - s), sip.L2((-1, 1), 40, grid), s)
    assert A @ np.square == pytest.approx(2 * s + s * s * np.log((1 - s) / (1 + s)), abs=1e-9)


def test_kramers_kronig_on_a_log_grid():
    s = np.array([0.1, 0.5, 1, 3])
    A = sip.IntegralOperator(lambda s, t: 2 / np.pi * t / (t * t - s * s), sip.L2((1e-5, 1e5), 200, "log"), s)
    assert A @ (lambda t: t / (1 + t * t)) == pytest.approx(1 / (1 + s * s), abs=1e-4)


def test_a_value_that_is_not_finite_is_placed():
    with pytest.raises(ValueError, match=r"it is inf at s = 1\.0, t = 0\.5"):
        sip.IntegralOperator(lambda s, t: 1 / (t - s / 2), sip.L2((0, 1), 3, "uniform"), [0.2, 1])

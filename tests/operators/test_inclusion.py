"""The inclusion of an RKHS in L², against closed forms."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from enrolled import normal
from scipy import stats

import spectral_ip as sip
from spectral_ip import kernels as k

SPECTRA = json.loads((Path(__file__).parents[1] / "spectra.json").read_text())
X = sip.L2((0, 1), n=48)


@pytest.mark.parametrize("sigma", [1, 2])
def test_gaussian_spectrum(sigma):
    A = sip.Inclusion(sip.RKHS(k.Gaussian(sigma)), stats.norm())
    assert A.svd().s[:8] ** 2 == pytest.approx(SPECTRA[f"gaussian_sigma{sigma}"], rel=1e-10, abs=0)
    assert A.hs_norm() ** 2 == pytest.approx(A.trace()) == pytest.approx(1)


def test_min_spectrum_and_eigenfunctions_converge():
    operators = [sip.Inclusion(sip.RKHS(k.Min()), stats.uniform(), n) for n in (100, 400)]
    coarse, fine = (np.abs(A.svd().s[:8] ** 2 - SPECTRA["min"]).max() for A in operators)
    assert fine < min(coarse / 14, 1e-6)
    t = np.linspace(0, 1, 17)
    values = operators[1].eigenfunctions(3)(t)
    exact = np.sqrt(2) * np.sin(np.pi * t[:, None] * [0.5, 1.5, 2.5])
    assert values * np.sign(values[1]) == pytest.approx(exact, abs=3e-4)
    assert operators[1].trace() == pytest.approx(0.5)
    assert operators[1].hs_norm() <= k.Min().kappa([0, 1])


@pytest.mark.parametrize(
    ("measure", "moment"),
    [
        (stats.gamma(2.5), 2.5 * 3.5),
        (stats.beta(0.5, 0.5), 3 / 8),
        (stats.uniform(1, 2), 13 / 3),
        (stats.poisson(3), 12),
        (stats.rv_discrete(values=([0.5, 2], [0.2, 0.8])), 3.25),
        ([stats.norm(1, 2), stats.uniform()], 5 + 1 / 3),
        (stats.multivariate_normal([1, 0], [[2, 1], [1, 3]]), 6),
        (([1, 2], [0.25, 0.75]), 3.25),
        (np.array([1, 2, 2, 5]), 8.5),
        (pd.DataFrame([[1, 2], [3, 0]]), 7),
        (sip.L2([(0, 1), (0, 1)], n=4), 2 / 3),
    ],
)
def test_measures(measure, moment):
    assert sip.Inclusion(sip.RKHS(k.Linear()), measure).hs_norm() ** 2 == pytest.approx(moment, rel=1e-9)


def test_equations_21_to_24():
    H, t = sip.RKHS(k.Polynomial(1)), np.array([-1, 0.3, 2.0])
    A, f = sip.Inclusion(H, X), H.expansion([2.0], [1.0])
    assert (A.H @ np.exp)(t) == pytest.approx(np.e - 1 + t)
    assert (A.H @ A @ f)(t) == pytest.approx(2 + 7 / 6 * t)
    x, y = normal(0, 5), normal(1, 5)
    S = sip.SamplingOperator(H, x)
    assert (S.H @ y)(t) == pytest.approx((1 + np.outer(t, x)) @ y / 5)
    assert (S.H @ S @ f)(t) == pytest.approx((1 + np.outer(t, x)) @ (1 + 2 * x) / 5)


def test_an_integral_equation_in_an_rkhs():
    A = sip.Inclusion(sip.RKHS(k.Gaussian(0.5)), X)
    s, t = np.linspace(0.05, 1, 20), np.linspace(0, 1, 9)
    B = sip.IntegralOperator(lambda s, t: t <= s, X, s) @ A
    assert sip.solve(B, np.sin(3 * s), sip.Tikhonov(1e-13))(t) == pytest.approx(3 * np.cos(3 * t), abs=2e-3)
    f = A.domain.expansion([0.3], [1.0])
    assert sip.SamplingOperator(X, s) @ A @ f == pytest.approx(f(s), rel=1e-14)


def test_a_dense_kernel_projects_nothing_away():
    A, g = sip.Inclusion(sip.RKHS(k.Gaussian(2.0) + k.Linear()), X), np.sign(X.nodes - 0.4)
    assert A.svd().rank < 10
    assert np.array_equal(A.range_projection() @ g, g)
    atoms = sip.Inclusion(sip.RKHS(k.Min()), np.array([0, 1, 1, 2.0]))
    assert atoms.range_projection() @ [5, 1, 3, 7] == pytest.approx([0, 2, 2, 7])


def test_a_finite_rank_kernel_projects_exactly():
    def projected(kernel, g, space=X):
        P = sip.Inclusion(sip.RKHS(kernel), space).range_projection()
        assert P.cutoff is None
        return P @ g

    assert projected(k.Linear(), np.square) == pytest.approx(0.75 * X.nodes)
    assert projected(k.Linear() + 1, np.square) == pytest.approx(X.nodes - 1 / 6)
    assert projected(k.Polynomial(2, offset=0), lambda t: t) == pytest.approx(1.25 * X.nodes**2)
    far = sip.L2((100, 101), n=48)
    wiggle = np.polynomial.Legendre.basis(12, (100, 101))(far.nodes)
    assert projected(k.Polynomial(12), wiggle, far) == pytest.approx(wiggle, abs=1e-9)
    assert projected(k.Polynomial(11), wiggle, far) == pytest.approx(0 * wiggle, abs=1e-9)


def test_other_kernels_state_their_cutoff():
    A = sip.Inclusion(sip.RKHS(k.Custom(lambda s, t: s * t)), X)
    P = A.range_projection()
    assert P @ np.square == pytest.approx(0.75 * X.nodes)
    assert f"cut-off {P.cutoff:.2g}" in repr(P)
    assert A.range_projection(1e-3).cutoff == 1e-3
    assert sip.Inclusion(sip.RKHS(k.Periodic(period=0.5)), X).range_projection().cutoff > 0

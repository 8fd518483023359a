"""Leave-one-out against really leaving each datum out."""

import numpy as np
import pytest
from enrolled import gravity, normal, skewed

import spectral_ip as sip
from spectral_ip.regularization.families.base import Candidates


def criterion(solution):
    family = solution.fits[0].family
    return sip.LeaveOneOut().criterion(Candidates(family, solution.fits[0].choice.p[None])).item() * (
        family.spectrum.scale.item() ** 2
    )


def left_out(A, y, lam, L, N, weights):
    M, penalty = np.hstack([A, N]), np.sqrt(lam) * np.hstack([L, np.zeros((len(L), N.shape[1]))])
    total = 0
    for i in range(len(y)):
        roots = np.sqrt(weights) * (np.arange(len(y)) != i)
        x = np.linalg.lstsq(np.vstack([roots[:, None] * M, penalty]), np.r_[roots * y, np.zeros(len(L))])[0]
        total += weights[i] * abs(M[i] @ x - y[i]) ** 2
    return total


@pytest.mark.parametrize("shape", [(12, 6), (8, 14)])
@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("lam", [1e-14, 0.3])
def test_exact_with_weights_a_penalty_and_nuisance_terms(shape, complex, lam):
    m, n = shape
    A, y, N = normal(0, m, n, complex=complex), normal(1, m, complex=complex), normal(2, m, 1)
    weights, L = np.linspace(1, 3, m), np.diff(np.eye(n), 2, axis=0)
    B = sip.asoperator(A, codomain=sip.Euclidean(m, weights))
    solution = sip.solve(B, y, sip.Tikhonov(lam), penalty=L, nuisance=N)
    assert criterion(solution) == pytest.approx(left_out(A, y, lam, L, N, weights), rel=1e-6)


def test_it_finds_the_minimum():
    A, _, y = gravity(24, 0.05)
    lam = sip.solve(A, y, rule="loo").parameter
    values = [left_out(A, y, lam * t, np.eye(24), A[:, :0], np.ones(24)) for t in (1, 0.99, 1.01, 1e-3, 1e3)]
    assert np.argmin(values) == 0


def test_correlated_noise():
    Y, A, y = skewed(7), normal(0, 7, 4), normal(1, 7)
    B, unit = sip.asoperator(A, codomain=Y), np.eye(7)
    # An unpenalised term on one entry takes that entry out of the fit, and its coefficient is the prediction error.
    errors = [sip.solve(B, y, sip.Tikhonov(2.0), nuisance=e).nuisance[0] * Y.norm(e) for e in unit]
    assert criterion(sip.solve(B, y, sip.Tikhonov(2.0))) == pytest.approx(np.sum(np.square(errors)))


def test_a_datum_with_its_own_unpenalised_term_is_not_counted():
    A, _, y = gravity(24, 0.05)
    assert sip.solve(A, y, rule="loo", nuisance=np.eye(24)[0]).parameter == pytest.approx(
        sip.solve(A[1:], y[1:], rule="loo").parameter, rel=1e-4
    )


def test_structured_and_rkhs_operators():
    blur = sip.Convolution(np.outer([1, 2, 1], [1, 2, 1]) / 16, (8, 9))
    y = blur @ np.outer(np.hanning(8), np.hanning(9)) + 0.03 * normal(0, 8, 9)
    dense = sip.solve(blur.to_matrix(), y.ravel(), rule="loo")
    assert sip.solve(blur, y, rule="loo").parameter == pytest.approx(dense.parameter, rel=1e-4)
    x, kernel = normal(0, 15), sip.kernels.Laplace()
    solution = sip.solve(sip.SamplingOperator(sip.RKHS(kernel), x), np.sin(x), sip.Tikhonov(0.01), nuisance=np.ones(15))
    features, weights = np.linalg.cholesky(kernel(x)), np.full(15, 1 / 15)
    assert criterion(solution) == pytest.approx(
        left_out(features, np.sin(x), 0.01, np.eye(15), np.ones((15, 1)), weights)
    )

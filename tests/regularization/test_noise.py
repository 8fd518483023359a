import numpy as np
import pytest

import spectral_ip as sip

A, Y = np.tril(np.ones((10, 10))), np.arange(10.0) ** 2


@pytest.mark.parametrize("zero", [0, 0.0, np.zeros(10), np.zeros((10, 1))])
@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_exact_data_keep_their_space_and_have_no_scatter(zero, bounds):
    weights = np.linspace(1, 3, 10)
    B = sip.asoperator(A, codomain=sip.Euclidean(10, weights))
    solution = sip.solve(B, Y, sip.Tikhonov(0.01), noise=zero, bounds=bounds)
    right = np.linalg.solve(A.T * weights @ A + 0.01 * np.eye(10), A.T @ (weights * Y))
    if bounds is None:
        np.testing.assert_allclose(solution.x, right, rtol=1e-10)
    assert not np.any(solution.noise)
    assert solution.spread().std().max() < 1e-12
    np.testing.assert_allclose(solution.spread().band(), [solution.x] * 2, atol=1e-11)
    found = solution.diagnostics()
    assert (found.chi_squared, found.noise_ratio) == (None, None)
    assert np.isnan(found.whiteness_p)


def test_rounding_is_not_counted_as_signal_in_exact_data():
    Q = np.linalg.qr(np.random.default_rng(0).standard_normal((64, 64)))[0]
    s = 2.0 ** -np.arange(0, 16, 0.25)
    y = Q[:, :10] @ s[:10] ** 2
    assert sip.solve(Q * s, y, sip.Tikhonov(0), noise=0).diagnostics().signal_terms in range(10, 13)


@pytest.mark.parametrize("noise", [-1, np.arange(10), -np.arange(10)])
def test_noise_that_is_negative_or_partly_zero_is_refused(noise):
    with pytest.raises(ValueError, match=r"noise .* must be positive"):
        sip.solve(A, Y, noise=noise)


@pytest.mark.parametrize("columns", [1, 3])
def test_noise_in_the_shape_of_the_data(columns):
    sigma = np.linspace(0.1, 0.2, 10)
    x = sip.solve(A, np.tile(Y[:, None], columns), sip.Tikhonov(0), noise=np.tile(sigma[:, None], columns))
    np.testing.assert_allclose(x.noise, np.tile(sigma[:, None], columns))
    with pytest.raises(ValueError, match="one by one"):
        sip.solve(A, np.column_stack([Y, Y]), noise=np.column_stack([sigma, 2 * sigma]))


@pytest.mark.parametrize(
    ("filter", "options"),
    [
        *((name, {}) for name in ("tikhonov", "tsvd", "landweber", "cgls")),
        ("tikhonov", {"bounds": (0, None)}),
        ("tikhonov", {"method": "golub-kahan"}),
        ("tikhonov", {"penalty": np.diff(np.eye(8), axis=0)}),
    ],
)
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_discrepancy_fits_exact_data_to_rounding_level(filter, options, unit):
    tall, x = np.random.default_rng(0).standard_normal((30, 8)), unit * np.linspace([1, 5], [2, 3], 8) ** 2
    found = sip.solve(tall, tall @ x, filter, rule="discrepancy", noise=0, **options)
    np.testing.assert_allclose(found.x, x, rtol=1e-11)
    with pytest.raises(sip.ParameterChoiceError, match="no solution fits"):
        sip.solve(tall, tall @ x + [0, 1e-6 * unit], filter, rule="discrepancy", noise=0, **options)

import numpy as np
import pytest
import scipy.fft
from enrolled import normal

import spectral_ip as sip
from spectral_ip.operators.frequencies import EDGES, band_energies, band_sizes, column_energies, cosine_sample


def plain_energies(vectors, shape):
    squares = np.abs(scipy.fft.dctn(vectors.T.reshape(-1, *shape), axes=range(1, len(shape) + 1), norm="ortho")) ** 2
    bands = np.digitize(np.indices(shape).max(axis=0).ravel(), EDGES) - 1
    return np.array([np.bincount(bands, row.ravel()) for row in squares])


@pytest.mark.parametrize(
    "A",
    [
        sip.asoperator(normal(0, 30, 12, complex=True), sip.Euclidean((3, 4), [1, 2, 3, 4])),
        sip.Convolution(np.outer([1, 3, 1], [1, 4, 1]), (9, 14), "reflect"),
        sip.kron(normal(0, 9, 7), normal(1, 20, 13)),
    ],
    ids=["dense", "cosine", "kronecker"],
)
def test_energies_are_those_of_the_vectors(A):
    V = A.svd().right
    expected = plain_energies(A.domain.factor(V.to_matrix()), A.domain.shape)
    assert column_energies(V, np.arange(V.shape[1])) == pytest.approx(expected, abs=1e-12)
    assert expected.sum(axis=0) == pytest.approx(band_sizes(A.domain.shape))


def test_a_wave_lies_at_its_own_frequency():
    V = sip.Convolution([1, 3, 2], (200,), "periodic").svd().right
    ours, plain = column_energies(V, np.arange(200)), plain_energies(V.to_matrix(), (200,))
    assert np.abs(ours.argmax(axis=1) - plain.argmax(axis=1)).max() <= 1


def test_a_sample_of_the_cosines_estimates_the_energy():
    sample, x = cosine_sample((64, 50)), normal(0, 3200, 200)
    x_space = sip.Euclidean((64, 50))
    assert sample.energies(sample.of(x, x_space)).mean(axis=0) == pytest.approx(
        plain_energies(x, (64, 50)).mean(axis=0), rel=0.05
    )


def test_on_gauss_nodes_a_polynomial_has_its_degree_for_frequency():
    X = sip.L2((-1, 1), 20)
    energies = band_energies(X.sample(lambda t: 1 + t)[:, None], X)[0]
    assert energies == pytest.approx([2, 2 / 3, *[0] * (len(energies) - 2)], abs=1e-13)

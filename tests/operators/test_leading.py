"""The leading triplets of a large operator."""

import numpy as np
import pytest
from scipy import sparse

import spectral_ip as sip


@pytest.mark.parametrize(("copies", "decay", "rank"), [(10, 30, 10), (25, 30, 30), (25, 1, 10)])
@pytest.mark.parametrize(("shape", "factor"), [((4000, 4000), 1), ((2000, 3000), 1e-80j), ((3000, 2000), 1e80)])
def test_every_copy_of_a_repeated_value_is_found(copies, decay, rank, shape, factor):
    values = 1 / (1 + np.arange(min(shape)) // copies / decay)
    matrix = sparse.diags_array(factor * values, shape=shape)
    system = sip.asoperator(matrix).svd(rank)
    U, V, s = system.U.to_matrix(), system.V.to_matrix(), system.s / abs(factor)
    assert system.method == "lanczos"
    assert np.abs(s - values[:rank]).max() < 1e-12
    assert np.abs(matrix @ V / abs(factor) - U * s).max() < 1e-9
    assert max(np.abs(Q.conj().T @ Q - np.eye(rank)).max() for Q in (U, V)) < 1e-9


@pytest.mark.parametrize("rank", [3, 8])
def test_nothing_is_left_beyond_the_rank(rank):
    values = np.r_[3.0, 2, 1, np.zeros(3997)]
    assert np.allclose(sip.asoperator(sparse.diags_array(values)).svd(rank).s, values[:rank], atol=1e-13)

import numpy as np
import pytest
from enrolled import normal, relative_error

from spectral_ip.linalg.conjugate import conjugate_gradients


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("warm", [False, True])
def test_each_column_is_solved_whatever_its_size(complex, warm):
    root = normal(0, 60, 30, complex=complex) * np.logspace(0, 2, 30)
    H = root.conj().T @ root
    right = np.column_stack([normal(1, 30, 2) * [1e-200, 1e200], np.zeros(30), np.eye(30)[0]])
    start = np.linalg.solve(H, right) * 0.9 if warm else None
    found = conjugate_gradients(H.__matmul__, right, 1e-12, 200, start, lambda r: r / H.diagonal().real[:, None])
    assert found.converged
    assert not found.x[:, 2].any()
    for j, unit in ((0, 1e-200), (1, 1e200), (3, 1)):
        assert relative_error(found.x[:, j] / unit, np.linalg.solve(H, right[:, j] / unit)) < 1e-9


def test_too_few_steps_are_reported_with_the_last_iterate():
    diagonal, right = np.arange(1.0, 21)[:, None], np.ones((20, 1))
    found = conjugate_gradients(diagonal.__mul__, right, 1e-12, 1)
    assert (found.converged, found.steps) == (False, 1)
    assert found.x == pytest.approx(right / diagonal.mean())

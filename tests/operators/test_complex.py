"""The special routes with complex entries, where a missing conjugate would pass every real test."""

import numpy as np
import pytest
import scipy.sparse
from enrolled import normal, relative_error

import spectral_ip as sip
from spectral_ip.linalg import bidiagonal
from spectral_ip.operators.banded import banded_inverse


def test_gram_matrix_and_covariance():
    root, u, v = normal(0, 5, 5, complex=True), normal(1, 5, complex=True), normal(2, 5, complex=True)
    G = root.conj().T @ root
    assert sip.Euclidean(5, gram=G).inner(u, v) == pytest.approx(u.conj() @ G @ v)
    weighted = np.linalg.solve(G, u).conj()
    assert sip.solve(u[:, None], v, sip.Tikhonov(0), covariance=G).x == pytest.approx(weighted @ v / (weighted @ u))


@pytest.mark.parametrize("rows", [18, 20, 21])
def test_banded_inverse(rows):
    L = scipy.sparse.diags_array([0.3j, 2 + 1j, 1 - 1j, 0.5j], offsets=[-1, 0, 1, 2], shape=(rows, 20))
    inverse = banded_inverse(sip.asoperator(L))
    matrix, pseudoinverse = inverse.matmat(np.eye(min(rows, 20))), np.linalg.pinv(L.toarray())
    assert matrix @ matrix.conj().T == pytest.approx(pseudoinverse @ pseudoinverse.conj().T, abs=1e-10)
    assert inverse.rmatmat(np.eye(20)) == pytest.approx(matrix.conj().T, abs=1e-10)


def test_range_finder():
    M = normal(0, 300, 5, complex=True) @ normal(1, 5, 280, complex=True)
    A, y = sip.asoperator(M), normal(2, 300, complex=True)
    assert A.svd().method == "range finder"
    assert relative_error(A.pinv() @ y, np.linalg.pinv(M, 1e-10) @ y) < 1e-10


@pytest.mark.parametrize("count", [9, 700])
@pytest.mark.parametrize("summed", [False, True])
def test_functionals_on_an_rkhs(count, summed):
    t, B, y = np.linspace(0, 1, count), normal(0, 6, count, complex=True), normal(1, 6, complex=True)
    S = sip.SamplingOperator(sip.RKHS(sip.kernels.Gaussian(0.3)), t)
    A, K = B / 2 @ S + B / 2 @ S if summed else B @ S, np.exp(-((np.subtract.outer(t, t) / 0.3) ** 2))
    expected = K @ B.conj().T @ np.linalg.solve(B @ K @ B.conj().T + 0.1 * np.eye(6), y)
    assert relative_error(sip.solve(A, y, sip.Tikhonov(0.1))(t), expected) < 1e-8


@pytest.mark.parametrize("side", [bidiagonal.LEFT, bidiagonal.RIGHT])
def test_inner_products_with_a_krylov_basis(side):
    M, block = normal(0, 9, 9, complex=True), normal(1, 9, 2, complex=True)
    process = bidiagonal.Bidiagonalization(M.dot, M.conj().T.dot, normal(2, 9, 1, complex=True), 9)
    process.advance(4)
    assert process.project(side, 4, block) == pytest.approx(process.combine(side, np.eye(4)).conj().T @ block)

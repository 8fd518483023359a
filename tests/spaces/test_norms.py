"""Sobolev norms, Hilbert scales and sparse Gram matrices, against closed forms and dense algebra."""

import numpy as np
import pytest
import scipy.linalg
from enrolled import normal, tridiagonal
from scipy import sparse

import spectral_ip as sip


@pytest.mark.parametrize("s", [-1, -0.5, 0, 0.25, 1])
def test_cosines_have_the_norms_of_their_frequencies(s):
    assert sip.Sobolev((0, 1), s).norm(lambda t: np.cos(3 * np.pi * t)) ** 2 == pytest.approx(
        (1 + 9 * np.pi**2) ** s / 2, rel=1e-12
    )
    box = sip.Sobolev([(0, 1), (0, 2)], s, (24, 17))
    assert box.norm(lambda t: np.cos(np.pi * t * [3, 0.5]).prod(-1)) ** 2 == pytest.approx(
        (1 + 9.25 * np.pi**2) ** s / 2, rel=1e-12
    )


@pytest.mark.parametrize(("order", "factor"), [(1, 1 + 1 + 4), (2, 6 + 1 + 4 + 16), (3, 27 + 1 + 4 + 16 + 64)])
def test_whole_orders_on_a_box(order, factor):
    norm = sip.Sobolev([(0, 1), (0, 1)], order, 16).norm(lambda t: np.exp(t @ [1, 2]))
    assert norm**2 == pytest.approx(factor * np.expm1(2) * np.expm1(4) / 8, rel=1e-10)


@pytest.mark.parametrize("sides", [(0, 2), [(0, 2), (0, 1)]])
def test_higher_orders_interpolate_and_negative_ones_are_dual(sides):
    def gram(order):
        X = sip.Sobolev(sides, order, 6)
        return X.lower(np.eye(X.dim))

    values, vectors = scipy.linalg.eigh(gram(2), low := gram(1))
    assert gram(1.3) == pytest.approx(low @ vectors * values**0.3 @ vectors.T @ low, abs=1e-9)
    assert gram(-1.3) == pytest.approx(gram(0) @ np.linalg.solve(gram(1.3), gram(0)), abs=1e-12)


def test_hilbert_scale_of_the_dirichlet_laplacian():
    X = sip.hilbert_scale(-sip.Derivative(sip.L2((0, 1), 40), 2, "zero"), 0.75)
    assert X.norm(lambda t: np.sin(2 * np.pi * t)) == pytest.approx((2 * np.pi) ** 1.5 / np.sqrt(2), rel=1e-10)
    assert X.evaluate(np.sin, 0.3) == pytest.approx(np.sin(0.3))
    assert X.refined().dim == 80


@pytest.mark.parametrize("B", [np.diag([1.0, -1]), np.diag([1.0, 0]), np.tri(2)])
def test_hilbert_scale_needs_a_definite_operator(B):
    with pytest.raises(ValueError, match=r"positive|not invertible|self-adjoint"):
        sip.hilbert_scale(B, 0.5)


@pytest.mark.parametrize("format", ["csr", "coo", "lil"])
@pytest.mark.parametrize("beside", [1, 1j])
def test_sparse_gram_is_the_dense_one(format, beside):
    G = sparse.kron(tridiagonal(beside, 4, 5), tridiagonal(-1, 2, 4)).asformat(format)
    X, block = sip.Euclidean((5, 4), gram=G), normal(0, 20, 3, complex=True)
    assert X.gram(block, block) == pytest.approx(block.conj().T @ G @ block)
    assert X.riesz(block) == pytest.approx(np.linalg.solve(G.toarray(), block))


def test_large_sparse_gram_is_never_dense():
    X = sip.Euclidean(200_000, gram=tridiagonal(1, 4, 200_000))
    assert X.norm(np.ones(X.dim)) ** 2 == pytest.approx(6 * X.dim - 2)


@pytest.mark.parametrize(
    ("G", "message"),
    [
        ([[1, 2], [2, 1]], "not positive definite"),
        ([[0, 1], [1, 0]], "not positive definite"),
        ([[0.1, -0.1, 0], [-0.1, 0.4, -0.3], [0, -0.3, 0.3]], "not positive definite"),
        ([[2, 1], [0, 2]], "not Hermitian"),
        ([[2, 0], [0, np.nan]], "not finite"),
    ],
)
def test_bad_sparse_gram(G, message):
    with pytest.raises(ValueError, match=message):
        sip.Euclidean(len(G), gram=sparse.csr_array(np.array(G)))

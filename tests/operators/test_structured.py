"""Convolutions, Kronecker products and differences, against SciPy and their own dense matrices."""

import pickle

import numpy as np
import pytest
import scipy.ndimage
from enrolled import FILTERS, fixed, matrix, normal, relative_error, volterra

import spectral_ip as sip

MODES = {"periodic": "wrap", "reflect": "reflect", "zero": "constant"}
boundaries = pytest.mark.parametrize("boundary", MODES)
BELL = np.exp(-(np.linspace(-2, 2, 5) ** 2))
DISC = (np.hypot(*np.ogrid[-2:3, -2:3]) < 2.1) * 1.0


def dense(A):
    return sip.asoperator(A.to_matrix(), A.domain, A.codomain)


@boundaries
@pytest.mark.parametrize(
    ("taps", "shape"),
    [((4,), (9,)), ((3, 6), (8, 7)), ((1, 5), (4, 6)), ((2, 3, 4), (5, 4, 6)), ((9, 2), (4, 1)), ((1, 1), (2, 3))],
)
@pytest.mark.parametrize("complex", [False, True])
def test_convolution_is_that_of_ndimage(boundary, taps, shape, complex):
    psf, x = normal(0, *taps, complex=complex), normal(1, *shape)
    A = sip.Convolution(psf, shape, boundary)
    expected = scipy.ndimage.convolve(x, psf, mode=MODES[boundary])
    assert relative_error(A @ x, expected) < 1e-14
    assert (A @ x).dtype == expected.dtype
    assert sip.check_adjoint(A) < 1e-14
    system = A.svd()
    assert relative_error(system.U @ (system.s * (system.V.H @ x)), expected) < 1e-13


@boundaries
def test_channels_are_blurred_alone(boundary):
    psf, x = normal(0, 3, 4), normal(1, 6, 7, 3)
    expected = scipy.ndimage.convolve(x, psf[..., None], mode=MODES[boundary])
    assert relative_error(sip.Convolution(psf, x.shape, boundary) @ x, expected) < 1e-14


@pytest.mark.parametrize("boundary", ["periodic", "reflect"])
def test_long_stencil(boundary):
    psf = normal(0, 301)
    A = sip.Convolution(psf + psf[::-1], 140, boundary)
    assert A.svd().method in ("fft", "dct")
    assert A.svd().s == pytest.approx(np.linalg.svd(A.to_matrix(), compute_uv=False), abs=1e-11)


def periodic(psf, shape=(6, 7)):
    return sip.Convolution(psf, shape, "periodic")


STRUCTURED = {
    "asymmetric": ("fft", lambda: periodic(normal(0, 3, 4))),
    "complex": ("fft", lambda: periodic(normal(0, 3, 4, complex=True))),
    "singular": ("fft", lambda: periodic(np.ones((2, 1)))),
    "disc in colour": ("dct", lambda: sip.Convolution(DISC, (6, 7, 3))),
    "volume": ("dct", lambda: sip.Convolution(DISC[..., None] * BELL, (4, 5, 3))),
    "separable": ("kronecker", lambda: sip.Convolution(np.outer(BELL, BELL), (6, 6), "zero")),
    "motion": ("kronecker", lambda: sip.Convolution(np.ones((1, 4)), (5, 7))),
    "multiple of an adjoint": ("fft", lambda: -3 * periodic(normal(0, 3, 4)).H),
    "product": ("fft", lambda: periodic(normal(0, 3, 1)) @ periodic(normal(1, 2, 2)).H),
    "sum": ("dct", lambda: sip.Convolution(DISC, (6, 7)) + 2 * sip.Identity(sip.Euclidean((6, 7)))),
    "on a box": ("dct", lambda: sip.Convolution(DISC, sip.L2([(0, 1), (0, 3)], (6, 7), "uniform"))),
    "kron": ("kronecker", lambda: sip.kron(matrix(5, 4), matrix(3, 6, True))),
    "kron normal": ("kronecker", lambda: (lambda K: K.H @ K)(sip.kron(matrix(5, 4), matrix(4, 3)))),
    "kron of blurs": ("dct", lambda: sip.kron(sip.Convolution(BELL, 6), sip.Convolution([1, 4, 1], 5))),
}


@pytest.mark.parametrize("name", STRUCTURED)
def test_structure_gives_the_dense_solution(name):
    method, build = STRUCTURED[name]
    A = build()
    y, plain = normal(2, *A.codomain.shape), dense(A)
    for filter in FILTERS.values():
        filter = fixed(filter, plain.norm())
        solution, expected = sip.solve(A, y, filter), sip.solve(plain, y, filter)
        assert solution.method == method
        assert solution.x.dtype == expected.x.dtype
        assert relative_error(solution.x, expected.x) < 1e-10
        assert solution.dof == pytest.approx(expected.dof)
    assert np.array_equal(pickle.loads(pickle.dumps(solution)).x, solution.x)


@pytest.mark.parametrize("name", [*STRUCTURED, "sine"])
def test_squared_entries(name):
    A = sip.Laplacian((5, 6), "zero") if name == "sine" else STRUCTURED[name][1]()
    V = A.svd().nonzero().right
    w = normal(3, V.shape[1], 2)
    sums = V.squared_matmat(w)
    # A Gram matrix that is not diagonal mixes the entries, and a turn mixes pairs of waves.
    assert (sums is None) == (name in ("kron", "kron normal", "multiple of an adjoint"))
    if sums is not None:
        assert sums == pytest.approx(np.abs(V.to_matrix()) ** 2 @ w, abs=1e-12)


def test_kron_is_numpys():
    A, B, x = normal(0, 3, 4), normal(1, 5, 2, complex=True), normal(2, 4, 2)
    assert sip.kron(A, B).to_matrix() == pytest.approx(np.kron(A, B))
    assert sip.kron(A, B) @ x == pytest.approx(A @ x @ B.T)


def test_kron_of_integral_operators_acts_on_functions():
    V = volterra(sip.L2((0, 1), 16))
    K = sip.kron(V, V)
    assert K.norm() == pytest.approx(4 / np.pi**2, rel=1e-12)
    assert K.codomain.evaluate(K @ (lambda t: t[:, 1]), [0.5, 0.8]) == pytest.approx(0.5 * 0.8**2 / 2)


@boundaries
def test_laplacian_is_that_of_ndimage(boundary):
    x = normal(0, 5, 6)
    L, G = sip.Laplacian(x.shape, boundary), sip.Gradient(x.shape, boundary)
    assert L @ x == pytest.approx(scipy.ndimage.laplace(x, mode=MODES[boundary]))
    assert (G.H @ G).svd().method == L.svd().method != "svd"
    assert L.svd().s == pytest.approx(np.linalg.svd(G.to_matrix(), compute_uv=False) ** 2)


def test_gradient_of_a_plane():
    X = sip.L2([(0, 1), (0, 5)], (3, 4), "uniform")
    G = sip.Gradient(X)
    down, across = G.codomain.split(G @ (lambda t: 2 * t[:, 0] - 7 * t[:, 1]))
    assert (down, across) == (pytest.approx(np.full((2, 4), 2)), pytest.approx(np.full((3, 3), -7)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.Convolution([1, np.nan], 4), "psf is not finite"),
        (lambda: sip.Convolution(DISC, 9), "psf has shape"),
        (lambda: sip.Convolution([], 9), "psf has shape"),
        (lambda: sip.Convolution(BELL, (0, 3)), "not empty"),
        (lambda: sip.Convolution(BELL, 9, "mirror"), "choose from periodic"),
        (lambda: sip.Gradient(sip.L2((0, 1)), "periodic"), "uniform"),
        (lambda: sip.Gradient((3, 3), axes=2), "axes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()

"""Convolutions from a transfer function or a causal response."""

import numpy as np
import pytest
from enrolled import normal
from scipy import ndimage, signal, special

import spectral_ip as sip


@pytest.mark.parametrize("taps", [1, 4, 9, 30])
def test_causal(taps):
    response, x = normal(0, taps), normal(1, 12, 2)
    assert sip.Convolution.causal(response, (12, 2)) @ x == pytest.approx(signal.lfilter(response, 1, x, axis=0))


@pytest.mark.parametrize("boundary", ["reflect", "wrap", "constant"])
def test_center(boundary):
    psf, x = normal(0, 3, 5), normal(1, 8, 9)
    expected = ndimage.convolve(x, psf, mode=boundary, origin=(-1, 1))
    assert sip.Convolution(psf, x.shape, boundary, center=(0, 3)) @ x == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(7,), (8,), (4, 5)])
@pytest.mark.parametrize("complex", [False, True])
def test_values_of_a_transfer_function(shape, complex):
    H, x = np.fft.fftn(normal(0, *shape, complex=complex)), normal(1, *shape)
    A = sip.Convolution.from_transfer(H, shape)
    assert A @ x == pytest.approx(np.fft.ifftn(H * np.fft.fftn(x)))
    assert (A.svd().method, A.dtype.kind == "c") == ("fft", complex)


def test_frequencies_have_the_units_of_the_grid():
    X = sip.L2((0, 2 * np.pi), 32, "uniform")
    assert sip.Convolution.from_transfer(lambda f: 2j * np.pi * f, X) @ np.sin == pytest.approx(np.cos(X.nodes))
    box = sip.L2([(0, np.pi), (0, 2 * np.pi)], (8, 11), "uniform")
    heat = sip.Convolution.from_transfer(lambda f: np.exp(-4 * np.pi**2 * (f * f).sum(-1) / 10), box, "reflect")
    x = box.sample(lambda t: np.cos(t * [1, 1.5]).prod(-1))
    assert heat @ x == pytest.approx(np.exp(-0.325) * x)
    assert heat.svd().method == "dct"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.Convolution.from_transfer(np.ones(5), 8), "rfftn"),
        (lambda: sip.Convolution.from_transfer(np.cos, sip.L2((0, 1))), "uniform grid"),
        (lambda: sip.Convolution([1, 2], 8, center=2), "index into psf"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("tau", [0.3, 10, 1000])
def test_a_long_response_does_not_wrap_round(tau):
    X = sip.L2((0, 8), 64, "uniform")
    A, u = sip.Convolution.from_transfer(lambda f: 1 / (1 + 2j * np.pi * f * tau), X, "zero"), X.nodes - 4
    exact = np.sqrt(np.pi) / (4 * tau) * np.exp(1 / (16 * tau**2) - u / tau) * special.erfc(1 / (4 * tau) - 2 * u)
    assert A @ np.exp(-4 * u * u) == pytest.approx(exact, abs=1e-5 * exact.max())


def test_a_wide_blur_and_a_long_delay_leave_the_grid():
    wide = sip.Convolution.from_transfer(lambda f: np.exp(-2 * np.pi**2 * ((f * [20, 3]) ** 2).sum(-1)), (8, 9), "zero")
    x, (i, j) = np.zeros((8, 9)), np.indices((8, 9))
    x[0, 0] = 1
    assert wide @ x == pytest.approx(np.exp(-(i**2) / 800 - j**2 / 18) / (120 * np.pi))
    late = sip.Convolution.from_transfer(lambda f: 1 + np.exp(-2j * np.pi * f * 17), 8, "zero")
    assert late.to_matrix() == pytest.approx(np.eye(8), abs=1e-12)


def test_an_endless_response_is_refused():
    with pytest.raises(ValueError, match="lasts too long"):
        sip.Convolution.from_transfer(lambda f: 1 / (1 + 1e12j * f), 8, "zero")

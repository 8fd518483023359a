"""An image that is large enough to be handled in blocks gets the same answer, in few copies of itself."""

import tracemalloc

import numpy as np
import pytest
from enrolled import normal, relative_error
from scipy import fft, ndimage

import spectral_ip as sip
from spectral_ip.linalg import threads
from spectral_ip.regularization.families import binning


@pytest.mark.parametrize("boundary", ["reflect", "wrap"])
def test_answer_and_memory(boundary, monkeypatch):
    monkeypatch.setattr(threads, "_LARGE", 2**20)
    shape, psf = (1100, 1024), sip.problems.gaussian_psf(3)
    y = ndimage.gaussian_filter(normal(0, *shape), 4, mode=boundary) + 1e-3 * normal(1, *shape)
    sip.solve(sip.Convolution(psf, (99, 99), boundary), y[:99, :99])
    tracemalloc.start()
    solution = sip.solve(sip.Convolution(psf, shape, boundary), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    forward, back = (fft.dctn, fft.idctn) if boundary == "reflect" else (fft.fftn, fft.ifftn)
    corner = np.eye(1, y.size).reshape(shape)
    d = forward(ndimage.gaussian_filter(corner, 3, mode=boundary)) / forward(corner)
    factors = abs(d) ** 2 / (abs(d) ** 2 + solution.parameter)
    assert relative_error(solution.x, back(forward(y) * d.conj() / (abs(d) ** 2 + solution.parameter))) < 1e-10
    assert solution.dof == pytest.approx(factors.sum())
    assert boundary == "wrap" or peak < 7 * y.nbytes


def test_binning_does_not_depend_on_the_blocks(monkeypatch):
    A = sip.Convolution([[1, 3, 1]] * 3, (100, 120), "periodic")
    spectrum = sip.solve(A, normal(0, 100, 120, 2), sip.Tikhonov(1.0)).fits[0].family.spectrum
    whole = binning.binned(spectrum.columns([0, 1]))
    monkeypatch.setattr(binning, "_BLOCK", 999)
    blocked = binning.binned(spectrum)
    for name in ("s", "data", "trace"):
        assert getattr(blocked, name) == pytest.approx(getattr(whole, name), rel=1e-9)
    assert blocked.data.sum(axis=0) == pytest.approx(1)

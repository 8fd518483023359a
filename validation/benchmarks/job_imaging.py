"""Deblurring beside scikit-image and PyLops, and tomography beside a sweep of SciPy's lsqr."""

import subprocess
import sys

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.optimize
import scipy.signal
import scipy.sparse.linalg
from harness import Row, job, relative_error, timed, with_noise

import spectral_ip as sip

PSF = sip.problems.gaussian_psf(3)

# Linux carries the peak of a parent over into getrusage, but not into VmHWM.
LARGE = """
import re, time, numpy as np, spectral_ip as sip
x, psf = sip.problems.phantom(4096), sip.problems.gaussian_psf(3)
y = sip.Convolution(psf, x.shape) @ x
y += 0.01 * np.sqrt(np.mean(y**2)) * np.random.default_rng(0).standard_normal(y.shape)
start = time.perf_counter()
found = sip.solve(sip.Convolution(psf, y.shape), y).x
seconds, peak = time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(seconds, int(peak) * 1024, np.linalg.norm(found - x) / np.linalg.norm(y - x))
"""


def photograph(n):
    from skimage import data, transform

    x = transform.resize(data.camera() / 255, (n, n))
    return x, with_noise(scipy.ndimage.gaussian_filter(x, 3, mode="reflect", truncate=4), 0.01)


def least_error(x, y):
    """The error of the best λ, from SciPy alone: the blur's eigenvalues are those that it gives a corner pixel."""
    corner = np.zeros(len(x))
    corner[0] = 1
    line = scipy.fft.dct(scipy.ndimage.gaussian_filter1d(corner, 3, mode="reflect", truncate=4)) / scipy.fft.dct(corner)
    d, truth, data = np.outer(line, line), scipy.fft.dctn(x, norm="ortho"), scipy.fft.dctn(y, norm="ortho")
    return scipy.optimize.minimize_scalar(
        lambda t: relative_error(d * data / (d * d + 10**t), truth), bounds=(-6, 0), options={"xatol": 0.01}
    ).fun


def sharpened(n, repeats):
    x, y = photograph(n)
    seconds, solution = timed(lambda: sip.solve(sip.Convolution(PSF, y.shape, "reflect"), y), repeats)
    excess = relative_error(solution.x, x) / least_error(x, y)
    return seconds, solution, (f"error {excess:.3f}× the best λ's", excess < 1.1)


@job("deblur")
def deblur():
    import pylops
    from skimage.restoration import unsupervised_wiener

    ours, solution, verdict = sharpened(1024, 15)
    y = solution.y
    peer, _ = timed(lambda: unsupervised_wiener(y, PSF, rng=0), repeats=3)
    yield Row("deblur", ours, "`unsupervised_wiener`", peer, 20, *verdict)

    def by_pylops():
        blur = pylops.signalprocessing.Convolve2D(y.shape, PSF, offset=(12, 12))
        return scipy.sparse.linalg.lsqr(blur, y.ravel(), damp=np.sqrt(solution.parameter))

    yield Row("deblur", ours, "PyLops with `lsqr`, λ given", timed(by_pylops, repeats=1)[0], None, *verdict)
    large, _, verdict = sharpened(3240, 3)
    yield Row("deblur ×10", large, "ten times `deblur`", 10 * ours, None, *verdict)
    seconds, peak, gain = map(float, subprocess.check_output([sys.executable, "-c", LARGE]).split())
    check = f"peak {peak / 1e9:.2f} GB with both images; error {gain:.2f}× the blurred one's"
    yield Row("deblur 4096²", seconds, "1.8 × 16 times `deblur`", 1.8 * 16 * ours, 1, check, peak < 2e9 and gain < 1)


@job("deblur-zero")
def deblur_zero():
    x, psf = sip.problems.phantom(256), sip.problems.gaussian_psf(2)

    def blur(image):
        return scipy.signal.fftconvolve(image.reshape(x.shape), psf, "same").ravel()

    y, D = with_noise(blur(x), 0.01), scipy.sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(255, 256))
    ours, solution = timed(
        lambda: sip.solve(sip.Convolution(psf, x.shape, "zero"), y.reshape(x.shape), penalty=sip.Gradient(x.shape)), 1
    )
    penalty = solution.parameter * scipy.sparse.kronsum(D.T @ D, D.T @ D)
    normal = scipy.sparse.linalg.LinearOperator(penalty.shape, lambda v: blur(blur(v)) + penalty @ v, dtype=float)
    peer, (found, _) = timed(lambda: scipy.sparse.linalg.cg(normal, blur(y), rtol=1e-10), repeats=1, warm_up=int)
    gap = relative_error(solution.x.ravel(), found)
    yield Row("deblur-zero", ours, "SciPy's `cg`, λ given", peer, None, f"{gap:.0e} from its solution", gap < 1e-5)


@job("tomography")
def tomography():
    from skimage import data, transform

    yield scan("tomography", sip.problems.phantom(128))
    yield scan("tomography, smooth edges", transform.resize(data.shepp_logan_phantom(), (128, 128)))


def scan(name, image):
    A, x = sip.problems.parallel_beam(128, 120).matrix, image.ravel()
    y = with_noise(A @ x, 0.02)

    def sweep(lams):
        return [scipy.sparse.linalg.lsqr(A, y, damp=np.sqrt(lam), atol=1e-6, btol=1e-6)[0] for lam in lams]

    ours, solution = timed(lambda: sip.solve(A, y))
    peer, found = timed(lambda: sweep(np.logspace(-1, 3, 12)), repeats=1, warm_up=lambda: sweep([1000]))
    excess = relative_error(solution.x, x) / min(relative_error(one, x) for one in found)
    return Row(name, ours, "`lsqr`, 12 λ", peer, 10, f"error {excess:.3f}× the sweep's best", excess < 1.15)

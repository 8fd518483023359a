"""Bounds beside L-BFGS-B, total variation beside PyLops' split Bregman, and spikes beside scikit-learn's LassoCV."""

import subprocess
import sys
import warnings

import numpy as np
import scipy.fft
import scipy.optimize
from harness import Row, job, relative_error, timed, with_noise

import spectral_ip as sip

PSF = sip.problems.gaussian_psf(2)
SWEEP = 2.0 ** np.arange(-4, 6)
"""The peer's values of λ, over the one that was chosen."""

LARGE = """
import re, time, numpy as np, spectral_ip as sip
x, psf = sip.problems.phantom(1024), sip.problems.gaussian_psf(2)
y = sip.Convolution(psf, x.shape) @ x
y += 0.01 * np.sqrt(np.mean(y**2)) * np.random.default_rng(0).standard_normal(y.shape)
start = time.perf_counter()
found = sip.solve(sip.Convolution(psf, y.shape), y, penalty=sip.TotalVariation()).x
seconds, peak = time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(seconds, int(peak) * 1024, np.linalg.norm(found - x) / np.linalg.norm(y - x))
"""


def camera(n):
    from skimage import data, transform

    return transform.resize(data.camera() / 255, (n, n))


def transfer(n):
    """The blur's real transform, for peers that use SciPy alone."""
    return scipy.fft.rfft2(np.roll(np.pad(PSF, (0, n - len(PSF))), -(len(PSF) // 2), (0, 1))).real


def filtered(x, gains):
    return scipy.fft.irfft2(scipy.fft.rfft2(x.reshape(len(gains), -1)) * gains, (len(gains),) * 2)


def deblurred(x, repeats, **options):
    y = with_noise(filtered(x, transfer(len(x))), 0.01)
    return timed(lambda: sip.solve(sip.Convolution(PSF, y.shape, "periodic"), y, **options), repeats)


@job("bounded")
def bounded():
    ours, solution = deblurred(sip.problems.phantom(128), 5, bounds=(0, None))
    gains = transfer(128)
    hessian, pull = gains**2 + solution.parameter, filtered(solution.y, gains).ravel()

    def functional(x):
        product = filtered(x, hessian).ravel()
        return x @ (product / 2 - pull), product - pull

    def lbfgsb(steps, callback=None):
        options, box = {"maxiter": steps, "ftol": 0, "gtol": 0}, scipy.optimize.Bounds(0, np.inf)
        return scipy.optimize.minimize(functional, 0 * pull, jac=True, bounds=box, callback=callback, options=options).x

    iterates = []
    exact = lbfgsb(800, lambda x: iterates.append(x.copy()))
    steps = 1 + np.argmax([relative_error(x, exact) < 1e-4 for x in iterates])
    peer, gap = timed(lambda: lbfgsb(steps), 1)[0], relative_error(solution.x.ravel(), exact)
    yield Row("bounded", ours, "L-BFGS-B, λ given", peer, 1, f"{gap:.0e} from the minimiser", gap < 1e-4)
    x = sip.problems.phantom(405)
    large, solution = deblurred(x, 1, bounds=(0, None))
    yield tenfold("bounded", large, ours, solution, x)


def tenfold(name, seconds, small, solution, x):
    gain = relative_error(solution.x, x) / relative_error(solution.y, x)
    check = f"error {gain:.2f}× the blurred image's"
    return Row(f"{name} ×10", seconds, f"ten times `{name}`", 10 * small, None, check, gain < 1)


def beside_split_bregman(name, ours, solution, operator, x, target, allowed):
    """The peer shrinks by about the mean gradient, which is where it converges soonest, for 10 × 3 × 5 steps."""
    import pylops

    differences = [pylops.FirstDerivative(x.shape, axis, kind="forward") for axis in (0, 1)]
    threshold, y = np.abs(np.diff(x)).mean(), solution.y.ravel()

    def sweep(factors):
        for lam in solution.parameter * factors:
            weights = {"mu": 2 * threshold**2 / lam, "epsRL1s": [threshold] * 2}
            pylops.optimization.sparsity.splitbregman(
                operator, y, differences, niter_outer=10, niter_inner=3, iter_lim=5, tol=0, **weights
            )

    peer = timed(lambda: sweep(SWEEP), 1, warm_up=lambda: sweep(SWEEP[:1]))[0]
    lams = solution.parameter * 2.0 ** np.arange(2, -3.1, -0.5)
    path = sip.path(
        solution.problem.operator, solution.y, parameters=lams, penalty=sip.TotalVariation(), tolerance=5e-3
    )
    excess = relative_error(solution.x, x) / min(relative_error(one.x, x) for one in path)
    return Row(name, ours, "`splitbregman`, 10 λ", peer, target, f"error {excess:.2f}× the best λ's", excess < allowed)


@job("tv-deblur")
def tv_deblur():
    import pylops

    x, gains = camera(128), transfer(128)
    ours, solution = deblurred(x, 5, penalty=sip.TotalVariation())
    blur = pylops.FunctionOperator(*[lambda v: filtered(v, gains).ravel()] * 2, x.size)
    yield beside_split_bregman("tv-deblur", ours, solution, blur, x, 10, 1.1)
    large, solution = deblurred(x := camera(405), 1, penalty=sip.TotalVariation())
    yield tenfold("tv-deblur", large, ours, solution, x)


@job("tv-memory")
def tv_memory():
    seconds, peak, gain = map(float, subprocess.check_output([sys.executable, "-c", LARGE]).split())
    small = deblurred(sip.problems.phantom(128), 1, penalty=sip.TotalVariation())[0]
    check = f"peak {peak / 1e9:.2f} GB; error {gain:.2f}× the blurred image's"
    yield Row("tv-memory", seconds, "64 times the same at 128²", 64 * small, None, check, peak < 1e9 and gain < 1)


@job("tv-tomography")
def tv_tomography():
    import pylops

    x, A = camera(64), sip.problems.parallel_beam(64, 20)
    matrix, y = A.matrix, with_noise(A @ x, 0.01).ravel()
    ours, solution = timed(
        lambda: sip.solve(sip.asoperator(matrix, sip.Euclidean(x.shape)), y, penalty=sip.TotalVariation()), 3
    )
    yield beside_split_bregman("tv-tomography", ours, solution, pylops.MatrixMult(matrix), x, 3, 1.25)


@job("spikes")
def spikes():
    from sklearn.linear_model import LassoCV

    rng, square = np.random.default_rng(0), (np.subtract.outer(np.arange(256), np.arange(256)) / 4) ** 2
    A, x = (1 - square) * np.exp(-square / 2), np.zeros(256)
    x[rng.choice(256, 10, replace=False)] = rng.choice([-1, 1], 10) * rng.uniform(0.3, 1, 10)
    y = with_noise(A @ x, 0.01)
    ours, solution = timed(lambda: sip.solve(A, y, penalty=sip.Sparsity()))
    with warnings.catch_warnings(action="ignore"):
        peer, lasso = timed(lambda: LassoCV(fit_intercept=False).fit(A, y), 3)
    excess = relative_error(solution.x, x) / relative_error(lasso.coef_, x)
    yield Row("spikes", ours, "`LassoCV`", peer, 3, f"error {excess:.2f}× the peer's", excess < 1)

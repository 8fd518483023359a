"""Bare 2000 × 2000 matrices with 1% noise and λ chosen, beside RidgeCV."""

import numpy as np
import scipy.linalg
from harness import Row, job, relative_error, timed, with_noise

import spectral_ip as sip


def gravity(t):
    return 0.25 / (0.25**2 + (t[:, None] - t) ** 2) ** 1.5 / len(t)


def volterra(t):
    return np.tri(len(t)) / len(t)


def problem(make_matrix, n):
    t = (np.arange(n) + 0.5) / n
    A, x = make_matrix(t), np.sin(np.pi * t) + np.sin(2 * np.pi * t) / 2
    return A, x, with_noise(A @ x, 0.01)


def beside_ridge(name, make_matrix, target):
    from sklearn.linear_model import RidgeCV

    A, _, y = problem(make_matrix, 2000)
    ours, solution = timed(lambda: sip.solve(A, y), repeats=9)
    peer, _ = timed(lambda: RidgeCV(np.logspace(-10, 2, 50), fit_intercept=False).fit(A, y), repeats=3)
    u, s, vh = scipy.linalg.svd(A)
    gap = relative_error(solution.x, vh.T @ (s / (s**2 + solution.parameter) * (u.T @ y)))
    return Row(name, ours, "`RidgeCV`, 50 λ", peer, target, f"{gap:.0e} from the SVD's solution", gap < 1e-8)


@job("dense")
def dense():
    row = beside_ridge("dense", gravity, 20)
    yield row
    A, x, y = problem(gravity, 6325)
    large, solution = timed(lambda: sip.solve(A, y), repeats=3)
    error = relative_error(solution.x, x)
    check = f"error {error:.1%}"
    yield Row("dense ×10", large, "ten times `dense`", 10 * row.ours, None, check, error < 0.05)


@job("dense-penalty")
def dense_penalty():
    A, _, y = problem(gravity, 2000)
    D = np.diff(np.eye(2000), 2, axis=0)
    ours, solution = timed(lambda: sip.solve(A, y, penalty=D))
    peer, _ = timed(lambda: sip.solve(A, y, penalty=sip.Derivative(sip.Euclidean(2000), 2)))
    stacked = np.vstack([np.sqrt(solution.parameter) * D, A])
    gap = relative_error(solution.x, scipy.linalg.lstsq(stacked, np.r_[np.zeros(len(D)), y], lapack_driver="gelsy")[0])
    yield Row("dense-penalty", ours, "twice `Derivative`", 2 * peer, 1, f"{gap:.0e} from QR's solution", gap < 1e-8)


@job("full-rank")
def full_rank():
    yield beside_ridge("full-rank", volterra, 5)


@job("small")
def small():
    A, x, y = problem(gravity, 64)
    (ours, solution), (peer, _) = timed(lambda: sip.solve(A, y), 301), timed(lambda: scipy.linalg.svd(A), 301)
    u, s, vh = scipy.linalg.svd(A)
    best = min(relative_error(vh.T @ (s / (s**2 + lam) * (u.T @ y)), x) for lam in np.logspace(-8, 2, 101))
    excess = relative_error(solution.x, x) / best
    yield Row("small", ours, "12 times SciPy's SVD", 12 * peer, 1, f"error {excess:.2f}× the best λ's", excess < 1.5)

"""Minimisers at a given λ, by each solver, beside CVXPY, scikit-learn's Lasso and scikit-image's TV denoiser."""

import itertools
import time

import cvxpy as cp
import numpy as np
from reporting import conclude
from skimage import data, restoration, transform
from sklearn.linear_model import Lasso

import spectral_ip as sip
from spectral_ip.regularization.routes.convex import minimiser

SIDE = 8
N = SIDE * SIDE
rng = np.random.default_rng(0)
t = np.linspace(0, 1, N)
A = np.exp(-(((np.linspace(0, 1, 80)[:, None] - t) / 0.03) ** 2))
truth = 20.0 * (np.abs(t - 0.3) < 0.1) + 50 * (np.arange(N) == 45)
y, counts = A @ truth + rng.standard_normal(80), rng.poisson(A @ truth + 0.2)
D2, frame = np.diff(np.eye(N), 2, axis=0), rng.standard_normal((N + 9, N)) / 8


def image_variation(x):
    X = cp.reshape(x, (SIDE, SIDE), order="C")
    down = cp.vstack([cp.diff(X, axis=0), np.zeros((1, SIDE))])
    across = cp.hstack([cp.diff(X, axis=1), np.zeros((SIDE, 1))])
    return cp.sum(cp.norm(cp.vstack([cp.vec(down, order="C"), cp.vec(across, order="C")]), axis=0))


PENALTIES = {
    "‖x‖²": (None, 0.01, cp.sum_squares),
    "‖D²x‖²": (D2, 0.01, lambda x: cp.sum_squares(D2 @ x)),
    "‖x‖₁": (sip.Sparsity(), 0.5, cp.norm1),
    "‖D²x‖₁": (sip.Sparsity(D2), 0.5, lambda x: cp.norm1(D2 @ x)),
    "frame": (sip.Sparsity(frame), 0.5, lambda x: cp.norm1(frame @ x)),
    "TV": (sip.TotalVariation(), 0.5, lambda x: cp.norm1(cp.diff(x))),
    "TV of an image": (sip.TotalVariation((SIDE, SIDE)), 0.5, image_variation),
}
EQUATIONS = np.array([np.ones(N), t]), np.array([truth.sum(), t @ truth])


def by_cvxpy(penalty, lam, options):
    x = cp.Variable(N)
    poisson = "misfit" in options
    misfit = 2 * cp.sum(A @ x) - 2 * counts @ cp.log(A @ x + 0.2) if poisson else cp.sum_squares(A @ x - y)
    held = [x >= 0] * poisson + [x >= 0, x <= 22] * ("bounds" in options)
    held += [EQUATIONS[0] @ x == EQUATIONS[1]] * ("constraints" in options)
    accuracy = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-13, "tol_feas": 1e-12}
    cp.Problem(cp.Minimize(misfit + lam * penalty(x)), held).solve(cp.CLARABEL, **accuracy)
    return x.value


def distance(x, reference):
    return np.linalg.norm(x - reference) / np.linalg.norm(reference)


worst, sizes = {}, (minimiser.ACTIVE_SET_UP_TO, minimiser.RESCUED_UP_TO)
extras = {"bounds": (0, 22)}, {"constraints": EQUATIONS}, {"misfit": sip.Poisson(0.2)}
for (name, (penalty, lam, formula)), *chosen in itertools.product(PENALTIES.items(), *([{}, one] for one in extras)):
    options = {key: value for one in chosen for key, value in one.items()}
    reference, line = by_cvxpy(formula, lam, options), f"{name:15} {' '.join(options):26}"
    for minimiser.ACTIVE_SET_UP_TO, minimiser.RESCUED_UP_TO in ((0, 0), sizes):
        start = time.process_time()
        found = sip.solve(A, counts if "misfit" in options else y, sip.Tikhonov(lam), penalty=penalty, **options)
        worst[found.method] = max(worst.get(found.method, 0), gap := distance(found.x, reference))
        line += f" {found.method:>10} {gap:.0e} {time.process_time() - start:5.2f} s"
    print(line)

for rows, columns in (60, 200), (400, 3000):
    M = rng.standard_normal((rows, columns))
    b = M[:, : rows // 10].sum(axis=1) + 0.3 * rng.standard_normal(rows)
    found = sip.solve(M, b, sip.Tikhonov(0.1 * rows), penalty=sip.Sparsity())
    lasso = Lasso(0.05, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(M, b)
    worst[f"Lasso, {found.method}"] = distance(found.x, lasso.coef_)

noisy = transform.resize(data.camera() / 255, (64, 64)) + 0.1 * rng.standard_normal((64, 64))
found = sip.solve(sip.Identity(sip.Euclidean((64, 64))), noisy, sip.Tikhonov(0.2), penalty=sip.TotalVariation())
worst["scikit-image"] = distance(found.x, restoration.denoise_tv_chambolle(noisy, 0.1, eps=0, max_num_iter=50_000))
conclude({f"{name}: at most {gap:.1e} apart, under 1e-4": gap < 1e-4 for name, gap in worst.items()})

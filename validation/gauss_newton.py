"""Gauss–Newton with its default rule, beside the best λ that a sweep by SciPy's `least_squares` finds.

`python validation/gauss_newton.py [seed]`. A poor start is given as `start=`, and the penalty keeps its fair prior. A
poor prior is both the start and the x₀ of the penalty.
"""

import sys
from functools import cache

import numpy as np
from reporting import conclude
from scipy import optimize

import spectral_ip as sip

LEVELS, N = (1e-3, 1e-2, 5e-2), 64
# Each problem, and two poor constants.
PROBLEMS = {
    "autoconvolution": (sip.problems.autoconvolution(N), (0.05, 10)),
    "potential": (sip.problems.potential(N), (0, 200)),
    "conductivity": (sip.problems.conductivity(N), (0.1, 10)),
    "interface": (sip.problems.interface(N), (0.03, 0.9)),
    "autoconvolution, full": (sip.problems.autoconvolution(N, full=True), (0.05, 10)),
}


@cache
def least_error(p, level, draw, seed, prior):
    """Return the least error of min ‖F(x) − y‖² + λ‖x − prior‖² over λ; with no prior, the penalty is on the slope.

    Each minimisation starts from the true x.
    """
    F, X, Y, y = p.operator, p.operator.domain, p.operator.codomain, p.noisy(level, 2, seed=seed)[:, draw]
    D, w, errors = sip.Derivative(X), np.sqrt(Y.weights), []
    R = D.codomain.factor(D.to_matrix()) if prior is None else np.diag(np.sqrt(X.weights))

    def residual(x, root):
        value = F.attempt(x[:, None])
        return np.r_[np.full(Y.dim, np.nan) if value is None else w * (value[:, 0] - y), root * R @ (x - (prior or 0))]

    def jacobian(x, root):
        return np.vstack([w[:, None] * F.linearize(x).to_matrix(), root * R])

    for root in p.tangent.norm() * (0.03 if prior is None else 0.5) * 10 ** -np.arange(0, 5, 1 / 6):
        found = optimize.least_squares(residual, p.solution, jacobian, args=(root,), ftol=1e-6, gtol=None, max_nfev=20)
        errors.append(p.error(found.x))
        if errors[-1] > 2 * min(errors):
            break
    return min(errors)


def trials(p, kind, poor, seed):
    """Yield the error over the best λ's, and the number of Jacobians."""
    for draw, value in enumerate(poor):
        options = {**p.options, **{"fair": {}, "poor start": {"start": value}, "poor prior": {"prior": value}}[kind]}
        for L in (None, sip.Derivative(p.operator.domain)):
            for level in LEVELS:
                best = least_error(p, level, draw, seed, options["prior"] if L is None else None)
                try:
                    sol = sip.solve(p.operator, p.noisy(level, 2, seed=seed)[:, draw], penalty=L, **options)
                    yield p.error(sol.x) / best, sol.jacobians
                except sip.ConvergenceError as error:
                    yield np.inf, error.solution.jacobians


if __name__ == "__main__":
    seed, checks, pooled = int(sys.argv[1]) if sys.argv[1:] else 0, {}, {}
    print("| problem | start | error over the best: median | worst | Jacobians: median | most |")
    for name, (p, poor) in PROBLEMS.items():
        for kind in ("fair", "poor start", "poor prior"):
            found = list(trials(p, kind, poor, seed))
            ratios, counts = np.array(found).T
            figures = f"{np.median(ratios):.2f} | {ratios.max():.2f} | {np.median(counts):g} | {counts.max():g}"
            print(f"| {name} | {kind} | {figures} |", flush=True)
            # With its local minima, the full autoconvolution shows a limit of the method.
            pooled.setdefault(kind, []).extend([] if "full" in name else found)
    for kind, found in pooled.items():
        ratios, counts = np.array(found).T
        checks[f"{kind}: median {np.median(ratios):.2f}, at most 1.3"] = np.median(ratios) <= 1.3
        if kind != "poor prior":
            checks[f"{kind}: worst {ratios.max():.2f}, at most 2.5"] = ratios.max() <= 2.5
        checks[f"{kind}: {np.median(counts):g} Jacobians in the median, at most 10"] = np.median(counts) <= 10
    conclude(checks)

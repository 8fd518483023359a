"""Filter × rule × route × option: each combination is right against plain NumPy, or refused with the reason.

By default every filter and every rule meets every route and option once. SPECTRAL_IP_EVERY_PAIR=1 runs them all.
"""

import functools
import itertools
import os

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse.linalg
from enrolled import gravity, normal, relative_error, summation

import spectral_ip as sip
from spectral_ip.filters import FILTERS
from spectral_ip.regularization.rules import RULES

BUMP = np.array([1.0, 4, 8, 11, 8, 4, 1]) / 37
ROUTES = {
    "svd": lambda: sip.IntegralOperator(np.minimum, sip.L2((0, 1), 24), np.linspace(0.01, 1, 50)),
    "range finder": lambda: sip.asoperator(gravity(260)[0]),
    "golub-kahan": lambda: sip.asoperator(scipy.sparse.linalg.aslinearoperator(summation(90)[0][:, ::3])),
    "dct": lambda: sip.Convolution(np.convolve(BUMP, BUMP), (48,), "reflect"),
    "fft": lambda: sip.Convolution(np.convolve(BUMP, BUMP[1:]), (48,), "periodic"),
    "kronecker": lambda: sip.kron(summation(12)[0][:, ::2], gravity(8)[0][:, :7]),
    "diagonal": lambda: sip.Multiplication(0.8 ** np.arange(40)),
    "kernel gram": lambda: sip.SamplingOperator(sip.RKHS(sip.kernels.Min()), np.linspace(0.02, 1, 40)),
}
OPTIONS = ["plain", "penalty", "noise", "bounds", "complex", "columns"]


def refusal(route, option, name, rule):
    """Return the reason for which a combination must be refused, or None if it must be answered."""
    if route == "kernel gram" and option in ("bounds", "penalty"):
        return "needs a space with coordinates" if option == "bounds" else "share a null space"
    if option == "bounds":
        if name not in ("tikhonov", "iterated_tikhonov"):
            return "has no form with bounds"
        return "needs filter factors" if RULES[rule]().needs else None
    if rule == "ml" and name in ("tsvd", "cgls", "nu", "nesterov", "landweber"):
        return r"needs r\(s\) > 0"
    if (rule, name) == ("monotone_error", "fractional_tikhonov"):
        return "bounded at 0"
    if (route, rule) == ("diagonal", "loo") and option != "penalty":
        return "is flat"
    if (route, rule) == ("kernel gram", "lcurve") and name in ("tikhonov", "iterated_tikhonov", "showalter", "cgls"):
        return "has no corner"
    return None


@functools.cache
def case(route, option):
    """Return the operator, awkward data (integers, read-only, strided) and the options, with the plain problem."""
    A = ROUTES[route]()
    if route == "kernel gram":
        # The Cholesky factor of the Gram matrix is the operator in orthonormal coordinates.
        M = np.linalg.cholesky(A.domain.kernel(A.points))
        root, truth = np.ones(40), np.linalg.solve(M, np.sin(3 * A.point_list))
    else:
        M, root = A.to_matrix(), np.sqrt(A.domain.weights).ravel()
        truth = np.sin(np.pi * (np.arange(M.shape[1]) + 0.5) / M.shape[1]) ** 2
    m, n = M.shape
    exact = M @ truth * 1e4 / np.abs(M @ truth).max()
    sigma = 60 * np.linspace(0.6, 1.4, m) if option == "noise" else np.full(m, 60.0)
    y = np.rint(exact[:, None] + 0.9 * sigma[:, None] * normal(7, m, 2)).astype(int)
    y = y if option == "columns" else (y[:, 0] + 1j * y[:, 1]) / np.sqrt(2) if option == "complex" else y[:, 0]
    y = np.repeat(y, 2, axis=0)[::2].reshape(*A.codomain.shape, *y.shape[1:])
    y.flags.writeable = False
    options, L = {"noise": sigma.reshape(A.codomain.shape)}, np.diag(root)
    if option == "penalty":
        L = np.diff(np.eye(n), axis=0)
        options["penalty"] = sip.SamplingOperator(A.domain, [0.5]) if route == "kernel gram" else L
        if route in ("dct", "fft"):
            options["penalty"] = sip.Gradient((n,), boundary="reflect" if route == "dct" else "periodic")
            L = options["penalty"].to_matrix()
    if option == "bounds":
        options["bounds"] = (0, None)
    if route == "golub-kahan":
        options["method"] = route
    weights = sigma**-2 / np.sum(sigma**-2) * A.codomain.weights.sum()
    return A, y, options, (M, np.sqrt(weights), L)


def plain_solution(M, root, L, y, filter, bounded):
    """Solve by the textbook's dense formulas, with iterations where the filter is one."""
    M, y = M * root[:, None], y * root
    if bounded:
        x = np.zeros(M.shape[1])
        for _ in range(getattr(filter, "order", 1)):
            x = scipy.optimize.nnls(
                np.vstack([M, filter.lam**0.5 * L]), np.r_[y, filter.lam**0.5 * L @ x], maxiter=9999
            )[0]
        return x
    null = scipy.linalg.null_space(L)
    free = null @ np.linalg.pinv(M @ null)
    inverse = (np.eye(M.shape[1]) - free @ M) @ np.linalg.pinv(L, 1e-10)
    u, s, vh = np.linalg.svd(M @ inverse, full_matrices=False)
    kept = s > 1e-13 * s[0]
    u, s, vh, rest = u[:, kept], s[kept], vh[kept], y - M @ free @ y
    beta = u.T @ rest
    if isinstance(filter, sip.CGLS):
        level = np.append(0, np.cumsum(np.diff(s) < -1e-9 * s[1:]))
        sigma, sizes = s[np.unique(level, return_index=True)[1]], np.sqrt(np.bincount(level, abs(beta) ** 2))
        basis, vector = np.zeros((len(sigma), 0)), sigma * sizes
        for _ in range(min(filter.iterations, len(sigma))):
            basis = np.linalg.qr(np.column_stack([basis, vector]))[0]
            vector = sigma**2 * basis[:, -1]
        z = (basis @ np.linalg.lstsq(sigma[:, None] * basis, sizes)[0] / sizes)[level] * beta
    elif isinstance(filter, sip.TSVD):
        z = beta / s * (np.arange(len(s)) < filter.rank)
    elif isinstance(filter, sip.IterativeFilter):
        z = filter.g((s / s[0]) ** 2) * s * beta / s[0] ** 2
    else:
        z = beta / s if filter.lam == 0 else 0 * beta if filter.lam == np.inf else filter.g(s**2) * s * beta
    return inverse @ (vh.T @ z) + free @ y


def pairs(shift):
    if os.environ.get("SPECTRAL_IP_EVERY_PAIR"):
        return list(itertools.product(FILTERS, RULES))
    return [(list(FILTERS)[(i + shift) % len(FILTERS)], rule) for i, rule in enumerate(RULES)]


@pytest.mark.parametrize(("route", "option"), list(itertools.product(ROUTES, OPTIONS)))
def test_right_or_refused(route, option):
    A, y, options, (M, root, L) = case(route, option)
    a, b = 3e-31, 7e19
    rescaled = {**options, "noise": b * options["noise"]}
    faults = []
    for name, rule in [("tikhonov", "auto"), *pairs(list(ROUTES).index(route) + 3 * OPTIONS.index(option))]:
        if reason := refusal(route, option, name, rule):
            with pytest.raises((sip.ParameterChoiceError, ValueError, TypeError), match=reason):
                sip.solve(A, y, name, rule, **options)
            continue
        solution = sip.solve(A, y, name, rule, **options)
        one = solution.column(1) if option == "columns" else solution
        x, scaled = solution.x, sip.solve(a * A, b * y, name, rule, **rescaled).x * (a / b)
        if route == "kernel gram":
            x, scaled = (np.linalg.solve(M, f(A.points)) for f in (x, scaled))
        expected = plain_solution(M, root, L, one.y.ravel(), one.filter, option == "bounds")
        found = x[..., 1].ravel() if option == "columns" else x.ravel()
        # A textbook rule may choose to invert rounding error, and then only the fitted data are determined.
        amplified = np.linalg.norm(expected) > 1e4 * np.linalg.norm(one.y) / np.linalg.norm(M, 2)
        gap = relative_error(M @ found, M @ expected) if amplified else np.linalg.norm(found - expected)
        # The fractional filter's gain falls only as √σ, so it matters at which σ near rounding level the rank is cut.
        direct = 1e-5 if name == "fractional_tikhonov" else 1e-7
        if gap > (1e-2 if amplified else (1e-4 if route == "golub-kahan" else direct) * np.linalg.norm(expected)):
            faults.append(f"{name}, {rule}: {solution} is off by {gap:.1e}")
        if not amplified and np.linalg.norm(scaled - x) > 1e-3 * np.linalg.norm(x):
            faults.append(f"{name}, {rule}: rescaling moves {solution} by {relative_error(scaled, x):.1e}")
        if (option, name, rule) == ("plain", "tikhonov", "auto"):
            assert solution.method == route
    assert not faults, "\n".join(faults)

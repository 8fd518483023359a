"""phillips at n = 256: 5 filters × 4 rules × 3 noise levels × 100 draws, beside pytikhonov's time for one solve."""

import numpy as np
from harness import Row, job, timed

import spectral_ip as sip

FILTERS = ["tikhonov", "iterated_tikhonov", "tsvd", "landweber", "cgls"]
RULES = ["gcv", "lcurve", "quasiopt", "discrepancy"]
LEVELS, DRAWS = [1e-1, 1e-2, 1e-3], 100


def our_time(filters, rules=RULES, draws=DRAWS):
    """Time whole studies. Each builds its own operator, and pays for its SVD."""
    return timed(lambda: sip.compare(sip.problems.phillips(256), filters, rules, LEVELS, draws, progress=False))


def gap_to_single_solves(study, draws=(0, 37, 99)):
    """Return the largest relative difference between the study's errors and those of separate calls of `solve`."""
    p, gaps = sip.problems.phillips(256), []
    for case in study.cases:
        data = p.noisy(case.noise_level, DRAWS)
        rule = sip.Discrepancy(p.delta(case.noise_level)) if case.rule == "discrepancy" else case.rule
        gaps += [p.error(sip.solve(p.operator, data[:, j], case.filter, rule).x) / case.errors[j] - 1 for j in draws]
    return np.abs(gaps).max()


def peer_time():
    """Return pytikhonov's time for one solve by Tikhonov and GCV, given its factorisation."""
    import pytikhonov

    p = sip.problems.phillips(256)
    root = np.sqrt(p.operator.domain.weights)[:, None]
    A, L, data = root * p.operator.to_matrix() / root.T, np.eye(256), root * p.noisy(0.01, 50)
    factors = pytikhonov.TikhonovFamily(A, L, data[:, 0]).gsvd
    seconds, _ = timed(lambda: [pytikhonov.gcvmin(pytikhonov.TikhonovFamily(A, L, y, gsvd=factors)) for y in data.T])
    return seconds / data.shape[1]


@job("study")
def study():
    each = peer_time()
    for name, filters, target in [
        ("study", FILTERS, 30),
        ("study, all 7 filters", [*FILTERS, "nu", "showalter"], None),
    ]:
        ours, result = our_time(filters)
        solves, gap = len(result.cases) * DRAWS, gap_to_single_solves(result)
        peer = f"pytikhonov, {solves:,} times one solve"
        yield Row(name, ours, peer, each * solves, target, f"errors within {gap:.0e} of single solves'", gap < 1e-6)


@job("study-default")
def study_default():
    each, (ours, result) = peer_time(), our_time("tikhonov", "auto", 400)
    gap, ratio = gap_to_single_solves(result), np.median([case.ratios for case in result.cases])
    check = f"errors within {gap:.0e} of single solves'; {ratio:.2f}× the best λ's"
    yield Row(
        "study-default", ours, "pytikhonov, 1,200 times one solve", 1200 * each, 5, check, gap < 1e-6 and ratio < 1.1
    )

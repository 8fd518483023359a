"""Monte Carlo: do the 95% bands cover what they claim to?

A noise band claims to hold the noise-free regularised solution. The posterior band claims to hold a truth drawn
from the prior. The noise level is estimated afresh from every draw.
"""

import numpy as np
from reporting import conclude

import spectral_ip as sip

DRAWS, NOISE, LAM = 1000, 2e-3, 1e-5
rng = np.random.default_rng(0)
X = sip.L2((0, 1), n=40)
A = sip.IntegralOperator(lambda s, t: np.exp(-50 * (s - t) ** 2), X, np.linspace(0, 1, 100))
exact = A @ (lambda t: np.sin(np.pi * t) ** 2)
problem = sip.prepare(A)


def coverage(band_and_target):
    pairs = (band_and_target() for _ in range(DRAWS))
    return np.mean([(lower <= target) & (target <= upper) for (lower, upper), target in pairs])


def noise_band(filter):
    target = problem.solve(exact, filter).x
    return coverage(lambda: (problem.solve(exact + NOISE * rng.standard_normal(100), filter).band(), target))


def posterior_band():
    # With 100 samples weighted 1/100, the noise along a unit vector is NOISE/10.
    truth = NOISE / 10 / np.sqrt(LAM) * rng.standard_normal(40) / np.sqrt(X.weights)
    solution = problem.solve(A @ truth + NOISE * rng.standard_normal(100), sip.Tikhonov(LAM))
    return solution.posterior().band(), truth


filters = [sip.Tikhonov(LAM), sip.TSVD(rank=9), sip.Landweber(5000), sip.NuMethod(150)]
shares = {f"noise band, {filter}": noise_band(filter) for filter in filters}
shares["posterior band"] = coverage(posterior_band)
conclude({f"{name}: {share:.1%} of {DRAWS} draws × 40 nodes": 0.93 <= share <= 0.97 for name, share in shares.items()})

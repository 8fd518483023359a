"""Monte Carlo: do the 95% bands cover what they claim to?

A noise band claims to hold the noise-free regularised solution. The posterior band claims to hold a truth drawn
from the prior. The noise level is estimated afresh from every draw.
With bounds, only nodes whose target is off the bound count.
"""

import numpy as np
from reporting import conclude

import spectral_ip as sip

DRAWS, NOISE, LAM = 1000, 2e-3, 1e-5
BOUNDED_DRAWS = 200
rng = np.random.default_rng(0)
X = sip.L2((0, 1), n=40)
A = sip.IntegralOperator(lambda s, t: np.exp(-50 * (s - t) ** 2), X, np.linspace(0, 1, 100))
exact = A @ (lambda t: np.sin(np.pi * t) ** 2)
problem = sip.prepare(A)


def coverage(band_and_target, draws=DRAWS):
    pairs = (band_and_target() for _ in range(draws))
    return np.mean([(lower <= target) & (target <= upper) for (lower, upper), target in pairs])


def noise_band(filter):
    target = problem.solve(exact, filter).x
    return coverage(lambda: (problem.solve(exact + NOISE * rng.standard_normal(100), filter).spread().band(), target))


def posterior_band():
    # With 100 samples weighted 1/100, the noise along a unit vector is NOISE/10.
    truth = NOISE / 10 / np.sqrt(LAM) * rng.standard_normal(40) / np.sqrt(X.weights)
    solution = problem.solve(A @ truth + NOISE * rng.standard_normal(100), sip.Tikhonov(LAM))
    return solution.posterior().band(), truth


def bounded_band():
    bounded, filter = sip.prepare(A, bounds=(0, None)), sip.Tikhonov(LAM)
    target = bounded.solve(exact, filter).x

    def draw():
        lower, upper = bounded.solve(exact + NOISE * rng.standard_normal(100), filter).spread(100).band()
        return (lower[target > 0], upper[target > 0]), target[target > 0]

    return coverage(draw, BOUNDED_DRAWS)


# The default rule's λ leaves a bias in the residual, which the estimate of the noise must see through.
usual = problem.solve(exact + NOISE * np.random.default_rng(1).standard_normal(100)).filter
filters = [usual, sip.Tikhonov(LAM), sip.TSVD(rank=9), sip.Landweber(5000), sip.NuMethod(150)]
shares = {f"noise band, {filter}": noise_band(filter) for filter in filters}
shares["posterior band"] = coverage(posterior_band)
shares["bootstrap band, x ≥ 0"] = bounded_band()
conclude({f"{name}: {share:.1%}": 0.93 <= share <= 0.97 for name, share in shares.items()})

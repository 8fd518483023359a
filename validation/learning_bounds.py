"""The bounds of De Vito et al. (2005) on a model with known answers: the noise levels, Theorems 2 and 3, and the rates.

K = min(x, x′), x is uniform on [0, 1], g = 0.5·sin(πx/2) + 0.25·sin(5πx/2), and the noise is uniform on ±0.25.
"""

import matplotlib.pyplot as plt
import numpy as np
from reporting import conclude, save
from scipy import stats
from tqdm import tqdm

import spectral_ip as sip
from spectral_ip import learning

ETA, LAM, DRAWS = 0.05, 0.01, 300
# δ₁ and δ₂ (median, 95%), Theorem 3, the excess risk (95%) and bound (16), from an independent run of 300 draws.
EXPECTED = {
    50: (0.027, 0.068, 0.044, 0.093, 0.629, 0.011, 1430),
    400: (0.0095, 0.024, 0.015, 0.036, 0.172, 0.0059, 107),
}


def g(x):
    return 0.5 * np.sin(np.pi * x / 2) + 0.25 * np.sin(5 * np.pi * x / 2)


rho = learning.Distribution(stats.uniform(), g, noise=stats.uniform(-0.25, 0.5), rtol=3e-3)
model = learning.Population(rho, sip.kernels.Min())


def excess_risk(x, y, lam):
    return model.excess_risk(sip.solve(sip.SamplingOperator(model.space, x), y, sip.Tikhonov(lam)).x)


def within_sampling_error(values, level, reference):
    """Whether the reference is a plausible quantile, allowing for its two digits and for the draws of both runs."""
    half_digit = 0.5 * 10 ** (np.floor(np.log10(reference)) - 1)
    margin = 3 * np.sqrt(2 * level * (1 - level) / len(values))
    return (
        np.mean(values < reference - half_digit) - margin <= level <= np.mean(values < reference + half_digit) + margin
    )


checks, approximation = {}, model.approximation_error(LAM)
print("| ℓ | δ₁ median, 95% | δ₂ median, 95% | Theorem 3 | excess risk, 95% | bound (16) | halved | by N(λ) |")
for size, expected in EXPECTED.items():
    rows = []
    for seed in tqdm(range(DRAWS), leave=False, disable=None):
        x, y = rho.sample(size, seed)
        levels = model.noise_levels(x, y)
        rows.append((levels.delta1, levels.delta2, levels.delta2_hs, excess_risk(x, y, LAM)))
    delta1, delta2, hs, risks = np.transpose(rows)
    limits = learning.noise_bounds(size, ETA, rho.M, model.kappa)
    printed, sharper = model.risk_bound(LAM, size, ETA, printed=True), model.dimension_bound(LAM, size, ETA)
    quantiles = [(delta1, 0.5), (delta1, 0.95), (delta2, 0.5), (delta2, 0.95), (risks, 0.95)]
    shown = "| {} | {:.2g}, {:.2g} | {:.2g}, {:.2g} | {t:.3f} | {:.2g} | {:.0f} | {:.0f} | {:.2g} |"
    found = [np.quantile(*pair) for pair in quantiles]
    print(shown.format(size, *found, printed, model.risk_bound(LAM, size, ETA), sharper, t=limits[0]))

    ratios = np.abs(np.sqrt(risks) - approximation) / [learning.residual_bound(LAM, *row[:2], rho.M) for row in rows]
    coverage, larger = np.mean((delta1 <= limits[0]) & (delta2 <= limits[1])), np.median(hs / delta2) - 1
    checks |= {
        f"ℓ = {size}: the five quantiles agree with the reference": all(
            within_sampling_error(*pair, value)
            for pair, value in zip(quantiles, np.delete(expected, [4, 6]), strict=True)
        ),
        f"ℓ = {size}: so do Theorem 3 and (16)": np.allclose([limits[0], printed], expected[4::2], rtol=5e-3),
        f"ℓ = {size}: the Hilbert–Schmidt norm is {larger:.0%} larger than δ₂": 0.05 < larger < 0.2,
        f"ℓ = {size}: Theorem 2 holds on every draw, left over right at most {ratios.max():.3f}": ratios.max() <= 1,
        f"ℓ = {size}: Theorem 3 covers {coverage:.0%} of the draws": coverage >= 1 - ETA,
        f"ℓ = {size}: the bound by N(λ) covers {np.mean(risks <= sharper):.0%}": np.mean(risks <= sharper) >= 1 - ETA,
    }

sizes, far = np.array([25, 50, 100, 200, 400, 800]), np.geomspace(25, 1e6, 14).astype(int)
schedules = {"λ = 0.05·ℓ^(−1/3)": lambda n: 0.05 * n ** (-1 / 3), "λ = ℓ⁻⁴": lambda n: n**-4.0}
figure, axes = plt.subplots(figsize=(7.5, 4.6), layout="constrained")
medians = []
for (name, schedule), colour in zip(schedules.items(), ("C0", "C3"), strict=True):
    risks = np.array([[excess_risk(*rho.sample(n, seed), schedule(n)) for seed in range(12)] for n in sizes])
    medians.append(np.median(risks, axis=1))
    axes.loglog(sizes, medians[-1], "o-", color=colour, label=f"measured, {name}")
    axes.fill_between(sizes, risks.min(axis=1), risks.max(axis=1), color=colour, alpha=0.2, linewidth=0)
good, bad = schedules.values()
axes.loglog(far, [model.risk_bound(good(n), n, printed=True) for n in far], "k:", label="bound (16)")
axes.loglog(far, [model.risk_bound(good(n), n) for n in far], "k--", label="without its factor 2")
axes.loglog(far, [model.dimension_bound(good(n), n) for n in far], "k-", label="bound by N(λ)")
axes.axhline(model.excess_risk(lambda x: 0), color="0.6", linewidth=1, label="predicting zero")
axes.set(xlabel="ℓ", ylabel="excess risk", title="The bounds are for the first schedule, with η = 0.05")
figure.legend(loc="outside right center", frameon=False)
save(figure, "learning_bounds")
checks |= {
    f"the consistent schedule takes the excess risk from {medians[0][0]:.2g} to {medians[0][-1]:.2g}": bool(
        learning.check_schedule(good) and medians[0][-1] < medians[0][0] / 4
    ),
    f"with λ = ℓ⁻⁴ it stays at {medians[1][-1]:.3f}, against 0.014": bool(
        not learning.check_schedule(bad) and abs(medians[1][-1] - 0.014) < 0.001
    ),
}
conclude(checks)

"""Rates of convergence for x = (A*A)^μ w, with saturation: python validation/rates.py

The theory's δ^(2μ/(2μ+1)) is a worst case over w and the noise. It is attained by a w and a noise that both have equal
energy in each decade of σ, provided that every λ chosen lies well inside the spectrum. White noise of the same norm
wastes most of its energy where the filter removes it, so its errors are smaller. But more of it gets through as λ
falls, so its exponent is lower: 2μ/(2μ + 1 + 1/2a) for σᵢ = i⁻ᵃ.
"""

import numpy as np
from reporting import conclude, save

import spectral_ip as sip
from spectral_ip.plot import style

FILTERS = {"tikhonov": "tikhonov", "tsvd": "tsvd", "landweber": "landweber"}
RULES = {"oracle": "oracle", "discrepancy": sip.Discrepancy(tau=2)}
SMOOTHNESSES, TOLERANCE = (0.25, 0.5, 2, 3), 0.02
EXPECTED = {
    (mu, filter, rule): 2 * mu / (2 * mu + 1) for mu in SMOOTHNESSES for filter in FILTERS for rule in RULES
} | {(mu, "tikhonov", rule): cap for mu in (2, 3) for rule, cap in (("oracle", 2 / 3), ("discrepancy", 1 / 2))}


def levels(mu):
    """Return noise levels at which the best σ = √λ runs from 10⁻⁰·⁶ down to 10⁻⁴, or the noise down to 10⁻¹²."""
    return np.geomspace(10 ** -max(0.6 * (2 * mu + 1), 2.5), 10 ** -min(4 * (2 * mu + 1), 12), 9)


def worst_case(mu):
    """σ falls evenly through 12 decades, in steps so small that a truncation is as good as continuous."""
    problem = sip.problems.diagonal(1200, lambda i: 10 ** ((1 - i) / 100), mu)
    return sip.compare(problem, FILTERS, RULES, levels(mu), 1, noise="worst", progress=False)


def white(mu):
    problem = sip.problems.diagonal(2000, 2, mu)
    return sip.compare(problem, FILTERS, ["oracle"], levels(mu), 15, noise="white", progress=False)


if __name__ == "__main__":
    figure, axes = style.panels(2, len(SMOOTHNESSES), (4.9, 4.6))
    checks = {}
    print("   μ  filter     rule         theory  worst-case noise   white noise")
    for i, mu in enumerate(SMOOTHNESSES):
        worst, random = worst_case(mu), white(mu)
        sip.plot.rates(worst, axes[i]).set_title(f"μ = {mu}, worst-case noise")
        sip.plot.rates(random, axes[i + len(SMOOTHNESSES)]).set_title(f"μ = {mu}, white noise, σ = 1/i²")
        beside = {row[1:3]: f"{row[3]:.3f} ± {row[5] - row[3]:.3f}" for row in random.rates().rows}
        for _, filter, rule, exponent, _, high, theory in worst.rates().rows:
            measured, expected = f"{exponent:.3f} ± {high - exponent:.3f}", EXPECTED[mu, filter, rule]
            print(f"{mu:4}  {filter:9}  {rule:11}  {theory:6.3f}  {measured:17}  {beside.get((filter, rule), '')}")
            checks[f"μ = {mu}, {filter}, {rule}: exponent within {TOLERANCE} of {expected:.3f}"] = abs(
                exponent - expected
            ) <= TOLERANCE and np.isclose(theory, expected)
        for _, filter, _, exponent, low, high, _ in random.rates().rows:
            capped = min(mu, 1) if filter == "tikhonov" else mu
            expected = 2 * capped / (2 * capped + 1.25)
            checks[f"μ = {mu}, {filter}, white noise: interval within {TOLERANCE} of {expected:.3f}"] = (
                abs(exponent - expected) <= TOLERANCE + (high - low) / 2
            )
    save(figure, "rates")
    conclude(checks)

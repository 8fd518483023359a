"""Rates of the accelerated, fractional and Lavrentiev filters, and of learning: python validation/further_rates.py

The problems and the noise are the worst cases of rates.py. The learning problem has the kernel min(x, x′) on [0, 1],
whose eigenvalues fall as i⁻², and a regression function Tʳw. Its best excess risk falls as ℓ^(−4r/(4r + 1)).
The a-priori rule takes λ ∝ ℓ^(−2/(4r + 1)). With 40 draws a slope would still be uncertain by about 0.1.
"""

import numpy as np
from reporting import conclude, save
from scipy import stats

import spectral_ip as sip
from spectral_ip import learning


class HeavyBall(sip.RecurrenceFilter):
    def update(self, k, descent, x, previous):
        return x + descent(x) + (k - 1) / (k + 7) * (x - previous)


FILTERS = ["nesterov", "fractional_tikhonov", "lavrentiev", HeavyBall()]
USABLE = {
    "nesterov": lambda mu: min(mu, (mu + 1) / 2),
    "fractional_tikhonov": lambda mu: min(mu, 1),
    "lavrentiev": lambda mu: min(mu, 0.5),
    "HeavyBall": lambda mu: min(mu, 2),
}
"""How much of a smoothness μ each filter can use."""
RULES = {"oracle": "oracle", "raus_gfrerer": sip.RausGfrerer(tau=2), "discrepancy": sip.Discrepancy(tau=2)}


def inverse_problems():
    print("   μ  filter               rule          theory  measured")
    for mu in (0.25, 0.5, 2, 3):
        problem = sip.problems.diagonal(500, lambda i: 10 ** ((1 - i) / 50), mu)
        levels = np.geomspace(10 ** -max(0.6 * (2 * mu + 1), 2.5), 10 ** -min(3.3 * (2 * mu + 1), 12), 9)
        study = sip.compare(problem, FILTERS, RULES, levels, 1, noise="worst", progress=False)
        for _, filter, rule, exponent, _, _, theory in study.rates().rows:
            print(f"{mu:4}  {filter:19}  {rule:12}  {theory:6.3f}  {exponent:8.3f}")
            expected = 2 * USABLE[filter](mu) / (2 * USABLE[filter](mu) + 1)
            if rule == "discrepancy":
                # Beyond its saturation the theory is a guarantee, which this noise need not attain.
                yield f"μ = {mu}, {filter}, {rule}: at least {theory:.3f} − 0.03", exponent >= theory - 0.03
            else:
                close = abs(exponent - expected) <= 0.03 and abs(theory - expected) <= 0.005
                yield f"μ = {mu}, {filter}, {rule}: within 0.03 of {expected:.3f}", close


def population(r):
    k = np.arange(1, 201)
    roots = np.pi * (k - 0.5)
    weights = (-1.0) ** k * (roots[0] / roots) ** (2 * r) / np.sqrt(k)
    model = learning.Distribution(
        stats.uniform(), lambda x: np.sin(x[..., None] * roots) @ weights, stats.uniform(-0.25, 0.5)
    )
    return learning.Population(model, sip.kernels.Min())


def learning_curves():
    for r in (0.5, 1):
        known = -4 * r / (4 * r + 1)
        told = sip.FirstCrossing(lambda c, r=r: c.lam <= 0.05 * c.m ** (-2 / (4 * r + 1)))
        rules = {"a priori": told, "gcv": "gcv", "oracle": "oracle"}
        study = sip.compare(population(r), rules=rules, sample_sizes=[25, 50, 100, 200, 400], draws=200, progress=False)
        print(f"r = {r}:", study.rates())
        save(study.plot().figure, f"learning_curves_{r}")
        for _, _, rule, slope, *_ in study.rates().rows:
            yield f"r = {r}, {rule}: slope {slope:.3f} within 0.1 of {known:.3f}", abs(slope - known) <= 0.1


if __name__ == "__main__":
    conclude(dict([*inverse_problems(), *learning_curves()]))

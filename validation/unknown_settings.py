"""How often θ ± 2·theta_std holds the true settings, and the 95% band the true x, in simulation.

`python validation/unknown_settings.py [seed] [draws]`. Each draw has its own x, θ, start and noise level.
With `--constants` it shows what halving and doubling the two stiffnesses of the likelihood's prior does.
"""

import itertools
import sys

import numpy as np
from reporting import conclude

import spectral_ip as sip
from spectral_ip.regularization.outer.settings import landscape, marginal

X = sip.L2((0, 1), 48, "uniform")
t, s = X.nodes, np.linspace(0, 1, 120)[:, None]


def blur(width):
    return np.exp(-((s - t) ** 2) / 2 / width**2) / width


def oscillations(decay, zero=0.0):
    return (0.7 + 0.3 * np.cos(40 * (s - zero) * (0.3 + t))) * np.exp(-decay * abs(s - zero))


def echo(strength, delay):
    return np.exp(-((s - t) ** 2) / 0.002) + strength * np.exp(-((s - t - delay) ** 2) / 0.002)


# The kernel, the typical θ, the bounds on θ and those on x.
MODELS = {
    "Gaussian blur's width": (blur, [0.04], (0.005, 0.2), None),
    "Lorentzian blur's width": (lambda w: w / ((s - t) ** 2 + w**2), [0.05], (0.005, None), None),
    "background's decay": (oscillations, [1.0], None, None),
    "decay and zero time, x ≥ 0": (oscillations, [1.0, 0.1], ([0, 0], [5, 0.2]), (0, None)),
    "echo's strength and delay": (echo, [0.5, 0.2], ([0, 0.1], [1, 0.3]), None),
}


def signal(rng):
    """Return peaks, steps or a slow wave."""
    centres, widths, heights = rng.uniform([0.2, 0.03, 0.3], [0.8, 0.1, 1], (3, 3)).T
    apart = (t[:, None] - centres) / widths
    kinds = np.exp(-(apart**2) / 2), abs(apart) < 1.5, 1 + np.sin(apart / 3)
    return kinds[rng.integers(3)] @ heights


def draw(model, rng):
    """Return θ's errors over `theta_std` and over θ, the band's coverage, and x's error over that at the true θ."""
    kernel, typical, theta_bounds, bounds = model
    theta, start = np.array(typical) * np.exp(rng.uniform(-0.35, 0.35, (2, len(typical))))
    B = sip.ParametricOperator(lambda p: sip.MatrixOperator(kernel(*p) / len(t), X), start, theta_bounds)
    x, options = signal(rng), {"bounds": bounds, "penalty": sip.Derivative(X) if rng.integers(2) else None}
    y = B(theta) @ x
    y = y + 10 ** rng.uniform(-3, -1.5) * np.sqrt(np.mean(y**2)) * rng.standard_normal(y.shape)
    sol, known = sip.solve(B, y, **options), sip.solve(B(theta), y, **options)
    band = sol.band()
    held = np.mean((band.lower <= x) & (x <= band.upper))
    gap = abs(sol.theta - theta)
    return gap / sol.theta_std, gap / theta, held, X.norm(sol.x - x) / X.norm(known.x - x)


def row(name, model, seed, draws):
    """Print one row of the table, and return the share of the settings that were held."""
    found = [draw(model, np.random.default_rng([*seed, j])) for j in range(draws)]
    scores, errors, held, ratios = map(np.array, zip(*found, strict=True))
    figures = f"{np.median(scores):.2f} | {np.median(errors):.1%} | {held.mean():.0%} | {np.median(ratios):.2f}"
    print(f"| {name} | {np.mean(scores <= 2):.0%} | {figures} |", flush=True)
    return np.mean(scores <= 2)


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word.isdigit()]
    seed, draws = [*numbers, *[1, 40][len(numbers) :]]
    print("| unknown | θ held | its error: over theta_std | relative | x held | x's error over that with θ known |")
    if "--constants" in sys.argv:
        for name, factor in itertools.product(("LIKELY", "POSSIBLE"), (0.5, 2, 1)):
            usual = getattr(marginal, name)
            setattr(landscape, name, type(usual)(*np.multiply(usual, factor)))
            row(f"{name} × {factor}", MODELS["Lorentzian blur's width"], (seed, 1), draws)
    else:
        shares = [row(name, model, (seed, i), draws) for i, (name, model) in enumerate(MODELS.items())]
        conclude({f"θ is held in {np.mean(shares):.0%} of the draws, at least 88%": np.mean(shares) >= 0.88})

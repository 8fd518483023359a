"""The atlas's solutions and noise."""

import numpy as np
import scipy.ndimage
import scipy.signal

from atlas.operators import between


def bumps(t, rng):
    def bump():
        return np.exp(-((t - rng.uniform(0.15, 0.85, t.shape[1])) ** 2).sum(axis=1) / between(rng, 0.04, 0.3) ** 2)

    return sum(rng.uniform(0.3, 1) * bump() for _ in range(rng.integers(1, 4)))


def gentle(t, rng):
    """Return a function with no detail at all, as textbook test problems have."""
    t = t.mean(axis=1)
    shapes = [t ** rng.integers(1, 4), np.sin(np.pi * t) + rng.uniform(0, 0.5) * np.sin(2 * np.pi * t), np.exp(-t * 3)]
    return shapes[rng.integers(len(shapes))]


def waves(t, rng):
    def wave(cycles):
        return np.cos(2 * np.pi * t @ (cycles * rng.uniform(0.5, 1, t.shape[1])) + rng.uniform(0, 7))

    return wave(between(rng, 0.2, 2)) + rng.uniform(0, 0.7) * wave(between(rng, 1, 8))


def blocks(t, rng):
    def block():
        return (np.abs(t - t[rng.integers(len(t))]) < rng.uniform(0.05, 0.3, t.shape[1])).all(axis=1)

    return sum(rng.uniform(-0.5, 1.5) * block() for _ in range(rng.integers(1, 5)))


def spikes(t, rng):
    x, count = np.zeros(len(t)), rng.integers(1, min(len(t), 6) + 1)
    x[rng.choice(len(t), count, replace=False)] = rng.uniform(0.3, 1, count)
    return x


def offset(t, rng):
    return between(rng, 0.5, 20) + rng.choice([bumps, waves, blocks, rough])(t, rng)


def rough(t, rng):
    return scipy.signal.lfilter([1], [1, -rng.choice([0, 0.7, 0.98])], rng.standard_normal(len(t)))


SOLUTIONS = {
    "gentle": gentle,
    "smooth": bumps,
    "wavy": waves,
    "blocky": blocks,
    "spiky": spikes,
    "offset": offset,
    "rough": rough,
}


def draw_solution(name, grid, rng):
    return SOLUTIONS[name]((np.indices(grid).reshape(len(grid), -1).T + 0.5) / grid, rng)


def coloured(clean, rng):
    z = rng.standard_normal(3 * len(clean))
    colours = [
        scipy.signal.lfilter([1], [1, -rng.uniform(0.3, 0.8)], z),
        scipy.signal.lfilter([1], [1, -rng.uniform(0.8, 0.95)], z),
        scipy.ndimage.gaussian_filter1d(z, between(rng, 0.6, 2.5)),
        scipy.ndimage.uniform_filter1d(z, rng.integers(2, 6)),
        np.fft.irfft(np.fft.rfft(z) / np.arange(1, len(z) // 2 + 2) ** 0.5, len(z)),
        scipy.signal.lfilter([1, -rng.uniform(0.5, 1)], [1], z),
    ]
    return colours[rng.integers(len(colours))][len(clean) : 2 * len(clean)]


def miscalibrated(clean, rng):
    """Return the effect of a slowly varying error in the instrument's gain and in its abscissae."""
    gain, shift = np.polynomial.polynomial.polyval(np.linspace(-1, 1, len(clean)), rng.standard_normal((3, 2)))
    return gain * clean + shift * np.gradient(clean) * len(clean) / 10


NOISES = {
    "white": lambda clean, rng: rng.standard_normal(len(clean)),
    "coloured": coloured,
    "signal-dependent": lambda clean, rng: rng.standard_normal(len(clean)) * np.abs(clean) ** rng.choice([0.5, 1]),
    "heavy-tailed": lambda clean, rng: rng.standard_t(3, len(clean)),
    "model error": miscalibrated,
    "rounding": lambda clean, rng: rng.uniform(-1, 1, len(clean)),
    "none": lambda clean, rng: np.ones(len(clean)),
}
LEVELS = {"model error": 0.03, "rounding": 1e-4, "none": 0}
"""The levels of these kinds, relative to those of the others."""


def draw_noise(name, clean, rng):
    """Return noise with a mean square of 1."""
    noise = NOISES[name](clean, rng)
    return noise / np.sqrt(np.mean(noise**2))

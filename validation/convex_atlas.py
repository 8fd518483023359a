"""Random problems for bounds, total variation, sparsity and counts.

Each kind has two halves with different operators and pictures: one for choosing constants, and one for judging them.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.ndimage

import spectral_ip as sip


class Case(NamedTuple):
    label: str
    A: object
    y: np.ndarray
    truth: np.ndarray
    options: dict


def _pick(rng, halves, held_out):
    return halves[held_out][rng.integers(len(halves[held_out]))]


def _matrix(name, n, rng):
    m = int(n * rng.choice([0.7, 1, 1, 2]))
    s, t, width = (np.arange(m)[:, None] + 0.5) / m, (np.arange(n) + 0.5) / n, rng.uniform(1.5, 5) / n
    d = (s - t) / width
    makers = {
        "gaussian": lambda: np.exp(-d * d / 2),
        "lorentzian": lambda: 1 / (1 + d * d),
        "boxcar": lambda: 1.0 * (np.abs(d) < 2),
        "tail": lambda: np.exp(-np.abs(d) / 2) * (d > 0),
        "ricker": lambda: (1 - d * d) * np.exp(-d * d / 2),
        "gabor": lambda: np.cos(2 * d) * np.exp(-d * d / 4),
        "integration": lambda: 1.0 * (s > t),
        "abel": lambda: (s > t) / np.sqrt(np.abs(s - t) + 0.5 / n),
        "laplace": lambda: np.exp(-(10 ** (4 * (s - t)))),
        "debye": lambda: 1 / (1 + 10 ** (12 * (s - t))),
        "identity": lambda: np.eye(n),
        "narrow": lambda: np.exp(-(((s - t) * n) ** 2)),
        "echo": lambda: np.eye(n) + 0.6 * np.eye(n, k=-3),
        "tall": lambda: rng.random((3 * n, n)),
        "square": lambda: rng.standard_normal((n, n)),
        "random": lambda: rng.standard_normal((n // 2, n)),
        "cosines": lambda: np.cos(np.pi * np.append(0, 1 + rng.permutation(n - 1))[: n // 2, None] * t),
    }
    return makers[name]() if name in makers else getattr(sip.problems, name)(n).operator.to_matrix()


def _signal(name, n, rng):
    t = (np.arange(n) + 0.5) / n
    if name == "spikes":
        x, count = np.zeros(n), rng.integers(2, 3 + n // 25)
        x[rng.choice(np.arange(n // 10, n - n // 10), count, replace=False)] = rng.uniform(0.3, 1, count)
        return x
    if name == "steps":
        levels = rng.uniform(0.2, 1, 7) * (np.arange(7) % 2 + (rng.random(7) < 0.3))
        jumps = np.sort(rng.uniform(0.05, 0.8, rng.integers(2, 7)))
        return levels[np.searchsorted(jumps + 0.03 * np.arange(len(jumps)), t)]
    low, high = {"peaks": (0.015, 0.05), "bumps": (0.05, 0.12), "broad": (0.15, 0.3)}[name]
    centres = rng.uniform(0.15, 0.85, rng.integers(1, 4))
    return sum(rng.uniform(0.3, 1) * np.exp(-(((t - c) / rng.uniform(low, high)) ** 2) / 2) for c in centres)


@cache
def _picture(name, n):
    from skimage import color, data, transform

    if name == "phantom":
        return sip.problems.phantom(n)
    if name == "stars":
        rng = np.random.default_rng(n)
        return (rng.random((n, n)) < 0.01) * rng.uniform(0.1, 1, (n, n))
    image = 1.0 * getattr(data, name)()
    image = transform.resize(color.rgb2gray(image) if image.ndim == 3 else image, (n, n))
    return (image - image.min()) / np.ptp(image)


def _imaging(rng, held_out, more=((), ())):
    pictures = (
        ("phantom", "horse", "camera", "coins", "moon"),
        ("text", "astronaut", "page", "cell", "hubble_deep_field"),
    )
    name = _pick(rng, (("gaussian", "disk", "scan"), ("motion", "moffat", "limited scan", "gaussian")), held_out)
    picture, n = (
        _pick(rng, [a + b for a, b in zip(pictures, more, strict=True)], held_out),
        40 if "scan" in name else 64,
    )
    width, (i, j) = rng.uniform(1, 2.5), np.ogrid[-8:9, -8:9]
    if "scan" in name:
        A = sip.problems.parallel_beam(n, 14 if name == "scan" else np.linspace(0, 120, 20))
    else:
        square = (i * i + j * j) / width**2
        psf = {
            "gaussian": np.exp(-square / 2),
            "disk": square < 3,
            "motion": (i == 0) * (np.abs(j) < 2.5 * width),
            "moffat": (1 + square) ** -2,
        }[name]
        A = sip.Convolution(psf / psf.sum(), (n, n), rng.choice(["reflect", "periodic"]))
    return f"{name} {picture}", A, _picture(picture, n)


def _noisy(label, A, x, rng, options, coloured=False, least=-3, most=-1):
    """Add noise, by default of 0.1% to 10%, and change the units of A and of x."""
    a, b = 10.0 ** rng.integers(-6, 7, 2)
    exact, level = (A @ x) * a * b, 10 ** rng.uniform(least, most)
    noise = rng.standard_normal(exact.shape)
    noise = scipy.ndimage.gaussian_filter(noise, rng.uniform(0.6, 1.2)) if coloured else noise
    y = exact + level * np.linalg.norm(exact) / np.linalg.norm(noise) * noise
    return Case(f"{label} {level:.2%}", A * a, y, x * b, options)


def _line(rng, held_out, operators, signals):
    name, signal, n = _pick(rng, operators, held_out), rng.choice(signals), int(rng.choice([60, 100, 160]))
    return f"{name} {signal} {n}", _matrix(name, n, rng), _signal(signal, n, rng)


def bounds(rng, held_out):
    operators = (
        ("gaussian", "integration", "laplace", "gravity", "boxcar", "random", "heat"),
        ("lorentzian", "abel", "debye", "shaw", "tail", "phillips", "gaussian", "cosines"),
    )
    label, A, x = _line(rng, held_out, operators, ["spikes", "steps", "peaks", "bumps", "broad"])
    order = 0 if "spikes" in label else rng.choice([0, 0, 1, 2])
    penalty = sip.Derivative(sip.Euclidean(len(x)), order) if order else None
    return _noisy(f"{label} D{order}", A, x, rng, {"bounds": (0, None), "penalty": penalty})


def bounded_images(rng, held_out):
    return _noisy(*_imaging(rng, held_out, (("stars",), ("stars",))), rng, {"bounds": (0, None)})


def tv_images(rng, held_out):
    return _noisy(*_imaging(rng, held_out), rng, {"penalty": sip.TotalVariation()})


def tv_coloured(rng, held_out):
    return _noisy(*_imaging(rng, held_out), rng, {"penalty": sip.TotalVariation()}, coloured=True)


def tv_lines(rng, held_out):
    operators = ("gaussian", "integration", "boxcar"), ("lorentzian", "abel", "tail", "gaussian")
    return _noisy(*_line(rng, held_out, operators, ["steps"]), rng, {"penalty": sip.TotalVariation()})


def sparsity(rng, held_out):
    label, A, x = _line(
        rng, held_out, (("ricker", "random", "boxcar"), ("gabor", "cosines", "tail", "ricker")), ["spikes"]
    )
    return _noisy(label, A, x * rng.choice([-1, 1], len(x)), rng, {"penalty": sip.Sparsity()})


def coloured_lines(rng, held_out):
    label, A, _, x, options = (bounds, tv_lines, sparsity)[rng.integers(3)](rng, held_out)
    return _noisy(label.rsplit(" ", 1)[0], A, x, rng, options, coloured=True)


def mild(rng, held_out):
    """Operators that are well conditioned, noise down to 1e-6, and bounds that may hardly bind."""
    operators = ("identity", "narrow", "tall", "abel"), ("identity", "echo", "square", "integration")
    signals, options = [
        (["spikes", "steps", "peaks", "bumps", "broad"], {"bounds": (0, None)}),
        (["steps", "peaks", "bumps", "broad"], {"bounds": (-rng.choice([0.01, 1]), None)}),
        (["steps", "steps", "peaks"], {"penalty": sip.TotalVariation()}),
        (["spikes", "spikes", "peaks"], {"penalty": sip.Sparsity()}),
    ][rng.integers(4)]
    label, A, x = _line(rng, held_out, operators, signals)
    if "bounds" in options:
        x, options = x - options["bounds"][0], {"bounds": (0, None)}
    return _noisy(f"{label} {options.get('penalty', 'D0')}", A, x, rng, options, least=rng.choice([-6, -3]))


def tv_denoising(rng, held_out):
    label, _, x = _imaging(rng, held_out)
    A = sip.Convolution(sip.problems.gaussian_psf(rng.choice([0.1, 0.1, 0.6])), x.shape)
    return _noisy(label.split()[-1], A, x, rng, {"penalty": sip.TotalVariation()}, least=-2.3, most=-0.5)


def poisson(rng, held_out, penalty=None):
    label, A, x = _imaging(rng, held_out)
    peak, background = 10 ** rng.uniform(1, 3.5), rng.choice([0, 0, 2])
    x = x * peak / (A @ x).max()
    options = {"misfit": sip.Poisson(background), "penalty": penalty}
    return Case(f"{label} {peak:.0f}", A, rng.poisson((A @ x).clip(0) + background), x, options)


def poisson_tv(rng, held_out):
    return poisson(rng, held_out, sip.TotalVariation())


def blurred_line(rng, held_out):
    operators = ("gaussian", "integration", "laplace", "gravity"), ("lorentzian", "abel", "shaw", "phillips", "tail")
    return _noisy(*_line(rng, held_out, operators, ["steps", "peaks", "bumps", "broad"]), rng, {}, most=-1.3)


def blurred_picture(rng, held_out):
    return _noisy(*_imaging(rng, held_out), rng, {}, most=-1.3)


KINDS = {
    kind.__name__: (kind, count)
    for kind, count in [
        (bounds, 300),
        (tv_lines, 150),
        (sparsity, 150),
        (coloured_lines, 60),
        (bounded_images, 30),
        (mild, 160),
        (tv_images, 24),
        (tv_denoising, 24),
        (tv_coloured, 24),
        (poisson, 40),
        (poisson_tv, 16),
    ]
}


def cases(kind, held_out):
    make, count = KINDS[kind]
    return (make(np.random.default_rng([held_out, len(kind), seed]), held_out) for seed in range(count))

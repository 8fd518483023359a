"""The atlas's operators. Each takes the data's points s and the unknown's points t in (0, 1), and a random generator.

Within a field, the kinds go in turn to the half that the default rule is fitted on and to the half that judges it.
"""

from collections import defaultdict

import numpy as np
import scipy.special

FIELDS = defaultdict(list)


def field(name):
    return lambda kind: FIELDS[name].append(kind) or kind


def between(rng, low, high):
    """Draw evenly in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def lags(s, t, rng, low, high):
    """Return s − t in units of a random width, of `low` to `high` grid cells."""
    return (s[:, None] - t) * len(t) / between(rng, low, high)


def wrapped_lags(s, t, rng, low, high):
    """Return the same, but half of the time on a circle, where no edge lets a constant through a band-pass filter."""
    gaps = s[:, None] - t
    return ((gaps + 0.5) % 1 - 0.5 if rng.random() < 0.5 else gaps) * len(t) / between(rng, low, high)


def orthogonal(m, n, rng):
    return np.linalg.qr(rng.standard_normal((m, n)))[0]


def resampled(matrix, s):
    """Return rows of a matrix on the unknown's grid, interpolated at the data's points."""
    t = (np.arange(len(matrix)) + 0.5) / len(matrix)
    return np.column_stack([np.interp(s, t, column) for column in matrix.T])


def stencil(n, *taps):
    return sum(tap * np.eye(n, k=k - len(taps) // 2) for k, tap in enumerate(taps))


def pixels(t):
    """Return the centres of a square image with about as many pixels as there are points."""
    side = round(np.sqrt(len(t)))
    return (np.indices((side, side)).reshape(2, -1).T + 0.5) / side


def distances(s, t):
    return np.linalg.norm(pixels(s)[:, None] - pixels(t), axis=2)


@field("smoothing")
def gaussian_blur(s, t, rng):
    return np.exp(-(lags(s, t, rng, 1, 6) ** 2) / 2)


@field("smoothing")
def lorentzian_line(s, t, rng):
    return 1 / (1 + lags(s, t, rng, 1, 6) ** 2)


@field("smoothing")
def moving_average(s, t, rng):
    return (1.5 - np.abs(lags(s, t, rng, 1, 5))).clip(0, 1)


@field("smoothing")
def diffraction_slit(s, t, rng):
    return np.sinc(lags(s, t, rng, 2, 8)) ** 2


@field("smoothing")
def buried_mass(s, t, rng):
    return (1 + ((s[:, None] - t) / between(rng, 0.05, 0.5)) ** 2) ** -1.5


@field("smoothing")
def widening_blur(s, t, rng):
    return np.exp(-(np.abs(lags(s, t, rng, 1, 6) / (0.5 + t)) ** 1.5)) / (0.5 + t)


@field("smoothing")
def string_deflection(s, t, rng):
    return np.minimum.outer(s, t) * (1 - np.maximum.outer(s, t))


@field("smoothing")
def logarithmic_potential(s, t, rng):
    return np.log((s[:, None] - t) ** 2 + between(rng, 0.01, 0.2) ** 2)


@field("transforms")
def relaxation(s, t, rng):
    return np.exp(-np.outer(10 ** (4 * s - 3), 10 ** (2 - between(rng, 2, 4) * t)))


@field("transforms")
def scattering(s, t, rng):
    return np.sinc(np.outer(s, t) * between(rng, 5, 25))


@field("transforms")
def hankel(s, t, rng):
    return scipy.special.j0(np.outer(s, t) * between(rng, 10, 60)) * t


@field("transforms")
def atmospheric_sounding(s, t, rng):
    depth = np.exp((s[:, None] - t) * between(rng, 6, 25))
    return depth * np.exp(-depth)


@field("band-pass")
def ricker_wavelet(s, t, rng):
    d = wrapped_lags(s, t, rng, 1.5, 6)
    return (1 - 2 * d**2) * np.exp(-(d**2))


@field("band-pass")
def ultrasound_pulse(s, t, rng):
    d = wrapped_lags(s, t, rng, 2, 8)
    return np.exp(-(d**2) / 2) * np.cos(rng.uniform(1.5, 3) * d)


@field("band-pass")
def magnetic_anomaly(s, t, rng):
    d = wrapped_lags(s, t, rng, 1.5, 6)
    return (1 - d**2) / (1 + d**2) ** 2


@field("band-pass")
def difference_of_gaussians(s, t, rng):
    d, ratio = wrapped_lags(s, t, rng, 1, 4), rng.uniform(1.5, 4)
    return np.exp(-(d**2) / 2) - np.exp(-((d / ratio) ** 2) / 2) / ratio


@field("causal")
def running_sum(s, t, rng):
    return ((s[:, None] - t) * len(t) + 1).clip(0, 1)


@field("causal")
def fractional_integral(s, t, rng):
    d, order = (s[:, None] - t) * len(t), rng.uniform(0.3, 1.7)
    return (d + 1).clip(0) ** order - d.clip(0) ** order


@field("causal")
def sideways_heat(s, t, rng):
    d = (s[:, None] - t + 1 / len(t)).clip(1e-9)
    return d**-1.5 * np.exp(-between(rng, 0.01, 0.25) / d)


@field("causal")
def tracer_washout(s, t, rng):
    d = lags(s + 1 / len(t), t, rng, 2, 15).clip(0)
    return d * np.exp(-d)


@field("causal")
def ringing_sensor(s, t, rng):
    d = lags(s + 1 / len(t), t, rng, 1.5, 6).clip(0)
    return np.exp(-d * rng.uniform(0.1, 0.5)) * np.sin(d)


@field("causal")
def echo(s, t, rng):
    direct, late = (s[:, None] - t) * len(t), rng.uniform(3, 12)
    return np.exp(-(direct**2) / 2) + rng.uniform(0.5, 0.95) * np.exp(-((direct - late) ** 2) / 2)


@field("differencing")
def first_difference(s, t, rng):
    return resampled(stencil(len(t), -1, 1, 0), s)


@field("differencing")
def phase_contrast(s, t, rng):
    d = wrapped_lags(s, t, rng, 0.7, 3)
    return d * np.exp(-(d**2) / 2)


@field("differencing")
def central_difference(s, t, rng):
    return resampled(stencil(len(t), -1, between(rng, 0.01, 0.3), 1), s)


@field("differencing")
def curvature(s, t, rng):
    return resampled(stencil(len(t), -1, 2 + between(rng, 1e-3, 0.1), -1), s)


@field("random")
def gaussian_sensing(s, t, rng):
    return rng.standard_normal((len(s), len(t)))


@field("random")
def coded_aperture(s, t, rng):
    return 1.0 * (rng.random((len(s), len(t))) < rng.uniform(0.1, 0.5))


@field("random")
def random_basis(s, t, rng):
    rank = min(len(s), len(t))
    sigma = np.geomspace(1, 1 / between(rng, 1e2, 1e8), rank)
    return orthogonal(len(s), rank, rng) * sigma @ orthogonal(len(t), rank, rng).T


@field("random")
def correlated_regressors(s, t, rng):
    return rng.standard_normal((len(s), len(t))) @ np.exp(-np.abs(lags(t, t, rng, 2, 30)))


@field("random")
def scattered_samples(s, t, rng):
    return np.exp(-(lags(rng.random(len(s)), t, rng, 1, 5) ** 2))


@field("random")
def shuffled_blur(s, t, rng):
    return np.exp(-np.abs(lags(s, t, rng, 2, 10)))[:, rng.permutation(len(t))]


@field("regression")
def polynomial_fit(s, t, rng):
    return np.vander((rng.random(len(s)) + rng.uniform(0, 1)) * between(rng, 10, 1e3), min(len(t), 6), increasing=True)


@field("regression")
def power_series(s, t, rng):
    return np.vander(np.linspace(rng.uniform(-1, 0.5), 1, len(s)) * between(rng, 1e-3, 0.1), min(len(t), 7))


@field("regression")
def mixed_units(s, t, rng):
    columns = rng.standard_normal((len(s), len(t))) + between(rng, 0.1, 20) * rng.standard_normal((len(s), 1))
    return columns * between(rng, 1e2, 1e8) ** rng.random(len(t))


@field("regression")
def trending_series(s, t, rng):
    columns = 1 + s[:, None] * rng.random(len(t)) + between(rng, 0.01, 0.3) * rng.standard_normal((len(s), len(t)))
    return columns * between(rng, 1e2, 1e8) ** rng.random(len(t))


def rays(t, angles, offsets):
    along = pixels(t) - 0.5
    gaps = np.outer(np.cos(angles), along[:, 0]) + np.outer(np.sin(angles), along[:, 1]) - offsets[:, None]
    return (1 - np.abs(gaps) * np.sqrt(len(along))).clip(0)


@field("imaging")
def parallel_beam(s, t, rng):
    view, offset = pixels(s).T
    return rays(t, np.pi * view, offset - 0.5)


@field("imaging")
def limited_angle(s, t, rng):
    view, offset = pixels(s).T
    return rays(t, rng.uniform(1, 2.4) * view, 1.2 * (offset - 0.5))


@field("imaging")
def random_rays(s, t, rng):
    return rays(t, rng.uniform(0, np.pi, len(s)), rng.uniform(-0.5, 0.5, len(s)))


@field("imaging")
def cross_hole(s, t, rng):
    source, receiver = pixels(s).T
    slope = np.arctan(receiver - source)
    return rays(t, slope + np.pi / 2, ((source + receiver) / 2 - 0.5) * np.cos(slope))


@field("imaging")
def defocus(s, t, rng):
    return (between(rng, 1.5, 3) - distances(s, t) * np.sqrt(len(t))).clip(0, 1)


@field("imaging")
def seeing(s, t, rng):
    return (1 + (distances(s, t) * np.sqrt(len(t)) / between(rng, 1, 3)) ** 2) ** -2.5


@field("square")
def screened_poisson(s, t, rng):
    return stencil(len(t), -1, 2 + between(rng, 0.02, 2), -1)


@field("square")
def convection_diffusion(s, t, rng):
    drift = rng.uniform(0, 0.9)
    return stencil(len(t), -1 - drift, 2 + between(rng, 0.02, 1), -1 + drift)


@field("square")
def exponential_filter(s, t, rng):
    return np.tril(rng.uniform(0.4, 0.95) ** np.abs((s[:, None] - t) * len(t)))


@field("square")
def mass_matrix(s, t, rng):
    return stencil(len(t), 1, 2 + between(rng, 0.03, 2), 1)


@field("square")
def positive_definite(s, t, rng):
    basis = orthogonal(len(t), len(t), rng)
    return basis * np.linspace(1, between(rng, 3, 300), len(t)) @ basis.T


@field("square")
def general_matrix(s, t, rng):
    sigma = np.geomspace(1, between(rng, 3, 300), len(t))
    return orthogonal(len(t), len(t), rng) * sigma @ orthogonal(len(t), len(t), rng)


@field("square")
def second_kind(s, t, rng):
    kernel = np.exp(-np.abs(lags(s, t, rng, 1, 20)))
    return np.eye(len(t)) + kernel / np.linalg.norm(kernel, 2) * rng.choice([-0.95, -0.7, 5, 50])


@field("square")
def network(s, t, rng):
    edges = np.triu(rng.random((len(t), len(t))) < 4 / len(t), 1) * 1.0
    return np.diag((edges + edges.T).sum(axis=0) + between(rng, 0.05, 2)) - edges - edges.T

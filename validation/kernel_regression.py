"""Kernel regression on two measured series.

Head acceleration in a simulated motorcycle accident: Silverman (1985), from the R package MASS.
CO₂ at Mauna Loa: NOAA's Global Monitoring Division and the Scripps Institution of Oceanography.
"""

import matplotlib.pyplot as plt
import numpy as np
from reporting import conclude, data, save

import spectral_ip as sip
from spectral_ip.kernels import Gaussian, Periodic

figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")

times, acceleration = np.loadtxt(data("measured/motorcycle/mcycle.csv"), delimiter=",", skiprows=1).T
n, t = len(times), np.arange(2.4, 57.6, 0.01)
crash = sip.solve(sip.SamplingOperator(sip.RKHS(Gaussian(5 * np.sqrt(2))), times), acceleration, rule="gcv")
score, curve = (n * crash.residual_norm / (n - crash.dof)) ** 2, crash(times)
default = sip.learning.SpectralRegressor().fit(times[:, None], acceleration)
apart = np.std(default.predict(times[:, None]) - curve)
axes[0].plot(times, acceleration, ".", color="0.6")
axes[0].plot(t, crash(t), label="given kernel, GCV")
axes[0].plot(t, default.predict(t[:, None]), "--", label="SpectralRegressor()")
axes[0].set(xlabel="time (ms)", ylabel="acceleration (g)")
axes[0].legend()
checks = {
    f"motorcycle: ℓλ = {n * crash.parameter:.3f}, within a grid step of 0.537": abs(n * crash.parameter / 0.537 - 1)
    < 0.023,
    f"GCV score {score:.2f}, against 552.27": abs(score - 552.27) < 0.01,
    f"{crash.dof:.2f} degrees of freedom, against 10.09": abs(crash.dof - 10.09) < 0.02,
    f"residual {crash.residual_norm:.2f} g, against 21.72": abs(crash.residual_norm - 21.72) < 0.01,
    f"lowest value {curve.min():.2f} g at {times[curve.argmin()]} ms, against −116.85 at 21.2": (
        abs(curve.min() + 116.85) < 0.1 and times[curve.argmin()] == 21.2
    ),
    f"with no arguments the estimator is {apart:.1f} g from that fit, under a fifth of the noise": apart < 21.72 / 5,
}

folder = data("measured/co2_mauna_loa")
years, ppm = np.loadtxt(folder / "co2-mm-mlo.csv", delimiter=",", skiprows=1, usecols=(1, 2)).T
year, published, _ = np.loadtxt(folder / "co2-gr-mlo.csv", delimiter=",", skiprows=1).T
trend = 2500 * Gaussian(50 * np.sqrt(2)) + 0.25 * Gaussian(np.sqrt(2))
seasons = 4 * Periodic(sigma=1, period=1) * Gaussian(100 * np.sqrt(2))
co2 = sip.solve(sip.SamplingOperator(sip.RKHS(trend + seasons), years), ppm - ppm.mean(), rule="gcv")
smooth = sip.RKHS(trend).expansion(co2.x.centers, co2.x.coefficients)
increase, residual = smooth(year + 1) - smooth(year), ppm - ppm.mean() - co2(years)
lam, lag = len(years) * co2.parameter, np.corrcoef(residual[1:], residual[:-1])[0, 1]
rms, correlation = np.sqrt(np.mean((increase - published) ** 2)), np.corrcoef(increase, published)[0, 1]
# The reference has two digits, and GCV is nearly flat round it; so the minimum is also found directly.
values, vectors = np.linalg.eigh((trend + seasons)(years))
grid = np.geomspace(1e-5, 1e-2, 3001)
factors = grid[:, None] / (values + grid[:, None])
direct = grid[np.argmin(factors**2 @ ((ppm - ppm.mean()) @ vectors) ** 2 / factors.sum(axis=1) ** 2)]
axes[1].plot(years, ppm, color="0.6", linewidth=0.8, label="measured")
axes[1].plot(years, smooth(years) + ppm.mean(), label="trend")
axes[1].set(xlabel="year", ylabel="CO₂ (ppm)")
axes[2].plot(year, published, ".", color="0.6", label="published")
axes[2].plot(year, increase, label="from the trend")
axes[2].set(xlabel="year", ylabel="yearly increase (ppm)")
for panel in axes[1:]:
    panel.legend()
save(figure, "kernel_regression")
conclude(
    checks
    | {
        f"CO₂: ℓλ = {lam:.2e}, against 2.0e-4": abs(lam / 2e-4 - 1) < 0.12,
        f"the least GCV on a fine grid is at {direct:.2e}": abs(lam / direct - 1) < 5e-3,
        f"{co2.dof:.1f} degrees of freedom, against 137": abs(co2.dof - 137) < 1,
        f"residual {co2.residual_norm:.3f} ppm, against 0.234": abs(co2.residual_norm - 0.234) < 1e-3,
        f"lag-1 correlation {lag:.2f}, against 0.15": abs(lag - 0.15) < 0.01,
        f"yearly increase {rms:.2f} ppm from the published one, against 0.16": abs(rms - 0.16) < 0.01,
        f"their correlation {correlation:.3f}, against 0.976": abs(correlation - 0.976) < 2e-3,
    }
)

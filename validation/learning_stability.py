"""An unstable interpolating polynomial and its cures; and a regression function outside the range of A."""

import matplotlib.pyplot as plt
import numpy as np
from reporting import conclude, save
from scipy import stats

import spectral_ip as sip
from spectral_ip import learning

rng = np.random.default_rng(0)
x, t = np.linspace(-1, 1, 10), np.linspace(-1, 1, 400)
y = 1 - x**2 + 0.05 * rng.standard_normal(10)
nudge = 0.03 * (-1.0) ** np.arange(10)
figure, axes = plt.subplots(2, 3, figsize=(11, 6.4), layout="constrained")
growth, betas = [], []
cases = {"degree 9": (9, None), "degree 2": (2, None), "degree 9, λ = 0.01": (9, 0.01)}
for (title, (degree, lam)), panel in zip(cases.items(), axes[0], strict=True):

    def algorithm(x, y, degree=degree, lam=lam):
        return learning.minimize_risk(sip.RKHS(sip.kernels.Polynomial(degree)), x, y, lam=lam)

    curves = [algorithm(x, data)(t) for data in (y, y + nudge)]
    for data, curve, colour, label in zip((y, y + nudge), curves, ("C0", "C1"), ("given", "perturbed"), strict=True):
        panel.plot(x, data, ".", color=colour)
        panel.plot(t, curve, color=colour, label=label)
    panel.set(title=title, xlabel="x", ylim=(-0.5, 1.3))
    growth.append(np.abs(curves[1] - curves[0]).max() / 0.03)
    betas.append(learning.cv_stability(algorithm, x, y).beta())
    print(f"{title}: a perturbation grows {growth[-1]:.1f}×, and leave-one-out stability is β = {betas[-1]:.2g}")
axes[0, 0].legend()

# The min kernel's RKHS is dense in L², so Pg = g; but its functions have f(0) = 0, so g = 1 is not in the range.
model = learning.Population(learning.Distribution(stats.uniform(), lambda x: 1.0), sip.kernels.Min())
lams = np.geomspace(1e-1, 1e-4, 7)
solutions = [model.solution(lam) for lam in lams]
norms = np.array([model.space.norm(f) for f in solutions])
residuals = np.array([model.approximation_error(lam) for lam in lams])
# f^λ = 1 − cosh(ω(1 − x))/cosh ω, with ω = 1/√λ.
omega = lams**-0.5
exact_residuals = np.sqrt((np.tanh(omega) / omega + np.cosh(omega) ** -2) / 2)
exact_norms = omega * np.sqrt((np.tanh(omega) / omega - np.cosh(omega) ** -2) / 2)
gap = np.abs(np.r_[norms / exact_norms, residuals / exact_residuals] - 1).max()
for lam, f in zip(lams[::2], solutions[::2], strict=True):
    axes[1, 0].plot((t + 1) / 2, f((t + 1) / 2), label=f"λ = {lam:g}")
axes[1, 0].set(title="Population solutions for g = 1", xlabel="x")
axes[1, 0].legend()
for panel, title, found, exact in (
    (axes[1, 1], "Their norm diverges", norms, exact_norms),
    (axes[1, 2], "Their residual vanishes", residuals, exact_residuals),
):
    panel.loglog(lams, exact, color="0.6", label="closed form")
    panel.loglog(lams, found, "o", label="computed")
    panel.set(title=title, xlabel="λ")
    panel.invert_xaxis()
    panel.legend()
save(figure, "learning_stability")
conclude(
    {
        "interpolation amplifies the perturbation over 10×": growth[0] > 10,
        "a low degree and Tikhonov's penalty keep it under 2×": max(growth[1:]) < 2,
        "both are over 10× more stable when an example is left out": max(betas[1:]) < betas[0] / 10,
        f"‖f^λ‖ grows from {norms[0]:.2f} to {norms[-1]:.2f}": (np.diff(norms) > 0).all(),
        f"the residual falls from {residuals[0]:.3f} to {residuals[-1]:.3f}": (np.diff(residuals) < 0).all(),
        f"both follow their closed forms, λ^(∓¼)/√2 in the limit, to {gap:.0e}": gap < 1e-3,
    }
)

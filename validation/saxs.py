"""The pair-distance distribution of glucose isomerase from small-angle X-ray scattering.

Data: BioXTAS RAW's test set (github.com/jbhopkins/bioxtasraw), measured at CHESS. GNOM and BIFT give Rg = 33.3 Å.
"""

import matplotlib.pyplot as plt
import numpy as np
from reporting import conclude, data, save

import spectral_ip as sip

q, intensity, error = np.loadtxt(data("measured/saxs_glucose_isomerase/glucose_isomerase.dat")).T

X = sip.L2((0, 101), n=64)
A = sip.IntegralOperator(lambda q, r: 4 * np.pi * np.sinc(q * r / np.pi), X, q)
p = sip.solve(A, intensity, noise=error, penalty=sip.Derivative(X, 2, "zero"))

radius = np.sqrt(X.integrate(X.nodes**2 * p.x) / (2 * X.integrate(p.x)))
chi_squared = np.mean(((A @ p.x - intensity) / error) ** 2)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
left.semilogy(q, intensity, ".", color="0.6", markersize=3, label="measured")
left.semilogy(q, A @ p.x, label="fit")
left.set(xlabel="q (1/Å)", ylabel="I(q)")
left.legend()
r = np.linspace(0, 101, 300)
right.plot(r, p(r))
right.set(xlabel="r (Å)", ylabel="p(r)")
save(figure, "saxs")
print(p)
conclude(
    {
        f"radius of gyration {radius:.2f} Å, within 1% of 33.3": abs(radius / 33.3 - 1) < 0.01,
        f"χ² per point {chi_squared:.3f}, under 1.2": chi_squared < 1.2,
    }
)

"""Abel inversion of a velocity-map image of O₂⁻ photodetachment.

Data: PyAbel's examples; Van Duzor et al., J. Chem. Phys. 133, 174311 (2010).
"""

import matplotlib.pyplot as plt
import numpy as np
from reporting import conclude, data, save
from scipy.signal import find_peaks

import spectral_ip as sip

RINGS = np.array([211, 240, 267, 292, 320, 340, 360, 379, 398, 416])

row = np.loadtxt(data("measured/abel_vmi_o2/O2-ANU1024.txt.bz2"))[510:515].sum(axis=0)
pixel = np.arange(512)
profile = row[512 + pixel] + row[512 - pixel]

edges = np.append(0, pixel + 0.5)
chords = 2 * np.diff(np.sqrt((edges**2 - pixel[:, None] ** 2).clip(0)), axis=1)
solution = sip.solve(chords, profile)

peaks = 200 + find_peaks(solution.x[200:], distance=15)[0]
highest = np.sort(peaks[np.argsort(solution.x[peaks])[-10:]])

figure, (top, bottom) = plt.subplots(2, figsize=(9, 5.5), sharex=True, layout="constrained")
top.plot(profile, ".", color="0.6", markersize=3, label="measured")
top.plot(chords @ solution.x, linewidth=1, label="fit")
top.set(ylabel="counts")
top.legend()
bottom.plot(solution.x, linewidth=1)
bottom.plot(RINGS, solution.x[RINGS], "o", fillstyle="none", label="rings found by PyAbel")
bottom.set(xlabel="radius (pixels)", ylabel="radial density")
bottom.legend()
save(figure, "velocity_map")
conclude(
    {
        f"λ = {solution.parameter:.1f}, between 30 and 1000": 30 < solution.parameter < 1000,
        f"rings at {highest}, within two pixels of PyAbel's": np.abs(highest - RINGS).max() <= 2,
    }
)

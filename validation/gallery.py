"""Run the manual's gallery pages, redraw their figures, and check the NMR and impedance results."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from reporting import conclude, data

import spectral_ip as sip

DOCS = Path(__file__).parents[1] / "docs"
reference = data("measured/nmr_cpmg_cement/20181022093809_relaxNMR_result.csv")

pages = {}
for page in sorted((DOCS / "gallery").glob("*.md")):
    print(f"{page.stem}:")
    exec(
        re.search(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)[1],
        pages.setdefault(page.stem, {}),
    )
    plt.savefig(DOCS / "figures" / f"{page.stem}.png", dpi=80)

nmr, impedance = pages["nmr"], pages["impedance"]
T, expected = np.loadtxt(reference, delimiter=",", skiprows=1).T
same = sip.solve(np.exp(-1e-3 * nmr["t"][:, None] / T), nmr["y"], sip.Tikhonov(1e-4), bounds=(0, None))
gap = np.linalg.norm(same.x - expected) / np.linalg.norm(expected)
log_mean = 1e3 * np.exp(np.average(np.log(T), weights=expected))
misfit = np.sqrt(np.mean(nmr["sol"].residual ** 2)) / nmr["noise"]
residual = np.linalg.norm(impedance["sol"].residual) / np.linalg.norm(impedance["Z"])
deer, r = pages["deer"]["sol"], pages["deer"]["X"].nodes
mode, depth, margin = r[deer.x.argmax()], deer.theta[0], 2 * deer.theta_std[0]
tooth = pages["tooth"]["errors"]["total variation"]
conclude(
    {
        f"the tooth is {tooth:.1%} from the full scan, within 12%": tooth < 0.12,
        f"NMR residual is {misfit:.3f} of the noise, within 5%": abs(misfit - 1) < 0.05,
        f"log-mean T₂ {nmr['log_mean']:.3f} ms, within 10% of {log_mean:.3f}": abs(nmr["log_mean"] / log_mean - 1)
        < 0.1,
        f"at relaxNMR's λ the solutions differ by {gap:.0e}, under 1e-8": gap < 1e-8,
        f"impedance residual {residual:.2%}, under 1%": residual < 0.01,
        f"DEER mode {mode:.2f} nm, within a node of DeerLab's 3.95": abs(mode - 3.95) < 0.06,
        f"DEER residual {deer.residual.std():.5f}, within 2% of 0.00508": abs(deer.residual.std() / 0.00508 - 1) < 0.02,
        f"DEER depth {depth:.3f}, within 0.179 ± 0.009": abs(depth - 0.179) < 0.009,
        f"its margin {margin:.3f}, within a factor of 2 of 0.009": 0.0045 < margin < 0.018,
    }
)

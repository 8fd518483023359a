"""Run pages of the manual and redraw the figure named after each: python validation/page_figures.py spaces meshes"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"

for name in sys.argv[1:]:
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / f"{name}.md").read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(blocks), {})
    plt.savefig(DOCS / "figures" / f"{name}.png", dpi=80)
    plt.close("all")

"""Redraw the figures of the pages on filters, rules and comparisons: python validation/manual_figures.py [PAGE]

The page on a new filter is compiled with pdflatex, and converted with Poppler's pdftoppm.
"""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = ["filters", "rules", "comparing", "plots", "new-filter"]
PARTS = re.compile(r"^```python\n(.*?)^```|^!\[[^\]]*\]\((figures/[\w-]+)\.png\)", re.MULTILINE | re.DOTALL)


def typeset(target):
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True, text=True).stdout
    if "Overfull" in log or "(1 page" not in log:
        sys.exit(f"the paper does not fit its page:\n{log}")
    subprocess.run(["pdftoppm", "-r", "100", "-H", "1000", "-png", "-singlefile", "paper.pdf", target], check=True)


for page in sys.argv[1:] or PAGES:
    namespace = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for code, figure in PARTS.findall((DOCS / f"{page}.md").read_text(encoding="utf-8")):
            if code:
                exec(code, namespace)
            elif Path("paper.tex").exists():
                typeset(DOCS / figure)
            elif plt.get_fignums():
                plt.savefig(DOCS / f"{figure}.png", dpi=80)
                plt.close("all")

"""What the validation scripts share: the data folder, saved figures and checks."""

import os
import sys
from pathlib import Path

OUTPUT = Path(__file__).parent / "output"


def data(relative):
    """Return a path in the folder of third-party data, or stop and say how to name that folder."""
    if "SPECTRAL_IP_DATA" not in os.environ:
        print("skipped: set SPECTRAL_IP_DATA to the folder that holds measured/ and reference/")
        sys.exit(0)
    return Path(os.environ["SPECTRAL_IP_DATA"]) / relative


def save(figure, name):
    OUTPUT.mkdir(exist_ok=True)
    figure.savefig(OUTPUT / f"{name}.png", dpi=110)
    print(f"figure: {OUTPUT / name}.png")


def conclude(checks):
    """Print each description with its verdict, and exit non-zero if any failed."""
    for description, passed in checks.items():
        print("ok    " if passed else "FAILED", description)
    sys.exit(not all(checks.values()))

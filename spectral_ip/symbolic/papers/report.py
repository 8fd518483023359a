"""What `spectral-ip verify` prints: the catalogue and the constants of the filters."""

from __future__ import annotations

import sympy as sp

from spectral_ip.filters import TSVD, IteratedTikhonov, Landweber, NuMethod, Showalter, Tikhonov

from ..filter_theory.guarantees import theory
from ..filter_theory.rates import rounded
from ..results import Supremum
from .catalogue import catalogue

FILTERS = {
    "Tikhonov": Tikhonov(),
    "iterated, order 2": IteratedTikhonov(order=2),
    "TSVD": TSVD(),
    "Showalter": Showalter(),
    "Landweber": Landweber(),
    "Landweber, k = 10": Landweber(iterations=10),
    "nu = 1, k = 10": NuMethod(iterations=10, nu=1),
}


def _cell(found: Supremum) -> str:
    if found.value is not None:
        return str(rounded(found.value))
    return "undecided" if found.enclosure.upper is sp.oo else f"<= {rounded(found.enclosure.upper)}"


def main() -> int:
    """Print both tables. Return 0 if every verdict is the expected one and every constant was found, else 1."""
    checked = catalogue()
    print("De Vito et al. (2005) and Poggio (2011)", checked, sep="\n\n")
    for entry in checked:
        if not entry.as_expected:
            print(f"\n{entry.result.explain()}")
    rows = [
        [
            "filter",
            "r = 1 - s g",
            "sup sqrt(s) g",
            "sup g",
            "sup s g",
            "sup sqrt(s) |r|",
            "qualification",
            "best rate",
        ]
    ]
    for name, filter in FILTERS.items():
        known = theory(filter)
        constants = map(_cell, (known.noise, known.gain, known.factor, known.bias(sp.S.Half)))
        limits = (
            ["undecided"] * 2
            if known.qualification is None
            else [str(known.qualification), f"delta^({known.saturation})".removesuffix("^(1)")]
        )
        rows.append([name, known.identity.verdict, *constants, *limits])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("\nFilter constants\n")
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print("\nThe nu-method's qualification rests on a classical argument that is not checked by machine.")
    failures = sum(not entry.as_expected for entry in checked) + sum(
        cell in ("undecided", "refuted") for row in rows for cell in row
    )
    print(f"{failures} results are not as expected." if failures else "Every result is as expected.")
    return int(failures > 0)

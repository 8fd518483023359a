"""Every rule on every test problem; it rewrites the tables in docs/rule-table.md: python validation/rule_table.py"""

import re
from pathlib import Path

import numpy as np

import spectral_ip as sip
from spectral_ip.experiments.files import replacing
from spectral_ip.experiments.table import Column, Table
from spectral_ip.regularization.rules import RULES

PAGE = Path(__file__).parents[1] / "docs" / "rule-table.md"
PROBLEMS = [name for name in sip.problems.PROBLEMS if name not in ("deblur", "tomography")]
NAMES, LEVELS, DRAWS = [*RULES, "ivanov"], [1e-1, 1e-2, 1e-3], 40


def laid_out(study, factor):
    """Return the median ratio to the oracle, followed by the share beyond 10× where there is any."""
    long, pooled = study.table([factor, "rule"]), study.table("rule")
    cells = {}
    for table, rows in ((long, long[factor]), (pooled, ["all"] * len(pooled.rows))):
        for row, median, share in zip(rows, table["ratio_median"], table["share_above_10"], strict=True):
            shown = "none" if median == np.inf and share == 1 else Column("", "", ".2f").show(median)
            failing = f" ({share:.0%})" if share >= 0.01 else " (<1%)" * (share > 0)
            cells.setdefault(row, []).append(shown + failing * (shown != "none"))
    if factor == "filter":
        del cells["all"]
    columns = tuple(Column(name, name) for name in (factor, *study.values("rule")))
    return Table(columns, tuple((row, *values) for row, values in cells.items())).to_markdown()


if __name__ == "__main__":
    tables = {
        "white": laid_out(sip.compare(PROBLEMS, "tikhonov", NAMES, LEVELS, DRAWS), "problem"),
        "coloured": laid_out(sip.compare(PROBLEMS, "tikhonov", NAMES, LEVELS, DRAWS, noise="coloured"), "problem"),
        "filters": laid_out(sip.compare(PROBLEMS, list(sip.filters.FILTERS), NAMES, LEVELS, DRAWS // 4), "filter"),
    }
    page = PAGE.read_text(encoding="utf-8")
    for key, table in tables.items():
        print(key, table, sep="\n")
        before, _, after = re.split(rf"<!-- /?{key} -->\n", page)
        page = f"{before}<!-- {key} -->\n\n{table}\n<!-- /{key} -->\n{after}"
    with replacing(PAGE) as scratch:
        scratch.write_text(page, encoding="utf-8")

import csv
import io
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from spectral_ip.experiments.files import replacing
from spectral_ip.experiments.table import Column, Table

NAMES = ["=1+1", '@x, "y"\nz', r"[a_b] & 5% \input{x} $#~^", "<b>μ</b>|*"]
VALUES = [-1 / 3, 12345.0, np.inf, np.nan]
TABLE = Table((Column("-name", "a<b"), Column("v", "v", ".2f")), tuple(zip(NAMES, VALUES, strict=True)), "<i>", ("&",))


def test_text():
    assert [line.split()[-1] for line in str(TABLE).splitlines()[4:8]] == ["-0.33", "1.2e4", "∞", "–"]


def test_csv_keeps_numbers_and_disarms_formulas(tmp_path):
    text = TABLE.to_csv(tmp_path / "t.csv")
    heading, *rows = csv.reader(io.StringIO(text))
    assert (tmp_path / "t.csv").read_bytes().decode() == text
    assert [heading[0], *(row[0] for row in rows)] == ["'-name", "'" + NAMES[0], "'" + NAMES[1], *NAMES[2:]]
    assert np.array_equal([float(row[1]) for row in rows], VALUES, equal_nan=True)


def test_latex():
    lines = TABLE.to_latex().splitlines()
    expected = r"{[}a\_b{]} \& 5\% \textbackslash{}input\{x\} \$\#\textasciitilde{}\textasciicircum{} & $\infty$ \\"
    assert lines[6] == expected
    assert "".join(lines).isascii()


def test_html_and_markdown():
    page = ET.fromstring(TABLE._repr_html_())
    assert [cell.text for cell in page.iter("td")][::2] == [" ".join(name.split()) for name in NAMES]
    assert page.find("table/caption").text == "<i>"
    assert TABLE.to_markdown().splitlines()[-1] == r"| &lt;b&gt;μ&lt;/b&gt;\|\* | – |"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail_half_way():
        with replacing(tmp_path / "old.csv") as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    (tmp_path / "old.csv").write_text("whole")
    with pytest.raises(OSError, match="disk full"):
        fail_half_way()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "whole"}


def test_latex_spells_out_what_text_fonts_lack():
    latex = Table((Column("name", "name"),), (("ρ₁² ≤ Ωλ",),)).to_latex()
    assert r"$\rho$$_{1}$$^{2}$ $\leq$ $\Omega$$\lambda$" in latex

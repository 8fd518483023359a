"""Tables of results, for the terminal, notebooks, pandas, CSV, LaTeX and Markdown. Names always stay text."""

import csv
import html
import io
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from spectral_ip.experiments.files import replacing
from spectral_ip.linalg.printing import legible, printable

Destination: TypeAlias = str | os.PathLike[str] | None

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)),
    **{"≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "‖": "Vert", "√": "surd", "ℓ": "ell", "∇": "nabla"},
}
_LATEX = {
    **{c: "\\" + c for c in "&%$#_{}"},
    **{c: "{" + c + "}" for c in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "–": "--", "−": "$-$", "×": r"$\times$", "∞": r"$\infty$"},
    # pdfLaTeX stops at a character that its text fonts lack, so these are spelt as mathematics.
    **{c: rf"$\{name}$" for c, name in _SYMBOLS.items()},
    **{c: "$^{" + plain + "}$" for c, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "0123456789+-n", strict=True)},
    **{c: "$_{" + plain + "}$" for c, plain in zip("₀₁₂₃₄₅₆₇₈₉ᵢₖₙ", "0123456789ikn", strict=True)},
}


@dataclass(frozen=True)
class Column:
    """`key` names the column in pandas and CSV, and `heading` in print. `format` is that of its numbers; "" is text."""

    key: str
    heading: str
    format: str = ""

    def show(self, value: Any) -> str:
        if not self.format:
            return " ".join(str(value).split())
        if math.isnan(value) or math.isinf(value):
            return "–" if math.isnan(value) else "∞"
        shown = format(value, ".1e" if self.format.endswith("f") and abs(value) >= 1e4 else self.format)
        return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", shown.replace(".e", "e")).rstrip(".")


@dataclass(frozen=True, repr=False)
class Table:
    """Rows of names and numbers. The `to_` methods return the text, and write it to a path if one is given."""

    columns: tuple[Column, ...]
    rows: tuple[tuple[Any, ...], ...]
    caption: str = ""
    notes: tuple[str, ...] = ()

    def __getitem__(self, key: str) -> list[Any]:
        """Return the column with this key."""
        keys = [column.key for column in self.columns]
        if key not in keys:
            raise KeyError(f"no column {key!r}; choose from {', '.join(keys)}")
        return [row[keys.index(key)] for row in self.rows]

    def only(self, keep: Callable[[Column], bool]) -> "Table":
        """Return the table with some of its columns."""
        kept = [i for i, column in enumerate(self.columns) if keep(column)]
        rows = tuple(tuple(row[i] for i in kept) for row in self.rows)
        return Table(tuple(self.columns[i] for i in kept), rows, self.caption, self.notes)

    def to_pandas(self) -> Any:
        """Return a DataFrame. It needs pandas."""
        import pandas

        return pandas.DataFrame(list(self.rows), columns=[column.key for column in self.columns])

    def to_csv(self, path: Destination = None) -> str:
        """Numbers keep all their digits. A name that a spreadsheet would run as a formula gets an apostrophe first."""
        stream = io.StringIO()
        for row in ([column.key for column in self.columns], *self.rows):
            csv.writer(stream).writerow(_inert(value) if isinstance(value, str) else value for value in row)
        return _deliver(stream.getvalue(), path)

    def to_latex(self, path: Destination = None) -> str:
        """A `tabular`, which needs the booktabs package."""
        heading, *body = (" & ".join(row) + r" \\" for row in self._cells(lambda s: s.translate(str.maketrans(_LATEX))))
        alignment = "".join("r" if column.format else "l" for column in self.columns)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
        return _deliver("\n".join([*lines, r"\end{tabular}", ""]), path)

    def to_markdown(self, path: Destination = None) -> str:
        """A pipe table."""
        heading, *body = self._cells(lambda s: re.sub(r"([\\`*_\[\]|$~])", r"\\\1", html.escape(s, quote=False)))
        rule = ["--:" if column.format else "---" for column in self.columns]
        return _deliver("".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *body)), path)

    def _repr_html_(self) -> str:
        def line(tag: str, row: list[str]) -> str:
            sides = ("right" if column.format else "left" for column in self.columns)
            cells = (f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in zip(sides, row, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        heading, *body = self._cells(html.escape)
        caption = html.escape(self.caption).replace("\n", "<br>")
        # The classes keep MathJax from typesetting a name that holds dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><caption>{caption}</caption>'
            f"<thead>{line('th', heading)}</thead><tbody>{''.join(line('td', row) for row in body)}</tbody></table>"
            + "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes)
            + "</div>"
        )

    @legible
    def __repr__(self) -> str:
        cells = self._cells(printable)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        pads = [str.rjust if column.format else str.ljust for column in self.columns]
        lines = ["  ".join(pad(s, w) for pad, s, w in zip(pads, row, widths, strict=True)).rstrip() for row in cells]
        return "\n\n".join(part for part in (self.caption, "\n".join(lines), "\n".join(self.notes)) if part)

    def _cells(self, escape: Callable[[str], str]) -> list[list[str]]:
        """Return the headings and then each row, as escaped text."""
        body = ([column.show(value) for column, value in zip(self.columns, row, strict=True)] for row in self.rows)
        heading = [" ".join(column.heading.split()) for column in self.columns]
        return [[escape(cell) for cell in row] for row in (heading, *body)]


def _inert(name: str) -> str:
    return "'" + name if re.match(r"[\t\r]|\s*[=+\-@]", name) else name


def _deliver(text: str, path: Destination) -> str:
    if path is not None:
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="")
    return text

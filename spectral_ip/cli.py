"""The `spectral-ip` command."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from spectral_ip.experiments.catalogue import PROBLEMS, named
from spectral_ip.experiments.compare import DEFAULT_FILTERS, DEFAULT_RULES, compare
from spectral_ip.experiments.files import replacing, unused, writable
from spectral_ip.experiments.methods import INFORMED_RULES
from spectral_ip.experiments.noise import NOISES
from spectral_ip.experiments.study import Study
from spectral_ip.experiments.table import Table
from spectral_ip.filters import FILTERS, NAMED_FILTERS
from spectral_ip.regularization.rules import RULES
from spectral_ip.regularization.rules.norms import ERRORS

_FIGURES = (".png", ".pdf", ".svg")
_TABLES: dict[str, Callable[[Table, Path], str]] = {
    ".csv": Table.to_csv,
    ".tex": Table.to_latex,
    ".md": Table.to_markdown,
}
_IMAGES = ("deblur", "tomography")
_FOR_IMAGES = {"filters": ("tikhonov", "cgls"), "rules": ("auto", "gcv", "discrepancy"), "draws": 3}
_OTHERWISE = {"filters": DEFAULT_FILTERS, "rules": DEFAULT_RULES, "draws": 100}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"spectral-ip: {' '.join(message.split())}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = _parser()
    # The proofs hold Greek letters, which a redirected stream may not be able to encode.
    getattr(sys.stdout, "reconfigure", dict)(errors="backslashreplace")
    try:
        try:
            options = parser.parse_args(arguments)
            status: int = options.run(options)
        finally:
            print(end="", flush=True)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would try to flush once more on leaving.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, MemoryError, OSError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> _Parser:
    parser = _Parser(prog="spectral-ip", description="A spectral toolkit for linear inverse problems.")
    commands = parser.add_subparsers(required=True, metavar="{compare,verify}")
    summary = "compare filters and rules on test problems; print a table and save a figure"
    notes = "Lists take spaces or commas; 'all' stands for every filter, rule or one-dimensional problem."
    one = commands.add_parser("compare", help=summary, description=summary, epilog=notes)
    one.set_defaults(run=_compare)

    def defaults(key: str) -> str:
        usual, images = (" ".join(v) if isinstance(v, tuple) else v for v in (_OTHERWISE[key], _FOR_IMAGES[key]))
        return f" (default: {usual}; for images: {images})"

    add = one.add_argument
    add("problems", nargs="+", metavar="PROBLEM", help=", ".join(PROBLEMS))
    add("--filters", nargs="+", metavar="FILTER", help=", ".join(NAMED_FILTERS) + defaults("filters"))
    add("--rules", nargs="+", metavar="RULE", help=", ".join([*RULES, *INFORMED_RULES]) + defaults("rules"))
    add("--noise", nargs="+", default=["0.01"], metavar="LEVEL", help="noise norm over data norm (default: 0.01)")
    add("--noise-model", default="exact", metavar="MODEL", help=", ".join(NOISES) + " (default: exact)")
    add("--error", default="reconstruction", help=", ".join(ERRORS) + " (default: reconstruction)")
    add("-n", "--size", type=int, help="nodes, or pixels along a side (default: the problem's own)")
    add("--draws", type=int, help="draws of the noise" + defaults("draws"))
    add("--seed", type=int, default=0, help="seed of the noise (default: 0)")
    add("-o", "--output", type=Path, help=f"the figure: {', '.join(_FIGURES)} (default: a new file, as PROBLEM.png)")
    add("--table", type=Path, help=f"also save the table: {', '.join(_TABLES)}")

    summary = "prove the catalogue of filter constants and print the verdicts"
    commands.add_parser("verify", help=summary, description=summary).set_defaults(run=_verify)
    return parser


def _verify(options: argparse.Namespace) -> int:
    from spectral_ip.symbolic.papers import report

    return report.main()


def _compare(options: argparse.Namespace) -> int:
    names = _listed(options.problems, [name for name in PROBLEMS if name not in _IMAGES])
    defaults: dict[str, Any] = _FOR_IMAGES if set(names) & set(_IMAGES) else _OTHERWISE
    filters = _listed(options.filters or defaults["filters"], list(FILTERS))
    rules = _listed(options.rules or defaults["rules"], list(RULES))
    levels = _levels(options.noise)
    draws = defaults["draws"] if options.draws is None else options.draws
    problems = [named(name, options.size) for name in names]
    figure_path = options.output or unused(Path(f"{names[0] if len(names) == 1 else 'comparison'}.png"))
    _check_output(figure_path, _FIGURES)
    if options.table:
        _check_output(options.table, list(_TABLES))
    study = compare(
        problems, filters, rules, levels, draws, noise=options.noise_model, error=options.error, seed=options.seed
    )
    try:
        print(study, flush=True)
    finally:
        _save(study, options.table, figure_path)
    print(f"\nsaved {figure_path}" + f" and {options.table}" * bool(options.table))
    return 0


def _save(study: Study, table_path: Path | None, figure_path: Path) -> None:
    if table_path:
        _TABLES[table_path.suffix.lower()](study.table(), table_path)
    os.environ.setdefault("MPLBACKEND", "agg")
    from spectral_ip.plot import overview

    figure = overview(study)
    with replacing(figure_path) as scratch:
        figure.savefig(scratch, dpi=110, format=figure_path.suffix[1:].lower())


def _listed(words: Sequence[str], everything: list[str]) -> list[str]:
    items = [item for word in words for item in word.split(",") if item]
    listed = [name for item in items for name in (everything if item == "all" and everything else [item])]
    if not listed:
        raise ValueError(f"{' '.join(words)!r} is an empty list")
    return list(dict.fromkeys(listed))


def _levels(words: Sequence[str]) -> list[float]:
    for word in words:
        if re.search(r"(^|,)[-+]?\d*,\d+([eE][-+]?\d+)?(,|$)", word):
            raise ValueError(f"--noise {word} may hold a decimal comma; write 0.01, and put spaces between levels")
    return [_number(word) for word in _listed(words, [])]


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        hint = "; the kind of noise is --noise-model" * (word in NOISES)
        raise ValueError(f"--noise takes numbers such as 0.01, not {word!r}{hint}") from None


def _check_output(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(suffixes)}")
    writable(path)

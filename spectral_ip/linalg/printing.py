"""Text with mathematical symbols, for streams that cannot encode them."""

import functools
import locale
import sys
import unicodedata
from collections.abc import Callable
from typing import ParamSpec

P = ParamSpec("P")

_SPELLINGS = {
    **{"→": "->", "≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "∝": "~", "±": "+-", "∞": "inf", "√": "sqrt"},
    **{"−": "-", "–": "-", "×": "x", "·": "*", "⊕": "(+)", "⊗": "(x)", "‖": "||", "λ": "lambda", "²": "^2"},
}


def printable(text: str) -> str:
    """Return the text, with the symbols spelt out that standard output, or a file opened plainly, cannot encode."""
    encodings = getattr(sys.stdout, "encoding", None) or "utf-8", locale.getpreferredencoding(False)
    lacking = {c for c in set(text) if not all(c.encode(encoding, "ignore") for encoding in encodings)}
    return text.translate({ord(c): _spelt(c) for c in lacking})


def legible(method: Callable[P, str]) -> Callable[P, str]:
    """Make what a `__repr__` returns `printable`."""
    return functools.wraps(method)(lambda *arguments, **options: printable(method(*arguments, **options)))


def _spelt(symbol: str) -> str:
    name = unicodedata.name(symbol, "")
    if symbol not in _SPELLINGS and name.startswith("GREEK"):
        letter = name.rpartition(" ")[2]
        return letter.capitalize() if "CAPITAL" in name else letter.lower()
    return _SPELLINGS.get(symbol) or unicodedata.normalize("NFKC", symbol).encode("ascii", "backslashreplace").decode()

"""Expressions as text."""

from __future__ import annotations

from typing import Any

import sympy as sp

from .roots import Root


class _Printer(sp.StrPrinter):  # type: ignore[misc]
    """Writes a root as its digits. The step that finds it gives its equation."""

    def _print(self, expr: Any, **options: Any) -> Any:
        return f"root[{expr.evalf(10)}]" if isinstance(expr, Root) else super()._print(expr, **options)


def show(e: object) -> str:
    """An expression as text for a step, cut short if it would fill the screen."""
    text = _Printer().doprint(e)
    return text if len(text) <= 240 else f"{text[:150]} ... {text[-60:]}"

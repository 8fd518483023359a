"""Progress bars for long work."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def progress_bar(description: str, total: int | None = None, unit: str = "steps", shown: bool = True) -> Any:
    """Return a bar for a `with` block. It appears after three seconds and only on a terminal or in a notebook."""
    from tqdm import tqdm

    # A windowed interpreter has no standard error, and a service may have closed it.
    shown = shown and not getattr(sys.stderr, "closed", sys.stderr is None)
    # A notebook's stream is no terminal, but shows a bar of text. A widget would need one more package.
    shown = shown and ("ipykernel" in sys.modules or sys.stderr.isatty())
    return tqdm(desc=description, total=total, unit=f" {unit}", delay=3, leave=False, disable=not shown)


def with_progress(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield the items under such a bar."""
    with progress_bar(description, len(items)) as bar:
        for item in items:
            yield item
            bar.update()

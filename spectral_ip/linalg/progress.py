"""Progress bars for long work."""

from typing import Any


def progress_bar(description: str, total: int | None = None) -> Any:
    """Return a bar for a `with` block. It appears after three seconds and only on a terminal or in a notebook."""
    from tqdm.auto import tqdm

    return tqdm(desc=description, total=total, unit=" steps", delay=3, leave=False, disable=None)

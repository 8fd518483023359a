"""Refusal of work that cannot fit in memory."""

import os
import sys


def physical_memory() -> float:
    """Return the machine's memory in bytes."""
    if sys.platform == "win32":
        # Windows commits memory when it is allocated, so there NumPy itself refuses at once.
        return float("inf")
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def require_memory(doubles: float, what: str, remedy: str) -> None:
    """Raise `MemoryError` if this many double-precision numbers exceed the machine's memory."""
    if 8 * doubles > physical_memory():
        raise MemoryError(
            f"{what} needs about {8 * doubles / 1e9:,.0f} GB and this machine has "
            f"{physical_memory() / 1e9:,.0f} GB; {remedy}"
        )

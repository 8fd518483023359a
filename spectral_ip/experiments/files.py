"""Output files that are whole or absent."""

import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def writable(path: str | os.PathLike[str]) -> Path:
    """Return the file that `path` leads to, or say why it cannot be written."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"cannot write {path}: it is not a regular file")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"cannot write {path}: permission denied")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, which takes the place of `path` only if the block succeeds.

    A file that is replaced keeps its mode, owner and group.
    """
    target = writable(path)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        if target.exists():
            _copy_access(target, scratch)
        scratch.replace(target)


def unused(path: Path) -> Path:
    """Return the path, or if that is taken the first free one of name-2, name-3, …"""
    numbered = (path.with_stem(f"{path.stem}-{i}") for i in itertools.count(2))
    return next(free for free in itertools.chain([path], numbered) if not os.path.lexists(free))


def _copy_access(old: Path, new: Path) -> None:
    if sys.platform != "win32":
        # Only an administrator may give a file away, and only a member may give it to a group.
        for owner in (-1, old.stat().st_gid), (old.stat().st_uid, -1):
            with suppress(OSError):
                os.chown(new, *owner)
    shutil.copymode(old, new)

"""How a method gives up: it is stuck, or its share of the time is spent."""

from __future__ import annotations

import _thread
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_deadlines: list[float] = []


class Stuck(Exception):
    """A method cannot go on. This says nothing about the claim."""


class Late(Stuck):
    """A method ran out of time, so more time might help."""


class Undefined(Stuck):
    """An expression has no value here, as at a pole or 0/0."""


class NotReal(Undefined):
    """A root or logarithm of a negative number, or a piecewise definition with a gap."""


class Expired(BaseException):
    """A deadline passed. It is no `Exception`, so that sympy's handlers let it through."""


def remaining() -> float:
    """Seconds until the nearest deadline."""
    return min(_deadlines, default=float("inf")) - time.monotonic()


@contextmanager
def within(seconds: float, task: str) -> Iterator[None]:
    """Raise `Stuck` if the block is still running after `seconds`, in a process that called `watch`."""
    depth = len(_deadlines)
    _deadlines.append(time.monotonic() + seconds)
    try:
        yield
    except Expired:
        del _deadlines[depth:]
        if remaining() <= 0:
            raise
        raise Late(f"{task} reached the time limit") from None
    finally:
        del _deadlines[depth:]


def watch() -> None:
    """Enforce deadlines in this process. It takes over SIGINT, so only the worker calls it."""

    def interrupt(_: int, frame: FrameType | None) -> None:
        # sympy imports modules on first use. One that was cut short could spoil every later job.
        callers = (caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame))
        if remaining() <= 0 and not any("importlib._bootstrap" in name for name in callers):
            raise Expired

    def tick() -> None:
        while True:
            time.sleep(0.03)
            if remaining() <= 0:
                _thread.interrupt_main()

    signal.signal(signal.SIGINT, interrupt)
    threading.Thread(target=tick, daemon=True).start()

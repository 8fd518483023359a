"""Runs symbolic work in a child process, which can be killed however sympy hangs.

The child is started as a script, so the caller's `__main__` is never imported again. It is kept for
the next call, and each thread that is waiting has a child of its own.
"""

from __future__ import annotations

import atexit
import faulthandler
import io
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import sympy as sp

from .deadline import Expired, Stuck, watch, within

T = TypeVar("T")

# The two packages are entered without running their __init__, which would spend a second of the
# caller's time limit on importing SciPy.
_START = """
import pickle, sys, types
sys.path[:], folders = pickle.load(sys.stdin.buffer)
for name, folder in folders.items():
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
from spectral_ip.symbolic.arithmetic.numerics import replace_numerics
from spectral_ip.symbolic.worker import serve
replace_numerics()
serve()
"""
_idle: dict[int, list[subprocess.Popen[bytes]]] = {}


def _unevaluated(kind: type, args: tuple[Any, ...]) -> Any:
    return kind(*args, evaluate=False)


class _Pickler(pickle.Pickler):
    """Plain pickles evaluate expressions again on loading, which would be outside the time limit."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, sp.Add | sp.Mul | sp.Pow | sp.Function | sp.Rel | sp.Max | sp.Min):
            return _unevaluated, (type(obj), obj.args)
        return NotImplemented


def _dumps(obj: object) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream).dump(obj)
    return stream.getvalue()


def serve() -> None:
    """The child's loop: read a job, write its result or its error."""
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    sys.set_int_max_str_digits(0)
    watch()
    while True:
        try:
            job, end = pickle.load(requests)
        except EOFError:
            return
        seconds = max(end - time.time(), 0)
        # This ends a child that hangs after its parent has gone, even inside C code.
        faulthandler.dump_traceback_later(seconds + 5, exit=True)
        result: object
        try:
            with within(max(0.95 * seconds - 0.05, seconds - 0.5), "the computation"):
                try:
                    function, args = pickle.loads(job)
                except (AttributeError, ImportError) as error:
                    raise Stuck(f"the expression has a part that is not supported ({error})") from None
                result = function(*args)
        except Expired:
            result = Stuck("the computation reached the time limit")
        except Exception as error:
            result = error
        pickle.dump(_dumps(result), replies)
        replies.flush()
        faulthandler.cancel_dump_traceback_later()


def _child() -> tuple[subprocess.Popen[bytes], bytes]:
    """An idle or a new child, and what it must be sent first."""
    with suppress(IndexError):
        # A forked process must not share its parent's children.
        while (child := _idle.setdefault(os.getpid(), []).pop()).poll() is not None:
            _end(child)
        return child, b""
    here = Path(__file__).resolve().parent
    folders = {"spectral_ip": str(here.parent), "spectral_ip.symbolic": str(here)}
    pipe = subprocess.PIPE
    child = subprocess.Popen([sys.executable, "-P", "-c", _START], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    return child, pickle.dumps((sys.path, folders))


def _end(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    with suppress(OSError), child:
        pass


@atexit.register
def _end_idle() -> None:
    for child in _idle.pop(os.getpid(), []):
        _end(child)


def call(function: Callable[..., T], *args: object, timeout: float) -> T:
    """Return `function(*args)` from a child process, or raise `Stuck` after `timeout` seconds."""
    timeout = min(timeout, 1e6)
    end = time.monotonic() + timeout
    request = pickle.dumps((_dumps((function, args)), time.time() + timeout))
    child, greeting = _child()
    replies: list[bytes] = []

    def exchange() -> None:
        assert child.stdin is not None
        assert child.stdout is not None
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            child.stdin.write(greeting + request)
            child.stdin.flush()
            replies.append(pickle.load(child.stdout))

    thread = threading.Thread(target=exchange, daemon=True)
    try:
        thread.start()
        # One long wait would not notice Ctrl-C on Windows, nor a notebook's interrupt there.
        while thread.is_alive() and (left := end - time.monotonic()) > 0:
            thread.join(min(left, 0.05))
    finally:
        late, answered = thread.is_alive(), bool(replies)
        if answered:
            _idle[os.getpid()].append(child)
        else:
            _end(child)
    if not answered:
        raise Stuck(f"the time limit of {timeout:g} s was reached" if late else "the worker process ended early")
    result: T = pickle.loads(replies[0])
    if isinstance(result, Exception):
        raise result
    return result

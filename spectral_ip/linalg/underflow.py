"""Underflow to zero is how the library's formulas are meant to work, whatever `np.errstate` the caller has set."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from spectral_ip.linalg.functions import is_ours

_SPECIAL = ("__init__", "__call__", "__matmul__", "__pow__", "__getitem__")
_INSIDE = ContextVar("inside a public call", default=False)


def allow_underflow(package: dict[str, Any], *returned: type) -> None:
    """Make a package's public functions and methods ignore underflow, given its `globals()`.

    `returned` lists other classes that users get hold of. Abstract methods, such as `matmat`, are left as they are:
    they are the inner loops, which run beneath a public call.
    """
    items = {name: package.get(name) for name in package["__all__"]}
    for name, item in items.items():
        if inspect.isfunction(item):
            # Pickle looks a function up in the module that defines it.
            package[name] = vars(sys.modules[item.__module__])[name] = _allowing(item)
    for table in (item for item in items.values() if isinstance(item, dict)):
        table.update({key: package[f.__name__] for key, f in table.items() if inspect.isfunction(f)})
    classes = [item for item in (*items.values(), *returned) if isinstance(item, type)]
    for cls in {base for each in classes for base in each.__mro__ if is_ours(base)}:
        hooks = {name for base in cls.__mro__ for name in getattr(base, "__abstractmethods__", ())}
        for name, member in list(vars(cls).items()):
            if name in hooks or (name.startswith("_") and name not in _SPECIAL):
                continue
            if inspect.isfunction(member):
                setattr(cls, name, _allowing(member))
            elif isinstance(member, functools.cached_property):
                member.func = _allowing(member.func)
            elif isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(_allowing(member.fget)))


def _allowing(function: Callable[..., Any]) -> Callable[..., Any]:
    if getattr(function, "allows_underflow", False):
        return function

    @functools.wraps(function)
    def allowing(*arguments: Any, **options: Any) -> Any:
        if _INSIDE.get():
            return function(*arguments, **options)
        token = _INSIDE.set(True)
        try:
            with np.errstate(under="ignore"):
                result = function(*arguments, **options)
        finally:
            _INSIDE.reset(token)
        return _stepped(result) if inspect.isgenerator(result) else result

    vars(allowing)["allows_underflow"] = True
    return allowing


def _stepped(steps: Iterator[Any]) -> Iterator[Any]:
    """Yield the same items; between them, the caller's own settings hold."""
    step, end = _allowing(next), object()
    while (item := step(steps, end)) is not end:
        yield item

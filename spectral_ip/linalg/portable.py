"""Users' functions inside objects that must pickle."""

import pickle
from collections.abc import Callable
from typing import Any


class Portable:
    """A function that never stops its holder from being pickled.

    Pickle cannot store a lambda. What was computed from it is kept, so only a new call fails, and says why.
    """

    def __init__(self, function: Callable[..., Any] | None, name: str) -> None:
        self.function: Callable[..., Any] | None = function.function if isinstance(function, Portable) else function
        self.name = name

    def __call__(self, *arguments: Any) -> Any:
        if self.function is None:
            raise RuntimeError(f"{self.name} was a lambda, which pickling dropped; define it with def in a module")
        return self.function(*arguments)

    def __deepcopy__(self, memo: Any) -> "Portable":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            pickle.dumps(self.function)
        except (pickle.PicklingError, AttributeError):
            return Portable, (None, self.name)
        return Portable, (self.function, self.name)

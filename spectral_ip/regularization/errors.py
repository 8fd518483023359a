"""The ways in which a well-formed problem can have no answer."""

from typing import Any


class ParameterChoiceError(ValueError):
    """The rule has no answer for these data. The message gives the cause and a remedy."""


class ConvergenceError(RuntimeError):
    """An iteration ran out of steps. `solution` holds its last iterate."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution

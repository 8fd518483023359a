"""The failure of an iteration."""

from typing import Any


class ConvergenceError(RuntimeError):
    """An iteration ran out of steps. `solution` holds its last iterate."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution

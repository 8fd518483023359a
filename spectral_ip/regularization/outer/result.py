"""A solution that an outer loop builds on its last linear solve."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class IteratedSolution(Solution):
    """A solution with the `history` of its steps. What the last linear solve adds, such as weights, shows too."""

    history: dict[str, Array] = field(default_factory=dict)
    _linear: Any = None

    @classmethod
    def on(cls, linear: Solution, **own: Any) -> Self:
        """Return the linear solution with these attributes added or replaced."""
        return cls(**{each.name: getattr(linear, each.name) for each in fields(Solution)} | own, _linear=linear)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in vars(self._linear):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._linear, name)

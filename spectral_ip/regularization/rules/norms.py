"""The norms in which an error can be measured."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, as_positive
from spectral_ip.linalg.functions import private
from spectral_ip.operators import Operator, asoperator
from spectral_ip.regularization.model.model import Model
from spectral_ip.spaces import Block, Space

ERRORS = {"reconstruction": 0.0, "residual": 0.5}
"""The norms that have a name, each with its a in ‖(A*A)ᵃx‖."""


@dataclass(frozen=True, eq=False)
class ErrorNorm:
    """One of `ERRORS`, a number a for ‖(A*A)ᵃx‖, an operator L for ‖Lx‖, or a function of an element."""

    given: Any

    def __post_init__(self) -> None:
        if isinstance(self.given, str) and self.given not in ERRORS:
            raise ValueError(
                f"unknown error {self.given!r}; choose from {', '.join(ERRORS)}, or give an operator L for ‖Lx‖, "
                "a number a for ‖(A*A)ᵃx‖ or a function"
            )
        if isinstance(self.given, Real):
            as_array(self.given, "error")

    @property
    def named(self) -> bool:
        """Whether it is one of `ERRORS`."""
        return isinstance(self.given, str)

    @property
    def power(self) -> float | None:
        """The a for which it is ‖(A*A)ᵃx‖, if that is known."""
        if self.named:
            return ERRORS[self.given]
        return float(self.given) if isinstance(self.given, Real) else None

    @property
    def name(self) -> str:
        """What tables and plots call it."""
        if self.named:
            return str(self.given)
        if self.power is not None:
            return f"‖(A*A)^{self.power:g} x‖"
        return (
            "‖Lx‖"
            if self._is_operator
            else str(getattr(self.given, "__name__", "custom")).replace("<lambda>", "custom")
        )

    def relative(self, model: Model, truth: Block) -> Callable[[Block], Array]:
        """Return the map from a block of errors to their norms, over the norm of the truth."""
        norms = _Norms(self._operator(model), model.operator.domain, self.given, 1.0)
        size = float(norms(truth)[0])
        return _Norms(norms.operator, norms.space, self.given, size or 1.0)

    @property
    def _is_operator(self) -> bool:
        return hasattr(self.given, "shape") or isinstance(self.given, Operator) or not callable(self.given)

    def _operator(self, model: Model) -> Operator | None:
        """Return L with the norm ‖Lx‖, or None for the domain's own norm or a function."""
        A, power = model.form.weighted, self.power
        if power is not None:
            return {0.0: None, 0.5: A}[power] if power in (0, 0.5) else _hilbert_scale(A, power)
        try:
            return asoperator(self.given, model.operator.domain) if self._is_operator else None
        except (TypeError, ValueError) as error:
            raise type(error)(f"error: {error}".replace("matrix A", "matrix")) from None


@dataclass(frozen=True, eq=False)
class _Norms:
    operator: Operator | None
    space: Space
    function: Any
    unit: float

    def __call__(self, block: Block) -> Array:
        if self.operator is not None:
            norms: Array = self.operator.codomain.norms(self.operator.matmat(block))
        elif callable(self.function):
            elements = (private(self.space.element(block[:, [j]], True)) for j in range(block.shape[1]))
            norms = np.array([as_positive(self.function(x), "the value of error", zero=True) for x in elements])
        else:
            norms = self.space.norms(block)
        return norms / self.unit


def _hilbert_scale(A: Operator, power: float) -> Operator:
    """Return (A*A)^power, which is 0 on the null space whatever the sign of the power."""
    return A.function(lambda s: np.where(s > 0, s, 1) ** power * (s > 0))

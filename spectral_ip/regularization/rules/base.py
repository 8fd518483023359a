"""What every parameter-choice rule is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spectral_ip.linalg.arrays import Array, as_positive, widen_fields
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.rules.search import Criterion, Objective, minimize


class Rule(ABC):
    """A way to choose a filter's parameter.

    A subclass writes `criterion`, which is then minimised. A rule that is not a minimum also overrides `choose`.
    """

    needs: ClassVar[frozenset[str]] = frozenset()
    """What it reads beyond the residual, the norm and `dof`: "factors", "solutions", "vectors" or "leverages"."""
    linear: ClassVar[bool] = False
    """Whether it reads the data only through sums such as `c.misfit`. Batches are then searched faster."""

    @property
    def name(self) -> str:
        """The name in messages, tables and plots."""
        return type(self).__name__

    @abstractmethod
    def criterion(self, c: Candidates) -> Array:
        """Return one value for each candidate and right-hand side."""

    def choose(self, family: Family) -> Choice:
        """Return a position in the family for each right-hand side."""
        return minimize(self.objective(family))

    def objective(self, family: Family) -> Objective:
        """Return the criterion as a function of the position."""
        return Objective(self.name, self._checked_criterion, family, self.linear)

    def _checked_criterion(self, c: Candidates) -> Array:
        values = np.asarray(self.criterion(c))
        shape = len(c.p), c.spectrum.data.shape[1]
        if values.dtype.kind not in "fiub" or values.shape not in (shape, (shape[0], 1)):
            raise TypeError(
                f"the rule {self.name} must return one real number for each candidate, shaped like c.residual_norm: "
                f"{shape}, not {values.dtype} of shape {values.shape}"
            )
        return values

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"


@dataclass(frozen=True)
class FunctionRule(Rule):
    """Minimise a plain function of the candidates."""

    function: Criterion

    @property
    def name(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return "custom" if name == "<lambda>" else str(name)

    def criterion(self, c: Candidates) -> Array:
        return self.function(c)


@dataclass(frozen=True)
class NoiseAwareRule(Rule):
    """A rule that needs δ, the norm of the noise in the data space's norm. By default it comes from `noise=`."""

    delta: float | None = None

    def __post_init__(self) -> None:
        widen_fields(self)
        if self.delta is not None:
            as_positive(self.delta, "delta", zero=True)

    def noise_norm(self, spectrum: Spectrum) -> float:
        """Return δ."""
        if self.delta is not None:
            return self.delta
        if spectrum.noise is None:
            raise ValueError(f"{self.name} needs the noise level: pass noise=σ, or its norm as {self.name}(delta=δ)")
        return float(spectrum.noise * np.sqrt(spectrum.m + spectrum.free))

    def variance(self, spectrum: Spectrum) -> Array:
        """Return the noise's variance along a unit vector, over each right-hand side's scale²."""
        variance: Array = (self.noise_norm(spectrum) / spectrum.scale) ** 2 / (spectrum.m + spectrum.free)
        return variance

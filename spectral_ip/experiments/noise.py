"""Noise models: functions of a test problem, a norm δ and a random generator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import Array
from spectral_ip.operators import SingularSystem
from spectral_ip.spaces import coordinates
from spectral_ip.spaces.base import normal_like

if TYPE_CHECKING:
    from spectral_ip.experiments.problem import TestProblem

NoiseModel: TypeAlias = Callable[["TestProblem", float, np.random.Generator], Any]
NoiseLike: TypeAlias = NoiseModel | str


@dataclass(frozen=True)
class Noise:
    """Gaussian noise in the data space's orthonormal coordinates, complex if the data are.

    Parameters
    ----------
    correlation : float
        Entries d steps apart along an axis have correlation `correlation`ᵈ: 0 is white, above 0 red, below 0 blue.
    exact : bool
        Whether each draw is scaled to ‖e‖ = δ. If not, E‖e‖² = δ².
    """

    correlation: float = 0.0
    exact: bool = True

    def __post_init__(self) -> None:
        if not -1 < self.correlation < 1:
            raise ValueError(f"correlation must lie strictly between −1 and 1, not {self.correlation}")

    def __call__(self, problem: TestProblem, delta: float, rng: np.random.Generator) -> Array:
        Y = coordinates(problem.data_space, "adding noise")
        z = normal_like(problem.data, rng)
        for axis in range(z.ndim if self.correlation else 0):
            z = np.swapaxes(self._autoregress(np.swapaxes(z, 0, axis)), 0, axis)
        size = np.linalg.norm(z) if self.exact else np.sqrt(z.size * (1 + np.iscomplexobj(z)))
        return Y.element(Y.factor(z.reshape(-1, 1) * (delta / size), inverse=True), True)

    def _autoregress(self, z: Array) -> Array:
        """Return the stationary e with eᵢ = c·eᵢ₋₁ + √(1 − c²)·zᵢ along the first axis."""
        c, n = self.correlation, len(z)
        shocks = z.reshape(n, -1) * np.where(np.arange(n) > 0, np.sqrt(1 - c * c), 1)[:, None]
        e: Array = scipy.linalg.solve_banded((1, 0), np.outer([1, -c], np.ones(n)), shocks)
        return e.reshape(z.shape)


def worst_case_noise(problem: TestProblem, delta: float, rng: np.random.Generator) -> Any:
    """Noise of norm δ with equal energy in each decade of σ, whose error adds to the bias. It is not random.

    Whatever λ is chosen inside the spectrum, this attains a fixed share of the bound δ/√λ on the propagated noise.

    Parameters
    ----------
    problem : TestProblem
    delta : float
        The norm of the noise.
    rng : numpy.random.Generator
        Every noise model is given one; this one does not use it.

    Returns
    -------
    element of the codomain
    """
    system = problem.weighted.svd().nonzero()
    truth = system.V.H @ problem.solution
    phases = np.where(truth == 0, 1, np.sign(truth))
    return system.U @ (-delta * phases * even_over_decades(system))


def even_over_decades(system: SingularSystem) -> Array:
    """Return a unit vector of coefficients, in the order of `system.s`, with equal energy in each decade of σ."""
    if len(system.s) == 0:
        raise ValueError("the operator is zero")
    logs, level, counts = np.unique(np.log(system.s).round(9), return_inverse=True, return_counts=True)
    widths = np.gradient(logs) if len(logs) > 1 else np.ones(1)
    coefficients: Array = np.sqrt(widths / counts / widths.sum())[level]
    return coefficients


NOISES: dict[str, NoiseModel] = {
    "exact": Noise(),
    "white": Noise(exact=False),
    "coloured": Noise(correlation=0.7),
    "worst": worst_case_noise,
}


def as_noise(noise: NoiseLike) -> NoiseModel:
    """Return the noise model that a name or a callable stands for."""
    if isinstance(noise, str):
        if noise not in NOISES:
            raise ValueError(f"unknown noise {noise!r}; choose from {', '.join(NOISES)}")
        return NOISES[noise]
    if not callable(noise):
        raise TypeError(
            f"noise must be a model such as 'white' or Noise(correlation=0.5), not {noise!r}; "
            "its size is the noise level, which compare takes as noise_levels. A standard deviation for each datum "
            "goes in TestProblem(..., options={'noise': sigma})"
        )
    return noise

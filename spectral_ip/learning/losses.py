"""Losses V(f(x), y), and what a sample shows of them: empirical risk and leave-one-out stability."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, as_points, as_positive
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.progress import with_progress

Function: TypeAlias = Callable[[Array], Any]
"""A function of points, which come in shape (n,) on the line and otherwise (n, d)."""


class Loss(ABC):
    """The price V(f, y) of predicting f where the output is y."""

    @abstractmethod
    def __call__(self, f: Any, y: Any) -> Any:
        """Return V entry by entry."""


@dataclass(frozen=True)
class Square(Loss):
    """V = (f − y)²."""

    def __call__(self, f: Any, y: Any) -> Any:
        return np.subtract(f, y) ** 2


@dataclass(frozen=True)
class EpsilonInsensitive(Loss):
    """V = (|f − y| − ε)₊.

    Parameters
    ----------
    epsilon : float
        The error ε ≥ 0 that costs nothing.
    """

    epsilon: float

    def __post_init__(self) -> None:
        as_positive(self.epsilon, "epsilon", zero=True)

    def __call__(self, f: Any, y: Any) -> Any:
        return np.maximum(np.abs(np.subtract(f, y)) - self.epsilon, 0)


@dataclass(frozen=True)
class Absolute(EpsilonInsensitive):
    """V = |f − y|."""

    epsilon: float = field(default=0.0, init=False, repr=False)


@dataclass(frozen=True)
class Hinge(Loss):
    """V = (1 − y·f)₊, for labels ±1."""

    def __call__(self, f: Any, y: Any) -> Any:
        return np.maximum(1 - as_labels(y) * f, 0)


@dataclass(frozen=True)
class ZeroOne(Loss):
    """V = θ(−y·f), for labels ±1; f = 0 counts as an error."""

    def __call__(self, f: Any, y: Any) -> Any:
        return (as_labels(y) * f <= 0) * 1.0


_NAMED: dict[str, Loss] = {"square": Square(), "absolute": Absolute(), "hinge": Hinge(), "zero_one": ZeroOne()}


def as_loss(loss: Loss | str) -> Loss:
    """Return the loss that a name or an instance stands for."""
    if isinstance(loss, Loss):
        return loss
    if loss not in _NAMED:
        raise ValueError(f"unknown loss {loss!r}; choose from {', '.join(_NAMED)}, or EpsilonInsensitive(epsilon)")
    return _NAMED[loss]


def as_labels(y: Any) -> Array:
    """Return y, which must hold only ±1."""
    labels = as_array(y, "y", real=True)
    if (np.abs(labels) != 1).any():
        raise ValueError(f"this loss needs the labels −1 and +1, but y holds {labels[np.abs(labels) != 1][0]:g}")
    return labels


def as_sample(x: Any, y: Any) -> tuple[Array, Array]:
    """Return points as rows, and one output for each."""
    points, outputs = as_points(x, "x"), as_array(y, "y", real=True)
    if len(points) == 0 or outputs.shape != (len(points),):
        raise ValueError(f"a sample needs one y for each x, but x has {len(points)} points and y shape {outputs.shape}")
    return points, outputs


def as_listed(points: Array) -> Array:
    """Return rows of points in the shape that a user's function takes."""
    return points[:, 0] if points.shape[1] == 1 else points


def values_at(f: Function, points: Array, name: str = "f", finite: bool = True) -> Array:
    """Return a function at rows of points."""
    return tabulate(f, name, (len(points),), as_listed(points), finite=finite)


def empirical_risk(f: Function, x: Any, y: Any, loss: Loss | str = "square") -> float:
    """Return (1/ℓ)·Σ V(f(xᵢ), yᵢ).

    Parameters
    ----------
    f : callable
        A function of points.
    x : array of shape (ℓ, d), or (ℓ,) on the line
    y : array of shape (ℓ,)
    loss : Loss or str
        "square", "absolute", "hinge", "zero_one", or an instance.

    Returns
    -------
    float
    """
    points, outputs = as_sample(x, y)
    return float(np.mean(as_loss(loss)(values_at(f, points), outputs)))


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """For each example, the change |V(f_{Sⁱ}, zᵢ) − V(f_S, zᵢ)| in its loss when it is left out, and V(f_{Sⁱ}, zᵢ)."""

    changes: Array
    losses: Array

    def beta(self, delta: float = 0.05) -> float:
        """Return the least β that a fraction 1 − δ of the changes do not exceed.

        Parameters
        ----------
        delta : float
            The fraction δ of the examples that may change by more.

        Returns
        -------
        float
        """
        return float(np.quantile(self.changes, 1 - as_positive(delta, "delta", zero=True), method="inverted_cdf"))

    def __repr__(self) -> str:
        return f"Stability(beta(0.05)={self.beta():.4g}, leave-one-out risk={self.losses.mean():.4g})"


def cv_stability(
    algorithm: Callable[[Array, Array], Function], x: Any, y: Any, loss: Loss | str = "square"
) -> Stability:
    """Return the leave-one-out stability of any `algorithm(x, y)` that returns a function; it is run ℓ + 1 times.

    Parameters
    ----------
    algorithm : callable
        It takes a sample and returns a function of points.
    x : array of shape (ℓ, d), or (ℓ,) on the line
    y : array of shape (ℓ,)
    loss : Loss or str
        "square", "absolute", "hinge", "zero_one", or an instance.

    Returns
    -------
    Stability

    Raises
    ------
    ValueError
        If there are fewer than two examples.

    References
    ----------
    Poggio, *The Learning Problem and Regularization*, MIT 9.520 (2011).
    """
    (points, outputs), V = as_sample(x, y), as_loss(loss)
    if len(points) < 2:
        raise ValueError("leaving one example out needs at least two")
    listed, apart = as_listed(points), np.empty(len(points))
    for i in with_progress(range(len(points)), "leaving out"):
        apart[i] = values_at(algorithm(np.delete(listed, i, axis=0), np.delete(outputs, i)), points[[i]])[0]
    losses = V(apart, outputs)
    return Stability(np.abs(losses - V(values_at(algorithm(listed.copy(), outputs.copy()), points), outputs)), losses)

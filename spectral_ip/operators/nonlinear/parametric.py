"""Linear operators that depend on a few unknown numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, as_numbers
from spectral_ip.linalg.portable import Portable
from spectral_ip.linalg.printing import legible
from spectral_ip.operators.base import Operator
from spectral_ip.operators.functional import asoperator
from spectral_ip.spaces import coordinates

_PROBE = 1e-3


class ParametricOperator:
    """A linear operator A(θ) with a few unknown settings θ, such as a blur's width or a background's decay.

    `solve(B, y)` finds θ and x in y = A(θ)x together, by variable projection (Golub and Pereyra, 1973). `B(theta)` is
    the operator at given settings.

    Parameters
    ----------
    operator_of : callable
        θ ↦ an operator, or anything that `asoperator` takes, always between the same spaces. θ has the shape of
        `start`. Where θ makes no sense it may raise `ValueError` or `ArithmeticError`, or give entries that are not
        finite; the search then steps back.
    start : float or array
        A first guess.
    theta_bounds : pair, optional
        (lower, upper), each None, a number or one number for each parameter. Equal bounds fix a parameter.

    Raises
    ------
    ValueError
        If `start` lies outside the bounds, or gives no operator.

    Examples
    --------
    >>> t = np.linspace(0, 1, 50)
    >>> B = sip.ParametricOperator(lambda width: np.exp(-np.abs(t[:, None] - t) / width), 0.1, (0.01, 1))
    >>> B(0.2).shape
    (50, 50)
    """

    def __init__(self, operator_of: Callable[[Any], Any], start: Any, theta_bounds: Any = None) -> None:
        if isinstance(operator_of, Operator) or not callable(operator_of):
            raise TypeError(f"operator_of must be a function from θ to an operator, not {type(operator_of).__name__}")
        self._operator_of, self.start = (
            Portable(operator_of, "operator_of"),
            as_array(start, "start", real=True, own=True),
        )
        if self.start.size == 0:
            raise ValueError("start is empty; with no unknown settings, solve with the operator itself")
        self.lower, self.upper = _as_bounds(theta_bounds, self.start)
        first = asoperator(self._operator_of(self.shaped(self.start)))
        self.domain, self.codomain = first.domain, coordinates(first.codomain, "ParametricOperator")

    def __call__(self, theta: Any) -> Operator:
        """Return A(θ)."""
        values = as_array(theta, "theta", real=True)
        if values.size != self.start.size:
            raise ValueError(f"theta has {values.size} entries, but start has {self.start.size}")
        A = asoperator(self._operator_of(self.shaped(values)))
        if (A.domain, A.codomain) != (self.domain, self.codomain):
            raise TypeError(f"operator_of must keep its spaces, but at θ = {values} it gave {A}, unlike {self}")
        return A

    def shaped(self, values: Array) -> Any:
        """Return a copy of one number for each parameter, in the shape of `start`."""
        return values.reshape(self.start.shape).copy()[()]

    def attempt(self, theta: Array) -> Operator | None:
        """Return A(θ), or None if there is none."""
        try:
            with np.errstate(all="ignore"):
                A = self(theta)
                finite = np.isfinite(self.codomain.norms(A.matmat(self.domain.zeros(1)))).all()
        except (ArithmeticError, ValueError):
            return None
        return A if finite else None

    def units(self, theta: Array) -> Array:
        """Return the change of each parameter that would, at the present rate, change A by its own size."""
        A, Y = self(theta), self.codomain
        probe = self.domain.random_like(A.adjmat(Y.zeros(4)), np.random.default_rng(0))
        image = A.matmat(probe)
        if not (size := Y.norms(image).max()):
            raise ValueError(f"the operator is zero at θ = {theta}; start where it is not")

        def change(j: int, h: float) -> float:
            for moved in (theta + step * np.eye(len(theta))[j] for step in (h, -h)):
                if self.lower[j] <= moved[j] <= self.upper[j] and (other := self.attempt(moved)) is not None:
                    return float(Y.norms(other.matmat(probe) - image).max() / size)
            return np.inf

        widths = self.upper - self.lower
        guesses = np.where(np.isfinite(widths), widths, np.where(theta != 0, np.abs(theta), 1))
        return np.array([_unit(change, j, guesses[j], widths[j]) if widths[j] else 0.0 for j in range(len(theta))])

    @legible
    def __repr__(self) -> str:
        return f"<ParametricOperator with {self.start.size} unknown: {self.domain} → {self.codomain}>"


def _unit(change: Callable[[int, float], float], j: int, guess: float, width: float) -> float:
    """Rescale a step until it changes the operator by about `_PROBE`. A parameter with no effect keeps the guess."""
    h = guess * _PROBE
    for _ in range(12):
        found = change(j, h)
        if _PROBE / 10 < found < _PROBE * 10:
            return min(h / found, width)
        h *= np.clip(_PROBE / max(found, 1e-300), 1e-3, 1e3) if found < 0.1 else 1e-3
        if h > width:
            break
    return guess


def _as_bounds(bounds: Any, start: Array) -> tuple[Array, Array]:
    if bounds is None:
        bounds = None, None
    if not isinstance(bounds, tuple | list | np.ndarray) or len(bounds) != 2:
        raise ValueError("theta_bounds must be a pair (lower, upper), each None, a number or one for each parameter")
    if start.size == 2 and isinstance(bounds, list) and all(isinstance(pair, tuple) for pair in bounds):
        # SciPy's `minimize` takes them so, and with two parameters the shape does not show it.
        raise ValueError(
            "theta_bounds is ([the lower bounds], [the upper bounds]), not a list of one pair for each parameter"
        )
    sides = []
    for bound, far in zip(bounds, (-np.inf, np.inf), strict=True):
        listed = [far if each is None else each for each in bound] if isinstance(bound, list | tuple) else bound
        values = as_numbers(far if listed is None else listed, "theta_bounds", real=True)
        if np.isnan(values).any() or values.size not in (1, start.size):
            raise ValueError(f"each side of theta_bounds must hold one number or {start.size}, not {bound}")
        sides.append(np.broadcast_to(values.ravel(), start.size).copy())
    lower, upper = sides
    if (outside := np.flatnonzero((start.ravel() < lower) | (start.ravel() > upper))).size:
        j = outside[0]
        raise ValueError(
            f"parameter {j} starts at {start.flat[j]:g}, outside its bounds {lower[j]:g} to {upper[j]:g}; "
            "theta_bounds is (all the lower bounds, all the upper bounds)"
        )
    return lower, upper

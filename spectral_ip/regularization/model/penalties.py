"""A weighted sum of quadratic penalties."""

from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array
from spectral_ip.operators import Operator, vstack
from spectral_ip.regularization.model.penalty_inverse import as_penalty
from spectral_ip.spaces import Space


class Penalties:
    """The penalty Σ wᵢ‖Lᵢx‖², such as smoothness in two directions, or size and roughness together.

    Parameters
    ----------
    *parts : Operator, matrix or Space
        Two or more of what `penalty=` takes.
    weights : array, optional
        By default they maximise the marginal likelihood, with w₁ = 1, and `solution.penalty.weights` has them.
        λ multiplies them all, and is chosen by the rule as usual.

    Raises
    ------
    ValueError
        If there are fewer than two parts, or the weights are not one positive number for each.

    Examples
    --------
    >>> X = sip.Euclidean((12, 12))
    >>> stripes = np.sin(np.arange(12)) + 0.3 * np.random.default_rng(0).standard_normal((12, 12))
    >>> both = sip.Penalties(sip.Derivative(X, axis=0), sip.Derivative(X, axis=1))
    >>> down, across = sip.solve(sip.Identity(X), stripes, penalty=both).penalty.weights
    >>> bool(down > 100 * across)
    True
    """

    def __init__(self, *parts: Any, weights: Any = None) -> None:
        if len(parts) < 2:
            raise ValueError("Penalties takes two or more penalties, as in Penalties(D1, D2)")
        self.parts = parts
        self.weights: Array | None = None if weights is None else as_array(weights, "weights", real=True)
        if self.weights is not None and (self.weights.shape != (len(parts),) or self.weights.min() <= 0):
            raise ValueError(f"weights must be {len(parts)} positive numbers, one for each penalty, not {weights}")

    def on(self, domain: Space) -> list[Operator]:
        """Return each Lᵢ as an operator on the domain."""
        return [as_penalty(part, domain) for part in self.parts]

    def stacked(self, domain: Space) -> Operator:
        """Return the L for which ‖Lx‖² is the weighted sum."""
        assert self.weights is not None
        return vstack([L * float(root) for L, root in zip(self.on(domain), np.sqrt(self.weights), strict=True)])

    def __repr__(self) -> str:
        weights = "" if self.weights is None else f", weights={np.array2string(self.weights, precision=3)}"
        return f"Penalties({len(self.parts)} terms{weights})"

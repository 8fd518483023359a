"""An interior-point method for the duals on which libsvm's coordinate steps stall: those with a very small λ."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import EPS, Array

_MOST_STEPS = 80


def box_iterates(Q: Array, p: Array, signs: Array | None) -> Iterator[tuple[Array, float]]:
    """Yield Mehrotra's iterates for min ½aᵀQa − pᵀa over 0 ≤ a ≤ 1, with the multiplier of signsᵀa = 0 if asked for."""
    n = len(p)
    border = np.zeros(n) if signs is None else signs
    # Row 0 belongs to the bound a ≥ 0 and row 1 to a ≤ 1.
    slacks, side, b = np.full((2, n), 0.5), np.array([[1.0], [-1.0]]), 0.0
    prices = np.full((2, n), np.abs(Q @ slacks[0] - p).max() + 1)
    for _ in range(_MOST_STEPS):
        a, mu = slacks[0], (slacks * prices).mean()
        if mu < EPS * a.mean():
            return
        # Q may be singular, so the barrier's curvature is kept above its rounding error.
        curvature = (prices / slacks).sum(axis=0) + 8 * EPS * Q.diagonal().max()
        matrix = np.block([[Q + np.diag(curvature), border[:, None]], [border, signs is None]])
        factors, gradient = scipy.linalg.lu_factor(matrix), Q @ a - p + b * border
        target = np.zeros((2, n))
        for _ in ("predict", "correct"):
            step = scipy.linalg.lu_solve(factors, np.r_[(side * target / slacks).sum(axis=0) - gradient, -border @ a])
            moves = side * step[:n]
            changes = (target - prices * moves) / slacks - prices
            length = 1 / max(1, (-moves / slacks).max() / 0.99, (-changes / prices).max() / 0.99)
            reached = ((slacks + length * moves) * (prices + length * changes)).mean()
            target = mu * (reached / mu) ** 3 - moves * changes
        slacks, prices, b = slacks + length * moves, prices + length * changes, b + length * step[n]
        yield slacks[0], b

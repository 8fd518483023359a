"""Whether an operator and a penalty that are known only by their action have a null vector in common."""

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, column_norms
from spectral_ip.linalg.conjugate import conjugate_gradients
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.operators import Operator
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.decompose import whitened
from spectral_ip.spaces import coordinates

_NULL, _GONE, _MOST_STEPS = 1e-9, 1e-4, 2000


def share_null_space(A: Operator, L: Operator) -> bool:
    """Whether a unit vector is found that both take to within 10⁻⁹ of 0, relative to their norms.

    Conjugate gradients on A*A + L*L remove from a random vector all but its part in the common null space, which has a
    norm near 1 if there is one. Constants are tried first: they are the usual case, and the slowest to find.
    """
    X, pair = coordinates(A.domain, "a penalty"), [whitened(B) / (rough_norm(B) or 1.0) for B in (A, L)]

    def normal(x: Array) -> Array:
        return np.asarray(pair[0].rmatmat(pair[0].matmat(x)) + pair[1].rmatmat(pair[1].matmat(x)))

    def is_null(x: Array) -> bool:
        return all(column_norms(B.matmat(x)) <= _NULL * column_norms(x) for B in pair)

    if is_null(X.factor(np.ones((X.dim, 1)))):
        return True
    x = np.random.default_rng(0).standard_normal((X.dim, 1))
    with progress_bar("null space") as bar:
        for _ in range(3):
            image = normal(x)
            # The image has rounding errors in the null space, which no step can remove.
            tolerance = max(1e-7, 100 * EPS * column_norms(x)[0] / (column_norms(image)[0] or 1))
            step, converged, _ = conjugate_gradients(normal, image, tolerance, _MOST_STEPS, tick=bar.update)
            x = x - step
            if column_norms(x) < _GONE or not converged:
                return False
            if is_null(x):
                return True
    return False

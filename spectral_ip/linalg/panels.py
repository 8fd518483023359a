"""Quadrature rules on panels, one set of panels for each point s, for kernels that are not smooth."""

from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.polynomials import gauss_legendre

Singularity: TypeAlias = float | Literal["log"] | None


def panel_rule(s: Array, cuts: Array, count: int, singularity: Singularity) -> tuple[Array, Array]:
    """Return nodes and weights, of shape (len(s), panels, count), between each row's sorted `cuts`.

    Without a singularity they are Gauss–Legendre. With one, a panel that ends at s takes the Gauss–Jacobi rule of
    |s − t|^(−singularity), and the others, like every panel of a logarithm, crowd their nodes towards s.
    """
    u, w = gauss_legendre(count)
    u, w = (u + 1) / 2, w / 2
    s, start, stop = s[:, None, None], cuts[:, :-1, None], cuts[:, 1:, None]
    length = stop - start
    if singularity is None:
        return start + length * u, length * w
    near, direction = np.where(start >= s, start, stop), np.where(start >= s, length, -length)
    nodes, weights = near + direction * u**4, length * 4 * u**3 * w
    if singularity != "log":
        v, x = special.roots_sh_jacobi(count, 1 - singularity, 1 - singularity)
        touching = near == s
        nodes = np.where(touching, near + direction * v, nodes)
        # The distance is taken after rounding, so that it cancels the one the kernel will see.
        weights = np.where(touching, x * length ** (1 - singularity) * np.abs(nodes - s) ** singularity, weights)
    return nodes, np.where(nodes == s, 0, weights)

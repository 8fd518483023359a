"""Special functions that the prover knows by name."""

from __future__ import annotations

import sympy as sp


class JacobiQuotient(sp.Function):  # type: ignore[misc]
    """(1 − P(s))/s, where P is the Jacobi polynomial P_k^(α,−½)(1 − 2s) scaled to 1 at s = 0."""

    nargs = 3

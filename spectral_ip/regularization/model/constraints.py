"""Linear equations that x must satisfy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from spectral_ip.linalg.arrays import Array, as_array, column_norms
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators import Operator, asoperator
from spectral_ip.spaces import CoordinateSpace

_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Equations:
    """Cx = d, rewritten so that C has orthonormal rows."""

    matrix: Array
    target: Array

    @classmethod
    def of(cls, constraints: Any, X: CoordinateSpace, box: tuple[Array, Array] | None, real: bool) -> "Equations":
        """Check the pair (C, d), and refuse it if no x within the box satisfies it."""
        if not isinstance(constraints, tuple | list) or len(constraints) != 2:
            raise ValueError("constraints must be a pair (C, d), which stands for Cx = d")
        C, d = _as_rows(constraints[0], X), as_array(constraints[1], "the constraints' d").ravel()
        if len(d) not in (1, len(C)):
            raise ValueError(f"the constraints' C has {len(C)} rows, but d has {len(d)} entries")
        d = np.broadcast_to(d, len(C))
        if real and (np.iscomplexobj(C) or np.iscomplexobj(d)):
            C, d = np.vstack([C.real, C.imag]), np.r_[d.real, d.imag]
        sizes = column_norms(C.T)
        impossible = d[sizes == 0].any()
        C, d = C / np.where(sizes > 0, sizes, 1)[:, None], d / np.where(sizes > 0, sizes, 1)
        u, s, vh = np.linalg.svd(C, full_matrices=False)
        u = u[:, s > 1e-12 * s[0]]
        along = u.conj().T @ d
        if impossible or np.abs(d - u @ along).max() > _SLACK * np.abs(d).max():
            raise ValueError("the constraints are infeasible: their equations contradict each other")
        equations = cls(vh[: len(along)], along / s[: len(along)])
        if box is not None and len(along) and not equations._meets(*box):
            raise ValueError("the constraints are infeasible: no x within the bounds satisfies Cx = d")
        return equations

    def _meets(self, lower: Array, upper: Array) -> bool:
        from scipy.optimize import linprog

        nearest = np.zeros(len(lower)).clip(lower, upper)
        gap = self.target - self.matrix @ nearest
        if (size := np.abs(gap).max()) <= 1e-14 * np.abs(self.target).max():
            return True
        if len(gap) == 1:
            pulls = self.matrix[0] * np.sign(gap)
            room = np.where(pulls > 0, upper, lower) - nearest
            return bool(pulls[pulls != 0] @ room[pulls != 0] >= size * (1 - _SLACK))
        ends = (np.column_stack([lower, upper]) - nearest[:, None]) / size
        return bool(linprog(np.zeros(len(lower)), A_eq=self.matrix, b_eq=gap / size, bounds=ends).status != 2)


def _as_rows(C: Any, X: CoordinateSpace) -> Array:
    if not (isinstance(C, Operator) or sparse.issparse(C) or hasattr(C, "matvec")):
        rows = as_array(C, "the constraints' C")
        if X.shape not in (rows.shape, rows.shape[1:]) and (rows.ndim > 2 or rows.shape[-1:] != (X.dim,)):
            raise ValueError(f"the constraints' C has shape {rows.shape}, but each row needs {X.dim} entries, as x has")
        C = rows.reshape(-1, X.dim)
    try:
        operator = asoperator(C, X)
    except (TypeError, ValueError) as error:
        raise type(error)(f"constraints: {error}".replace("matrix A", "matrix")) from None
    count = operator.shape[0]
    require_memory(4 * count * X.dim, f"{count:,} constraints on {X.dim:,} unknowns", "fix entries by equal bounds")
    transposed: Array = operator.rmatmat(np.eye(count))
    return transposed.conj().T

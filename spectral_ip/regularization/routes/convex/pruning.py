"""`Sparsity(refit=True)`: least squares on the part of the support that the data need."""

from functools import partial

import numpy as np
import scipy.linalg
from scipy.special import gammaln

from spectral_ip.linalg.arrays import Array, column_norms, squared
from spectral_ip.linalg.boxed import BoxedLeastSquares, damped_cholesky
from spectral_ip.linalg.memory import require_memory
from spectral_ip.regularization.families.solved import Response
from spectral_ip.regularization.routes.convex.active_set import ActiveSet
from spectral_ip.regularization.routes.convex.engine import Engine
from spectral_ip.regularization.routes.convex.program import Program


def require_prunable(program: Program, engine: Engine) -> None:
    """Refuse the terms that a refit would not keep."""
    assert program.sparse is not None
    if program.counts or program.equations is not None:
        raise ValueError("Sparsity(refit=True) fits by plain least squares, so it takes neither counts nor constraints")
    if not program.sparse.entrywise and not isinstance(engine, ActiveSet):
        raise ValueError(
            "Sparsity(W, refit=True) needs a real W with independent rows, at most 1,000 unknowns and no bounds; "
            "IteratedTikhonov also undoes the shrinkage"
        )


def pruned(program: Program, b: Array, u: Array) -> tuple[Array, Response]:
    """Return the refitted u, and its response with the support held fixed."""
    assert program.sparse is not None
    synthesis = None if program.sparse.entrywise else program.sparse.synthesis()
    if synthesis is None:
        support = np.flatnonzero(u)
        require_memory(2 * len(support) * (program.m + program.n), f"a refit of {len(support):,} entries", "raise λ")
        atoms = np.zeros((len(support), program.n))
        atoms[np.arange(len(support)), support] = 1
        lower, upper = (side[support] for side in program.box or np.outer([-np.inf, np.inf], np.ones(program.n)))
        needed = (lower > 0) | (upper < 0)
    else:
        sizes = np.abs(np.linalg.solve(synthesis[0], u))
        support = np.flatnonzero((sizes > 1e-9 * sizes.max()) | (synthesis[1] == 0))
        atoms, needed = synthesis[0].T[support], synthesis[1][support] == 0
    kept = np.zeros(0, bool)
    if len(support):
        columns = program.A.apply(atoms).T
        kept = _selected(columns / column_norms(columns).clip(1e-300), b, needed, program.n)
    dof = np.count_nonzero(kept) + program.model.form.terms.shape[1]
    response = Response(float(dof), dof / program.m, 0.0, partial(_constant, program.m - int(kept.sum())))
    if not kept.any():
        return 0 * u, response
    columns = columns[:, kept]
    if program.box is None:
        return np.linalg.lstsq(columns, b)[0] @ atoms[kept], response
    solver = BoxedLeastSquares(columns, columns.T @ columns)
    return solver.solve(b, lower[kept], upper[kept], u[support[kept]]) @ atoms[kept], response


def _constant(value: float, power: int) -> float:
    return value


def _selected(columns: Array, b: Array, needed: Array, n: int) -> Array:
    """Drop the least useful column again and again, and return the set with the least extended BIC on the way."""
    m, k = columns.shape
    inverse = scipy.linalg.cho_solve((damped_cholesky(columns.conj().T @ columns), False), np.eye(k))
    c = np.linalg.lstsq(columns, b)[0]
    left = squared(b - columns @ c).sum() + 1e-28 * squared(b).sum()
    kept, best, least = np.ones(k, bool), np.ones(k, bool), np.inf
    for k in range(len(c), np.count_nonzero(needed) - 1, -1):
        choices = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        if k < m and (score := m * np.log(left / (m - k)) + k * np.log(m) + 2 * choices) < least:
            best, least = kept.copy(), score
        losses = np.where(kept & ~needed, squared(c) / inverse.diagonal().real.clip(1e-300), np.inf)
        if losses[j := losses.argmin()] == np.inf:
            break
        shares = inverse[:, j] / inverse[j, j]
        left, c, inverse, kept[j] = left + losses[j], c - shares * c[j], inverse - np.outer(shares, inverse[j]), False
    return best

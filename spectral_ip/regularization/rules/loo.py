"""Leave-one-out cross-validation."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, squared
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.operators import MatrixOperator, Operator
from spectral_ip.operators.algebra import Product, factors
from spectral_ip.operators.elementary import Placement
from spectral_ip.regularization.families.base import Candidates, Family
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Choice
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.rules.search import Objective, minimize
from spectral_ip.spaces import coordinates


@dataclass(frozen=True)
class LeaveOneOut(Rule):
    """Minimise Σ wᵢ·|rᵢ/(1 − Hᵢᵢ)|², with r the residual, H the influence matrix and w the data's weights.

    For Tikhonov, with any penalty and unpenalised terms, rᵢ/(1 − Hᵢᵢ) is exactly the error in predicting datum i from
    the others, with λ and their weights unchanged. For other filters it is an approximation. The curve is in units
    of ‖y‖².

    Raises
    ------
    ParameterChoiceError
        In a solve, if the criterion is flat.

    References
    ----------
    Allen (1974).
    """

    needs: ClassVar[frozenset[str]] = frozenset({"leverages"})

    def criterion(self, c: Candidates) -> Array:
        return Leverages(c.family.vectors)(c)

    def choose(self, family: Family) -> Choice:
        return minimize(Objective(self.name, Leverages(family.vectors), family))


class Leverages:
    """The leave-one-out criterion of one expansion.

    Parameters
    ----------
    expansion : Expansion
    copies : array, optional
        How many equal observations each datum stands for; only one of them is left out.
    whole : array, optional
        The share of each datum's error that comes instead from leaving out all its copies.
    """

    def __init__(self, expansion: Expansion, copies: Any = 1.0, whole: Any = 0.0) -> None:
        form, rank = expansion.form, len(expansion.system.sigma)
        Y = coordinates(form.operator.codomain, "leave-one-out")
        require_memory(3 * Y.dim * rank, f"leave-one-out on {Y.dim:,} data", "use rule='gcv', which approximates it")
        # A datum's direction is a unit vector of the data space; with correlated noise these are not orthogonal.
        lengths = Y.norms(np.eye(Y.dim)) if Y.weights is None else np.sqrt(Y.weights.ravel())

        def components(block: Array) -> Array:
            return Y.lower(block) / lengths[:, None] if Y.weights is None else block * lengths[:, None]

        self._u = np.empty((Y.dim, rank), expansion.coefficients.dtype, order="F")
        for part in row_blocks(rank, max(2**17 // Y.dim, 8)):
            u = _columns(expansion.system.left, part)
            self._u[:, part] = components(u if form.complement is None else form.complement.matmat(u))
        self._coefficients = (expansion.coefficients / expansion.spectrum.scale).T
        outside = components(expansion.data.reduced / expansion.spectrum.scale) - self._u @ self._coefficients.T
        self._shares = squared(self._u)
        fixed = 0 if form.complement is None else squared(components(form.complement.basis)).sum(axis=1)
        reach = self._shares.sum(axis=1)
        beyond = 1 - fixed - reach
        # Where 1 − Hᵢᵢ vanishes with λ, rounding error must not stand in for it, nor for the residual.
        real = (beyond > 64 * EPS * np.sqrt(rank + 1)) & (expansion.spectrum.missing > 0)
        self._outside = np.where(real, outside.T, 0)
        # A datum that the unpenalised terms always fit cannot be predicted without itself, so it is not counted.
        self._floor = np.where(real, beyond, np.where(reach > EPS, 0, np.inf))
        self._copies, self._whole = copies, whole

    def __call__(self, c: Candidates) -> Array:
        r, unfitted = c.r, c.unfitted
        k, count = self._outside.shape
        step, values = max(2**22 // (k * count), 1), []
        for start in range(0, len(r), step):
            part = slice(start, start + step)
            residuals = _applied(self._u, r[part] * self._coefficients) + self._outside
            room = _applied(self._shares, unfitted[part]) + self._floor
            errors = _ratio(residuals, (room + (self._copies - 1)) / self._copies)
            if np.any(self._whole):
                without_copies = np.where(self._whole > 0, _ratio(residuals, room), 0)
                errors = without_copies * self._whole + errors * (1 - self._whole)
            values.append(errors.sum(axis=2))
        return np.vstack(values)


def _columns(U: Operator, which: Any) -> Array:
    """Return some columns of U. They are usually stored, and multiplying them by the identity would cost n³."""
    *outer, inner = factors(U)
    if outer and isinstance(inner, Placement):
        return _columns(Product(*outer), np.arange(inner.shape[0])[inner.indices][which])
    if isinstance(inner, Product):
        block = _columns(inner, which)
    elif isinstance(inner, MatrixOperator) and isinstance(inner.matrix, np.ndarray):
        block = inner.matrix[:, which]
    else:
        count = inner.shape[1]
        block = inner.matmat(Placement(np.arange(count)[which], count)._matrix())
    return np.asarray(Product(*outer).matmat(block)) if outer else block


def _ratio(residuals: Array, room: Array) -> Array:
    # Once the residual is about to underflow, the ratio means nothing.
    usable = room > 1e-100
    return np.where(usable, squared(residuals / np.where(usable, room, 1)), np.inf)


def _applied(matrix: Array, stack: Array) -> Array:
    rows: Array = stack.reshape(stack.shape[0] * stack.shape[1], stack.shape[2]) @ matrix.T
    return rows.reshape(*stack.shape[:2], len(matrix))

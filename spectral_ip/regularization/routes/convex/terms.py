"""The parts g(Ku) of a program that are not quadratic, each known by its proximal map."""

from abc import ABC, abstractmethod

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.model.group_norm import GroupNorm
from spectral_ip.regularization.routes.convex.program import Program, Task

_TINY = 1e-150


class Term(ABC):
    """g(Ku), on rows. A weight ρ ties Ku to a copy z of it, at which g is taken.

    Attributes
    ----------
    stiffness : float
        A first guess at ρ.
    balance, softest : float
        ADMM is about fastest with ρ = balance·‖multiplier‖/‖z‖, but no less than softest·stiffness.
    strength : float
        What the multiplier is proportional to, as λ changes.
    """

    stiffness = strength = 1.0
    balance, softest = 2.0, 1e-3

    def apply(self, rows: Array) -> Array:
        return rows

    def transpose(self, z: Array) -> Array:
        return z

    @abstractmethod
    def prox(self, v: Array, rho: float) -> Array:
        """Return the z that minimises g(z) + ρ‖z − v‖²/2. Then ρ(v − z) is a subgradient of g at z."""

    @abstractmethod
    def resistance(self, v: Array, rho: float, changes: Array) -> Array:
        """Return the derivative of v − z, at a single row v, along each row of `changes`."""


class Box(Term):
    """0 within the bounds, and ∞ outside."""

    balance, softest = 5.0, 1.0

    def __init__(self, box: tuple[Array, Array], stiffness: float) -> None:
        self._box, self.stiffness = box, stiffness

    def prox(self, v: Array, rho: float) -> Array:
        return np.minimum(np.maximum(v, self._box[0]), self._box[1])

    def resistance(self, v: Array, rho: float, changes: Array) -> Array:
        held: Array = changes * ((v <= self._box[0]) | (v >= self._box[1]))
        return held


class Lengths(Term):
    """ω times a group norm. If that is entrywise, it takes in the box."""

    def __init__(self, norm: GroupNorm, weight: float, box: Box | None) -> None:
        self._norm, self._box, self._weights = norm, box, weight * norm.weights
        # A product with booleans would convert them at every step.
        self._mask = None if norm.counted is None else norm.counted * 1.0
        self.stiffness = self.strength = max(float(self._weights.mean()), 1e-12)
        self.stiffness *= 4

    def apply(self, rows: Array) -> Array:
        return self._norm.apply(rows)

    def transpose(self, z: Array) -> Array:
        return self._norm.transpose(z)

    def prox(self, v: Array, rho: float) -> Array:
        counted, threshold = v if self._mask is None else v * self._mask, self._weights / rho
        share = self._norm.lengths(counted)
        np.divide(threshold, np.maximum(share, threshold + _TINY, out=share), out=share)
        z: Array = np.multiply(counted, share, out=None if counted is v else counted)
        np.subtract(v, z, out=z)
        return z if self._box is None else self._box.prox(z, rho)

    def resistance(self, v: Array, rho: float, changes: Array) -> Array:
        counted, threshold = self._norm.masked(v), self._weights / rho
        lengths = self._norm.lengths(counted) + _TINY
        direction, counted_changes = counted / lengths, self._norm.masked(changes)
        along = direction * (direction * changes).sum(self._norm.groups, keepdims=True)
        resisted = np.where(
            lengths > threshold, threshold / np.maximum(lengths, threshold) * (counted_changes - along), counted_changes
        )
        if self._box is None:
            return resisted
        return resisted + self._box.resistance(self.prox(v, rho), rho, changes - resisted)


class Equal(Term):
    """0 where Cu = d, and ∞ elsewhere."""

    balance, softest = 0.0, 1.0

    def __init__(self, matrix: Array, target: Array) -> None:
        self._matrix, self._target = matrix, target

    def apply(self, rows: Array) -> Array:
        images: Array = rows @ self._matrix.T
        return images

    def transpose(self, z: Array) -> Array:
        rows: Array = z @ self._matrix.conj()
        return rows

    def prox(self, v: Array, rho: float) -> Array:
        return np.broadcast_to(self._target.astype(v.dtype), v.shape)

    def resistance(self, v: Array, rho: float, changes: Array) -> Array:
        return changes


class Counts(Term):
    """Σ μ − b·log μ, with μ = Au + background."""

    balance, softest = 3.0, 0.1

    def __init__(self, program: Program, task: Task) -> None:
        self._A, self._background, self._counts = program.A, program.background, task.data
        self._slope = 1.0 if task.tilt is None else 1 + task.tilt

    def apply(self, rows: Array) -> Array:
        return self._A.apply(rows)

    def transpose(self, z: Array) -> Array:
        return self._A.transpose(z)

    def prox(self, v: Array, rho: float) -> Array:
        z: Array = self._means(v, rho)[0] - self._background
        return z

    def resistance(self, v: Array, rho: float, changes: Array) -> Array:
        means, root = self._means(v, rho)
        resisted: Array = changes * (1 - means / root)
        return resisted

    def _means(self, v: Array, rho: float) -> tuple[Array, Array]:
        """Return the positive root of μ² − wμ − b/ρ, without cancellation, and the root of the discriminant."""
        w, product = v + self._background - self._slope / rho, self._counts / rho
        root = np.sqrt(w * w + 4 * product) + _TINY
        larger = (np.abs(w) + root) / 2
        return np.where(w > 0, larger, product / larger), root


def terms_of(program: Program, task: Task) -> dict[str, Term]:
    """Return the program's terms, by their kind."""
    terms: dict[str, Term] = {}
    norm = program.sparse
    typical = task.weight if norm is None else task.weight * float(norm.weights.mean())
    box = program.box and Box(
        program.box, float(np.clip(typical**0.5 / 3 if norm is None else 4 * typical, 1e-6, None))
    )
    if norm is not None:
        terms["lengths"] = Lengths(norm, task.weight, box if norm.entrywise else None)
    if box is not None and not (norm is not None and norm.entrywise):
        terms["box"] = box
    if program.equations is not None and program.target is not None:
        terms["equal"] = Equal(program.equations.matrix, program.target)
    if program.counts:
        terms["counts"] = Counts(program, task)
    return terms

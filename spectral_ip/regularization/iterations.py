"""The iterative filters as real iterations, using only A and A*."""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spectral_ip.filters import Filter, IterativeFilter
from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.operators import Operator
from spectral_ip.operators.checks import rough_norm
from spectral_ip.spaces import Block


@dataclass(frozen=True, eq=False)
class Iterate:
    """One step of an iteration, counted from 1."""

    iteration: int
    x: Any = field(repr=False)
    residual_norm: Any


def steps(A: Operator, y: Block, filter: Filter) -> Iterator[Block]:
    """Return the iterates from x = 0: as many as the filter's parameter says, or without end."""
    scale = (A.norm() if isinstance(filter, IterativeFilter) else rough_norm(A)) or 1.0
    # With ‖A‖ near 1, no product leaves the range of floating point.
    A, y = A / scale, y * (1 / scale)
    counted = filter.parameter is not None and filter.parameter_name == "iterations"
    count = min(int(filter.parameter), sys.maxsize) if counted else None
    if isinstance(filter, IterativeFilter):
        filter.require_linear_steps()
        step = filter.relative_step(scale)
        iterates = filter.iterates(lambda z: A.adjmat(y - A.matmat(z)) * step, A.domain.zeros(y.shape[1]))
        return itertools.islice(iterates, count)
    if filter.depends_on_data:
        return itertools.islice(_conjugate_gradients(A, y, 0.0), count)
    if (order := getattr(filter, "order", None)) and filter.passes:
        if filter.lam is None:
            raise ValueError("stepping iterated Tikhonov needs its lam")
        return itertools.islice(_repeated_tikhonov(A, y, filter.lam / scale / scale), order)
    raise TypeError(f"{type(filter).__name__} is not an iteration; use landweber, nu, cgls or IteratedTikhonov(lam)")


def _conjugate_gradients(A: Operator, y: Block, lam: float) -> Iterator[Block]:
    """Minimise ‖Ax − y‖² + λ‖x‖², with each column's gradients reorthogonalised; stop when none can improve."""
    X, Y, k = A.domain, A.codomain, y.shape[1]
    x = direction = X.zeros(k)
    residual, earlier, last, active = y, [X.zeros(0)] * k, np.full(k, np.inf), np.ones(k, bool)
    floor = 4 * EPS * Y.norms(y)
    while True:
        gradient = A.adjmat(residual) - x * lam
        before = X.norms(gradient)
        for _ in range(2):
            gradient = gradient - X.join([q @ X.gram(q, gradient[:, [j]]) for j, q in enumerate(earlier)])
        size, misfit = X.norms(gradient), Y.norms(residual)
        active &= (size > 16 * EPS * np.maximum(before, misfit)) & (misfit > floor)
        if not active.any():
            return
        unit = gradient * _ratio(1.0, size, active)
        earlier = [X.join([q, unit[:, [j]]]) for j, q in enumerate(earlier)]
        direction = gradient + direction * _ratio(size, last, active) ** 2
        image, last = A.matmat(direction), size
        length = _ratio(size, np.hypot(Y.norms(image), np.sqrt(lam) * X.norms(direction)), active) ** 2
        x, residual = x + direction * length, residual - image * length
        yield x


def _repeated_tikhonov(A: Operator, y: Block, lam: float) -> Iterator[Block]:
    x = A.domain.zeros(y.shape[1])
    while True:
        change = x * 0
        for estimate in _conjugate_gradients(A, y - A.matmat(x), lam):
            change, moved = estimate, A.domain.norms(estimate - change)
            if (moved <= 16 * EPS * A.domain.norms(change)).all():
                break
        x = x + change
        yield x


def _ratio(a: Any, b: Array, active: Array) -> Array:
    return np.where(active, a / np.where(active, b, 1), 0)

"""Small programs whose penalty and bounds act entry by entry, in u or after a change of variables."""

from functools import cached_property

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.boxed import BoxedLeastSquares
from spectral_ip.regularization.routes.convex.engine import DirectEngine, Effort, Split, State
from spectral_ip.regularization.routes.convex.homotopy import Homotopy
from spectral_ip.regularization.routes.convex.program import Program, Task

_EQUATION_WEIGHT = 300.0
_MOST_ROUNDS = 200


class ActiveSet(DirectEngine):
    """Stacks A, √ω·L and heavily weighted equations, whose right-hand side is corrected until they hold."""

    method = "active set"

    def __init__(self, program: Program, synthesis: tuple[Array, Array] | None) -> None:
        super().__init__(program)
        n, entrywise = program.n, program.sparse is None or program.sparse.entrywise
        self._basis = None if entrywise or synthesis is None else synthesis[0]
        self._slopes = np.zeros(n) if synthesis is None else synthesis[1]
        self._box: tuple[Array, Array] = program.box or (np.full(n, -np.inf), np.full(n, np.inf))
        A = program.A.matrix
        self._q: Array | None = None
        if program.m > 2 * n:
            self._q, A = np.linalg.qr(A)
        C = np.zeros((0, n)) if program.equations is None else program.equations.matrix
        self._C, self._A = (M if self._basis is None else M @ self._basis for M in (C, A))
        self._last: tuple[float, float, BoxedLeastSquares] | None = None
        self._path: tuple[Array, Homotopy] | None = None

    @classmethod
    def of(cls, program: Program) -> "ActiveSet | None":
        """Return the engine, if it can take this program."""
        norm = program.sparse
        if program.counts or not program.real or (norm is not None and program.box is not None and not norm.entrywise):
            return None
        synthesis = None if norm is None else norm.synthesis()
        return None if norm is not None and synthesis is None else cls(program, synthesis)

    def solve(self, task: Task, start: State, effort: Effort) -> State:
        effort.tick()
        heavy, solver = self._stacked(task.weight)
        L, d = self.program.L, np.zeros(0) if self.program.target is None else self.program.target
        rest = [task.target[0] if self._q is None else task.target[0] @ self._q]
        if L is not None:
            rest.append(np.zeros(L.shape[0]) if task.centre is None else np.sqrt(task.weight) * task.centre[0])
        c, aim = self._on_path(task.weight, rest[0]), d
        if c is None:
            c = self._coefficients(start)
        for _ in range(_MOST_ROUNDS):
            c = solver.solve(np.concatenate([heavy * aim, *rest]), *self._box, c)
            gap = d - self._C @ c
            if settled := np.linalg.norm(gap) <= 1e-10 * (np.linalg.norm(c) + 1):
                break
            aim = aim + gap
        u = c if self._basis is None else self._basis @ c
        return State(u[None], {"coefficients": Split(c[None], 1.0, 1.0)}, bool(settled))

    def inverse_root(self, task: Task, state: State) -> Array:
        c = self._coefficients(state)
        free = (c > self._box[0]) & (c < self._box[1]) & ((c != 0) | (self._slopes * task.weight == 0))
        root = self._stacked(task.weight)[1].inverse_root(free)
        if self._basis is not None:
            return self._basis[:, free] @ root
        placed = np.zeros((len(c), len(root)))
        placed[free] = root
        return placed

    def _on_path(self, weight: float, target: Array) -> Array | None:
        """Return a start from the ℓ¹ path, which is kept for the first data only: refits begin at their solution."""
        if len(self._C) or not self._slopes.all():
            return None
        if self._path is None:
            self._path = target, Homotopy(self._grams[1], target @ self._A, self._slopes, self._box)
        return self._path[1].at(weight) if np.array_equal(target, self._path[0]) else None

    def _coefficients(self, state: State) -> Array:
        if "coefficients" in state.splits:
            return np.asarray(state.splits["coefficients"].v[0])
        return state.u[0] if self._basis is None else np.zeros(len(self._slopes))

    @cached_property
    def _grams(self) -> tuple[Array, Array]:
        return self._C.T @ self._C, self._A.T @ self._A

    def _stacked(self, weight: float) -> tuple[float, BoxedLeastSquares]:
        """Return the weight of the equations, and the solver."""
        if self._last is not None and self._last[0] == weight:
            return self._last[1:]
        L, heavy = self.program.L, _EQUATION_WEIGHT * np.sqrt(1 + weight * (self._slopes.max() or 1))
        if self._last is not None and L is None and not len(self._C):
            solver = self._last[2].with_slopes(weight * self._slopes)
        else:
            matrix, gram = [heavy * self._C, self._A], heavy**2 * self._grams[0] + self._grams[1]
            if L is not None:
                matrix, gram = [*matrix, np.sqrt(weight) * L.matrix], gram + weight * L.normal_matrix
            solver = BoxedLeastSquares(np.vstack(matrix), gram).with_slopes(weight * self._slopes)
        self._last = weight, heavy, solver
        return heavy, solver

"""The minimisers of a program at any λ, each started from the nearest one known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.progress import with_progress
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.solved import Solved
from spectral_ip.regularization.routes.convex.active_set import ActiveSet
from spectral_ip.regularization.routes.convex.admm import ADMM
from spectral_ip.regularization.routes.convex.engine import DirectEngine, Effort, Engine, State
from spectral_ip.regularization.routes.convex.newton import Newton
from spectral_ip.regularization.routes.convex.program import Program, Task
from spectral_ip.regularization.routes.convex.pruning import pruned, require_prunable
from spectral_ip.regularization.routes.convex.response import Probes, described, exact_response
from spectral_ip.regularization.routes.convex.terms import terms_of

T = TypeVar("T")
ACTIVE_SET_UP_TO, NEWTON_UP_TO, RESCUED_UP_TO = 1000, 400, 2500
_MATRIX_ENTRIES, _KEPT_ENTRIES, _BATCH_ENTRIES = 2e7, 2**24, 2**15
_UNGUIDED, _HEAD_START = 1e3, 4
_FEW_ROWS, _STEPS_BEFORE_RESCUE = 8, 2000
_ROUGH, _ROUGH_STEPS, _REFIT = 2e-2, 200, 2e-3


class Minimiser:
    """Solves for one column of data. A search gets rough solutions, unless exact ones cost no more.

    With an `order` above 1 it runs Bregman's iteration, and keeps a `State` for each pass. Where the last
    digits are slow to come, it settles for the error that is `tolerated`.
    """

    def __init__(self, program: Program, y: Array, order: int, tolerance: float, steps: int, seed: int) -> None:
        self.program, self._b, self._order = program, program.rows(y), order
        self._tolerance, self._steps, self._probes = tolerance, steps, Probes(program, self._b, seed)
        self._engine: Engine = _direct(program, ACTIVE_SET_UP_TO, NEWTON_UP_TO) or ADMM(program)
        self._start = State.cold(program, 1)
        self._states: dict[float, list[State]] = {}
        self._final: tuple[float, list[State]] | None = None
        self.tolerated = tolerance
        self.tick: Callable[[], Any] = int
        self.step = 10**0.5 if program.sparse is None else 2.0
        if program.sparse is not None and program.sparse.refit:
            require_prunable(program, self._engine)

    @property
    def exact(self) -> bool:
        return isinstance(self._engine, DirectEngine)

    def rough(self, lam: float) -> Solved:
        weight = self.program.weight(lam)
        if isinstance(engine := self._engine, DirectEngine):
            tasks, states = self._passes(Task(weight, self._b), self._nearest(weight, 1), self._effort(self._tolerance))
            u = self._answer(tasks[-1], states[-1])[0]
            response = exact_response(
                self.program, self._b[0], u, engine.inverse_root(tasks[-1], states[-1]), self._order
            )
        else:
            rows, effort = self._probes.rows, Effort(_ROUGH, _ROUGH_STEPS, self.tick, 1)
            tasks, states = self._passes(Task(weight, rows), self._nearest(weight, len(rows)), effort)
            # This u may be a little outside the box. Its residual is nearer the minimiser's than that of a clipped one.
            u, response = states[-1].u[0], self._probes.response(states[-1].u, partial(self.refit, lam))
        self._keep(weight, states)
        solved = described(self.program, self._b[0], u, response, self._engine.method)
        if self.exact:
            return self._checked(solved, states, lam)
        return replace(solved, x=self.program.x(self._answer(tasks[-1], states[-1].first())[0]))

    def final(self, lam: float, rough: Solved) -> Solved:
        program, weight = self.program, self.program.weight(lam)
        prunes = program.sparse is not None and program.sparse.refit
        if self.exact and not prunes and rough.method == self._engine.method:
            return rough
        rescuable = not self.exact and program.real and program.n <= RESCUED_UP_TO
        effort = self._effort(self._tolerance)
        if self.tolerated > self._tolerance or (rescuable and self._rescuer()):
            effort = effort._replace(steps=min(effort.steps, _STEPS_BEFORE_RESCUE))
        tasks, states = self._passes(Task(weight, self._b), self._nearest(weight, 1), effort)
        if not states[-1].settled and rescuable and (rescuer := self._rescuer()):
            self._engine, self._states = rescuer, {weight: [State(self._answer(tasks[-1], states[-1]))]}
            return self.final(lam, self.rough(lam))
        if not states[-1].settled and self.tolerated > self._tolerance:
            tasks, states = self._passes(tasks[0], states, self._effort(self.tolerated))
        self._final, u, response = (weight, states), self._answer(tasks[-1], states[-1])[0], rough.response
        if prunes:
            u, response = pruned(program, self._b[0], u)
        return self._checked(described(program, self._b[0], u, response, self._engine.method), states, lam)

    def refit(self, lam: float, rows: Array) -> Array:
        """Return u for each row of other data."""
        program, weight, found = self.program, self.program.weight(lam), []
        start = self._final[1] if self._final and self._final[0] == weight else self._nearest(weight, 1)
        engine = self._engine
        if isinstance(engine, Newton) and len(rows) > _FEW_ROWS:
            # Newton's method would factorise anew for every row, where the splitting shares one factor.
            engine, start = ADMM(program), [State(state.u) for state in start]
        batch = 1 if isinstance(engine, DirectEngine) else max(_BATCH_ENTRIES // program.n, 1)
        for first in with_progress(range(0, len(rows), batch), "refits"):
            some = rows[first : first + batch]
            starts = [state.first(len(some)) for state in start]
            effort = self._effort(max(self._tolerance, _REFIT))
            effort = effort if engine is self._engine else effort._replace(steps=_STEPS_BEFORE_RESCUE)
            tasks, states = self._passes(Task(weight, some), starts, effort, engine)
            if not states[-1].settled and engine is not self._engine:
                return np.vstack([self.refit(lam, row[None]) for row in rows])
            self._checked(None, states, lam)
            found.append(self._answer(tasks[-1], states[-1]))
        if program.sparse is not None and program.sparse.refit:
            return np.array([pruned(program, b, u)[0] for b, u in zip(rows, np.vstack(found), strict=True)])
        return np.vstack(found)

    def near(self, guide: Callable[[], Fit]) -> float:
        """Return the λ at which the penalty pulls as hard as the quadratic one does in the guide, and start there."""
        program, family = self.program, guide().family
        p, finest = guide().choice.p[:1], 10 / family.spectrum.s.min(initial=1)
        if p[0] == np.inf:
            # The guide interpolates, which tells nothing of what a stronger prior can do.
            p = np.array([min(finest, _UNGUIDED)])
        p = p.clip(1e-3 if program.sparse is None else 1)
        lam = float(family.parameters(p)[0])
        if program.sparse is not None:
            smooth = family.reported(p[None])
            change = smooth.solutions()[0][:, 0] - program.prior
            size, length = float(smooth.solution_norm[0, 0]), program.sparse(change)
            if not self.exact and not program.counts:
                self._start = State((change / program.unit).astype(self._start.u.dtype)[None])
            lam = 2 * (lam * size) * (size / length) if length > 0 else 0.0
            # An exact solver is quickest from the side where few entries are active.
            lam *= self.step ** (_HEAD_START * self.exact)
        if program.counts:
            Y = program.model.operator.codomain
            lam /= float(Y.norms(np.sqrt(self._b.T * program.size))[0] ** 2 / program.m) or 1.0
        return lam if 0 < lam < np.inf else 1e-3 / program.weight(1.0)

    def _effort(self, tolerance: float) -> Effort:
        return Effort(tolerance, self._steps, self.tick)

    def _rescuer(self) -> DirectEngine | None:
        return _direct(self.program, RESCUED_UP_TO, RESCUED_UP_TO // 2)

    def _passes(
        self, task: Task, starts: Sequence[State], effort: Effort, engine: Engine | None = None
    ) -> tuple[list[Task], list[State]]:
        engine = engine or self._engine
        tasks, states = [task], [engine.solve(task, starts[0], effort)]
        for start in (starts[i] if i < len(starts) else None for i in range(1, self._order)):
            tasks.append(self._next_pass(tasks[-1], states[-1]))
            state = engine.solve(tasks[-1], start or states[-1], effort)
            states.append(replace(state, settled=state.settled and states[-1].settled))
        return tasks, states

    def _next_pass(self, task: Task, state: State) -> Task:
        """Return the task whose penalty is the Bregman distance from this solution."""
        program = self.program
        if program.L is not None:
            return replace(task, centre=program.L.apply(state.u))
        if not program.counts:
            return replace(task, tilt=program.A.apply(state.u) - task.target)
        v, rho, _ = state.splits["counts"]
        return replace(task, tilt=rho * (v - terms_of(program, task)["counts"].prox(v, rho)))

    def _answer(self, task: Task, state: State) -> Array:
        """Return the rows of u, with entries exactly at their bounds or at 0 where the minimiser's are."""
        norm, u = self.program.sparse, state.u
        kind = "lengths" if norm is not None and norm.entrywise else "box"
        if kind in state.splits:
            u = terms_of(self.program, task)[kind].prox(*state.splits[kind][:2])
        return np.array([self.program.feasible(row) for row in u])

    def _nearest(self, weight: float, rows: int) -> list[State]:
        if not self._states:
            return [self._start.first(rows)]
        states = self._states[min(self._states, key=partial(_distance, weight))]
        return states if len(states[0].u) == rows else [state.first(rows) for state in states]

    def _keep(self, weight: float, states: list[State]) -> None:
        self._states[weight] = states
        entries = sum(state.u.size + sum(split.v.size for split in state.splits.values()) for state in states)
        while len(self._states) > max(_KEPT_ENTRIES // entries, 1):
            del self._states[max(self._states, key=partial(_distance, weight))]

    def _checked(self, solved: T, states: list[State], lam: float) -> T:
        if not states[-1].settled:
            raise ConvergenceError(
                f"the minimiser at λ = {lam:.3g} did not settle; regularise more, raise max_steps or tolerance, "
                "or take the last iterate from this error's solution",
                solved,
            )
        return solved


def _direct(program: Program, most_for_active_set: int, most_for_newton: int) -> DirectEngine | None:
    rows = program.m + (0 if program.L is None else program.L.shape[0])
    if not program.real or program.n > most_for_active_set or rows * program.n > _MATRIX_ENTRIES:
        return None
    return ActiveSet.of(program) or (Newton(program) if program.n <= most_for_newton else None)


def _distance(a: float, b: float) -> float:
    return float(abs(np.log(a + 1e-300) - np.log(b + 1e-300)))

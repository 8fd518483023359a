"""Any program, from the action of its operators alone."""

from collections import deque
from typing import NamedTuple

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.regularization.routes.convex.engine import Effort, Engine, Split, State
from spectral_ip.regularization.routes.convex.linear_step import Factor, LinearStep
from spectral_ip.regularization.routes.convex.program import Program, Task
from spectral_ip.regularization.routes.convex.terms import Term, terms_of

_RELAXATION = 1.7
_CHECK_EVERY = 5
_PESSIMISM = 3
"""About how far the error of u exceeds the violation of the optimality conditions."""
_PATIENCE = 60
_TINY = 1e-100


class _Violations(NamedTuple):
    """How far each term's Ku is from its copy, and how far the forces on u are from balance, in relative terms."""

    gaps: dict[str, float]
    imbalance: float
    unsolved: float


class ADMM(Engine):
    """The alternating direction method of multipliers, over-relaxed, on all the rows at once.

    Each ρ follows the size of its multiplier over that of its copy, in the first row, so it has no units to be told.
    The iteration stops when the optimality conditions hold: each Ku agrees with its copy, and the forces on u balance
    to a small share of the penalty's own.
    """

    method = "admm"

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        A, L, norm = program.A, program.L, program.sparse
        symbols = {
            "box": Symbol(None, np.ones((1,) * len(program.shape))),
            "lengths": None if norm is None else norm.gram,
        }
        factors: dict[str, tuple[Factor, Symbol | None, bool]] = {}
        factors["counts" if program.counts else "A"] = A, A.gram, A.exact
        if L is not None:
            factors["L"] = L, L.gram, True
        for kind, term in terms_of(program, Task(1.0, np.zeros(0))).items():
            factors.setdefault(kind, (term, symbols.get(kind), True))
        self._step = LinearStep(factors, program.shape, program.real)
        self._quadratic = [name for name in factors if name in ("A", "L")]

    def solve(self, task: Task, start: State, effort: Effort) -> State:
        terms, u, L = terms_of(self.program, task), start.u, self.program.L
        splits = {kind: split._replace(v=split.v.copy()) for kind, split in start.splits_for(terms).items()}
        linear = self.program.A.transpose(task.data if self.program.counts else task.target).astype(u.dtype)
        floor = 1e-5 * _norms(linear[: effort.watched]) + _TINY
        linear *= not self.program.counts
        if L is not None and task.centre is not None:
            linear += task.weight * L.transpose(task.centre)
        self._weigh(task, splits)
        settled, next_tuning, boosts = False, _CHECK_EVERY, dict.fromkeys(terms, 1.0)
        earlier = deque([u], 2)
        for count in range(1, effort.steps + 1):
            effort.tick()
            copies, right = {kind: terms[kind].prox(s.v, s.rho) for kind, s in splits.items()}, linear
            for kind, split in splits.items():
                reflected = 2 * copies[kind]
                reflected -= split.v
                right = split.rho * terms[kind].transpose(reflected) + right
            u, unsolved = self._step.solve(right, u)
            gaps = {kind: term.apply(u) - copies[kind] for kind, term in terms.items()}
            if count > _CHECK_EVERY and count % _CHECK_EVERY == 0:
                found = self._violations(task, terms, splits, u[: effort.watched], copies, gaps, unsolved, floor)
                if effort.watched is None:
                    # Where the functional is nearly flat, u can have far to go though the conditions almost hold.
                    drift = float(np.max(_norms(u - earlier[0]) / _size(u)))
                    found = found._replace(imbalance=max(found.imbalance, drift / _PESSIMISM))
                worst = _PESSIMISM * max(*found.gaps.values(), found.imbalance, found.unsolved)
                if settled := worst <= effort.tolerance:
                    break
            for kind, split in splits.items():
                gaps[kind] *= _RELAXATION
                np.add(split.v, gaps[kind], out=split.v)
            if count >= next_tuning and count % _CHECK_EVERY == 0:
                for kind, term in terms.items():
                    if count > _PATIENCE:
                        boosts[kind] *= _boost(found, kind)
                    splits[kind] = _tuned(term, splits[kind], boosts[kind])
                next_tuning = int(1.2 * count)
                earlier.append(u)
                self._weigh(task, splits)
        return State(u, splits, settled)

    def _weigh(self, task: Task, splits: dict[str, Split]) -> None:
        weights = {name: task.weight if name == "L" else 1.0 for name in self._quadratic}
        self._step.weigh(weights | {kind: split.rho for kind, split in splits.items()})

    def _violations(
        self,
        task: Task,
        terms: dict[str, Term],
        splits: dict[str, Split],
        u: Array,
        copies: dict[str, Array],
        gaps: dict[str, Array],
        unsolved: Array,
        floor: Array,
    ) -> _Violations:
        """Return the worst over the rows of u, which may be only the first of the others' rows."""
        k = len(u)
        if (L := self.program.L) is not None:
            force = task.weight * L.transpose(L.apply(u) if task.centre is None else L.apply(u) - task.centre[:k])
        else:
            v, rho, _ = splits["lengths"]
            force = rho * terms["lengths"].transpose(v[:k] - copies["lengths"][:k])
        pulls = (splits[kind].rho * terms[kind].transpose(gap[:k]) for kind, gap in gaps.items())
        imbalance = sum(pulls, np.zeros((1, 1)))
        size, strength = _size(u), 3 * (_norms(force) + floor)
        return _Violations(
            {kind: float(np.max(_norms(gap[:k]) / size)) for kind, gap in gaps.items()},
            float(np.max(_norms(imbalance) / strength)),
            float(np.max(_norms(unsolved[:k]) / strength / 3)),
        )


def _boost(found: _Violations, kind: str) -> float:
    """Return a factor for ρ that helps whichever condition lags far behind the others."""
    if found.gaps[kind] > 3 * max(found.imbalance, found.unsolved):
        return 1.5
    return 1 / 1.5 if found.imbalance > 3 * max(found.gaps.values()) else 1.0


def _tuned(term: Term, split: Split, boost: float) -> Split:
    copy = term.prox(split.v, split.rho)[:1]
    balanced = term.balance * split.rho * _norms(split.v[:1] - copy)[0] / (_spread(copy)[0] + _TINY)
    wanted = boost * np.clip(balanced, term.softest * term.stiffness, 1e4 * max(term.stiffness, 1e-3))
    factor = float(np.clip(wanted / split.rho, 0.2, 5))
    return split if 0.8 < factor < 1.25 else split.tightened(term, split.rho * factor)


def _size(u: Array) -> Array:
    size: Array = _spread(u) + 1e-4 * np.sqrt(u.shape[1])
    return size


def _spread(rows: Array) -> Array:
    """Return the norm of each row, with little regard to a constant in it."""
    flat = rows.reshape(len(rows), -1)
    return _norms(flat - 0.999 * flat.mean(axis=1, keepdims=True))


def _norms(rows: Array) -> Array:
    flat = rows.reshape(len(rows), -1)
    norms: Array = np.sqrt(np.vecdot(flat, flat).real)
    return norms

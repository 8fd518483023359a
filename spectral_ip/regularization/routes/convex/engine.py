"""What the ways of minimising a program have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.regularization.routes.convex.program import Program, Task
from spectral_ip.regularization.routes.convex.terms import Term


class Split(NamedTuple):
    """A term's copy of Ku plus its multiplier over ρ; ρ; and the term's `strength` at the time."""

    v: Array
    rho: float
    strength: float

    def tightened(self, term: Term, rho: float) -> "Split":
        """Return the same copy and multiplier with another ρ."""
        z = term.prox(self.v, self.rho)
        return Split(z + (self.v - z) * (self.rho / rho), rho, self.strength)


@dataclass(frozen=True, eq=False)
class State:
    """A solution u for each row of a task, and whatever else lets an engine go on from there."""

    u: Array
    splits: dict[str, Split] = field(default_factory=dict)
    settled: bool = True

    def first(self, copies: int = 1) -> "State":
        """Return the state of the first row, repeated."""
        splits = {kind: split._replace(v=split.v[:1].repeat(copies, 0)) for kind, split in self.splits.items()}
        return replace(self, u=self.u[:1].repeat(copies, 0), splits=splits)

    def splits_for(self, terms: dict[str, Term]) -> dict[str, Split]:
        """Return a start for each term. Scaling ρ with the strength keeps the copy, and scales the multiplier."""
        splits = {}
        for kind, term in terms.items():
            v, rho, strength = self.splits.get(kind) or (term.apply(self.u), term.stiffness, term.strength)
            splits[kind] = Split(v, rho * term.strength / strength, term.strength)
        return splits

    @classmethod
    def cold(cls, program: Program, rows: int) -> "State":
        """Return u = 0."""
        return cls(np.zeros((rows, program.n), float if program.real else complex))


class Effort(NamedTuple):
    """How long an iteration goes on, what it calls at each step, and how many of the rows must settle, if not all."""

    tolerance: float
    steps: int
    tick: Callable[[], Any]
    watched: int | None = None


class Engine(ABC):
    """A way to minimise one program."""

    method: ClassVar[str]

    def __init__(self, program: Program) -> None:
        self.program = program

    @abstractmethod
    def solve(self, task: Task, start: State, effort: Effort) -> State:
        """Return the minimisers, marked as not `settled` if the effort did not suffice."""


class DirectEngine(Engine):
    """One that holds matrices, takes one row at a time, and solves to full accuracy whatever the effort."""

    @abstractmethod
    def inverse_root(self, task: Task, state: State) -> Array:
        """Return Z such that ZZᵀ inverts the Hessian, in the directions in which the minimiser is free to move."""

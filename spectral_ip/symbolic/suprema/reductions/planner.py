"""The search for a chain of reductions: always work where the rest of a proof looks cheapest.

Guesses and numerical tests only set the order. A proof consists of reductions and direct methods alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ...arithmetic.printing import say
from ...arithmetic.special import LogGamma
from ...deadline import Late, Stuck, remaining, within
from ...signs.crossings import WAVES
from . import bounding, changes, critical, direct
from .goal import Goal, Reduction, difficulty

_DEEPEST = 7
# What each turn spent on a goal adds to the guess at its difficulty, and what each reduction adds.
_FATIGUE, _STRIDE = 0.5, 0.5


class _Move(NamedTuple):
    """A direct method or a source of reductions, with its time in turns."""

    proves: Callable[[], list[str]] | None
    reduces: Callable[[], Iterable[Reduction]] | None
    turns: float


def _moves(goal: Goal) -> list[_Move]:
    """What to try, the most promising first."""

    def proof(method: Callable[..., list[str]], *args: object) -> _Move:
        return _Move(partial(method, goal, *args), None, 0.6)

    def reduction(method: Callable[..., Iterable[Reduction]], *args: object) -> _Move:
        return _Move(None, partial(method, goal, *args), 2)

    if not goal.bounds:
        return [proof(direct.by_sign, None)]
    x, *others = goal.movable
    endless = any(wave.free_symbols for wave in goal.gap.atoms(*WAVES, LogGamma))
    single = len(goal.bounds) == 1
    exact = [proof(direct.by_sign, x), proof(direct.by_supremum, x), *(proof(direct.by_sign, p) for p in others)]
    bounds = [reduction(how) for how in (changes.by_cosine, bounding.by_amplitude, bounding.by_envelopes)]
    bounds.append(reduction(bounding.by_multiple_angles))
    if goal.gap.has(LogGamma):
        bounds.insert(0, reduction(critical.by_recurrence))
    points = [reduction(critical.by_critical_points, symbol) for symbol in (x, *others)]
    return [
        reduction(changes.by_scaling),
        *([proof(direct.by_boxes)] if single and endless else []),
        exact[0],
        *([proof(direct.by_boxes)] if single and not endless else []),
        *(bounds if endless else []),
        *(reduction(critical.by_critical_points, p, False) for p in others),
        reduction(changes.by_substitution),
        reduction(changes.by_widening),
        reduction(changes.by_quotient),
        *([reduction(bounding.by_ends)] if single else [reduction(bounding.by_larger_term)]),
        reduction(critical.by_derivative, x),
        reduction(bounding.by_terms),
        *([] if single else points[:1]),
        reduction(bounding.by_envelopes, False),
        *exact[1:],
        *([] if endless else bounds),
        *(points if single else points[1:]),
        *([proof(direct.by_search)] if single else [proof(direct.by_boxes), reduction(bounding.by_ends)]),
    ]


class _Node:
    """A goal, what is left to try on it, and the reductions found so far."""

    def __init__(self, goal: Goal, depth: int) -> None:
        self.goal, self.depth, self.guess = goal, depth, difficulty(goal)
        self.moves = _moves(goal)
        self.options: list[tuple[Reduction, list[_Node]]] = []
        self.steps: list[str] | None = None
        self.is_tested = False


class _Plan(NamedTuple):
    """The cost of a proof, and the node to work on next: None if the proof is complete or hopeless."""

    cost: float
    node: _Node | None


class _Planner:
    def __init__(self) -> None:
        self.nodes: dict[Goal, _Node] = {}
        self.turn = remaining() / 16

    def option(self, reduction: Reduction, depth: int) -> tuple[Reduction, list[_Node]]:
        return reduction, [self.nodes.get(goal) or self.new(goal, depth) for goal in dict.fromkeys(reduction.goals)]

    def new(self, goal: Goal, depth: int) -> _Node:
        self.nodes[goal] = _Node(goal, depth)
        return self.nodes[goal]

    def joint(self, reduction: Reduction, nodes: list[_Node], above: frozenset[_Node]) -> _Plan:
        """The plan for all of some nodes. Those not yet tested go first, then the hardest."""
        plans = [self.plan(node, above) for node in nodes]
        if any(plan.cost == math.inf for plan in plans):
            return _Plan(math.inf, None)
        if not (unfinished := [(not plan.node.is_tested, plan.cost, plan.node) for plan in plans if plan.node]):
            return _Plan(-math.inf, None)
        costs = [cost for _, cost, _ in unfinished]
        cost = max(costs) + (sum(costs) - max(costs)) / 8 + _STRIDE + reduction.penalty
        return _Plan(cost, max(unfinished, key=lambda entry: entry[:2])[2])

    def plan(self, node: _Node, above: frozenset[_Node]) -> _Plan:
        if node.steps is not None:
            return _Plan(-math.inf, None)
        # A goal cannot serve in its own proof.
        best = _Plan(math.inf, None)
        if node in above:
            return best
        if node.moves:
            best = _Plan(node.guess, node)
        for reduction, nodes in node.options:
            plan = self.joint(reduction, nodes, above | {node})
            if plan.cost == -math.inf:
                node.steps = _written(reduction, nodes)
                return plan
            best = min(best, plan, key=lambda plan: plan.cost)
        return best

    def work(self, node: _Node) -> None:
        if not node.is_tested:
            node.is_tested = True
            with suppress(Stuck), within(self.turn, "a test"):
                node.moves = node.moves if bounding.seems_true(node.goal) else []
            return
        move, before = node.moves.pop(0), remaining()
        try:
            with within(self.turn * move.turns, "a move"):
                if move.proves:
                    node.steps = move.proves()
                elif move.reduces and node.depth < _DEEPEST:
                    for reduction in move.reduces():
                        node.options.append(self.option(reduction, node.depth + 1))
        except Late:
            node.moves.append(move._replace(turns=3 * move.turns))
        except Exception:
            # Also a part that is not real: that is a fault of the reduction, and says nothing of the claim.
            pass
        node.guess += _FATIGUE * (0.1 + (before - remaining()) / self.turn)


def _written(reduction: Reduction, nodes: list[_Node]) -> list[str]:
    steps: list[str] = [say("{}", step) for step in dict.fromkeys(reduction.steps)]
    for number, node in enumerate(nodes):
        opening = "It remains to show that" if len(nodes) == 1 else ("Next," if number else "First,") + " show that"
        steps += [say("{} {}.", opening, node.goal.described()), *(node.steps or [])]
    return steps


def prove(openings: Iterable[Reduction]) -> list[str]:
    """The steps of a proof that starts with any one of these reductions; raises `Stuck` if none is found."""
    planner = _Planner()
    options = [planner.option(reduction, 0) for reduction in openings]
    while options:
        plan, option = min(((planner.joint(*o, frozenset()), o) for o in options), key=lambda pair: pair[0].cost)
        if plan.cost == -math.inf:
            return _written(*option)
        if plan.node is None:
            break
        planner.work(plan.node)
    raise Stuck("no envelope, change of variable or critical equation gave a proof")

"""Any small real program, by the method of multipliers with Newton's steps."""

from functools import cached_property

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import EPS, Array
from spectral_ip.linalg.boxed import damped_cholesky
from spectral_ip.regularization.routes.convex.engine import DirectEngine, Effort, Split, State
from spectral_ip.regularization.routes.convex.program import Task
from spectral_ip.regularization.routes.convex.terms import Term, terms_of

_TOLERANCE = 1e-8
_GROWTH, _STIFFEST = 6.0, 1e7
_ROUNDS, _STEPS = 60, 60


class Newton(DirectEngine):
    """Replaces each term by its Moreau envelope, which is smooth, and stiffens that while it corrects the multiplier.

    This is the semismooth Newton augmented Lagrangian of Li, Sun and Toh (SIAM J. Optim. 28, 2018). It stops when the
    gradient vanishes and each Ku agrees with its copy, which are the optimality conditions.
    """

    method = "newton"

    def solve(self, task: Task, start: State, effort: Effort) -> State:
        terms, u = terms_of(self.program, task), start.u
        quadratic, linear = self._quadratic(task)
        splits = start.splits_for(terms)
        # The start's own ρ is far too stiff for the way to another minimiser.
        rho = {kind: term.stiffness * (10 if start.splits else 1) for kind, term in terms.items()}
        multipliers = {kind: s.rho * (s.v - terms[kind].prox(s.v, s.rho)) for kind, s in splits.items()}
        settled = False
        for _ in range(_ROUNDS):
            effort.tick()
            shifts = {kind: multipliers[kind] / rho[kind] for kind in terms}
            u, smooth = self._minimise(quadratic, linear, [(terms[k], shifts[k], rho[k]) for k in terms], u)
            gaps = {}
            for kind, term in terms.items():
                splits[kind] = Split(v := term.apply(u) + shifts[kind], rho[kind], term.strength)
                excess = v - term.prox(v, rho[kind])
                multipliers[kind], gaps[kind] = rho[kind] * excess, np.linalg.norm(excess - shifts[kind])
            allowed = _TOLERANCE * (np.linalg.norm(u) + 1e-3)
            # Where two terms hold the same entries, their multipliers are not unique and the gaps close no further.
            stiffest = {kind: _STIFFEST * max(term.stiffness, 1) for kind, term in terms.items()}
            if settled := smooth and all(gaps[k] <= allowed * (100 if rho[k] == stiffest[k] else 1) for k in terms):
                break
            for kind in (kind for kind in terms if smooth and gaps[kind] > allowed):
                rho[kind] = min(_GROWTH * rho[kind], stiffest[kind])
        return State(u, splits, settled)

    def inverse_root(self, task: Task, state: State) -> Array:
        terms, hessian = terms_of(self.program, task), self._quadratic(task)[0]
        for kind, split in state.splits.items():
            stiff = split.tightened(terms[kind], max(split.rho, 1e4 * max(terms[kind].stiffness, 0.01)))
            hessian = hessian + self._curvature(terms[kind], stiff.v, stiff.rho)
        root: Array = scipy.linalg.solve_triangular(damped_cholesky(hessian), np.eye(len(hessian)))
        return root

    def _quadratic(self, task: Task) -> tuple[Array, Array]:
        """Return the Hessian of the quadratic terms, and minus their gradient at 0."""
        A, L, n = self.program.A, self.program.L, self.program.n
        hessian, linear = np.zeros((n, n)), np.zeros((1, n))
        if not self.program.counts:
            hessian, linear = A.normal_matrix, task.target @ A.matrix
        if L is not None:
            hessian = hessian + task.weight * L.normal_matrix
            linear = linear if task.centre is None else linear + task.weight * task.centre @ L.matrix
        return hessian, linear

    @cached_property
    def _images(self) -> dict[type, Array]:
        return {}

    def _curvature(self, term: Term, v: Array, rho: float) -> Array:
        if type(term) not in self._images:
            self._images[type(term)] = term.apply(np.eye(self.program.n))
        return rho * term.transpose(term.resistance(v, rho, self._images[type(term)]))

    def _minimise(
        self, quadratic: Array, linear: Array, envelopes: list[tuple[Term, Array, float]], u: Array
    ) -> tuple[Array, bool]:
        """Return the minimiser of the smoothed functional, and whether it was reached."""
        for _ in range(_STEPS):
            points = [(term, term.apply(u) + shift, rho) for term, shift, rho in envelopes]
            pulls = [u @ quadratic, -linear, *(rho * term.transpose(v - term.prox(v, rho)) for term, v, rho in points)]
            gradient = np.sum(pulls, axis=0)
            rounding = 16 * EPS * (np.linalg.norm(linear) + sum(rho * (np.linalg.norm(v) + 1) for _, v, rho in points))
            if np.linalg.norm(gradient) <= rounding:
                return u, True
            hessian = sum((self._curvature(*point) for point in points), quadratic)
            step = -scipy.linalg.cho_solve((damped_cholesky(hessian), False), gradient[0], check_finite=False)[None]
            if np.linalg.norm(step) <= 100 * _TOLERANCE * np.linalg.norm(u):
                return u + step, True
            curvature = np.vdot(step, step @ quadratic)
            u = u + step * _line_search(np.vdot(pulls[0] + pulls[1], step), curvature, points, step)
        return u, False


def _line_search(slope: float, curvature: float, points: list[tuple[Term, Array, float]], step: Array) -> float:
    """Return a length at which the derivative along the step, which only rises, has nearly reached 0."""
    moves = [term.apply(step) for term, _, _ in points]

    def derivative(t: float) -> float:
        total = slope + t * curvature
        for (term, v, rho), move in zip(points, moves, strict=True):
            total += rho * np.vdot(v + t * move - term.prox(v + t * move, rho), move)
        return total

    first, low, high, t = derivative(0), 0.0, 1.0, 1.0
    for _ in range(50):
        value = derivative(t)
        if abs(value) <= -0.1 * first or (t == 1 and value < 0):
            break
        low, high = (t, high) if value < 0 else (low, t)
        t = (low + high) / 2 if low else high / 8
    return t

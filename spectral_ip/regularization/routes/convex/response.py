"""The figures of a solution: its residual and penalty, and how it follows noise in the data."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from spectral_ip.linalg.arrays import Array, squared
from spectral_ip.linalg.probes import random_signs
from spectral_ip.regularization.families.solved import Response, Solved
from spectral_ip.regularization.model.counts import deviance
from spectral_ip.regularization.routes.convex.program import Program

_NUDGE = 1e-7


def described(program: Program, b: Array, u: Array, response: Response, method: str) -> Solved:
    """Return the solution u of the data b, in the user's units."""
    means, x = program.means(u[None])[0], program.x(u)
    gap = program.size * float(np.linalg.norm(means - b))
    residual_norm = float(np.sqrt(program.size * deviance(b, means))) if program.counts else gap
    if program.L is not None:
        solution_norm = program.unit * program.L.norm * float(np.linalg.norm(program.L.apply(u[None])))
    else:
        assert program.sparse is not None
        solution_norm = program.unit * program.sparse(u)
    return Solved(x, residual_norm, solution_norm, gap, response, method)


def exact_response(program: Program, b: Array, u: Array, root: Array, order: int = 1) -> Response:
    """Return the response from a root Z of the inverse Hessian: δu = ZZᴴAᴴ·δb, with δb/μ for counts."""
    images = program.A.matrix @ root
    noise, gain = _variances(program, b), _gains(program, b, u)
    leverages = squared(images).sum(axis=1) * gain
    scaled = images * (gain * np.sqrt(noise))[:, None]
    # Only SᴴS matters, which S's triangular factor shares.
    factor = np.asarray(np.linalg.qr(scaled, "r")) if len(scaled) > 2 * root.shape[1] > 0 else scaled
    scatter = _scatter(program, (root @ factor.conj().T).T, noise.sum())
    if order == 1:
        dof, share = leverages @ (noise * gain), leverages @ noise / (noise.sum() or 1)
    else:
        dof = program.m - _unfitted(factor, program.m, order, 1)
        share = dof / program.m
    return _with_nuisance(
        program, Response(float(dof), float(share), scatter, partial(_unfitted, factor, program.m, order))
    )


def _unfitted(factor: Array, m: int, order: int, power: int) -> float:
    """Return Tr (I − H)^(order·power), for an H of order m whose nonzero eigenvalues are those of FᴴF."""
    fitted = np.linalg.svd(factor, compute_uv=False).clip(0, 1) ** 2
    return float(m - np.sum(1 - (1 - fitted) ** (order * power)))


class Probes:
    """The data in the first row, and below it copies that are nudged by noise of random signs.

    The same noise serves every λ, so that the differences between their figures are more accurate than each is.
    """

    def __init__(self, program: Program, b: Array, seed: int) -> None:
        self._program, self._b, self._seed = program, b, seed

    @cached_property
    def _noise(self) -> Array:
        program = self._program
        real, imaginary = random_signs(self._seed, 2, int(np.clip(np.ceil(1500 / program.m), 1, 8)), program.m)
        signs = real if program.real else (real + 1j * imaginary) / np.sqrt(2)
        noise: Array = signs * np.sqrt(_variances(program, self._b[0]))
        return noise

    @property
    def rows(self) -> Array:
        return (
            np.vstack([self._b, self._b + _NUDGE * self._noise]).clip(0)
            if self._program.counts
            else np.vstack([self._b, self._b + _NUDGE * self._noise])
        )

    def response(self, u: Array, refit: Callable[[Array], Array]) -> Response:
        """Return the response that the solutions of the `rows` show."""
        program, moves = self._program, (u[1:] - u[0]) / _NUDGE
        followed = (self._noise.conj() * program.A.apply(moves)).real.mean(axis=0)
        total = _variances(program, self._b[0]).sum() or 1.0
        dof, share = float(followed @ _gains(program, self._b[0], u[0])), float(followed.sum() / total)
        scatter = _scatter(program, moves, total * len(moves))
        return _with_nuisance(program, Response(dof, share, scatter, partial(self._unfitted, refit)))

    def _unfitted(self, refit: Callable[[Array], Array], power: int) -> float:
        """Estimate Tr (I − H)^power, for an even power, from refits with a little more noise."""
        program, noise = self._program, self._noise
        plain = program.means(refit(self._b))
        size = 0.3 * np.linalg.norm(plain - self._b) / (np.linalg.norm(noise[0]) or 1) + _NUDGE
        for _ in range(power // 2):
            rows = np.vstack([self._b, self._b + size * noise])
            means = program.means(refit(rows.clip(0) if program.counts else rows))
            noise = noise - (means[1:] - means[0]) / size
        return float(program.m * squared(noise).sum() / (squared(self._noise).sum() or 1))


def _variances(program: Program, b: Array) -> Array:
    return b if program.counts else np.ones(program.m)


def _gains(program: Program, b: Array, u: Array) -> Array:
    """Return how hard a unit change of each datum pulls: 1, or for counts 1/μ. A rough μ may be far too small."""
    return 1 / program.means(u[None])[0].clip(b / 10 + 1e-6) if program.counts else np.ones(program.m)


def _scatter(program: Program, moves: Array, energy: float) -> float:
    """Return the gain from noise to x, with that of one strong direction added so that it is never 0."""
    X = program.model.operator.domain
    total = np.linalg.norm(X.norms(moves.T)) if len(moves) else 0.0
    least = X.norms(np.ones((program.n, 1)))[0] / np.sqrt(program.n * program.m)
    return float(np.hypot(total / np.sqrt(energy or 1), least) / program.A.norm)


def _with_nuisance(program: Program, response: Response) -> Response:
    count = program.model.form.terms.shape[1]
    return response._replace(dof=response.dof + count, share=response.share + count / program.m)

"""A seeded atlas of inverse problems with known solutions, on which defaults are fitted and judged."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import spectral_ip as sip
from atlas.draws import LEVELS, NOISES, SOLUTIONS, draw_noise, draw_solution
from atlas.operators import FIELDS, between

FITTED, UNFITTED = 0, 1
SHAPES = {"tall": 2.0, "square": 1.0, "wide": 0.6}
EXACT_ENOUGH = 1e-4
"""In a ratio, a relative error under this counts as this. With exact data the best error is mere rounding."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """One matrix with many trials. Each column of x and y has a kind of solution, a kind of noise and its σ."""

    field: str
    kind: str
    shape: str
    A: np.ndarray
    x: np.ndarray
    y: np.ndarray
    solution: np.ndarray
    noise: np.ndarray
    sigma: np.ndarray
    penalty: np.ndarray | None = None

    @cached_property
    def units(self):
        """Errors are measured plainly, but a regression's in the units of its columns."""
        return np.linalg.norm(self.A, axis=0)[:, None] if self.field == "regression" else 1

    def errors(self, found, which=slice(None)):
        """Return the relative errors of solutions to all the trials, or to some."""
        x = self.x[:, which]
        return np.linalg.norm(self.units * (found - x), axis=0) / np.linalg.norm(self.units * x, axis=0)

    @cached_property
    def best(self):
        """Each trial's least relative error over Tikhonov's λ; without a penalty, from NumPy alone."""
        if self.penalty is not None:
            problem = sip.prepare(self.A, penalty=self.penalty)
            lams = problem.path(self.y[:, 0]).parameters[0] * np.logspace(-28, 2, 121)
            return np.min([self.errors(problem.solve(self.y, sip.Tikhonov(lam)).x) for lam in lams], axis=0)
        u, s, vh = np.linalg.svd(self.A, full_matrices=False)
        beta, lams = u.conj().T @ self.y, s[0] ** 2 * np.logspace(-30, 3, 331)
        found = [np.linalg.lstsq(self.A / np.transpose(self.units), self.y)[0] / self.units]
        found += [vh.conj().T @ ((s / (s**2 + lam))[:, None] * beta) for lam in lams]
        return np.min([self.errors(x) for x in found], axis=0)


def ratios(errors, best):
    return errors.clip(EXACT_ENOUGH) / best.clip(EXACT_ENOUGH)


def ruined(errors, best):
    """Return which answers are over 30% off and over 3 times the best λ's error."""
    return (errors > 0.3) & (errors > 3 * best)


def sheets(half, copies=4, sizes=(16, 250)):
    """Yield every kind of operator of one half, in each shape, `copies` times with other sizes and parameters."""
    for field, kinds in FIELDS.items():
        for kind in kinds[half::2]:
            for copy in range(4 * half, 4 * half + copies):
                for shape in SHAPES:
                    rng = np.random.default_rng([zlib.crc32(f"{kind.__name__} {shape}".encode()), copy])
                    sheet = _sheet(field, kind, shape, round(between(rng, *sizes)), rng)
                    yield _interpolated(sheet) if shape == "square" and copy % 4 == 3 and field != "square" else sheet


def penalised(half):
    """Yield some sheets with first or second differences as the penalty, where the operator sees what is free."""
    for i, sheet in enumerate(list(sheets(half, 2))[::2]):
        n, order = len(sheet.x), 1 + i % 2
        free = np.linalg.qr(np.vander(np.linspace(-1, 1, n), order))[0]
        seen = np.linalg.svd(sheet.A @ free, compute_uv=False)[-1] / np.linalg.norm(sheet.A, 2)
        if sheet.field != "regression" and n > 12 and seen > 1e-8:
            yield replace(sheet, penalty=np.diff(np.eye(n), order, axis=0))


def _interpolated(sheet):
    """Return the sheet with the mean of some pairs of neighbouring equations added, which leaves no residual."""
    m = len(sheet.A)
    more = np.vstack([np.eye(m), (np.eye(m)[1::4] + np.eye(m)[:-1:4]) / 2])
    more = more[np.argsort(more @ np.arange(m))]
    return replace(sheet, A=more @ sheet.A, y=more @ sheet.y)


def _sheet(field, kind, shape, n, rng):
    m = round(SHAPES[shape] * n)
    if field == "imaging":
        m, n = round(m * max(64 / n, 1)), max(n, 64)
    elif field == "regression":
        m, n, shape = n, int(rng.integers(3, 13)), "tall"
    elif field == "square":
        # A third of them are of the size that one types in by hand.
        m, n, shape = *[n if shape != "wide" else int(rng.integers(2, 13))] * 2, "square"
    A = kind(*((np.arange(size) + 0.5) / size for size in (m, n)), rng)
    grid = (round(np.sqrt(n)),) * 2 if field == "imaging" else A.shape[1:]
    trials = []
    for solution in SOLUTIONS:
        for noise in NOISES:
            x = draw_solution(solution, grid, rng)
            if field == "regression" and solution in ("gentle", "offset"):
                # A curve is fitted, and the coefficients are whatever it takes.
                units = np.linalg.norm(A, axis=0)
                x = np.linalg.lstsq(A / units, draw_solution(solution, A.shape[:1], rng))[0] / units
            elif field == "regression":
                # Each unknown is in the units of its column, and none is negligible.
                x = (1 + np.abs(x)) * rng.choice([-1, 1], len(x)) / np.linalg.norm(A, axis=0)
            size = np.sqrt(np.mean((A @ x) ** 2))
            if field == "regression":
                # The noise is that at which the coefficients are still worth reporting.
                size = min(size, np.linalg.norm(x) / np.linalg.norm(np.linalg.pinv(A, rtol=0)))
            level = between(rng, 2e-4, 0.25) * size * LEVELS.get(noise, 1)
            trials.append((x, A @ x + level * draw_noise(noise, A @ x, rng), solution, noise, level))
    for _ in range(12 if field == "square" else 0):
        # An equation to be solved: its right-hand side is chosen, and x follows.
        y = draw_solution(rng.choice(list(SOLUTIONS)), grid, rng)
        trials.append((np.linalg.solve(A, y), y, "implied", "none", 0.0))
    return Sheet(field, kind.__name__, shape, A, *(np.stack(column, axis=-1) for column in zip(*trials, strict=True)))

"""Tikhonov's fit on many centres by Falkon: conjugate gradients, preconditioned by the centres' own Gram matrix.

The method is that of Rudi, Carratino and Rosasco (2017), and the weighting of centres drawn by their leverage that of
Rudi, Calandriello, Carratino and Rosasco (2018). It holds one matrix of order m, and reads the examples at each step.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from spectral_ip.kernels import Kernel
from spectral_ip.kernels.custom import checked_diagonal, checked_gram
from spectral_ip.learning.fitting.centers import Centers
from spectral_ip.learning.fitting.criterion import cross_validation, pooled, steadied
from spectral_ip.learning.fitting.design import lower_gram
from spectral_ip.learning.fitting.examples import Block, Examples, summed
from spectral_ip.learning.fitting.model import Fitted, Model
from spectral_ip.learning.fitting.sample import Sample
from spectral_ip.linalg.arrays import EPS, SINGLE, Array, magnitudes
from spectral_ip.linalg.conjugate import conjugate_gradients
from spectral_ip.linalg.errors import ConvergenceError
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.progress import progress_bar

_MOST_STEPS = 200
_RATIO = 3.0
"""The ratio of neighbouring λ. The test error is so flat that the best of them is within a few parts in 1,000."""
_WORTH_GOING_ON = 2e-3
_PROBE_WEIGHT = 0.01
"""The probe only counts degrees of freedom, so it needs this much less accuracy."""


class Preconditioner:
    """TᵀT = K(Z, Z) and LLᵀ = T·diag(shares)·Tᵀ + μ, in the two triangles of one array.

    φ(x) = T⁻ᵀK(Z, x) is an orthonormal basis of the span, and LLᵀ is A*A + μ with the centres in place of the
    examples. They give only its larger eigenvalues well, so μ is λ plus the geometric mean of them all. Where the
    centres are few for λ, that halves the steps. T is held with a unit diagonal, which leaves the diagonal to L.
    """

    def __init__(self, kernel: Kernel, centers: Centers, intercept: bool) -> None:
        points, self._shares = centers
        count = len(points)
        require_memory(1.1 * count**2, f"a fit on {count:,} centres", "lower n_centers")
        gram = lower_gram(kernel, points, np.ones(count))
        if not kernel.proven:
            checked_gram(kernel, points[:2000])
        # Centres that add nothing above rounding level stay, and this much more penalty keeps them harmless.
        largest = gram.diagonal().max()
        jitter = (count * EPS if kernel.proven else SINGLE) * largest
        for j in range(count):
            gram[j, j:] = gram[j:, j]
            gram[j, j] += jitter
        self._both = _factor(gram, lower=False)
        self._pivots = self._both.diagonal().copy()[:, None]
        self._mean = blas.dtrmv(self._both, self._shares) if intercept else None
        self._both /= self._pivots
        logs = 2 * np.log(self._pivots[:, 0]) + np.log(self._shares.clip(EPS / count))
        self._unresolved, self._mu = np.exp(logs.mean()) + count * EPS * largest, np.inf

    def shift(self, lam: float) -> None:
        """Make L for this λ, unless the present one serves."""
        both, roots, mu = self._both, np.sqrt(self._shares), lam + self._unresolved
        if self._mu / 2 < mu < 2 * self._mu:
            return
        for j in range(len(both)):
            both[j, j] = 1
            both[j:, j] = both[j, j:] * roots[j:] * self._pivots[j]
        both = lapack.dlauum(both, lower=True, overwrite_c=True)[0]
        if self._mean is not None:
            both = blas.dsyr(-1.0, self._mean, lower=True, a=both, overwrite_a=True)
        both[np.diag_indices(len(both))] += mu
        self._both, self._mu = _factor(both, lower=True), mu

    def coefficients(self, theta: Array) -> Array:
        """Return T⁻¹θ, the coefficients at the centres of the function θᵀφ."""
        return np.asarray(lapack.dtrtrs(self._both, theta / self._pivots, unitdiag=True)[0])

    def features(self, values: Array) -> Array:
        """Return T⁻ᵀ·values."""
        return np.asarray(lapack.dtrtrs(self._both, values, trans=1, unitdiag=True)[0] / self._pivots)

    def half(self, block: Array, trans: int = 0) -> Array:
        """Return L⁻¹·block, or L⁻ᵀ·block."""
        return np.asarray(lapack.dtrtrs(self._both, block, lower=True, trans=trans)[0])

    def undo_half(self, block: Array) -> Array:
        """Return Lᵀ·block."""
        return np.asarray(blas.dtrmm(1.0, self._both, block, lower=True, trans_a=True))


class Trial(NamedTuple):
    """The fit at one λ: θ with a last column for the probe, and for each output ‖residual‖² + λ‖θ‖² and ‖residual‖²."""

    theta: Array
    energy: Array
    misfit: Array
    dof: float


class Falkon:
    """The normal equations (A*A + λ)θ = A*y in the basis φ, with the intercept eliminated."""

    def __init__(self, kernel: Kernel, centers: Centers, examples: Examples, intercept: bool, rows: int | None) -> None:
        self.kernel, self.centers, self.examples, self.steps = kernel, centers, examples, 0
        count = len(centers.points)
        self._factors, self._rows = Preconditioner(kernel, centers, intercept), rows or max(2**19 // count, 64)
        self.sample: Sample = self._total(functools.partial(Sample.of, centers=count), max(8 * count, 2**14))
        kept = self.sample.kept.block
        self._shift = np.median(kept.y, axis=0) * intercept
        self._scale = magnitudes(kept.y - self._shift)
        moments = self._total(_Moments(kernel, centers.points, self._shift, self._scale), self._rows)
        moments = moments / self.sample.weight
        self._mean_k, self._mean_y = moments[:count, :1] * intercept, moments[count, 1:] * intercept
        self._right = self._factors.features(moments[:count, 1:] - self._mean_k * self._mean_y)
        self._energy, self._free = (moments[count + 1, 1:] - self._mean_y**2).clip(0), int(intercept)
        self._kappa = checked_diagonal(kernel, centers.points) @ centers.shares

    def fit(self, lams: Array, given: bool, shared: bool) -> Fitted:
        """Return the fit at the first λ if it is given; otherwise choose each output's, starting near these."""
        centre = float(np.median(lams))
        trials, best = (
            (self._solve(centre, [0], {}), np.zeros(len(lams), int)) if given else self._search(centre, shared)
        )
        theta = np.column_stack([trials[level].theta[:, j] for j, level in enumerate(best)])
        coefficients = self._factors.coefficients(theta)
        intercept = (self._mean_y - self._mean_k[:, 0] @ coefficients) * self._scale + self._shift
        model = Model(self.kernel, self.centers.points, coefficients * self._scale, intercept)
        lams, dof = centre * _RATIO**best, np.array([trials[level].dof for level in best])
        return Fitted(model, lams, lams, f"nystrom, falkon, {self.steps} steps", dof)

    def _search(self, centre: float, shared: bool) -> tuple[dict[int, Trial], Array]:
        """Return the fits at some levels of λ, and each output's best level.

        The iteration fails where the centres are too few for λ. A smaller λ would gain little there, so the search
        stays above.
        """
        trials: dict[int, Trial] = {}
        levels, failed = [-1, 0, 1, 2], False
        while True:
            try:
                trials |= self._solve(centre, levels, trials)
            except ConvergenceError:
                if not trials and centre * _RATIO ** levels[0] > self._kappa:
                    raise
                if not trials:
                    levels, failed = [level + 4 for level in levels], True
                    continue
                return trials, self._best(trials, centre, shared)[0]
            best, onwards = self._best(trials, centre, shared)
            if onwards is None or (failed and onwards[0] < min(trials)):
                return trials, best
            levels = onwards

    def _best(self, trials: dict[int, Trial], centre: float, shared: bool) -> tuple[Array, list[int] | None]:
        """Return each output's best level of λ, and the levels to try next if one is still falling at an end."""
        levels, seen = sorted(trials), self.sample.observations
        _, energy, misfit, dof = (np.array(figure) for figure in zip(*(trials[k] for k in levels), strict=True))
        # The derivative of −log det r in log λ is minus the degrees of freedom.
        volume = -np.log(_RATIO) * (np.cumsum(dof - self._free) - (dof - self._free) / 2)[:, None]
        units = np.where(self._energy > 0, self._energy, 1)
        error = cross_validation(misfit / units, seen.effective - dof[:, None], seen.effective)
        values = steadied(error, energy / units, volume, seen, self._free)
        values = pooled(values, np.sqrt(self._energy) * self._scale) if shared else values
        best = np.array(levels)[len(levels) - 1 - values[::-1].argmin(axis=0)]
        gains_below = (best == levels[0]) & (values[0] < (1 - _WORTH_GOING_ON) * values[1])
        gains_above = (best == levels[-1]) & ((values[-1] < (1 - _WORTH_GOING_ON) * values[-2]) | np.isinf(values[-1]))
        if gains_above.any() and centre * _RATIO ** levels[-1] < self._kappa:
            return best, [levels[-1] + step for step in (1, 2, 3)]
        if gains_below.any() and centre * _RATIO ** (levels[0] - 3) > 1e-13 * self._kappa:
            return best, [levels[0] - step for step in (3, 2, 1)]
        return best, None

    def _solve(self, centre: float, levels: list[int], known: dict[int, Trial]) -> dict[int, Trial]:
        """Solve at λ = centre·ratio^level for several levels, as one system, so that they share each pass."""
        factors, (count, outputs) = self._factors, self._right.shape
        lams = centre * _RATIO ** np.array(levels)
        factors.shift(lams.mean())
        probe = np.random.default_rng(0).choice([-1.0, 1.0], (count, 1))
        right = factors.half(np.hstack([self._right, probe]))
        units = np.linalg.norm(right, axis=0) / np.r_[np.ones(outputs), _PROBE_WEIGHT]
        units = np.where(units > 0, units, 1)
        shifts = np.repeat(lams, outputs + 1)

        def normal(column: Array) -> Array:
            theta = factors.half(column.reshape(count, -1), trans=1)
            return factors.half(self._normal(theta) + shifts * theta).reshape(-1, 1)

        # The error is then about that of one degree of freedom, when the noise is as small as λ says.
        tolerance = float(np.clip(np.sqrt(lams.min() / self._kappa), 1e-7, 1e-3))
        # A λ that was given asks for one definite function, so that gets a further digit.
        tolerance /= 10 if len(levels) == 1 else 1
        start = None
        if known:
            nearest = known[min(known, key=lambda level: abs(level - levels[0]))]
            start = np.tile(factors.undo_half(nearest.theta) / units, len(lams)).reshape(-1, 1)
        with progress_bar("fitting", None, "passes") as bar:
            stacked = np.tile(right / units, len(lams)).reshape(-1, 1)
            found = conjugate_gradients(normal, stacked, tolerance, _MOST_STEPS, start, tick=bar.update)
        self.steps += found.steps
        if not found.converged:
            raise ConvergenceError(
                f"Falkon's iteration did not settle in {_MOST_STEPS} steps at λ = {lams.min():.3g}; "
                'use more centres, centers="leverage", a larger λ, or solver="direct"'
            )
        solved = factors.half(found.x.reshape(count, -1), trans=1) * np.tile(units, len(lams))
        trials = {}
        for level, lam, block in zip(levels, lams, np.split(solved, len(lams), axis=1), strict=True):
            theta = block[:, :outputs]
            energy = (self._energy - np.einsum("ij,ij->j", self._right, theta)).clip(EPS * self._energy)
            misfit = (energy - lam * np.square(theta).sum(axis=0)).clip(EPS * self._energy)
            dof = self._free + max(count - lam * (probe[:, 0] @ block[:, outputs]), 0)
            trials[level] = Trial(block, energy, misfit, dof)
        return trials

    def _normal(self, theta: Array) -> Array:
        """Return A*Aθ, from one pass over the examples."""
        coefficients = self._factors.coefficients(theta)
        term = _Product(self.kernel, self.centers.points, coefficients, self._mean_k[:, 0] @ coefficients)
        return self._factors.features(self._total(term, self._rows) / self.sample.weight)

    def _total(self, term: Any, rows: int) -> Any:
        return self.examples.total(functools.partial(summed, term, rows=rows, threaded=self.kernel.proven, shown=False))


@dataclass(frozen=True, eq=False)
class _Moments:
    """Σ wᵢ·uᵢvᵢᵀ for uᵢ = (K(Z, xᵢ), 1) and vᵢ = (1, yᵢ), and below it Σ wᵢvᵢ²."""

    kernel: Kernel
    centers: Array
    shift: Array
    scale: Array

    def __call__(self, block: Block) -> Array:
        v = np.column_stack([np.ones(len(block.x)), (block.y - self.shift) / self.scale])
        weighted = v * block.weights[:, None]
        products = _values(self.kernel, block.x, self.centers).T @ weighted
        return np.vstack([products, weighted.sum(axis=0), (weighted * v).sum(axis=0)])


@dataclass(frozen=True, eq=False)
class _Product:
    """Σ wᵢ·K(Z, xᵢ)·(f(xᵢ) − mean of f)."""

    kernel: Kernel
    centers: Array
    coefficients: Array
    means: Array

    def __call__(self, block: Block) -> Array:
        K = _values(self.kernel, block.x, self.centers)
        # In these layouts BLAS is twice as fast on so few columns.
        values = K @ np.asfortranarray(self.coefficients) - self.means
        return np.asarray(((values.T * block.weights) @ K).T)


def _values(kernel: Kernel, x: Array, centers: Array) -> Array:
    return kernel.matrix(x, centers) if len(x) else np.empty((0, len(centers)))


def _factor(matrix: Array, lower: bool) -> Array:
    factor, failed = lapack.dpotrf(matrix, lower=lower, overwrite_a=True, clean=False)
    if failed:
        raise ValueError('the kernel is not positive definite on the centres, or λ is too small; try solver="direct"')
    return np.asarray(factor)

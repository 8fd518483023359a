"""A length scale for each column, by the marginal likelihood of a Gaussian process."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.optimize
import scipy.special
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist

from spectral_ip.kernels.radial import Radial
from spectral_ip.learning.fitting.copies import tempered
from spectral_ip.learning.fitting.examples import Block, standardised
from spectral_ip.learning.fitting.ridge import Ridge
from spectral_ip.linalg.arrays import Array

_PRIOR_SPREAD = 1.5
"""The standard deviation of the standardised log σ about their mean, before the data."""
_MARGIN = 3.0
"""The logarithm of the odds by which own scales must beat a common one."""
_LOG_NOISE = (-18.0, 6.0)
"""The range of the noise's variance over the kernel's."""
_SHARES = (0.75, 1.0)
"""How far the log scales are moved from the common one towards the most likely ones."""


def likely_kernels(
    kernel: Radial, examples: Block, counts: Array, intercept: bool, lam: float, lam_given: bool
) -> list[tuple[Radial, float]]:
    """Return kernels that the likelihood supports, each with the number of scales that were fitted for it.

    The first has the most likely common factor on the given σ. Others follow only if scales of the columns' own are
    clearly more likely. The search starts from this λ.
    """
    lengths = np.full(examples.x.shape[1], kernel.sigma)
    used = np.isfinite(lengths) & (np.ptp(examples.x, axis=0) > 0)
    evidence = _Evidence.of(kernel, examples, counts, used, intercept)

    def scaled(logs: Array) -> Radial:
        sigma = lengths.copy()
        # On a grid, so that rounding error does not move the answer.
        sigma[used] *= 2 ** (np.round(32 * logs / np.log(2)) / 32)
        return replace(kernel, sigma=sigma if np.ndim(kernel.sigma) else sigma[0])

    noise = np.log(np.clip(lam * (counts @ evidence.weights), *np.exp(_LOG_NOISE)))
    # A given λ fixes the noise, with the weights as precisions.
    ranges = [(noise, noise), (1, 1)] if lam_given else [_LOG_NOISE, (0, 1)]
    value, common = evidence.minimum(np.array([np.clip(noise, -12, 2), 0.5, 0]), ranges, 6)
    kernels = [(scaled(common[2]), 0.0)]
    if used.sum() > 1:
        own_value, own = _own_scales(evidence, common, ranges)
        if own_value + _MARGIN < value:
            fitted = np.isfinite(own).sum()
            kernels += [(scaled(common[2] + share * (own - common[2])), share * fitted) for share in _SHARES]
    return kernels


def _own_scales(evidence: "_Evidence", common: Array, ranges: list[tuple[float, float]]) -> tuple[float, Array]:
    """Return the best log scales, and their value with a charge for what any so many scales would gain by chance."""
    size, d = evidence.x.shape
    spreads = evidence.x.std(axis=0)
    # Under a very wide kernel every column acts linearly, and the slope does not show which ones bend.
    widest = min(common[2], np.log(2 * np.sqrt(2) * np.linalg.norm(spreads)))
    value, free = evidence.minimum(np.r_[np.clip(common[0], -10, 1), common[1], np.full(d, widest)], ranges, 25)

    def charge(count: int) -> float:
        return float(count / 2 * (1 + count / size) - np.log(d + 1) - scipy.special.betaln(count + 1, d - count + 1))

    tried, order = [(value + charge(d), free[2:])], np.argsort(free[2:] - np.log(spreads), kind="stable")
    # With few examples for each column, some columns fit the noise. So the leading few are also tried alone.
    few_counts = [2**power for power in range(int(np.log2(d)))] if d > size / 10 else []
    for count in few_counts:
        kept, logs = order[:count], np.full(d, np.inf)
        value, few = replace(evidence, x=evidence.x[:, kept]).minimum(np.r_[common[:2], free[2:][kept]], ranges, 8)
        logs[kept] = few[2:]
        tried.append((value + charge(count), logs))
    return min(tried, key=lambda one: one[0])


@dataclass(frozen=True, eq=False)
class _Evidence:
    """−log p(y), with each output's amplitude profiled out, as a function of (log noise, α, log scales).

    An observation's noise has a variance ∝ weight^−α. Weights may be precisions (α = 1) or express importance
    (α = 0), and the data tell which.
    """

    kernel: Radial
    x: Array
    y: Array
    weights: Array
    counts: Array
    intercept: bool

    @classmethod
    def of(cls, kernel: Radial, examples: Block, counts: Array, used: Array, intercept: bool) -> "_Evidence":
        x = ((examples.x - examples.x[0]) / kernel.sigma)[:, used]
        y = standardised(examples.y) if intercept else examples.y / np.abs(examples.y).max(axis=0)
        return cls(kernel, x - x.mean(axis=0), y, tempered(examples, counts) / counts, counts, intercept)

    def minimum(self, start: Array, ranges: list[tuple[float, float]], evaluations: int) -> tuple[float, Array]:
        """Return the least value found by L-BFGS, and where."""
        # In these units the curvature is about 1, so that the first step is of the right length.
        unit = np.sqrt(len(self.x))
        found = scipy.optimize.minimize(
            lambda p: tuple(part / unit for part in self(p)),
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=ranges + [(-5, 8)] * (len(start) - 2),
            options={"maxfun": evaluations, "maxls": 5, "ftol": 1e-4},
        )
        return found.fun * unit, found.x

    def __call__(self, p: Array) -> tuple[float, Array]:
        """Return the value and its gradient, ½·tr((P − aaᵀ)·dC) for the covariance C, for an average output."""
        (size, outputs), scales = self.y.shape, np.broadcast_to(p[2:], self.x.shape[1])
        z = self.x * np.exp(-scales)
        values, slopes = self.kernel.profile_and_slope(cdist(z, z, "sqeuclidean"))
        log_noise = (p[0] - p[1] * np.log(self.weights)).clip(_LOG_NOISE[0] - 4)
        noise, constant = np.exp(log_noise) / self.counts, np.ones(size) if self.intercept else None
        values[np.diag_indices(size)] += noise
        ridge = Ridge.of(values.T, 0, constant)
        a, freedom = ridge.solve(self.y)[0], self.counts.sum() - self.intercept
        energies = np.einsum("ij,ij->j", a, self.y).clip(1e-300)
        value = freedom * np.log(energies).mean() + 2 * np.log(ridge.lower.diagonal()).sum()
        value += (self.counts - 1) @ log_noise
        # A kernel whose amplitude far exceeds y's is wild beyond the examples, and has to earn that.
        value += 2 * np.log1p(energies / (4 * freedom)).mean()
        removed = a * np.sqrt((freedom / energies + 2 / (4 * freedom + energies)) / outputs)
        if constant is not None:
            image = ridge.half(constant[:, None])
            value += np.log(np.square(image).sum())
            removed = np.hstack([removed, ridge.half(image, trans=1) / np.linalg.norm(image)])
        # From here on only lower triangles are set.
        inverse = lapack.dpotri(ridge.lower, lower=True, overwrite_c=True)[0]
        inverse = blas.dsyrk(-1.0, removed, 1.0, inverse, lower=True, overwrite_c=True)
        by_noise = (inverse.diagonal() * noise + self.counts - 1) / 2
        inverse *= slopes.T
        sums = blas.dsymm(1.0, inverse, np.column_stack([np.ones(size), z]), lower=True)
        apart = (scales - scales.mean()) / _PRIOR_SPREAD
        by_scale = 2 * (sums[:, 0] @ z**2 - np.einsum("ij,ij->j", z, sums[:, 1:])) + apart / _PRIOR_SPREAD
        by_scale = by_scale if len(p) > 3 else by_scale.sum()
        return (value + apart @ apart) / 2, np.r_[by_noise.sum(), -by_noise @ np.log(self.weights), by_scale]

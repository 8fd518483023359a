"""The sampling operator on the span of some centres, summed over blocks of examples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg

from spectral_ip.kernels import Kernel
from spectral_ip.kernels.custom import checked_diagonal, checked_gram
from spectral_ip.learning.census import Census
from spectral_ip.learning.examples import Block, Examples
from spectral_ip.linalg.arrays import EPS, SINGLE, Array, magnitudes, rounding_level
from spectral_ip.linalg.cholesky import FLOOR, semidefinite_factor
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.threads import each_block, row_blocks

_DIGITS = 1e-6
_BLOCK_ENTRIES = 2**21
_PANEL = 256


@dataclass(frozen=True, eq=False)
class Span:
    """The span of K(·, centers), with the orthonormal basis φ(x) = K(x, centers)·L⁻ᵀ, for their Gram matrix LLᵀ."""

    kernel: Kernel
    centers: Array
    lower: Array

    @classmethod
    def of(cls, kernel: Kernel, centers: Array) -> "Span":
        """Return the span, leaving out the centres that add nothing to it above rounding level."""
        gram, floor = checked_gram(kernel, centers), FLOOR
        if not gram.diagonal().max() > 0:
            raise ValueError("the kernel is zero at every centre")
        if not kernel.proven:
            # A user's kernel may have fewer digits, and a negative eigenvalue shows how many.
            floor = max(floor, -10 * np.linalg.eigvalsh(gram)[0] / gram.diagonal().max())
        factor, pivots = semidefinite_factor(gram, floor)
        return cls(kernel, centers[pivots], factor[pivots])

    @cached_property
    def whitener(self) -> Array:
        """L⁻ᵀ."""
        return np.asarray(scipy.linalg.lapack.dtrtri(self.lower, lower=True)[0].T)

    def features(self, x: Array) -> Array:
        """Return φ(xᵢ) as rows."""
        features: Array = self.kernel.matrix(x, self.centers) @ self.whitener
        _check_lengths(self.kernel, x, features)
        return features

    def head(self, pilot: Block) -> int:
        """Return how many basis functions must be split off each block for the sum of the rest to keep six digits.

        Summing KᵀK and whitening afterwards costs least, but errs by ε·‖K‖²·‖L⁻¹‖². With the first k basis functions
        taken out of each block, ‖K‖ shrinks to the size of what is left. The error is held below 10⁻⁶ of the least
        eigenvalue, estimated on a sample, so that it is harmless at every λ.
        """
        count = len(self.centers)
        features = self.features(pilot.x) * np.sqrt(pilot.weights / pilot.weights.max())[:, None]
        gram = features.T @ features
        factor, pivots = semidefinite_factor(gram)
        if len(pivots) < count or not self.kernel.proven:
            return count
        # The columns of these graded triangular factors stand in for their singular values.
        least = 1 / np.square(scipy.linalg.lapack.dtrtri(factor[pivots], lower=True)[0]).sum(axis=1).max()
        sizes = gram.diagonal() / least * np.square(self.lower).sum(axis=0)
        # Each entry errs by about 8ε of itself, with a random sign, which spreads the error over all directions.
        # A further factor of 8 allows for the estimate.
        tails = np.sqrt(np.cumsum(np.square(sizes[::-1] * np.square(self.whitener).sum(axis=0).max())) / count)
        return int(np.sum(64 * EPS * tails > _DIGITS))


@dataclass(frozen=True, eq=False)
class Sums:
    """Σ wᵢ·vᵢvᵢᵀ for vᵢ = (partly whitened features, 1, y), the number of observations, and how many of them differ."""

    products: Array
    count: float
    census: Census

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.products + other.products, self.count + other.count, self.census + other.census)


@dataclass(frozen=True, eq=False)
class Summariser:
    """Turns examples into `Sums`. It holds just what a worker needs.

    Attributes
    ----------
    kernel, centers
    transform : (head, m) array
        From the kernel at the first centres, it gives the first basis functions and minus their share of the rest.
    shift, scale : arrays
        y is summed as (y − shift)/scale, so that neither a large offset nor its units cost digits.
    rows : int
        The length of a block.
    """

    kernel: Kernel
    centers: Array
    transform: Array
    shift: Array
    scale: Array
    rows: int

    @classmethod
    def of(cls, span: Span, pilot: Block, intercept: bool, rows: int | None) -> "Summariser":
        k, W = span.head(pilot), span.whitener
        transform = np.hstack([W[:k, :k], -W[:k, :k] @ span.lower[k:, :k].T])
        shift = np.median(pilot.y, axis=0) * intercept
        rows = rows or int(np.clip(_BLOCK_ENTRIES // max(span.centers.shape), 2048, 2**16))
        return cls(span.kernel, span.centers, transform, shift, magnitudes(pilot.y - shift), rows)

    def __call__(self, examples: Examples, local: bool) -> Sums:
        """Sum over blocks. A local call uses the threads and shows progress; on a cluster both are the scheduler's."""
        size = len(self.centers) + 1 + len(self.shift)
        products, counts = np.zeros((size, size)), np.zeros(())
        census = Census(np.empty(0, np.uint64), self._kept)
        with progress_bar("fitting", len(examples), "examples", local) as bar:

            def collect(part: tuple[Array, Array, float, Census]) -> None:
                nonlocal census
                gram, border, count, seen = part
                census += seen
                products[: len(gram), : len(gram)] += gram
                products[:, len(gram) :] += border
                counts[...] += count
                bar.update(min(self.rows, len(examples) - bar.n))

            threaded = local and self.kernel.proven
            each_block(
                lambda rows: self._block(examples.read(rows).used()), len(examples), self.rows, collect, threaded
            )
        m = len(self.centers)
        products[m:, :m] = products[:m, m:].T
        return Sums(products, float(counts), census)

    @property
    def _kept(self) -> int:
        """The census is exact while the centres could come near to interpolating the distinct examples."""
        return max(4 * len(self.centers), 256)

    def _block(self, block: Block) -> tuple[Array, Array, float, Census]:
        K = self.kernel.matrix(block.x, self.centers) if len(block.x) else np.empty((0, len(self.centers)))
        k, m = self.transform.shape
        for rows in row_blocks(len(K), _PANEL) if 0 < k < m else ():
            K[rows, k:] += K[rows, :k] @ self.transform[:, k:]
        # The head's transform is triangular, so from the right it works in place and skips its zeros.
        for panel in reversed(list(row_blocks(k, _PANEL))):
            K[:, panel] = K[:, : panel.stop] @ self.transform[: panel.stop, panel]
        if len(K):
            _check_lengths(self.kernel, block.x, K)
        others = np.column_stack([np.ones(len(K)), (block.y - self.shift) / self.scale])
        if (block.weights != 1).any():
            roots = np.sqrt(block.weights)[:, None]
            K *= roots
            others *= roots
        border = np.vstack([(others.T @ K).T, others.T @ others])
        return K.T @ K, border, float(block.copies.sum()), Census.of(block, self._kept)


@dataclass(frozen=True, eq=False)
class Stream:
    """All that is kept of the examples seen so far; its size does not depend on their number."""

    span: Span
    summariser: Summariser
    sums: Sums

    def added(self, examples: Examples) -> "Stream":
        return replace(self, sums=self.sums + examples.total(self.summariser))

    def coordinates(self) -> tuple[Array, Array, Array]:
        """Return the features, the constant and y − shift in an orthonormal basis of the part of E^ℓ that they span."""
        k, m = self.summariser.transform.shape
        gram, W = self.sums.products / self.sums.products[m, m], self.span.whitener[k:, k:]
        if not np.isfinite(gram).all():
            raise ValueError("the sums over the examples overflowed; scale the kernel or the weights")
        gram[k:m] = W.T @ gram[k:m]
        gram[:, k:m] = gram[:, k:m] @ W
        # On a unit diagonal, each column is factored to its own relative accuracy, however small it is.
        lengths = np.sqrt(gram.diagonal().clip(0))
        safe = np.where(lengths > 0, lengths, 1)
        gram, floor = gram / safe / safe[:, None], rounding_level(len(gram)) / 8
        factor, pivots = semidefinite_factor(gram[: m + 1, : m + 1], floor)
        inside = scipy.linalg.solve_triangular(factor[pivots], gram[pivots, m + 1 :], lower=True)
        # The rest of y gets a row of its own. Factored with the features, it could be reached through their rounding
        # error wherever they are dependent, and a rule would then see the noise vanish as λ → 0.
        beyond = np.sqrt((1 - np.square(inside).sum(axis=0)).clip(floor))
        columns = np.vstack([factor.T * lengths[: m + 1], np.zeros(m + 1)])
        return columns[:, :m], columns[:, m], np.vstack([inside, beyond]) * lengths[m + 1 :] * self.summariser.scale


def _check_lengths(kernel: Kernel, x: Array, features: Array) -> None:
    """A projection is no longer than K(·, x) itself. The margin allows for rounding at nearly dependent centres."""
    if not kernel.proven:
        diagonal = checked_diagonal(kernel, x)
        if not (np.square(features).sum(axis=1) <= 2 * diagonal + SINGLE * diagonal.max()).all():
            raise ValueError("the kernel is not positive definite on the centres together with the examples")

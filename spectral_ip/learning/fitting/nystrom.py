"""The sampling operator on the span of some centres, summed over blocks of examples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg

from spectral_ip.kernels import Kernel
from spectral_ip.kernels.custom import checked_diagonal, checked_gram
from spectral_ip.learning.fitting.examples import Block, Examples, spreads, summed
from spectral_ip.learning.fitting.sample import Sample
from spectral_ip.linalg.arrays import EPS, SINGLE, Array, magnitudes, rounding_level
from spectral_ip.linalg.cholesky import FLOOR, semidefinite_factor
from spectral_ip.linalg.threads import row_blocks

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

    def unspanned(self, x: Array) -> Array:
        """Return the squared distance of each K(·, xᵢ) from the span."""
        inside = [np.square(self.features(x[rows])).sum(axis=1) for rows in row_blocks(len(x), 2048)]
        return np.asarray((self.kernel.diagonal(x) - np.concatenate(inside)).clip(0))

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


@dataclass(eq=False)
class Sums:
    """Σ wᵢ·vᵢvᵢᵀ for vᵢ = (partly whitened features, 1, y), and a sample of the examples.

    `gram` is the features' part of that matrix, and `border` holds its other columns.
    """

    gram: Array
    border: Array
    sample: Sample

    @classmethod
    def of(cls, features: Array, others: Array, sample: Sample) -> "Sums":
        return cls(features.T @ features, np.vstack([(others.T @ features).T, others.T @ others]), sample)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.gram + other.gram, self.border + other.border, self.sample + other.sample)

    def __iadd__(self, other: "Sums") -> "Sums":
        self.gram += other.gram
        self.border += other.border
        self.sample += other.sample
        return self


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
        sums: Sums = summed(self._block, examples, local, self.rows, self.kernel.proven)
        return sums

    def _block(self, block: Block) -> Sums:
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
        return Sums.of(K, others, Sample.of(block, m))


@dataclass(frozen=True, eq=False)
class Stream:
    """All that is kept of the examples seen so far; its size does not depend on their number.

    `units` are the spreads that the columns had when the kernel was chosen.
    """

    span: Span
    summariser: Summariser
    sums: Sums
    units: Array

    @classmethod
    def of(cls, span: Span, examples: Examples, pilot: Block, intercept: bool, rows: int | None = None) -> "Stream":
        """Sum the examples, of which `pilot` is a random sample, in blocks of this many rows."""
        summariser = Summariser.of(span, pilot, intercept, rows)
        sums = examples.total(summariser)
        return cls(span, summariser, sums, spreads(sums.sample.kept.block.x))

    def added(self, examples: Examples) -> "Stream":
        return replace(self, sums=self.sums + examples.total(self.summariser))

    def moved(self, span: Span) -> "Stream":
        """Return the stream on another span, of any kernel.

        At the examples seen so far, a function of the new span is replaced by its interpolant at the old centres.
        That costs nothing where the old span served those examples well.
        """
        (features, constant, y), old, sample = self.coordinates(), self.summariser, self.sums.sample
        interpolants = scipy.linalg.solve_triangular(self.span.lower, span.features(self.span.centers), lower=True)
        root = np.sqrt(sample.weight)
        sums = Sums.of(root * features @ interpolants, root * np.column_stack([constant, y / old.scale]), sample)
        summariser = replace(old, kernel=span.kernel, centers=span.centers, transform=span.whitener)
        return Stream(span, summariser, sums, self.units)

    def coordinates(self) -> tuple[Array, Array, Array]:
        """Return the features, the constant and y − shift in an orthonormal basis of the part of E^ℓ that they span."""
        k, m = self.summariser.transform.shape
        border, W = self.sums.border, self.span.whitener[k:, k:]
        gram = np.block([[self.sums.gram, border[:m]], [border.T]]) / border[m, 0]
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

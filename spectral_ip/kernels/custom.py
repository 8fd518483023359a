"""Kernels from a user's features, function or Gram matrix, and the check that they are kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.kernels.base import BLOCK_ENTRIES, BuiltIn, Kernel
from spectral_ip.linalg.arrays import EPS, SINGLE, Array, as_array
from spectral_ip.linalg.functions import tabulate
from spectral_ip.linalg.printing import legible
from spectral_ip.linalg.threads import row_blocks


@dataclass(frozen=True)
class Features(BuiltIn):
    """K(x, x′) = Σⱼ φⱼ(x)·φⱼ(x′).

    Parameters
    ----------
    dictionary : sequence or dict of callables, or one callable
        The functions φⱼ, or one function that returns all their values with a row for each point. They are given
        an array of shape (n,) on the line, and otherwise (n, d).
    """

    dictionary: Any

    def __post_init__(self) -> None:
        if not callable(self.dictionary):
            functions = tuple(self.dictionary.values() if isinstance(self.dictionary, dict) else self.dictionary)
            if not functions or not all(map(callable, functions)):
                raise TypeError("dictionary must be a function, or a list of functions that is not empty")
            object.__setattr__(self, "dictionary", functions)

    def span(self, x: Array) -> Array:
        points = x[:, 0] if x.shape[1] == 1 else x
        if callable(self.dictionary):
            return tabulate(self.dictionary, "the dictionary", (len(x),), points, real=True, columns=True)
        return np.column_stack([tabulate(f, "a feature", (len(x),), points, real=True) for f in self.dictionary])

    def matrix(self, x: Array, z: Array) -> Array:
        return np.asarray(self.span(x) @ self.span(z).T) if len(x) and len(z) else np.zeros((len(x), len(z)))

    def product(self, x: Array, z: Array, coefficients: Array) -> Array:
        if not (len(x) and len(z)):
            return super().product(x, z, coefficients)
        weights = self.span(z).T @ coefficients
        parts = row_blocks(len(x), max(BLOCK_ENTRIES // len(weights), 16))
        return np.concatenate([self.span(x[rows]) @ weights for rows in parts])

    def diagonal(self, x: Array) -> Array:
        return np.asarray(np.square(self.span(x)).sum(axis=1))


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's function K. Its Gram matrices are checked to be symmetric and positive semidefinite.

    Parameters
    ----------
    function : callable
        K(s, t) on arrays that broadcast, or on single points. In several dimensions the coordinates are on the last
        axis.
    pairwise : bool
        If true, it takes arrays of shapes (n, d) and (m, d) and returns the n × m matrix, as in scikit-learn.
    dense : bool
        Declares that the RKHS is dense in L², so that Pg = g.
    """

    function: Callable[[Any, Any], Any]
    pairwise: bool = False
    dense: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"the kernel's function must be callable, not {self.function!r}")

    def matrix(self, x: Array, z: Array) -> Array:
        most = max(8 * BLOCK_ENTRIES // max(z.size, 1), 1)
        if len(x) <= most:
            return self._values(x[:, None], z[None], (len(x), len(z)))
        result = np.empty((len(x), len(z)))
        for rows in row_blocks(len(x), most):
            result[rows] = self._values(x[rows, None], z[None], result[rows].shape)
        return result

    def diagonal(self, x: Array) -> Array:
        if not self.pairwise:
            return self._values(x, x, (len(x),))
        return np.concatenate([self.matrix(x[rows], x[rows]).diagonal() for rows in row_blocks(len(x), 128)])

    def dense_on(self, x: Array) -> bool:
        return self.dense

    def _values(self, s: Array, t: Array, shape: tuple[int, ...]) -> Array:
        if s.shape[-1] == 1 and not self.pairwise:
            s, t = s[..., 0], t[..., 0]
        try:
            return tabulate(self.function, "the kernel", shape, s, t, real=True, pairwise=self.pairwise)
        except ValueError as error:
            error.add_note(
                "Custom(K) takes a K of two points, with coordinates on the last axis; "
                "Custom(K, pairwise=True) one of two lists of points that returns a matrix"
            )
            raise


class Precomputed(Kernel):
    """K(i, j) = gram[i, j]: the points are the numbers 0, 1, … of the rows.

    Parameters
    ----------
    gram : array of shape (n, n)
        Symmetric and positive semidefinite, which is checked when it is used.
    """

    def __init__(self, gram: Any) -> None:
        self.gram = as_array(gram, "the kernel matrix", real=True, own=True)
        if self.gram.ndim != 2 or len(self.gram) != self.gram.shape[1]:
            raise ValueError(f"a precomputed kernel matrix must be square, but has shape {self.gram.shape}")

    def matrix(self, x: Array, z: Array) -> Array:
        return np.asarray(self.gram[np.ix_(self._rows(x), self._rows(z))])

    def diagonal(self, x: Array) -> Array:
        return np.asarray(self.gram.diagonal()[self._rows(x)])

    def _rows(self, x: Array) -> Array:
        rows = x[:, 0].astype(int)
        if x.shape[1] != 1 or (rows != x[:, 0]).any() or (rows < 0).any() or (rows >= len(self.gram)).any():
            raise ValueError(f"the points of a precomputed kernel are row numbers from 0 to {len(self.gram) - 1}")
        return rows

    @legible
    def __repr__(self) -> str:
        return f"Precomputed({len(self.gram)} × {len(self.gram)})"


def checked_diagonal(kernel: Kernel, x: Array) -> Array:
    """Return K(xᵢ, xᵢ), which must be finite and not negative."""
    diagonal = as_array(kernel.diagonal(x), "the value of the kernel", real=True)
    if diagonal.min(initial=0) < -EPS * diagonal.max(initial=0):
        raise ValueError(f"the kernel is not positive definite: K(x, x) = {diagonal.min():.3g} at one point")
    return diagonal


def checked_gram(kernel: Kernel, x: Array) -> Array:
    """Return the Gram matrix, or raise an error that says why it is not one."""
    gram: Array = kernel.matrix(x, x)
    if kernel.proven:
        return gram
    gram = as_array(gram, "the value of the kernel", real=True)
    size, skew = np.abs(gram).max(), np.abs(gram - gram.T)
    if skew.max() > SINGLE * size:
        i, j = np.unravel_index(skew.argmax(), skew.shape)
        raise ValueError(
            f"the kernel is not symmetric: entry ({i}, {j}) of its Gram matrix is {gram[i, j]:.6g} "
            f"and entry ({j}, {i}) is {gram[j, i]:.6g}"
        )
    gram = (gram + gram.T) / 2
    try:
        # Errors of random sign in the entries move an eigenvalue by about √n times their size.
        np.linalg.cholesky(gram / (size or 1) + SINGLE * np.sqrt(len(gram)) * np.eye(len(gram)))
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(gram)[0]
        raise ValueError(
            f"the kernel is not positive definite: its Gram matrix has the eigenvalue {least:.3g}"
        ) from None
    return np.asarray(gram)

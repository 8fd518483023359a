"""A fitted function, and what is known about the fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.kernels import Kernel, Precomputed
from spectral_ip.linalg.arrays import Array, as_array
from spectral_ip.linalg.progress import progress_bar
from spectral_ip.linalg.threads import row_blocks


@dataclass(frozen=True, eq=False)
class Model:
    """x ↦ Σⱼ coefficients[j]·K(x, centers[j]) + intercept, with a column for each output.

    With a precomputed kernel the centres are row numbers, and x is a row of kernel values.
    """

    kernel: Kernel
    centers: Array
    coefficients: Array
    intercept: Array

    def __call__(self, x: Any, progress: bool = False) -> Array:
        result = np.empty((len(x), len(self.intercept)))
        rows = max(min(2**17 // max(x.shape[1], result.shape[1]), 2**27 // len(self.centers)), 1024)
        with progress_bar("predicting", len(x), "points", progress) as bar:
            for block in row_blocks(len(x), rows):
                points = as_array(x[block], "X", real=True)
                if isinstance(self.kernel, Precomputed):
                    result[block] = points[:, self.centers[:, 0].astype(int)] @ self.coefficients
                else:
                    result[block] = self.kernel.product(points, self.centers, self.coefficients)
                bar.update(len(points))
        result += self.intercept
        return result

    def residuals(self, x: Array, y: Array) -> Array:
        """Return y − f(x) at training points."""
        return np.asarray(y - self.intercept - self.kernel.product(x, self.centers, self.coefficients))


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model with each output's λ and its filter's own parameter, and the route taken.

    `counting` is the degrees of freedom, or a function that works them out.
    """

    model: Model
    lams: Array
    parameters: Array
    method: str
    counting: Array | Callable[[], Array]

    @cached_property
    def dof(self) -> Array:
        return self.counting() if callable(self.counting) else self.counting

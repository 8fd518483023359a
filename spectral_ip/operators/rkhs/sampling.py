"""Evaluation at points."""

from typing import Any

import numpy as np

from spectral_ip.kernels.custom import checked_diagonal
from spectral_ip.linalg.arrays import Array, as_points
from spectral_ip.operators.base import Operator
from spectral_ip.operators.hooks import Finer
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.spaces import RKHS, Block, FunctionSpace, KernelExpansion, Space, sample_space


class SamplingOperator(Operator):
    """(Sf)ᵢ = f(pointsᵢ), into E^ℓ with ⟨u, v⟩ = (1/ℓ)·Σ uᵢvᵢ.

    On an RKHS the adjoint is y ↦ (1/ℓ)·Σ yᵢK(·, xᵢ). On L² and Sobolev spaces the values are interpolated,
    except that `S @ A` integrates an integral operator at the points themselves.

    Parameters
    ----------
    domain : L2, Sobolev or RKHS
    points : array of shape (ℓ,) or (ℓ, d)
    codomain : Space, optional
        Another space of ℓ numbers for the values.

    Raises
    ------
    TypeError
        If the domain is not a space of functions.
    ValueError
        If a point lies outside it, or has the wrong number of coordinates.

    Examples
    --------
    >>> sip.SamplingOperator(sip.L2((0, 1)), [0.5, 1]) @ np.square
    array([0.25, 1.  ])
    """

    exact_transpose = True

    def __init__(self, domain: Space, points: Any, codomain: Space | None = None) -> None:
        self.points = as_points(points, "points")
        super().__init__(domain, sample_space(len(self.points)) if codomain is None else codomain)
        if getattr(self.codomain, "dim", None) != len(self.points):
            raise ValueError(f"{self.codomain} does not hold one value for each of {len(self.points)} points")
        if isinstance(domain, FunctionSpace):
            if self.points.shape[1] != domain.grid.dimension:
                raise ValueError(
                    f"points have {self.points.shape[1]} coordinates, but {domain} has {domain.grid.dimension}"
                )
            self.parts = (MatrixOperator.sharing(domain.grid.interpolation(self.points), domain, self.codomain),)
        elif isinstance(domain, RKHS):
            checked_diagonal(domain.kernel, self.points)
        else:
            raise TypeError(f"sampling needs a space of functions (L2, Sobolev or an RKHS), not {domain}")

    @property
    def point_list(self) -> Array:
        """The points as a function takes them: shape (ℓ,) on the line, otherwise (ℓ, d)."""
        return self.points[:, 0] if self.points.shape[1] == 1 else self.points

    def matmat(self, block: Block) -> Block:
        return block(self.points) if isinstance(self.domain, RKHS) else self.parts[0].matmat(block)

    def rmatmat(self, block: Block) -> Block:
        if isinstance(self.domain, RKHS):
            return KernelExpansion(self.domain.kernel, self.points, block.copy())
        return self.parts[0].rmatmat(block)

    def _fused(self, right: Operator) -> Operator | None:
        return right._sampled(self)

    def _interpolates(self) -> bool:
        return isinstance(self.domain, FunctionSpace)

    def _refined(self, finer: Finer) -> Operator:
        Y = finer(self.codomain)
        if isinstance(Y, FunctionSpace) and Y is not self.codomain:
            if not np.array_equal(self.point_list, self.codomain.node_list):  # type: ignore[attr-defined]
                return super()._refined(finer)
            return SamplingOperator(finer(self.domain), Y.node_list, Y)
        return SamplingOperator(finer(self.domain), self.points, Y)

"""The Hilbert scale of a positive operator."""

from typing import Any, Self

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array
from spectral_ip.linalg.printing import legible
from spectral_ip.operators.base import Operator
from spectral_ip.operators.calculus.eigen import require_self_adjoint
from spectral_ip.operators.calculus.power import power
from spectral_ip.operators.functional import asoperator
from spectral_ip.spaces import CoordinateSpace, FunctionSpace, coordinates


def hilbert_scale(B: Any, order: float) -> CoordinateSpace:
    """Return the space with the norm ‖x‖ₛ = ‖Bˢx‖. Its elements are those of B's own space.

    As the domain of an operator, or as `penalty=`, it gives Tikhonov's method in a Hilbert scale.

    Parameters
    ----------
    B : Operator, array or sparse matrix
        Self-adjoint and positive definite. If it is a differential operator, a positive order means smoothness.
    order : float
        s, of either sign.

    Returns
    -------
    Space

    Raises
    ------
    ValueError
        If B is not self-adjoint, or not invertible; for a fractional order, also if it has a negative eigenvalue.

    References
    ----------
    Engl, Hanke and Neubauer, Regularization of Inverse Problems (1996), section 8.4.

    Examples
    --------
    >>> sip.hilbert_scale(np.diag([1.0, 4.0]), 0.5).norm([0, 1])
    2.0
    """
    operator, s = asoperator(B), as_array(order, "order", real=True)
    if s.ndim:
        raise ValueError(f"order must be one real number, not {order!r}")
    X = coordinates(operator.domain, "a Hilbert scale")
    return _FunctionScale(operator, float(s)) if isinstance(X, FunctionSpace) else _Scale(operator, float(s))


class _Scale(CoordinateSpace):
    def __init__(self, B: Operator, order: float) -> None:
        require_self_adjoint(B, "a Hilbert scale")
        self.base, self.order = coordinates(B.domain, "a Hilbert scale"), order
        self.shape, self._generator, self._power = self.base.shape, B, power(B, order)
        self._inverse = self._power._inverse() if order % 1 else power(B, -order)
        self._sample = self._power.matmat(np.random.default_rng(0).standard_normal((self.dim, 1)))

    def factor(self, block: Array, *, inverse: bool = False, adjoint: bool = False) -> Array:
        B: Any = self._inverse if inverse else self._power
        action = B.rmatmat if adjoint else B.matmat
        if inverse == adjoint:
            return self.base.factor(action(block), inverse=inverse, adjoint=adjoint)
        return np.asarray(action(self.base.factor(block, inverse=inverse, adjoint=adjoint)))

    def by_frequency(self, block: Array, inverse: bool = False) -> Array:
        return self.base.by_frequency(block, inverse)

    def _key(self) -> tuple[Any, ...]:
        return self.base, self.order, self._sample

    @legible
    def __repr__(self) -> str:
        return f"hilbert_scale({self.base}, order={self.order:g})"


class _FunctionScale(_Scale, FunctionSpace):
    base: FunctionSpace

    def __init__(self, B: Operator, order: float) -> None:
        super().__init__(B, order)
        self.grid, self.density, self.quadrature = self.base.grid, self.base.density, self.base.quadrature

    def refined(self, growth: float | None = None) -> Self:
        def finer(space: Any) -> Any:
            return space.refined(growth) if isinstance(space, FunctionSpace) else space

        return type(self)(self._generator._refined(finer), self.order)

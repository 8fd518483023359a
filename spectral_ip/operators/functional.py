"""Operators known only by their action, and the conversion of other libraries' operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array
from spectral_ip.operators.algebra import require_same
from spectral_ip.operators.base import Operator
from spectral_ip.operators.matrix import MatrixOperator, spaces_for
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, Space, coordinates


class FunctionOperator(Operator):
    """An operator from a pair of functions, each of which takes one element in its space's shape.

    Parameters
    ----------
    forward : callable
        x ↦ Ax.
    transpose : callable
        y ↦ Aᴴy, the plain conjugate transpose. The spaces' weights are added for you.
    domain, codomain : Space
        The codomain defaults to the domain.

    Raises
    ------
    ValueError
        When it is used, if a function returns the wrong shape; in `solve` and `svd`, if the transpose is wrong.

    Examples
    --------
    >>> A = sip.FunctionOperator(np.cumsum, lambda y: np.cumsum(y[::-1])[::-1], sip.Euclidean(3))
    >>> A @ [1, 2, 3]
    array([1., 3., 6.])
    """

    domain: CoordinateSpace
    codomain: CoordinateSpace

    def __init__(
        self,
        forward: Callable[[Array], Any],
        transpose: Callable[[Array], Any],
        domain: Space,
        codomain: Space | None = None,
    ) -> None:
        super().__init__(domain, codomain)
        for space in (self.domain, self.codomain):
            coordinates(space, "FunctionOperator")
        self.forward, self.transpose = forward, transpose

    def matmat(self, block: Block) -> Block:
        return self._each(self.forward, "forward", block, self.domain, self.codomain)

    def rmatmat(self, block: Block) -> Block:
        return self._each(self.transpose, "transpose", block, self.codomain, self.domain)

    def _each(
        self,
        function: Callable[[Array], Any],
        name: str,
        block: Array,
        source: CoordinateSpace,
        target: CoordinateSpace,
    ) -> Array:
        if np.iscomplexobj(block) and self._real:
            # A real operator's functions may drop an imaginary part.
            real, imaginary = (self._each(function, name, part, source, target) for part in (block.real, block.imag))
            return real + 1j * imaginary
        columns = []
        for column in block.T:
            # Copies on both sides: the function may work in place, or reuse its output.
            value = as_array(function(self._argument(column, source)), f"the value of {name}", own=True)
            if value.shape not in (target.shape, (target.dim,)):
                raise ValueError(f"{name} returned shape {value.shape}, but elements of {target} have {target.shape}")
            columns.append(value.ravel())
        return np.stack(columns, axis=1) if columns else target.zeros(0)

    def _argument(self, column: Array, space: CoordinateSpace) -> Array:
        return column.reshape(space.shape).copy()


class ForeignOperator(FunctionOperator):
    """A SciPy or PyLops operator: anything with `shape`, `matvec` and `rmatvec`."""

    def __init__(self, operator: Any, domain: Space | None = None, codomain: Space | None = None) -> None:
        shape = tuple(int(n) for n in operator.shape)
        super().__init__(operator.matvec, operator.rmatvec, *spaces_for(shape, domain, codomain))
        self._type = complex if np.dtype(getattr(operator, "dtype", float)).kind == "c" else None

    def _argument(self, column: Array, space: CoordinateSpace) -> Array:
        return np.array(column, self._type)


def shaped_like(M: Any, y: Any) -> Any:
    """Give a PyLops operator the shapes `dims` and `dimsd` if the data have the latter; leave anything else alone."""
    shape = tuple(getattr(M, "dimsd", ()))
    if len(shape) > 1 and shape[0] != M.shape[0] and getattr(y, "shape", ())[: len(shape)] == shape:
        return ForeignOperator(M, Euclidean(M.dims), Euclidean(shape))
    return M


def asoperator(M: Any, domain: Space | None = None, codomain: Space | None = None) -> Operator:
    """Return an array, a sparse matrix, or a SciPy or PyLops operator as an `Operator`.

    Parameters
    ----------
    M : array, sparse matrix, Operator, or an object with `shape`, `matvec` and `rmatvec`
        Whatever the spaces, it acts on flattened elements.
    domain, codomain : Space, optional
        By default plain Euclidean. For the shapes of a PyLops operator give `Euclidean(M.dims)` and
        `Euclidean(M.dimsd)`; `solve` does that itself for data of the latter shape.

    Returns
    -------
    Operator

    Raises
    ------
    ValueError
        If M does not fit the spaces, or has entries that are not finite.
    TypeError
        If M is a function.

    Notes
    -----
    An operator that is linear over the reals only, such as the real FFT, needs `real=True` in `solve`.

    Examples
    --------
    >>> A = sip.asoperator([[1, 2]], sip.Euclidean(2, weights=[1, 4]))
    >>> A.H @ [1]
    array([1. , 0.5])
    """
    if isinstance(M, Operator):
        for given, own in ((domain, M.domain), (codomain, M.codomain)):
            if given is not None:
                require_same(own, given, "move an operator between")
        return M
    if hasattr(M, "matvec"):
        return ForeignOperator(M, domain, codomain)
    if callable(M) and hasattr(M, "codomain"):
        raise TypeError(f"{M} is not a linear operator; solve takes it, and F.linearize(x) or B(theta) is linear")
    if callable(M):
        raise TypeError(
            "a function is not an operator; see IntegralOperator for a kernel, FunctionOperator for an action"
        )
    return MatrixOperator(M, domain, codomain)

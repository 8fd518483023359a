"""Differentiable maps between Hilbert spaces, their algebra, and a test of their derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import EPS, Array, as_array, as_numbers, as_positive
from spectral_ip.linalg.portable import Portable
from spectral_ip.linalg.printing import legible
from spectral_ip.operators.algebra import require_same
from spectral_ip.operators.base import Operator
from spectral_ip.operators.checks import require_true_adjoint
from spectral_ip.operators.elementary import Identity
from spectral_ip.operators.functional import asoperator
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.nonlinear.differences import jacobian_matrix, length, shrinking
from spectral_ip.spaces import Block, CoordinateSpace, Space, coordinates


class NonlinearOperator:
    """A differentiable map F: X → Y, with F(x + h) = F(x) + F′(x)h + o(‖h‖).

    `solve(F, y, prior=x0)` inverts it. It composes by `@` with linear and nonlinear operators, adds to them, and scales
    by a number; the derivatives follow by the chain rule.

    Parameters
    ----------
    forward : callable
        x ↦ F(x), on one element in its space's shape. Outside its domain it may return NaN or infinities, or raise
        `ValueError` or `ArithmeticError`; a solver then takes a shorter step.
    domain, codomain : Space
        With coordinates. The codomain defaults to the domain.
    jacobian : callable, optional
        x ↦ the derivatives ∂Fᵢ/∂xⱼ of the flattened elements: a dense or sparse matrix, or an operator of this package,
        SciPy or PyLops. The spaces' weights are added for you. Without it, finite differences call `forward` once
        for each entry of x.

    Raises
    ------
    TypeError
        If `forward` or `jacobian` is not a function, or a space has no coordinates.

    Examples
    --------
    >>> F = sip.NonlinearOperator(np.exp, sip.Euclidean(2), jacobian=lambda x: np.diag(np.exp(x)))
    >>> F.linearize([0, 0]) @ [1, 2]
    array([1., 2.])
    """

    __array_ufunc__ = None
    domain: CoordinateSpace
    codomain: CoordinateSpace

    def __init__(
        self,
        forward: Callable[[Array], Any],
        domain: Space,
        codomain: Space | None = None,
        jacobian: Callable[[Array], Any] | None = None,
    ) -> None:
        if not callable(forward):
            raise TypeError(f"forward must be a function of x, not {type(forward).__name__}")
        if jacobian is not None and (isinstance(jacobian, Operator) or not callable(jacobian)):
            raise TypeError(
                f"jacobian must be a function from x to a matrix or operator, not {type(jacobian).__name__}"
            )
        self._between(domain, domain if codomain is None else codomain)
        self._forward = Portable(forward, "forward")
        self._jacobian = None if jacobian is None else Portable(jacobian, "jacobian")

    def _between(self, domain: Space, codomain: Space) -> None:
        self.domain, self.codomain = (coordinates(space, "NonlinearOperator") for space in (domain, codomain))

    def __call__(self, x: Any) -> Array:
        """Return F(x); with a trailing axis, for each column."""
        block, single = self.domain.block(x, "the operator's argument")
        values = np.hstack([self._value(column[:, None]) for column in block.T])
        return as_array(self.codomain.element(values, single), "the value of forward")

    def linearize(self, x: Any) -> Operator:
        """Return the derivative F′(x) as an `Operator`, whose `.H` is the adjoint in the spaces' inner products."""
        return self._derivative(self.point(x, "x"))

    def point(self, x: Any, name: str) -> Array:
        """Return one element of the domain as a flat column. A number stands for a constant."""
        if not callable(x) and (x := as_array(x, name)).ndim == 0:
            x = np.full(self.domain.shape, x)
        block, single = self.domain.block(x, name)
        if not single:
            raise ValueError(f"{name} must be one element of {self.domain}")
        return block.copy()

    def attempt(self, column: Array) -> Array | None:
        """Return F at a flat column, or None if that lies outside the domain."""
        try:
            with np.errstate(all="ignore"):
                value = self._value(column)
        except (ArithmeticError, ValueError):
            return None
        return value if np.isfinite(value).all() else None

    def _value(self, column: Array) -> Array:
        return self._checked(self._forward(column.reshape(self.domain.shape).copy()))

    def _checked(self, raw: Any) -> Array:
        value, Y = as_numbers(raw, "the value of forward", copy=True), self.codomain
        if value.shape not in (Y.shape, (Y.dim,)):
            raise ValueError(f"forward returned shape {value.shape}, but elements of {Y} have {Y.shape}")
        return value.reshape(-1, 1)

    def _derivative(self, column: Array) -> Operator:
        X, Y, x = self.domain, self.codomain, column.reshape(self.domain.shape).copy()
        if self._jacobian is not None:
            return _as_jacobian(self._jacobian(x), X, Y)
        raw = self._forward(x)
        single = getattr(raw, "dtype", None) in (np.float32, np.complex64)
        value = as_array(self._checked(raw), "the value of forward")
        return MatrixOperator.sharing(jacobian_matrix(self.attempt, column, value, 1e-7 if single else EPS), X, Y)

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, NonlinearOperator | Operator):
            return _Chain(self, _as_map(other))
        return self(other)

    def __rmatmul__(self, other: Any) -> NonlinearOperator:
        return _Chain(_Linear(asoperator(other, self.codomain)), self)

    def __add__(self, other: NonlinearOperator | Operator) -> NonlinearOperator:
        return _Sum(self, _as_map(other))

    __radd__ = __add__

    def __sub__(self, other: NonlinearOperator | Operator) -> NonlinearOperator:
        return self + -_as_map(other)

    def __rsub__(self, other: Operator) -> NonlinearOperator:
        return -self + other

    def __mul__(self, scalar: complex) -> NonlinearOperator:
        return self.__rmatmul__(Identity(self.codomain) * scalar)

    __rmul__ = __mul__

    def __neg__(self) -> NonlinearOperator:
        return self * -1

    @legible
    def __repr__(self) -> str:
        return f"<NonlinearOperator: {self.domain} → {self.codomain}>"


class _Linear(NonlinearOperator):
    def __init__(self, A: Operator) -> None:
        self._between(A.domain, A.codomain)
        self._A = A

    def _value(self, column: Array) -> Array:
        return np.array(self._A.matmat(column))

    def _derivative(self, column: Array) -> Operator:
        return self._A


class _Chain(NonlinearOperator):
    def __init__(self, outer: NonlinearOperator, inner: NonlinearOperator) -> None:
        require_same(
            outer.domain, inner.codomain, "compose: the left factor's domain and the right factor's codomain are"
        )
        self._between(inner.domain, outer.codomain)
        self._outer, self._inner = outer, inner

    def _value(self, column: Array) -> Array:
        return self._outer._value(as_array(self._inner._value(column), "the value of forward"))

    def _derivative(self, column: Array) -> Operator:
        product: Operator = self._outer._derivative(self._inner._value(column)) @ self._inner._derivative(column)
        return product


class _Sum(NonlinearOperator):
    def __init__(self, first: NonlinearOperator, second: NonlinearOperator) -> None:
        require_same(first.domain, second.domain, "add operators whose domains are")
        require_same(first.codomain, second.codomain, "add operators whose codomains are")
        self._between(first.domain, first.codomain)
        self._first, self._second = first, second

    def _value(self, column: Array) -> Array:
        total: Array = self._first._value(column) + self._second._value(column)
        return total

    def _derivative(self, column: Array) -> Operator:
        return self._first._derivative(column) + self._second._derivative(column)


class _Moved(Operator):
    """The same matrix between other spaces."""

    exact_transpose = True

    def __init__(self, A: Operator, domain: Space, codomain: Space) -> None:
        super().__init__(domain, codomain)
        self.parts = (A,)

    def matmat(self, block: Block) -> Block:
        return self.parts[0].matmat(block)

    def rmatmat(self, block: Block) -> Block:
        return self.parts[0].rmatmat(block)


def _as_map(other: Any) -> NonlinearOperator:
    if not isinstance(other, NonlinearOperator | Operator):
        raise TypeError("only an operator can be added to an operator; subtract a constant from the data instead")
    return _Linear(other) if isinstance(other, Operator) else other


def _as_jacobian(J: Any, X: CoordinateSpace, Y: CoordinateSpace) -> Operator:
    """Partial derivatives do not depend on the inner products, so an operator between other spaces serves too."""
    if isinstance(J, Operator) and J.shape == (Y.dim, X.dim) and (J.domain, J.codomain) != (X, Y):
        return _Moved(J, X, Y)
    try:
        return asoperator(J, X, Y)
    except (TypeError, ValueError) as error:
        raise type(error)(f"jacobian: {error}".replace("matrix A", "matrix")) from None


def check_jacobian(F: NonlinearOperator, x: Any, rtol: float = 1e-4, seed: int = 0) -> float:
    """Test that ‖F(x + hu) − F(x) − hF′(x)u‖ = o(h), and that ⟨v, F′(x)u⟩ = ⟨F′(x)*v, u⟩, for random u and v.

    Parameters
    ----------
    F : NonlinearOperator
    x : element of the domain
    rtol : float
        The gap allowed between F′(x)u and the difference quotient at the best h, relative to their size.
    seed : int

    Returns
    -------
    float
        That gap, in the worse of two directions. A right Jacobian gives 1e-7 or less.

    Raises
    ------
    ValueError
        If either test fails, or F(x) is not finite.
    """
    if not isinstance(F, NonlinearOperator):
        raise TypeError(f"check_jacobian takes a NonlinearOperator, not {type(F).__name__}; see check_adjoint")
    column, rng, rtol = F.point(x, "x"), np.random.default_rng(seed), as_positive(rtol, "rtol")
    value, J = F(column.reshape(F.domain.shape)).reshape(-1, 1), F._derivative(column)
    # Each entry moves by its own size, so that none hides behind the others' units. Zeros move up, off a bound.
    sizes = np.where(column != 0, np.abs(column), np.median(np.abs(column[column != 0])) if column.any() else 1)
    rough = np.where(column != 0, rng.choice([-1, 1], column.shape), 1) * rng.uniform(0.2, 1, column.shape)
    phase = np.exp(1j * rng.uniform(0, 2 * np.pi, column.shape)) if np.iscomplexobj(column) else 1
    directions = sizes * rough * phase, sizes * rng.uniform(0.2, 1, column.shape)
    gap = max(_taylor_gap(F, column, value, u, J.matmat(u)) for u in directions)
    if gap > rtol:
        raise ValueError(
            f"the Jacobian of {F} is wrong: at best it misses the difference quotients by {gap:.1e} of their size. "
            "Entry (i, j) must be ∂Fᵢ/∂xⱼ for the flattened elements, with no weights added"
            + ", and a map of complex x must be holomorphic"
            * np.iscomplexobj(column)
        )
    require_true_adjoint(J, over_reals=not np.iscomplexobj(column))
    return gap


def _taylor_gap(F: NonlinearOperator, x: Array, value: Array, u: Array, claimed: Array) -> float:
    """Return the least relative gap over the steps. Extrapolating each quotient with the last removes its O(h) term."""
    gaps, earlier = [], None
    for _, slope in shrinking(F.attempt, x, value, u):
        for estimate in [slope] if earlier is None else [slope, (10 * slope - earlier) / 9]:
            # A step that is lost in rounding gives 0, which must not pass for a vanishing derivative.
            if (size := max(length(estimate), length(claimed))) > 0:
                gaps.append(length(estimate - claimed) / size)
        earlier = slope
    if earlier is None:
        raise ValueError("forward is not finite anywhere near x, so its Jacobian cannot be tested there")
    if not claimed.any() and gaps:
        raise ValueError("the Jacobian vanishes at x, so it cannot be tested there; take another x")
    return min(gaps, default=0.0)

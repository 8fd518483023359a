"""The gradient and the Laplacian: the usual smoothness penalties for images and for functions on a box."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators.algebra import Product, Sum
from spectral_ip.operators.base import Operator
from spectral_ip.operators.differential.derivative import Derivative
from spectral_ip.operators.differential.difference import Difference
from spectral_ip.operators.elementary import Identity, Multiplication
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.harmonic import is_even, spacings
from spectral_ip.operators.hooks import Finer, RightInverse
from spectral_ip.operators.integrals.convolution import as_boundary, as_grid
from spectral_ip.operators.kronecker import Kronecker
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.operators.stack import Stack
from spectral_ip.spaces import L2, Block, CoordinateSpace, Euclidean, FunctionSpace


class Gradient(Stack):
    """x ↦ its derivatives along each axis, end to end; `codomain.split` gives them one by one.

    On arrays and uniform grids they are differences, and as a penalty it keeps the fast route of a `Convolution` with
    the same boundary. On any other box each is a `Derivative`, so on Gauss nodes it is spectrally accurate.

    Parameters
    ----------
    shape : tuple of int, or Space
        Evenly weighted arrays, or functions on a box. On a uniform grid the differences are divided by the spacing.
    boundary : {"reflect", "periodic", "zero"}
        As for `Convolution`. Constants have gradient 0 unless it is "zero". "periodic" needs a uniform grid.
    axes : int or sequence of int, optional
        By default all of them. Leave out a colour axis.

    Raises
    ------
    ValueError
        If the space is neither of those, or has no axis to differentiate along.

    Examples
    --------
    >>> G = sip.Gradient((2, 2))
    >>> G.codomain.split(G @ [[0, 1], [3, 7]])[0]
    array([[3., 6.]])
    """

    domain: CoordinateSpace

    def __init__(self, shape: Any, boundary: str = "reflect", axes: int | Sequence[int] | None = None) -> None:
        space, self.boundary = as_grid(shape, "Gradient"), as_boundary(boundary)
        chosen = normalize_axis_tuple(range(len(space.shape)) if axes is None else axes, len(space.shape), "axes")
        self.axes = tuple(axis for axis in chosen if space.shape[axis] > 1 or self.boundary == "zero")
        if not self.axes:
            raise ValueError(f"there is no axis to take differences along, in shape {space.shape}")
        if is_even(space) and (steps := spacings(space)) is not None:
            super().__init__([Difference(space, axis, self.boundary, steps[axis]) for axis in self.axes])
        elif isinstance(space, FunctionSpace) and self.boundary != "periodic":
            ends = "zero" if self.boundary == "zero" else "free"
            super().__init__([Derivative(space, 1, ends, axis=axis) for axis in self.axes])
        else:
            raise ValueError(
                f"Gradient and Laplacian need a uniform, evenly weighted grid, or functions on a box with a boundary "
                f"that is not periodic, not {space}; use Derivative"
            )

    @functools.cached_property
    def _modes(self) -> tuple[Operator, Array] | None:
        """The eigenvectors and eigenvalues of ∇*∇ on a plain L² box: products and sums of those of its sides."""
        X, derivatives = self.domain, dict(zip(self.axes, self.parts, strict=True))
        if not isinstance(X, L2) or X.density is not None or not isinstance(self.parts[0], Derivative):
            return None
        bases, squares = [], []
        for axis, grid in enumerate(getattr(X.grid, "axes", [X.grid])):
            side, part = L2.on(grid), derivatives.get(axis)
            line = part.on_its_line() if isinstance(part, Derivative) else None
            system = (line or 0 * Identity(side)).svd().nonzero()
            seen = side.factor(system.V.matmat(np.eye(system.rank)))[:, ::-1]
            null = np.linalg.qr(seen, mode="complete")[0][:, system.rank :]
            bases.append(synthesis(side, side.factor(np.hstack([null, seen]), inverse=True)))
            squares.append(np.r_[np.zeros(null.shape[1]), system.s[::-1] ** 2])
        return Kronecker(bases, Euclidean(X.dim), X), functools.reduce(np.add.outer, squares).ravel()

    def structure(self) -> SingularSystem | None:
        if self._modes is None:
            return None
        basis, squares = self._modes
        system = SingularSystem(basis, np.sqrt(squares), basis, "kronecker").nonzero()
        return SingularSystem(
            Product(self, system.right, Multiplication(1 / system.sigma)), system.sigma, system.right, "kronecker"
        )

    def _squared_pairs(self) -> tuple[Array, Operator] | None:
        return self._modes and (self._modes[1], self._modes[0])

    def _right_inverse(self) -> RightInverse | None:
        if self._modes is None:
            return None
        basis, squares = self._modes
        system = SingularSystem(basis, np.sqrt(squares), basis, "kronecker")
        positive, free = system.nonzero(), system.select(squares == 0)
        return Product(positive.right, Multiplication(1 / positive.sigma)), free.right.matmat(np.eye(len(free.sigma)))

    def _refined(self, finer: Finer) -> Operator:
        return Gradient(finer(self.domain), self.boundary, self.axes)


class Laplacian(Operator):
    """x ↦ Σ ∂²x/∂tᵢ² over the axes. With a boundary condition it is −∇*∇, for that `Gradient`.

    Parameters
    ----------
    shape, axes
        As for `Gradient`. On arrays and uniform grids each term is (xᵢ₊₁ − 2xᵢ + xᵢ₋₁)/h².
    boundary : {"reflect", "periodic", "zero", "free"}, optional
        "reflect" is Neumann's condition and "zero" is Dirichlet's, which on a uniform grid holds one step beyond the
        outer nodes. On Gauss nodes the default is "free", which is right for every smooth x, but is not self-adjoint
        and is no penalty. Elsewhere it is "reflect".

    Raises
    ------
    ValueError
        If a boundary condition is asked for on a Sobolev space or under a density, where −∇*∇ is another operator.

    Examples
    --------
    >>> sip.Laplacian(3, "zero") @ [1, 1, 2]
    array([-1.,  1., -3.])
    """

    exact_transpose = True
    domain: CoordinateSpace

    def __init__(self, shape: Any, boundary: str | None = None, axes: int | Sequence[int] | None = None) -> None:
        X = as_grid(shape, "Laplacian")
        super().__init__(X)
        sides = X.grid.sides if isinstance(X, FunctionSpace) else ()
        on_gauss_nodes = bool(sides) and not any(side.has_cells for side in sides)
        self.boundary = boundary or ("free" if on_gauss_nodes else "reflect")
        self._gradient = Gradient(X, "reflect" if self.boundary == "free" else self.boundary, axes)
        if self.boundary == "free":
            if not on_gauss_nodes:
                raise ValueError(f"boundary='free' needs Gauss nodes, not {X}; use Derivative, with order=2")
            terms = [Derivative(X, 2, axis=axis) for axis in self._gradient.axes if X.shape[axis] > 2]
            self.parts = (Sum(*terms) if terms else 0 * Identity(X),)
            self.codomain = self.parts[0].codomain
        elif isinstance(X, FunctionSpace) and not is_even(X) and (not isinstance(X, L2) or X.density is not None):
            raise ValueError(f"a Laplacian with a boundary condition needs L2 without a density, not {X}")
        else:
            self.parts = (self._gradient,)

    def matmat(self, block: Block) -> Block:
        return self.parts[0].matmat(block) if self.boundary == "free" else self._divergence_of_gradient(block)

    def rmatmat(self, block: Block) -> Block:
        if self.boundary == "free":
            return self.parts[0].rmatmat(block)
        if is_even(self.domain):
            return self._divergence_of_gradient(block)
        return self.domain.lower(self._divergence_of_gradient(self.domain.riesz(block)))

    def _divergence_of_gradient(self, block: Block) -> Block:
        # Differences share the weight of the array, so their adjoint is their transpose.
        back = self._gradient.rmatmat if isinstance(self._gradient.parts[0], Difference) else self._gradient.adjmat
        return -back(self._gradient.matmat(block))

    def structure(self) -> SingularSystem | None:
        if self.boundary == "free" or self._gradient._modes is None:
            return None
        basis, squares = self._gradient._modes
        return SingularSystem(-basis, squares, basis, "kronecker")

    def _eigenpairs(self) -> tuple[Array, Operator] | None:
        found = None if self.boundary == "free" else self._gradient._squared_pairs()
        return found and (-found[0], found[1])

    def _squared_pairs(self) -> tuple[Array, Operator] | None:
        found = self._eigenpairs()
        return found and (found[0] ** 2, found[1])

    def _symbol(self) -> Symbol | None:
        modulus = None if self.boundary == "free" else self._gradient._modulus()
        return modulus and Symbol(modulus.kind, -(modulus.values**2))

    def _right_inverse(self) -> RightInverse | None:
        if self.boundary == "free" and len(self._gradient.axes) > 1:
            raise ValueError(
                "with a free boundary the Laplacian would leave every harmonic function unpenalised; "
                "pass boundary='reflect' or boundary='zero', or use Gradient"
            )
        return None

    def _refined(self, finer: Finer) -> Operator:
        return Laplacian(finer(self.domain), self.boundary, self._gradient.axes)

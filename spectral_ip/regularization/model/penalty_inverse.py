"""A penalty ‖Lx‖ as a change of variables."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import EPS, Array, column_norms, rounding_level
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.svd import is_graded
from spectral_ip.linalg.transforms import Symbol, combine
from spectral_ip.operators import Identity, Multiplication, Operator, asoperator
from spectral_ip.operators.algebra import Product, Scaled
from spectral_ip.operators.banded import banded_inverse
from spectral_ip.operators.checks import require_true_adjoint
from spectral_ip.operators.decompose import is_small, is_stored, whitened_matrix
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.harmonic import Waves, harmonic_system
from spectral_ip.operators.singular import EXACT, Factored
from spectral_ip.operators.stack import Stack
from spectral_ip.spaces import Block, CoordinateSpace, Space, coordinates

_DENSE_WORK = 3e10


@dataclass(frozen=True, eq=False)
class Penalty:
    """x = inverse·z + null·c, with ‖Lx‖ = ‖z‖ for every z that the solver can return.

    Attributes
    ----------
    inverse : Operator
    null : block
        An orthonormal basis of the null space of L.
    accuracy : float
        The error of that basis.
    symbol : Symbol or None
        That of |L|⁺, if a fast transform diagonalises it.
    """

    inverse: Operator
    null: Block
    accuracy: float
    symbol: Symbol | None = None

    @property
    def implicit(self) -> bool:
        """Whether there is no change of variables after all, so that z is x and the solver applies L itself."""
        return isinstance(self.inverse, _NoInverse)

    def diagonalised(self, A: Operator) -> Operator | None:
        """Return A·inverse by its singular system, if one transform diagonalises both.

        Its range is then orthogonal to the image of the null space, so it is Ā as it stands.
        """
        if self.symbol is None or (blur := A._symbol()) is None:
            return None
        # Rounding is judged before the penalty's inverse widens the range of the values.
        sizes, X = np.abs(blur.values), coordinates(A.domain, "a penalty")
        blur = replace(blur, values=np.where(sizes > rounding_level(X.dim) * sizes.max(), blur.values, 0))
        if (joint := combine(np.multiply, [blur, self.symbol])) is None:
            return None
        system, own, shared = harmonic_system(X, joint), Waves.of(X, self.symbol), Waves.of(X, joint)
        right = Identity(own.domain) if (own.kind, own.axes) == (shared.kind, shared.axes) else own.H @ shared
        return Factored(replace(system, right=right, cutoff=EXACT))


class _NoInverse(Operator):
    exact_transpose = True

    def matmat(self, block: Block) -> NoReturn:
        raise ValueError(NO_INVERSE)

    rmatmat = matmat


NO_INVERSE = (
    "this penalty is too large for a dense SVD and has no fast pseudoinverse, so it serves only for solve and path "
    "with Tikhonov. Gradient, Laplacian, Derivative, Seminorm and banded matrices have one"
)


class Flattened(Operator):
    """An operator between spaces that hold the same entries, with the same weights, in other shapes."""

    exact_transpose = True

    def __init__(self, operator: Operator, domain: Space, codomain: Space | None = None) -> None:
        super().__init__(domain, operator.codomain if codomain is None else codomain)
        self.parts = (operator,)

    def matmat(self, block: Block) -> Block:
        return self.parts[0].matmat(block)

    def rmatmat(self, block: Block) -> Block:
        return self.parts[0].rmatmat(block)


def as_penalty(penalty: Any, domain: Space) -> Operator:
    """Return the user's L as an operator."""
    try:
        return Identity(domain, penalty) if isinstance(penalty, Space) else asoperator(penalty, domain)._same_norm()
    except (TypeError, ValueError) as error:
        raise type(error)(f"penalty: {error}".replace("matrix A", "matrix")) from None


def invert_penalty(L: Operator) -> Penalty:
    """Return the change of variables of a penalty operator, by the cheapest means that its form allows."""
    X = L.domain
    if isinstance(L, Flattened):
        shaped = invert_penalty(L.parts[0])
        return replace(shaped, inverse=Flattened(shaped.inverse, shaped.inverse.domain, X), symbol=None)
    if not (isinstance(X, CoordinateSpace) and isinstance(L.codomain, CoordinateSpace)):
        return _by_svd(L)
    if (modulus := L._modulus()) is not None:
        return _by_transform(X, modulus)
    if (known := L._right_inverse()) is not None:
        return Penalty(*known, 1e-9)
    if is_small(L):
        return _by_svd(L)
    if isinstance(L, Scaled) and L.scalar:
        plain = invert_penalty(L.operator)
        return plain if plain.implicit else replace(plain, inverse=plain.inverse / abs(L.scalar))
    if (inverse := banded_inverse(L)) is not None:
        return Penalty(inverse, inverse.null, 1e-9)
    require_true_adjoint(L)
    affordable = is_stored(L) or np.prod(L.shape, dtype=float) * min(L.shape) <= _DENSE_WORK
    if affordable or (L.cheap_svd is not None and len(L.cheap_svd.sigma) == X.dim):
        return _by_svd(L)
    return Penalty(_NoInverse(X), X.zeros(0), 0.0)


def _by_transform(X: CoordinateSpace, modulus: Symbol) -> Penalty:
    positive = modulus.values > 16 * EPS * modulus.values.max()
    symbol = replace(modulus, values=np.divide(1, modulus.values, out=np.zeros(positive.shape), where=positive))
    waves, free = Waves.of(X, modulus), np.flatnonzero(~np.broadcast_to(positive, X.shape))
    remedy = "penalise along every axis, or use boundary='zero'"
    require_memory(8 * X.dim * len(free), f"the penalty's null space of {len(free):,} dimensions", remedy)
    units = np.zeros((X.dim, len(free)))
    units[free, np.arange(len(free))] = 1
    inverse = Product(waves, Multiplication(np.broadcast_to(symbol.values, X.shape).ravel()))
    return Penalty(inverse, waves.matmat(units) if len(free) else units, 16 * rounding_level(X.dim), symbol)


def _by_svd(L: Operator) -> Penalty:
    if (graded := _by_rows(L)) is not None:
        return graded
    X, system = L.domain, L.svd()
    positive = system.nonzero()
    accuracy = min(1e-9, 16 * rounding_level(len(system.sigma)) * system.cond(system.cutoff))
    if not isinstance(X, CoordinateSpace) and not system.outside:
        raise ValueError(
            "the penalty and the operator share a null space: on an RKHS a finite-rank penalty leaves infinitely many "
            "directions free. Include the norm, as in (L.H @ L + c * Identity(H)).function(lambda s: s**0.25)"
        )
    if not isinstance(X, CoordinateSpace) or len(system.sigma) == X.dim:
        dropped = system.select(np.flatnonzero(~system.kept()))
        null = dropped.right.matmat(np.eye(len(dropped.sigma)))
    else:
        spanned = X.factor(positive.right.to_matrix())
        null = X.factor(np.linalg.qr(spanned, mode="complete")[0][:, positive.rank :], inverse=True)
    inverse = system.pinv() if system.outside else Product(positive.right, Multiplication(1 / positive.sigma))
    return Penalty(inverse, null, accuracy)


def _by_rows(L: Operator) -> Penalty | None:
    """Invert a stack or a given matrix whose rows differ widely in size, so that the small ones are not taken for 0.

    The null space comes from the normalised rows. Pivoted QR of the rows sorted by size is then accurate row by row.
    """
    X, plain = L.domain, L.operator if isinstance(L, Scaled) else L
    if not (isinstance(X, CoordinateSpace) and (_is_stack(plain) or _is_bare(plain))):
        return None
    rows = _rows(L)
    sizes = column_norms(rows.T)
    order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    if not is_graded(sizes[order]):
        return None
    _, s, vh = np.linalg.svd(rows[order] / sizes[order, None], full_matrices=len(order) < X.dim)
    level = rounding_level(max(rows.shape)) * s[0]
    rank = int(np.count_nonzero(s > level))
    seen, null = np.split(vh.conj().T, [rank], axis=1)
    seen = seen if rank < X.dim else np.eye(rank)
    upper, pivots = scipy.linalg.qr(rows[order] @ seen, mode="r", pivoting=True)
    inverse = seen[:, pivots] @ scipy.linalg.solve_triangular(upper[:rank], np.eye(rank))
    accuracy = min(1e-9, 16 * level / s[rank - 1])
    return Penalty(synthesis(X, X.factor(inverse, inverse=True)), X.factor(null, inverse=True), accuracy)


def _is_bare(L: Operator) -> bool:
    return L._entries() is not None and L.structure() is None


def _is_stack(L: Operator) -> bool:
    return isinstance(L, Stack) and L.rearranges


def _rows(L: Operator) -> Array:
    """Return M with ‖Lx‖ = ‖M·Rx‖, each of whose rows is accurate relative to its own size."""
    if isinstance(L, Scaled):
        return abs(L.scalar) * _rows(L.operator)
    if _is_stack(L):
        return np.vstack([_rows(part) for part in L.parts])
    if _is_bare(L):
        return whitened_matrix(L)
    system = L.svd().nonzero()
    rows: Array = (coordinates(L.domain, "a penalty").factor(system.right.to_matrix()) * system.sigma).conj().T
    return rows

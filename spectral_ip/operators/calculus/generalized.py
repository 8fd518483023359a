"""The generalised singular value decomposition of two operators on one space."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import scipy.linalg

from spectral_ip.linalg.arrays import EPS, Array, column_norms, rounding_level
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.linalg.transforms import combine
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.base import Operator
from spectral_ip.operators.checks import require_true_adjoint
from spectral_ip.operators.decompose import whitened_matrix
from spectral_ip.operators.elementary import Multiplication, Placement
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.functional import asoperator
from spectral_ip.operators.harmonic import Waves
from spectral_ip.spaces import CoordinateSpace, coordinates


@dataclass(frozen=True, eq=False, repr=False)
class GeneralizedSystem:
    """A·W = U·diag(c) and L·W = V·diag(s), with c² + s² = 1, in decreasing order of c/s.

    Attributes
    ----------
    c, s : array
    U, V : Operator
        From coefficients to the codomains of A and of L. Their columns are orthonormal there, except that those with
        c = 0 in U, or s = 0 in V, are 0.
    W : Operator
        From coefficients to the domain. Its columns are a basis in which A*A and L*L are both diagonal.
    method : str
        How the system was found.
    """

    c: Array
    s: Array
    U: Operator
    V: Operator
    W: Operator
    method: str

    @property
    def values(self) -> Array:
        """The generalised singular values c/s, which are infinite on the null space of L."""
        return np.asarray(np.divide(self.c, self.s, out=np.full(len(self.c), np.inf), where=self.s > 0))

    def __repr__(self) -> str:
        values = np.array2string(self.values, precision=4, threshold=6, edgeitems=3)
        return f"GeneralizedSystem(values={values}, method={self.method!r})"


def gsvd(A: Any, L: Any) -> GeneralizedSystem:
    """Return the generalised SVD A·W = U·diag(c), L·W = V·diag(s), in the spaces' inner products.

    The minimiser of ‖Ax − y‖² + λ‖Lx‖² is then W·diag(c/(c² + λs²))·U*y. If one fast transform diagonalises both
    operators no matrix is formed. Otherwise it is the CS decomposition of the stacked pair's orthogonal factor.

    Parameters
    ----------
    A, L : Operator, array or sparse matrix
        With the same domain, which has coordinates.

    Returns
    -------
    GeneralizedSystem

    Raises
    ------
    ValueError
        If the null spaces of A and L intersect.

    References
    ----------
    Van Loan, Generalizing the singular value decomposition, SIAM J. Numer. Anal. 13 (1976).

    Examples
    --------
    >>> sip.gsvd(np.diag([3.0, 1.0]), np.diag([1.0, 2.0])).values.round(12)
    array([3. , 0.5])
    """
    first = asoperator(A, L.domain if isinstance(L, Operator) and not isinstance(A, Operator) else None)
    second, X = asoperator(L, first.domain), coordinates(first.domain, "gsvd")
    require_true_adjoint(first)
    require_true_adjoint(second)
    c, s, U, V, W, method = _by_transform(first, second, X) or _by_cosines_and_sines(first, second, X)
    length = np.hypot(c, s)
    with np.errstate(divide="ignore"):
        order = np.argsort(np.log(s) - np.log(c), kind="stable")
    place = Placement(order, X.dim)
    W = Product(W, Multiplication(1 / length), place)
    return GeneralizedSystem((c / length)[order], (s / length)[order], Product(U, place), Product(V, place), W, method)


_Parts = tuple[Array, Array, Operator, Operator, Operator, str]
"""c, s, U, V, W and the method, before c² + s² is made 1."""


def _by_transform(A: Operator, L: Operator, X: CoordinateSpace) -> _Parts | None:
    moduli = [A._modulus(), L._modulus()]
    if (joint := combine(np.hypot, moduli)) is None:
        return None
    waves, parts = Waves.of(X, joint), []
    for operator, modulus in zip((A, L), moduli, strict=True):
        assert modulus is not None
        values = np.broadcast_to(modulus.values, X.shape).ravel()
        kept = values > 16 * EPS * values.max()
        parts.append((values * kept, Product(operator, waves, Multiplication(kept / np.where(kept, values, 1)))))
    (c, U), (s, V) = parts
    if not (c + s).all():
        _refuse()
    return c, s, U, V, waves, "transform"


def _by_cosines_and_sines(A: Operator, L: Operator, X: CoordinateSpace) -> _Parts:
    (left, top), (right, bottom) = (np.linalg.qr(whitened_matrix(operator)) for operator in (A, L))
    # Balanced, neither operator is lost in the rounding error of the other.
    sizes = [float(column_norms(part.reshape(-1, 1))[0]) or 1.0 for part in (top, bottom)]
    stacked = np.vstack([top / sizes[0], bottom / sizes[1], np.zeros((1, X.dim))])
    if len(stacked) <= X.dim:
        _refuse()
    q, r = np.linalg.qr(stacked, mode="complete")
    sigma = dense_svd(r / np.where((norms := column_norms(r)) > 0, norms, 1))[1]
    if sigma[-1] <= rounding_level(len(stacked)) * sigma[0]:
        _refuse()
    u, middle, vh = scipy.linalg.cossin(q, p=len(top), q=X.dim)
    parts = []
    for operator, basis, rows, size in zip(
        (A, L), (left, right), (slice(len(top)), slice(len(top), -1)), sizes, strict=True
    ):
        Y, columns = coordinates(operator.codomain, "gsvd"), u[rows] @ middle[:, : X.dim]
        values = column_norms(columns)
        kept = values > 16 * EPS
        vectors = basis @ columns * (kept / np.where(kept, values, 1))
        parts.append((values * kept * size, synthesis(Y, Y.factor(vectors, inverse=True))))
    (c, U), (s, V) = parts
    w = scipy.linalg.solve_triangular(r[: X.dim], vh[: X.dim, : X.dim].conj().T)
    return c, s, U, V, synthesis(X, X.factor(w, inverse=True)), "cs"


def _refuse() -> NoReturn:
    raise ValueError("the null spaces of the two operators intersect, so they have no generalised SVD")

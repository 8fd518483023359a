"""A filter as an operator from data to solutions, where there is no singular system to write it in."""

from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.operators import Identity, Operator
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.decompose import whitened
from spectral_ip.operators.elementary import Basis
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.routes import Router
from spectral_ip.regularization.standard_form import Reduced, StandardForm
from spectral_ip.spaces import Block, Euclidean, coordinates

_TOLERANCE = 1e-7


class Filtered(Operator):
    """g(A*A)A*, applied by solving; its adjoint g(AA*)A is the same filter on A*."""

    exact_transpose = True

    def __init__(self, router: Router, filter: Filter) -> None:
        super().__init__(router.form.operator.codomain, router.form.operator.domain)
        self._router, self._filter = router, filter

    def matmat(self, block: Block) -> Block:
        return self._solve(self._router, block)

    def rmatmat(self, block: Block) -> Block:
        return self.domain.lower(self._solve(self._transposed, self.codomain.riesz(block)))

    @cached_property
    def _transposed(self) -> Router:
        return Router(StandardForm(self._router.form.operator.H), self._router.method, self._router.seed)

    def _solve(self, router: Router, block: Block) -> Block:
        if router.form.complement is not None:
            block = router.form.complement.matmat(block)
        return np.hstack([fit.z for fit in router.fits(Reduced(block), self._filter, None)])


class _NormalInverse(Operator):
    """(BᴴB + CᴴC)⁻¹ by conjugate gradients, for plain coordinates and ‖B‖² + ‖C‖² near 1."""

    exact_transpose = True

    def __init__(self, B: Operator, C: Operator, steps: int) -> None:
        super().__init__(Euclidean(B.shape[1]))
        self._B, self._C, self._steps = B, C, steps

    def matmat(self, block: Block) -> Block:
        sizes = column_norms(block)
        block = block.astype(np.result_type(block, self._normal(0 * block[:, 0]))) / np.where(sizes > 0, sizes, 1)
        normal, columns = LinearOperator((len(block),) * 2, self._normal, dtype=block.dtype), []
        for column in block.T:
            x, failed = cg(normal, column, rtol=_TOLERANCE, maxiter=self._steps)
            if failed:
                raise ConvergenceError(f"an error estimate did not settle in {self._steps} steps; raise max_steps", x)
            columns.append(x)
        return np.column_stack(columns) * sizes

    rmatmat = matmat

    def _normal(self, x: Array) -> Array:
        x = x.reshape(-1, 1)
        product: Array = self._B.rmatmat(self._B.matmat(x)) + self._C.rmatmat(self._C.matmat(x))
        return product


def tikhonov_maps(router: Router, lam: float) -> tuple[Operator, Operator]:
    """Return N⁻¹A*P and √λ·N⁻¹L*, with N = A*PA + λL*L: the maps to x from the data and from the prior's centre.

    They need only the action of L. P projects the nuisance terms away.
    """
    form = router.form
    assert form.penalty_operator is not None
    if not 0 < lam < np.inf:
        raise ValueError("with a penalty that has no pseudoinverse, error estimates need 0 < λ < ∞")
    A = Product(form.complement or Identity(form.weighted.codomain), form.weighted)
    L = form.penalty_operator * np.sqrt(lam)
    size = float(np.hypot(rough_norm(A), rough_norm(L)))
    basis = Basis(coordinates(A.domain, "an error estimate"))
    inverse = Product(basis / size, _NormalInverse(whitened(A) / size, whitened(L) / size, router.max_steps), basis.H)
    return Product(inverse, A.H / size), Product(inverse, L.H / size)

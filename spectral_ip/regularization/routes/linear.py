"""The fit of an expansion, and how it is repeated for other data."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from spectral_ip.filters import Tikhonov
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.conjugate import conjugate_gradients
from spectral_ip.operators import Identity, Operator, SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.decompose import whitened
from spectral_ip.operators.elementary import Basis
from spectral_ip.operators.singular import Factored
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit, Sensitivity
from spectral_ip.regularization.families.kinds import bind
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.model.standard_form import StandardForm
from spectral_ip.regularization.routes.base import Request
from spectral_ip.spaces import Block, Euclidean, coordinates

_TOLERANCE = 1e-7
_DECOMPOSE_UP_TO = 3e10


def fitted(request: Request, expansion: Expansion) -> Fit:
    """Return the request's filter on these data, at the position asked for."""
    family = bind(request.filter, expansion)
    return Fit(family, request.choose(family), _Again(request), guide=partial(_guide, request, expansion.data))


def _guide(request: Request, data: Data) -> Fit:
    return next(replace(request.guided(), filter=Tikhonov(), columns=1).fits(data))


@dataclass(frozen=True)
class _Again:
    """Repeats a fit by whichever route suits the new data."""

    request: Request

    def refit(self, fit: Fit, y: Block) -> tuple[Block, Array | None]:
        request = replace(self.request.at(fit.filter), columns=y.shape[1])
        x, terms = zip(*(again.solutions for again in request.fits(Data.of(fit.model, y))), strict=True)
        return fit.model.operator.domain.join(x), None if terms[0] is None else np.hstack(terms)

    def is_quick(self, fit: Fit) -> bool:
        return replace(self.request.at(fit.filter), columns=200).route(fit.model).direct

    def sensitivity(self, fit: Fit) -> Sensitivity:
        form, request = fit.model.form, self.request.at(fit.filter)
        if form.implicit:
            return _by_normal_equations(form, fit.filter.parameter, request.settings.max_steps)
        A = form.operator
        costly = A.cheap_svd is None and np.prod(A.shape, dtype=float) * min(A.shape) > _DECOMPOSE_UP_TO
        if costly and fit.chosen.method != "svd":
            return Sensitivity(_Filtered(request, fit.model))
        system = form.system
        nothing = Expansion.exact(_reduced(fit.model, A.codomain.zeros(1)), system)
        gains = fitted(request, nothing).chosen.f.ravel() / system.sigma
        return Sensitivity(Factored(SingularSystem(system.right, gains, system.left, system.method)), system, gains)


class _Filtered(Operator):
    """g(Ā*Ā)Ā*, applied by solving; its adjoint g(ĀĀ*)Ā is the same filter on Ā*."""

    exact_transpose = True

    def __init__(self, request: Request, model: Model) -> None:
        super().__init__(model.form.operator.codomain, model.form.operator.domain)
        self._request, self._model = request, model

    def matmat(self, block: Block) -> Block:
        return self._solve(self._model, block)

    def rmatmat(self, block: Block) -> Block:
        return self.domain.lower(self._solve(self._transposed, self.codomain.riesz(block)))

    @cached_property
    def _transposed(self) -> Model:
        return Model.of(self._model.form.operator.H)

    def _solve(self, model: Model, block: Block) -> Block:
        fits = replace(self._request, columns=block.shape[1]).fits(_reduced(model, block))
        return np.hstack([fit.chosen.z for fit in fits])


def _reduced(model: Model, block: Block) -> Data:
    """Return data that are already in the standard form's codomain."""
    return Data.of(replace(model, prior=None, split=False, white=model.form.weighted.codomain), block)


class _NormalInverse(Operator):
    """(BᴴB + CᴴC)⁻¹ by conjugate gradients, for plain coordinates and ‖B‖² + ‖C‖² near 1."""

    exact_transpose = True

    def __init__(self, B: Operator, C: Operator, steps: int) -> None:
        super().__init__(Euclidean(B.shape[1]))
        self._B, self._C, self._steps = B, C, steps

    def matmat(self, block: Block) -> Block:
        found = conjugate_gradients(self._normal, block, _TOLERANCE, self._steps)
        if not found.converged:
            raise ConvergenceError(f"an error estimate did not settle in {self._steps} steps; raise max_steps", found.x)
        return found.x

    rmatmat = matmat

    def _normal(self, x: Array) -> Array:
        product: Array = self._B.rmatmat(self._B.matmat(x)) + self._C.rmatmat(self._C.matmat(x))
        return product


def _by_normal_equations(form: StandardForm, lam: float, steps: int) -> Sensitivity:
    """Return N⁻¹A*P and √λ·N⁻¹L*, with N = A*PA + λL*L. They need only the action of L."""
    assert form.penalty_operator is not None
    if not 0 < lam < np.inf:
        raise ValueError("with a penalty that has no pseudoinverse, error estimates need 0 < λ < ∞")
    A = Product(form.complement or Identity(form.weighted.codomain), form.weighted)
    L = form.penalty_operator * np.sqrt(lam)
    size = float(np.hypot(rough_norm(A), rough_norm(L)))
    basis = Basis(coordinates(A.domain, "an error estimate"))
    inverse = Product(basis / size, _NormalInverse(whitened(A) / size, whitened(L) / size, steps), basis.H)
    return Sensitivity(Product(inverse, A.H / size), from_prior=Product(inverse, L.H / size))

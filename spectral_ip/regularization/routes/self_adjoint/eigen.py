"""The route through all the eigenvectors of a self-adjoint, positive operator."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_ip.linalg.arrays import EPS, SINGLE, Array
from spectral_ip.linalg.conjugate import conjugate_gradients
from spectral_ip.linalg.memory import require_memory
from spectral_ip.operators import Operator, SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.calculus.eigen import require_self_adjoint
from spectral_ip.operators.decompose import whitened
from spectral_ip.operators.elementary import Basis
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.singular import Factored
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit, Sensitivity, Solver
from spectral_ip.regularization.families.portrait import Vectors
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.routes.base import Request, Route
from spectral_ip.regularization.routes.linear import fitted
from spectral_ip.spaces import Block, Euclidean, coordinates

_BATCH_ENTRIES = 2**16


class Eigen(Route):
    """Expands the data in a whole basis of eigenvectors: the null space takes part in the solution too."""

    def accepts(self, request: Request, model: Model) -> bool:
        return serves(request, model)

    def fit(self, request: Request, data: Data) -> Fit:
        form = data.model.form
        vectors = form.kept("eigenvectors", lambda: Vectors(form.detached(), _whole_system(form.operator, request)))
        if request.filter.parameter == 0 and vectors.system.sigma.min() < 17 * EPS * vectors.system.norm:
            raise ValueError("the operator is singular, so λ must be positive; Tikhonov(0) gives the least norm")
        batch = data.columns(slice(max(_BATCH_ENTRIES // len(vectors.system.sigma), 1)))
        return resolved(request, Expansion.exact(batch, vectors.system, vectors), whole=True)


def serves(request: Request, model: Model) -> bool:
    """Return whether the filter is a function of A itself, and refuse a model for which it then has no meaning."""
    if not request.filter.self_adjoint:
        return False
    name, form = type(request.filter).__name__, model.form
    if form.penalty_operator is not None or form.free or model.split:
        raise ValueError(f"{name} takes no penalty, nuisance terms or real=True, which leave no self-adjoint operator")
    if model.white != model.operator.codomain:
        raise ValueError(
            f"{name} cannot weight the data, and on this space noise= or covariance= does; "
            "give the norm of the noise to the rule, as in RausGfrerer(delta)"
        )
    coordinates(form.operator.domain, name)
    form.kept("skewness", lambda: require_self_adjoint(form.operator, name))
    return True


def positive(values: Array, norm: float, request: Request) -> Array:
    """Return eigenvalues with those at rounding level raised to it, or refuse if one is truly negative."""
    if values.min(initial=0) < -SINGLE * norm:
        raise ValueError(
            f"{type(request.filter).__name__} needs a positive operator, but this one has an eigenvalue of "
            f"{values.min():.3g} or less; use Tikhonov's method"
        )
    if norm == 0:
        raise ValueError(f"{type(request.filter).__name__} needs an operator that is not zero")
    return values.clip(16 * EPS * norm)


def resolved(request: Request, expansion: Expansion, whole: bool) -> Fit:
    """Return the fit of an expansion in eigenvectors or, if it is not `whole`, in Ritz vectors."""
    fit = fitted(request, expansion)
    return replace(fit, solver=_Again(fit.solver, whole, request.settings.max_steps))


def _whole_system(A: Operator, request: Request) -> SingularSystem:
    X, known = coordinates(A.domain, "eigh"), A.eigh()
    values, V = positive(known.values, np.abs(known.values).max(initial=0), request), known.V
    if (missing := X.dim - len(values)) > 0:
        require_memory(3 * X.dim**2, f"{X.dim:,} eigenvectors", "leave method='svd' out")
        spanned = X.factor(V.to_matrix())
        basis = np.hstack([spanned, np.linalg.qr(spanned, "complete")[0][:, -missing:]])
        values = np.append(values, np.full(missing, 16 * EPS * values.max()))
        V = Product(Basis(X), synthesis(Euclidean(X.dim), basis))
    return SingularSystem(V, values, V, "eigh", EPS)


@dataclass(frozen=True)
class _Again:
    """Repeats a fit as `usual` does, but with a tangent map that keeps the null space."""

    usual: Solver
    whole: bool
    steps: int

    def refit(self, fit: Fit, y: Block) -> tuple[Block, Array | None]:
        return self.usual.refit(fit, y)

    def is_quick(self, fit: Fit) -> bool:
        return self.whole

    def sensitivity(self, fit: Fit) -> Sensitivity:
        if not self.whole:
            A = fit.model.form.operator
            basis = Basis(coordinates(A.domain, "an error estimate"))
            return Sensitivity(Product(basis, _Resolvent(whitened(A), fit.parameters[0], self.steps), basis.H))
        system = fit.family.vectors.system
        gains = fit.chosen.f[0, 0] / system.sigma
        return Sensitivity(Factored(replace(system, sigma=gains)), system, gains)


class _Resolvent(Operator):
    """(B + λ)⁻¹ by conjugate gradients, in plain coordinates."""

    exact_transpose = True

    def __init__(self, B: Operator, lam: float, steps: int) -> None:
        super().__init__(Euclidean(B.shape[1]))
        self._B, self._lam, self._steps = B, lam, steps

    def matmat(self, block: Block) -> Block:
        if self._lam == np.inf:
            return 0 * block
        found = conjugate_gradients(lambda x: self._B.matmat(x) + self._lam * x, block, 1e-7, self._steps)
        if not found.converged:
            raise ConvergenceError(f"an error estimate did not settle in {self._steps} steps; raise max_steps", found.x)
        return found.x

    rmatmat = matmat

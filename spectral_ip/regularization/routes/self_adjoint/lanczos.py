"""The same for a large operator, from the Krylov space of A itself: its condition is the square root of A*A's."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh_tridiagonal

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import EPS, Array, column_norms
from spectral_ip.linalg.bidiagonal import Sketch
from spectral_ip.linalg.memory import require_memory
from spectral_ip.linalg.probes import trace_probes
from spectral_ip.operators import SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.decompose import can_be_dense, is_small, whitened
from spectral_ip.operators.elementary import Basis
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.portrait import Portrait, Vectors, sketchers
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.routes.base import Request
from spectral_ip.regularization.routes.matrix_free import Effort, MatrixFree, judged
from spectral_ip.regularization.routes.self_adjoint.eigen import positive, resolved, serves
from spectral_ip.spaces import Euclidean, coordinates

METHOD = "lanczos"
_FIRST_STEPS = 32
_CONVERGED = 1e-5


class Lanczos(MatrixFree):
    """Solves (A + λ)x = y for every λ at once, on a basis that grows until the λ chosen has converged."""

    def accepts(self, request: Request, model: Model) -> bool:
        if not serves(request, model):
            return False
        A, method = model.form.operator, request.settings.method
        if method == "svd" or (request.chooser is not None and "leverages" in request.chooser.needs):
            return False
        whole = A.cheap_svd is not None and len(A.cheap_svd.sigma) == A.shape[0]
        return method != "auto" or not (whole or is_small(A) or (can_be_dense(A) and 20 < request.columns < np.inf))

    def grow(self, request: Request, data: Data, effort: Effort) -> Fit | None:
        A = data.model.form.operator
        if may_decline := request.settings.method == "auto" and can_be_dense(A):
            effort = replace(effort, steps=min(effort.steps, A.shape[0] // 4))
        fit, has_settled = _Space(request, data, effort).settle(request)
        return None if may_decline and not has_settled else judged(fit, has_settled, request)

    def grow_path(self, request: Request, data: Data, wanted: list[Filter] | None, effort: Effort) -> tuple[Fit, Array]:
        space = _Space(request, data, effort)
        if wanted is not None:
            least = min(wanted, key=lambda one: one.parameter)
            return judged(*space.settle(request.at(least)), request), np.zeros(0)
        space.settle(request.guided())
        space.advance(3 * space.steps)
        fit = resolved(request, space.expansion(), whole=False)
        p = fit.family.across()
        return fit, p[np.logical_and.accumulate([space.converged(lam) for lam in fit.family.parameters(p)])]

    def path(self, request: Request, data: Data, wanted: list[Filter] | None) -> tuple[Fit, Array]:
        fit, p = super().path(request, data, wanted)
        return resolved(request, fit.family.vectors, whole=False), p


class _Space:
    """One right-hand side's Krylov space, with an orthonormal basis in the rows of an array."""

    def __init__(self, request: Request, data: Data, effort: Effort) -> None:
        self._request, self._data, self._effort = request, data, effort
        self._form = form = data.model.form
        self._X, self._B = coordinates(form.operator.domain, METHOD), whitened(form.operator)
        start = self._X.factor(data.reduced)
        self._size = float(column_norms(start)[0])
        self._basis = (start / self._size).T.astype(np.result_type(start, self._B.matmat(start / self._size)))
        self._alpha: list[float] = []
        self._beta: list[float] = []
        self._exhausted = False
        self.advance(_FIRST_STEPS)

    @property
    def steps(self) -> int:
        return len(self._alpha)

    def settle(self, request: Request) -> tuple[Fit, bool]:
        """Return the fit, and whether its solution has settled."""
        lam, fitted_at = request.filter.parameter, 0
        while True:
            at_end = self._exhausted or self.steps >= self._effort.steps
            # The probes cost more than the steps, so they wait until the last λ has converged.
            if at_end or lam is None or self.converged(lam) or (request.chooser and self.steps >= 2 * fitted_at):
                fit, fitted_at = resolved(request, self.expansion(), whole=False), self.steps
                earlier, lam = lam, float(fit.parameters[0])
                steady = self._exhausted or (earlier is not None and earlier / 2 <= lam <= 2 * earlier)
                has_settled = self.converged(lam) and not fit.choice.failures
                if at_end or (has_settled and steady):
                    return fit, has_settled
            self.advance(self.steps + self.steps // 2)

    def advance(self, steps: int) -> None:
        """Go on to this many steps, within the effort allowed."""
        steps, n = min(steps, self._effort.steps, self._X.dim), self._X.dim
        if self._exhausted or steps <= self.steps:
            return
        require_memory(2 * steps * n, f"{steps:,} Lanczos vectors of {n:,} entries", "regularise more")
        basis = np.vstack([self._basis, np.zeros((steps + 1 - len(self._basis), n))])
        for k in range(self.steps, steps):
            w = self._B.matmat(basis[k, :, None])[:, 0].astype(basis.dtype)
            self._alpha.append(float(np.vdot(basis[k], w).real))
            w -= self._alpha[k] * basis[k] + (self._beta[k - 1] * basis[k - 1] if k else 0)
            w -= (basis[: k + 1] @ w.conj()).conj() @ basis[: k + 1]
            self._beta.append(float(column_norms(w[:, None])[0]))
            self._effort.tick()
            if self._beta[k] <= 16 * EPS * max(np.abs(self._alpha)) or k + 1 == n:
                self._exhausted = True
                break
            basis[k + 1] = w / self._beta[k]
        self._basis = basis
        values, self._rotation = _eigenpairs(np.array(self._alpha), np.array(self._beta))
        self._values = positive(values, np.abs(values).max(), self._request)

    def converged(self, lam: float) -> bool:
        """Return whether the residual of (A + λ)x = y is small enough to bound the error of x."""
        if self._exhausted or lam == np.inf:
            return True
        x = self._rotation @ (self._rotation[0] * (self._values[-1] / (self._values + lam)))
        least = max(lam, self._values[0] / 100)
        return bool(self._beta[-1] * abs(x[-1]) <= self._effort.tolerance * np.linalg.norm(x) * least)

    def expansion(self) -> Expansion:
        """Return the data in the Ritz vectors. Converged ones count once in the trace; probes stand for the rest."""
        values, rotation, X = self._values, self._rotation, self._X
        vectors = self._basis[: self.steps].T @ rotation
        known = self._beta[-1] * np.abs(rotation[-1]) <= _CONVERGED * values
        probes = self._probes(vectors[:, known])
        nodes = np.concatenate([values, *(probe.sigma for probe in probes)])
        trace = np.concatenate([known * 1.0, *(probe.weights**2 for probe in probes)])
        spectrum = Spectrum(
            (nodes / nodes.max()) ** 2,
            np.pad(rotation[0] ** 2, (0, len(nodes) - len(values)))[:, None],
            trace,
            np.zeros(1),
            0,
            float(nodes.max()),
            np.array([self._size]),
            noise=self._data.model.noise,
            is_complex=np.iscomplexobj(vectors),
            removed=self._data.removed(np.array([self._size])),
        )

        def system(which: Array | slice) -> SingularSystem:
            V = Product(Basis(X), synthesis(Euclidean(X.dim), vectors[:, which]))
            return SingularSystem(V, values[which], V, METHOD, EPS)

        between = spectrum.resolved(len(probes), 1.5) if probes else None
        portrait = Portrait(Vectors(self._form, system(known)), spectrum.norm, self._data, probes, between)
        coefficients = self._size * rotation[0, :, None]
        return Expansion(self._data, system(slice(None)), coefficients, replace(spectrum, portrait=portrait))

    def _probes(self, known: Array) -> tuple[Sketch, ...]:
        """Return Gauss rules for the trace beyond the known vectors."""
        if (mass := len(known) - known.shape[1]) == 0:
            return ()

        def deflated(block: Array) -> Array:
            rest: Array = block - known @ (block.conj().T @ known).conj().T
            return rest

        starts, sketch = deflated(trace_probes(len(known), self._request.settings.seed)), sketchers(self._form)[0]
        shares = column_norms(starts) ** 2 / (column_norms(starts) ** 2).sum()
        steps, norm = min(max(self.steps, _FIRST_STEPS), mass), self._values[-1]
        histories = _recurrence(lambda v: deflated(self._B.matmat(v)), starts, steps, sketch, 1e3 * EPS * norm)
        probes = []
        for share, alpha, beta, rows in zip(shares, *histories, strict=True):
            count = int(np.append(beta[:-1], 0).argmin()) + 1
            values, rotation = _eigenpairs(alpha[:count], beta[:count])
            values, seen = positive(values, norm, self._request), rotation.T @ rows[:count]
            probes.append(Sketch(values, np.sqrt(mass * share) * rotation[0], seen, values[:, None] * seen))
        return tuple(probes)


def _recurrence(
    action: Callable[[Array], Array], starts: Array, steps: int, sketch: Callable[[Array], Array], floor: float
) -> list[Array]:
    """Return α, β and the vectors' sketches, by column. A Gauss rule needs no reorthogonalisation, and so no basis."""
    v, before, beta, history = starts / column_norms(starts), 0 * starts, np.zeros(starts.shape[1]), []
    for _ in range(steps):
        w = action(v) - beta * before
        alpha = (v.conj() * w).sum(axis=0).real
        w = w - alpha * v
        beta = column_norms(w)
        beta = np.where(beta > floor, beta, 0)
        history.append((alpha, beta, sketch(v)))
        v, before = w / np.where(beta > 0, beta, np.inf), v
    return [np.swapaxes(rows, 0, 1) for rows in zip(*history, strict=True)]


def _eigenpairs(alpha: Array, beta: Array) -> tuple[Array, Array]:
    unit = max(np.abs(alpha).max(), beta.max()) or 1.0
    values, vectors = eigh_tridiagonal(alpha / unit, beta[:-1] / unit)
    return values * unit, vectors

"""Tikhonov with a penalty whose pseudoinverse is slow, or slows Golub–Kahan: a spectrum from solves at a few λ."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import EPS, Array, column_norms, squared
from spectral_ip.linalg.bidiagonal import Sketch
from spectral_ip.linalg.conjugate import conjugate_gradients
from spectral_ip.linalg.probes import trace_probes
from spectral_ip.linalg.svd import Triplets, dense_svd
from spectral_ip.operators import Identity, Multiplication, Operator, SingularSystem
from spectral_ip.operators.algebra import Product
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.decompose import can_be_dense, whitened
from spectral_ip.operators.finite_rank import synthesis
from spectral_ip.operators.harmonic import Waves
from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.portrait import Portrait, Vectors, sketch_of
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.model.standard_form import StandardForm
from spectral_ip.regularization.routes.base import Request, settled
from spectral_ip.regularization.routes.linear import fitted
from spectral_ip.regularization.routes.matrix_free import Effort, MatrixFree, judged
from spectral_ip.regularization.routes.preconditioner import NearestTransform
from spectral_ip.spaces import coordinates

METHOD = "rational krylov"
_STRIDE = 10**0.5
_FIRST = 10 ** np.array([3, 2, 1.5, 1, 0.5, 0, -0.5, -1])
_MOST_ROUNDS = 48
_AHEAD, _AHEAD_IF_TENTATIVE = 30, 1000
"""How many times smaller than a rule's choice the least λ solved for must be."""
_LEAST, _GREATEST = 1e-14, 1e14


class RationalKrylov(MatrixFree):
    """Serves Tikhonov's filter where the penalty has no inverse, or is on a large image.

    There a penalty's inverse has thousands of large singular values, each of which costs Golub–Kahan a step.
    """

    def accepts(self, request: Request, model: Model) -> bool:
        if not super().accepts(request, model) or request.filter.passes != 1 or model.form.penalty is None:
            return False
        symbol, large = model.form.penalty.symbol, not can_be_dense(model.form.operator)
        on_an_image = symbol is not None and len(symbol.axes) > 1
        return model.form.implicit or (on_an_image and large and request.settings.method == "auto")

    def grow(self, request: Request, data: Data, effort: Effort) -> Fit:
        return judged(*_Space(data, request.settings.seed, effort).settle(request), request)

    def grow_path(self, request: Request, data: Data, wanted: list[Filter] | None, effort: Effort) -> tuple[Fit, Array]:
        space = _Space(data, request.settings.seed, effort)
        if wanted is None:
            best = settled(judged(*space.settle(request.guided()), request)).parameters[0]
            wanted = [request.filter.at(lam) for lam in best * np.logspace(3, -1, 17)]
        converged = [space.solve_at(one.lam) for one in wanted]
        fit = judged(fitted(request.at(wanted[-1]), space.expansion()), all(converged), request)
        return fit, np.array([fit.family.position(one) for one in wanted])


class _Solves:
    """The span of (B*B + λL*L)⁻¹B*y over some λ, for ‖B‖ and ‖L‖ near 1.

    On it, the pair (B, L) has generalised singular values that are the nodes of a rational Gauss rule for y.
    """

    def __init__(self, B: Operator, L: Operator, nearest: NearestTransform | None, y: Array, effort: Effort) -> None:
        self._B, self._L, self._nearest, self.y, self._effort = B, L, nearest, y, effort
        self._target = B.rmatmat(y)[:, 0]
        self._basis = np.zeros((len(self._target), 0), np.result_type(self._target, L.matmat(self._target[:, None])))
        self.triplets: Triplets = y[:, :0], np.zeros(0), self._basis

    def add(self, lam: float, tolerance: float) -> bool:
        """Extend the span by the solution at λ, found by conjugate gradients; return whether they converged."""

        def normal(x: Array) -> Array:
            product: Array = self._B.rmatmat(self._B.matmat(x)) + lam * self._L.rmatmat(self._L.matmat(x))
            return product

        u, gamma, v = self.triplets
        guess = v @ (gamma / (gamma**2 + lam) * (u.conj().T @ self.y[:, 0]))
        target, effort = self._target[:, None], self._effort
        preconditioner = None if self._nearest is None else self._nearest.at(lam)
        x, converged, _ = conjugate_gradients(
            normal, target, tolerance, effort.steps, guess[:, None], preconditioner, effort.tick
        )
        if x.any():
            self._basis = scipy.linalg.orth(np.column_stack([self._basis, x / column_norms(x)]), 16 * EPS)
            self._decompose()
        return converged

    def _decompose(self) -> None:
        (q, top), bottom = np.linalg.qr(self._B.matmat(self._basis)), np.linalg.qr(self._L.matmat(self._basis), "r")
        joint, triangle = np.linalg.qr(np.vstack([top, bottom]))
        u, cosines, w = dense_svd(joint[: len(top)])
        sines = column_norms(joint[len(top) :] @ w).clip(EPS)
        v, kept = self._basis @ scipy.linalg.solve_triangular(triangle, w / sines), cosines > 16 * EPS
        self.triplets = q @ u[:, kept], (cosines / sines)[kept], v[:, kept]


def _pair(form: StandardForm) -> tuple[Operator, Operator, Operator]:
    """Return the operator and the penalty on common unknowns, and the map from those to z."""
    assert form.penalty is not None
    assert form.penalty_operator is not None
    A = form.weighted if form.complement is None else form.complement @ form.weighted
    if (symbol := form.penalty.symbol) is None:
        return A, form.penalty_operator, Identity(A.domain)
    inverse = np.broadcast_to(symbol.values, coordinates(A.domain, METHOD).shape).ravel()
    L = Multiplication(np.divide(1, inverse, out=np.zeros(len(inverse)), where=inverse > 0))
    return Product(A, form.penalty.inverse, L), L, L


def _nearest(form: StandardForm, B: Operator, L: Operator) -> NearestTransform | None:
    """Return the preconditioner, if the unknowns are the coefficients of a transform in which L is diagonal."""
    if form.penalty is None or form.penalty.symbol is None:
        return None
    waves = Waves.of(coordinates(form.weighted.domain, METHOD), form.penalty.symbol)
    return NearestTransform(B, L.matmat(np.ones((L.shape[1], 1)))[:, 0], waves)


class _Space:
    """One right-hand side's problem, solved at ever better values of λ until the rule stays with one.

    The same solves, for random probes in place of the data, give the trace measure. Both measures integrate
    Tikhonov's factors exactly at each λ that was solved for.
    """

    def __init__(self, data: Data, seed: int, effort: Effort) -> None:
        self.form, self._data, self._effort = data.model.form, data, effort
        A, L, self._to_z = _pair(self.form)
        self._X, self._Y = coordinates(A.domain, METHOD), coordinates(A.codomain, METHOD)
        self._sizes = rough_norm(A) or 1.0, rough_norm(L) or 1.0
        self._unit, self._scale = self._sizes[0] / self._sizes[1], self._Y.norms(data.reduced)
        B, L = whitened(A) / self._sizes[0], whitened(L) / self._sizes[1]
        starts = self._Y.factor(data.reduced) / self._scale, *trace_probes(self._Y.dim, seed).T[..., None]
        nearest = self.form.kept("nearest transform", lambda: _nearest(self.form, B, L))
        self._solves, *self._probes = (_Solves(B, L, nearest, y, effort) for y in starts)
        self.solved: list[float] = []

    def solve_at(self, lam: float, final: bool = True) -> bool:
        """Take the solution at this λ into the space, and return whether it converged."""
        if lam == np.inf:
            return True
        relative = lam / self._unit / self._unit
        if not any(known / 2 <= lam <= 2 * known for known in self.solved):
            for probe in self._probes:
                probe.add(relative, 1e-4 * min(relative, 1) ** 0.5)
        self.solved.append(lam)
        # The error exceeds the residual by up to the condition number, which grows as λ leaves 1.
        slack = np.clip(1 / max(relative, 1 / max(relative, _LEAST)), 1e-5, 1e-3)
        return self._solves.add(relative, max(slack * (self._effort.tolerance if final else 1e-3), 1e-14))

    def settle(self, request: Request) -> tuple[Fit, bool]:
        """Return the fit, and whether its solution has settled."""
        if request.chooser is None:
            converged = self.solve_at(request.filter.lam)
            return fitted(request, self.expansion()), converged
        for relative in _FIRST:
            self.solve_at(relative * self._unit**2, final=False)
        for _ in range(_MOST_ROUNDS):
            fit = fitted(request, self.expansion())
            chosen = 0.0 if fit.choice.failures else float(fit.parameters[0])
            inside = min(self.solved) <= chosen <= max(self.solved)
            if (lam := self._next(chosen, fit.choice.tentative)) is None:
                break
            if not self.solve_at(lam, final=False):
                if not inside:
                    return fit, False
                break
        if fit.choice.failures:
            return fit, False
        # Only a λ too small to matter is chosen beyond the last solve.
        chosen = max(chosen, min(self.solved))
        converged = self.solve_at(chosen)
        final = fitted(request.at(request.filter.at(chosen)), self.expansion())
        return replace(final, choice=replace(final.choice, curves=fit.choice.curves)), converged

    def _next(self, chosen: float, tentative: bool) -> float | None:
        """Return the next λ to solve for. Beyond known ones the measures are a guess, so they must flank a choice."""
        low, high, square = min(self.solved), max(self.solved), self._unit**2
        if chosen < (_AHEAD_IF_TENTATIVE if tentative else _AHEAD) * low and low > _LEAST * square:
            return float(low / _STRIDE)
        if chosen > high and high < _GREATEST * square:
            return float(high * _STRIDE)
        if not low <= chosen <= high or np.abs(np.log(np.array(self.solved) / chosen)).min() < 0.02:
            return None
        return chosen

    def expansion(self) -> Expansion:
        """Return the data's expansion in the present space. Its right vectors are orthonormal under the penalty."""
        (u, gamma, v), y = self._solves.triplets, self._solves.y
        beta = u.conj().T @ y
        nodes = np.concatenate([gamma, *(probe.triplets[1] for probe in self._probes)])
        weights = [squared(probe.triplets[0].conj().T @ probe.y[:, 0]) / len(self._probes) for probe in self._probes]
        trace, norm = np.concatenate([np.zeros(len(gamma)), *weights]), float(nodes.max(initial=0)) or 1.0
        spectrum = Spectrum(
            (nodes / norm) ** 2,
            np.pad(squared(beta), ((0, len(nodes) - len(gamma)), (0, 0))),
            trace,
            column_norms(y - u @ beta) ** 2,
            max(self._Y.dim - self.form.free - trace.sum(), 0),
            norm * self._unit,
            self._scale,
            self.form.free,
            self._data.model.noise,
            EPS,
            np.iscomplexobj(beta),
            self._data.removed(self._scale),
        )
        left = synthesis(self._Y, self._Y.factor(u, inverse=True))
        system = SingularSystem(left, gamma * self._unit, synthesis(self._X, self._in_z(v)), METHOD, EPS)
        none = Vectors(self.form, SingularSystem.empty(self._X, self._Y, METHOD))
        probes = tuple(map(self._sketch, self._probes))
        portrait = Portrait(none, spectrum.norm, self._data, probes, spectrum.resolved(len(probes), 0.9))
        return Expansion(self._data, system, beta * self._scale, replace(spectrum, portrait=portrait))

    def _in_z(self, v: Array) -> Array:
        z: Array = self._to_z.matmat(self._X.factor(v, inverse=True)) / self._sizes[1]
        return z

    def _sketch(self, probe: _Solves) -> Sketch:
        """Return the probe's parts along its left vectors and beyond them."""
        u, gamma, v = probe.triplets
        parts = u.conj().T @ probe.y[:, 0]
        rest = probe.y - u @ parts[:, None]
        size, sigma = column_norms(rest), np.append(gamma * self._unit, 0)
        left = self._Y.factor(np.hstack([u, rest / size.clip(1e-300)]), inverse=True)
        rows = sketch_of(self.form, left, np.pad(self._in_z(v), ((0, 0), (0, 1))) * sigma)
        return Sketch(sigma, np.append(parts, size) / np.sqrt(len(self._probes)), *rows)

"""Powers of an operator."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import SINGLE, as_array
from spectral_ip.operators.algebra import Product, Sum, compose
from spectral_ip.operators.base import Operator
from spectral_ip.operators.calculus.eigen import eigensystem, require_endomorphism, require_self_adjoint
from spectral_ip.operators.calculus.inverse import inverse
from spectral_ip.operators.checks import rough_norm
from spectral_ip.operators.decompose import is_matrix_free, is_small
from spectral_ip.operators.differential.seminorm import Seminorm
from spectral_ip.operators.elementary import Basis, Identity
from spectral_ip.operators.hooks import Finer, Pencil, RightInverse
from spectral_ip.operators.singular import Factored, SingularSystem
from spectral_ip.spaces import Block, CoordinateSpace, coordinates
from spectral_ip.spaces.sparse_factor import SparseFactor, as_hermitian

_PURPOSE = "a fractional power"
_RATIONAL = 1e-9
"""The relative error allowed in each eigenvalue of a power that is a sum of resolvents."""


def power(A: Operator, exponent: Any) -> Operator:
    """Return Aᵖ."""
    p = None if isinstance(exponent, Operator) else as_array(exponent, "the exponent", real=True)
    if p is None or p.ndim:
        raise TypeError("the exponent of an operator must be one real number")
    if p == 1:
        return A
    if p == -1:
        return inverse(A)
    require_endomorphism(A, "a power")
    if p % 1:
        return FractionalPower(A, float(p))
    return _repeated(A if p >= 0 else inverse(A), abs(int(p)))


def _repeated(A: Operator, count: int) -> Operator:
    if count < 2:
        return A if count else Identity(A.domain)
    half = _repeated(A, count // 2)
    return functools.reduce(compose, [half, half, A][: 2 + count % 2])


class FractionalPower(Operator):
    """Aᵖ = Σ λᵢᵖ·⟨vᵢ, ·⟩·vᵢ, for a self-adjoint operator without negative eigenvalues."""

    exact_transpose = True

    def __init__(self, A: Operator, p: float) -> None:
        super().__init__(A.domain)
        self._base, self._p = A, p
        self._large = isinstance(A.domain, CoordinateSpace) and not is_small(A) and A.cheap_svd is None
        # A square root that serves only as a penalty is never applied, and its matrix shows it to be positive.
        self._seminorm = _seminorm_of(A) if self._large and p == 0.5 else None
        if self._seminorm is None:
            self.parts = (self._form,)

    @functools.cached_property
    def _form(self) -> Operator:
        A, p = self._base, self._p
        if self._large and (resolvents := _by_resolvents(A, p)) is not None:
            return resolvents
        return _by_action(A, p) if is_matrix_free(A) else _by_eigenvalues(A, p)

    def matmat(self, block: Block) -> Block:
        return self._form.matmat(block)

    def rmatmat(self, block: Block) -> Block:
        return self._form.rmatmat(block)

    def structure(self) -> SingularSystem | None:
        return None if self._seminorm or self._symbol() else self._form.structure()

    def _symbol(self) -> Any:
        if (symbol := self._base._symbol()) is None:
            return None
        values = symbol.values.real
        return replace(symbol, values=np.where(values > self._base.svd().cutoff * values.max(), values, 0) ** self._p)

    def _identity_part(self) -> complex:
        return self._form._identity_part()

    def _inverse(self) -> Operator:
        return FractionalPower(self._base, -self._p)

    def _same_norm(self) -> Operator:
        return self._seminorm or self

    def _right_inverse(self) -> RightInverse | None:
        if self._form.structure() is not None or not isinstance(X := self.domain, CoordinateSpace):
            return None
        try:
            return Product(self._inverse(), Basis(X)), X.zeros(0)
        except np.linalg.LinAlgError:
            return None

    def _refined(self, finer: Finer) -> Operator:
        return FractionalPower(self._base._refined(finer), self._p)


def _seminorm_of(A: Operator) -> Seminorm | None:
    """Return L with L*L = A, if A is a sparse semidefinite matrix divided by the Gram matrix of its space."""
    pencil, gram = A._pencil(), coordinates(A.domain, _PURPOSE).sparse_gram()
    if pencil is None or gram is None or (pencil[1] is not None and (pencil[1] != gram).nnz):
        return None
    try:
        return Seminorm(gram @ pencil[0] if pencil[1] is None else pencil[0], A.domain)
    except ValueError:
        return None


def _by_eigenvalues(A: Operator, p: float) -> Operator:
    system = eigensystem(A, purpose=_PURPOSE)
    values = np.append(system.values, system.outside)
    largest = np.abs(values).max()
    if values.min() < -max(system.cutoff, SINGLE, A._excusable_skew()) * largest:
        raise ValueError(f"{_PURPOSE} needs a positive operator, and {A} has the eigenvalue {values.min():.3g}")
    positive = values > system.cutoff * largest
    spans = len(system.values) == getattr(A.domain, "dim", None)
    if p < 0 and not positive[: len(values) - spans].all():
        raise np.linalg.LinAlgError(
            f"{A} is not invertible, so it has no negative power: to rounding it has the eigenvalue 0"
        )
    powers = np.where(positive, values, 1) ** p * positive
    return Factored(SingularSystem(system.V, powers[:-1], system.V, system.method, outside=powers[-1].item()))


def _by_resolvents(A: Operator, p: float) -> Operator | None:
    """Return Aᵏ·Σ cⱼ(A + dⱼ)⁻¹, if A is definite and a quotient of sparse matrices; each term is one factorisation."""
    if (pencil := A._pencil()) is None:
        return None
    require_self_adjoint(A, _PURPOSE)
    if not _is_definite(A, pencil):
        return None
    undo, whole = inverse(A), int(np.ceil(p))
    high = 4 * rough_norm(A)
    shifts, weights = _partial_fractions(p - whole, 1 / (4 * rough_norm(undo) * high))
    identity = Identity(A.domain)
    terms = [weight * inverse(A / high + shift * identity) for shift, weight in zip(shifts, weights[1:], strict=True)]
    fraction = Sum(weights[0] * identity, *terms) * high ** (p - whole)
    return compose(fraction, _repeated(A if whole >= 0 else undo, abs(whole)))


def _is_definite(A: Operator, pencil: Pencil) -> bool:
    """Whether Cholesky's factorisation shows both matrices of the quotient to be positive definite."""
    try:
        for matrix in pencil:
            if matrix is not None:
                SparseFactor(as_hermitian(matrix, "", A.shape[0]), "")
    except ValueError:
        return False
    return True


def _partial_fractions(p: float, low: float) -> tuple[list[float], list[float]]:
    """Return d and c with xᵖ ≈ c₀ + Σ cⱼ/(x + dⱼ) on [low, 1], for −1 < p < 0.

    The poles are Zolotarev's, which are best for p = −½ and nearly so for the others.
    """
    from scipy import special

    x, quarter = np.geomspace(low, 1, 2000), special.ellipkm1(low)
    for count in range(4, 64):
        sn, cn, _, _ = special.ellipj((np.arange(count) + 0.5) / count * quarter, 1 - low)
        shifts = low * (sn / cn) ** 2
        terms = np.column_stack([np.ones(len(x)), 1 / (x[:, None] + shifts)]) / x[:, None] ** p
        weights = np.linalg.lstsq(terms / terms.max(axis=0), np.ones(len(x)))[0] / terms.max(axis=0)
        if np.abs(terms @ weights - 1).max() <= _RATIONAL:
            return shifts.tolist(), weights.tolist()
    raise ValueError(f"the operator's condition number, {1 / low:.1e}, is too large for {_PURPOSE}")


def _by_action(A: Operator, p: float) -> Operator:
    """Return (A*A)^(p/2) by Golub–Kahan. That is Aᵖ if |A| = A, which a random element shows."""
    require_self_adjoint(A, _PURPOSE)
    X = A.domain
    x = X.random_like(A.matmat(X.zeros(1)), np.random.default_rng(0))
    image = A.matmat(x)
    if X.norms(A.function(np.sqrt).matmat(x) - image) > SINGLE * X.norms(image):
        raise ValueError(f"{_PURPOSE} needs a positive operator, and {A} has a negative eigenvalue")
    if p < 0:
        inverse(A)
    return A.function(functools.partial(_raised, p / 2))


def _raised(p: float, s: Any) -> Any:
    return s**p

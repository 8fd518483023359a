"""The ℓ¹ norm."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, column_norms
from spectral_ip.linalg.probes import random_signs
from spectral_ip.linalg.transforms import Symbol
from spectral_ip.operators import Operator
from spectral_ip.operators.checks import require_true_adjoint
from spectral_ip.operators.harmonic import is_even
from spectral_ip.regularization.model.group_norm import GroupNorm, SparsePenalty, on_rows
from spectral_ip.regularization.model.penalty_inverse import as_penalty
from spectral_ip.spaces import CoordinateSpace, coordinates

_CONDITION = 1e6


@dataclass(frozen=True, eq=False)
class Sparsity(SparsePenalty):
    """The penalty R(x) = ‖Wx‖₁, which sets most entries of Wx to zero: `solve(A, y, penalty=Sparsity())`.

    Each entry counts with its weight in the space, so that on L² the norm is ∫|x|. A complex one counts by its modulus.

    Parameters
    ----------
    transform : Operator or matrix, optional
        W, such as wavelets, or second differences for a piecewise linear x. By default it is the identity.
    refit : bool
        The penalty shrinks the entries that it keeps. With `refit`, those that the data do not need are dropped, by the
        extended Bayesian information criterion, and the rest are fitted by least squares. That suits an x which is
        exactly sparse. W must then have independent rows.

    Raises
    ------
    ValueError
        From `solve`, if W does not fit x, or `refit` is combined with terms that it cannot keep.

    References
    ----------
    Tibshirani, J. R. Stat. Soc. B 58 (1996). Chen and Chen, Biometrika 95 (2008), for the criterion.

    Examples
    --------
    >>> sip.solve(np.eye(3), [3, 0.2, -1], sip.Tikhonov(1), penalty=sip.Sparsity()).x
    array([ 2.5,  0. , -0.5])
    """

    transform: Any = None
    refit: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.transform, bool):
            raise TypeError("Sparsity's first argument is a transform; write Sparsity(refit=True)")

    def of(self, A: Operator) -> GroupNorm:
        X = coordinates(A.domain, "Sparsity")
        norm = Entries(X) if self.transform is None else Coefficients(as_penalty(self.transform, X))
        norm.refit = bool(self.refit)
        return norm


def _weights(space: CoordinateSpace) -> Array:
    return np.ones(space.dim) if space.weights is None else space.weights.ravel()


class Entries(GroupNorm):
    """K = I."""

    stand_in, entrywise = None, True

    def __init__(self, X: CoordinateSpace) -> None:
        self.shape, self.weights = X.shape, _weights(X)

    def apply(self, rows: Array) -> Array:
        return rows

    def transpose(self, z: Array) -> Array:
        return z

    @property
    def gram(self) -> Symbol:
        return Symbol(None, np.ones((1,) * len(self.shape)))

    def synthesis(self) -> tuple[Array, Array]:
        return np.eye(len(self.weights)), self.weights


class Coefficients(GroupNorm):
    """K = W over its typical gain. If it is `tight`, KᴴK = I."""

    def __init__(self, W: Operator) -> None:
        require_true_adjoint(W)
        X, Z = coordinates(W.domain, "Sparsity"), coordinates(W.codomain, "Sparsity")
        probe = random_signs(0, X.dim, 1)
        gain = float(column_norms(W.matmat(probe))[0] / np.sqrt(X.dim)) or 1.0
        self._K, self._gain, self.shape, self.weights = W / gain, gain, X.shape, gain * _weights(Z)
        self.tight = np.allclose(self._K.rmatmat(self._K.matmat(probe)), probe, rtol=1e-10)
        self.stand_in = None if self.tight else W

    def apply(self, rows: Array) -> Array:
        return on_rows(self._K.matmat, rows)

    def transpose(self, z: Array) -> Array:
        return on_rows(self._K.rmatmat, z)

    @cached_property
    def gram(self) -> Symbol | None:
        return Symbol(None, np.ones((1,) * len(self.shape))) if self.tight else plain_gram(self._K, True)

    def synthesis(self) -> tuple[Array, Array] | None:
        p, n = self._K.shape
        if p > n:
            return None
        K = self._K.to_matrix()
        sizes = column_norms(K.T).clip(1e-300)
        u, s, vh = np.linalg.svd(K / sizes[:, None])
        if s[-1] * _CONDITION < s[0]:
            return None
        inverse = (vh[:p].conj().T / s) @ u.conj().T
        return np.hstack([inverse, vh[p:].conj().T]), np.append(self.weights * sizes, np.zeros(n - p))


def plain_gram(B: Operator, plain_codomain: bool = False) -> Symbol | None:
    """Return the symbol of the matrix of x ↦ ‖Bx‖², in the codomain's norm or the plain one, if B's form gives it."""
    X, Y = coordinates(B.domain, "this"), coordinates(B.codomain, "this")
    if not is_even(X) or (plain_codomain and not is_even(Y)) or (modulus := B._modulus()) is None:
        return None
    ratio = _weights(X)[0] / (_weights(Y)[0] if plain_codomain else 1)
    return Symbol(modulus.kind, modulus.values**2 * ratio)

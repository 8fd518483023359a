"""Empirical risk minimisation: plain, with Tikhonov's penalty, or in Ivanov's ball."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from spectral_ip.filters import Tikhonov
from spectral_ip.learning.dual import PiecewiseLinear
from spectral_ip.learning.losses import EpsilonInsensitive, Hinge, Loss, Square, as_loss, as_sample
from spectral_ip.linalg.arrays import as_positive
from spectral_ip.operators import SamplingOperator
from spectral_ip.regularization.rules import Ivanov
from spectral_ip.regularization.solve import solve
from spectral_ip.spaces import RKHS, KernelExpansion


@dataclass(frozen=True, eq=False, repr=False)
class Minimizer:
    """The function f + offset, which calling evaluates.

    Attributes
    ----------
    f : KernelExpansion
        For the SVM, its coefficients are cᵢ = yᵢαᵢ.
    offset : float
    lam, radius : float
        λ and ‖f‖: the Tikhonov and the Ivanov problem that f solves. λ is 0 where the ball does not bind.
    risk : float
        The empirical risk.
    duality_gap : float
        A bound on how far `objective` is above its minimum; 0 where the solution has a closed form.
    """

    f: KernelExpansion
    offset: float
    lam: float
    radius: float
    risk: float
    duality_gap: float

    @property
    def objective(self) -> float:
        """risk + λ‖f‖²."""
        return self.risk + (self.lam * self.radius**2 if self.radius else 0.0)

    def __call__(self, x: Any) -> Any:
        return self.f(x) + self.offset

    def __repr__(self) -> str:
        names = "lam", "radius", "risk", "offset", "duality_gap"
        return f"Minimizer({', '.join(f'{name}={getattr(self, name):.4g}' for name in names)})"


def minimize_risk(
    space: RKHS,
    x: Any,
    y: Any,
    loss: Loss | str = "square",
    *,
    lam: float | None = None,
    radius: float | None = None,
    offset: bool = False,
) -> Minimizer:
    """Minimise (1/ℓ)·Σ V(f(xᵢ) + b, yᵢ) + λ‖f‖² over the RKHS.

    Parameters
    ----------
    space, x, y
    loss : "square", "absolute", "hinge" or EpsilonInsensitive(ε)
    lam : float, optional
        Tikhonov's λ. With neither this nor `radius`, the risk alone is minimised.
    radius : float, optional
        Ivanov's constraint ‖f‖ ≤ radius, in place of the penalty.
    offset : bool
        Whether to fit the unpenalised b.

    Returns
    -------
    Minimizer

    Raises
    ------
    ValueError
        If both `lam` and `radius` are given, or the loss is not convex.

    References
    ----------
    Poggio, *The Learning Problem and Regularization*, MIT 9.520 (2011).

    Examples
    --------
    >>> H = sip.RKHS(sip.kernels.Linear())
    >>> f = sip.learning.minimize_risk(H, [1.0, 2.0], [2.0, 4.0], radius=1.5)
    >>> round(float(f(2.0)), 4)
    3.0
    """
    (points, outputs), V = as_sample(x, y), as_loss(loss)
    if not isinstance(space, RKHS):
        raise TypeError(f"space must be an RKHS, not {space!r}")
    if lam is not None and radius is not None:
        raise ValueError("give lam or radius, not both")
    lam = 0.0 if lam is None else as_positive(lam, "lam", zero=True)
    sampling = SamplingOperator(space, points)
    if isinstance(V, Square):
        how = (Tikhonov(lam), None) if radius is None else (Tikhonov(), Ivanov(radius))
        fit = solve(sampling, outputs, *how, nuisance=np.ones(len(points)) if offset else None)
        b = 0.0 if fit.nuisance is None else float(fit.nuisance[0])
        return Minimizer(fit.x, b, fit.parameter, fit.solution_norm, fit.residual_norm**2, 0.0)
    if not isinstance(V, Hinge | EpsilonInsensitive):
        raise ValueError(f"{V} cannot be minimised here; use the hinge loss, which is convex and bounds the 0–1 loss")
    problem = PiecewiseLinear(sampling, outputs, V, offset)

    def at(lam: float) -> Minimizer:
        c, b, gap = problem.regularised(lam) if lam else problem.plain()
        f = space.expansion(points, c)
        return Minimizer(f, b, lam, space.norm(f), float(V(f(points) + b, outputs).mean()), gap)

    return at(lam) if radius is None else _in_ball(at, as_positive(radius, "radius"), problem.zero_risk)


def svm(space: RKHS, x: Any, y: Any, lam: float, offset: bool = False) -> Minimizer:
    """Minimise the hinge loss plus λ‖f‖², by the dual with C = 1/(2ℓλ). Σyᵢαᵢ = 0 holds only with `offset`.

    Parameters
    ----------
    space : RKHS
    x : array of shape (ℓ, d), or (ℓ,) on the line
    y : array of shape (ℓ,)
        Labels ±1.
    lam : float
        λ > 0.
    offset : bool
        Whether to fit an unpenalised b, as scikit-learn's `SVC` does.

    Returns
    -------
    Minimizer
        The sign of its value is the predicted label.

    References
    ----------
    Poggio, *The Learning Problem and Regularization*, MIT 9.520 (2011).
    """
    return minimize_risk(space, x, y, "hinge", lam=as_positive(lam, "lam"), offset=offset)


def _in_ball(at: Callable[[float], Minimizer], radius: float, zero_risk: float) -> Minimizer:
    # λ‖f‖² never exceeds the risk of f = 0, so this λ keeps f inside the ball.
    fit = at(2 * zero_risk / radius**2)
    least = at(0.0).risk
    # Once λ is small enough, these losses are minimised exactly, and f stops moving.
    while fit.risk - least > 1e-7 * zero_risk:
        wider = at(fit.lam / 4)
        if wider.radius > radius:
            share = brentq(lambda t, lam=fit.lam: at(t * lam).radius / radius - 1, 0.25, 1, xtol=1e-9)
            return at(share * fit.lam)
        fit = wider
    return Minimizer(fit.f, fit.offset, 0.0, fit.radius, fit.risk, max(fit.risk - least, 0.0))

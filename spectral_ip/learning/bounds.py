"""The bounds of De Vito et al., *Learning from Examples as an Inverse Problem* (2005), and a sharper one.

`size` is the number ℓ of examples, each bound holds with probability 1 − η, |y| ≤ M and K(x, x) ≤ κ².
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import as_array, as_count, as_positive
from spectral_ip.linalg.printing import legible


def psi(t: Any) -> Any:
    """Return ψ(t) = (t + √(t² + 4t))/2, the inverse of u ↦ u²/(1 + u).

    Parameters
    ----------
    t : float or array
        Not negative.

    Returns
    -------
    float or array
    """
    t = as_array(t, "t", real=True)
    if (t < 0).any():
        raise ValueError("psi is defined for t ≥ 0")
    return (t + np.sqrt(t) * np.sqrt(t + 4)) / 2


def concentration(size: int, eta: float, H: float, sigma: float) -> float:
    """Lemma 8: return δ with ‖mean ξ − Eξ‖ ≤ δ, for ξ in a Hilbert space with ‖ξ − Eξ‖ ≤ H and E‖ξ − Eξ‖² ≤ σ².

    Parameters
    ----------
    size : int
        The number ℓ of examples.
    eta : float
        The probability η, between 0 and 1, that the bound fails.
    H, sigma : float
        The bounds on the deviation of ξ and on its root mean square.

    Returns
    -------
    float

    References
    ----------
    De Vito, Rosasco, Caponnetto, De Giovannini and Odone, *Learning from Examples as an Inverse Problem* (2005).
    """
    rate = 2 * _log_odds(2, eta) / as_count(size, "size", least=1)
    H, sigma = as_positive(H, "H", zero=True), as_positive(sigma, "sigma", zero=True)
    return float(sigma * (sigma / H) * psi(rate * (H / sigma) ** 2)) if H and sigma else 0.0


def noise_bounds(size: int, eta: float, M: float, kappa: float) -> tuple[float, float]:
    """Theorem 3: return δ₁ = (Mκ/2)·ψ((8/ℓ)·log(4/η)) and δ₂ = (κ²/2)·ψ(…), also in the Hilbert–Schmidt norm.

    Parameters
    ----------
    size : int
        The number ℓ of examples.
    eta : float
        The probability η, between 0 and 1, that the bound fails.
    M : float
        A bound on |y|.
    kappa : float
        A bound on √K(x, x).

    Returns
    -------
    delta1, delta2 : float

    References
    ----------
    De Vito, Rosasco, Caponnetto, De Giovannini and Odone, *Learning from Examples as an Inverse Problem* (2005).
    """
    _log_odds(4, eta)
    M, kappa = as_positive(M, "the bound M on |y|", zero=True), as_positive(kappa, "kappa")
    unit = concentration(size, eta / 2, 2.0, 1.0)
    return M * kappa * unit, kappa * kappa * unit


def residual_bound(lam: float, delta1: float, delta2: float, M: float) -> float:
    """Theorem 2: return δ₁/(2√λ) + Mδ₂/(4λ), which bounds |‖Af_z^λ − Pg‖ − ‖Af^λ − Pg‖|.

    Parameters
    ----------
    lam : float
        λ > 0.
    delta1, delta2 : float
        The noise levels ‖A_x*y − A*g‖ and ‖A_x*A_x − A*A‖.
    M : float
        A bound on |y|.

    Returns
    -------
    float

    References
    ----------
    De Vito, Rosasco, Caponnetto, De Giovannini and Odone, *Learning from Examples as an Inverse Problem* (2005).
    """
    lam, M = as_positive(lam, "lam"), as_positive(M, "the bound M on |y|", zero=True)
    delta1, delta2 = as_positive(delta1, "delta1", zero=True), as_positive(delta2, "delta2", zero=True)
    return delta1 / (2 * math.sqrt(lam)) + M * delta2 / (4 * lam)


def risk_bound(
    lam: float, size: int, eta: float, M: float, kappa: float, approximation_error: float, printed: bool = False
) -> float:
    """Theorem 5: return (sample error + ‖Af^λ − Pg‖)², which bounds the excess risk.

    The sample error is what Theorems 2 and 3 give. With `printed` it is that of equation (16), twice as large.

    Parameters
    ----------
    lam : float
        λ > 0.
    size : int
        The number ℓ of examples.
    eta : float
        The probability η, between 0 and 1, that the bound fails.
    M : float
        A bound on |y|.
    kappa : float
        A bound on √K(x, x).
    approximation_error : float
        ‖Af^λ − Pg‖, as from `Population.approximation_error`.
    printed : bool
        Whether to keep the spare factor of 2 in equation (16).

    Returns
    -------
    float

    References
    ----------
    De Vito, Rosasco, Caponnetto, De Giovannini and Odone, *Learning from Examples as an Inverse Problem* (2005).

    Examples
    --------
    >>> round(sip.learning.risk_bound(0.01, 400, 0.05, M=1, kappa=1, approximation_error=0.05))
    27
    """
    sample_error = residual_bound(lam, *noise_bounds(size, eta, M, kappa), M) * (2 if printed else 1)
    return (sample_error + as_positive(approximation_error, "approximation_error", zero=True)) ** 2


def sample_size(
    epsilon: float, eta: float, lam: float, M: float, kappa: float, approximation_error: float, printed: bool = False
) -> int:
    """Return the least ℓ for which `risk_bound` is at most ε.

    Parameters
    ----------
    epsilon : float
        The excess risk ε to reach.
    eta : float
        The probability η, between 0 and 1, that the bound fails.
    lam : float
        λ > 0.
    M : float
        A bound on |y|.
    kappa : float
        A bound on √K(x, x).
    approximation_error : float
        ‖Af^λ − Pg‖, as from `Population.approximation_error`.
    printed : bool
        Whether to keep the spare factor of 2 in equation (16).

    Returns
    -------
    int

    Raises
    ------
    ValueError
        If the approximation error alone exceeds √ε.
    """
    room = math.sqrt(as_positive(epsilon, "epsilon")) - as_positive(
        approximation_error, "approximation_error", zero=True
    )
    if room <= 0:
        raise ValueError(f"at this λ the approximation error alone costs {approximation_error**2:.3g} ≥ ε; lower λ")
    M, kappa = as_positive(M, "the bound M on |y|"), as_positive(kappa, "kappa")
    u = room / (residual_bound(lam, M * kappa / 2, kappa**2 / 2, M) * (2 if printed else 1))
    return math.ceil(8 * _log_odds(4, eta) * (1 + u) / u**2)


def dimension_bound(
    size: int,
    eta: float,
    dimension: float,
    leverage: float,
    error: float,
    approximation_error: float,
    rms_error: float | None = None,
) -> float:
    """Return a bound on Tikhonov's excess risk from the effective dimension. The manual proves it.

    Parameters
    ----------
    size, eta
    dimension : float
        N(λ) = Tr T(T + λ)⁻¹, for T = A*A.
    leverage : float
        N∞(λ) = sup ⟨K_x, (T + λ)⁻¹K_x⟩, or anything larger, such as κ²/λ.
    error : float
        A bound on |y − f^λ(x)|.
    approximation_error : float
        ‖Af^λ − Pg‖.
    rms_error : float, optional
        A bound on the root of E[(y − f^λ(x))² | x]; by default, `error`.

    Returns
    -------
    float
        Infinite if the sample is too small for the bound to apply, which is below about 2N∞·log(2N/η).
    """
    N, top = as_positive(dimension, "dimension"), as_positive(leverage, "leverage")
    B = as_positive(error, "the bound on |y − f(x)|", zero=True)
    rms = B if rms_error is None else as_positive(rms_error, "rms_error", zero=True)
    odds = _log_odds(2, eta)
    deviation = concentration(size, eta / 2, 2 * B * math.sqrt(top), rms * math.sqrt(N))
    # Every t gives a valid θ, so a grid round the best one for small θ loses only a little sharpness.
    t = (math.sqrt(2 * (odds + math.log1p(N)) / (size * top)) * np.geomspace(0.1, 10, 200)).clip(max=10)
    exponent = size * top * (np.expm1(t) - t)
    level = odds + math.log(N) + exponent + np.log(-np.expm1(-exponent))
    # u = log(1 + e^level + u) is the root of eᵘ − 1 − u = e^level. From above, every iterate is an upper bound.
    u = 2 * np.logaddexp(0, level) + 2
    for _ in range(30):
        u = np.logaddexp(np.log1p(u), level)
    theta = float(np.min(u / (t * size)))
    return (deviation / (1 - theta) + approximation_error) ** 2 if theta < 1 else math.inf


@dataclass(frozen=True)
class Consistency:
    """The limits of λ(ℓ) and λ(ℓ)·√ℓ. It is true if they are 0 and ∞, as Theorem 5 needs."""

    lam: Any
    lam_root_size: Any

    def __bool__(self) -> bool:
        return bool(self.lam.is_zero and self.lam_root_size.is_infinite and self.lam_root_size.is_extended_positive)

    @legible
    def __repr__(self) -> str:
        verdict = "consistent" if self else "not covered by Theorem 5, which needs 0 and oo"
        return f"Consistency(λ → {self.lam}, λ√ℓ → {self.lam_root_size}: {verdict})"


def check_schedule(schedule: Any) -> Consistency:
    """Return whether Theorem 5 makes the schedule λ(ℓ) consistent.

    `schedule` is a function that can be called on a SymPy symbol, such as `lambda n: sympy.log(n) / n**0.5`, or a SymPy
    expression in one symbol. λ = O(ℓ⁻ᵇ), as the paper has it, is not enough: λ must not fall too fast either.

    Parameters
    ----------
    schedule : callable or SymPy expression

    Returns
    -------
    Consistency
        True if the schedule is consistent.

    Raises
    ------
    ValueError
        If SymPy cannot find the limits.

    Examples
    --------
    >>> bool(sip.learning.check_schedule(lambda n: n**-0.25))
    True
    """
    import sympy as sp

    n = sp.Symbol("ell", positive=True)
    try:
        lam = sp.sympify(schedule if isinstance(schedule, sp.Expr) else schedule(n), strict=True)
    except (TypeError, AttributeError) as error:
        raise TypeError(f"schedule must be a function written with arithmetic and SymPy functions ({error})") from None
    if len(lam.free_symbols) > 1:
        raise ValueError(f"the schedule {lam} must depend on the sample size alone")
    lam = lam.xreplace(
        {f: sp.Rational(repr(float(f))) for f in lam.atoms(sp.Float)} | dict.fromkeys(lam.free_symbols, n)
    )
    limits = [sp.limit(term, n, sp.oo) for term in (lam, lam * sp.sqrt(n))]
    if any(limit.has(sp.Limit, sp.AccumBounds, sp.nan) for limit in limits):
        raise ValueError(f"the limits of the schedule {lam} could not be decided")
    return Consistency(*limits)


def _log_odds(count: int, eta: float) -> float:
    if as_positive(eta, "eta") >= 1:
        raise ValueError(f"eta is a probability of failure and must be below 1, not {eta}")
    return math.log(count / eta)

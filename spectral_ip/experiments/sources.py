"""Problems whose solution has a known source smoothness."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from spectral_ip.experiments.noise import even_over_decades
from spectral_ip.experiments.problem import TestProblem
from spectral_ip.filters.index import Smoothness, as_smoothness, index_values
from spectral_ip.linalg.arrays import Array, as_count, as_positive
from spectral_ip.linalg.functions import tabulate
from spectral_ip.operators import Multiplication, SingularSystem, asoperator


def source(A: Any, smoothness: Smoothness, w: Any = None, name: str | None = None) -> TestProblem:
    """Return the problem with solution x = (A*A)^μ w or x = φ(A*A)w, for any operator.

    Parameters
    ----------
    A : Operator, or anything that `asoperator` takes
    smoothness : float or callable
        μ ≥ 0, or an index function φ(s) or φ(s, m) of s = σ², such as `lambda s, m: m.log(3 / s) ** -2`.
    w : element of the domain, optional
        The default has norm 1 and equal energy in each decade of φ(σ²), so that x is no smoother than φ says. It needs
        the singular system, as does any smoothness but a whole μ.
    name : str, optional
        The label in tables and plots.

    Returns
    -------
    TestProblem

    Raises
    ------
    ValueError
        If φ is not finite, non-negative and non-decreasing on the spectrum.

    Examples
    --------
    >>> import spectral_ip as sip
    >>> A = sip.problems.deriv2().operator
    >>> sip.problems.source(A, 1.5).smoothness
    1.5
    >>> logarithmic = sip.problems.source(A, lambda s, m: 1 / m.log(1 / s))
    """
    A, phi = asoperator(A), as_smoothness(smoothness)
    if w is None:
        system = A.svd().nonzero()
        x = system.V @ (_borderline(system, phi) * index_values(phi, system.s**2))
    elif not callable(phi) and phi.is_integer():
        x = w
        for _ in range(int(phi)):
            x = A.H @ (A @ x)
    else:
        x = A.function(partial(_on_spectrum, phi)) @ w
    if name is None:
        name = (
            f"source {getattr(phi, '__name__', 'φ').replace('<lambda>', 'φ')}" if callable(phi) else f"source μ={phi:g}"
        )
    radius = 1.0 if w is None else float(np.max(A.domain.norm(w))) or 1.0
    return TestProblem(A, x, name=name, smoothness=phi, radius=radius)


def _on_spectrum(phi: Smoothness, s: Array) -> Array:
    """Return φ(s), with the φ(0) = 0 at which a logarithm could not be evaluated."""
    values = np.zeros(np.shape(s))
    values[s > 0] = index_values(phi, s[s > 0])
    return values


def _borderline(system: SingularSystem, phi: Smoothness) -> Array:
    """Return the coefficients of a unit w for which the part of x below each λ is a fixed share of φ(λ)."""
    even = even_over_decades(system)
    if not callable(phi):
        return even
    s = system.s**2
    logs = np.log(index_values(phi, np.append(s, s / 2)).clip(1e-300)).reshape(2, -1)
    powers = (logs[0] - logs[1]).clip(0) / np.log(2)
    if not powers.any():
        return even
    energy = even**2 * powers * 2 * np.ptp(np.log(s))
    # Unlike a power, a logarithm is still large at the least singular value, whose vector stands for all below it.
    energy[s.argmin()] += 1 - powers[s.argmin()] / powers.max()
    return np.sqrt(energy / energy.sum()) if energy.any() else even


def diagonal(
    n: int = 256, decay: float | Callable[[Array], Any] = 2.0, smoothness: Smoothness = 0.5, name: str = "diagonal"
) -> TestProblem:
    """The sequence model yᵢ = σᵢxᵢ, with σᵢ = i^(−decay) or decay(i) for i = 1, …, n, and x from `source`.

    Parameters
    ----------
    n : int
        The number of unknowns.
    decay : float or callable
        The power of the decay, or σᵢ as a function of i.
    smoothness : float or callable
        μ or an index function, as for `source`.
    name : str
        The label in tables and plots.

    Returns
    -------
    TestProblem
    """
    i = np.arange(1.0, as_count(n, "n", least=1) + 1)
    sigma = tabulate(decay, "decay", i.shape, i) if callable(decay) else i ** -as_positive(decay, "decay", zero=True)
    return source(Multiplication(sigma), smoothness, name=name)

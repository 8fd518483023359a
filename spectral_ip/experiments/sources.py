"""Problems whose solution has a known source smoothness."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spectral_ip.experiments.noise import even_over_decades
from spectral_ip.experiments.problem import TestProblem
from spectral_ip.linalg.arrays import Array, as_count, as_positive
from spectral_ip.linalg.functions import tabulate
from spectral_ip.operators import Multiplication, asoperator


def source(A: Any, smoothness: float, w: Any = None, name: str | None = None) -> TestProblem:
    """Return the problem with solution x = (A*A)^μ w, for any operator.

    Parameters
    ----------
    A : Operator, or anything that `asoperator` takes
    smoothness : float
        μ ≥ 0.
    w : element of the domain, optional
        The default has norm 1 and equal energy in each decade of σ, so that x is no smoother than μ says. It needs the
        singular system, as does a μ that is not whole.
    name : str, optional
    """
    A, mu = asoperator(A), as_positive(smoothness, "smoothness", zero=True)
    if w is None:
        system = A.svd().nonzero()
        x = system.V @ (system.s ** (2 * mu) * even_over_decades(system))
    elif mu.is_integer():
        x = w
        for _ in range(int(mu)):
            x = A.H @ (A @ x)
    else:
        x = A.function(lambda s: s**mu) @ w
    return TestProblem(A, x, name=f"source μ={mu:g}" if name is None else name, smoothness=mu)


def diagonal(
    n: int = 256, decay: float | Callable[[Array], Any] = 2.0, smoothness: float = 0.5, name: str = "diagonal"
) -> TestProblem:
    """The sequence model yᵢ = σᵢxᵢ, with σᵢ = i^(−decay) or decay(i) for i = 1, …, n, and x from `source`."""
    i = np.arange(1.0, as_count(n, "n", least=1) + 1)
    sigma = tabulate(decay, "decay", i.shape, i) if callable(decay) else i ** -as_positive(decay, "decay", zero=True)
    return source(Multiplication(sigma), smoothness, name=name)

"""`prepare`, and the one-call forms `solve`, `path` and `iterate`."""

from collections.abc import Iterator
from typing import Any

from spectral_ip.linalg.bidiagonal import MOST_STEPS
from spectral_ip.operators import asoperator
from spectral_ip.operators.functional import shaped_like
from spectral_ip.regularization.iterations import Iterate
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.problem import FilterLike, Problem, RuleLike
from spectral_ip.regularization.routes.base import Settings
from spectral_ip.regularization.solution import Solution


def prepare(
    A: Any,
    *,
    noise: Any = None,
    covariance: Any = None,
    penalty: Any = None,
    prior: Any = None,
    nuisance: Any = None,
    bounds: Any = None,
    real: bool = False,
    method: str = "auto",
    seed: int = 0,
    tolerance: float | None = None,
    max_steps: int = MOST_STEPS,
) -> Problem:
    """Set up min ‖Ax + Nc − y‖² + λ‖L(x − x₀)‖², to be solved for many y.

    Parameters
    ----------
    A : Operator, array, sparse matrix, or SciPy or PyLops operator
    noise : float or array, optional
        The standard deviation of each data entry. It weights the data, and gives rules their noise level.
    covariance : matrix, optional
        The covariance of the flattened data, for correlated noise, in place of `noise`.
    penalty : Operator, matrix or Space, optional
        L, which may have a null space; or a space with the same elements, whose norm it is. By default, the domain's.
    prior : element of the domain, optional
        x₀.
    nuisance : data element, a list of them, or an array with a trailing axis, optional
        The columns of N: terms such as a baseline, fitted without penalty.
    bounds : pair, optional
        (lower, upper), each None, a number, an element or a callable. They bind the entries of x, and make it real.
    real : bool
        Seek real x and nuisance coefficients, though the operator or the data are complex.
    method : {"auto", "svd", "golub-kahan"}
        "svd" pays for a whole decomposition even of a large operator, which suits many later solves.
    seed : int
        For the random probes of the Golub–Kahan route.
    tolerance, max_steps : float and int
        That route stops when x changes by less than `tolerance`, by default 5e-6 (1e-8 for a dense matrix), relative
        to its norm. If it reaches `max_steps` first, it raises `ConvergenceError`.
    """
    model = Model.of(asoperator(A), noise, covariance, penalty, prior, nuisance, bounds, real)
    return Problem(model, Settings(method, seed, tolerance, max_steps))


def solve(A: Any, y: Any, filter: FilterLike = "tikhonov", rule: RuleLike = None, **options: Any) -> Solution:
    """Return the regularised solution x = g(A*A)A*y of Ax = y.

    Parameters
    ----------
    A : Operator, array, sparse matrix, or SciPy or PyLops operator
    y : element of the codomain
        A trailing axis holds separate right-hand sides, each of which gets its own parameter.
    filter : Filter or str
        With its parameter set, as in `Tikhonov(1e-4)`, it is applied as it is.
    rule : Rule or str, optional
        Chooses the parameter otherwise. The default needs no noise level.
    **options
        `noise`, `penalty`, `prior` and the others of `prepare`.

    Raises
    ------
    ParameterChoiceError
        If the rule has no answer. The default rule always has one.
    ConvergenceError
        If the problem is too large for an SVD, and the iteration does not settle in `max_steps`.
    """
    for name, example in (("lam", "Tikhonov(lam)"), ("rank", "TSVD(rank)"), ("iterations", "Landweber(iterations)")):
        if name in options:
            raise TypeError(f"{name} belongs to the filter: write solve(A, y, {example})")
    return prepare(shaped_like(A, y), **options).solve(y, filter, rule)


def path(A: Any, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None, **options: Any) -> Path:
    """Return the solutions at these `parameters`, or across the whole spectrum from the most regularised on."""
    return prepare(shaped_like(A, y), **options).path(y, filter, parameters)


def iterate(A: Any, y: Any, filter: FilterLike = "landweber", **options: Any) -> Iterator[Iterate]:
    """Yield the steps of Landweber, the ν-method, CGLS or iterated Tikhonov, using only A and A*.

    It stops at the filter's number of iterations. Without one it goes on for ever, or until CGLS has converged.
    """
    return prepare(shaped_like(A, y), **options).iterate(y, filter)

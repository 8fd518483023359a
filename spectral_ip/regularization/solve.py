"""`prepare`, and the one-call forms `solve`, `path` and `iterate`."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypedDict, TypeVar, Unpack

from spectral_ip.linalg.bidiagonal import MOST_STEPS
from spectral_ip.operators import asoperator
from spectral_ip.operators.functional import shaped_like
from spectral_ip.operators.nonlinear.maps import NonlinearOperator
from spectral_ip.operators.nonlinear.parametric import ParametricOperator
from spectral_ip.regularization.iterations import Iterate
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.outer.chosen_penalty import ChosenPenalty, chooser_of
from spectral_ip.regularization.outer.newton.gauss_newton import gauss_newton
from spectral_ip.regularization.outer.robust import RobustProblem
from spectral_ip.regularization.outer.settings.variable_projection import variable_projection
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.problem import FilterLike, Problem, RuleLike
from spectral_ip.regularization.routes.base import Settings
from spectral_ip.regularization.solution import Solution

F = TypeVar("F", bound=Callable[..., Any])


def prepare(
    A: Any,
    *,
    noise: Any = None,
    covariance: Any = None,
    penalty: Any = None,
    prior: Any = None,
    nuisance: Any = None,
    bounds: Any = None,
    constraints: Any = None,
    misfit: Any = None,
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
    penalty : Operator, matrix, Space, "auto", Penalties, TotalVariation or Sparsity, optional
        L, which may have a null space; or a space with the same elements, whose norm it is. By default, the domain's.
        "auto" chooses the smoothness, and `Penalties` the weights of several. The last two take the place of ‖L·‖².
    prior : element of the domain, optional
        x₀.
    nuisance : data element, a list of them, or an array with a trailing axis, optional
        The columns of N: terms such as a baseline, fitted without penalty.
    bounds : pair, optional
        (lower, upper), each None, a number, an element or a callable. They bind the entries of x, and make it real.
    constraints : pair, optional
        (C, d), for Cx = d. C is an operator, a matrix on the flattened entries, or one row: ∫x = 1 is `(X.weights, 1)`.
    misfit : {"gaussian", "poisson", "robust"} or Poisson, optional
        "poisson" is for counts. "robust" discounts outliers, which the solution's `robust_weights` then show.
    real : bool
        Seek real x and nuisance coefficients, though the operator or the data are complex.
    method : {"auto", "svd", "golub-kahan"}
        "svd" pays for a whole decomposition even of a large operator, which suits many later solves.
    seed : int
        For the random probes of the Golub–Kahan route.
    tolerance, max_steps : float and int
        That route stops when x changes by less than `tolerance`, by default 5e-6 (1e-8 for a dense matrix), relative
        to its norm. If it reaches `max_steps` first, it raises `ConvergenceError`. A large problem with terms that
        are not quadratic is solved to about `tolerance`, by default 1e-4, in ten times `max_steps`. With counts,
        `TotalVariation` or `Sparsity` the default is 2e-3 if a rule chooses λ, which is far less certain than that.

    Returns
    -------
    Problem
        Its `solve`, `path` and `iterate` take the data.
    """
    robust = isinstance(misfit, str) and misfit == "robust"
    choose = chooser_of(penalty)
    terms = None if choose else penalty, prior, nuisance, bounds, real, None if robust else misfit, constraints
    model = Model.of(asoperator(A), noise, covariance, *terms)
    problem = (RobustProblem if robust else Problem)(model, Settings(method, seed, tolerance, max_steps))
    return ChosenPenalty(problem, choose) if choose else problem


class Options(TypedDict, total=False):
    """The keywords of `prepare`, as an editor or a type checker sees them."""

    noise: Any
    covariance: Any
    penalty: Any
    prior: Any
    nuisance: Any
    bounds: Any
    constraints: Any
    misfit: Any
    real: bool
    method: str
    seed: int
    tolerance: float | None
    max_steps: int


def _showing_options(function: F) -> F:
    """List the same keywords in the signature that `help` and notebooks read."""
    own, options = inspect.signature(function), list(inspect.signature(prepare).parameters.values())[1:]
    vars(function)["__signature__"] = own.replace(parameters=[*list(own.parameters.values())[:-1], *options])
    return function


@_showing_options
def solve(
    A: Any,
    y: Any,
    filter: FilterLike = "tikhonov",
    rule: RuleLike = None,
    *,
    start: Any = None,
    **options: Unpack[Options],
) -> Solution:
    """Return the regularised solution x = g(A*A)A*y of Ax = y.

    Parameters
    ----------
    A : Operator, array, sparse matrix, or SciPy or PyLops operator
        Or a `NonlinearOperator`, inverted by Gauss–Newton steps; or a `ParametricOperator`, whose settings are found
        too. Both take one right-hand side.
    y : element of the codomain
        A trailing axis holds separate right-hand sides, each of which gets its own parameter.
    filter : Filter or str
        With its parameter set, as in `Tikhonov(1e-4)`, it is applied as it is.
    rule : Rule or str, optional
        Chooses the parameter otherwise. The default needs no noise level.
    start : element of the domain, optional
        Where the steps of a `NonlinearOperator` begin. By default, at the `prior`.
    **options
        `noise`, `penalty`, `prior` and the others of `prepare`.

    Returns
    -------
    Solution

    Raises
    ------
    ParameterChoiceError
        If the rule has no answer. The default rule always has one.
    ConvergenceError
        If the problem is nonlinear or too large for a direct method, and the iteration does not settle in `max_steps`.

    Examples
    --------
    >>> sip.solve(np.eye(2), [4, -2], sip.Tikhonov(1), bounds=(0, None)).x
    array([2., 0.])
    """
    for name, example in (("lam", "Tikhonov(lam)"), ("rank", "TSVD(rank)"), ("iterations", "Landweber(iterations)")):
        if name in options:
            raise TypeError(f"{name} belongs to the filter: write solve(A, y, {example})")
    if isinstance(A, NonlinearOperator):
        return gauss_newton(A, y, filter, rule, prepare, start, **options)
    if start is not None:
        raise TypeError("start= is for a NonlinearOperator; x₀ is prior=, and a ParametricOperator has its own start")
    if isinstance(A, ParametricOperator):
        return variable_projection(A, y, filter, rule, prepare, **options)
    return prepare(shaped_like(A, y), **options).solve(y, filter, rule)


@_showing_options
def path(A: Any, y: Any, filter: FilterLike = "tikhonov", parameters: Any = None, **options: Unpack[Options]) -> Path:
    """Return the solutions of Ax = y over a range of the parameter.

    Parameters
    ----------
    A, y, filter
        As for `solve`, with one right-hand side and a filter whose parameter is not set.
    parameters : array, optional
        The values wanted. By default they run across the whole spectrum, from the most regularised on.
    **options
        `noise`, `penalty`, `prior` and the others of `prepare`.

    Returns
    -------
    Path
        `path[i]` is the i-th `Solution`.

    Examples
    --------
    >>> sip.path(np.eye(1), [4], parameters=[3, 1]).x
    array([[1., 2.]])
    """
    return prepare(shaped_like(A, y), **options).path(y, filter, parameters)


@_showing_options
def iterate(A: Any, y: Any, filter: FilterLike = "landweber", **options: Unpack[Options]) -> Iterator[Iterate]:
    """Yield the steps of Landweber, the ν-method, CGLS or iterated Tikhonov, using only A and A*.

    It stops at the filter's number of iterations. Without one it goes on for ever, or until CGLS has converged.

    Parameters
    ----------
    A, y, filter
        As for `solve`.
    **options
        Those of `prepare` that leave the problem quadratic.

    Yields
    ------
    Iterate
        With `iteration`, `x` and `residual_norm`.
    """
    return prepare(shaped_like(A, y), **options).iterate(y, filter)

"""The test problems that have a name."""

from collections.abc import Callable

from spectral_ip.experiments import classical, imaging, nonlinear, sources
from spectral_ip.experiments.problem import TestProblem

PROBLEMS: dict[str, Callable[..., TestProblem]] = {
    "shaw": classical.shaw,
    "phillips": classical.phillips,
    "deriv2": classical.deriv2,
    "baart": classical.baart,
    "heat": classical.heat,
    "gravity": classical.gravity,
    "foxgood": classical.foxgood,
    "wing": classical.wing,
    "i_laplace": classical.i_laplace,
    "volterra": classical.volterra,
    "abel": classical.abel,
    "diagonal": sources.diagonal,
    "deblur": imaging.deblur,
    "tomography": imaging.tomography,
}
"""Each takes its size as the first argument, and has a default for it."""

NONLINEAR_PROBLEMS: dict[str, Callable[..., TestProblem]] = {
    "autoconvolution": nonlinear.autoconvolution,
    "potential": nonlinear.potential,
    "conductivity": nonlinear.conductivity,
    "interface": nonlinear.interface,
}
"""Likewise, those whose operator is a `NonlinearOperator`."""


def named(name: str, n: int | None = None) -> TestProblem:
    """Return the test problem of this name, at size n or at its own default.

    Parameters
    ----------
    name : str
        A key of `PROBLEMS` or `NONLINEAR_PROBLEMS`.
    n : int, optional
        The size.

    Returns
    -------
    TestProblem

    Raises
    ------
    ValueError
        If the name is unknown.
    """
    known = PROBLEMS | NONLINEAR_PROBLEMS
    if name not in known:
        raise ValueError(f"unknown problem {name!r}; choose from {', '.join(known)}")
    return known[name]() if n is None else known[name](n)

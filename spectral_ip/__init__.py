"""An operator-theoretic spectral toolkit for linear inverse problems.

Describe an operator once, with its spaces; every filter, rule, diagnostic and proof then applies to it.
"""

import importlib
from types import ModuleType

from spectral_ip import kernels, problems
from spectral_ip.filters import (
    CGLS,
    TSVD,
    Filter,
    IteratedTikhonov,
    IterativeFilter,
    Landweber,
    NuMethod,
    Showalter,
    Tikhonov,
)
from spectral_ip.operators import (
    Convolution,
    Derivative,
    FiniteRankOperator,
    FunctionOperator,
    Gradient,
    Identity,
    IntegralOperator,
    Laplacian,
    MatrixOperator,
    Multiplication,
    Operator,
    SamplingOperator,
    SingularSystem,
    asoperator,
    check_adjoint,
    hstack,
    kron,
    vstack,
)
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.problem import Problem, iterate, path, prepare, solve
from spectral_ip.regularization.rules import GCV, Auto, Discrepancy, Rule
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.spectrum import Spectrum
from spectral_ip.spaces import L2, RKHS, CoordinateSpace, Euclidean, KernelExpansion, Sobolev, Space

__all__ = [
    "CGLS",
    "GCV",
    "L2",
    "RKHS",
    "TSVD",
    "Auto",
    "ConvergenceError",
    "Convolution",
    "CoordinateSpace",
    "Derivative",
    "Discrepancy",
    "Euclidean",
    "Filter",
    "FiniteRankOperator",
    "FunctionOperator",
    "Gradient",
    "Identity",
    "IntegralOperator",
    "IteratedTikhonov",
    "IterativeFilter",
    "KernelExpansion",
    "Landweber",
    "Laplacian",
    "MatrixOperator",
    "Multiplication",
    "NuMethod",
    "Operator",
    "ParameterChoiceError",
    "Path",
    "Problem",
    "Rule",
    "SamplingOperator",
    "Showalter",
    "SingularSystem",
    "Sobolev",
    "Solution",
    "Space",
    "Spectrum",
    "Tikhonov",
    "asoperator",
    "check_adjoint",
    "hstack",
    "iterate",
    "kernels",
    "kron",
    "path",
    "prepare",
    "problems",
    "solve",
    "vstack",
]

_LAZY = ("learning", "plot", "symbolic")


def __getattr__(name: str) -> ModuleType:
    """Load the subpackages with heavy dependencies on first use."""
    if name in _LAZY:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

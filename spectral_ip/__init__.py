"""An operator-theoretic spectral toolkit for linear inverse problems.

Describe an operator once, with its spaces; every filter, rule, diagnostic and proof then applies to it.
"""

import importlib
from types import ModuleType

from spectral_ip import kernels, problems
from spectral_ip.experiments.compare import compare
from spectral_ip.experiments.study import Study
from spectral_ip.filters import (
    CGLS,
    TSVD,
    Filter,
    FractionalTikhonov,
    IteratedTikhonov,
    IterativeFilter,
    Landweber,
    Lavrentiev,
    Nesterov,
    NuMethod,
    RecurrenceFilter,
    Showalter,
    Tikhonov,
)
from spectral_ip.linalg.underflow import allow_underflow
from spectral_ip.operators import (
    Convolution,
    Derivative,
    Eigensystem,
    FiniteRankOperator,
    FunctionOperator,
    GeneralizedSystem,
    Gradient,
    Identity,
    Inclusion,
    IntegralOperator,
    Laplacian,
    MatrixOperator,
    Multiplication,
    Operator,
    SamplingOperator,
    Seminorm,
    SingularSystem,
    asoperator,
    check_adjoint,
    gsvd,
    hilbert_scale,
    hstack,
    kron,
    vstack,
)
from spectral_ip.operators.nonlinear.maps import NonlinearOperator, check_jacobian
from spectral_ip.operators.nonlinear.parametric import ParametricOperator
from spectral_ip.regularization.errors import ConvergenceError, ParameterChoiceError
from spectral_ip.regularization.families.base import Candidates
from spectral_ip.regularization.families.spectrum import Spectrum
from spectral_ip.regularization.model.counts import Poisson, RichardsonLucy
from spectral_ip.regularization.model.edges import TotalVariation
from spectral_ip.regularization.model.penalties import Penalties
from spectral_ip.regularization.model.sparsity import Sparsity
from spectral_ip.regularization.path import Path
from spectral_ip.regularization.problem import Problem
from spectral_ip.regularization.rules import (
    GCV,
    NCP,
    UPRE,
    APriori,
    Auto,
    Discrepancy,
    FirstCrossing,
    HankeRaus,
    Ivanov,
    LCurve,
    LeaveOneOut,
    Lepskii,
    MarginalLikelihood,
    MonotoneError,
    NoiseAwareRule,
    Oracle,
    QuasiOptimality,
    RausGfrerer,
    RobustGCV,
    Rule,
)
from spectral_ip.regularization.rules.search import Curve
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.solve import iterate, path, prepare, solve
from spectral_ip.regularization.uncertainty.diagnostics import Diagnostics
from spectral_ip.regularization.uncertainty.spread import Spread
from spectral_ip.spaces import L2, RKHS, CoordinateSpace, Euclidean, KernelExpansion, Sobolev, Space

__all__ = [
    "CGLS",
    "GCV",
    "L2",
    "NCP",
    "RKHS",
    "TSVD",
    "UPRE",
    "APriori",
    "Auto",
    "Candidates",
    "ConvergenceError",
    "Convolution",
    "CoordinateSpace",
    "Derivative",
    "Diagnostics",
    "Discrepancy",
    "Eigensystem",
    "Euclidean",
    "Filter",
    "FiniteRankOperator",
    "FirstCrossing",
    "FractionalTikhonov",
    "FunctionOperator",
    "GeneralizedSystem",
    "Gradient",
    "HankeRaus",
    "Identity",
    "Inclusion",
    "IntegralOperator",
    "IteratedTikhonov",
    "IterativeFilter",
    "Ivanov",
    "KernelExpansion",
    "LCurve",
    "Landweber",
    "Laplacian",
    "Lavrentiev",
    "LeaveOneOut",
    "Lepskii",
    "MarginalLikelihood",
    "MatrixOperator",
    "MonotoneError",
    "Multiplication",
    "Nesterov",
    "NoiseAwareRule",
    "NonlinearOperator",
    "NuMethod",
    "Operator",
    "Oracle",
    "ParameterChoiceError",
    "ParametricOperator",
    "Path",
    "Penalties",
    "Poisson",
    "Problem",
    "QuasiOptimality",
    "RausGfrerer",
    "RecurrenceFilter",
    "RichardsonLucy",
    "RobustGCV",
    "Rule",
    "SamplingOperator",
    "Seminorm",
    "Showalter",
    "SingularSystem",
    "Sobolev",
    "Solution",
    "Space",
    "Sparsity",
    "Spectrum",
    "Spread",
    "Study",
    "Tikhonov",
    "TotalVariation",
    "asoperator",
    "check_adjoint",
    "check_jacobian",
    "compare",
    "gsvd",
    "hilbert_scale",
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
allow_underflow(globals(), Curve)

_LAZY = ("learning", "plot", "symbolic")


def __getattr__(name: str) -> ModuleType:
    """Load the subpackages with heavy dependencies on first use."""
    if name in _LAZY:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

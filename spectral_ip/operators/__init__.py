"""Operators between Hilbert spaces, their algebra and their singular systems."""

# The base class reaches the algebra and the decompositions through this package, since they build on it.
from spectral_ip.operators import algebra, decompose, matrix, portable, singular
from spectral_ip.operators.base import Operator
from spectral_ip.operators.checks import check_adjoint
from spectral_ip.operators.derivative import Derivative
from spectral_ip.operators.elementary import Identity, Multiplication
from spectral_ip.operators.finite_rank import FiniteRankOperator
from spectral_ip.operators.functional import FunctionOperator, asoperator
from spectral_ip.operators.integral import IntegralOperator
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.sampling import SamplingOperator
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.operators.stack import hstack, vstack

__all__ = [
    "Derivative",
    "FiniteRankOperator",
    "FunctionOperator",
    "Identity",
    "IntegralOperator",
    "MatrixOperator",
    "Multiplication",
    "Operator",
    "SamplingOperator",
    "SingularSystem",
    "algebra",
    "asoperator",
    "check_adjoint",
    "decompose",
    "hstack",
    "matrix",
    "portable",
    "singular",
    "vstack",
]

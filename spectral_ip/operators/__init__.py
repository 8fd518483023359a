"""Operators between Hilbert spaces, their algebra and their singular systems."""

# The base class reaches the algebra and the decompositions through this package, since they build on it.
from spectral_ip.operators import algebra, banded, decompose, functional, harmonic, singular
from spectral_ip.operators.base import Operator
from spectral_ip.operators.calculus import actions, eigen, inverse, norms, power, refinement, trace
from spectral_ip.operators.calculus.eigen import Eigensystem
from spectral_ip.operators.calculus.generalized import GeneralizedSystem, gsvd
from spectral_ip.operators.calculus.scale import hilbert_scale
from spectral_ip.operators.checks import check_adjoint
from spectral_ip.operators.differential.derivative import Derivative
from spectral_ip.operators.differential.gradient import Gradient, Laplacian
from spectral_ip.operators.differential.seminorm import Seminorm
from spectral_ip.operators.elementary import Identity, Multiplication
from spectral_ip.operators.finite_rank import FiniteRankOperator
from spectral_ip.operators.functional import FunctionOperator, asoperator
from spectral_ip.operators.integrals.convolution import Convolution
from spectral_ip.operators.integrals.integral import IntegralOperator
from spectral_ip.operators.kronecker import kron
from spectral_ip.operators.matrix import MatrixOperator
from spectral_ip.operators.rkhs.inclusion import Inclusion
from spectral_ip.operators.rkhs.sampling import SamplingOperator
from spectral_ip.operators.singular import SingularSystem
from spectral_ip.operators.stack import hstack, vstack

__all__ = [
    "Convolution",
    "Derivative",
    "Eigensystem",
    "FiniteRankOperator",
    "FunctionOperator",
    "GeneralizedSystem",
    "Gradient",
    "Identity",
    "Inclusion",
    "IntegralOperator",
    "Laplacian",
    "MatrixOperator",
    "Multiplication",
    "Operator",
    "SamplingOperator",
    "Seminorm",
    "SingularSystem",
    "actions",
    "algebra",
    "asoperator",
    "banded",
    "check_adjoint",
    "decompose",
    "eigen",
    "functional",
    "gsvd",
    "harmonic",
    "hilbert_scale",
    "hstack",
    "inverse",
    "kron",
    "norms",
    "power",
    "refinement",
    "singular",
    "trace",
    "vstack",
]

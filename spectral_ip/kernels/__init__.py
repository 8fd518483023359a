"""Positive definite kernels and their blocked evaluation."""

from spectral_ip.kernels.base import Constant, Kernel
from spectral_ip.kernels.custom import Custom, Features, Precomputed
from spectral_ip.kernels.radial import Gaussian, Laplace, Matern, Periodic
from spectral_ip.kernels.standard import Linear, Min, Polynomial
from spectral_ip.linalg.underflow import allow_underflow

__all__ = [
    "Constant",
    "Custom",
    "Features",
    "Gaussian",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Min",
    "Periodic",
    "Polynomial",
    "Precomputed",
]
allow_underflow(globals())

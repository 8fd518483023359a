"""Positive definite kernels and their blocked evaluation."""

from spectral_ip.kernels.base import Kernel
from spectral_ip.kernels.standard import Gaussian, Min

__all__ = ["Gaussian", "Kernel", "Min"]

"""Hilbert spaces: each owns its inner product."""

from spectral_ip.spaces.base import Block, CoordinateSpace, Space, coordinates
from spectral_ip.spaces.euclidean import DirectSum, Euclidean, sample_space
from spectral_ip.spaces.functions import L2, FunctionSpace
from spectral_ip.spaces.rkhs import RKHS, KernelExpansion
from spectral_ip.spaces.sobolev import Sobolev

__all__ = [
    "L2",
    "RKHS",
    "Block",
    "CoordinateSpace",
    "DirectSum",
    "Euclidean",
    "FunctionSpace",
    "KernelExpansion",
    "Sobolev",
    "Space",
    "coordinates",
    "sample_space",
]

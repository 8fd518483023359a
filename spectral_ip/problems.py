"""Test problems with known solutions, and noise models for them."""

from spectral_ip.experiments.catalogue import NONLINEAR_PROBLEMS, PROBLEMS, named
from spectral_ip.experiments.classical import (
    abel,
    baart,
    deriv2,
    foxgood,
    gravity,
    heat,
    i_laplace,
    phillips,
    shaw,
    volterra,
    wing,
)
from spectral_ip.experiments.imaging import deblur, gaussian_psf, parallel_beam, phantom, tomography
from spectral_ip.experiments.noise import NOISES, Noise, worst_case_noise
from spectral_ip.experiments.nonlinear import autoconvolution, conductivity, interface, potential
from spectral_ip.experiments.problem import TestProblem
from spectral_ip.experiments.sources import diagonal, source
from spectral_ip.linalg.underflow import allow_underflow

__all__ = [
    "NOISES",
    "NONLINEAR_PROBLEMS",
    "PROBLEMS",
    "Noise",
    "TestProblem",
    "abel",
    "autoconvolution",
    "baart",
    "conductivity",
    "deblur",
    "deriv2",
    "diagonal",
    "foxgood",
    "gaussian_psf",
    "gravity",
    "heat",
    "i_laplace",
    "interface",
    "named",
    "parallel_beam",
    "phantom",
    "phillips",
    "potential",
    "shaw",
    "source",
    "tomography",
    "volterra",
    "wing",
    "worst_case_noise",
]
allow_underflow(globals())

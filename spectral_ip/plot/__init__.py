"""Plots. Each takes an optional `ax`, and returns the axes that it drew on."""

from spectral_ip.linalg.underflow import allow_underflow
from spectral_ip.plot.convergence import rates
from spectral_ip.plot.elements import reconstruction
from spectral_ip.plot.operators import filter_factors, picard, singular_functions, singular_values
from spectral_ip.plot.outer import history
from spectral_ip.plot.parameters import bias_variance, criterion, lcurve, semiconvergence
from spectral_ip.plot.studies import comparison, overview

__all__ = [
    "bias_variance",
    "comparison",
    "criterion",
    "filter_factors",
    "history",
    "lcurve",
    "overview",
    "picard",
    "rates",
    "reconstruction",
    "semiconvergence",
    "singular_functions",
    "singular_values",
]
allow_underflow(globals())

"""The statistical model behind the default rule: which part of the data is signal, and what a filter then costs."""

from spectral_ip.regularization.posterior.risk import Risk, risk_of
from spectral_ip.regularization.posterior.well_posed import is_differential, is_not_noise, is_regression

__all__ = ["Risk", "is_differential", "is_not_noise", "is_regression", "risk_of"]

"""The statistical model behind the default rule: which part of the data is signal, and what a filter then costs."""

from spectral_ip.regularization.posterior.risk import Risk, risk_of

__all__ = ["Risk", "risk_of"]

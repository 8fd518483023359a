"""Learning from examples as an inverse problem: risks, noise levels, bounds and estimators."""

import importlib
from typing import TYPE_CHECKING, Any

from spectral_ip.learning.bayes import Posterior, posterior
from spectral_ip.learning.bounds import (
    Consistency,
    check_schedule,
    concentration,
    dimension_bound,
    noise_bounds,
    psi,
    residual_bound,
    risk_bound,
    sample_size,
)
from spectral_ip.learning.distribution import Distribution
from spectral_ip.learning.erm import Minimizer, minimize_risk, svm
from spectral_ip.learning.losses import (
    Absolute,
    EpsilonInsensitive,
    Hinge,
    Loss,
    Square,
    Stability,
    ZeroOne,
    cv_stability,
    empirical_risk,
)
from spectral_ip.learning.morozov import Morozov
from spectral_ip.learning.population import NoiseLevels, Population
from spectral_ip.learning.smooth_filters import filter_constants, filter_residual_bound
from spectral_ip.linalg.underflow import allow_underflow

if TYPE_CHECKING:
    from spectral_ip.learning.estimators import RegressionPath, SpectralClassifier, SpectralRegressor

__all__ = [
    "Absolute",
    "Consistency",
    "Distribution",
    "EpsilonInsensitive",
    "Hinge",
    "Loss",
    "Minimizer",
    "Morozov",
    "NoiseLevels",
    "Population",
    "Posterior",
    "RegressionPath",
    "SpectralClassifier",
    "SpectralRegressor",
    "Square",
    "Stability",
    "ZeroOne",
    "check_schedule",
    "concentration",
    "cv_stability",
    "dimension_bound",
    "empirical_risk",
    "filter_constants",
    "filter_residual_bound",
    "minimize_risk",
    "noise_bounds",
    "posterior",
    "psi",
    "residual_bound",
    "risk_bound",
    "sample_size",
    "svm",
]
allow_underflow(globals())


def __getattr__(name: str) -> Any:
    """Load the estimators, and with them scikit-learn, on first use."""
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

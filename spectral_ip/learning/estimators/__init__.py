"""scikit-learn estimators. This is the only part of the package that imports scikit-learn."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'the estimators and the SVM need scikit-learn; in a clone of spectral_ip, run pip install ".[learn]"'
    ) from error

from spectral_ip.learning.estimators.models import RegressionPath, SpectralClassifier, SpectralRegressor
from spectral_ip.linalg.underflow import allow_underflow

__all__ = ["RegressionPath", "SpectralClassifier", "SpectralRegressor"]
allow_underflow(globals())

"""libsvm, as scikit-learn ships it."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, SVR

from spectral_ip.linalg.arrays import Array


def solve_dual(gram: Array, y: Array, C: float, epsilon: float | None) -> tuple[Array, float]:
    """Return the coefficients and the offset of the SVM; or, with `epsilon`, of support vector regression."""
    options = {"kernel": "precomputed", "C": C, "tol": 1e-8, "max_iter": 100 * len(y) + 10_000}
    machine = SVC(**options) if epsilon is None else SVR(epsilon=epsilon, **options)
    with warnings.catch_warnings():
        # The caller judges the answer by its duality gap.
        warnings.simplefilter("ignore", ConvergenceWarning)
        machine.fit(gram, y)
    coefficients = np.zeros(len(y))
    coefficients[machine.support_] = machine.dual_coef_[0]
    return coefficients, float(machine.intercept_[0])

"""The functions that a filter's formulas may use.

A filter is written against a namespace `m`, so the same lines run on arrays, in mpmath and in sympy.
"""

from typing import Any

import numpy as np

from spectral_ip.linalg import jacobi


class Namespace:
    """The math namespace, here on NumPy arrays. Subclasses supply other kinds of number."""

    def exp(self, x: Any) -> Any:
        """eˣ"""
        return np.exp(x)

    def expm1(self, x: Any) -> Any:
        """eˣ − 1"""
        return np.expm1(x)

    def exprel(self, x: Any) -> Any:
        """(eˣ − 1)/x, and 1 at x = 0"""
        # SciPy's exprel is not vectorised, and takes several times as long.
        zero = np.asarray(x) == 0
        return (np.expm1(x) + zero) / (x + zero)

    def log(self, x: Any) -> Any:
        """log x"""
        return np.log(x)

    def log1p(self, x: Any) -> Any:
        """log(1 + x)"""
        return np.log1p(x)

    def sqrt(self, x: Any) -> Any:
        """√x"""
        return np.sqrt(x)

    def abs(self, x: Any) -> Any:
        """|x|"""
        return np.abs(x)

    def minimum(self, a: Any, b: Any) -> Any:
        """The smaller of a and b"""
        return np.minimum(a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        """The larger of a and b"""
        return np.maximum(a, b)

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        """a where the condition holds, otherwise b"""
        return np.where(condition, a, b)

    def pow1p(self, x: Any, k: Any) -> Any:
        """(1 + x)ᵏ"""
        return self._power(np.exp, x, k, 0)

    def powrel(self, x: Any, k: Any) -> Any:
        """((1 + x)ᵏ − 1)/x, and k at x = 0"""
        ratio = self._power(np.expm1, x, k, 1) / np.where(x == 0, 1, x)
        return np.where(x == 0, k, ratio) if np.any(x == 0) else ratio

    def jacobi(self, k: Any, alpha: Any, s: Any) -> Any:
        """The Jacobi polynomial P_k^(α,−½)(1 − 2s), scaled to 1 at s = 0"""
        return jacobi.jacobi(k, alpha, s)

    def jacobirel(self, k: Any, alpha: Any, s: Any) -> Any:
        """(1 − jacobi(k, α, s))/s"""
        return jacobi.jacobirel(k, alpha, s)

    @staticmethod
    def _power(exponential: Any, x: Any, k: Any, less: int) -> Any:
        positive, real = np.asarray(x) > -1, np.asarray(x) >= -1
        # This stands for log 0: it gives 0 for any k > 0, and 1 for k = 0. Landweber's default step meets it at σ₁.
        logarithm = np.where(positive, np.log1p(np.where(positive, x, 0)), -1e200)
        result = np.asarray(exponential(k * logarithm))
        if not real.all():
            x, k, rest = np.broadcast_arrays(x, np.asarray(k, float), ~real)
            result[rest] = (1.0 + x[rest]) ** k[rest] - less
        return result


ARRAYS = Namespace()

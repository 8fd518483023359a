"""The functions that a filter's formulas may use.

A filter is written against a namespace `m`, so the same lines run on arrays, in mpmath and in sympy.
"""

from typing import Any

import numpy as np
from scipy import special

from spectral_ip.linalg import jacobi


class Namespace:
    """The math namespace, here on NumPy arrays. Subclasses supply other kinds of number."""

    pi: Any = np.pi
    e: Any = np.e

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

    def sin(self, x: Any) -> Any:
        """sin x"""
        return np.sin(x)

    def cos(self, x: Any) -> Any:
        """cos x"""
        return np.cos(x)

    def tan(self, x: Any) -> Any:
        """tan x"""
        return np.tan(x)

    def atan(self, x: Any) -> Any:
        """arctan x"""
        return np.arctan(x)

    def sinh(self, x: Any) -> Any:
        """sinh x"""
        return np.sinh(x)

    def cosh(self, x: Any) -> Any:
        """cosh x"""
        return np.cosh(x)

    def tanh(self, x: Any) -> Any:
        """tanh x"""
        return np.tanh(x)

    def erf(self, x: Any) -> Any:
        """The error function"""
        return special.erf(x)

    def erfc(self, x: Any) -> Any:
        """1 − erf x"""
        return special.erfc(x)

    def gamma(self, x: Any) -> Any:
        """Γ(x)"""
        return special.gamma(x)

    def loggamma(self, x: Any) -> Any:
        """log Γ(x), for x > 0"""
        return special.gammaln(x)

    def sinc(self, x: Any) -> Any:
        """sin(x)/x, and 1 at x = 0"""
        zero = np.asarray(x) == 0
        return (np.sin(x) + zero) / (x + zero)

    def besselj(self, nu: Any, x: Any) -> Any:
        """The Bessel function J_ν(x)"""
        return special.jv(nu, x)

    def bessel(self, nu: Any, x: Any) -> Any:
        """Γ(ν + 1)·(2/x)^ν·J_ν(x), which is 1 at x = 0: the residual of a flow with the damping (2ν + 1)/t"""
        return special.hyp0f1(nu + 1.0, -np.square(x / 2))

    def besselrel(self, nu: Any, x: Any) -> Any:
        """(1 − bessel(ν, x))/x², and 1/(4ν + 4) at x = 0"""
        z = np.square(x / 2)
        near = z < nu + 1
        small, series = np.where(near, z, 0), 1.0
        # The k-th term of the power series is below 1/k! there.
        for k in range(20, 1, -1):
            series = 1 - small * series / (k * (nu + k))
        return np.where(near, series / (nu + 1), (1 - self.bessel(nu, x)) / np.where(near, 1, z)) / 4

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

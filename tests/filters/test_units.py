"""A user's filter gives the same solution in any units, whatever power of s its λ is."""

from dataclasses import dataclass

import numpy as np
import pytest
from enrolled import gravity

import spectral_ip as sip

A, _, Y = gravity(16)
U, SIGMA, VT = np.linalg.svd(A)
FACTORS = {
    "rational": lambda s, lam, d, m: s**d / (s**d + lam),
    "root": lambda s, lam, d, m: s / (s + lam ** (1 / d)),
    "exponential": lambda s, lam, d, m: -m.expm1(-(s**d) / lam),
    "sharp": lambda s, lam, d, m: m.where(s**d > 1.3 * lam, 1, 0),
    "ramp": lambda s, lam, d, m: m.minimum(1e-3 * s**d / lam, 1),
}


@dataclass(frozen=True)
class Power(sip.Filter):
    lam: float | None = None
    shape: str = "rational"
    d: float = 1.0

    def g(self, s, m):
        return FACTORS[self.shape](s, self.lam, self.d, m) / s


@pytest.mark.parametrize("shape", FACTORS)
@pytest.mark.parametrize("d", [0.1, 1 / 3, 0.75, 1.001, np.pi / 2, 2, 4.7])
def test_any_real_power(shape, d):
    solutions = {
        c: sip.solve(c * A, c * Y, Power(None, shape, d), sip.APriori(0.05 * c, smoothness=0.5, radius=1 / c))
        for c in (1e-9, 1, 1e3)
    }
    for c, solution in solutions.items():
        assert solution.parameter == pytest.approx(solutions[1].parameter * c ** (2 * d), rel=1e-9, abs=0)
        f = FACTORS[shape]((c * SIGMA) ** 2, solution.parameter, d, np)
        assert solution.x.any()
        assert solution.x == pytest.approx(VT.T @ (f / SIGMA * (U.T @ Y)), rel=1e-6)


def test_a_filter_with_a_constant_that_has_units_is_applied_as_written():
    class Damped(sip.Filter):
        def g(self, s, m):
            return 1 / (s + self.lam * (1 + s**2))

    s = SIGMA**2
    assert sip.solve(A, Y, Damped(0.01)).x == pytest.approx(VT.T @ (SIGMA / (s + 0.01 * (1 + s**2)) * (U.T @ Y)))

import math

import mpmath
import pytest

import spectral_ip as sip
from spectral_ip.symbolic import PreciseOperator


def laplace(s, t):
    return mpmath.exp(-s * t)


def close(value, truth, digits):
    with mpmath.workdps(60):
        return abs(value / mpmath.mpf(truth() if callable(truth) else truth) - 1) < mpmath.mpf(10) ** -digits


def test_the_laplace_spectrum_to_25_digits():
    values = PreciseOperator(laplace, (0, 1), digits=25).singular_values(8)
    assert close(values[0], "0.809579221300980866397144376393", 25)
    assert close(values[7], "8.74639116931133962569304100129e-13", 25)
    assert mpmath.mp.dps == 15


def test_a_kernel_with_a_kink():
    values = PreciseOperator(min, (0, 1), digits=18).singular_values(2)
    assert close(values[1], lambda: 4 / (3 * mpmath.pi) ** 2, 18)


@pytest.mark.parametrize(
    ("filter", "factor"),
    [
        (sip.Tikhonov(1e-41), lambda: 1 / (1 + mpmath.mpf(9) / 80)),
        (sip.Showalter(1e-40), lambda: -mpmath.expm1(-mpmath.mpf(8) / 9)),
        (sip.TSVD(rank=2), lambda: 1),
        (sip.Landweber(10**40, step=1), lambda: -mpmath.expm1(-mpmath.mpf(8) / 9)),
    ],
)
def test_a_solution_whose_singular_value_is_below_doubles(filter, factor):
    # K = 1/2 + 1e-20·√2·s·t on (−1, 1) has σ = 1 and σ² = (8/9)e-40, with singular functions 1 and t.
    A = PreciseOperator(lambda s, t: 0.5 + mpmath.sqrt(2) * s * t / 10**20, (-1, 1), digits=20)
    x = A.solve(lambda s: 1 + 2 * mpmath.sqrt(2) * s / (3 * 10**20), filter)
    assert close(x(0.5), lambda: 1 + factor() / 2, 19)


def test_what_cannot_be_precise_is_refused():
    with pytest.raises(ValueError, match="returned a float"):
        PreciseOperator(lambda s, t: math.exp(-s * t), (0, 1)).singular_values(1)
    with pytest.raises(ValueError, match="is zero"):
        PreciseOperator(lambda s, t: s * t, (0, 1)).singular_values(2)
    with pytest.raises(ValueError, match="finite"):
        PreciseOperator(laplace, (0, math.inf))
    with pytest.raises(ValueError, match="parameter set"):
        PreciseOperator(laplace, (0, 1)).solve(mpmath.exp, sip.Tikhonov())

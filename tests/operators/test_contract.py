"""The identities that every operator satisfies, on real and complex elements."""

import functools

import numpy as np
import pytest
from enrolled import FILTERS, OPERATORS, element, fixed, gap
from hypothesis import given
from hypothesis import strategies as st

import spectral_ip as sip

pytestmark = pytest.mark.parametrize("name", OPERATORS)
vectors = given(seed=st.integers(0, 10**6), complex=st.booleans())


@functools.cache
def built(name):
    return OPERATORS[name]()


def assert_equal(left, right, seed, complex, size=None, tolerance=1e-9):
    x = element(left.domain, seed, complex)
    size = right.norm() if size is None else size
    assert gap(left.codomain, left @ x, right @ x) <= tolerance * size * left.domain.norm(x)


@vectors
def test_adjoint(name, seed, complex):
    A = built(name)
    u, v = element(A.domain, seed, complex), element(A.codomain, seed + 1, complex)
    scale = A.norm() * A.domain.norm(u) * A.codomain.norm(v)
    assert abs(A.codomain.inner(v, A @ u) - A.domain.inner(A.H @ v, u)) <= 1e-12 * scale
    assert A.codomain.norm(A @ u) <= A.norm() * A.domain.norm(u) * (1 + 1e-12)
    assert sip.check_adjoint(A.H, seed=seed) < 1e-10


@vectors
def test_singular_system(name, seed, complex):
    A = built(name)
    system = A.svd()
    U, V, identity = system.U, system.V, np.eye(len(system.s))
    assert (np.diff(system.s) <= 0).all()
    if len(system.s):
        assert np.abs(U.H @ (U @ identity) - identity).max() < 1e-9
        assert np.abs(V.H @ (V @ identity) - identity).max() < 1e-9
    rest = system.outside * (sip.Identity(A.domain) - V @ V.H) if system.outside else 0 * A
    assert_equal(U @ sip.Multiplication(system.s) @ V.H + rest, A, seed, complex)
    assert A.hs_norm() == pytest.approx(np.inf if system.outside else np.linalg.norm(system.s))


@vectors
def test_polar(name, seed, complex):
    A = built(name)
    U, modulus = A.polar()
    assert_equal(U @ modulus, A, seed, complex)
    assert_equal(modulus @ modulus, A.H @ A, seed, complex, A.norm() ** 2)
    assert_equal(modulus.H, modulus, seed, complex)
    assert_equal(U @ U.H, A.range_projection(), seed, complex)
    assert_equal(U.H @ U, A.pinv() @ A, seed, complex, 1)


@vectors
def test_moore_penrose(name, seed, complex):
    A = built(name)
    B = A.pinv()
    assert_equal(A @ B @ A, A, seed, complex)
    assert_equal(B @ A @ B, B, seed, complex)
    assert_equal((A @ B).H, A @ B, seed, complex, 1)
    assert_equal((B @ A).H, B @ A, seed, complex, 1)


@vectors
def test_resolvent(name, seed, complex):
    A = built(name)
    lam = 0.01 * A.norm() ** 2 or 1.0
    resolvent, identity = A.function(lambda s: 1 / (s + lam)), sip.Identity(A.domain)
    assert_equal((A.H @ A + lam * identity) @ resolvent, identity, seed, complex)
    assert_equal(resolvent @ A.H, A.H @ A.H.function(lambda s: 1 / (s + lam)), seed, complex, lam**-0.5)
    null = identity - A.pinv() @ A
    assert_equal(lam * resolvent @ null, null, seed, complex, 1)


@pytest.mark.parametrize("filter", FILTERS)
def test_every_filter(name, filter):
    A = built(name)
    y, norm = element(A.codomain, 5), A.norm() or 1.0
    filter = fixed(FILTERS[filter], norm)
    if A.svd().outside:
        with pytest.raises(ValueError, match="not compact"):
            sip.solve(A, y, filter)
        return
    solution = sip.solve(A, y, filter)
    if filter.parameter_name == "iterations":
        expected = [0 * (A.H @ y), *(step.x for step in sip.iterate(A, y, filter))][-1]
    else:
        # A*y has nothing in the null space, where g may be infinite.
        expected = A.function(lambda s: filter.g(np.where(s > 0, s, norm**2))) @ (A.H @ y)
    assert gap(A.domain, solution.x, expected) <= 1e-8 * A.codomain.norm(y) / norm
    assert solution.residual_norm == pytest.approx(A.codomain.norm(A @ solution.x - y), abs=1e-6 * A.codomain.norm(y))

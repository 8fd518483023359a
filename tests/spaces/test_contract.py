import pickle

import numpy as np
import pytest
from enrolled import SPACES, element, gap
from hypothesis import given
from hypothesis import strategies as st

pytestmark = pytest.mark.parametrize("name", SPACES)


@given(seed=st.integers(0, 10**6))
def test_inner_product_axioms(name, seed):
    space = SPACES[name]
    u, v, w = (element(space, seed + i, True) for i in range(3))
    assert space.inner(u, v) == pytest.approx(np.conj(space.inner(v, u)))
    assert space.inner(2j * u + w, v) == pytest.approx(-2j * space.inner(u, v) + space.inner(w, v))
    assert space.inner(u, u) == pytest.approx(space.norm(u) ** 2)
    assert abs(space.inner(u, v)) < space.norm(u) * space.norm(v)


def test_riesz_undoes_lower(name):
    space = SPACES[name]
    u = element(space, 0, True)
    back = space.element(space.riesz(space.lower(space.block(u, "u")[0])), True)
    assert gap(space, back, u) <= 1e-10 * space.norm(u)


@pytest.mark.parametrize("c", [1e-200, 1e200])
def test_norm_at_any_scale(name, c):
    space = SPACES[name]
    u = element(space, 1)
    assert space.norm(c * u) / c == pytest.approx(space.norm(u))


def test_equal_only_to_itself(name):
    assert [other for other, space in SPACES.items() if space == SPACES[name]] == [name]
    assert pickle.loads(pickle.dumps(SPACES[name])) == SPACES[name]

"""A subclass that replaces the action of a library operator is taken at its word."""

import numpy as np
import pytest
import scipy.sparse
from enrolled import normal

import spectral_ip as sip

X = sip.L2((0, 1), 12)
PARENTS = [
    (sip.MatrixOperator, [normal(0, 12, 12)]),
    (sip.MatrixOperator, [scipy.sparse.diags_array([1.0, 3.0], offsets=[1, 0], shape=(12, 12))]),
    (sip.IntegralOperator, [np.minimum, X]),
    (sip.Derivative, [X, 2, "zero"]),
    (sip.Convolution, [[1, 3, 1], 12]),
    (sip.Multiplication, [np.exp, X]),
    (sip.Identity, [X]),
    (sip.Laplacian, [12, "zero"]),
    (sip.Gradient, [12, "periodic"]),
]


@pytest.mark.parametrize(("parent", "arguments"), PARENTS)
def test_overridden_action(parent, arguments):
    gains = np.geomspace(1, 1e4, 12)[:, None]

    class Gained(parent):
        def matmat(self, block):
            return gains * super().matmat(block)

        def rmatmat(self, block):
            return super().rmatmat(gains * block)

    A = Gained(*arguments)
    B = sip.asoperator(gains * parent(*arguments).to_matrix(), A.domain, A.codomain)
    y, filter, identity = normal(1, 12), sip.Tikhonov(1e-3 * B.norm() ** 2), sip.Identity(A.domain)
    assert A.svd().s == pytest.approx(B.svd().s, abs=1e-10 * B.norm())
    assert (A @ identity).to_matrix() == pytest.approx(B.to_matrix())
    for options in [{}, {"noise": np.linspace(1, 2, 12)}, {"nuisance": np.ones(12)}]:
        assert sip.solve(A, y, filter, **options).x == pytest.approx(sip.solve(B, y, filter, **options).x, rel=1e-6)
    as_penalty = (sip.solve(identity, y, sip.Tikhonov(1 / B.norm() ** 2), penalty=L).x for L in (A, B))
    assert next(as_penalty) == pytest.approx(next(as_penalty), rel=1e-6)


def test_overriding_only_the_action_is_caught():
    class Doubled(sip.MatrixOperator):
        def matmat(self, block):
            return 2 * super().matmat(block)

    with pytest.raises(ValueError, match=r"adjoint of .* is wrong"):
        sip.solve(Doubled(normal(0, 5, 5)), np.ones(5))

import numpy as np
import pytest
from enrolled import FILTERS, gravity, normal

import spectral_ip as sip

A = np.array([[2.0, 1], [1, 3], [0, 1]])


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("M", [np.eye(4), [[2, 1], [1, 3]], A, normal(0, 30, 30), normal(1, 60, 20)], ids=range(5))
def test_default_rule_solves_a_well_posed_system(name, M):
    x = np.arange(1.0, np.shape(M)[1] + 1)
    assert sip.solve(M, M @ x, FILTERS[name]).x == pytest.approx(x, rel=1e-6)


def test_default_rule_inverts_any_data_of_a_well_conditioned_matrix():
    M, y = np.eye(100) + 0.02 * normal(0, 100, 100), normal(1, 100)
    assert sip.solve(M, y).x == pytest.approx(np.linalg.solve(M, y))


KERNELS = {
    "volterra": (lambda s, t: t <= s, None),
    "abel": (lambda s, t: np.where(t < s, (s - t) ** -0.5, 0), 0.5),
    "deriv2": (lambda s, t: np.minimum(s, t) * (np.maximum(s, t) - 1), None),
}


@pytest.mark.parametrize("level", [1e-5, 1e-6, 1e-7, 1e-8])
@pytest.mark.parametrize("truth", [lambda t: t, lambda t: np.sin(np.pi * t)], ids=["ramp", "sine"])
@pytest.mark.parametrize("name", KERNELS)
def test_default_rule_does_not_oversmooth(name, truth, level):
    X = sip.L2((0, 1), 64)
    B = sip.IntegralOperator(KERNELS[name][0], X, singularity=KERNELS[name][1])
    x, ratios = X.sample(truth), []
    for seed in range(7):
        noise = normal(seed, 64) / np.sqrt(X.weights)
        y = B @ x + level * X.norm(B @ x) / X.norm(noise) * noise
        best = X.norm(sip.path(B, y, parameters=np.logspace(-20, 0, 100)).x - x[:, None]).min()
        ratios.append(X.norm(sip.solve(B, y).x - x) / best)
    assert np.median(ratios) <= 1.5


def test_default_rule_ignores_a_misjudged_noise_level():
    M, _, y = gravity(40)
    assert sip.solve(M, y, noise=1e3).x == pytest.approx(sip.solve(M, y).x)

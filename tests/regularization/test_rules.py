import numpy as np
import pytest
from enrolled import gravity, normal, relative_error

import spectral_ip as sip

S = 10.0 ** -np.arange(8)
D, G = np.vstack([np.diag(S), np.zeros((2, 8))]), np.r_[S, 0, 0] + 1e-3 * (-1.0) ** np.arange(10)


def test_flat_criterion():
    with pytest.raises(sip.ParameterChoiceError, match="cannot choose"):
        sip.solve(np.eye(4), [1, 2, 3, 4], rule="gcv")


def test_two_minima():
    y = [1, 0.1, 0.001, 0.001, 0.001, 0.003, 0.003, 0.001, 0.001, 0.001]
    solution = sip.solve(D, y, rule="gcv")
    assert solution.curve.optima == pytest.approx([1.2846e-13, 8.64e-5], rel=5e-4, abs=0)
    assert solution.solution_norm == pytest.approx(2771, abs=1)
    assert sip.solve(D, y).solution_norm < 3


def test_gcv_goes_past_the_end_of_the_spectrum():
    M = normal(0, 30, 3)
    y = M @ [1, 2, 3] + 0.01 * normal(1, 30)
    lams = np.logspace(-8, 2, 4001)
    hats = [M @ np.linalg.solve(M.T @ M + lam * np.eye(3), M.T) for lam in lams]
    best = lams[np.argmin([np.sum((y - H @ y) ** 2) / (30 - np.trace(H)) ** 2 for H in hats])]
    assert sip.solve(M, y, rule="gcv").parameter == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize("name", ["tsvd", "landweber", "nu", "cgls"])
def test_discrete_searches_agree_with_trying_every_count(name):
    M, x, y = gravity(40)
    delta, path = (
        1.05 * np.linalg.norm(y - M @ x),
        sip.path(M, y, name, np.arange(1, 3000 if name in ("landweber", "nu") else 12)),
    )
    assert (
        sip.solve(M, y, name, sip.Discrepancy(delta)).parameter
        == path.parameters[np.argmax(path.residual_norms <= delta)]
    )
    assert sip.solve(M, y, name, "gcv").parameter == path.parameters[np.argmin(path.residual_norms / (40 - path.dof))]


def test_discrepancy_without_a_root():
    assert not sip.solve(D, G, rule=sip.Discrepancy(2)).x.any()
    with pytest.raises(sip.ParameterChoiceError, match=r"least residual is 1\.41e-03"):
        sip.solve(D, G, rule=sip.Discrepancy(1e-4))
    with pytest.raises(ValueError, match="needs the noise level"):
        sip.solve(D, G, rule="discrepancy")


@pytest.mark.parametrize("c", [1e-12, 1, 1e12])
def test_units(c):
    rule = sip.Discrepancy(c * np.sqrt(10) * 1e-3, tau=1.01)
    assert sip.solve(c * D, c * G, rule="gcv").parameter / c**2 == pytest.approx(4.09901e-6, rel=2e-6)
    assert sip.solve(c * D, c * G, rule="lcurve").parameter / c**2 == pytest.approx(1.30887e-6, rel=4e-6)
    assert sip.solve(c * D, c * G, rule=rule).parameter / c**2 == pytest.approx(2.20933e-5, rel=3e-6)


def test_discrepancy_from_noise_gives_unit_chi_squared():
    M, x, _ = gravity(60)
    sigma = np.geomspace(0.01, 0.3, 60)
    y = M @ x + 0.8 * sigma * normal(0, 60)
    assert np.mean(((M @ sip.solve(M, y, rule="discrepancy", noise=sigma).x - y) / sigma) ** 2) == pytest.approx(1)


def test_users_rule():
    class FiveDegrees(sip.Rule):
        def criterion(self, c):
            return (c.dof - 5) ** 2

    M, x, y = gravity(30)
    solution = sip.solve(M, y, "showalter", FiveDegrees())
    assert solution.dof == pytest.approx(5, rel=1e-5)
    assert relative_error(solution.x, x) < 0.1

"""The theory column of the rates table, against exponents measured under the worst noise."""

import numpy as np
import pytest

import spectral_ip as sip

LEVELS = np.logspace(-11, -6, 6)


def rates(smoothness, rules, error="reconstruction"):
    problem = sip.problems.diagonal(500, lambda i: 10 ** ((1 - i) / 50), smoothness=smoothness)
    return sip.compare(problem, ["tikhonov", "landweber"], rules, LEVELS, 1, noise="worst", error=error).rates()


@pytest.mark.parametrize("error", ["reconstruction", "residual"])
@pytest.mark.parametrize("smoothness", [0.25, 2])
def test_each_rule_that_follows_the_noise_has_its_own_exponent(smoothness, error):
    rules = [sip.APriori(smoothness=2), sip.APriori(smoothness=0.5), "ivanov", "lepskii", sip.Discrepancy(tau=2)]
    found = rates(smoothness, rules, error)
    assert found["exponent"] == pytest.approx(found["theory"], abs=0.03)


def test_assuming_more_smoothness_than_tikhonov_can_use_costs_rate():
    assert rates(2, sip.APriori(smoothness=2))["theory"] == pytest.approx([0.4, 0.8])


def test_a_rule_that_need_not_follow_the_noise_has_no_exponent():
    rules = [sip.APriori(lam=np.sqrt), sip.APriori(delta=1e-3, smoothness=1), sip.Discrepancy(1e-3)]
    assert np.isnan(rates(2, rules)["theory"]).all()

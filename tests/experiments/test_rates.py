"""The theory column of the rates table, against exponents measured under the worst noise."""

import numpy as np
import pytest
from enrolled import Damped, Quartic
from scipy.optimize import brentq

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


def test_the_modified_rules_keep_the_rate_that_the_discrepancy_principle_loses():
    found = rates(2, [sip.RausGfrerer(tau=2), sip.MonotoneError(tau=2), "hanke_raus"])
    assert found["theory"] == pytest.approx([2 / 3] * 3 + [0.8] * 3)
    assert found["exponent"] == pytest.approx(found["theory"], abs=0.03)


@pytest.mark.parametrize("power", [-0.25, 0.25])
def test_rates_in_a_hilbert_scale(power):
    found = rates(1, ["oracle"], power)
    assert found["theory"][1] == pytest.approx((1 + power) / 1.5)
    assert found["exponent"] == pytest.approx(found["theory"], abs=0.03)


def logarithmic(s, m):
    return m.log(3 / s) ** -2


def test_logarithmic_rates():
    """Under the a-priori rule the worst case is a multiple of φ(λ), where √λ·φ(λ) = δ."""
    problem = sip.problems.diagonal(500, lambda i: 10 ** ((1 - i) / 40), logarithmic)
    rules = {"told": sip.APriori(smoothness=logarithmic), "oracle": "oracle", "residual": sip.Discrepancy(tau=2)}
    study = sip.compare(problem, ["showalter", "tikhonov"], rules, LEVELS, 1, noise="worst")
    deltas = problem.delta(1) * LEVELS
    logs = [brentq(lambda u, delta: np.exp(u / 2) / (np.log(3) - u) ** 2 - delta, -99, 0, (d,)) for d in deltas]
    cases = study.select(filter="tikhonov", rule="told").cases
    assert [case.parameters[0] for case in cases] == pytest.approx(np.exp(logs), rel=1e-6)
    found = study.rates()
    slope = np.polyfit(np.log(LEVELS), -2 * np.log(np.log(3) - logs), 1)[0]
    assert found["theory"][:3] == pytest.approx([slope] * 3, rel=1e-3)
    assert found["exponent"] == pytest.approx(found["theory"], rel=0.2)


@pytest.mark.parametrize("w", [None, np.ones(500)])
@pytest.mark.parametrize("phi", [lambda s: s**1.5, lambda s, m: s * m.sqrt(s)])
def test_a_power_written_as_a_function_is_that_power(phi, w):
    A = sip.Multiplication(3 * 10 ** (-np.arange(500) / 50))
    problems = [sip.problems.source(A, smoothness, w, "p") for smoothness in (1.5, phi)]
    assert problems[1].solution == pytest.approx(problems[0].solution, rel=1e-6, abs=0)
    rules = ["oracle", "discrepancy", sip.APriori(smoothness=1.5), sip.APriori(smoothness=phi)]
    study = sip.compare(problems, "tikhonov", rules, LEVELS[:3], 1)
    assert study.rates()["theory"] == pytest.approx([2 / 3, 0.5, 0.5, 0.5] * 2)
    assert study.cases[6].parameters == pytest.approx(study.cases[9].parameters, rel=1e-9, abs=0)


@pytest.mark.parametrize("phi", [lambda s, m: -1 / m.log(s), lambda s: 1 / s, lambda s: s - 0.5])
def test_what_is_no_index_function_is_refused(phi):
    with pytest.raises(ValueError, match="an index function must be"):
        sip.problems.diagonal(smoothness=phi)


def test_the_prover_supplies_the_qualification_of_a_users_filter():
    class Numeric(sip.Filter):
        def g(self, s):
            return np.tanh(s / self.lam) / s

    problem = sip.problems.diagonal(500, lambda i: 10 ** ((1 - i) / 50), smoothness=3)
    found = sip.compare(problem, [Quartic(), Numeric()], "oracle", LEVELS, 1, noise="worst").rates()
    assert found["theory"][0] == pytest.approx(0.8)
    assert found["theory"][1] == pytest.approx(6 / 7, abs=1e-3)
    assert found["exponent"] == pytest.approx(found["theory"], abs=0.03)


@pytest.mark.parametrize(
    ("filter", "expected"), [("nesterov", 0.8), ("fractional_tikhonov", 2 / 3), ("lavrentiev", 0.5), (Damped(), 5 / 7)]
)
def test_saturated_rates_of_further_filters(filter, expected):
    problem = sip.problems.diagonal(300, lambda i: 10 ** ((1 - i) / 40), smoothness=3)
    found = sip.compare(problem, filter, ["oracle", sip.RausGfrerer(tau=2)], LEVELS, 1, noise="worst").rates()
    assert found["theory"] == pytest.approx([expected] * 2, abs=0.005)
    assert found["exponent"] == pytest.approx([expected] * 2, abs=0.03)

"""Filters that are given by one step, and Nesterov's, which has a closed form too."""

import re
from dataclasses import dataclass
from typing import ClassVar

import mpmath
import numpy as np
import pytest
import sympy as sp
from enrolled import FILTERS, Damped, gravity, normal, relative_error, summation
from scipy.special import eval_gegenbauer

import spectral_ip as sip
from spectral_ip.filters import recurrence
from spectral_ip.filters.orders import observed_orders, observed_qualification
from spectral_ip.regularization.rules import RULES
from spectral_ip.symbolic.filter_theory.namespaces import MPMATH

A, TRUTH, Y = gravity(30)
NOISE = 1.1 * np.std(Y - A @ TRUTH)


@dataclass(frozen=True)
class Stepped(sip.RecurrenceFilter):
    """Nesterov's iteration, without its closed form."""

    taken: ClassVar[list[int]] = []
    qualification = 1

    def update(self, k, descent, x, previous):
        self.taken.append(k)
        x += (k - 2) / (k + 2) * (x - previous)
        return x + descent(x)


@pytest.mark.parametrize("beta", [0.5, 1, 3, 7])
def test_nesterov_is_gegenbauers_polynomial(beta):
    k, s, order = (
        np.array([1, 2, 3, 4, 9, 40, 1400, 1401])[:, None],
        np.array([1e-7, 1e-4, 0.02, 0.7, 1]),
        (beta + 1) / 2,
    )
    r = (1 - s) ** ((k + 1) / 2) * eval_gegenbauer(k - 1, order, np.sqrt(1 - s)) / eval_gegenbauer(k - 1, order, 1)
    filter = sip.Nesterov(beta=beta)
    assert filter.at(k).r(s) == pytest.approx(r, abs=1e-9)
    assert (filter.at(0).r(s) == 1).all()
    *_, last = sip.iterate(np.diag(np.sqrt(s)), np.sqrt(s), sip.Nesterov(1400, beta=beta))
    assert last.x == pytest.approx(s * filter.at(1400).g(s), rel=1e-9)


@pytest.mark.parametrize("rule", sorted(set(RULES) - {"ml"}))
def test_every_rule_chooses_as_with_the_closed_form(rule):
    own, known = (sip.solve(A, Y, filter, rule, noise=NOISE) for filter in (Stepped(), sip.Nesterov()))
    assert relative_error(own.x, sip.solve(A, Y, sip.Nesterov(own.parameter)).x) < 1e-10
    assert own.parameter == pytest.approx(known.parameter, rel=0.15 * (rule in ("auto", "lcurve", "lepskii")))


def test_a_priori():
    own, known = (sip.solve(A, Y, f, sip.APriori(delta=1e-3, smoothness=0.5)) for f in (Stepped(), sip.Nesterov()))
    assert own.parameter == pytest.approx(known.parameter, rel=0.02)


@pytest.mark.parametrize(("rule", "factor"), [("discrepancy", 2), ("gcv", 8), ("auto", 8)])
def test_a_search_takes_only_the_steps_that_it_needs(rule, factor):
    M, x, y = summation(60, 1e-3)
    Stepped.taken.clear()
    k = sip.solve(M, y, Stepped(), rule, noise=np.std(y - M @ x)).parameter
    assert 32 < k < len(Stepped.taken) < factor * k + 50


@pytest.mark.parametrize("rule", ["auto", "gcv"])
def test_a_search_goes_on_past_a_plateau(rule):
    """The large singular values hold only noise."""
    sigma = np.r_[1, 0.9, 0.8, np.full(5, 0.005), np.zeros(60)]
    x = np.r_[0, 0, 0, np.ones(5), np.zeros(60)]
    y = sigma * x + 1e-4 * normal(0, 68)
    assert relative_error(sip.solve(np.diag(sigma), y, Stepped(), rule).x, x) < 0.05


def test_orders_are_read_from_the_residuals():
    mu = np.array([0.25, 0.75, 2, 3])
    assert observed_orders(Stepped(), mu) == pytest.approx([0.25, 0.75, 1.5, 2], abs=0.02)
    assert observed_orders(ByMomentum(), mu) == pytest.approx([0.25, 0.75, 1, 1], abs=0.02)


@pytest.mark.parametrize("name", sorted(set(FILTERS) - {"cgls"}))
def test_the_qualification_is_read_from_the_residuals(name):
    assert observed_qualification(FILTERS[name]) == pytest.approx(FILTERS[name].qualification or 2, abs=0.07)


@pytest.mark.parametrize("rule", [sip.Discrepancy(0.5), sip.RausGfrerer(0.5), sip.MonotoneError(0.5)])
def test_a_residual_that_no_solution_has_is_refused_at_once(rule):
    Stepped.taken.clear()
    with pytest.raises(sip.ParameterChoiceError, match=r"the least residual is 1\.00e\+00"):
        sip.solve(np.diag([1, 1e-4, 0]), np.ones(3), Stepped(), rule)
    assert len(Stepped.taken) < 100


def test_a_matrix_free_search_takes_few_steps_too():
    problem = sip.problems.tomography(48)
    Stepped.taken.clear()
    own, known = (sip.solve(problem.operator, problem.noisy(0.02), f) for f in (Stepped(), "nesterov"))
    assert problem.error(own.x) == pytest.approx(problem.error(known.x), rel=0.05)
    assert len(Stepped.taken) < 50000


def test_a_search_that_is_cut_short_says_so():
    class Short(Stepped):
        most_steps = 100

    for rule in ("auto", "gcv", sip.Discrepancy(1e-9)):
        with pytest.raises(sip.ParameterChoiceError, match="has not settled in 100 steps"):
            sip.solve(A, A @ TRUTH, Short(), rule)
    with pytest.raises(sip.ParameterChoiceError, match="most_steps"):
        sip.solve(A, Y, Short(), sip.APriori(delta=1e-9, smoothness=0.5))
    with pytest.raises(ValueError, match="most_steps"):
        sip.solve(A, Y, Short(10**9))


def test_states_that_do_not_fit_in_memory_are_made_again(monkeypatch):
    monkeypatch.setattr(recurrence, "_KEPT_ENTRIES", 2000)
    counts = [700, 3, 255, 256, 699]
    assert sip.path(A, Y, Stepped(), counts).x == pytest.approx(sip.path(A, Y, "nesterov", counts).x, rel=1e-9)
    assert sip.solve(A, Y, Stepped(), "gcv").parameter == sip.solve(A, Y, "nesterov", "gcv").parameter


class Shrinking(sip.RecurrenceFilter):
    def update(self, k, descent, x):
        return (1 - 1 / (k + 1) ** 2) * x + descent(x)


class Longer(sip.RecurrenceFilter):
    def update(self, k, descent, x, previous, earlier):
        return x + descent((x + previous) / 2) + 0.1 * (x - earlier)


class ByMomentum(sip.RecurrenceFilter):
    def momentum(self, k):
        return sip.NuMethod().momentum(k)


@pytest.mark.parametrize("kind", [Stepped, Shrinking, Longer, ByMomentum, Damped])
def test_vectors_spectra_mpmath_and_symbols_run_the_same_step(kind):
    filter = kind(9, step=0.01)
    *_, last = sip.iterate(A, Y, filter)
    solution = sip.solve(A, Y, filter)
    assert relative_error(last.x, solution.x) < 1e-12
    assert last.residual_norm == pytest.approx(solution.residual_norm)
    exact = sip.symbolic.theory(kind(9))
    assert float(exact.r.subs(exact.s, sp.Rational(3, 10))) == pytest.approx(filter.r(0.3))
    assert float(filter.g(mpmath.mpf("0.3"), MPMATH)) == pytest.approx(filter.g(0.3))


def test_constants_are_proved_for_a_given_count():
    own, known = sip.symbolic.theory(Stepped(5)), sip.symbolic.theory(sip.Nesterov(5))
    assert sp.cancel(own.r - known.r) == 0
    assert (own.qualification, own.saturation) == (None, None)
    assert "qualification" not in own.latex()
    s = np.linspace(0, 1, 100001)
    heights = np.abs(s * sip.Nesterov(5).r(s))
    peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:]))
    listed = [float(number) for number in re.findall(r"0\.\d+", own.bias(1).steps[3])]
    assert listed == pytest.approx(s[peaks], abs=1e-5)
    assert "root}" not in own.bias(1).latex()
    assert float(own.noise.value) == pytest.approx((np.sqrt(s) * sip.Nesterov(5).g(s)).max(), rel=1e-8)
    assert float(own.bias(1).value) == pytest.approx(np.abs(s * sip.Nesterov(5).r(s)).max(), rel=1e-7)


@pytest.mark.parametrize(("filter", "power"), [(Damped(20), 0.5), (Damped(12, step=0.25), 3), (sip.Nesterov(15), 1)])
def test_constants_of_many_steps(filter, power):
    step = filter.step or 1
    s, found = np.linspace(0, 1, 40001) ** 2, sip.symbolic.theory(filter).bias(power)
    heights = (s / step) ** power * np.abs(filter.r(s))
    assert float(found.value) == pytest.approx(heights.max(), rel=1e-6)
    assert float(found.at) == pytest.approx(s[heights.argmax()] / step, abs=1e-3)


@pytest.mark.parametrize(
    ("update", "error", "message"),
    [
        (lambda self, k, descent, x: np.maximum(x + descent(x), 0), ValueError, "linear combination"),
        (lambda self, k, descent, x: x + descent(x) + 1, ValueError, "linear combination"),
        (lambda self, k, descent, x: x + 9 * descent(x), ValueError, "diverges"),
        (lambda self, k, x: x, TypeError, "write the step as"),
        (sip.RecurrenceFilter.update, TypeError, "neither update nor momentum"),
    ],
)
def test_bad_steps_are_refused(update, error, message):
    with pytest.raises(error, match=message):
        sip.solve(A, Y, type("Bad", (sip.RecurrenceFilter,), {"update": update}))

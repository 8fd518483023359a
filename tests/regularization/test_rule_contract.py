"""What holds for every rule with every filter."""

import numpy as np
import pytest
from enrolled import FILTERS, RULES, gravity, relative_error

import spectral_ip as sip

pytestmark = [pytest.mark.parametrize("rule", RULES), pytest.mark.parametrize("name", FILTERS)]
# Textbook rules fail on some draws; on this one they all have a sound answer.
A, TRUTH, Y = gravity(40)
NOISE = 1.15 * np.std(Y - A @ TRUTH)


def test_reconstructs(rule, name):
    solution = sip.solve(A, Y, FILTERS[name], rule, noise=NOISE)
    assert relative_error(solution.x, TRUTH) < 0.2
    assert relative_error(sip.solve(A, Y, solution.filter).x, solution.x) < 1e-10
    assert len(solution.curve.parameters) == len(solution.curve.values) > 5


@pytest.mark.parametrize(("a", "b"), [(1e-60, 1e-60), (1e60, 1), (1, 1e-200)])
def test_units_never_matter(rule, name, a, b):
    scaled = sip.solve(a * A, b * Y, FILTERS[name], rule, noise=b * NOISE)
    assert relative_error(scaled.x * a / b, sip.solve(A, Y, FILTERS[name], rule, noise=NOISE).x) < 1e-6


def test_columns_are_solved_separately(rule, name):
    columns = [Y, 0 * Y, gravity(40, 0.005, seed=0)[2]]
    problem = sip.prepare(A, noise=NOISE)
    together = problem.solve(np.column_stack(columns), FILTERS[name], rule)
    for j, y in enumerate(columns):
        alone = problem.solve(y, FILTERS[name], rule)
        assert together.x[:, j] == pytest.approx(alone.x, abs=1e-6)
        assert together.parameter[j] == pytest.approx(alone.parameter, rel=1e-5)

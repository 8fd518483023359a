"""What holds for every rule with every filter for which it has a meaning."""

import pickle

import numpy as np
import pytest
from enrolled import FILTERS, RULES, gravity, relative_error

import spectral_ip as sip

A, TRUTH, Y = gravity(40)
NOISE = 1.15 * np.std(Y - A @ TRUTH)
REFUSED = {
    **{("ml", name): r"needs r\(s\) > 0" for name in ("tsvd", "landweber", "nu", "nu=2.5", "nesterov", "cgls")},
    ("monotone_error", "fractional_tikhonov"): "bounded at 0",
}
# These two are known to regularise a smooth solution too little; test_rules.py checks them against their definitions.
UNDERSMOOTH = ("lcurve", "ml")
pairs = pytest.mark.parametrize(("rule", "name"), [(r, f) for r in RULES for f in FILTERS if (r, f) not in REFUSED])


@pairs
def test_reconstructs(rule, name):
    """Textbook rules fail on some draws, so the bound is on the median."""
    errors = [gravity(40, seed=seed)[2] - A @ TRUTH for seed in range(9)]
    draws = np.column_stack([A @ TRUTH + e * (NOISE / 1.15 / e.std()) for e in errors])
    x = sip.solve(A, draws, FILTERS[name], rule, noise=NOISE).x
    assert np.median([relative_error(column, TRUTH) for column in x.T]) < (0.35 if rule in UNDERSMOOTH else 0.2)


@pairs
def test_keeps_its_parameter_and_curve(rule, name):
    solution = sip.solve(A, Y, FILTERS[name], rule, noise=NOISE)
    assert relative_error(sip.solve(A, Y, solution.filter).x, solution.x) < 1e-10
    curve = pickle.loads(pickle.dumps(solution.curve))
    assert len(curve.parameters) == len(curve.values) > 5
    if rule != "auto":
        assert np.abs(curve.optima / solution.parameter - 1).min() < 1e-4


@pairs
@pytest.mark.parametrize(("a", "b"), [(1e-60, 1e-60), (1e60, 1), (1, 1e-200)])
def test_units_never_matter(rule, name, a, b):
    scaled = sip.solve(a * A, b * Y, FILTERS[name], rule, noise=b * NOISE)
    assert relative_error(scaled.x * a / b, sip.solve(A, Y, FILTERS[name], rule, noise=NOISE).x) < 1e-6


@pairs
def test_columns_are_solved_separately(rule, name):
    columns = [Y, 0 * Y, gravity(40, 0.005, seed=0)[2]]
    problem = sip.prepare(A, noise=NOISE)
    together = problem.solve(np.column_stack(columns), FILTERS[name], rule)
    for j, y in enumerate(columns):
        alone = problem.solve(y, FILTERS[name], rule)
        assert together.x[:, j] == pytest.approx(alone.x, abs=1e-6)
        assert together.parameter[j] == pytest.approx(alone.parameter, rel=1e-5)


@pytest.mark.parametrize(("rule", "name"), REFUSED)
def test_pairs_without_a_meaning_are_refused(rule, name):
    with pytest.raises(sip.ParameterChoiceError, match=REFUSED[rule, name]):
        sip.solve(A, Y, FILTERS[name], rule)

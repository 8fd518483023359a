"""`compare` with a norm of one's own, with variants, and on a learning problem."""

import pickle

import numpy as np
import pytest
from enrolled import gravity
from scipy import stats

import spectral_ip as sip
from spectral_ip import learning

A, X, _ = gravity(24)
PROBLEM, D = sip.problems.TestProblem(A, X), np.diff(np.eye(24), axis=0)
_, S, VH = np.linalg.svd(A)


@pytest.mark.parametrize("options", [{}, {"penalty": D}, {"bounds": (0, None)}], ids=list)
@pytest.mark.parametrize(
    ("error", "norm"),
    [
        (D, lambda e: np.linalg.norm(D @ e)),
        (0.25, lambda e: np.linalg.norm(S**0.5 * (VH @ e))),
        (lambda e: np.abs(e).max(), lambda e: np.abs(e).max()),
    ],
)
def test_own_norm(error, norm, options):
    case = sip.compare(PROBLEM, "tikhonov", "discrepancy", draws=2, error=error, **options).cases[0]
    y = PROBLEM.noisy(0.01, 2)[:, 1]
    errors = [norm(x - X) / norm(X) for x in sip.path(A, y, "tikhonov", np.logspace(-4, 1, 60), **options).x.T]
    chosen = sip.solve(A, y, sip.Tikhonov(case.parameters[1]), **options).x
    assert case.errors[1] == pytest.approx(norm(chosen - X) / norm(X), rel=1e-5)
    assert case.oracle_errors[1] == pytest.approx(min(errors), rel=0.03)


@pytest.mark.parametrize(
    ("error", "message"), [(np.eye(3), "error: "), ("sup", "unknown error"), (np.negative, "value of error")]
)
def test_bad_norm(error, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sip.compare(PROBLEM, "tikhonov", "gcv", draws=1, error=error)


def test_variants_are_studies_of_the_same_draws():
    variants = {"plain": {}, "smooth": {"penalty": D}, "positive": {"bounds": (0, None)}}
    study = sip.compare(PROBLEM, ["tikhonov", "tsvd"], "discrepancy", draws=2, variants=variants)
    assert study.table()["variant"] == list(np.repeat(list(variants), 2))
    for name, options in variants.items():
        alone = sip.compare(PROBLEM, "tikhonov", "discrepancy", draws=2, **options)
        assert "variant" not in alone.to_csv()
        assert study.case(variant=name, filter="tikhonov").errors == pytest.approx(alone.cases[0].errors)
        again = study.solution(1, variant=name, filter="tikhonov")
        assert PROBLEM.error(again.x) == pytest.approx(alone.cases[0].errors[1], rel=1e-4)
    assert "bounds" in study.case(variant="positive", filter="tsvd").reasons[1]
    with pytest.raises(ValueError, match="bounds"):
        sip.compare(PROBLEM, "tsvd", variants={"positive": variants["positive"]})
    with pytest.raises(TypeError, match="dicts of keywords"):
        sip.compare(PROBLEM, variants={"penalty": D})


def test_a_variant_without_the_weights_is_told_delta_in_its_own_norm():
    uneven = PROBLEM.with_options({"noise": np.geomspace(1, 100, 24)})
    study = sip.compare(uneven, "tikhonov", "discrepancy", draws=1, variants={"unweighted": {"noise": None}})
    assert study.solution().residual_norm == pytest.approx(np.linalg.norm(uneven.noisy() - uneven.data))


def borderline(r):
    """g = Tʳw for the kernel min(x, x′) on [0, 1], whose eigenvalues fall as k⁻², with w only just outside L²."""
    k = np.arange(1, 201)
    roots = np.pi * (k - 0.5)
    return lambda x: np.sin(np.multiply.outer(x, roots)) @ ((-1.0) ** k * (roots[0] / roots) ** (2 * r) / np.sqrt(k))


def population(r):
    return learning.Population(
        learning.Distribution(stats.uniform(), borderline(r), stats.uniform(-1, 2)), sip.kernels.Min()
    )


def test_a_learning_curve_has_the_known_slope():
    study = sip.compare(population(0.5), rules="oracle", sample_sizes=[50, 100, 200, 400, 800], draws=12)
    found = study.rates()
    assert found["theory"] == pytest.approx([-2 / 3], abs=0.03)
    assert found["exponent"] == pytest.approx([-2 / 3], abs=0.1)
    risks, leading, bounds = (line.get_ydata() for line in study.plot().lines)
    assert risks == pytest.approx(leading, rel=0.5)
    assert (bounds > [case.errors.max() for case in study.cases]).all()


def test_excess_risks_are_those_of_the_population():
    model, rules = population(1), ["auto", "loo", "discrepancy", sip.FirstCrossing(lambda c: c.lam <= 1 / c.m)]
    study = sip.compare(model, ["tikhonov", "cgls", sip.Tikhonov(0.1)], rules, sample_sizes=[40], draws=2)
    for case in study.cases:
        solution = study.solution(1, filter=case.filter, rule=case.rule)
        assert case.errors[1] == pytest.approx(model.excess_risk(solution.x), rel=2e-3)
    assert study.case(filter="tikhonov", rule="custom").parameters == pytest.approx([1 / 40] * 2)
    x, y = study.sample(1)
    path = sip.path(sip.SamplingOperator(model.space, x), y, parameters=np.logspace(-3, 0, 25))
    assert study.cases[0].oracle_errors[1] == pytest.approx(min(model.excess_risk(one.x) for one in path), rel=0.02)


@pytest.mark.filterwarnings("error")
def test_pure_noise_has_no_theoretical_rate():
    noise = learning.Distribution(stats.uniform(), np.zeros_like, stats.uniform(-1, 2))
    study = sip.compare(learning.Population(noise, sip.kernels.Min()), rules="gcv", sample_sizes=[5, 10, 20], draws=1)
    assert np.isnan(study.rates()["theory"]).all()


def test_a_population_and_sample_sizes_go_together():
    with pytest.raises(TypeError, match="with sample_sizes="):
        sip.compare(population(1))
    with pytest.raises(TypeError, match=r"goes with a learning\.Population"):
        sip.compare(PROBLEM, sample_sizes=[10])
    with pytest.raises(ValueError, match="its own noise"):
        sip.compare(population(1), noise_levels=0.1, sample_sizes=[10])


def test_a_study_pickles_whatever_its_rules():
    study = sip.compare(sip.problems.diagonal(20), "tikhonov", lambda c: c.residual_norm / c.residual_dof, draws=1)
    assert pickle.loads(pickle.dumps(study)).cases[0].theory == 0.5

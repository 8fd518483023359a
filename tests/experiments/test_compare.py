import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
from enrolled import FILTERS, Quartic, gravity

import spectral_ip as sip
from spectral_ip.experiments import compare as comparing
from spectral_ip.problems import TestProblem
from spectral_ip.regularization.rules.auto.evidence import Evidence

SHAW = sip.problems.shaw(24)


def errors(study):
    return np.array([case.errors for case in study.cases])


@pytest.mark.parametrize("error", ["reconstruction", "residual"])
def test_same_numbers_as_single_solves(error):
    # On Gauss nodes the condition is 1e12, and where GCV fails the residual below would depend on the processor.
    p = sip.problems.phillips(40, grid="uniform")
    rules = ["gcv", "lcurve", "quasiopt", "discrepancy", "upre", "ivanov", "oracle"]
    study = sip.compare(p, FILTERS, rules, 0.02, 3, error=error, seed=4)
    A, y, delta = p.operator, p.noisy(0.02, 3, seed=4)[:, 2], p.delta(0.02)
    told = {
        "discrepancy": sip.Discrepancy(delta),
        "upre": sip.UPRE(delta),
        "ivanov": sip.Ivanov(A.domain.norm(p.solution)),
        "oracle": sip.Oracle(p.solution, error),
    }
    assert len(study.cases) == len(FILTERS) * len(rules)
    for case in study.cases:
        solution = sip.solve(A, y, FILTERS[case.filter], told.get(case.rule, case.rule))
        residual = A.codomain.norm(A @ (solution.x - p.solution)) / A.codomain.norm(A @ p.solution)
        wanted = residual if error == "residual" else p.error(solution.x)
        assert case.parameters[2] == pytest.approx(solution.parameter, rel=1e-6, abs=0)
        assert case.errors[2] == pytest.approx(wanted, rel=1e-7, abs=0)
        assert study.solution(2, filter=case.filter, rule=case.rule).x == pytest.approx(solution.x, rel=1e-5, abs=1e-7)


def test_oracle_is_the_best_on_the_path():
    case = sip.compare(SHAW, "tsvd", "gcv", draws=4).cases[0]
    best = [SHAW.error(sip.path(SHAW.operator, y, "tsvd").x).min() for y in SHAW.noisy(0.01, 4).T]
    assert case.oracle_errors == pytest.approx(best)
    assert case.ratios == pytest.approx(case.errors / best)


def test_oracle_counts_the_residual_along_nuisance_terms():
    A, x, _ = gravity(30)
    p = TestProblem(A, x, options={"nuisance": np.arange(30) % 2})
    path = sip.path(A, p.noisy(), parameters=np.logspace(-16, 3, 4000), **p.options).x
    best = np.linalg.norm(A @ (path - x[:, None]), axis=0).min() / np.linalg.norm(A @ x)
    case = sip.compare(p, "tikhonov", "oracle", draws=1, error="residual").cases[0]
    assert case.errors == pytest.approx([best], rel=1e-3)


def test_filters_share_the_default_rule_s_posterior(monkeypatch):
    calls, draw = [], Evidence.draw
    monkeypatch.setattr(Evidence, "draw", lambda *arguments: calls.append(1) or draw(*arguments))
    study = sip.compare(SHAW, ["tikhonov", "tsvd", "cgls"], "auto", draws=3)
    assert len(calls) == 1
    for case in study.cases:
        assert case.errors == pytest.approx(SHAW.error(sip.solve(SHAW.operator, SHAW.noisy(0.01, 3), case.filter).x))


def test_draws_without_an_answer_are_counted(monkeypatch):
    monkeypatch.setattr(comparing, "_BATCH_ENTRIES", 200)
    rule, failed = sip.Discrepancy(tau=0.6), []
    study = sip.compare(SHAW, ["tikhonov", "tsvd"], {"tight": rule, "ml": "ml"}, draws=30)
    for j, y in enumerate(SHAW.noisy(0.01, 30).T):
        try:
            sip.solve(SHAW.operator, y, rule=replace(rule, delta=SHAW.delta(0.01), tau=0.6))
        except sip.ParameterChoiceError:
            failed.append(j)
    case, table = study.case(filter="tikhonov", rule="tight"), study.table(quantiles=[0, 1])
    assert 0 < len(failed) < 30
    assert list(case.reasons) == np.flatnonzero(np.isnan(case.errors)).tolist() == failed
    assert table["failures"] == [len(failed), 0, len(failed), 30]
    assert (table["error_q0"][0], table["error_q100"][0]) == (np.nanmin(case.errors), np.inf)
    assert table["share_above_10"][3] == 1
    assert "needs r(s) > 0" in str(study)


def test_quantiles_and_pooling():
    study = sip.compare([SHAW, "baart"], "tsvd", ["gcv", "lcurve"], [0.1, 0.01], 6)
    part = study.select(rule="gcv")
    assert study.table("rule")["error_q90"][0] == pytest.approx(np.quantile(errors(part), 0.9))
    assert study.pivot(value="error_median")["gcv"][1] == pytest.approx(np.median(errors(part.select(problem="baart"))))
    frame = study.draws().to_pandas()
    medians = frame.groupby(["problem", "rule", "noise_level"], sort=False).ratio.median()
    assert study.to_pandas().ratio_median.to_numpy() == pytest.approx(medians.to_numpy())
    assert str(pickle.loads(pickle.dumps(study))) == str(study)


def test_users_own_problem_filter_rule_and_noise():
    def six_degrees(c):
        return (c.dof - 6) ** 2

    def alternating(problem, delta, rng):
        return delta * (-1.0) ** np.arange(30) / np.sqrt(30)

    A, x, _ = gravity(30)
    L = np.diff(np.eye(30), axis=0)
    p = TestProblem(A, x, name="mine", options={"penalty": L})
    study = sip.compare(p, [Quartic(), sip.Tikhonov(0.1), sip.NuMethod(nu=2)], six_degrees, draws=1, noise=alternating)
    y = A @ x + alternating(p, 0.01 * np.linalg.norm(A @ x), None)
    names = [("Quartic", "six_degrees"), ("Tikhonov(lam=0.1)", "fixed"), ("NuMethod(nu=2)", "six_degrees")]
    assert [(case.filter, case.rule) for case in study.cases] == names
    assert study.cases[0].errors == pytest.approx(p.error(sip.solve(A, y, Quartic(), six_degrees, penalty=L).x))
    assert study.cases[1].errors == pytest.approx(p.error(sip.solve(A, y, sip.Tikhonov(0.1), penalty=L).x))


def test_equal_names_stay_apart():
    study = sip.compare([SHAW, sip.problems.shaw(12)], "tsvd", [lambda c: c.dof, lambda c: -c.dof], draws=1)
    assert (study.values("problem"), study.values("rule")) == (["shaw", "shaw (2)"], ["custom", "custom (2)"])


def dask_executor():
    distributed = pytest.importorskip("distributed")
    return distributed.Client(processes=False, n_workers=1, protocol="tcp", host="127.0.0.1", dashboard_address=None)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ThreadPoolExecutor(3),
        lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
        dask_executor,
    ],
    ids=["threads", "processes", "dask"],
)
def test_executors_give_the_same_numbers(make):
    arguments = [SHAW, "deriv2"], ["tikhonov", "cgls"], ["auto", "lcurve", "discrepancy"], [0.1, 0.01], 3
    with make() as pool:
        study = sip.compare(*arguments, executor=pool.get_executor() if hasattr(pool, "get_executor") else pool)
    assert errors(study) == pytest.approx(errors(sip.compare(*arguments)), rel=1e-9)


def test_matrix_free_route():
    p, arguments = sip.problems.volterra(80), (["tikhonov", "cgls"], ["discrepancy", "oracle"], 0.01, 2)
    projected = sip.compare(replace(p, options={"method": "golub-kahan"}), *arguments)
    assert errors(projected) == pytest.approx(errors(sip.compare(p, *arguments)), rel=1e-4)
    assert projected.solution(filter="cgls", rule="oracle").method == "golub-kahan"


def test_images():
    p = sip.problems.deblur(96)
    study = sip.compare(p, ["tikhonov", "tsvd"], ["gcv", "discrepancy"], draws=1)
    assert study.cases[0].errors == pytest.approx(p.error(sip.solve(p.operator, p.noisy(), rule="gcv").x))
    assert max(study.table()["ratio_worst"]) < 1.2


def test_rates_and_saturation():
    p = sip.problems.diagonal(500, lambda i: 10 ** ((1 - i) / 50), smoothness=2)
    rules, levels = ["oracle", sip.Discrepancy(tau=2)], np.logspace(-11, -5, 5)
    study = sip.compare(p, ["tikhonov", "landweber"], rules, levels, 1, noise="worst")
    rates, fit = study.rates(0.9), scipy.stats.linregress(np.log(levels), np.log(errors(study)[5:10, 0]))
    assert rates["theory"] == pytest.approx([2 / 3, 1 / 2, 4 / 5, 4 / 5])
    assert rates["exponent"] == pytest.approx(rates["theory"], abs=0.01)
    assert rates["high"][1] - fit.slope == pytest.approx(scipy.stats.t.ppf(0.95, 3) * fit.stderr)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.compare(SHAW, rules="gvc"), "unknown rule 'gvc'.*oracle"),
        (lambda: sip.compare(SHAW, filters=[]), "filters is empty"),
        (lambda: sip.compare(SHAW, noise_levels=[-0.1]), "noise_levels"),
        (lambda: sip.compare(SHAW, draws=0), "draws"),
        (lambda: sip.compare(SHAW, noise=0.01), "noise_levels"),
        (lambda: sip.compare(SHAW, error="bias"), "unknown error"),
        (lambda: sip.compare(np.eye(3)), "TestProblem"),
        (lambda: sip.compare(SHAW, draws=10**13), "fewer draws"),
        (lambda: sip.compare(SHAW, "tsvd", bounds=(0, None)), "has no form with bounds"),
        (lambda: sip.compare(SHAW, "tsvd", "gcv", draws=1).rates(), "three positive"),
        (lambda: sip.compare(SHAW, "tsvd", draws=1).case(), "also give rule"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        call()


def test_import_stays_light():
    heavy = "{'matplotlib', 'tqdm', 'pandas', 'sympy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"import sys, spectral_ip; assert not {heavy}"], check=True)

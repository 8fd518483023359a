"""Agreement with Hansen's Regularization Tools and with NIST's certified regressions."""

import numpy as np
import pytest
import scipy.linalg
from enrolled import relative_error

import spectral_ip as sip

PROBLEMS = ["shaw", "phillips", "deriv2", "baart", "heat", "gravity", "foxgood", "wing", "i_laplace"]


@pytest.fixture(scope="module")
def stored(data_folder):
    return {name: np.load(data_folder / f"reference/regtools/{name}.npz") for name in [*PROBLEMS, "rule_study"]}


@pytest.mark.parametrize("name", PROBLEMS)
def test_filters(stored, name):
    d = stored[name]
    for filter, parameters, expected, penalty in [
        (sip.Tikhonov, d["tikh_lam"], d["tikh_x"], None),
        (sip.Tikhonov, d["gen_lam"], d["gen_x"], d["L"]),
        (sip.TSVD, d["tsvd_k"], d["tsvd_x"], None),
        (sip.CGLS, range(1, 6), d["cgls_x_reorth"], None),
    ]:
        for parameter, x in zip(parameters, expected, strict=True):
            assert relative_error(sip.solve(d["A"], d["b_noisy"], filter(parameter), penalty=penalty).x, x) < 1e-8


@pytest.mark.parametrize("name", PROBLEMS)
def test_gcv_and_discrepancy(stored, name):
    d = stored[name]
    problem, y, rule = sip.prepare(d["A"]), d["b_noisy"], sip.Discrepancy(d["noise_norm"])
    assert problem.solve(y, rule=rule).parameter == pytest.approx(d["lam_discrep"], rel=1e-8, abs=0)
    assert problem.solve(y, "tsvd", rule).parameter == d["np_k_discrep"]
    # On heat the toolbox's choice inverts singular values at rounding level.
    if name != "heat":
        assert problem.solve(y, rule="gcv").parameter == pytest.approx(d["lam_gcv"], rel=1e-5, abs=0)


def test_default_rule_on_the_540_draws(stored):
    study, ratios = stored["rule_study"], []
    for i, name in enumerate(PROBLEMS):
        x = sip.solve(stored[name]["A"], study["b_noisy"][i].reshape(-1, 64).T).x
        ratios.append(np.linalg.norm(x.T - stored[name]["x_true"], axis=1) / study["np_best_error"][i].ravel())
    assert np.median(ratios) <= 1.06
    assert np.max(ratios) <= 8


def regression(folder, name):
    """Return NIST's matrix and data, and the certified coefficients and standard errors."""
    lines = (folder / f"measured/nist_strd_linear/{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1:3] for line in lines[30:55] if line.strip().startswith("B")], float)
    y, *columns = np.loadtxt(lines[60:]).T
    A = np.column_stack([y**0, *columns]) if name == "Longley" else columns[0][:, None] ** np.arange(len(certified))
    return A, y, *certified.T


@pytest.mark.parametrize("name", ["Filip", "Longley", "Pontius"])
def test_certified_standard_errors(data_folder, name):
    A, y, certified, errors = regression(data_folder, name)
    assert sip.solve(A, y, sip.Tikhonov(0)).std() == pytest.approx(errors, rel=1e-6, abs=0)
    default = sip.solve(A, y)
    assert (np.abs(default.x - certified) < errors).all()
    assert default.std() == pytest.approx(errors, rel=0.1, abs=0)


@pytest.mark.parametrize("name", ["Filip", "Longley", "Pontius", *(f"Wampler{i}" for i in range(1, 6))])
def test_least_squares_within_a_digit_of_qr(data_folder, name):
    A, y, certified, _ = regression(data_folder, name)
    q, r = np.linalg.qr(A)
    by_qr = np.abs(scipy.linalg.solve_triangular(r, q.T @ y) / certified - 1).max()
    assert np.abs(sip.solve(A, y, sip.Tikhonov(0)).x / certified - 1).max() <= 10 * by_qr

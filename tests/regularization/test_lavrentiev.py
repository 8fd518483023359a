"""(A + λ)⁻¹y on each route, against a plain linear solve."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from enrolled import gravity, normal, relative_error, skewed

import spectral_ip as sip

ROOT = normal(0, 30, 12, complex=True)
OPERATORS = {
    "matrix": lambda: sip.asoperator(gravity(60)[0]),
    "low rank": lambda: sip.asoperator(gravity(300)[0]),
    "complex, singular, skewed space": lambda: (B := sip.asoperator(ROOT, codomain=skewed(30, True))) @ B.H,
    "integral": lambda: sip.IntegralOperator(lambda s, t: np.exp(-((s - t) ** 2)), sip.L2((0, 1), 24)),
    "blur with a null space": lambda: sip.Convolution([1, 2, 1], 40, "periodic"),
}


@pytest.mark.parametrize("method", ["auto", "golub-kahan"])
@pytest.mark.parametrize("name", OPERATORS)
def test_is_the_resolvent(name, method):
    A = OPERATORS[name]()
    n, lam = A.shape[0], 0.01 * A.norm()
    y, prior, M = normal(1, n, 2), normal(2, n), A.to_matrix()
    resolvent = np.linalg.inv(M + lam * np.eye(n))
    solution = sip.solve(A, y, sip.Lavrentiev(lam), prior=prior, method=method, tolerance=1e-10)
    assert relative_error(solution.x, resolvent @ (y + lam * prior[:, None])) < 1e-8
    assert solution.residual_norm == pytest.approx(A.domain.norm(solution.residual))
    assert solution.solution_norm == pytest.approx(A.domain.norm(solution.x - prior[:, None]))
    assert solution.dof == pytest.approx([np.trace(M @ resolvent).real] * 2, rel=1e-9 if method == "auto" else 0.15)
    path = sip.path(A, y[:, 0], "lavrentiev", [3 * lam, lam], method=method)
    assert relative_error(path.x[:, 1], resolvent @ y[:, 0]) < 1e-5
    tangent = pickle.loads(pickle.dumps(path[1])).fits[0].sensitivity.to_z
    assert relative_error(tangent @ y, resolvent @ y) < 1e-5


@pytest.mark.parametrize("rule", ["auto", "raus_gfrerer", "hanke_raus"])
def test_rules_see_the_noise_in_the_null_space(rule):
    A, x, y = gravity(300, 1e-3)
    errors = [relative_error(np.linalg.solve(A + lam * np.eye(300), y), x) for lam in np.logspace(-3, 0, 20)]
    assert relative_error(sip.solve(A, y, "lavrentiev", sip.Oracle(x)).x, x) == pytest.approx(min(errors), rel=0.02)
    for method in ("auto", "golub-kahan"):
        chosen = sip.solve(A, y, "lavrentiev", rule, noise=np.std(y - A @ x), method=method)
        assert relative_error(chosen.x, x) < 2.5 * min(errors)
        scaled = sip.solve(1e-40 * A, 1e30 * y, "lavrentiev", rule, noise=1e30 * np.std(y - A @ x), method=method)
        assert scaled.parameter == pytest.approx(1e-40 * chosen.parameter, rel=1e-2, abs=0)


def test_a_large_operator_goes_by_lanczos():
    n, taps = 20000, np.convolve(np.hanning(21), np.hanning(21)) / 100
    A = scipy.sparse.diags_array(list(taps), offsets=range(-20, 21), shape=(n, n), format="csc")
    x = np.sin(np.linspace(0, 60 * np.pi, n))
    y = A @ x + 1e-3 * normal(0, n)
    solution = sip.solve(A, y, "lavrentiev")
    exact = scipy.sparse.linalg.spsolve(A + solution.parameter * scipy.sparse.eye_array(n, format="csc"), y)
    assert solution.method == "lanczos"
    assert relative_error(solution.x, exact) < 5e-6
    assert relative_error(solution.x, x) < 1.3 * relative_error(sip.solve(A, y, "lavrentiev", sip.Oracle(x)).x, x)
    with pytest.raises(sip.ConvergenceError):
        sip.solve(A, y, sip.Lavrentiev(1e-7), max_steps=40)


@pytest.mark.parametrize("method", ["auto", "golub-kahan"])
@pytest.mark.parametrize(
    ("A", "options", "message"),
    [
        (np.tri(4), {}, "self-adjoint"),
        (np.ones((4, 3)), {}, "self-adjoint"),
        (np.diag([1, 2, 3, -0.01]), {}, "positive operator"),
        (np.eye(4), {"penalty": 2 * np.eye(4)}, "no penalty"),
        (np.eye(4), {"noise": [1, 1, 2, 2]}, "cannot weight"),
        (np.eye(4), {"bounds": (0, 1)}, "bounds"),
    ],
)
def test_refusals(A, options, message, method):
    with pytest.raises(ValueError, match=message):
        sip.solve(A, np.ones(4), sip.Lavrentiev(1), method=method, **options)


def test_a_singular_operator_needs_a_positive_parameter():
    assert sip.solve(np.diag([2.0, 1]), [2, 3], sip.Lavrentiev(0)).x == pytest.approx([1, 3])
    with pytest.raises(ValueError, match="singular"):
        sip.solve(np.ones((2, 2)), [1, 1], sip.Lavrentiev(0))


def test_monotone_error_has_no_meaning():
    with pytest.raises(sip.ParameterChoiceError, match="bounded at 0"):
        sip.solve(np.eye(4), np.ones(4), "lavrentiev", sip.MonotoneError(0.1))
